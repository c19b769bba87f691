"""Finds ArUco markers, and names the cause when the wrong ones are in view."""

import functools
from collections import Counter
from typing import Any, NamedTuple

import cv2
import numpy as np

from qnav.vision.arrays import Floats, Picture, grey, shrunk, unshrunk
from qnav.vision.outlines import CELLS, measure_outlines, side_length
from qnav.vision.rig import CORNER_IDS, ROBOT_ID

SMALL_MARKER_PX = 25  # narrower ones are often missed
_DICTIONARY = cv2.aruco.DICT_4X4_50
_OTHER_DICTIONARIES = {
    "5x5": cv2.aruco.DICT_5X5_1000,
    "6x6": cv2.aruco.DICT_6X6_1000,
    "7x7": cv2.aruco.DICT_7X7_1000,
    "original ArUco": cv2.aruco.DICT_ARUCO_ORIGINAL,
    "AprilTag 36h11": cv2.aruco.DICT_APRILTAG_36h11,
    "AprilTag 25h9": cv2.aruco.DICT_APRILTAG_25h9,
    "AprilTag 16h5": cv2.aruco.DICT_APRILTAG_16h5,
    "ArUco MIP 36h12": cv2.aruco.DICT_ARUCO_MIP_36h12,
}
# The search is in a resized copy of the picture, in which markers are at least this wide.
_QUICK_SIDE_PX, _THOROUGH_SIDE_PX = 18, 30
_SURVEY_WIDTH_PX = 2_000
_BRIGHT = 160  # the grey level to which a dim picture is raised


class Marker(NamedTuple):
    """A marker in a picture."""

    id: int
    outline: Floats  # (4, 2) pixels, clockwise from the printed top left


def marker_cells(marker_id: int) -> Picture:
    """The black square, a pixel to a cell."""
    return cv2.aruco.generateImageMarker(cv2.aruco.getPredefinedDictionary(_DICTIONARY), marker_id, CELLS)


def find_markers(picture: Picture) -> list[Marker]:
    """Every marker of the dictionary, whatever its size."""
    shade = grey(picture)
    shrink = _survey_shrink(shade)
    # Halving the picture again averages out the noise of a dim room.
    found = _survey(shade, shrink) + _survey(shade, 2 * shrink)
    if not found or min(side_length(marker.outline) for marker in found) < _THOROUGH_SIDE_PX * shrink:
        found += _survey(shade, 0.5 if shrink == 1 else shrink // 2)
    return _measured(shade, found)


def find_sized(picture: Picture, ids: tuple[int, ...], side_px: float, thorough: bool) -> list[Marker]:
    """The markers with these ids that are about `side_px` across. Knowing that makes it quick."""
    shade = grey(picture)
    spare = side_px / (_THOROUGH_SIDE_PX if thorough else _QUICK_SIDE_PX)
    shrink = int(spare) or 0.5
    copy = _search_copy(shade, shrink)
    detector = _detector(_DICTIONARY, round(side_px / shrink), max(copy.shape), thorough)
    return _measured(shade, [marker for marker in _detect(copy, detector, shrink) if marker.id in ids])


def seen_once(markers: list[Marker]) -> dict[int, Floats]:
    """Outlines by id. Of an id seen twice, there is no knowing which is meant."""
    counts = Counter(marker.id for marker in markers)
    return {marker.id: marker.outline for marker in markers if counts[marker.id] == 1}


def mirrored(picture: Picture) -> str | None:
    """The words for a picture in which qnav's markers only read backwards."""
    ours = {ROBOT_ID, *CORNER_IDS}
    views = cv2.flip(grey(picture), 1), grey(picture)
    backwards, forwards = (
        len(ours & {marker.id for marker in _survey(view, _survey_shrink(view))}) for view in views
    )
    if backwards <= forwards:
        return None
    return "The picture is mirrored. Turn off mirroring in the camera's settings, and calibrate without it."


def foreign(picture: Picture) -> str | None:
    """The words for a picture that shows markers of another dictionary."""
    small = _search_copy(grey(picture), _survey_shrink(picture))
    counts = {name: len(_detect(small, _detector(code), 1)) for name, code in _OTHER_DICTIONARIES.items()}
    name = max(counts, key=counts.__getitem__)
    if not counts[name]:
        return None
    return (
        f"The picture shows {name} markers, and qnav uses the dictionary DICT_4X4_50. "
        "Use the markers from `qnav calibrate print`."
    )


def _survey_shrink(picture: Picture) -> int:
    return max(1, round(max(picture.shape) / _SURVEY_WIDTH_PX))


def _survey(shade: Picture, shrink: float) -> list[Marker]:
    return _detect(_search_copy(shade, shrink), _detector(_DICTIONARY), shrink)


def _search_copy(shade: Picture, shrink: float) -> Picture:
    """Resized, and brighter if it is dim: the detector's thresholds are in grey levels."""
    if shrink < 1:  # the detector reads cells at whole pixels, which is too coarse for a small marker
        shade = cv2.resize(shade, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_CUBIC)
    else:
        shade = shrunk(shade, int(shrink))
    brightest = cv2.minMaxLoc(shade)[1]
    return (
        shade
        if brightest >= _BRIGHT
        else cv2.convertScaleAbs(shade, alpha=_BRIGHT / max(brightest, _BRIGHT / 4))
    )


@functools.lru_cache(maxsize=64)
def _detector(dictionary: int, side_px: int | None = None, picture_px: int = 0, thorough: bool = True) -> Any:
    settings = cv2.aruco.DetectorParameters()
    settings.perspectiveRemovePixelPerCell = 8  # the defaults misread small and blurred markers
    settings.perspectiveRemoveIgnoredMarginPerCell = 0.25
    if dictionary != _DICTIONARY:
        settings.errorCorrectionRate = 0  # or the small dictionaries read markers into anything
    if side_px:
        # As shares of the picture's longer side.
        settings.minMarkerPerimeterRate = 2 * side_px / picture_px
        settings.maxMarkerPerimeterRate = 8 * side_px / picture_px
        window = max(5, side_px // 3) | 1
        settings.adaptiveThreshWinSizeMin = window
        settings.adaptiveThreshWinSizeStep = 2 * window
        settings.adaptiveThreshWinSizeMax = 3 * window if thorough else window
        settings.polygonalApproxAccuracyRate = 0.05  # blur rounds the corners
    return cv2.aruco.ArucoDetector(cv2.aruco.getPredefinedDictionary(dictionary), settings)


def _detect(small: Picture, detector: Any, shrink: float) -> list[Marker]:
    """Outlines are in the pixels of the picture that `small` was made from."""
    outlines, ids, _ = detector.detectMarkers(small)
    numbers = np.ravel(ids) if len(outlines) else ()  # the shape of `ids` differs between OpenCV versions
    return [
        Marker(int(number), unshrunk(outline.reshape(4, 2), shrink))
        for number, outline in zip(numbers, outlines, strict=True)
    ]


def _measured(shade: Picture, markers: list[Marker]) -> list[Marker]:
    """With exact outlines, and without those whose edges are too far hidden to give one."""
    if not markers:
        return []
    outlines, sound = measure_outlines(shade, np.array([marker.outline for marker in markers]), passes=2)
    kept: list[Marker] = []
    for marker, outline, is_sound in zip(markers, outlines, sound, strict=True):
        if is_sound and not any(_same_place(marker, other) for other in kept):
            kept.append(Marker(marker.id, outline))
    return kept


def _same_place(one: Marker, other: Marker) -> bool:
    apart = np.linalg.norm((one.outline - other.outline).mean(axis=0))
    return bool(apart < side_length(one.outline) / 2)
