"""`qnav evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qnav.cli import options, terminal
from qnav.errors import QnavError

if TYPE_CHECKING:
    from qnav.evaluate.tally import Tally
    from qnav.evaluation import Evaluation

DEFAULT_TABLE = "obstacle12"


def evaluate(
    table: Annotated[
        str, typer.Argument(metavar="TABLE", help="A .npy file, or a shipped arena's name for its table.")
    ] = DEFAULT_TABLE,
    arena: Annotated[
        str | None, typer.Option(help="A .toml file or a shipped name. [default: the table's]")
    ] = None,
    robot: Annotated[str | None, typer.Option(help="A .toml profile, or kit. [default: the table's]")] = None,
    trials: options.TrialsOption = 30,
    conditions: options.ConditionsOption = options.Conditions.nominal,
    start: options.StartOption = options.Start.zone,
    bins: options.BinsOption = None,
    jobs: options.JobsOption = None,
    backend: options.BackendOption = options.Backend.builtin,
    watch: options.WatchOption = False,
    out: options.OutOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print summary.json and nothing else.")] = False,
) -> None:
    """Run seeded greedy trials of a table, and write a report."""
    audience = terminal.Terminal(stderr=as_json)
    with terminal.preparing():
        from qnav.api import body_opener
        from qnav.evaluation import Evaluation
        from qnav.task.table import Table
        from qnav.task.task import Task

        loaded = Table.load(table, bins.value if bins else None)
        named = arena or loaded.arena
        task = Task.load(named or DEFAULT_TABLE, robot or loaded.robot)
        open_body = body_opener(task, backend.value, watch)
        evaluation = Evaluation(
            loaded, Path(table).name, task, trials, conditions.value, start.value, jobs, open_body
        )
    if not named:
        audience.say(f"The table names no arena, so this is {DEFAULT_TABLE}. Choose another with --arena.")
    evaluate_aloud(evaluation, out, audience, as_json)


def evaluate_aloud(
    evaluation: "Evaluation", out: Path | None, audience: terminal.Audience, as_json: bool = False
) -> None:
    """Run the trials, save and tell the results, and then raise if the run ended early."""
    from qnav.files import json_text

    with (
        terminal.results_for(out, evaluation.task.arena.name, "evaluate", audience) as results,
        audience.progress("Evaluating") as show,
    ):
        terminal.finish_on_ctrl_c(evaluation.stop)
        with results:
            summary = evaluation.run(
                results, lambda tally: show(tally.trials / evaluation.trials, _remark(tally))
            )
    if as_json:
        typer.echo(json_text(summary), nl=False)
    else:
        _tell_metrics(summary, audience)
    audience.say(f"Report: {results.folder / 'report.html'}")
    if evaluation.failure:
        raise QnavError(f"{evaluation.failure} The finished trials are kept. Run it again to have them all.")
    if summary["interrupted"]:
        raise typer.Exit(terminal.INTERRUPTED)


def _remark(tally: "Tally") -> str:
    return f"{tally.counts['success']:,} of {tally.trials:,} reached the goal"


def _tell_metrics(summary: dict[str, Any], audience: terminal.Audience) -> None:
    from qnav.evaluate.wording import metric_lines

    early = " (stopped early)" if summary["interrupted"] else ""
    audience.say(
        "{counts[success]:,} of {trials:,} trials reached the goal in {arena}".format_map(summary) + early,
        "bold",
    )
    audience.say(
        "Robot {robot}, {conditions} conditions, start {start}, backend {backend}".format_map(summary)
    )
    for name, value, interval, *_ in [("", "", "95% interval"), *metric_lines(summary)]:
        audience.say(f"  {name:<16}{value:>11}   {interval}".rstrip())
