"""Rectifies the camera's picture to a view of the floor from straight above."""

import math

import cv2
import numpy as np

from qnav.vision.arrays import Flags, Floats, Picture, shrunk
from qnav.vision.rig import Rig, Viewpoint

_PIXEL_M = 0.004  # fine enough to tell a thing's edge from a shadow's
_BORDER_PX = 8  # round the arena, so that no filter's own edge lies in it
_COARSE_PX = 8  # pixels are projected this far apart, and interpolated between
_SUBPIXEL_BITS = 4


def camera_pixel_m(viewpoint: Viewpoint) -> float:
    """The floor that one of the camera's pixels covers, at the arena's centre."""
    centre, *beside = viewpoint.project([(0, 0, 0), (0.01, 0, 0), (0, 0.01, 0)])
    return 0.01 / float(np.linalg.norm(beside - centre, axis=1).mean())


def finest_cell(viewpoint: Viewpoint) -> float:
    """The side, in metres, of the smallest cells that this camera can fill."""
    return max(_PIXEL_M, round(1.5 * camera_pixel_m(viewpoint), 3))


class TopView:
    """Pixels on the floor, a whole number of them to each cell of the arena. Row 0 is the lowest y."""

    def __init__(self, rig: Rig, cell: float) -> None:
        self._per_cell = max(1, int(cell / finest_cell(rig) + 0.25))
        self.pixel_m = cell / self._per_cell
        width, height = rig.layout.arena_size
        self.cells = math.ceil(height / cell), math.ceil(width / cell)
        rows, columns = (count * self._per_cell for count in self.cells)
        self._arena = np.s_[_BORDER_PX : _BORDER_PX + rows, _BORDER_PX : _BORDER_PX + columns]
        self.shape = rows + rows % 2 + 2 * _BORDER_PX, columns + columns % 2 + 2 * _BORDER_PX
        self._origin = np.array([-width, -height]) / 2 + (0.5 - _BORDER_PX) * self.pixel_m  # of pixel (0, 0)

    def camera_pixels(self, viewpoint: Viewpoint) -> Picture:
        """Where each pixel is in the camera's picture, as float32 (x, y)."""
        down, across = (
            (np.arange(-1, side // _COARSE_PX + 2) + 0.5) * _COARSE_PX - 0.5 for side in self.shape
        )
        points = self._origin + self.pixel_m * np.dstack(np.meshgrid(across, down))
        coarse = viewpoint.project(np.dstack([points, np.zeros(points.shape[:2])])).astype(np.float32)
        fine = cv2.resize(coarse, None, fx=_COARSE_PX, fy=_COARSE_PX, interpolation=cv2.INTER_LINEAR)
        return fine[_COARSE_PX:, _COARSE_PX:][: self.shape[0], : self.shape[1]]

    def pixel_of(self, point: tuple[float, float]) -> complex:
        """Its column + i row."""
        return complex(*(point - self._origin) / self.pixel_m)

    def silhouette(self, viewpoint: Viewpoint, points: Floats) -> Flags:
        """The pixels that a convex solid with these corners (n, 3) covers or hides from the camera."""
        *below, height = viewpoint.position
        on_floor = below + (points[:, :2] - below) * height / (height - points[:, 2:])
        fixed = np.rint((on_floor - self._origin) / self.pixel_m * 2**_SUBPIXEL_BITS).astype(np.int32)
        mask = np.zeros(self.shape, np.uint8)
        cv2.fillConvexPoly(mask, cv2.convexHull(fixed), (1,), shift=_SUBPIXEL_BITS)
        return mask.view(bool)

    def in_cells(self, mask: Flags) -> Flags:
        """The cells in which any pixel is set."""
        step = self._per_cell
        spread = cv2.dilate(mask[self._arena].view(np.uint8), np.ones((step, step), np.uint8), anchor=(0, 0))
        return spread[::step, ::step].astype(bool)


class Rectifier:
    """Makes top views of the pictures from one viewpoint. `covered` is the part that they show."""

    def __init__(self, view: TopView, viewpoint: Viewpoint) -> None:
        pixels, size = view.camera_pixels(viewpoint), viewpoint.lens.image_size
        self.covered: Flags = cv2.inRange(pixels, np.full(2, 2.0), np.subtract(size, 5.0)) > 0
        # Averaging first lessens the noise, and keeps a fine pattern from aliasing.
        self._shrink = max(1, round(view.pixel_m / camera_pixel_m(viewpoint)))
        low = np.clip([pixels[..., axis].min() - 8 for axis in (0, 1)], 0, np.subtract(size, 16)).astype(int)
        high = np.clip([pixels[..., axis].max() + 8 for axis in (0, 1)], low + 16, size).astype(int)
        self._crop = np.s_[low[1] : high[1], low[0] : high[0]]
        places = ((pixels - low + 0.5) / self._shrink - 0.5).astype(np.float32)
        self._maps = cv2.split(places)

    def rectify(self, picture: Picture) -> Picture:
        """In colour, even if the picture is grey."""
        small = shrunk(picture[self._crop], self._shrink)
        top = cv2.remap(
            small, self._maps[0], self._maps[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        return top if top.ndim == 3 else cv2.cvtColor(top, cv2.COLOR_GRAY2BGR)
