"""Bin edges that suit a robot and an arena, and ways to vary them."""

import math
from typing import TYPE_CHECKING

import numpy as np

from qnav.task.state import SHAPE, Bins, Floats
from qnav.task.task import Task

if TYPE_CHECKING:  # `qnav evaluate` needs no recipe
    from qnav.learn.recipes import Refinement

_READING_OF_EDGE = np.repeat(np.arange(len(SHAPE)), np.subtract(SHAPE, 1))
_HEADING = _READING_OF_EDGE == 1


def fitted_bins(task: Task) -> Bins:
    """A range's edges lie about one and a third, and three, steps beyond the body's outline."""
    head = task.robot.head

    def range_edges(look: float, steps: tuple[float, float]) -> tuple[float, ...]:
        aside = head.offset * math.sin(look)
        outline = math.sqrt(task.radius**2 - aside**2) - head.offset * math.cos(look)
        return tuple(round(outline + count * _stride(task), 4) for count in steps)

    sides = range_edges(head.look, (1.33, 2.7))
    return Bins(
        goal_distance=(round(0.354 * _journey(task), 4), round(0.668 * _journey(task), 4)),
        front_distance=range_edges(0.0, (1.37, 2.95)),
        left_distance=sides,
        right_distance=sides,
    )


def _stride(task: Task) -> float:
    """The step, or more for a wide robot with short steps: its corners need warning too."""
    return max(task.robot.step, (task.robot.step + 0.678 * task.radius) / 2)


def _journey(task: Task) -> float:
    return max(math.dist(task.arena.start.center, task.arena.goal.center), math.hypot(*task.arena.size) / 2)


def probe_sizes(task: Task, settings: "Refinement") -> Floats:
    """How far each edge is moved to estimate its gradient: too little to upset the table, enough to show."""
    distance, heading, ranges = settings.probe_sizes
    return np.array([distance * _journey(task), heading, *[ranges * _stride(task)] * 3])[_READING_OF_EDGE]


def tidy(edges: Floats) -> Floats:
    """Each reading's edges in rising order, and within the values that it can take."""
    edges = np.where(_HEADING, np.clip(edges, -math.pi, math.pi), np.maximum(edges, 0.0))
    return edges[np.lexsort((edges, _READING_OF_EDGE))]


def mutated(edges: Floats, scale: float, settings: "Refinement", rng: np.random.Generator) -> Floats:
    """Stretch each distance edge at random, the front ones also together, and turn the heading edges."""
    together = settings.front_spread * rng.standard_normal() * (_READING_OF_EDGE == 2)
    stretched = edges * np.exp(
        scale * (together + np.array(settings.edge_spreads) * rng.standard_normal(len(edges)))
    )
    turned = edges + scale * rng.uniform(-settings.heading_spread, settings.heading_spread)
    return tidy(np.where(_HEADING, turned, stretched))
