"""Trials of a table: in compiled batches in the built-in simulator, or one by one on any other body."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

from qnav.errors import BodyError, QnavError
from qnav.evaluate.record import Record
from qnav.evaluate.runner import Trial, run_trial
from qnav.evaluate.tally import Tally
from qnav.files import Results
from qnav.learn.agent import QLearningAgent
from qnav.sim.body import BuiltinBody
from qnav.sim.episode import greedy_policy
from qnav.sim.trials import play_trials
from qnav.sim.world import build_world
from qnav.task.body import Body, OpenBody, TrialStoppedError
from qnav.task.metrics import Rows
from qnav.task.robot import Conditions
from qnav.task.scenario import Start, scenario_for, trial_keys
from qnav.task.shortest import ShortestPaths
from qnav.task.state import RANGE_EDGES
from qnav.task.table import Table, versions
from qnav.task.task import Task
from qnav.threads import checked_jobs, in_order

MAX_TRIALS = 20_000_000
_BATCH_ACTIONS = 3_000_000  # at most, so that Ctrl-C is heard soon

# Some finished trials, and a way to get one of them with its trace.
Finished = tuple[Rows, Callable[[int], Trial]]


class Evaluation:
    most_trials = MAX_TRIALS

    def __init__(
        self,
        table: Table,
        name: str,
        task: Task,
        trials: int,
        conditions: Conditions = "nominal",
        start: Start = "zone",
        jobs: int | None = None,
        open_body: OpenBody | None = None,
    ) -> None:
        if not 1 <= trials <= self.most_trials:
            raise QnavError(f"Trials must be from 1 to {self.most_trials:,}, not {trials:,}.")
        self.task, self.trials = task, trials
        self.stop = threading.Event()  # set it to end the run with the trials done
        self.failure: BodyError | None = None  # what ended the run early, unless `stop` did
        self._table, self.agent = table, QLearningAgent.from_table(table)
        self._jobs, self._open_body = checked_jobs(jobs), open_body
        self._scenarios, self._paths = task.scenarios({start: 1}, {conditions: 1}), ShortestPaths(task)
        self._about: dict[str, Any] = {
            "table": name,
            "arena": task.arena.name,
            "robot": task.robot.name,
            "backend": BuiltinBody.name,
            "conditions": conditions,
            "start": start,
            "versions": versions(),
        }

    def run(self, results: Results, report: Callable[[Tally], None] | None = None) -> dict[str, Any]:
        """Write the result files, and return the summary."""
        record = Record(results, self._about.get("virtual", False))
        try:
            for rows, in_full in self._finished():
                record.add(rows, in_full)
                if report:
                    report(record.tally)
        except BodyError as error:
            self.failure = error
        if not record.tally.trials:
            raise self.failure or BodyError("Stopped before the first trial had ended.")
        about = {**self._about, "interrupted": record.tally.trials < self.trials}
        return record.finish(self.task, self._table, self.agent, about)

    def metrics(self) -> dict[str, Any]:
        """Those of the built-in simulator, with no files written."""
        tally = Tally()
        for rows, _ in self._in_batches():
            tally.add(rows)
        return tally.metrics()

    def _finished(self) -> Iterator[Finished]:
        return self._one_by_one(self._open_body) if self._open_body else self._in_batches()

    def _in_batches(self) -> Iterator[Finished]:
        policy = greedy_policy(self._table.values, self._table.bins.edges(), self._table.keep_turning)
        world, body = build_world(self.task, float(policy.edges[RANGE_EDGES].max())), BuiltinBody(self.task)
        size = _BATCH_ACTIONS // self.task.usual_max_steps + 1

        def play(first: int) -> Rows:
            keys = trial_keys(first, min(size, self.trials - first))
            return self._with_shortest(play_trials(world, policy, self._scenarios, keys))

        for rows in in_order(play, range(0, self.trials, size), self._jobs if self.trials > size else 1):
            yield rows, lambda number: self._trial_on(body, number)
            if self.stop.is_set():
                return

    def _one_by_one(self, open_body: OpenBody) -> Iterator[Finished]:
        with open_body(self.stop) as body:
            self._about["backend"] = body.name
            for number in range(self.trials):
                try:
                    trial = self._trial_on(body, number, self.stop)
                except TrialStoppedError:
                    return
                yield self._alone(number, trial)

    def _alone(self, number: int, trial: Trial) -> Finished:
        return self._with_shortest(trial.row), {number: trial}.__getitem__

    def _trial_on(self, body: Body, number: int, stop: threading.Event | None = None) -> Trial:
        scenario = scenario_for(self._scenarios, int(trial_keys(number, 1)[0]))
        return run_trial(self.task, body, self.agent, scenario, stop)

    def _with_shortest(self, rows: Rows) -> Rows:
        rows["shortest"] = self._paths.lengths(rows["start_x"], rows["start_y"])
        return rows
