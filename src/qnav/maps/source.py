"""What every reader of maps gives, and how that becomes an arena."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from qnav.common.errors import QnavError
from qnav.task.arena import MAX_WALLS, Arena
from qnav.task.free_space import free_space
from qnav.task.robot import Robot
from qnav.task.shapes import MAX_SIDE_M, Point, Wall
from qnav.task.task import ANYWHERE_CLEARANCE, Task

_MADE = "The arena of this map"
_DIGITS = 6  # of a metre or a radian
_START_SIDE_M, _GOAL_RADIUS_M = 0.1, 0.1


class MapFrame(NamedTuple):
    """Where an arena's centre lies in a map's own frame, and how its x axis is turned there."""

    x: float
    y: float
    angle: float = 0.0

    def of(self, points: Any) -> Any:
        """The map's points, as the arena has them."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return (np.subtract(points, self[:2]) @ [[cos, -sin], [sin, cos]]).round(_DIGITS) + 0.0


@dataclass
class SourceMap:
    """A rectangle of a map, with its walls and marks. All points are in the map's own frame."""

    frame: MapFrame
    size: tuple[float, float]
    walls: list[Wall]  # from `Wall.model_construct`, since they may lie far from the origin
    start: Point | None = None
    goal: Point | None = None
    goal_radius: float | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # other keys of the arena
    notes: list[str] = field(default_factory=list)  # what was left out or assumed
    picture: Path | None = None  # that it was read from

    def __post_init__(self) -> None:
        check_size(self.size)
        quarters = round(
            self.frame.angle / (math.pi / 2)
        )  # the arena's axes stay as near the map's as they can
        self.frame = self.frame._replace(angle=self.frame.angle - quarters * math.pi / 2)
        width, height = (round(side, _DIGITS) for side in self.size)
        self.size = (height, width) if quarters % 2 else (width, height)


def check_size(size: tuple[float, float]) -> None:
    """Refuse a floor that no arena can hold."""
    if max(size) > MAX_SIDE_M:
        raise QnavError(
            f"The map's floor is {size[0]:.4g} x {size[1]:.4g} m, over the limit of {MAX_SIDE_M:g} m. "
            "Check the size of its cells, in metres, or cut out a part of it."
        )


def floor_of(source: SourceMap, name: str) -> Arena:
    """With its walls in place. Its start and goal are both at the centre, whatever stands there."""
    walls = [keys for wall in source.walls for keys in _placed(wall, source)]
    if outside := sum(not keys for keys in walls):
        source.notes.append(f"Left out: {outside} walls outside the floor.")
    if len(walls := [keys for keys in walls if keys]) > MAX_WALLS:
        raise QnavError(
            f"The map has {len(walls):,} walls, over the limit of {MAX_WALLS:,}. Use a smaller part of it."
        )
    marks = {
        "start": {"center": (0, 0), "size": (0, 0)},
        "goal": {"center": (0, 0), "radius": min(*source.size, _GOAL_RADIUS_M)},
    }
    return Arena.parse({"name": name, "size": source.size, "walls": walls, **source.settings} | marks, _MADE)


def arena_of(source: SourceMap, name: str, robot: Robot, goal_radius: float | None = None) -> Arena:
    """Refuses a start or a goal that this robot cannot use. It chooses those that the map lacks."""
    floor = floor_of(source, name)
    room = free_space(floor, robot.radius)
    for word, point in ("start", source.start), ("goal", None if source.goal_radius else source.goal):
        if point and not shapely.contains_xy(room, *source.frame.of(point)):
            raise QnavError(
                f"A robot of radius {robot.radius:g} m cannot stand at the {word} ({point[0]:g}, "
                f"{point[1]:g}): it is in a wall, too near one, or off the floor. Give another --{word}, or "
                "your robot with --robot."
            )
    start, goal = _start_and_goal(source, floor, robot)
    side = round(min(_START_SIDE_M, room.boundary.distance(shapely.Point(start)) / 2), 3)
    radius = (
        goal_radius
        or source.goal_radius
        or round(max(min(_GOAL_RADIUS_M, 1.5 * robot.radius), 2 * robot.step), 3)
    )
    if not (source.start and source.goal) and math.dist(start, goal) <= radius + side:
        raise QnavError("The floor is too small for a start and a goal. Check --cell and --robot.")
    marks = {"start": {"center": start, "size": (side, side)}, "goal": {"center": goal, "radius": radius}}
    return Task(Arena.parse(dict(floor) | marks, _MADE), robot).arena


def _start_and_goal(source: SourceMap, floor: Arena, robot: Robot) -> tuple[list[float], list[float]]:
    """One that is missing is put in the open, far from the other."""
    start, goal = (point and source.frame.of(point).tolist() for point in (source.start, source.goal))
    if start and goal:
        return start, goal
    areas = shapely.get_parts(free_space(floor, robot.radius))
    if not areas.any() or areas[0].is_empty:
        raise QnavError(
            f"No place on the map has room for a robot of radius {robot.radius:g} m. Check --cell and "
            "--robot."
        )
    known = start or goal
    area = areas[
        shapely.distance(areas, shapely.Point(known)).argmin() if known else shapely.area(areas).argmax()
    ]
    inner = area.buffer(-min(2 * ANYWHERE_CLEARANCE, 0.4 * shapely.maximum_inscribed_circle(area).length))
    corners = shapely.get_coordinates(inner).round(3)
    missing = " and ".join(word for word, point in (("start", start), ("goal", goal)) if not point)
    source.notes.append(
        f"The map marks no {missing}, so qnav chose. To choose yourself, give --start and --goal."
    )
    known = known or corners[corners.sum(axis=1).argmin()].tolist()
    far = corners[np.hypot(*(corners - known).T).argmax()].tolist()
    return (far, known) if goal else (known, far)


def _placed(wall: Wall, source: SourceMap) -> list[dict[str, Any]]:
    """Its keys in the arena's frame. A wall that is mostly off the floor is cut to it, perhaps to no keys."""
    (width, height), frame = source.size, source.frame
    floor, shape = (
        shapely.box(-width / 2, -height / 2, width / 2, height / 2),
        shapely.transform(wall.shape(), frame.of),
    )
    if wall.center and floor.buffer(0.1 * min(width, height)).contains(shape):
        centre = frame.of(wall.center).tolist()
        if shapely.contains_xy(floor, *centre) and wall.radius:
            return [{"center": centre, "radius": round(wall.radius, _DIGITS)}]
        if shapely.contains_xy(floor, *centre) and wall.size:
            quarters = round((angle := wall.angle - frame.angle) / (math.pi / 2))
            size = [round(side, _DIGITS) for side in wall.size[:: -1 if quarters % 2 else 1]]
            return [{"center": centre, "size": size, "angle": round(angle - quarters * math.pi / 2, _DIGITS)}]
    parts = shapely.get_parts(shapely.intersection(shapely.make_valid(shape), floor, grid_size=10**-_DIGITS))
    return [_keys_of(part, wall.seen) for part in parts if part.area] or [{}]


def _keys_of(polygon: shapely.Polygon, seen: bool) -> dict[str, Any]:
    if not seen and math.isclose(polygon.area, polygon.envelope.area):
        low, high = np.reshape(polygon.bounds, (2, 2))
        centre, size = ((low + high) / 2).round(_DIGITS + 1) + 0.0, (high - low).round(_DIGITS)
        return {"center": centre.tolist(), "size": size.tolist()}
    outline, *holes = (
        (shapely.get_coordinates(ring)[:-1].round(_DIGITS) + 0.0).tolist()
        for ring in shapely.get_rings(polygon.normalize())
    )
    return {"points": outline, "holes": holes or None, "seen": seen}
