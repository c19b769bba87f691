"""Rendered rooms and fake cameras for the vision tests."""

import functools
import itertools
import math
import threading
import time

import cv2
import numpy as np

from qnav.task.arena import load_arena
from qnav.virtual.scene import Scene
from qnav.vision.lens import Lens
from qnav.vision.survey import calibrate_arena

POSE = (-0.42, -0.3, 0.7)  # clear of the walls in obstacle12 and in kit_room
SMALL = {"size": (1280, 720), "roll": 0.0, "tilt": 0.1}


def true_lens(scene):
    optics = scene.camera.optics
    (cx, cy), focal, k1 = optics.centre_px.tolist(), optics.focal_px, optics.barrel
    return Lens(
        image_size=optics.size,
        camera_matrix=((focal, 0, cx), (0, focal, cy), (0, 0, 1)),
        dist_coeffs=(k1, k1**2 + 0.02, *optics.decentring, 0),
    )


def new_room(arena="obstacle12", seed=0, layout=None, **optics):
    """A scene at 720p, which is quick, and its rig."""
    scene = Scene(load_arena(arena), 0.07, seed, layout, **SMALL | optics)
    return scene, calibrate_arena([scene.picture(None)], true_lens(scene), scene.layout).rig


shared_room = functools.cache(new_room)  # for tests that leave the scene as it is


@functools.cache
def board_pictures():
    return list(shared_room()[0].board_views())


def error(pose, truth):
    """Millimetres and degrees."""
    turned = math.remainder(pose[2] - truth[2], math.tau)
    return 1000 * math.dist(pose[:2], truth[:2]), abs(math.degrees(turned))


def is_at(detection, truth):
    assert detection.pose, detection.problem
    millimetres, degrees = error(detection.pose, truth)
    return millimetres < 1 and degrees < 0.5


def patch_at(scene, point, reach=32):
    x, y = scene.camera.pixels(np.array(point)).astype(int)
    return np.s_[max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach]


def without_corners(scene, picture, *ids):
    for number in ids:
        picture[patch_at(scene, scene.layout.corner_centres[number - 1])] = 90
    return picture


def with_two_robots(scene, pose, other):
    picture, patch = scene.picture(pose), patch_at(scene, (*other[:2], 0.1), 45)
    picture[patch] = scene.picture(other)[patch]
    return picture


def write_video(path, pictures):
    pictures = iter(pictures)
    first = next(pictures)
    video = cv2.VideoWriter(
        str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"MJPG"), 30, first.shape[1::-1]
    )
    for picture in itertools.chain([first], pictures):
        video.write(picture)
    video.release()
    return path


class FakeCapture:
    """Stands for `cv2.VideoCapture`. When its pictures run out it fails to read, as an unplugged one does."""

    def __init__(self, pictures, interval=0.005):
        self.settings, self.released, self.drained = [], False, threading.Event()
        self._pictures, self._interval = iter(pictures), interval

    def plug_in(self, monkeypatch):
        monkeypatch.setattr(cv2, "VideoCapture", lambda index: self)
        return self

    def isOpened(self):
        return True

    def set(self, setting, value):
        self.settings.append((setting, value))
        return False

    def read(self):
        time.sleep(self._interval)
        picture = next(self._pictures, None)
        if picture is None:
            self.drained.set()
        return picture is not None, picture

    def release(self):
        self.released = True
