"""The shortest collision-free path of a disc to a goal circle.

Such a path is straight but where it rounds a wall on an arc. So Dijkstra's algorithm runs once over the
tangents between those arcs, and a start then only has to pick its first tangent.
"""

import copy
import math
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from qnav.common.jit import jit_loop
from qnav.planning import tangents
from qnav.planning.tangents import (
    GRAZE,
    RADIUS,
    STOP_SHORT,
    Arcs,
    X,
    Y,
    arc_is_clear,
    line_is_clear,
    tangent_to,
    turned_on,
)
from qnav.task.arena import Goal
from qnav.task.geometry import distances_to_walls
from qnav.task.state import Flags, Floats, Ints
from qnav.task.task import Task
from qnav.task.trial import first_above

_UNREACHABLE = 1e6
_DRAWN_ANGLE = 0.05  # radians between the points of a route on an arc


class _Nodes(NamedTuple):
    """The tangents' ends, in order along each arc."""

    first: Ints  # of each arc, and then the end of the last
    angles: Floats
    onward: Floats  # the distance to the goal
    least_beyond: Floats  # for each circle: no path by it is shorter than the line to its centre plus this


@jit_loop
def _join_along_arcs(arcs: Arcs, circles: Ints, angles: Floats, joined: Flags) -> None:
    """Whether each node leads on to the next."""
    for node in range(len(joined)):
        circle = circles[node]
        same = circle == circles[node + 1] and circle < len(arcs.first_sample) - 1
        joined[node] = same and arc_is_clear(arcs, circle, angles[node], angles[node + 1])


@jit_loop
def _first_legs(arcs: Arcs, nodes: _Nodes, xs: Floats, ys: Floats, out: Floats) -> None:
    """For each start: the path's length, its first circle, and the angle at which it enters that."""
    first_node, angles, onward, least_beyond = nodes
    winner = 0
    for start in range(len(xs)):
        x, y, best, before = xs[start], ys[start], _UNREACHABLE, winner
        # Neighbours share their first arc, so trying the last winner first rules out most others unchecked.
        for turn in range(len(arcs.circles) + 1):
            circle = turn - 1 if turn else before
            dx, dy = arcs.circles[circle, X] - x, arcs.circles[circle, Y] - y
            reach = best - least_beyond[circle]
            if dx * dx + dy * dy > reach * abs(reach):
                continue
            length, cos, sin = tangent_to(arcs, x, y, 0.0, circle)
            entry = turned_on(arcs, circle, cos, sin) if 0.0 <= length < best else -1.0
            if entry < 0.0:
                continue
            total = length
            if circle < len(first_node) - 1:
                end = first_node[circle + 1]
                node = first_above(angles, first_node[circle], end, entry)
                if node == end or not arc_is_clear(arcs, circle, entry, angles[node]):
                    continue
                total += (angles[node] - entry) * (abs(arcs.circles[circle, RADIUS]) - GRAZE) + onward[node]
            if total < best and line_is_clear(arcs, x, y, cos, sin, length):
                best, winner, out[start, 2] = total, circle, entry
        out[start, 0], out[start, 1] = best, winner


class ShortestPaths:
    """Exact paths from anywhere to a goal. They give path efficiency, and refinement's cost to go."""

    def __init__(self, task: Task, goal: Goal | None = None) -> None:
        self._wall_arcs = tangents.arcs_of(task.arena, task.radius)
        self._between_arcs = tangents.tangents_from_arcs(self._wall_arcs)
        self._solve(goal or task.arena.goal)

    def to(self, goal: Goal) -> Self:
        """The paths to another goal, which take far less time than the first."""
        other = copy.copy(self)
        other._solve(goal)
        return other

    def _solve(self, goal: Goal) -> None:
        goals, count = _goal_points(self._wall_arcs, goal), len(self._wall_arcs.circles)
        circles = np.concatenate([self._wall_arcs.circles, goals])
        self._arcs = arcs = self._wall_arcs._replace(circles=circles)
        lines = np.concatenate([self._between_arcs, tangents.tangents_from_arcs(arcs, len(goals))])
        ends = np.concatenate([lines[:, 2:4], lines[:, 0:2]])  # at one angle, arriving sorts before leaving
        order = np.lexsort(ends.T[::-1])
        circle, angles = ends[order, 0].astype(np.int64), ends[order, 1]
        _join_along_arcs(arcs, circle, angles, leads_on := np.zeros(max(len(order) - 1, 0), bool))
        joined, (heads, tails) = np.flatnonzero(leads_on), np.argsort(order).reshape(2, -1)
        along = (angles[joined + 1] - angles[joined]) * (np.abs(circles[circle[joined], RADIUS]) - GRAZE)
        links = np.array([np.append(heads, joined + 1), np.append(tails, joined)], np.int32)
        onward, self._next, self._circle = np.full(len(order), _UNREACHABLE), np.empty(0, int), circle
        if len(arrivals := np.flatnonzero(circle >= count)):
            backwards = csr_array((np.append(lines[:, 4], along), tuple(links)), shape=(len(order),) * 2)
            onward, self._next, _ = dijkstra(
                backwards, True, arrivals, return_predecessors=True, min_only=True
            )
            onward = np.minimum(onward, _UNREACHABLE)
        least = np.where(np.arange(len(circles)) < count, _UNREACHABLE, 0.0)
        np.minimum.at(least, circle, onward)
        least -= np.abs(circles[:, RADIUS]) + circles[:, STOP_SHORT] + GRAZE
        self._nodes = _Nodes(np.searchsorted(circle, np.arange(count + 1)), angles, onward, least)

    def _legs(self, xs: Floats, ys: Floats) -> Floats:
        order, legs = np.lexsort((xs, np.round(ys / 0.02))), np.zeros((len(xs), 3))
        _first_legs(self._arcs, self._nodes, xs[order], ys[order], found := legs.copy())
        legs[order] = found
        return legs

    def lengths(self, xs: Floats, ys: Floats) -> Floats:
        """From each point in the open to the goal circle, or NaN where there is no way."""
        found = self._legs(xs, ys)[:, 0]
        return np.where(found < _UNREACHABLE, found, np.nan)

    def length(self, x: float, y: float) -> float:
        return float(self.lengths(np.array([x], float), np.array([y], float))[0])

    def route(self, start: tuple[float, float]) -> Floats:
        """Points along the shortest path, from a start that has one."""
        (_, first, entry), nodes = self._legs(*np.array([start], float).T)[0], self._nodes
        stops = [(circle := int(first), entry)]
        if circle < len(nodes.first) - 1:
            node = first_above(nodes.angles, nodes.first[circle], nodes.first[circle + 1], entry)
            while node >= 0:
                stops.append((self._circle[node], nodes.angles[node]))
                node = self._next[node]
        points = [np.array([start])]
        for (circle, angle), (following, to) in pairwise([*stops, (-1, 0.0)]):
            to = max(to, angle) if following == circle else angle
            angles = np.linspace(angle, to, math.ceil((to - angle) / _DRAWN_ANGLE) + 1)
            points.append(tangents.points_on(self._arcs.circles[circle], angles))
        route = np.concatenate(points)
        last = route[-1] - route[-2]
        route[-1] -= last * min(self._arcs.circles[circle, STOP_SHORT] / (math.hypot(*last) or 1.0), 1.0)
        return route


def _goal_points(arcs: Arcs, goal: Goal) -> Floats:
    """A path ends aiming at the goal's centre, or else where a wall cuts the goal's outline."""
    angles = np.linspace(0, math.tau, math.ceil(math.tau * goal.radius / 0.0005), endpoint=False)
    outline = goal.center + goal.radius * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    in_wall = distances_to_walls(arcs.grid, outline) <= arcs.radius
    cuts = outline[~in_wall & (np.roll(in_wall, 1) | np.roll(in_wall, -1))]
    return np.array(
        [(*goal.center, 0, 0, 0, 0, goal.radius), *((x, y, 0, 0, 0, 0, 0) for x, y in cuts)], float
    )
