"""Notices that the robot has touched something. With no bumper, a contact shows only as a short drive."""

from contextlib import suppress

from qnav.common.errors import BackendError
from qnav.hardware.motion_executor import MotionExecutor
from qnav.hardware.motor_model import Command, Motion, MotorModel, is_blocked
from qnav.hardware.safety_filter import is_safe
from qnav.task.backend import TrialVoidError
from qnav.task.rules import BACK, FORWARD, LEFT, RIGHT, is_turn

_FEEL_M = 0.008
_CERTAIN_SDS, _SUSPECT_SDS = 5, 2
_MOST_FEELS = 3
_FELT_ENOUGH = 0.9  # of that distance
_SHORT_PULSE = 0.7  # of its distance; such a pulse is too rough to doubt for less
_EXTRA_MS = 0, 15, 40  # static friction may hold a wheel through a short pulse


class ContactMonitor:
    """Makes the moves of trials and of returns. `contacts` counts those that something held back."""

    def __init__(self, executor: MotionExecutor, model: MotorModel, margin: float) -> None:
        self._executor, self._model, self._margin = executor, model, margin
        self.contacts = 0
        self.in_doubt: int | None = None  # the last drive, if it was a little short

    def move(self, action: int, share: float = 1.0) -> tuple[Motion | None, bool]:
        """What the camera saw, or None if the move was cut short, and whether the robot touched something."""
        executor, before, self.in_doubt = self._executor, self._executor.pose, None
        command, seen = self._pulse(action, share)
        held = seen is not None and (
            is_blocked(seen, command) or (share == 1 and self._model.fell_short(seen, command, _CERTAIN_SDS))
        )
        if executor.obstacles.touches(before[:2], executor.pose[:2]) and not executor.obstacles.touches(
            before[:2]
        ):
            self.contacts += 1
            return seen, True
        if held:
            self._recover(action)
        elif (
            seen
            and not is_turn(action)
            and seen.share_of(command.meant) < (1 if command.track else _SHORT_PULSE)
        ):
            self.in_doubt = action
            if share == 1 and self._model.fell_short(seen, command, _SUSPECT_SDS):
                held = self.feel()  # at once, as a foot may soon be gone
        return seen, held

    def feel(self) -> bool:
        """Whether the last drive ended against something. Call it before any move but the same again.

        A contact at the very end of a drive hides in the noise. Driving on shows it, so before any other
        move the robot goes on for a few millimetres.
        """
        executor, action, self.in_doubt = self._executor, self.in_doubt, None
        if action is None:
            return False
        for _ in range(_MOST_FEELS):
            executor.ready()
            share = _FEEL_M / self._model.robot.step
            if not is_safe(
                executor.obstacles, executor.pose, _FEEL_M * (1 if action == FORWARD else -1), self._margin
            ):
                break
            command, seen = self._pulse(action, share)
            if is_blocked(seen, command):
                self._recover(action)
                return True
            if not seen or seen.share_of(command.meant) >= _FELT_ENOUGH:
                break
        return False

    def _pulse(self, action: int, share: float) -> tuple[Command, Motion | None]:
        """A short pulse that moves nothing is tried again, longer, unless the robot has had to wait."""
        command, console = self._model.command(action, share), self._executor.console
        notices = console.notices
        for extra_ms in _EXTRA_MS:
            seen = self._executor.move(command._replace(duration_ms=command.duration_ms + extra_ms))
            if command.track or not is_blocked(seen, command):
                break
            self._executor.ready()
            if console.notices != notices:
                return command, None
        return command, seen

    def _recover(self, action: int) -> None:
        """Note the contact, and get clear of it. If no move works, the motors are at fault."""
        executor, model = self._executor, self._model
        self.contacts += 1
        if not is_turn(action):
            executor.live_map.add_contact(executor.pose, backwards=action == BACK)
        away = [] if is_turn(action) else [(FORWARD + BACK - action, 0.5)]
        with suppress(TrialVoidError):  # the contact stands, even if someone now frees the robot
            for other, share in *away, (LEFT, 1.0), (RIGHT, 1.0):
                executor.ready()
                command = model.command(other, share)
                metres = command.meant.metres
                may_move = not metres or is_safe(executor.obstacles, executor.pose, metres, self._margin)
                if may_move and not is_blocked(seen := executor.move(command), command):
                    if seen:  # weaker motors must not end the next trial too
                        model.expect(seen.share_of(command.meant))
                    return
            raise BackendError(
                "The robot does not move when told to. Charge the battery, and free the wheels."
            )
