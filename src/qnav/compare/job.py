"""One learner trained with one seed, and tested. A job carries all its inputs and returns all its outputs."""

import hashlib
import json
import tempfile
import threading
import time
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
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
from qnav.learn.training import Training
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


class _Effort(NamedTuple):
    actions: int
    cpu_seconds: float
    curve: list[tuple[int, float]]


@dataclass(frozen=True)
class Job:
    task: Task
    row: Row
    seed: int
    trials: int
    conditions: Conditions
    start: Start
    trained: Output | None = None  # of the same training with another test, which need not be done again

    @property
    def training_name(self) -> str:
        """It ends in a digest of all that decides the table, so a kept run never passes for another."""
        deciding = [_FORMAT, version("qnav"), self.task.as_dict(), self.row.recipe.as_dict(), self.seed]
        digest = hashlib.sha256(json.dumps(deciding, sort_keys=True).encode()).hexdigest()
        return f"{file_stem(self.task.arena.name)}-{self.row.name}-seed{self.seed}-{digest[:12]}"

    @property
    def name(self) -> str:
        return f"{self.training_name}-{self.conditions}-{self.start}-{self.trials}"


def carry_out(job: Job) -> Output:
    with _ONE_JOB, tempfile.TemporaryDirectory(prefix="qnav-") as folder:
        with Results(folder) as results:
            effort = _reuse(job.trained, results) if job.trained else _train(job, results)
        (array,) = results.folder.glob("*.npy")

        policy = load_policy(array)  # what is tested is what was saved
        evaluation = Evaluation(policy, array.stem, job.task, job.trials, job.conditions, job.start, jobs=1)
        metrics = evaluation.metrics()
        routes = (trial.route() for trial in evaluation.first_trials(TRACED_TRIALS))
        clearance = clearance_of(job.task, routes)
        drawn = [_sketch(trial.route()) for trial in evaluation.first_trials(DRAWN_TRIALS)]
        figures = Figures(
            **{name: metrics[name] for name in Figures.model_fields if name in metrics},
            mean_clearance_m=clearance.mean,
            least_clearance_m=clearance.least,
            latency_ms=latency_ms(evaluation.agent, evaluation.first_trials(TRACED_TRIALS)),
            parameters=policy.parameters if isinstance(policy, Network) else policy.values.size,
            bytes_on_disk=array.stat().st_size,
            training_actions=effort.actions,
            training_cpu_seconds=effort.cpu_seconds,
        )
        return Output(Run(figures=figures, curve=effort.curve, routes=drawn), files_of(array))


def files_of(array: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in (array, array.with_suffix(".json"))}


def write_files(files: dict[str, bytes], results: Results) -> None:
    for name, data in files.items():
        results.path(Path(name).name).write_bytes(data)


def _reuse(earlier: Output, results: Results) -> _Effort:
    write_files(earlier.files, results)
    figures = earlier.run.figures
    return _Effort(figures.training_actions, figures.training_cpu_seconds, earlier.run.curve)


def _train(job: Job, results: Results) -> _Effort:
    """The time is on one core, with checks and validation, but without imports and compiling."""
    recipe = job.row.recipe
    training = (
        DqnTraining(job.task, recipe, job.seed)
        if isinstance(recipe, DqnRecipe)
        else Training(job.task, recipe, job.seed, jobs=1)
    )
    monitor, started = Monitor(), time.process_time()
    trained = training.run(monitor)
    effort = _Effort(monitor.learning_steps, time.process_time() - started, monitor.curve)
    trained.table.write(results, training.stem)
    return effort


def _sketch(route: Route) -> Route:
    """Only as exact as a picture needs."""
    kept = np.linspace(0, len(route.points) - 1, min(len(route.points), _MOST_DRAWN_POINTS)).round()
    return Route(route.outcome, np.round(route.points, 3)[kept.astype(int)].tolist())
