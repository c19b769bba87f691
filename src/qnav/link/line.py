"""A serial port that carries messages, and that opens itself again after it has failed."""

import errno
from contextlib import suppress

import serial

from qnav.errors import BodyError, QnavError
from qnav.link.clock import Clock
from qnav.link.frames import Parser, encode
from qnav.link.messages import Message

_WRITE_TIMEOUT_S = 0.5  # without one, a write to a lost Bluetooth port can hang for ever
_MOST_STALLED_WRITES = 12
_REOPEN_EVERY_S = 0.5
_BAUD_RANGE = range(9_600, 2_000_001)  # any slower, and a move would be late before it had arrived


class LinkError(BodyError):
    """The robot cannot be reached. No move that was asked of it can start any more."""


class Line:
    def __init__(self, port: str, baud: int, clock: Clock) -> None:
        if baud not in _BAUD_RANGE:
            raise QnavError(f"The baud rate must be from 9600 to 2000000, not {baud}. Leave out --baud.")
        self.port, self.baud, self._clock = port, baud, clock
        self.bytes_heard = self._stalled_writes = 0
        self.fault: str | None = None  # why the port is shut
        self._serial = serial.Serial(None, baud, timeout=0, write_timeout=_WRITE_TIMEOUT_S, exclusive=True)
        self._serial.port = port
        self._parser, self._next_try = Parser(), clock.now()
        if not self._is_open():
            raise LinkError(self.fault)

    def send(self, sequence: int, message: Message) -> None:
        """Like the radio, it may lose the message without a word."""
        if self._is_open():
            try:
                self._serial.write(encode(sequence, message))
                self._stalled_writes = 0
            except serial.SerialTimeoutException as error:
                # Radios stall for seconds and recover, and closing the port would drop the connection.
                self._stalled_writes += 1
                if not self._stalled_writes % _MOST_STALLED_WRITES:
                    self._fail(error)
            except OSError as error:
                self._fail(error)

    def receive(self) -> list[tuple[int, Message]]:
        """What has arrived, without waiting."""
        if not self._is_open():
            return []
        try:
            data = self._serial.read(4_096)
        except OSError as error:
            self._fail(error)
            return []
        self.bytes_heard += len(data)
        return self._parser.messages(data) if data else []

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
        self.fault = f"Cannot use the port {self.port}: {cause}."
