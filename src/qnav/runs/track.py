"""`qnav track`: the robot's pose in each frame of a recording or a live camera, as rows of a CSV file."""

import math
import time
from collections.abc import Callable
from contextlib import nullcontext

from qnav.common.errors import QnavError
from qnav.common.events import Listener, Notice, Progress, ignore
from qnav.common.files import output_file, write_csv
from qnav.common.signals import stoppable
from qnav.runs.output import RunResult, writing
from qnav.runs.settings import TrackSettings
from qnav.vision.camera import LiveCamera, camera_number
from qnav.vision.detection import Detection
from qnav.vision.pose_log import COLUMNS, LIVE_COLUMNS, PoseLog
from qnav.vision.recording import Recording
from qnav.vision.rig import Rig


def track(settings: TrackSettings, emit: Listener = ignore) -> RunResult:
    """For a live camera, Ctrl-C is the usual way to end, and does not count as an interruption."""
    out, rig, number = output_file(settings.out), Rig.load(settings.rig), camera_number(settings.source)
    seconds = math.inf if settings.seconds is None else settings.seconds
    if number is None and settings.seconds is not None:
        raise QnavError("--seconds is for a live camera. Leave it out to track the whole recording.")
    if not seconds >= 0:
        raise QnavError(f"--seconds must be 0 or more, not {seconds:g}.")
    with (
        nullcontext(Recording(settings.source))
        if number is None
        else LiveCamera(number, rig.lens.image_size) as source,
        stoppable(emit) as stop,
        writing(out, emit) as path,
    ):
        if isinstance(source, Recording):
            log: PoseLog = PoseLog(
                rig,
                lambda _: emit(Progress("Tracking", source.share(log.frames), f"{log.found:,} poses")),
                stop,
            )
            write_csv(path, COLUMNS, log.recorded(source))
        else:
            emit(Notice(f"Tracking with camera {number}. Ctrl-C stops it and keeps the poses."))
            log = PoseLog(rig, _line_each_second(emit), stop)
            write_csv(path, LIVE_COLUMNS, log.live(source, seconds))
    early = " (stopped early)" if stop.is_set() else ""
    emit(Notice(f"Found the robot in {log.found:,} of {log.frames:,} frames{early}: {out}", "headline"))
    for kind, count in log.misses.most_common():
        emit(Notice("No pose in {:,}, first in {}: {}".format(count, *log.first_misses[kind]), "aside"))
    for note in log.notes:
        emit(Notice(note, "aside"))
    failure = QnavError(log.failure) if log.failure else None
    return RunResult(path=out, interrupted=stop.is_set() and number is None, failure=failure)


def _line_each_second(emit: Listener) -> Callable[[Detection], None]:
    told, frames = -math.inf, 0

    def tell(detection: Detection) -> None:
        nonlocal told, frames
        frames += 1
        if detection.time - told < 1:
            return
        pace = f"{1000 * (time.monotonic() - detection.time):.0f} ms old"
        if math.isfinite(told):
            pace += f", {frames / (detection.time - told):.0f} frames a second"
        if detection.problem:
            emit(Notice(detection.problem.words))
        elif detection.pose:
            x, y, heading = detection.pose
            emit(Notice(f"x {x:+.4f} m, y {y:+.4f} m, heading {heading:+.3f} rad; {pace}"))
        told, frames = detection.time, 0

    return tell
