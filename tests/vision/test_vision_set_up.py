"""A lens or a marker that is not as described gives true poses or none."""

import json

import numpy as np
import pytest
from rooms import POSE, SMALL, error, is_at, new_room, shared_room, true_lens

from qnav import QnavError
from qnav.task.arena import load_arena
from qnav.virtual.optics import Optics
from qnav.virtual.scene import Scene
from qnav.vision.detection import Miss
from qnav.vision.lens import Lens
from qnav.vision.rig import Layout, Rig
from qnav.vision.survey import calibrate_arena
from qnav.vision.tracker import Tracker

ARENA = load_arena("obstacle12")
USUAL = Layout.for_arena(ARENA)
FISHEYE = [-0.04, 0.004, -0.002, 0.0003]
PINHOLE = {"image_size": [1000, 800], "camera_matrix": [[500, 0, 500], [0, 500, 400], [0, 0, 1]]}


@pytest.fixture
def fisheye_room(monkeypatch):
    """A room under a fisheye lens, and that lens's file without the name of its model."""

    def equidistant(_, squared):
        radius = np.maximum(np.sqrt(squared), 1e-9)
        angle = np.arctan(radius)
        return angle * np.polyval([*FISHEYE[::-1], 1], angle**2) / radius

    monkeypatch.setattr(Optics, "_radial", equidistant)
    scene = Scene(ARENA, 0.07, focal=0.55, decentring=(0, 0), **SMALL | {"size": (1280, 960)})
    return scene, true_lens(scene).model_dump(exclude_none=True) | {"dist_coeffs": [[it] for it in FISHEYE]}


def test_a_fisheye_gives_true_poses_through_a_saved_rig(fisheye_room, tmp_path):
    scene, file = fisheye_room
    lens = Lens.parse(file | {"distortion_model": "equidistant"}, "")
    calibrate_arena([scene.picture(POSE)], lens, USUAL).rig.write(tmp_path / "rig.json")
    for pose in POSE, (0.45, 0.45, -2.0):
        assert is_at(Tracker(Rig.load(tmp_path / "rig.json")).track(scene.picture(pose), 0), pose)


@pytest.mark.parametrize("marker_size", [0.08, 0.068])
def test_a_fisheye_that_is_not_named_is_suspected_whatever_the_marker_size(fisheye_room, marker_size):
    scene, file = fisheye_room
    lens = Lens.parse(file | {"dist_coeffs": FISHEYE}, "")
    with pytest.raises(QnavError, match=r"off square.*fisheye"):
        calibrate_arena([scene.picture(None)], lens, Layout.for_arena(ARENA, marker_size))


@pytest.mark.parametrize(
    ("more", "x"),
    [
        ({"distortion_model": "equidistant"}, 892.699),  # 500 + 500 * pi / 4
        ({"camera_model": "pinhole", "distortion_model": "equi"}, 892.699),
        ({"model": "OPENCV_FISHEYE"}, 892.699),
        ({"fisheye_model": 1}, 892.699),
        ({"fisheye": False, "model": "Logitech C920"}, 1000),
        ({"distortion_model": "plumb_bob"}, 1000),
    ],
)
def test_a_ray_at_45_degrees_by_the_named_model(more, x):
    lens = Lens.parse(PINHOLE | {"dist_coeffs": [0, 0, 0, 0]} | more, "")
    assert lens.pixels(np.array([[1.0, 0, 1]]))[0] == pytest.approx((x, 400), abs=1e-3)


@pytest.mark.parametrize("more", [{"distortion_model": "fov"}, {"camera_model": "omni"}])
def test_another_model_is_refused_by_name(more):
    with pytest.raises(QnavError, match=f"lens model is '{next(iter(more.values()))}'"):
        Lens.parse(PINHOLE | {"dist_coeffs": [0, 0, 0, 0]} | more, "")


def test_coefficients_in_a_column(tmp_path):
    (tmp_path / "lens.json").write_text(
        json.dumps(PINHOLE | {"dist_coeffs": [[-0.1], [0.04], [0], [0], [0]]})
    )
    assert Lens.load(tmp_path / "lens.json").dist_coeffs == (-0.1, 0.04, 0, 0, 0)


@pytest.mark.parametrize("height", [0.135, 0.155, 0.2])
def test_a_wrong_height_is_refused_by_the_survey_and_by_the_tracker(height):
    scene, _ = new_room(layout=Layout.for_arena(ARENA, robot_marker_height=height), size=(1920, 1080))
    lens, far = true_lens(scene), (0.5, -0.5, 1.0)
    with pytest.raises(QnavError, match=r"seems (\d+) mm higher than 0.1 m") as refusal:
        calibrate_arena([scene.picture(POSE)], lens, USUAL)
    assert int(str(refusal.value).split()[4]) == pytest.approx(1000 * (height - 0.1), abs=5)
    unchecked = calibrate_arena([scene.picture(None)], lens, USUAL).rig
    assert Tracker(unchecked).track(scene.picture(far), 0).problem.kind == Miss.OFF_PLANE
    for x in np.linspace(-0.5, 0.5, 9):
        pose = Tracker(unchecked).track(scene.picture((x, -0.1, 0)), 0).pose
        assert not pose or error(pose, (x, -0.1, 0))[0] < 8


def test_a_print_at_96_percent_does_no_harm():
    scene, _ = new_room(layout=USUAL.model_copy(update={"marker_size": 0.0768, "robot_marker_size": 0.0768}))
    rig = calibrate_arena([scene.picture(POSE)], true_lens(scene), USUAL).rig
    assert is_at(Tracker(rig).track(scene.picture(POSE), 0), POSE)


def test_a_robot_lifted_a_little_has_no_pose_until_it_is_put_down():
    scene, rig = shared_room()
    tracker = Tracker(rig)
    assert tracker.track(scene.picture(POSE, lifted=0.06), 0).problem.kind == Miss.OFF_PLANE
    assert is_at(tracker.track(scene.picture(POSE), 0.1), POSE)
