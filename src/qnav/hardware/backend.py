"""The physical robot as a backend: a policy's actions, under the camera and behind the safety filter."""

import math
from contextlib import suppress

from qnav.common.errors import BackendError
from qnav.hardware.homing import Homing
from qnav.hardware.localizer import near
from qnav.hardware.motion_executor import MotionExecutor
from qnav.hardware.motor_model import Motion, MotorModel, is_blocked
from qnav.hardware.safety_filter import is_safe
from qnav.task.backend import Measurement, RangeSource, Scenario, TrialVoidError
from qnav.task.pose import Pose
from qnav.task.rules import BACK, FORWARD, LEFT, RIGHT

_WARM_UP = LEFT, RIGHT, LEFT, RIGHT
_WARM_UP_ROOM_M, _NUDGE_M, _ASKEW_DEGREES = 0.005, 0.018, 20
_BY_HAND_M, _BY_HAND_DEGREES = 0.05, 20


class HardwareBackend:
    """With `manual`, a person carries the robot to each start. `margin` is the safety filter's."""

    range_source: RangeSource = "map"

    def __init__(
        self, name: str, executor: MotionExecutor, model: MotorModel, margin: float, manual: bool = False
    ) -> None:
        self.name, self._executor, self._obstacles = name, executor, executor.obstacles
        self._motor_model, self._margin = model, margin
        self._homing = None if manual else Homing(executor, model, margin)
        self._warm = False
        self.target: Pose | None = None  # the start that it is making for
        self.actions, self.action_seconds = 0, 0.0  # of those that did not have to wait

    def reset(self, scenario: Scenario) -> Measurement:
        return self.begin(scenario.start)

    def begin(self, start: Pose | None) -> Measurement:
        """Get ready for a trial from `start` or, with None, from wherever the robot stands."""
        self.target, ready = start, False
        while not ready:
            with suppress(TrialVoidError):  # between trials, it may be picked up at will
                self._go_to(start)
                self.target, ready = None, True
        # What was found on the way may be gone by now. What is still there will be found again.
        self._obstacles.detected.clear()
        self._obstacles.note_detected(self._executor.pose, self._executor.unmapped)
        return self._measure()

    def step(self, action: int) -> Measurement:
        executor, began, notices = self._executor, self._executor.clock.now(), self._executor.console.notices
        while True:
            executor.ready()
            before, command = executor.pose, self._motor_model.command(action)
            if not is_safe(self._obstacles, before, command.meant.metres, self._margin):
                return self._measure(stopped=True)
            seen = executor.move(command)
            # A move that was cut short counts, unless it had hardly begun.
            if seen or not is_blocked(Motion.between(before, executor.pose), command):
                break
        if executor.console.notices == notices:
            self.actions += 1
            self.action_seconds += executor.clock.now() - began
        touched = self._obstacles.touches(before[:2], executor.pose[:2])
        blocked = seen is not None and (
            is_blocked(seen, command) or self._motor_model.fell_short(seen, command)
        )
        measured = self._measure(collided=touched or blocked)
        if blocked and not touched:
            with suppress(TrialVoidError):  # the collision stands, even if someone now frees the robot
                # Dead motors are no fault of the table's, and weaker ones must not end the next trial too.
                turn, turned = executor.note_blocked(command, self._motor_model.turns())
                if turned:
                    self._motor_model.follow(LEFT if turn.meant.radians > 0 else RIGHT, turned)
        elif seen and not touched:
            self._motor_model.follow(action, seen)
        return measured

    def _go_to(self, start: Pose | None) -> None:
        if not self._warm:
            self._executor.look_round()
        if start and not self._homing:
            self._ask_for(start)
        if not self._warm:
            self._warm_up()
        if start and self._homing:
            self._homing.go_to(start)

    def _warm_up(self) -> None:
        """Turns on the spot show how fast today's battery makes it, and a nudge which way it faces."""
        executor, obstacles = self._executor, self._obstacles

        def room() -> float:
            """Whichever way the marker faces. If that is wrong, so are the places of detected obstacles."""
            executor.ready()
            in_front = executor.unmapped[0] + obstacles.robot.head.offset - obstacles.robot.radius
            return min(obstacles.wall_clearance(executor.pose[:2]), in_front)

        for action in _WARM_UP:
            if room() > max(self._margin, _WARM_UP_ROOM_M):
                command = self._motor_model.command(action)
                seen = executor.move(command)
                if is_blocked(seen, command):
                    raise BackendError(
                        "The robot does not turn as it is told. Check the motors' battery, and that the "
                        "profile is this robot's. If its wires have changed, run `qnav check`."
                    )
                if seen:
                    self._motor_model.follow(action, seen)
        metres = min(_NUDGE_M, room() / 2)
        if metres > _NUDGE_M / 4:
            self._nudge(metres / obstacles.robot.step)
        self._warm = True

    def _nudge(self, share: float) -> None:
        seen = self._executor.move(self._motor_model.command(FORWARD, share))
        if seen and math.hypot(seen.aside, seen.metres) > _NUDGE_M / 5:
            askew = abs(math.degrees(math.atan2(seen.aside, seen.metres)))
            if askew > _ASKEW_DEGREES:
                raise BackendError(
                    f"The robot drives {askew:.0f} degrees off where its marker points. Turn the marker's "
                    "top edge to the robot's front."
                )
            self._executor.ready()
            self._executor.move(self._motor_model.command(BACK, share))

    def _ask_for(self, start: Pose) -> None:
        request = (
            f"Put the robot at x {start.x:+.2f} m, y {start.y:+.2f} m, facing "
            f"{math.degrees(start.heading):+.0f} degrees from +x."
        )
        self._executor.wait_for_person(request)
        while not near(start, pose := self._executor.pose, _BY_HAND_M, math.radians(_BY_HAND_DEGREES)):
            metres, radians = math.dist(pose[:2], start[:2]), abs(Motion.between(start, pose).radians)
            miss = f"It is {100 * metres:.0f} cm from there, and {math.degrees(radians):.0f} degrees off."
            self._executor.wait_for_person(f"{miss} {request}")

    def _measure(self, collided: bool = False, stopped: bool = False) -> Measurement:
        pose = self._executor.pose
        front, left, right = map(min, self._obstacles.mapped_ranges(pose), self._executor.unmapped)
        return Measurement(pose, (front, left, right), min(front, left, right), collided, stopped)
