"""A task as training uses it, and how a greedy table does there."""

import math
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qnav.common.choices import Conditions, RangeModel
from qnav.planning.cost_to_go import CostToGo, build_cost_to_go
from qnav.planning.router import Router
from qnav.planning.shortest_paths import ShortestPaths
from qnav.sim.simulator import CompiledPolicy, SimModel, build_model, play_trials
from qnav.task.arena import MAX_STEPS
from qnav.task.metrics import Rows
from qnav.task.rules import COLLISION, SUCCESS, TIMEOUT
from qnav.task.state import RANGE_EDGES, Floats
from qnav.task.task import Task
from qnav.task.trial import TrialDistribution, episode_keys

_SIGHT_RATIO = 1.1  # between one ready-built simulator and the next


class Score(NamedTuple):
    """Totals over some greedy trials."""

    trials: int
    successes: int
    collisions: int
    timeouts: int
    steps: int  # in all the trials
    steps_to_goal: int  # in the successful ones
    metres_to_goal: float

    @classmethod
    def of(cls, rows: Rows) -> "Score":
        counts = np.bincount(rows["outcome"], minlength=3).tolist()
        arrived = rows[rows["outcome"] == SUCCESS]
        totals = int(rows["steps"].sum()), int(arrived["steps"].sum()), float(arrived["driven"].sum())
        return cls(len(rows), counts[SUCCESS], counts[COLLISION], counts[TIMEOUT], *totals)

    @property
    def success_rate(self) -> float:
        return self.successes / self.trials

    @property
    def mean_steps(self) -> float | None:
        return self.steps_to_goal / self.successes if self.successes else None


class TrainingEnv:
    """A task with the margin added to the robot's radius. It refuses a goal that no learner can reach."""

    def __init__(
        self, task: Task, guided: bool = False, check_time: bool = True, ranges: RangeModel = "ideal"
    ) -> None:
        self.ranges = ranges
        self.task = task = replace(task, with_margin=True) if task.robot.margin else task
        self._guidance, self._max_steps, start = None, task.max_steps, task.arena.start.center
        if guided:
            router = Router(task.arena, task.robot)
            self._guidance = router.planner.plan(task.arena.goal)
            metres = router.route_length(self._guidance, start)
            self._max_steps = int(task.guided_max_steps(metres))
        elif math.isnan(metres := self.paths.length(*start)):  # the task's own check is a hair more lenient
            raise task.refusal("the robot cannot reach the goal: a gap is no wider than its body. Widen it.")
        self.guided, self.fewest_steps = guided, math.ceil(metres / task.robot.step)
        if check_time and self.fewest_steps > self._max_steps:
            raise task.refusal(f"the robot cannot reach the goal in time. {self.lack_of_time}")
        self._models: dict[int, SimModel] = {}
        self._lock = threading.Lock()  # shapely's prepared state is not safe across threads
        self.nominal_trials = self.trials(0.0, {"nominal": 1})

    @cached_property
    def paths(self) -> ShortestPaths:
        return ShortestPaths(self.task)

    @property
    def lack_of_time(self) -> str:
        """The words for a step limit that is too low for the shortest way, with the next step."""
        advice = (
            f"Set max_steps = {3 * self.fewest_steps} in the arena."
            if 3 * self.fewest_steps <= MAX_STEPS
            else f"Use a longer step or a shorter way, since max_steps can be at most {MAX_STEPS:,}."
        )
        return (
            f"The shortest way takes {self.fewest_steps} drives, and a trial ends after "
            f"{self._max_steps} actions. {advice}"
        )

    @cached_property
    def cost_to_go(self) -> CostToGo:
        return build_cost_to_go(self.task, self.paths)

    def model_for(self, edges: Floats) -> SimModel:
        """A simulator that sees far enough for these edges, or for each row of them. Threads share it."""
        level = math.ceil(math.log(max(edges[..., RANGE_EDGES].max(), 0.01), _SIGHT_RATIO))
        with self._lock:
            if level not in self._models:
                self._models[level] = build_model(self.task, _SIGHT_RATIO**level, self.ranges)
            return self._models[level]

    def trials(self, anywhere: float, conditions: Mapping[Conditions, float]) -> TrialDistribution:
        """Trials of which the share `anywhere` do not begin in the start box."""
        with self._lock:
            anywhere = anywhere if anywhere and self.task.has_room_anywhere else 0.0
            trials = self.task.trials({"zone": 1 - anywhere, "anywhere": anywhere}, conditions)
        return trials._replace(max_steps=self._max_steps, guidance=self._guidance)

    def score(self, policy: CompiledPolicy, distribution: TrialDistribution, root: int, trials: int) -> Score:
        """Play the first trials of the stream `root`."""
        keys = episode_keys([root], 0, trials)
        return Score.of(play_trials(self.model_for(policy.edges), policy, distribution, keys))

    def difficulties(self) -> list[str]:
        """What makes this task hard for any learner, each with its next step."""
        task, reasons = self.task, self.task.narrow_way(self.guided)
        if 1.8 * self.fewest_steps > self._max_steps:  # turns take time too
            reasons.append(self.lack_of_time)
        if task.arena.goal.radius < task.robot.step:
            reasons.append(
                "The goal's radius is less than a step, so the robot can stride over it. Enlarge the goal."
            )
        return reasons


def nominal_score(envs: Sequence[TrainingEnv], policy: CompiledPolicy, root: int, trials: int) -> Score:
    """The first trials of the stream `root`, from the start box, shared out among the arenas."""
    shares = zip(envs, np.array_split(episode_keys([root], 0, trials), len(envs)), strict=True)
    rows = [
        play_trials(env.model_for(policy.edges), policy, env.nominal_trials, keys) for env, keys in shares
    ]
    return Score.of(np.concatenate(rows))
