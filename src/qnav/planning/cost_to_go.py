"""A map of the way still to go, which rewards progress round walls rather than towards the goal."""

import math
from typing import NamedTuple

import numpy as np
import shapely
from scipy.ndimage import distance_transform_edt

from qnav.common.jit import jit_inline
from qnav.planning.shortest_paths import ShortestPaths
from qnav.planning.tangents import GRAZE
from qnav.task.free_space import wall_shapes
from qnav.task.state import Flags, Floats
from qnav.task.task import Task

_MAX_POINTS = 40_000


class CostToGo(NamedTuple):
    """The length of the shortest path from each point of a grid."""

    left: float
    bottom: float
    points_per_metre: float
    to_go: Floats  # by row and column, as a share of the start's shortest path


def build_cost_to_go(task: Task, paths: ShortestPaths) -> CostToGo:
    """A point inside a wall takes the value of the nearest open one."""
    width, height = task.arena.size
    spacing = max(task.radius / 2, math.sqrt(width * height / _MAX_POINTS))
    ys, xs = np.mgrid[
        -height / 2 : height / 2 + 2 * spacing : spacing, -width / 2 : width / 2 + 2 * spacing : spacing
    ]
    lengths, free = np.full(xs.shape, np.nan), ~_in_wall(task, np.stack([xs, ys], axis=-1))
    lengths[free] = paths.lengths(xs[free], ys[free])
    nearest_known = distance_transform_edt(np.isnan(lengths), return_distances=False, return_indices=True)
    # A start beside the goal must not make the rest of the floor worth many goals.
    journey = max(paths.length(*task.arena.start.center), math.hypot(width, height) / 2)
    to_go = np.nan_to_num(lengths[tuple(nearest_known)]) / journey
    return CostToGo(-width / 2, -height / 2, 1 / spacing, to_go)


def _in_wall(task: Task, points: Floats) -> Flags:
    """Whether the disc overlaps a wall or the boundary at each of an array of points."""
    flat, radius = points.reshape(-1, 2), task.radius - GRAZE
    hit = np.asarray((np.abs(flat) > np.divide(task.arena.size, 2) - radius).any(axis=1))
    hit[shapely.STRtree(wall_shapes(task.arena)).query(shapely.points(flat), "dwithin", radius)[0]] = True
    return hit.reshape(points.shape[:-1])


@jit_inline
def cost_to_go_at(cost_to_go: CostToGo, x: float, y: float) -> float:
    """Bilinear, at a point inside the arena."""
    across, up = (
        (x - cost_to_go.left) * cost_to_go.points_per_metre,
        (y - cost_to_go.bottom) * cost_to_go.points_per_metre,
    )
    column, row, to_go = int(across), int(up), cost_to_go.to_go
    below = to_go[row, column] + (across - column) * (to_go[row, column + 1] - to_go[row, column])
    above = to_go[row + 1, column] + (across - column) * (to_go[row + 1, column + 1] - to_go[row + 1, column])
    return float(below + (up - row) * (above - below))
