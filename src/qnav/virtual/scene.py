"""A rendered arena under a ceiling camera: the pictures that the real tracker is given in a rehearsal."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import shapely

from qnav.task.arena import Arena
from qnav.task.shapes import Box
from qnav.virtual import sprites
from qnav.virtual.optics import Optics, TrueCamera, tip, turn
from qnav.virtual.renderer import Block, Patch, Place, Renderer, Sensor, box_corners, patch_of, square_round
from qnav.virtual.sprites import Sprite, lay_over
from qnav.vision.arrays import Floats, Picture, sample
from qnav.vision.lens_fit import LensFit, calibrate_lens
from qnav.vision.rig import CORNER_IDS, ROBOT_ID, Layout

_RIM_M = 0.02
_WALL, _CARDBOARD = (0.13, 0.1, 0.085), (0.1, 0.25, 0.5)
_MAX_BLUR_SAMPLES = 16
_BACKDROPS = 3  # each with its own noise
# Where the board is held, as shares of the picture: round the edge, and then further in.
_BOARD_SPOTS = [(x, y) for x in (0.05, 0.35, 0.65, 0.95) for y in (0.05, 0.5, 0.95)] + [
    (0.5, 0.3),
    (0.5, 0.7),
]


class Scene:
    """The seed draws the camera and the light. Keywords fix fields of `Optics` instead, as in `tilt=0.26`."""

    def __init__(
        self, arena: Arena, robot_radius: float, seed: int = 0, layout: Layout | None = None, **optics: Any
    ) -> None:
        self.arena, self.layout = arena, layout or Layout.for_arena(arena)
        self._seed, self._random = seed, np.random.default_rng(seed)
        drawn = replace(Optics.drawn(self._random, self.layout), **optics)
        self.camera = TrueCamera.hung_over(self.layout, drawn)
        self._sensor = Sensor(drawn, self._random)
        self._floor, self._mat = sprites.floorboards(self._random), sprites.mat(arena)
        self._boxes: list[Block] = []
        self._build()
        size, height = self.layout.robot_marker_size, self.layout.robot_marker_height
        pixel_m = self._renderer.pixel_m(height)
        self._robot = [
            (sprites.underside(robot_radius).softened(4 * pixel_m), 0.0),
            (sprites.chassis(robot_radius).softened(pixel_m), 0.6 * height),
            (sprites.marker_card(ROBOT_ID, size).softened(pixel_m), height),
        ]
        self._hand = sprites.hand(0.8 * size).softened(pixel_m), height + 0.02
        self._reach = max(robot_radius, size)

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
        places = self._path(blurred_from or pose, pose)
        layers = [*self._robot, self._hand] if covered else self._robot
        bounds = (square_round(place, self._reach) for place in (places[0], places[-1]))
        corners = np.vstack([box_corners(each, lifted, lifted + layers[-1][1]) for each in bounds])
        if patch := self._renderer.patch_round(corners):
            colours = self._renderer.colours[patch]
            for sprite, height in layers:
                # Only the marker's blur has to be exact.
                passed = places if sprite is self._robot[-1][0] else [places[len(places) // 2]]
                colours = lay_over(colours, self._renderer.layer(patch, sprite, passed, height + lifted))
            picture[patch] = self._sensor.expose(colours, patch)
        return picture

    def pictures(self, pose: Place) -> Iterator[Picture]:
        """Of the robot at rest, without end."""
        while True:
            yield self.picture(pose)

    def calibrated_lens(self) -> LensFit:
        """From its own board views, and marked as virtual."""
        fit = calibrate_lens(self.board_views())
        return fit._replace(lens=fit.lens.model_copy(update={"virtual_seed": self._seed}))

    def knock(self, angle: float, towards: float = 0.0) -> None:
        """Swing the camera by `angle` radians."""
        self.camera = self.camera.knocked(angle, towards)
        self._build()

    def place_boxes(self, *boxes: Box, height: float | None = None) -> None:
        """Things that the arena's file lacks, by default as high as its walls. They replace earlier ones."""
        self._boxes = [
            Block(shapely.box(*box.bounds), height or self.arena.wall_height, _CARDBOARD) for box in boxes
        ]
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
        floor = shapely.box(*self.arena.boundary.bounds)
        rim = [floor.buffer(_RIM_M, join_style="mitre") - floor] * self.arena.rim
        footprints = rim + [wall.shape() for wall in self.arena.walls]
        blocks = [Block(footprint, self.arena.wall_height, _WALL) for footprint in footprints] + self._boxes
        size, centres = self.layout.marker_size, self.layout.corner_centres
        stands = [
            Block(shapely.box(*square_round((x, y, 0), size / 2)), z, _CARDBOARD) for x, y, z in centres
        ]
        self._renderer = Renderer(self.camera, self._floor)
        self._renderer.fix(self._mat, (0.0, 0.0, 0.0), 0.0)
        for block in blocks + stands:
            self._renderer.stand(block)
        for marker_id, (x, y, z) in zip(CORNER_IDS, centres, strict=True):
            self._renderer.fix(sprites.marker_card(marker_id, size), (x, y, 0.0), z)
        self._backdrops = itertools.cycle(
            [self._sensor.expose(self._renderer.colours) for _ in range(_BACKDROPS)]
        )

    def _path(self, start: Place, end: Place) -> list[Place]:
        """Places about a pixel apart. A sprite's +y is the robot's front."""
        first = np.array([start[0], start[1], start[2] - math.pi / 2])
        move = np.array([end[0] - start[0], end[1] - start[1], math.remainder(end[2] - start[2], math.tau)])
        travel = math.hypot(move[0], move[1]) + abs(move[2]) * self.layout.robot_marker_size * 0.7
        count = min(1 + int(travel / self._renderer.pixel_m(0.0) / 1.2), _MAX_BLUR_SAMPLES)
        return [tuple(first + move * (index + 0.5) / count) for index in range(count)]
