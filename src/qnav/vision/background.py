"""Background subtraction: how each pixel of a top view differs from the bare floor, in any light.

Light multiplies, so pictures are compared by the log of their ratio, in which 0.05 is about 5%.
"""

from typing import NamedTuple

import cv2
import numpy as np

from qnav.vision.arrays import Flags, Picture, grey, shrunk
from qnav.vision.light_model import LightModel, light_field
from qnav.vision.regions import square

_LOG = np.log(np.arange(256, dtype=np.float32) + 2)
_DARKNESS = 1 / (np.arange(256, dtype=np.float32) + 8)  # noise is even in grey levels, so its log is not
_LEAST_NOISE, _LEAST_COLOUR_NOISE, _WHITE = 0.3, 1.2, 253  # grey levels; JPEG rounds colour coarsely
_LEAST_STEP, _LEAST_TINT, _COLOURED = 0.03, 0.025, 0.12
_SHADOW_TINT = 0.15  # for each unit of shade, since the light in a shadow has not come from the lamp
_MISALIGNMENT = 0.25  # the share of the floor's own local contrast that a tiny shift of the camera leaves
_MOST_VOTE = 8.0  # of a pixel, so that an edge does not outvote the grain beside it


class Difference(NamedTuple):
    """A top view over the background, with the smooth change of the light taken out."""

    shade: Picture  # negative where it is darker
    tolerance: Picture  # what noise could explain, of the shade or of its slope
    slope: Picture  # of the shade, over two pixels
    ramp: Picture  # the part of the slope that is broad, as a penumbra is
    grain: Picture  # the evidence that the floor's grain still shows: negative if it has gone, 0 if plain
    tint: Picture  # the change of colour, at half the resolution
    coloured: Flags  # where that is far more than a shadow would give, at half the resolution too
    tinted: Flags  # where it is more than a shadow or noise would give
    brightening: float  # of the light as a whole
    recolouring: float
    clipped: float  # the share of the floor that is overexposed in only one of the pictures
    noise: float  # of the shade, on most of the floor


class _Channels(NamedTuple):
    """Colour is at half the resolution, since cameras send no more."""

    level: Picture  # in grey levels
    shade: Picture  # its log
    colour: list[Picture]  # the logs of blue and of red, each over grey
    weakest: Picture  # the level of the dimmer of those two

    @classmethod
    def of(cls, view: Picture) -> "_Channels":
        level, small = grey(view), shrunk(view, 2)
        blue, _, red = cv2.split(small)
        shade = cv2.LUT(grey(small), _LOG)
        return cls(
            level,
            cv2.LUT(level, _LOG),
            [cv2.LUT(part, _LOG) - shade for part in (blue, red)],
            cv2.min(blue, red),
        )


class Background:
    """The top view of the bare floor. Views must have an even number of rows and of columns."""

    def __init__(self, view: Picture) -> None:
        self._view = view
        self._floor = floor = _Channels.of(view)
        self._light = LightModel((len(view) // 2, view.shape[1] // 2))
        self._gradient = gradient(floor.shade)
        # A steady slope is no grain. It may be the edge of a shadow that has lifted since.
        steady = cv2.magnitude(*(cv2.blur(part, (7, 7)) for part in self._gradient))
        self._floor_ramp = np.minimum(steady, 2 * _ramp(cv2.magnitude(*self._gradient), 7))
        self._slack = _MISALIGNMENT * _contrast(floor.shade)
        self._colour_slack = _MISALIGNMENT * np.hypot(*map(_contrast, floor.colour))

    def subtract(self, view: Picture, usable: Flags) -> Difference:
        """The light and the noise are estimated from the `usable` pixels."""
        now, floor = _Channels.of(view), self._floor
        shade = now.shade - floor.shade
        colour = [after - before for after, before in zip(now.colour, floor.colour, strict=True)]
        light = self._light.fit([shade[::2, ::2], *colour], usable[::2, ::2])
        for ratio, surface in zip([shade, *colour], light, strict=True):
            ratio -= light_field(surface, ratio.shape)

        slopes = gradient(shade)
        slope = cv2.magnitude(*slopes)
        ramp = _ramp(slope, 5)
        darkness = cv2.LUT(cv2.min(now.level, floor.level), _DARKNESS)
        noise = darkness * max(_spread(slopes[0], darkness, usable), _LEAST_NOISE)
        tint = cv2.magnitude(*(cv2.GaussianBlur(part, (3, 3), 0.6) for part in colour))
        brightening, *recolouring = light[:, 0, 0].tolist()
        return Difference(
            shade=shade,
            tolerance=np.maximum(3.5 * noise, _LEAST_STEP) + self._slack,
            slope=slope,
            ramp=ramp,
            grain=self._grain_evidence(slopes, cv2.max(noise, cv2.max(ramp / 2, self._floor_ramp))),
            tint=tint,
            coloured=tint > _COLOURED + _SHADOW_TINT * np.abs(shade[::2, ::2]),
            tinted=self._tinted(
                tint,
                shade[::2, ::2],
                cv2.LUT(cv2.min(now.weakest, floor.weakest), _DARKNESS),
                usable[::2, ::2],
            ),
            brightening=brightening,
            recolouring=float(np.hypot(*recolouring)),
            clipped=_clipped(view, self._view, shade),
            noise=float(np.median(noise[::16, ::16])),
        )

    def _grain_evidence(self, slopes: list[Picture], noise: Picture) -> Picture:
        """A log likelihood ratio. On the floor the ratio is flat, and on a plain thing the picture is."""
        weight, evidence = 0.5 / noise**2, np.zeros_like(noise)
        for of_ratio, of_floor in zip(slopes, self._gradient, strict=True):
            # One picture has half the variance of a ratio, and the 0.25 makes that up.
            evidence += _capped((of_ratio + of_floor) ** 2 * weight + 0.25)
            evidence -= _capped(of_ratio**2 * weight)
        return evidence

    def _tinted(self, tint: Picture, shade: Picture, darkness: Picture, usable: Flags) -> Flags:
        noise = darkness * max(_spread(tint, darkness, usable), _LEAST_COLOUR_NOISE)
        allowed = np.maximum(2.4 * noise, _LEAST_TINT) + self._colour_slack + _SHADOW_TINT * np.abs(shade)
        allowed = np.maximum(allowed, 0.35 * cv2.dilate(tint, square(3)))  # colour bleeds past an edge
        return np.asarray(cv2.resize(tint - allowed, None, fx=2, fy=2) > 0)


def gradient(shade: Picture) -> list[Picture]:
    """Across and down, as the change over two pixels."""
    return [cv2.Sobel(shade, -1, across, 1 - across, scale=0.25) for across in (1, 0)]


def _clipped(one: Picture, other: Picture, shade: Picture) -> float:
    some = np.s_[::16, ::16]
    in_one, in_other = (view[some].max(axis=2) >= _WHITE for view in (one, other))
    return float(np.mean((in_one != in_other) & (np.abs(shade[some]) < 0.15)))  # a white thing is lighter


def _capped(votes: Picture) -> Picture:
    return cv2.threshold(votes, _MOST_VOTE, 0, cv2.THRESH_TRUNC, votes)[1]


def _ramp(slope: Picture, width_px: int) -> Picture:
    return cv2.morphologyEx(slope, cv2.MORPH_OPEN, square(width_px))


def _contrast(shade: Picture) -> Picture:
    return cv2.morphologyEx(shade, cv2.MORPH_GRADIENT, square(3))


def _spread(errors: Picture, scale: Picture, usable: Flags) -> float:
    """The standard deviation of `errors / scale`, from a median, which things do not disturb."""
    some = np.s_[::7, ::7]
    sample = np.abs(errors[some] / scale[some])[usable[some]]
    return 1.48 * float(np.median(sample)) if sample.size else 0.0
