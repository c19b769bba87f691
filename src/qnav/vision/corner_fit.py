"""Finds the camera when one corner marker is out of place.

Four centres cannot tell which one that is: each can be blamed, with another tilt of the camera. But a wrong
tilt makes the markers on one side look larger than those on the other, so their sizes decide.
"""

import cv2
import numpy as np
from scipy.optimize import least_squares

from qnav.vision.arrays import Floats
from qnav.vision.rig import Viewpoint

_PLACED_M, _MISPLACED_M = 0.002, 0.015  # standard deviations of a marker's place
_SIZE_SD = 0.0012  # as a share: the measurement, and a millimetre or two of height
_DOUBT_SDS = 2


def refit(viewpoint: Viewpoint, planned: Floats, rays: Floats, sizes: Floats) -> tuple[Viewpoint, float]:
    """The likeliest camera, and by how many metres it may still misplace a corner.

    `rays` point at the markers' centres, which should be at `planned`. `sizes` are as `viewpoint` sees them.
    """
    height, rotation = planned[0, 2], np.array(viewpoint.rotation)

    def centres(change: Floats) -> tuple[Floats, Floats]:
        """Where the markers are, and how far from the camera, if that is turned and shifted by `change`."""
        directions, position = rays @ rotation @ cv2.Rodrigues(change[:3])[0], viewpoint.position + change[3:]
        offsets = directions * (height - position[2]) / directions[:, 2:]
        return position + offsets, np.linalg.norm(offsets, axis=1)

    size_per_metre = sizes / centres(np.zeros(6))[1]

    def errors(change: Floats, doubts: Floats) -> Floats:
        points, distances = centres(change)
        scales = np.log(size_per_metre * distances)
        return np.append((points - planned)[:, :2] / doubts[:, None], (scales - scales.mean()) / _SIZE_SD)

    fits = [
        least_squares(errors, np.zeros(6), args=[it]) for it in np.where(np.eye(4), _MISPLACED_M, _PLACED_M)
    ]
    costs, answers = np.array([fit.cost for fit in fits]), np.array([centres(fit.x)[0] for fit in fits])
    chances = np.exp(costs.min() - costs)
    points = np.average(answers, axis=0, weights=chances)
    variances = np.average(((answers - points) ** 2).sum(axis=2), axis=0, weights=chances)
    return Viewpoint.solve(viewpoint.lens, points, rays), _PLACED_M + _DOUBT_SDS * float(
        variances.max() ** 0.5
    )
