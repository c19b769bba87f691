"""The protocol's numbers and messages. `make firmware` writes the firmware's protocol.h from this file."""

import enum
from dataclasses import dataclass
from typing import Annotated

U8 = Annotated[int, "B", "uint8_t"]
I8 = Annotated[int, "b", "int8_t"]
U16 = Annotated[int, "H", "uint16_t"]
I16 = Annotated[int, "h", "int16_t"]
U32 = Annotated[int, "I", "uint32_t"]

VERSION = 1
DEFAULT_BAUD = 9600  # what a new HC-06 speaks

FRAME_END = 0xC5  # not ASCII, so no modem text ends a frame
FRAME_TAIL = 6  # bytes after the body: the CRC, the length and the end
MIN_BODY = 2
MAX_BODY = 24

MAX_DUTY = 255
MAX_MOVE_MS = 1000
MAX_LEAD_MS = 2000  # how far ahead a deadline may lie
BRAKE_MS = 100  # after every move and every boot, so that no motor is reversed while it spins
MAX_LOOK_DEGREES = 85
NO_SCAN = -128

# Ranges are millimetres, or one of these.
MAX_RANGE_MM = 2000
NOT_SCANNED = 0xFFFC
SONAR_SILENT = 0xFFFD  # the echo line never rose: no power, or a loose trigger wire
SONAR_STUCK = 0xFFFE  # the echo line stays high: latched, or a loose echo wire
NO_ECHO = 0xFFFF


class Outcome(enum.IntEnum):
    """How a move or a scan ended."""

    FINISHED = 0
    CUT_SHORT = 1  # by a stop
    LATE = 2  # never driven, and never will be
    WRONG_TOKEN = 3  # the chip has restarted, perhaps in the middle of this move
    INVALID = 4


@dataclass(frozen=True)
class Hello:
    """Asks the chip for a `Greeting`."""


@dataclass(frozen=True)
class Move:
    """Drive, brake, and perhaps scan. It is refused after the deadline, which is on the chip's clock."""

    token: U16
    deadline: U32
    left: I16
    right: I16
    duration_ms: U16
    look_degrees: I8


@dataclass(frozen=True)
class Scan:
    """Measure the three ranges without driving."""

    token: U16
    deadline: U32
    look_degrees: I8


@dataclass(frozen=True)
class Stop:
    """Brake now, and call off every move whose deadline is no later than this one."""

    token: U16
    deadline: U32


@dataclass(frozen=True)
class Booted:
    """The chip has just started."""

    version: U8


@dataclass(frozen=True)
class Greeting:
    """Keep this and `Hello` as they are in every version, so that any two versions can tell they differ."""

    version: U8
    token: U16
    now: U32


@dataclass(frozen=True)
class Started:
    """A move or a scan has begun."""


@dataclass(frozen=True)
class Report:
    """A move or a scan has ended, or was refused."""

    outcome: U8
    now: U32
    driven_ms: U16
    first_mm: U16
    front_mm: U16
    last_mm: U16


@dataclass(frozen=True)
class Stopped:
    """The answer to `Stop`."""


Message = Hello | Move | Scan | Stop | Booted | Greeting | Started | Report | Stopped

# The chip's messages have the high bit set, so a link that echoes is not taken for a robot.
KINDS: dict[type[Message], int] = {
    Hello: 0x01,
    Move: 0x02,
    Scan: 0x03,
    Stop: 0x04,
    Booted: 0x80,
    Greeting: 0x81,
    Started: 0x82,
    Report: 0x83,
    Stopped: 0x84,
}
