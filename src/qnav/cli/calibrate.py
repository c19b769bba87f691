"""`qnav calibrate print`, `camera` and `arena`."""

import enum
import math
import re
import shlex
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qnav.cli import camera_options as options
from qnav.cli import terminal
from qnav.cli.options import DEFAULT_LENS, DEFAULT_RIG, VirtualOption, VirtualSeedOption, a_file
from qnav.errors import QnavError
from qnav.files import Results, printable
from qnav.shipped import DEFAULT_ARENA

if TYPE_CHECKING:
    from qnav.task.arena import Arena
    from qnav.vision.arrays import Picture, Size
    from qnav.vision.layout import Layout
    from qnav.vision.lens import Lens
    from qnav.vision.lens_fit import LensFit
    from qnav.vision.recording import Shot
    from qnav.vision.survey import Survey

calibrate = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Set up the camera and the motors.")

_WARM_UP_S = 1.0  # for a live camera's exposure to settle
_VIRTUAL_RADIUS = 0.07  # of the robot in a virtual picture

_SourceArgument = Annotated[str | None, options.SOURCE]


def _file_option(name: Path, is_out: bool = True) -> object:
    check = a_file if is_out else None
    return typer.Option(metavar="FILE", callback=check, help=f"[default: {name}, or virtual-{name}]")


class Paper(enum.StrEnum):
    a4 = "a4"
    letter = "letter"


@calibrate.command("print")
def print_sheets(
    arena: options.ArenaOption = DEFAULT_ARENA,
    paper: Annotated[Paper, typer.Option(case_sensitive=False, help="The size of the sheets.")] = Paper.a4,
    marker_size: options.MarkerSizeOption = None,
    corner_offset: options.CornerOffsetOption = None,
    corner_height: options.CornerHeightOption = None,
    robot_marker_size: options.RobotMarkerSizeOption = None,
    robot_marker_height: options.RobotMarkerHeightOption = None,
    out: options.OutFileOption = Path("markers.pdf"),
) -> None:
    """Make a true-size PDF of the markers, the chessboard and where they go."""
    from qnav.task.arena import load_arena
    from qnav.vision.layout import Layout
    from qnav.vision.printout import too_small, write_printout

    audience, loaded = terminal.Terminal(), load_arena(arena)
    sizes = {
        "marker_size": marker_size,
        "corner_offset": corner_offset,
        "corner_height": corner_height,
        "robot_marker_size": robot_marker_size,
        "robot_marker_height": robot_marker_height,
    }
    layout = Layout.for_arena(loaded, **sizes)
    given = [f"--{name.replace('_', '-')} {metres:g}" for name, metres in sizes.items() if metres is not None]
    same_options = " ".join([f"--arena {shlex.quote(printable(arena))}", *given])
    with terminal.results_beside(out, audience) as results:
        pages = write_printout(results.path(out.name), loaded, layout, paper.value, same_options)
    audience.say(f"{pages} {paper.value.capitalize()} pages for {loaded.label}: {out}", "bold")
    audience.say("Print them at 100% on matt paper, check the ruler, and follow the first page.")
    if words := too_small(layout):
        audience.say(words)


@calibrate.command()
def camera(
    source: _SourceArgument = None,
    out: Annotated[Path | None, _file_option(DEFAULT_LENS)] = None,
    size: Annotated[
        str | None,
        typer.Option(metavar="WxH", help="A live camera's resolution. [default: 1920x1080, or its nearest]"),
    ] = None,
    view: Annotated[bool, typer.Option(help="Show a live camera's picture in a window.")] = True,
    virtual: VirtualOption = False,
    seed: VirtualSeedOption = 0,
) -> None:
    """Measure the lens from views of the chessboard."""
    from qnav.vision.lens_fit import calibrate_lens

    audience, out = terminal.Terminal(), out or _usual_file(DEFAULT_LENS, virtual)
    _check_source(source, virtual)
    if source is None:
        from qnav.task.arena import load_arena
        from qnav.virtual.scene import Scene

        fit = Scene(load_arena(DEFAULT_ARENA), _VIRTUAL_RADIUS, seed).calibrated_lens()
    elif (number := options.camera_number(source)) is not None:
        from qnav.cli.live_board import calibrate_live

        Results(out.parent).made()  # or the views would be taken in vain
        fit = calibrate_live(number, _resolution(size), view, out, audience)
    elif size:
        raise QnavError("--size is for a live camera. Leave it out: a recording has its own.")
    else:
        with audience.progress("Finding the board") as show:
            fit = calibrate_lens(_board_shots(source, show))
    with terminal.results_beside(out, audience) as results:
        fit.lens.write(results.path(out.name))
    _tell_lens(fit, out, audience)


@calibrate.command()
def arena(
    source: _SourceArgument = None,
    camera: Annotated[Path | None, _file_option(DEFAULT_LENS, is_out=False)] = None,
    arena: options.ArenaOption = DEFAULT_ARENA,
    marker_size: options.MarkerSizeOption = None,
    corner_offset: options.CornerOffsetOption = None,
    corner_height: options.CornerHeightOption = None,
    robot_marker_size: options.RobotMarkerSizeOption = None,
    robot_marker_height: options.RobotMarkerHeightOption = None,
    out: Annotated[Path | None, _file_option(DEFAULT_RIG)] = None,
    virtual: VirtualOption = False,
) -> None:
    """Find where the camera hangs, from the corner markers."""
    from qnav.task.arena import load_arena
    from qnav.vision.layout import Layout
    from qnav.vision.lens import Lens
    from qnav.vision.overlay import draw_arena, draw_markers
    from qnav.vision.recording import OVERLAY_SUFFIX, write_picture
    from qnav.vision.survey import SurveyError, calibrate_arena

    _check_source(source, virtual)
    audience, out = terminal.Terminal(), out or _usual_file(DEFAULT_RIG, virtual)
    lens, loaded = Lens.load(camera or _usual_file(DEFAULT_LENS, virtual)), load_arena(arena)
    layout = Layout.for_arena(
        loaded, marker_size, corner_offset, corner_height, robot_marker_size, robot_marker_height
    )
    try:
        with ExitStack() as stack:
            pictures = (
                _virtual_pictures(lens, loaded, layout)
                if source is None
                else _arena_pictures(source, lens.image_size, stack)
            )
            survey = calibrate_arena(pictures, lens, layout)
    except SurveyError as error:
        refused = out.with_name(f"{out.stem}-refused{OVERLAY_SUFFIX}")
        with terminal.results_beside(out, audience) as results:
            write_picture(results.path(refused.name), draw_markers(error.picture))
        raise QnavError(f"{error}\nWhat the camera saw: {refused}") from None
    overlay = out.with_suffix(OVERLAY_SUFFIX)
    with terminal.results_beside(out, audience) as results:
        survey.rig.write(results.path(out.name))
        drawn = draw_markers(survey.picture, over=draw_arena(survey.picture, survey.rig, loaded))
        write_picture(results.path(overlay.name), drawn)
    _tell_survey(survey, out, overlay, audience)


def _usual_file(name: Path, virtual: bool) -> Path:
    return Path(f"virtual-{name}") if virtual else name


def _check_source(source: str | None, virtual: bool) -> None:
    if virtual != (source is None):
        raise QnavError("Give either a camera's number, a video or pictures, or else --virtual.")


def _virtual_pictures(lens: "Lens", arena: "Arena", layout: "Layout") -> Iterator["Picture"]:
    from qnav.virtual.scene import Scene

    if lens.virtual_seed is None:
        raise QnavError("That lens is a real camera's. Run `qnav calibrate camera --virtual` first.")
    return Scene(arena, _VIRTUAL_RADIUS, lens.virtual_seed, layout).pictures((*arena.start.center, 0.0))


def _resolution(text: str | None) -> "Size | None":
    if text is None:
        return None
    if match := re.fullmatch(r"(\d{2,5})\s*x\s*(\d{2,5})", text.strip().lower()):
        return int(match[1]), int(match[2])
    raise QnavError(f"--size takes a width and a height in pixels, as in 1280x720, not '{text}'.")


def _board_shots(source: str, show: terminal.ShowProgress) -> Iterator["Shot"]:
    from qnav.vision.lens_fit import MAX_PICTURES
    from qnav.vision.recording import Recording

    recording = Recording(source)
    for done, shot in enumerate(recording.shots(most=MAX_PICTURES)):
        show(recording.share(done * recording.stride(MAX_PICTURES)), "")
        yield shot


def _arena_pictures(source: str, size: "Size", stack: ExitStack) -> Iterator["Picture"]:
    from qnav.vision.camera import LiveCamera, fresh_frames
    from qnav.vision.recording import Recording

    if (number := options.camera_number(source)) is None:
        return (shot.picture for shot in Recording(source).shots(colour=True) if shot.picture is not None)
    frames = fresh_frames(stack.enter_context(LiveCamera(number, size)), threading.Event())
    settled = next(frames).time + _WARM_UP_S
    return (frame.picture for frame in frames if frame.time >= settled)


def _tell_lens(fit: "LensFit", out: Path, audience: terminal.Audience) -> None:
    from qnav.vision.lens_fit import dropped_lines

    for line in dropped_lines(fit.dropped):
        audience.say(line)
    if fit.bent_board:
        audience.say("The board is bowed, which has been allowed for. Gluing it flat is better still.")
    (width, height), ((fx, _, _), (_, fy, _), _) = fit.lens.image_size, fit.lens.camera_matrix
    audience.say(f"Calibrated at {width} x {height} from {len(fit.views)} views: {out}", "bold")
    audience.say(
        f"Focal lengths {fx:.1f} and {fy:.1f} px, error {fit.lens.rms_px:.2f} px, "
        f"{fit.coverage:.0%} of the picture covered."
    )
    audience.say("Next, hang the camera without touching its focus, and run `qnav calibrate arena`.")


def _tell_survey(survey: "Survey", out: Path, overlay: Path, audience: terminal.Audience) -> None:
    rig, layout = survey.rig, survey.rig.layout
    height, tilt = rig.position[2], math.degrees(rig.tilt)
    audience.say(
        f"The camera is {height:.2f} m above {layout.arena}, tilted {tilt:.0f} degrees: {out}", "bold"
    )
    audience.say(
        f"The corner markers fit to {1000 * survey.misfit:.1f} mm. They are taken to be "
        f"{layout.corner_height:g} m above the floor, and the robot's {layout.robot_marker_height:g} m."
    )
    for note in survey.notes:
        audience.say(f"Warning: {note}")
    audience.say(f"Check that the drawn walls lie on the real ones in {overlay}")
