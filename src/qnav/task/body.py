"""What a body is: something that moves, and reports five readings and its pose."""

import math
from typing import NamedTuple, Protocol

from qnav.jit import rule
from qnav.task.angles import bearing, wrap
from qnav.task.scenario import Pose, Scenario
from qnav.task.state import Readings


class Observation(NamedTuple):
    pose: Pose
    readings: Readings  # as the robot senses them
    nearest_range: float  # the least of the three ranges, without noise where the body knows that
    collided: bool  # the last move touched a wall
    stopped: bool  # a safety stop refused the last move


class Body(Protocol):
    """The built-in simulator, or anything else that trials can run on."""

    def reset(self, scenario: Scenario) -> Observation:
        """Go to the scenario's start. The observation tells where the body really is."""

    def step(self, action: int) -> Observation:
        """Carry out one action unchanged, and observe once the move has ended."""


@rule
def goal_readings(pose: Pose, goal_x: float, goal_y: float) -> tuple[float, float]:
    """The goal's distance, and its bearing less the heading."""
    x, y = goal_x - pose.x, goal_y - pose.y
    return math.sqrt(x * x + y * y), wrap(bearing(x, y) - pose.heading)
