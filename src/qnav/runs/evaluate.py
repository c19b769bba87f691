"""`qnav evaluate`: seeded greedy trials in a simulator, with their logs, summary and report."""

from contextlib import nullcontext
from itertools import starmap

from qnav.common.errors import QnavError
from qnav.common.events import Listener, Notice, ignore
from qnav.common.shipped import DEFAULT_ARENA
from qnav.common.signals import stoppable
from qnav.learn.trainer import POOR_BELOW, TRY_GENERAL
from qnav.runs.output import RunResult, open_output, run_name
from qnav.runs.policies import load_policy
from qnav.runs.schedule import TrialSchedule
from qnav.runs.settings import EvaluateSettings
from qnav.runs.trials import Evaluation, TrialLog, conclude
from qnav.runs.webots import backend_opener
from qnav.task.backend import OpenBackend
from qnav.task.task import Task


def evaluate(
    settings: EvaluateSettings, emit: Listener = ignore, open_backend: OpenBackend | None = None
) -> RunResult:
    """`open_backend` stands in for the settings' backend, as for a Webots that is already open."""
    table, name = load_policy(settings.table, settings.bins, settings.robot, emit)
    if not (arena := settings.arena or table.arena):
        if not settings.assume_arena:
            raise QnavError(f"{name} does not say which arena it was trained in. Give the arena too.")
        emit(Notice(f"The table names no arena, so this is {DEFAULT_ARENA}. Choose another with --arena."))
    task = Task.load(arena or DEFAULT_ARENA, settings.robot or table.robot)
    ranges = table.ranges if settings.ranges is None else settings.ranges
    open_backend = backend_opener(task, settings.backend, settings.watch, ranges, open_backend)
    schedule = TrialSchedule(task, settings.conditions, settings.start, settings.goal, settings.goal_radius)
    evaluation = Evaluation(table, schedule, settings.trials, settings.jobs, ranges=ranges)
    with (
        stoppable(emit) as stop,
        open_output(settings.out, run_name(task.arena.label, "evaluate"), emit) as output,
        output,
    ):
        log = TrialLog(evaluation, output)
        with open_backend(stop) if open_backend else nullcontext(evaluation.builtin) as backend:
            alone = (evaluation.run_one(backend, number, stop, emit) for number in range(evaluation.trials))
            trials = (
                starmap(evaluation.ended, enumerate(alone)) if open_backend else evaluation.in_batches(stop)
            )
            failure = log.follow(trials, "Evaluating", emit)
        summary = log.finish(name, backend, {}, stop)
    result = conclude(summary, output.folder, failure, "Run it again to have them all.", emit)
    if summary["success_interval"][1] < POOR_BELOW:
        for advice in task.narrow_way(guided=True) if table.guided else [TRY_GENERAL]:
            emit(Notice(advice))
    return result
