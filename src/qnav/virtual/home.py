"""How a set-up that was made by hand differs from its files. The seed draws each error's direction."""

import cmath
import math
import random
from typing import NamedTuple, Self

from qnav.task.arena import Arena
from qnav.task.shapes import Point, Wall

WALL_M = 0.010
MARKER_OFFSET_M, MARKER_SKEW_RAD, MARKER_HEIGHT_M = 0.008, math.radians(4), 0.020
CORNER_M = 0.015


class SetUpErrors(NamedTuple):
    """Offsets are x + iy, in metres. The defaults are a perfect set-up."""

    marker_offset: complex = 0j  # from the axle's middle: ahead, and to the left
    marker_skew: float = 0.0
    marker_height: float = 0.0
    corners: tuple[complex, ...] = (0j,) * 4
    rim: complex = 0j

    @classmethod
    def drawn(cls, seed: int) -> Self:
        """Every error at once, and each at its full size."""
        chance = random.Random(f"set-up {seed}")
        corners = [_any_way(CORNER_M, chance), 0j, 0j, 0j]
        chance.shuffle(corners)
        skew, height = (size * chance.choice((-1, 1)) for size in (MARKER_SKEW_RAD, MARKER_HEIGHT_M))
        return cls(_any_way(MARKER_OFFSET_M, chance), skew, height, tuple(corners), _wall_shift(chance))


def built_by_hand(arena: Arena, seed: int) -> Arena:
    """The arena with each wall out of place."""
    chance = random.Random(f"walls {seed}")
    walls = tuple(_shifted(wall, _wall_shift(chance)) for wall in arena.walls)
    return arena.model_copy(update={"walls": walls})


def _wall_shift(chance: random.Random) -> complex:
    """In both x and y, so that every face of a box is out by the whole error."""
    return WALL_M * complex(chance.choice((-1, 1)), chance.choice((-1, 1)))


def _any_way(metres: float, chance: random.Random) -> complex:
    return cmath.rect(metres, chance.uniform(0, math.tau))


def _shifted(wall: Wall, by: complex) -> Wall:
    def moved(*points: Point) -> tuple[Point, ...]:
        return tuple((x + by.real, y + by.imag) for x, y in points)

    if wall.center:
        return wall.model_copy(update={"center": moved(wall.center)[0]})
    holes = wall.holes and tuple(moved(*hole) for hole in wall.holes)
    return wall.model_copy(update={"points": moved(*wall.points or ()), "holes": holes})
