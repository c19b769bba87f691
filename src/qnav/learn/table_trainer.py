"""Trains a table in the built-in simulator: Q-learning or SARSA, and then refinement if the recipe has it."""

from pathlib import Path

import numpy as np

from qnav.common.threads import checked_jobs
from qnav.learn.bin_edges import fitted_bins, guided_bins
from qnav.learn.follower import follower_table
from qnav.learn.population import Population
from qnav.learn.recipes import MAX_EFFORT, Recipe, TDSettings, make_recipe
from qnav.learn.table import Table
from qnav.learn.td_learner import TDLearner
from qnav.learn.trainer import VALIDATION_TRIALS, Monitor, Trained, Trainer
from qnav.learn.training_env import Score, TrainingEnv, nominal_score
from qnav.sim.simulator import greedy_policy
from qnav.task.random_streams import Purpose, root_key
from qnav.task.state import Bins
from qnav.task.task import Task


class TableTrainer(Trainer):
    """Follows a recipe. `jobs` is the number of cores for refinement, and does not change the result."""

    def __init__(self, task: Task, recipe: Recipe, seed: int = 0, jobs: int | None = None) -> None:
        super().__init__(task, recipe.as_dict(), seed, recipe.guided, recipe.ranges)
        self.recipe, self._jobs, first = recipe, checked_jobs(jobs), recipe.temporal
        self.algorithm, self.reward, self.gamma = first.algorithm, first.reward, first.gamma
        self._envs, self._validation_envs = self._arenas()
        fitted = guided_bins(self.env.task) if recipe.guided else fitted_bins(self.env.task, recipe.ranges)
        self._bins = fitted if recipe.fitted_edges else Bins()
        self._learner_for(first, Monitor()).learn(np.arange(1))
        self._validate(Table(bins=self._bins), Monitor(), trials=1)
        if recipe.refinement:
            Population(self.env, recipe.refinement, seed, jobs, Monitor()).compile()

    def run(self, monitor: Monitor | None = None, folder: Path = Path()) -> Trained:
        monitor, recipe = monitor or Monitor(), self.recipe
        monitor.start_clock()
        refining = recipe.refinement.planned_actions if recipe.refinement else 0
        refining_share = refining / (refining + recipe.temporal.episodes * self.env.task.usual_max_steps / 3)
        q = self._learner_for(recipe.temporal, monitor).train(1 - refining_share)
        table = Table(q, self._bins, recipe.keep_turning)
        validation, unrefined = self._validate(table, monitor), None
        if recipe.refinement and not monitor.stop.is_set():
            population = Population(self.env, recipe.refinement, self.seed, self._jobs, monitor)
            best = population.evolve(q, self._bins.edges(), refining_share)
            table = Table(best.preferences, Bins.from_edges(best.edges), True, "preferences")
            validation, unrefined = self._validate(table, monitor), validation
        table.origin = self._origin(monitor, validation)
        follower = self._validate(follower_table(self.env.task.robot), Monitor()) if recipe.guided else None
        return Trained(table, monitor.log, validation, unrefined, follower)

    def _arenas(self) -> tuple[list[TrainingEnv], list[TrainingEnv]]:
        """Those to learn in, and those to validate in."""
        return [self.env], [self.env]

    def _learner_for(self, settings: TDSettings, monitor: Monitor) -> TDLearner:
        return TDLearner(
            self._envs, settings, self._bins.edges(), self.recipe.keep_turning, self.seed, monitor
        )

    def _validate(self, table: Table, monitor: Monitor, trials: int = VALIDATION_TRIALS) -> Score:
        policy = greedy_policy(table.values, table.bins.edges(), table.keep_turning)
        score = nominal_score(self._validation_envs, policy, root_key(Purpose.VALIDATION, self.seed), trials)
        monitor.count_check(score.steps)
        return score

    def _weaknesses(self, trained: Trained) -> list[str]:
        recipe, score = self.recipe, trained.validation
        if recipe.refinement:
            cause = (
                "Places that need different actions may look alike to five readings, as in a maze"
                if score.timeouts > score.collisions
                else "Three range bins may be too coarse for this many walls, or for this robot's noise"
            )
            more = 4 * recipe.refinement.effort
            return [f"{cause}. Try {f'--effort {more:g}, or ' * (more <= MAX_EFFORT)}another --seed."]
        if recipe.name == "classic":
            return [
                "The classic recipe is a baseline: its range bins are too coarse, and its run too short, for "
                "most arenas with walls. Use --recipe best."
            ]
        usual = make_recipe("plain").temporal.episodes
        is_short = (recipe.head_start or recipe.temporal).episodes < usual
        return [f"The run was short. Try --episodes {usual} or more."] * is_short + [
            "Many poses share each state, which misleads plain learning. Use --recipe best, "
            "in the built-in simulator."
        ]
