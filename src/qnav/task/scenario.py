"""Everything about an episode that chance decides: its start, its biases and its noise."""

import math
from typing import Literal, NamedTuple, get_args

import numpy as np

from qnav.jit import rule
from qnav.task.pose import Pose
from qnav.task.robot import Noise
from qnav.task.state import MAX_RANGE, Floats, Ints
from qnav.task.streams import Purpose, draw, normals, root_key, uniform

Start = Literal["zone", "anywhere"]
STARTS: tuple[Start, ...] = get_args(Start)
EVAL_SEEDS = (0, 1, 2, 3, 4)
MAX_TRIALS = 20_000_000

# Positions in an episode's stream: a few for the scenario, then one of each kind for each step.
_SCENARIO_DRAWS = 8
_MOVE, _RANGES, _CHOICE = range(3)


class Scenario(NamedTuple):
    key: int
    start: Pose
    step_sd: float
    turn_sd: float
    veer_sd: float
    range_sd: float
    step_gain: float  # around 1
    turn_gain: float
    veer_bias: float


class Scenarios(NamedTuple):
    """A distribution over scenarios. Shares are cumulative."""

    triangles: Floats  # that cover the places to start from
    triangle_shares: Floats
    noises: Floats  # a row for each set of conditions, in the order of `Noise`
    noise_shares: Floats


def mix_scenarios(regions: list[tuple[Floats, float]], noises: list[tuple[Noise, float]]) -> Scenarios:
    """Mix regions (each as triangles) and noises by their weights."""
    shares = []
    for triangles, weight in regions:
        (ax, ay), (bx, by) = (triangles[:, 1:] - triangles[:, :1]).transpose(1, 2, 0)
        areas = np.abs(ax * by - ay * bx) + 1e-30  # a start box may have no area
        shares.append(weight * areas / areas.sum())
    return Scenarios(
        np.concatenate([triangles for triangles, _ in regions]),
        _cumulative(np.concatenate(shares)),
        np.array([[value for _, value in noise] for noise, _ in noises], float),
        _cumulative(np.array([weight for _, weight in noises], float)),
    )


def _cumulative(weights: Floats) -> Floats:
    totals = np.cumsum(weights)
    return np.asarray(totals / totals[-1])


@rule
def first_above(rising: Floats, low: int, high: int, value: float) -> int:
    """The first index in [low, high) whose entry exceeds `value`, or `high`."""
    while low < high:
        middle = (low + high) >> 1
        if rising[middle] > value:
            high = middle
        else:
            low = middle + 1
    return low


@rule
def scenario_for(scenarios: Scenarios, key: int) -> Scenario:
    corners, noises = scenarios.triangles, scenarios.noises
    which = first_above(scenarios.triangle_shares, 0, len(corners), uniform(key, 0))
    row = first_above(scenarios.noise_shares, 0, len(noises), uniform(key, 1))
    u, v = uniform(key, 2), uniform(key, 3)
    if u + v > 1.0:
        u, v = 1.0 - u, 1.0 - v
    x = (1.0 - u - v) * corners[which, 0, 0] + u * corners[which, 1, 0] + v * corners[which, 2, 0]
    y = (1.0 - u - v) * corners[which, 0, 1] + u * corners[which, 1, 1] + v * corners[which, 2, 1]
    return Scenario(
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


@rule
def move_errors(scenario: Scenario, step: int) -> tuple[float, float, float]:
    """For the action after `step` others: the factor on a drive, its veer, and the factor on a turn."""
    size, veer, _ = normals(scenario.key, _SCENARIO_DRAWS + 3 * step + _MOVE)
    return (
        scenario.step_gain * max(1.0 + scenario.step_sd * size, 0.0),
        scenario.veer_bias + scenario.veer_sd * veer,
        scenario.turn_gain * max(1.0 + scenario.turn_sd * size, 0.0),
    )


@rule
def noisy_ranges(
    scenario: Scenario, step: int, ranges: tuple[float, float, float]
) -> tuple[float, float, float]:
    errors = normals(scenario.key, _SCENARIO_DRAWS + 3 * step + _RANGES)
    return (
        min(max(ranges[0] + scenario.range_sd * errors[0], 0.0), MAX_RANGE),
        min(max(ranges[1] + scenario.range_sd * errors[1], 0.0), MAX_RANGE),
        min(max(ranges[2] + scenario.range_sd * errors[2], 0.0), MAX_RANGE),
    )


@rule
def choice_chance(scenario: Scenario, step: int) -> float:
    """The uniform number with which an exploring policy picks its action."""
    return uniform(scenario.key, _SCENARIO_DRAWS + 3 * step + _CHOICE)


@rule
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
