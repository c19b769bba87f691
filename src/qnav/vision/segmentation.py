"""Decides which differences from the floor are things, and which are shadows or patches of light.

A shadow keeps the floor's colour and grain, and fades in at its edge. A thing fails one of those tests.
"""

from typing import NamedTuple

import cv2
import numpy as np

from qnav.vision.arrays import Flags, Picture, shrunk
from qnav.vision.background import Difference, gradient
from qnav.vision.regions import Regions, grown, square, tidied
from qnav.vision.side_faces import Nadir, side_faces

_DEEPEST_SHADOW = 0.8  # as a log ratio: it leaves a sixth of the light, after the camera's gamma
_SUNLIT = 0.1  # lighter than the rest of the floor
_MOST_TINT = 0.2  # of a coloured light, on a floor whose grain still shows
# The mean evidence of grain that counts, over 6 pixels each way.
_GRAIN_PLAINLY_KEPT, _GRAIN_KEPT, _GRAIN_DOUBTFUL, _GRAIN_LOST = 4.0, 2.0, -0.5, -5.0
_GRAIN_WIDELY_LOST = -1.3  # over about 12
_SHARP = 0.25  # the share of a thing's edge that a small blur takes away, in a camera that is in focus
_GAP_PX, _WIDE_GAP_PX = 3, 9
_LEAST_REGION_PX, _LEAST_LEAKY_PX = 20, 100  # areas
_SHORT_SHADOW_PX, _THIN_SHADOW_PX, _SLIVER_PX = 15, 7, 3
_LEVELS = 100  # grey levels to a unit of shade, where bytes are quicker than floats


class Caster(NamedTuple):
    """A known thing, whose shadow is no obstacle however sharp it is."""

    body: Flags
    reach: Flags  # of its shadow
    present: bool  # if not, it stood in the floor picture, and its shadow has lifted


class Segments(NamedTuple):
    """Pixels in neither mask are bare floor."""

    things: Flags
    unsure: Flags  # taken for a caster's shadow, though a thing of the floor's colour would look the same


class _Grain(NamedTuple):
    """What the grain says of each place, at half the resolution."""

    evidence: Picture
    kept: Flags
    lost: Flags

    @classmethod
    def of(cls, difference: Difference, casters: list[Caster]) -> "_Grain":
        votes = shrunk(difference.grain, 2)
        evidence = cv2.blur(votes, (3, 3))
        lost = (evidence < _GRAIN_LOST) | (cv2.GaussianBlur(votes, (9, 9), 1.5) < _GRAIN_WIDELY_LOST)
        for caster in casters:
            if not caster.present:  # the edge of its shadow was no grain
                lost &= ~(caster.reach & (difference.shade > -difference.tolerance))[::2, ::2]
        return cls(evidence, evidence > _GRAIN_KEPT, lost)


def segment(difference: Difference, usable: Flags, casters: list[Caster], nadir: Nadir) -> Segments:
    """Some pixels are certainly things. Sharp edges cut the rest into regions, which are judged whole."""
    grain, excess = _Grain.of(difference, casters), np.abs(difference.shade) - difference.tolerance
    edges = difference.slope > difference.tolerance + 2 * difference.ramp
    edges &= _doubled(grain.evidence < _GRAIN_PLAINLY_KEPT)
    certain = _recoloured(difference, grain, edges) | _doubled(grain.lost) | (excess > _DEEPEST_SHADOW)
    bare, unsure = _bare_regions(difference, certain, edges, usable, casters)
    bare |= _between_neighbours(difference, bare) & ~certain

    things = tidied(usable & ~bare)
    slivers = _slivers(things, certain, casters)
    things &= ~slivers
    things |= side_faces(things, difference, edges, nadir)
    # Colour marks an edge exactly, and grain does not. So beside other things the floor must prove itself.
    doubtful = (excess > 0) | edges | _doubled(grain.evidence < _GRAIN_DOUBTFUL)
    doubtful = (grown(things, 2) & doubtful) | _doubled(grown(grain.lost, 2))
    things |= doubtful & ~_doubled(grain.kept | grown(difference.coloured, 5)) & usable
    slivers |= _slivers(things, certain, casters)
    return Segments(tidied(things & ~slivers, _WIDE_GAP_PX) & usable, unsure | slivers)


def _recoloured(difference: Difference, grain: _Grain, edges: Flags) -> Flags:
    """Where the colour has changed, unless the grain shows that a coloured light did it."""
    # A patch of sun is bridged where the grain is faint.
    sunlit = ~grown(~grown(grain.kept, 3), 3) & (difference.shade[::2, ::2] > _SUNLIT)
    tinted = difference.tinted & ~_doubled((grain.kept | sunlit) & (difference.tint < _MOST_TINT))
    # JPEG leaves small, faint blots of colour, with no other sign of a thing.
    return tinted & grown(~grown(~tinted, 4) | edges | _doubled(grain.lost | difference.coloured), 6)


def _bare_regions(
    difference: Difference, certain: Flags, edges: Flags, usable: Flags, casters: list[Caster]
) -> tuple[Flags, Flags]:
    """The floor, and the part of it that is floor only if it is a caster's shadow."""
    regions = Regions(~(certain | edges), _GAP_PX)
    # Where a thing happens to match its shadow, its outline has a gap. These regions lie behind such gaps.
    leaky = Regions(regions.background, _WIDE_GAP_PX)
    test = _FloorTest(difference, edges & grown(regions.background, 2) & usable, certain)
    bare = regions.background | regions.mask(
        test.passed(regions) | _is_hollow(regions, difference, certain | edges)
    )
    bare &= ~leaky.mask(~test.passed(leaky) & (leaky.areas > _LEAST_LEAKY_PX))
    cast = (_cast(regions, difference.shade, casters) | _cast(leaky, difference.shade, casters)) & ~bare
    return bare | cast, cast


def _slivers(things: Flags, certain: Flags, casters: list[Caster]) -> Flags:
    """What sticks out of a caster's mask by very little is part of it, or of its shadow."""
    fringe = np.zeros_like(things)
    for caster in casters:
        fringe |= grown(caster.body, _SLIVER_PX) | (grown(caster.body, _THIN_SHADOW_PX) & ~certain)
    return things & fringe & ~grown(things & ~fringe, _THIN_SHADOW_PX)


def _doubled(mask: Flags) -> Flags:
    return cv2.resize(mask.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST).view(bool)


class _FloorTest:
    """Judges regions. The grain decides if it can. Otherwise floor is unchanged, or is a soft shadow."""

    def __init__(self, difference: Difference, outlines: Flags, certain: Flags) -> None:
        self._difference = difference
        # A penumbra widens with distance, so a shadow that has an outline lies close to what casts it.
        casting = difference.tinted | (difference.shade > 2 * difference.tolerance)
        self._near_a_thing = grown(casting, _SHORT_SHADOW_PX)

        # Blurring takes more from a sharp edge than from a soft one. Noise averages out along an outline.
        pixels = np.flatnonzero(outlines)
        detail = difference.shade - cv2.GaussianBlur(difference.shade, (5, 5), 0)
        slope = difference.slope.take(pixels)
        taken = slope * np.hypot(*(part.take(pixels) for part in gradient(detail)))
        sharp = min(_SHARP, taken.sum() / max(slope @ slope, 1e-9))  # less, if the camera is out of focus
        own = ~grown(certain, 1).take(pixels)
        self._outlines, self._sharpness = pixels[own], (taken - sharp * slope**2)[own]

    def passed(self, regions: Regions) -> Flags:
        shade, tolerance = regions.values(self._difference.shade), regions.values(self._difference.tolerance)
        grain = regions.mean(regions.values(self._difference.grain))
        doubt = 0.5 + 6 / np.sqrt(regions.areas + 1)  # the bias that unequal noise gives, and chance
        unchanged = regions.mean(np.abs(shade) < 0.6 * tolerance) > 0.25
        unchanged &= regions.areas > _LEAST_REGION_PX
        shadow = regions.mean((shade < 0) & regions.values(self._near_a_thing)) > 0.9
        shadow &= regions.sum_beside(self._outlines, self._sharpness, reach=2) < 0
        return np.asarray((grain > doubt) | ((unchanged | shadow) & (grain > -doubt)))


def _is_hollow(regions: Regions, difference: Difference, borders: Flags) -> Flags:
    """Shaded regions with a coloured thing all round. If one is a lid after all, its rim is still mapped."""
    pixels = np.flatnonzero(borders)
    is_coloured = _doubled(grown(difference.coloured, 1)).take(pixels)
    enclosed = regions.sum_beside(pixels, is_coloured - 0.98, reach=1) > 0
    shaded, grain = regions.values(difference.shade) < 0, regions.values(difference.grain)
    return np.asarray(enclosed & (regions.mean(shaded) > 0.9) & (regions.mean(grain) > _GRAIN_DOUBTFUL))


def _cast(regions: Regions, shade: Picture, casters: list[Caster]) -> Flags:
    """The regions that touch a caster, and are shaded as far as its shadow could fall and no further."""
    if not regions.areas.any():
        return np.zeros(shade.shape, bool)
    cast, shades = np.zeros(len(regions.areas), bool), regions.values(shade)
    for caster in casters:
        shaded = (shades < 0 if caster.present else shades > 0) & regions.values(caster.reach)
        cast |= (regions.mean(regions.values(grown(caster.body, regions.rim_px))) > 0) & (
            regions.mean(shaded) > 0.9
        )
    return regions.mask(cast)


def _between_neighbours(difference: Difference, bare: Flags) -> Flags:
    """Pixels no lighter or darker than the floor nearby, as on the sharp part of a shadow's edge."""
    level: Picture = cv2.convertScaleAbs(difference.shade, alpha=_LEVELS, beta=128)
    slack, away = cv2.convertScaleAbs(difference.tolerance, alpha=_LEVELS / 2), ~bare * np.uint8(255)
    lightest, darkest = cv2.dilate(level & ~away, square(7)), cv2.erode(level | away, square(7))
    return np.asarray((level <= cv2.add(lightest, slack)) & (level >= cv2.subtract(darkest, slack)))
