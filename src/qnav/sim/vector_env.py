"""Many episodes that advance together, so that a network can choose all their actions in one pass."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from qnav.common.jit import jit_loop
from qnav.sim.simulator import SimModel, advance
from qnav.task.metrics import NO_STATE, TRACE, TRIAL, Rows, note_step, score_trial
from qnav.task.pose import Pose
from qnav.task.rules import NO_ACTION, RUNNING, Reward, carried_out, reward_for
from qnav.task.state import Floats, Ints, Readings
from qnav.task.trial import TrialDistribution, draw_trial

_MOST_LANES = 1_024
_MOST_TRACE_ROWS = 500_000  # 32 MB


class _Lanes(NamedTuple):
    """A row for each episode under way."""

    keys: Ints
    steps: Ints
    outcomes: Ints
    rewards: Floats  # for the latest action
    readings: Floats
    traces: Rows


@jit_loop
def _advance_lanes(
    model: SimModel,
    distribution: TrialDistribution,
    reward: Reward,
    keep_turning: bool,
    lanes: _Lanes,
    which: Ints,
    asked: Ints,
) -> None:
    for index in range(len(which)):
        lane = which[index]
        trial, trace, number = (
            draw_trial(distribution, lanes.keys[lane]),
            lanes.traces[lane],
            lanes.steps[lane] + 1,
        )
        pose, action = trial.scenario.start, NO_ACTION
        if number:
            last, previous = trace[number - 1], trace[number - 2]["action"] if number > 1 else NO_ACTION
            pose, action = (
                Pose(last["x"], last["y"], last["heading"]),
                carried_out(asked[index], previous, keep_turning),
            )
            last["asked"], last["action"] = asked[index], action
        step = advance(model, trial, number, pose, action)
        note_step(trace, step, NO_STATE, NO_ACTION, NO_ACTION)
        gained = lanes.readings[lane, 0] - step.seen.readings.goal_distance
        lanes.rewards[lane] = reward_for(reward, action, gained, step.outcome)
        lanes.steps[lane], lanes.outcomes[lane] = number, step.outcome
        for column in range(5):
            lanes.readings[lane, column] = step.seen.readings[column]


@jit_loop
def _score_all(model: SimModel, lanes: _Lanes, trials: Rows) -> None:
    for lane in range(len(trials)):
        score_trial(
            trials, lane, lanes.traces[lane], lanes.steps[lane], lanes.outcomes[lane], model.step, model.turn
        )


class VectorEnv:
    """It applies `keep_turning` itself, so a learner sees, and credits, the action that it asked for."""

    def __init__(
        self, model: SimModel, distribution: TrialDistribution, reward: Reward, keep_turning: bool, size: int
    ) -> None:
        self._rules = model, distribution, reward, keep_turning
        keys, steps, outcomes = np.zeros((3, size), np.int64)
        readings, traces = (
            np.zeros((size, len(Readings._fields))),
            np.empty((size, distribution.max_steps + 1), TRACE),
        )
        self.lanes = _Lanes(keys, steps, outcomes, np.zeros(size), readings, traces)

    def start(self, which: Ints, keys: Ints) -> None:
        self.lanes.keys[which], self.lanes.steps[which] = keys, -1
        self.step(which, np.full(len(which), NO_ACTION))

    def step(self, which: Ints, asked: Ints) -> None:
        _advance_lanes(*self._rules, self.lanes, which, asked)


def play_together(
    model: SimModel,
    choose: Callable[[Floats], Ints],
    keep_turning: bool,
    distribution: TrialDistribution,
    keys: Ints,
) -> Rows:
    """A row of `TRIAL` for each key, equal to what the step-by-step runner gives."""
    trials = np.zeros(len(keys), TRIAL)
    size = min(_MOST_LANES, _MOST_TRACE_ROWS // distribution.max_steps + 1, len(keys))
    vector_env = VectorEnv(model, distribution, Reward(), keep_turning, size)
    for first in range(0, len(keys), size):
        batch = keys[first : first + size]
        running = np.arange(len(batch))
        vector_env.start(running, batch)
        while len(running := running[vector_env.lanes.outcomes[running] == RUNNING]):
            vector_env.step(running, choose(vector_env.lanes.readings[running]))
        _score_all(model, vector_env.lanes, trials[first : first + size])
    return trials
