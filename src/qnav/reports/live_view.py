"""Draws the run over the camera's picture: walls, trail, ranges, detected obstacles, state and action."""

import math
import time

import cv2
import numpy as np
import shapely
from numpy.typing import ArrayLike

from qnav.hardware.backend import HardwareBackend
from qnav.hardware.motion_executor import MotionExecutor
from qnav.hardware.operator_console import KEYS_HELP
from qnav.planning.obstacle_map import ahead
from qnav.reports.overlay import Colour, draw_arena, draw_path
from qnav.reports.window import Preview
from qnav.task.arena import Goal
from qnav.task.pose import Pose
from qnav.task.rules import ACTIONS, NO_ACTION
from qnav.task.state import Bins, discretize
from qnav.task.trial import Observation, Step
from qnav.vision.arrays import Picture

_TRAIL, _RANGE, _DETECTED, _TARGET = (
    (200, 90, 0),
    (0, 110, 235),
    (40, 40, 230),
    (0, 159, 230),
)  # blue, green, red
_SIDE_PX = 720
_SURROUND_M = 0.18
_BUSY_SHARE = 0.35  # of the time, at most, that drawing may take from the driving
_FASTEST_REDRAW_S = 0.07


class LiveView:
    """It is told of each step and of each finished trial, and reads the rest from the robot."""

    def __init__(self, executor: MotionExecutor, backend: HardwareBackend, bins: Bins, trials: int) -> None:
        self._executor, self._backend, self._edges = executor, backend, bins.edges()
        self._trials, self.trials_done = trials, 0
        self._trail: list[Observation] = []
        self._action, self._next_redraw = NO_ACTION, 0.0
        self._goal = executor.obstacles.arena.goal

    def add_step(self, step: Step, action: int, goal: Goal) -> None:
        self._trail[step.number :], self._action, self._goal = [step.seen], action, goal

    def show_in(self, window: Preview) -> None:
        began = time.monotonic()
        if began >= self._next_redraw and (picture := self.picture()) is not None:
            window.show(picture, f"{self.caption()}\n{KEYS_HELP}")
            self._next_redraw = began + max((time.monotonic() - began) / _BUSY_SHARE, _FASTEST_REDRAW_S)

    def caption(self) -> str:
        heading = f"{self._backend.name.capitalize()}: trial {self.trials_done + 1} of {self._trials}"
        if (notice := self._executor.console.notice) or self._backend.target or not self._trail:
            return f"{heading}\n{notice or 'Going to the start'}"
        seen, action = (
            self._trail[-1].readings,
            "ended" if self._action == NO_ACTION else ACTIONS[self._action],
        )
        return (
            f"{heading}, step {len(self._trail)}\nLeft {seen.left_distance:.2f}, front "
            f"{seen.front_distance:.2f}, right {seen.right_distance:.2f} m: state "
            f"{discretize(self._edges, seen)}, {action}"
        )

    def picture(self) -> Picture | None:
        localizer, obstacles, backend = self._executor.localizer, self._executor.obstacles, self._backend
        if not localizer.frame:
            return None
        rig, robot = localizer.tracker.rig, obstacles.robot
        canvas = draw_arena(
            localizer.frame.picture, rig, obstacles.arena.model_copy(update={"goal": self._goal})
        )
        top = rig.layout.robot_marker_height

        def trace(path: ArrayLike, colour: Colour, height: float = top) -> None:
            draw_path(canvas, rig, np.asarray(path), height, colour, weight=2)

        def outline(pose: Pose, colour: Colour, height: float) -> None:
            rim = [
                ahead(pose._replace(heading=pose.heading + a), robot.radius)
                for a in np.linspace(0, math.tau, 33)
            ]
            trace([ahead(pose, 0.6 * robot.radius), *rim], colour, height)

        for find in obstacles.detected:
            trace(shapely.get_coordinates(find.shape.exterior), _DETECTED, 0.0)
        if backend.target:
            outline(backend.target, _TARGET, 0.0)
        elif self._trail:
            trace([seen.pose[:2] for seen in self._trail], _TRAIL)
            pose, readings = self._trail[-1][:2]
            head = ahead(pose, robot.head.offset)
            for side, metres in zip((0, 1, -1), readings[2:], strict=True):
                trace([head, ahead(Pose(*head, pose.heading + side * robot.head.look), metres)], _RANGE)
        if localizer.pose and not localizer.problem():
            outline(localizer.pose, _TRAIL, top)

        reach = np.array(obstacles.arena.size) / 2 + _SURROUND_M
        corners = rig.project([(x * reach[0], y * reach[1], top) for x in (-1, 1) for y in (-1, 1)])
        (left, upper), (right, lower) = np.clip([corners.min(0), corners.max(0)], 0, None).astype(int)
        part = canvas[upper:lower, left:right]
        scale = _SIDE_PX / math.sqrt(part.shape[0] * part.shape[1])
        return cv2.resize(part, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
