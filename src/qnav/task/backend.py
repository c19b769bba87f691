"""What a backend is: it is given a scenario, moves, and reports its pose and ranges. It knows no goal."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, Protocol

from qnav.common.jit import jit_inline
from qnav.task.pose import Pose
from qnav.task.random_streams import normals, uniform
from qnav.task.rules import FORWARD, LEFT, is_turn
from qnav.task.state import MAX_RANGE, Ranges

# Positions in an episode's stream: a few for the scenario, then one of each kind for each step.
_SCENARIO_DRAWS = 8
_MOVE, _RANGES, _CHOICE = range(3)
_ECHO_ANGLE = -1  # before all the others, so that a trial's start and noise are the same with any ranges
# `ideal` ranges are cast in the true room. `sonar` ranges are echoes, real or simulated. `map` ranges are
# cast in the arena's file at the measured pose, and shortened where a sonar finds what the file lacks.
RangeSource = Literal["ideal", "sonar", "map"]


class Scenario(NamedTuple):
    """What a backend is told of a trial. `key` names the stream that its noise is drawn from."""

    key: int
    start: Pose
    step_sd: float
    turn_sd: float
    veer_sd: float
    range_sd: float
    step_gain: float  # around 1
    turn_gain: float
    veer_bias: float


@jit_inline
def move_errors(scenario: Scenario, step: int) -> tuple[float, float, float]:
    """For the action after `step` others: the factor on a drive, its veer, and the factor on a turn."""
    size, veer, _ = normals(scenario.key, _SCENARIO_DRAWS + 3 * step + _MOVE)
    return (
        scenario.step_gain * max(1.0 + scenario.step_sd * size, 0.0),
        scenario.veer_bias + scenario.veer_sd * veer,
        scenario.turn_gain * max(1.0 + scenario.turn_sd * size, 0.0),
    )


@jit_inline
def noisy_ranges(scenario: Scenario, step: int, ranges: Ranges) -> Ranges:
    """The ranges as they are read after `step` actions."""
    errors = normals(scenario.key, _SCENARIO_DRAWS + 3 * step + _RANGES)
    return (
        min(max(ranges[0] + scenario.range_sd * errors[0], 0.0), MAX_RANGE),
        min(max(ranges[1] + scenario.range_sd * errors[1], 0.0), MAX_RANGE),
        min(max(ranges[2] + scenario.range_sd * errors[2], 0.0), MAX_RANGE),
    )


@jit_inline
def echo_angle(scenario: Scenario) -> float:
    """How far from square, in radians, a wall may be met and still echo to this trial's sonar."""
    return 0.35 + 0.35 * uniform(scenario.key, _ECHO_ANGLE)


@jit_inline
def choice_chance(scenario: Scenario, step: int) -> float:
    """The uniform number with which an exploring policy picks its action."""
    return uniform(scenario.key, _SCENARIO_DRAWS + 3 * step + _CHOICE)


class Measurement(NamedTuple):
    """What a backend reports once a move has ended."""

    pose: Pose
    ranges: Ranges  # as the robot senses them
    nearest_range: float  # the least of the three, without noise where the backend knows that
    collided: bool  # the last move touched a wall
    stopped: bool  # the safety filter refused the last move


class TrialVoidError(Exception):
    """Someone moved the robot, so the trial says nothing about the policy and is run again."""


class Backend(Protocol):
    """The built-in simulator, or anything else that trials can run on. A fault raises `BackendError`."""

    @property
    def name(self) -> str: ...

    @property
    def range_source(self) -> RangeSource: ...

    def reset(self, scenario: Scenario) -> Measurement:
        """Go to the scenario's start. The measurement tells where the robot really is."""

    def step(self, action: int) -> Measurement:
        """Carry out one action unchanged, and measure once the move has ended."""


# Starts a backend, giving up if the event is set, and shuts it down after the block.
OpenBackend = Callable[[threading.Event], AbstractContextManager[Backend]]


@jit_inline
def commanded_move(
    scenario: Scenario, step: int, action: int, step_m: float, turn_rad: float
) -> tuple[float, float]:
    """The distance and the change of heading that a simulator gives an action, noise included."""
    drive_factor, veer, turn_factor = move_errors(scenario, step)
    if is_turn(action):
        return 0.0, (turn_rad if action == LEFT else -turn_rad) * turn_factor
    return (step_m if action == FORWARD else -step_m) * drive_factor, veer


@jit_inline
def simulated_measurement(
    scenario: Scenario, step: int, pose: Pose, ranges: Ranges, collided: bool
) -> Measurement:
    """What a simulator reports after `step` actions, from the true pose and ranges."""
    nearest = min(ranges[0], ranges[1], ranges[2])
    return Measurement(pose, noisy_ranges(scenario, step, ranges), nearest, collided, False)
