"""The picture of the bare floor, which `qnav calibrate arena` keeps beside the rig."""

from pathlib import Path

from qnav.vision.arrays import Picture
from qnav.vision.obstacle_detector import robot_poses
from qnav.vision.recording import FLOOR_SUFFIX, read_picture
from qnav.vision.rig import Rig


def floor_picture_path(rig_file: Path) -> Path:
    """For rig.json it is rig.floor.png."""
    return rig_file.with_suffix(FLOOR_SUFFIX)


def load_floor_picture(rig_file: Path) -> Picture | None:
    """In colour. It is None if the rig has none that can be read."""
    return read_picture(floor_picture_path(rig_file), colour=True)


def robot_in_floor_picture(picture: Picture, rig: Rig) -> list[str]:
    """The words for it, if the robot hides a part of the arena."""
    width, height = rig.layout.arena_size
    return [
        f"The robot is in the floor picture, at ({x:.2f}, {y:.2f}), so the camera cannot see obstacles "
        "there. Take it off the floor, and run `qnav calibrate arena` again."
        for x, y, _ in robot_poses(picture, rig)
        if abs(x) < width / 2 and abs(y) < height / 2
    ]
