"""Soft policy iteration on a table and its edges.

Many poses share a state, so the best table is not the fixed point of Q-learning. This climbs the return
itself: preferences follow each action's advantage (Schulman et al., 2016, generalised advantage
estimation), and edges follow paired random probes (Spall, 1992, simultaneous perturbation).
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from qnav.jit import loop
from qnav.learn.course import Course
from qnav.learn.edges import probe_sizes, tidy
from qnav.learn.guide import Guide, way_to_go
from qnav.learn.recipes import Phase
from qnav.sim.episode import Policy, empty_trace, play
from qnav.sim.world import World
from qnav.task.metrics import Rows
from qnav.task.rules import SUCCESS, is_turn
from qnav.task.scenario import Scenarios, episode_keys, scenario_for
from qnav.task.state import STATES, Floats, Ints

TURN_COST = 0.52  # of a drive's: a turn takes as long, but does not lengthen the route

_PROBE_PAIRS = 16
_PSEUDO_COUNT = 20  # shrinks the advantage of an action seldom tried
_Q_TEMPERATURE = 0.05
_OPEN_FLOOR = -4.0  # a preference this far below the best is still tried once in 55 visits


@loop
def _play_round(
    world: World,
    policy: Policy,
    scenarios: Scenarios,
    probes: Floats,
    keys: Ints,
    trace: Rows,
    baseline: Floats,
    end_rewards: Floats,
    step_cost: float,
    guide: Guide,
    progress: float,
    trace_decay: float,
    counts: Floats,
    advantages: Floats,
    returns: Floats,
) -> tuple[int, int]:
    """Play a row of keys with each row of edges, adding up the results. Returns actions and successes."""
    all_steps = successes = 0
    for probe in range(len(probes)):
        probed = Policy(probes[probe], policy.thresholds, policy.keep_turning, policy.committed)
        for key in keys[probe]:
            steps, outcome = play(world, probed, scenario_for(scenarios, key), trace)
            advantage, spent, next_value = 0.0, 0.0, end_rewards[outcome]
            at_end = after = progress * way_to_go(guide, trace[steps]["x"], trace[steps]["y"])
            for step in range(steps - 1, -1, -1):
                state, asked = trace[step]["state"], trace[step]["asked"]
                before = progress * way_to_go(guide, trace[step]["x"], trace[step]["y"])
                cost = step_cost * (TURN_COST if is_turn(asked) else 1.0)
                reward, spent = before - after - cost, spent + cost
                advantage = reward + next_value - baseline[state] + trace_decay * advantage
                next_value, after = baseline[state], before
                counts[state, asked] += 1.0
                advantages[state, asked] += advantage
            returns[probe] += end_rewards[outcome] - spent - at_end
            all_steps += steps
            successes += outcome == SUCCESS
    return all_steps, successes


@dataclass
class Candidate:
    """A table under refinement. Its policy is the softmax of its preferences."""

    preferences: Floats
    edges: Floats
    episode_length: float  # lately, so that a round takes about as long in any arena
    failure_rate: float = 1.0  # lately, while exploring
    baseline: Floats = field(default_factory=lambda: np.zeros(STATES))

    @classmethod
    def from_q_values(cls, q: Floats, edges: Floats, episode_length: float) -> Self:
        return cls((q - q.max(axis=1, keepdims=True)) / _Q_TEMPERATURE, edges, episode_length).reopened(edges)

    def copy(self) -> Self:
        return replace(self, baseline=self.baseline.copy())  # the only array that changes in place

    def reopened(self, edges: Floats) -> Self:
        """A copy with other edges, ready to try every action again."""
        return replace(self.copy(), preferences=np.maximum(self.preferences, _OPEN_FLOOR), edges=edges)

    def improve(
        self, course: Course, scenarios: Scenarios, phase: Phase, rng: np.random.Generator
    ) -> tuple[int, int, int]:
        """Play one round and learn from it. Returns its episodes, actions and successes."""
        probe_count = 2 * _PROBE_PAIRS
        each = max(round(phase.actions / self.episode_length / probe_count), 1)
        keys = episode_keys([int(rng.integers(2**63))], 0, probe_count * each).reshape(probe_count, each)
        nudges = np.zeros((_PROBE_PAIRS, len(self.edges)))
        if phase.edge_rate:
            nudges = np.copysign(probe_sizes(course.task), rng.random(nudges.shape) - 0.5)
            keys[_PROBE_PAIRS:] = keys[:_PROBE_PAIRS]  # opposite probes meet the same scenarios
        probes = self.edges + np.concatenate([nudges, -nudges])

        thresholds = np.exp(self.preferences).cumsum(axis=1)
        policy = Policy(self.edges, thresholds / thresholds[:, -1:], True, phase.committed)
        world = course.world_for(probes)
        counts, advantages, returns = np.zeros((STATES, 4)), np.zeros((STATES, 4)), np.zeros(probe_count)
        steps, successes = _play_round(
            world,
            policy,
            scenarios,
            probes,
            keys,
            empty_trace(world),
            self.baseline,
            np.array([1.0, phase.collision, phase.timeout]),  # by outcome
            phase.hurry * (1 - self.failure_rate) / course.usual_drives,
            course.guide,
            phase.progress * self.failure_rate,
            phase.trace_decay,
            counts,
            advantages,
            returns,
        )
        self._move_preferences(counts, advantages, phase)
        gains = returns[:_PROBE_PAIRS] - returns[_PROBE_PAIRS:]
        climb = (gains[:, None] * nudges).sum(axis=0) / (np.sqrt((gains * gains).sum()) + 1e-9)
        self.edges = tidy(self.edges + phase.edge_rate * climb)
        self.episode_length = steps / keys.size
        self.failure_rate += 0.2 * (1 - successes / keys.size - self.failure_rate)
        return keys.size, steps, successes

    def _move_preferences(self, counts: Floats, advantages: Floats, phase: Phase) -> None:
        visits, surprise = counts.sum(axis=1), advantages.sum(axis=1)
        self.baseline += 0.7 * surprise / (visits + 5)
        # What all of a state's actions share is the baseline's error, and no action's merit.
        merit = (advantages - counts * (surprise / np.maximum(visits, 1))[:, None]) / (counts + _PSEUDO_COUNT)
        moved = (1 - phase.forgetting) * self.preferences + phase.rate * merit
        self.preferences = np.maximum(moved - moved.max(axis=1, keepdims=True), phase.floor)
