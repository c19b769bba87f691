"""The task as a Gymnasium environment, for other people's learners."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from qnav.common.choices import Conditions, RangeModel, Start
from qnav.common.errors import QnavError, check_choice, real_number, whole_number
from qnav.common.jit import direct
from qnav.sim.simulator import BuiltinBackend
from qnav.task.angles import wrap
from qnav.task.arena import Arena, Goal
from qnav.task.pose import Pose
from qnav.task.robot import Robot
from qnav.task.rules import (
    ACTIONS,
    NO_ACTION,
    OUTCOMES,
    RUNNING,
    SUCCESS,
    TIMEOUT,
    Reward,
    is_terminal,
    reward_for,
)
from qnav.task.runner import take_step
from qnav.task.state import MAX_RANGE, Floats
from qnav.task.task import Task
from qnav.task.trial import MAX_TRIALS, Step, Trial, draw_trial, trial_keys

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
        ranges: RangeModel = "ideal",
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
        self._distribution = self.task.trials({start: 1}, {conditions: 1})
        self._backend = BuiltinBackend(self.task, ranges)
        self._trial = draw_trial(self._distribution, 0)
        self._steps: list[Step] = []
        self._reward_for = partial(direct(reward_for, Reward(), 0, 0.0, 0), Reward())

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        """The options `pose` (x, y, heading), `goal` (x, y) and `trial` each hold for this episode only.

        `trial` gives the start and the noise of that trial of `qnav evaluate`.
        """
        super().reset(seed=seed)
        self._steps, options = [], options or {}
        for key in options:
            check_choice("reset option", key, ("pose", "goal", "trial"))
        self._trial = self._choose_trial(options.get("pose"), options.get("goal"), options.get("trial"))
        return self._take(NO_ACTION)

    def _choose_trial(self, pose: Any, goal: Any, number: Any) -> Trial:
        """A random start that does not suit the chosen goal is drawn again."""
        for _ in range(_START_DRAWS if pose is None and number is None else 1):
            key = (
                self.np_random.integers(2**63)
                if number is None
                else trial_keys(whole_number("The trial", number, 0, MAX_TRIALS - 1), 1)[0]
            )
            trial = draw_trial(self._distribution, int(key))
            if pose is None and goal is None:
                return trial
            if pose is not None:
                x, y, heading = _numbers("pose", pose, "x, y, heading")
                start = Pose(x, y, wrap(math.remainder(heading, math.tau)))
                trial = trial._replace(scenario=trial.scenario._replace(start=start))
            if goal is not None:
                x, y = _numbers("goal", goal, "x, y")
                trial = trial._replace(goal=(x, y))
            if not (problem := self.task.trial_problem(trial)):
                return trial
        raise self.task.refusal(str(problem))

    def step(self, action: int) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        if not self._steps or self._steps[-1].outcome != RUNNING:
            raise gymnasium.error.ResetNeeded("No episode is running. Call reset() first.")
        if action not in range(len(ACTIONS)):
            raise QnavError(f"{action!r} is not an action. Use 0 (forward), 1 (back), 2 (left) or 3 (right).")
        readings, info = self._take(int(action))
        before, (_, seen, outcome) = self._steps[-2].seen, self._steps[-1]
        gained = before.readings.goal_distance - seen.readings.goal_distance
        if outcome != RUNNING:
            info |= {"outcome": OUTCOMES[outcome], "is_success": outcome == SUCCESS}
        reward = self._reward_for(int(action), gained, outcome)
        return readings, reward, is_terminal(outcome), outcome == TIMEOUT, info

    def _take(self, action: int) -> tuple[Floats, dict[str, Any]]:
        self._steps.append(step := take_step(self._trial, self._backend, len(self._steps), action))
        return np.array(step.seen.readings), {"pose": np.array(step.seen.pose)}

    def render(self) -> NDArray[np.uint8] | None:
        if self.render_mode != "rgb_array":
            return None
        from qnav.reports.arena import snapshot

        goal = Goal(center=self._trial.goal, radius=self._trial.goal_radius)
        arena = self.task.arena.model_copy(update={"goal": goal})
        return snapshot(arena, self.task.radius, [step.seen.pose for step in self._steps])


def _numbers(name: str, given: Any, parts: str) -> list[float]:
    if not isinstance(given, list | tuple | np.ndarray) or np.shape(np.array(given, object)) != (
        len(parts.split()),
    ):
        raise QnavError(f"The {name} is ({parts}), not {given!r:.80}.")
    return [real_number(f"Each part of the {name}", part) for part in given]
