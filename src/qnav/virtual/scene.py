"""A rendered arena under a ceiling camera: the pictures that the real tracker is given in a rehearsal."""

import cmath
import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import cv2
import numpy as np

from qnav.task.arena import Arena
from qnav.virtual import sprites
from qnav.virtual.home import SetUpErrors
from qnav.virtual.lighting import Lighting
from qnav.virtual.optics import Optics, TrueCamera, tip, turn
from qnav.virtual.renderer import Patch, Place, Renderer, Sensor, box_corners, patch_of, square_round
from qnav.virtual.sprites import Sprite, lay_over
from qnav.virtual.things import Thing, rim_of, walls_of
from qnav.vision.arrays import Floats, Picture, sample
from qnav.vision.lens_fit import LensFit, calibrate_lens
from qnav.vision.rig import CORNER_IDS, ROBOT_ID, Layout

_RELIGHT_S = 10.0
_MAX_BLUR_SAMPLES = 16
_BACKDROPS = 3  # each with its own noise
# Where the board is held, as shares of the picture: round the edge, and then further in.
_BOARD_SPOTS = [(x, y) for x in (0.05, 0.35, 0.65, 0.95) for y in (0.05, 0.5, 0.95)] + [
    (0.5, 0.3),
    (0.5, 0.7),
]


class _Part(NamedTuple):
    """A level part of the robot. Its offsets from the axle's middle are x + iy."""

    sprite: Sprite
    height: float
    reach: float  # from its centre
    on_robot: complex = 0j
    in_room: complex = 0j
    skew: float = 0.0

    def place(self, robot: Place) -> Place:
        """A sprite's +y is the robot's front."""
        x, y, heading = robot
        offset = self.on_robot * cmath.rect(1, heading) + self.in_room
        return x + offset.real, y + offset.imag, heading + self.skew - math.pi / 2


class Scene:
    """The seed draws the camera and the light. Keywords fix fields of `Optics` instead, as in `tilt=0.26`.

    At `home` the markers are out of place, things cast shadows, and the light drifts.
    """

    def __init__(
        self,
        arena: Arena,
        robot_radius: float,
        seed: int = 0,
        layout: Layout | None = None,
        home: bool = False,
        **optics: Any,
    ) -> None:
        self.arena, self.layout = arena, layout or Layout.for_arena(arena)
        self._seed, self._random = seed, np.random.default_rng(seed)
        drawn = replace(Optics.drawn(self._random, self.layout), **optics)
        self.camera = TrueCamera.hung_over(self.layout, drawn)
        self._sensor = Sensor(drawn, self._random)
        self._floor = sprites.floorboards(self._random)
        self.errors = SetUpErrors.drawn(seed) if home else SetUpErrors()
        self._lighting, self._lit_at = Lighting(self._random) if home else None, -math.inf
        self._things: list[Thing] = []
        self._build()
        size = self.layout.robot_marker_size
        height = max(self.layout.robot_marker_height + self.errors.marker_height, 0.001)
        pixel_m = self._renderer.pixel_m(height)
        self._robot = [
            _Part(sprites.underside(robot_radius).softened(4 * pixel_m), 0.0, robot_radius),
            _Part(sprites.chassis(robot_radius).softened(pixel_m), 0.6 * height, robot_radius),
            _Part(
                sprites.marker_card(ROBOT_ID, size).softened(pixel_m),
                height,
                size,
                on_robot=self.errors.marker_offset,
                skew=self.errors.marker_skew,
            ),
        ]
        self._hand = _Part(sprites.hand(0.8 * size).softened(pixel_m), height + 0.02, size)
        self._drawn: tuple[object, tuple[Patch, Picture] | None] = None, None
        if self._lighting:
            shadow, end = self._lighting.shadow_of_disc(robot_radius), self._lighting.shadow_end(0.6 * height)
            self._robot.insert(0, _Part(shadow, 0.0, robot_radius + 0.03, in_room=end))

    def picture(
        self,
        pose: Place | None,
        blurred_from: Place | None = None,
        covered: bool = False,
        lifted: float = 0.0,
    ) -> Picture:
        """A new colour picture, with the robot at (x, y, heading) or nowhere.

        `blurred_from` is its pose when the shutter opened, so the truth is midway between the two.
        `covered` puts a hand over its marker, and `lifted` raises it by that many metres.
        """
        picture = next(self._backdrops).copy()
        if pose is None:
            return picture
        key = pose, blurred_from or pose, covered, lifted, self._renderer
        if key != self._drawn[0]:  # a robot at rest is drawn once
            self._drawn = key, self._with_robot(self._path(blurred_from or pose, pose), covered, lifted)
        if drawn := self._drawn[1]:
            patch, colours = drawn
            picture[patch] = self._sensor.expose(colours, patch)
        return picture

    def _with_robot(self, places: list[Place], covered: bool, lifted: float) -> tuple[Patch, Picture] | None:
        """The part of the picture that the robot changes, and its colours."""
        layers = []
        for part in [*self._robot, self._hand] if covered else self._robot:
            # Only the marker's blur has to be exact.
            passed = [*map(part.place, places if part is self._robot[-1] else [places[len(places) // 2]])]
            height = part.height + lifted
            corners = [
                box_corners(square_round(it, part.reach), height, height) for it in (passed[0], passed[-1])
            ]
            if patch := self._renderer.patch_round(np.vstack(corners)):
                layers.append((patch, self._renderer.layer(patch, part.sprite, passed, height)))
        if not layers:
            return None
        top, left = (min(patch[axis].start for patch, _ in layers) for axis in (0, 1))
        bottom, right = (max(patch[axis].stop for patch, _ in layers) for axis in (0, 1))
        colours = self._renderer.colours[top:bottom, left:right].copy()
        for (rows, columns), layer in layers:
            within = np.s_[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]
            colours[within] = lay_over(colours[within], layer)
        return np.s_[top:bottom, left:right], colours

    def pictures(self, pose: Place) -> Iterator[Picture]:
        """Of the robot at rest, without end."""
        while True:
            yield self.picture(pose)

    def floor_picture(self) -> Picture:
        """With the corner markers and any rim, but no wall, thing or robot."""
        return self._sensor.expose(self._rendered([]).colours)

    def light_at(self, seconds: float) -> None:
        """Let the light drift to this time."""
        if self._lighting and abs(seconds - self._lit_at) >= _RELIGHT_S:
            self._lit_at = seconds
            self._sensor.relight(self._lighting.gains(seconds))
            self._expose_backdrops()

    def calibrated_lens(self) -> LensFit:
        """From its own board views, and marked as virtual."""
        fit = calibrate_lens(self.board_views())
        return fit._replace(lens=fit.lens.model_copy(update={"virtual_seed": self._seed}))

    def knock(self, angle: float, towards: float = 0.0) -> None:
        """Swing the camera by `angle` radians."""
        self.camera = self.camera.knocked(angle, towards)
        self._build()

    def place(self, *things: Thing) -> None:
        """Things that the arena lacks. They replace earlier ones."""
        self._things = [thing for thing in things if thing.visible]
        self._build()

    def board_views(self) -> Iterator[Picture]:
        """The chessboard as a careful user would show it: all over the picture, tilted this way and that."""
        for number, spot in enumerate(_BOARD_SPOTS):
            yield self.board_view(spot, self._random.uniform(0.3, 0.6), 2.4 * number)

    def board_view(self, spot: tuple[float, float], tilt: float, towards: float = 0.0) -> Picture:
        """The whole board, as near as it fits to `spot`, which is in shares of the picture."""
        optics, board = self.camera.optics, sprites.chessboard()
        rows, columns = board.texels.shape[:2]
        distance = optics.focal * columns * board.texel_m / 0.3  # it spans 0.3 of the picture's width
        x, y = optics.directions(np.array(spot) * optics.size)
        facing = tip(math.atan(math.hypot(x, y)) / 2, math.atan2(y, x))  # halfway round to the lens
        axes = (facing @ tip(tilt, towards) @ turn(2, self._random.uniform(-0.2, 0.2)))[:, :2] * (1, -1)
        rim = np.mgrid[-1:2, -1:2].reshape(2, -1).T * (columns, rows) * board.texel_m / 2
        aim = np.array(spot)
        while True:
            centre = np.append(optics.directions(aim * optics.size), 1) * distance
            outline = optics.pixels(centre + rim @ axes.T)
            overhang = np.maximum(outline / optics.size - 1, 0).max(0) + np.minimum(
                outline / optics.size, 0
            ).min(0)
            if np.abs(overhang).max() < 0.002:
                break
            aim = aim - overhang / 2
        picture = next(self._backdrops).copy()
        if patch := patch_of(outline, optics.size):
            view = self._held(
                board.softened(distance / optics.focal_px), np.column_stack([axes, centre]), patch
            )
            picture[patch] = self._sensor.expose(lay_over(self._renderer.colours[patch], view), patch)
        return picture

    def _held(self, sprite: Sprite, plane: Floats, patch: Patch) -> Picture:
        """`plane` has the sprite's x axis, y axis and origin in the camera's frame as its columns."""
        to_texels = sprite.to_texels() @ np.linalg.inv(plane)
        return sample(sprite.texels, cv2.perspectiveTransform(self.camera.optics.ray_map[patch], to_texels))

    def _build(self) -> None:
        self._renderer = self._rendered(walls_of(self.arena), *self._things)
        self._expose_backdrops()

    def _rendered(self, walls: list[Thing], *others: Thing) -> Renderer:
        renderer, size = Renderer(self.camera, self._floor), self.layout.marker_size
        walls, shifts = rim_of(self.arena, self.errors.rim) + walls, np.array(self.errors.corners)
        centres = self.layout.corner_centres + np.c_[shifts.real, shifts.imag, np.zeros(4)]
        things = [*walls, *others, *(Thing.box((x, y), (size, size), height=z) for x, y, z in centres if z)]
        if self.arena.rim or not self._lighting:
            shaded = [] if self._lighting else [wall.footprint for wall in walls]
            renderer.fix(sprites.mat(self.arena, shaded), (0.0, 0.0, 0.0), 0.0)
        if self._lighting:
            renderer.fix(self._lighting.shadows(things, self.arena.size), (0.0, 0.0, 0.0), 0.0)
        for thing in things:
            renderer.stand(thing)
        for marker_id, (x, y, z) in zip(CORNER_IDS, centres, strict=True):
            renderer.fix(sprites.marker_card(marker_id, size), (x, y, 0.0), z)
        return renderer

    def _expose_backdrops(self) -> None:
        self._backdrops = itertools.cycle(
            [self._sensor.expose(self._renderer.colours) for _ in range(_BACKDROPS)]
        )

    def _path(self, start: Place, end: Place) -> list[Place]:
        """Places about a pixel apart."""
        first = np.array(start)
        move = np.array([end[0] - start[0], end[1] - start[1], math.remainder(end[2] - start[2], math.tau)])
        travel = math.hypot(move[0], move[1]) + abs(move[2]) * self.layout.robot_marker_size * 0.7
        count = min(1 + int(travel / self._renderer.pixel_m(0.0) / 1.2), _MAX_BLUR_SAMPLES)
        return [tuple(first + move * (index + 0.5) / count) for index in range(count)]
