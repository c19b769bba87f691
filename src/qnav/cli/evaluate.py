"""`qnav evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qnav.cli import interrupts, options, terminal
from qnav.errors import QnavError
from qnav.shipped import DEFAULT_ARENA

if TYPE_CHECKING:
    from qnav.evaluate.tally import Tally
    from qnav.evaluation import Evaluation
    from qnav.files import Results


def evaluate(
    table: Annotated[
        str, typer.Argument(metavar="TABLE", help="A .npy file, or a shipped arena's name for its table.")
    ] = DEFAULT_ARENA,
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
    as_json: options.JsonOption = False,
) -> None:
    """Run seeded greedy trials of a table or a DQN, and write a report."""
    audience = terminal.Terminal(stderr=as_json)
    with terminal.preparing():
        from qnav.evaluation import plan_evaluation

        evaluation = plan_evaluation(
            table,
            arena=arena,
            robot=robot,
            trials=trials,
            conditions=conditions.value,
            start=start.value,
            bins=bins.value if bins else None,
            jobs=jobs,
            backend=backend.value,
            watch=watch,
        )
    if not (arena or evaluation.table.arena):
        audience.say(f"The table names no arena, so this is {DEFAULT_ARENA}. Choose another with --arena.")
    evaluate_aloud(evaluation, out, audience, as_json)


def evaluate_aloud(
    evaluation: "Evaluation", out: Path | None, audience: terminal.Audience, as_json: bool = False
) -> None:
    """Run the trials, save and tell the results, and then raise if the run ended early."""
    with terminal.results_for(out, evaluation.task.arena.label, "evaluate", audience) as results:
        summary = run_aloud(evaluation, results, audience, "Evaluating")
    tell_outcome(evaluation, summary, results, audience, as_json, "Run it again to have them all.")


def run_aloud(
    evaluation: "Evaluation", results: "Results", audience: terminal.Audience, title: str
) -> dict[str, Any]:
    with audience.progress(title) as show:
        interrupts.finish_on_ctrl_c(evaluation.stop)
        with results:
            return evaluation.run(
                results, lambda tally: show(tally.trials / evaluation.trials, _remark(tally))
            )


def tell_outcome(
    evaluation: "Evaluation",
    summary: dict[str, Any],
    results: "Results",
    audience: terminal.Audience,
    as_json: bool,
    how_to_finish: str,
) -> None:
    from qnav.files import json_text

    if as_json:
        typer.echo(json_text(summary), nl=False)
    else:
        _tell_metrics(summary, audience)
    audience.say(f"Report: {results.folder / 'report.html'}")
    if evaluation.failure:
        raise QnavError(f"{evaluation.failure} The finished trials are kept. {how_to_finish}")
    if summary["interrupted"]:
        audience.say(how_to_finish)
        raise typer.Exit(interrupts.INTERRUPTED)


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
