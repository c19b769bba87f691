"""Grids as problems, with the audit of their rewards: a user's own, the gridworld and GardenPath."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from qnav.classics import textbook
from qnav.classics.dynamic_programming import Solution, compare, figure, value_iteration, wrong_choices
from qnav.classics.grid import ACTIONS, DIRECTIONS, GOAL, HOLE, Grid, Potential
from qnav.classics.learning import ModelEpisodes, thorough_settings
from qnav.classics.mdp import GridRoute, Model, fewest_links, follow
from qnav.classics.problem import Findings, Problem
from qnav.classics.settings import MAX_REWARD, ClassicSettings
from qnav.common.errors import QnavError
from qnav.common.files import OutputFolder, file_stem, printable
from qnav.task.state import Floats

_CELLS_NAMED = 16
_CLASSICS = "gridworld", "gardenpath", "lander"


@dataclass(frozen=True)
class Trap:
    """An optimal route that never reaches the goal."""

    route: GridRoute  # from the start if it has one, or else from the nearest cell that does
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


class GridProblem(Problem):
    """A grid to learn. A `potential` shapes its reward, and `choices` change its settings."""

    numbered = False  # whether cells go by their state's number, and not by row and column

    def __init__(self, grid: Grid, potential: Potential | None = None, **choices: Any) -> None:
        self.name, self.grid = printable(grid.name), grid
        if type(self) is GridProblem and self.name.strip().casefold() in _CLASSICS:
            self.name = f"modified {self.name}"
        self.settings = self._usual_settings(choices.get("algo")).changed(**choices)
        self.model, self._potential = grid.model, None
        if potential:
            self._potential = np.array([potential(grid.cell(s)) for s in range(self.model.states)], float)
            if not (np.abs(self._potential) <= MAX_REWARD).all():
                raise QnavError(f"The potential must give each cell a number within {MAX_REWARD:g} of zero.")
            self.model = grid.model.shaped(self._potential, self.settings.gamma)
        self.source = ModelEpisodes(self.model)

    def _usual_settings(self, algo: str | None) -> ClassicSettings:
        max_steps = max(100, 4 * int(self.grid.steps_to_goal[self.grid.start]))
        return thorough_settings(self.grid.model, algo, max_steps).changed(gamma=self.grid.gamma)

    @property
    def stem(self) -> str:
        return file_stem(self.grid.name)

    @cached_property
    def solution(self) -> Solution:
        return value_iteration(self.model, self.settings.gamma)

    @property
    def optimal_actions(self) -> dict[object, set[str]]:
        """For each cell in which a move is chosen."""
        return {
            self._label(state): {ACTIONS[action] for action in np.flatnonzero(self.solution.optimal[state])}
            for state in np.flatnonzero(self.model.reachable()).tolist()
        }

    def audit(self) -> Findings:
        """Needs no training."""
        trap = find_trap(self.grid, self.model, self.solution, self.settings.gamma)
        if not trap:
            return Findings({"passes": True}, ["Reward audit passed: finishing pays more than any loop."])
        route, loops = trap.route, trap.route.lap_start is not None
        origin = "the start" if route.states[0] == self.grid.start else f"cell {self._label(route.states[0])}"
        advice = (
            "Make each lap cost more, pay more at the goal, or raise gamma."
            if loops
            else "Make the hole cost more or the way cost less, pay more at the goal, or raise gamma."
        )
        lines = [
            f"Reward audit failed: from {origin}, {'a loop' if loops else 'a hole'} pays "
            f"{'as much as' if trap.tied else 'more than'} finishing.",
            f"  That route {self._tell(route)}",
            f"  It is worth {figure(trap.value)}, "
            f"and the shortest way to the goal {figure(trap.finishing_value)}.",
            f"  {advice}",
        ]
        values = {"value": trap.value, "finishing_value": trap.finishing_value, "tied": trap.tied}
        return Findings({"passes": False, **self._facts(route), **values}, lines)

    def preface(self) -> list[str]:
        return self.audit().lines

    def judge(self, q: Floats, seed: int) -> Findings:
        route = follow(self.model, q.argmax(axis=1), self.grid.start)
        best = follow(self.model, self.solution.policy, self.grid.start)
        rewards = route.episode_rewards(self.settings.max_steps)
        comparison = compare(self.model, self.solution, q, self.settings.gamma, self._label)
        lines = [f"The learned route {self._tell(route)}"]
        if not comparison.summary["optimal_from_start"]:
            lines.append(f"The optimal route {self._tell(best)}")
        summary = {
            **self._facts(route),
            "steps": len(rewards),
            "return": math.fsum(rewards),
            "optimal_route": self._facts(best)["route"],
            "audit": self.audit().summary,
        }
        return Findings(summary, lines) | comparison

    def definition(self) -> dict[str, Any]:
        potential = None if self._potential is None else self._potential.tolist()
        return {"actions": list(ACTIONS), "grid": self.grid.model_dump(mode="json"), "potential": potential}

    def draw(self, q: Floats, output: OutputFolder) -> None:
        from qnav.reports.grid import GridPicture

        board = GridPicture(self.name, self.grid.symbols.reshape(self.grid.shape), DIRECTIONS, self.numbered)
        route = follow(self.model, q.argmax(axis=1), self.grid.start).states
        board.draw(
            q, self.model.reachable(), wrong_choices(self.model, self.solution, q), route, output, self.stem
        )

    def _label(self, state: int) -> object:
        return state if self.numbered else self.grid.cell(state)

    def _reaches_goal(self, route: GridRoute) -> bool:
        return bool(self.grid.symbols[route.states[-1]] == GOAL)

    def _facts(self, route: GridRoute) -> dict[str, Any]:
        cells = [self._label(state) for state in route.states]
        return {"reaches_goal": self._reaches_goal(route), "route": cells, "lap_reward": route.lap_reward}

    def _tell(self, route: GridRoute) -> str:
        if route.lap_reward is not None:
            return f"loops for {route.lap_reward:+g} a lap, round {self._list(route.lap)}."
        ending = "reaches the goal" if self._reaches_goal(route) else "falls in a hole"
        steps = f"{len(route.rewards):,} step{'s' * (len(route.rewards) > 1)}"
        return (
            f"{ending} in {steps}, with a return of {math.fsum(route.rewards):g}: {self._list(route.states)}."
        )

    def _list(self, states: list[int]) -> str:
        cells = [str(self._label(state)) for state in states]
        if len(cells) > _CELLS_NAMED:
            cells[_CELLS_NAMED // 2 : -_CELLS_NAMED // 2] = ["..."]
        return " ".join(cells)


class Gridworld(GridProblem):
    """The textbook's 5 by 5 grid."""

    numbered = True

    def __init__(self, potential: Potential | None = None, **choices: Any) -> None:
        super().__init__(textbook.GRIDWORLD, potential, **choices)

    def _usual_settings(self, algo: str | None) -> ClassicSettings:
        return textbook.GRIDWORLD_SETTINGS


class GardenPath(GridProblem):
    """A 3 by 3 garden, with the reward `outcome`, `feedback` or `shaped`."""

    def __init__(self, reward: str = "outcome", potential: Potential | None = None, **choices: Any) -> None:
        self._reward = reward
        usual = textbook.garden_potential if reward == "shaped" else None
        super().__init__(textbook.garden(reward), potential or usual, **choices)

    def _usual_settings(self, algo: str | None) -> ClassicSettings:
        return textbook.GARDEN_SETTINGS

    def judge(self, q: Floats, seed: int) -> Findings:
        """Adds the three rewards' exact answers, side by side."""
        gardens = {name: GardenPath(name, gamma=self.settings.gamma) for name in textbook.GARDEN_REWARDS}
        values = {name: garden.solution.start_value for name, garden in gardens.items()}
        kept = gardens["shaped"].optimal_actions == gardens["outcome"].optimal_actions
        summary = {"reward": self._reward, "optimal_values": values, "shaping_keeps_optimal_actions": kept}
        listed = ", ".join(f"{name} {figure(value)}" for name, value in values.items())
        lines = [
            f"Optimal value by reward: {listed}.",
            f"Shaping {'keeps' if kept else 'changes'} each cell's set of optimal actions under outcome.",
        ]
        return super().judge(q, seed) | Findings(summary, lines)
