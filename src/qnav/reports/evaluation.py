"""report.html and its pictures: one page that needs no other file and no network."""

import base64
import io
from itertools import pairwise, product
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from qnav.learn.table import Table
from qnav.reports.arena import BLUE, GREEN, INK, ORANGE, PURPLE, RED, arena_figure
from qnav.reports.trial_text import filter_text, guidance_text, metric_lines
from qnav.task.arena import Arena, Goal
from qnav.task.metrics import Rows
from qnav.task.rules import ACTIONS, COLLISION, OUTCOMES, STOPPED, SUCCESS, TIMEOUT
from qnav.task.runner import Route, TrialRecord
from qnav.task.state import SHAPE, STATES
from qnav.task.task import Task

_OUTCOME_COLOURS = {SUCCESS: BLUE, COLLISION: RED, TIMEOUT: PURPLE, STOPPED: INK}
_ACTION_COLOURS = (GREEN, RED, BLUE, ORANGE)
_ACTION_MARKERS = "^v<>"
_NEARNESS = ("near", "mid", "far")
_POLICY_MARGINS = {"left": 0.115, "right": 0.995, "bottom": 0.085, "top": 0.935, "hspace": 0.14}


def data_url(figure: Figure) -> str:
    """The figure as a PNG that a page can hold within itself."""
    png = io.BytesIO()
    figure.savefig(png, dpi=110, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()


def render_page(template: str, **values: Any) -> str:
    """Every value is escaped, so users' names stay text."""
    templates = Environment(loader=PackageLoader("qnav.reports"), autoescape=True, undefined=StrictUndefined)
    return templates.get_template(template).render(**values)


def report_page(
    task: Task, table: Table | None, summary: dict[str, Any], traced: dict[int, TrialRecord], failures: Rows
) -> str:
    """The HTML. A network has no `table`, and so no picture of its policy."""
    trials = list(traced.values())
    # Failures picked out from later trials would make the routes look worse than they are.
    unpicked = [trial for place, (number, trial) in enumerate(traced.items()) if place == number]
    goals = (
        {}
        if summary["goal"] == "random"
        else {"goal": Goal(center=summary["goal"], radius=summary["goal_radius"])}
    )
    return render_page(
        "evaluation.html",
        helped=filter_text(summary),
        guidance=guidance_text(summary) if summary["guided"] else None,
        task=task,
        table=table,
        summary=summary,
        lines=metric_lines(summary),
        predicted={line.name: line for line in metric_lines(summary["predicted"])}
        if "predicted" in summary
        else {},
        route_count=len(unpicked),
        routes=data_url(routes_picture(task.arena, [trial.route() for trial in unpicked], goals=goals)),
        failure_count=len(failures),
        failures=data_url(_failures_picture(task.arena, failures, trials, goals)) if len(failures) else None,
        policy=data_url(policy_picture(table, trials)) if table else None,
    )


def _routes(routes: list[Route], alpha: float) -> LineCollection:
    colours = [_OUTCOME_COLOURS[route.outcome] for route in routes]
    return LineCollection([route.points for route in routes], colors=colours, linewidths=1.0, alpha=alpha)


def _outcome_legend(figure: Figure, outcomes: list[int]) -> None:
    handles = [
        Patch(color=_OUTCOME_COLOURS[outcome], label=OUTCOMES[outcome]) for outcome in sorted(set(outcomes))
    ]
    figure.legend(handles=handles, loc="outside upper center", ncols=4, frameon=False)


def routes_picture(
    arena: Arena, routes: list[Route], inches: float = 5.5, goals: dict[str, Goal] | None = None
) -> Figure:
    """The routes over the arena, coloured by how they ended."""
    figure, axes = arena_figure(arena, inches, goals)
    axes.add_collection(_routes(routes, 0.5 if len(routes) <= 30 else 0.25))
    _outcome_legend(figure, [route.outcome for route in routes])
    return figure


def _failures_picture(
    arena: Arena, failures: Rows, trials: list[TrialRecord], goals: dict[str, Goal]
) -> Figure:
    figure, axes = arena_figure(arena, goals=goals)
    axes.add_collection(
        _routes([trial.route() for trial in trials if trial.row["outcome"][0] != SUCCESS], 0.2)
    )
    colours = [_OUTCOME_COLOURS[outcome] for outcome in failures["outcome"].tolist()]
    axes.scatter(failures["end_x"], failures["end_y"], 30, colours, marker="x", linewidths=1.2, zorder=5)
    _outcome_legend(figure, failures["outcome"].tolist())
    return figure


def policy_picture(table: Table, trials: list[TrialRecord]) -> Figure:
    """A panel for each goal distance: the goal's direction down, and the three ranges across."""
    actions = table.values.argmax(axis=1).reshape(*SHAPE[:2], -1)
    visited = np.isin(np.arange(STATES), np.concatenate([t.trace["state"] for t in trials])).reshape(
        actions.shape
    )
    colours = np.array([to_rgb(colour) for colour in _ACTION_COLOURS])[actions]
    colours = np.where(visited[..., None], colours, 1 - 0.22 * (1 - colours))

    near, far = table.bins.goal_distance
    titles = (
        f"Goal nearer than {near:.2f} m",
        f"Goal {near:.2f} to {far:.2f} m away",
        f"Goal beyond {far:.2f} m" if far else "At any distance",
    )
    sectors = [
        f"{low:+.0f}° to {high:+.0f}°"
        for low, high in pairwise([-180, *np.degrees(table.bins.goal_heading), 180])
    ]
    distances = range(SHAPE[0]) if far else [SHAPE[0] - 1]  # a guided table may have only the last bin
    figure = Figure((11, 8.5 if far else 5))  # with this many labels, a layout engine would double the time
    margins = _POLICY_MARGINS if far else _POLICY_MARGINS | {"bottom": 0.15, "top": 0.89}
    panels = figure.subplots(len(distances), squeeze=False, gridspec_kw=margins)[:, 0]
    for distance, axes in zip(distances, panels, strict=True):
        axes.imshow(colours[distance], origin="lower", aspect="auto", interpolation="nearest")
        for action, marker in enumerate(_ACTION_MARKERS):
            rows, columns = np.nonzero(actions[distance] == action)
            axes.scatter(columns, rows, 24, "white", marker=marker, linewidths=0)
        axes.vlines([8.5, 17.5], -0.5, 7.5, color=INK, linewidth=1.2)
        axes.set_title(titles[distance], fontsize=10, loc="left")
        axes.set_yticks(range(SHAPE[1]), sectors, fontsize=8)
        axes.set_xticks([])
    panels[len(panels) // 2].set_ylabel(
        f"direction of the {'waypoint' if table.guided else 'goal'} (+ is to the left)"
    )
    panels[-1].set_xticks(range(27), ["\n".join(words) for words in product(_NEARNESS, repeat=3)], fontsize=8)
    panels[-1].set_xlabel("ranges: front (top line), left (middle line), right (bottom line)")
    handles = [Patch(color=colour, label=name) for colour, name in zip(_ACTION_COLOURS, ACTIONS, strict=True)]
    figure.legend(handles=handles, loc="upper center", ncols=4, frameon=False)
    return figure
