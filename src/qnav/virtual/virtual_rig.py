"""The whole virtual rig. The host gets a port, a camera and a clock from it, and nothing else."""

import math
import random
import time
from collections import deque
from typing import Self

from qnav.task.arena import Arena
from qnav.task.robot import Robot
from qnav.virtual.chassis import Drivetrain, VirtualChassis
from qnav.virtual.firmware_emulator import TICK_S, FirmwareEmulator, Reception
from qnav.virtual.physics import Room, Sonar
from qnav.virtual.scene import Scene
from qnav.virtual.things import Thing
from qnav.vision.camera import Frame
from qnav.vision.rig import Layout

_FRAME_S, _SHUTTER_S = 1 / 30, 1 / 120
_LONGEST_LAG_S = 1.0
_LIFT_M = 0.3


class VirtualRig:
    """The seed draws the robot, the radio and the camera. Each `purpose` has its own charge and luck.

    `arena` is the true room. At `home`, the markers, the rim, the light and the wheels have their faults.
    """

    def __init__(
        self,
        arena: Arena,
        robot: Robot,
        seed: int,
        purpose: str,
        layout: Layout | None = None,
        home: bool = False,
    ) -> None:
        build, day = random.Random(f"build {seed}"), random.Random(f"{purpose} {seed}")
        slowest = build.uniform(0.02, 0.035)
        loss = build.uniform(0.001, 0.004)
        reception = Reception(
            (0.008, slowest), drop=loss, corrupt=loss / 2, stall=0.0002, longest_stall_s=2.0
        )
        self.emulator = FirmwareEmulator(reception, day.getrandbits(32))
        self.port = self.emulator.port
        self.scene = Scene(arena, robot.radius, seed, layout, home)
        self._room = Room(arena, self.scene.errors.rim)
        drivetrain = Drivetrain(robot.radius, random.Random(f"drivetrain {seed}"), day) if home else None
        self.chassis = VirtualChassis(self._room, robot.radius, build, day, drivetrain)
        self._sonar, self._head_offset = Sonar(self._room, build, day), robot.head.offset
        self.camera_lag_s = build.uniform(0.06, 0.16)
        self.covered = self.frozen = False
        self.fastest: float | None = None  # times the wall's pace
        self._poses = deque([self.chassis.pose], maxlen=round(_LONGEST_LAG_S / TICK_S))  # one each tick
        self._frame: Frame | None = None
        self._wall_time = 0.0
        self.emulator.uno.echo_from = self._ping
        self.emulator.each_tick.append(self._tick)

    def now(self) -> float:
        return self.emulator.now()

    def sleep(self, seconds: float) -> None:
        self.emulator.sleep(seconds)
        if self.fastest:
            self._wall_time = max(self._wall_time + seconds / self.fastest, time.monotonic() - 0.2)
            time.sleep(max(self._wall_time - time.monotonic(), 0.0))

    def newest(self) -> Frame | None:
        """Frames are drawn only when asked for, and show the robot as it was a little while before."""
        arrived = self.now() // _FRAME_S * _FRAME_S
        if not self.frozen and not (self._frame and self._frame.time == arrived):
            age = self.now() - arrived + self.camera_lag_s
            shut, opened = (
                self._poses[-min(round(it / TICK_S) + 1, len(self._poses))] for it in (age, age + _SHUTTER_S)
            )
            self.scene.light_at(arrived)
            self._frame = Frame(
                self.scene.picture(shut, opened, self.covered, _LIFT_M * self.chassis.lifted), arrived
            )
        return self._frame

    def place(self, *things: Thing) -> None:
        """Things that the arena lacks. They replace earlier ones."""
        self._room.place(*things)
        self.scene.place(*things)
        self.chassis.room_changed()

    def _tick(self) -> None:
        self.chassis.run(self.emulator.uno.bridges(), TICK_S)
        self._poses.append(self.chassis.pose)

    def _ping(self, angle: float) -> float | None:
        x, y, heading = self.chassis.pose
        x, y = x + self._head_offset * math.cos(heading), y + self._head_offset * math.sin(heading)
        return None if self.chassis.lifted else self._sonar.ping(x, y, heading + angle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.emulator.__exit__()
