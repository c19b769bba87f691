"""`qnav compare`."""

import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qnav.cli import interrupts, options, terminal
from qnav.errors import QnavError

if TYPE_CHECKING:
    from qnav.compare.comparison import Comparison
    from qnav.compare.job import Job, Run
    from qnav.compare.wording import Grid


def compare(
    arenas: Annotated[
        list[str], typer.Argument(metavar="ARENA...", help="Each a .toml file or a shipped name.")
    ],
    seeds: Annotated[int, typer.Option(help="Trainings of each learner, with seeds from 0.")] = 5,
    rows: Annotated[
        str, typer.Option(help="The learners, with commas. The stages longer and edges can be added.")
    ] = "classic,qlearning,sarsa,dqn,default",
    trials: options.TrialsOption = 10_000,
    conditions: options.ConditionsOption = options.Conditions.nominal,
    start: options.StartOption = options.Start.zone,
    episodes: Annotated[
        int | None, typer.Option(help="For every row but classic. [default: as in qnav train]")
    ] = None,
    effort: options.EffortOption = 1.0,
    robot: options.RobotOption = None,
    jobs: options.JobsOption = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")
    ] = None,
    out: options.OutOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print comparison.json and nothing else.")] = False,
) -> None:
    """Train and test Q-learning, SARSA, DQN and the default, side by side. Finished runs are kept."""
    audience, aside = terminal.Terminal(stderr=as_json), terminal.Terminal(stderr=True)
    with ExitStack() as stack:
        with terminal.preparing():
            from qnav.compare.comparison import CompareOptions, Comparison, open_workers
            from qnav.compare.rows import row_names
            from qnav.files import json_text
            from qnav.task.task import Task

            wanted = CompareOptions(
                rows=row_names(rows),
                seeds=seeds,
                trials=trials,
                conditions=conditions.value,
                start=start.value,
                episodes=episodes,
                effort=effort,
            )
            comparison = Comparison([Task.load(arena, robot) for arena in arenas], wanted)
            workers = stack.enter_context(open_workers(cluster, jobs))
        results = stack.enter_context(
            terminal.results_for(out, comparison.tasks[0].arena.label, "compare", audience)
        )
        comparison.plan(results.made(), workers)
        aside.say(
            f"{len(comparison.jobs)} runs on {workers.description}, of which {results.folder} already holds "
            f"{len(comparison.runs)}."
        )
        _run_aloud(comparison, results.folder, aside)
        summary = comparison.write(results)
        if as_json:
            typer.echo(json_text(summary), nl=False)
        else:
            _tell_standings(comparison, audience)
        audience.say(f"Report: {results.folder / 'comparison.html'} (the CSV files are beside it)")


def _run_aloud(comparison: "Comparison", folder: Path, audience: terminal.Audience) -> None:
    from qnav.evaluate.wording import percent

    def tell(job: "Job", run: "Run") -> None:
        audience.say(
            f"Run {len(comparison.runs)} of {len(comparison.jobs)}: {job.task.arena.label}, {job.row.title}, "
            f"seed {job.seed}: {percent(run.figures.success_rate, job.trials)} success"
        )

    def how_to_go_on() -> str:
        return (
            f"{len(comparison.runs)} of {len(comparison.jobs)} runs are kept. To go on from them, "
            f"run the same again with --out {shlex.quote(folder.as_posix())}"
        )

    try:
        interrupts.raise_on_ctrl_c()
        comparison.run(tell)
    except KeyboardInterrupt:
        audience.say(f"Stopped. {how_to_go_on()}")
        raise typer.Exit(interrupts.INTERRUPTED) from None
    except QnavError as error:
        raise QnavError(f"{error}\n{how_to_go_on()}") from None


def _tell_standings(comparison: "Comparison", audience: terminal.Audience) -> None:
    from qnav.compare.wording import grids_for

    seeds, trials = comparison.options.seeds, comparison.options.trials
    for arena in comparison.standings():
        means = f"means over {seeds} training seeds, each" if seeds > 1 else "one training seed,"
        audience.say(f"{arena.name}: {means} tested on the same {trials:,} trials", "bold")
        for grid in grids_for(arena, trials):
            heading, *lines = _aligned(grid)
            audience.say(heading, "bold")
            audience.say("\n".join(lines) + "\n")


def _aligned(grid: "Grid") -> list[str]:
    table = [
        [grid.title, *grid.headings],
        *([line.title, *(cell.value for cell in line.cells)] for line in grid.lines),
    ]
    widths = [max(len(row[column]) for row in table if column < len(row)) for column in range(len(table[0]))]
    notes = ["", *(line.note for line in grid.lines)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:]), note]).rstrip()
        for row, note in zip(table, notes, strict=True)
    ]
