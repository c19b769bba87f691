"""The commands together, and what happens when one fails."""

import sys
from typing import Annotated

import typer

from qnav.cli.evaluate import evaluate
from qnav.cli.terminal import abort_on_ctrl_c, errors
from qnav.cli.train import train
from qnav.errors import QnavError

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
app.command()(train)
app.command()(evaluate)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"qnav {version('qnav')}")
        raise typer.Exit


@app.callback()
def _qnav(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Teach a two-wheel robot to drive round walls with a Q-table."""


def main(arguments: list[str] | None = None) -> None:
    abort_on_ctrl_c()
    try:
        app(arguments, prog_name="qnav")
    except QnavError as error:
        message = str(error)
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        message = (
            f"{error.strerror or error}{place}. Check the path, its permissions and the free disk space."
        )
    errors().print(f"Error: {message}")
    sys.exit(1)
