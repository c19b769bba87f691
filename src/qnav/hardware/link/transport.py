"""Carries bytes to the robot and back. A serial port opens itself again after it has failed."""

import errno
import time
from contextlib import suppress
from typing import Protocol

import serial

from qnav.common.errors import BackendError, QnavError

_WRITE_TIMEOUT_S = 0.5  # without one, a write to a lost Bluetooth port can hang for ever
_MOST_STALLED_WRITES = 12
_REOPEN_EVERY_S = 0.5
_BAUD_RANGE = range(9_600, 2_000_001)  # any slower, and a move would be late before it had arrived


class Clock(Protocol):
    """Time as the robot's code sees it, so that an emulated robot can run faster than a real one."""

    def now(self) -> float: ...

    def sleep(self, seconds: float) -> None: ...


class WallClock:
    """Real time."""

    now = staticmethod(time.monotonic)
    sleep = staticmethod(time.sleep)


class LinkError(BackendError):
    """The robot cannot be reached. No move that was asked of it can start any more."""


class Transport(Protocol):
    """A stream of bytes to the robot. Like the radio, it may lose any of them without an error."""

    name: str
    baud: int  # at the chip
    fault: str | None  # why nothing can pass now, with the next step

    def write(self, data: bytes) -> None:
        """Never blocks for long."""

    def read(self) -> bytes:
        """What has arrived, without waiting."""

    def close(self) -> None: ...


class SerialTransport:
    """A USB or Bluetooth serial port. Making one opens it, or raises `LinkError`."""

    def __init__(self, port: str, baud: int, clock: Clock) -> None:
        if baud not in _BAUD_RANGE:
            raise QnavError(f"The baud rate must be from 9600 to 2000000, not {baud}. Leave out --baud.")
        self.name, self.baud, self._clock = port, baud, clock
        self._stalled_writes = 0
        self.fault: str | None = None  # why the port is shut
        self._serial = serial.Serial(None, baud, timeout=0, write_timeout=_WRITE_TIMEOUT_S, exclusive=True)
        self._serial.port = port
        self._next_try = clock.now()
        if not self._is_open():
            raise LinkError(self.fault)

    def write(self, data: bytes) -> None:
        if self._is_open():
            try:
                self._serial.write(data)
                self._stalled_writes = 0
            except serial.SerialTimeoutException as error:
                # Radios stall for seconds and recover, and closing the port would drop the connection.
                self._stalled_writes += 1
                if not self._stalled_writes % _MOST_STALLED_WRITES:
                    self._fail(error)
            except OSError as error:
                self._fail(error)

    def read(self) -> bytes:
        try:
            return self._serial.read(4_096) if self._is_open() else b""
        except OSError as error:
            self._fail(error)
            return b""

    def close(self) -> None:
        with suppress(OSError):
            self._serial.close()

    def _is_open(self) -> bool:
        if not self._serial.is_open and self._clock.now() >= self._next_try:
            try:
                self._serial.open()
                self.fault = None
            except Exception as error:  # pyserial also lets termios.error and ValueError through
                self._fail(error)
        return self._serial.is_open

    def _fail(self, error: Exception) -> None:
        self.close()
        self._next_try = self._clock.now() + _REOPEN_EVERY_S
        match getattr(error, "errno", None):
            case errno.ENOENT:
                cause = "it does not exist. Plug in or pair the robot; `qnav doctor` lists the ports"
            case errno.EACCES:
                cause = "permission denied. Run `sudo usermod -aG dialout $USER`, and log in again"
            case errno.EBUSY | errno.EAGAIN:
                cause = "another program has it open. Close that program, such as the Serial Monitor"
            case None if "multiple access" in str(error):  # pyserial's words for a read that gave nothing
                cause = "another program is reading it, or it was unplugged. Close any serial monitor"
            case _:
                cause = f"{error}. Check that this is the robot's port, and that the robot is on and near"
        self.fault = f"Cannot use the port {self.name}: {cause}."
