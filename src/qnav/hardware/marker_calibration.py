"""Finds where the robot's marker really is, from how it moves and how large it looks."""

import math
import statistics
from collections.abc import Sequence

import numpy as np

from qnav.common.errors import BackendError
from qnav.hardware.motor_model import Motion
from qnav.task.robot import MarkerMount
from qnav.vision.rig import Rig

_MOST_SKEW_RAD = 0.3
_SIZE_DOUBT = 0.002  # of the median size, as a share


def corrected(
    mount: MarkerMount, motions: Sequence[Motion], size_ratios: Sequence[float], rig: Rig
) -> MarkerMount:
    """A better mount, from what was seen while `mount` was in use.

    Wheels do not roll sideways. So a marker that seems to do so in a turn is ahead of the axle or behind
    it, and one that does so in a drive is askew. A marker that looks too large is nearer to the camera.
    """
    metres, radians, aside = np.transpose(motions)
    (ahead, slope), *_ = np.linalg.lstsq(np.c_[2 * np.sin(radians / 2), metres], aside, rcond=None)
    skew, camera = mount.skew - math.atan(slope), rig.position[2]
    if abs(skew) > _MOST_SKEW_RAD:
        raise BackendError(
            f"The robot drives {math.degrees(abs(skew)):.0f} degrees to the "
            f"{'left' if skew < 0 else 'right'} of where its marker points. Turn the marker that way."
        )
    height = max(camera - (camera - mount.height) / statistics.median(size_ratios), 0.0)
    return mount.model_copy(
        update={
            "ahead": round(mount.ahead + float(ahead), 4),
            "skew": round(skew, 4),
            "height": round(height, 4),
        }
    )


def track_and_offset(left_pivots: Sequence[Motion], right_pivots: Sequence[Motion]) -> tuple[float, float]:
    """The distance between the wheels, and how far the marker is to the left of their middle.

    In a pivot one wheel drives, and the robot turns about the other.
    """
    to_right_wheel, to_left_wheel = (
        sum(abs(it.metres) for it in pivots) / sum(2 * abs(math.sin(it.radians / 2)) for it in pivots)
        for pivots in (left_pivots, right_pivots)
    )
    return to_right_wheel + to_left_wheel, (to_right_wheel - to_left_wheel) / 2


def pose_error(rig: Rig) -> float:
    """How many metres out a pose may be once the marker's place is known."""
    farthest = np.hypot(*(np.abs(rig.position[:2]) + np.divide(rig.layout.arena_size, 2)))
    return math.hypot(rig.pose_error, _SIZE_DOUBT * farthest)
