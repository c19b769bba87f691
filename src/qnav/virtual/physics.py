"""The virtual room's solids, sonar and motors. They are not the training model, and share no code with it."""

import math
import random
from dataclasses import dataclass

import numpy as np
import shapely

from qnav.task.arena import Arena, Box
from qnav.virtual.uno import Bridge

_RIM_M = 1.0
_RAYS = 21
_STRAY_ECHOES = 0.002  # of pings
_WEAKER = 0.92
_BRAKING_S, _COASTING_S = 0.022, 0.09  # time constants
_AT_REST_M_S = 0.002
_FLAT_SHARE = 0.75  # of the battery's voltage, towards which it falls
_DRAIN_S = 3_000.0  # the time constant of that fall, in seconds of driving


class Room:
    """The true solids, which may include boxes that the arena's file lacks."""

    def __init__(self, arena: Arena) -> None:
        self._arena = arena
        self.place_boxes()

    def place_boxes(self, *boxes: Box) -> None:
        """Things that the arena's file lacks. They replace earlier ones."""
        left, bottom, right, top = self._arena.rim.bounds
        rim = [
            (left - _RIM_M, bottom, left, top),
            (right, bottom, right + _RIM_M, top),
            (left, bottom - _RIM_M, right, bottom),
            (left, top, right, top + _RIM_M),
        ]
        solids = np.array(rim + [box.bounds for box in (*self._arena.walls, *boxes)])
        self._lows, self._highs = solids[:, :2], solids[:, 2:]

    def distance(self, x: float, y: float) -> float:
        gaps = np.maximum(np.maximum(self._lows - (x, y), (x, y) - self._highs), 0.0)
        return float(np.hypot(*gaps.T).min())

    def most_open_place(self) -> tuple[float, float]:
        """Of the floor that holds the start."""
        solids = shapely.union_all(shapely.box(*self._lows.T, *self._highs.T))
        parts = shapely.get_parts(shapely.box(*self._arena.rim.bounds) - solids)
        part = parts[shapely.distance(parts, shapely.Point(self._arena.start.center)).argmin()]
        x, y = shapely.maximum_inscribed_circle(part).coords[0]
        return x, y

    def echo(self, x: float, y: float, angle: float, beam: float, most_oblique: float) -> float | None:
        """The nearest surface within the beam that is square enough to send the ping back."""
        angles = angle + np.linspace(-beam, beam, _RAYS)
        rays = np.stack([np.cos(angles), np.sin(angles)], axis=1)[:, None] + 1e-12
        one, other = (self._lows - (x, y)) / rays, (self._highs - (x, y)) / rays
        enters = np.minimum(one, other)
        reach = enters.max(axis=2)
        reach[(reach < 0) | (reach > np.maximum(one, other).min(axis=2))] = np.inf
        each, first = np.arange(_RAYS), reach.argmin(axis=1)
        squareness = np.abs(rays[each, 0, enters[each, first].argmax(axis=1)])
        heard = reach[each, first][squareness >= math.cos(most_oblique)]
        return float(heard.min()) if len(heard) and heard.min() < 4.0 else None


class Sonar:
    """An HC-SR04 with a wide beam, which misses oblique walls and now and then hears a stray echo."""

    def __init__(self, room: Room, build: random.Random, day: random.Random) -> None:
        self._room, self._day = room, day
        self._beam = math.radians(build.uniform(12, 20))
        self._most_oblique = math.radians(build.uniform(20, 40))
        self._face_m = build.uniform(0.005, 0.015)  # ahead of the servo's shaft
        self._askew = build.uniform(-0.05, 0.05)  # the horn fits only every few degrees

    def ping(self, x: float, y: float, angle: float) -> float | None:
        if self._day.random() < _STRAY_ECHOES:
            return self._day.uniform(0.03, 1.0)
        metres = self._room.echo(x, y, angle + self._askew, self._beam, self._most_oblique)
        return metres and max(metres - self._face_m + self._day.gauss(0.0, 0.002), 0.02)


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


class VirtualChassis:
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
