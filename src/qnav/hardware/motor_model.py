"""Turns distances and angles into motor pulses, and keeps them true by what the camera then sees."""

import math
from typing import NamedTuple

from qnav.common.errors import BackendError
from qnav.hardware.link.messages import MAX_DUTY, MAX_MOVE_MS
from qnav.task.pose import Pose
from qnav.task.robot import Motors, Pulse, Robot, Wheel
from qnav.task.rules import ACTIONS, is_turn

_WHEEL_SIGNS = (1, 1), (-1, -1), (-1, 1), (1, -1)  # in the order of ACTIONS

_CRUISE_M_S = 0.3  # TT motors are erratic when much slower, and wheels slip when much faster
_SHORTEST_MS = 140  # of a whole action: some nine periods of the motors' pulses
_HEADROOM = 0.85  # of the top speed, to leave room for the trim
_LEAST_DUTY_OVER_DEADBAND = 40

_PACE_RATE, _ACTION_RATE = 0.06, 0.04  # of an error, made good at each move
_OUTLIER = 0.3
_BLOCKED = 0.3  # of a move
_CAMERA_DOUBT_M = 0.001
_USUAL_RATE = 0.3  # quick, so that a fading battery is not taken for a contact
_SURE_TO_TURN = 0.5  # of an action; a shorter pulse may not start a wheel
_PACE_LIMITS = 0.6, 1.7

TYPICAL_WHEEL = Wheel(deadband=80, gain=0.0033)
TYPICAL_LAG_MS = 25.0


class Motion(NamedTuple):
    """A change of pose, in the robot's own frame."""

    metres: float  # along the mean heading
    radians: float
    aside: float = 0.0

    @classmethod
    def between(cls, before: Pose, after: Pose) -> "Motion":
        radians = math.remainder(after.heading - before.heading, math.tau)
        x, y, heading = after.x - before.x, after.y - before.y, before.heading + radians / 2
        cos, sin = math.cos(heading), math.sin(heading)
        return cls(x * cos + y * sin, radians, y * cos - x * sin)

    def share_of(self, meant: "Motion") -> float:
        return self.metres / meant.metres if meant.metres else self.radians / meant.radians

    def wheel_shares(self, meant: "Motion", track: float) -> list[float]:
        """Of the left wheel's travel and the right's."""
        return [
            (self.metres + arm * self.radians) / (meant.metres + arm * meant.radians)
            for arm in (-track / 2, track / 2)
        ]


class Command(NamedTuple):
    """Signed duties and a duration, with the motion that they should give."""

    left: int
    right: int
    duration_ms: int
    meant: Motion
    track: float | None = None  # given if both wheels are sure to turn


def is_blocked(seen: Motion | None, command: Command) -> bool:
    """Whether a move that ran its course got next to nowhere."""
    return seen is not None and seen.share_of(command.meant) < _BLOCKED


def dead_wheel(seen: Motion, command: Command) -> str | None:
    """The side whose wheel stood still while the other went about as far as it should."""
    if command.track:
        left, right = seen.wheel_shares(command.meant, command.track)
        for side, its, other in ("left", left, right), ("right", right, left):
            if abs(its) < _BLOCKED and abs(other - 1) < _OUTLIER:
                return side
    return None


def planned_motors(robot: Robot, left: Wheel, right: Wheel, track: float) -> Motors:
    """Pulses worked out from the wheels' figures alone."""
    wheels = left, right
    fastest = _HEADROOM * min(wheel.gain * (MAX_DUTY - wheel.deadband) for wheel in wheels)
    slowest = _LEAST_DUTY_OVER_DEADBAND * max(wheel.gain for wheel in wheels)

    def pulse(metres: float) -> Pulse:
        speed = min(max(min(_CRUISE_M_S, 1000 * metres / _SHORTEST_MS), slowest), fastest)
        duration_ms = round(TYPICAL_LAG_MS + 1000 * metres / speed)
        if duration_ms > MAX_MOVE_MS / _PACE_LIMITS[1]:
            raise BackendError(
                f"These motors need {duration_ms} ms for one move, which is too long. Charge the battery, or "
                "set a shorter step or turn in the profile."
            )
        left_duty, right_duty = (round(wheel.deadband + speed / wheel.gain) for wheel in wheels)
        return Pulse(left=left_duty, right=right_duty, ms=duration_ms)

    drive, turn = pulse(robot.step), pulse(robot.turn * track / 2)
    pulses = dict(zip(ACTIONS, (drive, drive, turn, turn), strict=True))
    return Motors(track=track, lag_ms=TYPICAL_LAG_MS, left_wheel=left, right_wheel=right, **pulses)  # type: ignore[arg-type]


def typical_motors(robot: Robot) -> Motors:
    """A guess from data sheets, to show what calibration is worth."""
    return planned_motors(robot, TYPICAL_WHEEL, TYPICAL_WHEEL, min(1.55 * robot.radius, 0.14))


class MotorModel:
    """The pulse for each action. With `following`, it adapts to the battery as it drives."""

    def __init__(self, robot: Robot, motors: Motors, following: bool = True) -> None:
        self._following = following
        self.robot, self._motors = robot, motors
        self._deadbands = motors.left_wheel.deadband, motors.right_wheel.deadband
        pulses: list[Pulse] = [getattr(motors, action) for action in ACTIONS]
        self._duties = [[float(pulse.left), float(pulse.right)] for pulse in pulses]
        self._moving_ms = [pulse.ms - motors.lag_ms for pulse in pulses]
        # The share of its meant size that a move has had lately. Guessed motors must drive to show it.
        self._usual_share = float(following)
        self._pace, self._moves = 1.0, 0  # the pace stretches every pulse, as the battery drains

    def command(self, action: int, share: float = 1.0) -> Command:
        """`share` is of the action's distance or angle."""
        (left, right), (left_sign, right_sign) = self._duties[action], _WHEEL_SIGNS[action]
        duration_ms = round(self._motors.lag_ms + share * self._pace * self._moving_ms[action])
        metres, radians = (
            self.robot.step * (left_sign + right_sign),
            self.robot.turn * (right_sign - left_sign),
        )
        return Command(
            left_sign * round(left),
            right_sign * round(right),
            min(max(duration_ms, 1), MAX_MOVE_MS),
            Motion(share * metres / 2, share * radians / 2),
            self._motors.track if share >= _SURE_TO_TURN else None,
        )

    def fell_short(self, seen: Motion, command: Command, sds: float) -> bool:
        """Whether a drive is short by over this many standard deviations of the robot's noise."""
        noise = self.robot.noise
        chance = sds * noise.step_sd + noise.step_gain + _CAMERA_DOUBT_M / self.robot.step
        return bool(command.meant.metres) and seen.share_of(command.meant) < self._usual_share * (1 - chance)

    def expect(self, share: float) -> None:
        """A free move went this share of its meant size."""
        self._usual_share += _USUAL_RATE * (min(share, 1.0) - self._usual_share)

    def follow(self, action: int, seen: Motion) -> None:
        """Correct slow drift, from one whole action. The first few count most, as the charge is unknown."""
        size = seen.share_of(self.command(action).meant)
        if self._following or not is_turn(action):
            self.expect(size)
        if not self._following or (abs(size - 1) > _OUTLIER and self._moves >= 3):
            return
        self._moves += 1
        self._pace /= min(max(size, 0.5), 2.0) ** max(_PACE_RATE, 1 / self._moves)
        if not _PACE_LIMITS[0] < self._pace < _PACE_LIMITS[1]:
            raise BackendError(
                f"The robot moves at {1 / self._pace:.0%} of its calibrated speed. Charge the battery, or "
                "run `qnav calibrate motors` again."
            )
        if abs(size - 1) < _OUTLIER:
            self.tune(action, seen, _ACTION_RATE)

    def tune(self, action: int, seen: Motion, rate: float) -> None:
        """Make good this share of an action's errors: size by the duration, balance by the duties."""
        left, right = seen.wheel_shares(self.command(action).meant, self._motors.track)
        size = (left + right) / 2
        self._moving_ms[action] /= size**rate
        for wheel, (share, deadband) in enumerate(zip((left, right), self._deadbands, strict=True)):
            over = (self._duties[action][wheel] - deadband) / min(max(share / size, 0.5), 2.0) ** rate
            self._duties[action][wheel] = min(deadband + max(over, 2.0), MAX_DUTY)

    def motors(self) -> Motors:
        commands = {name: self.command(action) for action, name in enumerate(ACTIONS)}
        pulses = {
            name: Pulse(left=abs(it.left), right=abs(it.right), ms=it.duration_ms)
            for name, it in commands.items()
        }
        return self._motors.model_copy(update=pulses)
