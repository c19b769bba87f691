"""Flights of the lander by a table: to learn, to be scored, and to be watched."""

from typing import NamedTuple

import numpy as np

from qnav.classics.lander import (
    ACTIONS,
    FULL_TANK,
    RANDOM_STARTS,
    Craft,
    LanderBins,
    has_landed,
    reward_at,
    state_of,
    tick,
)
from qnav.classics.learning import Lesson, first_action, next_action
from qnav.jit import loop
from qnav.learn.updates import best_action
from qnav.task.state import Floats


@loop
def _learn_episodes(bins: LanderBins, lesson: Lesson, starts: Floats) -> None:
    steps_left = lesson.steps_left
    for episode in range(len(starts)):
        craft = Craft(starts[episode, 0], starts[episode, 1], FULL_TANK)
        state = state_of(bins, craft)
        action = first_action(lesson, episode, state)
        for _ in range(min(lesson.max_steps, steps_left)):
            craft = tick(craft, action)
            after, landed = state_of(bins, craft), has_landed(craft)
            action = next_action(lesson, episode, state, action, reward_at(craft), after, landed)
            if landed:
                break
            state = after
        steps_left -= lesson.lengths[episode]


@loop
def _fly(bins: LanderBins, q: Floats, starts: Floats, max_steps: int, rewards: Floats) -> None:
    for flight in range(len(starts)):
        craft = Craft(starts[flight, 0], starts[flight, 1], FULL_TANK)
        for _ in range(max_steps):
            craft = tick(craft, best_action(q, state_of(bins, craft)))
            if has_landed(craft):
                break
        rewards[flight] = reward_at(craft)


class LanderPlayground:
    block_steps = 10_000_000

    def __init__(self, bins: LanderBins) -> None:
        self._bins = bins

    def blank_table(self, value: float) -> Floats:
        return np.full((self._bins.states, len(ACTIONS)), value)

    def play(self, lesson: Lesson, anywhere: float, rng: np.random.Generator) -> None:
        """Hopeless starts stay in: they teach a bin that lies across the edge of recovery to brake."""
        count = len(lesson.keys)
        elsewhere = rng.random((count, 1)) < anywhere
        starts = np.where(elsewhere, rng.uniform(*RANDOM_STARTS, (count, 2)), Craft()[:2])
        _learn_episodes(self._bins, lesson, starts)


class Pilot(NamedTuple):
    """A table with its bins, flown greedily."""

    bins: LanderBins
    q: Floats

    def action(self, craft: Craft) -> int:
        return best_action(self.q, state_of(self.bins, craft))

    def final_rewards(self, starts: Floats, max_steps: int) -> Floats:
        """For rows of y and velocity. A flight that the step limit ends earns nothing."""
        rewards = np.empty(len(starts))
        _fly(self.bins, self.q, starts, max_steps, rewards)
        return rewards

    def flight(self, max_steps: int) -> list[Craft]:
        """Each moment, from the standard start to the end."""
        crafts = [Craft()]
        while len(crafts) <= max_steps and not has_landed(crafts[-1]):
            crafts.append(tick(crafts[-1], self.action(crafts[-1])))
        return crafts
