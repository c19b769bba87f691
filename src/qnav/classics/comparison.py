"""A learned policy beside the optimal one."""

import math
from collections.abc import Callable

import numpy as np

from qnav.classics.exact import Solution, policy_values
from qnav.classics.model import Flags, Model
from qnav.classics.problem import Verdict
from qnav.task.state import Floats

_STATES_NAMED = 6


def wrong_choices(model: Model, solution: Solution, q: Floats) -> Flags:
    """By state, whether an episode can get there and the greedy action is none of the optimal ones."""
    return np.asarray(model.reachable() & ~solution.optimal[np.arange(model.states), q.argmax(axis=1)])


def compare(
    model: Model, solution: Solution, q: Floats, gamma: float, label: Callable[[int], object]
) -> Verdict:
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
    return Verdict(summary, lines)


def figure(value: float) -> str:
    return f"{value:.3g}" if 0 < abs(value) < 0.01 else f"{value + 0:.4f}"
