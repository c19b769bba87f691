"""What the commands do, for Python programs.

At Ctrl-C each function saves what its command would save, and then raises KeyboardInterrupt.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

from qnav.backends import Backend, body_opener
from qnav.compare.rows import USUAL_ROWS, row_names
from qnav.dqn.agent import DqnAgent
from qnav.errors import QnavError
from qnav.evaluation import plan_evaluation
from qnav.files import Results
from qnav.learn.agent import QLearningAgent
from qnav.learn.monitor import Monitor
from qnav.learn.recipes import RecipeName
from qnav.learn.training import Trained
from qnav.signals import stopping_on_signals
from qnav.task.arena import Arena
from qnav.task.robot import Conditions, Robot
from qnav.task.scenario import Start
from qnav.task.task import Task
from qnav.training import Learner, TrainOptions, plan_training, run_training


def train(
    arena: Arena | str | Path,
    out: str | Path,
    *,
    robot: Robot | str | Path | None = None,
    algo: Learner = "qlearning",
    recipe: RecipeName | None = None,
    episodes: int | None = None,
    effort: float = 1.0,
    from_zeros: bool = False,
    seed: int = 0,
    jobs: int | None = None,
    backend: Backend = "builtin",
    watch: bool = False,
) -> Trained:
    """Train a table or a network, and write it to `out` with its log and learning curve."""
    task = Task.load(arena, robot)
    options = TrainOptions(
        algo=algo,
        recipe=recipe,
        episodes=episodes,
        effort=effort,
        from_zeros=from_zeros,
        seed=seed,
        jobs=jobs,
    )
    training = plan_training(task, options, body_opener(task, backend, watch))
    monitor = Monitor()
    with stopping_on_signals(monitor.stop):
        trained, _ = run_training(training, Results(out), monitor)
    if trained.failure:
        raise trained.failure
    return trained


def evaluate(
    table: str | Path | QLearningAgent | DqnAgent,
    out: str | Path,
    *,
    arena: Arena | str | Path | None = None,
    robot: Robot | str | Path | None = None,
    trials: int = 30,
    conditions: Conditions = "nominal",
    start: Start = "zone",
    bins: Literal["classic"] | None = None,
    jobs: int | None = None,
    backend: Backend = "builtin",
    watch: bool = False,
) -> dict[str, Any]:
    """Run seeded greedy trials, write the four result files to `out`, and return the summary."""
    evaluation = plan_evaluation(
        table,
        arena=arena,
        robot=robot,
        trials=trials,
        conditions=conditions,
        start=start,
        bins=bins,
        jobs=jobs,
        backend=backend,
        watch=watch,
    )
    if not (arena or evaluation.table.arena):  # the command can say what it assumes, and this cannot
        raise QnavError("This table does not say which arena it was trained in. Give the arena too.")
    with stopping_on_signals(evaluation.stop), Results(out) as results:
        summary = evaluation.run(results)
    if evaluation.failure:
        raise evaluation.failure
    return summary


def compare(
    arenas: Sequence[Arena | str | Path] | Arena | str | Path,
    out: str | Path,
    *,
    robot: Robot | str | Path | None = None,
    rows: Sequence[str] | str = USUAL_ROWS,
    seeds: int = 5,
    trials: int = 10_000,
    conditions: Conditions = "nominal",
    start: Start = "zone",
    episodes: int | None = None,
    effort: float = 1.0,
    jobs: int | None = None,
    cluster: str | None = None,
) -> dict[str, Any]:
    """Train and test each row with each seed, write the report's files to `out`, and return the summary."""
    from qnav.compare.comparison import CompareOptions, Comparison, open_workers  # brings in matplotlib

    named = arenas if isinstance(arenas, Iterable) and not isinstance(arenas, Arena | str) else [arenas]
    options = CompareOptions(
        rows=row_names(rows) if isinstance(rows, str) else rows,
        seeds=seeds,
        trials=trials,
        conditions=conditions,
        start=start,
        episodes=episodes,
        effort=effort,
    )
    comparison, results = Comparison([Task.load(arena, robot) for arena in named], options), Results(out)
    with open_workers(cluster, jobs) as workers:
        comparison.plan(results.made(), workers)
        comparison.run()
    return comparison.write(results)
