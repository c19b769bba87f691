"""The commands together, and what happens when one fails."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from qnav.cli.calibrate import calibrate
from qnav.cli.classic import classic
from qnav.cli.compare import compare
from qnav.cli.deploy import deploy
from qnav.cli.doctor import doctor
from qnav.cli.draw import draw
from qnav.cli.evaluate import evaluate
from qnav.cli.hardware import check, drive, emulate, flash
from qnav.cli.interrupts import abort_on_ctrl_c, guard_output
from qnav.cli.motors import motors
from qnav.cli.play import play
from qnav.cli.terminal import Terminal
from qnav.cli.track import track
from qnav.cli.train import train
from qnav.cli.world import world
from qnav.errors import QnavError

_PASS_ON = {"allow_extra_args": True, "ignore_unknown_options": True}

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
app.command()(draw)
app.command()(train)
app.command()(evaluate)
app.command()(compare)
app.command()(world)
app.command()(flash)
app.command()(check)
app.command()(drive)
app.command()(emulate)
app.add_typer(calibrate, name="calibrate")
calibrate.command()(motors)
app.command()(track)
app.command()(deploy)
app.command()(classic)
app.command()(doctor)
app.command("webots-play", hidden=True, add_help_option=False, context_settings=_PASS_ON)(play)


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
    guard_output()
    # Sweeping the libraries' objects, as they load and again at the exit, slows a short command.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    failure: Exception
    try:
        app(arguments, prog_name="qnav")
    except QnavError as error:
        failure, message = error, str(error)
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        advice = "Check the path, its permissions and the free disk space."
        failure, message = error, f"{error.strerror or error}{place}. {advice}"
    Terminal(stderr=True).say(" ".join(["Error:", message, *getattr(failure, "__notes__", ())]))
    sys.exit(1)
