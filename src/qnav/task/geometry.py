"""What the range head sees, and how far a disc can drive."""

import math
from typing import NamedTuple

import numpy as np

from qnav.jit import rule
from qnav.task.faces import LANES, FaceGrid, Segment, blocks_at, face_in
from qnav.task.robot import Head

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
    angles = head.spread, head.look - head.spread, head.look, head.look + head.spread
    return Rays(head.offset, sight, *((math.cos(angle), math.sin(angle)) for angle in angles))


@rule
def _bits(number: float) -> int:
    """Positive floats sort as their bits do, and LLVM vectorises a running maximum only for integers."""
    return np.float64(number).view(np.int64)  # type: ignore[return-value]


@rule
def _number(bits: int) -> float:
    return np.int64(bits).view(np.float64)


@rule
def _hit(face: Segment, cos: float, sin: float) -> float:
    """Ray cross half-face if the ray's line meets the face from the front, else 0."""
    x, y, half_x, half_y = face
    across = cos * half_y - sin * half_x
    return across if abs(cos * y - sin * x) <= across else 0.0


@rule
def _side_hit(face: Segment, rays: Rays, side: float) -> float:
    return max(
        _hit(face, rays.side_ahead[0], side * rays.side_ahead[1]),
        _hit(face, rays.side[0], side * rays.side[1]),
        _hit(face, rays.side_behind[0], side * rays.side_behind[1]),
    )


@rule
def ranges(
    grid: FaceGrid, rays: Rays, x: float, y: float, cos: float, sin: float
) -> tuple[float, float, float]:
    """Front, left and right from a pose. The grid's reach must cover the sight."""
    x, y = x + rays.offset * cos, y + rays.offset * sin
    # One over the distance needs one division for a face, not one for each ray.
    front = left = right = _bits(1.0 / rays.sight)
    first, last = blocks_at(grid, x, y)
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
                _hit(face, 1.0, 0.0),
                _hit(face, rays.front[0], rays.front[1]),
                _hit(face, rays.front[0], -rays.front[1]),
            )
            front = max(front, _bits(ahead * scale))
            left = max(left, _bits(_side_hit(face, rays, 1.0) * scale))
            right = max(right, _bits(_side_hit(face, rays, -1.0) * scale))
    return 1.0 / _number(front), 1.0 / _number(left), 1.0 / _number(right)


@rule
def _contact_with_face(x: float, y: float, cos: float, sin: float, half: float, radius: float) -> float:
    """The drive from (x, y) until the disc touches the segment from (-half, 0) to (half, 0)."""
    if max(abs(x) - half, 0.0) ** 2 + y * y <= radius * radius:
        return 0.0
    if abs(y) > radius and y * sin < 0.0:
        to_side = (abs(y) - radius) / abs(sin)
        if abs(x + to_side * cos) <= half:
            return to_side
    nearest = CLEAR
    for end in (-half, half):
        along = (end - x) * cos - y * sin
        aside = (end - x) * sin + y * cos
        if along > 0.0 and abs(aside) <= radius:
            nearest = min(nearest, along - math.sqrt(radius * radius - aside * aside))
    return nearest


@rule
def _squared_gap(one: Segment, other: Segment) -> float:
    """Between the bounding boxes of two segments."""
    gap_x = max(abs(one[0] - other[0]) - abs(one[2]) - abs(other[2]), 0.0)
    gap_y = max(abs(one[1] - other[1]) - abs(one[3]) - abs(other[3]), 0.0)
    return gap_x * gap_x + gap_y * gap_y


@rule
def distance_to_contact(
    grid: FaceGrid, x: float, y: float, cos: float, sin: float, length: float, radius: float
) -> float:
    """How far a disc gets along a drive of `length` before it touches a wall, or CLEAR.

    The grid's reach must cover the radius plus the length.
    """
    half_x, half_y = 0.5 * length * cos, 0.5 * length * sin
    drive = x + half_x, y + half_y, half_x, half_y
    nearest = CLEAR
    first, last = blocks_at(grid, x, y)
    for block in range(first, last):
        # This branch-free pass rules out nearly every block.
        close = 0
        for lane in range(LANES):
            close += _squared_gap(face_in(grid, block, lane), drive) <= radius * radius
        for lane in range(LANES if close else 0):
            face_x, face_y, half_x, half_y = face_in(grid, block, lane)
            if half_y == 0.0:
                contact = _contact_with_face(x - face_x, y - face_y, cos, sin, abs(half_x), radius)
            else:
                contact = _contact_with_face(y - face_y, x - face_x, sin, cos, abs(half_y), radius)
            nearest = min(nearest, contact)
    return nearest if nearest <= length else CLEAR
