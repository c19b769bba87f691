"""report.html: one page that needs no other file and no network."""

import base64
import io
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from qnav.evaluate.pictures import failures_picture, policy_picture, routes_picture
from qnav.evaluate.runner import Trial
from qnav.evaluate.wording import metric_lines
from qnav.task.metrics import Rows
from qnav.task.table import Table
from qnav.task.task import Task


def data_url(figure: Figure) -> str:
    png = io.BytesIO()
    figure.savefig(png, dpi=110, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()


def render_page(template: str, **values: Any) -> str:
    """`template` is a path in the package. Every value is escaped, so users' names stay text."""
    templates = Environment(loader=PackageLoader("qnav", ""), autoescape=True, undefined=StrictUndefined)
    return templates.get_template(template).render(**values)


def report_page(
    task: Task, table: Table | None, summary: dict[str, Any], traced: dict[int, Trial], failures: Rows
) -> str:
    trials = list(traced.values())
    # Failures picked out from later trials would make the routes look worse than they are.
    unpicked = [trial for place, (number, trial) in enumerate(traced.items()) if place == number]
    return render_page(
        "evaluate/report.html",
        task=task,
        table=table,
        summary=summary,
        lines=metric_lines(summary),
        predicted={line.name: line for line in metric_lines(summary["predicted"])}
        if "predicted" in summary
        else {},
        route_count=len(unpicked),
        routes=data_url(routes_picture(task.arena, [trial.route() for trial in unpicked])),
        failure_count=len(failures),
        failures=data_url(failures_picture(task.arena, failures, trials)) if len(failures) else None,
        policy=data_url(policy_picture(table, trials)) if table else None,
    )
