"""What users have saved must always open. Never edit a file in formats/: give a new format a new folder."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from qnav.analysis.comparison import Run
from qnav.api import evaluate
from qnav.classics import load
from qnav.classics.lander import load_lander_policy
from qnav.dqn.agent import DqnAgent
from qnav.learn.backend_trainer import BackendTrainer, Checkpoint, checkpoint_path
from qnav.learn.recipes import make_backend_recipe, make_recipe
from qnav.learn.table import Table
from qnav.runs.deploy import run_identity
from qnav.runs.journal import NAME, Journal
from qnav.runs.schedule import TrialSchedule
from qnav.runs.settings import DeploySettings
from qnav.runs.trials import Evaluation
from qnav.task.arena import load_arena
from qnav.task.robot import load_robot
from qnav.task.rules import FORWARD, LEFT, RIGHT, SUCCESS
from qnav.task.task import Task
from qnav.vision.lens import Lens
from qnav.vision.rig import Rig
from qnav.webots.project import task_in_world

SAVED = Path(__file__).parent / "formats" / "v0.1"
TABLE = SAVED / "qlearning_qtable.npy"


def test_an_arena_a_profile_and_a_world():
    arena, robot = load_arena(SAVED / "arena.toml"), load_robot(SAVED / "robot.toml")
    assert (arena.size, arena.walls[2].center, arena.goal.radius) == ((2, 1.6), (0.55, -0.15), 0.1)
    assert (robot.radius, robot.margin, robot.noise.veer_bias) == (0.09, 0.005, 0.0046)
    assert (robot.motors.back.ms, robot.motors.left_wheel.deadband, robot.wiring.left_reversed) == (
        222,
        62.9,
        1,
    )
    world = task_in_world(re.search(r'customData "(.*)"', (SAVED / "world.wbt").read_text())[1])
    assert (world.arena.walls, world.robot.noise) == (arena.walls, robot.noise)


def test_a_table_drives_as_it_did_and_the_results_have_lost_no_column(tmp_path):
    assert Table.load(TABLE).suits(Task.load(SAVED / "arena.toml", SAVED / "robot.toml"))
    summary, before = evaluate(TABLE, tmp_path, trials=1), json.loads((SAVED / "summary.json").read_text())
    assert summary.keys() >= before.keys() and summary["mean_steps"] == before["mean_steps"] == 64
    for name, rows in (
        ("eval_log.csv", (1, 1)),
        ("traces.csv", (3, 65)),
    ):  # the sample keeps the first three steps
        then, now = (list(csv.DictReader((it / name).read_text().splitlines())) for it in (SAVED, tmp_path))
        assert (len(then), len(now)) == rows
        assert [{column: row[column] for column in then[0]} for row in now[: len(then)]] == then


def test_a_network():
    agent = DqnAgent.from_file(SAVED / "dqn_qtable.npy")  # it turns to the goal if that is over 0.4 rad off
    actions = [agent.act(agent.discretize([1, heading, 1, 1, 1])) for heading in (0.5, 0.3, -0.5)]
    assert actions == [LEFT, FORWARD, RIGHT]


def test_a_lens_and_a_rig():
    lens, rig = Lens.load(SAVED / "camera.json"), Rig.load(SAVED / "rig.json")
    assert rig.lens == lens and lens.camera_matrix[0][0] == pytest.approx(1119.27, abs=0.01)
    assert rig.position == pytest.approx((0.2193, -0.4979, 2.2758), abs=1e-4)
    assert rig.corner_points[2].mean(axis=0) == pytest.approx((1.08, 0.88, 0.1), abs=1e-3)
    assert rig.layout.has_walls_of(load_arena(SAVED / "arena.toml"))


def test_an_unfinished_run_on_the_robot_goes_on(tmp_path):
    shutil.copy(SAVED / NAME, tmp_path)
    table = Table.load(TABLE)
    task = Task(table.arena, table.robot)
    with Journal(
        tmp_path, run_identity(table, task, DeploySettings(table=TABLE, virtual=True, room="ideal"))
    ) as journal:
        (entry,) = journal.entries
    trial = entry.replayed(Evaluation(table, TrialSchedule(task), 30), 0)
    assert (trial.row["outcome"], trial.row["steps"], entry.totals["seconds"]) == (SUCCESS, 56, 39.185)


def test_a_checkpoint_and_a_run_of_a_comparison():
    checkpoint = Checkpoint.load(SAVED / "checkpoint.json")
    assert checkpoint.log[-1].episodes == 10 and np.abs(checkpoint.q).sum() == pytest.approx(2.109175)
    run = Run.model_validate_json((SAVED / "run.json").read_bytes())
    assert (run.figures.mean_steps, run.curve[1], len(run.routes)) == (33.5, (4504, 0.04), 2)


def test_a_checkpoint_is_still_found_by_its_name():
    recipe = make_backend_recipe(make_recipe("plain"), None, False)
    trainer = BackendTrainer(Task.load("obstacle12"), recipe, 0, None)
    assert checkpoint_path(Path(), trainer.definition).name == "checkpoint-ed513e5d8b.json"


def test_a_grid_and_a_landers_table():
    # Up for nothing, up and twice right for 1 each, and then the goal's 50.
    value = -(0.95 + 0.95**2 + 0.95**3) + 50 * 0.95**4
    assert load(SAVED / "grid.toml").solution.start_value == pytest.approx(value)
    pilot = load_lander_policy(SAVED / "lander_qtable.npy")
    assert pilot.final_rewards(np.array([[0.0, 0.0], [300.0, 8.0]]), 1_000).tolist() == [100, 100]
