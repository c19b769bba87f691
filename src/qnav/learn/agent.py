"""The agent that users' own programs drive."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Protocol, Self

import numpy as np

from qnav.common.errors import QnavError, checked_seed, real_number
from qnav.common.files import OutputFolder, user_path
from qnav.common.jit import direct, jit_inline
from qnav.learn.bin_edges import fitted_bins
from qnav.learn.table import TABLE_SHAPE, Table, check_finite
from qnav.learn.update_rules import epsilon_greedy, q_learning_update, sarsa_update
from qnav.task.arena import Arena
from qnav.task.robot import Robot
from qnav.task.rules import ACTIONS, NO_ACTION, carried_out
from qnav.task.state import STATES, Bins, Floats, Readings, state_of
from qnav.task.task import Task

_NO_DECISION = (-1, NO_ACTION, NO_ACTION)  # the state, the action asked for, the action carried out


@jit_inline
def _decide(q: Floats, state: int, epsilon: float, chance: float, previous: int, keep_turning: bool) -> int:
    """The action asked for, times four, plus the one carried out: one number is quicker to hand back."""
    asked = epsilon_greedy(q, state, epsilon, chance)
    return 4 * asked + carried_out(asked, previous, keep_turning)


class QLearningAgent:
    """A table with its bin edges, and the rules to act on it and learn.

    A new agent has zeros and the classic edges. Given an `arena`, and perhaps a `robot`, it has edges
    fitted to them and `keep_turning`, as in the `plain` recipe.
    """

    def __init__(
        self,
        seed: int | None = 0,
        *,
        alpha: float = 0.1,
        gamma: float = 0.99,
        epsilon: float = 0.1,
        arena: Arena | str | Path | None = None,
        robot: Robot | str | Path | None = None,
    ) -> None:
        for name, value in ("alpha", alpha), ("gamma", gamma), ("epsilon", epsilon):
            if not 0 <= real_number(name, value) <= 1:
                raise QnavError(f"{name} must be from 0 to 1, not {value}.")
        if arena is None and robot is not None:
            raise QnavError("Edges are fitted to a robot in an arena. Give the arena too.")
        self.alpha, self.gamma, self.epsilon = alpha, gamma, epsilon
        seed = None if seed is None else checked_seed(seed)
        self._rng = np.random.default_rng(seed)
        table = Table(origin={"seed": seed})
        if arena is not None:
            task = Task.load(arena, robot, with_margin=True)
            table = Table(bins=fitted_bins(task), keep_turning=True, origin={**task.as_dict(), "seed": seed})
        self._adopt(table)

    def _adopt(self, table: Table) -> None:
        self._table, self._edges = table, table.bins.edges()
        self._values, self._keep_turning = table.values, table.keep_turning
        self.reset()

    @property
    def q_table(self) -> Floats:
        """648 states by 4 actions. After refinement these are preferences, not Q-values."""
        return self._values

    @q_table.setter
    def q_table(self, values: Floats) -> None:
        if np.shape(values) != TABLE_SHAPE:
            raise QnavError(f"A table is 648 by 4, not {np.shape(values)}.")
        self._values[:] = values
        self._table.origin.pop("validation", None)

    @property
    def bins(self) -> Bins:
        """The edges of each reading."""
        return self._table.bins

    @property
    def keep_turning(self) -> bool:
        """Whether a turn that follows a turn goes the same way."""
        return self._keep_turning

    @property
    def guided(self) -> bool:
        """Whether its goal readings must point at a planner's waypoint, as `Navigator` makes them."""
        return self._table.guided

    def reset(self) -> None:
        """Forget the last action. Call it between trials."""
        self._latest = self._before = _NO_DECISION

    def discretize(self, readings: Sequence[float] | Floats) -> int:
        """The state for goal distance, goal heading, and the front, left and right ranges."""
        try:
            distance, heading, front, left, right = (
                readings.tolist() if type(readings) is np.ndarray else readings
            )
            if not math.isnan(distance + heading + front + left + right):
                return _state_of(self._edges, distance, heading, front, left, right)
        except (TypeError, ValueError):
            pass
        raise QnavError(f"Readings must be five numbers, none of them NaN, not {readings!r:.200}.")

    def act(self, state: int, deterministic: bool = False) -> int:
        """The best action or, unless `deterministic`, a random one with chance `epsilon`."""
        if type(state) is not int or not 0 <= state < STATES:
            state = _checked("state", state, STATES)
        latest = self._before = self._latest
        if deterministic:
            both = _decision(self._values, state, 0.0, 0.0, latest[2], self._keep_turning)
        else:
            both = _decision(
                self._values, state, self.epsilon, self._rng.random(), latest[2], self._keep_turning
            )
        self._latest = state, both >> 2, both & 3
        return both & 3

    def note_carried_out(self, action: int) -> None:
        """Tell it that this action was taken in place of its last one. `keep_turning` follows it."""
        self._latest = *self._latest[:2], action

    def learn(
        self,
        state: int,
        action: int,
        reward: float,
        next_state: int,
        terminated: bool = False,
        next_action: int | None = None,
    ) -> None:
        """One Q-learning update or, given `next_action`, one of SARSA. A timeout is not `terminated`.

        Pass actions as `act` returned them. Where `keep_turning` changed one, the credit goes to the action
        that was asked for.
        """
        if self._table.kind != "q":
            raise QnavError(
                "This table holds action preferences, not Q-values, and an update would ruin it. "
                "To go on learning, load a table from `qnav train --recipe plain`."
            )
        if not math.isfinite(reward):
            raise QnavError(f"The reward must be a finite number, not {reward}.")
        state, next_state = _checked("state", state, STATES), _checked("state", next_state, STATES)
        recent = [self._latest, self._before]
        rates = bool(terminated), float(self.alpha), float(self.gamma)
        next_asked = None if next_action is None else _asked(recent, next_state, next_action)
        move = self._values, state, _asked(recent, state, action), float(reward), next_state
        if next_asked is None:
            q_learning_update(*move, *rates)
        else:
            sarsa_update(*move, next_asked, *rates)
        self._table.origin["steps"] = (self._table.origin.get("steps") or 0) + 1
        self._table.origin.pop("validation", None)

    def save(self, path: str | Path, overwrite: bool = False) -> Path:
        """Write the .npy and its .json. Files of those names move to `earlier-N`, unless `overwrite`."""
        path = user_path(path)
        stem = path.name.removesuffix(".npy")
        with OutputFolder(path.parent, overwrite) as output:
            self._table.write(output, stem)
        return output.folder / f"{stem}.npy"

    def load(self, path: str | Path, bins: Literal["classic"] | None = None) -> Self:
        """Take a saved table, or a shipped one by its arena's name, with its edges and `keep_turning`."""
        self._adopt(Table.load(path, bins))
        return self

    def snapshot(self) -> Table:
        """A copy of the table as it is now, which may no longer be that of any file."""
        check_finite(self._values, "The agent's table")
        return replace(self._table, values=self._values.copy(), file_sha256=None)

    @classmethod
    def from_table(cls, table: Table) -> Self:
        agent = cls()
        agent._adopt(table)
        return agent


class Agent(Protocol):
    """The two-step calls that users' programs make, on a table or on a network."""

    def reset(self) -> None: ...

    def discretize(self, readings: Sequence[float]) -> Any: ...

    def act(self, state: Any, deterministic: bool) -> int: ...


class GreedyPolicy:
    """An agent as a `Policy` that never explores."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def reset(self) -> None:
        self._agent.reset()

    def act(self, readings: Readings) -> int:
        return self._agent.act(self._agent.discretize(readings), deterministic=True)


def _checked(name: str, number: int, count: int) -> int:
    if not isinstance(number, int | np.integer) or not 0 <= number < count:
        raise QnavError(f"The {name} must be a whole number from 0 to {count - 1}, not {number!r:.80}.")
    return int(number)


def _asked(recent: list[tuple[int, int, int]], state: int, action: int) -> int:
    """The action asked for in the latest decision that matches, which is then used up."""
    action = _checked("action", action, len(ACTIONS))
    for decision in recent:
        if (decision[0], decision[2]) == (state, action):
            recent.remove(decision)
            return decision[1]
    return action


_state_of = direct(state_of, Bins().edges(), 0.0, 0.0, 0.0, 0.0, 0.0)
_decision = direct(_decide, np.zeros(TABLE_SHAPE), 0, 0.0, 0.0, 0, False)
