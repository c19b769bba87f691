"""How far a route keeps from the walls, by the arena's geometry and not by what the ranges see."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import shapely

from qnav.evaluate.runner import Route
from qnav.task.rules import SUCCESS
from qnav.task.space import wall_shapes
from qnav.task.task import Task

_POINTS_A_ROUTE = 100


class Clearance(NamedTuple):
    """Metres between the body's outline and the nearest wall or the rim, as means over successful routes."""

    mean: float | None  # along a route, by distance, so that turning on the spot adds no weight
    least: float | None  # at a route's closest point


def clearance_of(task: Task, routes: Iterable[Route]) -> Clearance:
    lines = [
        shapely.LineString(route.points)
        for route in routes
        if route.outcome == SUCCESS and len(route.points) > 1
    ]
    if not lines:
        return Clearance(None, None)
    walls = shapely.STRtree([*wall_shapes(task.arena), shapely.box(*task.arena.rim.bounds).boundary])
    shares = (np.arange(_POINTS_A_ROUTE) + 0.5) / _POINTS_A_ROUTE
    points = shapely.line_interpolate_point(np.array(lines)[:, None], shares, normalized=True)

    def mean_gap(shapes: object) -> float:
        _, distances = walls.query_nearest(shapes, return_distance=True, all_matches=False)
        return float(distances.mean()) - task.radius

    return Clearance(mean_gap(points.ravel()), mean_gap(lines))
