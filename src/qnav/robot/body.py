"""The physical robot as a body: the table's actions, under the camera and behind the safety stop."""

import math
from contextlib import suppress

from qnav.errors import BodyError
from qnav.robot.eye import near
from qnav.robot.gait import Gait, Motion, is_blocked
from qnav.robot.homing import Homing
from qnav.robot.pilot import Pilot
from qnav.task.body import Observation, TrialVoidError, goal_readings
from qnav.task.pose import Pose
from qnav.task.rules import BACK, FORWARD, LEFT, RIGHT
from qnav.task.scenario import Scenario
from qnav.task.state import Readings

_WARM_UP = LEFT, RIGHT, LEFT, RIGHT
_WARM_UP_ROOM_M, _NUDGE_M, _ASKEW_DEGREES = 0.005, 0.018, 20
_BY_HAND_M, _BY_HAND_DEGREES = 0.05, 20


class PhysicalBody:
    def __init__(self, name: str, pilot: Pilot, gait: Gait, margin: float, manual: bool = False) -> None:
        self.name, self._pilot, self._floor, self._gait, self._margin = name, pilot, pilot.floor, gait, margin
        self._homing = None if manual else Homing(pilot, gait, margin)
        self._warm = False
        self.target: Pose | None = None  # the start that it is making for
        self.trail: list[Observation] = []  # of the trial under way
        self.action: int | None = None  # the one being carried out
        self.actions, self.action_seconds = 0, 0.0  # of those that did not have to wait

    def reset(self, scenario: Scenario) -> Observation:
        self.target, self.trail, self.action = scenario.start, [], None
        while self.target:
            with suppress(TrialVoidError):  # between trials, it may be picked up at will
                self._go_to(scenario.start)
                self.target = None
        # What was found on the way may be gone by now. What is still there will be found again.
        self._floor.finds.clear()
        self._floor.note_finds(self._pilot.pose, self._pilot.unmapped)
        return self._observe()

    def step(self, action: int) -> Observation:
        pilot, began, notices = self._pilot, self._pilot.clock.now(), self._pilot.attendant.notices
        self.action = action
        while True:
            pilot.ready()
            before, command = pilot.pose, self._gait.command(action)
            if not self._floor.allows(before, command.meant.metres, self._margin):
                return self._observe(stopped=True)
            seen = pilot.move(command)
            # A move that was cut short counts, unless it had hardly begun.
            if seen or not is_blocked(Motion.between(before, pilot.pose), command):
                break
        if pilot.attendant.notices == notices:
            self.actions += 1
            self.action_seconds += pilot.clock.now() - began
        touched = self._floor.touches(before[:2], pilot.pose[:2])
        blocked = seen is not None and (is_blocked(seen, command) or self._gait.fell_short(seen, command))
        observation = self._observe(collided=touched or blocked)
        if blocked and not touched:
            with suppress(TrialVoidError):  # the collision stands, even if someone now frees the robot
                # Dead motors are no fault of the table's, and weaker ones must not end the next trial too.
                turn, turned = pilot.note_blocked(command, self._gait.turns())
                if turned:
                    self._gait.follow(LEFT if turn.meant.radians > 0 else RIGHT, turned)
        elif seen and not touched:
            self._gait.follow(action, seen)
        return observation

    def _go_to(self, start: Pose) -> None:
        if not self._warm:
            self._pilot.look_round()
        if not self._homing:
            self._ask_for(start)
        if not self._warm:
            self._warm_up()
        if self._homing:
            self._homing.go_to(start)

    def _warm_up(self) -> None:
        """Turns on the spot show how fast today's battery makes it, and a nudge which way it faces."""
        pilot, floor = self._pilot, self._floor

        def room() -> float:
            """Whichever way the marker faces. If that is wrong, so are the places of the finds."""
            pilot.ready()
            in_front = pilot.unmapped[0] + floor.robot.head.offset - floor.robot.radius
            return min(floor.wall_clearance(pilot.pose[:2]), in_front)

        for action in _WARM_UP:
            if room() > max(self._margin, _WARM_UP_ROOM_M):
                command = self._gait.command(action)
                seen = pilot.move(command)
                if is_blocked(seen, command):
                    raise BodyError(
                        "The robot does not turn as it is told. Check the motors' battery, and that the "
                        "profile is this robot's. If its wires have changed, run `qnav check`."
                    )
                if seen:
                    self._gait.follow(action, seen)
        metres = min(_NUDGE_M, room() / 2)
        if metres > _NUDGE_M / 4:
            self._nudge(metres / floor.robot.step)
        self._warm = True

    def _nudge(self, share: float) -> None:
        seen = self._pilot.move(self._gait.command(FORWARD, share))
        if seen and math.hypot(seen.aside, seen.metres) > _NUDGE_M / 5:
            askew = abs(math.degrees(math.atan2(seen.aside, seen.metres)))
            if askew > _ASKEW_DEGREES:
                raise BodyError(
                    f"The robot drives {askew:.0f} degrees off where its marker points. Turn the marker's "
                    "top edge to the robot's front."
                )
            self._pilot.ready()
            self._pilot.move(self._gait.command(BACK, share))

    def _ask_for(self, start: Pose) -> None:
        request = (
            f"Put the robot at x {start.x:+.2f} m, y {start.y:+.2f} m, facing "
            f"{math.degrees(start.heading):+.0f} degrees from +x."
        )
        self._pilot.wait_for_person(request)
        while not near(start, pose := self._pilot.pose, _BY_HAND_M, math.radians(_BY_HAND_DEGREES)):
            metres, radians = math.dist(pose[:2], start[:2]), abs(Motion.between(start, pose).radians)
            miss = f"It is {100 * metres:.0f} cm from there, and {math.degrees(radians):.0f} degrees off."
            self._pilot.wait_for_person(f"{miss} {request}")

    def _observe(self, collided: bool = False, stopped: bool = False) -> Observation:
        pose = self._pilot.pose
        ranges = list(map(min, self._floor.mapped_ranges(pose), self._pilot.unmapped))
        readings = Readings(*goal_readings(pose, *self._floor.arena.goal.center), *ranges)
        self.trail.append(Observation(pose, readings, min(ranges), collided, stopped))
        return self.trail[-1]
