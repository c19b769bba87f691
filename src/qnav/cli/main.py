"""The commands together, and what happens when one fails."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from qnav.cli.commands import SeveralValues, command_for
from qnav.cli.doctor import doctor
from qnav.cli.hardware import check, drive, emulate, flash
from qnav.cli.play import play
from qnav.cli.terminal import INTERRUPTED, Terminal, abort_on_ctrl_c, guard_output
from qnav.common.errors import QnavError, TrialStoppedError
from qnav.runs import settings

_PASS_ON = {"allow_extra_args": True, "ignore_unknown_options": True}

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
calibrate = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Set up the camera and the motors.")
app.command("draw")(command_for(settings.DrawSettings, "draw:draw"))
app.command("import")(command_for(settings.ImportSettings, "import_map:import_map", has_summary=True))
app.command("map")(command_for(settings.MapSettings, "map_floor:map_floor", has_summary=True))
app.command("train")(command_for(settings.TrainSettings, "train:train"))
app.command("evaluate")(command_for(settings.EvaluateSettings, "evaluate:evaluate", has_summary=True))
app.command("go", cls=SeveralValues)(command_for(settings.GoSettings, "go:go", has_summary=True))
app.command("compare")(command_for(settings.CompareSettings, "compare.run:compare", has_summary=True))
app.command("world")(command_for(settings.WorldSettings, "webots:write_world"))
for command in flash, check, drive, emulate:
    app.command()(command)
app.add_typer(calibrate, name="calibrate")
calibrate.command("print")(command_for(settings.PrintSettings, "calibrate_camera:print_markers"))
calibrate.command("camera")(command_for(settings.LensSettings, "calibrate_camera:measure_lens"))
calibrate.command("arena")(command_for(settings.RigSettings, "calibrate_camera:measure_rig"))
calibrate.command("motors")(command_for(settings.MotorSettings, "calibrate_motors:calibrate_motors"))
app.command("track")(command_for(settings.TrackSettings, "track:track"))
app.command("deploy")(command_for(settings.DeploySettings, "deploy:deploy", has_summary=True))
app.command("classic")(command_for(settings.ClassicRunSettings, "classic:run_classic", has_summary=True))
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
    """Run a command. A failure ends in one short message and a status that is not zero."""
    abort_on_ctrl_c()
    guard_output()
    # Sweeping the libraries' objects, as they load and again at the exit, slows a short command.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    failure: Exception
    try:
        app(arguments, prog_name="qnav")
    except TrialStoppedError:
        Terminal(stderr=True).say("Stopped before any result.")
        sys.exit(INTERRUPTED)
    except QnavError as error:
        failure, message = error, str(error)
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        advice = "Check the path, its permissions and the free disk space."
        failure, message = error, f"{error.strerror or error}{place}. {advice}"
    Terminal(stderr=True).say(" ".join(["Error:", message, *getattr(failure, "__notes__", ())]))
    sys.exit(1)
