"""The comparison's files: two CSV files, a summary, and one page that needs no network."""

from pathlib import Path
from typing import Any

from qnav.compare.job import Figures
from qnav.compare.pictures import curves_picture
from qnav.compare.standings import FEWEST_SEEDS, ArenaStandings
from qnav.compare.wording import COLUMNS, grids_for
from qnav.evaluate.pictures import routes_picture
from qnav.evaluate.report import data_url, render_page
from qnav.files import Results, json_text, write_csv


def write_report(results: Results, arenas: list[ArenaStandings], about: dict[str, Any]) -> dict[str, Any]:
    """Returns the summary."""
    rows = [{"arena": arena.name, **each.as_dict()} for arena in arenas for each in arena.standings]
    runs = [
        {"arena": arena.name, "row": standing.row.name, "seed": seed, **run.figures.model_dump()}
        for arena in arenas
        for standing in arena.standings
        for seed, run in enumerate(standing.runs)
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
    _write_records(results.path("comparison.csv"), list(rows[0]), rows)
    _write_records(
        results.path("comparison_seeds.csv"), ["arena", "row", "seed", *Figures.model_fields], runs
    )
    results.path("comparison.json").write_text(json_text(summary), encoding="utf-8")
    page = render_page(
        "compare/report.html",
        about=about,
        rows=[standing.row for standing in arenas[0].standings],
        sections=[_section(arena, about["trials"]) for arena in arenas],
        columns=COLUMNS.values(),
        fewest_seeds=FEWEST_SEEDS,
    )
    results.path("comparison.html").write_text(page, encoding="utf-8")
    return summary


def _section(arena: ArenaStandings, trials: int) -> dict[str, Any]:
    ran = [standing for standing in arena.standings if standing.runs]
    routes = [
        (
            standing,
            data_url(routes_picture(arena.task.arena, standing.runs[standing.middle_seed].routes, 3.6)),
        )
        for standing in ran
    ]
    return {
        "name": arena.name,
        "grids": grids_for(arena, trials),
        "curves": data_url(curves_picture(ran)),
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
