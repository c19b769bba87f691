"""The flat things in a rendered room. Colours are shares of the light reflected: blue, green, red."""

import math
from typing import NamedTuple

import cv2
import numpy as np
import shapely

from qnav.task.arena import Arena
from qnav.vision.arrays import Floats, Picture
from qnav.vision.chessboard import COLUMNS, ROWS, SQUARE_M
from qnav.vision.markers import marker_cells

PAPER, INK = 0.85, 0.035
Colour = tuple[float, float, float]


class Sprite(NamedTuple):
    """Seen from above, with +x to the right and +y up, and centred on its origin."""

    texels: Picture  # float: colour times opacity, then opacity
    texel_m: float

    @property
    def reach(self) -> float:
        return math.hypot(*self.texels.shape[:2]) * self.texel_m / 2

    def to_texels(self, x: float = 0.0, y: float = 0.0, angle: float = 0.0) -> Floats:
        """The 3 x 3 map from metres to texels, for the sprite at this place."""
        rows, columns = self.texels.shape[:2]
        cos, sin = math.cos(angle) / self.texel_m, math.sin(angle) / self.texel_m
        return np.array(
            [
                [cos, sin, (columns - 1) / 2 - cos * x - sin * y],
                [sin, -cos, (rows - 1) / 2 - sin * x + cos * y],
                [0, 0, 1],
            ]
        )

    def softened(self, pixel_m: float) -> "Sprite":
        """Averaged over a pixel of this size, so that sampling it gives smooth edges."""
        sigma = max(0.4 * pixel_m / self.texel_m, 0.5)
        padded = cv2.copyMakeBorder(self.texels, *[math.ceil(3 * sigma)] * 4, cv2.BORDER_CONSTANT)  # type: ignore[call-overload]
        return Sprite(cv2.GaussianBlur(padded, (0, 0), sigma), self.texel_m)


def lay_over(under: Picture, over: Picture) -> Picture:
    """Both have opacity as their fourth channel."""
    clear = 1 - cv2.extractChannel(over, 3)
    return cv2.add(cv2.multiply(under, cv2.merge([clear] * 4)), over)


def _print(white: Picture, cell_m: float, texels_per_cell: int) -> Sprite:
    """Cells of ink and paper, with a margin of one cell."""
    cells = np.where(np.pad(white, 1, constant_values=True), PAPER, INK).astype(np.float32)
    shades = cells.repeat(texels_per_cell, axis=0).repeat(texels_per_cell, axis=1)
    return Sprite(cv2.merge([shades, shades, shades, np.ones_like(shades)]), cell_m / texels_per_cell)


def marker_card(marker_id: int, size: float) -> Sprite:
    """Its top edge is to +y."""
    cells = marker_cells(marker_id)
    return _print(cells > 0, size / len(cells), 16)


def chessboard() -> Sprite:
    """The printed calibration board."""
    return _print(np.indices((ROWS + 1, COLUMNS + 1)).sum(axis=0) % 2 == 1, SQUARE_M, 48)


def disc(radius: float, colour: Colour, opacity: float = 1.0) -> Sprite:
    """200 texels across."""
    texels = np.zeros((201, 201, 4), np.float32)
    cv2.circle(texels, (100, 100), 100, [opacity * part for part in (*colour, 1.0)], cv2.FILLED)
    return Sprite(texels, radius / 100)


def underside(radius: float) -> Sprite:
    """The shadow under the robot."""
    return disc(radius, (0.01, 0.01, 0.01), 0.75)


def hand(radius: float) -> Sprite:
    """What covers the robot's marker."""
    return disc(radius, (0.22, 0.33, 0.6))


def chassis(radius: float) -> Sprite:
    """A blue deck with two wheels, and a sonar to +y."""
    sprite = disc(radius, (0.5, 0.2, 0.02))
    parts = [
        ((12, 65), (32, 135), (0.02, 0.02, 0.02)),
        ((168, 65), (188, 135), (0.02, 0.02, 0.02)),
        ((72, 5), (128, 22), (0.02, 0.42, 0.85)),
    ]
    for corner, opposite, colour in parts:
        cv2.rectangle(sprite.texels, corner, opposite, (*colour, 1.0), cv2.FILLED)
    return sprite


def floorboards(random: np.random.Generator) -> Sprite:
    """Twenty planks of 14 cm."""
    side = 1_000
    grain = cv2.resize(random.normal(1, 0.05, (250, 12)), (side, side), interpolation=cv2.INTER_CUBIC)
    planks = random.normal(1, 0.06, 20).repeat(side // 20)
    colours = (grain * planks[:, None])[..., None] * (0.2, 0.32, 0.46)
    return Sprite(np.dstack([colours, np.ones((side, side))]).astype(np.float32), 20 * 0.14 / side)


def mat(arena: Arena, shaded: list[shapely.Polygon]) -> Sprite:
    """The arena's pale floor, with the start, the goal, and shade along the outlines of `shaded`."""
    texel_m = max(arena.size) / 800
    columns, rows = (math.ceil(side / texel_m) for side in arena.size)
    sprite = Sprite(np.full((rows, columns, 4), (0.68, 0.73, 0.75, 1.0), np.float32), texel_m)

    def texel(x: float, y: float) -> list[int]:
        return [round(part) for part in (sprite.to_texels() @ (x, y, 1))[:2]]

    start, goal = arena.start.bounds, arena.goal
    cv2.rectangle(sprite.texels, texel(*start[:2]), texel(*start[2:]), (0.2, 0.5, 0.8, 1.0), cv2.FILLED)
    cv2.circle(
        sprite.texels, texel(*goal.center), round(goal.radius / texel_m), (0.3, 0.55, 0.18, 1.0), cv2.FILLED
    )
    lit = np.ones((rows, columns), np.float32)
    for ring in shapely.get_rings(np.array(shaded, object)):
        outline = np.array([texel(x, y) for x, y in ring.coords], np.int32)
        cv2.polylines(lit, [outline], True, 0.55, math.ceil(0.015 / texel_m))
    sprite.texels[..., :3] *= cv2.GaussianBlur(lit, (0, 0), 0.015 / texel_m)[..., None]
    return sprite
