"""`qnav train`: chooses the trainer, runs it, and saves the policy with its log and learning curve."""

import shlex
from dataclasses import dataclass
from typing import get_args

from qnav.common.choices import ALGORITHM_NAMES, Algorithm
from qnav.common.errors import BackendError, QnavError, check_choice, checked_seed
from qnav.common.events import Listener, Notice, Progress, ignore
from qnav.common.files import write_csv
from qnav.common.shipped import GENERAL
from qnav.common.signals import stoppable
from qnav.common.threads import checked_jobs
from qnav.dqn.settings import make_dqn_recipe
from qnav.dqn.trainer import DqnTrainer
from qnav.learn.audit import audit_reward
from qnav.learn.backend_trainer import BackendTrainer
from qnav.learn.general import GeneralTrainer, general_recipe
from qnav.learn.recipes import make_backend_recipe, make_guided, make_recipe
from qnav.learn.table_trainer import TableTrainer
from qnav.learn.trainer import LogRow, Monitor, Trained, Trainer
from qnav.reports.trial_text import training_notices
from qnav.runs.output import RunResult, open_output, run_name
from qnav.runs.policies import built_in_name
from qnav.runs.settings import TrainSettings
from qnav.runs.webots import backend_opener
from qnav.task.backend import OpenBackend
from qnav.task.robot import load_robot
from qnav.task.task import Task


@dataclass(frozen=True, kw_only=True)
class TrainResult(RunResult):
    """Its path is that of the .npy."""

    trained: Trained


def train(
    settings: TrainSettings, emit: Listener = ignore, open_backend: OpenBackend | None = None
) -> TrainResult:
    """`open_backend` stands in for the settings' backend, as for a Webots that is already open."""
    from qnav.reports.learning_curves import draw_learning_curve  # matplotlib is slow to import

    if built_in_name(settings.arena) == GENERAL:
        trainer, label = _general_trainer(settings), GENERAL
    else:
        task = Task.load(settings.arena, settings.robot)
        open_backend = backend_opener(task, settings.backend, settings.watch, settings.ranges, open_backend)
        trainer, label = make_trainer(task, settings, open_backend), task.arena.label
    algo, audit = trainer.algorithm, audit_reward(trainer.env, trainer.reward, trainer.gamma)
    if not audit.passes:
        emit(Notice(str(audit), "warning"))

    def show(share: float, row: LogRow | None) -> None:
        emit(
            Progress("Training", share, f"{row.greedy_success:.1%} success at the last check" if row else "")
        )

    with stoppable(emit) as stop:
        with open_output(settings.out, run_name(label, "train"), emit) as output, output:
            trained = trainer.run(Monitor(show, stop), output.folder)
            trained.table.write(output, f"{algo}_qtable")
            output.keep_whatever_follows()
            write_csv(output.path(f"{algo}_training_log.csv"), LogRow._fields, trained.log)
            draw_learning_curve(trained.log, ALGORITHM_NAMES[algo], output.path(f"{algo}_learning_curve.png"))
        if trained.checkpoint and not trained.interrupted:
            trained.checkpoint.unlink(missing_ok=True)
    path, failure = output.folder / f"{algo}_qtable.npy", None
    for notice in [Notice(str(audit))] * audit.passes + training_notices(trainer, trained, path):
        emit(notice)
    if trained.interrupted and trained.checkpoint:
        folder = shlex.quote(output.folder.as_posix())
        resume = f"The checkpoint is kept. To go on from it, run the same again with --out {folder}"
        if trained.failure:
            failure = BackendError(f"{trained.failure} {resume}")
        else:
            emit(Notice(resume))
    return TrainResult(path=path, interrupted=trained.interrupted, failure=failure, trained=trained)


def make_trainer(task: Task, settings: TrainSettings, open_backend: OpenBackend | None) -> Trainer:
    """Refuses settings that do not go together."""
    check_choice("algorithm", settings.algo, get_args(Algorithm))
    seed, jobs = checked_seed(settings.seed), checked_jobs(settings.jobs)
    if settings.from_zeros and not open_backend:
        raise QnavError("The built-in simulator always starts from zeros. Leave out --from-zeros.")
    if settings.algo != "dqn":
        name = settings.recipe or ("plain" if open_backend or settings.guided else "best")
        recipe = make_recipe(name, settings.algo, settings.episodes, settings.effort, settings.ranges)
        recipe = make_guided(recipe, task.robot) if settings.guided else recipe
        if not open_backend:
            return TableTrainer(task, recipe, seed, jobs)
        recipe = make_backend_recipe(recipe, settings.episodes, settings.from_zeros)
        return BackendTrainer(task, recipe, seed, open_backend)
    if open_backend:
        raise QnavError(
            "DQN needs a million actions, which would take days in Webots. Train it in the built-in "
            "simulator, and evaluate it with --backend webots."
        )
    if settings.recipe not in (None, "plain") or settings.effort != 1:
        raise QnavError(
            "DQN has only the plain recipe. Leave out --recipe and --effort; --episodes sets its length."
        )
    return DqnTrainer(task, make_dqn_recipe(settings.episodes), seed, settings.guided, settings.ranges)


def _general_trainer(settings: TrainSettings) -> Trainer:
    checked_jobs(settings.jobs)
    elsewhere = settings.backend != "builtin" or settings.from_zeros or settings.watch
    if settings.algo == "dqn" or settings.effort != 1 or elsewhere:
        raise QnavError(
            "The general table learns by Q-learning or SARSA, in many arenas of the built-in simulator. For "
            "DQN, refinement or Webots, train on one arena with --guided."
        )
    robot = load_robot(settings.robot)
    recipe = general_recipe(
        robot, settings.recipe or "plain", settings.algo, settings.episodes, settings.ranges
    )
    return GeneralTrainer(robot, recipe, checked_seed(settings.seed))
