"""One learner trained with one seed, and tested. A job carries all its inputs and returns all its outputs."""

import hashlib
import json
import tempfile
import threading
import time
from dataclasses import dataclass
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from qnav.compare.clearance import clearance_of
from qnav.compare.rows import Row
from qnav.dqn.network import Network
from qnav.dqn.settings import DqnRecipe
from qnav.dqn.training import DqnTraining
from qnav.evaluate.runner import Route, latency_ms
from qnav.evaluation import Evaluation, load_policy
from qnav.files import Results, file_stem
from qnav.learn.monitor import Monitor
from qnav.learn.training import Trained, Training
from qnav.task.robot import Conditions
from qnav.task.scenario import Start
from qnav.task.schema import Record
from qnav.task.task import Task

TRACED_TRIALS = 500  # for the clearance
DRAWN_TRIALS = 30

_FORMAT = 1  # raise it when a run comes to hold, or to mean, something else
_MOST_DRAWN_POINTS = 1_000  # of one route
_ONE_JOB = threading.Lock()  # in a process, so that the process's CPU time is that job's


class Figures(Record):
    """What is measured on a run. None needs a successful trial, and had none."""

    success_rate: float
    collision_rate: float
    timeout_rate: float
    mean_steps: float | None
    path_efficiency: float | None
    near_misses: float
    oscillations: float
    mean_clearance_m: float | None
    least_clearance_m: float | None
    latency_ms: float
    parameters: int
    bytes_on_disk: int
    training_actions: int
    training_cpu_seconds: float


class Run(Record):
    figures: Figures
    curve: list[tuple[int, float]]  # training actions so far, and the greedy success then
    routes: list[Route]


class Output(NamedTuple):
    run: Run
    files: dict[str, bytes]  # the .npy and its .json, by name


@dataclass(frozen=True)
class Job:
    task: Task
    row: Row
    seed: int
    trials: int
    conditions: Conditions
    start: Start

    @property
    def name(self) -> str:
        """It ends in a digest of all that decides the result, so a kept run never passes for another."""
        deciding = [_FORMAT, version("qnav"), self.task.as_dict(), self.row.recipe.as_dict()]
        deciding += [self.seed, self.trials, self.conditions, self.start]
        digest = hashlib.sha256(json.dumps(deciding, sort_keys=True).encode()).hexdigest()
        return f"{file_stem(self.task.arena.name)}-{self.row.name}-seed{self.seed}-{digest[:12]}"


def carry_out(job: Job) -> Output:
    with _ONE_JOB, tempfile.TemporaryDirectory(prefix="qnav-") as folder:
        trained, stem, cpu_seconds = _train(job, monitor := Monitor())
        with Results(folder) as results:
            trained.table.write(results, stem)
        array, companion = results.folder / f"{stem}.npy", results.folder / f"{stem}.json"

        policy = load_policy(array)  # what is tested is what was saved
        evaluation = Evaluation(policy, stem, job.task, job.trials, job.conditions, job.start, jobs=1)
        metrics, traced = evaluation.metrics(), evaluation.first_trials(TRACED_TRIALS)
        routes = [trial.route() for trial in traced]
        clearance = clearance_of(job.task, routes)
        figures = Figures(
            **{name: metrics[name] for name in Figures.model_fields if name in metrics},
            mean_clearance_m=clearance.mean,
            least_clearance_m=clearance.least,
            latency_ms=latency_ms(evaluation.agent, traced),
            parameters=policy.parameters if isinstance(policy, Network) else policy.values.size,
            bytes_on_disk=array.stat().st_size,
            training_actions=monitor.learning_steps,
            training_cpu_seconds=cpu_seconds,
        )
        run = Run(
            figures=figures, curve=monitor.curve, routes=[_sketch(route) for route in routes[:DRAWN_TRIALS]]
        )
        return Output(run, {path.name: path.read_bytes() for path in (array, companion)})


def _train(job: Job, monitor: Monitor) -> tuple[Trained, str, float]:
    """The time is on one core, with checks and validation, but without imports and compiling."""
    recipe = job.row.recipe
    training = (
        DqnTraining(job.task, recipe, job.seed)
        if isinstance(recipe, DqnRecipe)
        else Training(job.task, recipe, job.seed, jobs=1)
    )
    started = time.process_time()
    trained = training.run(monitor)
    return trained, training.stem, time.process_time() - started


def _sketch(route: Route) -> Route:
    """Only as exact as a picture needs."""
    kept = np.linspace(0, len(route.points) - 1, min(len(route.points), _MOST_DRAWN_POINTS)).round()
    return Route(route.outcome, np.round(route.points, 3)[kept.astype(int)].tolist())
