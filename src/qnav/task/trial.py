"""A trial is a scenario with a goal and a step limit. Its steps are measurements seen from that goal."""

import math
from typing import NamedTuple

import numpy as np

from qnav.common.jit import jit_inline
from qnav.task.angles import bearing, wrap
from qnav.task.arena import Goal
from qnav.task.backend import Measurement, Scenario
from qnav.task.guidance import Guidance, waypoint
from qnav.task.pose import Pose
from qnav.task.random_streams import Purpose, draw, root_key, uniform
from qnav.task.robot import Noise
from qnav.task.rules import STOPPED, ending
from qnav.task.state import Floats, Ints, Readings

EVAL_SEEDS = (0, 1, 2, 3, 4)
MAX_TRIALS = 20_000_000


class Trial(NamedTuple):
    """One attempt to reach a goal. Only its scenario is passed on to the backend."""

    scenario: Scenario
    goal: tuple[float, float]
    goal_radius: float
    max_steps: int
    guidance: Guidance | None = None  # None for direct steering


class TrialDistribution(NamedTuple):
    """Where trials start, and how noisy they are. Shares are cumulative."""

    triangles: Floats  # that cover the places to start from
    triangle_shares: Floats
    noises: Floats  # a row for each set of conditions, in the order of `Noise`
    noise_shares: Floats
    goal: tuple[float, float]
    goal_radius: float
    max_steps: int
    guidance: Guidance | None = None  # None for direct steering


def mix_trials(
    regions: list[tuple[Floats, float]], noises: list[tuple[Noise, float]], goal: Goal, max_steps: int
) -> TrialDistribution:
    """Mix start regions (each as triangles) and noises by their weights. That is domain randomisation."""
    shares = []
    for triangles, weight in regions:
        (ax, ay), (bx, by) = (triangles[:, 1:] - triangles[:, :1]).transpose(1, 2, 0)
        areas = np.abs(ax * by - ay * bx) + 1e-30  # a start box may have no area
        shares.append(weight * areas / areas.sum())
    return TrialDistribution(
        np.concatenate([triangles for triangles, _ in regions]),
        _cumulative(np.concatenate(shares)),
        np.array([[value for _, value in noise] for noise, _ in noises], float),
        _cumulative(np.array([weight for _, weight in noises], float)),
        goal.center,
        goal.radius,
        max_steps,
    )


@jit_inline
def draw_trial(distribution: TrialDistribution, key: int) -> Trial:
    """The same key always gives the same trial."""
    corners, noises = distribution.triangles, distribution.noises
    which = first_above(distribution.triangle_shares, 0, len(corners), uniform(key, 0))
    row = first_above(distribution.noise_shares, 0, len(noises), uniform(key, 1))
    u, v = uniform(key, 2), uniform(key, 3)
    if u + v > 1.0:
        u, v = 1.0 - u, 1.0 - v
    x = (1.0 - u - v) * corners[which, 0, 0] + u * corners[which, 1, 0] + v * corners[which, 2, 0]
    y = (1.0 - u - v) * corners[which, 0, 1] + u * corners[which, 1, 1] + v * corners[which, 2, 1]
    scenario = Scenario(
        key,
        Pose(x, y, math.tau * uniform(key, 4) - math.pi),
        noises[row, 0],
        noises[row, 1],
        noises[row, 2],
        noises[row, 3],
        1.0 + noises[row, 4] * (2.0 * uniform(key, 5) - 1.0),
        1.0 + noises[row, 5] * (2.0 * uniform(key, 6) - 1.0),
        noises[row, 6] * (2.0 * uniform(key, 7) - 1.0),
    )
    return Trial(
        scenario, distribution.goal, distribution.goal_radius, distribution.max_steps, distribution.guidance
    )


def _cumulative(weights: Floats) -> Floats:
    totals = np.cumsum(weights)
    return np.asarray(totals / totals[-1])


@jit_inline
def first_above(rising: Floats, low: int, high: int, value: float) -> int:
    """The first index in [low, high) whose entry exceeds `value`, or `high`."""
    while low < high:
        middle = (low + high) >> 1
        if rising[middle] > value:
            high = middle
        else:
            low = middle + 1
    return low


@jit_inline
def _fill_keys(keys: Ints, roots: Ints, first: int) -> None:
    for index in range(len(keys)):
        keys[index] = draw(roots[(first + index) % len(roots)], (first + index) // len(roots))


def episode_keys(roots: list[int], first: int, count: int) -> Ints:
    """Keys of episodes `first` and onward, which take the roots in turn."""
    keys = np.empty(count, np.int64)
    _fill_keys(keys, np.array(roots), first)
    return keys


def trial_keys(first: int, count: int) -> Ints:
    """Trial i takes `EVAL_SEEDS[i % 5]` and round `i // 5`, so a longer run begins with the shorter one."""
    return episode_keys([root_key(Purpose.EVALUATION, seed) for seed in EVAL_SEEDS], first, count)


class Observation(NamedTuple):
    """A measurement whose ranges have been joined with the goal's distance and bearing."""

    pose: Pose
    readings: Readings
    nearest_range: float
    collided: bool
    stopped: bool


class Step(NamedTuple):
    """Where a trial stands after `number` actions."""

    number: int
    seen: Observation
    outcome: int  # RUNNING, or how the trial has ended


@jit_inline
def goal_readings(guidance: Guidance | None, pose: Pose, goal: tuple[float, float]) -> tuple[float, float]:
    """The distance still to go, and the bearing of the goal or of the waypoint less the heading."""
    aim_x, aim_y, beyond = waypoint(guidance, pose.x, pose.y, goal)
    x, y = aim_x - pose.x, aim_y - pose.y
    return math.sqrt(x * x + y * y) + beyond, wrap(bearing(x, y) - pose.heading)


@jit_inline
def observe(trial: Trial, number: int, measured: Measurement) -> Step:
    """The five readings and the outcome that follow from a measurement after `number` actions."""
    pose, (front, left, right), nearest_range, collided, stopped = measured
    distance, heading = goal_readings(trial.guidance, pose, trial.goal)
    seen = Observation(
        pose, Readings(distance, heading, front, left, right), nearest_range, collided, stopped
    )
    x, y = trial.goal[0] - pose.x, trial.goal[1] - pose.y
    outcome = ending(collided, math.sqrt(x * x + y * y), trial.goal_radius, number, trial.max_steps)
    return Step(number, seen, STOPPED if stopped and not collided else outcome)
