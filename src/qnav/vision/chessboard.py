"""Finds the chessboard, and tells how much of the picture a set of views covers."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from qnav.vision.arrays import Flags, Floats, Picture, Size, grey, shrunk, size_of, unshrunk

COLUMNS, ROWS = 9, 6  # inner corners
SQUARE_M = 0.025
_SEARCH_WIDTHS_PX = (1_000, 2_000)  # the quick search first
_FLAGS = cv2.CALIB_CB_ADAPTIVE_THRESH | cv2.CALIB_CB_NORMALIZE_IMAGE | cv2.CALIB_CB_FAST_CHECK
_CONVERGED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 0.001)
_REGIONS = (
    ("top left", "top", "top right"),
    ("left", "middle", "right"),
    ("bottom left", "bottom", "bottom right"),
)
_GRID_COLUMNS, _GRID_ROWS = 9, 6


class BoardView(NamedTuple):
    """The board as one picture shows it."""

    name: str
    size: Size
    corners: Floats  # (54, 2) pixels, row by row

    def distance(self, other: "BoardView") -> float:
        """How far the corners are from another view's, on average, as a share of the picture's width."""
        return float(np.linalg.norm(self.corners - other.corners, axis=1).mean()) / max(self.size)


def board_points() -> NDArray[np.float32]:
    """The inner corners on the board. Their scale does not affect the lens."""
    points = [(column, row, 0) for row in range(ROWS) for column in range(COLUMNS)]
    return np.array(points, np.float32) * SQUARE_M


def find_board(name: str, picture: Picture) -> BoardView | None:
    """None unless the whole board is seen."""
    shade = grey(picture)
    for shrink in dict.fromkeys(max(1, round(max(shade.shape) / width)) for width in _SEARCH_WIDTHS_PX):
        if min(shade.shape) < 4 * COLUMNS * shrink:
            return None
        found, corners = cv2.findChessboardCorners(shrunk(shade, shrink), (COLUMNS, ROWS), flags=_FLAGS)
        if found:
            grid = unshrunk(corners.reshape(ROWS, COLUMNS, 2), shrink)
            return BoardView(name, size_of(shade), _refined(shade, _dark_square_first(shade, grid)))
    return None


def _dark_square_first(shade: Picture, grid: Picture) -> Picture:
    """Number the corners from the same end in every view, so that a bend in the board can be fitted."""
    centres = np.rint((grid[:-1, :-1] + grid[1:, 1:]) / 2).astype(int)
    squares = shade[centres[..., 1], centres[..., 0]]
    return grid if squares[::2, ::2].mean() < squares[::2, 1::2].mean() else grid[::-1, ::-1]


def _refined(shade: Picture, grid: Picture) -> Floats:
    """A window that reached the next corner would be pulled by it, so its size follows the squares'."""
    spacing = min(np.linalg.norm(np.diff(grid, axis=axis), axis=2).min() for axis in (0, 1))
    half = int(np.clip(0.35 * spacing, 2, max(shade.shape) / 100))
    corners = np.ascontiguousarray(grid.reshape(-1, 1, 2), np.float32)
    return np.asarray(cv2.cornerSubPix(shade, corners, (half, half), (-1, -1), _CONVERGED), float).reshape(
        -1, 2
    )


def coverage(views: Sequence[BoardView]) -> Flags:
    """A coarse grid over the picture, true where some view has a corner."""
    covered = np.zeros((_GRID_ROWS, _GRID_COLUMNS), bool)
    for view in views:
        cells = (view.corners / view.size * (_GRID_COLUMNS, _GRID_ROWS)).astype(int)
        columns, rows = np.clip(cells, 0, (_GRID_COLUMNS - 1, _GRID_ROWS - 1)).T
        covered[rows, columns] = True
    return covered


def region_shares(covered: Flags) -> Floats:
    """How much of each ninth of the picture is covered."""
    return np.asarray(covered.reshape(3, _GRID_ROWS // 3, 3, _GRID_COLUMNS // 3).mean(axis=(1, 3)))


def bare_regions(covered: Flags) -> list[str]:
    """The names of the parts of the picture that need more views."""
    return [_REGIONS[row][column] for row, column in np.argwhere(region_shares(covered) < 0.5)]
