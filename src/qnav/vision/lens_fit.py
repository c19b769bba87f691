"""Calibrates the lens from views of the board, and refuses views that cannot pin it down."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from qnav.common.errors import QnavError
from qnav.vision.arrays import Floats, Picture, Size, same_size
from qnav.vision.chessboard import (
    COLUMNS,
    ROWS,
    BoardView,
    bare_regions,
    board_points,
    coverage,
    find_board,
    region_shares,
)
from qnav.vision.lens import Lens
from qnav.vision.recording import RecordedFrame

MIN_VIEWS = 6
MAX_VIEWS = 30  # more add time, not accuracy
MAX_PICTURES = 150  # of a longer recording, look at this many, evenly spread
_SAME_VIEW = 0.01  # of the picture's width
_MIN_COVERAGE = 0.5
_MIN_TILTED, _MIN_TILT_DEG = 3, 12
_MAX_FOCAL_DOUBT = 0.01  # one standard deviation, as a share
_MAX_RMS = 0.0012  # of the picture's width
_OUTLIER_RATIO, _OUTLIER_FLOOR_PX = 3.0, 0.3
_BOWED_RATIO = 0.8  # a bow in the board must cut the error this much to be believed
_FLAT_RMS_PX = 0.15
_SIMPLE_LENS = (
    cv2.CALIB_FIX_PRINCIPAL_POINT
    | cv2.CALIB_FIX_ASPECT_RATIO
    | cv2.CALIB_ZERO_TANGENT_DIST
    | cv2.CALIB_FIX_K3
)
_CONVERGED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 200, 1e-10)  # OpenCV 4 gives up after 30

_Guess = tuple[Floats, Floats]  # a camera matrix and its distortion


class PoorViewsError(QnavError):
    """More or better views would cure it."""


class LensFit(NamedTuple):
    """A lens, and the views that it was fitted to."""

    lens: Lens
    views: list[BoardView]
    dropped: dict[str, str]  # each picture's name, and why it was not used
    bent_board: bool

    @property
    def coverage(self) -> float:
        return float(coverage(self.views).mean())


class _Solution(NamedTuple):
    rms: float
    matrix: Floats
    distortion: Floats
    tilts: Floats  # degrees between each view's board and the sensor
    focal_doubt: float
    view_errors: Floats

    @property
    def as_guess(self) -> _Guess:
        return self.matrix, self.distortion


def calibrate_lens(pictures: Iterable[Picture | RecordedFrame]) -> LensFit:
    """From pictures of the 9 x 6 board, of which only the corners are kept in memory."""
    views, dropped = [], {}
    for number, item in enumerate(pictures, 1):
        name, picture, _ = (
            item if isinstance(item, RecordedFrame) else RecordedFrame(f"picture {number}", item)
        )
        if picture is None:
            dropped[name] = "cannot be read"
        elif view := find_board(name, picture):
            views.append(view)
        else:
            dropped[name] = "the whole board is not seen"
    return fit_lens(views, dropped)


def fit_lens(views: Sequence[BoardView], dropped: dict[str, str] | None = None) -> LensFit:
    """Raises `PoorViewsError` if the views cannot determine the lens."""
    dropped = dict(dropped or {})
    try:
        if not views:
            raise PoorViewsError(
                f"No picture shows the whole board of {COLUMNS} x {ROWS} inner corners. Use the board from "
                "`qnav calibrate print`, and hold it near enough to fill a third of the picture's width."
            )
        size = Counter(view.size for view in views).most_common(1)[0][0]
        return _fit(_varied(_of_size(views, size, dropped), dropped), size, dropped)
    except PoorViewsError as error:
        raise PoorViewsError("\n".join([str(error), *dropped_lines(dropped)])) from None


def dropped_lines(dropped: dict[str, str], most: int = 12) -> list[str]:
    """A line for each reason, with the names of its pictures."""
    lines = []
    for reason in dict.fromkeys(dropped.values()):
        names = [name for name in dropped if dropped[name] == reason]
        more = f" and {len(names) - most} more" if len(names) > most else ""
        lines.append(f"Dropped {', '.join(names[:most])}{more}: {reason}.")
    return lines


def _of_size(views: Sequence[BoardView], size: Size, dropped: dict[str, str]) -> list[BoardView]:
    for view in views:
        if not same_size(view.size, size):
            dropped[view.name] = "{} x {}, where the rest are {} x {}".format(*view.size, *size)
    return [view for view in views if same_size(view.size, size)]


def _varied(views: list[BoardView], dropped: dict[str, str]) -> list[BoardView]:
    """Pick, again and again, the view least like those picked. Repeats would only feign certainty."""
    picked, apart = {0}, np.array([view.distance(views[0]) for view in views])
    while len(picked) < MAX_VIEWS and apart.max() > _SAME_VIEW:
        picked.add(farthest := int(apart.argmax()))
        apart = np.minimum(apart, [view.distance(views[farthest]) for view in views])
    dropped |= {view.name: "too like another view" for index, view in enumerate(views) if index not in picked}
    return [views[index] for index in sorted(picked)]


def _fit(views: list[BoardView], size: Size, dropped: dict[str, str]) -> LensFit:
    while True:
        _check_spread(views)
        solution = _solve_flat(views, size)
        errors = solution.view_errors
        # A wild view spoils the others' errors too, so only the worst go in each round.
        limit = max(_OUTLIER_RATIO * float(np.median(errors)), _OUTLIER_FLOOR_PX, errors.max() / 2)
        if not errors.max() > limit:
            break
        for index in np.flatnonzero(errors > limit):
            dropped[views[index].name] = "fits far worse than the rest, so it may be blurred or bent"
        views = [view for view in views if view.name not in dropped]
    _check_solution(solution, size)
    bowed = _unbow(views, size, solution) if solution.rms > _FLAT_RMS_PX else solution
    bent = bowed.rms < _BOWED_RATIO * solution.rms
    solution = bowed if bent else solution
    numbers = {
        "image_size": size,
        "camera_matrix": solution.matrix.tolist(),
        "dist_coeffs": solution.distortion.ravel().tolist(),
        "rms_px": solution.rms,
    }
    try:
        return LensFit(Lens.parse(numbers, "These views give no real lens"), views, dropped, bent)
    except QnavError as error:
        raise PoorViewsError(f"{error} Take them again with one camera, and do not crop them.") from None


def _solve_flat(views: list[BoardView], size: Size) -> _Solution:
    """OpenCV's own first guess ignores distortion, and on a wide lens it can settle on a false fit.

    So it also starts from what the central views alone say of the lens: with their distortion, and with
    a mild one, from which OpenCV finds the outer boards' poses more surely.
    """
    middle, board = np.array(size) / 2, board_points()
    central = sorted(views, key=lambda view: np.linalg.norm(view.corners - middle, axis=1).max())[:MIN_VIEWS]
    simple = _solve(central, size, board, held=_SIMPLE_LENS)
    guesses = None, simple.as_guess, (simple.matrix, np.array([-0.2, 0.05, 0, 0, 0]))
    return min((_solve(views, size, board, guess) for guess in guesses), key=lambda solution: solution.rms)


def _unbow(views: list[BoardView], size: Size, flat: _Solution) -> _Solution:
    """Fit again with the board bowed along x and y, and twisted, as far as fits best.

    The squared error is quadratic in those three, so ten trials give its least. OpenCV's own
    `calibrateCameraRO` also lets the board stretch, and then takes that for oblong pixels.
    """

    def with_bow(millimetres: Floats) -> _Solution:
        points = board_points()
        x, y = (2 * points[:, :2] / points[-1, :2] - 1).T
        points[:, 2] = np.column_stack([x * x, y * y, x * y]) @ millimetres / 1000
        return _solve(views, size, points, flat.as_guess)

    steps = np.eye(3)
    ahead, behind = (np.array([with_bow(sign * step).rms ** 2 for step in steps]) for sign in (1, -1))
    curvature = np.diag(ahead + behind - 2 * flat.rms**2)
    for i, j in itertools.combinations(range(3), 2):
        both = with_bow(steps[i] + steps[j]).rms ** 2
        curvature[i, j] = curvature[j, i] = both - ahead[i] - ahead[j] + flat.rms**2
    if not np.isfinite(curvature).all():
        return flat
    return with_bow(np.linalg.lstsq(curvature, (behind - ahead) / 2, rcond=None)[0])


def _solve(
    views: list[BoardView], size: Size, board: Picture, guess: _Guess | None = None, held: int = 0
) -> _Solution:
    corners = [view.corners.astype(np.float32) for view in views]
    matrix: Any = guess[0].copy() if guess else None
    distortion: Any = guess[1].copy() if guess else None
    flags = held | cv2.CALIB_USE_LU | (cv2.CALIB_USE_INTRINSIC_GUESS if guess else 0)
    try:
        rms, matrix, distortion, turns, _, doubts, _, errors = cv2.calibrateCameraExtended(
            [board] * len(views), corners, size, matrix, distortion, flags=flags, criteria=_CONVERGED
        )
    except cv2.error:  # such as a guess from a fit that had run wild
        return _Solution(math.inf, np.eye(3), np.zeros(5), np.zeros(0), math.inf, np.zeros(len(views)))
    tilts = np.degrees(np.arccos([min(abs(cv2.Rodrigues(turn)[0][2, 2]), 1.0) for turn in turns]))
    focal_doubt = float(np.max(doubts.ravel()[:2] / np.abs(np.diag(matrix)[:2])))
    return _Solution(
        float(np.nan_to_num(rms, nan=math.inf)),
        matrix,
        distortion,
        tilts,
        focal_doubt,
        np.asarray(errors, float).ravel(),
    )


def _check_spread(views: list[BoardView]) -> None:
    if len(views) < MIN_VIEWS:
        raise PoorViewsError(
            f"Too few different views of the board: {len(views)}, where {MIN_VIEWS} is the least. "
            "Take about 15, all over the picture and tilted in different directions."
        )
    covered = coverage(views)
    shares = region_shares(covered)
    reaches_every_side = shares.any(axis=0).all() and shares.any(axis=1).all()
    if covered.mean() < _MIN_COVERAGE or not reaches_every_side:
        raise PoorViewsError(
            f"The board covers only {covered.mean():.0%} of the picture, which leaves the lens's distortion "
            f"unknown in the rest. Add tilted views at the {', '.join(bare_regions(covered))}."
        )


def _check_solution(solution: _Solution, size: Size) -> None:
    """A small error alone proves nothing: views that are all alike fit many lenses equally well."""
    if not solution.rms <= _MAX_RMS * max(size):
        raise PoorViewsError(
            f"The views disagree by {solution.rms:.1f} pixels. Glue the board to something flat, "
            "hold it still, keep the focus and zoom fixed, and take them again."
        )
    if np.sum(solution.tilts >= _MIN_TILT_DEG) < _MIN_TILTED or not solution.focal_doubt <= _MAX_FOCAL_DOUBT:
        raise PoorViewsError(
            "The board faces the camera too squarely, or from too far, to fix the focal length. "
            "Add close views with it tilted by about 30 degrees, in different directions."
        )
