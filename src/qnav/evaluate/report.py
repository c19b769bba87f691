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


def _data_url(figure: Figure) -> str:
    png = io.BytesIO()
    figure.savefig(png, dpi=110, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()


def report_page(
    task: Task, table: Table, summary: dict[str, Any], traced: dict[int, Trial], failures: Rows
) -> str:
    trials = list(traced.values())
    # Failures picked out from later trials would make the routes look worse than they are.
    unpicked = [trial for place, (number, trial) in enumerate(traced.items()) if place == number]
    templates = Environment(
        loader=PackageLoader("qnav.evaluate", ""), autoescape=True, undefined=StrictUndefined
    )
    return templates.get_template("report.html").render(
        task=task,
        table=table,
        summary=summary,
        lines=metric_lines(summary),
        predicted={line.name: line for line in metric_lines(summary["predicted"])}
        if "predicted" in summary
        else {},
        route_count=len(unpicked),
        routes=_data_url(routes_picture(task.arena, unpicked)),
        failure_count=len(failures),
        failures=_data_url(failures_picture(task.arena, failures, trials)) if len(failures) else None,
        policy=_data_url(policy_picture(table, trials)),
    )
