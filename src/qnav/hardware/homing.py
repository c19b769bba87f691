"""Drives the robot to the next trial's start."""

import math

import numpy as np

from qnav.common.errors import BackendError
from qnav.hardware.contacts import ContactMonitor
from qnav.hardware.motion_executor import PATIENCE_S, MotionExecutor
from qnav.hardware.safety_filter import is_safe
from qnav.planning.replanner import Replanner
from qnav.task.arena import Goal
from qnav.task.pose import Pose
from qnav.task.rules import BACK, FORWARD, LEFT, RIGHT
from qnav.task.shapes import Point

START_M, START_RAD = 0.01, 0.08  # how near to a seeded start is near enough

_LONGEST, _SHORTEST = 2.0, 0.08  # moves, as shares of an action
_MOVE_DOUBT = 0.15  # of a drive's length, added to the margin: only whole steps are calibrated
_LEAST_MARGIN = 0.004
_AIM_RAD = 0.12
_LOOK_AHEAD_STEPS = 12
_RETRY_S = 10.0


class Homing:
    """Follows the grid planner's route, and waits if the way is blocked."""

    def __init__(self, executor: MotionExecutor, monitor: ContactMonitor, margin: float) -> None:
        self._executor, self._monitor, self._obstacles = executor, monitor, executor.obstacles
        self._margin = max(margin, _LEAST_MARGIN)
        self._replanner = Replanner(self._obstacles, self._margin)

    def go_to(self, start: Pose) -> None:
        executor = self._executor
        give_up_at = executor.clock.now() + 2 * PATIENCE_S
        while not self._drive_to(start):
            problem = "There is no safe way to the start. Clear the floor, or put the robot in the open."
            if executor.clock.now() > give_up_at:
                raise BackendError(problem)
            executor.pause(_RETRY_S, problem)
            executor.live_map.forget_unseen()
            executor.look_round()

    def _drive_to(self, start: Pose) -> bool:
        executor, robot = self._executor, self._obstacles.robot
        # A start box may lie closer to a wall than the margin lets the robot go.
        near_enough = START_M + max(0.0, self._margin + START_M - self._obstacles.clearance(start[:2]))
        near_enough = min(near_enough, START_M + 2 * self._margin)
        for _ in range(round(8 * sum(self._obstacles.arena.size) / robot.step)):
            executor.ready()
            pose = executor.pose
            if math.dist(pose[:2], start[:2]) <= near_enough:
                if abs(angle := math.remainder(start.heading - pose.heading, math.tau)) <= START_RAD:
                    if not self._monitor.in_doubt:
                        return True
                    self._monitor.feel()
                    continue
                if self._turn(angle):
                    continue
            aim = self._aim(pose[:2], start[:2])
            if not aim or not self._make_for(aim):
                return False
        return False

    def _aim(self, start: Point, target: Point) -> Point | None:
        """The furthest point of the route that can be driven to in a straight line. None if there is none."""
        obstacles, planner = self._obstacles, self._replanner.planner
        goal = Goal(center=target, radius=3 * planner.spacing)
        route, room = self._replanner.route(goal, start)
        if self._replanner.is_blocked(goal, start) or math.dist(route[0], start) > 3 * planner.spacing:
            return None
        points: list[Point] = [*map(tuple, route[:-1].tolist()), target]
        # A short cut may be a little tighter than the way that it cuts.
        wanted = np.maximum(0.8 * np.minimum(np.minimum.accumulate(room), obstacles.robot.step), self._margin)
        wanted = np.minimum(wanted, obstacles.clearance(start) - 1e-6)
        furthest = min(len(points) - 1, round(_LOOK_AHEAD_STEPS * obstacles.robot.step / planner.spacing))
        for index in range(furthest, 1, -max(1, furthest // 20)):
            if obstacles.clearance(start, points[index]) >= wanted[index]:
                return points[index]
        return points[min(1, furthest)]

    def _make_for(self, aim: Point) -> bool:
        pose, step = self._executor.pose, self._obstacles.robot.step
        metres = math.dist(pose[:2], aim)
        angle = math.remainder(math.atan2(aim[1] - pose.y, aim[0] - pose.x) - pose.heading, math.tau)
        if metres < step and abs(angle) > math.pi / 2:  # it backs up only a little, having no sonar behind
            metres, angle = -metres, math.remainder(angle + math.pi, math.tau)
        if abs(angle) <= max(_AIM_RAD, START_M / 2 / max(abs(metres), 1e-9)) and self._drive(metres):
            return True
        if abs(angle) > _AIM_RAD / 3 and self._turn(angle):
            return True
        # Too near something to turn: get clear of it.
        return self._drive(-step / 2) or self._drive(step / 2)

    def _turn(self, angle: float) -> bool:
        if not is_safe(self._obstacles, self._executor.pose, 0.0, self._margin):
            return False
        share = min(max(abs(angle) / self._obstacles.robot.turn, _SHORTEST), _LONGEST)
        self._move(LEFT if angle > 0 else RIGHT, share)
        return True

    def _drive(self, metres: float) -> bool:
        """As much of it as is safe."""
        executor, action = self._executor, FORWARD if metres > 0 else BACK
        share = min(max(abs(metres) / self._obstacles.robot.step, _SHORTEST), _LONGEST)
        while share >= _SHORTEST:
            meant = math.copysign(share * self._obstacles.robot.step, metres)
            doubt = _MOVE_DOUBT * meant
            if is_safe(self._obstacles, executor.pose, meant + doubt, self._margin + abs(doubt) / 3):
                self._move(action, share)
                return True
            share /= 2
        return False

    def _move(self, action: int, share: float) -> None:
        """The move is left out if the robot has first to feel its way, which changes its pose."""
        if self._monitor.in_doubt in (None, action):
            self._monitor.move(action, share)
        else:
            self._monitor.feel()
