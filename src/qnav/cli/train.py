"""`qnav train`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from qnav.cli import interrupts, options, terminal
from qnav.errors import QnavError

if TYPE_CHECKING:
    from qnav.dqn.training import DqnTraining
    from qnav.learn.course import Score
    from qnav.learn.monitor import LogRow
    from qnav.learn.training import Trained, Training


def train(
    arena: options.ArenaArgument,
    algo: options.LearnerOption = options.Learner.qlearning,
    recipe: options.RecipeOption = None,
    episodes: options.EpisodesOption = None,
    effort: options.EffortOption = 1.0,
    robot: options.RobotOption = None,
    seed: options.SeedOption = 0,
    jobs: options.JobsOption = None,
    backend: options.BackendOption = options.Backend.builtin,
    from_zeros: options.FromZerosOption = False,
    watch: options.WatchOption = False,
    out: options.OutOption = None,
) -> None:
    """Train a table, or a DQN, for an arena. Ctrl-C keeps the best so far."""
    with terminal.preparing():
        from qnav.backends import body_opener
        from qnav.task.task import Task
        from qnav.training import TrainOptions, plan_training

        task = Task.load(arena, robot)
        wanted = TrainOptions(
            algo=algo.value,
            recipe=recipe.value if recipe else None,
            episodes=episodes,
            effort=effort,
            from_zeros=from_zeros,
            seed=seed,
            jobs=jobs,
        )
        training = plan_training(task, wanted, body_opener(task, backend.value, watch))
    train_aloud(training, out, terminal.Terminal())


def train_aloud(training: "Training | DqnTraining", out: Path | None, audience: terminal.Audience) -> Path:
    """Train, save and give the verdict. Returns the table's path, or raises if the run ended early."""
    from qnav.learn.audit import audit_reward
    from qnav.learn.monitor import Monitor
    from qnav.training import run_training

    name, settings = training.course.task.arena.label, training.learning
    audit = audit_reward(training.course, settings.reward, settings.gamma)
    if not audit.passes:
        audience.say(str(audit), "bold red")
    with terminal.results_for(out, name, "train", audience) as results, audience.progress("Training") as show:
        monitor = Monitor(lambda share, row: show(share, _remark(row)))
        interrupts.finish_on_ctrl_c(monitor.stop)
        trained, table_path = run_training(training, results, monitor)
    if audit.passes:
        audience.say(str(audit))
    _give_verdict(training, trained, table_path, audience)
    if trained.interrupted and trained.checkpoint:
        folder = shlex.quote(results.folder.as_posix())
        resume = f"The checkpoint is kept. To go on from it, run the same again with --out {folder}"
        if trained.failure:
            raise QnavError(f"{trained.failure} {resume}")
        audience.say(resume)
    if trained.interrupted:
        raise typer.Exit(interrupts.INTERRUPTED)
    return table_path


def _remark(row: "LogRow | None") -> str:
    return f"{row.greedy_success:.1%} success at the last check" if row else ""


def _describe(score: "Score") -> str:
    from qnav.evaluate.wording import percent
    from qnav.task.metrics import wilson_interval

    low, high = (percent(end, score.trials) for end in wilson_interval(score.successes, score.trials))
    return f"{percent(score.success_rate, score.trials)} (95% interval {low} to {high})"


def _give_verdict(
    training: "Training | DqnTraining", trained: "Trained", table_path: Path, audience: terminal.Audience
) -> None:
    from qnav.dqn.training import DqnTraining
    from qnav.learn.diagnosis import reasons_for_poor_table
    from qnav.training import LEARNER_NAMES

    say, origin, score = audience.say, trained.table.origin, trained.validation
    if isinstance(training, DqnTraining):
        kind, reasons = "network", training.reasons_if_poor(trained)
        played = f"{origin['steps']:,} simulated actions ({origin['episodes_done']:,} episodes)"
    else:
        kind, reasons = "table", reasons_for_poor_table(training, trained)
        played = f"{origin['steps']:,} simulated actions"
    ending = f"Stopped early, and kept the best {kind} so far," if trained.interrupted else "Trained"
    say(f"{ending} in {origin['seconds']:.1f} s and {played}.")
    say(f"{kind.capitalize()}: {table_path} (its .json, log and learning curve are beside it)")
    say(f"Next: qnav evaluate {shlex.quote(table_path.as_posix())} --trials 10000")
    if trained.unrefined:
        name = LEARNER_NAMES[training.learning.algorithm]
        say(f"Plain {name}, before refinement: {_describe(trained.unrefined)}")
    where = "" if origin["backend"] == "builtin" else " in the built-in simulator"
    say(f"Validation success: {_describe(score)} in {score.trials:,} fresh trials{where}", "bold")
    if reasons:
        collided, timed_out = score.collisions / score.trials, score.timeouts / score.trials
        say(
            f"This {kind} is poor: {collided:.1%} of trials hit a wall, and {timed_out:.1%} time out.",
            "bold red",
        )
        for reason in reasons:
            say(f"- {reason}")
