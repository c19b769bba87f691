"""One direction of a Bluetooth link. Bytes keep their order, but may be late, lost, changed or repeated."""

import math
import random
from collections import deque
from typing import NamedTuple


class Reception(NamedTuple):
    """The chances are for each burst of bytes. The defaults are a cable."""

    delay_s: tuple[float, float] = (0.0, 0.0)
    drop: float = 0.0  # some or all of the burst
    corrupt: float = 0.0
    repeat: float = 0.0  # one of the last few bursts
    stall: float = 0.0
    longest_stall_s: float = 5.0


class Radio:
    def __init__(self, reception: Reception, chance: random.Random) -> None:
        self.reception, self._chance = reception, chance
        self.cut = False
        self._under_way: deque[tuple[float, bytes]] = deque()
        self._lately: deque[bytes] = deque(maxlen=8)

    @property
    def next_arrival(self) -> float:
        return self._under_way[0][0] if self._under_way else math.inf

    def send(self, data: bytes, now: float) -> None:
        reception, chance = self.reception, self._chance
        self._lately.append(data)
        burst = bytearray(data)
        if chance.random() < reception.corrupt:
            for _ in range(chance.randint(1, 3)):
                burst[chance.randrange(len(burst))] ^= chance.randint(1, 255)
        if chance.random() < reception.drop:
            first = chance.choice((0, chance.randrange(len(burst))))
            del burst[first : first + chance.choice((1, len(burst)))]
        if chance.random() < reception.repeat:
            burst += b"".join(list(self._lately)[-chance.randint(1, len(self._lately)) :])
        if chance.random() < reception.stall:
            now += chance.uniform(0.0, reception.longest_stall_s)
        self._under_way.append((now + chance.uniform(*reception.delay_s), bytes(burst)))

    def arrived(self, now: float) -> bytes:
        data = b""
        while self.next_arrival <= now:
            data += self._under_way.popleft()[1]
        return b"" if self.cut else data
