"""Guided steering: the goal readings point at a waypoint on a planned route, and not at the goal."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qnav.common.jit import jit_inline

NO_WAY = -1


class Guidance(NamedTuple):
    """The planned route to one goal from every point of a grid. The points are numbered row by row."""

    left: float
    bottom: float
    spacing: float
    columns: int
    rows: int
    nearest_open: NDArray[np.int32]  # for each point, the nearest one where the robot fits
    onward: NDArray[np.int32]  # the next point of its route, itself at the end, or NO_WAY
    metres: NDArray[np.float32]  # the length of its route
    look_ahead: NDArray[np.float32]  # no waypoint is further along a route that passes this point


@jit_inline
def route_start(guidance: Guidance, x: float, y: float) -> int:
    """The grid point at which a robot joins the routes."""
    column = min(max(int((x - guidance.left) / guidance.spacing + 0.5), 0), guidance.columns - 1)
    row = min(max(int((y - guidance.bottom) / guidance.spacing + 0.5), 0), guidance.rows - 1)
    return int(guidance.nearest_open[row * guidance.columns + column])


@jit_inline
def waypoint(
    guidance: Guidance | None, x: float, y: float, goal: tuple[float, float]
) -> tuple[float, float, float]:
    """Where to steer, and the length of the route beyond that. Without a route, it is the goal itself."""
    if guidance is None:
        return goal[0], goal[1], 0.0
    point = route_start(guidance, x, y)
    if guidance.onward[point] == NO_WAY:
        return goal[0], goal[1], 0.0
    here, reach = guidance.metres[point], guidance.look_ahead[point]
    while guidance.metres[point] > max(here - reach, 0.0):
        point = guidance.onward[point]
        reach = min(reach, guidance.look_ahead[point])
    row = point // guidance.columns
    return (
        guidance.left + (point - row * guidance.columns) * guidance.spacing,
        guidance.bottom + row * guidance.spacing,
        np.float64(guidance.metres[point]),
    )
