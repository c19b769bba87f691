"""Draws the run over the camera's picture: walls, trail, ranges, what the sonar found, state and action."""

import math
import time
from collections.abc import Callable

import cv2
import numpy as np
import shapely
from numpy.typing import ArrayLike

from qnav.robot.attendant import KEYS_HELP
from qnav.robot.body import PhysicalBody
from qnav.robot.floor import ahead
from qnav.robot.pilot import Pilot
from qnav.task.pose import Pose
from qnav.task.rules import ACTIONS
from qnav.task.state import Readings
from qnav.vision.arrays import Picture
from qnav.vision.overlay import Colour, draw_arena, draw_path
from qnav.vision.preview import Preview

_TRAIL, _RANGE, _FIND, _TARGET = (200, 90, 0), (0, 110, 235), (40, 40, 230), (0, 159, 230)  # blue, green, red
_SIDE_PX = 720
_SURROUND_M = 0.18
_BUSY_SHARE = 0.35  # of the time, at most, that drawing may take from the driving
_FASTEST_REDRAW_S = 0.07


class LiveView:
    def __init__(
        self,
        pilot: Pilot,
        body: PhysicalBody,
        state_of: Callable[[Readings], int],
        heading: Callable[[], str],
    ) -> None:
        self._pilot, self._body, self._state_of = pilot, body, state_of
        self._heading = heading
        self._next_redraw = 0.0

    def show_in(self, window: Preview) -> None:
        began = time.monotonic()
        if began >= self._next_redraw and (picture := self.picture()) is not None:
            window.show(picture, f"{self.caption()}\n{KEYS_HELP}")
            self._next_redraw = began + max((time.monotonic() - began) / _BUSY_SHARE, _FASTEST_REDRAW_S)

    def caption(self) -> str:
        body = self._body
        if self._pilot.attendant.notice or not body.trail:
            return f"{self._heading()}\n{self._pilot.attendant.notice or 'Going to the start'}"
        seen, action = body.trail[-1].readings, "none yet" if body.action is None else ACTIONS[body.action]
        return (
            f"{self._heading()}, step {len(body.trail)}\nLeft {seen.left_distance:.2f}, front "
            f"{seen.front_distance:.2f}, right {seen.right_distance:.2f} m: "
            f"state {self._state_of(seen)}, {action}"
        )

    def picture(self) -> Picture | None:
        eye, floor, body = self._pilot.eye, self._pilot.floor, self._body
        if not eye.frame:
            return None
        rig, robot = eye.tracker.rig, floor.robot
        canvas = draw_arena(eye.frame.picture, rig, floor.arena)
        top = rig.layout.robot_marker_height

        def trace(path: ArrayLike, colour: Colour, height: float = top) -> None:
            draw_path(canvas, rig, np.asarray(path), height, colour, weight=2)

        def outline(pose: Pose, colour: Colour, height: float) -> None:
            rim = [
                ahead(pose._replace(heading=pose.heading + a), robot.radius)
                for a in np.linspace(0, math.tau, 33)
            ]
            trace([ahead(pose, 0.6 * robot.radius), *rim], colour, height)

        for find in floor.finds:
            trace(shapely.get_coordinates(find), _FIND)
        if body.target:
            outline(body.target, _TARGET, 0.0)
        if body.trail:
            trace([seen.pose[:2] for seen in body.trail], _TRAIL)
            pose, readings = body.trail[-1][:2]
            head = ahead(pose, robot.head.offset)
            for side, metres in zip((0, 1, -1), readings[2:], strict=True):
                trace([head, ahead(Pose(*head, pose.heading + side * robot.head.look), metres)], _RANGE)
        if eye.pose and not eye.problem():
            outline(eye.pose, _TRAIL, top)

        reach = np.array(floor.arena.size) / 2 + _SURROUND_M
        corners = rig.project([(x * reach[0], y * reach[1], top) for x in (-1, 1) for y in (-1, 1)])
        (left, upper), (right, lower) = np.clip([corners.min(0), corners.max(0)], 0, None).astype(int)
        part = canvas[upper:lower, left:right]
        scale = _SIDE_PX / math.sqrt(part.shape[0] * part.shape[1])
        return cv2.resize(part, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
