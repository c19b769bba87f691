"""Arena and robot files, as people write and miswrite them."""

import itertools
import re

import numpy as np
import pytest
import shapely
from scenes import arena_with

from qnav import QnavError
from qnav.common.shipped import locate
from qnav.learn.bin_edges import fitted_bins
from qnav.learn.training_env import TrainingEnv
from qnav.task.arena import load_arena
from qnav.task.generate import random_arena
from qnav.task.robot import Robot, load_robot
from qnav.task.task import Task

CLEAN = locate("arena", "obstacle12").read_text()


@pytest.mark.parametrize("name", ["no_obstacle", "obstacle12", "obstacle_hard"])
def test_shipped_arenas_are_the_benchmark(name, test_data):
    assert load_arena(name) == load_arena(test_data / "arenas" / f"{name}.toml")


def test_the_benchmark_profile_is_the_default_robot():
    assert load_robot("benchmark") == Robot()


def test_windows_text_and_other_letter_case(tmp_path):
    (tmp_path / "Ä b.TOML").write_bytes(CLEAN.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_arena(tmp_path / "Ä b.TOML") == load_arena("Obstacle12")


def test_whole_numbers_and_a_name_from_the_file(tmp_path):
    (tmp_path / "hall.toml").write_text(
        CLEAN.replace("[1.2, 1.2]", "[2, 3]").replace('name = "obstacle12"', "")
    )
    arena = load_arena(tmp_path / "hall.toml")
    assert (arena.name, arena.size) == ("hall", (2.0, 3.0))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("walls =", "wals =", "unknown key 'wals'. Did you mean 'walls'?"),
        ("radius =", "Radius =", "unknown key 'goal Radius'. Did you mean 'radius'?"),
        ("{ center = [0.25", "{ centre = [0.25", "unknown key 'walls #2 centre'. Did you mean 'center'?"),
        ("radius = 0.1", "radius = 0.1\nmax_steps = 9", "Move it above the first [section]"),
        ("radius = 0.1", "", "'goal radius' is missing"),
        ("radius = 0.1", "radius = 0,1", "write decimals with a point"),
        ("[1.2, 1.2]", "[1,2, 1,2]", "write decimals with a point"),
        ("radius = 0.1", 'radius = "10 cm"', "without quotes or a unit"),
        (
            "[goal]",
            "[[goal]]\nradius = 0.1\n[[goal]]",
            "only one 'goal'. Write it once, with single brackets",
        ),
        ("[1.2, 1.2]", "1.2", "'size' takes a list in square brackets"),
        pytest.param("[1.2, 1.2]", "[" * 5_000 + "]" * 5_000, "nested far too deeply", id="nested"),
        pytest.param("[1.2, 1.2]", "9" * 5_000, "far too long", id="long"),
        ("radius = 0.1", "radius = nan", "finite"),
        ("radius = 0.1", "radius = true", "valid number"),
        ("[1.2, 1.2]", "[-1.2, 1.2]", "greater than 0"),
        ("[1.2, 1.2]", "[120, 120]", "looks like centimetres"),
        ("radius = 0.1", "radius = 10", "centimetres"),
        ("size = [0.22, 0.02]", "size = [22, 2]", "wall #2 is larger than the 1.2 x 1.2 m arena"),
        ("[0.25, 0.17]", "[25, 17]", "wall #2 has its centre at [25, 17], outside"),
        ("[-0.45, -0.45]", "[-0.26, 0.02]", "the start box lies inside or across wall #5"),
        ("[-0.45, -0.45]", "[-0.38, -0.45]", "the start box is 0.050 m from wall #6"),
        ("[-0.45, -0.45]", "[-0.5, -0.45]", "from the rim"),
        ("[-0.45, -0.45]", "[0.4, 0.4]", "overlaps the goal"),
        ("[0.45, 0.45]\nradius = 0.1", "[0.25, 0.17]\nradius = 0.05", "inside a wall or too close"),
    ],
)
def test_a_bad_arena_is_refused_by_its_cause(tmp_path, old, new, message):
    (tmp_path / "bad.toml").write_text(CLEAN.replace(old, new))
    with pytest.raises(QnavError, match=re.escape(message)):
        Task.load(tmp_path / "bad.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing yet", "no settings"),
        ("radius = 7", "looks like centimetres"),
        ("radius = 70", "such as 0.07"),
        ("radius = 7000", "give a smaller one"),
        ("turn = 45", "looks like degrees"),
        ("[noise]\nstep_sd = 3", "looks like a percentage"),
        ("[head]\nofset = 0.02", "Did you mean 'offset'?"),
        ("radius = 0.03", "outside the radius"),
    ],
)
def test_a_bad_robot_is_refused_by_its_cause(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(QnavError, match=re.escape(message)):
        load_robot(tmp_path / "bad.toml")


def test_other_encodings_and_missing_files(tmp_path):
    (tmp_path / "wide.toml").write_text(CLEAN, encoding="utf-16")
    with pytest.raises(QnavError, match="not UTF-8"):
        load_arena(tmp_path / "wide.toml")
    with pytest.raises(QnavError, match=r"does not exist.*obstacle_hard"):
        load_arena("obstacle13")


def test_a_binary_file_is_not_told_to_change_its_encoding():
    with pytest.raises(QnavError, match=r"is a binary file(?!.*UTF)"):
        load_arena(locate("table", "obstacle12"))


def test_a_step_limit_is_advised_only_if_it_is_allowed():
    ends = {"start": {"center": [-12, -12], "size": [0, 0]}, "goal": {"center": [12, 12], "radius": 0.1}}
    with pytest.raises(
        QnavError, match=r"actions\. Use a longer step"
    ):  # thrice its 6,769 drives is too many
        TrainingEnv(Task(arena_with(size=[25, 25], max_steps=100, **ends), Robot(step=0.005)))
    with pytest.raises(QnavError, match="Set max_steps = 75 "):
        TrainingEnv(Task.load(arena_with(max_steps=10)))


def test_too_many_walls():
    with pytest.raises(QnavError, match="over the limit of 2,000"):
        arena_with([(0, 0, 0.1, 0.1)] * 2_001)


def test_reach_depends_on_the_robot_and_its_margin():
    doorway = arena_with([(-0.34, 0, 0.52, 0.02), (0.34, 0, 0.52, 0.02)])
    careful = Robot(margin=0.015)
    assert Task.load(doorway, careful).radius == 0.07
    with pytest.raises(QnavError, match=r"0.17 m wide with its margin of 0.015 m, and .* is 0.16 m"):
        Task.load(doorway, careful, with_margin=True)
    with pytest.raises(QnavError, match="shut it off"):
        Task.load(arena_with([(0, 0, 1.2, 0.02)]))


def test_step_limits():
    assert Task.load("obstacle12").max_steps == 150
    assert Task.load("kit_room", "kit").max_steps == 154  # 150 * 3.9 / 2.4 * 0.0475 / 0.075 = 154.4
    assert Task.load("kit_room").max_steps == 244  # 243.75
    assert Task.load("no_obstacle", Robot(step=0.1)).max_steps == 150
    assert Task.load(arena_with(max_steps=70)).max_steps == 70


def test_edges_scale_with_the_robot_and_the_arena():
    small = fitted_bins(Task.load("no_obstacle"))
    arena = arena_with(
        size=[2.4, 2.4],
        start={"center": [-0.9, -0.9], "size": [0, 0]},
        goal={"center": [0.9, 0.9], "radius": 0.2},
    )
    large = fitted_bins(Task.load(arena, Robot(radius=0.14, step=0.095, head={"offset": 0.08})))
    assert small.front_distance == pytest.approx((0.095, 0.17), abs=0.001)
    assert large.goal_heading == small.goal_heading
    for name in "goal_distance", "front_distance", "left_distance":
        assert getattr(large, name) == pytest.approx(2 * np.array(getattr(small, name)), abs=0.001)


@pytest.mark.parametrize(
    ("arena", "least"),
    [
        *((load_arena(name), 0.40) for name in ("kit_room", "kit_small")),
        *((random_arena(n), 0.24) for n in range(3)),
    ],
)
def test_walls_touch_or_leave_the_promised_gap(arena, least):
    left, bottom, right, top = arena.boundary.bounds
    sides = [
        shapely.LineString(side)
        for side in itertools.pairwise(shapely.box(left, bottom, right, top).exterior.coords)
    ]
    walls = [wall.shape() for wall in arena.walls]
    gaps = [a.distance(b) for a, b in (*itertools.combinations(walls, 2), *itertools.product(walls, sides))]
    assert min(gap for gap in gaps if gap > 1e-9) >= least - 1e-9


@pytest.mark.parametrize(
    ("line", "slip"),
    [
        ("name = \u201crover\u201d", "straight quotes"),
        ("head.offset = \u22120.01", "plain hyphen"),
        ("radius =\u00a00.09", "non-breaking space"),
        ("wiring.swapped = True", "small letters"),
        ("radius = 9 cm", "leave out the unit"),
        ("radius = .09", "a digit on each side"),
        ("radius = 0,09", "decimals with a point"),
    ],
)
def test_a_slip_of_typing_is_named(tmp_path, line, slip):
    (tmp_path / "robot.toml").write_text(f"step = 0.05\n{line}\nturn = 0.7\n", encoding="utf-8")
    with pytest.raises(QnavError, match=slip):
        load_robot(tmp_path / "robot.toml")
