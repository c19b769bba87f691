"""Carries out one move at a time under the camera, and waits out whatever goes wrong."""

import math
from collections import deque
from collections.abc import Callable

from qnav.common.errors import BackendError
from qnav.hardware.link.messages import BRAKE_MS
from qnav.hardware.link.requests import SCAN_S
from qnav.hardware.link.transport import LinkError
from qnav.hardware.live_map import LiveMap
from qnav.hardware.localizer import Localizer, near
from qnav.hardware.motor_model import Command, Motion, dead_wheel
from qnav.hardware.operator_console import OperatorConsole
from qnav.hardware.robot_driver import PING_S, Echoes, RobotDriver
from qnav.task.backend import TrialVoidError
from qnav.task.pose import Pose
from qnav.task.state import Ranges

PATIENCE_S = 300.0  # with a lost pose or link, before the run ends
HANDS_OFF_S = 2.0  # at rest after any trouble, before it moves again
_CAMERA_LAG_S = 1.0  # at most. Only when a move shows no motion is all of it waited out
_POLL_S, _QUICK_LOOK_S = 0.01, 0.06
_MOVED = 0.003, 0.04  # metres and radians
_NUDGED = 0.008, 0.08
_KNOCK_M = 0.003
_FAULTS_IN_A_ROW = 8
_MOST_ASTRAY, _ASTRAY_MEMORY = 3, 100  # so many in so many moves are a fault, not a person
_NOTHING_DETECTED = (math.inf,) * 3
_MOST_PICTURES = 3  # to decide whether something new is there
_INTRUDER = "Something has come near the robot. It waits until that has gone, or has stood still for a while."


class MotionExecutor:
    """`pose` is always of the robot at rest. Calls raise `TrialVoidError` if someone has moved it."""

    def __init__(
        self, driver: RobotDriver, localizer: Localizer, live_map: LiveMap, console: OperatorConsole
    ) -> None:
        self.driver, self.localizer, self.live_map, self.console = driver, localizer, live_map, console
        self.clock, self.obstacles = driver.link.clock, live_map.obstacles
        self.pose = Pose(0.0, 0.0, 0.0)
        self.echoes: Ranges = _NOTHING_DETECTED  # of the last scan
        self.always_scans = False  # for a policy that reads the sonar
        self.intruder = False  # whether it is waiting for a hand or a foot to go
        self._faults, self._camera_moved = 0, 0.0
        self._astray = deque[bool](maxlen=_ASTRAY_MEMORY)
        self._tended = False  # a scan had to wait, so a hand may be on the robot

    def look_round(self) -> None:
        """Find the robot wherever it now is, and scan."""
        self._tended = False
        self.pose = self._rest(HANDS_OFF_S)
        self._take_in(None)

    def ready(self) -> None:
        """Wait until it may move. Plan the move after this, from `pose`."""
        before = self.pose
        while (
            self._trouble()
            or self._tended
            or not (self.localizer.pose and near(self.pose, self.localizer.pose, *_MOVED))
        ):
            self.look_round()
        if not near(before, self.pose, *_NUDGED):
            raise self._void()

    def move(self, command: Command) -> Motion | None:
        """What the camera saw it do, or None if it was cut short. Either way `pose` is then up to date."""
        before, echoes = self.pose, None
        # While the camera keeps the map, a move that gains no ground needs only a look ahead.
        scans = self.always_scans or not self.live_map.sees or bool(command.track and command.meant.metres)
        drive, scan_s = (
            (self.driver.drive_and_scan, SCAN_S) if scans else (self.driver.drive_and_ping, PING_S)
        )
        braked_at = self.clock.now() + (command.duration_ms + BRAKE_MS) / 1000
        try:
            echoes = drive(*command[:3], lambda: bool(self._trouble()))
        except LinkError as error:
            self._note_fault(error)
            self.pose = self._rest(HANDS_OFF_S)
        else:
            self._faults = 0
            braked_at = max(braked_at, self.clock.now() - scan_s)  # the radio may have held the move up
            self.pose = self._rest(_QUICK_LOOK_S, braked_at, before)
        seen = Motion.between(before, self.pose)
        at_wall = self.obstacles.touches(self.pose[:2])  # which can hold a wheel, or spin the robot
        if echoes and not at_wall and (side := dead_wheel(seen, command)):
            raise BackendError(
                f"The {side} wheel does not turn. Look for a loose motor wire, or something in its way."
            )
        self._astray.append(_is_astray(seen, command.meant, at_wall))
        if sum(self._astray) >= _MOST_ASTRAY:
            raise BackendError(
                "The robot does not move as it is told. Look for a loose wheel, see that its "
                "marker is fixed and centred, and run `qnav check`."
            )
        if self._astray[-1]:
            self.look_round()
            raise self._void()
        self._take_in(echoes)
        return seen if echoes else None

    def _void(self) -> TrialVoidError:
        self.console.tell("The robot is not where its moves should have taken it, so it starts over.")
        return TrialVoidError()

    def wait_for_person(self, request: str) -> None:
        self.console.paused = True
        self._wait(lambda: not self.console.paused, f"{request} Then press G.")
        self.look_round()

    def pause(self, seconds: float, reason: str) -> None:
        """The map is kept up to date meanwhile."""
        until = self.clock.now() + seconds

        def is_over() -> bool:
            self.live_map.add_picture(self.localizer)
            return self.clock.now() >= until

        self._wait(is_over, reason)
        self.intruder = self.live_map.has_intruder(self.pose, self.clock.now())

    def _trouble(self) -> str | None:
        self.console.attend()
        self.localizer.look()
        if self.intruder and self.live_map.add_picture(self.localizer):
            self.intruder = self.live_map.has_intruder(self.localizer.pose or self.pose, self.clock.now())
        if self.console.paused:
            return "Halted. G goes on, and Q ends the run."
        return self.localizer.problem() or (_INTRUDER if self.intruder else None)

    def _note_fault(self, error: LinkError) -> None:
        trouble = self._trouble()
        self.console.say(trouble or str(error))
        self._faults += not self.console.paused
        if self._faults >= _FAULTS_IN_A_ROW:
            raise BackendError(f"{self._faults} moves in a row were cut short. {trouble or error}")

    def _rest(self, still_s: float, after: float = 0.0, moved_from: Pose | None = None) -> Pose:
        """The pose, once frames that arrived after this time show the robot at rest."""
        since = after or self.clock.now()

        def at_rest() -> bool:
            nonlocal still_s, since
            if after:  # every moment counts towards the action's time
                self.localizer.look(_QUICK_LOOK_S)
            if self._trouble():
                still_s, since = HANDS_OFF_S, self.clock.now()
                return False
            # A slow camera still shows the robot at rest where it was before the move.
            unmoved = moved_from and self.localizer.pose and near(moved_from, self.localizer.pose, *_MOVED)
            return self.localizer.still_for(since) >= max(still_s, _CAMERA_LAG_S if unmoved else 0.0)

        self._wait(at_rest)
        assert self.localizer.pose
        return self.localizer.pose

    def _wait(self, done: Callable[[], bool], reason: str | None = None) -> None:
        give_up_at = self.clock.now() + PATIENCE_S
        while not done():
            trouble = self._trouble()
            self.console.say(reason or trouble or self.console.notice)
            if self.console.paused:
                self.console.idle()
                give_up_at = self.clock.now() + PATIENCE_S
            elif self.clock.now() > give_up_at:
                cause = self.console.notice or "The robot's marker does not come to rest in the picture."
                raise BackendError(f"Gave up after {PATIENCE_S / 60:.0f} minutes. {cause}")
            self.clock.sleep(_POLL_S)

    def _take_in(self, echoes: Echoes | None) -> None:
        if not echoes or echoes.fault:
            echoes = self._scan()
        self._look_at_floor()
        self.echoes, sonar = echoes.ranges, self.live_map.sonar
        if (unexplained := sonar.unexplained(self.pose, self.echoes)) != _NOTHING_DETECTED:
            again = self._scan().ranges  # a lone stray echo is common
            front, left, right = map(max, unexplained, sonar.unexplained(self.pose, again))
            unexplained = front, left, right
        self.live_map.add_scan(self.pose, self.echoes, unexplained)
        self.console.say(None)
        if abs((moved := self.localizer.tracker.moved) - self._camera_moved) > _KNOCK_M:
            self._camera_moved = moved
            self.console.tell(
                f"The camera has moved, by {1000 * moved:.0f} mm on the floor. That is corrected."
            )

    def _look_at_floor(self) -> None:
        if camera := self.live_map.camera:
            for _ in range(_MOST_PICTURES):
                self._wait(lambda: self.live_map.add_picture(self.localizer, _QUICK_LOOK_S))
                if not camera.undecided:
                    break
        self.intruder = self.live_map.has_intruder(self.pose, self.clock.now())

    def _scan(self) -> Echoes:
        scans: list[Echoes] = []

        def scanned() -> bool:
            try:
                scans[:] = [self.driver.scan(self._keep_looking)]
                fault = scans[0].fault
            except LinkError as error:
                fault = str(error)
            if fault:
                self._tended = True
                self.console.say(fault)
            return not fault

        self._wait(scanned)
        return scans[0]

    def _keep_looking(self) -> bool:
        self._trouble()
        return False


def _is_astray(seen: Motion, meant: Motion, at_wall: bool) -> bool:
    too_far = math.hypot(seen.metres, seen.aside) > 1.6 * abs(meant.metres) + 0.025
    swerved = abs(seen.aside) > 0.025 or abs(seen.radians) > 1.6 * abs(meant.radians) + 0.4
    return too_far or (swerved and not at_wall)
