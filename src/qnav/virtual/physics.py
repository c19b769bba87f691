"""The virtual room's solids, sonar and motors. They are not the training model, and share no code with it."""

import itertools
import math
import random
from dataclasses import dataclass

import numpy as np
import shapely

from qnav.task.arena import Arena
from qnav.task.shapes import Box
from qnav.virtual.uno import Bridge

_RIM_M = 1.0
_FURTHEST_ECHO_M = 4.0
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
        self._floor = shapely.box(*self._arena.boundary.bounds)
        rim = [self._floor.buffer(_RIM_M) - self._floor] * self._arena.rim
        walls = [wall.shape() for wall in self._arena.walls]
        self._solids = shapely.union_all([*rim, *walls, *(shapely.box(*box.bounds) for box in boxes)])
        rings = map(shapely.get_coordinates, shapely.get_rings(shapely.get_parts(self._solids)))
        sides = [pair for ring in rings for pair in itertools.pairwise(ring @ (1, 1j))]
        self._from, self._to = np.reshape(sides, (-1, 2)).T  # as x + iy

    def distance(self, x: float, y: float) -> float:
        """To the nearest solid. A bare floor counts as having one far away."""
        return float(np.fmin(self._solids.distance(shapely.Point(x, y)), _FURTHEST_ECHO_M))

    def most_open_place(self) -> tuple[float, float]:
        """Of the floor that holds the start."""
        parts = shapely.get_parts(self._floor - self._solids)
        part = parts[shapely.distance(parts, shapely.Point(self._arena.start.center)).argmin()]
        x, y = shapely.maximum_inscribed_circle(part).coords[0]
        return x, y

    def echo(self, x: float, y: float, angle: float, beam: float, most_oblique: float) -> float | None:
        """The nearest surface within the beam that is square enough to send the ping back."""
        # Each side in the frame of each ray, which runs along the real axis.
        turns = np.exp(-1j * (angle + np.linspace(-beam, beam, _RAYS)))[:, None]
        one, other = (self._from - complex(x, y)) * turns, (self._to - complex(x, y)) * turns
        sides, crosses = other - one, (one.imag < 0) != (other.imag < 0)
        reach = one.real - one.imag * sides.real / np.where(crosses, sides.imag, 1)
        reach[~crosses | (reach < 0)] = np.inf
        first = reach == reach.min(axis=1, keepdims=True, initial=np.inf)
        nearest = reach[first & (np.abs(sides.imag) >= math.cos(most_oblique) * np.abs(sides))].min(
            initial=np.inf
        )
        return float(nearest) if nearest < _FURTHEST_ECHO_M else None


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
