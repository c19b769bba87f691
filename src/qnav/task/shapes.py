"""The shapes that an arena's file is made of: boxes, discs and polygons."""

import math
from typing import Annotated, Self

import numpy as np
import shapely
from numpy.typing import NDArray
from pydantic import Field, StrictBool, model_validator

from qnav.common.schema import NonNegative, Number, Positive, Record, metres, radians

MAX_SIDE_M = 25.0

Coordinate = Annotated[Number, metres(MAX_SIDE_M)]
Length = Annotated[Positive, metres(MAX_SIDE_M)]
Extent = Annotated[NonNegative, metres(MAX_SIDE_M)]
Point = tuple[float, float]
Position = tuple[Coordinate, Coordinate]

ARC_SEGMENTS = 16  # to a quarter circle, which is then within 0.12% of its radius
_DISC_ERROR_M = 0.0002  # at most, where a disc is made a polygon
_KEYS = {"center", "size"}, {"center", "size", "angle"}, {"center", "radius"}, {"points"}, {"points", "holes"}


class Box(Record):
    """A rectangle along the axes."""

    center: Position
    size: tuple[Extent, Extent]

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """Left, bottom, right, top."""
        (x, y), (width, height) = self.center, self.size
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2


class Wall(Record):
    """A box, a disc or a polygon that the robot sees and cannot pass. The keys that it has say which."""

    center: Position | None = None
    size: tuple[Length, Length] | None = None
    angle: Annotated[Number, radians(6.3), Field(exclude_if=lambda angle: not angle)] = 0.0
    radius: Length | None = None
    points: tuple[Position, ...] | None = None
    holes: tuple[tuple[Position, ...], ...] | None = None
    # The camera found it, so the live map may clear it when the camera sees bare floor there.
    seen: Annotated[StrictBool, Field(exclude_if=lambda seen: not seen)] = False

    @model_validator(mode="after")
    def _is_one_shape(self) -> Self:
        if (keys := {key for key, value in self if value} - {"seen"}) not in _KEYS:
            raise ValueError(
                f"it has {' and '.join(sorted(keys)) or 'no keys'}. A box has center, size and perhaps "
                "angle; a disc has center and radius; a polygon has points and perhaps holes"
            )
        if self.points:
            if min(len(set(ring)) for ring in (self.points, *(self.holes or ()))) < 3:
                raise ValueError("a polygon and each of its holes need at least three different points")
            if not (polygon := self.shape()).is_valid:
                cause, _, place = shapely.is_valid_reason(polygon).rstrip("]").partition("[")
                where = ", ".join(f"{float(number):.4g}" for number in place.split())
                crossing = "intersection" in cause.lower()
                problem = "crosses or touches itself" if crossing else "has a misplaced hole"
                raise ValueError(
                    f"the polygon {problem} at [{where}]. List its points in order round its outline, "
                    "and keep each hole inside it and apart from the others"
                )
        return self

    @classmethod
    def of_polygon(cls, polygon: shapely.Polygon) -> Self:
        """Unchecked."""
        outline, *holes = (tuple(ring.coords[:-1]) for ring in shapely.get_rings(polygon))
        return cls.model_construct(points=outline, holes=tuple(holes))

    @property
    def rings(self) -> list[NDArray[np.float64]]:
        """The corners of its outline and then of each hole, without repeats. A disc has none."""
        if self.center and self.size:
            corners = np.array([(1, -1), (1, 1), (-1, 1), (-1, -1)]) * self.size / 2
            cos, sin = math.cos(self.angle), math.sin(self.angle)
            return [self.center + corners @ [[cos, sin], [-sin, cos]]]
        rings = [np.array(ring) for ring in (self.points, *(self.holes or ())) if ring]
        return [ring[(ring != np.roll(ring, 1, axis=0)).any(axis=1)] for ring in rings]

    def shape(self, grown: float = 0.0) -> shapely.Polygon:
        """Its footprint, or all that is within `grown` of that. A disc's polygon lies just outside it."""
        if not self.radius:
            outline, *holes = self.rings
            polygon = shapely.Polygon(outline, holes)
            return polygon.buffer(grown, quad_segs=ARC_SEGMENTS) if grown else polygon
        radius = self.radius + grown
        quarter = math.ceil(math.pi / 4 / math.acos(radius / (radius + _DISC_ERROR_M)))
        return shapely.Point(self.center).buffer(radius / math.cos(math.pi / 4 / quarter), quad_segs=quarter)

    @property
    def middle(self) -> Point:
        """A point within it, by which people can find it."""
        x, y = self.center or np.round(self.shape().point_on_surface().coords[0], 3).tolist()
        return x, y

    @property
    def corners(self) -> int:
        return sum(map(len, (self.points, *(self.holes or ())))) if self.points else 4
