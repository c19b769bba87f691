"""Reads the pictures of a folder, a video or a single file, one at a time."""

import itertools
import math
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from qnav.common.errors import QnavError
from qnav.common.files import user_path
from qnav.common.threads import in_order
from qnav.vision.arrays import Picture
from qnav.vision.camera import silence_opencv

OVERLAY_SUFFIX = ".overlay.png"  # qnav's own drawings, which are no frames
FLOOR_SUFFIX = ".floor.png"  # nor is the picture that is kept with a rig
MAX_PICTURE_BYTES = 200_000_000
_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
_USUAL_FPS = 30.0
_READERS = 3
_MOST_PARTS = 100_000  # at the top level; a fragmented MP4 has two for each second or so
_MP4_BOXES = b"ftyp", b"moov", b"mdat", b"moof", b"free", b"wide"
_MATROSKA_ELEMENTS = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"  # the header, and the segment


class RecordedFrame(NamedTuple):
    """One picture of a recording."""

    name: str
    picture: Picture | None  # None for a file that cannot be read, which keeps its place in the order
    time: float = 0.0  # seconds


class Recording:
    """A folder of pictures, a video or one picture. Making one refuses a source that cannot be read."""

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

    def frames(self, colour: bool = False, most: int | None = None) -> Iterator[RecordedFrame]:
        """In order, and evenly thinned to `most`. Files decode quicker in grey; videos are in colour."""
        stride = self.stride(most) if most else 1
        return self._video_frames(stride) if self.is_video else self._file_frames(stride, colour)

    def _file_frames(self, stride: int, colour: bool) -> Iterator[RecordedFrame]:
        def read(index: int) -> RecordedFrame:
            file = self._files[index]
            return RecordedFrame(file.name, read_picture(file, colour), index / _USUAL_FPS)

        # Decoding takes longer than tracking, so it runs ahead on other cores.
        return in_order(read, range(0, self.count, stride), _READERS)

    def _video_frames(self, stride: int) -> Iterator[RecordedFrame]:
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
                            yield RecordedFrame(f"frame {number}", picture, number / fps)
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
    """In the format that the path's suffix names."""
    path.write_bytes(cv2.imencode(path.suffix, picture)[1].tobytes())


def _pictures_in(folder: Path) -> list[Path]:
    files = [
        path
        for path in folder.iterdir()
        if path.suffix.lower() in _SUFFIXES
        and not path.name.startswith(".")
        and not path.name.endswith((OVERLAY_SUFFIX, FLOOR_SUFFIX))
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


def is_cut_short(path: Path) -> bool:
    """Whether an AVI, MP4, MOV, MKV or WebM file is smaller than it declares.

    A count of frames cannot tell: a varying frame rate, a trimmed clip or a long soundtrack all upset it.
    """
    with path.open("rb") as file:
        first, end = file.read(16), 0
        part_size: Callable[[bytes], int] = (
            _avi_size if _avi_size(first) else _matroska_size if _matroska_size(first) else _mp4_size
        )
        for _ in range(_MOST_PARTS):
            file.seek(end)
            if not (size := part_size(file.read(16))):
                break
            if (end := end + size) > path.stat().st_size:
                return True
    return False


# Each gives the bytes in the top-level part that begins with `head`, or 0 if that is not known.


def _avi_size(head: bytes) -> int:
    size = int.from_bytes(head[4:8], "little")
    return 8 + size if head.startswith(b"RIFF") and 0 < size < 2**32 - 1 else 0


def _mp4_size(head: bytes) -> int:
    size = int.from_bytes(head[:4]) if head[4:8] in _MP4_BOXES else 0
    return int.from_bytes(head[8:]) if size == 1 else size


def _matroska_size(head: bytes) -> int:
    if head[:4] not in _MATROSKA_ELEMENTS or len(head) < 5:
        return 0
    length = 9 - head[4].bit_length()  # of the size, whose first set bit marks that
    unknown = 2 ** (7 * length) - 1
    size = int.from_bytes(head[4 : 4 + length]) & unknown
    return 0 if size == unknown else 4 + length + size
