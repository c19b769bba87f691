"""Measures the motors and the marker: pivots for each wheel, and then steps and turns, to and fro."""

import math
import statistics
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from qnav.common.errors import BackendError
from qnav.common.events import Listener, Progress, ignore
from qnav.hardware.link.messages import MAX_DUTY
from qnav.hardware.marker_calibration import corrected, pose_error, track_and_offset
from qnav.hardware.motion_executor import MotionExecutor
from qnav.hardware.motor_model import TYPICAL_LAG_MS, Command, Motion, MotorModel, is_blocked, planned_motors
from qnav.hardware.safety_filter import is_safe
from qnav.task.backend import TrialVoidError
from qnav.task.robot import LEAST_MARGIN, MarkerMount, Motors, Noise, Robot, Wheel
from qnav.task.rules import BACK, FORWARD, LEFT, RIGHT, is_turn
from qnav.task.shapes import Point

_PIVOT_MS = 200
_DUTIES = (*range(35, MAX_DUTY, 20), MAX_DUTY)
_TURNING_RAD = 0.04  # a pivot under this was within the deadband
_FAST_ENOUGH_M = 0.06  # of a wheel in one pivot
_TUNING_ROUNDS, _MEASURING_ROUNDS, _LAG_ROUNDS = 8, 12, 2
_LAG_SHARE = 0.4
_MARGIN_SDS = 4
_MISWIRED = "Run `qnav check`, and see that the top edge of the robot's marker points to its front."


class Calibration(NamedTuple):
    """What goes into the robot's profile."""

    motors: Motors
    marker: MarkerMount
    noise: Noise
    margin: float


def room_needed(robot: Robot) -> float:
    """Between the body and the nearest wall, at the start."""
    return max(1.5 * robot.step, _FAST_ENOUGH_M) + 0.03


class MotorCalibrator:
    """Drives the pattern near where the robot stands. A fault raises `BackendError` with its likely cause."""

    def __init__(self, executor: MotionExecutor, emit: Listener = ignore) -> None:
        self._executor, self._robot, self._emit = executor, executor.obstacles.robot, emit
        self._motions: list[Motion] = []  # these two are since the marker's place was last corrected
        self._size_ratios: list[float] = []

    def _show(self, share: float, remark: str) -> None:
        self._emit(Progress("Calibrating the motors", share, remark))

    def run(self) -> Calibration:
        executor, robot, localizer = self._executor, self._robot, self._executor.localizer
        localizer.use(localizer.mount, most_error=math.inf)  # a wrong height is to be measured
        executor.look_round()
        self._home: Point = executor.pose[:2]
        if (room := executor.obstacles.clearance(self._home)) < room_needed(robot):
            raise BackendError(
                f"The robot needs {100 * room_needed(robot):.0f} cm of free floor all round it, and has "
                f"{100 * max(room, 0):.0f} cm. Put it in the most open part of the arena."
            )
        pivots = self._pivots("left", 0.0), self._pivots("right", 0.15)
        track, to_left = track_and_offset(*([seen for _, seen in ladder] for ladder in pivots))
        self._correct_marker(to_left, math.inf)
        left, right = (_fitted(ladder, track) for ladder in pivots)
        motor_model = MotorModel(robot, planned_motors(robot, left, right, track))

        for number in range(_TUNING_ROUNDS):
            self._show(0.3 + 0.25 * number / _TUNING_ROUNDS, "trimming")
            for action in self._round():
                motor_model.tune(action, self._act(motor_model, action), 1 / max(1, number))
        seen: dict[int, list[Motion]] = {action: [] for action in (FORWARD, BACK, LEFT, RIGHT)}
        for number in range(_MEASURING_ROUNDS):
            self._show(0.55 + 0.4 * number / _MEASURING_ROUNDS, "measuring the noise")
            for action in self._round():
                seen[action].append(self._act(motor_model, action))
        for action, motions in seen.items():
            motor_model.tune(action, Motion(*np.mean(motions, axis=0).tolist()), 0.65)
        motors = motor_model.motors().model_copy(
            update={"track": round(track, 4), "lag_ms": self._lag_ms(motor_model)}
        )
        self._correct_marker(0.0, LEAST_MARGIN)
        return Calibration(
            motors, localizer.mount, *_noise_and_margin(robot, seen, pose_error(localizer.tracker.rig))
        )

    def _correct_marker(self, to_left: float, most_error: float) -> None:
        localizer = self._executor.localizer
        mount = corrected(localizer.mount, self._motions, self._size_ratios, localizer.tracker.rig)
        localizer.use(mount.model_copy(update={"left": round(mount.left + to_left, 4)}), most_error)
        self._motions, self._size_ratios = [], []
        self._executor.look_round()

    def _pivots(self, side: str, progress: float) -> list[tuple[int, Motion]]:
        """One wheel at rising duties, forth and back, with the other held."""
        ladder = []
        sense = -1 if side == "left" else 1  # of the turn, as the wheel goes forward
        for duty in _DUTIES:
            self._show(progress + 0.15 * duty / MAX_DUTY, f"the {side} wheel")
            for way in 1, -1:
                duties = (way * duty, 0) if side == "left" else (0, way * duty)
                seen = self._move(Command(*duties, _PIVOT_MS, Motion(way * _FAST_ENOUGH_M / 2, math.pi / 2)))
                if abs(seen.radians) > _TURNING_RAD:
                    ladder.append((duty, seen))
                if (
                    abs(seen.radians) > 4 * _TURNING_RAD
                    and min(seen.radians * sense * way, seen.metres * way) < 0
                ):
                    raise BackendError(
                        f"The {side} wheel does not move the robot the way it should. {_MISWIRED}"
                    )
            if len(ladder) >= 6 and 2 * abs(seen.metres) > _FAST_ENOUGH_M:
                break
        if len({duty for duty, _ in ladder}) < 3:
            raise BackendError(f"The {side} wheel hardly turns. Charge the battery, and run `qnav check`.")
        return ladder

    def _round(self) -> tuple[int, ...]:
        """Drives first towards where it began, so that it keeps to the room that it has."""
        pose = self._executor.pose
        home_is_ahead = Motion.between(pose, pose._replace(x=self._home[0], y=self._home[1])).metres > 0
        return (FORWARD, BACK, LEFT, RIGHT) if home_is_ahead else (BACK, FORWARD, RIGHT, LEFT)

    def _lag_ms(self, motor_model: MotorModel) -> float:
        """From how far short drives go. Homing needs it, to scale a pulse."""
        lags = []
        for action in self._round()[:2] * _LAG_ROUNDS:
            whole, part = motor_model.command(action), motor_model.command(action, _LAG_SHARE)
            share = self._move(part).share_of(whole.meant)
            lags.append((part.duration_ms - share * whole.duration_ms) / max(1 - share, 0.1))
        return round(min(max(statistics.mean(lags), -50.0), 0.5 * whole.duration_ms), 1)

    def _act(self, motor_model: MotorModel, action: int) -> Motion:
        command = motor_model.command(action)
        seen = self._move(command)
        if is_blocked(seen, command):
            raise BackendError("The robot is stuck, or its wheels slip. Check the floor and the battery.")
        return seen

    def _move(self, command: Command) -> Motion:
        """Again, if it is disturbed. The executor gives up if that keeps happening."""
        executor = self._executor
        while True:
            with suppress(TrialVoidError):
                executor.ready()
                if not is_safe(
                    executor.obstacles, executor.pose, 1.5 * command.meant.metres, 2 * LEAST_MARGIN
                ):
                    raise BackendError(
                        "The robot has come too near something. Give it more room, and start again."
                    )
                if seen := executor.move(command):
                    self._motions.append(seen)
                    self._size_ratios.append(executor.localizer.tracker.size_ratio)
                    return seen


def _fitted(ladder: list[tuple[int, Motion]], track: float) -> Wheel:
    speeds = [1000 * abs(seen.radians) * track / (_PIVOT_MS - TYPICAL_LAG_MS) for _, seen in ladder]
    gain, at_zero = statistics.linear_regression([duty for duty, _ in ladder], speeds)
    if gain <= 0:
        raise BackendError("A wheel gets no faster with more power. Take the jumpers off ENA and ENB.")
    return Wheel(deadband=round(max(-at_zero / gain, 0.0), 1), gain=round(gain, 6))


def _noise_and_margin(
    robot: Robot, seen: dict[int, list[Motion]], pose_error_m: float
) -> tuple[Noise, float]:
    def spread(field: str, turns: bool) -> float:
        groups = [motions for action, motions in seen.items() if is_turn(action) == turns]
        return math.sqrt(
            statistics.mean(statistics.variance(getattr(it, field) for it in each) for each in groups)
        )

    step_sd, turn_sd = spread("metres", False) / robot.step, spread("radians", True) / robot.turn
    veer_sd = spread("radians", False)
    if max(step_sd, turn_sd, veer_sd) > 0.2:
        raise BackendError(
            "The robot's moves are too erratic to train for. Check its wheels, caster and battery."
        )
    # Following the battery leaves each action a little off for a while, which to a trial is a bias.
    noise = {"step_sd": step_sd, "turn_sd": turn_sd, "veer_sd": veer_sd, "range_sd": robot.noise.range_sd}
    noise |= {"step_gain": step_sd / 2, "turn_gain": turn_sd / 2, "veer_bias": veer_sd / 2}
    # The error of one drive, along and across it, and how far the robot wanders in a turn.
    drive_sd = max(robot.step * step_sd, spread("aside", False))
    wander = statistics.mean(math.hypot(it.metres, it.aside) for it in seen[LEFT] + seen[RIGHT])
    margin = pose_error_m + _MARGIN_SDS * max(drive_sd, wander)
    return Noise(**{key: round(value, 4) for key, value in noise.items()}), min(
        math.ceil(1000 * max(margin, LEAST_MARGIN)) / 1000, 0.1
    )
