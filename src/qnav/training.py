"""From the options of `qnav train` to a run of the right learner, and from that run to its files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from qnav.dqn.settings import make_dqn_recipe
from qnav.dqn.training import DqnTraining
from qnav.errors import QnavError, check_choice, checked_seed
from qnav.files import Results, write_csv
from qnav.learn.monitor import LogRow, Monitor
from qnav.learn.on_body import BodyTraining
from qnav.learn.recipes import ALGORITHM_NAMES, RecipeName, make_body_recipe, make_recipe
from qnav.learn.training import Trained, Training
from qnav.task.body import OpenBody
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


def plan_training(task: Task, options: TrainOptions, open_body: OpenBody | None) -> Training | DqnTraining:
    check_choice("algorithm", options.algo, get_args(Learner))
    seed = checked_seed(options.seed)
    if options.from_zeros and not open_body:
        raise QnavError("The built-in simulator always starts from zeros. Leave out --from-zeros.")
    if options.algo == "dqn":
        _check_suits_dqn(options, open_body)
        return DqnTraining(task, make_dqn_recipe(options.episodes), seed)
    name = options.recipe or ("plain" if open_body else "best")
    recipe = make_recipe(name, options.algo, options.episodes, options.effort)
    if open_body:
        recipe = make_body_recipe(recipe, options.episodes, options.from_zeros)
        return BodyTraining(task, recipe, seed, open_body)
    return Training(task, recipe, seed, options.jobs)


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
        results.keep_whatever_follows()
        write_csv(results.path(f"{algo}_training_log.csv"), LogRow._fields, trained.log)
        draw_learning_curve(trained.log, LEARNER_NAMES[algo], results.path(f"{algo}_learning_curve.png"))
    if trained.checkpoint and not trained.interrupted:
        trained.checkpoint.unlink(missing_ok=True)
    return trained, results.folder / f"{training.stem}.npy"
