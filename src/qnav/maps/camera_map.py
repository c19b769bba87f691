"""From the cells that the ceiling camera finds occupied to a rimless arena."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import shapely

from qnav.common.errors import QnavError
from qnav.maps.polygons import polygon_of, simplified
from qnav.maps.source import MapFrame, SourceMap, arena_of
from qnav.task.arena import Arena
from qnav.task.robot import Robot
from qnav.task.shapes import Point, Wall
from qnav.task.state import Flags

_SMOOTHING_CELLS = 2.5  # by which a wall may grow, to lose the steps of its outline
_SPARE_CELLS = 0.5  # for the cells that a thing covers only in part
_BORDER_CELLS = 4  # of free floor, so that smoothing leaves no sliver along the boundary


def seen_map(occupied: Flags, cell: float, size: tuple[float, float]) -> SourceMap:
    """Row 0 of `occupied` has the lowest y. Every occupied cell lies within a wall."""
    free = np.pad(~occupied, _BORDER_CELLS, constant_values=True)
    floors = [simplified(part, _SMOOTHING_CELLS) for part in shapely.get_parts(polygon_of(free))]
    solid = shapely.box(0, 0, *free.shape[::-1]) - shapely.union_all(floors)
    solid = solid.buffer(_SPARE_CELLS, join_style="mitre", mitre_limit=2)
    in_metres = shapely.transform(solid, lambda cells: (cells - _BORDER_CELLS) * cell - np.divide(size, 2))
    walls = [Wall.of_polygon(piece).model_copy(update={"seen": True}) for piece in _without_holes(in_metres)]
    return SourceMap(MapFrame(0.0, 0.0), size, walls, settings={"rim": False})


def _without_holes(solid: shapely.Geometry) -> list[shapely.Polygon]:
    """A ring is cut in two. Its hollow is then open even to a program that reads only outlines."""
    pieces = []
    for part in shapely.get_parts(solid):
        if part.area and part.interiors:
            (left, bottom, right, top), x = part.bounds, part.interiors[0].envelope.centroid.x
            for side in left, right:
                pieces += _without_holes(part & shapely.box(side, bottom, x, top))
        elif part.area:
            pieces.append(part)
    return pieces


def seen_arena(source: SourceMap, name: str, robot: Robot, robot_at: Point | None) -> Arena | None:
    """It starts at `robot_at` if it can, and prefers roomy ways. None if no start and goal can be found.

    A start or a goal that `source` has is the user's, and is refused if the robot cannot use it.
    """
    least = robot.radius + robot.margin
    for start in dict.fromkeys([source.start or robot_at, source.start]):
        for radius in least + robot.step / 2, least:
            with suppress(QnavError):
                wider = robot.model_copy(update={"radius": radius})
                return arena_of(replace(source, start=start, notes=[]), name, wider)
    return arena_of(replace(source, notes=[]), name, robot) if source.start or source.goal else None
