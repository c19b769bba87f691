"""Background subtraction: which pixels of a top view show a thing, and which show floor in another light.

Light multiplies, so pictures are compared by their log ratio. A shadow keeps the floor's colour and grain,
and fades in at its edge. A thing fails at least one of those three tests.
"""

from typing import NamedTuple

import cv2
import numpy as np

from qnav.vision.arrays import Flags, Floats, Picture, grey, shrunk
from qnav.vision.lighting import LightModel, light_field

# Differences are natural logs of pixel values, so 0.05 is about 5%.
_LOG = np.log(np.arange(256, dtype=np.float32) + 2)
_DEEPEST_SHADOW = 0.8  # which leaves a sixth of the light, after the camera's gamma
_LEAST_STEP = 0.03
_LEAST_TINT = 0.025
_SHADOW_TINT = 0.15  # for each unit of shade: the light in a shadow comes from other things than the lamp
_MOST_TINT = 0.2  # of a coloured light on a floor whose grain still shows
_MISALIGNMENT = 0.25  # the share of the floor's own local contrast that a tiny shift of the camera leaves
_LEAST_NOISE = 0.3  # grey levels
_GRAIN_PX = 5
_GAP_PX = 3  # a gap in an outline that is narrower lets no floor through
_SPECK_PX, _POCKET_PX = 8, 150  # areas


class Difference(NamedTuple):
    """What a top view shows that the background does not."""

    things: Flags
    unsure: Flags  # taken for a caster's shadow, though it could be a thing of the floor's colour
    brightening: float  # of the light, as a log ratio
    tint: float  # likewise, of its colour
    noise: float  # of the log ratio, on the floor


class Caster(NamedTuple):
    """A known thing, whose shadow is no obstacle however sharp it is."""

    body: Flags
    reach: Flags  # of its shadow
    present: bool  # in the view; if not, it was in the background, and its shadow has lifted


class _Channels(NamedTuple):
    """Logs. Colour is at half the resolution, since cameras send no more."""

    level: Picture  # grey levels
    shade: Picture
    colour: list[Picture]  # blue and red, each over grey

    @classmethod
    def of(cls, view: Picture) -> "_Channels":
        level, small = grey(view), shrunk(view, 2)
        blue, _, red = cv2.split(small)
        shade = cv2.LUT(grey(small), _LOG)
        return cls(level, cv2.LUT(level, _LOG), [cv2.LUT(part, _LOG) - shade for part in (blue, red)])


class Background:
    """The top view of the bare floor. Views must have an even number of rows and of columns."""

    def __init__(self, view: Picture) -> None:
        self._floor = floor = _Channels.of(view)
        self._light = LightModel((len(view) // 2, view.shape[1] // 2))
        self._grain = _detail(floor.shade)
        self._slack = _MISALIGNMENT * _contrast(floor.shade)
        self._colour_slack = _MISALIGNMENT * np.hypot(*map(_contrast, floor.colour))

    def subtract(self, view: Picture, usable: Flags, casters: list[Caster]) -> Difference:
        """Only the `usable` pixels are judged."""
        now, floor = _Channels.of(view), self._floor
        shade = now.shade - floor.shade
        colour = [after - before for after, before in zip(now.colour, floor.colour, strict=True)]
        light = self._light.fit([shrunk(shade, 2), *colour], usable[::2, ::2])
        for ratio, surface in zip([shade, *colour], light, strict=True):
            ratio -= light_field(surface, ratio.shape)

        detail = _detail(shade)
        # A sensor's noise is about the same in grey levels everywhere, so its log grows in the dark.
        darkness = 1 / (cv2.min(now.level, floor.level) + np.float32(8))
        noise = darkness * max(_spread(detail, darkness, usable), _LEAST_NOISE)
        grain_kept, grain_lost = self._grain_test(detail, noise)
        tint, tinted = self._colour_test(colour, shade, darkness, usable)
        tolerance = cv2.max(3.5 * noise, _LEAST_STEP) + self._slack
        change = np.abs(shade)
        certain = (tinted & ~(grain_kept & (tint < _MOST_TINT))) | grain_lost
        certain |= change > tolerance + _DEEPEST_SHADOW
        edges = _sharp_edges(shade, tolerance) & ~grain_kept
        regions = _Regions(~certain & ~edges)
        bare = regions.where(regions.is_floor(usable & (grain_kept | (change < 0.6 * tolerance))))
        unsure = np.zeros_like(bare)
        for caster in casters:
            shaded = shade < -_LEAST_STEP if caster.present else shade > _LEAST_STEP
            fits = (regions.share(caster.body) > 0) & (regions.share(shaded & caster.reach) > 0.9)
            unsure |= regions.where(fits) & ~bare
        bare |= unsure
        bare |= _between_neighbours(shade, bare, tolerance) & ~certain
        things = _tidied(usable & ~bare)
        means = light[:, 0, 0]
        return Difference(
            things & usable,
            unsure,
            float(means[0]),
            float(np.hypot(*means[1:])),
            float(np.median(noise[::8, ::8])),
        )

    def _grain_test(self, detail: Picture, noise: Picture) -> tuple[Flags, Flags]:
        """Where the floor's grain still shows, and where it has gone. A plain floor has neither."""
        # Each pixel's say is limited, so that an edge does not outvote the grain beside it.
        limit = 4 * noise
        errors = [cv2.min(np.abs(error), limit) / noise for error in (detail, detail + self._grain)]
        if_floor, if_plain = (cv2.blur(shrunk(error * error, 2), (3, 3)) for error in errors)
        kept = if_plain > 2 * if_floor + 1
        lost = if_floor > 2.5 * if_plain + 2.5
        return _doubled(kept.view(np.uint8)).view(bool), _doubled(lost.view(np.uint8)).view(bool)

    def _colour_test(
        self, colour: list[Picture], shade: Picture, darkness: Picture, usable: Flags
    ) -> tuple[Picture, Flags]:
        """How much the colour has changed, and where that is more than a shadow would change it."""
        tint = cv2.magnitude(*(cv2.GaussianBlur(part, (3, 3), 0.6) for part in colour))
        darkness = shrunk(darkness, 2)
        noise = darkness * _spread(tint, darkness, usable[::2, ::2])
        allowed = (
            cv2.max(2.2 * noise, _LEAST_TINT) + self._colour_slack + _SHADOW_TINT * np.abs(shrunk(shade, 2))
        )
        return _doubled(tint), cv2.resize(tint - allowed, None, fx=2, fy=2) > 0


def _square(side: int) -> Picture:
    return np.ones((side, side), np.uint8)


def _doubled(picture: Picture) -> Picture:
    return cv2.resize(picture, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)


def _detail(shade: Picture) -> Picture:
    return np.asarray(shade - cv2.blur(shade, (_GRAIN_PX, _GRAIN_PX)))


def _contrast(shade: Picture) -> Picture:
    return cv2.morphologyEx(shade, cv2.MORPH_GRADIENT, _square(3))


def _spread(errors: Picture, scale: Picture, usable: Flags) -> float:
    """The standard deviation of `errors / scale`, from a median, which things do not disturb."""
    some = np.s_[::7, ::7]
    sample = np.abs(errors[some] / scale[some])[usable[some]]
    return 1.48 * float(np.median(sample)) if sample.size else 0.0


def _sharp_edges(shade: Picture, tolerance: Picture) -> Flags:
    """Where the slope is a narrow ridge. Across a shadow's penumbra it is a broad one."""
    slope = cv2.magnitude(*(cv2.Sobel(shade, -1, *order, scale=0.25) for order in ((1, 0), (0, 1))))
    broad = cv2.morphologyEx(slope, cv2.MORPH_OPEN, _square(5))
    return np.asarray(slope > tolerance + 2 * broad)


class _Regions:
    """The connected parts of a mask. Arrays of their properties are indexed by label, and label 0 is none."""

    def __init__(self, mask: Flags) -> None:
        wide = cv2.erode(mask.view(np.uint8), _square(_GAP_PX))
        self._count, self._labels = cv2.connectedComponents(wide, connectivity=4)
        self._sampled = self._labels[::2, ::2].astype(np.intp)
        self._areas = np.bincount(self._sampled.ravel(), minlength=self._count)
        self._areas[0] = 0

    def share(self, mask: Flags) -> Floats:
        """Of each region, that is in `mask`."""
        return np.bincount(self._sampled[mask[::2, ::2]], minlength=self._count) / np.maximum(self._areas, 1)

    def is_floor(self, seeds: Flags) -> Flags:
        """The largest region, and those with a fair share of pixels that are like the floor."""
        return np.asarray(((self.share(seeds) - 0.25) * self._areas > 2) | (self._areas == self._areas.max()))

    def where(self, chosen: Flags) -> Flags:
        """The pixels of the chosen regions."""
        if not chosen[1:].any():
            return np.zeros(self._labels.shape, bool)
        table = np.append(False, chosen[1:]).view(np.uint8)
        return cv2.dilate(table.take(self._labels), _square(_GAP_PX)).view(bool)


def _between_neighbours(shade: Picture, bare: Flags, tolerance: Picture) -> Flags:
    """Pixels no lighter or darker than the floor nearby, as on the sharp part of a shadow's edge."""
    away = np.float32(100) * ~bare
    lightest, darkest = cv2.dilate(shade - away, _square(7)), cv2.erode(shade + away, _square(7))
    return np.asarray((shade < lightest + tolerance / 2) & (shade > darkest - tolerance / 2))


def _tidied(things: Flags) -> Flags:
    """Without specks, and without pockets where a thing happens to look like the floor."""
    mask = cv2.morphologyEx(things.view(np.uint8), cv2.MORPH_CLOSE, _square(3))
    outlines, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    areas = [cv2.contourArea(outline, oriented=True) for outline in outlines]  # positive for a hole
    for outline, area in zip(outlines, areas, strict=True):
        if 0 < area < _POCKET_PX:
            cv2.fillPoly(mask, [outline], (1,))
        elif area <= 0 and len(outline) / 2 + 1 - area < _SPECK_PX:  # its pixels, by Pick's theorem
            cv2.fillPoly(mask, [outline], (0,))
    return mask.view(bool)
