"""The live map's layer of echoes that no known obstacle explains, and of contacts."""

import cmath
import math
from dataclasses import dataclass

import numpy as np
import shapely

from qnav.planning.obstacle_map import Obstacle, ObstacleMap, ahead
from qnav.task.pose import Pose
from qnav.task.state import Floats, Ranges

_SIDES = 0, 1, -1  # front, left and right
_WIDEST_BEAM = 0.45  # radians to each side, from within which a known obstacle may echo
_USUAL_BEAM = 0.3
_FACE_M = 0.025  # the sonar's face stands ahead of its pivot, and its ranges are noisy
_THICKNESS_M = 0.015  # the part that sends an echo need not be the nearest part
_CONTACT_RAD = 1.2  # to each side of a drive, where the body may have been held
_SAME_PLACE_M = 0.03
# Weights of evidence. An obstacle stays while its total is above zero.
_ECHO, _CONTACT, _MOST = 1.0, 3.0, 3.0
_SILENCE, _FADING = -0.5, -0.01  # for a scan that should have heard it, and for every scan


@dataclass
class _Find:
    obstacle: Obstacle
    middle: complex
    heard_along: float  # an angle. From elsewhere, the same surface may give no echo
    weight: float


class SonarLayer:
    """`doubt` is how far out, in metres, a pose and a wall may be together."""

    def __init__(self, obstacles: ObstacleMap, doubt: float) -> None:
        self._obstacles, self._robot, self.doubt = obstacles, obstacles.robot, doubt
        self._finds: list[_Find] = []
        self._sight = max(0.3, self._robot.radius + 4 * self._robot.step)  # beyond, an echo's place is vague

    @property
    def obstacles(self) -> list[Obstacle]:
        return [find.obstacle for find in self._finds]

    def forget(self) -> None:
        self._finds.clear()

    def unexplained(self, pose: Pose, echoes: Ranges) -> Ranges:
        """The near echoes that no wall, nor anything that the camera sees, made. Others are infinite."""
        known = self._obstacles.solids[self._obstacles.is_seen]
        head = ahead(pose, self._robot.head.offset)

        def sift(side: int, echo: float) -> float:
            if not echo <= self._sight:  # or NaN, where the head did not look
                return math.inf
            beam = shapely.Polygon([head, *_arc(head, self._look(pose, side), echo + _FACE_M, _WIDEST_BEAM)])
            return math.inf if shapely.dwithin(beam, known, self.doubt).any() else echo

        front, left, right = map(sift, _SIDES, echoes)
        return front, left, right

    def add_scan(self, pose: Pose, echoes: Ranges, unexplained: Ranges) -> None:
        head = ahead(pose, self._robot.head.offset)
        for side, echo, is_new in zip(_SIDES, echoes, map(math.isfinite, unexplained), strict=True):
            look = self._look(pose, side)
            for find in self._finds:
                metres, angle = cmath.polar((find.middle - complex(*head)) * cmath.rect(1, -look))
                same_view = abs(angle) + abs(math.remainder(look - find.heard_along, math.tau)) < _USUAL_BEAM
                if same_view and find.obstacle.source == "sonar" and echo > metres + 2 * _SAME_PLACE_M:
                    find.weight += _SILENCE
            if is_new:
                arc = shapely.LineString(_arc(head, look, echo, _USUAL_BEAM))
                self._add(Obstacle(arc.buffer(_THICKNESS_M, quad_segs=1), "sonar"), look, _ECHO)
        for find in self._finds:
            find.weight += _FADING
        here, inside = shapely.Point(pose[:2]), self._robot.radius - _THICKNESS_M
        self._finds = [
            it for it in self._finds if it.weight > 0 and it.obstacle.shape.distance(here) > inside
        ]

    def add_contact(self, pose: Pose, backwards: bool) -> None:
        """Something unseen has held a drive back."""
        way = pose.heading + math.pi * backwards
        arc = shapely.LineString(_arc(pose[:2], way, self._robot.radius + _THICKNESS_M + 0.002, _CONTACT_RAD))
        self._add(Obstacle(arc.buffer(_THICKNESS_M, quad_segs=1), "contact"), way, _CONTACT)

    def _add(self, obstacle: Obstacle, along: float, weight: float) -> None:
        middle = complex(*obstacle.shape.centroid.coords[0])
        for find in self._finds:
            if find.obstacle.shape.buffer(_THICKNESS_M / 2).contains(obstacle.shape):
                find.weight = min(find.weight + weight, _MOST)
                return
        self._finds.append(_Find(obstacle, middle, along, weight))

    def _look(self, pose: Pose, side: int) -> float:
        return pose.heading + side * self._robot.head.look


def _arc(centre: tuple[float, float], middle: float, metres: float, half_angle: float) -> Floats:
    angles = middle + np.linspace(-half_angle, half_angle, 9)
    return np.asarray(centre + metres * np.c_[np.cos(angles), np.sin(angles)])
