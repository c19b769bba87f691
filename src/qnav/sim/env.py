"""The task as a Gymnasium environment, for other people's learners."""

import math
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from qnav.errors import QnavError, check_choice, real_number, whole_number
from qnav.sim.body import BuiltinBody
from qnav.task.angles import wrap
from qnav.task.arena import Arena, Goal
from qnav.task.body import Observation
from qnav.task.pose import Pose
from qnav.task.robot import Conditions, Robot
from qnav.task.rules import ACTIONS, OUTCOMES, RUNNING, TIMEOUT, Reward, ending, is_terminal, reward_for
from qnav.task.scenario import MAX_TRIALS, Scenario, Start, scenario_for, trial_keys
from qnav.task.state import MAX_RANGE, Floats
from qnav.task.task import Task

_START_DRAWS = 100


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
        self._goal, self._running = self.task.arena.goal, False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        """The options `pose` (x, y, heading), `goal` (x, y) and `trial` each hold for this episode only.

        `trial` gives the start and the noise of that trial of `qnav evaluate`.
        """
        super().reset(seed=seed)
        self._running, options = False, options or {}
        for key in options:
            check_choice("reset option", key, ("pose", "goal", "trial"))
        goal = self.task.arena.goal
        if (centre := options.get("goal")) is not None:
            goal = Goal.parse({"center": _numbers("goal", centre, "x, y"), "radius": goal.radius}, "The goal")
        scenario = self._scenario(options, goal)
        self._body.set_goal(goal.center)
        self._goal, self._route, self._running = goal, [], True
        return self._report(self._body.reset(scenario))

    def _scenario(self, options: dict[str, Any], goal: Goal) -> Scenario:
        """A random start that does not suit the chosen goal is drawn again."""
        pose, trial = options.get("pose"), options.get("trial")
        for _ in range(_START_DRAWS if pose is None and trial is None else 1):
            key = (
                self.np_random.integers(2**63)
                if trial is None
                else trial_keys(whole_number("The trial", trial, 0, MAX_TRIALS - 1), 1)[0]
            )
            scenario = scenario_for(self._scenarios, int(key))
            if pose is not None:
                x, y, heading = _numbers("pose", pose, "x, y, heading")
                scenario = scenario._replace(start=Pose(x, y, wrap(math.remainder(heading, math.tau))))
            elif goal is self.task.arena.goal:
                return scenario
            if not (problem := self.task.trip_problem(scenario.start[:2], goal)):
                return scenario
        raise self.task.refusal(str(problem))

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

        return snapshot(
            self.task.arena.model_copy(update={"goal": self._goal}), self.task.radius, self._route
        )


def _numbers(name: str, given: Any, parts: str) -> list[float]:
    if not isinstance(given, list | tuple | np.ndarray) or np.shape(np.array(given, object)) != (
        len(parts.split()),
    ):
        raise QnavError(f"The {name} is ({parts}), not {given!r:.80}.")
    return [real_number(f"Each part of the {name}", part) for part in given]
