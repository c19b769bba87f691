"""Reads the pictures of a folder, a video or a single file, one at a time."""

import itertools
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from qnav.errors import QnavError
from qnav.files import user_path
from qnav.threads import in_order
from qnav.vision.arrays import Picture
from qnav.vision.camera import silence_opencv

OVERLAY_SUFFIX = ".overlay.png"  # qnav's own drawings, which are no frames
MAX_PICTURE_BYTES = 200_000_000
_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
_USUAL_FPS = 30.0
_READERS = 3


class Shot(NamedTuple):
    name: str
    picture: Picture | None  # None for a file that cannot be read, which keeps its place in the order
    time: float = 0.0  # seconds


class Recording:
    def __init__(self, source: str | Path) -> None:
        silence_opencv()
        self.path = user_path(source)
        if not self.path.exists():
            raise QnavError(
                f"'{source}' does not exist. Give a camera's number, a video, a picture or a folder."
            )
        self._files = _pictures_in(self.path) if self.path.is_dir() else []
        if self.path.is_file() and self.path.suffix.lower() in _SUFFIXES:
            self._files = [self.path]
        self.count = len(self._files) or self._count_packets()

    @property
    def is_video(self) -> bool:
        return not self._files

    def share(self, frames: int) -> float:
        return min(frames / self.count, 1.0) if self.count else 0.0

    def stride(self, most: int) -> int:
        return max(1, math.ceil(self.count / most))

    def shots(self, colour: bool = False, most: int | None = None) -> Iterator[Shot]:
        """In order, and evenly thinned to `most`. Files decode quicker in grey; videos are in colour."""
        stride = self.stride(most) if most else 1
        return self._video_shots(stride) if self.is_video else self._file_shots(stride, colour)

    def _file_shots(self, stride: int, colour: bool) -> Iterator[Shot]:
        def read(index: int) -> Shot:
            file = self._files[index]
            return Shot(file.name, read_picture(file, colour), index / _USUAL_FPS)

        # Decoding takes longer than tracking, so it runs ahead on other cores.
        return in_order(read, range(0, self.count, stride), _READERS)

    def _video_shots(self, stride: int) -> Iterator[Shot]:
        video, index = self._open_video(), 0
        fps = video.get(cv2.CAP_PROP_FPS)
        fps = fps if 0 < fps < 1_000 else _USUAL_FPS
        try:
            for attempt in itertools.count():
                if video.grab():
                    # Failures are damaged frames only if a good one follows. Otherwise they are the end.
                    for number in range(index, attempt + 1):
                        if number % stride == 0:
                            picture = video.retrieve()[1] if number == attempt else None
                            yield Shot(f"frame {number}", picture, number / fps)
                    index = attempt + 1
                elif attempt >= self.count:
                    break
        finally:
            video.release()
        if not index:
            raise self._unreadable()

    def _count_packets(self) -> int:
        """About one for each frame, whatever the header claims. It is quick, since nothing is decoded."""
        video = self._open_video(cv2.CAP_PROP_FORMAT, -1)
        count = sum(iter(video.grab, False))
        video.release()
        return count

    def _open_video(self, *settings: int) -> cv2.VideoCapture:
        # An absolute path is never taken for an address. As text, a name that is not UTF-8 crashes OpenCV.
        name: Any = os.fsencode(self.path.absolute())
        video = cv2.VideoCapture(name, cv2.CAP_FFMPEG, settings)
        if not video.isOpened():
            raise self._unreadable()
        video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)
        return video

    def _unreadable(self) -> QnavError:
        return QnavError(
            f"'{self.path}' is not a picture or a video that can be read. It may be damaged or cut short. "
            "Use JPEG or PNG pictures, or an MP4 or AVI video."
        )


def read_picture(path: Path, colour: bool = False) -> Picture | None:
    """As the sensor took it: turning it by its EXIF tag would change the lens's axes."""
    mode = (cv2.IMREAD_COLOR if colour else cv2.IMREAD_GRAYSCALE) | cv2.IMREAD_IGNORE_ORIENTATION
    try:
        if path.stat().st_size > MAX_PICTURE_BYTES:
            return None
        return cv2.imdecode(np.fromfile(path, np.uint8), mode)  # imread fails on Windows' non-ASCII paths
    except (OSError, cv2.error):
        return None


def write_picture(path: Path, picture: Picture) -> None:
    path.write_bytes(cv2.imencode(path.suffix, picture)[1].tobytes())


def _pictures_in(folder: Path) -> list[Path]:
    files = [
        path
        for path in folder.iterdir()
        if path.suffix.lower() in _SUFFIXES
        and not path.name.startswith(".")
        and not path.name.endswith(OVERLAY_SUFFIX)
        and path.is_file()
    ]
    if not files:
        raise QnavError(
            f"There are no JPEG, PNG, BMP, TIFF or WebP pictures in '{folder}'. "
            "Name the folder that holds them, or a video file. Save HEIC photographs as JPEG."
        )
    return sorted(files, key=_natural_order)


def _natural_order(path: Path) -> tuple[list[int | str], str]:
    """frame10 comes after frame9."""
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name
