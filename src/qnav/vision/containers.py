"""Tells whether a video file is cut short, from the sizes that its container declares.

The count of frames cannot tell. OpenCV often works it out from the duration, which is wrong for a varying
frame rate, a trimmed clip, or sound that outlasts the pictures.
"""

from collections.abc import Callable
from pathlib import Path

_MOST_PARTS = 100_000  # at the top level; a fragmented MP4 has two for each second or so
_MP4_BOXES = b"ftyp", b"moov", b"mdat", b"moof", b"free", b"wide"
_MATROSKA_ELEMENTS = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"  # the header, and the segment


def is_cut_short(path: Path) -> bool:
    """For AVI, MP4, MOV, MKV and WebM. False where the file declares no size."""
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
