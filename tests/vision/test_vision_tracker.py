"""The tracker on rendered rooms: its accuracy, and each way in which it must give no pose."""

import gc
import math
import tracemalloc

import cv2
import numpy as np
import pytest
from rooms import POSE, error, is_at, new_room, patch_at, shared_room, with_two_robots, without_corners

from qnav.task.arena import load_arena
from qnav.virtual.scene import Scene
from qnav.virtual.things import Thing
from qnav.vision import tracker as tracker_module
from qnav.vision.detection import Miss
from qnav.vision.lens_fit import calibrate_lens
from qnav.vision.rig import Layout
from qnav.vision.survey import calibrate_arena
from qnav.vision.tracker import SWEEP_EVERY, Tracker

ELSEWHERE = (0.45, 0.42, -2.0)


def miss(detection):
    assert detection.pose is None
    return detection.problem.kind


@pytest.mark.parametrize(
    ("arena", "radius", "speed", "optics"),
    [
        ("obstacle12", 0.07, 0.6, {"tilt": math.radians(15), "roll": 2.2, "barrel": -0.35}),
        ("obstacle12", 0.07, 0.3, {"roll": -1.5, "light": 0.1, "noise": 3.0}),
        ("kit_room", 0.11, 0.6, {"tilt": math.radians(15), "roll": math.pi, "barrel": -0.3, "light": 0.2}),
    ],
)
def test_a_blurred_robot_is_tracked_to_a_millimetre_after_calibrating(arena, radius, speed, optics):
    scene = Scene(load_arena(arena), radius, seed=7, **optics)
    lens = calibrate_lens(scene.board_views()).lens
    tracker = Tracker(calibrate_arena([scene.picture(None)], lens, scene.layout).rig)
    half_width, half_height = np.array(scene.arena.size) / 2 - radius

    def lap(seconds):
        """Round the rim, where the lens and the marker's height matter most."""
        angle = seconds * speed / half_width
        return half_width * math.cos(angle), half_height * math.sin(angle), angle + math.pi / 2

    errors = []
    for moment in np.linspace(0, math.tau * half_width / speed, 50):
        detection = tracker.track(scene.picture(lap(moment + 1 / 120), lap(moment - 1 / 120)), moment)
        errors.append(error(detection.pose, lap(moment)))
    assert (np.percentile(errors, 95, axis=0) < (1.0, 0.5)).all()


def test_other_marker_sizes_and_heights():
    sizes = {"marker_size": 0.12, "corner_height": 0.15, "robot_marker_size": 0.1, "robot_marker_height": 0.2}
    scene, rig = new_room(layout=Layout.for_arena(load_arena("obstacle12"), **sizes))
    assert is_at(Tracker(rig).track(scene.picture(POSE), 0), POSE)


def test_markers_of_twenty_pixels_are_found():
    scene, rig = new_room(seed=15, size=(640, 480))
    assert max(error(Tracker(rig).track(scene.picture(POSE), 0).pose, POSE)) < 1.5


def test_only_a_window_is_searched_until_the_robot_is_missed(monkeypatch):
    (scene, rig), areas, find = shared_room(), [], tracker_module.find_sized
    monkeypatch.setattr(
        tracker_module, "find_sized", lambda view, *rest: areas.append(view[..., 0].size) or find(view, *rest)
    )
    tracker = Tracker(rig)
    for frame in range(10):
        pose = POSE[0], POSE[1] + 0.02 * frame, POSE[2]
        assert is_at(tracker.track(scene.picture(pose), frame / 30), pose)
    assert areas[0] == 1280 * 720 and max(areas[1:]) < 1280 * 720 / 50
    assert is_at(tracker.track(scene.picture(ELSEWHERE), 10 / 30), ELSEWHERE)
    assert areas[-1] == 1280 * 720


def test_a_hidden_robot_has_no_pose_and_is_found_again_at_once():
    scene, rig = shared_room()
    tracker = Tracker(rig)
    assert is_at(tracker.track(scene.picture(POSE), 0.0), POSE)
    assert miss(tracker.track(scene.picture(POSE, covered=True), 0.1)) == Miss.NOT_SEEN
    assert miss(tracker.track(scene.picture(None), 0.2)) == Miss.NOT_SEEN
    detection = tracker.track(scene.picture(ELSEWHERE), 0.3)
    assert is_at(detection, ELSEWHERE) and detection.time == 0.3 and detection.problem is None


def test_a_partly_hidden_marker_gives_a_good_pose_or_none():
    (scene, rig), random, errors = shared_room(), np.random.default_rng(0), []
    centre, tracker = scene.camera.pixels(np.array([*POSE[:2], 0.1])), Tracker(rig)
    for frame in range(60):
        spot = (centre + random.normal(0, 16, 2)).astype(int).tolist()
        picture = cv2.circle(scene.picture(POSE), spot, 8, [int(random.integers(256))] * 3, cv2.FILLED)
        if pose := tracker.track(picture, frame / 30).pose:
            errors.append(error(pose, POSE))
    assert 10 < len(errors) < 50 and (np.max(errors, axis=0) < 2).all()


def test_a_lifted_robot_has_no_pose():
    scene, rig = shared_room()
    assert miss(Tracker(rig).track(scene.picture(POSE, lifted=0.35), 0)) == Miss.OFF_PLANE


def test_a_second_marker_is_noticed_and_never_taken_for_the_robot():
    scene, rig = shared_room()
    both, tracker = with_two_robots(scene, POSE, ELSEWHERE), Tracker(rig)
    assert miss(Tracker(rig).track(both, 0)) == Miss.SEEN_TWICE
    tracker.track(scene.picture(POSE), 0)
    detections = [tracker.track(both, frame / 30) for frame in range(1, SWEEP_EVERY + 1)]
    assert all(is_at(each, POSE) for each in detections[:-1]) and miss(detections[-1]) == Miss.SEEN_TWICE
    assert miss(tracker.track(scene.picture(ELSEWHERE), 1.5)) == Miss.SEEN_TWICE  # only the spare shows
    assert is_at(tracker.track(scene.picture(POSE), 4.0), POSE)


def test_a_knock_is_corrected_in_its_first_frame():
    scene, rig = new_room()
    tracker = Tracker(rig)
    assert is_at(tracker.track(scene.picture(POSE), 0), POSE) and tracker.moved == 0
    for number, degrees in enumerate((0.05, 0.4, 2.0), 1):
        scene.knock(math.radians(degrees), towards=math.pi * number)
        assert is_at(tracker.track(scene.picture(POSE), number), POSE)
    assert tracker.moved > 0.04
    assert np.allclose(
        tracker.rig.project((0.3, 0.2, 0)), scene.camera.pixels(np.array([0.3, 0.2, 0])), 0, 0.3
    )


def test_a_knock_needs_three_corner_markers_that_agree():
    scene, rig = new_room()
    scene.knock(math.radians(0.5))
    tracker, kicked = Tracker(rig), scene.picture(POSE)
    patch = patch_at(scene, scene.layout.corner_centres[0])
    kicked[patch] = np.roll(kicked[patch], (5, -5), axis=(0, 1))
    assert miss(tracker.track(kicked, 0)) == Miss.CAMERA_MOVED
    assert miss(tracker.track(without_corners(scene, scene.picture(POSE), 1, 2), 1)) == Miss.CAMERA_MOVED
    assert is_at(tracker.track(without_corners(scene, scene.picture(POSE), 1), 2), POSE)


def test_a_zoomed_camera_is_not_taken_for_a_knocked_one():
    scene, rig = shared_room()
    zoom = cv2.getRotationMatrix2D((640, 360), 0, 0.88)
    problem = Tracker(rig).track(cv2.warpAffine(scene.picture(POSE), zoom, (1280, 720)), 0).problem
    assert problem.kind == Miss.CAMERA_MOVED and "zoomed" in problem.words


def test_a_still_camera_needs_two_corner_markers_and_ignores_a_kicked_one():
    scene, rig = shared_room()
    tracker, kicked = Tracker(rig), scene.picture(POSE)
    patch = patch_at(scene, scene.layout.corner_centres[2])
    kicked[patch] = np.roll(kicked[patch], 2, axis=1)
    assert is_at(tracker.track(kicked, 0), POSE) and tracker.moved == 0
    assert is_at(tracker.track(without_corners(scene, scene.picture(POSE), 1, 2), 1), POSE)
    for hidden in (1, 2, 3), (1, 2, 3, 4):
        assert (
            miss(tracker.track(without_corners(scene, scene.picture(POSE), *hidden), 2))
            == Miss.CORNERS_HIDDEN
        )


def test_faults_of_the_set_up_are_named():
    scene, rig = shared_room()
    picture = scene.picture(POSE)
    assert miss(Tracker(rig).track(cv2.flip(picture, 1), 0)) == Miss.MIRRORED
    problem = Tracker(rig).track(cv2.resize(picture, (640, 360)), 0).problem
    assert problem.kind == Miss.WRONG_RESOLUTION and "640 x 360" in problem.words
    assert is_at(Tracker(rig).track(np.pad(picture, ((0, 1), (0, 1), (0, 0))), 0), POSE)


def test_memory_does_not_grow():
    scene, rig = shared_room()
    tracker, pictures = Tracker(rig), [scene.picture((POSE[0], POSE[1] + step / 100, 0)) for step in range(4)]

    def held_after(frames):
        assert all(tracker.track(pictures[frame % 4], frame / 30).pose for frame in frames)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before, after = held_after(range(100)), held_after(range(100, 400))
    finally:
        tracemalloc.stop()
    assert after - before < 300 * 30  # bytes: less than a number and its place in a list for each frame


def test_rendered_boxes_hide_only_what_is_lower_and_behind_them():
    scene, rig = new_room()
    scene.place(Thing.box(POSE[:2], (0.2, 0.2), height=0.05))
    assert is_at(Tracker(rig).track(scene.picture(POSE), 0), POSE)
    scene.place(Thing.box(POSE[:2], (0.2, 0.2), height=0.15))
    assert miss(Tracker(rig).track(scene.picture(POSE), 0)) == Miss.NOT_SEEN


def test_a_seed_gives_the_same_pictures():
    first, again, other = (
        Scene(load_arena("kit_room"), 0.11, seed, size=(320, 180)).picture(POSE) for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)
