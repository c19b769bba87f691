"""Pictures from whatever source a user names."""

import threading
from collections.abc import Generator

from qnav.vision.arrays import Picture, Size
from qnav.vision.camera import LiveCamera, camera_number, fresh_frames
from qnav.vision.recording import Recording

_WARM_UP_S = 1.0  # for a live camera's exposure to settle


def colour_pictures(source: str, size: Size) -> Generator[Picture, None, None]:
    """Those of a recording that can be read, or those of a live camera, which is asked for this size."""
    if (number := camera_number(source)) is None:
        yield from (it.picture for it in Recording(source).frames(colour=True) if it.picture is not None)
        return
    with LiveCamera(number, size) as camera:
        frames = fresh_frames(camera, threading.Event())
        settled = next(frames).time + _WARM_UP_S
        yield from (frame.picture for frame in frames if frame.time >= settled)
