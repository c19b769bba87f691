"""Where the markers go: one on the robot's back, and one outside each corner of the arena."""

import hashlib
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from qnav.task.arena import Arena, Length
from qnav.task.schema import Name, NonNegative, Number, Record, metres
from qnav.vision.arrays import Floats

ROBOT_ID = 0
CORNER_NAMES = {1: "bottom left", 2: "bottom right", 3: "top right", 4: "top left"}
CORNER_IDS = tuple(CORNER_NAMES)

MARKER_SIZE = 0.08
CORNER_OFFSET = 0.08
ROBOT_MARKER_HEIGHT = 0.10

_MarkerSize = Annotated[Number, Field(ge=0.01), metres(1.0)]
_Height = Annotated[NonNegative, metres(3.0)]


class Layout(Record):
    """Metres. A marker's size is the side of its black square; heights are from the floor."""

    arena: Name
    arena_size: tuple[Length, Length]
    walls_digest: str | None = None  # tells a corrected copy of an arena from the original
    marker_size: _MarkerSize
    corner_offset: Annotated[Number, Field(ge=-0.5), metres(1.0)]  # out from the rim, in x and in y
    corner_height: _Height
    robot_marker_size: _MarkerSize
    robot_marker_height: _Height

    @classmethod
    def for_arena(
        cls,
        arena: Arena,
        marker_size: float | None = None,
        corner_offset: float | None = None,
        corner_height: float | None = None,
        robot_marker_size: float | None = None,
        robot_marker_height: float | None = None,
    ) -> Self:
        """By default no marker is lower than the walls, so that none can hide behind them."""
        given = {
            "marker_size": marker_size,
            "corner_offset": corner_offset,
            "corner_height": corner_height,
            "robot_marker_size": robot_marker_size,
            "robot_marker_height": robot_marker_height,
        }
        chosen = {key: value for key, value in given.items() if value is not None}
        usual = cls(
            arena=arena.label,
            arena_size=arena.size,
            walls_digest=_walls_digest(arena),
            marker_size=MARKER_SIZE,
            corner_offset=CORNER_OFFSET,
            corner_height=arena.wall_height,
            robot_marker_size=MARKER_SIZE,
            robot_marker_height=max(ROBOT_MARKER_HEIGHT, arena.wall_height),
        )
        layout = cls.parse(dict(usual) | chosen, "The markers")
        size = layout.marker_size
        following = {"corner_offset": max(CORNER_OFFSET, size), "robot_marker_size": size}
        return layout.model_copy(update=following | chosen)

    def has_walls_of(self, arena: Arena) -> bool:
        return self.walls_digest in (None, _walls_digest(arena))

    @property
    def corner_centres(self) -> Floats:
        """The (x, y, z) of markers 1 to 4."""
        x, y = np.array(self.arena_size) / 2 + self.corner_offset
        z = self.corner_height
        return np.array([(-x, -y, z), (x, -y, z), (x, y, z), (-x, y, z)])


def _walls_digest(arena: Arena) -> str:
    millimetres = sorted([round(1_000 * side) for side in wall.bounds] for wall in arena.walls)
    return hashlib.sha256(repr(millimetres).encode()).hexdigest()[:12]
