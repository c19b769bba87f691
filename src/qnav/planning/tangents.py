"""The arcs on which a disc rounds walls, and the clear tangents between them. No goal changes them."""

import math
from typing import NamedTuple

import numpy as np

from qnav.common.jit import jit_inline, jit_loop
from qnav.task.angles import bearing, direction, wrap
from qnav.task.arena import Arena
from qnav.task.face_grid import FaceGrid, face_grid, sides_of
from qnav.task.geometry import CLEAR, distance_to_contact, distances_to_walls
from qnav.task.state import Floats, Ints
from qnav.task.trial import first_above

GRAZE = 1e-7  # metres; a tangent may touch the wall that it rounds
_SAMPLES_PER_RADIUS = 128 / math.pi  # places along an arc that are checked for other walls
_STRIDE = 0.15  # metres; a long line is checked in pieces
_SECTOR = 0.02  # radians; the tangents that leave within one share a bound on their length
_FOUND_ROWS = 200_000

# A circle is a row of these. Arcs 2i and 2i + 1 are the two ways round one corner or disc.
# The radius is positive anticlockwise. `first` is the heading into the arc, and `span` its angle.
# A goal has no radius, and lines stop short of its centre.
X, Y, RADIUS, FIRST_X, FIRST_Y, SPAN, STOP_SHORT = range(7)


class Arcs(NamedTuple):
    """The circles, and what a line or an arc must stay clear of."""

    grid: FaceGrid
    radius: float  # of the robot
    circles: Floats
    first_sample: Ints  # of each arc, and one past the last
    blocked: Ints  # for each sample, how many samples up to there lie in other walls


@jit_inline
def tangent_to(arcs: Arcs, x: float, y: float, radius: float, to: int) -> tuple[float, float, float]:
    """Length and direction of the line from a circle to circle `to`; the length is negative if none."""
    circles = arcs.circles
    dx, dy, growth = circles[to, X] - x, circles[to, Y] - y, circles[to, RADIUS] - radius
    squared = dx * dx + dy * dy
    if squared <= growth * growth:
        return -1.0, 1.0, 0.0
    length = math.sqrt(squared - growth * growth)
    cos, sin = (dx * length + dy * growth) / squared, (dy * length - dx * growth) / squared
    return max(length - circles[to, STOP_SHORT], 0.0), cos, sin


@jit_inline
def turned_on(arcs: Arcs, circle: int, cos: float, sin: float) -> float:
    """The angle already turned on an arc where the heading is (cos, sin), or -1 if that is off the arc."""
    radius, span = arcs.circles[circle, RADIUS], arcs.circles[circle, SPAN]
    if radius == 0.0:
        return 0.0
    first_x, first_y = arcs.circles[circle, FIRST_X], arcs.circles[circle, FIRST_Y]
    along = cos * first_x + sin * first_y
    across = (first_x * sin - first_y * cos) * math.copysign(1.0, radius)
    if span <= math.pi and (across < -1e-9 or along < 1.0 - 0.5 * span * span - 1e-9):  # spares the series
        return -1.0
    angle = bearing(along, across)
    angle = angle + math.tau if angle < -1e-9 else max(angle, 0.0)
    return min(angle, span) if angle <= span + 1e-9 else -1.0


@jit_loop
def _blocked_within(
    arcs: Arcs, line: tuple[float, float, float, float], length: float, doubt: float, spread: float
) -> float:
    """A distance within which a disc on this line touches a wall, or CLEAR.

    That also holds for lines that are up to `doubt` metres away at first, and `spread` more for each metre.
    """
    (x, y, cos, sin), done = line, 0.0
    while done < length:
        piece = min(_STRIDE, length - done)
        radius = arcs.radius - doubt - spread * (done + piece)
        if radius <= 0.0:
            break
        contact = distance_to_contact(arcs.grid, x + done * cos, y + done * sin, cos, sin, piece, radius)
        if contact < CLEAR:
            return done + contact
        done += _STRIDE
    return CLEAR


@jit_inline
def line_is_clear(arcs: Arcs, x: float, y: float, cos: float, sin: float, length: float) -> bool:
    """From a point in the open."""
    return _blocked_within(arcs, (x, y, cos, sin), length, 0.0, 0.0) == CLEAR


@jit_inline
def arc_is_clear(arcs: Arcs, circle: int, entry: float, leaving: float) -> bool:
    """Between two angles of an arc."""
    first, last = arcs.first_sample[circle], arcs.first_sample[circle + 1] - 1
    per_radian = (last - first) / arcs.circles[circle, SPAN]
    return bool(
        arcs.blocked[first + int(entry * per_radian)] == arcs.blocked[first + int(leaving * per_radian)]
    )


@jit_inline
def _bound_lengths(arcs: Arcs, circle: int, longest: Floats) -> float:
    """For each sector of an arc, a length that no clear tangent from it has. Returns the greatest."""
    x, y, radius = arcs.circles[circle, X], arcs.circles[circle, Y], arcs.circles[circle, RADIUS]
    first, greatest = bearing(arcs.circles[circle, FIRST_X], arcs.circles[circle, FIRST_Y]), 0.0
    for sector in range(int(arcs.circles[circle, SPAN] / _SECTOR) + 1):
        cos, sin = direction(wrap(wrap(first + math.copysign((sector + 0.5) * _SECTOR, radius))))
        line, spread = (x + radius * sin, y - radius * cos, cos, sin), _SECTOR / 2
        longest[sector] = _blocked_within(arcs, line, CLEAR, abs(radius) * spread, spread)
        greatest = max(greatest, longest[sector])
    return greatest


@jit_loop
def _find_tangents(
    arcs: Arcs, xs: Floats, first: int, goals: int, longest: Floats, found: Floats
) -> tuple[int, int]:
    """Fill rows of: circle, angle of leaving it, other circle, angle of entering that, length.

    The others are the last `goals` circles or, with none, the arcs further on in `xs`, which rises.
    It begins at arc `first`, and returns the next arc to do and the number of rows.
    """
    count, total, widest = 0, len(arcs.circles), 0.0
    for arc in range(len(xs)):
        widest = max(widest, arcs.circles[arc, RADIUS])
    for arc in range(first, len(xs)):
        if count + total > len(found):
            return arc, count
        x, y, radius = arcs.circles[arc, X], arcs.circles[arc, Y], arcs.circles[arc, RADIUS]
        low, high, reach = total - goals, total, CLEAR
        if not goals:
            reach = _bound_lengths(arcs, arc, longest) + abs(radius) + widest
            low, high = (arc | 1) + 1, first_above(xs, arc, len(xs), x + reach)
        first_x, first_y = arcs.circles[arc, FIRST_X], arcs.circles[arc, FIRST_Y]
        behind = -abs(radius) - widest if arcs.circles[arc, SPAN] <= math.pi / 2 + 1e-9 else -CLEAR
        side = math.copysign(1.0, radius)
        for other in range(low, high):
            dx, dy = arcs.circles[other, X] - x, arcs.circles[other, Y] - y
            ahead = min(dx * first_x + dy * first_y, (dy * first_x - dx * first_y) * side)
            if (ahead < behind) | (abs(dy) > reach):
                continue
            length, cos, sin = tangent_to(arcs, x, y, radius, other)
            entry = turned_on(arcs, other, cos, sin) if length >= 0.0 else -1.0
            leaving = turned_on(arcs, arc, cos, sin) if entry >= 0.0 else -1.0
            if leaving < 0.0 or (not goals and length > longest[int(leaving / _SECTOR)]):
                continue
            from_x, from_y = x + radius * sin, y - radius * cos
            to_x, to_y = from_x + length * cos, from_y + length * sin
            # Walls are not seen from within, and an arc may lie in one. So a line is checked from both ends.
            if line_is_clear(arcs, from_x, from_y, cos, sin, length) and (
                goals or line_is_clear(arcs, to_x, to_y, -cos, -sin, length)
            ):
                found[count, 0], found[count, 1], found[count, 2] = arc, leaving, other
                found[count, 3], found[count, 4] = entry, length
                count += 1
    return len(xs), count


def tangents_from_arcs(arcs: Arcs, goals: int = 0) -> Floats:
    """To the last `goals` circles or, with none, between the arcs. The rows are those of `_find_tangents`."""
    xs = np.ascontiguousarray(arcs.circles[: len(arcs.circles) - goals, X])
    longest, found = np.empty(int(math.tau / _SECTOR) + 1), np.empty((_FOUND_ROWS + len(arcs.circles), 5))
    parts, arc = [found[:0]], 0
    while arc < len(xs):
        arc, count = _find_tangents(arcs, xs, arc, goals, longest, found)
        parts.append(found[:count].copy())
    rows = np.concatenate(parts)
    if goals:
        return rows
    # Each is also a tangent the other way, between the opposite arcs.
    backwards = rows[:, [2, 3, 0, 1, 4]]
    circles = backwards[:, [0, 2]].astype(int)
    backwards[:, [0, 2]], backwards[:, [1, 3]] = (
        circles ^ 1,
        arcs.circles[circles, SPAN] - backwards[:, [1, 3]],
    )
    # A disc's arc is a whole circle, whose end leads to its beginning.
    joins = [(disc, math.tau, disc, 0, 0) for disc in np.flatnonzero(arcs.circles[:, SPAN] == math.tau)]
    return np.concatenate([rows, backwards, np.array(joins).reshape(-1, 5)])


def points_on(circles: Floats, angles: Floats) -> Floats:
    """Where the robot's centre is after turning each angle on each circle."""
    x, y, radius, first_x, first_y = circles.T[:5]
    headings = np.arctan2(first_y, first_x) + np.sign(radius) * angles
    return np.stack([x + radius * np.sin(headings), y - radius * np.cos(headings)], axis=-1)


def arcs_of(arena: Arena, radius: float) -> Arcs:
    """Round each disc and each wall's outer corners, if at least partly in the open. Sorted by x."""
    circles = _anticlockwise_arcs(arena, radius)
    circles = circles[np.argsort(circles[:, X], kind="stable")]
    lengths = circles[:, SPAN] * circles[:, RADIUS] / radius
    counts = np.maximum(np.ceil(lengths * _SAMPLES_PER_RADIUS - 1e-6).astype(int), 1) + 1
    arc = np.repeat(np.arange(len(circles)), counts)
    shares = (np.arange(len(arc)) - (np.cumsum(counts) - counts)[arc]) / (counts - 1)[arc]
    grid, samples = face_grid(arena, radius + _STRIDE), points_on(circles[arc], shares * circles[arc, SPAN])
    in_wall = distances_to_walls(grid, samples) <= radius - GRAZE
    in_wall |= (np.abs(samples) > np.divide(arena.size, 2)).any(axis=1)
    usable = np.bincount(arc, ~in_wall, len(circles)) > 0

    both = np.repeat(circles[usable], 2, axis=0)
    last = (both[::2, FIRST_X] + 1j * both[::2, FIRST_Y]) * np.exp(1j * both[::2, SPAN])
    both[1::2, RADIUS], both[1::2, FIRST_X], both[1::2, FIRST_Y] = -both[::2, RADIUS], -last.real, -last.imag
    runs = (run for run, kept in zip(np.split(in_wall, np.cumsum(counts)), usable, strict=False) if kept)
    blocked = np.concatenate([in_wall[:0], *(way for run in runs for way in (run, run[::-1]))]).cumsum()
    return Arcs(grid, radius - GRAZE, both, np.append(0, np.repeat(counts[usable], 2).cumsum()), blocked)


def _anticlockwise_arcs(arena: Arena, radius: float) -> Floats:
    discs = [(*wall.middle, wall.radius + radius, 1, 0, math.tau, 0) for wall in arena.walls if wall.radius]
    starts, ends, following = sides_of(arena.walls)
    sides = (ends - starts) @ (1, 1j)
    turns, first = -np.angle(sides[following] / sides), -sides[following] / np.abs(sides[following])
    corners = np.column_stack([ends, np.full(len(ends), radius), first.real, first.imag, turns, 0 * turns])
    return np.concatenate([corners[turns > 1e-9], np.reshape(discs, (-1, 7))])
