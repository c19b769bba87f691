"""A camera that gives only its newest frame."""

import os
import threading
import time
from collections.abc import Iterator
from types import TracebackType
from typing import NamedTuple, Protocol, Self

import cv2
import numpy as np

from qnav.common.errors import BackendError
from qnav.vision.arrays import Picture, Size, same_size, size_of

USUAL_SIZE = (1920, 1080)
FIRST_FRAME_S = 10.0  # some cameras take seconds to wake
UNPLUGGED_S = 2.0
FROZEN_S = 5.0
_POLL_S = 0.002
_SILENT = 0  # a log level


class CameraError(BackendError):
    """The camera is missing, unplugged or in the wrong mode."""


class Frame(NamedTuple):
    """A picture from a live camera."""

    picture: Picture
    time: float  # of its arrival, in seconds


class Camera(Protocol):
    """A live camera, real or virtual."""

    def newest(self) -> Frame | None:
        """Never waits. It is the same frame again until another arrives, so judge it by its time."""


def silence_opencv() -> None:
    """Its warnings would bury the message that names the cause."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    getattr(cv2.utils, "logging", cv2).setLogLevel(_SILENT)  # it moved in 4.13


class LiveCamera:
    """Drivers queue old frames, so a thread drains them. Times are those of `time.monotonic`.

    With no `size` it asks for 1080p, and takes what the camera offers.
    """

    def __init__(self, index: int, size: Size | None = None) -> None:
        self._index, self._size = index, size
        self._frame: Frame | None = None
        self._unplugged = False
        self._closing, self._answered = threading.Event(), threading.Event()

    def __enter__(self) -> Self:
        self._reader = threading.Thread(target=self._read, args=[self._open()], daemon=True)
        self._reader.start()
        self._answered.wait(FIRST_FRAME_S)
        if problem := self._first_frame_problem():
            self._close()
            raise CameraError(problem)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._close()

    def newest(self) -> Frame | None:
        if self._unplugged:
            raise CameraError(f"Camera {self._index} has stopped sending pictures. Check its cable.")
        return self._frame

    def _open(self) -> cv2.VideoCapture:
        silence_opencv()
        capture = cv2.VideoCapture(self._index)
        if not capture.isOpened():
            raise CameraError(
                f"There is no camera {self._index}, or it is busy. Plug it in, close other programs that "
                "use it and allow camera access. A laptop's own is usually 0, and a plugged-in one 1 or 2."
            )
        width, height = self._size or USUAL_SIZE
        # USB 2 needs compression for 1080p. Some drivers want it set before the size, and some after.
        compressed = cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG")
        for setting, value in (
            compressed,
            (cv2.CAP_PROP_FRAME_WIDTH, width),
            (cv2.CAP_PROP_FRAME_HEIGHT, height),
            (cv2.CAP_PROP_FPS, 30),
            compressed,
            (cv2.CAP_PROP_AUTOFOCUS, 0),  # focusing changes the focal length
        ):
            capture.set(setting, value)
        return capture

    def _first_frame_problem(self) -> str | None:
        if self._frame is None:
            return f"Camera {self._index} opens but sends no picture. Close other programs that use it."
        size = size_of(self._frame.picture)
        if self._size and not same_size(size, self._size):
            return (
                "Camera {} gives {} x {} when asked for {} x {}. Check that it is the right camera, "
                "or run `qnav calibrate camera` at a resolution that it has."
            ).format(self._index, *size, *self._size)
        return None

    def _read(self, capture: cv2.VideoCapture) -> None:
        deadline = time.monotonic() + FIRST_FRAME_S
        try:
            while not self._closing.is_set() and time.monotonic() < deadline:
                read, picture = capture.read()
                arrived = time.monotonic()
                if not read:
                    time.sleep(10 * _POLL_S)
                    continue
                deadline = arrived + UNPLUGGED_S
                # A sensor's noise never repeats, so the same picture again is a frozen one, and stays old.
                if self._frame is None or not np.array_equal(picture[::4], self._frame.picture[::4]):
                    self._frame = Frame(picture, arrived)
                self._answered.set()
        finally:
            self._unplugged = True
            self._answered.set()
            capture.release()

    def _close(self) -> None:
        self._closing.set()
        self._reader.join(UNPLUGGED_S)  # a driver can hang in a read


def fresh_frames(camera: Camera, stop: threading.Event) -> Iterator[Frame]:
    """Each new frame of a real-time camera. Those that arrive while the caller is busy are skipped."""
    last, deadline = None, time.monotonic() + FROZEN_S
    while not stop.is_set():
        frame = camera.newest()
        if frame is not None and frame.time != last:
            yield frame
            last, deadline = frame.time, time.monotonic() + FROZEN_S
        elif time.monotonic() > deadline:
            raise CameraError(
                "The camera's picture has frozen. Uncover it, or unplug it and plug it in again."
            )
        else:
            time.sleep(_POLL_S)


def camera_number(source: str) -> int | None:
    """The live camera that a source names, if any. A folder that is called 0 can be given as ./0."""
    return int(source) if source.isdecimal() and len(source) <= 2 else None  # hundreds would choose a driver
