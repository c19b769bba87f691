"""`qnav train`."""

import enum
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qnav.cli import terminal

if TYPE_CHECKING:
    from qnav.learn.course import Score
    from qnav.learn.monitor import LogRow
    from qnav.learn.training import Trained, Training


class Algo(enum.StrEnum):
    qlearning = "qlearning"
    sarsa = "sarsa"


class Recipe(enum.StrEnum):
    best = "best"
    plain = "plain"
    classic = "classic"


def train(
    arena: Annotated[
        str,
        typer.Argument(
            metavar="ARENA", help="A .toml file, or no_obstacle, obstacle12, obstacle_hard or kit_room."
        ),
    ],
    algo: Annotated[Algo, typer.Option(case_sensitive=False, help="The update rule.")] = Algo.qlearning,
    recipe: Annotated[
        Recipe,
        typer.Option(case_sensitive=False, help="best refines plain's table; classic is the baseline."),
    ] = Recipe.best,
    episodes: Annotated[
        int | None, typer.Option(help="Of Q-learning or SARSA. [default: 40000; classic 1500]")
    ] = None,
    effort: Annotated[float, typer.Option(help="Multiplies the length of best's refinement.")] = 1.0,
    robot: Annotated[str | None, typer.Option(help="A .toml profile, or kit. [default: benchmark]")] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same table.")] = 0,
    jobs: terminal.JobsOption = None,
    backend: terminal.BackendOption = terminal.Backend.builtin,
    out: terminal.OutOption = None,
) -> None:
    """Train a table for an arena. Ctrl-C keeps the best table so far."""
    with terminal.preparing():
        from qnav.api import write_training
        from qnav.learn.monitor import Monitor
        from qnav.learn.recipes import make_recipe
        from qnav.learn.training import Training
        from qnav.task.task import Task

        task = Task.load(arena, robot)
        training = Training(task, make_recipe(recipe.value, algo.value, episodes, effort), seed, jobs)

    with (
        terminal.results_in(out, task.arena.name, "train") as results,
        terminal.progress_bar("Training") as show,
    ):
        monitor = Monitor(lambda share, row: show(share, _remark(row)))
        terminal.finish_on_ctrl_c(monitor.stop)
        trained = training.run(monitor)
        table_path = write_training(trained, algo.value, results)
    _print_verdict(training, trained, table_path)
    if trained.interrupted:
        raise typer.Exit(terminal.INTERRUPTED)


def _remark(row: "LogRow | None") -> str:
    return f"greedy success {row.greedy_success:.1%}" if row else ""


def _describe(score: "Score") -> str:
    from qnav.evaluate.wording import percent
    from qnav.task.metrics import wilson_interval

    low, high = (percent(end, score.trials) for end in wilson_interval(score.successes, score.trials))
    return f"{percent(score.success_rate, score.trials)} (95% interval {low} to {high})"


def _print_verdict(training: "Training", trained: "Trained", table_path: Path) -> None:
    from qnav.learn.curve import ALGORITHM_NAMES
    from qnav.learn.diagnosis import reasons_for_poor_table

    say, origin, score = terminal.output().print, trained.table.origin, trained.validation
    ending = "Stopped early, and kept the best table so far," if trained.interrupted else "Trained"
    say(f"{ending} in {origin['seconds']:.1f} s and {origin['steps']:,} simulated actions.")
    say(f"Table: {table_path} (its .json, log and learning curve are beside it)")
    say(f"Next: qnav evaluate {shlex.quote(table_path.as_posix())} --trials 10000")
    if trained.unrefined:
        name = ALGORITHM_NAMES[training.recipe.temporal.algorithm]
        say(f"Plain {name}, before refinement: {_describe(trained.unrefined)}")
    say(f"Validation success: {_describe(score)} in {score.trials:,} fresh trials", style="bold")
    if reasons := reasons_for_poor_table(training, trained):
        collided, timed_out = score.collisions / score.trials, score.timeouts / score.trials
        say(
            f"This table is poor: {collided:.1%} of trials hit a wall, and {timed_out:.1%} time out.",
            style="bold red",
        )
        for reason in reasons:
            say(f"- {reason}")
