"""What the range head sees, how far a disc can drive, and how far a point is from the walls."""

import math
from typing import NamedTuple

import numpy as np

from qnav.common.jit import jit_inline, jit_loop
from qnav.task.face_grid import LANES, FaceGrid, Segment, cell_at, face_in, listed
from qnav.task.robot import Head
from qnav.task.state import Floats, Ranges

Vector = tuple[float, float]
CLEAR = 1e9  # what `distance_to_contact` gives when nothing is touched


class Rays(NamedTuple):
    """The head's nine rays in the robot's frame. Those to the right mirror those to the left."""

    offset: float
    sight: float  # ranges are cut to this
    front: Vector
    side_ahead: Vector
    side: Vector
    side_behind: Vector


def rays_of(head: Head, sight: float) -> Rays:
    """The rays of this head, which see no further than `sight`."""
    angles = head.spread, head.look - head.spread, head.look, head.look + head.spread
    return Rays(head.offset, sight, *((math.cos(angle), math.sin(angle)) for angle in angles))


@jit_inline
def bits_of(number: float) -> int:
    """Positive floats sort as their bits do, and LLVM vectorises a running maximum only for integers."""
    return np.float64(number).view(np.int64)  # type: ignore[return-value]


@jit_inline
def number_of(bits: int) -> float:
    """The float that has these bits."""
    return np.int64(bits).view(np.float64)


@jit_inline
def face_hit(face: Segment, cos: float, sin: float) -> float:
    """Ray cross half-face if the ray's line meets the face from the front, else 0."""
    x, y, half_x, half_y = face
    across = cos * half_y - sin * half_x
    return across if abs(cos * y - sin * x) <= across else 0.0


@jit_inline
def _side_hit(face: Segment, rays: Rays, side: float) -> float:
    return max(
        face_hit(face, rays.side_ahead[0], side * rays.side_ahead[1]),
        face_hit(face, rays.side[0], side * rays.side[1]),
        face_hit(face, rays.side_behind[0], side * rays.side_behind[1]),
    )


@jit_inline
def ranges(
    grid: FaceGrid, rays: Rays, x: float, y: float, cos: float, sin: float
) -> tuple[float, float, float]:
    """Front, left and right from a pose. The grid's reach must cover the sight."""
    x, y = x + rays.offset * cos, y + rays.offset * sin
    # One over the distance needs one division for a face, not one for each ray.
    front = left = right = bits_of(1.0 / rays.sight)
    cell = cell_at(grid, x, y)
    first, last = listed(grid.first_block, cell)
    for block in range(first, last):
        for lane in range(LANES):
            face_x, face_y, half_x, half_y = face_in(grid, block, lane)
            face = (
                (face_x - x) * cos + (face_y - y) * sin,
                (face_y - y) * cos - (face_x - x) * sin,
                half_x * cos + half_y * sin,
                half_y * cos - half_x * sin,
            )
            scale = 1.0 / (face[0] * face[3] - face[1] * face[2] + 1e-300)
            ahead = max(
                face_hit(face, 1.0, 0.0),
                face_hit(face, rays.front[0], rays.front[1]),
                face_hit(face, rays.front[0], -rays.front[1]),
            )
            front = max(front, bits_of(ahead * scale))
            left = max(left, bits_of(_side_hit(face, rays, 1.0) * scale))
            right = max(right, bits_of(_side_hit(face, rays, -1.0) * scale))
    found = 1.0 / number_of(front), 1.0 / number_of(left), 1.0 / number_of(right)
    return _with_discs(grid, rays, (x, y, cos, sin), found) if len(grid.first_disc) else found


@jit_inline
def to_circle(x: float, y: float, radius: float, cos: float, sin: float) -> float:
    """How far a ray from the origin goes before it enters the circle round (x, y), or CLEAR."""
    along, aside = x * cos + y * sin, x * sin - y * cos
    meets = along > 0.0 and abs(aside) <= radius
    return max(along - math.sqrt(radius * radius - aside * aside), 0.0) if meets else CLEAR


@jit_loop
def _with_discs(grid: FaceGrid, rays: Rays, head: tuple[float, float, float, float], found: Ranges) -> Ranges:
    """The same ranges, or shorter ones where a disc is in the way."""
    (x, y, cos, sin), (front, left, right) = head, found
    first, last = listed(grid.first_disc, cell_at(grid, x, y))
    for disc in range(first, last):
        east, north, radius = grid.discs[3 * disc] - x, grid.discs[3 * disc + 1] - y, grid.discs[3 * disc + 2]
        ahead, aside = east * cos + north * sin, north * cos - east * sin
        for ray_x, ray_y in (1.0, 0.0), rays.front, (rays.front[0], -rays.front[1]):
            front = min(front, to_circle(ahead, aside, radius, ray_x, ray_y))
        for ray_x, ray_y in rays.side_ahead, rays.side, rays.side_behind:
            left = min(left, to_circle(ahead, aside, radius, ray_x, ray_y))
            right = min(right, to_circle(ahead, aside, radius, ray_x, -ray_y))
    return front, left, right


@jit_inline
def _in_frame_of(face: Segment, x: float, y: float) -> tuple[float, float, float, float, float]:
    """A point along the face from its middle and across it, half its length, and its direction."""
    half = math.sqrt(face[2] * face[2] + face[3] * face[3])
    x, y, cos, sin = x - face[0], y - face[1], face[2] / half, face[3] / half
    return x * cos + y * sin, y * cos - x * sin, half, cos, sin


@jit_inline
def _contact_with_face(face: Segment, x: float, y: float, cos: float, sin: float, radius: float) -> float:
    """The drive from (x, y) until the disc touches the face."""
    x, y, half, face_cos, face_sin = _in_frame_of(face, x, y)
    cos, sin = cos * face_cos + sin * face_sin, sin * face_cos - cos * face_sin
    if max(abs(x) - half, 0.0) ** 2 + y * y <= radius * radius:
        return 0.0
    if abs(y) > radius and y * sin < 0.0:
        to_side = (abs(y) - radius) / abs(sin)
        if abs(x + to_side * cos) <= half:
            return to_side
    return min(to_circle(-half - x, -y, radius, cos, sin), to_circle(half - x, -y, radius, cos, sin))


@jit_inline
def _squared_gap(one: Segment, other: Segment) -> float:
    """Between the bounding boxes of two segments."""
    gap_x = max(abs(one[0] - other[0]) - abs(one[2]) - abs(other[2]), 0.0)
    gap_y = max(abs(one[1] - other[1]) - abs(one[3]) - abs(other[3]), 0.0)
    return gap_x * gap_x + gap_y * gap_y


@jit_inline
def distance_to_contact(
    grid: FaceGrid, x: float, y: float, cos: float, sin: float, length: float, radius: float
) -> float:
    """How far a disc gets along a drive of `length` before it touches a wall, or CLEAR.

    The grid's reach must cover the radius plus the length.
    """
    half_x, half_y = 0.5 * length * cos, 0.5 * length * sin
    drive = x + half_x, y + half_y, half_x, half_y
    nearest = CLEAR
    cell = cell_at(grid, x, y)
    first, last = listed(grid.first_block, cell)
    for block in range(first, last):
        # This branch-free pass rules out nearly every block.
        close = 0
        for lane in range(LANES):
            close += _squared_gap(face_in(grid, block, lane), drive) <= radius * radius
        for lane in range(LANES if close else 0):
            face = face_in(grid, block, lane)
            if _squared_gap(face, drive) <= radius * radius:
                nearest = min(nearest, _contact_with_face(face, x, y, cos, sin, radius))
    if len(grid.first_disc):
        first, last = listed(grid.first_disc, cell)
        for disc in range(first, last):
            east, north = grid.discs[3 * disc] - x, grid.discs[3 * disc + 1] - y
            both = grid.discs[3 * disc + 2] + radius
            touching = east * east + north * north <= both * both
            nearest = min(nearest, 0.0 if touching else to_circle(east, north, both, cos, sin))
    return nearest if nearest <= length else CLEAR


@jit_loop
def _fill_distances(grid: FaceGrid, points: Floats, distances: Floats) -> None:
    for index in range(len(points)):
        x, y, squared = points[index, 0], points[index, 1], CLEAR
        cell = cell_at(grid, x, y)
        first, last = listed(grid.first_block, cell)
        for slot in range(first * LANES, last * LANES):
            along, across, half, _, _ = _in_frame_of(face_in(grid, slot // LANES, slot % LANES), x, y)
            squared = min(squared, max(abs(along) - half, 0.0) ** 2 + across * across)
        nearest = math.sqrt(squared)
        if len(grid.first_disc):
            first, last = listed(grid.first_disc, cell)
            for disc in range(first, last):
                east, north = grid.discs[3 * disc] - x, grid.discs[3 * disc + 1] - y
                nearest = min(nearest, math.sqrt(east * east + north * north) - grid.discs[3 * disc + 2])
        distances[index] = nearest


def distances_to_walls(grid: FaceGrid, points: Floats) -> Floats:
    """From each point in the open to the nearest wall. One beyond the grid's reach may be given as further.

    A point deep inside a wall may also seem far from it, but no disc can drive there.
    """
    flat = np.ascontiguousarray(points, float).reshape(-1, 2)
    _fill_distances(grid, flat, distances := np.empty(len(flat)))
    return distances.reshape(points.shape[:-1])
