"""Moves, resets and reads the robot in a world made by `qnav world`."""

from __future__ import annotations

import math
import textwrap
from typing import Any

from controller import Supervisor

HOME = "qnav_home"  # the name of the saved state
HEAD_TOLERANCE_RAD = 1e-3
HEAD_PATIENCE_TICKS = 60
# A reset drops the contacts, so the body dips, and each tick takes back only a fifth of that.
SETTLING_TICKS = 25
LABEL_COLOUR = 0x202830


class SimulationEndedError(Exception):
    """Webots is quitting, or reloading the world."""


class Rover:
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._tick_ms = int(supervisor.getBasicTimeStep())
        self._node = supervisor.getSelf()
        self._wheels = [self._device(f"{side} wheel motor") for side in ("left", "right")]
        self._head = self._device("head motor")
        self._head_angle = self._device("head angle")
        self._rays = [self._device(f"ray {number}") for number in range(3)]
        for sensor in (self._head_angle, *self._rays):
            sensor.enable(self._tick_ms)
        self._translation = self._node.getField("translation")
        self._rotation = self._node.getField("rotation")
        self._node.saveState(HOME)
        self._label = ""
        self._look = 0.0
        self._floor_level = math.inf
        self._touched = False
        self._free_wheels()
        self.tick()  # sensors read NaN until their first sample

    def _device(self, name: str) -> Any:
        device = self._supervisor.getDevice(name)
        if device is None:
            raise SystemExit(f"The robot has no '{name}'. Make the world again with `qnav world`.")
        return device

    def tick(self) -> None:
        if self._supervisor.step(self._tick_ms) == -1:
            raise SimulationEndedError

    def say(self, label: str, line: str | None = None) -> None:
        """Show a label over the 3D view, and a line in the console. Webots shows neither until it steps."""
        if line is not None:
            print(line, flush=True)
        self._label = label
        self._show_label()
        self.tick()

    def _show_label(self) -> None:
        if self._label:
            text = textwrap.fill(self._label, 70)
            self._supervisor.setLabel(0, text, 0.01, 0.01, 0.08, LABEL_COLOUR, 0.0, "Arial")

    def reset(self, x: float, y: float, heading: float, look: float, floor_level: float) -> dict[str, Any]:
        """Restore the joints as well as the pose: a robot that is only teleported slowly comes apart."""
        self._node.loadState(HOME)
        self._translation.setSFVec3f([x, y, 0.0])
        self._rotation.setSFRotation([0.0, 0.0, 1.0, heading])
        self._node.resetPhysics()
        self._free_wheels()
        self._look, self._floor_level, self._touched = look, floor_level, False
        self._show_label()  # some versions clear it with the state
        for _ in range(SETTLING_TICKS):
            self.tick()
        return self._observe()

    def move(self, left: float, right: float, ticks: int) -> dict[str, Any]:
        """Turn each wheel by an angle in radians, or until the robot touches a wall."""
        # Easing in and out keeps the wheels from slipping and the body from rearing.
        shares = [math.sin(math.pi * (tick + 0.5) / ticks) for tick in range(ticks)]
        per_second = 1000 / self._tick_ms / sum(shares)
        for share in shares:
            self._spin(left * share * per_second, right * share * per_second)
            self._tick_and_feel()
            if self._touched:
                break
        self._spin(0.0, 0.0)
        return self._observe()

    def _free_wheels(self) -> None:
        """Motors are in position mode at the start, and again after `loadState`."""
        for wheel in self._wheels:
            wheel.setPosition(float("inf"))
        self._spin(0.0, 0.0)

    def _spin(self, left: float, right: float) -> None:
        self._wheels[0].setVelocity(left)
        self._wheels[1].setVelocity(right)

    def _tick_and_feel(self) -> None:
        """Contacts list only the last tick and never name the other body, so height tells wall from floor."""
        self.tick()
        if any(contact.point[2] > self._floor_level for contact in self._node.getContactPoints(True)):
            self._touched = True

    def _range_at(self, angle: float) -> float:
        self._head.setPosition(angle)
        for _ in range(HEAD_PATIENCE_TICKS):
            # One more tick after the head arrives, so that the rays are sampled where it rests.
            arrived = abs(self._head_angle.getValue() - angle) < HEAD_TOLERANCE_RAD
            self._tick_and_feel()
            if arrived:
                return float(min(ray.getValue() for ray in self._rays))
        return math.nan

    def _observe(self) -> dict[str, Any]:
        angles = [self._look, 0.0, -self._look]
        if self._head_angle.getValue() < 0:  # sweep back from where the last scan ended
            angles.reverse()
        seen = {angle: self._range_at(angle) for angle in angles}
        x, y, z = self._node.getPosition()
        rotation = self._node.getOrientation()
        return {
            "pose": [x, y, math.atan2(rotation[3], rotation[0])],
            "height": z,
            "uprightness": rotation[8],
            "ranges": [seen[0.0], seen[self._look], seen[-self._look]],
            "touched": self._touched,
        }
