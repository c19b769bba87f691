"""Pictures of cluttered floors, and the score of a map of them. The tests of mapping use these too.

The virtual rig has one floor. These have plain and tiled ones, tinted shadows, a passer-by and JPEG.
"""

import cmath
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
import shapely
from shapely import affinity

from qnav.task.pose import Pose
from qnav.virtual.optics import Optics, TrueCamera
from qnav.virtual.sprites import INK, PAPER, Colour
from qnav.virtual.things import Thing
from qnav.vision.arrays import Floats, Picture, sample
from qnav.vision.lens import Lens
from qnav.vision.markers import marker_cells
from qnav.vision.rig import CORNER_IDS, ROBOT_ID, Layout
from qnav.vision.survey import calibrate_arena

LAYOUT = Layout(
    arena="the floor",
    arena_size=(2.0, 1.5),
    marker_size=0.08,
    corner_offset=0.08,
    corner_height=0.0,
    robot_marker_size=0.08,
    robot_marker_height=0.1,
)
ROBOT_RADIUS = 0.11
OAK, GREY, CREAM = (0.14, 0.27, 0.44), (0.3, 0.3, 0.3), (0.45, 0.55, 0.6)
WHITE, BLACK, SKIN = (0.8, 0.8, 0.8), (0.02, 0.02, 0.02), (0.25, 0.35, 0.58)
_TEXEL_M, _SPAN_M = 0.0015, (2.4, 1.9)
_LAMP_POINTS = 24
_SQUARE = np.array([-1 + 1j, 1 + 1j, 1 - 1j, -1 - 1j]) / 2


class Score(NamedTuple):
    """Of a map against the truth."""

    missed_mm: float  # how far any footprint sticks out of the map
    phantom_cm2: float  # mapped, but over 20 mm from all that things cover or hide


def score(mapped: shapely.Geometry, footprints: Any, silhouettes: Any) -> Score:
    """Both truths are lists of polygons."""
    outline = shapely.points(shapely.get_coordinates(shapely.segmentize(footprints, 0.004)))
    missed = math.inf if mapped.is_empty else shapely.distance(outline, mapped).max()
    return Score(1_000 * missed, 1e4 * (mapped - shapely.union_all(silhouettes).buffer(0.02)).area)


class Floor:
    """A floor under a camera and a lamp, which the seed draws. Its pattern is grained, plain or tiled."""

    def __init__(self, seed: int, colour: Colour, pattern: str) -> None:
        self.colour, self._random = colour, np.random.default_rng(seed)
        random = self._random
        optics = Optics(barrel=random.uniform(-0.15, 0), tilt=random.uniform(0, 0.15), focal=0.6)
        self.camera = TrueCamera.hung_over(LAYOUT, optics)
        self._lamp = cmath.rect(random.uniform(0.3, 1.6), random.uniform(0, math.tau))
        self._lamp_radius, self._lamp_share = random.uniform(0.12, 0.3), random.uniform(0.35, 0.6)
        self._sky = 1 + random.uniform(-0.05, 0.05) * np.array([1, 0, -1], np.float32)  # tints the shadows
        self._shape = round(_SPAN_M[1] / _TEXEL_M), round(_SPAN_M[0] / _TEXEL_M)
        self._bare = self._pattern(pattern)[..., None] * np.array(colour, np.float32)
        for number, (x, y, _) in zip(CORNER_IDS, LAYOUT.corner_centres, strict=True):
            self._paint_marker(self._bare, number, complex(x, y), 0.0, 0.0)
        (cx, cy), focal, k1 = optics.centre_px.tolist(), optics.focal_px, optics.barrel
        self.lens = Lens(
            image_size=optics.size,
            camera_matrix=((focal, 0, cx), (0, focal, cy), (0, 0, 1)),
            dist_coeffs=(k1, k1**2 + 0.02, 0, 0, 0),
        )
        self.empty = self.picture()
        self.rig = calibrate_arena([self.empty], self.lens, LAYOUT).rig

    def picture(
        self, things: Sequence[Thing] = (), robot: Pose | None = None, light: float = 1.0, later: bool = False
    ) -> Picture:
        """`later` the light is warmer and uneven, and someone's shadow lies across the floor."""
        height = LAYOUT.robot_marker_height
        body = [Thing(shapely.Point(robot[:2]).buffer(ROBOT_RADIUS), height, (0.06,) * 3)] if robot else []
        colours = self._bare * self._lit([*things, *body], later)
        self._paint_things(colours, [*things, *body])
        if robot:
            self._paint_marker(colours, ROBOT_ID, complex(*robot[:2]), robot.heading - math.pi / 2, height)
        *below, above = self.camera.position
        places = self._texels(self.camera.slope_map() * above + below).astype(np.float32)
        seen = cv2.GaussianBlur(sample(colours, places, cv2.BORDER_REPLICATE), (5, 5), 0.8) * light
        if later:
            uneven = self._random.uniform(0.55, 0.8, (2, 3, 1)) * (0.85, 1, 1.15)
            seen *= cv2.resize(uneven.astype(np.float32), seen.shape[1::-1], interpolation=cv2.INTER_CUBIC)
        levels = 255 * cv2.pow(seen, 1 / 2.2) + 2.5 * self._random.standard_normal(seen.shape, np.float32)
        jpeg = cv2.imencode(".jpg", levels.clip(0, 255).astype(np.uint8), (cv2.IMWRITE_JPEG_QUALITY, 85))[1]
        return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))

    def score(self, mapped: shapely.Geometry, things: Sequence[Thing]) -> Score:
        eye = self.camera.position
        faces = [face for thing in things for face in _faces(thing, eye)]
        return score(mapped, [it.footprint for it in things], shapely.make_valid(faces))

    def _pattern(self, name: str) -> Picture:
        rows, columns = self._shape
        if name == "grained":
            grain = self._random.normal(1, 0.09, (rows // 8, columns // 30)).astype(np.float32)
            return cv2.resize(grain, (columns, rows), interpolation=cv2.INTER_CUBIC)
        down, across = np.indices(self._shape) + 70
        tiles = np.where((down // 200 + across // 200) % 2, 1.0, 0.6)
        tiles[(down % 200 < 4) | (across % 200 < 4)] = 0.25
        return (tiles if name == "tiled" else np.ones(self._shape)).astype(np.float32)

    def _texels(self, points: Floats) -> Floats:
        return np.asarray((points + np.divide(_SPAN_M, 2)) / _TEXEL_M)

    def _fill(self, canvas: Picture, polygon: shapely.Polygon, value: Sequence[float]) -> None:
        rings = [self._texels(shapely.get_coordinates(ring)) for ring in shapely.get_rings(polygon)]
        cv2.fillPoly(canvas, [np.rint(16 * ring).astype(np.int32) for ring in rings], value, shift=4)

    def _lit(self, things: Sequence[Thing], passer_by: bool) -> Picture:
        """The light on the floor. Shadows are summed over points of the lamp, so they harden near things."""
        hidden = np.zeros(self._shape, np.uint8)
        for index in range(_LAMP_POINTS if things else 0):
            point = self._lamp + cmath.rect(self._lamp_radius * math.sqrt(index / _LAMP_POINTS), 2.4 * index)
            shadow = np.zeros_like(hidden)
            for thing in things:
                for face in _faces(thing, np.array([point.real, point.imag, 2.4])):
                    self._fill(shadow, face, (1,))
            hidden += shadow
        lamp = 1 - hidden.astype(np.float32) / _LAMP_POINTS
        if passer_by:
            person = np.ones_like(lamp)
            self._fill(person, shapely.LineString([(-1.3, -0.9), (-0.2, -0.1)]).buffer(0.17), (0,))
            lamp *= cv2.blur(cv2.blur(person, (50, 50)), (30, 30))
        return np.asarray((self._lamp_share * lamp)[..., None] + (1 - self._lamp_share) * self._sky)

    def _paint_things(self, colours: Picture, things: Sequence[Thing]) -> None:
        """The farthest sides first, and then the tops."""
        eye, sides = self.camera.position, []
        for thing in things:
            for (one, other), face in zip(_edges(thing), _faces(thing, eye), strict=False):
                outward, middle = (other - one) * -1j / abs(other - one), (one + other) / 2
                if ((complex(*eye[:2]) - middle) / outward).real > 0:
                    facing = max(((self._lamp - middle) / outward).real / 2.4, 0)
                    light = 0.8 * (1 - self._lamp_share) * self._sky + self._lamp_share * facing
                    sides.append((-abs(complex(*eye[:2]) - middle), face, light * thing.colour))
        for _, face, colour in sorted(sides, key=lambda side: side[0]):
            self._fill(colours, face, colour.tolist())
        for thing in sorted(things, key=lambda thing: thing.height):
            self._fill(colours, _faces(thing, eye)[-1], thing.colour)

    def _paint_marker(self, colours: Picture, number: int, at: complex, angle: float, height: float) -> None:
        cells = np.pad(marker_cells(number), 1, constant_values=255).repeat(20, 0).repeat(20, 1)
        corners = at + _SQUARE * cmath.rect(LAYOUT.marker_size * 8 / 6, angle)
        texels = self._texels(_cast(corners.view(float).reshape(4, 2), height, self.camera.position))
        own = np.array([(0, 0), (160, 0), (160, 160)], np.float32) - 0.5
        card = np.dstack([np.where(cells, PAPER, INK).astype(np.float32)] * 3)
        warp = cv2.getAffineTransform(own, texels[:3].astype(np.float32))
        cv2.warpAffine(
            cv2.blur(card, (3, 3)), warp, self._shape[::-1], colours, borderMode=cv2.BORDER_TRANSPARENT
        )


def _cast(points: Floats, height: float, source: Floats) -> Floats:
    """Where rays from `source` through points at this height meet the floor."""
    return np.asarray(source[:2] + (points - source[:2]) * source[2] / (source[2] - height))


def _edges(thing: Thing) -> list[tuple[complex, complex]]:
    rings = shapely.get_rings(shapely.orient_polygons(thing.footprint))
    return [pair for ring in rings for pair in itertools.pairwise(shapely.get_coordinates(ring) @ (1, 1j))]


def _faces(thing: Thing, source: Floats) -> list[shapely.Polygon]:
    """Each side and then the top, as cast on the floor from `source`."""
    feet = np.array(_edges(thing)).view(float).reshape(-1, 2, 2)
    sides = shapely.polygons(np.hstack([feet, _cast(feet, thing.height, source)[:, ::-1]]))
    return [*sides, shapely.transform(thing.footprint, lambda it: _cast(it, thing.height, source))]


def clutter(seed: int, floor: Colour) -> tuple[list[Thing], Pose]:
    """A U, an L, a ring, a thin board, a can, a foot and a box of the floor's hue, and the robot's pose."""
    random = np.random.default_rng(seed)
    block, disc = shapely.box(-0.16, -0.13, 0.16, 0.13), shapely.Point(0, 0).buffer
    blue, green, red = random.choice([0.7, 1.3]) * np.array(floor)
    kinds = [
        (block - shapely.box(-0.13, -0.1, 0.13, 1), 0.1, (0.1, 0.25, 0.5)),
        (block - shapely.box(-0.12, -0.09, 1, 1), 0.08, (0.5, 0.2, 0.1)),
        (disc(0.17, 8) - disc(0.14, 8), 0.06, (0.1, 0.4, 0.15)),
        (shapely.box(-0.2, -0.005, 0.2, 0.005), 0.1, WHITE),
        (disc(0.033, 6), 0.12, BLACK),
        (shapely.LineString([(-0.08, 0), (0.08, 0)]).buffer(0.045, 4), 0.05, SKIN),
        (shapely.box(-0.12, -0.08, 0.12, 0.08), random.uniform(0.05, 0.25), (blue, green, red)),
    ]
    spots = random.permutation([(x, y) for x in (-0.72, -0.24, 0.24, 0.72) for y in (-0.4, 0.4)])
    spots += random.uniform(-1, 1, spots.shape) * (0.02, 0.1)
    things = [
        Thing(
            affinity.translate(affinity.rotate(shape, random.uniform(0, 360), (0, 0)), *spot), height, colour
        )
        for (shape, height, colour), spot in zip(kinds, spots, strict=False)
    ]
    x, y = spots[-1].tolist()
    return things, Pose(x, y, random.uniform(-math.pi, math.pi))
