"""The seeded trials of one policy, in batches or one by one on any backend, and the log that they write."""

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from qnav.analysis.trials import MetricTotals, path_efficiency
from qnav.common.choices import RangeModel
from qnav.common.errors import BackendError, TrialStoppedError, whole_number
from qnav.common.events import Event, Listener, Notice, Progress, ignore
from qnav.common.files import OutputFolder, json_text, printable, write_csv
from qnav.common.threads import checked_jobs, in_order
from qnav.dqn.agent import NETWORK_BATCH_ACTIONS, Network
from qnav.learn.agent import GreedyPolicy, QLearningAgent
from qnav.learn.follower import follower_table
from qnav.learn.table import Table, versions
from qnav.reports.trial_text import trial_notices
from qnav.runs.output import RunResult
from qnav.runs.policies import agent_for
from qnav.runs.schedule import RANDOM, Player, TrialSchedule
from qnav.sim.simulator import BuiltinBackend, build_model, greedy_policy, play_trials
from qnav.sim.vector_env import play_together
from qnav.task.arena import MAX_STEPS, Goal
from qnav.task.backend import Backend
from qnav.task.metrics import NO_STATE, Rows
from qnav.task.pose import Pose
from qnav.task.rules import NO_ACTION, OUTCOMES, SUCCESS
from qnav.task.runner import Drive, TrialRecord, driving, latency_ms
from qnav.task.state import RANGE_EDGES, Readings
from qnav.task.task import Task
from qnav.task.trial import EVAL_SEEDS, MAX_TRIALS, Step

_BATCH_ACTIONS = 3_000_000  # at most, so that Ctrl-C is heard soon
TRACED_FIRST = 100  # trials
TRACED_LATER_FAILURES = 50

_LOG_COLUMNS = {
    **dict.fromkeys(("trial", "seed", "round"), "%d"),
    "outcome": "%s",
    **dict.fromkeys(("success", "loop", "steps", "near_misses", "oscillations"), "%d"),
    "path_efficiency": "%.5f",
    **dict.fromkeys(("driven", "shortest", "start_x", "start_y", "start_heading", "end_x", "end_y"), "%.5f"),
}
_TRACE_COLUMNS = ("trial", "step", *Pose._fields, *Readings._fields, "state", "action")


@dataclass(frozen=True)
class StepTaken(Event):
    """A step of a trial that is run one action at a time, and the action that comes next."""

    trial: int
    goal: Goal
    step: Step
    action: int


@dataclass(frozen=True)
class TrialsEnded(Event):
    """The next trials in order, as rows of `TRIAL`."""

    rows: Rows
    in_full: Callable[[int], TrialRecord]  # gives one of them, by its number, with its trace


class Evaluation:
    """Trial i is the same on every backend, and for any number of trials or of `jobs`.

    `actual` is the true room, where the planner's map is not quite that. The built-in simulator gives the
    `ranges` that the table was trained on, unless others are named.
    """

    def __init__(
        self,
        table: Table | Network,
        schedule: TrialSchedule,
        trials: int,
        jobs: int | None = None,
        actual: Task | None = None,
        ranges: RangeModel | None = None,
    ) -> None:
        self.table, self.schedule, self.task = table, schedule, schedule.task
        self.ranges = ranges or table.ranges
        self.trials, self._jobs = whole_number("Trials", trials, 1, MAX_TRIALS), checked_jobs(jobs)
        self._agent, self._actual, self._guided = agent_for(table), actual or self.task, table.guided
        self.policy, self.max_steps = GreedyPolicy(self._agent), schedule.longest_trial(self._guided)

    @cached_property
    def builtin(self) -> BuiltinBackend:
        return BuiltinBackend(self._actual, self.ranges)

    def run_one(
        self,
        backend: Backend,
        number: int,
        stop: threading.Event | None = None,
        emit: Listener = ignore,
        drive: Drive | None = None,
    ) -> TrialRecord:
        """Emits a `StepTaken` at each step. `drive` runs the trial in place of the bare policy."""
        trial = self.schedule.trial(number, self._guided)
        goal = Goal(center=trial.goal, radius=trial.goal_radius)
        drive = drive or driving(self.policy, self.task.robot)
        record = drive(trial, backend, stop, lambda *taken: emit(StepTaken(number, goal, *taken)))
        if isinstance(self._agent, QLearningAgent):
            record.trace["state"] = [self._agent.discretize(seen.readings) for seen in record.observations]
        return record

    def ended(self, number: int, record: TrialRecord) -> TrialsEnded:
        """The event for a trial that was run alone."""
        return TrialsEnded(self.schedule.completed(record.row, number, self._guided), lambda _: record)

    def in_batches(self, stop: threading.Event | None = None) -> Iterator[TrialsEnded]:
        """All the trials in the built-in simulator, or those done when `stop` is set."""
        player, actions = self._batch_player()
        size = actions // self.max_steps + 1
        play, batches = (
            partial(self.schedule.play, player, guided=self._guided),
            self.schedule.batches(self.trials, size),
        )
        for rows in in_order(play, batches, self._jobs if self.trials > size else 1):
            yield TrialsEnded(rows, partial(self.run_one, self.builtin))
            if stop and stop.is_set():
                return

    def metrics(self, stop: threading.Event | None = None) -> dict[str, Any]:
        """Those of the built-in simulator, with no files written."""
        totals = self.empty_totals()
        for ended in self.in_batches(stop):
            totals.add(ended.rows)
        return totals.metrics()

    def empty_totals(self) -> MetricTotals:
        return MetricTotals(MAX_STEPS if self._guided and self.schedule.is_random else self.max_steps)

    def first_trials(self, count: int) -> Iterator[TrialRecord]:
        """In the built-in simulator, each with its trace."""
        return (self.run_one(self.builtin, number) for number in range(min(count, self.trials)))

    def follower_metrics(self, trials: int, stop: threading.Event | None = None) -> dict[str, Any] | None:
        """The follower's, on the same first trials. None unless this policy is guided and learned."""
        if not self._guided or self.table.origin.get("rule"):
            return None
        follower = follower_table(self.task.robot)
        return Evaluation(follower, self.schedule, trials, self._jobs, self._actual, self.ranges).metrics(
            stop
        )

    def _batch_player(self) -> tuple[Player, int]:
        """What plays the trials of some keys, and how many actions to give it at a time."""
        table = self.table
        if isinstance(table, Network):
            rules = build_model(self._actual, ranges=self.ranges), table.best_actions, table.keep_turning
            return partial(play_together, *rules), NETWORK_BATCH_ACTIONS
        policy = greedy_policy(table.values, table.bins.edges(), table.keep_turning)
        model = build_model(self._actual, float(policy.edges[RANGE_EDGES].max()), self.ranges)
        return partial(play_trials, model, policy), _BATCH_ACTIONS


class TrialLog:
    """A listener that keeps the totals and some traces, and writes eval_log.csv as the trials end."""

    def __init__(self, evaluation: Evaluation, output: OutputFolder, virtual: bool = False) -> None:
        self.totals = evaluation.empty_totals()
        self.traced: dict[int, TrialRecord] = {}
        self._evaluation, self._output = evaluation, output
        self._marks = {"virtual": "1"} if virtual else {}  # last columns, so no rehearsal passes for real
        self._columns = _LOG_COLUMNS | dict.fromkeys(
            ["goal_x", "goal_y"] * evaluation.schedule.is_random, "%.5f"
        )
        self._log_line = ",".join((self._columns | self._marks).values()) + "\n"
        output.path("eval_log.csv").write_text(",".join(self._columns | self._marks) + "\n", newline="")

    def __call__(self, event: Event) -> None:
        if isinstance(event, TrialsEnded):
            self._add(event.rows, event.in_full)

    def _add(self, trials: Rows, in_full: Callable[[int], TrialRecord]) -> None:
        numbers = self.totals.trials + np.arange(len(trials))
        room = TRACED_LATER_FAILURES - sum(number >= TRACED_FIRST for number in self.traced)
        later_failures = numbers[(numbers >= TRACED_FIRST) & (trials["outcome"] != SUCCESS)][:room]
        for number in numbers[numbers < TRACED_FIRST].tolist() + later_failures.tolist():
            self.traced[number] = in_full(number)
        self.totals.add(trials)

        derived = {
            "trial": numbers,
            "seed": np.take(EVAL_SEEDS, numbers % len(EVAL_SEEDS)),
            "round": numbers // len(EVAL_SEEDS),
            "outcome": np.array(OUTCOMES, object)[trials["outcome"]],
            "success": trials["outcome"] == SUCCESS,
            "path_efficiency": path_efficiency(trials),
        }
        columns = [(derived[name] if name in derived else trials[name]).tolist() for name in self._columns]
        # One format for a whole line is several times as fast as the csv module, and no cell needs quotes.
        text = "".join(map(self._log_line.__mod__, zip(*columns, strict=True))).replace("nan", "")
        with self._output.path("eval_log.csv").open("a", newline="") as log:
            log.write(text)

    def follow(self, trials: Iterable[TrialsEnded], title: str, emit: Listener) -> BackendError | None:
        """Log the trials as they are run. Returns what cut them short, and raises that if none had ended."""
        failure, totals = None, self.totals
        try:
            for ended in trials:
                self(ended)
                emit(ended)
                remark = f"{totals.counts['success']:,} of {totals.trials:,} reached the goal"
                emit(Progress(title, totals.trials / self._evaluation.trials, remark))
        except BackendError as error:
            failure = error
        except TrialStoppedError:
            pass
        if not totals.trials:
            raise failure or BackendError("Stopped before the first trial had ended.")
        return failure

    def finish(
        self, table_name: str, backend: Backend, more: dict[str, Any], stop: threading.Event | None = None
    ) -> dict[str, Any]:
        """Write the other three files, and return the summary. `more` adds keys to it, or replaces them."""
        from qnav.reports.evaluation import report_page  # matplotlib is slow to import

        evaluation, task, table = self._evaluation, self._evaluation.task, self._evaluation.table
        schedule, interrupted = evaluation.schedule, self.totals.trials < evaluation.trials
        summary = {
            "table": printable(table_name),
            "table_sha256": table.file_sha256,
            "arena": task.arena.label,
            "robot": task.robot.label,
            "backend": backend.name,
            "ranges": backend.range_source,
            "conditions": schedule.conditions,
            "start": schedule.start,
            "goal": RANDOM if schedule.is_random else list((schedule.goal or task.arena.goal).center),
            "goal_radius": schedule.goal_radius,
            "guided": table.guided,
            "versions": versions(),
            "task": task.as_dict(),
            **more,
            "interrupted": interrupted,
            **self.totals.metrics(),
            "latency_ms": latency_ms(evaluation.policy, self.traced.values()),
        }
        if not interrupted and (follower := evaluation.follower_metrics(evaluation.trials, stop)):
            summary["follower"] = follower
        write_csv(self._output.path("traces.csv"), (*_TRACE_COLUMNS, *self._marks), self._trace_rows())
        self._output.path("summary.json").write_text(json_text(summary), encoding="utf-8")
        page = report_page(
            task, table if isinstance(table, Table) else None, summary, self.traced, self.totals.failures
        )
        self._output.path("report.html").write_text(page, encoding="utf-8")
        return summary

    def _trace_rows(self) -> Iterator[tuple[object, ...]]:
        for number, trial in self.traced.items():
            states, actions = trial.trace["state"].tolist(), trial.trace["action"].tolist()
            for step, seen in enumerate(trial.observations):
                action = "" if actions[step] == NO_ACTION else actions[step]
                state = "" if states[step] == NO_STATE else states[step]
                yield number, step, *seen.pose, *seen.readings, state, action, *self._marks.values()


def conclude(
    summary: dict[str, Any], folder: Path, failure: BackendError | None, remedy: str, emit: Listener
) -> RunResult:
    """Tell the metrics of saved trials. `remedy` says how to finish a run that ended early."""
    report, interrupted = folder / "report.html", summary["interrupted"]
    for notice in *trial_notices(summary), Notice(f"Report: {report}"):
        emit(notice)
    if failure:
        failure = BackendError(f"{failure} The finished trials are kept. {remedy}")
    elif interrupted:
        emit(Notice(remedy))
    return RunResult(path=report, summary=summary, interrupted=interrupted, failure=failure)
