"""Turns the colours of surfaces into a webcam's picture: uneven light, blur, gamma and noise."""

import cv2
import numpy as np

from qnav.virtual.optics import Optics
from qnav.virtual.stage import Patch
from qnav.vision.arrays import Picture

WHOLE: Patch = np.s_[:, :]
_NOISE_SLACK_PX = 64


class Sensor:
    def __init__(self, optics: Optics, random: np.random.Generator) -> None:
        self._optics, self._random = optics, random
        width, height = optics.size
        lamps = cv2.resize(
            random.uniform(0.7, 1.1, (3, 4)).astype(np.float32), optics.size, interpolation=cv2.INTER_CUBIC
        )
        vignette = 1 + 0.5 * cv2.transform(optics.ray_map**2, np.ones((1, 2)))
        self._gain = 255 * np.sqrt(optics.light * lamps / vignette)
        # Drawn once, and slid about: fresh noise for each frame would take longer than the frame.
        shape = height + _NOISE_SLACK_PX, width + _NOISE_SLACK_PX
        self._noise = random.standard_normal(shape, np.float32) * np.float32(optics.noise)

    def expose(self, colours: Picture, patch: Patch = WHOLE) -> Picture:
        """The picture of `colours`, which fill `patch`. Blur comes before gamma, as in a real camera."""
        blurred = cv2.GaussianBlur(cv2.cvtColor(colours, cv2.COLOR_BGRA2BGR), (5, 5), self._optics.blur_px)
        down, across = self._random.integers(_NOISE_SLACK_PX, size=2)
        noise = self._noise[down:, across:][: len(blurred), : blurred.shape[1]]
        shades = cv2.multiply(
            cv2.sqrt(cv2.max(blurred, (0.0, 0.0, 0.0, 0.0))), cv2.merge([self._gain[patch]] * 3)
        )
        return cv2.add(shades, cv2.merge([noise] * 3), dtype=cv2.CV_8U)
