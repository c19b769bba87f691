"""rig.json: where the markers go, where the camera hangs, and the way from pixels to the arena and back."""

import hashlib
from typing import Annotated, Any, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from qnav.common.schema import JsonRecord, Name, NonNegative, Number, Record, metres
from qnav.task.arena import Arena
from qnav.task.shapes import Box, Length, Wall
from qnav.vision.arrays import Floats
from qnav.vision.lens import Lens, Matrix, Vector

ROBOT_ID = 0
CORNER_NAMES = {1: "bottom left", 2: "bottom right", 3: "top right", 4: "top left"}
CORNER_IDS = tuple(CORNER_NAMES)

MARKER_SIZE = 0.08
CORNER_OFFSET = 0.08
ROBOT_MARKER_HEIGHT = 0.10

_MarkerSize = Annotated[Number, Field(ge=0.01), metres(1.0)]
_Height = Annotated[NonNegative, metres(3.0)]
FORMAT = 1

_Point = tuple[Number, Number]
_Outline = tuple[_Point, _Point, _Point, _Point]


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
    def numbers(wall: Wall) -> list[float]:
        if wall.size and not wall.angle:
            return list(Box(center=wall.middle, size=wall.size).bounds)
        return [*wall.middle, wall.radius] if wall.radius else np.concatenate(wall.rings).ravel().tolist()

    typed = [wall for wall in arena.walls if not wall.seen]  # the others come after the calibration
    millimetres = sorted([round(1_000 * number) for number in numbers(wall)] for wall in typed)
    return hashlib.sha256(repr(millimetres).encode()).hexdigest()[:12]


class Viewpoint(JsonRecord):
    """A camera in the arena's frame: metres, the origin on the floor at the centre, z up."""

    lens: Lens
    rotation: Matrix  # from the arena's axes to the camera's
    position: Vector

    @classmethod
    def solve(cls, lens: Lens, points: Floats, rays: Floats) -> "Viewpoint":
        """The camera that best sees three or more `points` along `rays`."""
        flat, pinhole = np.ascontiguousarray(rays[:, :2]), (np.eye(3), np.zeros(4))
        _, turn, shift = cv2.solvePnP(points, flat, *pinhole, flags=cv2.SOLVEPNP_SQPNP)
        converged = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-12)
        turn, shift = cv2.solvePnPRefineLM(points, flat, *pinhole, turn, shift, converged)
        rotation = np.asarray(cv2.Rodrigues(turn)[0], float)
        position = -rotation.T @ shift.ravel()
        return Viewpoint(lens=lens, rotation=rotation.tolist(), position=position.tolist())

    @property
    def tilt(self) -> float:
        """Radians from straight down."""
        return float(np.arccos(np.clip(-self.rotation[2][2], -1, 1)))

    def project(self, points: ArrayLike) -> Floats:
        """The pixels (..., 2) at which points (..., 3) appear."""
        offsets = np.asarray(points, float) - self.position
        pixels = self.lens.pixels(offsets.reshape(-1, 3) @ np.array(self.rotation).T)
        return pixels.reshape(*offsets.shape[:-1], 2)

    def locate(self, pixels: ArrayLike, height: float) -> Floats:
        """The (x, y) at which the rays through pixels (..., 2) cut the level plane at `height`."""
        pixels = np.asarray(pixels, float)
        rays = self.lens.rays(pixels) @ np.array(self.rotation)
        x, y, z = self.position
        return np.reshape((x, y) + rays[:, :2] * ((height - z) / rays[:, 2:]), pixels.shape)


class Rig(Viewpoint):
    """A calibrated camera over an arena. It is all that the tracker needs."""

    made_by = "qnav calibrate arena"

    format: int = FORMAT
    layout: Layout
    # As seen, not as planned: then any three markers put a knocked camera back in the same frame.
    corner_outlines: tuple[_Outline, _Outline, _Outline, _Outline]
    doubt: Annotated[NonNegative, metres(1.0)] | None = (
        None  # what is left, if a misplaced one was allowed for
    )

    @model_validator(mode="before")
    @classmethod
    def _is_this_format(cls, data: Any) -> Any:
        if isinstance(data, dict) and "camera_matrix" in data:
            raise ValueError("this is a camera's file, not a rig's")
        if isinstance(data, dict) and data.get("format", FORMAT) != FORMAT:
            raise ValueError(f"it has format {data['format']!r:.20}, and this qnav reads format {FORMAT}")
        return data

    @model_validator(mode="after")
    def _looks_down_on_the_markers(self) -> Self:
        rotation = np.array(self.rotation)
        if not np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-3) or np.linalg.det(rotation) < 0:
            raise ValueError("'rotation' is not a rotation matrix")
        highest = max(self.layout.corner_height, self.layout.robot_marker_height)
        if self.position[2] <= highest or self.tilt >= np.pi / 2:
            raise ValueError(f"the camera does not look down on a marker {highest:g} m high")
        return self

    @property
    def corner_points(self) -> Floats:
        """The corners (4, 4, 3) of markers 1 to 4."""
        return np.dstack([self.corner_outlines, np.full((4, 4), self.layout.corner_height)])

    @property
    def misplacements(self) -> Floats:
        """Metres between each corner marker and its planned place."""
        offsets = np.mean(self.corner_outlines, axis=1) - self.layout.corner_centres[:, :2]
        return np.asarray(np.linalg.norm(offsets, axis=1))

    @property
    def misfit(self) -> float:
        return float(self.misplacements.max())

    @property
    def pose_error(self) -> float:
        """How many metres out the corner markers may put a pose."""
        return self.misfit if self.doubt is None else self.doubt

    def seen_from(self, viewpoint: Viewpoint) -> Self:
        return self.model_copy(update=dict(viewpoint))
