"""The virtual robot's true motion. It is not the training model, and shares no code with it."""

import math
import random
from dataclasses import dataclass

from qnav.virtual.room import Room
from qnav.virtual.uno import Bridge

_WEAKER = 0.92
_BRAKING_S, _COASTING_S = 0.022, 0.09  # time constants
_AT_REST_M_S = 0.002
_FLAT_SHARE = 0.75  # of the battery's voltage, towards which it falls
_DRAIN_S = 3_000.0  # the time constant of that fall, in seconds of driving


@dataclass
class _Motor:
    deadband: float  # the share of full power that only overcomes friction
    top_speed: float  # metres a second
    in_reverse: float  # brushes favour one way
    lag_s: float
    luck: float = 1.0  # dust and backlash, drawn for each move
    speed: float = 0.0

    def run(self, bridge: Bridge, charge: float, seconds: float) -> None:
        wanted, lag_s = 0.0, _BRAKING_S if bridge is None else _COASTING_S
        if bridge and (power := (abs(bridge) * charge - self.deadband) / (1 - self.deadband)) > 0:
            # Slow pulses lift the low end of the curve above a straight line.
            wanted = self.top_speed * power**0.9 * self.luck * (1.0 if bridge > 0 else -self.in_reverse)
            lag_s = self.lag_s
        self.speed += (wanted - self.speed) * seconds / lag_s
        if not wanted and abs(self.speed) < _AT_REST_M_S:
            self.speed = 0.0


class Chassis:
    """`build` draws the robot, and `day` its battery's charge and its luck."""

    def __init__(self, room: Room, radius: float, build: random.Random, day: random.Random) -> None:
        self._room, self._radius, self._day = room, radius, day
        deadband, top_speed = build.uniform(0.22, 0.42), build.uniform(0.5, 0.7)
        self.motors = [
            _Motor(
                deadband + build.uniform(-0.02, 0.02),
                top_speed * strength,
                build.uniform(0.96, 1.02),
                build.uniform(0.035, 0.06),
            )
            for strength in build.sample((1.0, _WEAKER), 2)
        ]
        self.track = min(1.55 * radius, max(0.14, radius)) * build.uniform(0.92, 1.08)
        self._scrub = build.uniform(0.9, 0.97)  # the caster drags in a turn on the spot
        self._unevenness = build.uniform(0.012, 0.022)
        self.charge = day.uniform(0.95, 1.05)
        self.x, self.y = room.most_open_place()
        self.heading = day.uniform(-math.pi, math.pi)
        self.lifted = False
        self.contacts, self.least_clearance = 0, math.inf
        self._powered = self._touching = False
        self._free_m = 0.0  # it can go this far before the room need be asked again

    @property
    def pose(self) -> tuple[float, float, float]:
        return self.x, self.y, self.heading

    def put(self, x: float, y: float, heading: float) -> None:
        self.x, self.y, self.heading = x, y, heading
        self.room_changed()

    def room_changed(self) -> None:
        self._free_m = 0.0

    def run(self, bridges: tuple[Bridge, Bridge], seconds: float) -> None:
        left, right = self.motors
        powered = bool(bridges[0] or bridges[1])
        if powered and not self._powered:
            left.luck, right.luck = (self._day.gauss(1.0, self._unevenness) for _ in range(2))
        self._powered = powered
        if not (powered or left.speed or right.speed):
            return
        if powered:
            self.charge -= (self.charge - _FLAT_SHARE) * seconds / _DRAIN_S
        left.run(bridges[0], self.charge, seconds)
        right.run(bridges[1], self.charge, seconds)
        if not self.lifted:
            scrub = self._scrub if left.speed * right.speed < 0 else 1.0
            self.heading += scrub * (right.speed - left.speed) / self.track * seconds
            self._advance((left.speed + right.speed) / 2 * seconds)

    def _advance(self, metres: float) -> None:
        x, y = self.x + metres * math.cos(self.heading), self.y + metres * math.sin(self.heading)
        self._free_m -= abs(metres)
        if self._free_m <= 0:
            clearance = self._room.distance(x, y) - self._radius
            self.least_clearance = min(self.least_clearance, clearance)
            self._free_m = clearance / 2
            if clearance <= 0:
                self.contacts += not self._touching
                self._touching = True
                return
            self._touching &= clearance < 0.001
        self.x, self.y = x, y
