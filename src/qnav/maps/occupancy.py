"""From a grid of free and blocked cells to the outlines of walls."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from scipy import ndimage

from qnav.common.errors import QnavError
from qnav.maps.polygons import polygon_of, simplified
from qnav.maps.source import MapFrame, SourceMap, check_size
from qnav.task.shapes import Point, Wall
from qnav.task.state import Flags, Floats, Ints

_SMOOTHING_CELLS = 0.75  # enough to fill the steps of a diagonal, and too little to fill a cell


class OccupancyGrid(NamedTuple):
    """Row 0 is the top one, as in a picture."""

    free: Flags
    cell: float  # metres
    origin: MapFrame = MapFrame(0.0, 0.0)  # of the bottom left corner
    picture: Path | None = None

    def outlined(self, start: Point | None, goal: Point | None, most_filled: float) -> SourceMap:
        """The free area of the start, or else the largest. No wall grows by over `most_filled` metres."""
        areas, count = ndimage.label(self.free[::-1])
        if not count:
            raise QnavError("The map has no free floor. Free floor is white, unless a ROS map sets negate.")
        sizes = np.bincount(areas.ravel())[1:]
        marked = [self._area_at(areas, *mark) for mark in (("start", start), ("goal", goal)) if mark[1]]
        if len(set(marked)) > 1:
            raise QnavError("Walls cut the goal off from the start. Give another --start or --goal.")
        rows, columns = ndimage.find_objects(
            chosen := (areas == (marked or [_likeliest_floor(areas, sizes)])[0]).view(np.uint8)
        )[0]
        free = chosen[rows, columns].astype(bool)
        size = free.shape[1] * self.cell, free.shape[0] * self.cell
        check_size(size)

        floor = simplified(polygon_of(free), min(_SMOOTHING_CELLS, most_filled / self.cell))
        solid = shapely.box(0, 0, *free.shape[::-1]) - floor
        corner = columns.start, rows.start
        walls = shapely.get_parts(shapely.transform(solid, lambda cells: self._in_metres(cells + corner)))
        x, y = self._in_metres(np.divide(free.shape[::-1], 2) + corner).tolist()
        notes = []
        if count > 1:
            area = (sizes.sum() - free.sum()) * self.cell**2
            notes.append(
                f"Left out: {count - 1:,} free areas ({area:.3g} m2) that are not joined to the floor."
                + " If one of them is your floor, give a --start in it."
                * bool(area > free.sum() * self.cell**2 / 100 and not marked)
            )
        if free.shape != self.free.shape:
            notes.append(
                "Cropped from {1:.4g} x {0:.4g} m to the floor.".format(
                    *np.multiply(self.free.shape, self.cell)
                )
            )
        outlines = [Wall.of_polygon(wall) for wall in walls if wall.area]
        return SourceMap(MapFrame(x, y, self.origin.angle), size, outlines, notes=notes, picture=self.picture)

    def _in_metres(self, cells: Floats) -> Floats:
        cos, sin = math.cos(self.origin.angle), math.sin(self.origin.angle)
        return np.asarray(self.cell * cells @ [[cos, sin], [-sin, cos]] + self.origin[:2])

    def _area_at(self, areas: Ints, word: str, point: Point | None) -> int:
        column, row = self.origin.of(point) // self.cell
        on_map = 0 <= row < len(areas) and 0 <= column < areas.shape[1]
        if not (on_map and (area := areas[int(row), int(column)])):
            corners = self._in_metres(np.array([(0, 0), areas.shape[::-1]])).round(2).tolist()
            place = (
                "in a wall or an unknown cell"
                if on_map
                else "off the map, which runs from {} to {}".format(*corners)
            )
            raise QnavError(
                f"The {word} {point} is {place}. Give another --{word}, in metres in the map's own frame."
            )
        return int(area)


def _likeliest_floor(areas: Ints, sizes: Ints) -> int:
    """The largest area, unless that is only the margin round a room."""
    largest, second = np.argsort(np.append(0, sizes), kind="stable")[:-3:-1].tolist()
    is_margin = (areas[[0, -1]] == largest).all() and (areas[:, [0, -1]] == largest).all()
    inside = (
        math.prod(
            part.stop - part.start for part in ndimage.find_objects((areas != largest).view(np.uint8))[0]
        )
        if second
        else 0
    )
    return int(second if is_margin and second and sizes[second - 1] > inside / 2 else largest)
