"""A finite problem in full: each move's outcomes and their chances, and where a policy leads in it."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from qnav.learn.update_rules import NO_MOVE
from qnav.task.state import Flags, Floats, Ints

Outcome = tuple[float, int, float, bool]  # chance, next state, reward, terminal: as in Gymnasium's `P`


class Model(NamedTuple):
    """A move is `state * actions + action`. One that does not exist has no outcomes."""

    actions: int
    starts: Floats  # by state, the chance of starting there
    first: Ints  # a move's outcomes run from `first[move]` up to `first[move + 1]`, in the arrays below
    chances: Floats
    next_states: Ints
    rewards: Floats
    terminal: Flags

    @classmethod
    def from_outcomes(cls, moves: Iterable[Sequence[Outcome]], actions: int, starts: Floats) -> Self:
        possible = [[outcome for outcome in move if outcome[0]] for move in moves]
        first = np.cumsum([0, *map(len, possible)], dtype=np.int64)
        table = np.array([outcome for move in possible for outcome in move], float)
        chances, next_states, rewards, terminal = table.T.copy()
        return cls(actions, starts, first, chances, next_states.astype(np.int64), rewards, terminal != 0)

    @property
    def states(self) -> int:
        return len(self.starts)

    @property
    def exists(self) -> Flags:
        """By state and action."""
        return np.diff(self.first).reshape(self.states, self.actions) > 0

    @property
    def moves(self) -> Ints:
        """By outcome, the move that has it."""
        return np.repeat(np.arange(self.states * self.actions), np.diff(self.first))

    @property
    def deterministic(self) -> bool:
        return bool(np.diff(self.first).max() == 1)

    def outcomes(self, state: int, action: int) -> list[Outcome]:
        move = state * self.actions + action
        columns = self.chances, self.next_states, self.rewards, self.terminal
        return list(zip(*(c[self.first[move] : self.first[move + 1]].tolist() for c in columns), strict=True))

    def blank_table(self, value: float = 0.0) -> Floats:
        """A state with no moves at all is only ever an ending, and is worth nothing."""
        exists = self.exists
        return np.where(exists, value, np.where(exists.any(axis=1, keepdims=True), NO_MOVE, 0.0))

    def shaped(self, potential: Floats, gamma: float) -> Self:
        """Add gamma * phi(next) - phi(now), which keeps the optimal actions (Ng, Harada and Russell, 1999).

        That holds only if an ending has no potential, so any that it was given is left out.
        """
        after = np.where(self.terminal, 0.0, potential[self.next_states])
        return self._replace(rewards=self.rewards + gamma * after - potential[self.moves // self.actions])

    def links(self, allowed: Flags) -> csr_array:
        """From state to state, by the allowed moves that do not end the episode."""
        moves = self.moves
        used = allowed.ravel()[moves] & ~self.terminal
        ends = np.array([moves[used] // self.actions, self.next_states[used]], np.int32)
        return csr_array((np.ones(used.sum()), tuple(ends)), shape=(self.states, self.states))

    def reachable(self) -> Flags:
        """The states in which an episode can come to choose a move."""
        return np.isfinite(fewest_links(self.links(self.exists), self.starts > 0))


def fewest_links(links: csr_array, sources: Flags) -> Floats:
    """By state, from the nearest of the sources. Infinite where there is no way."""
    if not sources.any():
        return np.full(len(sources), np.inf)
    return np.asarray(dijkstra(links, indices=np.flatnonzero(sources), unweighted=True, min_only=True))


@dataclass(frozen=True)
class GridRoute:
    """Where a policy leads in a model with no chance in it: to an ending, or round a loop."""

    states: list[int]  # a loop's route stops on first coming back to a state
    rewards: list[float]
    lap_start: int | None  # where in `states` the loop begins

    @property
    def lap(self) -> list[int]:
        return [] if self.lap_start is None else self.states[self.lap_start :]

    @property
    def lap_reward(self) -> float | None:
        return None if self.lap_start is None else math.fsum(self.rewards[self.lap_start :])

    def episode_rewards(self, max_steps: int) -> list[float]:
        """A loop goes on up to the step limit."""
        if self.lap_start is None:
            return self.rewards
        for_ever = itertools.chain(self.rewards, itertools.cycle(self.rewards[self.lap_start :]))
        return list(itertools.islice(for_ever, max_steps))


def follow(model: Model, policy: Ints, start: int) -> GridRoute:
    """The policy's route from the state `start`. The model must be deterministic."""
    states, rewards, places = [start], [], {start: 0}
    while True:
        ((_, state, reward, terminal),) = model.outcomes(states[-1], int(policy[states[-1]]))
        states.append(state)
        rewards.append(reward)
        if terminal or state in places:
            return GridRoute(states, rewards, None if terminal else places[state])
        places[state] = len(rewards)
