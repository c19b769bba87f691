"""The robot in Webots as a body. Noise comes from the scenario's stream, as in the built-in simulator."""

import math
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any, Self

from qnav.errors import BodyError
from qnav.task.angles import wrap
from qnav.task.body import Observation, commanded_move, sensed
from qnav.task.pose import Pose
from qnav.task.scenario import Scenario
from qnav.task.task import Task
from qnav.webots.chassis import Chassis
from qnav.webots.link import Link

_RESET_TRIES = 3


class WebotsBody:
    """`connect` opens the link on entering the block, and again after every `relaunch_after` resets."""

    def __init__(
        self,
        task: Task,
        connect: Callable[[], AbstractContextManager[Link]],
        stop: threading.Event | None = None,
        relaunch_after: int | None = None,
    ) -> None:
        self._task, self._chassis = task, Chassis(task.robot)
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

    def reset(self, scenario: Scenario) -> Observation:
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
                return self._observation(reply)
        raise BodyError(f"{self.name} could not stand the robot at its start. Was the world changed by hand?")

    def step(self, action: int) -> Observation:
        robot, chassis = self._task.robot, self._chassis
        left, right = chassis.wheel_angles(
            *commanded_move(self._scenario, self._steps, action, robot.step, robot.turn)
        )
        reply = self.link.request("move", left=left, right=right, ticks=chassis.move_ticks)
        if not self._is_sound(reply):
            raise BodyError(
                f"The robot in {self.name} tipped over, or its head is stuck. Was it moved by hand?"
            )
        self._steps += 1
        return self._observation(reply)

    def _is_sound(self, reply: dict[str, Any]) -> bool:
        standing = reply["uprightness"] > 0.99 and abs(reply["height"]) < self._chassis.underside / 2
        return bool(standing and math.isfinite(sum(reply["ranges"]) + sum(reply["pose"])))

    def _observation(self, reply: dict[str, Any]) -> Observation:
        x, y, heading = map(float, reply["pose"])
        front, left, right = map(float, reply["ranges"])
        pose, goal = Pose(x, y, wrap(heading)), self._task.arena.goal.center
        return sensed(self._scenario, self._steps, pose, (front, left, right), goal, reply["touched"])
