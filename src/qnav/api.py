"""What the commands do, for Python programs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from qnav.backends import Backend, body_opener
from qnav.compare.rows import USUAL_ROWS
from qnav.dqn.settings import make_dqn_recipe
from qnav.dqn.training import DqnTraining
from qnav.errors import QnavError, check_choice
from qnav.evaluation import Evaluation, load_policy
from qnav.files import Results, write_csv
from qnav.learn.monitor import LogRow, Monitor
from qnav.learn.on_body import BodyTraining
from qnav.learn.recipes import ALGORITHM_NAMES, RecipeName, make_body_recipe, make_recipe
from qnav.learn.training import Trained, Training
from qnav.task.arena import Arena
from qnav.task.body import OpenBody
from qnav.task.robot import Conditions, Robot
from qnav.task.scenario import Start
from qnav.task.task import Task
from qnav.threads import checked_jobs

Learner = Literal["qlearning", "sarsa", "dqn"]
LEARNER_NAMES = {**ALGORITHM_NAMES, "dqn": "DQN"}


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    """Those of `qnav train`. None leaves the choice to the algorithm and the backend."""

    algo: Learner = "qlearning"
    recipe: RecipeName | None = None
    episodes: int | None = None
    effort: float = 1.0
    from_zeros: bool = False
    seed: int = 0
    jobs: int | None = None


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
    trained, _ = run_training(training, Results(out), Monitor())
    if trained.failure:
        raise trained.failure
    return trained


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
    backend: Backend = "builtin",
    watch: bool = False,
) -> dict[str, Any]:
    """Run seeded greedy trials, write the four result files to `out`, and return the summary."""
    loaded, name = load_policy(table, bins), Path(table).name
    if not (arena := arena or loaded.arena):
        raise QnavError(f"{name} does not say which arena it was trained in. Give the arena too.")
    task = Task.load(arena, robot or loaded.robot)
    evaluation = Evaluation(
        loaded, name, task, trials, conditions, start, jobs, body_opener(task, backend, watch)
    )
    with Results(out) as results:
        summary = evaluation.run(results)
    if evaluation.failure:
        raise evaluation.failure
    return summary


def compare(
    arenas: Sequence[Arena | str | Path] | Arena | str | Path,
    out: str | Path,
    *,
    robot: Robot | str | Path | None = None,
    rows: Sequence[str] = USUAL_ROWS,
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

    named = [arenas] if isinstance(arenas, Arena | str | Path) else arenas
    options = CompareOptions(
        rows=rows,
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


def plan_training(task: Task, options: TrainOptions, open_body: OpenBody | None) -> Training | DqnTraining:
    check_choice("algorithm", options.algo, get_args(Learner))
    if options.algo == "dqn":
        _check_suits_dqn(options, open_body)
        return DqnTraining(task, make_dqn_recipe(options.episodes), options.seed)
    name = options.recipe or ("plain" if open_body else "best")
    recipe = make_recipe(name, options.algo, options.episodes, options.effort)
    if open_body:
        recipe = make_body_recipe(recipe, options.episodes, options.from_zeros)
        return BodyTraining(task, recipe, options.seed, open_body)
    return Training(task, recipe, options.seed, options.jobs)


def _check_suits_dqn(options: TrainOptions, open_body: OpenBody | None) -> None:
    checked_jobs(options.jobs)
    if open_body:
        raise QnavError(
            "DQN needs a million actions, which would take days in Webots. Train it in the built-in "
            "simulator, and evaluate it with --backend webots."
        )
    if options.recipe not in (None, "plain") or options.effort != 1:
        raise QnavError(
            "DQN has only the plain recipe. Leave out --recipe and --effort; --episodes sets its length."
        )


def run_training(
    training: Training | DqnTraining, results: Results, monitor: Monitor
) -> tuple[Trained, Path]:
    """Also returns where the table now is."""
    from qnav.learn.curve import draw_learning_curve  # matplotlib is slow to import

    algo = training.learning.algorithm
    with results:
        trained = training.run(monitor, results.folder)
        trained.table.write(results, training.stem)
        write_csv(results.path(f"{algo}_training_log.csv"), LogRow._fields, trained.log)
        draw_learning_curve(trained.log, LEARNER_NAMES[algo], results.path(f"{algo}_learning_curve.png"))
    if trained.checkpoint and not trained.interrupted:
        trained.checkpoint.unlink(missing_ok=True)
    return trained, results.folder / f"{training.stem}.npy"
