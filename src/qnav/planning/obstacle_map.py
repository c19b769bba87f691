"""What the physical robot knows of its room: the arena's walls, and obstacles that it has detected."""

import math
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import shapely

from qnav.task.arena import Arena
from qnav.task.face_grid import face_grid
from qnav.task.geometry import ranges, rays_of
from qnav.task.pose import Pose
from qnav.task.robot import Robot
from qnav.task.shapes import Point, Wall
from qnav.task.state import MAX_RANGE, Floats, Ranges

_TOUCHING_M = 0.0005  # a wall stops the body, so the camera sees it at the wall and never in it


def ahead(pose: Pose, metres: float) -> Point:
    """The point this far along the heading."""
    return pose.x + metres * math.cos(pose.heading), pose.y + metres * math.sin(pose.heading)


class Obstacle(NamedTuple):
    """One that the arena's file lacks, and what found it."""

    shape: shapely.Polygon
    source: Literal["camera", "sonar", "contact"]


class ObstacleMap:
    """Gives ranges and clearances. `arena` is the file's, and `current` is the room as it is now believed."""

    def __init__(self, arena: Arena, robot: Robot) -> None:
        self.arena, self.robot, self._rays = arena, robot, rays_of(robot.head, MAX_RANGE)
        self._floor, self._walls = shapely.box(*arena.boundary.bounds), [it.shape() for it in arena.walls]
        self._sides = [*map(shapely.LineString, pairwise(self._floor.exterior.coords))]
        # A wall that the camera found includes the floor that it hides, so it cannot be felt.
        typed = [shape for shape, wall in zip(self._walls, arena.walls, strict=True) if not wall.seen]
        self._felt = shapely.union_all([*typed, *self._sides])
        self.update([], ())

    def update(self, detected: Sequence[Obstacle], cleared: Collection[int]) -> None:
        """`cleared` holds the indices of the walls that have gone."""
        arena, kept = self.arena, [index for index in range(len(self._walls)) if index not in cleared]
        self.detected, self.cleared = list(detected), set(cleared)
        walls = [arena.walls[index] for index in kept] + [Wall.of_polygon(it.shape) for it in detected]
        self.current = arena.model_copy(update={"walls": tuple(walls)})
        self.solids = np.array(
            [*(self._walls[i] for i in kept), *(it.shape for it in detected), *self._sides]
        )
        self.names = [f"wall {index + 1}" for index in kept] + [it.source for it in detected]
        self.names += ["rim" if arena.rim else "boundary"] * len(self._sides)
        self.is_seen = ~np.isin(self.names, ("sonar", "contact"))  # so its place owes nothing to the heading
        self._grid = face_grid(self.current, MAX_RANGE, seen=True)

    def mapped_ranges(self, pose: Pose) -> Ranges:
        """As the simulator has them."""
        return ranges(self._grid, self._rays, pose.x, pose.y, math.cos(pose.heading), math.sin(pose.heading))

    def touches(self, start: Point, end: Point | None = None) -> bool:
        """Whether a drive or a pose meets the boundary, or a wall that was measured by hand."""
        return bool(_line(start, end).distance(self._felt) - self.robot.radius <= _TOUCHING_M)

    def clearance(self, start: Point, end: Point | None = None) -> float:
        """The least room round the body on a drive or at rest. It is negative in a wall."""
        return float(self.each_clearance(start, end).min())

    def each_clearance(self, start: Point, end: Point | None = None) -> Floats:
        """The room that a drive or a pose leaves to each of `solids`."""
        gaps = np.asarray(shapely.distance(_line(start, end), self.solids))
        if 2 * abs(start[0]) > self.arena.size[0] or 2 * abs(start[1]) > self.arena.size[1]:
            gaps[-len(self._sides) :] = 0.0
        return np.asarray(gaps - self.robot.radius)


def _line(start: Point, end: Point | None) -> shapely.Geometry:
    return shapely.points(start) if end is None or start == end else shapely.linestrings([start, end])
