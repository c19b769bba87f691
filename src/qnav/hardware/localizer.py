"""Pose estimation: the robot's pose from the camera's tracker, and whether it is fresh and at rest."""

import cmath
import math

from qnav.hardware.link.transport import Clock
from qnav.hardware.motor_model import Motion
from qnav.task.pose import Pose
from qnav.task.robot import LEAST_MARGIN, MarkerMount
from qnav.vision.camera import Camera, CameraError, Frame
from qnav.vision.rig import Rig
from qnav.vision.tracker import Tracker

_LOOK_EVERY_S = 0.1
STALE_S = 0.3  # one missed look is no alarm: a moving marker blurs
_STILL_M, _STILL_RAD = 0.0015, 0.02
_FROZEN = "The camera's picture has frozen. Check its cable."


def near(one: Pose, other: Pose, metres: float, radians: float) -> bool:
    """Whether two poses are within this distance and this angle of each other."""
    return math.dist(one[:2], other[:2]) <= metres and abs(Motion.between(one, other).radians) <= radians


class Localizer:
    """Keeps the newest pose. Call `look` often, and ask `problem` before trusting `pose`."""

    def __init__(self, camera: Camera, rig: Rig, clock: Clock) -> None:
        self._rig, self._camera, self._clock = rig, camera, clock
        self.tracker, self.mount = (
            Tracker(rig),
            MarkerMount(ahead=0, left=0, skew=0, height=rig.layout.robot_marker_height),
        )
        self.frame: Frame | None = None
        self.pose: Pose | None = None  # the last one seen, however long ago
        self.seen_at = -math.inf
        self._rest: tuple[float, Pose] | None = None  # since when it has been seen at rest, and where
        self._missed: str | None = None

    def use(self, mount: MarkerMount, most_error: float = LEAST_MARGIN) -> None:
        """From now on, correct for this place of the marker. `most_error` is as in `Tracker`."""
        layout = self._rig.layout.model_copy(update={"robot_marker_height": mount.height})
        self.tracker, self.mount = Tracker(self._rig.model_copy(update={"layout": layout}), most_error), mount
        self.pose = self._rest = None

    def look(self, every_s: float = _LOOK_EVERY_S) -> None:
        """Track the newest frame, if it is time to."""
        if self.frame and self._clock.now() - self.frame.time < every_s:
            return
        frame = self._camera.newest()
        if not frame or (self.frame and frame.time == self.frame.time):
            return
        self.frame, detection = frame, self.tracker.track(*frame)
        if detection.problem and detection.problem.kind.is_set_up:
            raise CameraError(detection.problem.words)
        self._missed = detection.problem.words if detection.problem else None
        if not detection.pose:
            return
        heading = math.remainder(detection.pose.heading - self.mount.skew, math.tau)
        offset = complex(self.mount.ahead, self.mount.left) * cmath.rect(1, heading)
        pose = Pose(detection.pose.x - offset.real, detection.pose.y - offset.imag, heading)
        unbroken = frame.time - self.seen_at < 3 * STALE_S
        if not (unbroken and self._rest and near(self._rest[1], pose, _STILL_M, _STILL_RAD)):
            self._rest = frame.time, pose
        self.pose, self.seen_at = pose, frame.time

    def problem(self) -> str | None:
        """Why the last pose cannot be trusted now."""
        if self._clock.now() - self.seen_at <= STALE_S:
            return None
        return self._missed or _FROZEN

    def still_for(self, since: float) -> float:
        """For how long, counting from `since` at the earliest, frames have shown the robot at rest."""
        if not self._rest or self._missed or self.problem():
            return 0.0
        return self.seen_at - max(self._rest[0], since)
