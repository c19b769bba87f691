"""Driving and learning through the real controller, launched by qnav or by pressing Play."""

import contextlib
import json
import math
import os
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from scenes import arena_with, exact_scenario

from qnav import QLearningAgent
from qnav.api import evaluate
from qnav.cli.play import arguments_in
from qnav.learn.backend_trainer import BackendTrainer
from qnav.learn.recipes import make_backend_recipe, make_recipe
from qnav.learn.table import Table
from qnav.learn.table_trainer import TableTrainer
from qnav.sim.simulator import BuiltinBackend
from qnav.task.rules import BACK, FORWARD, LEFT, RIGHT
from qnav.task.task import Task
from qnav.webots import launch
from qnav.webots.installation import find_webots, launch_command

ROOT = Path(__file__).parents[2]


def move_sizes(backend):
    """The distance of each drive and the angle of each turn, without noise."""
    sizes = []
    for action in FORWARD, BACK, LEFT, RIGHT:
        backend.reset(exact_scenario(0, 0, 0))
        x, y, heading = backend.step(action).pose
        sizes.append(math.copysign(math.hypot(x, y), x) if action in (FORWARD, BACK) else heading)
    return sizes


@pytest.mark.parametrize(("robot", "step"), [("benchmark", 0.0475), ("kit", 0.075)])
def test_moves_are_true_and_stay_so_through_a_thousand_resets(simulator, robot, step):
    task = Task.load(arena_with(size=[1.4, 1.4]), robot)
    with launch.launched_backend(task) as backend:
        fresh = move_sizes(backend)
        assert fresh == pytest.approx([step, -step, 0.76, -0.76], rel=0.03)
        for number in range(1_000):
            backend.reset(exact_scenario(0.69 - task.robot.radius, 0.3 * math.sin(number), math.cos(number)))
            assert backend.step(FORWARD).collided
        assert move_sizes(backend) == pytest.approx(fresh, rel=0.001)


def test_the_shipped_table_under_physics(simulator, qnav):
    done = qnav("evaluate", "obstacle12", "--backend", "webots", "--trials", 300, "--json", "--out", "out")
    summary = json.loads(done.stdout)
    assert (summary["trials"], summary["backend"]) == (300, simulator) and summary["success_rate"] >= 0.97
    assert ("webots" in (done.stdout + done.stderr).lower()) == (simulator == "Webots")


def test_learning_from_zeros_through_the_controller(simulator, qnav, tmp_path):
    options = "--backend", "webots", "--from-zeros", "--episodes", 1_000, "--out", "out"
    assert " left" in qnav("train", "no_obstacle", *options).stderr
    table = tmp_path / "out" / "qlearning_qtable.npy"
    assert Table.load(table).origin["backend"] == simulator
    assert evaluate(QLearningAgent(arena="no_obstacle"), tmp_path, trials=5_000)["success_rate"] < 0.2
    assert evaluate(table, tmp_path, trials=5_000)["success_rate"] >= 0.9


def assert_learned_beyond_the_head_start(table, algorithm, folder):
    """The head start alone scores over 90%, so success proves nothing. The same episodes in the built-in
    simulator must move the values the same way."""
    task, plain = Task.load("obstacle12"), make_recipe("plain", algorithm)
    start = TableTrainer(task, plain).run().table.values
    built_in = BackendTrainer(
        task,
        make_backend_recipe(plain, None, False),
        0,
        lambda _: contextlib.nullcontext(BuiltinBackend(task)),
    )
    expected, moved = (it.values - start for it in (built_in.run(folder=folder).table, Table.load(table)))
    assert 0.5 < np.abs(moved).sum() / np.abs(expected).sum() < 2
    assert np.corrcoef(moved.ravel(), expected.ravel())[0, 1] > 0.3
    assert evaluate(table, folder, trials=5_000)["success_rate"] >= 0.9


def test_learning_goes_on_from_the_head_start_through_the_controller(simulator, qnav, tmp_path):
    assert (
        " left"
        in qnav("train", "obstacle12", "--backend", "webots", "--algo", "sarsa", "--out", "out").stderr
    )
    table = tmp_path / "out" / "sarsa_qtable.npy"
    assert Table.load(table).origin["backend"] == simulator
    assert_learned_beyond_the_head_start(table, "sarsa", tmp_path)


def test_a_long_run_relaunches(simulator, monkeypatch):
    monkeypatch.setattr(launch, "RESETS_PER_LAUNCH", 3)
    with launch.launched_backend(Task.load("no_obstacle")) as backend:
        first_world = Path(backend.link.hello["world"])
        assert move_sizes(backend) == pytest.approx([0.0475, -0.0475, 0.76, -0.76], rel=0.03)
        assert not first_world.exists() and Path(backend.link.hello["world"]).exists()


def copy_of_the_checkout(folder, *controller_args):
    shutil.copytree(ROOT / "controllers", folder / "controllers")
    world = folder / "worlds" / "obstacle12.wbt"
    world.parent.mkdir()
    items = " ".join(f'"{item}"' for item in controller_args)
    world.write_text(
        (ROOT / "worlds" / world.name).read_text().replace("controllerArgs [", f"controllerArgs [ {items}")
    )
    return world


def wait_for(condition, seconds=900):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextlib.contextmanager
def playing(world, **environment):
    """Opens a world and presses Play. Yields a function that reads the console."""
    console = world.with_suffix(".txt")
    with console.open("wb") as file:
        command = [*launch_command(find_webots(), watch=False), world]
        process = subprocess.Popen(
            command, stdout=file, stderr=file, env=os.environ | environment, start_new_session=True
        )
    try:
        yield process, console.read_text
    finally:
        launch.end_process_tree(process)
    assert "Traceback" not in console.read_text() and "WARNING: a " not in console.read_text()


def play_until(world, *endings, **environment):
    with playing(world, **environment) as (_, console):
        wait_for(lambda: any(words in console() for words in (*endings, "Error", "exited")))
    return console()


def test_play_drives_with_the_shipped_table(simulator, tmp_path):
    said = play_until(copy_of_the_checkout(tmp_path / "my é folder"), "Report: ")
    summary = json.loads(next(tmp_path.rglob("summary.json")).read_text())
    assert summary["table"] == "obstacle12.npy" and summary["counts"]["success"] >= 29
    assert f"{summary['counts']['success']} of 30 trials reached the goal" in said
    assert simulator == "Webots" or " of 12 reached the goal" in said  # only the stand-in prints its labels


def test_play_learns_and_goes_on_after_the_window_is_closed(simulator, tmp_path):
    world, folder = copy_of_the_checkout(tmp_path, "train"), tmp_path / "runs" / "obstacle12-play"
    with playing(world) as (process, _):
        wait_for(lambda: list(folder.glob("checkpoint*")))
        process.terminate()
        wait_for((folder / "qlearning_training_log.csv").exists)
    assert Table.load(folder / "qlearning_qtable.npy").origin["interrupted"]

    said = play_until(world, "Validation success")
    origin = Table.load(folder / "qlearning_qtable.npy").origin
    assert (origin["episodes_done"], origin["interrupted"]) == (200, False)
    assert_learned_beyond_the_head_start(folder / "qlearning_qtable.npy", "qlearning", tmp_path)
    assert simulator == "Webots" or (" s left" in said and "Training 1%" not in said)


def test_play_in_a_new_world_trains_a_table_first(simulator, qnav, tmp_path):
    (tmp_path / "hall.toml").write_text(
        "size = [1, 0.8]\nstart = {center = [-0.3, 0], size = [0.1, 0.1]}\n"
        "goal = {center = [0.3, 0], radius = 0.1}"
    )
    qnav("world", "hall.toml", "--out", "project")
    first, again = (play_until(tmp_path / "project" / "worlds" / "hall.wbt", "Report: ") for _ in range(2))
    assert "No table suits" in first and "No table suits" not in again
    assert "30 of 30 trials reached the goal in hall" in again


def test_play_says_what_to_install(simulator, tmp_path):
    world = copy_of_the_checkout(tmp_path)
    (tmp_path / "qnav.py").write_text("raise ImportError")  # hides the package from every Python
    assert "pip install ." in play_until(world, "reload the world", PATH=os.defpath, HOME=str(tmp_path))


def test_play_names_a_bad_argument(simulator, tmp_path):
    assert "No such command 'trian'" in play_until(copy_of_the_checkout(tmp_path, "trian"))


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ([], ["evaluate"]),
        ([""], ["evaluate"]),
        (["--trials", "5"], ["evaluate", "--trials", "5"]),
        (["Train --out C:\\my runs  --from-zeros "], ["train", "--out", "C:\\my runs", "--from-zeros"]),
    ],
)
def test_controller_args_as_people_type_them(items, expected):
    assert arguments_in(items) == expected
