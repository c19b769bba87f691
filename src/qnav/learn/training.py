"""A whole training run, from a task and a recipe to a validated table."""

from dataclasses import dataclass, replace

import numpy as np

from qnav.learn.course import Course, Score
from qnav.learn.edges import fitted_bins
from qnav.learn.monitor import LogRow, Monitor
from qnav.learn.population import Population, planned_actions
from qnav.learn.recipes import Recipe
from qnav.learn.refine import Candidate
from qnav.learn.td import TemporalLearner
from qnav.sim.episode import greedy_policy
from qnav.task.state import Bins, Floats
from qnav.task.streams import Purpose, root_key
from qnav.task.table import Table
from qnav.task.task import Task
from qnav.threads import checked_jobs

VALIDATION_TRIALS = 10_000


@dataclass(frozen=True)
class Trained:
    table: Table
    log: list[LogRow]
    validation: Score  # greedy, nominal, from the start box, on scenarios that chose nothing
    unrefined: Score | None  # the same before refinement, if there was any
    interrupted: bool


class Training:
    """Making one checks the task and compiles; `run` then does only the work that is timed."""

    def __init__(self, task: Task, recipe: Recipe, seed: int = 0, jobs: int | None = None) -> None:
        self.course = Course(replace(task, with_margin=True) if task.robot.margin else task)
        self.recipe, self._seed, self._jobs = recipe, seed, checked_jobs(jobs)
        self._bins = fitted_bins(self.course.task) if recipe.fitted_edges else Bins()
        if (drives := self.course.fewest_steps) > task.max_steps:
            raise task.refusal(
                f"the robot cannot reach the goal in time. The shortest way takes {drives} drives, and a "
                f"trial ends after {task.max_steps} actions. Set max_steps = {3 * drives} in the arena."
            )
        self._compile()

    def _compile(self) -> None:
        learner = TemporalLearner(self.course, self.recipe, self._bins.edges(), self._seed, Monitor())
        learner.learn(np.arange(1))
        self._validate(learner.q, self._bins, Monitor(), trials=1)
        if refinement := self.recipe.refinement:
            phase = replace(refinement.generations[0].phases[0], actions=1)
            scenarios = self.course.scenarios(0.0, refinement.conditions)
            candidate = Candidate.from_q_values(learner.q, self._bins.edges(), 1.0)
            candidate.improve(self.course, scenarios, phase, 0.0, np.random.default_rng(0))

    def run(self, monitor: Monitor | None = None) -> Trained:
        monitor = monitor or Monitor()
        monitor.start_clock()
        recipe, bins, task = self.recipe, self._bins, self.course.task
        episode_length = task.usual_max_steps / 3
        first_share = 1.0
        if recipe.refinement:
            first_share /= 1 + planned_actions(recipe.refinement) / (
                recipe.temporal.episodes * episode_length
            )

        q = TemporalLearner(self.course, recipe, bins.edges(), self._seed, monitor).train(first_share)
        table = Table(q, bins, recipe.keep_turning)
        validation, unrefined = self._validate(q, bins, monitor), None
        if recipe.refinement and not monitor.stop.is_set():
            population = Population(self.course, recipe.refinement, self._seed, self._jobs, monitor)
            best = population.evolve(
                Candidate.from_q_values(q, bins.edges(), episode_length), 1 - first_share
            )
            table = Table(best.preferences, Bins.from_edges(best.edges), True, "preferences")
            validation, unrefined = self._validate(table.values, table.bins, monitor), validation

        interrupted = monitor.stop.is_set()
        table.origin = {
            **task.as_dict(),
            "settings": recipe.as_dict(),
            "seed": self._seed,
            "steps": monitor.steps,
            "seconds": round(monitor.seconds, 3),
            "interrupted": interrupted,
            "validation": validation._asdict(),
        }
        return Trained(table, monitor.log, validation, unrefined, interrupted)

    def _validate(
        self, values: Floats, bins: Bins, monitor: Monitor, trials: int = VALIDATION_TRIALS
    ) -> Score:
        policy = greedy_policy(values, bins.edges(), self.recipe.keep_turning)
        scenarios = self.course.scenarios(0.0, {"nominal": 1.0})
        score = self.course.score(policy, scenarios, root_key(Purpose.VALIDATION, self._seed), trials)
        monitor.count(trials, score.steps)
        return score
