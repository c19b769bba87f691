"""World files and the controller's source, judged without running them."""

import ast
import itertools
import math
import subprocess
import sys
from pathlib import Path

import mujoco
import numpy as np
import pytest
from scenes import arena_with, mixed_room
from stand_in.model import Model, frame_of
from stand_in.wbt import read_world

from qnav import QnavError
from qnav.common.files import OutputFolder
from qnav.common.shipped import shipped
from qnav.learn.table import Table
from qnav.task.generate import random_arena
from qnav.task.robot import Robot
from qnav.task.task import Task
from qnav.webots.project import task_in_world, world_for, write_project

ROOT = Path(__file__).parents[2]
AWKWARD_NAME = '../a "b" } ] # \\" \\n %< é\nRobot {\\'
TASKS = [
    Task.load(random_arena(1)),
    Task.load("kit_room", "kit"),
    Task.load(
        arena_with(name=AWKWARD_NAME), Robot(radius=0.02, step=0.005, head={"offset": 0.019, "spread": 0})
    ),
    Task.load(
        arena_with(size=[3, 9], wall_height=0.01, start={"center": [0, -4], "size": [0, 0]}),
        Robot(radius=0.4, step=0.5, turn=3, head={"offset": -0.1, "look": 3}),
    ),
    Task.load(mixed_room(name="mixed")),
]


def project(task, folder):
    with OutputFolder(folder) as output:
        return write_project(task, output)


@pytest.mark.parametrize("name", shipped("arena"))
def test_shipped_worlds_are_the_generators(name):
    assert (ROOT / "worlds" / f"{name}.wbt").read_text() == world_for(
        Task.load(name, Table.load(name).robot)
    ), "make worlds"


def test_the_world_checker_passes(test_data, tmp_path):
    worlds = [*(ROOT / "worlds").glob("*.wbt"), *(project(task, tmp_path) for task in TASKS)]
    checker = [sys.executable, test_data / "webots" / "check_world.py", "--strict"]
    done = subprocess.run([*checker, *worlds], capture_output=True, text=True)
    assert done.returncode == 0 and f"{len(worlds)} file(s), 0 finding(s)" in done.stderr, done.stdout


def test_the_controller_checker_passes(test_data):
    checker = [sys.executable, test_data / "webots" / "check_controller.py"]
    done = subprocess.run(
        [*checker, ROOT / "controllers", "--stand-in", ROOT / "tests" / "stand_in" / "controller"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "4 file(s), 0 finding(s)" in done.stderr, done.stdout


def test_the_controller_needs_only_the_standard_library():
    sources = list((ROOT / "controllers").rglob("*.py"))
    nodes = [
        node for path in sources for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 8)))
    ]
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    imported |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    assert imported - sys.stdlib_module_names - {path.stem for path in sources} == {"controller"}


def test_an_awkward_name_stays_text(tmp_path):
    world = project(TASKS[2], tmp_path)
    nodes = read_world(world)
    assert world.parent == tmp_path / "worlds"
    assert nodes[0]["title"] == AWKWARD_NAME.replace("\n", " ")
    (robot,) = (node for node in nodes if node.kind == "Robot")
    assert task_in_world(robot["customData"]) == TASKS[2]


@pytest.mark.parametrize("data", ["", "hello", "e30=", "W10="])
def test_a_world_without_its_task(data):
    with pytest.raises(QnavError, match="qnav world"):
        task_in_world(data)


def outline(kind, size):
    """Points whose hull is the shape, in its own frame."""
    if kind == mujoco.mjtGeom.mjGEOM_BOX:
        return np.array(list(itertools.product((-1, 1), repeat=3))) * size
    around = np.linspace(0, math.tau, 73)
    rings = [(size[0], -size[1]), (size[0], size[1])]
    if kind == mujoco.mjtGeom.mjGEOM_SPHERE:
        rings = zip(size[0] * np.cos(around), size[0] * np.sin(around), strict=True)
    return np.array([(radius * math.cos(a), radius * math.sin(a), z) for radius, z in rings for a in around])


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("look", [-1, 0, 1])
def test_the_robot_fills_its_disc_and_no_more(task, look, tmp_path):
    nodes = read_world(project(task, tmp_path))
    head = next(node for node in nodes[-1].descendants() if node.get("name") == "head")
    head["rotation"] = [0, 0, 1, look * task.robot.head.look]
    model = Model(nodes, visuals=True).compile()
    mujoco.mj_forward(model, data := mujoco.MjData(model))
    points = np.concatenate(
        [
            data.geom_xpos[n]
            + outline(model.geom_type[n], model.geom_size[n]) @ data.geom_xmat[n].reshape(3, 3).T
            for n in np.flatnonzero(model.geom_bodyid)
        ]
    )
    assert np.hypot(*(points[:, :2] - task.arena.start.center).T).max() == pytest.approx(task.robot.radius)
    assert points[:, 2].min() == pytest.approx(0, abs=1e-6)
    assert head["translation"][2] < 2 * model.geom("north rim").size[2]


@pytest.mark.parametrize("task", TASKS)
def test_the_viewpoint_shows_the_whole_floor_with_north_up(task, tmp_path):
    view = read_world(project(task, tmp_path))[1]
    frame = frame_of({"rotation": view["orientation"], "translation": view["position"]})
    corners = np.array([(x, y, 0, 2) for x in (-1, 1) for y in (-1, 1)]) * (*task.arena.size, 1, 1) / 2
    ahead, left, up, _ = np.linalg.inv(frame) @ corners.T
    half_width = math.tan(view["fieldOfView"] / 2)
    assert (np.abs(left) < ahead * half_width).all() and (np.abs(up) < ahead * half_width * 9 / 16).all()
    assert (np.sign(up) == np.sign(corners[:, 1])).all() and (np.sign(left) == -np.sign(corners[:, 0])).all()


def test_a_project_takes_more_worlds_and_loses_no_edit(qnav, tmp_path):
    for arena in "obstacle12", "no_obstacle":
        assert "earlier" not in qnav("world", arena, "--out", "p").stdout
    (tmp_path / "p" / "worlds" / "obstacle12.wbt").write_text("edited")
    assert "not trained for" in qnav("world", "obstacle12", "--table", "no_obstacle", "--out", "p").stdout
    assert (tmp_path / "p" / "earlier-1" / "worlds" / "obstacle12.wbt").read_text() == "edited"
    assert Table.load(tmp_path / "p" / "worlds" / "obstacle12.npy").arena.name == "no_obstacle"


def test_a_world_made_again_without_a_table_drops_the_one_given_before(qnav, tmp_path):
    qnav("world", "obstacle12", "--table", "no_obstacle", "--out", "p")
    qnav("world", "obstacle12", "--out", "p")
    assert [path.parts[-3] for path in tmp_path.rglob("*.npy")] == ["earlier-1"]
