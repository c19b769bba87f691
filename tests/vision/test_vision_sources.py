"""Folders, videos and live cameras. The cameras are fakes."""

import itertools
import struct
import threading
import time

import cv2
import numpy as np
import pytest
from rooms import POSE, FakeCapture, board_pictures, shared_room, write_video

from qnav import QnavError
from qnav.reports.overlay import draw_coverage
from qnav.vision import camera as camera_module
from qnav.vision.camera import CameraError, Frame, LiveCamera, fresh_frames
from qnav.vision.pose_log import PoseLog
from qnav.vision.recording import Recording, is_cut_short, read_picture, write_picture
from qnav.vision.rig import Rig
from qnav.vision.view_collector import ViewCollector


def shade(level, size=(64, 48)):
    return np.full((size[1], size[0], 3), level, np.uint8)


def test_an_ordinary_folder(tmp_path):
    folder = tmp_path / "prises d'été 写真"
    (folder / "old.jpg").mkdir(parents=True)
    names = ["frame1.png", "Frame2.JPG", "frame9.jpeg", "frame10.PNG", "frame11.jpg", "frame100.bmp"]
    for level, name in enumerate(names):
        write_picture(folder / name, shade(40 * level))
    write_picture(folder / "rig.overlay.png", shade(0))
    for stray in "notes.txt", "Thumbs.db", "._frame1.png", "frame11.jpg":
        (folder / stray).write_bytes(b"")
    frames = list(Recording(folder).frames())
    assert [recorded.name for recorded in frames] == names
    assert [None if recorded.picture is None else recorded.picture[0, 0] for recorded in frames] == [
        0,
        40,
        80,
        120,
        None,
        200,
    ]


def test_a_photograph_is_not_turned_by_its_exif_tag(tmp_path):
    tag = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x0112, 3, 1, 6, 0)
    jpeg = cv2.imencode(".jpg", shade(9))[1].tobytes()
    path = tmp_path / "upright.jpg"
    path.write_bytes(jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(tag) + 2) + tag + jpeg[2:])
    assert cv2.imread(str(path)).shape[:2] == (64, 48) and read_picture(path).shape == (48, 64)


def test_a_video_gives_its_frames_with_their_times(tmp_path):
    recording = Recording(write_video(tmp_path / "vidéo 100%.avi", (shade(8 * level) for level in range(30))))
    frames = list(recording.frames(most=3))
    assert [recorded.time for recorded in frames] == pytest.approx([0, 1 / 3, 2 / 3])
    assert [recorded.picture.mean() for recorded in frames] == pytest.approx([0, 80, 160], abs=4)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("absent", "does not exist"), (".", "There are no JPEG"), ("film.mp4", "not a picture")],
)
def test_a_bad_source_is_named(tmp_path, name, cause):
    (tmp_path / "film.mp4").write_bytes(b"\0" * 100)
    with pytest.raises(QnavError, match=cause):
        Recording(tmp_path / name)


def test_a_slow_reader_gets_only_the_newest_frame(monkeypatch):
    capture, before = FakeCapture(map(shade, range(20))).plug_in(monkeypatch), time.monotonic()
    monkeypatch.setattr(camera_module, "UNPLUGGED_S", 60)
    with LiveCamera(0, (64, 48)) as camera:
        assert capture.drained.wait(60) and camera.newest().picture[0, 0, 0] == 19
        assert before < camera.newest().time <= time.monotonic()
    assert capture.released
    assert {(cv2.CAP_PROP_FRAME_WIDTH, 64), (cv2.CAP_PROP_AUTOFOCUS, 0)} <= set(capture.settings)


def test_a_camera_that_cannot_serve_is_named(monkeypatch):
    closed = cv2.VideoCapture()
    monkeypatch.setattr(cv2, "VideoCapture", lambda index: closed)
    with pytest.raises(CameraError, match="There is no camera 3"), LiveCamera(3):
        pass
    capture = FakeCapture(itertools.repeat(shade(0))).plug_in(monkeypatch)
    with (
        pytest.raises(CameraError, match="gives 64 x 48 when asked for 1280 x 720"),
        LiveCamera(0, (1280, 720)),
    ):
        pass
    assert capture.released
    FakeCapture([]).plug_in(monkeypatch)
    monkeypatch.setattr(camera_module, "FIRST_FRAME_S", 0.05)
    with pytest.raises(CameraError, match="sends no picture"), LiveCamera(0):
        pass


def test_a_frozen_picture_is_never_new(monkeypatch):
    FakeCapture(shade(5) for _ in itertools.count()).plug_in(monkeypatch)
    monkeypatch.setattr(camera_module, "FROZEN_S", 0.1)
    with LiveCamera(0) as camera:
        frames = fresh_frames(camera, threading.Event())
        next(frames)
        with pytest.raises(CameraError, match="frozen"):
            next(frames)


def test_unplugging_ends_the_log_and_keeps_its_rows(monkeypatch):
    (scene, rig), rows = shared_room(), []
    FakeCapture(
        itertools.takewhile(lambda _: len(rows) < 3, map(scene.picture, itertools.repeat(POSE)))
    ).plug_in(monkeypatch)
    monkeypatch.setattr(camera_module, "UNPLUGGED_S", 0.05)
    log = PoseLog(rig)
    with LiveCamera(0, rig.lens.image_size) as camera:
        for row in log.live(camera):
            rows.append(row)
    assert "Check its cable" in log.failure and log.found == len(rows) >= 3
    frame, x, y, heading, moment, age = rows[2]
    assert frame == 2 and (x, y, heading) == pytest.approx(POSE, abs=0.005) and moment > 0 and age > 0


def test_the_collector_takes_only_new_views_of_a_still_board():
    collector, pictures, clock = ViewCollector(), board_pictures(), itertools.count(0, 0.3)
    for picture in pictures[:3]:
        collector.offer(Frame(picture, next(clock)))
    assert not collector.views
    for _ in range(4):
        collector.offer(Frame(pictures[0], next(clock)))
    assert len(collector.views) == 1 and "top right" in collector.advice
    tinted = draw_coverage(np.zeros((90, 160, 3), np.uint8), collector)
    assert tinted[80, 150].any() and not tinted[1, 1].any()
    for picture in np.repeat(pictures, 2, axis=0):
        if not collector.finished:
            collector.offer(Frame(picture, next(clock)))
    assert collector.fit.lens.camera_matrix[0][0] == pytest.approx(
        shared_room()[0].camera.optics.focal_px, 0.003
    )


def clip(path, frames=60):
    video = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"mp4v"), 30, (1280, 720))
    for _ in range(frames):
        video.write(shared_room()[0].picture(POSE))
    video.release()
    return path.read_bytes()


def tracked(path):
    log = PoseLog(shared_room()[1])
    return list(log.recorded(Recording(path))), log.notes


def test_a_header_that_claims_too_many_frames_is_no_alarm_and_thins_nothing(tmp_path):
    """As when the sound outlasts the pictures: the count is worked out from the duration."""
    data, two_seconds = clip(tmp_path / "whole.mkv"), struct.pack(">d", 2_000)
    assert two_seconds in data
    (tmp_path / "long.mkv").write_bytes(data.replace(two_seconds, struct.pack(">d", 20_000)))
    assert cv2.VideoCapture(str(tmp_path / "long.mkv")).get(cv2.CAP_PROP_FRAME_COUNT) == 600
    rows, notes = tracked(tmp_path / "long.mkv")
    assert (len(rows), notes) == (60, []) and len(
        list(Recording(tmp_path / "long.mkv").frames(most=30))
    ) == 30


@pytest.mark.parametrize("name", ["vfr.mkv", "trim.mp4", "audio.mkv"])
def test_healthy_videos_from_another_program(test_data, name):
    log = PoseLog(Rig.load(test_data / "reports" / "video-rig.json"))
    assert all(row[1] for row in log.recorded(Recording(test_data / "reports" / name))) and not log.notes


@pytest.mark.parametrize("kind", ["avi", "mkv", "mp4"])
def test_a_file_that_is_cut_short_is_known(tmp_path, kind):
    data = clip(path := tmp_path / f"clip.{kind}")
    assert not is_cut_short(path)
    path.write_bytes(data[: len(data) * 2 // 3])
    assert is_cut_short(path) and (
        kind == "mp4" or "cut short" in tracked(path)[1][-1]
    )  # no index, so no frames


def test_frames_after_a_damaged_part_keep_their_numbers(tmp_path):
    data = bytearray(clip(path := tmp_path / "clip.mp4"))
    data[len(data) // 3 : len(data) // 2] = bytes(len(data) // 2 - len(data) // 3)
    path.write_bytes(data)
    frames = list(Recording(path).frames())
    assert len(frames) == 60 and frames[-1].picture is not None and any(it.picture is None for it in frames)
