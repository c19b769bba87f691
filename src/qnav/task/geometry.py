"""What the range head sees, and how far a disc can drive.

A grid lists the wall faces near each place, so a step costs the same however many walls there are.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qnav.common.jit import jit_inline
from qnav.task.arena import Arena
from qnav.task.robot import Head
from qnav.task.state import Floats

Segment = tuple[float, float, float, float]  # centre x, centre y, and half its vector

LANES = 4  # faces to a block: the numbers that one vector instruction handles
BLOCK = 4 * LANES
_NOWHERE = (1e6, 0.0, 0.0, 1.0)  # fills a cell's last block
_MAX_CELLS = 40_000
Vector = tuple[float, float]
CLEAR = 1e9  # what `distance_to_contact` gives when nothing is touched


class FaceGrid(NamedTuple):
    """A face is a segment with open floor to its left."""

    left: float
    bottom: float
    cells_per_metre: float
    columns: int
    rows: int
    first_block: NDArray[np.uint32]  # of each cell, and one past the last
    blocks: Floats


def _faces(arena: Arena) -> Floats:
    def ring(bounds: tuple[float, float, float, float], turn: int) -> list[tuple[float, ...]]:
        left, bottom, right, top = bounds
        x, y = (left + right) / 2, (bottom + top) / 2
        along_x, along_y = turn * (right - x), turn * (top - y)
        return [
            (x, bottom, along_x, 0),
            (right, y, 0, along_y),
            (x, top, -along_x, 0),
            (left, y, 0, -along_y),
        ]

    return np.array(
        ring(arena.rim.bounds, 1) + [face for wall in arena.walls for face in ring(wall.bounds, -1)]
    )


def face_grid(arena: Arena, reach: float) -> FaceGrid:
    """List, for each cell, the faces that look towards it from no more than `reach` away."""
    width, height = arena.size
    cell = max(reach / 5, math.sqrt(width * height / _MAX_CELLS))
    columns, rows = math.ceil(width / cell), math.ceil(height / cell)
    cell_xs = (np.arange(columns) + 0.5) * cell - width / 2
    cell_ys = (np.arange(rows) + 0.5) * cell - height / 2

    faces = _faces(arena)
    cells_of_face = []
    for x, y, half_x, half_y in faces.tolist():
        gap_x = np.maximum(np.abs(cell_xs - x) - abs(half_x) - cell / 2, 0)
        gap_y = np.maximum(np.abs(cell_ys - y) - abs(half_y) - cell / 2, 0)
        column, row = np.flatnonzero(gap_x <= reach), np.flatnonzero(gap_y <= reach)[:, None]
        in_front = (
            half_x * (cell_ys[row] - y) - half_y * (cell_xs[column] - x) >= -abs(half_x + half_y) * cell / 2
        )
        near = np.hypot(gap_x[column], gap_y[row]) <= reach
        cells_of_face.append((row * columns + column)[near & in_front])

    cells = np.concatenate(cells_of_face)
    order = np.argsort(cells, kind="stable")
    cells, members = cells[order], np.repeat(np.arange(len(faces)), [len(c) for c in cells_of_face])[order]
    counts = np.bincount(cells, minlength=columns * rows)
    first_block = np.concatenate([[0], np.cumsum(np.maximum(-(-counts // LANES), 1))])
    slots = np.tile(_NOWHERE, (first_block[-1] * LANES, 1))
    slots[first_block[cells] * LANES + np.arange(len(cells)) - (np.cumsum(counts) - counts)[cells]] = faces[
        members
    ]
    blocks = slots.reshape(-1, LANES, 4).transpose(0, 2, 1).ravel()
    return FaceGrid(-width / 2, -height / 2, 1 / cell, columns, rows, first_block.astype(np.uint32), blocks)


@jit_inline
def blocks_at(grid: FaceGrid, x: float, y: float) -> tuple[int, int]:
    """The range of blocks that hold the faces near a point."""
    column = min(max(int((x - grid.left) * grid.cells_per_metre), 0), grid.columns - 1)
    row = min(max(int((y - grid.bottom) * grid.cells_per_metre), 0), grid.rows - 1)
    cell = row * grid.columns + column
    return grid.first_block[np.uint64(cell)], grid.first_block[np.uint64(cell + 1)]


@jit_inline
def _face_in(grid: FaceGrid, block: int, lane: int) -> Segment:
    # Unsigned indices spare numba's check for negative ones, which would stop the vectoriser.
    at = block * BLOCK + lane
    return (
        grid.blocks[np.uint64(at)],
        grid.blocks[np.uint64(at + LANES)],
        grid.blocks[np.uint64(at + 2 * LANES)],
        grid.blocks[np.uint64(at + 3 * LANES)],
    )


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
def _bits(number: float) -> int:
    """Positive floats sort as their bits do, and LLVM vectorises a running maximum only for integers."""
    return np.float64(number).view(np.int64)  # type: ignore[return-value]


@jit_inline
def _number(bits: int) -> float:
    return np.int64(bits).view(np.float64)


@jit_inline
def _hit(face: Segment, cos: float, sin: float) -> float:
    """Ray cross half-face if the ray's line meets the face from the front, else 0."""
    x, y, half_x, half_y = face
    across = cos * half_y - sin * half_x
    return across if abs(cos * y - sin * x) <= across else 0.0


@jit_inline
def _side_hit(face: Segment, rays: Rays, side: float) -> float:
    return max(
        _hit(face, rays.side_ahead[0], side * rays.side_ahead[1]),
        _hit(face, rays.side[0], side * rays.side[1]),
        _hit(face, rays.side_behind[0], side * rays.side_behind[1]),
    )


@jit_inline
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
            face_x, face_y, half_x, half_y = _face_in(grid, block, lane)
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


@jit_inline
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
    first, last = blocks_at(grid, x, y)
    for block in range(first, last):
        # This branch-free pass rules out nearly every block.
        close = 0
        for lane in range(LANES):
            close += _squared_gap(_face_in(grid, block, lane), drive) <= radius * radius
        for lane in range(LANES if close else 0):
            face_x, face_y, half_x, half_y = _face_in(grid, block, lane)
            if half_y == 0.0:
                contact = _contact_with_face(x - face_x, y - face_y, cos, sin, abs(half_x), radius)
            else:
                contact = _contact_with_face(y - face_y, x - face_x, sin, cos, abs(half_y), radius)
            nearest = min(nearest, contact)
    return nearest if nearest <= length else CLEAR
