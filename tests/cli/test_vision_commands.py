"""The camera's commands as users run them, on rendered rooms and on outside pictures."""

import csv
import itertools
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from rooms import (
    POSE,
    FakeCapture,
    board_pictures,
    error,
    shared_room,
    with_two_robots,
    without_corners,
    write_video,
)
from typer.testing import CliRunner

from qnav.cli import terminal
from qnav.cli.main import app
from qnav.vision import camera as camera_module
from qnav.vision import view_collector as coach
from qnav.vision.lens import Lens
from qnav.vision.markers import find_markers, foreign
from qnav.vision.recording import read_picture, write_picture
from qnav.vision.rig import Rig

SCRIPTS = Path(__file__).parents[2] / "calibration"


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def pose_in(row):
    return [float(row[key]) for key in ("x", "y", "heading")]


@pytest.fixture
def scene(tmp_path):
    """A room whose camera.json and rig.json are in the folder where commands run."""
    scene, rig = shared_room()
    rig.write(tmp_path / "rig.json")
    rig.lens.write(tmp_path / "camera.json")
    return scene


@pytest.fixture
def in_process(tmp_path, monkeypatch):
    """Runs a command where a fake camera can reach it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(terminal, "_handle_with", lambda handler: None)
    return lambda *arguments: CliRunner().invoke(app, arguments)


def test_the_ceiling_set_from_board_to_poses(qnav, tmp_path, test_data):
    data = test_data / "vision" / "ceiling-a"
    qnav("calibrate", "camera", data / "board", "--out", "new/camera.json")
    qnav("calibrate", "arena", data / "frames", "--camera", "new/camera.json", "--corner-height", 0)
    done = qnav("track", data / "frames", "--rig", "rig.json", "--out", "poses.csv")
    assert "27 of 30" in done.stdout and "011.jpg" in done.stderr
    rows, truth = rows_of(tmp_path / "poses.csv"), rows_of(data / "truth.csv")
    assert list(rows[0]) == ["frame", "x", "y", "heading"]
    assert [(row["frame"], bool(row["x"])) for row in rows] == [
        (row["frame"], row["visible"] == "1") for row in truth
    ]
    errors = [error(pose_in(row), pose_in(true)) for row, true in zip(rows, truth, strict=True) if row["x"]]
    assert (np.percentile(errors, 95, axis=0) < (1.0, 0.5)).all()
    assert read_picture(tmp_path / "rig.overlay.png").shape == (1080, 1920)


def test_real_photographs_of_a_board(qnav, tmp_path, test_data):
    data = test_data / "vision" / "real" / "udacity-camera-cal"
    expected, done = json.loads((data / "expected.json").read_text()), qnav("calibrate", "camera", data)
    lens = Lens.load(tmp_path / "camera.json")
    assert np.diag(lens.camera_matrix)[:2] == pytest.approx((expected["fx"], expected["fy"]), 0.015)
    assert lens.image_size == (1280, 720) and all(name in done.stdout for name in expected["board_not_found"])


def test_real_photographs_of_markers(test_data):
    data = test_data / "vision" / "real" / "robot-markers"
    for name, expected in json.loads((data / "expected.json").read_text())["images"].items():
        picture = read_picture(data / name)
        centres = {number: outline.mean(axis=0) for number, outline in find_markers(picture)}
        assert sorted(centres) == expected["ids"]
        assert all(np.allclose(centres[int(key)], at, 0, 1.5) for key, at in expected["centres_px"].items())
        assert ("6x6" in (foreign(picture) or "")) == ("6x6" in name)


def test_videos_through_the_scripts(tmp_path):
    scene, poses = shared_room()[0], [(POSE[0], POSE[1] + step / 100, step / 5) for step in range(6)]
    write_video(tmp_path / "board.avi", board_pictures())
    write_video(tmp_path / "drive.avi", map(scene.picture, [*poses, None]))
    for script, *arguments in (
        ("print_markers.py",),
        ("calibrate_camera.py", "board.avi"),
        ("calibrate_arena.py", "drive.avi"),
        ("track_robot.py", "drive.avi"),
    ):
        subprocess.run([sys.executable, SCRIPTS / script, *arguments], cwd=tmp_path, check=True)
    *rows, last = rows_of(tmp_path / "poses.csv")
    assert (
        np.array([error(pose_in(row), pose) for row, pose in zip(rows, poses, strict=True)]) < (1, 0.5)
    ).all()
    assert last == {"frame": "6", "x": "", "y": "", "heading": ""}
    assert (tmp_path / "markers.pdf").read_bytes().startswith(b"%PDF")


def six_by_six(picture):
    marker = cv2.aruco.generateImageMarker(cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_6X6_250), 1, 64)
    picture[:] = 220
    picture[300:364, 300:364] = marker[..., None]
    return picture


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda picture: cv2.flip(picture, 1), "mirrored"),
        (lambda picture: cv2.resize(picture, (640, 360)), "640 x 360"),
        (six_by_six, "6x6"),
    ],
)
def test_a_faulty_set_up_is_refused_and_earlier_poses_stay(qnav, tmp_path, scene, spoil, cause):
    write_picture(tmp_path / "frame.jpg", spoil(scene.picture(POSE)))
    (tmp_path / "poses.csv").write_text("earlier")
    assert cause in qnav("track", "frame.jpg", status=1).stderr
    assert (tmp_path / "poses.csv").read_text() == "earlier"


def test_two_robots_fail_and_earlier_poses_are_set_aside(qnav, tmp_path, scene):
    write_picture(tmp_path / "frame.jpg", with_two_robots(scene, POSE, (0.45, 0.42, 0)))
    (tmp_path / "poses.csv").write_text("earlier")
    assert "seen twice" in qnav("track", "frame.jpg", status=1).stderr
    assert (tmp_path / "earlier-1" / "poses.csv").read_text() == "earlier"


def test_a_refused_arena_leaves_the_rig_and_shows_what_was_seen(qnav, tmp_path, scene):
    write_picture(tmp_path / "frame.jpg", without_corners(scene, scene.picture(POSE), 4))
    assert "4 (top left) is missing" in qnav("calibrate", "arena", "frame.jpg", status=1).stderr
    assert Rig.load(tmp_path / "rig.json") == shared_room()[1]
    assert read_picture(tmp_path / "rig-refused.overlay.png") is not None
    assert "is a folder" in qnav("calibrate", "arena", "frame.jpg", "--out", ".", status=1).stderr


def test_a_folder_with_a_knock_and_odd_files_keeps_its_numbering(in_process, tmp_path, scene):
    (tmp_path / "run").mkdir()
    picture = scene.picture(POSE)
    for number, each in (1, picture), (3, picture[:100]), (4, np.roll(picture, 9, axis=1)):
        write_picture(tmp_path / "run" / f"{number}.jpg", each)
    (tmp_path / "run" / "2.jpg").write_text("half a download")
    done = in_process("track", "run")
    assert [bool(row["x"]) for row in rows_of(tmp_path / "poses.csv")] == [True, False, False, True]
    assert all(
        words in done.stderr for words in ("2.jpg: The file is damaged", "1280 x 100", "moved by 4.jpg")
    )


def test_ctrl_c_keeps_the_poses_so_far(tmp_path, scene):
    write_picture(tmp_path / "frame.jpg", scene.picture(POSE))
    (tmp_path / "run").mkdir()
    for number in range(1_000):
        os.link(tmp_path / "frame.jpg", tmp_path / "run" / f"{number}.jpg")
    command = [sys.executable, "-m", "qnav", "track", "run"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        assert "0%" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 130 and 100 <= len(rows_of(tmp_path / "poses.csv")) < 1_000


def test_tracking_imports_no_compiler_and_no_plotting(tmp_path, scene):
    write_picture(tmp_path / "frame.jpg", scene.picture(POSE))
    command = [sys.executable, "-X", "importtime", "-m", "qnav", "track", "frame.jpg"]
    imports = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    assert " cv2" in imports and not any(name in imports for name in ("numba", "matplotlib", "scipy"))


def test_a_live_camera_finds_the_arena_and_tracks(in_process, tmp_path, scene, monkeypatch):
    FakeCapture(map(scene.picture, itertools.repeat(POSE)), interval=0.02).plug_in(monkeypatch)
    assert in_process("calibrate", "arena", "0", "--out", "live.json").exit_code == 0
    assert "ms old" in in_process("track", "0", "--rig", "live.json", "--seconds", "0.1").stdout
    rows = rows_of(tmp_path / "poses.csv")
    assert list(rows[0])[4:] == ["time", "age"] and max(error(pose_in(rows[-1]), POSE)) < 1


@pytest.mark.parametrize("shown", [14, 2])
def test_a_live_camera_takes_its_own_views_and_keeps_them(in_process, tmp_path, monkeypatch, shown):
    taken, judge = [], coach.ViewCollector._judge

    def user():
        """Holds the board until the view is taken. After the last, the cable comes out."""
        for flicker in (0, 1) * 1_000:
            if len(taken) == shown:
                return
            yield board_pictures()[len(taken)] + flicker

    monkeypatch.setattr(coach.ViewCollector, "_judge", lambda self: taken.append(judge(self)))
    monkeypatch.setattr(coach, "_STILL_S", 0)
    monkeypatch.setattr(camera_module, "UNPLUGGED_S", 0.2)
    FakeCapture(user(), interval=0.01).plug_in(monkeypatch)
    done = in_process("calibrate", "camera", "0", "--no-view")
    assert len(list((tmp_path / "camera-views-1").glob("*.jpg"))) == len(taken) >= min(shown, 12)
    if shown == 2:
        assert "Check its cable" in str(done.exception) and not (tmp_path / "camera.json").exists()
    else:
        focal = Lens.load(tmp_path / "camera.json").camera_matrix[0][0]
        assert focal == pytest.approx(shared_room()[0].camera.optics.focal_px, 0.003)
