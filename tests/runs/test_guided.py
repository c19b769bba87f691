"""Guided tables, the follower, chosen goals, `qnav go` and `Navigator`."""

import csv
import json
import math
import signal

import numpy as np
import pytest
import shapely
from scenes import arena_with, exact_scenario, mixed_room, saved, solid

from qnav import QLearningAgent, QnavError, api
from qnav.common.events import Progress
from qnav.learn.agent import GreedyPolicy
from qnav.learn.table import Table
from qnav.navigator import Navigator
from qnav.runs.policies import agent_for, load_policy
from qnav.runs.schedule import TrialSchedule
from qnav.runs.trials import Evaluation
from qnav.sim.simulator import BuiltinBackend
from qnav.task.generate import random_maze, random_room
from qnav.task.robot import Robot
from qnav.task.rules import FORWARD, LEFT, RIGHT, TIMEOUT
from qnav.task.state import Readings
from qnav.task.task import Task


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize(("robot", "scale"), [("benchmark", 1), ("kit", 1.6)])
def test_the_shipped_general_tables_in_unseen_arenas(robot, scale):
    table, _ = load_policy("general", robot=robot)
    assert table.kind == "q" and table.guided and table.arena is None and table.robot.name == robot
    for arena in (make(700, 2 * scale, 0.24 * scale) for make in (random_maze, random_room)):
        schedule = TrialSchedule(Task.load(arena, robot), "rough", "anywhere", "random")
        metrics = Evaluation(table, schedule, 1_000).metrics()
        assert metrics["success_rate"] >= 0.999 and metrics["path_efficiency"] > 0.82


def test_the_shipped_table_is_what_training_gives(tmp_path):
    trained = api.train("general", tmp_path)
    assert trained.table.values == pytest.approx(load_policy("general")[0].values, abs=0.02)
    assert Table.load(tmp_path / "qlearning_qtable.npy").guided and trained.follower.success_rate > 0.99


def test_another_robots_table_is_trained_once_and_again_if_damaged(user_cache):
    robot, said = Robot(radius=0.1, step=0.12), []
    first, second = (load_policy("general", robot=robot, emit=said.append)[0] for _ in range(2))
    assert len(said) == 1 and first.robot == robot and (first.values == second.values).all()
    next((user_cache / "general").glob("*.npy")).write_bytes(b"half")
    assert (load_policy("general", robot=robot)[0].values == first.values).all()


def test_with_long_steps_in_tight_gaps_the_table_beats_the_follower():
    robot, failures = Robot(radius=0.267, step=0.18), {}
    schedules = [
        TrialSchedule(Task(random_room(n, 5, 0.7), robot), start="anywhere") for n in range(700, 712)
    ]
    for name in "general", "follower":
        table, _ = load_policy(name, robot=robot)
        failures[name] = sum(
            5_000 - Evaluation(table, it, 5_000).metrics()["counts"]["success"] for it in schedules
        )
    assert failures["general"] <= failures["follower"] / 2 and failures["follower"] >= 20


def test_the_follower_by_hand():
    policy = GreedyPolicy(agent_for(load_policy("follower")[0]))
    headings = 0.41, -0.41, 0.43, -3.1, 0, -0.43, 3.1
    actions = [policy.act(Readings(1, heading, 0.01, 0.01, 0.01)) for heading in headings]
    assert actions == [FORWARD, FORWARD, LEFT, LEFT, FORWARD, RIGHT, RIGHT]  # a turn keeps its direction


@pytest.mark.parametrize("goal", [None, "random"])
def test_batches_equal_single_trials_and_each_has_its_own_step_limit(goal):
    table = load_policy("general")[0]
    table.values[:432] = 0, 0, 1, 0  # it spins once it is near the goal
    table.bins = table.bins.model_copy(update={"goal_distance": (0.1, 0.15)})
    evaluation = Evaluation(
        table,
        TrialSchedule(
            Task.load(random_maze(3).model_copy(update={"max_steps": 100})), "rough", "anywhere", goal
        ),
        160,
    )
    rows = np.concatenate([ended.rows for ended in evaluation.in_batches()])
    for number in 0, 1, 99, 100, 149, 150:
        (alone,) = evaluation.ended(number, evaluation.run_one(evaluation.builtin, number)).rows
        assert alone.tolist() == pytest.approx(rows[number].tolist())
    late = rows[rows["outcome"] == TIMEOUT]
    assert (late["steps"] == np.maximum(100, 60 + np.floor(4 * late["shortest"] / 0.0475))).all()
    assert len(set(late["steps"])) > 3


def test_random_goals_are_in_the_open_and_the_same_in_a_longer_run(tmp_path):
    room, logs = mixed_room(), []
    for trials, jobs in (120, 1), (260, 2):
        summary = api.evaluate(
            "follower", tmp_path, arena=room, goal="random", start="anywhere", trials=trials, jobs=jobs
        )
        logs.append(rows_of(tmp_path / "eval_log.csv"))
    assert logs[0] == logs[1][:120] and summary["goal"] == "random" and "follower" not in summary
    goals, starts = (
        np.array([[row[f"{it}_x"], row[f"{it}_y"]] for row in logs[1]], float) for it in ("goal", "start")
    )
    assert len(np.unique(goals, axis=0)) == 104 and np.hypot(*(goals - starts).T).min() > 0.0799
    assert shapely.distance(shapely.points(goals), solid(room)).min() > 0.0995


def test_swapping_start_and_goal_needs_no_training(qnav, tmp_path):
    swapped = "--arena", "obstacle12", "--goal", "-0.45,-0.45", "--start", "anywhere", "--trials", 500
    direct = qnav("evaluate", "obstacle12", *swapped).stdout
    summary = json.loads(qnav("evaluate", "general", *swapped, "--json", "--out", "out").stdout)
    assert "qnav evaluate general" in direct and summary["goal"] == [-0.45, -0.45]
    assert summary["success_rate"] == summary["follower"]["success_rate"] == 1
    assert "hand-written follower" in (tmp_path / "out" / "report.html").read_text()
    assert "overlaps the goal" in qnav("evaluate", "general", *swapped[:4], status=1).stderr


@pytest.mark.parametrize(
    ("options", "kind", "least"),
    [
        ({}, "q", 0.99),
        ({"algo": "sarsa"}, "q", 0.99),
        ({"recipe": "best", "effort": 0.03}, "preferences", 0.99),
        ({"recipe": "classic"}, "q", 0.05),
    ],
)
def test_guided_training_with_each_recipe(tmp_path, options, kind, least):
    trained = api.train("obstacle_hard", tmp_path, guided=True, **options)
    assert trained.table.kind == kind and trained.validation.success_rate >= least
    (path,) = tmp_path.glob("*.npy")
    assert QLearningAgent().load(path).guided
    assert api.evaluate(path, tmp_path, arena=mixed_room(), trials=300)["success_rate"] >= least - 0.04


def test_a_poor_direct_table_advises_general(qnav):
    assert "qnav evaluate general" in qnav("train", "obstacle_hard", "--recipe", "plain").stdout


def test_the_follower_is_a_row_of_a_comparison(tmp_path):
    summary = api.compare(
        "obstacle_hard",
        tmp_path,
        rows=["guided", "general", "follower"],
        seeds=1,
        episodes=5_000,
        trials=200,
        jobs=1,
    )
    assert [
        (row["row"], row["success_rate"] > 0.95, row["training_actions"] > 0) for row in summary["rows"]
    ] == [
        ("guided", True, True),
        ("general", True, True),
        ("follower", True, False),
    ]
    assert (
        api.compare("obstacle_hard", tmp_path, rows=["follower"], seeds=1, trials=200, jobs=1)["rows"][0][
            "parameters"
        ]
        == 0
    )


@pytest.mark.parametrize(
    "to", [["--to", "door", "-0.05,-0.5", "bed"], ["--to", "door", "--to", "-0.05,-0.5", "--to=bed"]]
)
def test_go_visits_each_place_in_turn_without_a_jump(qnav, tmp_path, to):
    room = saved(mixed_room(), tmp_path / "room.toml")
    summary = json.loads(qnav("go", room, *to, "--laps", 2, "--json", "--out", "out").stdout)
    assert (summary["legs"], summary["reached"], summary["collisions"]) == (6, 6, 0)
    rows = rows_of(tmp_path / "out" / "route.csv")
    points = np.array([(row["x"], row["y"]) for row in rows], float)
    assert np.hypot(*np.diff(points, axis=0).T).max() < 0.06
    ends = points[[not row["action"] for row in rows]]
    assert np.hypot(*(ends - 2 * [(0.6, 0.5), (-0.05, -0.5), (-0.55, 0.1)]).T).max() <= 0.062


def test_go_ends_at_a_leg_that_fails_and_keeps_its_route(qnav, tmp_path):
    done = qnav(
        "go",
        "obstacle_hard",
        "--to",
        "goal",
        "start",
        "--policy",
        "no_obstacle",
        "--json",
        "--out",
        "out",
        status=1,
    )
    assert json.loads(done.stdout)["reached"] == 0 and "Leg 1 ended" in done.stderr
    assert (tmp_path / "out" / "route.png").exists()
    assert "cannot stand" in qnav("go", "obstacle12", "--to", "goal", "0.13,0.24", status=1).stderr
    assert not (tmp_path / "runs").exists()


def test_a_navigator_drives_someone_elses_loop():
    navigator, backend = Navigator(mixed_room()), BuiltinBackend(Task.load(mixed_room()))
    seen = backend.reset(exact_scenario(-0.62, -0.1, 2))
    for place, point in ("door", (0.6, 0.5)), ([-0.05, -0.5], (-0.05, -0.5)):
        navigator.go_to(place, radius=0.04)
        for _ in range(200):
            x, y, heading = seen.pose
            if (action := navigator.act(np.array([x, y, heading + 4 * math.pi]), seen.ranges)) is None:
                break
            seen = backend.step(action)
            assert not seen.collided
        assert action is None and math.dist(seen.pose[:2], point) <= 0.04


def test_a_navigator_refuses_what_it_cannot_do():
    navigator = Navigator(arena_with([(0.3, -0.45, 0.02, 0.3), (0.45, -0.3, 0.3, 0.02)]))
    for call, cause in (
        (lambda: navigator.go_to((0.3, -0.45)), "cannot stand"),
        (lambda: navigator.go_to((0.45, -0.45)), "cut the goal"),
        (lambda: navigator.go_to((0, 0), radius=0), "radius"),
        (lambda: navigator.act((0, 0), (1, 1, 1)), "x, y, heading"),
        (lambda: navigator.act((0, 0, 0), (1, math.nan, 1)), "three ranges"),
        (lambda: navigator.act((45, 45, 0), (1, 1, 1)), "outside the arena"),
        (lambda: navigator.act((0.45, -0.45, 0), (1, 1, 1)), "no way to the goal"),
        (lambda: Navigator("obstacle12", policy="obstacle12"), "only one goal"),
    ):
        with pytest.raises(QnavError, match=cause):
            call()
    assert navigator.act((0.45, 0.4, 0), (math.inf, 1, 1)) is None  # the first goal still holds


def test_general_under_physics_among_slanted_and_round_walls(simulator, tmp_path):
    summary = api.evaluate(
        "general", tmp_path, arena=mixed_room(), backend="webots", goal="random", start="anywhere", trials=300
    )
    assert summary["backend"] == simulator and summary["success_rate"] >= 0.97


def test_go_and_guided_learning_under_physics(simulator, tmp_path):
    room = mixed_room(rim=False)
    assert api.go(room, tmp_path, to=["door", "desk", "bed"], backend="webots")["reached"] == 3
    trained = api.train(room, tmp_path, guided=True, backend="webots", from_zeros=True, episodes=300)
    assert trained.table.guided and trained.validation.success_rate > 0.8


@pytest.mark.usefixtures("emulator")
def test_a_virtual_patrol_touches_nothing(qnav, tmp_path):
    room = saved(mixed_room(), tmp_path / "room.toml")
    done = qnav("go", room, "--to", "door", "desk", "bed", "--laps", 2, "--virtual", "--no-view", "--json")
    summary = json.loads(done.stdout)
    assert [summary[key] for key in ("legs", "reached", "collisions", "true_contacts")] == [6, 6, 0, 0]


@pytest.mark.usefixtures("emulator")
def test_general_is_deployed_in_a_room_without_a_rim(tmp_path):
    summary = api.deploy("general", tmp_path, arena=mixed_room(rim=False), virtual=True, trials=2)
    assert (summary["success_rate"], summary["true_contacts"], summary["guided"]) == (1, 0, True)


def test_the_true_room_decides_and_not_the_map():
    room, general = arena_with([(0, -0.2, 0.02, 0.8)]), load_policy("general")[0]
    longer = Task.load(arena_with([(0, -0.1, 0.02, 1.0)], goal={"center": [-0.45, 0.45], "radius": 0.1}))
    rates = [
        Evaluation(general, TrialSchedule(Task.load(room)), 50, actual=it).metrics()["success_rate"]
        for it in (None, longer)
    ]
    assert rates == [1, 0]


@pytest.mark.parametrize("robot", ["benchmark", "kit"])
def test_general_does_not_drive_at_a_wall_that_only_its_ranges_know(robot):
    values = load_policy("general", robot=robot)[0].values.reshape(3, 8, 3, 3, 3, 4)
    assert (values[:, :, 0].argmax(axis=-1) != FORWARD).all()


def test_general_leaves_a_start_beside_a_wall_and_finds_a_goal_smaller_than_a_step():
    task = Task(random_maze(701), Robot(), start_clearance=0.002)
    schedule = TrialSchedule(task, "nominal", "anywhere", goal_radius=0.03)
    assert Evaluation(load_policy("general")[0], schedule, 5_000).metrics()["success_rate"] >= 0.999


def test_a_robot_that_makes_quarter_turns_still_drives(tmp_path):
    assert api.train("general", tmp_path, robot=Robot(turn=math.pi / 2)).validation.success_rate > 0.98


def test_ctrl_c_in_the_api_keeps_the_route(tmp_path):
    def interrupt(event):
        if isinstance(event, Progress):
            signal.raise_signal(signal.SIGINT)

    assert api.go("no_obstacle", tmp_path / "one", to=(0.2, 0.1))["reached"] == 1
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            api.go("no_obstacle", tmp_path, to=["goal", "start"], on_event=interrupt)
    finally:
        signal.signal(signal.SIGINT, usual)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["reached"], summary["interrupted"]) == (1, True)
