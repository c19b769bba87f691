"""Plans a way across the floor that keeps well clear of walls where it can."""

import math

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from qnav.planning.obstacle_map import ObstacleMap, Point
from qnav.task.state import Floats

_CELLS_PER_RADIUS = 7
_MAX_CELLS = 400_000
_NEIGHBOURS = (1, 0), (0, 1), (1, 1), (1, -1)
_CRAMPED_COST, _WITHIN_MARGIN_COST = 4.0, 50.0  # times a cell's length
_LOOK_AHEAD_STEPS = 12


class GridPlanner:
    """Dijkstra's algorithm on a grid, with nearness to obstacles as a cost. It replans when they change."""

    def __init__(self, obstacles: ObstacleMap, margin: float) -> None:
        self._obstacles, self._margin = obstacles, margin
        (width, height), radius = obstacles.arena.size, obstacles.robot.radius
        self._cell = max(radius / _CELLS_PER_RADIUS, math.sqrt(width * height / _MAX_CELLS))
        xs, ys = (
            np.linspace(-side / 2, side / 2, math.ceil(side / self._cell) + 1) for side in (width, height)
        )
        self._shape = len(xs), len(ys)
        self._points = np.stack(np.meshgrid(xs, ys, indexing="ij"), axis=-1).reshape(-1, 2)
        self._room = self._mapped_room = obstacles.mapped_clearances(self._points)
        self._planned_for: object = None

    def aim(self, start: Point, target: Point) -> Point | None:
        """The furthest point of the way that can be driven to in a straight line. None if there is no way."""
        path = self._path(start, target)
        if not path:
            return None
        obstacles, here = self._obstacles, self._obstacles.clearance(start)
        points = [*map(tuple, self._points[path[:-1]].tolist()), target]
        # A short cut may be a little tighter than the way that it cuts.
        wanted = 0.8 * np.minimum(np.minimum.accumulate(self._room[path]), obstacles.robot.step)
        furthest = min(len(path) - 1, round(_LOOK_AHEAD_STEPS * obstacles.robot.step / self._cell))
        for index in range(furthest, 2, -max(1, furthest // 20)):
            if obstacles.clearance(start, points[index]) >= min(
                max(wanted[index], self._margin), here - 1e-6
            ):
                return points[index]
        return points[min(2, furthest)]

    def _path(self, start: Point, target: Point) -> list[int]:
        if (target, self._obstacles.detected) != self._planned_for:
            self._plan(target)
        cell = self._nearest(start)
        if cell is None or self._end is None or (self._next[cell] < 0 and cell != self._end):
            return []
        path = [cell]
        while path[-1] != self._end:
            path.append(self._next[path[-1]])
        return path

    def _plan(self, target: Point) -> None:
        """The next cell towards the target, from every cell."""
        self._planned_for = target, list(self._obstacles.detected)
        self._room = np.minimum(self._mapped_room, self._obstacles.detected_clearances(self._points))
        cramped = np.maximum(1 - self._room / self._obstacles.robot.step, 0)
        costs = 1 + _CRAMPED_COST * cramped + _WITHIN_MARGIN_COST * (self._room < self._margin)
        cells = np.flatnonzero(self._room > 0)  # none is at the rim, so each has all its neighbours
        ends = np.concatenate([cells + across * self._shape[1] + up for across, up in _NEIGHBOURS])
        lengths = np.repeat([math.hypot(*step) for step in _NEIGHBOURS], len(cells))
        starts, joined = np.tile(cells, len(_NEIGHBOURS)), self._room[ends] > 0
        weights = lengths * (costs[starts] + costs[ends])
        links = starts[joined].astype(np.int32), ends[joined].astype(np.int32)  # as older scipy needs
        graph = coo_array((weights[joined], links), (len(costs), len(costs)))
        self._end = self._nearest(target)
        if self._end is not None:
            self._next = dijkstra(graph.tocsr(), False, self._end, return_predecessors=True)[1].tolist()

    def _nearest(self, point: Point) -> int | None:
        """The nearest cell where the body fits, if one is close."""
        gaps: Floats = np.where(self._room > 0, np.hypot(*(self._points - point).T), np.inf)
        return int(gaps.argmin()) if gaps.min() < 3 * self._cell else None
