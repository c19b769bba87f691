"""The printed sheets, rendered and then measured as a camera or a ruler would."""

import math

import matplotlib
import numpy as np
import pypdfium2
import pytest

from qnav import QnavError
from qnav.reports.printout import hanging_height, too_small, write_printout
from qnav.task.arena import load_arena
from qnav.vision.chessboard import find_board
from qnav.vision.markers import find_markers
from qnav.vision.outlines import side_length
from qnav.vision.rig import Layout

PIXELS_PER_MM = 4


def printed(path, arena, paper, **layout):
    write_printout(path, arena, Layout.for_arena(arena, **layout), paper)
    pages = list(pypdfium2.PdfDocument(path))
    scale = PIXELS_PER_MM * 25.4 / 72
    return pages, [page.render(scale, grayscale=True).to_numpy().squeeze().copy() for page in pages]


@pytest.mark.parametrize(
    ("paper", "sheet", "size", "robot_size"),
    [("a4", (210, 297), 0.08, 0.08), ("letter", (215.9, 279.4), 0.15, 0.06)],
)
def test_everything_is_true_to_size(tmp_path, paper, sheet, size, robot_size):
    with matplotlib.rc_context({"savefig.bbox": "tight"}):
        pages, pictures = printed(
            tmp_path / "out.pdf",
            load_arena("obstacle12"),
            paper,
            marker_size=size,
            robot_marker_size=robot_size,
        )
    assert all(np.array(page.get_size()) * 25.4 / 72 == pytest.approx(sheet, abs=0.01) for page in pages)
    markers = [marker for picture in pictures[1:-1] for marker in find_markers(picture)]
    sides = {number: side_length(outline) / PIXELS_PER_MM / 1000 for number, outline in markers}
    assert sides == pytest.approx({0: robot_size, 1: size, 2: size, 3: size, 4: size}, abs=0.0003)
    assert all(
        outline.sum(axis=1).argmin() == 0 for _, outline in markers
    )  # each top edge is under its arrow
    corners = find_board("board", pictures[-1]).corners / PIXELS_PER_MM
    assert (math.dist(*corners[[0, 8]]), math.dist(*corners[[0, 45]])) == pytest.approx((200, 125), abs=0.3)
    ticks = np.flatnonzero(pictures[0][-21 * PIXELS_PER_MM] < 200)
    assert np.ptp(ticks) / PIXELS_PER_MM == pytest.approx(150, abs=0.5)


def test_the_first_sheet_gives_the_distances_and_keeps_a_name_as_text(tmp_path):
    arena = load_arena("kit_room").model_copy(update={"name": r"$\frac{ & 100% $"})
    words = printed(tmp_path / "out.pdf", arena, "a4")[0][0].get_textpage().get_text_bounded()
    assert all(
        part in words for part in (arena.name, "2560 mm", "1660 mm", "3051 mm", "100 mm above the floor")
    )


def test_the_hanging_height_worked_by_hand():
    # At 90 degrees the focal length is 1,101 px. The markers' cards span 1.467 m, to fit in 1,080 px.
    distance = 1.1 * 1101.45 * 1.4667 / 1080
    layout = Layout.for_arena(load_arena("obstacle12"))
    assert hanging_height(layout, 90) == pytest.approx((distance + 0.1, 1101.45 * 0.08 / distance), 1e-3)


def test_markers_too_small_to_see_or_too_large_to_print(tmp_path):
    arena = load_arena("kit_room")
    assert too_small(Layout.for_arena(arena)) is None
    assert "--marker-size" in too_small(Layout.for_arena(arena, marker_size=0.03))
    with pytest.raises(QnavError, match="does not fit on a sheet"):
        write_printout(tmp_path / "out.pdf", arena, Layout.for_arena(arena, marker_size=0.2))


def test_the_sheet_gives_the_command_that_it_was_printed_for(qnav, tmp_path):
    options = "--arena kit_room --marker-size 0.1 --corner-height 0 --robot-marker-height 0.13"
    qnav("calibrate", "print", *options.split())
    words = " ".join(
        pypdfium2.PdfDocument(tmp_path / "markers.pdf")[0].get_textpage().get_text_range().split()
    )
    assert f"qnav calibrate arena 1 {options}" in words
    assert "flat, on the floor" in words and "would hide them" not in words
