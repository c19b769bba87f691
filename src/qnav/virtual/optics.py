"""The true camera of a rendered room. It shares no geometry with the tracker, which it tests."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from qnav.vision.arrays import Floats, Picture, Size
from qnav.vision.rig import Layout

_GRID_PX = 4  # rays are solved this far apart, and interpolated between
_BORDER = 0.04  # of the picture, kept clear of the corner markers


@dataclass(frozen=True)
class Optics:
    """A webcam, how it is mounted, and the light in the room."""

    size: Size = (1920, 1080)
    focal: float = 0.67  # in picture widths
    off_centre: tuple[float, float] = (0.0, 0.0)  # of the lens's axis, in picture widths
    barrel: float = -0.1  # Brown's k1
    decentring: tuple[float, float] = (0.0, 0.0)  # Brown's p1 and p2
    tilt: float = 0.1  # radians from straight down
    tilt_towards: float = 0.0
    roll: float = 0.0
    light: float = 1.0  # 0.1 is a dim room
    noise: float = 2.0  # grey levels
    blur_px: float = 0.8

    @classmethod
    def drawn(cls, random: np.random.Generator, layout: Layout) -> Self:
        """Any way up over a square arena. Over a long one, the picture's long side lies along it."""
        width, height = layout.arena_size
        along = math.pi * (random.integers(2) + (height > width) / 2) + random.uniform(-0.08, 0.08)
        any_way = random.uniform(-math.pi, math.pi)
        return cls(
            focal=random.uniform(0.58, 0.75),
            off_centre=(random.normal(0, 0.006), random.normal(0, 0.006)),
            barrel=random.uniform(-0.25, 0.0),
            decentring=(random.normal(0, 5e-4), random.normal(0, 5e-4)),
            tilt=math.radians(random.uniform(0, 15)),
            tilt_towards=random.uniform(-math.pi, math.pi),
            roll=any_way if max(width, height) < 1.2 * min(width, height) else float(along),
            light=random.uniform(0.5, 1.0),
            noise=random.uniform(1.5, 3.0),
            blur_px=random.uniform(0.6, 1.0),
        )

    @property
    def focal_px(self) -> float:
        return self.focal * self.size[0]

    @property
    def centre_px(self) -> Floats:
        return np.asarray((np.array(self.size) - 1) / 2 + np.array(self.off_centre) * self.size[0])

    def pixels(self, points: Floats) -> Floats:
        """Where points (..., 3) in the camera's frame appear."""
        return self._distorted(points[..., :2] / points[..., 2:]) * self.focal_px + self.centre_px

    def directions(self, pixels: Floats) -> Floats:
        """The (x, y) at depth 1 that appear at these pixels."""
        wanted = (pixels - self.centre_px) / self.focal_px
        radii = np.linspace(0, 3, 3_000)
        bent = np.maximum(np.hypot(wanted[..., 0], wanted[..., 1]), 1e-9)
        stretch = (np.interp(bent, radii * self._radial(radii**2), radii) / bent)[..., None]
        guess = wanted * stretch
        for _ in range(3):  # for the decentring
            guess += (wanted - self._distorted(guess)) * stretch
        return np.asarray(guess)

    @cached_property
    def ray_map(self) -> Picture:
        """`directions` for every pixel."""
        width, height = self.size
        across, down = ((np.arange(-1, side // _GRID_PX + 2) + 0.5) * _GRID_PX - 0.5 for side in self.size)
        coarse = self.directions(np.dstack(np.meshgrid(across, down))).astype(np.float32)
        fine = cv2.resize(coarse, None, fx=_GRID_PX, fy=_GRID_PX, interpolation=cv2.INTER_LINEAR)
        return np.ascontiguousarray(fine[_GRID_PX : _GRID_PX + height, _GRID_PX : _GRID_PX + width])

    def _radial(self, squared: Floats) -> Floats:
        """This k2 keeps the picture from folding back on itself, as no real lens does."""
        return 1 + self.barrel * squared + (self.barrel**2 + 0.02) * squared**2

    def _distorted(self, flat: Floats) -> Floats:
        x, y, (p1, p2) = flat[..., 0], flat[..., 1], self.decentring
        squared = x * x + y * y
        radial = self._radial(squared)
        across = x * radial + 2 * p1 * x * y + p2 * (squared + 2 * x * x)
        return np.stack([across, y * radial + p1 * (squared + 2 * y * y) + 2 * p2 * x * y], axis=-1)


@dataclass(frozen=True)
class TrueCamera:
    """A lens at a place in the room."""

    optics: Optics
    rotation: Floats  # from the arena's axes to the camera's
    position: Floats

    @classmethod
    def hung_over(cls, layout: Layout, optics: Optics) -> Self:
        """Aimed at the arena's centre, from just high enough to see the corner markers."""
        rotation = turn(2, optics.roll) @ np.diag([1.0, -1.0, -1.0]) @ tip(optics.tilt, optics.tilt_towards)
        markers = layout.corner_centres
        wanted = markers + np.sign(markers) * (layout.marker_size, layout.marker_size, 0)
        distance = float(np.linalg.norm(wanted[0]))
        while True:
            camera = cls(optics, rotation, markers.mean(axis=0) - distance * rotation[2])
            if (np.abs(camera.pixels(wanted) / optics.size - 0.5) < 0.5 - _BORDER).all():
                return camera
            distance *= 1.02

    def knocked(self, angle: float, towards: float) -> Self:
        """Swung by `angle` radians on a joint 5 cm above the lens."""
        swing, arm = tip(angle, towards), np.array([0, 0, 0.05])
        return replace(self, rotation=self.rotation @ swing, position=self.position + arm - swing.T @ arm)

    def pixels(self, points: Floats) -> Floats:
        return self.optics.pixels((points - self.position) @ self.rotation.T)

    def slope_map(self) -> Picture:
        """For every pixel, how far its ray goes in x and y for each metre that it falls."""
        return cv2.perspectiveTransform(self.optics.ray_map, np.diag([1.0, 1.0, -1.0]) @ self.rotation.T)


def turn(axis: int, angle: float) -> Floats:
    """The rotation about x, y or z."""
    return np.asarray(cv2.Rodrigues(np.eye(3)[axis] * angle)[0], float)


def tip(angle: float, towards: float) -> Floats:
    """The rotation about a level axis."""
    return turn(2, towards) @ turn(1, angle) @ turn(2, -towards)
