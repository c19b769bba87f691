"""Draws the arena over the camera's picture, where the rig says that it is."""

import functools

import cv2
import numpy as np
import shapely

from qnav.task.arena import Arena
from qnav.vision.arrays import Floats, Picture
from qnav.vision.chessboard import coverage
from qnav.vision.markers import find_markers
from qnav.vision.rig import Rig
from qnav.vision.view_collector import ViewCollector

Colour = tuple[int, int, int]  # blue, green, red

_WALL, _FOOT, _MARKER = (255, 220, 0), (178, 114, 0), (200, 60, 255)
_START, _GOAL = (0, 159, 230), (115, 220, 0)
_BARE, _TAKEN, _MOVING = (0, 94, 213), (115, 220, 0), (0, 200, 255)  # blue, green, red
_SUBPIXEL_BITS = 4


def in_colour(picture: Picture) -> Picture:
    """A copy to draw on."""
    return cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR) if picture.ndim == 2 else picture.copy()


def draw_path(
    canvas: Picture, rig: Rig, path: Floats, height: float, colour: Colour, word: str = "", weight: int = 1
) -> None:
    """A level line through points (x, y), with a word at its end."""
    pixels = rig.project(np.column_stack([path, np.full(len(path), height)]))
    _line(canvas, pixels, colour, weight)
    _label(canvas, word, pixels[-1], colour)


def draw_arena(picture: Picture, rig: Rig, arena: Arena, marks: bool = True) -> Picture:
    """A copy with the feet and tops of the walls, the axes and, if `marks`, the start and the goal."""
    canvas = in_colour(picture)

    trace = functools.partial(draw_path, canvas, rig)
    boundary = shapely.box(*arena.boundary.bounds)
    typed = [wall.shape() for wall in arena.walls if not wall.seen]
    for shapes, height, colour in (
        ([boundary, *typed], 0.0, _FOOT),
        ([boundary] * arena.rim + typed, arena.wall_height, _WALL),
        ([wall.shape() for wall in arena.walls if wall.seen], 0.0, _WALL),  # its top is within its outline
    ):
        for ring in shapely.get_rings(shapes):
            trace(_round(ring), height, colour)
    if marks:
        trace(_round(shapely.box(*arena.start.bounds).exterior), 0.0, _START, "start")
        angles, goal = np.linspace(0, 2 * np.pi, 49), arena.goal
        trace(goal.center + goal.radius * np.c_[np.cos(angles), np.sin(angles)], 0.0, _GOAL, "goal")
    for word, tip in zip("xy", np.eye(2) * min(arena.size) / 10, strict=True):
        trace(np.array([(0, 0), tip]), 0.0, (255, 255, 255), word)
    return canvas


def draw_markers(picture: Picture, over: Picture | None = None) -> Picture:
    """A copy of `over`, or of the picture, with each marker in the picture outlined and numbered."""
    canvas = in_colour(picture if over is None else over)
    for number, outline in find_markers(picture):
        _line(canvas, outline[[0, 1, 2, 3, 0]], _MARKER)
        _label(canvas, str(number), outline[outline[:, 0].argmax()], _MARKER)
    return canvas


def _round(ring: shapely.LinearRing) -> Floats:
    """In short pieces, since the lens bends straight lines."""
    corners = shapely.get_coordinates(ring)
    return np.linspace(corners[:-1], corners[1:], 16, axis=1).reshape(-1, 2)


def _line(canvas: Picture, pixels: Floats, colour: Colour, weight: int = 1) -> None:
    fixed = np.rint(np.clip(pixels, -1e5, 1e5) * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(
        canvas, [fixed], False, colour, weight * max(1, canvas.shape[1] // 900), cv2.LINE_AA, _SUBPIXEL_BITS
    )


def _label(canvas: Picture, word: str, pixel: Floats, colour: Colour) -> None:
    scale = canvas.shape[1] / 1_900
    x, y = np.clip(pixel + 8 * scale, -1e5, 1e5).astype(int).tolist()
    for ink, shift in ((0, 0, 0), 2), (colour, 0):
        cv2.putText(
            canvas, word, (x + shift, y + shift), cv2.FONT_HERSHEY_SIMPLEX, scale, ink, 2, cv2.LINE_AA
        )


def draw_coverage(picture: Picture, collector: ViewCollector) -> Picture:
    """Any size of the last frame, tinted where no view has been, with the board's corners marked."""
    canvas = in_colour(picture)
    height, width = canvas.shape[:2]
    cells = coverage(collector.views).astype(np.uint8)
    bare = cv2.resize(cells, (width, height), interpolation=cv2.INTER_NEAREST) == 0
    canvas[bare] = canvas[bare] // 2 + np.array(_BARE, np.uint8) // 2
    if collector.board:
        colour = _MOVING if collector.is_new(collector.board) else _TAKEN
        for x, y in np.rint(collector.board.corners * width / collector.board.size[0]).astype(int).tolist():
            cv2.circle(canvas, (x, y), 4, colour, cv2.FILLED, cv2.LINE_AA)
    return canvas
