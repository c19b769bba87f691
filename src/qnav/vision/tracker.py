"""Turns pictures into poses. It has no clock or thread of its own, and reports only what a picture shows."""

import cmath
import math
import statistics
from collections import deque
from typing import NamedTuple

import numpy as np

from qnav.task.pose import Pose
from qnav.task.robot import LEAST_MARGIN
from qnav.vision.arrays import Floats, Picture
from qnav.vision.detection import Detection, Miss, TrackingProblem
from qnav.vision.drift_monitor import DriftMonitor
from qnav.vision.marker_size import MarkerSize, certain_error, measure_size
from qnav.vision.markers import Marker, find_sized
from qnav.vision.outlines import side_length
from qnav.vision.rig import ROBOT_ID, Rig

SWEEP_EVERY = 30  # pictures between whole searches, which find a second marker outside the window
_TWIN_DOUBT_S = 2.0
_SURPRISE_M_S = 0.3  # by how much the window lets the speed differ from the prediction
_PREDICTABLE_S = 0.25  # after a longer wait, the last speed says little
_RESTING_SLACK_SIDES = 1.5
_SIZE_TOLERANCE = 0.1
_SIZES_REMEMBERED = 5
_SHAPE_TOLERANCE = 0.05  # of the side
_AS_COMPLEX = np.array([1, 1j])
# The corners of a marker of side 1 that heads along +x, as x + iy, clockwise from its front left.
_SQUARE = np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j]) / 2

_NOT_SEEN = TrackingProblem(
    Miss.NOT_SEEN,
    f"The robot's marker ({ROBOT_ID}) is not seen. Check that it is in view, flat and free of glare.",
)
_TWICE = TrackingProblem(
    Miss.SEEN_TWICE, f"The robot's marker ({ROBOT_ID}) is seen twice. Take the spare one out of the picture."
)


class _Trace(NamedTuple):
    """The marker as last seen, in pixels as x + iy."""

    time: float
    centre: complex
    velocity: complex
    side: float


class Tracker:
    """Gives a pose, or the reason for none, for each picture. It searches first where the robot last was."""

    def __init__(self, rig: Rig, most_error: float = LEAST_MARGIN) -> None:
        """It gives no pose that the marker's size shows to be over `most_error` metres out."""
        self._most_error, self.size_ratio = most_error, 1.0  # the marker's last size over the expected one
        self._drift_monitor = DriftMonitor(rig)
        self._trace: _Trace | None = None
        self._since_sweep = 0
        self._print_scale: float | None = None
        self._size_ratios = deque[float](maxlen=_SIZES_REMEMBERED)
        self._twins: list[Floats] = []
        self._twins_time = -math.inf
        size, height = rig.layout.robot_marker_size, rig.layout.robot_marker_height
        central = [(corner.real * size, corner.imag * size, height) for corner in _SQUARE]
        self._usual_side = float(side_length(rig.project(central)))

    @property
    def rig(self) -> Rig:
        """As corrected for any knock."""
        return self._drift_monitor.rig

    @property
    def moved(self) -> float:
        """How far out, in metres, the rig as calibrated would now put the corner markers."""
        return self._drift_monitor.moved

    def track(self, picture: Picture, time: float) -> Detection:
        """Find the robot, after checking for a knock. `time` is in seconds on any one clock."""
        found = self._look(picture, time)
        if isinstance(found, TrackingProblem):
            self._trace = None
            return Detection(time, problem=found)
        return Detection(time, pose=found)

    def _look(self, picture: Picture, time: float) -> Pose | TrackingProblem:
        if words := self.rig.lens.size_problem(picture):
            return TrackingProblem(Miss.WRONG_RESOLUTION, words)
        if problem := self._drift_monitor.hold(picture):
            return problem
        outlines = self._search(picture, time)
        if not outlines:
            return _NOT_SEEN
        if len(outlines) > 1:
            self._twins, self._twins_time = outlines, time
            return _TWICE
        (outline,) = outlines
        if time - self._twins_time < _TWIN_DOUBT_S and _among(outline, self._twins, 1.0):
            return _TWICE  # this may be the spare, with the robot hidden for a moment
        self._follow(outline, time)
        return self._pose(picture, outline)

    def _search(self, picture: Picture, time: float) -> list[Floats]:
        near = self._search_window(picture, self._trace, time) if self._trace else []
        self._since_sweep += 1
        if near and self._since_sweep < SWEEP_EVERY:
            return near
        self._since_sweep, side = 0, self._usual_side
        anywhere = _find(picture, side, thorough=False) if self._trace else []
        if not near and not anywhere:
            anywhere = _find(picture, side, thorough=True)
        return near + [outline for outline in anywhere if not _among(outline, near, side / 4)]

    def _search_window(self, picture: Picture, trace: _Trace, time: float) -> list[Floats]:
        elapsed = time - trace.time
        if not 0 <= elapsed < _PREDICTABLE_S:
            centre, slack = trace.centre, _RESTING_SLACK_SIDES * trace.side
        else:
            travel = trace.velocity * elapsed
            surprise = _SURPRISE_M_S * elapsed * trace.side / self.rig.layout.robot_marker_size
            centre, slack = trace.centre + travel, surprise + abs(travel) / 2
        reach = 8 * math.ceil((trace.side + slack) / 8)  # in steps, so that few detectors are made
        left, top = max(int(centre.real) - reach, 0), max(int(centre.imag) - reach, 0)
        window = picture[top : top + 2 * reach, left : left + 2 * reach]
        if min(window.shape[:2]) < trace.side:
            return []
        found = _find(window, trace.side, thorough=False) or _find(window, trace.side, thorough=True)
        return [outline + np.array([left, top]) for outline in found]

    def _follow(self, outline: Floats, time: float) -> None:
        corners, last = (outline @ _AS_COMPLEX).tolist(), self._trace
        centre, side = sum(corners) / 4, abs(corners[0] - corners[2]) / math.sqrt(2)
        velocity = (centre - last.centre) / (time - last.time) if last and time > last.time else 0j
        self._trace = _Trace(time, centre, velocity, side)

    def _pose(self, picture: Picture, outline: Floats) -> Pose | TrackingProblem:
        layout = self.rig.layout
        located = self.rig.locate(outline, layout.robot_marker_height)
        corners = located @ _AS_COMPLEX
        centre = corners.sum() / 4
        # The best fit of a square: its length is the side, and its angle the heading.
        fit = np.vdot(_SQUARE, corners - centre) / 2
        if np.abs(corners - centre - fit * _SQUARE).max() > _SHAPE_TOLERANCE * abs(fit):
            return _NOT_SEEN  # tipped up, or its outline is partly something else's
        size = measure_size(picture, Marker(ROBOT_ID, outline), located, self.rig)
        if self._is_off_plane(picture, size, abs(centre - complex(*self.rig.position[:2]))):
            return TrackingProblem(
                Miss.OFF_PLANE,
                f"The robot's marker does not look {layout.robot_marker_size:g} m wide at a height of "
                f"{layout.robot_marker_height:g} m. Put the robot down, or give `qnav calibrate arena` "
                "the true --robot-marker-height, --corner-height and --robot-marker-size. If the marker "
                "has been moved, run `qnav calibrate motors`.",
            )
        return Pose(float(centre.real), float(centre.imag), cmath.phase(fit))

    def _is_off_plane(self, picture: Picture, size: MarkerSize, metres_from_camera: float) -> bool:
        """Whether the marker's size shows that its pose would be out by more than a robot's margin."""
        self._print_scale = self._print_scale or self._drift_monitor.print_scale(picture)
        ratio = size.across / (self._print_scale or 1.0) / self.rig.layout.robot_marker_size
        self._size_ratios.append(ratio)
        self.size_ratio = ratio
        # A reflection can spoil one picture's size, so the last few must agree.
        ratios = ratio, statistics.median(self._size_ratios)
        error = min(certain_error(it, size.doubt, metres_from_camera) for it in ratios)
        return error > self._most_error or abs(ratio - 1) > _SIZE_TOLERANCE


def _find(picture: Picture, side_px: float, thorough: bool) -> list[Floats]:
    return [marker.outline for marker in find_sized(picture, (ROBOT_ID,), side_px, thorough)]


def _among(outline: Floats, others: list[Floats], within_px: float) -> bool:
    return any(np.abs(outline - other).max() < within_px for other in others)
