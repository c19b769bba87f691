"""The live part of `qnav calibrate camera`: the window, the advice and the saved views."""

import threading
from contextlib import ExitStack
from pathlib import Path

from qnav.cli import interrupts, terminal
from qnav.files import Results, new_folder
from qnav.vision.arrays import Size
from qnav.vision.camera import LiveCamera, fresh_frames
from qnav.vision.coach import Coach
from qnav.vision.lens_fit import LensFit, fit_lens
from qnav.vision.preview import open_preview, preview_size


def calibrate_live(
    number: int, size: Size | None, view: bool, out: Path, audience: terminal.Audience
) -> LensFit:
    """Take views until they are good enough, or until the user stops it."""
    coach, stop, told = Coach(), threading.Event(), ""
    with ExitStack() as stack:
        camera = stack.enter_context(LiveCamera(number, size))
        window = open_preview(stack, "qnav calibrate camera", audience.say) if view else None
        stack.callback(_save_views, coach, out, audience)
        interrupts.finish_on_ctrl_c(stop)
        for frame in fresh_frames(camera, stop):
            coach.offer(frame)
            if coach.finished:
                break
            words = f"Views taken: {len(coach.views)}. {coach.advice}"
            if words != told:
                audience.say(told := words)
            if window:
                window.show(
                    coach.annotated(preview_size(frame.picture)), f"{words}\nOrange is still bare. Q stops."
                )
                if window.dismissed():
                    break
    return coach.fit or fit_lens(coach.views)


def _save_views(coach: Coach, out: Path, audience: terminal.Audience) -> None:
    """However it ends, the views can be used again as a folder."""
    if coach.photographs:
        with Results(new_folder(out.parent, f"{out.stem}-views")) as results:
            for name, jpeg in coach.photographs.items():
                results.path(name).write_bytes(jpeg)
        audience.say(f"The views are in {results.folder}")
