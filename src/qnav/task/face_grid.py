"""Lists the wall faces and discs near each place, so a step costs the same with any number of walls."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qnav.common.jit import jit_inline
from qnav.task.arena import Arena
from qnav.task.shapes import Wall
from qnav.task.state import Floats, Ints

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
    first_disc: NDArray[np.uint32]  # likewise, but empty if the arena has no discs
    discs: Floats  # x, y and radius, one disc after another


@functools.lru_cache(maxsize=4)
def sides_of(walls: tuple[Wall, ...]) -> tuple[Floats, Floats, Ints]:
    """Where each straight side begins and ends, with open floor on its left, and which side follows it."""
    rings = [(ring, number > 0) for wall in walls for number, ring in enumerate(wall.rings)]
    counts = np.array([len(ring) for ring, _ in rings], int)
    corners, first = (
        np.concatenate([np.empty((0, 2)), *(ring for ring, _ in rings)]),
        np.cumsum(counts) - counts,
    )
    ring, place = np.repeat(np.arange(len(rings)), counts), _places_within(counts)
    following, before = (first[ring] + (place + step) % counts[ring] for step in (1, -1))
    (x, y), (next_x, next_y) = corners.T, corners[following].T
    anticlockwise = np.bincount(ring, x * next_y - y * next_x, len(rings)) > 0
    following = np.where((anticlockwise == [is_hole for _, is_hole in rings])[ring], following, before)
    return corners, corners[following], following


def _faces(arena: Arena, with_boundary: bool) -> Floats:
    starts, ends, _ = sides_of(arena.walls)
    if with_boundary:
        corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * arena.size / 2
        starts, ends = np.concatenate([corners, starts]), np.concatenate([np.roll(corners, -1, axis=0), ends])
    middles = (starts + ends) / 2
    return np.hstack([middles, ends - middles])


def face_grid(arena: Arena, reach: float, seen: bool = False) -> FaceGrid:
    """List, for each cell, the faces that look towards it from no more than `reach` away, and the discs.

    A boundary without a rim stops the robot but is not `seen`.
    """
    size = np.array(arena.size)
    cell = max(reach / 5, math.sqrt(size.prod() / _MAX_CELLS))
    columns, rows = np.ceil(size / cell).astype(int).tolist()

    def near(items: Floats, halves: Floats) -> tuple[Ints, Ints, Floats]:
        """Each pair of an item and a cell within reach of its bounding box, and the way to that cell."""
        middles = items[:, :2] + size / 2
        low, high = (
            np.clip((middles + sign * (halves + reach)) // cell, 0, (columns - 1, rows - 1)).astype(int)
            for sign in (-1, 1)
        )
        across, counts = (high - low + 1)[:, 0], (high - low + 1).prod(axis=1)
        item = np.repeat(np.arange(len(items)), counts)
        row, column = np.divmod(_places_within(counts), across[item])
        column, row = column + low[item, 0], row + low[item, 1]
        way = (np.stack([column, row], axis=1) + 0.5) * cell - middles[item]
        within = np.hypot(*np.maximum(np.abs(way) - halves[item] - cell / 2, 0).T) <= reach
        return item[within], (row * columns + column)[within], way[within]

    faces = _faces(arena, arena.rim or not seen)
    face, cells, way = near(faces, np.abs(faces[:, 2:]))
    half_x, half_y = faces[face, 2:].T
    aside, slack = half_x * way[:, 1] - half_y * way[:, 0], (np.abs(half_x) + np.abs(half_y)) * cell / 2
    facing = (aside >= -slack) & (aside <= slack + reach * np.hypot(half_x, half_y))
    face, counts = _by_cell(face[facing], cells[facing], columns * rows)
    block_counts = np.maximum(-(-counts // LANES), 1)
    first_block = np.concatenate([[0], np.cumsum(block_counts)])
    slots = np.tile(_NOWHERE, (first_block[-1] * LANES, 1))
    slots[np.repeat(first_block[:-1], counts) * LANES + _places_within(counts)] = faces[face]
    blocks = slots.reshape(-1, LANES, 4).transpose(0, 2, 1).ravel()

    discs = np.reshape([(*wall.middle, wall.radius) for wall in arena.walls if wall.radius], (-1, 3))
    disc, counts = _by_cell(*near(discs, discs[:, [2, 2]])[:2], columns * rows)
    first_disc = np.concatenate([[0], np.cumsum(counts)] if len(discs) else [[]]).astype(np.uint32)
    layout = -arena.size[0] / 2, -arena.size[1] / 2, 1 / cell, columns, rows
    return FaceGrid(*layout, first_block.astype(np.uint32), blocks, first_disc, discs[disc].ravel())


def _places_within(counts: Ints) -> Ints:
    """0 up to each count, one run after another."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def _by_cell(items: Ints, cells: Ints, cell_count: int) -> tuple[Ints, Ints]:
    """The items in the order of their cells, and how many each cell has."""
    return items[np.argsort(cells, kind="stable")], np.bincount(cells, minlength=cell_count)


@jit_inline
def cell_at(grid: FaceGrid, x: float, y: float) -> int:
    """The cell that holds a point, or the nearest one."""
    column = min(max(int((x - grid.left) * grid.cells_per_metre), 0), grid.columns - 1)
    row = min(max(int((y - grid.bottom) * grid.cells_per_metre), 0), grid.rows - 1)
    return row * grid.columns + column


@jit_inline
def listed(firsts: NDArray[np.uint32], cell: int) -> tuple[int, int]:
    """The range of blocks, or of discs, that a cell lists."""
    return firsts[np.uint64(cell)], firsts[np.uint64(cell + 1)]


@jit_inline
def face_in(grid: FaceGrid, block: int, lane: int) -> Segment:
    """One of a block's faces."""
    # Unsigned indices spare numba's check for negative ones, which would stop the vectoriser.
    at = block * BLOCK + lane
    return (
        grid.blocks[np.uint64(at)],
        grid.blocks[np.uint64(at + LANES)],
        grid.blocks[np.uint64(at + 2 * LANES)],
        grid.blocks[np.uint64(at + 3 * LANES)],
    )
