"""The task as a Gymnasium environment, for other people's learners."""

import math
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from qnav.errors import QnavError
from qnav.sim.body import BuiltinBody
from qnav.task.arena import Arena
from qnav.task.body import Observation
from qnav.task.pose import Pose
from qnav.task.robot import Conditions, Robot
from qnav.task.rules import ACTIONS, OUTCOMES, RUNNING, TIMEOUT, Reward, ending, is_terminal, reward_for
from qnav.task.scenario import Start, scenario_for
from qnav.task.state import MAX_RANGE, Floats
from qnav.task.task import Task


class NavigateEnv(gymnasium.Env[Floats, int]):
    """Observations are the five readings, actions are 0 to 3, and the reward is the classic one.

    Success and collision terminate an episode; the step limit truncates it. `info` holds the `pose`
    and, at the end, the `outcome` and `is_success`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        arena: Arena | str | Path = "obstacle12",
        robot: Robot | str | Path | None = None,
        conditions: Conditions = "nominal",
        start: Start = "zone",
        render_mode: str | None = None,
    ) -> None:
        self.task = Task.load(arena, robot)
        self.render_mode = render_mode
        self.action_space = spaces.Discrete(len(ACTIONS))  # type: ignore[assignment]
        farthest = math.hypot(*self.task.arena.size)
        self.observation_space = spaces.Box(
            np.array([0, -math.pi, 0, 0, 0]),
            np.array([farthest, math.pi, *[MAX_RANGE] * 3]),
            dtype=np.float64,
        )
        self._scenarios = self.task.scenarios({start: 1}, {conditions: 1})
        self._body = BuiltinBody(self.task)
        self._reward = Reward()
        self._route: list[Pose] = []
        self._running = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        self._route, self._running = [], True
        return self._report(
            self._body.reset(scenario_for(self._scenarios, int(self.np_random.integers(2**63))))
        )

    def step(self, action: int) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        if not self._running:
            raise gymnasium.error.ResetNeeded("No episode is running. Call reset() first.")
        if action not in range(len(ACTIONS)):
            raise QnavError(f"{action!r} is not an action. Use 0 (forward), 1 (back), 2 (left) or 3 (right).")
        seen = self._body.step(int(action))
        distance = seen.readings.goal_distance
        outcome = ending(
            seen.collided, distance, self.task.arena.goal.radius, len(self._route), self.task.max_steps
        )
        reward = reward_for(self._reward, int(action), self._distance - distance, outcome)
        readings, info = self._report(seen)
        if outcome != RUNNING:
            self._running = False
            info |= {"outcome": OUTCOMES[outcome], "is_success": OUTCOMES[outcome] == "success"}
        return readings, reward, is_terminal(outcome), outcome == TIMEOUT, info

    def _report(self, seen: Observation) -> tuple[Floats, dict[str, Any]]:
        self._distance: float = seen.readings.goal_distance
        self._route.append(seen.pose)
        return np.array(seen.readings), {"pose": np.array(seen.pose)}

    def render(self) -> NDArray[np.uint8] | None:
        if self.render_mode != "rgb_array":
            return None
        from qnav.task.drawing import snapshot

        return snapshot(self.task.arena, self.task.radius, self._route)
