"""A whole training run, from a task and a recipe to a validated table."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from qnav.errors import BodyError
from qnav.learn.course import Course, Score
from qnav.learn.edges import fitted_bins
from qnav.learn.monitor import LogRow, Monitor
from qnav.learn.population import Population, planned_actions
from qnav.learn.recipes import Recipe, Temporal
from qnav.learn.refine import Candidate
from qnav.learn.td import TemporalLearner
from qnav.sim.body import BuiltinBody
from qnav.sim.episode import greedy_policy
from qnav.task.saved import Saved
from qnav.task.state import Bins, Floats
from qnav.task.streams import Purpose, root_key
from qnav.task.table import Table
from qnav.task.task import Task
from qnav.threads import checked_jobs

VALIDATION_TRIALS = 10_000


@dataclass(frozen=True)
class Trained:
    table: Saved  # or, from DQN, a network
    log: list[LogRow]
    validation: Score  # greedy, nominal, from the start box, on scenarios that chose nothing
    unrefined: Score | None  # the same before refinement, if there was any
    interrupted: bool
    checkpoint: Path | None = None
    failure: BodyError | None = None  # what interrupted it, unless the user did


def training_course(task: Task) -> Course:
    """The task with the robot's margin, refused if no learner could finish it in time."""
    course = Course(replace(task, with_margin=True) if task.robot.margin else task)
    if (drives := course.fewest_steps) > task.max_steps:
        raise task.refusal(
            f"the robot cannot reach the goal in time. The shortest way takes {drives} drives, and a "
            f"trial ends after {task.max_steps} actions. {course.advice_for_time}"
        )
    return course


def account_of(monitor: Monitor, backend: str, validation: Score) -> dict[str, Any]:
    """What the .json tells of a run that has just ended."""
    return {
        "backend": backend,
        "steps": monitor.steps,
        "seconds": round(monitor.seconds, 3),
        "interrupted": monitor.stop.is_set(),
        "validation": validation._asdict(),
    }


class Training:
    """Making one checks the task and compiles; `run` then does only the work that is timed."""

    def __init__(self, task: Task, recipe: Recipe, seed: int = 0, jobs: int | None = None) -> None:
        self.recipe, self._seed, self._jobs = recipe, seed, checked_jobs(jobs)
        self.learning, self.stem = recipe.temporal, f"{recipe.temporal.algorithm}_qtable"
        self.course = training_course(task)
        self._bins = fitted_bins(self.course.task) if recipe.fitted_edges else Bins()
        self._episode_length = task.usual_max_steps / 3  # a guess, until some have been played
        self._compile()

    def _compile(self) -> None:
        learner = self._learner_for(self.recipe.temporal, Monitor())
        learner.learn(np.arange(1))
        self._validate(Table(bins=self._bins), Monitor(), trials=1)
        if refinement := self.recipe.refinement:
            phase = replace(refinement.generations[0].phases[0], actions=1)
            scenarios = self.course.scenarios(0.0, refinement.conditions)
            candidate = Candidate.from_q_values(learner.q, self._bins.edges(), 1.0)
            candidate.improve(self.course, scenarios, phase, np.random.default_rng(0))

    def run(self, monitor: Monitor | None = None, folder: Path = Path()) -> Trained:
        """`folder` is where a run slow enough to need checkpoints keeps them."""
        monitor, recipe = monitor or Monitor(), self.recipe
        monitor.start_clock()
        q = self._learner_for(recipe.temporal, monitor).train(1 - self._refinement_share())
        return self._conclude(q, monitor, BuiltinBody.name)

    def _learner_for(self, settings: Temporal, monitor: Monitor) -> TemporalLearner:
        return TemporalLearner(
            self.course, settings, self._bins.edges(), self.recipe.keep_turning, self._seed, monitor
        )

    def _refinement_share(self) -> float:
        refining = planned_actions(self.recipe.refinement) if self.recipe.refinement else 0
        return refining / (refining + self.recipe.temporal.episodes * self._episode_length)

    def _definition(self) -> dict[str, Any]:
        return {**self.course.task.as_dict(), "settings": self.recipe.as_dict(), "seed": self._seed}

    def _conclude(self, q: Floats, monitor: Monitor, backend: str) -> Trained:
        """Refine the Q-values if the recipe says so, and validate."""
        table = Table(q, self._bins, self.recipe.keep_turning)
        validation, unrefined = self._validate(table, monitor), None
        if self.recipe.refinement and not monitor.stop.is_set():
            population = Population(self.course, self.recipe.refinement, self._seed, self._jobs, monitor)
            founder = Candidate.from_q_values(q, self._bins.edges(), self._episode_length)
            best = population.evolve(founder, self._refinement_share())
            table = Table(best.preferences, Bins.from_edges(best.edges), True, "preferences")
            validation, unrefined = self._validate(table, monitor), validation

        table.origin = {**self._definition(), **account_of(monitor, backend, validation)}
        return Trained(table, monitor.log, validation, unrefined, table.origin["interrupted"])

    def _validate(self, table: Table, monitor: Monitor, trials: int = VALIDATION_TRIALS) -> Score:
        policy = greedy_policy(table.values, table.bins.edges(), table.keep_turning)
        scenarios = self.course.scenarios(0.0, {"nominal": 1.0})
        score = self.course.score(policy, scenarios, root_key(Purpose.VALIDATION, self._seed), trials)
        monitor.count_check(score.steps)
        return score
