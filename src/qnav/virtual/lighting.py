"""The light in a home: it comes from one side, so things cast shadows, and it drifts."""

import cmath
import math
from collections.abc import Iterable

import cv2
import numpy as np
import shapely

from qnav.virtual.sprites import Sprite, disc
from qnav.virtual.things import Thing
from qnav.vision.arrays import Floats

_PENUMBRA_M = 0.012  # the standard deviation of a shadow's blur
_TEXEL_M, _BEYOND_M = 0.005, 0.5
_DRIFT, _PATCHY_DRIFT, _COLOUR_DRIFT = 0.25, 0.1, 0.08  # shares of the light, each way
_PERIODS_S = 200.0, 900.0


class Lighting:
    """One slanting lamp or window, and the light that the room scatters."""

    def __init__(self, random: np.random.Generator) -> None:
        self._slant = cmath.rect(random.uniform(0.4, 1.0), random.uniform(0, math.tau))  # per metre of height
        self._depth = random.uniform(0.35, 0.6)  # the share of the light that a shadow lacks
        self._phases, self._periods = random.uniform(0, math.tau, 14), random.uniform(*_PERIODS_S, 14)

    def gains(self, seconds: float) -> Floats:
        """Of blue, green and red, at 3 x 4 places across the picture."""
        whole, warmth, *patches = np.sin(self._phases + math.tau * seconds / self._periods)
        brightness = (1 + _DRIFT * whole) * (1 + _PATCHY_DRIFT * np.reshape(patches, (3, 4, 1)))
        return np.asarray(brightness * (1 + _COLOUR_DRIFT * warmth * np.array([-1, 0, 1])))

    def shadow_end(self, height: float) -> complex:
        """From a point on the floor to the shadow of what is this high above it, as x + iy."""
        return self._slant * height

    def shadow_of_disc(self, radius: float) -> Sprite:
        return disc(radius, (0.0, 0.0, 0.0), self._depth).softened(_PENUMBRA_M / 0.4)

    def shadows(self, things: Iterable[Thing], size: tuple[float, float]) -> Sprite:
        """To lay on a floor of this size."""
        texel_m = max(_TEXEL_M, max(size) / 1_000)
        columns, rows = (math.ceil((side + 2 * _BEYOND_M) / texel_m) for side in size)
        sprite, shade = Sprite(np.zeros((rows, columns, 4), np.float32), texel_m), np.zeros((rows, columns))
        to_texels = sprite.to_texels()
        for thing in things:
            end = self.shadow_end(thing.height)
            for piece in shapely.constrained_delaunay_triangles(thing.footprint).geoms:
                corners = shapely.get_coordinates(piece)
                swept = np.vstack([corners, corners + np.array([end.real, end.imag])])
                texels = np.rint(swept @ to_texels[:2, :2].T + to_texels[:2, 2]).astype(np.int32)
                cv2.fillConvexPoly(shade, cv2.convexHull(texels), self._depth)
        sprite.texels[..., 3] = cv2.GaussianBlur(shade, (0, 0), _PENUMBRA_M / texel_m)
        return sprite
