"""Micromouse mazes and Moving AI grids, which are drawn in text."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from qnav.common.errors import QnavError
from qnav.maps.occupancy import OccupancyGrid
from qnav.maps.source import MapFrame, SourceMap, check_size
from qnav.task.arena import MAX_WALLS
from qnav.task.shapes import Point, Wall
from qnav.task.state import Flags

MAZE_CELL_M = 0.18
_WALL_SHARE = 0.012 / MAZE_CELL_M
_MAZE_HEIGHT_M = 0.05
_PASSABLE, _BLOCKED = ".GS", "@OTW"

Lines = list[tuple[int, str]]  # those that are not blank, each with its number


def lines_of(text: str) -> Lines:
    """Without the indent that they share, and the spaces at their ends."""
    lines = textwrap.dedent(text).splitlines()
    return [(number, line.rstrip()) for number, line in enumerate(lines, 1) if line.strip()]


def is_moving_ai(lines: Lines) -> bool:
    """By its header."""
    return any(line.lower() == "map" for _, line in lines[:6])


def is_maze(lines: Lines) -> bool:
    """By its top wall."""
    return bool(lines and re.match(r"[o+](---|   )[o+]", lines[0][1]))


def read_moving_ai(path: Path, lines: Lines, cell: float) -> OccupancyGrid:
    """Ground and swamp are free. Trees, water and what is out of bounds are not."""
    first = 1 + [line.lower() for _, line in lines].index("map")
    stated = dict(
        re.findall(r"(height|width)\s+(\d{1,9})", " ".join(line.lower() for _, line in lines[:first]))
    )
    if len(stated) < 2 or int(stated["height"]) != len(rows := lines[first:]) or not rows:
        raise QnavError(
            f"{path} has {len(lines) - first} rows, but its header gives the height as "
            f"{stated.get('height')} and the width as {stated.get('width')}. Correct the header, or copy the "
            "file again."
        )
    _check_rows(
        path, rows, int(stated["width"]), [f"[{_PASSABLE}{_BLOCKED}]*"], f"only {_PASSABLE}{_BLOCKED}"
    )
    return OccupancyGrid(np.isin(_letters(rows), list(_PASSABLE.encode())), cell)


def read_maze(path: Path, lines: Lines, cell: float) -> SourceMap:
    """The origin is the middle of the bottom left post. The outer walls become the rim."""
    patterns = ["([o+](---|   ))*[o+]?", "([| ] [ SG] )*[| ]?"]
    _check_rows(
        path, lines, len(lines[0][1]), patterns, "posts o, walls --- and |, and S or G in a cell's middle"
    )
    if len(lines) % 2 == 0 or len(lines) < 3 or len(lines[0][1]) % 4 != 1:
        raise QnavError(f"{path} does not end with a row of posts, or has none on its right. Copy it again.")
    letters, thickness = _letters(lines)[::-1], _WALL_SHARE * cell
    across, upright = letters[::2, 2::4] == ord("-"), letters[1::2, ::4] == ord("|")
    rows, columns = len(upright), across.shape[1]
    size = columns * cell - thickness, rows * cell - thickness
    check_size(size)
    if rows * columns > 5 * MAX_WALLS:
        raise QnavError(
            f"{path} has {rows * columns:,} cells, over the limit of {5 * MAX_WALLS:,}. Use a smaller maze."
        )

    boxes: list[tuple[Point, Point]] = [
        ((middle, row + 1), (length, 0)) for row, middle, length in _runs(across[1:-1])
    ]
    boxes += [((column + 1, middle), (0, length)) for column, middle, length in _runs(upright.T[1:-1])]
    bare = ~(across[1:-1, :-1] | across[1:-1, 1:] | upright[:-1, 1:-1] | upright[1:, 1:-1])
    boxes += [((column + 1, row + 1), (0, 0)) for row, column in np.argwhere(bare).tolist()]
    walls = [
        Wall.model_construct(
            center=(x * cell, y * cell), size=(width * cell + thickness, height * cell + thickness)
        )
        for (x, y), (width, height) in boxes
    ]
    maze = SourceMap(
        MapFrame(columns * cell / 2, rows * cell / 2), size, walls, settings={"wall_height": _MAZE_HEIGHT_M}
    )
    if not (across[[0, -1]].all() and upright[:, [0, -1]].all()):
        maze.notes.append("Left out: the gaps in the outer wall.")
    starts, goals = (np.argwhere(ord(mark) == letters[1::2, 2::4].T) * cell for mark in "SG")
    if len(starts):
        maze.start = tuple((starts[0] + cell / 2).tolist())
    if len(goals):
        cells = shapely.union_all(shapely.box(*goals.T, *(goals + cell * 1.000001).T))
        circle = shapely.maximum_inscribed_circle(cells, cell / 10_000)
        maze.goal = tuple(np.round(circle.coords[0], 4).tolist())
        maze.goal_radius = round(circle.length - thickness / 2, 3)
    return maze


def _check_rows(path: Path, rows: Lines, width: int, patterns: list[str], allowed: str) -> None:
    """The rows take the patterns in turn."""
    for index, (number, row) in enumerate(rows):
        if len(row) != width:
            raise QnavError(
                f"{path} has ragged rows: line {number} is {len(row)} characters long, and not {width}. "
                "Correct that line."
            )
        if not re.fullmatch(patterns[index % len(patterns)], row):
            raise QnavError(f"{path}: line {number}, {row[:70]!r}, may hold {allowed}. Correct that line.")


def _letters(rows: Lines) -> NDArray[np.uint8]:
    return np.frombuffer("".join(row for _, row in rows).encode(), np.uint8).reshape(len(rows), -1)


def _runs(walls: Flags) -> Iterator[tuple[int, float, int]]:
    """Each unbroken wall's row, middle and length, in cells."""
    changes = np.diff(np.pad(walls, ((0, 0), (1, 1))).astype(int))
    for (row, first), (_, last) in zip(*(np.argwhere(changes == it).tolist() for it in (1, -1)), strict=True):
        yield row, (first + last) / 2, last - first
