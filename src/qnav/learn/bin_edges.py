"""Bin edges that suit a robot and an arena, and ways to vary them."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from qnav.common.choices import RangeModel
from qnav.task.state import SHAPE, Bins, Floats
from qnav.task.task import Task

if TYPE_CHECKING:  # `qnav evaluate` needs no recipe
    from qnav.learn.recipes import Refinement

FACING_TURNS = 0.55  # just over half a turn to each side, so that no turn can step over a waypoint
# The front edges, and the side edges. A sonar hears a wall only from some angles, so it must listen earlier.
_RANGE_STRIDES = {"ideal": ((1.37, 2.95), (1.33, 2.7)), "sonar": ((1.8, 4.4), (1.33, 3.5))}
_READING_OF_EDGE = np.repeat(np.arange(len(SHAPE)), np.subtract(SHAPE, 1))
_HEADING = _READING_OF_EDGE == 1


def fitted_bins(task: Task, ranges: RangeModel = "ideal") -> Bins:
    """A range's edges lie a few steps beyond the body's outline."""
    distances = round(0.354 * _journey(task), 4), round(0.668 * _journey(task), 4)
    return Bins(goal_distance=distances, **_range_edges(task, _stride(task), *_RANGE_STRIDES[ranges]))


def guided_bins(task: Task) -> Bins:
    """They depend on the robot alone. The route keeps clear of walls, so ranges matter only within a step."""
    unit = max(task.robot.step, task.robot.radius / 3)
    aside = [min(round(share * task.robot.turn, 4), math.pi) for share in (0.37, FACING_TURNS, 1.05)]
    return Bins(
        goal_distance=(
            0.0,
            0.0,
        ),  # one bin: the route's length changes no choice, and would thin out rare states
        goal_heading=(*(-edge for edge in aside[::-1]), 0.0, *aside),
        **_range_edges(task, unit, (0.9, 1.3), (0.3, 0.7)),
    )


def _range_edges(
    task: Task, unit: float, front: tuple[float, float], side: tuple[float, float]
) -> dict[str, Any]:
    """So many units beyond the body's outline."""
    head = task.robot.head

    def edges(look: float, units: tuple[float, float]) -> tuple[float, ...]:
        outline = math.sqrt(task.radius**2 - (head.offset * math.sin(look)) ** 2) - head.offset * math.cos(
            look
        )
        return tuple(round(outline + count * unit, 4) for count in units)

    sides = edges(head.look, side)
    return {"front_distance": edges(0.0, front), "left_distance": sides, "right_distance": sides}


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
