"""Whole episodes of a fixed policy, in compiled code."""

from typing import NamedTuple

import numpy as np

from qnav.jit import loop, rule
from qnav.sim.world import World, move, observe
from qnav.task.metrics import TRACE, Rows, note_step
from qnav.task.rules import NO_ACTION, RUNNING, carried_out, ending
from qnav.task.scenario import Scenario, choice_chance
from qnav.task.state import Floats, state_of


class Policy(NamedTuple):
    edges: Floats
    thresholds: Floats  # for each state, the cumulative chances of the four actions
    keep_turning: bool
    committed: bool = False  # draw each state's action once an episode, not at each visit


def greedy_policy(values: Floats, edges: Floats, keep_turning: bool) -> Policy:
    return Policy(edges, (np.arange(4) >= values.argmax(axis=1)[:, None]).astype(float), keep_turning)


def empty_trace(world: World) -> Rows:
    return np.empty(world.max_steps + 1, TRACE)


@rule
def _sample(thresholds: Floats, state: int, chance: float) -> int:
    action = 0
    for threshold in range(3):
        action += chance >= thresholds[np.uint64(state), threshold]
    return action


@loop
def play(world: World, policy: Policy, scenario: Scenario, trace: Rows) -> tuple[int, int]:
    """Play one episode into `trace`, and return its number of actions and its outcome."""
    pose, collided, action, steps = scenario.start, False, NO_ACTION, 0
    while True:
        seen = observe(world, scenario, steps, pose, collided)
        distance, heading, front, left, right = seen.readings
        state = state_of(policy.edges, distance, heading, front, left, right)
        asked = _sample(
            policy.thresholds, state, choice_chance(scenario, state if policy.committed else steps)
        )
        action = carried_out(asked, action, policy.keep_turning)
        note_step(trace, steps, seen, state, asked, action)
        outcome = ending(collided, distance, world.goal_radius, steps, world.max_steps)
        if outcome != RUNNING:
            return steps, outcome
        pose, collided = move(world, scenario, steps, pose, action)
        steps += 1
