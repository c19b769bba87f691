"""The comparison's tables, for the terminal and for its files: two CSVs, a summary and one page."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from qnav.analysis.comparison import (
    FEWEST_SEEDS,
    TRACED_TRIALS,
    ArenaStatistics,
    Estimate,
    Figures,
    RowStatistics,
    Verdict,
)
from qnav.common.events import Notice
from qnav.common.files import OutputFolder, json_text, write_csv
from qnav.reports.arena import BLUE, GREEN, INK, ORANGE, PURPLE, RED
from qnav.reports.evaluation import data_url, render_page, routes_picture
from qnav.reports.trial_text import MEANS, percent

_COLOURS = {
    "classic": INK,
    "longer": PURPLE,
    "edges": "#56b4e9",
    "qlearning": BLUE,
    "sarsa": ORANGE,
    "dqn": RED,
    "default": GREEN,
    "guided": "#8c564b",
    "general": "#6a3d9a",
}


class _Column(NamedTuple):
    title: str
    style: Callable[[float], str]
    meaning: str


class _TextCell(NamedTuple):
    value: str
    interval: str = ""


class _TextRow(NamedTuple):
    title: str
    cells: list[_TextCell]
    note: str = ""  # in place of the cells


class _TextTable(NamedTuple):
    title: str
    headings: list[str]
    lines: list[_TextRow]


def _millimetres(metres: float) -> str:
    return f"{1_000 * metres:.1f} mm"


def _count(number: float) -> str:
    return f"{number / 1e6:,.1f} M" if number >= 1e6 else f"{number:,.0f}"


def _seconds(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds < 10 else f"{seconds:,.0f} s"


_DRIVING = {name: _Column(title, style.format, meaning) for name, (title, style, meaning) in MEANS.items()}
_CLEARANCE = {
    "mean_clearance_m": _Column(
        "Mean clearance",
        _millimetres,
        f"from the body's outline to the nearest wall, along the successful routes "
        f"of the first {TRACED_TRIALS} trials",
    ),
    "least_clearance_m": _Column("Least clearance", _millimetres, "the same, at each route's closest point"),
}
_COST = {
    "latency_ms": _Column("Latency", "{:.2g} ms".format, "from five readings to an action"),
    "parameters": _Column(
        "Parameters", "{:,.0f}".format, "a table's values, or a network's weights and biases"
    ),
    "bytes_on_disk": _Column("Bytes", "{:,.0f}".format, "of the saved .npy"),
    "training_actions": _Column(
        "Training actions", _count, "simulated, without those of checks and validation"
    ),
    "training_cpu_seconds": _Column(
        "Training time", _seconds, "CPU time on one core, with checks and validation, without compiling"
    ),
}
COLUMNS = _DRIVING | _CLEARANCE | _COST


def _cell(estimate: Estimate | None, style: Callable[[float], str]) -> _TextCell:
    if estimate is None:
        return _TextCell("none")
    if estimate.low is None or estimate.high is None or style(estimate.low) == style(estimate.high):
        return _TextCell(style(estimate.mean))
    return _TextCell(style(estimate.mean), f"{style(estimate.low)} to {style(estimate.high)}")


def _success_cells(each: RowStatistics, trials: int) -> list[_TextCell]:
    worst = each.seeds_by_success[0]

    def style(rate: float) -> str:
        # A mean over seeds could round to 100% though one of them had a failure.
        return percent(rate if rate == 1 else min(rate, 1 - 1 / trials), trials)

    success = _cell(each.estimates["success_rate"], style)
    return [
        _TextCell(success.value),
        _TextCell(success.interval or ("seeds agree" if len(each.runs) > 1 else "needs 2 seeds")),
        _TextCell(f"{style(each.runs[worst].figures.success_rate)} (seed {worst})"),
        *(
            _cell(each.estimates[name], lambda rate: percent(rate, trials))
            for name in ("collision_rate", "timeout_rate")
        ),
    ]


def _verdict_line(verdict: Verdict) -> _TextRow:
    column = COLUMNS[verdict.claim.figure]
    difference = _cell(verdict.difference, lambda value: "+" * (value > 0) + column.style(value))
    return _TextRow(
        verdict.claim.words,
        [
            _TextCell(column.title),
            _TextCell(difference.value),
            _TextCell(difference.interval),
            _TextCell(verdict.words),
        ],
    )


def tables_for(arena: ArenaStatistics, trials: int) -> list[_TextTable]:
    """The outcomes, the driving, the cost and the claims, as text in cells."""
    success = [
        _TextRow(each.row.title, _success_cells(each, trials) if each.runs else [], each.note)
        for each in arena.rows
    ]
    tables = [_TextTable("Outcomes", ["Success", "95% interval", "Worst", "Collisions", "Timeouts"], success)]
    for title, columns in ("Driving", _DRIVING | _CLEARANCE), ("Cost", _COST):
        lines = [
            _TextRow(
                each.row.title, [_cell(each.estimates.get(name), columns[name].style) for name in columns]
            )
            for each in arena.rows
            if each.runs
        ]
        tables.append(_TextTable(title, [column.title for column in columns.values()], lines))
    claims = [_verdict_line(verdict) for verdict in arena.verdicts]
    tables.append(_TextTable("Claims", ["Figure", "Q minus SARSA", "95% interval", "Verdict"], claims))
    return [table for table in tables if table.lines]


def comparison_notices(arena: ArenaStatistics, seeds: int, trials: int) -> Iterator[Notice]:
    """An arena's tables as aligned text."""
    means = f"means over {seeds} training seeds, each" if seeds > 1 else "one training seed,"
    yield Notice(f"{arena.name}: {means} tested on the same {trials:,} trials", "headline")
    for table in tables_for(arena, trials):
        rows = [
            [table.title, *table.headings],
            *([it.title, *(c.value for c in it.cells)] for it in table.lines),
        ]
        widths = [
            max(len(row[column]) for row in rows if column < len(row)) for column in range(len(rows[0]))
        ]
        heading, *lines = (
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:]), note]).rstrip()
            for row, note in zip(rows, ["", *(line.note for line in table.lines)], strict=True)
        )
        yield Notice(heading, "headline")
        yield Notice("\n".join(lines) + "\n")


def write_report(
    output: OutputFolder, arenas: list[ArenaStatistics], about: dict[str, Any]
) -> dict[str, Any]:
    """Returns the summary."""
    rows = [{"arena": arena.name, **each.as_dict()} for arena in arenas for each in arena.rows]
    runs = [
        {"arena": arena.name, "row": each.row.name, "seed": seed, **run.figures.model_dump()}
        for arena in arenas
        for each in arena.rows
        for seed, run in enumerate(each.runs)
    ]
    claims = [
        {
            "arena": arena.name,
            "claim": verdict.claim.words,
            "figure": verdict.claim.figure,
            "qlearning_minus_sarsa": verdict.difference._asdict() if verdict.difference else None,
            "verdict": verdict.words,
        }
        for arena in arenas
        for verdict in arena.verdicts
    ]
    summary = {**about, "rows": rows, "claims": claims}
    _write_records(output.path("comparison.csv"), list(rows[0]), rows)
    _write_records(output.path("comparison_seeds.csv"), ["arena", "row", "seed", *Figures.model_fields], runs)
    output.path("comparison.json").write_text(json_text(summary), encoding="utf-8")
    page = render_page(
        "comparison.html",
        about=about,
        rows=[each.row for each in arenas[0].rows],
        sections=[_section(arena, about["trials"]) for arena in arenas],
        columns=COLUMNS.values(),
        fewest_seeds=FEWEST_SEEDS,
    )
    output.path("comparison.html").write_text(page, encoding="utf-8")
    return summary


def _section(arena: ArenaStatistics, trials: int) -> dict[str, Any]:
    ran = [each for each in arena.rows if each.runs]
    routes = [
        (each, data_url(routes_picture(arena.task.arena, each.runs[each.middle_seed].routes, 3.6)))
        for each in ran
    ]
    return {
        "name": arena.name,
        "tables": tables_for(arena, trials),
        "curves": data_url(curves_picture(learners))
        if (learners := [it for it in ran if it.row.recipe])
        else None,
        "routes": routes,
    }


def _write_records(path: Path, header: list[str], records: list[dict[str, Any]]) -> None:
    write_csv(path, header, ([_inert(record[name]) for name in header] for record in records))


def _inert(cell: object) -> object:
    """Text on one line, with an apostrophe before it if a spreadsheet would take it for a formula."""
    if not isinstance(cell, str):
        return cell
    text = " ".join(cell.split())
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def curves_picture(rows: list[RowStatistics]) -> Figure:
    """A panel for each row, on the same axes, with a line for each seed."""
    columns = min(len(rows), 3)
    lines = math.ceil(len(rows) / columns)
    figure = Figure((11, 0.5 + 2.5 * lines), layout="constrained")
    # The start, in which nothing has been learned yet, would take up half of a logarithmic axis.
    ends = [run.curve[-1][0] for each in rows for run in each.runs]
    limits = min(ends) / 20, max(ends) * 1.3
    for place, each in enumerate(rows):
        axes = figure.add_subplot(lines, columns, place + 1)
        for seed, run in enumerate(each.runs):
            alpha, width = (1.0, 1.6) if seed == each.middle_seed else (0.3, 0.8)
            marker = "." if len(run.curve) == 1 else ""
            axes.plot(
                *np.transpose(run.curve),
                marker=marker,
                color=_COLOURS[each.row.name],
                alpha=alpha,
                linewidth=width,
            )
        axes.set(title=each.row.title, xscale="log", xlim=limits, ylim=(-0.02, 1.02))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.tick_params("x", which="minor", bottom=False, labelbottom=False)
        axes.grid(alpha=0.3)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.supylabel("greedy success", fontsize="medium")
    figure.supxlabel("training actions", fontsize="medium")
    return figure
