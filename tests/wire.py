"""Helpers for tests on the emulated Uno: what its pins did, and raw frames to it."""

import time
from dataclasses import dataclass

from qnav.hardware.link.framing import Parser, encode
from qnav.hardware.link.messages import Hello
from qnav.virtual.firmware_emulator import TICK_S

MODEM_TEXT = [b"AT\r\n", b"ATE0\r", b"AT+GCAP\r", b"~\x00x\xf0~", b"+DISC:SUCCESS\r\n", b"CONNECT 9600\r\n"]


def wait_for(condition):
    give_up = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.01)


@dataclass
class Drive:
    start: float
    end: float
    duties: tuple[int, int]  # at their peaks


class Drives(list):
    """Every time that a motor had power, read from the pins."""

    def __init__(self, bench):
        super().__init__()
        self.running, self._bench = False, bench
        bench.each_tick.append(self._look)

    def _look(self):
        left, right = self._bench.uno.bridges()
        if left or right:
            duties = tuple(round(256 * it) - (1 if it > 0 else -1) if it else 0 for it in (left, right))
            now = self._bench.now()
            if not self.running:
                self.append(Drive(now, now, duties))
            self[-1].end = now + TICK_S
            self[-1].duties = tuple(max(pair, key=abs) for pair in zip(duties, self[-1].duties, strict=True))
        self.running = bool(left or right)


class Wire:
    """Talks to the chip's UART with no link in between."""

    def __init__(self, bench):
        self._bench, self._parser, self.heard = bench, Parser(), []
        bench.uno.chip.on_byte(lambda byte: self.heard.extend(self._parser.messages(bytes([byte]))))

    def send(self, data, wait=0.05):
        """Gives the messages that come back, from the first byte until `wait` after the last."""
        self.heard.clear()
        self._bench.uno.inbox += data
        while self._bench.uno.inbox:
            self._bench.sleep(0.001)
        self._bench.sleep(wait)
        return [message for _, message in self.heard]

    def greet(self):
        return self.send(encode(0, Hello()), 0.12)[-1]
