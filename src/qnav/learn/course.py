"""A task as training uses it, and how a greedy table does there."""

import math
import threading
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qnav.learn.guide import Guide, build_guide
from qnav.sim.episode import Policy
from qnav.sim.trials import play_trials
from qnav.sim.world import World, build_world
from qnav.task.arena import MAX_STEPS
from qnav.task.metrics import Rows
from qnav.task.robot import Conditions
from qnav.task.rules import COLLISION, SUCCESS, TIMEOUT
from qnav.task.scenario import Scenarios, episode_keys
from qnav.task.shortest import ShortestPaths
from qnav.task.state import RANGE_EDGES, Floats
from qnav.task.task import Task

_SIGHT_RATIO = 1.1  # between one ready-built world and the next


class Score(NamedTuple):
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


class Course:
    """Builds each world once, for all threads."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.paths = ShortestPaths(task)
        shortest = self.paths.length(*task.arena.start.center)
        if math.isnan(shortest):  # the task's own check works on polygons, which are a hair more lenient
            raise task.refusal("the robot cannot reach the goal: a gap is no wider than its body. Widen it.")
        self.fewest_steps = math.ceil(shortest / task.robot.step)
        self.usual_drives = max(self.fewest_steps, task.usual_max_steps / 6)  # a start may be beside the goal
        self._worlds: dict[int, World] = {}
        self._lock = threading.Lock()  # shapely's prepared state is not safe across threads

    @property
    def advice_for_time(self) -> str:
        """What to do when the step limit leaves too little time for the shortest way."""
        if (ample := 3 * self.fewest_steps) <= MAX_STEPS:
            return f"Set max_steps = {ample} in the arena."
        return f"Use a longer step or a shorter way, since max_steps can be at most {MAX_STEPS:,}."

    @cached_property
    def guide(self) -> Guide:
        return build_guide(self.task, self.paths)

    def world_for(self, edges: Floats) -> World:
        """A world that sees far enough for these edges, or for each row of them."""
        level = math.ceil(math.log(max(edges[..., RANGE_EDGES].max(), 0.01), _SIGHT_RATIO))
        with self._lock:
            if level not in self._worlds:
                self._worlds[level] = build_world(self.task, _SIGHT_RATIO**level)
            return self._worlds[level]

    def scenarios(self, anywhere: float, conditions: Mapping[Conditions, float]) -> Scenarios:
        with self._lock:
            anywhere = anywhere if anywhere and self.task.has_room_anywhere else 0.0
            return self.task.scenarios({"zone": 1 - anywhere, "anywhere": anywhere}, conditions)

    def score(self, policy: Policy, scenarios: Scenarios, root: int, trials: int) -> Score:
        keys = episode_keys([root], 0, trials)
        return Score.of(play_trials(self.world_for(policy.edges), policy, scenarios, keys))
