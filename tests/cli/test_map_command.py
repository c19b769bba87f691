"""`qnav map` and `--floor`, as users run them."""

import functools
import itertools
import json
import subprocess
import sys

import cv2
import numpy as np
import pypdfium2
import pytest
import shapely
from cluttered_floors import OAK, Floor, clutter, score
from rooms import FakeCapture, write_video

from qnav import QnavError, api
from qnav.maps.camera_map import seen_map
from qnav.task.arena import load_arena
from qnav.task.pose import Pose
from qnav.task.task import Task
from qnav.virtual.things import Thing
from qnav.vision.floor_picture import load_floor_picture
from qnav.vision.recording import read_picture, write_picture
from qnav.vision.rig import Rig

THINGS, ROBOT = clutter(1, OAK)


@functools.cache
def floor():
    return Floor(1, OAK, "grained")


@functools.cache
def cluttered():
    return floor().picture(THINGS, ROBOT, later=True)


def walls_of(arena):
    """Outlines alone, as a program that knows no holes would read them."""
    return shapely.union_all([shapely.Polygon(wall.points) for wall in arena.walls])


def is_true(arena):
    missed_mm, phantom_cm2 = floor().score(walls_of(arena), THINGS)
    return missed_mm <= 10 and phantom_cm2 <= 100


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """With a rig, its floor picture and room.jpg."""
    monkeypatch.chdir(tmp_path)
    floor().rig.write(tmp_path / "rig.json")
    write_picture(tmp_path / "rig.floor.png", floor().empty)
    write_picture(tmp_path / "room.jpg", cluttered())
    return tmp_path


def heard(source, **options):
    events = []
    arena = api.map(source, "room.toml", on_event=events.append, **options)
    return arena, " ".join(event.text for event in events)


def test_from_a_bare_floor_to_an_arena(qnav, tmp_path):
    floor().lens.write(tmp_path / "camera.json")
    write_picture(tmp_path / "bare.png", floor().empty)
    write_picture(tmp_path / "room.jpg", cluttered())
    said = qnav("calibrate", "arena", "bare.png", "--floor", "2.16x1.66").stdout
    assert "rig.floor.png" in said and "qnav map" in said
    layout = Rig.load(tmp_path / "rig.json").layout
    assert (layout.arena_size, layout.corner_height) == ((2.0, 1.5), 0.0)

    summary = json.loads(qnav("map", "room.jpg", "--json").stdout)
    arena = Task.load(tmp_path / "room.toml", "kit").arena
    assert is_true(arena) and not arena.rim and arena.size == (2.0, 1.5) and layout.has_walls_of(arena)
    assert all(wall.seen for wall in arena.walls) and summary["walls"] == len(arena.walls)
    assert arena.start.center == pytest.approx(ROBOT[:2], abs=0.002)
    assert read_picture(tmp_path / "room.overlay.png").shape == (1080, 1920)

    qnav("calibrate", "arena", "room.jpg", "--floor", "2.16x1.66")
    assert np.array_equal(load_floor_picture(tmp_path / "earlier-1" / "rig.json"), floor().empty)


@pytest.mark.parametrize("view", ["room", "later"])
@pytest.mark.parametrize("name", ["oak", "grey", "beige"])
def test_outside_pictures(test_data, tmp_path, name, view):
    data = test_data / "rooms" / name
    arena = api.map(
        data / f"{view}.jpg", tmp_path / "a.toml", rig=data / "rig.json", empty=data / "empty.jpg"
    )
    truth = json.loads((data / "truth.json").read_text())[view]
    shapes = ([shapely.Polygon(it[key]) for it in truth] for key in ("footprint", "silhouette"))
    missed_mm, phantom_cm2 = score(walls_of(arena), *shapes)
    assert missed_mm <= 10 and phantom_cm2 <= 100 and len(arena.walls) == len(truth)


def test_a_camera_that_was_knocked_before_either_picture(folder):
    room = Floor(1, OAK, "grained")
    for name, things, towards in ("bare.png", [], 0.0), ("knocked.png", THINGS, 2.0):
        room.camera = room.camera.knocked(0.015, towards)
        write_picture(folder / name, room.picture(things))
    assert is_true(heard("knocked.png", empty="bare.png")[0])


def test_a_video_and_a_live_camera(folder, monkeypatch):
    write_video(folder / "room.avi", [np.zeros_like(cluttered()), cluttered()])
    assert is_true(heard("room.avi")[0])
    FakeCapture(itertools.cycle([cluttered(), cluttered() ^ 1]), interval=0.05).plug_in(monkeypatch)
    assert is_true(heard(0)[0])


def test_an_empty_floor_and_a_crowded_one_still_give_maps(folder):
    arena, _ = heard("rig.floor.png")
    assert not arena.walls and Task.load(arena, "kit")
    spots = itertools.product(np.arange(-0.875, 1, 0.25), np.arange(-0.625, 0.75, 0.25))
    posts = [Thing.box(spot, (0.08, 0.08), height=0.02, colour=(0.5, 0.2, 0.1)) for spot in spots]
    write_picture(folder / "crowded.png", floor().picture(posts))
    arena, said = heard("crowded.png")
    assert len(arena.walls) == len(posts) and "no room" in said
    assert not load_arena(folder / "earlier-1" / "room.toml").walls


def test_a_chosen_start_and_goal_are_kept_or_refused(folder):
    arena, _ = heard("room.jpg", start="-0.4,0", goal=(0.5, 0))
    assert (arena.start.center, arena.goal.center) == ((-0.4, 0), (0.5, 0))
    with pytest.raises(QnavError, match="cannot stand at the goal"):
        heard("room.jpg", goal=THINGS[-1].footprint.centroid.coords[0])


def test_a_floor_picture_with_the_robot_or_with_walls_is_warned_of(folder):
    write_picture(folder / "parked.png", floor().picture([], Pose(0.0, 0.0, 0.0)))
    assert "robot is in the floor picture" in heard("room.jpg", empty="parked.png")[1]
    assert "missing from this map" not in heard("room.jpg")[1]
    walled = floor().rig.layout.model_copy(update={"walls_digest": "some"})
    floor().rig.model_copy(update={"layout": walled}).write(folder / "rig.json")
    assert "missing from this map" in heard("room.jpg")[1]


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ("dark.png", {}, "light has changed too much"),
        ("moved.png", {}, "moved.png cannot be used"),
        ("room.jpg", {"empty": "small.png"}, "small.png cannot be used. The picture is 960 x 540"),
        ("room.jpg", {"empty": "none.png"}, "does not exist"),
        ("room.jpg", {"empty": "rig.json"}, "not a picture"),
        ("none.jpg", {}, "does not exist"),
        ("room.jpg", {"robot": "room.toml"}, "is an input"),
        ("room.jpg", {"start": "door"}, "not a point"),
    ],
)
def test_a_refusal_names_its_cause_and_keeps_the_earlier_file(folder, source, options, cause):
    spoiled = {
        "dark.png": cluttered() // 3,
        "moved.png": np.roll(cluttered(), 700, axis=1),
        "small.png": cv2.pyrDown(floor().empty),
    }
    for name in spoiled.keys() & {source, options.get("empty")}:
        write_picture(folder / name, spoiled[name])
    (folder / "room.toml").write_text("radius = 0.1")
    with pytest.raises(QnavError, match=cause):
        heard(source, **options)
    assert (folder / "room.toml").read_text() == "radius = 0.1" and not list(folder.glob("*.overlay.png"))


def test_mapping_imports_no_slow_library(folder):
    command = [sys.executable, "-X", "importtime", "-m", "qnav", "map", "room.jpg"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert " cv2" in imports and not any(
        it in imports for it in ("matplotlib", "scipy.ndimage", "scipy.optim")
    )


def test_walls_cover_every_occupied_cell_and_little_else():
    occupied = cv2.blur(np.random.default_rng(0).random((100, 150)), (15, 15)) > 0.515
    walls = shapely.union_all([shapely.Polygon(it.points) for it in seen_map(occupied, 0.01, (1.5, 1)).walls])
    rows, columns = np.nonzero(occupied)
    cells = shapely.union_all(shapely.box(columns, rows, columns + 1, rows + 1))
    cells = shapely.transform(cells, lambda corners: corners * 0.01 - (0.75, 0.5))
    assert walls.buffer(1e-9).contains(cells) and cells.buffer(0.04).contains(walls)


def test_the_sheet_for_a_bare_floor(qnav, tmp_path):
    qnav("calibrate", "print", "--floor", "2,0 x 1.5m")
    sheet = " ".join(
        pypdfium2.PdfDocument(tmp_path / "markers.pdf")[0].get_textpage().get_text_range().split()
    )
    for words in "2000 mm", "1500 mm", "2500 mm", "flat, on the floor.", "--floor 2x1.5", "qnav map":
        assert words in sheet
    assert "inner edges" not in sheet and "goal" not in sheet


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["200x150"], "in metres"), (["2"], "as in 2.0x1.5"), (["2x2", "--arena", "kit_room"], "either")],
)
def test_a_wrong_floor_is_refused(qnav, options, cause):
    assert cause in qnav("calibrate", "print", "--floor", *options, status=1).stderr
