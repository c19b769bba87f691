"""The built-in simulator: one step, the same step as a backend, and whole episodes in compiled code."""

from typing import NamedTuple, get_args

import numpy as np

from qnav.common.choices import RangeModel
from qnav.common.errors import check_choice
from qnav.common.jit import direct, jit_inline, jit_loop
from qnav.task.angles import direction, wrap
from qnav.task.backend import (
    Measurement,
    RangeSource,
    Scenario,
    choice_chance,
    commanded_move,
    echo_angle,
    simulated_measurement,
)
from qnav.task.face_grid import FaceGrid, face_grid
from qnav.task.geometry import CLEAR, Rays, distance_to_contact, ranges, rays_of
from qnav.task.metrics import NEAR_MISS, TRACE, TRIAL, Rows, note_step, score_trial
from qnav.task.pose import Pose
from qnav.task.random_streams import LARGEST_NORMAL
from qnav.task.rules import NO_ACTION, RUNNING, carried_out, is_turn
from qnav.task.sonar import SonarHead, sonar_head, sonar_ranges
from qnav.task.state import MAX_RANGE, Floats, Ints, Ranges, discretize
from qnav.task.task import Task
from qnav.task.trial import Step, Trial, TrialDistribution, draw_trial, observe


class SimModel(NamedTuple):
    """The walls and the robot, as compiled code takes them."""

    seen: FaceGrid
    touched: FaceGrid
    rays: Rays
    sonar: SonarHead | None  # None for ideal ranges
    radius: float
    step: float
    turn: float


def build_model(task: Task, largest_edge: float = MAX_RANGE, ranges: RangeModel = "ideal") -> SimModel:
    """A wall too far off to change a bin or a near miss is not looked for, which is most of the speed."""
    check_choice("ranges", ranges, get_args(RangeModel))
    arena, robot, worst = task.arena, task.robot, task.robot.noise_in("rough")
    sight = min(max(largest_edge + LARGEST_NORMAL * worst.range_sd, NEAR_MISS) + 1e-6, MAX_RANGE)
    longest_drive = robot.step * (1 + worst.step_gain) * (1 + LARGEST_NORMAL * worst.step_sd)
    return SimModel(
        face_grid(arena, sight, seen=True),
        face_grid(arena, task.radius + longest_drive),
        rays_of(robot.head, sight),
        sonar_head(robot.head, sight) if ranges == "sonar" else None,
        task.radius,
        robot.step,
        robot.turn,
    )


@jit_inline
def move(model: SimModel, scenario: Scenario, step: int, pose: Pose, action: int) -> tuple[Pose, bool]:
    """The pose after an action, and whether it hit a wall. A collision stops the disc where it touches."""
    distance, rotation = commanded_move(scenario, step, action, model.step, model.turn)
    if is_turn(action):
        return Pose(pose.x, pose.y, wrap(wrap(pose.heading + rotation))), False
    cos, sin = direction(wrap(pose.heading + 0.5 * rotation))
    if distance < 0.0:
        cos, sin = -cos, -sin
    length = abs(distance)
    contact = distance_to_contact(model.touched, pose.x, pose.y, cos, sin, length, model.radius)
    length = min(length, contact)
    return Pose(pose.x + length * cos, pose.y + length * sin, wrap(pose.heading + rotation)), contact < CLEAR


@jit_inline
def _true_ranges(model: SimModel, sonar: SonarHead | None, scenario: Scenario, pose: Pose) -> Ranges:
    """numba drops the branch for an argument that is None, so ideal ranges pay nothing for the sonar."""
    cos, sin = direction(pose.heading)
    if sonar is None:
        return ranges(model.seen, model.rays, pose.x, pose.y, cos, sin)
    return sonar_ranges(model.seen, sonar, echo_angle(scenario), pose.x, pose.y, cos, sin)


@jit_inline
def measure_after(model: SimModel, scenario: Scenario, number: int, pose: Pose, action: int) -> Measurement:
    """Carry out the action that leads to step `number`, unless that is 0, and measure."""
    collided = False
    if number:
        pose, collided = move(model, scenario, number - 1, pose, action)
    true_ranges = _true_ranges(model, model.sonar, scenario, pose)
    return simulated_measurement(scenario, number, pose, true_ranges, collided)


@jit_inline
def advance(model: SimModel, trial: Trial, number: int, pose: Pose, action: int) -> Step:
    """Step `number` of a trial, from the pose and the action before it. Every compiled loop uses this."""
    return observe(trial, number, measure_after(model, trial.scenario, number, pose, action))


class BuiltinBackend:
    """The simulator as a backend, one action at a time. Its ranges reach the full 2 m."""

    name = "builtin"

    def __init__(self, task: Task, ranges: RangeModel = "ideal") -> None:
        self.range_source: RangeSource = ranges
        self._model = build_model(task, ranges=ranges)
        example = Scenario(0, Pose(0.0, 0.0, 0.0), *[0.0] * 7)
        self._measure_after = direct(measure_after, self._model, example, 0, example.start, 0)

    def reset(self, scenario: Scenario) -> Measurement:
        self._scenario, self._steps, self._pose = scenario, -1, scenario.start
        return self.step(NO_ACTION)

    def step(self, action: int) -> Measurement:
        self._steps += 1
        measured = self._measure_after(self._model, self._scenario, self._steps, self._pose, action)
        self._pose = measured.pose
        return measured


class CompiledPolicy(NamedTuple):
    """A table's policy as compiled code takes it. It may be random."""

    edges: Floats
    thresholds: Floats  # for each state, the cumulative chances of the four actions
    keep_turning: bool
    committed: bool = False  # draw each state's action once an episode, not at each visit


def greedy_policy(values: Floats, edges: Floats, keep_turning: bool) -> CompiledPolicy:
    """The policy that always takes a row's argmax."""
    return CompiledPolicy(edges, (np.arange(4) >= values.argmax(axis=1)[:, None]).astype(float), keep_turning)


def empty_trace(distribution: TrialDistribution) -> Rows:
    """Room for the longest trial, since compiled code cannot allocate."""
    return np.empty(distribution.max_steps + 1, TRACE)


@jit_inline
def _sample(thresholds: Floats, state: int, chance: float) -> int:
    action = 0
    for threshold in range(3):
        action += chance >= thresholds[np.uint64(state), threshold]
    return action


@jit_loop
def play(model: SimModel, policy: CompiledPolicy, trial: Trial, trace: Rows) -> tuple[int, int]:
    """Play one episode into `trace`, and return its number of actions and its outcome."""
    number, pose, action = 0, trial.scenario.start, NO_ACTION
    while True:
        step = advance(model, trial, number, pose, action)
        state = discretize(policy.edges, step.seen.readings)
        chance = choice_chance(trial.scenario, state if policy.committed else number)
        asked = _sample(policy.thresholds, state, chance)
        action = carried_out(asked, action, policy.keep_turning)
        note_step(trace, step, state, asked, action)
        if step.outcome != RUNNING:
            return number, step.outcome
        number, pose = number + 1, step.seen.pose


@jit_loop
def _play_all(
    model: SimModel,
    policy: CompiledPolicy,
    distribution: TrialDistribution,
    keys: Ints,
    trace: Rows,
    rows: Rows,
) -> None:
    for index in range(len(keys)):
        steps, outcome = play(model, policy, draw_trial(distribution, keys[index]), trace)
        score_trial(rows, index, trace, steps, outcome, model.step, model.turn)


def play_trials(model: SimModel, policy: CompiledPolicy, distribution: TrialDistribution, keys: Ints) -> Rows:
    """A row of `TRIAL` for each key, equal to what `run_trial` gives."""
    rows = np.zeros(len(keys), TRIAL)
    _play_all(model, policy, distribution, keys, empty_trace(distribution), rows)
    return rows
