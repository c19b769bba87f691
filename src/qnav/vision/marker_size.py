"""Measures how large a marker really is, which shows whether it is at the height that the rig assumes.

Blur and gamma make white spread into black, so an outline is up to a pixel too small. That is as much as
5 cm of height. The whole pattern has edges that face both ways, so fitting it tells spread from size.
"""

import functools
import math
from typing import NamedTuple

import cv2
import numpy as np

from qnav.vision.arrays import Floats, Picture, grey, sample
from qnav.vision.markers import Marker, marker_cells
from qnav.vision.outlines import CELLS, side_length
from qnav.vision.rig import Viewpoint

_DOUBT_PX = 0.3  # the largest error of a side that was seen on sharp, dim and moving markers
_SAMPLES_PER_CELL, _MARGIN_SAMPLES = 5, 3
_EDGE_CELLS, _SMOOTHING_CELLS = 0.2, 0.35  # standard deviations of a blur
_SAMPLES = CELLS * _SAMPLES_PER_CELL + 2 * _MARGIN_SAMPLES
# In the marker's own frame, where its side is 1.
_AXIS = (np.arange(_SAMPLES) + 0.5 - _SAMPLES / 2) / (CELLS * _SAMPLES_PER_CELL)
_GRID = np.dstack(np.meshgrid(_AXIS, _AXIS)).astype(np.float32)
_CORNERS = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)], np.float32)


class MarkerSize(NamedTuple):
    """In metres, if the marker is level and at the height that was assumed."""

    across: float  # across the line of sight, which a tipped marker does not change
    along: float
    doubt: float  # as a share of the size


def measure_size(picture: Picture, marker: Marker, located: Floats, viewpoint: Viewpoint) -> MarkerSize:
    """`located` is the marker's outline in the arena, at the height that is assumed."""
    to_pixels = cv2.getPerspectiveTransform(_CORNERS, marker.outline.astype(np.float32))
    shades = grey(sample(picture, cv2.perspectiveTransform(_GRID, to_pixels), cv2.BORDER_REPLICATE))
    contrast, *stretch = (_pattern_solver(marker.id) @ shades.ravel()).tolist()
    sides = located.T @ _CORNERS @ (np.eye(2) + np.reshape(stretch, (2, 2)) / max(contrast, 1.0))
    outwards = math.atan2(*(located.mean(axis=0) - viewpoint.position[:2])[::-1])
    cos, sin = math.cos(outwards), math.sin(outwards)
    across, along = np.hypot(*(np.array([(-sin, cos), (cos, sin)]) @ sides).T).tolist()
    return MarkerSize(across, along, _DOUBT_PX / float(side_length(marker.outline)))


def certain_error(size_ratio: float, doubt: float, metres_from_camera: float) -> float:
    """How far out a pose is, at least, if its marker's size is this many times the right one.

    A wrong height scales the marker, and its level distance from the camera, by the same ratio.
    """
    return max(abs(1 - 1 / size_ratio) - doubt, 0.0) * metres_from_camera


@functools.cache
def _pattern_solver(marker_id: int) -> Floats:
    """Linear least squares from the samples to the contrast, and the contrast times a 2 x 2 stretch."""
    white = np.pad(marker_cells(marker_id) > 0, 1, constant_values=True).astype(float)
    past_edge = (_AXIS[:, None] - np.linspace(-0.5, 0.5, CELLS + 1)) * CELLS / _EDGE_CELLS
    steps = (1 + np.vectorize(math.erf)(past_edge / math.sqrt(2))) / 2
    slopes = np.exp(-(past_edge**2) / 2) * CELLS / _EDGE_CELLS / math.sqrt(math.tau)
    in_cell = -np.diff(steps, axis=1, prepend=1, append=0)
    rises_x, rises_y = np.diff(white, axis=1), np.diff(white, axis=0)
    pattern, (x, y) = in_cell @ white @ in_cell.T, np.meshgrid(_AXIS, _AXIS)
    slope_x, slope_y = in_cell @ rises_x @ slopes.T, slopes @ rises_y @ in_cell.T
    wanted = [pattern, -x * slope_x, -y * slope_x, -x * slope_y, -y * slope_y]
    shift = [slope_x, slope_y]
    spread = [in_cell @ abs(rises_x) @ slopes.T, slopes @ abs(rises_y) @ in_cell.T]
    blur = [np.gradient(slope_x, axis=1), np.gradient(slope_y, axis=0), np.gradient(slope_x, axis=0)]
    light = [np.ones_like(x), x, y, x * x, y * y, x * y, x * pattern, y * pattern]
    # Smoothing both sides makes the camera's own blur matter little.
    smooth = np.exp(-(((_AXIS[:, None] - _AXIS) * CELLS / _SMOOTHING_CELLS) ** 2) / 2)
    terms = smooth @ np.array([*wanted, *shift, *spread, *blur, *light]) @ smooth
    solver = np.linalg.pinv(terms.reshape(len(terms), -1).T)[: len(wanted)]
    return np.asarray(smooth @ solver.reshape(-1, _SAMPLES, _SAMPLES) @ smooth).reshape(len(wanted), -1)
