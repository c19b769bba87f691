"""Completes a thing whose shaded side looks like a shadow, or like the floor.

In a top view, a thing's top is displaced away from the point under the camera, and a side lies between them.
The foot of that side is what the robot would hit.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np

from qnav.vision.arrays import Flags, Picture
from qnav.vision.background import Difference
from qnav.vision.regions import grown, square

_LOWEST_LIKELY_M, _TALLEST_M = 0.06, 0.4
_EDGE_PX, _LOOK_BACK_PX = 3, 40
_SIDE_DARKER = 0.1  # than its top, at least, as a log ratio
_IF_CHANGED, _IF_UNCHANGED = 0.7, -0.5  # the evidence of a side that a pixel's shade gives
_PRIOR = 1.5  # for a side of the lowest likely height, since few things are flat


class Nadir(NamedTuple):
    """The point under the camera."""

    pixel: complex  # column + i row
    height: float  # of the camera, in metres


class _Rays(NamedTuple):
    """From pixels towards the nadir. Both are column + i row."""

    starts: Picture
    ways: Picture
    shape: tuple[int, ...]

    def pixels(self, steps: Picture) -> Picture:
        """Flat indices, with a row for each ray."""
        points = self.starts[:, None] + self.ways[:, None] * steps + (0.5 + 0.5j)
        places = points.imag.astype(int), points.real.astype(int)
        return np.asarray(np.ravel_multi_index(places, self.shape, "clip"))

    def only(self, chosen: Any) -> "_Rays":
        return _Rays(self.starts[chosen], self.ways[chosen], self.shape)


def side_faces(things: Flags, difference: Difference, edges: Flags, nadir: Nadir) -> Flags:
    """Follows a ray from each top's edge, as far as makes the evidence of a side greatest."""
    rays, top = _from_tops(things, difference, nadir)
    longest = np.abs(nadir.pixel - rays.starts)[:, None] * _TALLEST_M / nadir.height
    steps = np.arange(1, longest.max(initial=1) + 1)
    ahead = rays.pixels(steps)
    shade, tolerance = difference.shade.take(ahead), difference.tolerance.take(ahead)
    evidence = np.where(np.abs(shade) > tolerance, _IF_CHANGED, _IF_UNCHANGED) - difference.grain.take(ahead)
    evidence += _PRIOR * (steps <= 1 + longest * _LOWEST_LIKELY_M / _TALLEST_M)
    at_foot = edges.take(ahead) & (difference.slope.take(ahead) > 2 * tolerance)
    evidence[at_foot | (steps > longest) | (shade > top[:, None] - _SIDE_DARKER)] = -np.inf
    evidence[:, : _EDGE_PX - 1] = 0  # still the top's own edge
    totals = evidence.cumsum(axis=1)
    lengths = np.where(totals.max(axis=1) > 1, totals.argmax(axis=1) + 1, 0)
    sides: Picture = things.astype(np.uint8)
    sides.put(ahead[steps <= lengths[:, None]], 1)
    sides = cv2.morphologyEx(sides, cv2.MORPH_CLOSE, square(3))
    return cv2.morphologyEx(sides, cv2.MORPH_OPEN, square(5)).view(bool)  # a stray ray is no side


def _from_tops(things: Flags, difference: Difference, nadir: Nadir) -> tuple[_Rays, Picture]:
    """The rays that leave a top of the floor's hue with no side found yet, and the shade of that top."""
    down, across = np.divmod(np.flatnonzero(things & grown(~things, 1)), things.shape[1])
    starts = across + 1j * down
    rays = _Rays(starts, (nadir.pixel - starts) / np.maximum(np.abs(nadir.pixel - starts), 1), things.shape)
    rays = rays.only(~things.take(rays.pixels(np.array([1.5])))[:, 0])
    rows, columns = np.unravel_index(rays.pixels(-np.arange(2 * _EDGE_PX)), things.shape)
    rays = rays.only(~difference.coloured[rows // 2, columns // 2].any(axis=1))  # its sides would be too
    behind = rays.pixels(-np.arange(_LOOK_BACK_PX))
    within = np.logical_and.accumulate(things.take(behind), axis=1)
    shades = np.where(within, difference.shade.take(behind), -np.inf)
    nearest = shades[:, :_EDGE_PX].max(axis=1)
    is_top = nearest > shades.max(axis=1) - 2 * _SIDE_DARKER
    return rays.only(is_top), nearest[is_top]
