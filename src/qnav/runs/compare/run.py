"""A whole comparison: its jobs, those of them still to do, and the report that they give."""

import itertools
import shlex
from collections import Counter, defaultdict
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from pathlib import Path

from qnav.analysis.comparison import ArenaStatistics, RowStatistics, Run
from qnav.analysis.learners import Row, chosen_rows
from qnav.common.errors import QnavError, whole_number
from qnav.common.events import Listener, Notice, WorkStarted, ignore
from qnav.dqn.settings import DQN_MODULE, how_to_install
from qnav.learn.recipes import MAX_EPISODES
from qnav.learn.table import versions
from qnav.learn.training_env import TrainingEnv
from qnav.reports.comparison import comparison_notices, write_report
from qnav.reports.trial_text import percent
from qnav.runs.compare.job import Job, JobStore, carry_out
from qnav.runs.compare.workers import ClusterWorkers, LocalWorkers, cluster_workers
from qnav.runs.output import RunResult, open_output, run_name
from qnav.runs.settings import CompareSettings
from qnav.task.robot import load_robot
from qnav.task.task import Task

MAX_ARENAS = 50
MAX_SEEDS = 200
MAX_COMPARED_TRIALS = 1_000_000
Workers = LocalWorkers | ClusterWorkers


def compare(settings: CompareSettings, emit: Listener = ignore) -> RunResult:
    """Each job is saved as it ends, and one that `out` already holds is not done again."""
    settings = replace(
        settings,
        seeds=whole_number("Seeds", settings.seeds, 1, MAX_SEEDS),
        trials=whole_number("Trials", settings.trials, 1, MAX_COMPARED_TRIALS),
        episodes=settings.episodes and whole_number("Episodes", settings.episodes, 1, MAX_EPISODES),
    )
    rows = chosen_rows(settings.rows, settings.episodes, settings.effort, load_robot(settings.robot))
    tasks = _checked_tasks(settings, rows)
    # Seed by seed, so that every row soon has a result.
    jobs = [
        Job(task, row, seed, settings.trials, settings.conditions, settings.start)
        for seed, task, row in itertools.product(range(settings.seeds), tasks, rows)
    ]
    with (
        _open_workers(settings) as workers,
        open_output(settings.out, run_name(tasks[0].arena.label, "compare"), emit) as output,
    ):
        store, note = JobStore(output.made()), ""
        untrained = (
            job
            for job in jobs
            if job.row.name == "dqn" and not store.find(job) and not store.find_trained(job)
        )
        if any(untrained) and (place := workers.lacking(DQN_MODULE)):
            note, jobs = how_to_install(place), [job for job in jobs if job.row.name != "dqn"]
            if not jobs:
                raise QnavError(note)
        runs = _carry_out_all(jobs, store, workers, output.folder, emit)
        arenas = _statistics(tasks, rows, [(job, runs[job.name]) for job in jobs], note)
        about = {
            name: getattr(settings, name)
            for name in ("seeds", "trials", "conditions", "start", "episodes", "effort")
        }
        about |= {
            "robot": tasks[0].robot.label,
            "versions": versions(),
            "tasks": [it.as_dict() for it in tasks],
        }
        with output:
            summary = write_report(output, arenas, about)
    for arena in arenas:
        for notice in comparison_notices(arena, settings.seeds, settings.trials):
            emit(notice)
    emit(Notice(f"Report: {output.folder / 'comparison.html'} (the CSV files are beside it)"))
    return RunResult(path=output.folder / "comparison.html", summary=summary)


def _checked_tasks(settings: CompareSettings, rows: list[Row]) -> list[Task]:
    whole_number("Arenas", len(settings.arenas), 1, MAX_ARENAS)
    tasks = list(dict.fromkeys(Task.load(arena, settings.robot) for arena in settings.arenas))
    for task in tasks:
        for guided in {row.is_guided for row in rows}:
            TrainingEnv(task, guided)
        task.trials({settings.start: 1}, {settings.conditions: 1})
    return tasks


def _open_workers(settings: CompareSettings) -> AbstractContextManager[Workers]:
    if settings.cluster is None:
        return nullcontext(LocalWorkers(settings.jobs))
    if settings.jobs is not None:
        raise QnavError("A cluster does one run at a time on each of its workers. Leave out --jobs.")
    return cluster_workers(settings.cluster)


def _carry_out_all(
    jobs: list[Job], store: JobStore, workers: Workers, folder: Path, emit: Listener
) -> dict[str, Run]:
    """By their jobs' names. Each is on disk before it is reported."""
    runs = {job.name: run for job in jobs if (run := store.find(job))}
    emit(
        Notice(
            f"{len(jobs)} runs on {workers.description}, of which {folder} already holds {len(runs)}.",
            "aside",
        )
    )

    def how_to_go_on() -> str:
        again = f"run the same again with --out {shlex.quote(folder.as_posix())}"
        return f"{len(runs)} of {len(jobs)} runs are kept. To go on from them, {again}"

    try:
        emit(WorkStarted(None))
        if to_do := [replace(job, trained=store.find_trained(job)) for job in jobs if job.name not in runs]:
            with closing(workers.as_finished(carry_out, to_do)) as finished:
                for job, done in finished:
                    store.keep(job, done)
                    runs[job.name], success = done.run, percent(done.run.figures.success_rate, job.trials)
                    which = f"{job.task.arena.label}, {job.row.title}, seed {job.seed}"
                    emit(Notice(f"Run {len(runs)} of {len(jobs)}: {which}: {success} success", "aside"))
    except KeyboardInterrupt:
        emit(Notice(f"Stopped. {how_to_go_on()}", "aside"))
        raise
    except QnavError as error:
        raise QnavError(f"{error}\n{how_to_go_on()}") from None
    return runs


def _statistics(
    tasks: list[Task], rows: list[Row], done: list[tuple[Job, Run]], note: str
) -> list[ArenaStatistics]:
    """`note` says why a row has no runs."""
    arenas, seen, runs = [], Counter[str](), defaultdict(list)
    for job, run in done:
        runs[id(job.task), job.row.name].append(run)
    for task in tasks:
        seen[name := task.arena.label] += 1
        by_row = [RowStatistics(row, its := runs[id(task), row.name], "" if its else note) for row in rows]
        arenas.append(ArenaStatistics(name if seen[name] == 1 else f"{name} ({seen[name]})", task, by_row))
    return arenas
