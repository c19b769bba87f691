"""Many trials of one policy, played and scored in compiled code."""

import numpy as np

from qnav.jit import loop
from qnav.sim.episode import Policy, empty_trace, play
from qnav.sim.world import World
from qnav.task.metrics import TRIAL, Rows, score_trial
from qnav.task.scenario import Scenarios, scenario_for
from qnav.task.state import Ints


@loop
def _play_all(
    world: World, policy: Policy, scenarios: Scenarios, keys: Ints, trace: Rows, trials: Rows
) -> None:
    for index in range(len(keys)):
        steps, outcome = play(world, policy, scenario_for(scenarios, keys[index]), trace)
        score_trial(trials, index, trace, steps, outcome, world.step, world.turn)


def play_trials(world: World, policy: Policy, scenarios: Scenarios, keys: Ints) -> Rows:
    """A row of `TRIAL` for each key, equal to what the step-by-step runner gives."""
    trials = np.zeros(len(keys), TRIAL)
    _play_all(world, policy, scenarios, keys, empty_trace(world), trials)
    return trials
