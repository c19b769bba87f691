"""Measures `qnav map` and the live obstacle detector. QNAV_TEST_DATA adds the outside picture sets."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import shapely
from cluttered_floors import CREAM, GREY, OAK, ROBOT_RADIUS, Floor, Score, clutter, score

from qnav import api
from qnav.task.arena import Arena, load_arena
from qnav.virtual.scene import Scene
from qnav.virtual.things import Thing
from qnav.vision.obstacle_detector import ObstacleDetector
from qnav.vision.recording import write_picture
from qnav.vision.survey import calibrate_arena
from qnav.vision.tracker import Tracker

SEEDS = range(100, 112)  # develop on others
LIVE_CELL_M, FRAMES = 0.008, 200


def walls_of(arena: Arena) -> shapely.Geometry:
    return shapely.union_all([wall.shape() for wall in arena.walls])


def report(name: str, scores: list[Score]) -> None:
    missed, phantom = np.array(scores).T
    print(
        f"{name}: of {len(scores)} maps, {(missed <= 10).sum()} miss by 10 mm or less (worst "
        f"{missed.max():.1f}), {(phantom <= 100).sum()} have 100 cm2 of phantom or less (median "
        f"{np.median(phantom):.0f}, worst {phantom.max():.0f}), and "
        f"{((missed <= 10) & (phantom <= 100)).sum()} do both"
    )


def measure_outside_sets(data: Path, folder: Path) -> None:
    scores, seconds = [], []
    for truth_file in sorted(data.glob("rooms/*/truth.json")):
        files = ["--rig", truth_file.with_name("rig.json"), "--empty", truth_file.with_name("empty.jpg")]
        for view in "room", "later":
            things = json.loads(truth_file.read_text())[view]
            command = [sys.executable, "-m", "qnav", "map", truth_file.with_name(f"{view}.jpg"), *files]
            started = time.perf_counter()
            subprocess.run(list(map(str, command)), cwd=folder, check=True, capture_output=True)
            seconds.append(time.perf_counter() - started)
            shapes = ([shapely.Polygon(it[key]) for it in things] for key in ("footprint", "silhouette"))
            scores.append(score(walls_of(load_arena(folder / "room.toml")), *shapes))
    report("Outside pictures", scores)
    print(f"The whole command: median {np.median(seconds):.2f} s, at most {max(seconds):.2f} s")


def measure_rendered_floors(pattern: str, folder: Path) -> None:
    """Each floor is mapped twice, and the second time without the box that has the floor's hue."""
    scores: dict[str, list[Score]] = {"with": [], "without": []}
    for seed in SEEDS:
        floor = Floor(seed, (OAK, GREY, CREAM)[seed % 3], pattern)
        floor.rig.write(folder / "rig.json")
        write_picture(folder / "rig.floor.png", floor.empty)
        everything, robot = clutter(seed, floor.colour)
        for word, things in ("with", everything), ("without", everything[:-1]):
            write_picture(folder / "room.png", floor.picture(things, robot, later=bool(seed % 2)))
            arena = api.map(folder / "room.png", folder / "room.toml", rig=folder / "rig.json", robot="kit")
            scores[word].append(floor.score(walls_of(arena), things))
    for word, each in scores.items():
        report(f"{pattern.capitalize()} floors, {word} a box of the floor's hue", each)


def measure_live() -> None:
    arena = load_arena("kit_room").model_copy(update={"walls": (), "rim": False})
    scene = Scene(arena, ROBOT_RADIUS, SEEDS[0], home=True)
    empty = scene.floor_picture()
    rig = calibrate_arena([empty], scene.calibrated_lens().lens, scene.layout).rig
    detector, tracker = ObstacleDetector(rig, empty, LIVE_CELL_M, ROBOT_RADIUS), Tracker(rig, most_error=0.02)
    scene.place(*(Thing.box((x, y), (0.2, 0.15)) for x in (-0.7, 0, 0.7) for y in (-0.45, 0.45)))
    seconds = []
    for frame, x in enumerate(np.linspace(-1, 1, FRAMES).tolist()):
        picture, started = scene.picture((x, 0.0, 0.0)), time.process_time()
        pose, tracked = tracker.track(picture, frame / 5).pose, time.process_time()
        assert detector.detect(picture, tracker.rig, pose).occupied.any()
        seconds.append((tracked - started, time.process_time() - tracked))
    tracking, detection = 1000 * np.mean(seconds, axis=0)
    print(
        "Live, 1080p over {:g} x {:g} m: ".format(*arena.size)
        + f"detection {detection:.1f} ms and tracking {tracking:.1f} ms of CPU time a frame, or "
        f"{1000 / (tracking + detection):.0f} frames a second"
    )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    measure_live()
    with tempfile.TemporaryDirectory() as scratch:
        if outside := os.environ.get("QNAV_TEST_DATA"):
            measure_outside_sets(Path(outside).absolute(), Path(scratch))
        for name in "grained", "plain", "tiled":
            measure_rendered_floors(name, Path(scratch))
