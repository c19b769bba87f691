"""The planner: Dijkstra's algorithm on a grid, with nearness to walls as a cost."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from qnav.common.errors import QnavError
from qnav.common.jit import jit_inline, jit_loop
from qnav.task.arena import Arena, Goal
from qnav.task.face_grid import face_grid
from qnav.task.geometry import distances_to_walls
from qnav.task.guidance import NO_WAY, Guidance, route_start
from qnav.task.robot import Robot
from qnav.task.shapes import Point
from qnav.task.state import Floats, Ints

MAX_POINTS = 4_000_000
_POINTS_PER_UNIT, _LEAST_POINTS_PER_RADIUS = 5, 2
_MOVES = np.array([(x, y) for x in range(-2, 3) for y in range(-2, 3) if math.gcd(x, y) == 1])  # 16
_BORDER = 2  # points outside the boundary, so that no move leaves the grid
# Room round the body is in the robot's clearance units, which are usually steps.
# A metre costs 1 in the open, and more as each of these two is used up.
_ROOMY, _ROOMY_COST = 1.2, 3.0
_TIGHT, _TIGHT_COST = 0.4, 200.0
# A far waypoint gives straight driving. Near a wall it would cut the corner, so it comes nearer.
_LEAST_LOOK_AHEAD, _LOOK_AHEAD_PER_ROOM = 0.8, 1.5
_MOST_ROOM = 2.1  # more counts as no more

_Points = NDArray[np.int32]


class _Search(NamedTuple):
    """Dial's form of Dijkstra's algorithm, whose time is linear in the number of points.

    No move costs less than 1, so all points whose totals share a whole number can be settled in any order.
    They wait in a ring of doubly linked lists, whose heads come after the points in `after` and `before`.
    """

    costs: NDArray[np.float32]  # of a move of one spacing at each point; 0 where the robot does not fit
    offsets: Ints  # of the neighbours
    lengths: Floats  # of the moves to them, in spacings
    totals: NDArray[np.float32]
    after: _Points
    before: _Points


@jit_inline
def _head(search: _Search, total: float) -> int:
    points = len(search.costs)
    return points + (int(total) & (len(search.after) - points - 1))  # the ring's size is a power of two


@jit_inline
def _enqueue(search: _Search, point: int, total: float) -> None:
    head = _head(search, total)
    first = search.after[head]
    search.totals[point], search.after[point], search.before[point] = total, first, head
    search.before[first] = search.after[head] = point


@jit_inline
def _dequeue(search: _Search, point: int) -> None:
    after, before = search.after[point], search.before[point]
    search.after[before], search.before[after] = after, before


@jit_loop
def _spread(search: _Search, ends: Ints, guidance: Guidance) -> None:
    """Fill in the guidance's routes, from their ends outwards."""
    costs, offsets, lengths, totals, after, _ = search
    for end in ends:
        _enqueue(search, end, 0.0)
        guidance.onward[end] = end
    waiting, settled = len(ends), 0.0
    while waiting:
        point = after[_head(search, settled)]
        if point >= len(costs):
            settled += 1.0
            continue
        _dequeue(search, point)
        waiting -= 1
        for move in range(len(offsets)):
            other = np.uint64(point + offsets[move])
            total = np.float32(totals[point] + 0.5 * lengths[move] * (costs[point] + costs[other]))
            if total < totals[other]:
                if guidance.onward[other] == NO_WAY:
                    waiting += 1
                else:
                    _dequeue(search, point + offsets[move])
                _enqueue(search, point + offsets[move], np.float64(total))
                guidance.onward[other] = point
                guidance.metres[other] = guidance.metres[point] + lengths[move] * guidance.spacing


class GridPlanner:
    """Plans routes for one robot in one arena. They keep the robot's margin, and more where there is room."""

    def __init__(self, arena: Arena, robot: Robot, margin: float | None = None) -> None:
        self._unit, self._margin = robot.clearance_unit, robot.margin if margin is None else margin
        (width, height), radius = arena.size, robot.radius
        coarsest = radius / _LEAST_POINTS_PER_RADIUS  # a move must not jump over a wall
        self.spacing = max(
            min(self._unit / _POINTS_PER_UNIT, coarsest), math.sqrt(width * height / MAX_POINTS)
        )
        if self.spacing > coarsest:
            raise QnavError(
                f"Arena '{arena.label}' is too large to plan in for a robot of radius {radius:g} m. "
                "Use a smaller part of it."
            )
        columns, rows = (math.ceil(side / 2 / self.spacing) + _BORDER for side in arena.size)
        self._xs, self._ys = (np.arange(-half, half + 1) * self.spacing for half in (columns, rows))
        reach = self._margin + _MOST_ROOM * self._unit
        points = np.stack(np.meshgrid(self._xs, self._ys, copy=False), axis=-1)
        room = distances_to_walls(face_grid(arena, radius + reach), points) - radius
        self._room = np.minimum(room, reach).astype(np.float32)
        self._room[np.abs(self._ys) >= height / 2] = self._room[:, np.abs(self._xs) >= width / 2] = 0.0
        units, fits = (self._room - self._margin) / np.float32(self._unit), self._room > 0
        roomy, tight = (np.clip(1 - units / np.float32(wanted), 0, 1) ** 2 for wanted in (_ROOMY, _TIGHT))
        self._costs = (fits * (1 + _ROOMY_COST * roomy + _TIGHT_COST * tight)).astype(np.float32).ravel()
        self._unsettled = np.where(fits, np.inf, -1).astype(np.float32).ravel()  # no total beats -1
        look_ahead = self._unit * (_LEAST_LOOK_AHEAD + _LOOK_AHEAD_PER_ROOM * np.maximum(units, 0))
        self._look_ahead = look_ahead.astype(np.float32).ravel()
        rows, columns = ndimage.distance_transform_edt(~fits, return_distances=False, return_indices=True)
        self._nearest_open = np.maximum(rows * len(self._xs) + columns, 0).astype(np.int32).ravel()

    def plan(self, goal: Goal) -> Guidance:
        """The routes from everywhere to the goal. Threads may plan at the same time."""
        count, lengths = len(self._costs), np.hypot(*_MOVES.T)
        buckets = 2 ** math.ceil(math.log2(lengths.max() * (1 + _ROOMY_COST + _TIGHT_COST) + 2))
        after, totals = np.arange(count + buckets, dtype=np.int32), self._unsettled.copy()
        search = _Search(self._costs, _MOVES @ (1, len(self._xs)), lengths, totals, after, after.copy())
        layout = float(self._xs[0]), float(self._ys[0]), self.spacing, len(self._xs), len(self._ys)
        onward, metres = np.full(count, NO_WAY, np.int32), np.zeros(count, np.float32)
        guidance = Guidance(*layout, self._nearest_open, onward, metres, self._look_ahead)
        _spread(search, self._ends(goal), guidance)
        return guidance

    def _ends(self, goal: Goal) -> Ints:
        """In each part of the goal that the robot fits in, the point that is deepest inside that part."""
        radius = max(goal.radius, self.spacing)
        columns, rows = (
            np.flatnonzero(np.abs(along - centre) <= radius)
            for along, centre in zip((self._xs, self._ys), goal.center, strict=True)
        )
        off_centre = np.hypot(self._xs[columns] - goal.center[0], self._ys[rows, None] - goal.center[1])
        depth = np.minimum(radius - off_centre, self._room[np.ix_(rows, columns)])
        if not (depth > 0).any():
            return np.empty(0, np.int64)
        parts, count = ndimage.label(depth > 0, np.ones((3, 3)))
        row, column = np.transpose(
            ndimage.maximum_position(depth - 0.01 * off_centre, parts, range(1, count + 1))
        )
        return np.asarray(rows[row] * len(self._xs) + columns[column], np.int64)

    def route(self, guidance: Guidance, start: Point) -> tuple[Floats, Floats]:
        """The route from `start`, and the room round the robot at each point. Empty if there is none."""
        path = [route_start(guidance, *start)]
        while (point := int(guidance.onward[path[-1]])) not in (path[-1], NO_WAY):
            path.append(point)
        rows, columns = np.divmod(np.array(path * (point != NO_WAY), int), len(self._xs))
        return np.stack([self._xs[columns], self._ys[rows]], axis=1), self._room[rows, columns].astype(float)
