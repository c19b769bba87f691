"""The comparison's tables as people read them, for the terminal and the report alike."""

from collections.abc import Callable
from typing import NamedTuple

from qnav.compare.intervals import Estimate
from qnav.compare.job import TRACED_TRIALS
from qnav.compare.standings import ArenaStandings, Standing, Verdict
from qnav.evaluate.wording import MEANS, percent


class Column(NamedTuple):
    title: str
    style: Callable[[float], str]
    meaning: str


class Cell(NamedTuple):
    value: str
    interval: str = ""


class Line(NamedTuple):
    title: str
    cells: list[Cell]
    note: str = ""  # in place of the cells


class Grid(NamedTuple):
    title: str
    headings: list[str]
    lines: list[Line]


def _millimetres(metres: float) -> str:
    return f"{1_000 * metres:.1f} mm"


def _count(number: float) -> str:
    return f"{number / 1e6:,.1f} M" if number >= 1e6 else f"{number:,.0f}"


def _seconds(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds < 10 else f"{seconds:,.0f} s"


_DRIVING = {name: Column(title, style.format, meaning) for name, (title, style, meaning) in MEANS.items()}
_CLEARANCE = {
    "mean_clearance_m": Column(
        "Mean clearance",
        _millimetres,
        f"from the body's outline to the nearest wall, along the successful routes "
        f"of the first {TRACED_TRIALS} trials",
    ),
    "least_clearance_m": Column("Least clearance", _millimetres, "the same, at each route's closest point"),
}
_COST = {
    "latency_ms": Column("Latency", "{:.2g} ms".format, "from five readings to an action"),
    "parameters": Column(
        "Parameters", "{:,.0f}".format, "a table's values, or a network's weights and biases"
    ),
    "bytes_on_disk": Column("Bytes", "{:,.0f}".format, "of the saved .npy"),
    "training_actions": Column(
        "Training actions", _count, "simulated, without those of checks and validation"
    ),
    "training_cpu_seconds": Column(
        "Training time", _seconds, "CPU time on one core, with checks and validation, without compiling"
    ),
}
COLUMNS = _DRIVING | _CLEARANCE | _COST


def _cell(estimate: Estimate | None, style: Callable[[float], str]) -> Cell:
    if estimate is None:
        return Cell("none")
    if estimate.low is None or estimate.high is None or style(estimate.low) == style(estimate.high):
        return Cell(style(estimate.mean))
    return Cell(style(estimate.mean), f"{style(estimate.low)} to {style(estimate.high)}")


def _success_cells(standing: Standing, trials: int) -> list[Cell]:
    worst = standing.seeds_by_success[0]

    def style(rate: float) -> str:
        # A mean over seeds could round to 100% though one of them had a failure.
        return percent(rate if rate == 1 else min(rate, 1 - 1 / trials), trials)

    success = _cell(standing.estimates["success_rate"], style)
    return [
        Cell(success.value),
        Cell(success.interval or ("seeds agree" if len(standing.runs) > 1 else "needs 2 seeds")),
        Cell(f"{style(standing.runs[worst].figures.success_rate)} (seed {worst})"),
        *(
            _cell(standing.estimates[name], lambda rate: percent(rate, trials))
            for name in ("collision_rate", "timeout_rate")
        ),
    ]


def _verdict_line(verdict: Verdict) -> Line:
    column = COLUMNS[verdict.claim.figure]
    difference = _cell(verdict.difference, lambda value: "+" * (value > 0) + column.style(value))
    return Line(
        verdict.claim.words,
        [Cell(column.title), Cell(difference.value), Cell(difference.interval), Cell(verdict.words)],
    )


def grids_for(arena: ArenaStandings, trials: int) -> list[Grid]:
    success = [
        Line(standing.row.title, _success_cells(standing, trials) if standing.runs else [], standing.note)
        for standing in arena.standings
    ]
    grids = [Grid("Outcomes", ["Success", "95% interval", "Worst", "Collisions", "Timeouts"], success)]
    for title, columns in ("Driving", _DRIVING | _CLEARANCE), ("Cost", _COST):
        lines = [
            Line(
                standing.row.title,
                [_cell(standing.estimates.get(name), columns[name].style) for name in columns],
            )
            for standing in arena.standings
            if standing.runs
        ]
        grids.append(Grid(title, [column.title for column in columns.values()], lines))
    claims = [_verdict_line(verdict) for verdict in arena.verdicts]
    grids.append(Grid("Claims", ["Figure", "Q minus SARSA", "95% interval", "Verdict"], claims))
    return [grid for grid in grids if grid.lines]
