"""The goal, start and step limit of each evaluation trial, and the shortest path that measures it."""

import functools
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple, get_args

import numpy as np

from qnav.common.choices import Conditions, Start
from qnav.common.errors import QnavError, check_choice
from qnav.planning.router import Place, Router, checked_radius
from qnav.planning.shortest_paths import ShortestPaths
from qnav.task.arena import Goal
from qnav.task.metrics import Rows
from qnav.task.random_streams import Purpose, root_key
from qnav.task.state import Ints
from qnav.task.task import Task
from qnav.task.trial import Trial, TrialDistribution, draw_trial, mix_trials, trial_keys

RANDOM = "random"
OWN_GOAL_TRIALS, TRIALS_PER_GOAL = 100, 50  # later trials share their goals, since each goal needs a plan
_GOAL_DRAWS = 200

Player = Callable[[TrialDistribution, Ints], Rows]  # plays the trial of each key


class _Course(NamedTuple):
    """The trials to one goal. If they are guided, its step limit is that of the longest."""

    distribution: TrialDistribution
    paths: ShortestPaths


class TrialSchedule:
    """`goal` is a place, or "random", or None for the arena's own. Trial i is the same in every run."""

    def __init__(
        self,
        task: Task,
        conditions: Conditions = "nominal",
        start: Start = "zone",
        goal: Place | None = None,
        goal_radius: float | None = None,
    ) -> None:
        self.task, self.conditions, self.start = task, conditions, start
        arena, self._router = task.arena, Router(task.arena, task.robot)
        self.goal_radius = arena.goal.radius if goal_radius is None else checked_radius(goal_radius)
        self.is_random = isinstance(goal, str) and goal.casefold() == RANDOM
        self.goal: Goal | None = None  # if one was chosen
        if not self.is_random and (goal is not None or goal_radius):
            self.goal = self._router.goal_at(
                "goal" if goal is None else goal, self.goal_radius, arena.start.center
            )
        check_choice("start", start, get_args(Start))
        check_choice("conditions", conditions, get_args(Conditions))
        self._lock = threading.Lock()  # shapely is not safe across threads
        self._trials_to(0)  # refuses what it must before the slow work
        self._paths = ShortestPaths(task, self.goal)
        # A bound method would make a cycle, which would keep large plans until the next collection.
        make = functools.partial(TrialSchedule._make_course, weakref.proxy(self))
        self._course = functools.lru_cache(maxsize=16 if self.is_random else 2)(make)

    def longest_trial(self, guided: bool) -> int:
        """The step limit that no trial to the first goal exceeds."""
        return self._course(0, guided).distribution.max_steps

    def trial(self, number: int, guided: bool) -> Trial:
        distribution, paths = self._course(self._goal_number(number), guided)
        trial = draw_trial(distribution, int(trial_keys(number, 1)[0]))
        if not guided:
            return trial
        return trial._replace(
            max_steps=int(self.task.guided_max_steps(paths.length(*trial.scenario.start[:2])))
        )

    def batches(self, trials: int, size: int) -> Iterator[range]:
        """The trials' numbers, in runs of at most `size` that share a goal."""
        first = 0
        while first < trials:
            left = (
                1
                if first < OWN_GOAL_TRIALS
                else TRIALS_PER_GOAL - (first - OWN_GOAL_TRIALS) % TRIALS_PER_GOAL
            )
            batch = range(first, min(first + (min(size, left) if self.is_random else size), trials))
            yield batch
            first = batch.stop

    def play(self, player: Player, batch: range, guided: bool) -> Rows:
        """A finished row for each trial of the batch."""
        distribution, keys = (
            self._course(self._goal_number(batch[0]), guided).distribution,
            trial_keys(batch[0], len(batch)),
        )
        rows = self.completed(player(distribution, keys), batch[0], guided)
        if guided:  # the few that outlasted their own limit are played again with it
            limits = self.task.guided_max_steps(rows["shortest"])
            for limit in np.unique(limits[late := rows["steps"] > limits]).tolist():
                again = late & (limits == limit)
                rows[again] = self.completed(
                    player(distribution._replace(max_steps=limit), keys[again]), batch[0], guided
                )
        return rows

    def completed(self, rows: Rows, first: int, guided: bool) -> Rows:
        """Fill in the goal and the shortest paths of trials that share the goal of trial `first`."""
        distribution, paths = self._course(self._goal_number(first), guided)
        rows["shortest"] = paths.lengths(rows["start_x"], rows["start_y"])
        rows["goal_x"], rows["goal_y"] = distribution.goal
        return rows

    def _goal_number(self, trial: int) -> int:
        later = max(trial - OWN_GOAL_TRIALS, 0)
        return trial - later + later // TRIALS_PER_GOAL if self.is_random else 0

    def _make_course(self, number: int, guided: bool) -> _Course:
        with self._lock:
            distribution = self._trials_to(number)
            planner = self._router.planner if guided else None
        goal = Goal(center=distribution.goal, radius=distribution.goal_radius)
        if planner:
            guidance = planner.plan(goal)
            if not self.is_random:  # a random goal that the planner cannot reach counts as a failure
                self._router.route_length(guidance, self.task.arena.start.center)
            # A planned route is shorter than the shortest path by two spacings at most.
            longest = self.task.guided_max_steps(guidance.metres.max() + 2 * guidance.spacing)
            distribution = distribution._replace(guidance=guidance, max_steps=int(longest))
        return _Course(distribution, self._paths.to(goal) if self.is_random else self._paths)

    def _trials_to(self, number: int) -> TrialDistribution:
        task, mix = self.task, ({self.start: 1.0}, {self.conditions: 1.0})
        if not self.is_random:
            return task.trials(*mix, self.goal)
        if len(task.open_floor):
            places = mix_trials([(task.open_floor, 1.0)], [(task.robot.noise, 1.0)], task.arena.goal, 0)
            for attempt in range(_GOAL_DRAWS):
                centre = draw_trial(
                    places, root_key(Purpose.EVALUATION, "goal", number, attempt)
                ).scenario.start[:2]
                with suppress(QnavError):  # if it covers the starts
                    return task.trials(*mix, Goal(center=centre, radius=self.goal_radius))
        raise task.refusal("there is no room for random goals. Give a smaller --goal-radius, or one --goal.")
