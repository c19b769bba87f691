"""Finds the obstacles in a picture, by comparing it with the picture of the bare floor."""

import math
from typing import Any, NamedTuple

import numpy as np

from qnav.task.pose import Pose
from qnav.vision.arrays import Flags, Floats, Picture
from qnav.vision.background import Background, Difference
from qnav.vision.markers import find_sized
from qnav.vision.outlines import CELLS, side_length
from qnav.vision.rig import ROBOT_ID, Rig
from qnav.vision.segmentation import Caster, segment
from qnav.vision.side_faces import Nadir
from qnav.vision.top_view import Rectifier, TopView

_POSE_ERROR_M = 0.01
_WIRES_M = 0.01  # above the marker
_CIRCLE = np.exp(1j * np.linspace(0, math.tau, 32, endpoint=False))
_BLUR_PX = 1.5  # of the top view
_SHADOW_HEIGHTS = 2.0  # the length of the robot's shadow, at most
_MAX_BRIGHTENING, _MAX_RECOLOURING, _MAX_NOISE = 0.9, 0.4, 0.06  # log ratios of pixel values
_SAME_LIGHT = 0.1
_LEAST_SEEN, _MAX_COVERED, _MAX_CLIPPED = 0.3, 0.6, 0.05  # shares of the floor

_RETAKE = "or clear the floor and run `qnav calibrate arena` again."
_OUT_OF_VIEW = "The camera sees too little of the floor. Aim it again, and run `qnav calibrate arena`."
_OTHER_LIGHT = f"The light has changed too much since the floor picture was taken. Put it back, {_RETAKE}"
_TOO_DARK = f"The picture is too dark or noisy to show obstacles. Turn on more light, {_RETAKE}"
_OTHER_FLOOR = (
    "Most of the floor differs from the floor picture, so the camera, the light or the floor has changed. "
    "Clear the floor, and run `qnav calibrate arena` again."
)


class FloorView(NamedTuple):
    """A grid of cells over the arena. Row 0 has the lowest y, and column 0 the lowest x."""

    occupied: Flags  # the floor that things cover, or hide from the camera
    seen: Flags  # false where the picture says nothing
    problem: str | None  # for the user, if the floor picture no longer fits; the cells then mean nothing


class ObstacleDetector:
    """`rig` must be true of `empty`, the floor picture. `cell` is the side of a cell, in metres."""

    def __init__(self, rig: Rig, empty: Picture, cell: float, robot_radius: float) -> None:
        self._view, self._radius = TopView(rig, cell), robot_radius
        self._rig, self._rectifier = rig, Rectifier(self._view, rig)
        self._problem = rig.lens.size_problem(empty)
        if self._problem:
            return
        self._background = Background(self._rectifier.rectify(empty))
        self._known = self._rectifier.covered.copy()
        for outline in rig.corner_points:
            self._known &= ~self._view.silhouette(rig, self._card(outline))
        self._parked = [self._robot(rig, pose, present=False) for pose in robot_poses(empty, rig)]

    def detect(self, picture: Picture, rig_now: Rig, robot: Pose | None) -> FloorView:
        """`rig_now` must be true of `picture`. The robot at `robot`, and its shadow, are left out."""
        if problem := self._problem or rig_now.lens.size_problem(picture):
            return self._refusal(problem)
        if rig_now is not self._rig:
            self._rig, self._rectifier = rig_now, Rectifier(self._view, rig_now)
        seen = self._known & self._rectifier.covered
        if np.count_nonzero(seen) < _LEAST_SEEN * seen.size:
            return self._refusal(_OUT_OF_VIEW)
        robots = [*self._parked, self._robot(rig_now, robot, present=True)] if robot else self._parked
        for caster in robots:
            seen &= ~caster.body
        difference = self._background.subtract(self._rectifier.rectify(picture), seen)
        if problem := _light_problem(difference):
            return self._refusal(problem)
        x, y, height = rig_now.position
        things, unsure = segment(difference, seen, robots, Nadir(self._view.pixel_of((x, y)), height))
        if np.count_nonzero(things) > _MAX_COVERED * np.count_nonzero(seen):
            return self._refusal(_OTHER_FLOOR)
        seen_cells = ~self._view.in_cells(~seen | (unsure & ~things))
        return FloorView(self._view.in_cells(things) & seen_cells, seen_cells, None)

    def _refusal(self, problem: str) -> FloorView:
        return FloorView(np.zeros(self._view.cells, bool), np.zeros(self._view.cells, bool), problem)

    def _card(self, outline: Floats) -> Floats:
        """The corners of the card round a marker's square. People cut it a little wide."""
        centre = outline.mean(axis=0)
        return np.asarray(centre + (outline - centre) * (CELLS + 3) / CELLS)

    def _robot(self, rig: Rig, pose: Pose, present: bool) -> Caster:
        """What the robot and its marker's card hide, and where its shadow may fall."""
        layout, slack = rig.layout, _POSE_ERROR_M + _BLUR_PX * self._view.pixel_m
        top = layout.robot_marker_height + _WIRES_M

        def solid(*rings: tuple[Any, float]) -> Flags:
            corners = [(pose.x + it.real, pose.y + it.imag, np.full(len(it), height)) for it, height in rings]
            return self._view.silhouette(rig, np.hstack(corners).T)

        body = (self._radius + slack) * _CIRCLE
        half_side = layout.robot_marker_size * (CELLS + 2) / CELLS / 2 + slack
        card = half_side * np.exp(1j * pose.heading) * np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j])
        shadow = (self._radius + _SHADOW_HEIGHTS * top) * _CIRCLE
        return Caster(solid((body, 0.0), (body, top), (card, top)), solid((shadow, 0.0)), present)


def robot_poses(picture: Picture, rig: Rig) -> list[Pose]:
    """Where the robot's marker is. Unlike the tracker, it does not check the marker's size or height."""
    side = float(side_length(rig.project(rig.corner_points)).mean())
    side *= rig.layout.robot_marker_size / rig.layout.marker_size
    poses = []
    for marker in find_sized(picture, (ROBOT_ID,), side, thorough=True):
        corners = rig.locate(marker.outline, rig.layout.robot_marker_height)
        (x, y), ahead = corners.mean(axis=0).tolist(), (corners[:2] - corners[2:]).sum(axis=0)
        poses.append(Pose(x, y, math.atan2(ahead[1], ahead[0])))
    return poses


def _light_problem(difference: Difference) -> str | None:
    if abs(difference.brightening) > _MAX_BRIGHTENING or difference.recolouring > _MAX_RECOLOURING:
        return _OTHER_LIGHT
    if difference.clipped > _MAX_CLIPPED and abs(difference.brightening) > _SAME_LIGHT:
        return _OTHER_LIGHT
    return _TOO_DARK if difference.noise > _MAX_NOISE else None
