"""Q-learning and SARSA on a backend that is slow and can fail, such as Webots. It keeps checkpoints."""

import hashlib
import json
import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from qnav.common.errors import BackendError, QnavError, TrialStoppedError
from qnav.common.files import OutputFolder
from qnav.common.schema import Number, Record
from qnav.learn.recipes import Recipe
from qnav.learn.table import Table
from qnav.learn.table_trainer import TableTrainer
from qnav.learn.td_learner import Decision, TDLearner, learn_from
from qnav.learn.trainer import LogRow, Monitor, Trained
from qnav.sim.simulator import SimModel
from qnav.task.backend import Backend, Measurement, OpenBackend, Scenario
from qnav.task.geometry import CLEAR, distance_to_contact
from qnav.task.runner import episode
from qnav.task.state import STATES, Floats, Ints
from qnav.task.task import Task
from qnav.task.trial import Step, Trial, draw_trial

_Row = Annotated[list[Number], Field(min_length=4, max_length=4)]


class Checkpoint(Record):
    """One file, so that replacing it is atomic. Its log's last row holds the run's totals."""

    format: Literal[1] = 1
    log: Annotated[list[LogRow], Field(min_length=1)]
    q: Annotated[list[_Row], Field(min_length=STATES, max_length=STATES)]

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValueError:
            raise QnavError(f"The checkpoint {path} is damaged. Remove it to start again.") from None

    def save(self, path: Path) -> None:
        with OutputFolder(path.parent, overwrite=True) as output:
            output.path(path.name).write_text(self.model_dump_json(), encoding="utf-8")


def checkpoint_path(folder: Path, run: dict[str, Any]) -> Path:
    """Named after all that defines the run, so that it can neither resume nor replace another."""
    digest = hashlib.sha256(json.dumps(run, sort_keys=True).encode()).hexdigest()
    return folder / f"checkpoint-{digest[:10]}.json"


class _WithMargin:
    """A backend has only its bare radius, so a touch of the margin is judged from the arena's map."""

    def __init__(self, backend: Backend, model: SimModel) -> None:
        self._backend, self._model = backend, model
        self.name, self.range_source = backend.name, backend.range_source

    def reset(self, scenario: Scenario) -> Measurement:
        self._last = self._backend.reset(scenario)
        return self._last

    def step(self, action: int) -> Measurement:
        (x, y, _), self._last = self._last.pose, self._backend.step(action)
        across, up = self._last.pose.x - x, self._last.pose.y - y
        angle, length = math.atan2(up, across), math.hypot(across, up)
        way = x, y, math.cos(angle), math.sin(angle), length
        touched = distance_to_contact(self._model.touched, *way, self._model.radius) < CLEAR
        return self._last._replace(collided=self._last.collided or touched)


class BackendLearner(TDLearner):
    """The same episodes and updates as in the built-in simulator, with a checkpoint after each block."""

    longest_block = 10

    def __init__(self, backend: Backend, checkpoint: Path, *learner_arguments: Any) -> None:
        super().__init__(*learner_arguments)
        (env,), (self._distribution,) = self._envs, self._distributions
        self._backend = (
            _WithMargin(backend, env.model_for(self._rule.edges)) if env.task.robot.margin else backend
        )
        self._checkpoint = checkpoint
        self.failure: BackendError | None = None

    def learn(self, episodes: Ints, share_each: float = 0.0) -> tuple[Ints, float]:
        outcomes, reward = [], 0.0
        for key, alpha, epsilon in zip(*(column.tolist() for column in self._plan(episodes)), strict=True):
            before = self.q.copy()
            try:
                end, earned = self._episode(draw_trial(self._distribution, key), alpha, epsilon)
            except (BackendError, TrialStoppedError) as error:
                self.failure = error if isinstance(error, BackendError) else None
                self._monitor.stop.set()
                self.q[:] = before  # so that a resumed run repeats the episode from its start
                break
            outcomes.append(end.outcome)
            reward, self.episodes_done = reward + earned, self.episodes_done + 1
            self._monitor.count(1, end.number, share_each)
        return np.array(outcomes, np.int64), reward

    def _episode(self, trial: Trial, alpha: float, epsilon: float) -> tuple[Step, float]:
        """Its last step, and its total reward."""
        decision = Decision()

        def choose(step: Step) -> int:
            nonlocal decision
            decision = learn_from(self._rule, trial, decision, step, alpha, epsilon)
            return decision.action

        *_, (end, _) = episode(trial, self._backend, choose, self._monitor.stop)
        return end, decision.total_reward

    def _check(self, outcomes: Ints, reward: float) -> float:
        success = super()._check(outcomes, reward)
        Checkpoint(log=self._monitor.log, q=self.q.tolist()).save(self._checkpoint)
        return success


class BackendTrainer(TableTrainer):
    """Resumes from its checkpoint, if there is one. Checks and validation use the built-in simulator."""

    def __init__(self, task: Task, recipe: Recipe, seed: int, open_backend: OpenBackend) -> None:
        super().__init__(task, recipe, seed)
        self._open_backend = open_backend

    def run(self, monitor: Monitor | None = None, folder: Path = Path()) -> Trained:
        monitor, recipe, path = monitor or Monitor(), self.recipe, checkpoint_path(folder, self.definition)
        q: Floats | float = 0.0
        monitor.start_clock()
        if path.exists():
            saved = Checkpoint.load(path)
            q = np.array(saved.q)
            monitor.resume(saved.log, saved.log[-1].episodes / recipe.temporal.episodes)
        elif recipe.head_start:
            q = self._learner_for(recipe.head_start, earlier := Monitor()).train(1.0)
            monitor.count(0, earlier.steps)
        with self._open_backend(monitor.stop) as backend:
            learner = BackendLearner(
                backend,
                path,
                [self.env],
                recipe.temporal,
                self._bins.edges(),
                recipe.keep_turning,
                self.seed,
                monitor,
            )
            learner.q[:], learner.episodes_done = q, monitor.episodes
            table = Table(learner.train(1.0), self._bins, recipe.keep_turning)
        if not learner.episodes_done:
            raise learner.failure or BackendError("Stopped before the first episode had ended.")
        validation = self._validate(table, monitor)
        table.origin = self._origin(monitor, validation, backend.name) | {
            "episodes_done": learner.episodes_done
        }
        return Trained(table, monitor.log, validation, checkpoint=path, failure=learner.failure)
