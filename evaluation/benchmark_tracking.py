"""Measures the tracker on rendered rooms, beside the usual method in the same run."""

import math
import time
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
import psutil  # type: ignore[import-untyped]
from shapely import Point, box, union_all

from qnav.task.arena import Arena, load_arena
from qnav.virtual.scene import Scene
from qnav.vision.arrays import Floats, Picture
from qnav.vision.lens_fit import calibrate_lens
from qnav.vision.rig import ROBOT_ID, Rig
from qnav.vision.survey import calibrate_arena
from qnav.vision.tracker import Tracker

FPS, EXPOSURE_S = 30, 1 / 60
RADII = {"obstacle12": 0.07, "kit_room": 0.11}
SEEDS = range(100, 105)  # develop on others
HARD = {"tilt": math.radians(15), "barrel": -0.35, "light": 0.1, "noise": 3.0}
# The optics, and the robot's speed in metres a second.
CASES: dict[str, tuple[dict[str, Any], float]] = {
    "as drawn": ({}, 0.3),
    "tilted 15 degrees": ({"tilt": HARD["tilt"]}, 0.3),
    "barrel, k1 = -0.35": ({"barrel": HARD["barrel"]}, 0.3),
    "a tenth of the light": ({"light": HARD["light"], "noise": HARD["noise"]}, 0.3),
    "0.6 m/s": ({}, 0.6),
    "all four at once": (HARD, 0.6),
}


def calibrated(name: str, seed: int, **optics: Any) -> tuple[Scene, Rig]:
    scene = Scene(load_arena(name), RADII[name], seed, **optics)
    lens = calibrate_lens(scene.board_views()).lens
    return scene, calibrate_arena([scene.picture(None)], lens, scene.layout).rig


def drive(arena: Arena, speed: float, seed: int) -> Iterator[tuple[Floats, Floats]]:
    """The pose at each frame, and its change per second. It drives in arcs, and spins away from walls."""
    random = np.random.default_rng(seed)
    walls = union_all([wall.shape() for wall in arena.walls] + [box(*arena.boundary.bounds).exterior])
    pose = np.array([*arena.start.center, random.uniform(-math.pi, math.pi)])
    while True:
        rate = np.array([speed * math.cos(pose[2]), speed * math.sin(pose[2]), random.uniform(-2, 2)])
        if walls.distance(Point(*(pose + rate / FPS)[:2])) < RADII[arena.name]:
            rate = np.array([0, 0, 10 * speed])
        yield pose, rate
        pose = pose + rate / FPS


def film(scene: Scene, speed: float, seed: int, frames: int) -> Iterator[tuple[Picture, float, Floats]]:
    """Each frame, its time, and the pose halfway through its exposure."""
    for frame, (pose, rate) in zip(range(frames), drive(scene.arena, speed, seed), strict=False):
        half = rate * EXPOSURE_S / 2
        yield scene.picture(tuple(pose + half), tuple(pose - half)), frame / FPS, pose


def miss(found: tuple[float, float, float], truth: Floats) -> tuple[float, float]:
    """Millimetres and degrees."""
    turned = math.remainder(found[2] - truth[2], math.tau)
    return 1000 * math.dist(found[:2], truth[:2]), abs(math.degrees(turned))


class UsualMethod:
    """Undistort with cached maps, warp the floor to 600 x 600, and detect with OpenCV's defaults."""

    SIDE = 600

    def __init__(self, rig: Rig) -> None:
        matrix, distortion = np.array(rig.lens.camera_matrix), np.array(rig.lens.dist_coeffs)
        self._maps = cv2.initUndistortRectifyMap(
            matrix, distortion, np.eye(3), matrix, rig.lens.image_size, cv2.CV_16SC2
        )
        width, height = rig.layout.arena_size
        self._to_floor = np.array(
            [[width / self.SIDE, 0, -width / 2], [0, -height / self.SIDE, height / 2], [0, 0, 1]]
        )
        rotation = np.array(rig.rotation)
        floor_to_pixels = matrix @ np.column_stack([rotation[:, :2], -rotation @ rig.position])
        self._warp = np.linalg.inv(floor_to_pixels @ self._to_floor)
        self._detector = cv2.aruco.ArucoDetector(cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50))

    def track(self, picture: Picture) -> tuple[float, float, float] | None:
        straight = cv2.remap(picture, *self._maps, cv2.INTER_LINEAR)
        flat = cv2.warpPerspective(straight, self._warp, (self.SIDE, self.SIDE))
        outlines, ids, _ = self._detector.detectMarkers(flat)
        if not len(outlines) or ROBOT_ID not in ids:
            return None
        outline = outlines[np.ravel(ids).tolist().index(ROBOT_ID)]
        corners = cv2.perspectiveTransform(outline, self._to_floor)[0]
        (x, y), ahead = corners.mean(axis=0), corners[0] + corners[1] - corners[2] - corners[3]
        return x, y, math.atan2(ahead[1], ahead[0])


def accuracy_words(errors: list[tuple[float, float]], frames: int) -> str:
    (mm, degrees), (worst_mm, worst_degrees) = np.percentile(errors, [95, 100], axis=0)
    return (
        f"found {len(errors)} of {frames}; 95% within {mm:.2f} mm and {degrees:.2f} degrees; "
        f"the worst {worst_mm:.2f} mm and {worst_degrees:.2f} degrees"
    )


def measure_accuracy(frames: int = 100) -> None:
    for name in RADII:
        for case, (optics, speed) in CASES.items():
            errors = []
            for seed in SEEDS:
                scene, rig = calibrated(name, seed, **optics)
                tracker = Tracker(rig)
                for picture, moment, truth in film(scene, speed, seed, frames):
                    if pose := tracker.track(picture, moment).pose:
                        errors.append(miss(pose, truth))
            print(f"{name}, {case}: {accuracy_words(errors, frames * len(SEEDS))}")


def measure_speed(frames: int = 600) -> None:
    scene, rig = calibrated("obstacle12", SEEDS[0], roll=0.0)
    tracker, usual = Tracker(rig), UsualMethod(rig)
    seconds = {"qnav": 0.0, "the usual method": 0.0}
    errors: dict[str, list[tuple[float, float]]] = {method: [] for method in seconds}
    for picture, moment, truth in film(scene, 0.3, SEEDS[0], frames):
        for method in seconds:
            started = time.process_time()
            pose = tracker.track(picture, moment).pose if method == "qnav" else usual.track(picture)
            seconds[method] += time.process_time() - started
            errors[method] += [miss(pose, truth)] if pose else []
    for method, total in seconds.items():
        print(f"{method}: {1000 * total / frames:.2f} ms a frame; {accuracy_words(errors[method], frames)}")
    print(f"qnav is {seconds['the usual method'] / seconds['qnav']:.1f} times as fast")


def measure_memory(frames: int = 10_000) -> None:
    """Calibration's peak would hide a slow leak, so this reads the present size."""
    scene, rig = calibrated("obstacle12", SEEDS[0])
    tracker, sizes = Tracker(rig), {}
    for count, (picture, moment, _) in enumerate(film(scene, 0.3, SEEDS[0], frames), 1):
        tracker.track(picture, moment)
        if count in (frames // 10, frames // 2, frames):
            sizes[count] = psutil.Process().memory_info().rss / 1e6
    print("Memory: " + ", ".join(f"{size:.1f} MB after {count:,} frames" for count, size in sizes.items()))


if __name__ == "__main__":
    cv2.setNumThreads(1)
    print(f"OpenCV {cv2.__version__}, one thread, CPU time")
    measure_speed()
    measure_memory()
    measure_accuracy()
