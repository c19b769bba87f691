"""What the tracker makes of one picture."""

import enum
from typing import NamedTuple

from qnav.task.pose import Pose


class Miss(enum.StrEnum):
    """Why a picture gave no pose."""

    NOT_SEEN = "not seen"
    SEEN_TWICE = "seen twice"
    OFF_PLANE = "lifted or wrong size"
    CORNERS_HIDDEN = "corners hidden"
    CAMERA_MOVED = "camera moved"
    WRONG_RESOLUTION = "wrong resolution"
    MIRRORED = "mirrored"
    OTHER_DICTIONARY = "other dictionary"
    UNREADABLE = "unreadable"

    @property
    def is_set_up(self) -> bool:
        """Whether it is a fault of the set-up, which waiting will not cure."""
        return self in (Miss.WRONG_RESOLUTION, Miss.MIRRORED, Miss.OTHER_DICTIONARY)


class TrackingProblem(NamedTuple):
    """A miss, with words for the user."""

    kind: Miss
    words: str  # the cause and the next step, for the user


class Detection(NamedTuple):
    """It has either a pose or a problem."""

    time: float  # the picture's
    pose: Pose | None = None
    problem: TrackingProblem | None = None
