"""What the physical robot knows of its room: the arena's walls, and obstacles that it has detected."""

import math
from itertools import pairwise

import numpy as np
import shapely

from qnav.task.arena import Arena
from qnav.task.face_grid import face_grid
from qnav.task.free_space import wall_shapes
from qnav.task.geometry import ranges, rays_of
from qnav.task.pose import Pose
from qnav.task.robot import Robot
from qnav.task.shapes import Point
from qnav.task.state import MAX_RANGE, Floats, Ranges

_TOUCHING_M = 0.0005  # a wall stops the body, so the camera sees it at the wall and never in it
_WIDEST_BEAM = 0.45  # radians to each side, from within which a mapped wall may echo
_USUAL_BEAM = 0.3
_ECHO_DOUBT_M = 0.035  # the sonar's face stands ahead of its pivot, and walls are placed by hand
_DETECTED_THICKNESS_M = 0.015  # the part that sends an echo need not be the nearest part


def ahead(pose: Pose, metres: float) -> Point:
    """The point this far along the heading."""
    return pose.x + metres * math.cos(pose.heading), pose.y + metres * math.sin(pose.heading)


class ObstacleMap:
    """Gives ranges and clearances. `detected` holds the obstacles that the arena's file lacks."""

    def __init__(self, arena: Arena, robot: Robot) -> None:
        self.arena, self.robot = arena, robot
        self.detected: list[shapely.Geometry] = []
        self._open = shapely.box(*arena.boundary.bounds) - shapely.union_all(wall_shapes(arena))
        self._walls = self._open.boundary
        corners = shapely.get_coordinates(shapely.box(*arena.boundary.bounds))
        self._solids = [*wall_shapes(arena), *map(shapely.LineString, pairwise(corners))]
        shapely.prepare(self._open)
        self._grid, self._rays = face_grid(arena, MAX_RANGE, seen=True), rays_of(robot.head, MAX_RANGE)
        self._sight = max(0.3, robot.radius + 4 * robot.step)  # beyond this, an echo's place is too vague

    def mapped_ranges(self, pose: Pose) -> Ranges:
        """As the simulator has them."""
        return ranges(self._grid, self._rays, pose.x, pose.y, math.cos(pose.heading), math.sin(pose.heading))

    def unmapped(self, pose: Pose, echoes: Ranges) -> Ranges:
        """The near echoes that no mapped wall can have made. The others become infinite."""

        def sift(side: int, echo: float) -> float:
            if echo > self._sight:
                return math.inf
            rim = self._arc(pose, side, echo + _ECHO_DOUBT_M, _WIDEST_BEAM)
            beam = shapely.Polygon([ahead(pose, self.robot.head.offset), *rim])
            return math.inf if beam.intersects(self._walls) else echo

        return sift(0, echoes[0]), sift(1, echoes[1]), sift(-1, echoes[2])

    def note_detected(self, pose: Pose, unmapped: Ranges) -> None:
        for side, echo in zip((0, 1, -1), unmapped, strict=True):
            if math.isfinite(echo):
                self.detected.append(shapely.LineString(self._arc(pose, side, echo, _USUAL_BEAM)))

    def note_bump(self, pose: Pose, backwards: bool) -> None:
        """Something that the sonar missed has blocked a drive."""
        reach = self.robot.radius + _DETECTED_THICKNESS_M + 0.002
        angles = pose.heading + math.pi * backwards + np.linspace(-0.7, 0.7, 9)
        self.detected.append(shapely.LineString(pose[:2] + reach * np.c_[np.cos(angles), np.sin(angles)]))

    def wall_clearance(self, start: Point, end: Point | None = None) -> float:
        """The least room between the body and a mapped wall on a drive or at rest; negative in a wall."""
        if not self.is_open(start):
            return -self.robot.radius
        return float(_line(start, end).distance(self._walls) - self.robot.radius)

    def touches(self, start: Point, end: Point | None = None) -> bool:
        return self.wall_clearance(start, end) <= _TOUCHING_M

    def clearance(self, start: Point, end: Point | None = None) -> float:
        """As `wall_clearance`, with the detected obstacles too."""
        return min(self.wall_clearance(start, end), float(self._detected_clearance(_line(start, end))))

    def detected_clearances(self, points: Floats) -> Floats:
        """At each of an array of points (x, y)."""
        return self._detected_clearance(shapely.points(points))

    def each_clearance(self, start: Point, end: Point | None = None) -> Floats:
        """The room that a drive or a pose leaves to each wall, side of the rim and detected obstacle."""
        gaps = shapely.distance(_line(start, end), [*self._solids, *self.detected]) - self.robot.radius
        return np.asarray(gaps - _DETECTED_THICKNESS_M * (np.arange(len(gaps)) >= len(self._solids)))

    def is_open(self, point: Point) -> bool:
        """Whether the point is inside the rim and in no mapped wall."""
        return bool(shapely.contains_xy(self._open, *point))

    def _detected_clearance(self, shapes: shapely.Geometry | Floats) -> Floats:
        if not self.detected:
            return np.full(np.shape(shapes), math.inf)
        gaps = shapely.distance(shapes, shapely.multilinestrings(self.detected))
        return np.asarray(gaps - self.robot.radius - _DETECTED_THICKNESS_M)

    def _arc(self, pose: Pose, side: int, metres: float, half_angle: float) -> Floats:
        angles = pose.heading + side * self.robot.head.look + np.linspace(-half_angle, half_angle, 7)
        return np.asarray(
            ahead(pose, self.robot.head.offset) + metres * np.c_[np.cos(angles), np.sin(angles)]
        )


def _line(start: Point, end: Point | None) -> shapely.Geometry:
    return shapely.Point(start) if end is None or start == end else shapely.LineString([start, end])
