"""The real firmware on an emulated Uno, behind a lossy radio and a pseudo-terminal as the robot's port."""

import hashlib
import math
import os
import random
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

import platformdirs

from qnav.common.errors import QnavError
from qnav.common.files import OutputFolder
from qnav.hardware.flashing import SKETCH, build
from qnav.virtual.simavr import missing_for_emulator, read_hex
from qnav.virtual.uno import Uno

TICK_S = 0.001

_TICKS_PER_BURST = 5
_REAL_TIME_SLICE_S = 0.002
_BAUD_TOLERANCE = 0.04
_UPLOAD_BAUD, _UPLOAD_SYNC = 115_200, b"0 "


class Reception(NamedTuple):
    """The chances are for each burst of bytes. The defaults are a cable."""

    delay_s: tuple[float, float] = (0.0, 0.0)
    drop: float = 0.0  # some or all of the burst
    corrupt: float = 0.0
    repeat: float = 0.0  # one of the last few bursts
    stall: float = 0.0
    longest_stall_s: float = 5.0


CABLE = Reception()


class Radio:
    """One way of a Bluetooth link. Bytes keep their order, but may be late, lost, changed or repeated."""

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


def firmware_image(sketch: Path = SKETCH) -> bytes:
    """The compiled sketch. It is built once for each version, and kept in the user's cache."""
    if missing := missing_for_emulator():
        raise QnavError(missing)
    sources = b"".join(path.read_bytes() for path in sorted(sketch.iterdir()) if path.is_file())
    kept = platformdirs.user_cache_path("qnav") / f"firmware-{hashlib.sha256(sources).hexdigest()[:16]}.bin"
    with suppress(OSError):
        return kept.read_bytes()
    with tempfile.TemporaryDirectory(prefix="qnav-") as folder:
        image = read_hex(build(sketch, Path(folder)).hex)
    with (
        suppress(QnavError, OSError),
        OutputFolder(kept.parent, overwrite=True) as output,
    ):  # it can do without
        output.path(kept.name).write_bytes(image)
    return image


class FirmwareEmulator:
    """It is also a clock: the chip runs while the program sleeps on it, and as fast as it can."""

    def __init__(self, reception: Reception = CABLE, seed: int = 0, image: bytes | None = None) -> None:
        self.uno = Uno(firmware_image() if image is None else image)
        import termios  # not before the line above, which explains what Windows lacks
        import tty

        self.to_robot, self.to_host = (Radio(reception, random.Random(f"{seed} {way}")) for way in "><")
        self.each_tick: list[Callable[[], None]] = []
        self._ticks, self._uploading = 0, False
        self._near, self._far = os.openpty()  # the far end stays open, so the port outlives its users
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self.port = os.ttyname(self._far)
        bauds = {
            code: int(name[1:])
            for name, code in vars(termios).items()
            if name[1:].isdigit() and name[0] == "B"
        }
        self._host_baud: Callable[[], int] = lambda: bauds.get(termios.tcgetattr(self._far)[5], 0)

    def now(self) -> float:
        return self._ticks * TICK_S

    def sleep(self, seconds: float) -> None:
        uno, to_robot = self.uno, self.to_robot
        with suppress(BlockingIOError):
            self._from_host(os.read(self._near, 4_096))
        for _ in range(math.ceil(seconds / TICK_S)):
            if to_robot.next_arrival <= self._ticks * TICK_S:
                uno.inbox += to_robot.arrived(self.now())
            self._ticks += 1
            uno.run_until(self._ticks * TICK_S)
            for call in self.each_tick:
                call()
            if uno.outbox and not self._ticks % _TICKS_PER_BURST:
                self.to_host.send(self._as_heard(bytes(uno.outbox)), self.now())
                uno.outbox.clear()
        if data := self.to_host.arrived(self.now()):
            with suppress(BlockingIOError):  # nobody is reading
                os.write(self._near, data)

    @contextmanager
    def in_real_time(self) -> Iterator[None]:
        """Run at the wall's pace in a thread, for programs that keep their own time."""
        done = threading.Event()

        def run() -> None:
            began = time.monotonic() - self.now()
            while not done.wait(_REAL_TIME_SLICE_S):
                self.sleep(min(time.monotonic() - began - self.now(), 10 * _REAL_TIME_SLICE_S))

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _from_host(self, data: bytes) -> None:
        # A pseudo-terminal has no reset line, so an uploader is known by its first words.
        uploading = self._host_baud() == _UPLOAD_BAUD and (self._uploading or data.startswith(_UPLOAD_SYNC))
        if uploading and not self._uploading:
            self.uno.enter_bootloader()
            self._ticks = math.ceil(self.uno.now / TICK_S)
        self._uploading = uploading
        self.to_robot.send(self._as_heard(data), self.now())

    def _as_heard(self, data: bytes) -> bytes:
        """At the wrong baud rate, bytes arrive as other bytes."""
        if abs(self._host_baud() / self.uno.baud - 1) <= _BAUD_TOLERANCE:
            return data
        return bytes(byte << 4 & 0xFF for byte in data)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._near)
        os.close(self._far)
        self.uno.chip.close()
