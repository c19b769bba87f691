"""Keeps the obstacle map true while the robot drives, from the camera, the sonar and contacts."""

import math
from collections.abc import Callable

import shapely

from qnav.hardware.camera_layer import CameraLayer
from qnav.hardware.localizer import Localizer
from qnav.hardware.sonar_layer import SonarLayer
from qnav.planning.obstacle_map import ObstacleMap
from qnav.task.pose import Pose
from qnav.task.state import Ranges
from qnav.vision.arrays import Picture
from qnav.vision.rig import Rig

PICTURE_EVERY_S = 0.2
_UNCALIBRATED_M = 0.025  # how far out a pose may be before the marker's place has been measured
_SONAR_ONLY = "Only the sonar can find new obstacles."
_HALT_STEPS = 2.5  # from the body
# What stands still for this long is a thing to go round, and not a hand or a foot.
_STILL_S, _STILL_IF_REACHING_IN_S = 10.0, 60.0


class LiveMap:
    """It has only the sonar until `begin` is called. `tell` is for the person at the laptop."""

    def __init__(self, obstacles: ObstacleMap, tell: Callable[[str], None]) -> None:
        self.obstacles, self._tell = obstacles, tell
        self.sonar = SonarLayer(obstacles, obstacles.arena.tolerance + _UNCALIBRATED_M)
        self.camera: CameraLayer | None = None
        self.sees = False  # whether the camera's last picture could be used
        self._blinded_at = -math.inf
        self._pictured_at, self._problem = -PICTURE_EVERY_S, ""

    def begin(self, margin: float, rig: Rig, floor: Picture | None, is_marker_measured: bool) -> None:
        """`margin` is the safety filter's, and `rig` is true of `floor`."""
        arena, doubt = self.obstacles.arena, 0.0 if is_marker_measured else _UNCALIBRATED_M
        self.sonar.doubt = margin + doubt
        self.forget_unseen()
        if floor is None:
            self._tell(f"{_SONAR_ONLY} The rig has no floor picture: run `qnav calibrate arena` again.")
        else:
            self.camera = CameraLayer(arena, rig, floor, self.obstacles.robot.radius, doubt, margin + doubt)

    def add_picture(self, localizer: Localizer, spacing_s: float = PICTURE_EVERY_S) -> bool:
        """Takes in the newest frame, if that shows the robot and is this much newer than the last one."""
        frame = localizer.frame
        if not (self.camera and frame and localizer.pose and localizer.seen_at == frame.time):
            return False
        if frame.time - self._pictured_at < spacing_s - 1e-6:
            return False
        self._pictured_at = frame.time
        problem = self.camera.add_picture(frame, localizer.tracker.rig, localizer.pose)
        self._blinded_at = frame.time if problem and self.sees else self._blinded_at
        self.sees = not problem
        if problem and problem != self._problem:
            self._problem = problem
            self._tell(f"{_SONAR_ONLY} {problem}")
        self._publish()
        return True

    def add_scan(self, pose: Pose, echoes: Ranges, unexplained: Ranges) -> None:
        self.sonar.add_scan(pose, echoes, unexplained)
        self._publish()

    def add_contact(self, pose: Pose, backwards: bool) -> None:
        self.sonar.add_contact(pose, backwards)
        self._publish()

    def forget_unseen(self) -> None:
        """What the sonar and contacts found. If it is still there, it will be found again."""
        self.sonar.forget()
        self._publish()

    def has_intruder(self, pose: Pose, now: float, anywhere: bool = False) -> bool:
        """Whether something that has lately come or moved is near the robot, or else `anywhere`."""
        if not self.sees and now - self._blinded_at < _STILL_IF_REACHING_IN_S:
            return True  # someone may be leaning over the floor
        robot = self.obstacles.robot
        reach, here = robot.radius + _HALT_STEPS * robot.step, shapely.Point(pose[:2])
        return any(
            now - it.changed_at < (_STILL_IF_REACHING_IN_S if it.reaches_in else _STILL_S)
            and (anywhere or it.obstacle.shape.distance(here) < reach)
            for it in (self.camera.sightings if self.camera else ())
        )

    def _publish(self) -> None:
        detected, cleared = self.sonar.obstacles, set[int]()
        if self.camera:
            detected, cleared = [it.obstacle for it in self.camera.sightings] + detected, self.camera.cleared
        if (detected, cleared) != (self.obstacles.detected, self.obstacles.cleared):
            self.obstacles.update(detected, cleared)
