"""Measures markers' outlines from the whole length of their edges.

A blurred edge keeps its middle, where a blurred corner does not. It needs no search, so it is also
cheap enough to look at the corner markers in every frame.
"""

import functools
import math
from typing import NamedTuple

import cv2
import numpy as np

from qnav.vision.arrays import Flags, Floats, Picture, grey, sample

CELLS = 6  # across the black square: four bits and the border

_ALONG = np.linspace(0.12, 0.88, 18)  # shares of an edge, clear of its rounded ends
_REACH_CELLS = 0.8  # across an edge: into the black border, and out into the white margin
_MIN_STEPS, _MAX_STEP_PX = 6, 1.3  # to each side
_MAX_CELL_PX = 200
_MIN_CONTRAST = 6  # grey levels
_STRAY_CELLS = 0.15  # a crossing this far from its edge's line belongs to something else
_MIN_SHARE_ON_LINE = 0.6

# Whatever is linear is a matrix, made once. These act on an outline's four corners.
_PREVIOUS = np.roll(np.eye(4), 1, axis=0)
_EDGES = _PREVIOUS.T - np.eye(4)
# Outwards from an edge is along its neighbours, which holds for a marker seen at a slant too.
_OUTWARDS = (_PREVIOUS - _PREVIOUS.T) @ _EDGES / (2 * CELLS)
_POWERS = np.stack([np.ones_like(_ALONG), _ALONG, _ALONG**2])


class Measured(NamedTuple):
    """Outlines, and which of them can be trusted."""

    outlines: Floats  # (n, 4, 2) pixels, clockwise in the picture
    sound: Flags  # whether all four edges were there, and straight


class _Probe(NamedTuple):
    places: Picture  # from an outline's corners to the samples: by edge, along it and across it
    rises: Picture  # from the samples across an edge to their smoothed differences
    offsets: Floats  # of those differences, in cells


@functools.lru_cache(maxsize=16)
def _probe(steps: int) -> _Probe:
    across = np.linspace(-_REACH_CELLS, _REACH_CELLS, 2 * steps + 1)
    along = np.eye(4)[:, None] + _EDGES[:, None] * _ALONG[:, None]
    places = along[:, :, None] + _OUTWARDS[:, None, None] * across[:, None]
    smoothing = cv2.GaussianBlur(np.eye(len(across), dtype=np.float32), (1, 2 * (steps // _MIN_STEPS) + 1), 0)
    return _Probe(
        places.reshape(-1, 4).astype(np.float32), np.diff(smoothing, axis=0), (across[1:] + across[:-1]) / 2
    )


def measure_outlines(picture: Picture, guesses: Floats, passes: int = 1) -> Measured:
    """Improve outlines (n, 4, 2) that are within half a cell of the truth."""
    crossings, weights = _crossings(picture, guesses)
    start, slope = _fit_lines(crossings, weights)
    on_line = (np.abs(crossings - start - slope * _ALONG[:, None]) < _STRAY_CELLS) & (weights > 0)
    sound = np.ones(len(guesses), bool)
    if not on_line.all():
        start, slope = _fit_lines(crossings, weights * on_line)
        sound = on_line.mean(axis=0).reshape(-1, 4).min(axis=1) >= _MIN_SHARE_ON_LINE
    outwards = _OUTWARDS @ guesses
    # A corner starts one edge and ends the one before.
    moves = start.reshape(-1, 4, 1) * outwards + _PREVIOUS @ ((start + slope).reshape(-1, 4, 1) * outwards)
    outlines = guesses + moves
    return Measured(outlines, sound) if passes == 1 else measure_outlines(picture, outlines, passes - 1)


def _crossings(picture: Picture, outlines: Floats) -> tuple[Floats, Floats]:
    """Where black turns to white, in cells, and how far to trust it. Each edge has a column."""
    cell_px = min(max(math.dist(*outline[:2]) for outline in outlines.tolist()) / CELLS, _MAX_CELL_PX)
    probe = _probe(max(_MIN_STEPS, math.ceil(_REACH_CELLS * cell_px / _MAX_STEP_PX)))
    places = (probe.places @ outlines.astype(np.float32)).reshape(4 * len(outlines), -1, 2)
    samples = grey(sample(picture, places, cv2.BORDER_REPLICATE))
    rises = probe.rises @ samples.reshape(-1, probe.rises.shape[1]).T.astype(np.float32)
    # Only the steep part counts, so that noise and the next edge do not pull on it.
    steep = np.maximum(rises - 0.3 * rises.max(axis=0), 0)
    crossings = probe.offsets @ steep / (steep.sum(axis=0) + 1e-6)
    contrast = np.maximum(rises, 0).sum(axis=0)
    weights = contrast * (contrast > _MIN_CONTRAST)
    return crossings.reshape(-1, len(_ALONG)).T, weights.reshape(-1, len(_ALONG)).T


def _fit_lines(crossings: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Weighted least squares: each edge's offset at its start, and the change by its end."""
    total, first, second = _POWERS @ (weights + 1e-3)
    level, moment = _POWERS[:2] @ (weights * crossings)
    slope = (total * moment - first * level) / (total * second - first * first)
    return (level - slope * first) / total, slope


def side_length(outlines: Floats) -> Floats:
    """The mean side of each outline (..., 4, 2)."""
    return np.asarray(np.linalg.norm(_EDGES @ outlines, axis=-1).mean(axis=-1))
