"""Where the robot is. The tracker needs this too, and should not wait for the compiler."""

from typing import NamedTuple


class Pose(NamedTuple):
    """Metres from the arena's centre, and radians anticlockwise from +x."""

    x: float
    y: float
    heading: float
