"""What stands in a virtual room: its walls, its rim, and things that are put there during a run."""

from typing import Any, NamedTuple, Self

import shapely

from qnav.task.arena import Arena
from qnav.task.shapes import Box, Point
from qnav.virtual.sprites import Colour

CARDBOARD, _WALL = (0.1, 0.25, 0.5), (0.13, 0.1, 0.085)
_RIM_M = 0.02


class Thing(NamedTuple):
    """A prism that stands on the floor."""

    footprint: shapely.Polygon
    height: float = 0.1
    colour: Colour = CARDBOARD
    visible: bool = True  # to the camera
    echoes: bool = True

    @classmethod
    def box(cls, center: Point, size: Point, **others: Any) -> Self:
        return cls(shapely.box(*Box(center=center, size=size).bounds), **others)


def walls_of(arena: Arena) -> list[Thing]:
    """Without the rim."""
    return [Thing(wall.shape(), arena.wall_height, _WALL) for wall in arena.walls]


def rim_of(arena: Arena, shift: complex = 0j) -> list[Thing]:
    """None or one. `shift` is x + iy."""
    floor = Thing.box((shift.real, shift.imag), arena.size).footprint
    return [Thing(floor.buffer(_RIM_M, join_style="mitre") - floor, arena.wall_height, _WALL)] * arena.rim
