"""A whole comparison: its jobs, those of them still to do, and the standings that they give."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from qnav.compare.cluster import ClusterWorkers, cluster_workers
from qnav.compare.job import Job, Run, carry_out
from qnav.compare.local import LocalWorkers
from qnav.compare.report import write_report
from qnav.compare.rows import USUAL_ROWS, Row, chosen_rows
from qnav.compare.standings import ArenaStandings, Standing
from qnav.compare.store import Store
from qnav.dqn.settings import DQN_MODULE, DqnRecipe, how_to_install
from qnav.errors import QnavError, whole_number
from qnav.files import Results
from qnav.learn.recipes import MAX_EPISODES
from qnav.learn.training import training_course
from qnav.task.robot import Conditions
from qnav.task.saved import versions
from qnav.task.scenario import Start
from qnav.task.task import Task

MAX_ARENAS = 50
MAX_SEEDS = 200
MAX_TRIALS = 1_000_000

Workers = LocalWorkers | ClusterWorkers


@dataclass(frozen=True, kw_only=True)
class CompareOptions:
    rows: Sequence[str] = USUAL_ROWS
    seeds: int = 5
    trials: int = 10_000
    conditions: Conditions = "nominal"
    start: Start = "zone"
    episodes: int | None = None
    effort: float = 1.0


def open_workers(cluster: str | None, jobs: int | None) -> AbstractContextManager[Workers]:
    if cluster is None:
        return nullcontext(LocalWorkers(jobs))
    if jobs is not None:
        raise QnavError("A cluster does one run at a time on each of its workers. Leave out --jobs.")
    return cluster_workers(cluster)


class Comparison:
    """Making one refuses bad options and tasks, before any job is started."""

    def __init__(self, tasks: Sequence[Task], options: CompareOptions) -> None:
        whole_number("Arenas", len(tasks), 1, MAX_ARENAS)
        options = replace(
            options,
            seeds=whole_number("Seeds", options.seeds, 1, MAX_SEEDS),
            trials=whole_number("Trials", options.trials, 1, MAX_TRIALS),
            episodes=options.episodes and whole_number("Episodes", options.episodes, 1, MAX_EPISODES),
        )
        self.options, self.tasks = options, list(dict.fromkeys(tasks))
        self._rows = chosen_rows(options.rows, options.episodes, options.effort)
        for task in self.tasks:
            training_course(task)
            task.scenarios({options.start: 1}, {options.conditions: 1})
        self.jobs: list[Job] = []
        self.runs: dict[str, Run] = {}  # those finished, by their job's name
        self._note = ""  # why DQN cannot be run

    def plan(self, folder: Path, workers: Workers) -> None:
        """Take up the runs kept in `folder`. The jobs go seed by seed, so every row soon has a result."""
        self._store, self._workers = Store(folder), workers
        self.jobs = [
            self._job(task, row, seed)
            for seed in range(self.options.seeds)
            for task in self.tasks
            for row in self._rows
        ]
        self.runs = {job.name: run for job in self.jobs if (run := self._store.find(job))}
        untrained = (job for job in self._to_do() if _is_dqn(job.row) and not self._store.find_trained(job))
        if any(untrained) and (place := workers.lacking(DQN_MODULE)):
            self._note = how_to_install(place)
            self.jobs = [job for job in self.jobs if not _is_dqn(job.row)]
            self.runs = {job.name: self.runs[job.name] for job in self.jobs if job.name in self.runs}
            if not self.jobs:
                raise QnavError(self._note)

    def run(self, report: Callable[[Job, Run], None] | None = None) -> None:
        """Each run is on disk before it is reported."""
        if to_do := [replace(job, trained=self._store.find_trained(job)) for job in self._to_do()]:
            with closing(self._workers.as_finished(carry_out, to_do)) as finished:
                for job, output in finished:
                    self._store.keep(job, output)
                    self.runs[job.name] = output.run
                    if report:
                        report(job, output.run)

    def standings(self) -> list[ArenaStandings]:
        arenas, seen = [], Counter[str]()
        for task in self.tasks:
            seen[name := task.arena.label] += 1
            label = name if seen[name] == 1 else f"{name} ({seen[name]})"
            arenas.append(ArenaStandings(label, task, [self._standing(task, row) for row in self._rows]))
        return arenas

    def write(self, results: Results) -> dict[str, Any]:
        """Write the report's files, and return the summary."""
        about = {
            name: getattr(self.options, name)
            for name in ("seeds", "trials", "conditions", "start", "episodes", "effort")
        }
        about |= {"robot": self.tasks[0].robot.label, "versions": versions()}
        about["tasks"] = [task.as_dict() for task in self.tasks]
        with results:
            return write_report(results, self.standings(), about)

    def _job(self, task: Task, row: Row, seed: int) -> Job:
        return Job(task, row, seed, self.options.trials, self.options.conditions, self.options.start)

    def _to_do(self) -> list[Job]:
        return [job for job in self.jobs if job.name not in self.runs]

    def _standing(self, task: Task, row: Row) -> Standing:
        if self._note and _is_dqn(row):
            return Standing(row, [], self._note)
        return Standing(
            row, [self.runs[self._job(task, row, seed).name] for seed in range(self.options.seeds)]
        )


def _is_dqn(row: Row) -> bool:
    return isinstance(row.recipe, DqnRecipe)
