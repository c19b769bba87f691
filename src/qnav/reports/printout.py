"""The true-size PDF: a sheet on setting up, the markers and the chessboard. Lengths on a page are in mm."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.patches import Circle, PathPatch, Rectangle
from matplotlib.path import Path as Outline

from qnav.common.errors import QnavError, check_choice
from qnav.reports.arena import wall_patch
from qnav.task.arena import Arena
from qnav.task.free_space import wall_shapes
from qnav.vision.arrays import Flags
from qnav.vision.camera import USUAL_SIZE
from qnav.vision.chessboard import COLUMNS, ROWS, SQUARE_M
from qnav.vision.markers import SMALL_MARKER_PX, marker_cells
from qnav.vision.outlines import CELLS
from qnav.vision.rig import CORNER_IDS, CORNER_NAMES, ROBOT_ID, Layout

PAPERS = {"a4": (210.0, 297.0), "letter": (215.9, 279.4)}
MAX_MARKER_M = 0.15  # with its white margin, the width of a sheet
FIELDS_OF_VIEW = (60, 70, 78, 90)  # degrees along the diagonal, as webcams are sold
_MARGIN, _FOOTER, _CAPTION = 15.0, 30.0, 9.0
_GREY = "0.35"
_SPARE_VIEW = 1.1  # for a camera that is not quite central


class _Page:
    def __init__(self, width: float, height: float) -> None:
        self.width, self.height = width, height
        self.figure = Figure((width / 25.4, height / 25.4))
        self.axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
        self.axes.set_axis_off()

    def write(
        self, x: float, y: float, words: str, size: float = 10, va: str = "center", **style: Any
    ) -> None:
        self.axes.text(x, y, words, size=size, va=va, parse_math=False, **style)

    def ink(self, black: Flags, x: float, y: float, cell: float) -> None:
        """Cells round (x, y), as one shape: separate ones would print with hairlines between them."""
        square = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])
        places = np.argwhere(black[::-1])[:, ::-1] - np.array(black.shape[::-1]) / 2
        shape = Outline.make_compound_path_from_polys((places[:, None] + square) * cell + (x, y))
        self.axes.add_patch(PathPatch(shape, facecolor="black", linewidth=0, snap=False))

    def ruler(self) -> None:
        left = self.width / 2 - 75
        lengths = np.array([4 if mark % 10 == 0 else 3 if mark % 5 == 0 else 2 for mark in range(151)])
        self.axes.vlines(left + np.arange(151), 20, 20 + lengths, "black", linewidth=0.4, snap=False)
        for mark in range(0, 151, 10):
            self.write(left + mark, 26, str(mark), 6, ha="center")
        words = "This ruler must measure 150 mm. If not, print again at 100% or Actual size."
        self.write(self.width / 2, 16, words, 8, ha="center")


def write_printout(
    path: Path, arena: Arena, layout: Layout, paper: str = "a4", options: str = "", bare: bool = False
) -> int:
    """Returns the number of pages. `options` are those that `qnav calibrate arena` will need too.

    A `bare` floor has no rim, start or goal, and will be mapped by the camera.
    """
    check_choice("paper", paper, list(PAPERS))
    if (largest := max(layout.marker_size, layout.robot_marker_size)) > MAX_MARKER_M:
        raise QnavError(
            f"A marker of {largest:g} m does not fit on a sheet. The limit is {MAX_MARKER_M:g} m."
        )
    size = PAPERS[paper]
    # The user's own matplotlib settings could crop the pages, and so change their scale.
    settings: Any = {"savefig.bbox": "standard", "text.usetex": False, "pdf.fonttype": 42}
    document = io.BytesIO()  # on a full disk, matplotlib fails with an error of its own
    with (
        rc_context(settings),
        warnings.catch_warnings(),
        PdfPages(document, metadata={"CreationDate": None}) as pdf,
    ):
        warnings.filterwarnings("ignore", "Glyph")  # an arena's name may be in a script that the font lacks
        pages = [_guide(size, arena, layout, options, bare), *_marker_pages(size, layout), _board_page(size)]
        for page in pages:
            pdf.savefig(page.figure, facecolor="white")
    path.write_bytes(document.getvalue())
    return len(pages)


def hanging_height(layout: Layout, field_of_view_deg: float) -> tuple[float, float]:
    """The least height for a 16:9 camera to see the markers, and the smallest one's width there in pixels."""
    focal = math.hypot(*USUAL_SIZE) / 2 / math.tan(math.radians(field_of_view_deg) / 2)
    spans = sorted(2 * layout.corner_centres[2, :2] + layout.marker_size * (CELLS + 2) / CELLS, reverse=True)
    distance = _SPARE_VIEW * focal * max(spans[0] / USUAL_SIZE[0], spans[1] / USUAL_SIZE[1])
    return distance + layout.corner_height, focal * min(
        layout.marker_size, layout.robot_marker_size
    ) / distance


def too_small(layout: Layout) -> str | None:
    """The words for markers that a 1080p camera could not track, or None."""
    pixels = hanging_height(layout, FIELDS_OF_VIEW[0])[1]  # the same for any lens
    if pixels >= SMALL_MARKER_PX:
        return None
    return (
        f"A marker will be only {pixels:.0f} pixels wide at 1080p, and needs {SMALL_MARKER_PX}. "
        "Use a larger --marker-size, a smaller arena or a 4K camera."
    )


def _marker_pages(size: tuple[float, float], layout: Layout) -> Iterator[_Page]:
    """There is no line to cut along, since one near a marker stops it being read."""
    page, top = _Page(*size), size[1] - 10
    for number in ROBOT_ID, *CORNER_IDS:
        side = 1000 * (layout.robot_marker_size if number == ROBOT_ID else layout.marker_size)
        cell = side / CELLS
        if top - _CAPTION - side - 2 * cell < _FOOTER:
            page.ruler()
            yield page
            page, top = _Page(*size), size[1] - 10
        role = "the robot's front" if number == ROBOT_ID else f"{CORNER_NAMES[number]} corner"
        words = f"↑ {number}: {role}, {side:g} mm"
        page.write(page.width / 2, top - _CAPTION + 2, words, 9, ha="center", color=_GREY)
        page.ink(marker_cells(number) == 0, page.width / 2, top - _CAPTION - cell - side / 2, cell)
        top -= _CAPTION + side + 2 * cell
    page.ruler()
    yield page


def _board_page(size: tuple[float, float]) -> _Page:
    page = _Page(*size)
    black = np.indices((COLUMNS + 1, ROWS + 1)).sum(axis=0) % 2 == 0
    page.ink(black, page.width / 2, page.height / 2, 1000 * SQUARE_M)
    words = f"{1000 * SQUARE_M:g} mm squares. Glue the whole sheet to something flat and stiff."
    page.write(7, page.height / 2, words, 7, ha="center", color=_GREY, rotation=90)
    return page


def _guide(size: tuple[float, float], arena: Arena, layout: Layout, options: str, bare: bool) -> _Page:
    page = _Page(*size)
    page.write(_MARGIN, page.height - 18, f"Setting up the camera for {arena.label:.30}", 15, weight="bold")
    _plan(page, arena, layout, bare, middle=page.height - 80)
    y = page.height - 140
    for number, step in enumerate(_steps(arena, layout, options, bare), 1):
        lines = [
            line for part in step.split("\n") for line in textwrap.wrap(part, 100, break_on_hyphens=False)
        ]
        page.write(_MARGIN, y, f"{number}.", 9, va="top")
        page.write(_MARGIN + 6, y, "\n".join(lines), 9, va="top", linespacing=1.25)
        y -= 4.2 * len(lines) + 2
    page.write(_MARGIN + 6, y - 3, "The camera's diagonal field of view", 9)
    page.write(_MARGIN + 6, y - 9, "Its least height above the floor", 9, weight="bold")
    for column, degrees in enumerate(FIELDS_OF_VIEW):
        height = math.ceil(20 * hanging_height(layout, degrees)[0]) / 20
        page.write(105 + 22 * column, y - 3, f"{degrees}°", 9, ha="right")
        page.write(105 + 22 * column, y - 9, f"{height:.2f} m", 9, ha="right", weight="bold")
    page.write(_MARGIN + 6, y - 15, textwrap.fill(too_small(layout) or "", 90), 9, va="top", weight="bold")
    page.ruler()
    return page


def _steps(arena: Arena, layout: Layout, options: str, bare: bool) -> list[str]:
    margin = math.ceil(1000 * max(layout.marker_size, layout.robot_marker_size) / CELLS)
    offset = f"{1000 * abs(layout.corner_offset):g} mm {'out' if layout.corner_offset >= 0 else 'in'}"

    def height_of(metres: float) -> str:
        place = f"{1000 * metres:g} mm above the floor" if metres else "on the floor"
        return place + ", where no wall hides the view of the camera" * (
            metres < arena.wall_height and not bare
        )

    corners = f"Each centre is {offset} from the arena's inner edges, both ways."
    last = f"Then, with the robot in the arena, run:\nqnav calibrate arena 1 {options}"
    if bare:
        corners = "Tape them down at the corners of a rectangle. The robot stays inside the dashed line."
        last = f"Take everything off the floor, the robot too, and run:\nqnav calibrate arena 1 {options}"

    return [
        f"Print on matt paper. Cut each marker out with its caption and at least {margin} mm of white all "
        "round, and glue it to card.",
        f"Fix markers 1 to 4 flat, {height_of(layout.corner_height)}. {corners} Measure the distances "
        "shown, centre to centre, and both diagonals: they set the scale.",
        f"Fix marker {ROBOT_ID} flat on the robot, centred on the point that it turns about, with its arrow "
        f"to the front, {height_of(layout.robot_marker_height)}. If its height is another, give that in "
        "step 5 as --robot-marker-height, in metres.",
        "Before you hang the camera, show it the chessboard. If its number is 1, run:\nqnav calibrate camera "
        "1",
        "Hang it over the centre, looking down, with the picture's long side along the arena's. The table is "
        f"for a 16:9 picture. {last}",
        *["Put things on the floor, and make the map:\nqnav map 1"] * bare,
    ]


def _plan(page: _Page, arena: Arena, layout: Layout, bare: bool, middle: float) -> None:
    corners = layout.corner_centres[:, :2]
    scale = min(np.array([130, 90]) / np.maximum(2 * corners[2], arena.size))
    origin = np.array([page.width / 2, middle])
    styles: list[tuple[Any, dict[str, Any]]] = [
        (arena.boundary, {"fill": False} | ({"linestyle": "--"} if bare else {"linewidth": 2})),
        *[(arena.start, {"color": "0.85"})] * (not bare),
    ]
    for box, style in styles:
        corner = tuple(origin + scale * np.array(box.bounds[:2]))
        page.axes.add_artist(Rectangle(corner, scale * box.size[0], scale * box.size[1], **style))
    walls = shapely.transform(wall_shapes(arena), lambda points: origin + scale * points)
    page.axes.add_collection(wall_patch(walls, color="black", linewidth=0.5), autolim=False)
    if not bare:
        goal, start = (origin + scale * np.array(part.center) for part in (arena.goal, arena.start))
        page.axes.add_patch(Circle(tuple(goal), scale * arena.goal.radius, color="0.85"))
        for word, (x, y) in ("start", start), ("goal", goal):
            page.write(x, y, word, 8, ha="center")
    places = origin + scale * corners
    for number, (x, y) in zip(CORNER_IDS, places, strict=True):
        page.write(
            x,
            y,
            str(number),
            10,
            ha="center",
            color="white",
            weight="bold",
            bbox={"color": "black", "pad": 3},
        )
    for first, second, shift, turned in (0, 1, (0, -7), 0), (1, 2, (7, 0), 90):
        start, end = places[first] + shift, places[second] + shift
        page.axes.annotate(
            "", tuple(start), tuple(end), arrowprops={"arrowstyle": "<->", "shrinkA": 0, "shrinkB": 0}
        )
        x, y = (start + end) / 2
        length = f"{1000 * math.dist(corners[first], corners[second]):.0f} mm"
        page.write(x, y, length, 9, ha="center", rotation=turned, backgroundcolor="white")
    diagonal = (
        f"Seen from above. Each diagonal, 1 to 3 and 2 to 4, is {2000 * math.hypot(*corners[2]):.0f} mm."
    )
    page.write(page.width / 2, places[2, 1] + 7, diagonal, 9, ha="center")
