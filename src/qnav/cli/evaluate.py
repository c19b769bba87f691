"""`qnav evaluate`."""

import enum
import threading
from pathlib import Path
from typing import Annotated, Any

import typer

from qnav.cli import terminal

DEFAULT_TABLE = "obstacle12"


class Conditions(enum.StrEnum):
    exact = "exact"
    nominal = "nominal"
    rough = "rough"


class Start(enum.StrEnum):
    zone = "zone"
    anywhere = "anywhere"


class Bins(enum.StrEnum):
    classic = "classic"


def evaluate(
    table: Annotated[
        str, typer.Argument(metavar="TABLE", help="A .npy file, or a shipped arena's name for its table.")
    ] = DEFAULT_TABLE,
    arena: Annotated[
        str | None, typer.Option(help="A .toml file or a shipped name. [default: the table's]")
    ] = None,
    robot: Annotated[str | None, typer.Option(help="A .toml profile, or kit. [default: the table's]")] = None,
    trials: Annotated[int, typer.Option(help="A longer run begins with the shorter one.")] = 30,
    conditions: Annotated[
        Conditions, typer.Option(case_sensitive=False, help="The noise.")
    ] = Conditions.nominal,
    start: Annotated[
        Start, typer.Option(case_sensitive=False, help="The start box, or all the floor.")
    ] = Start.zone,
    bins: Annotated[
        Bins | None, typer.Option(case_sensitive=False, help="For a table with no .json.")
    ] = None,
    jobs: terminal.JobsOption = None,
    backend: terminal.BackendOption = terminal.Backend.builtin,
    out: terminal.OutOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print summary.json and nothing else.")] = False,
) -> None:
    """Run seeded greedy trials of a table, and write a report."""
    with terminal.preparing():
        from qnav.api import Evaluation
        from qnav.files import json_text
        from qnav.task.table import Table

        loaded = Table.load(table, bins.value if bins else None)
        if arena is None and loaded.arena is None:
            arena = DEFAULT_TABLE
            terminal.errors().print(
                f"The table names no arena, so this is {arena}. Choose another with --arena."
            )
        evaluation = Evaluation(loaded, Path(table).name, arena, robot, trials, conditions.value, start.value)

    with (
        terminal.results_in(out, evaluation.task.arena.name, "evaluate") as results,
        terminal.progress_bar("Evaluating") as show,
    ):
        terminal.finish_on_ctrl_c(stop := threading.Event())
        summary = evaluation.run(results, jobs, lambda done: show(done / trials, f"{done:,} trials"), stop)
    if as_json:
        typer.echo(json_text(summary), nl=False)
    else:
        _print_metrics(summary)
    terminal.output(stderr=as_json).print(f"Report: {results.folder / 'report.html'}")
    if summary["interrupted"]:
        raise typer.Exit(terminal.INTERRUPTED)


def _print_metrics(summary: dict[str, Any]) -> None:
    from rich.table import Column, Table

    from qnav.evaluate.wording import metric_lines

    console = terminal.output()
    early = " (stopped early)" if summary["interrupted"] else ""
    console.print(
        f"{summary['trials']:,} trials{early} in {summary['arena']}: "
        f"robot {summary['robot']}, {summary['conditions']} conditions, start {summary['start']}"
    )
    metrics = Table("Metric", Column("Value", justify="right"), "95% interval", box=None)
    for line in metric_lines(summary):
        metrics.add_row(line.name, line.value, line.interval)
    console.print(metrics)
