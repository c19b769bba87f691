"""Ray-casts what stands still, draws more on top of it, and exposes the result as a webcam would."""

import itertools
import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import shapely

from qnav.virtual.optics import Optics, TrueCamera
from qnav.virtual.sprites import Sprite, lay_over
from qnav.virtual.things import Thing
from qnav.vision.arrays import Floats, Picture, sample

Patch = tuple[slice, slice]
Place = tuple[float, float, float]  # x, y and an angle

_PIECE_M = 0.15  # long things are cast in pieces, each of which fills little of the picture
_MARGIN_PX = 6
_SIDE_SHADES = 0.5, 0.68  # of the top's colour, for the sides that face along x and y
WHOLE: Patch = np.s_[:, :]
_NOISE_SLACK_PX = 64


class Renderer:
    """Holds the colour and the height of what each pixel sees."""

    def __init__(self, camera: TrueCamera, floor: Sprite) -> None:
        self.camera = camera
        self._slopes = camera.slope_map()
        places = cv2.transform(self._slopes, (floor.to_texels() @ self._slopes_to_plane(0.0))[:2])
        self.colours = sample(floor.texels, places, cv2.BORDER_REFLECT)
        # Of what each pixel sees. From a camera above, the higher thing hides the lower.
        self._heights = np.zeros(self.colours.shape[:2], np.float32)

    def stand(self, thing: Thing) -> None:
        for piece in _pieces(thing):
            self._cast(piece)

    def pixel_m(self, height: float) -> float:
        return float(self.camera.position[2] - height) / self.camera.optics.focal_px

    def patch_round(self, points: Floats) -> Patch | None:
        """The part of the picture that holds these points, if any does."""
        return patch_of(self.camera.pixels(points), self.camera.optics.size)

    def fix(self, sprite: Sprite, place: Place, height: float) -> None:
        """Make a level sprite part of the stage."""
        bounds = square_round(place, sprite.reach)
        grid = np.mgrid[bounds[0] : bounds[2] : 5j, bounds[1] : bounds[3] : 5j, height:height:1j]
        if patch := self.patch_round(grid.reshape(3, -1).T):  # a lens bows a long side out past its corners
            layer = self.layer(patch, sprite.softened(self.pixel_m(height)), [place], height)
            self.colours[patch] = lay_over(self.colours[patch], layer)
            self._heights[patch][layer[..., 3] > 0.5] = height

    def layer(self, patch: Patch, sprite: Sprite, places: Sequence[Place], height: float) -> Picture:
        """What shows of a level sprite, averaged over the places that it passes through."""
        slopes, to_plane = self._slopes[patch], self._slopes_to_plane(height)
        views = (
            sample(sprite.texels, cv2.transform(slopes, (sprite.to_texels(*at) @ to_plane)[:2]))
            for at in places
        )
        layer = next(views)
        for view in views:
            layer += view
        layer *= 1 / len(places)
        layer[self._heights[patch] > height + 1e-4] = 0
        return layer

    def _slopes_to_plane(self, height: float) -> Floats:
        x, y, z = self.camera.position
        return np.array([[z - height, 0, x], [0, z - height, y], [0, 0, 1]])

    def _cast(self, thing: Thing) -> None:
        """A ray is in a convex thing while it is below the top, above the floor and behind every side."""
        patch = self.patch_round(box_corners(thing.footprint.bounds, 0.0, thing.height))
        if not patch:
            return
        slopes, above = self._slopes[patch], float(self.camera.position[2])
        enters, side_shades = [np.full(slopes.shape[:2], above - thing.height, np.float32)], [1.0]
        leaves = np.full_like(enters[0], above)
        for one, other in itertools.pairwise(
            shapely.get_coordinates(shapely.orient_polygons(thing.footprint))
        ):
            inward = np.array([one[1] - other[1], other[0] - one[0]]) / math.dist(one, other)
            closing = slopes @ inward.astype(np.float32)
            closing[closing == 0] = 1e-9
            crossing = float((one - self.camera.position[:2]) @ inward) / closing
            enters.append(np.where(closing > 0, crossing, -np.inf))
            leaves = np.minimum(leaves, np.where(closing < 0, crossing, np.inf))
            side_shades.append(inward**2 @ _SIDE_SHADES)
        fall = np.max(enters, axis=0)
        hit = (fall <= leaves) & (above - fall > self._heights[patch])
        self._heights[patch][hit] = above - fall[hit]
        shades = np.array(side_shades, np.float32)[np.argmax([enter[hit] for enter in enters], axis=0)]
        self.colours[patch][hit, :3] = shades[:, None] * thing.colour


def patch_of(pixels: Floats, size: tuple[int, int]) -> Patch | None:
    """The part of the picture round these pixels, or None if they are outside it."""
    left, top = np.clip(pixels.min(axis=0) - _MARGIN_PX, 0, size).astype(int)
    right, bottom = np.clip(pixels.max(axis=0) + _MARGIN_PX, 0, size).astype(int)
    return np.s_[top:bottom, left:right] if left < right and top < bottom else None


def square_round(place: Place, reach: float) -> tuple[float, float, float, float]:
    """Left, bottom, right and top."""
    x, y, _ = place
    return x - reach, y - reach, x + reach, y + reach


def box_corners(bounds: tuple[float, float, float, float], low: float, high: float) -> Floats:
    """All eight, between two heights."""
    return np.array(list(itertools.product(bounds[::2], bounds[1::2], (low, high))))


def _pieces(thing: Thing) -> Iterator[Thing]:
    """Small and convex."""
    spans = [
        list(itertools.pairwise(np.linspace(low, high, math.ceil((high - low) / _PIECE_M) + 1)))
        for low, high in (thing.footprint.bounds[::2], thing.footprint.bounds[1::2])
    ]
    tiles = [
        shapely.box(left, bottom, right, top) for (left, right), (bottom, top) in itertools.product(*spans)
    ]
    for part in shapely.get_parts(shapely.intersection(thing.footprint, tiles)):
        if part.area > 1e-12:
            is_convex = part.convex_hull.area - part.area < 1e-12
            pieces = [part] if is_convex else shapely.constrained_delaunay_triangles(part).geoms
            yield from (thing._replace(footprint=piece.convex_hull) for piece in pieces)


class Sensor:
    """Turns colours into a webcam's picture, with uneven light, blur, gamma and noise."""

    def __init__(self, optics: Optics, random: np.random.Generator) -> None:
        self._optics, self._random = optics, random
        width, height = optics.size
        lamps = cv2.resize(
            random.uniform(0.7, 1.1, (3, 4)).astype(np.float32), optics.size, interpolation=cv2.INTER_CUBIC
        )
        vignette = 1 + 0.5 * cv2.transform(optics.ray_map**2, np.ones((1, 2)))
        self._gain = self._usual_gain = cv2.merge([255 * np.sqrt(optics.light * lamps / vignette)] * 3)
        # Drawn once, and slid about: fresh noise for each frame would take longer than the frame.
        shape = height + _NOISE_SLACK_PX, width + _NOISE_SLACK_PX
        self._noise = random.standard_normal(shape, np.float32) * np.float32(optics.noise)

    def relight(self, gains: Floats) -> None:
        """`gains` multiply the light. They are a coarse picture, which is spread over the whole."""
        spread = cv2.resize(np.sqrt(gains).astype(np.float32), self._optics.size)
        self._gain = cv2.multiply(self._usual_gain, spread)

    def expose(self, colours: Picture, patch: Patch = WHOLE) -> Picture:
        """The picture of `colours`, which fill `patch`. Blur comes before gamma, as in a real camera."""
        blurred = cv2.GaussianBlur(cv2.cvtColor(colours, cv2.COLOR_BGRA2BGR), (5, 5), self._optics.blur_px)
        down, across = self._random.integers(_NOISE_SLACK_PX, size=2)
        noise = self._noise[down:, across:][: len(blurred), : blurred.shape[1]]
        shades = cv2.multiply(cv2.sqrt(cv2.max(blurred, (0.0, 0.0, 0.0, 0.0))), self._gain[patch])
        return cv2.add(shades, cv2.merge([noise] * 3), dtype=cv2.CV_8U)
