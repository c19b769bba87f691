"""The Webots robot's build, which follows from a profile and lies wholly within its disc."""

import math
from dataclasses import dataclass

from qnav.task.robot import Robot

TICK_MS = 32


@dataclass(frozen=True)
class Chassis:
    """Lengths are in metres, and heights from the floor."""

    robot: Robot

    @property
    def wheel_radius(self) -> float:
        return 0.3 * self.robot.radius

    @property
    def half_track(self) -> float:
        return 0.66 * self.robot.radius

    @property
    def underside(self) -> float:
        return 0.16 * self.robot.radius

    @property
    def deck(self) -> float:
        return 0.46 * self.robot.radius

    @property
    def head_height(self) -> float:
        return 0.8 * self.robot.radius

    @property
    def move_ticks(self) -> int:
        """15, or more for a move so long that the wheels would slip."""
        travel = max(self.robot.step, self.robot.turn * self.half_track)
        return max(15, math.ceil(15 * math.sqrt(travel / 0.08)))

    @property
    def top_wheel_speed(self) -> float:
        """In radians a second, with room for the largest noise that a profile may have."""
        travel = self.robot.step + (self.robot.turn + 0.5) * self.half_track
        return math.ceil(5 * travel / self.wheel_radius / (self.move_ticks * TICK_MS / 1000))

    def wheel_angles(self, distance: float, rotation: float) -> tuple[float, float]:
        """Left and right, for an arc whose chord is `distance` and lies along half the rotation."""
        arc = distance * (rotation / 2) / math.sin(rotation / 2) if distance and rotation else distance
        aside = rotation * self.half_track
        return (arc - aside) / self.wheel_radius, (arc + aside) / self.wheel_radius
