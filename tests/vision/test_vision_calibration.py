"""Calibrating the lens and the arena, and the files that hold the results."""

import json
import math

import cv2
import numpy as np
import pytest
from rooms import POSE, board_pictures, new_room, patch_at, shared_room, true_lens, without_corners

from qnav import QnavError
from qnav.reports.overlay import draw_arena
from qnav.task.arena import load_arena
from qnav.virtual.optics import Optics, tip, turn
from qnav.vision.chessboard import BoardView, board_points
from qnav.vision.lens import Lens
from qnav.vision.lens_fit import MAX_VIEWS, calibrate_lens, fit_lens
from qnav.vision.recording import RecordedFrame
from qnav.vision.rig import Layout, Rig, Viewpoint
from qnav.vision.survey import calibrate_arena

OPTICS = Optics()
ALL_OVER = [(x, y) for x in (0.15, 0.4, 0.6, 0.85) for y in (0.2, 0.5, 0.8)]
PINHOLE = {
    "image_size": [1000, 800],
    "camera_matrix": [[1000, 0, 500], [0, 1000, 400], [0, 0, 1]],
    "dist_coeffs": [0, 0, 0, 0, 0],
    "rms_px": 0.1,
}


def views_at(spots, tilt=0.45, bow=0.0, noise=0.05, optics=OPTICS):
    """The corners as a detector would give them, without the pictures."""
    random, points, views = np.random.default_rng(0), board_points() - board_points().mean(axis=0), []
    points[:, 2] = bow * (points[:, 0] / 0.1) ** 2
    for number, spot in enumerate(spots):
        centre = 0.9 * optics.focal * np.append(optics.directions(np.array(spot) * optics.size), 1)
        pose = tip(tilt, 2.4 * number) @ turn(2, random.uniform(-0.2, 0.2))
        corners = optics.pixels(points @ pose.T + centre) + random.normal(0, noise, (54, 2))
        views.append(BoardView(f"view {number}", optics.size, corners))
    return views


def focal_error(fit, optics=OPTICS):
    return abs(fit.lens.camera_matrix[0][0] / optics.focal_px - 1)


def test_bad_views_are_dropped_and_named():
    scene, good = shared_room()[0], board_pictures()
    rows, columns = np.indices(good[4].shape[:2], np.float32)
    rippled = cv2.remap(good[4], columns + 20 + 3 * np.sin(rows / 25), rows, cv2.INTER_LINEAR)
    extras = [
        RecordedFrame("floor", scene.picture(None)),
        RecordedFrame("broken", None),
        RecordedFrame("small", cv2.resize(good[4], (960, 540))),
        RecordedFrame("again", good[3]),
        RecordedFrame("rippled", rippled),
        RecordedFrame("a pixel larger", np.pad(scene.board_view((0.3, 0.7), 0.5), ((0, 1), (0, 1), (0, 0)))),
    ]
    fit = calibrate_lens([*good, *extras])
    assert set(fit.dropped) == {"floor", "broken", "small", "again", "rippled"}
    assert "960 x 540" in fit.dropped["small"] and "bent" in fit.dropped["rippled"]
    assert fit.lens.image_size == (1280, 720) and focal_error(fit, scene.camera.optics) < 0.003


@pytest.mark.parametrize(
    ("views", "cause"),
    [
        ([], "No picture shows the whole board"),
        (views_at(ALL_OVER[:4]), "Too few different views of the board: 4"),
        (views_at(ALL_OVER[:1]) * 20, "Too few different views of the board: 1"),
        (views_at([(0.42 + step / 50, 0.5) for step in range(8)], tilt=0), "covers only .* top left"),
        (views_at(ALL_OVER[:6], tilt=0.5), "covers only .* at the top right, right, bottom right"),
        (views_at(ALL_OVER, tilt=0), "too squarely"),
        (views_at(ALL_OVER, tilt=0.05), "too squarely"),
        (views_at(ALL_OVER, noise=3), "disagree by"),
    ],
)
def test_a_poor_set_is_refused(views, cause):
    with pytest.raises(QnavError, match=cause):
        fit_lens(views)


def test_a_bowed_board_is_allowed_for():
    bowed, flat = fit_lens(views_at(ALL_OVER, bow=0.001)), fit_lens(views_at(ALL_OVER, noise=0.2))
    assert bowed.bent_board and not flat.bent_board
    assert focal_error(bowed) < 0.003  # taken as flat, it is 3% out


def test_of_many_views_the_varied_ones_are_used():
    crowd = [(0.5 + step / 2_000, 0.5) for step in range(100)]
    fit = fit_lens(views_at(crowd + ALL_OVER))
    assert len(fit.views) <= MAX_VIEWS and fit.coverage > 0.8 and focal_error(fit) < 0.003


@pytest.mark.parametrize("focal", [0.45, 0.5])
def test_a_very_wide_lens_gets_no_false_fit(focal):
    optics = Optics(focal=focal, barrel=-0.42)
    fit = fit_lens(views_at(ALL_OVER, tilt=0.3, optics=optics))
    assert focal_error(fit, optics) < 0.003 and len(fit.views) >= 10


def test_projection_worked_by_hand():
    down = Viewpoint(lens=PINHOLE, rotation=((1, 0, 0), (0, -1, 0), (0, 0, -1)), position=(0, 0, 2))
    assert down.project([(0.5, 0.2, 0), (0.5, 0.2, 1)]) == pytest.approx(np.array([(750, 300), (1000, 200)]))
    assert down.locate((750, 300), height=0.1) == pytest.approx((0.475, 0.19))


def test_rays_undo_a_strong_lens_at_the_corner_of_the_picture():
    lens, ray = Lens(**PINHOLE | {"dist_coeffs": [-0.4, 0.1, 0, 0]}), np.array([[0.7, 0.5, 1]])
    assert lens.rays(lens.pixels(ray)) == pytest.approx(ray, abs=1e-6)


def test_the_default_layout():
    small, room = (Layout.for_arena(load_arena(name)) for name in ("obstacle12", "kit_room"))
    assert small.corner_centres == pytest.approx(
        np.array([(-0.68, -0.68, 0.1), (0.68, -0.68, 0.1), (0.68, 0.68, 0.1), (-0.68, 0.68, 0.1)])
    )
    assert room.corner_centres[2] == pytest.approx((1.28, 0.83, 0.1))
    tall = Layout.for_arena(load_arena("obstacle12").model_copy(update={"wall_height": 0.2}), marker_size=0.1)
    assert (tall.corner_height, tall.robot_marker_height, tall.robot_marker_size) == (0.2, 0.2, 0.1)
    with pytest.raises(QnavError, match=r"'marker_size'.*looks like centimetres"):
        Layout.for_arena(load_arena("obstacle12"), marker_size=8)


def survey(picture, arena="obstacle12", **layout):
    return calibrate_arena(
        [picture], true_lens(shared_room()[0]), Layout.for_arena(load_arena(arena), **layout)
    )


def test_the_camera_is_found_and_the_arena_drawn_where_it_is():
    scene = shared_room()[0]
    found = survey(scene.picture(POSE))
    assert math.dist(found.rig.position, scene.camera.position) < 0.005 and found.rig.tilt == pytest.approx(
        0.1, 0.03
    )
    assert found.rig.misfit < 0.0003 and not found.notes
    drawn = draw_arena(np.zeros_like(found.picture), found.rig, scene.arena)
    assert (
        drawn[patch_at(scene, (0.6, 0.0, 0.1), 2)].any()
        and not drawn[patch_at(scene, (0.45, 0.0, 0.1), 9)].any()
    )


def swapped(scene, picture, one, other):
    first, second = (patch_at(scene, scene.layout.corner_centres[number - 1], 26) for number in (one, other))
    picture[first], picture[second] = picture[second].copy(), picture[first].copy()
    return picture


def copied(scene, picture, number):
    picture[patch_at(scene, (0, 0, 0), 26)] = picture[
        patch_at(scene, scene.layout.corner_centres[number - 1], 26)
    ]
    return picture


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda scene, picture: without_corners(scene, picture, 3), r"marker 3 \(top right\) is missing"),
        (lambda scene, picture: copied(scene, picture, 2), "marker 2 is seen twice"),
        (lambda scene, picture: swapped(scene, picture, 2, 4), "wrong order"),
        (lambda scene, picture: swapped(scene, picture, 1, 2), "wrong order"),
        (lambda _, picture: cv2.flip(picture, 1), "mirrored"),
        (lambda _, picture: cv2.resize(picture, (1920, 1080)), "1920 x 1080, but .* 1280 x 720"),
    ],
)
def test_a_bad_picture_of_the_arena_has_its_cause_named(spoil, cause):
    scene = shared_room()[0]
    with pytest.raises(QnavError, match=cause):
        survey(spoil(scene, scene.picture(POSE)))


def test_a_set_up_other_than_the_one_described_is_noticed():
    picture = shared_room()[0].picture(POSE)
    with pytest.raises(QnavError, match="out of place"):
        survey(picture, "kit_room")
    with pytest.raises(QnavError, match=r"look 0\.09\d m wide, not 0\.08"):
        survey(picture, corner_offset=0.2)
    with pytest.raises(QnavError, match=r"does not look down on a marker 2\.9 m high"):
        survey(picture, robot_marker_height=2.9)
    with pytest.raises(QnavError, match=r"seems (9\d|10\d) mm lower .* --corner-height \(now 0\)"):
        survey(picture, corner_height=0)


def test_pictures_from_after_a_knock_are_not_mixed_in():
    scene, rig = new_room()
    before = [without_corners(scene, scene.picture(None), number) for number in (1, 2)]
    scene.knock(0.01)
    found = calibrate_arena([*before, *(scene.picture(None) for _ in range(4))], rig.lens, scene.layout)
    assert math.dist(found.rig.position, rig.position) < 0.003 and found.picture is before[1]


def test_files_read_back_as_they_were_written(tmp_path):
    rig = shared_room()[1]
    for record in rig, rig.lens:
        record.write(tmp_path / "file.json")
        assert type(record).load(tmp_path / "file.json") == record
    assert set(json.loads((tmp_path / "file.json").read_text())) == set(PINHOLE) - {"rms_px"}


def test_a_camera_file_from_another_program_loads(tmp_path):
    theirs = PINHOLE | {"dist_coeffs": [[0, 0, 0, 0, 0]], "date": "today"}
    (tmp_path / "camera.json").write_text(json.dumps(theirs), encoding="utf-8-sig")
    assert Lens.load(tmp_path / "camera.json") == Lens(**PINHOLE)


@pytest.mark.parametrize(
    ("kind", "change", "cause"),
    [
        (Lens, {"dist_coeffs": [0, 0, 0]}, "4, 5, 8, 12 or 14"),
        (Lens, {"dist_coeffs": [math.nan] * 5}, "finite"),
        (Lens, {"camera_matrix": [[1000, 0, 0], [0, 1000, 0], [500, 400, 1]]}, "must be"),
        (Lens, {"image_size": [3840, 2160]}, "far from the middle"),
        (Rig, {"format": 2}, "format 2"),
        (Rig, PINHOLE, "a camera's file"),
        (Rig, {"rotation": [[1, 0, 0], [0, 2, 0], [0, 0, 1]]}, "not a rotation"),
        (Rig, {"positon": [0, 0, 2]}, "Did you mean 'position'"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, kind, change, cause):
    good = PINHOLE if kind is Lens else shared_room()[1].model_dump()
    (tmp_path / "file.json").write_text(json.dumps(good | change))
    with pytest.raises(QnavError, match=cause):
        kind.load(tmp_path / "file.json")
