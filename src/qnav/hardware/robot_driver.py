"""The robot as it is wired: here left, right and forward are its own, and ranges are metres."""

import math
import statistics
from collections.abc import Callable
from typing import NamedTuple

from qnav.common.errors import QnavError
from qnav.hardware.link import messages
from qnav.hardware.link.requests import Link, MoveResult
from qnav.task.robot import Robot

PING_S = 0.16  # for three pings ahead
_SONAR_FAULTS = {
    messages.SONAR_STUCK: "The sonar's echo line stays high. Check its wire to A1, and restart the robot.",
    messages.SONAR_SILENT: "The sonar does not answer. Check its power, and its trigger wire to A0.",
}


class Echoes(NamedTuple):
    """One scan of the sonar, in metres."""

    ranges: tuple[float, float, float]  # front, left and right; infinite where nothing echoed
    fault: str | None

    def __str__(self) -> str:
        front, left, right = (f"{it:.2f} m" if math.isfinite(it) else "no echo" for it in self.ranges)
        return self.fault or f"left {left}, front {front}, right {right}"


class RobotDriver:
    """Moves and scans over the link, corrected for the profile's wiring."""

    def __init__(self, link: Link, robot: Robot) -> None:
        self.link, self.wiring = link, robot.wiring
        self._look = round(math.degrees(robot.head.look))
        if self._look > messages.MAX_LOOK_DEGREES:
            raise QnavError(
                f"The profile's head looks {self._look} degrees to each side, and the servo reaches "
                f"{messages.MAX_LOOK_DEGREES}. Set a smaller look under [head], and train again."
            )

    def drive(self, left: int, right: int, duration_ms: int, halt: Callable[[], bool] | None = None) -> None:
        self.link.move(*self._duties(left, right), duration_ms, halt=halt)

    def drive_and_scan(self, left: int, right: int, duration_ms: int, halt: Callable[[], bool]) -> Echoes:
        return self._echoes(self.link.move(*self._duties(left, right), duration_ms, self._look, halt))

    def drive_and_ping(self, left: int, right: int, duration_ms: int, halt: Callable[[], bool]) -> Echoes:
        """Quicker than a scan, as the head only looks ahead. The side ranges are NaN."""
        pings = echoes_of(self.link.move(*self._duties(left, right), duration_ms, 0, halt))
        return pings._replace(ranges=(statistics.median(pings.ranges), math.nan, math.nan))

    def scan(self, halt: Callable[[], bool] | None = None) -> Echoes:
        return self._echoes(self.link.scan(self._look, halt))

    def _duties(self, left: int, right: int) -> tuple[int, int]:
        left = -left if self.wiring.left_reversed else left
        right = -right if self.wiring.right_reversed else right
        return (right, left) if self.wiring.swapped else (left, right)

    def _echoes(self, result: MoveResult) -> Echoes:
        ended_left = (self._look > 0) != self.wiring.head_reversed
        self._look = -self._look  # the next sweep begins where this one ended
        return echoes_of(result, ended_left)


def echoes_of(result: MoveResult, ended_left: bool = True) -> Echoes:
    """A scan in the robot's own terms. `ended_left` tells which way the head swept."""
    first, front, last = (mm / 1000 if mm <= messages.MAX_RANGE_MM else math.inf for mm in result.ranges_mm)
    fault = next((_SONAR_FAULTS[mm] for mm in result.ranges_mm if mm in _SONAR_FAULTS), None)
    return Echoes((front, last, first) if ended_left else (front, first, last), fault)
