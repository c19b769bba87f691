"""What `qnav train` and `qnav evaluate` do, for Python programs."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from qnav.errors import QnavError
from qnav.evaluate.record import Record
from qnav.evaluate.runner import Trial, run_trial
from qnav.files import Results, write_csv
from qnav.learn.agent import QLearningAgent
from qnav.learn.monitor import LogRow
from qnav.learn.recipes import Algorithm, RecipeName, make_recipe
from qnav.learn.training import Trained, Training
from qnav.sim.body import BuiltinBody
from qnav.sim.episode import greedy_policy
from qnav.sim.trials import play_trials
from qnav.sim.world import build_world
from qnav.task.arena import Arena
from qnav.task.metrics import Rows
from qnav.task.robot import Conditions, Robot
from qnav.task.scenario import Start, scenario_for, trial_keys
from qnav.task.shortest import ShortestPaths
from qnav.task.state import RANGE_EDGES
from qnav.task.table import Table, versions
from qnav.task.task import Task
from qnav.threads import checked_jobs, in_order

MAX_TRIALS = 20_000_000
_BATCH_ACTIONS = 3_000_000  # at most, so that Ctrl-C is heard soon


def train(
    arena: Arena | str | Path,
    out: str | Path,
    *,
    robot: Robot | str | Path | None = None,
    algo: Algorithm = "qlearning",
    recipe: RecipeName = "best",
    episodes: int | None = None,
    effort: float = 1.0,
    seed: int = 0,
    jobs: int | None = None,
) -> Trained:
    """Train a table, and write it to `out` with its log and learning curve."""
    training = Training(Task.load(arena, robot), make_recipe(recipe, algo, episodes, effort), seed, jobs)
    with Results(out) as results:
        trained = training.run()
        write_training(trained, algo, results)
    return trained


def write_training(trained: Trained, algo: Algorithm, results: Results) -> Path:
    """Returns where the table will be."""
    from qnav.learn.curve import draw_learning_curve  # matplotlib is slow to import

    trained.table.write(results, f"{algo}_qtable")
    write_csv(results.path(f"{algo}_training_log.csv"), LogRow._fields, trained.log)
    draw_learning_curve(trained.log, results.path(f"{algo}_learning_curve.png"))
    return results.folder / f"{algo}_qtable.npy"


def evaluate(
    table: str | Path,
    out: str | Path,
    *,
    arena: Arena | str | Path | None = None,
    robot: Robot | str | Path | None = None,
    trials: int = 30,
    conditions: Conditions = "nominal",
    start: Start = "zone",
    bins: Literal["classic"] | None = None,
    jobs: int | None = None,
) -> dict[str, Any]:
    """Run seeded greedy trials, write the four result files to `out`, and return the summary."""
    loaded = Table.load(table, bins)
    evaluation = Evaluation(loaded, Path(table).name, arena, robot, trials, conditions, start)
    with Results(out) as results:
        return evaluation.run(results, jobs)


class Evaluation:
    """Trials of a table in the built-in simulator. The arena and the robot default to the table's own."""

    def __init__(
        self,
        table: Table,
        name: str,
        arena: Arena | str | Path | None,
        robot: Robot | str | Path | None,
        trials: int,
        conditions: Conditions,
        start: Start,
    ) -> None:
        if not 1 <= trials <= MAX_TRIALS:
            raise QnavError(f"Trials must be from 1 to {MAX_TRIALS:,}, not {trials:,}.")
        if not (arena := arena or table.arena):
            raise QnavError(f"{name} does not say which arena it was trained in. Give the arena too.")
        self.task = Task.load(arena, robot or table.robot)
        self._table, self._agent, self._trials = table, QLearningAgent.from_table(table), trials
        self._scenarios = self.task.scenarios({start: 1}, {conditions: 1})
        self._policy = greedy_policy(table.values, table.bins.edges(), table.keep_turning)
        self._world = build_world(self.task, float(self._policy.edges[RANGE_EDGES].max()))
        self._body, self._paths = BuiltinBody(self.task), ShortestPaths(self.task)
        self._about = {
            "table": name,
            "arena": self.task.arena.name,
            "robot": self.task.robot.name,
            "backend": "builtin",
            "conditions": conditions,
            "start": start,
            "versions": versions(),
        }

    def run(
        self,
        results: Results,
        jobs: int | None = None,
        report: Callable[[int], None] | None = None,
        stop: threading.Event | None = None,
    ) -> dict[str, Any]:
        """`report` gets the number of trials done. Setting `stop` ends the run with those."""
        trials, jobs = self._trials, checked_jobs(jobs)
        record, size = Record(results), _BATCH_ACTIONS // self.task.usual_max_steps + 1
        batches = (range(first, min(first + size, trials)) for first in range(0, trials, size))
        for rows in in_order(self._play_batch, batches, jobs if trials > size else 1):
            record.add(rows, self._play_in_full)
            if report:
                report(record.tally.trials)
            if stop and stop.is_set():
                break
        about = {**self._about, "interrupted": record.tally.trials < trials}
        return record.finish(self.task, self._table, self._agent, about)

    def _play_batch(self, numbers: range) -> Rows:
        rows = play_trials(
            self._world, self._policy, self._scenarios, trial_keys(numbers.start, len(numbers))
        )
        rows["shortest"] = self._paths.lengths(rows["start_x"], rows["start_y"])
        return rows

    def _play_in_full(self, number: int) -> Trial:
        scenario = scenario_for(self._scenarios, int(trial_keys(number, 1)[0]))
        return run_trial(self.task, self._body, self._agent, scenario)
