"""The reward audit of a grid: from the model alone, does a loop or a hole pay as well as the goal?"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from qnav.classics.exact import Solution
from qnav.classics.grid import GOAL, HOLE, Grid
from qnav.classics.model import Model, fewest_links
from qnav.classics.route import Route, follow


@dataclass(frozen=True)
class Trap:
    """An optimal route that never reaches the goal."""

    route: Route  # from the start if it has one, or else from the nearest cell that does
    value: float
    finishing_value: float  # of the best of the shortest routes from that cell to the goal
    tied: bool  # whether some route to the goal is optimal too


def find_trap(grid: Grid, model: Model, solution: Solution, gamma: float) -> Trap | None:
    """`model` is the grid's, perhaps shaped.

    A lap with a positive reward is neither needed nor enough: shaping makes harmless ones, and a lap that
    costs little beats a goal that costs more. So this looks at where the optimal moves can lead.
    """
    entered, optimal = grid.symbols[grid.targets], solution.optimal
    links = model.links(optimal)
    _, components = connected_components(links, connection="strong")
    on_loop = (np.bincount(components)[components] > 1) | (links.diagonal() > 0)
    at_risk = np.isfinite(fewest_links(links.T, on_loop | (optimal & (entered == HOLE)).any(axis=1)))
    from_start = fewest_links(model.links(model.exists), model.starts > 0)
    nearness = np.where(at_risk & np.isfinite(grid.steps_to_goal), from_start, np.inf)
    if np.isinf(nearness.min()):
        return None
    state = int(nearness.argmin())
    straying = (optimal & (at_risk[grid.targets] | (entered == HOLE))).argmax(axis=1)
    finishes = np.isfinite(fewest_links(links.T, (optimal & (entered == GOAL)).any(axis=1)))
    finishing_value = _finishing_value(grid, model, gamma, state)
    route = follow(model, straying, state)
    return Trap(route, float(solution.values[state]), finishing_value, bool(finishes[state]))


def _finishing_value(grid: Grid, model: Model, gamma: float, start: int) -> float:
    """Longer routes are left out, since one may go round a paying loop as often as it likes."""
    steps = grid.steps_to_goal
    rewards = np.full(grid.targets.shape, -np.inf)
    rewards[model.exists] = model.rewards
    rewards[steps[grid.targets] != steps[:, None] - 1] = -np.inf
    values = np.zeros(model.states)
    for distance in range(1, int(steps[start]) + 1):
        ring = np.flatnonzero(steps == distance)
        values[ring] = (rewards[ring] + gamma * values[grid.targets[ring]]).max(axis=1)
    return float(values[start])
