import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import arena_with, exact_scenario
from scipy.stats import binomtest

from qnav.sim.simulator import BuiltinBackend
from qnav.task.metrics import wilson_interval
from qnav.task.rules import (
    BACK,
    COLLISION,
    FORWARD,
    LEFT,
    RIGHT,
    RUNNING,
    STOPPED,
    SUCCESS,
    TIMEOUT,
    Reward,
    ending,
    reward_for,
)
from qnav.task.runner import run_trial
from qnav.task.state import SHAPE, Bins, state_of
from qnav.task.task import Task
from qnav.task.trial import Trial

_ON_OR_OFF_AN_EDGE = st.one_of(st.floats(-4, 4), st.sampled_from(Bins().edges().tolist()))


@given(st.tuples(*[_ON_OR_OFF_AN_EDGE] * 5))
def test_state_is_digitize_in_row_major_order(readings):
    bins = [np.digitize(value, edges) for value, (_, edges) in zip(readings, Bins(), strict=True)]
    assert state_of(Bins().edges(), *readings) == np.ravel_multi_index(bins, SHAPE)


def test_endings_in_order_of_rank():
    assert ending(True, 0.05, 0.1, 150, 150) == COLLISION
    assert ending(False, 0.1, 0.1, 150, 150) == SUCCESS
    assert ending(False, 0.11, 0.1, 150, 150) == TIMEOUT
    assert ending(False, 0.11, 0.1, 149, 150) == RUNNING


@pytest.mark.parametrize(
    ("action", "gained", "outcome", "expected"),
    [
        (FORWARD, 0.04, RUNNING, -0.006),
        (LEFT, 0.0, TIMEOUT, -0.02),
        (BACK, -0.04, COLLISION, -1.064),
        (FORWARD, 0.04, SUCCESS, 0.994),
    ],
)
def test_classic_reward_by_hand(action, gained, outcome, expected):
    assert reward_for(Reward(), action, gained, outcome) == pytest.approx(expected)


@pytest.mark.parametrize(("count", "total"), [(0, 30), (28, 30), (30, 30), (9_990, 10_000)])
def test_wilson_interval(count, total):
    assert wilson_interval(count, total) == pytest.approx(
        tuple(binomtest(count, total).proportion_ci(method="wilson"))
    )


class Script:
    def __init__(self, actions):
        self.actions = actions

    def reset(self):
        self.remaining = iter(self.actions)

    def act(self, readings):
        return next(self.remaining)


def drive(actions, start=(0, 0, 0), backend=BuiltinBackend):
    task = Task.load(arena_with(max_steps=len(actions)))
    return run_trial(
        Trial(exact_scenario(*start), (0.45, 0.45), 0.1, len(actions)),
        backend(task),
        Script(actions),
        task.robot,
    ).row[0]


@pytest.mark.parametrize(
    ("actions", "expected"),
    [
        ([LEFT, RIGHT, LEFT], 2),
        ([LEFT, FORWARD, RIGHT], 1),
        ([LEFT, FORWARD, BACK, RIGHT], 0),
        ([LEFT, LEFT, FORWARD, LEFT], 0),
        ([LEFT, RIGHT, RIGHT], 1),
    ],
)
def test_oscillations(actions, expected):
    assert drive(actions)["oscillations"] == expected


def test_a_loop_needs_two_earlier_visits():
    once, twice = drive([FORWARD, BACK]), drive([FORWARD, BACK] * 2)
    assert (once["outcome"], once["loop"], twice["outcome"], twice["loop"]) == (TIMEOUT, 0, TIMEOUT, 1)
    assert twice["driven"] == pytest.approx(4 * 0.0475)
    assert not drive([LEFT] * 4)["loop"]
    assert drive([LEFT] * 16, start=(0, 0, 3.0))["loop"] == 0  # 16 turns fall 0.41 rad short of two circles
    assert drive([LEFT] * 25, start=(0, 0, 3.1))["loop"] == 1


def test_near_misses_on_the_way_into_a_wall():
    # The front range is 0.56 - 0.0475 n, which is 0.15 or less from n = 9. The disc touches in drive 12.
    row = drive([FORWARD] * 20)
    assert (row["outcome"], row["steps"], row["near_misses"]) == (COLLISION, 12, 4)
    assert row["driven"] == pytest.approx(0.53)


def test_success_after_a_move():
    row = drive([FORWARD] * 20, start=(0, 0, math.pi / 4))
    assert (row["outcome"], row["steps"]) == (SUCCESS, 12)  # (0.636 - 0.1) / 0.0475 = 11.3


def test_a_refused_move_ends_the_trial_as_stopped():
    class Refusing(BuiltinBackend):
        def step(self, action):
            return super().step(action)._replace(stopped=action == BACK)

    row = drive([FORWARD, BACK, FORWARD], backend=Refusing)
    assert (row["outcome"], row["steps"]) == (STOPPED, 2)
