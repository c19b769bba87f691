"""Exact answers from a model, and a learned policy beside them (Sutton and Barto, chapter 4)."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import spsolve

from qnav.classics.mdp import Model
from qnav.classics.problem import Findings
from qnav.classics.settings import check_gamma
from qnav.task.state import Flags, Floats, Ints

_SWEEPS = 200  # between one exact evaluation and the next
_ROUNDING = 64 * np.finfo(float).eps
_STATES_NAMED = 6


@dataclass(frozen=True)
class Solution:
    """The optimal Q-values of a model."""

    q: Floats  # by state and action
    optimal: Flags  # likewise; a state may have several
    start_value: float

    @property
    def values(self) -> Floats:
        return np.asarray(self.q.max(axis=1))

    @property
    def policy(self) -> Ints:
        """In each state, the first optimal action."""
        return np.asarray(self.optimal.argmax(axis=1))


class _Bellman:
    """The model as a reward for each move, and a matrix of where it leads, discounted."""

    def __init__(self, model: Model, gamma: float) -> None:
        check_gamma(gamma)
        self._shape = model.states, model.actions
        size = model.states * model.actions
        self._rewards = np.bincount(model.moves, model.chances * model.rewards, size)
        self._blank = model.blank_table()
        weights = gamma * model.chances * ~model.terminal
        self._onward = csr_array((weights, model.next_states, model.first), shape=(size, model.states))

    def q(self, values: Floats) -> Floats:
        return np.asarray((self._rewards + self._onward @ values).reshape(self._shape) + self._blank)

    def values(self, policy: Ints) -> Floats:
        moves = np.arange(len(policy)) * self._shape[1] + policy
        return np.asarray(
            spsolve((eye_array(len(policy)) - self._onward[moves]).tocsc(), self._rewards[moves])
        )


def value_iteration(model: Model, gamma: float) -> Solution:
    """Sweep until the greedy policy cannot be bettered.

    Sweeps close in on a loop's value by only a factor of gamma each. So now and then the values jump to the
    greedy policy's exact ones, which also leaves the answer with no error but rounding.
    """
    bellman, values = _Bellman(model, gamma), np.zeros(model.states)
    while True:
        for _ in range(_SWEEPS):
            q = bellman.q(values)
            values = np.maximum.reduce(q.T.copy())  # far quicker than a maximum along short rows
        values = bellman.values(q.argmax(axis=1))
        q = bellman.q(values)
        best = q.max(axis=1)
        tie = _ROUNDING * max(np.abs(best).max(), np.abs(model.rewards).max()) / (1 - gamma)
        if (best <= values + tie).all():
            return Solution(q, model.exists & (q >= best[:, None] - tie), float(model.starts @ best))


def policy_values(model: Model, policy: Ints, gamma: float) -> Floats:
    """By state, the discounted return of taking `policy[state]` for ever."""
    return _Bellman(model, gamma).values(policy)


def wrong_choices(model: Model, solution: Solution, q: Floats) -> Flags:
    """By state, whether an episode can get there and the greedy action is none of the optimal ones."""
    return np.asarray(model.reachable() & ~solution.optimal[np.arange(model.states), q.argmax(axis=1)])


def compare(
    model: Model, solution: Solution, q: Floats, gamma: float, label: Callable[[int], object]
) -> Findings:
    """The exact value of the table's greedy policy, and where that policy is not optimal."""
    optimum = solution.start_value
    value = float(model.starts @ policy_values(model, q.argmax(axis=1), gamma))
    wrong = np.flatnonzero(wrong_choices(model, solution, q)).tolist()
    is_optimal = not wrong or math.isclose(value, optimum, rel_tol=1e-12)
    short = "" if is_optimal or not optimum else f", {100 * (optimum - value) / abs(optimum):.3g}% short"
    lines = [f"Exact value of the start: {figure(value)} learned, {figure(optimum)} optimal{short}."]
    if wrong:
        named = [str(label(state)) for state in wrong[:_STATES_NAMED]] + ["and more"] * (
            len(wrong) > _STATES_NAMED
        )
        lines.append(
            f"The learned policy differs from the optimal one in {len(wrong):,} of "
            f"{model.reachable().sum():,} states: {', '.join(named)}."
            + " That costs nothing from the start."
            * is_optimal
        )
    else:
        lines.append("The learned policy is optimal in every state.")
    summary = {
        "optimal_value": optimum,
        "learned_value": value,
        "optimal_from_start": is_optimal,
        "differing_states": len(wrong),
    }
    return Findings(summary, lines)


def figure(value: float) -> str:
    """A value with enough digits to read, however small it is."""
    return f"{value:.3g}" if 0 < abs(value) < 0.01 else f"{value + 0:.4f}"
