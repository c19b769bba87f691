"""The virtual room's solids and sonar. They are not the training model, and share no code with it."""

import itertools
import math
import random

import numpy as np
import shapely

from qnav.task.arena import Arena
from qnav.virtual.things import Thing, rim_of, walls_of

_FURTHEST_ECHO_M = 4.0
_RAYS = 21
_STRAY_ECHOES = 0.002  # of pings


class Room:
    """The true solids. `rim_shift` is x + iy."""

    def __init__(self, arena: Arena, rim_shift: complex = 0j) -> None:
        self._arena, self._floor = arena, shapely.box(*arena.boundary.bounds)
        self._walls = rim_of(arena, rim_shift) + walls_of(arena)
        self.place()

    def place(self, *things: Thing) -> None:
        """Things that the arena lacks. They replace earlier ones."""
        self._solids = shapely.union_all([it.footprint for it in (*self._walls, *things)])
        heard = shapely.union_all([it.footprint for it in (*self._walls, *things) if it.echoes])
        rings = map(shapely.get_coordinates, shapely.get_rings(shapely.get_parts(heard)))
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
