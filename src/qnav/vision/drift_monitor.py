"""Checks in every picture that the corner markers are where the rig expects, and corrects the rig if not."""

import math

import numpy as np

from qnav.vision.arrays import Flags, Floats, Picture
from qnav.vision.detection import Miss, TrackingProblem
from qnav.vision.marker_size import measure_size
from qnav.vision.markers import Marker, find_sized, foreign, mirrored, seen_once
from qnav.vision.outlines import Measured, measure_outlines, side_length
from qnav.vision.rig import CORNER_IDS, Rig, Viewpoint

_STILL_PX = 0.25  # several times the noise, and under half a millimetre at the usual height
_SAME_SHAPE_PX = 1.5  # of a single corner, which is noisier than a marker's centre
_AGREE_PX = 1.0
_MAX_SHIFT_M = 0.15  # another lens, or a zoom, looks like a camera that has moved far
_DIAGNOSE_EVERY = 30  # pictures without corner markers; it takes several whole searches

_HIDDEN = TrackingProblem(
    Miss.CORNERS_HIDDEN,
    "Too few corner markers are in view to tell whether the camera has moved. Uncover them, or aim it again.",
)
_TOO_FEW = TrackingProblem(
    Miss.CAMERA_MOVED,
    "The camera has moved, and sees under three corner markers to correct for it. "
    "Uncover them, or aim it again.",
)
_DISAGREE = TrackingProblem(
    Miss.CAMERA_MOVED,
    "The camera has moved, and the corner markers no longer agree on where to. "
    "Check their places, and run `qnav calibrate arena` again.",
)
_TOO_FAR = TrackingProblem(
    Miss.CAMERA_MOVED,
    "The camera seems to have moved further than a knock would move it. Run `qnav calibrate arena` again, "
    "after `qnav calibrate camera` if it is another camera or has zoomed.",
)


class DriftMonitor:
    """`rig` is the corrected rig, and `moved` is how many metres out the calibrated one has become."""

    def __init__(self, rig: Rig) -> None:
        self.moved, self._calibrated = 0.0, rig
        self._blind_pictures = 0
        self._blindness = _HIDDEN
        self._adopt(rig)

    def hold(self, picture: Picture) -> TrackingProblem | None:
        """Make `rig` true of this picture, or say why that cannot be done."""
        outlines, sound = measure_outlines(picture, self._expected)
        if _unmoved(self._still(outlines) & sound, sound):
            self._blind_pictures = 0
            return None
        if sound.all():  # a nudge or a wobble, which needs no search
            outlines, sound = measure_outlines(picture, outlines, passes=2)
        if not sound.all():
            outlines, sound = self._search(picture)
        if not sound.any():
            return self._diagnose(picture)
        self._blind_pictures = 0
        still = self._still(outlines) & sound
        if _unmoved(still, sound):
            return None
        if sound.sum() < 3:
            return _HIDDEN if (still == sound).all() else _TOO_FEW
        return self._correct(self.rig.corner_points[sound], outlines[sound])

    def print_scale(self, picture: Picture) -> float | None:
        """The corner markers' size over their planned size, in a picture that `rig` is true of."""
        outlines, sound = measure_outlines(picture, self._expected)
        located = self.rig.locate(outlines, self.rig.layout.corner_height)
        sizes = [
            measure_size(
                picture, Marker(CORNER_IDS[corner], outlines[corner]), located[corner], self.rig
            ).across
            for corner in np.flatnonzero(sound)
        ]
        return float(np.median(sizes)) / self.rig.layout.marker_size if sizes else None

    def _adopt(self, rig: Rig) -> None:
        self.rig = rig
        self._expected = rig.project(rig.corner_points)

    def _still(self, outlines: Floats) -> Flags:
        moves = (outlines - self._expected).view(complex)[..., 0]
        return np.asarray(
            (abs(moves.sum(axis=1)) < 4 * _STILL_PX) & (abs(moves).max(axis=1) < _SAME_SHAPE_PX)
        )

    def _search(self, picture: Picture) -> Measured:
        found = find_sized(picture, CORNER_IDS, float(side_length(self._expected).mean()), thorough=True)
        seen = seen_once(found)
        outlines = [seen.get(number, np.zeros((4, 2))) for number in CORNER_IDS]
        return Measured(np.array(outlines), np.array([number in seen for number in CORNER_IDS]))

    def _correct(self, points: Floats, outlines: Floats) -> TrackingProblem | None:
        viewpoint = Viewpoint.solve(self.rig.lens, points.reshape(-1, 3), self.rig.lens.rays(outlines))
        misfit = np.linalg.norm((viewpoint.project(points) - outlines).mean(axis=1), axis=1)
        if misfit.max() > _AGREE_PX:
            return _DISAGREE
        if math.dist(viewpoint.position, self._calibrated.position) > _MAX_SHIFT_M:
            return _TOO_FAR
        self._adopt(self.rig.seen_from(viewpoint))
        mislaid = self._calibrated.locate(outlines, self.rig.layout.corner_height) - points[..., :2]
        self.moved = float(np.linalg.norm(mislaid.mean(axis=1), axis=1).max())
        return None

    def _diagnose(self, picture: Picture) -> TrackingProblem:
        if self._blind_pictures % _DIAGNOSE_EVERY == 0:
            if words := mirrored(picture):
                self._blindness = TrackingProblem(Miss.MIRRORED, words)
            elif words := foreign(picture):
                self._blindness = TrackingProblem(Miss.OTHER_DICTIONARY, words)
            else:
                self._blindness = _HIDDEN
        self._blind_pictures += 1
        return self._blindness


def _unmoved(still: Flags, seen: Flags) -> bool:
    """No knock leaves two markers in place. One that moved alone was itself kicked."""
    return int(np.count_nonzero(still)) >= max(2, int(np.count_nonzero(seen)) - 1)
