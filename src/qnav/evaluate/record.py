"""Collects trials as they end, and writes eval_log.csv, traces.csv, summary.json and report.html."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from qnav.evaluate.runner import Driver, Trial, latency_ms
from qnav.evaluate.tally import Tally, path_efficiency
from qnav.files import Results, json_text, write_csv
from qnav.task.metrics import NO_STATE, Rows
from qnav.task.pose import Pose
from qnav.task.rules import NO_ACTION, OUTCOMES, SUCCESS
from qnav.task.scenario import EVAL_SEEDS
from qnav.task.state import Readings
from qnav.task.table import Table
from qnav.task.task import Task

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


class Record:
    def __init__(self, results: Results, max_steps: int, virtual: bool = False) -> None:
        self.tally = Tally(max_steps)
        self.traced: dict[int, Trial] = {}
        self._results = results
        self._marks = {"virtual": "1"} if virtual else {}  # last columns, so no rehearsal passes for real
        self._log_line = ",".join((_LOG_COLUMNS | self._marks).values()) + "\n"
        results.path("eval_log.csv").write_text(",".join(_LOG_COLUMNS | self._marks) + "\n", newline="")

    def add(self, trials: Rows, in_full: Callable[[int], Trial]) -> None:
        """Take the next trials. `in_full` gives one of them, by its number, with its trace."""
        numbers = self.tally.trials + np.arange(len(trials))
        room = TRACED_LATER_FAILURES - sum(number >= TRACED_FIRST for number in self.traced)
        later_failures = numbers[(numbers >= TRACED_FIRST) & (trials["outcome"] != SUCCESS)][:room]
        for number in numbers[numbers < TRACED_FIRST].tolist() + later_failures.tolist():
            self.traced[number] = in_full(number)
        self.tally.add(trials)

        derived = {
            "trial": numbers,
            "seed": np.take(EVAL_SEEDS, numbers % len(EVAL_SEEDS)),
            "round": numbers // len(EVAL_SEEDS),
            "outcome": np.array(OUTCOMES, object)[trials["outcome"]],
            "success": trials["outcome"] == SUCCESS,
            "path_efficiency": path_efficiency(trials),
        }
        columns = [(derived[name] if name in derived else trials[name]).tolist() for name in _LOG_COLUMNS]
        # One format for a whole line is several times as fast as the csv module, and no cell needs quotes.
        text = "".join(map(self._log_line.__mod__, zip(*columns, strict=True))).replace("nan", "")
        with self._results.path("eval_log.csv").open("a", newline="") as log:
            log.write(text)

    def finish(
        self, task: Task, table: Table | None, driver: Driver, about: dict[str, Any]
    ) -> dict[str, Any]:
        """Write the other three files, and return the summary. A network has no `table` to draw."""
        from qnav.evaluate.report import report_page  # matplotlib is slow to import

        summary = {**about, **self.tally.metrics(), "latency_ms": latency_ms(driver, self.traced.values())}
        write_csv(self._results.path("traces.csv"), (*_TRACE_COLUMNS, *self._marks), self._trace_rows())
        self._results.path("summary.json").write_text(json_text(summary), encoding="utf-8")
        page = report_page(task, table, summary, self.traced, self.tally.failures)
        self._results.path("report.html").write_text(page, encoding="utf-8")
        return summary

    def _trace_rows(self) -> Iterator[tuple[object, ...]]:
        for number, trial in self.traced.items():
            states, actions = trial.trace["state"].tolist(), trial.trace["action"].tolist()
            for step, seen in enumerate(trial.observations):
                action = "" if actions[step] == NO_ACTION else actions[step]
                state = "" if states[step] == NO_STATE else states[step]
                yield number, step, *seen.pose, *seen.readings, state, action, *self._marks.values()
