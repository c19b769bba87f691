"""The picture of the bare floor, which `qnav calibrate arena` keeps beside the rig."""

from pathlib import Path

from qnav.vision.arrays import Picture
from qnav.vision.recording import FLOOR_SUFFIX, read_picture


def floor_picture_path(rig_file: Path) -> Path:
    """For rig.json it is rig.floor.png."""
    return rig_file.with_suffix(FLOOR_SUFFIX)


def load_floor_picture(rig_file: Path) -> Picture | None:
    """In colour. It is None if the rig has none that can be read."""
    return read_picture(floor_picture_path(rig_file), colour=True)
