"""A grid that lists the wall faces near each place, so a step costs the same however many walls there are."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qnav.jit import rule
from qnav.task.arena import Arena
from qnav.task.state import Floats

Segment = tuple[float, float, float, float]  # centre x, centre y, and half its vector

LANES = 4  # faces to a block: the numbers that one vector instruction handles
BLOCK = 4 * LANES
_NOWHERE = (1e6, 0.0, 0.0, 1.0)  # fills a cell's last block
_MAX_CELLS = 40_000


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


@rule
def blocks_at(grid: FaceGrid, x: float, y: float) -> tuple[int, int]:
    """The range of blocks that hold the faces near a point."""
    column = min(max(int((x - grid.left) * grid.cells_per_metre), 0), grid.columns - 1)
    row = min(max(int((y - grid.bottom) * grid.cells_per_metre), 0), grid.rows - 1)
    cell = row * grid.columns + column
    return grid.first_block[np.uint64(cell)], grid.first_block[np.uint64(cell + 1)]


@rule
def face_in(grid: FaceGrid, block: int, lane: int) -> Segment:
    # Unsigned indices spare numba's check for negative ones, which would stop the vectoriser.
    at = block * BLOCK + lane
    return (
        grid.blocks[np.uint64(at)],
        grid.blocks[np.uint64(at + LANES)],
        grid.blocks[np.uint64(at + 2 * LANES)],
        grid.blocks[np.uint64(at + 3 * LANES)],
    )
