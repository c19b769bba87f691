"""The virtual room's true solids, and what a sonar hears among them."""

import math
import random

import numpy as np
import shapely

from qnav.task.arena import Arena, Box

_RIM_M = 1.0
_RAYS = 21
_STRAY_ECHOES = 0.002  # of pings


class Room:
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
