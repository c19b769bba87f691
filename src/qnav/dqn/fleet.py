"""Many episodes that advance together, so that a network can choose all their actions in one pass."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from qnav.jit import loop
from qnav.sim.world import World, move, observe
from qnav.task.metrics import NO_STATE, TRACE, TRIAL, Rows, note_step, score_trial
from qnav.task.pose import Pose
from qnav.task.rules import NO_ACTION, RUNNING, Reward, carried_out, ending, reward_for
from qnav.task.scenario import Scenarios, scenario_for
from qnav.task.state import Floats, Ints, Readings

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


@loop
def _advance(
    world: World,
    scenarios: Scenarios,
    reward: Reward,
    keep_turning: bool,
    lanes: _Lanes,
    which: Ints,
    asked: Ints,
) -> None:
    for index in range(len(which)):
        lane = which[index]
        scenario, trace, steps = (
            scenario_for(scenarios, lanes.keys[lane]),
            lanes.traces[lane],
            lanes.steps[lane] + 1,
        )
        pose, collided, action = scenario.start, False, NO_ACTION
        if steps:
            last = trace[steps - 1]
            action = carried_out(
                asked[index], trace[steps - 2]["action"] if steps > 1 else NO_ACTION, keep_turning
            )
            last["asked"], last["action"] = asked[index], action
            pose, collided = move(
                world, scenario, steps - 1, Pose(last["x"], last["y"], last["heading"]), action
            )
        seen = observe(world, scenario, steps, pose, collided)
        note_step(trace, steps, seen, NO_STATE, NO_ACTION, NO_ACTION)
        distance = seen.readings.goal_distance
        outcome = ending(collided, distance, world.goal_radius, steps, world.max_steps)
        lanes.rewards[lane] = reward_for(reward, action, lanes.readings[lane, 0] - distance, outcome)
        lanes.steps[lane], lanes.outcomes[lane] = steps, outcome
        for column in range(5):
            lanes.readings[lane, column] = seen.readings[column]


@loop
def _score_all(world: World, lanes: _Lanes, trials: Rows) -> None:
    for lane in range(len(trials)):
        score_trial(
            trials, lane, lanes.traces[lane], lanes.steps[lane], lanes.outcomes[lane], world.step, world.turn
        )


class Fleet:
    """It applies `keep_turning` itself, so a learner sees, and credits, the action that it asked for."""

    def __init__(
        self, world: World, scenarios: Scenarios, reward: Reward, keep_turning: bool, size: int
    ) -> None:
        self._rules = world, scenarios, reward, keep_turning
        keys, steps, outcomes = np.zeros((3, size), np.int64)
        readings, traces = (
            np.zeros((size, len(Readings._fields))),
            np.empty((size, world.max_steps + 1), TRACE),
        )
        self.lanes = _Lanes(keys, steps, outcomes, np.zeros(size), readings, traces)

    def start(self, which: Ints, keys: Ints) -> None:
        self.lanes.keys[which], self.lanes.steps[which] = keys, -1
        self.step(which, np.full(len(which), NO_ACTION))

    def step(self, which: Ints, asked: Ints) -> None:
        _advance(*self._rules, self.lanes, which, asked)


def play_together(
    world: World, choose: Callable[[Floats], Ints], keep_turning: bool, scenarios: Scenarios, keys: Ints
) -> Rows:
    """A row of `TRIAL` for each key, equal to what the step-by-step runner gives."""
    trials = np.zeros(len(keys), TRIAL)
    size = min(_MOST_LANES, _MOST_TRACE_ROWS // world.max_steps + 1, len(keys))
    fleet = Fleet(world, scenarios, Reward(), keep_turning, size)
    for first in range(0, len(keys), size):
        batch = keys[first : first + size]
        running = np.arange(len(batch))
        fleet.start(running, batch)
        while len(running := running[fleet.lanes.outcomes[running] == RUNNING]):
            fleet.step(running, choose(fleet.lanes.readings[running]))
        _score_all(world, fleet.lanes, trials[first : first + size])
    return trials
