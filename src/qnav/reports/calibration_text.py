"""The results of calibrating the lens, the arena and the motors, in words."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

from qnav.common.events import Notice
from qnav.vision.lens_fit import LensFit, dropped_lines
from qnav.vision.survey import ArenaCalibration

if TYPE_CHECKING:
    from qnav.hardware.motor_calibration import Calibration


def lens_notices(fit: LensFit, out: Path) -> list[Notice]:
    """What `qnav calibrate camera` ends by saying."""
    (width, height), ((fx, _, _), (_, fy, _), _) = fit.lens.image_size, fit.lens.camera_matrix
    bowed = "The board is bowed, which has been allowed for. Gluing it flat is better still."
    return [
        *map(Notice, dropped_lines(fit.dropped) + [bowed] * fit.bent_board),
        Notice(f"Calibrated at {width} x {height} from {len(fit.views)} views: {out}", "headline"),
        Notice(
            f"Focal lengths {fx:.1f} and {fy:.1f} px, error {fit.lens.rms_px:.2f} px, "
            f"{fit.coverage:.0%} of the picture covered."
        ),
        Notice("Next, hang the camera without touching its focus, and run `qnav calibrate arena`."),
    ]


def rig_notices(found: ArenaCalibration, out: Path, overlay: Path, bare: bool = False) -> list[Notice]:
    """What `qnav calibrate arena` ends by saying."""
    layout, height, tilt = found.rig.layout, found.rig.position[2], math.degrees(found.rig.tilt)
    drawn = "the floor inside the drawn line is bare" if bare else "the drawn walls lie on the real ones"
    return [
        Notice(
            f"The camera is {height:.2f} m above {layout.arena}, tilted {tilt:.0f} degrees: {out}", "headline"
        ),
        Notice(
            f"The corner markers fit to {1000 * found.rig.misfit:.1f} mm. They are taken to be "
            f"{layout.corner_height:g} m above the floor, and the robot's {layout.robot_marker_height:g} m."
        ),
        *(Notice(f"Warning: {note}") for note in found.notes),
        Notice(f"Check that {drawn} in {overlay}"),
    ]


def motor_text(found: "Calibration", own_margin: float, planned_height: float) -> str:
    """`own_margin` is the one that the profile had, and `planned_height` the rig's for the robot's marker."""
    motors, marker, noise, margin = found
    lines = [
        f"{side} wheel: deadband {wheel.deadband:.0f}, gain {1000 * wheel.gain:.2f} mm/s."
        for side, wheel in (("Left", motors.left_wheel), ("Right", motors.right_wheel))
    ]
    lines += [
        f"A step is duties {motors.forward.left} and {motors.forward.right} for {motors.forward.ms} ms, and "
        f"a turn takes {motors.left.ms} ms.",
        f"The marker is {1000 * math.hypot(marker.ahead, marker.left):.0f} mm from the axle's middle, "
        f"{abs(math.degrees(marker.skew)):.1f} degrees askew, and {1000 * marker.height:.0f} mm high "
        f"where the rig says {1000 * planned_height:.0f}. That is corrected.",
        f"Steps vary by {noise.step_sd:.1%}, turns by {noise.turn_sd:.1%} and the veer by "
        f"{noise.veer_sd:.3f} rad. The margin is {1000 * margin:.0f} mm.",
    ]
    if own_margin > margin:
        lines.append(f"The profile's own margin of {1000 * own_margin:g} mm is larger, so that one is kept.")
    return "\n".join(f"  {line}" for line in lines)
