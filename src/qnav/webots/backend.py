"""The robot in Webots as a backend. Noise comes from the scenario's stream, as in the built-in simulator."""

import math
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any, Self

from qnav.common.errors import BackendError
from qnav.task.angles import wrap
from qnav.task.backend import Measurement, RangeSource, Scenario, commanded_move, simulated_measurement
from qnav.task.pose import Pose
from qnav.task.task import Task
from qnav.webots.controller_link import ControllerLink
from qnav.webots.robot_node import WebotsChassis

_RESET_TRIES = 3


class WebotsBackend:
    """`connect` opens the link on entering the block, and again after every `relaunch_after` resets."""

    range_source: RangeSource = "ideal"

    def __init__(
        self,
        task: Task,
        connect: Callable[[], AbstractContextManager[ControllerLink]],
        stop: threading.Event | None = None,
        relaunch_after: int | None = None,
    ) -> None:
        self._task, self._chassis = task, WebotsChassis(task.robot)
        self._connect, self._stop, self._relaunch_after = connect, stop, relaunch_after
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self.link = self._stack.enter_context(self._connect())
        self.link.stop, self._resets = self._stop, 0
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    @property
    def name(self) -> str:
        return self.link.simulator

    def reset(self, scenario: Scenario) -> Measurement:
        if self._resets == self._relaunch_after:  # Webots' memory grows with each reset
            self._stack.close()
            self.__enter__()
        self._resets += 1
        self._scenario, self._steps, start = scenario, 0, scenario.start
        settings = {"look": self._task.robot.head.look, "floor_level": self._chassis.underside / 2}
        for _ in range(_RESET_TRIES):  # a teleport now and then fails, or leaves the robot in a heap
            reply = self.link.request("reset", **start._asdict(), **settings)
            x, y, heading = reply["pose"]
            placed = math.dist((x, y), start[:2]) < 0.002 and abs(wrap(heading - start.heading)) < 0.01
            if placed and self._is_sound(reply):
                return self._measurement(reply)
        raise BackendError(
            f"{self.name} could not stand the robot at its start. Was the world changed by hand?"
        )

    def step(self, action: int) -> Measurement:
        robot, chassis = self._task.robot, self._chassis
        left, right = chassis.wheel_angles(
            *commanded_move(self._scenario, self._steps, action, robot.step, robot.turn)
        )
        reply = self.link.request("move", left=left, right=right, ticks=chassis.move_ticks)
        if not self._is_sound(reply):
            raise BackendError(
                f"The robot in {self.name} tipped over, or its head is stuck. Was it moved by hand?"
            )
        self._steps += 1
        return self._measurement(reply)

    def _is_sound(self, reply: dict[str, Any]) -> bool:
        standing = reply["uprightness"] > 0.99 and abs(reply["height"]) < self._chassis.underside / 2
        return bool(standing and math.isfinite(sum(reply["ranges"]) + sum(reply["pose"])))

    def _measurement(self, reply: dict[str, Any]) -> Measurement:
        x, y, heading = map(float, reply["pose"])
        front, left, right = map(float, reply["ranges"])
        pose = Pose(x, y, wrap(heading))
        (width, height), radius = self._task.arena.size, self._task.robot.radius
        outside = not self._task.arena.rim and max(abs(x) - width / 2, abs(y) - height / 2) >= -radius
        collided = reply["touched"] or outside
        return simulated_measurement(self._scenario, self._steps, pose, (front, left, right), collided)
