"""The shortest collision-free path of a disc to the goal circle.

Such a path is straight but where it rounds a wall's corner on an arc of the disc's radius. So Dijkstra's
algorithm runs once over the tangents between those arcs, and a start then only has to pick its first tangent.
"""

import math
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from qnav.common.jit import jit_inline, jit_loop
from qnav.task.angles import bearing
from qnav.task.geometry import CLEAR, FaceGrid, distance_to_contact, face_grid
from qnav.task.state import Floats, Ints
from qnav.task.task import Task
from qnav.task.trial import first_above

_ARC_SAMPLES = 65  # places on a quarter circle that are checked for other walls
_GRAZE = 1e-7  # metres; a tangent may touch the wall that it rounds
_STRIDE = 0.15  # metres; a long line is checked in pieces
_UNREACHABLE = 1e6
_COMPASS = np.exp(1j * np.linspace(0, math.tau, 90, endpoint=False)).view(float).reshape(-1, 2)

# A circle is a row of these. An arc is listed once for each way round, and the goal has no radius.
# The radius is positive counter-clockwise, and `first` is the heading into the arc.
_X, _Y, _RADIUS, _FIRST_X, _FIRST_Y, _STOP_SHORT = range(6)


class _Obstacles(NamedTuple):
    grid: FaceGrid
    radius: float
    circles: Floats
    blocked: Ints  # for each circle and sample, how many samples up to there lie in other walls


class _Nodes(NamedTuple):
    """The tangents' ends, in order along each arc."""

    first: Ints  # of each arc, and then the end of the last
    angles: Floats
    onward: Floats  # the distance to the goal
    least_beyond: Floats  # for each circle: no path by it is shorter than the line to its centre plus this


@jit_inline
def _tangent(obstacles: _Obstacles, x: float, y: float, radius: float, to: int) -> tuple[float, float, float]:
    """Length and direction of the line from a circle to circle `to`; the length is negative if none."""
    dx, dy, growth = (
        obstacles.circles[to, _X] - x,
        obstacles.circles[to, _Y] - y,
        obstacles.circles[to, _RADIUS] - radius,
    )
    squared = dx * dx + dy * dy
    if squared <= growth * growth:
        return -1.0, 1.0, 0.0
    length = math.sqrt(squared - growth * growth)
    cos, sin = (dx * length + dy * growth) / squared, (dy * length - dx * growth) / squared
    return max(length - obstacles.circles[to, _STOP_SHORT], 0.0), cos, sin


@jit_inline
def _progress(obstacles: _Obstacles, circle: int, cos: float, sin: float) -> float:
    """The angle already turned on an arc where the heading is (cos, sin), or -1 if that is off the arc."""
    radius = obstacles.circles[circle, _RADIUS]
    if radius == 0.0:
        return 0.0
    first_x, first_y = obstacles.circles[circle, _FIRST_X], obstacles.circles[circle, _FIRST_Y]
    along = cos * first_x + sin * first_y
    across = (first_x * sin - first_y * cos) * math.copysign(1.0, radius)
    return bearing(max(along, 0.0), max(across, 0.0)) if min(along, across) > -1e-9 else -1.0


@jit_loop
def _is_clear(obstacles: _Obstacles, x: float, y: float, cos: float, sin: float, length: float) -> bool:
    done = 0.0
    while done < length:
        from_x, from_y, piece = x + done * cos, y + done * sin, min(_STRIDE, length - done)
        if distance_to_contact(obstacles.grid, from_x, from_y, cos, sin, piece, obstacles.radius) < CLEAR:
            return False
        done += _STRIDE
    return True


@jit_inline
def _arc_is_clear(blocked: Ints, circle: int, entry: float, leaving: float) -> bool:
    per_radian = (_ARC_SAMPLES - 1) / (math.pi / 2)
    return bool(blocked[circle, int(entry * per_radian)] == blocked[circle, int(leaving * per_radian)])


@jit_loop
def _tangents_from(obstacles: _Obstacles, circle: int, found: Floats) -> int:
    """Fill and count rows of: circle, angle of leaving it, other circle, angle of entering that, length."""
    x, y, radius = (
        obstacles.circles[circle, _X],
        obstacles.circles[circle, _Y],
        obstacles.circles[circle, _RADIUS],
    )
    count = 0
    for other in range(len(obstacles.circles)):
        length, cos, sin = _tangent(obstacles, x, y, radius, other)
        leaving = _progress(obstacles, circle, cos, sin) if length >= 0.0 else -1.0
        entry = _progress(obstacles, other, cos, sin) if leaving >= 0.0 else -1.0
        if entry >= 0.0 and _is_clear(obstacles, x + radius * sin, y - radius * cos, cos, sin, length):
            found[count, 0], found[count, 1], found[count, 2] = circle, leaving, other
            found[count, 3], found[count, 4] = entry, length
            count += 1
    return count


@jit_loop
def _lengths(obstacles: _Obstacles, nodes: _Nodes, xs: Floats, ys: Floats, out: Floats) -> None:
    first_node, angles, onward, least_beyond = nodes
    arcs = np.int64(len(first_node) - 1)
    winner = 0
    for start in range(len(xs)):
        x, y, best, before = xs[start], ys[start], _UNREACHABLE, winner
        # Neighbours share their first arc, so trying the last winner first rules out most others unchecked.
        for turn in range(len(obstacles.circles) + 1):
            circle = turn - 1 if turn else before
            dx, dy = obstacles.circles[circle, _X] - x, obstacles.circles[circle, _Y] - y
            reach = best - least_beyond[circle]
            if dx * dx + dy * dy > reach * abs(reach):
                continue
            length, cos, sin = _tangent(obstacles, x, y, 0.0, circle)
            entry = _progress(obstacles, circle, cos, sin) if 0.0 <= length < best else -1.0
            if entry < 0.0:
                continue
            total = length
            if circle < arcs:
                end = first_node[circle + 1]
                node = first_above(angles, first_node[circle], end, entry)
                if node == end or not _arc_is_clear(obstacles.blocked, circle, entry, angles[node]):
                    continue
                total += (angles[node] - entry) * obstacles.radius + onward[node]
            if total < best and _is_clear(obstacles, x, y, cos, sin, length):
                best, winner = total, circle
        out[start] = best


class ShortestPaths:
    """Exact paths from anywhere to the task's goal. They give path efficiency and the cost to go."""

    def __init__(self, task: Task) -> None:
        self._task = task
        arcs, blocked = _arcs(task)
        circles = np.concatenate([arcs, _goal_points(task)])
        grid = face_grid(task.arena, task.radius + _STRIDE)
        self._obstacles = _Obstacles(grid, task.radius - _GRAZE, circles, blocked)
        found = np.empty((len(circles), 5))
        tangents = [found[: _tangents_from(self._obstacles, arc, found)].copy() for arc in range(len(arcs))]
        self._nodes = self._solve(np.concatenate([found[:0], *tangents]), len(arcs))

    def _solve(self, tangents: Floats, arcs: int) -> _Nodes:
        ends = np.concatenate([tangents[:, 0:2], tangents[:, 2:4]])
        nodes, node_of_end = np.unique(ends, axis=0, return_inverse=True)
        circle, angles = nodes[:, 0].astype(int), np.ascontiguousarray(nodes[:, 1])
        neighbours = np.flatnonzero((circle[:-1] == circle[1:]) & (circle[1:] < arcs)).tolist()
        blocked = self._obstacles.blocked
        joined = np.array(
            [n for n in neighbours if _arc_is_clear(blocked, circle[n], *angles[n : n + 2])], int
        )
        tails, heads = node_of_end.reshape(2, -1)
        lengths = np.concatenate(
            [tangents[:, 4], (angles[joined + 1] - angles[joined]) * self._obstacles.radius]
        )
        links = (
            np.concatenate([heads, joined + 1]).astype(np.int32),
            np.concatenate([tails, joined]).astype(np.int32),
        )
        goals = np.flatnonzero(circle >= arcs)
        onward = np.full(len(nodes), _UNREACHABLE)
        if len(goals):
            backwards = csr_array((lengths, links), shape=(len(nodes), len(nodes)))
            onward = np.minimum(dijkstra(backwards, indices=goals, min_only=True), _UNREACHABLE)
        circles = self._obstacles.circles
        least = np.where(np.arange(len(circles)) < arcs, _UNREACHABLE, 0.0)
        np.minimum.at(least, circle, onward)
        least -= np.abs(circles[:, _RADIUS]) + circles[:, _STOP_SHORT] + _GRAZE
        return _Nodes(np.searchsorted(circle, np.arange(arcs + 1)), angles, onward, least)

    def lengths(self, xs: Floats, ys: Floats) -> Floats:
        """From each point in the open to the goal circle, or NaN where there is no way."""
        order = np.lexsort((xs, np.round(ys / 0.02)))
        found, lengths = np.empty(len(xs)), np.empty(len(xs))
        _lengths(self._obstacles, self._nodes, xs[order], ys[order], found)
        lengths[order] = np.where(found < _UNREACHABLE, found, np.nan)
        return lengths

    def length(self, x: float, y: float) -> float:
        return float(self.lengths(np.array([x], float), np.array([y], float))[0])

    def route(self, start: tuple[float, float]) -> Floats:
        """Points close together along the shortest path, found by walking down the distance still to go."""
        points, left = [np.array(start)], self.length(*start)
        stride = min(self._task.radius, left / 100)  # too short to step over a wall
        while left > stride:
            around = points[-1] + stride * _COMPASS
            around = around[~in_wall_at(self._task, around)]
            lengths = np.nan_to_num(self.lengths(*around.T), nan=math.inf)
            if lengths.min(initial=math.inf) >= left:  # in a gap with no room to spare
                break
            points.append(around[lengths.argmin()])
            left = lengths.min()
        return np.array(points)


def in_wall_at(task: Task, points: Floats) -> NDArray[np.bool_]:
    """Whether the disc overlaps a wall or the rim at each of an array of points."""
    flat, radius = points.reshape(-1, 2), task.radius - _GRAZE
    hit = np.asarray((np.abs(flat) > np.divide(task.arena.size, 2) - radius).any(axis=1))
    hit[task.wall_tree.query(shapely.points(flat), "dwithin", radius)[0]] = True
    return hit.reshape(points.shape[:-1])


def _arcs(task: Task) -> tuple[Floats, Ints]:
    """The quarter circles round wall corners that are at least partly in the open."""
    rows = []
    for wall in task.arena.walls:
        left, bottom, right, top = wall.bounds
        corners = (right, bottom, 1, 0), (right, top, 0, 1), (left, top, -1, 0), (left, bottom, 0, -1)
        for x, y, first_x, first_y in corners:
            rows += [(x, y, task.radius, first_x, first_y, 0), (x, y, -task.radius, first_y, -first_x, 0)]
    arcs = np.array(rows, float).reshape(-1, 6)
    x, y, radius, first_x, first_y, _ = arcs.T[:, :, None]
    headings = np.arctan2(first_y, first_x) + np.sign(radius) * np.linspace(0, math.pi / 2, _ARC_SAMPLES)
    in_wall = in_wall_at(
        task, np.stack([x + radius * np.sin(headings), y - radius * np.cos(headings)], axis=-1)
    )
    usable = ~in_wall.all(axis=1)
    return arcs[usable], in_wall[usable].cumsum(axis=1, dtype=np.int64)


def _goal_points(task: Task) -> Floats:
    """A path ends aiming at the goal's centre, or else where a wall cuts the goal's outline."""
    goal = task.arena.goal
    angles = np.linspace(0, math.tau, math.ceil(math.tau * goal.radius / 0.0005), endpoint=False)
    outline = goal.center + goal.radius * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    in_wall = in_wall_at(task, outline)
    cuts = outline[~in_wall & (np.roll(in_wall, 1) | np.roll(in_wall, -1))]
    return np.array([(*goal.center, 0, 0, 0, goal.radius), *((x, y, 0, 0, 0, 0) for x, y in cuts)], float)
