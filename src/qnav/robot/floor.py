"""The safety stop, and what it knows: the arena's walls, and what the sonar has found besides."""

import math
from itertools import pairwise

import numpy as np
import shapely

from qnav.task.arena import Arena
from qnav.task.faces import face_grid
from qnav.task.geometry import ranges, rays_of
from qnav.task.pose import Pose
from qnav.task.robot import Robot
from qnav.task.space import wall_shapes
from qnav.task.state import MAX_RANGE, Floats

Point = tuple[float, float]
Ranges = tuple[float, float, float]  # front, left and right

_TOUCHING_M = 0.0005  # a wall stops the body, so the camera sees it at the wall and never in it
_WIDEST_BEAM = 0.45  # radians to each side, from within which a mapped wall may echo
_USUAL_BEAM = 0.3
_ECHO_DOUBT_M = 0.035  # the sonar's face stands ahead of its pivot, and walls are placed by hand
_FIND_THICKNESS_M = 0.015  # an echo comes from the part that faces the sonar, which need not be the nearest


def ahead(pose: Pose, metres: float) -> Point:
    return pose.x + metres * math.cos(pose.heading), pose.y + metres * math.sin(pose.heading)


class Floor:
    def __init__(self, arena: Arena, robot: Robot) -> None:
        self.arena, self.robot = arena, robot
        self.finds: list[shapely.Geometry] = []
        self._open = shapely.box(*arena.rim.bounds) - shapely.union_all(wall_shapes(arena))
        self._walls = self._open.boundary
        corners = shapely.get_coordinates(shapely.box(*arena.rim.bounds))
        self._solids = [*wall_shapes(arena), *map(shapely.LineString, pairwise(corners))]
        shapely.prepare(self._open)
        self._grid, self._rays = face_grid(arena, MAX_RANGE), rays_of(robot.head, MAX_RANGE)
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

    def note_finds(self, pose: Pose, unmapped: Ranges) -> None:
        for side, echo in zip((0, 1, -1), unmapped, strict=True):
            if math.isfinite(echo):
                self.finds.append(shapely.LineString(self._arc(pose, side, echo, _USUAL_BEAM)))

    def note_bump(self, pose: Pose, backwards: bool) -> None:
        """Something that the sonar missed has blocked a drive."""
        reach = self.robot.radius + _FIND_THICKNESS_M + 0.002
        angles = pose.heading + math.pi * backwards + np.linspace(-0.7, 0.7, 9)
        self.finds.append(shapely.LineString(pose[:2] + reach * np.c_[np.cos(angles), np.sin(angles)]))

    def wall_clearance(self, start: Point, end: Point | None = None) -> float:
        """The least room between the body and a mapped wall on a drive or at rest; negative in a wall."""
        if not shapely.contains_xy(self._open, *start):
            return -self.robot.radius
        return float(_line(start, end).distance(self._walls) - self.robot.radius)

    def touches(self, start: Point, end: Point | None = None) -> bool:
        return self.wall_clearance(start, end) <= _TOUCHING_M

    def clearance(self, start: Point, end: Point | None = None) -> float:
        """As `wall_clearance`, with the sonar's finds too."""
        return min(self.wall_clearance(start, end), float(self._find_clearance(_line(start, end))))

    def mapped_clearances(self, points: Floats) -> Floats:
        spots = shapely.points(points)
        _, gaps = shapely.STRtree(self._solids).query_nearest(spots, return_distance=True, all_matches=False)
        return np.asarray(gaps - self.robot.radius)

    def find_clearances(self, points: Floats) -> Floats:
        return self._find_clearance(shapely.points(points))

    def allows(self, pose: Pose, metres: float, margin: float) -> bool:
        """Whether a drive, or with 0 metres a turn, keeps its margin. A drive may also back out of it."""
        here, there = pose[:2], ahead(pose, metres)
        if not metres:
            return self.clearance(here) > margin / 2  # a turn on the spot wanders far less than a drive errs
        # Each by itself, so that being too near one is no excuse for going too near another.
        solids = [*self._solids, *self.finds]
        wanted = (
            self.robot.radius + margin + _FIND_THICKNESS_M * (np.arange(len(solids)) >= len(self._solids))
        )
        now = shapely.distance(shapely.Point(here), solids)
        keeps = shapely.distance(_line(here, there), solids) >= np.minimum(wanted, now - 1e-6)
        return bool(keeps.all() and shapely.contains_xy(self._open, *here))

    def _find_clearance(self, shapes: shapely.Geometry | Floats) -> Floats:
        if not self.finds:
            return np.full(np.shape(shapes), math.inf)
        gaps = shapely.distance(shapes, shapely.multilinestrings(self.finds))
        return np.asarray(gaps - self.robot.radius - _FIND_THICKNESS_M)

    def _arc(self, pose: Pose, side: int, metres: float, half_angle: float) -> Floats:
        angles = pose.heading + side * self.robot.head.look + np.linspace(-half_angle, half_angle, 7)
        return np.asarray(
            ahead(pose, self.robot.head.offset) + metres * np.c_[np.cos(angles), np.sin(angles)]
        )


def _line(start: Point, end: Point | None) -> shapely.Geometry:
    return shapely.Point(start) if end is None or start == end else shapely.LineString([start, end])
