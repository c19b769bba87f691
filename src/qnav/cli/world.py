"""`qnav world`."""

from pathlib import Path
from typing import Annotated

import typer

from qnav.cli import options, terminal

UNSUITED = "The table was not trained for this arena and robot, so it may drive badly."


def world(
    arena: options.ArenaArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for the project.")],
    robot: options.RobotOption = None,
    table: Annotated[
        str | None,
        typer.Option(help="The table for Play to drive with. [default: a shipped one, or it trains one]"),
    ] = None,
) -> None:
    """Write a Webots project for an arena and a robot."""
    from qnav.task.table import Table
    from qnav.task.task import Task
    from qnav.webots.world import write_project

    task, audience = Task.load(arena, robot), terminal.Terminal()
    loaded = Table.load(table) if table else None
    if loaded and not loaded.suits(task):
        audience.say(UNSUITED)
    with terminal.results_for(out, task.arena.label, "world", audience) as results, results:
        path = write_project(task, results)
        if loaded:
            loaded.write(results, f"worlds/{path.stem}")
        else:  # Play would drive with a table given earlier
            results.outdates(f"worlds/{path.stem}.npy")
            results.outdates(f"worlds/{path.stem}.json")
    audience.say(f"Open {path} in Webots, and press Play.")
