"""The obstacle detector, on rendered floors whose things are known."""

import functools
import math

import cv2
import numpy as np
import pytest
import shapely
from cluttered_floors import BLACK, GREY, OAK, ROBOT_RADIUS, SKIN, WHITE, Floor, clutter
from rooms import true_lens
from scenes import arena_with

from qnav.maps.camera_map import seen_map
from qnav.task.pose import Pose
from qnav.virtual.scene import Scene
from qnav.virtual.things import Thing
from qnav.vision.obstacle_detector import ObstacleDetector
from qnav.vision.survey import calibrate_arena
from qnav.vision.tracker import Tracker

CELL = 0.008


@functools.cache
def floor(pattern):
    return Floor(2, GREY, "plain") if pattern == "plain" else Floor(1, OAK, pattern)


def look(room, picture, robot=None, empty=None, cell=CELL):
    detector = ObstacleDetector(room.rig, room.empty if empty is None else empty, cell, ROBOT_RADIUS)
    return detector.detect(picture, room.rig, robot)


def at(cells, x, y, size=(2.0, 1.5)):
    return cells[int((y + size[1] / 2) / CELL), int((x + size[0] / 2) / CELL)]


def mapped(room, picture, robot=None):
    view = look(room, picture, robot, cell=0.004)
    assert view.problem is None
    return shapely.union_all([wall.shape() for wall in seen_map(view.occupied, 0.004, (2.0, 1.5)).walls])


@pytest.mark.parametrize("pattern", ["grained", "plain", "tiled"])
def test_clutter_is_covered_and_hollows_stay_open(pattern):
    room = floor(pattern)
    things, robot = clutter(3, room.colour)
    things = things if pattern == "grained" else things[:-1]  # a side of that box can be invisible
    walls = mapped(room, room.picture(things, robot), robot)
    missed_mm, phantom_cm2 = room.score(walls, things)
    assert missed_mm <= 10
    assert phantom_cm2 <= (150 if pattern == "plain" else 100)  # there a sharp shadow counts as a thing
    assert not any(walls.intersects(thing.footprint.envelope.centroid) for thing in things[:3:2])


def test_a_rings_hollow_stays_open_in_a_passer_bys_shadow():
    room, centre = floor("plain"), shapely.Point(-0.55, -0.35)
    ring = Thing(centre.buffer(0.14) - centre.buffer(0.11), 0.06, (0.1, 0.4, 0.15))
    walls = mapped(room, room.picture([ring], later=True))
    assert not walls.intersects(centre) and room.score(walls, [ring]).missed_mm <= 10


def test_cells_run_from_the_lowest_x_and_y_and_cover_the_arena():
    room = floor("grained")
    picture = room.picture([Thing.box((0.6, -0.4), (0.1, 0.2), height=0.005, colour=WHITE)])
    for cell in 0.004, 0.007, 0.03:
        view = look(room, picture, cell=cell)
        assert view.occupied.shape == view.seen.shape == (math.ceil(1.5 / cell), math.ceil(2.0 / cell))
        rows, columns = np.nonzero(view.occupied)
        centre = (np.array([columns.mean(), rows.mean()]) + 0.5) * cell - (1.0, 0.75)
        assert centre == pytest.approx((0.6, -0.4), abs=cell / 2 + 0.001)


@pytest.mark.parametrize("pattern", ["grained", "plain"])
def test_the_robot_its_shadow_a_passer_by_and_another_light_are_no_obstacles(pattern):
    room = floor(pattern)
    for x, y in (0.85, 0.6), (-0.8, 0.55), (-0.5, -0.3):
        view = look(room, room.picture([], Pose(x, y, x), later=True), Pose(x + 0.007, y - 0.007, x))
        assert view.problem is None and not view.occupied.any()
        assert not at(view.seen, x, y) and view.seen.mean() > 0.96


@pytest.mark.parametrize("colour", [SKIN, BLACK, (0.18, 0.18, 0.18)])
def test_a_foot_3_cm_in_front_of_the_robot_is_seen(colour):
    room, robot = floor("plain"), Pose(0.1, 0.0, 0.0)
    foot = Thing.box((0.1 + ROBOT_RADIUS + 0.03 + 0.05, 0.0), (0.1, 0.08), height=0.04, colour=colour)
    assert at(look(room, room.picture([foot], robot), robot).occupied, 0.1 + ROBOT_RADIUS + 0.04, 0.0)


def test_a_box_of_exactly_the_floors_colour_is_found_by_the_grain_that_it_hides():
    room, things = floor("grained"), [Thing.box((0.1, 0.1), (0.3, 0.2), height=0.03, colour=OAK)]
    assert room.score(mapped(room, room.picture(things)), things).missed_mm <= 20  # its corners are rounded


def test_a_side_that_looks_like_its_shadow_is_mapped_to_its_foot():
    room = floor("plain")
    things = [Thing.box((0.7, 0.0), (0.2, 0.2), height=0.25, colour=(0.38,) * 3)]
    assert room.score(mapped(room, room.picture(things)), things).missed_mm <= 10


def test_what_stood_in_the_floor_picture_is_no_obstacle_and_the_robots_place_is_unseen():
    room, wall = floor("plain"), [Thing.box((-0.5, 0.0), (0.03, 0.6), colour=BLACK)]
    view = look(room, room.picture(wall), empty=room.picture(wall, Pose(0.5, 0.3, 1.0)))
    assert view.problem is None and not view.occupied.any()
    assert not at(view.seen, 0.5, 0.3) and at(view.seen, 0.5, -0.3)


def test_a_patch_of_sun_on_a_grained_floor_is_no_obstacle():
    room = floor("grained")
    sun = np.zeros(room.empty.shape[:2], np.float32)
    sun[:, 700:1000] = 1
    lit = room.picture(light=0.6) * (1 + cv2.blur(sun, (9, 9))[..., None] * (0.3, 0.36, 0.4))
    view = look(room, lit.astype(np.uint8))
    assert view.problem is None and view.occupied.sum() * CELL**2 < 0.01


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda picture: picture // 5, "light has changed"),
        (lambda picture: cv2.convertScaleAbs(picture, alpha=1.7), "light has changed"),
        (lambda picture: (picture * (1.0, 0.5, 0.3)).astype(np.uint8), "light has changed"),
        (lambda picture: np.roll(picture, 30, axis=0), "Most of the floor differs"),
        (lambda picture: picture[:720, :1280], "1280 x 720"),
    ],
)
def test_a_floor_picture_that_no_longer_fits_is_named(spoil, cause):
    view = look(floor("grained"), spoil(floor("grained").empty))
    assert cause in view.problem and not view.seen.any()


def test_at_home_a_knock_and_drifting_light_leave_only_the_box():
    scene = Scene(arena_with(size=[1.6, 1.2], rim=False), 0.07, seed=3, home=True, size=(1280, 720))
    empty = scene.floor_picture()
    rig = calibrate_arena([empty], true_lens(scene), scene.layout).rig
    detector, tracker = ObstacleDetector(rig, empty, CELL, 0.07), Tracker(rig, most_error=0.02)
    scene.place(box := Thing.box((0.3, 0.2), (0.1, 0.1)))
    scene.knock(0.02)
    scene.light_at(300)
    picture = scene.picture((-0.3, -0.2, 1.0))
    pose = tracker.track(picture, 0.0).pose
    view = detector.detect(picture, tracker.rig, pose)
    rows, columns = np.nonzero(view.occupied)
    centres = shapely.points((np.c_[columns, rows] + 0.5) * CELL - (0.8, 0.6))
    assert at(view.occupied, 0.3, 0.2, (1.6, 1.2)) and shapely.distance(box.footprint, centres).max() < 0.07
