"""`qnav track`."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qnav.cli import camera_options as options
from qnav.cli import interrupts, terminal
from qnav.cli.options import DEFAULT_RIG
from qnav.errors import QnavError

if TYPE_CHECKING:
    from qnav.vision.pose_log import PoseLog
    from qnav.vision.sighting import Sighting


def track(
    source: Annotated[str, options.SOURCE],
    rig: Annotated[Path, typer.Option(metavar="FILE", help="From `qnav calibrate arena`.")] = DEFAULT_RIG,
    out: options.OutFileOption = Path("poses.csv"),
    seconds: Annotated[
        float | None, typer.Option(min=0, help="How long to track a live camera. [default: until Ctrl-C]")
    ] = None,
) -> None:
    """Write the robot's pose in each frame to a CSV file."""
    from qnav.files import write_csv
    from qnav.vision.camera import LiveCamera
    from qnav.vision.pose_log import COLUMNS, LIVE_COLUMNS, PoseLog
    from qnav.vision.recording import Recording
    from qnav.vision.rig import Rig

    audience, loaded, number = terminal.Terminal(), Rig.load(rig), options.camera_number(source)
    with terminal.results_beside(out, audience) as results, ExitStack() as stack:
        if number is None:
            if seconds is not None:
                raise QnavError("--seconds is for a live camera. Leave it out to track the whole recording.")
            recording, show = Recording(source), stack.enter_context(audience.progress("Tracking"))
            log: PoseLog = PoseLog(
                loaded, lambda _: show(recording.share(log.frames), f"{log.found:,} poses")
            )
            columns, rows = list(COLUMNS), log.recorded(recording)
        else:
            camera = stack.enter_context(LiveCamera(number, loaded.lens.image_size))
            audience.say(f"Tracking with camera {number}. Ctrl-C stops it and keeps the poses.")
            log = PoseLog(loaded, _live_teller(audience))
            columns, rows = list(LIVE_COLUMNS), log.live(camera, math.inf if seconds is None else seconds)
        interrupts.finish_on_ctrl_c(log.stop)
        write_csv(results.path(out.name), columns, rows)
    _tell(log, out, audience)
    if log.failure:
        raise QnavError(log.failure)
    if log.stop.is_set() and number is None:  # for a live camera, Ctrl-C is the usual way to end
        raise typer.Exit(interrupts.INTERRUPTED)


def _live_teller(audience: terminal.Audience) -> Callable[["Sighting"], None]:
    """A line each second."""
    told, frames = -math.inf, 0

    def tell(sighting: "Sighting") -> None:
        nonlocal told, frames
        frames += 1
        if sighting.time - told < 1:
            return
        pace = f"{1000 * (time.monotonic() - sighting.time):.0f} ms old"
        if math.isfinite(told):
            pace += f", {frames / (sighting.time - told):.0f} frames a second"
        if sighting.problem:
            audience.say(sighting.problem.words)
        elif sighting.pose:
            x, y, heading = sighting.pose
            audience.say(f"x {x:+.4f} m, y {y:+.4f} m, heading {heading:+.3f} rad; {pace}")
        told, frames = sighting.time, 0

    return tell


def _tell(log: "PoseLog", out: Path, audience: terminal.Audience) -> None:
    early = " (stopped early)" if log.stop.is_set() else ""
    audience.say(f"Found the robot in {log.found:,} of {log.frames:,} frames{early}: {out}", "bold")
    complaints = terminal.Terminal(stderr=True)
    for kind, count in log.misses.most_common():
        name, words = log.first_misses[kind]
        complaints.say(f"No pose in {count:,}, first in {name}: {words}")
    for note in log.notes:
        complaints.say(note)
