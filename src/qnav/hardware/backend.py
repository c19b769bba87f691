"""The physical robot as a backend: a policy's actions, under the camera and behind the safety filter."""

import math
from contextlib import suppress

from qnav.common.errors import BackendError
from qnav.hardware.contacts import ContactMonitor
from qnav.hardware.homing import Homing
from qnav.hardware.localizer import near
from qnav.hardware.motion_executor import MotionExecutor
from qnav.hardware.motor_model import Motion, MotorModel, is_blocked
from qnav.hardware.safety_filter import is_safe
from qnav.task.backend import Measurement, RangeSource, Scenario, TrialVoidError
from qnav.task.pose import Pose
from qnav.task.rules import BACK, FORWARD, LEFT, RIGHT
from qnav.task.state import MAX_RANGE

_WARM_UP = LEFT, RIGHT, LEFT, RIGHT
_WARM_UP_ROOM_M, _NUDGE_M, _ASKEW_DEGREES = 0.005, 0.018, 20
_BY_HAND_M, _BY_HAND_DEGREES = 0.05, 20


class HardwareBackend:
    """With `manual`, a person carries the robot to each start. `margin` is the safety filter's."""

    def __init__(
        self,
        name: str,
        executor: MotionExecutor,
        model: MotorModel,
        margin: float,
        manual: bool = False,
        range_source: RangeSource = "map",
    ) -> None:
        self.name, self._executor, self._obstacles = name, executor, executor.obstacles
        self._motor_model, self._margin, self.range_source = model, margin, range_source
        executor.always_scans = range_source == "sonar"
        self.monitor = ContactMonitor(executor, model, margin)
        self._homing = None if manual else Homing(executor, self.monitor, margin)
        self._warm = False
        self.target: Pose | None = None  # the start that it is making for
        self.began_at = 0.0  # when the last trial did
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
        self.began_at = self._executor.clock.now()
        return self._measure()

    def step(self, action: int) -> Measurement:
        executor, began, notices = self._executor, self._executor.clock.now(), self._executor.console.notices
        if self.monitor.in_doubt != action and self.monitor.feel():
            return self._measure(collided=True)
        while True:
            executor.ready()
            before, command = executor.pose, self._motor_model.command(action)
            if not is_safe(self._obstacles, before, command.meant.metres, self._margin):
                return self._measure(stopped=True)
            seen, collided = self.monitor.move(action)
            # A move that was cut short counts, unless it had hardly begun.
            if seen or collided or not is_blocked(Motion.between(before, executor.pose), command):
                break
        if executor.console.notices == notices:
            self.actions += 1
            self.action_seconds += executor.clock.now() - began
        if seen and not collided:
            self._motor_model.follow(action, seen)
        if executor.intruder and not collided:
            executor.ready()  # the policy is not to choose until the hand has gone
        return self._measure(collided)

    def settle(self) -> Measurement:
        """Measure again, once it is sure that the last drive touched nothing."""
        return self._measure(collided=self.monitor.feel())

    def look_afresh(self) -> Measurement:
        """Forget what the sonar and contacts found earlier, which may have gone."""
        self._executor.live_map.forget_unseen()
        return self._measure()

    def wait_for_way(self) -> bool:
        """Wait a second or more if what blocks the way may yet go. Returns whether it has waited."""
        executor = self._executor
        if waits := executor.live_map.has_intruder(executor.pose, executor.clock.now(), anywhere=True):
            executor.pause(1.0, "Something blocks the way. The robot waits to see whether it goes.")
            executor.ready()
        return waits

    def _go_to(self, start: Pose | None) -> None:
        if not self._warm:
            self._executor.look_round()
        if start and not self._homing:
            self._ask_for(start)
        if not self._warm:
            self._warm_up()
        self.monitor.feel()
        if start and self._homing:
            self._homing.go_to(start)
        self._executor.ready()

    def _warm_up(self) -> None:
        """Turns on the spot show how fast today's battery makes it, and a nudge which way it faces."""
        executor, obstacles = self._executor, self._obstacles

        def room() -> float:
            """Whichever way the marker faces. If that is wrong, so are the places of detected obstacles."""
            executor.ready()
            in_front = executor.echoes[0] + obstacles.robot.head.offset - obstacles.robot.radius
            return min(float(obstacles.each_clearance(executor.pose[:2])[obstacles.is_seen].min()), in_front)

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
        metres = min(_NUDGE_M, (room() - obstacles.arena.tolerance) / 2)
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
            back = self._motor_model.command(BACK, share)
            if is_safe(self._obstacles, self._executor.pose, back.meant.metres, self._margin):
                self._executor.move(back)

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
        sensed = (
            self._executor.echoes if self.range_source == "sonar" else self._obstacles.mapped_ranges(pose)
        )
        front, left, right = (min(metres, MAX_RANGE) for metres in sensed)
        return Measurement(pose, (front, left, right), min(front, left, right), collided, stopped)
