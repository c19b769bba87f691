"""What a body is: something that moves, and reports five readings and its pose."""

import math
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from qnav.jit import rule
from qnav.task.angles import bearing, wrap
from qnav.task.pose import Pose
from qnav.task.rules import FORWARD, LEFT, is_turn
from qnav.task.scenario import Scenario, move_errors, noisy_ranges
from qnav.task.state import Readings


class Observation(NamedTuple):
    pose: Pose
    readings: Readings  # as the robot senses them
    nearest_range: float  # the least of the three ranges, without noise where the body knows that
    collided: bool  # the last move touched a wall
    stopped: bool  # a safety stop refused the last move


class TrialStoppedError(Exception):
    """The user ended the run in mid-trial, so that trial does not count."""


class TrialVoidError(Exception):
    """Someone moved the body, so the trial says nothing about the table and is run again."""


class Body(Protocol):
    """The built-in simulator, or anything else that trials can run on. A fault raises `BodyError`."""

    @property
    def name(self) -> str: ...

    def reset(self, scenario: Scenario) -> Observation:
        """Go to the scenario's start. The observation tells where the body really is."""

    def step(self, action: int) -> Observation:
        """Carry out one action unchanged, and observe once the move has ended."""


# Brings a body up, giving up if the event is set, and takes it down after the block.
OpenBody = Callable[[threading.Event], AbstractContextManager[Body]]


@rule
def goal_readings(pose: Pose, goal_x: float, goal_y: float) -> tuple[float, float]:
    """The goal's distance, and its bearing less the heading."""
    x, y = goal_x - pose.x, goal_y - pose.y
    return math.sqrt(x * x + y * y), wrap(bearing(x, y) - pose.heading)


@rule
def commanded_move(
    scenario: Scenario, step: int, action: int, step_m: float, turn_rad: float
) -> tuple[float, float]:
    """The distance and the change of heading that a simulated body gives an action, noise included."""
    drive_factor, veer, turn_factor = move_errors(scenario, step)
    if is_turn(action):
        return 0.0, (turn_rad if action == LEFT else -turn_rad) * turn_factor
    return (step_m if action == FORWARD else -step_m) * drive_factor, veer


@rule
def sensed(
    scenario: Scenario,
    step: int,
    pose: Pose,
    ranges: tuple[float, float, float],
    goal: tuple[float, float],
    collided: bool,
) -> Observation:
    """What a simulated body observes after `step` actions, from its true pose and ranges."""
    front, left, right = noisy_ranges(scenario, step, ranges)
    distance, heading = goal_readings(pose, goal[0], goal[1])
    readings = Readings(distance, heading, front, left, right)
    return Observation(pose, readings, min(ranges[0], ranges[1], ranges[2]), collided, False)
