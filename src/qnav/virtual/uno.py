"""The emulated Uno with its parts, wired as in the docs. It knows the firmware only by its pins."""

import math
from collections import deque
from collections.abc import Callable
from typing import Literal

from qnav.hardware.flashing import DEBIAN_HARDWARE
from qnav.virtual.simavr import HZ, Chip, read_hex

Bridge = float | None  # half an L298N: a signed duty from -1 to 1, where 0 lets go, or None when it brakes

_PORTB, _PORTD, _TCCR2A, _OCR2A, _OCR2B = 0x25, 0x2B, 0xB0, 0xB3, 0xB4
_UCSR0A, _UBRR0L, _UBRR0H = 0xC0, 0xC4, 0xC5
_POWER_ON, _RESET_PIN, _BROWN_OUT = 1, 2, 4
_BITS_PER_BYTE = 11  # as simavr counts them; a real wire takes 10

_OPTIBOOT = DEBIAN_HARDWARE / "arduino/avr/bootloaders/optiboot/optiboot_atmega328.hex"
_OPTIBOOT_AT = 0x7C00  # Debian's build is too long for its usual place
_OPTIBOOT_BLINKS_S = 0.4

_SERVO_RAD_PER_S = math.radians(60) / 0.11
_BURST_S, _NO_ECHO_S, _SOUND_M_PER_S = 0.00045, 0.038, 343.0


class Uno:
    """The chip with its motor driver, servo and sonar. `inbox` and `outbox` are its serial wires."""

    def __init__(self, image: bytes) -> None:
        self.chip = chip = Chip()
        self.inbox: deque[int] = deque()  # on the wire to the chip
        self.outbox = bytearray()
        self.echo_from: Callable[[float], float | None] = lambda angle: None  # metres, for a head's angle
        self.sonar: Literal["working", "latching", "dead"] = "working"
        self._free_at = 0.0  # when the wire can take another byte
        self._pulse_began: float | None = None
        self._servo = 0.0, 0.0, 0.0  # at this time it was at this angle, and making for this one
        self._triggered = False
        self._raise_echo = chip.timer(lambda: chip.set_pin("C", 1, 1))
        self._drop_echo = chip.timer(lambda: chip.set_pin("C", 1, 0))
        chip.on_byte(self.outbox.append)
        chip.on_pin("B", 1, self._on_servo_pin)
        chip.on_pin("C", 0, self._on_trigger_pin)
        chip.load(image, 0)
        self._restart(0, _POWER_ON)

    @property
    def now(self) -> float:
        return self.chip.cycle / HZ

    @property
    def baud(self) -> float:
        read = self.chip.read
        return HZ / (8 if read(_UCSR0A) & 2 else 16) / ((read(_UBRR0H) << 8 | read(_UBRR0L)) + 1)

    @property
    def head_angle(self) -> float:
        """Radians to the left."""
        since, angle, target = self._servo
        reach = (self.now - since) * _SERVO_RAD_PER_S
        return angle + min(max(target - angle, -reach), reach)

    def run_until(self, moment: float) -> None:
        if self.inbox:
            self._free_at, byte_s = max(self._free_at, self.now), _BITS_PER_BYTE / self.baud
            while self.inbox and self._free_at < moment:
                self.chip.receive(self.inbox.popleft())
                self._free_at += byte_s
        self.chip.run_until(round(moment * HZ))

    def bridges(self) -> tuple[Bridge, Bridge]:
        """ENA with IN1 and IN2, and ENB with IN3 and IN4."""
        read = self.chip.read
        port_d, timer = read(_PORTD), read(_TCCR2A)
        enable_a = (read(_OCR2B) + 1) / 256 if timer & 0x20 else port_d >> 3 & 1
        enable_b = (read(_OCR2A) + 1) / 256 if timer & 0x80 else read(_PORTB) >> 3 & 1
        return _bridge(enable_a, port_d >> 4 & 3), _bridge(enable_b, port_d >> 6)

    def brown_out(self) -> None:
        self._restart(0, _BROWN_OUT)

    def enter_bootloader(self) -> None:
        """What the USB port's reset line does."""
        self.chip.load(read_hex(_OPTIBOOT), _OPTIBOOT_AT)
        self._restart(_OPTIBOOT_AT, _RESET_PIN)
        self.run_until(self.now + _OPTIBOOT_BLINKS_S)
        self.outbox.clear()

    def _restart(self, start: int, cause: int) -> None:
        self.inbox.clear()
        self._pulse_began = None
        self.chip.reset(start, cause)
        self.chip.set_pin("C", 1, 0)

    def _on_servo_pin(self, level: int) -> None:
        if level:
            self._pulse_began = self._pulse_began or self.now
        elif self._pulse_began:
            pulse_us, self._pulse_began = 1e6 * (self.now - self._pulse_began), None
            self._servo = self.now, self.head_angle, (pulse_us - 1450) / 1900 * math.pi

    def _on_trigger_pin(self, level: int) -> None:
        if self._triggered and not level and self.sonar != "dead":
            metres = self.echo_from(self.head_angle)
            self._raise_echo(_BURST_S)
            if metres is not None:
                self._drop_echo(_BURST_S + 2 * metres / _SOUND_M_PER_S)
            elif self.sonar == "working":
                self._drop_echo(_BURST_S + _NO_ECHO_S)
        self._triggered = bool(level)


def _bridge(enable: float, inputs: int) -> Bridge:
    if inputs in (1, 2):
        return enable if inputs == 1 else -enable
    return None if enable else 0.0
