"""One learner trained with one seed and tested, and the store that keeps finished jobs on disk."""

import hashlib
import json
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qnav.analysis.comparison import TRACED_TRIALS, Figures, Run
from qnav.analysis.learners import Row
from qnav.analysis.trials import clearance_of
from qnav.common.choices import Conditions, Start
from qnav.common.errors import QnavError
from qnav.common.files import OutputFolder, file_stem
from qnav.common.shipped import FOLLOWER, GENERAL
from qnav.dqn.agent import Network
from qnav.dqn.settings import DqnRecipe
from qnav.dqn.trainer import DqnTrainer
from qnav.learn.follower import follower_table
from qnav.learn.general import GeneralTrainer
from qnav.learn.table_trainer import TableTrainer
from qnav.learn.trainer import Monitor, Trainer
from qnav.runs.policies import load_policy
from qnav.runs.schedule import TrialSchedule
from qnav.runs.trials import Evaluation
from qnav.task.runner import Route, latency_ms
from qnav.task.task import Task

DRAWN_TRIALS = 30

_FORMAT = 1  # raise it when a run comes to hold, or to mean, something else
_MOST_DRAWN_POINTS = 1_000  # of one route
_ONE_JOB = threading.Lock()  # in a process, so that the process's CPU time is that job's
_RUN = "run.json"


class JobOutput(NamedTuple):
    """All that a worker sends back."""

    run: Run
    files: dict[str, bytes]  # the .npy and its .json, by name


class _Effort(NamedTuple):
    actions: int
    cpu_seconds: float
    curve: list[tuple[int, float]]


@dataclass(frozen=True)
class Job:
    """It carries all its inputs, so that any computer can do it."""

    task: Task
    row: Row
    seed: int
    trials: int
    conditions: Conditions
    start: Start
    trained: JobOutput | None = None  # of the same training with another test, which need not be done again

    @property
    def training_name(self) -> str:
        """It ends in a digest of all that decides the table, so a kept run never passes for another."""
        recipe = self.row.recipe and self.row.recipe.as_dict()
        deciding = [_FORMAT, version("qnav"), self.task.as_dict(), recipe, self.seed]
        digest = hashlib.sha256(json.dumps(deciding, sort_keys=True).encode()).hexdigest()
        return f"{file_stem(self.task.arena.name)}-{self.row.name}-seed{self.seed}-{digest[:12]}"

    @property
    def name(self) -> str:
        return f"{self.training_name}-{self.conditions}-{self.start}-{self.trials}"


def carry_out(job: Job) -> JobOutput:
    """Train, unless the job brings a trained policy, and then test."""
    with _ONE_JOB, tempfile.TemporaryDirectory(prefix="qnav-") as folder:
        with OutputFolder(folder) as output:
            effort = _reuse(job.trained, output) if job.trained else _train(job, output)
        (array,) = output.folder.glob("*.npy")

        policy, _ = load_policy(array)  # what is tested is what was saved
        evaluation = Evaluation(
            policy, TrialSchedule(job.task, job.conditions, job.start), job.trials, jobs=1
        )
        metrics = evaluation.metrics()
        routes = (trial.route() for trial in evaluation.first_trials(TRACED_TRIALS))
        clearance = clearance_of(job.task, routes)
        drawn = [_sketch(trial.route()) for trial in evaluation.first_trials(DRAWN_TRIALS)]
        figures = Figures(
            **{name: metrics[name] for name in Figures.model_fields if name in metrics},
            mean_clearance_m=clearance.mean,
            least_clearance_m=clearance.least,
            latency_ms=latency_ms(evaluation.policy, evaluation.first_trials(TRACED_TRIALS)),
            parameters=(policy.parameters if isinstance(policy, Network) else policy.values.size)
            if job.row.recipe
            else 0,
            bytes_on_disk=array.stat().st_size if job.row.recipe else 0,
            training_actions=effort.actions,
            training_cpu_seconds=effort.cpu_seconds,
        )
        return JobOutput(Run(figures=figures, curve=effort.curve, routes=drawn), _files_of(array))


def _files_of(array: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in (array, array.with_suffix(".json"))}


def _write_files(files: dict[str, bytes], output: OutputFolder) -> None:
    for name, data in files.items():
        output.path(Path(name).name).write_bytes(data)


def _reuse(earlier: JobOutput, output: OutputFolder) -> _Effort:
    _write_files(earlier.files, output)
    figures = earlier.run.figures
    return _Effort(figures.training_actions, figures.training_cpu_seconds, earlier.run.curve)


def _train(job: Job, output: OutputFolder) -> _Effort:
    """The time is on one core, with checks and validation, but without imports and compiling."""
    trainer: Trainer
    if not (recipe := job.row.recipe):
        follower_table(job.task.robot).write(output, FOLLOWER)
        return _Effort(0, 0.0, [])
    if isinstance(recipe, DqnRecipe):
        trainer = DqnTrainer(job.task, recipe, job.seed)
    elif job.row.name == GENERAL:
        trainer = GeneralTrainer(job.task.robot, recipe, job.seed)
    else:
        trainer = TableTrainer(job.task, recipe, job.seed, jobs=1)
    monitor, started = Monitor(), time.process_time()
    trained = trainer.run(monitor)
    effort = _Effort(monitor.learning_steps, time.process_time() - started, monitor.curve)
    trained.table.write(output, f"{trainer.algorithm}_qtable")
    return effort


def _sketch(route: Route) -> Route:
    """Only as exact as a picture needs."""
    kept = np.linspace(0, len(route.points) - 1, min(len(route.points), _MOST_DRAWN_POINTS)).round()
    return Route(route.outcome, np.round(route.points, 3)[kept.astype(int)].tolist())


class JobStore:
    """A folder for each run, under `runs`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "runs"

    def find(self, job: Job) -> Run | None:
        return _run_in(self._folder / job.name)

    def find_trained(self, job: Job) -> JobOutput | None:
        """A run that differs from this job only in its test."""
        for array in self._folder.glob(f"{job.training_name}-*/*.npy"):
            if run := _run_in(array.parent):
                with suppress(QnavError):  # a damaged table is trained again
                    load_policy(array)
                    return JobOutput(run, _files_of(array))
        return None

    def keep(self, job: Job, done: JobOutput) -> None:
        """The run's record goes in last, so it never stands there without its table."""
        for files in done.files, {_RUN: done.run.model_dump_json().encode()}:
            with OutputFolder(self._folder / job.name) as output:
                _write_files(files, output)


def _run_in(folder: Path) -> Run | None:
    """None if it was never finished, or is damaged."""
    try:
        return Run.model_validate_json((folder / _RUN).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
