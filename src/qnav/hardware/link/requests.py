"""Asks the robot for moves and scans over a link that may lose, repeat and delay them."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, Self, TypeVar

from qnav.common.errors import QnavError
from qnav.hardware.link import messages
from qnav.hardware.link.framing import Parser, encode
from qnav.hardware.link.messages import Greeting, Hello, Message, Move, Outcome, Report, Scan, Stop, Stopped
from qnav.hardware.link.transport import Clock, LinkError, Transport

GREETING_S = 4.0  # opening a USB port restarts an Uno, whose sketch then takes 1.4 s to begin
START_WITHIN_S = 0.5  # a move that has not begun by then never does
_REPLY_S = 1.0  # over START_WITHIN_S, so a stop that goes unanswered has outlasted the move's deadline
_RESEND_S = 0.15
_POLL_S = 0.005
SCAN_S = 0.35
_SLOW_SCAN_S = 1.0  # more, with a first turn of the head and a sonar that is slow to give up
_SLOWEST_CHIP = 0.98  # an Uno's resonator is good to 0.5%
_CLOCK_TRUSTED_S = 5.0
_ATTEMPTS = 3

Reply = TypeVar("Reply", Greeting, Report, Stopped)


class MoveResult(NamedTuple):
    """What the chip reports of a finished move or scan."""

    driven_ms: int
    ranges_mm: tuple[int, int, int]  # at minus the look angle, ahead, and at the look angle


class CutShortError(LinkError):
    """A stop or a restart ended the move, so any part of it may have been driven."""


class Link:
    """Each call returns with the motors off, or raises once its move can no longer start."""

    def __init__(self, transport: Transport, clock: Clock, greeting_s: float = GREETING_S) -> None:
        self._transport, self.clock, self._greeting_s = transport, clock, greeting_s
        self.port, self._parser, self._bytes_heard = transport.name, Parser(), 0
        self._sequence = int(1000 * clock.now()) % 256  # seldom that of a late reply to an earlier program
        self._token = self._deadline = 0
        self._chip_ms, self._chip_read_at = 0, -math.inf
        self._greet_first = True

    def __enter__(self) -> Self:
        try:
            self.greet(self._greeting_s)
        except BaseException:
            self._transport.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._transport.close()

    def greet(self, patience_s: float = _REPLY_S) -> Greeting:
        greeting = self._ask(Hello(), Greeting, patience_s)
        if greeting.version != messages.VERSION:
            raise QnavError(
                f"The robot on {self.port} has firmware version {greeting.version}, and this qnav needs "
                f"version {messages.VERSION}. Connect it by USB and run `qnav flash`."
            )
        if greeting.token != self._token:
            self._token, self._deadline, self._chip_read_at = greeting.token, greeting.now, -math.inf
        self._note_time(greeting.now)
        self._greet_first = False
        return greeting

    def move(
        self,
        left: int,
        right: int,
        duration_ms: int,
        look_degrees: int = messages.NO_SCAN,
        halt: Callable[[], bool] | None = None,
    ) -> MoveResult:
        """Drive with signed duties, brake, and then scan. `halt` is asked often, and stops it if true."""
        if max(abs(left), abs(right)) > messages.MAX_DUTY or not 0 < duration_ms <= messages.MAX_MOVE_MS:
            raise QnavError(
                f"A move takes duties up to {messages.MAX_DUTY} and 1 to {messages.MAX_MOVE_MS} ms, "
                f"not {left} and {right} for {duration_ms} ms."
            )
        seconds = (duration_ms + messages.BRAKE_MS) / 1000 / _SLOWEST_CHIP
        return self._work(
            lambda: Move(self._token, self._deadline, left, right, duration_ms, look_degrees),
            seconds + (look_degrees != messages.NO_SCAN) * SCAN_S,
            halt,
        )

    def scan(self, look_degrees: int, halt: Callable[[], bool] | None = None) -> MoveResult:
        """The head ends at the look angle, so scans of alternate sign waste no sweep."""
        return self._work(lambda: Scan(self._token, self._deadline, look_degrees), SCAN_S, halt)

    def stop(self) -> None:
        """Brake, and call off any move that is still on its way."""
        self._ask(Stop(self._token, self._deadline), Stopped, _REPLY_S)

    def _work(
        self, job: Callable[[], Move | Scan], seconds: float, halt: Callable[[], bool] | None
    ) -> MoveResult:
        for _ in range(_ATTEMPTS):
            self._receive()
            if self._greet_first or self.clock.now() - self._chip_read_at > _CLOCK_TRUSTED_S:
                self.greet()
            deadline = self._least_chip_ms() + round(1000 * START_WITHIN_S)
            self._deadline = _later(deadline, self._deadline + 1) % 2**32
            try:
                report = self._ask(job(), Report, _REPLY_S, seconds, halt)
            except BaseException:
                self._greet_first = True
                with suppress(LinkError):
                    self.stop()
                raise
            if report.outcome == Outcome.WRONG_TOKEN:
                self._greet_first = True
                raise CutShortError(
                    "The robot restarted, as it does when the motors pull its supply down. "
                    "Charge the battery, and check the power wiring."
                )
            self._note_time(report.now)
            if report.outcome == Outcome.FINISHED:
                return MoveResult(report.driven_ms, (report.first_mm, report.front_mm, report.last_mm))
            if report.outcome == Outcome.CUT_SHORT:
                raise CutShortError("A stop cut the move short.")
            if report.outcome == Outcome.INVALID:
                raise QnavError(f"The robot refused {job()} as out of range.")
        raise LinkError(f"The link on {self.port} is too slow: moves arrive late. Bring the laptop nearer.")

    def _ask(
        self,
        request: Message,
        kind: type[Reply],
        patience_s: float,
        work_s: float = 0.0,
        halt: Callable[[], bool] | None = None,
    ) -> Reply:
        """Send the same frame again and again, until the reply that bears its number."""
        self._sequence = (self._sequence + 1) % 256
        send_at, heard = self.clock.now(), self._bytes_heard
        give_up_at, started = send_at + patience_s, False
        while (now := self.clock.now()) < give_up_at:
            if halt and halt():
                raise CutShortError("The move was halted.")
            if now >= send_at:
                self._transport.write(encode(self._sequence, request))
                send_at = now + _RESEND_S
            self.clock.sleep(_POLL_S)
            for reply in self._receive():
                if isinstance(reply, kind):
                    return reply
                if isinstance(reply, messages.Started) and not started:
                    started, give_up_at = True, now + work_s + patience_s + _SLOW_SCAN_S
                    send_at = now + work_s + _RESEND_S  # to fetch the report, should it be lost
        raise LinkError(self._transport.fault or self._no_answer(self._bytes_heard > heard))

    def _receive(self) -> list[Message]:
        """The replies to the latest request."""
        self._bytes_heard += len(data := self._transport.read())
        received = self._parser.messages(data) if data else []
        # An announcement may be an old one, so it proves nothing about a move that is under way.
        self._greet_first |= any(isinstance(message, messages.Booted) for _, message in received)
        return [message for sequence, message in received if sequence == self._sequence]

    def _no_answer(self, heard_something: bool) -> str:
        rival = "no other program, such as a serial monitor, is reading the port"  # it would take the replies
        if self._token:
            return (
                f"The robot on {self.port} stopped answering. Check its battery, that it is in range, and "
                f"that {rival}."
            )
        if heard_something:
            return (
                f"Something on {self.port} answers, but not as qnav's firmware does at "
                f"{self._transport.baud} baud. Check that {rival}. If none is, run `qnav flash`, or give the "
                "right --baud."
            )
        return (
            f"No robot answers on {self.port}. Check that {rival}, that the robot is on, that `qnav flash` "
            "has been run, and that the HC-06's TX goes to D0."
        )

    def _least_chip_ms(self) -> int:
        """The chip's clock is at least this, however late its readings arrived. So no deadline runs over."""
        return self._chip_ms + int(1000 * _SLOWEST_CHIP * (self.clock.now() - self._chip_read_at))

    def _note_time(self, chip_ms: int) -> None:
        if self.clock.now() - self._chip_read_at <= _CLOCK_TRUSTED_S:
            chip_ms = _later(chip_ms, self._least_chip_ms())
        self._chip_ms, self._chip_read_at = chip_ms, self.clock.now()


def _later(one_ms: int, other_ms: int) -> int:
    """Of two times on the chip's 32-bit clock, which wraps round."""
    return one_ms if (one_ms - other_ms) % 2**32 < 2**31 else other_ms
