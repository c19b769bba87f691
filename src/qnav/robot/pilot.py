"""Carries out one move at a time under the camera, and waits out whatever goes wrong."""

import math
from collections import deque
from collections.abc import Callable, Sequence

from qnav.errors import BodyError
from qnav.link.line import LinkError
from qnav.link.messages import BRAKE_MS
from qnav.link.session import SCAN_S
from qnav.robot.attendant import Attendant
from qnav.robot.eye import LOOK_EVERY_S, Eye, near
from qnav.robot.floor import Floor, Ranges
from qnav.robot.gait import Command, Motion, dead_wheel, is_blocked
from qnav.robot.rover import Echoes, Rover
from qnav.task.body import TrialVoidError
from qnav.task.pose import Pose

PATIENCE_S = 300.0  # with a lost pose or link, before the run ends
HANDS_OFF_S = 2.0  # at rest after any trouble, before it moves again
_CAMERA_LAG_S = 1.0  # at most. Only when a move shows no motion is all of it waited out
_POLL_S = 0.02
_MOVED = 0.003, 0.04  # metres and radians
_NUDGED = 0.008, 0.08
_KNOCK_M = 0.003
_FAULTS_IN_A_ROW = 8
_MOST_SURPRISES, _SURPRISE_MEMORY = 3, 100  # so many in so many moves are a fault, not a person
_NO_FINDS = (math.inf,) * 3


class Pilot:
    """`pose` is always of the robot at rest. Calls raise `TrialVoidError` if someone has moved it."""

    def __init__(self, rover: Rover, eye: Eye, floor: Floor, attendant: Attendant) -> None:
        self.rover, self.eye, self.floor, self.attendant = rover, eye, floor, attendant
        self.clock = rover.link.clock
        self.pose = Pose(0.0, 0.0, 0.0)
        self.unmapped: Ranges = _NO_FINDS  # what the sonar finds from this pose
        self._faults, self._camera_moved = 0, 0.0
        self._surprises = deque[bool](maxlen=_SURPRISE_MEMORY)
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
            self._trouble() or self._tended or not (self.eye.pose and near(self.pose, self.eye.pose, *_MOVED))
        ):
            self.look_round()
        if not near(before, self.pose, *_NUDGED):
            raise self._void()

    def move(self, command: Command) -> Motion | None:
        """What the camera saw it do, or None if it was cut short. Either way `pose` is then up to date."""
        before, echoes = self.pose, None
        braked_at = self.clock.now() + (command.duration_ms + BRAKE_MS) / 1000
        try:
            echoes = self.rover.drive_and_scan(*command[:3], lambda: bool(self._trouble()))
        except LinkError as error:
            self._note_fault(error)
            self.pose = self._rest(HANDS_OFF_S)
        else:
            self._faults = 0
            braked_at = max(braked_at, self.clock.now() - SCAN_S)  # the radio may have held the move up
            self.pose = self._rest(LOOK_EVERY_S / 2, braked_at, before)
        seen = Motion.between(before, self.pose)
        at_wall = self.floor.touches(self.pose[:2])  # which can hold a wheel, or spin the robot
        if echoes and not at_wall and (side := dead_wheel(seen, command)):
            raise BodyError(
                f"The {side} wheel does not turn. Look for a loose motor wire, or something in its way."
            )
        self._surprises.append(_is_astray(seen, command.meant, at_wall))
        if sum(self._surprises) >= _MOST_SURPRISES:
            raise BodyError(
                "The robot does not move as it is told. Look for a loose wheel, see that its "
                "marker is fixed and centred, and run `qnav check`."
            )
        if self._surprises[-1]:
            self.look_round()
            raise self._void()
        self._take_in(echoes)
        return seen if echoes else None

    def note_blocked(self, command: Command, turns: Sequence[Command]) -> tuple[Command, Motion | None]:
        """After a move that was held back. It returns the first of these turns that the motors can make."""
        if command.meant.metres:
            self.floor.note_bump(self.pose, backwards=command.meant.metres < 0)
        for turn in turns:
            self.ready()
            if not is_blocked(seen := self.move(turn), turn):
                return turn, seen
        raise BodyError("The robot does not move when told to. Charge the battery, and free the wheels.")

    def _void(self) -> TrialVoidError:
        self.attendant.tell("The robot is not where its moves should have taken it, so it starts over.")
        return TrialVoidError()

    def wait_for_person(self, request: str) -> None:
        self.attendant.paused = True
        self._wait(lambda: not self.attendant.paused, f"{request} Then press G.")
        self.look_round()

    def pause(self, seconds: float, reason: str) -> None:
        until = self.clock.now() + seconds
        self._wait(lambda: self.clock.now() >= until, reason)

    def _trouble(self) -> str | None:
        self.attendant.attend()
        self.eye.look()
        return "Halted. G goes on, and Q ends the run." if self.attendant.paused else self.eye.problem()

    def _note_fault(self, error: LinkError) -> None:
        trouble = self._trouble()
        self.attendant.say(trouble or str(error))
        self._faults += not self.attendant.paused
        if self._faults >= _FAULTS_IN_A_ROW:
            raise BodyError(f"{self._faults} moves in a row were cut short. {trouble or error}")

    def _rest(self, still_s: float, after: float = 0.0, moved_from: Pose | None = None) -> Pose:
        """The pose, once frames that arrived after this time show the robot at rest."""
        since = after or self.clock.now()

        def at_rest() -> bool:
            nonlocal still_s, since
            if self._trouble():
                still_s, since = HANDS_OFF_S, self.clock.now()
                return False
            # A slow camera still shows the robot at rest where it was before the move.
            unmoved = moved_from and self.eye.pose and near(moved_from, self.eye.pose, *_MOVED)
            return self.eye.still_for(since) >= max(still_s, _CAMERA_LAG_S if unmoved else 0.0)

        self._wait(at_rest)
        assert self.eye.pose
        return self.eye.pose

    def _wait(self, done: Callable[[], bool], reason: str | None = None) -> None:
        give_up_at = self.clock.now() + PATIENCE_S
        while not done():
            trouble = self._trouble()
            self.attendant.say(reason or trouble or self.attendant.notice)
            if self.attendant.paused:
                self.attendant.idle()
                give_up_at = self.clock.now() + PATIENCE_S
            elif self.clock.now() > give_up_at:
                cause = self.attendant.notice or "The robot's marker does not come to rest in the picture."
                raise BodyError(f"Gave up after {PATIENCE_S / 60:.0f} minutes. {cause}")
            self.clock.sleep(_POLL_S)

    def _take_in(self, echoes: Echoes | None) -> None:
        if not echoes or echoes.fault:
            echoes = self._scan()
        self.unmapped = self.floor.unmapped(self.pose, echoes.ranges)
        if self.unmapped != _NO_FINDS:  # a lone stray echo is common, so ask again
            again = self.floor.unmapped(self.pose, self._scan().ranges)
            front, left, right = map(max, self.unmapped, again)
            self.unmapped = front, left, right
            self.floor.note_finds(self.pose, self.unmapped)
        self.attendant.say(None)
        if abs((moved := self.eye.tracker.moved) - self._camera_moved) > _KNOCK_M:
            self._camera_moved = moved
            self.attendant.tell(
                f"The camera has moved, by {1000 * moved:.0f} mm on the floor. That is corrected."
            )

    def _scan(self) -> Echoes:
        scans: list[Echoes] = []

        def scanned() -> bool:
            try:
                scans[:] = [self.rover.scan(self._keep_looking)]
                fault = scans[0].fault
            except LinkError as error:
                fault = str(error)
            if fault:
                self._tended = True
                self.attendant.say(fault)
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
