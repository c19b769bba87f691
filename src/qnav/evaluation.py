"""Trials of a table or a network: in batches in the built-in simulator, or one by one on any other body."""

import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal

from qnav.backends import Backend, body_opener
from qnav.dqn.agent import DqnAgent
from qnav.dqn.fleet import play_together
from qnav.dqn.network import NETWORK_BATCH_ACTIONS, Network
from qnav.errors import BodyError, QnavError, whole_number
from qnav.evaluate.record import Record
from qnav.evaluate.runner import Driver, Trial, run_trial
from qnav.evaluate.tally import Tally
from qnav.files import Results, printable
from qnav.learn.agent import QLearningAgent
from qnav.shipped import DEFAULT_ARENA, locate
from qnav.sim.body import BuiltinBody
from qnav.sim.episode import greedy_policy
from qnav.sim.trials import play_trials
from qnav.sim.world import build_world
from qnav.task.arena import Arena
from qnav.task.body import Body, OpenBody, TrialStoppedError
from qnav.task.metrics import Rows
from qnav.task.robot import Conditions, Robot
from qnav.task.saved import is_network, versions
from qnav.task.scenario import MAX_TRIALS, Start, scenario_for, trial_keys
from qnav.task.shortest import ShortestPaths
from qnav.task.state import RANGE_EDGES, Ints
from qnav.task.table import Table
from qnav.task.task import Task
from qnav.threads import checked_jobs, in_order

_BATCH_ACTIONS = 3_000_000  # at most, so that Ctrl-C is heard soon

# Some finished trials, and a way to get one of them with its trace.
Finished = tuple[Rows, Callable[[int], Trial]]


def load_policy(name_or_path: str | Path, bins: Literal["classic"] | None = None) -> Table | Network:
    """Whichever the file holds."""
    path = locate("table", name_or_path)
    if not is_network(path):
        return Table.load(path, bins)
    if bins:
        raise QnavError(f"{path} is a DQN, which has no bins. Leave out --bins classic.")
    return Network.load(path)


class Evaluation:
    most_trials = MAX_TRIALS

    def __init__(
        self,
        table: Table | Network,
        name: str,
        task: Task,
        trials: int,
        conditions: Conditions = "nominal",
        start: Start = "zone",
        jobs: int | None = None,
        open_body: OpenBody | None = None,
    ) -> None:
        self.task, self.trials = task, whole_number("Trials", trials, 1, self.most_trials)
        self.stop = threading.Event()  # set it to end the run with the trials done
        self.failure: BodyError | None = None  # what ended the run early, unless `stop` did
        self.table = table
        self.agent: Driver = QLearningAgent.from_table(table) if isinstance(table, Table) else DqnAgent(table)
        self._jobs, self._open_body = checked_jobs(jobs), open_body
        self._scenarios, self._paths = task.scenarios({start: 1}, {conditions: 1}), ShortestPaths(task)
        self._about: dict[str, Any] = {
            "table": printable(name),
            "table_sha256": table.file_sha256,
            "arena": task.arena.label,
            "robot": task.robot.label,
            "backend": BuiltinBody.name,
            "conditions": conditions,
            "start": start,
            "versions": versions(),
        }

    def run(self, results: Results, report: Callable[[Tally], None] | None = None) -> dict[str, Any]:
        """Write the result files, and return the summary."""
        record = Record(results, self.task.max_steps, self._about.get("virtual", False))
        try:
            for rows, in_full in self._finished():
                record.add(rows, in_full)
                if report:
                    report(record.tally)
        except BodyError as error:
            self.failure = error
        if not record.tally.trials:
            raise self.failure or BodyError("Stopped before the first trial had ended.")
        about = {**self._about, "task": self._whole_task(), "interrupted": record.tally.trials < self.trials}
        drawn = self.table if isinstance(self.table, Table) else None
        return record.finish(self.task, drawn, self.agent, about)

    def metrics(self) -> dict[str, Any]:
        """Those of the built-in simulator, with no files written."""
        tally = Tally(self.task.max_steps)
        for rows, _ in self._in_batches():
            tally.add(rows)
        return tally.metrics()

    def _whole_task(self) -> dict[str, Any]:
        return self.task.as_dict()

    def first_trials(self, count: int) -> Iterator[Trial]:
        """In the built-in simulator, each with its trace."""
        body = BuiltinBody(self.task)
        return (self._trial_on(body, number) for number in range(min(count, self.trials)))

    def _finished(self) -> Iterator[Finished]:
        return self._one_by_one(self._open_body) if self._open_body else self._in_batches()

    def _batch_player(self) -> tuple[Callable[[Ints], Rows], int]:
        """What plays the trials of some keys, and how many actions to give it at a time."""
        table = self.table
        if isinstance(table, Network):
            rules = build_world(self.task), table.best_actions, table.keep_turning, self._scenarios
            return partial(play_together, *rules), NETWORK_BATCH_ACTIONS
        policy = greedy_policy(table.values, table.bins.edges(), table.keep_turning)
        world = build_world(self.task, float(policy.edges[RANGE_EDGES].max()))
        return partial(play_trials, world, policy, self._scenarios), _BATCH_ACTIONS

    def _in_batches(self) -> Iterator[Finished]:
        (player, actions), body = self._batch_player(), BuiltinBody(self.task)
        size = actions // self.task.max_steps + 1

        def play(first: int) -> Rows:
            return self._with_shortest(player(trial_keys(first, min(size, self.trials - first))))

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


def plan_evaluation(
    table: str | Path | QLearningAgent | DqnAgent,
    *,
    arena: Arena | str | Path | None,
    robot: Robot | str | Path | None,
    trials: int,
    conditions: Conditions,
    start: Start,
    bins: Literal["classic"] | None,
    jobs: int | None,
    backend: Backend,
    watch: bool,
) -> Evaluation:
    """From the options of `qnav evaluate`. The arena and the robot default to the table's own."""
    loaded: Table | Network
    if isinstance(table, QLearningAgent | DqnAgent):
        if bins:
            raise QnavError("An agent has its own bins. Leave out `bins`.")
        loaded = table.snapshot() if isinstance(table, QLearningAgent) else table.network
        name = type(table).__name__
    else:
        loaded, name = load_policy(table, bins), Path(table).name
    task = Task.load(arena or loaded.arena or DEFAULT_ARENA, robot or loaded.robot)
    open_body = body_opener(task, backend, watch)
    return Evaluation(loaded, name, task, trials, conditions, start, jobs, open_body)
