"""What the commands do, for Python programs."""

from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

from qnav.errors import QnavError, check_choice
from qnav.evaluation import Evaluation
from qnav.files import Results, write_csv
from qnav.learn.monitor import LogRow, Monitor
from qnav.learn.on_body import BodyTraining
from qnav.learn.recipes import Algorithm, RecipeName, make_body_recipe, make_recipe
from qnav.learn.training import Trained, Training
from qnav.task.arena import Arena
from qnav.task.body import OpenBody
from qnav.task.robot import Conditions, Robot
from qnav.task.scenario import Start
from qnav.task.table import Table
from qnav.task.task import Task

Backend = Literal["builtin", "webots"]


def train(
    arena: Arena | str | Path,
    out: str | Path,
    *,
    robot: Robot | str | Path | None = None,
    algo: Algorithm = "qlearning",
    recipe: RecipeName | None = None,
    episodes: int | None = None,
    effort: float = 1.0,
    from_zeros: bool = False,
    seed: int = 0,
    jobs: int | None = None,
    backend: Backend = "builtin",
    watch: bool = False,
) -> Trained:
    """Train a table, and write it to `out` with its log and learning curve."""
    task = Task.load(arena, robot)
    open_body = body_opener(task, backend, watch)
    training = plan_training(task, open_body, algo, recipe, episodes, effort, from_zeros, seed, jobs)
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
    loaded, name = Table.load(table, bins), Path(table).name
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


def body_opener(task: Task, backend: Backend, watch: bool) -> OpenBody | None:
    """None for the built-in simulator, whose compiled loops need no body."""
    check_choice("backend", backend, get_args(Backend))
    if backend == "builtin":
        if watch:
            raise QnavError("Only Webots has a window to watch. Add --backend webots, or leave out --watch.")
        return None
    from qnav.webots.launch import launched_body
    from qnav.webots.program import find_webots, launch_command

    launch_command(find_webots(), watch)  # refuses now, before any slow work, if Webots cannot be run
    return partial(launched_body, task, watch)


def plan_training(
    task: Task,
    open_body: OpenBody | None,
    algo: Algorithm,
    recipe: RecipeName | None,
    episodes: int | None,
    effort: float,
    from_zeros: bool,
    seed: int,
    jobs: int | None,
) -> Training:
    settings = make_recipe(recipe or ("plain" if open_body else "best"), algo, episodes, effort)
    if open_body:
        return BodyTraining(task, make_body_recipe(settings, episodes, from_zeros), seed, open_body)
    return Training(task, settings, seed, jobs)


def run_training(training: Training, results: Results, monitor: Monitor) -> tuple[Trained, Path]:
    """Also returns where the table now is."""
    from qnav.learn.curve import draw_learning_curve  # matplotlib is slow to import

    algo = training.recipe.temporal.algorithm
    with results:
        trained = training.run(monitor, results.folder)
        trained.table.write(results, f"{algo}_qtable")
        write_csv(results.path(f"{algo}_training_log.csv"), LogRow._fields, trained.log)
        draw_learning_curve(trained.log, results.path(f"{algo}_learning_curve.png"))
    if trained.checkpoint and not trained.interrupted:
        trained.checkpoint.unlink(missing_ok=True)
    return trained, results.folder / f"{algo}_qtable.npy"
