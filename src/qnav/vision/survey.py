"""Finds where the camera hangs from the corner markers, and checks that the set-up is the one described."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from qnav.common.errors import QnavError
from qnav.task.robot import LEAST_MARGIN
from qnav.vision.arrays import Floats, Picture, grey
from qnav.vision.corner_fit import refit
from qnav.vision.lens import Lens
from qnav.vision.marker_size import MarkerSize, certain_error, measure_size
from qnav.vision.markers import SMALL_MARKER_PX, Marker, find_markers, foreign, mirrored, seen_once
from qnav.vision.outlines import side_length
from qnav.vision.rig import CORNER_IDS, CORNER_NAMES, ROBOT_ID, Layout, Rig, Viewpoint

MAX_PICTURES = 30  # in which to see every corner marker
_ENOUGH_SIGHTINGS = 5
_MOVED_PX = 1.0
_WELL_PLACED_M = 0.0015
_MAX_MISFIT, _MAX_MISFIT_M = 0.005, 0.012  # the first is a share of the distance between opposite markers
_MAX_HEIGHT_ERROR_M = 0.03  # more is likelier a wrong option than a rough measurement
_NOTE_SIZE_ERROR, _MAX_SIZE_ERROR = 0.03, 0.08
_MAX_OBLONG = 0.08  # as much as all four markers tipped the same way by about 7 degrees
_MAX_OBLONG_IF_FISHEYE = 0.025  # a fisheye read as an ordinary lens is then 5 mm out in a small arena
_View = tuple[Marker, Picture]


class SurveyError(QnavError):
    """It carries the last picture, in which the user can look for the cause."""

    def __init__(self, words: str, picture: Picture) -> None:
        super().__init__(words)
        self.picture = picture


class ArenaCalibration(NamedTuple):
    """A rig, with warnings for the user."""

    rig: Rig
    picture: Picture  # one that the rig is true of
    notes: list[str]


def calibrate_arena(pictures: Iterable[Picture], lens: Lens, layout: Layout) -> ArenaCalibration:
    """From the first few pictures that show the corner markers. The rest are not read."""
    picture, seen = _gather(pictures, lens)
    outlines = np.array([np.median([it.outline for it, _ in seen[number]], axis=0) for number in CORNER_IDS])
    # Only the centres count, so the scale is the tape measure's and not the printer's.
    rays = lens.rays(outlines).reshape(4, 4, 3)
    centres = np.cross(np.cross(rays[:, 0], rays[:, 2]), np.cross(rays[:, 1], rays[:, 3]))
    centres /= centres[:, 2:]
    try:
        _check_order(centres)
        rig = _rig(Viewpoint.solve(lens, layout.corner_centres, centres), layout, outlines)
        corners = _median_size(rig, [view for number in CORNER_IDS for view in seen[number]])
        if len(lens.dist_coeffs) == 4 and not lens.distortion_model:  # as many as a fisheye lens has
            _check_square(corners, _MAX_OBLONG_IF_FISHEYE)
        _check_places(rig.misfit, layout)
        _check_square(corners, _MAX_OBLONG)
        notes = _check_size(corners.across, layout)
        if rig.misfit > _WELL_PLACED_M:
            sizes = np.array([_median_size(rig, seen[number]).across for number in CORNER_IDS])
            viewpoint, doubt = refit(rig, layout.corner_centres, centres, sizes)
            rig = _rig(viewpoint, layout, outlines).model_copy(update={"doubt": round(doubt, 4)})
            corners = _median_size(rig, [view for number in CORNER_IDS for view in seen[number]])
            notes.append(_misplaced_words(rig))
        if ROBOT_ID in seen:
            print_scale = corners.across / layout.marker_size
            notes += _check_robot_height(rig, _median_size(rig, seen[ROBOT_ID]), print_scale)
    except QnavError as error:
        raise SurveyError(str(error), picture) from None
    if (side := side_length(outlines).min()) < SMALL_MARKER_PX:
        notes.append(f"A marker is only {side:.0f} pixels wide. Larger ones are tracked more surely.")
    if layout.robot_marker_height < layout.corner_height:
        notes.append("The robot's marker is below the corner markers. Near a wall it may be hidden.")
    return ArenaCalibration(rig, picture, notes)


def _rig(viewpoint: Viewpoint, layout: Layout, outlines: Floats) -> Rig:
    located = viewpoint.locate(outlines, layout.corner_height)
    return Rig.parse(dict(viewpoint, layout=layout, corner_outlines=located.tolist()), "Check the heights")


def _gather(pictures: Iterable[Picture], lens: Lens) -> tuple[Picture, dict[int, list[_View]]]:
    seen: dict[int, list[_View]] = {}
    last, markers, wrong_size = None, [], None
    for picture in itertools.islice(pictures, MAX_PICTURES):
        if words := lens.size_problem(picture):
            wrong_size = words
            continue
        markers = find_markers(shade := grey(picture))
        single = seen_once(markers)
        if _camera_moved(seen, single):
            if seen.keys() >= set(CORNER_IDS):
                break
            seen = {}
        last = picture
        for number, outline in single.items():
            seen.setdefault(number, []).append((Marker(number, outline), shade))
        if all(len(seen.get(number, ())) >= _ENOUGH_SIGHTINGS for number in CORNER_IDS):
            break
    if last is None:
        raise QnavError(wrong_size or "No picture could be read. Use JPEG or PNG pictures, or a video.")
    if missing := [number for number in CORNER_IDS if number not in seen]:
        raise SurveyError(_why_missing(missing, last, markers), last)
    return last, seen


def _camera_moved(seen: dict[int, list[_View]], now: dict[int, Floats]) -> bool:
    again = now.keys() & seen.keys() & set(CORNER_IDS)
    return any(
        np.linalg.norm((now[number] - seen[number][0][0].outline).mean(axis=0)) > _MOVED_PX
        for number in again
    )


def _why_missing(missing: list[int], picture: Picture, markers: list[Marker]) -> str:
    ids = [marker.id for marker in markers]
    if twice := [number for number in missing if ids.count(number) > 1]:
        return f"Corner marker {twice[0]} is seen twice. Take the spare one out of the picture."
    if len(missing) == len(CORNER_IDS) and (words := mirrored(picture) or foreign(picture)):
        return words
    names = ", ".join(f"{number} ({CORNER_NAMES[number]})" for number in missing)
    return (
        f"Corner {'markers' if missing[1:] else 'marker'} {names} {'are' if missing[1:] else 'is'} missing. "
        f"Seen: {', '.join(map(str, sorted(ids))) or 'none'}. Each must be wholly in the picture, not hidden "
        "by the rim, free of glare, and have a white margin."
    )


def _check_order(centres: Floats) -> None:
    """Seen from above, the way from each marker to the next always turns left. Pictures have y down."""
    steps = np.roll(centres, -1, axis=0) - centres
    if not (np.cross(steps, np.roll(steps, -1, axis=0))[:, 2] < 0).all():
        raise QnavError(
            "The corner markers are in the wrong order. Seen from above they run 1, 2, 3, 4 anticlockwise, "
            "from the arena's bottom left."
        )


def _spacing(layout: Layout) -> str:
    across, up, _ = layout.corner_centres[2] * 2
    return f"For {layout.arena}, marker 2 is {across:g} m from marker 1, and marker 4 is {up:g} m from it"


def _median_size(rig: Rig, views: list[_View]) -> MarkerSize:
    sizes = []
    for marker, picture in views:
        height = rig.layout.robot_marker_height if marker.id == ROBOT_ID else rig.layout.corner_height
        sizes.append(measure_size(picture, marker, rig.locate(marker.outline, height), rig))
    return MarkerSize(*np.median(sizes, axis=0).tolist())


def _check_square(corners: MarkerSize, most: float) -> None:
    """No size or height makes the markers oblong, so this comes before blaming those."""
    if (oblong := abs(corners.along / corners.across - 1)) > most:
        raise QnavError(
            f"The corner markers look {oblong:.0%} off square, so the camera's file does not fit this "
            'lens, or they do not lie flat. If the file is of a fisheye lens, add "distortion_model": '
            '"fisheye" to it. Otherwise check --arena, and run `qnav calibrate camera`.'
        )


def _check_places(misfit: float, layout: Layout) -> None:
    if not misfit <= max(_MAX_MISFIT * 2 * np.linalg.norm(layout.corner_centres[0, :2]), _MAX_MISFIT_M):
        raise QnavError(
            f"The corner markers are about {misfit * 1000:.0f} mm out of place. {_spacing(layout)}. Measure "
            "them and both diagonals, and check --arena and --camera."
        )


def _misplaced_words(rig: Rig) -> str:
    worst = CORNER_IDS[int(rig.misplacements.argmax())]
    return (
        f"Corner marker {worst} ({CORNER_NAMES[worst]}) seems {1000 * rig.misfit:.0f} mm out of place. That "
        f"is allowed for, and poses may still be {1000 * rig.pose_error:.0f} mm out. {_spacing(rig.layout)}."
    )


def _check_size(size: float, layout: Layout) -> list[str]:
    """An arena of the right shape but the wrong size shows only in the size of its markers."""
    error = abs(size / layout.marker_size - 1)
    words = f"The corner markers look {size:.3f} m wide, not {layout.marker_size:g}. {_spacing(layout)}."
    if error > _MAX_SIZE_ERROR:
        raise QnavError(f"{words} Check that, --arena, --corner-offset and --marker-size.")
    return [f"{words} If so, the print is off scale, which does no harm."] if error > _NOTE_SIZE_ERROR else []


def _check_robot_height(rig: Rig, seen: MarkerSize, print_scale: float) -> list[str]:
    """From one printer, the robot's marker looks too large or small only if a height is wrong."""
    layout, (*below, height) = rig.layout, rig.position
    ratio = seen.across / print_scale / layout.robot_marker_size
    farthest = float(np.hypot(*(np.abs(below) + np.divide(layout.arena_size, 2))))
    if certain_error(ratio, seen.doubt, farthest) <= LEAST_MARGIN:
        return []
    seems = height - (height - layout.robot_marker_height) / ratio
    gap = f"{1000 * abs(seems - layout.robot_marker_height):.0f} mm {'higher' if ratio > 1 else 'lower'}"
    if abs(seems - layout.robot_marker_height) <= _MAX_HEIGHT_ERROR_M:
        return [
            f"The robot's marker seems {gap} than {layout.robot_marker_height:g} m. `qnav calibrate motors` "
            "corrects that for driving. For `qnav track`, give the true --robot-marker-height."
        ]
    raise QnavError(
        f"The robot's marker seems {gap} than {layout.robot_marker_height:g} m, so poses would be up to "
        f"{1000 * certain_error(ratio, 0.0, farthest):.0f} mm out. Measure the markers' heights, and give "
        f"them as --robot-marker-height and --corner-height (now {layout.corner_height:g}). If both are "
        f"right, the marker has another size: give --robot-marker-size {seen.across / print_scale:.4f}."
    )
