"""Bin edges that suit a robot and an arena, and ways to vary them."""

import math

import numpy as np

from qnav.task.state import SHAPE, Bins, Floats
from qnav.task.task import Task

_READING_OF_EDGE = np.repeat(np.arange(len(SHAPE)), np.subtract(SHAPE, 1))
_HEADING = _READING_OF_EDGE == 1

# How much the best edges of different arenas differ, in the order of `Bins.edges()`. A side's near edge
# keeps the body off the wall, and is much the same everywhere. Its far edge tells places apart.
_SPREADS = np.array([0.2, 0.2, *[0.0] * 7, 0.11, 0.11, 0.05, 0.25, 0.05, 0.25])
_FRONT_SPREAD = 0.2
_REFINED_OVER_FITTED = np.array([*[1.0] * 9, 1.27, 1.22, 0.93, 1.05, 0.93, 1.05])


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


def for_refinement(fitted: Floats) -> Floats:
    """Refined tables do best when they see further ahead than Q-learning does."""
    return np.asarray(fitted * _REFINED_OVER_FITTED)


def probe_sizes(task: Task) -> Floats:
    """How far each edge is moved to feel its gradient: too little to upset the table, enough to show."""
    return np.array([0.0135 * _journey(task), 0.06, *[0.075 * _stride(task)] * 3])[_READING_OF_EDGE]


def tidy(edges: Floats) -> Floats:
    """Each reading's edges in rising order, and within the values that it can take."""
    edges = np.where(_HEADING, np.clip(edges, -math.pi, math.pi), np.maximum(edges, 0.0))
    return edges[np.lexsort((edges, _READING_OF_EDGE))]


def shaken(edges: Floats, strength: float, rng: np.random.Generator) -> Floats:
    """Stretch each distance edge at random, the front ones also together, and turn the heading edges."""
    together = _FRONT_SPREAD * rng.standard_normal() * (_READING_OF_EDGE == 2)
    stretched = edges * np.exp(strength * (together + _SPREADS * rng.standard_normal(len(edges))))
    return tidy(np.where(_HEADING, edges + strength * rng.uniform(-math.pi / 8, math.pi / 8), stretched))
