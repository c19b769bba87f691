"""The options of `reset`."""

import csv
import math

import gymnasium
import pytest

from qnav import QLearningAgent, QnavError
from qnav.api import evaluate
from qnav.task.rules import FORWARD


def make(arena="no_obstacle", **options):
    return gymnasium.make("qnav:qnav/Navigate-v0", arena=arena, **options)


def test_a_pose_and_a_goal_hold_for_one_episode():
    env = make(conditions="exact")
    readings, info = env.reset(options={"pose": (0, 0, 2 * math.tau), "goal": [0.14, 0]})
    assert info["pose"].tolist() == [0, 0, 0] and readings[:3] == pytest.approx((0.14, 0, 0.56))
    assert env.step(FORWARD)[4]["outcome"] == "success"
    assert env.reset(options={"pose": (0, 0, 0)})[0][:2] == pytest.approx((0.45 * math.sqrt(2), math.pi / 4))


def test_a_random_start_is_never_inside_the_chosen_goal():
    env = make(start="anywhere")
    poses = [env.reset(seed=seed, options={"goal": (0, 0)})[1]["pose"] for seed in range(300)]
    assert min(math.hypot(x, y) for x, y, _ in poses) > 0.1


def test_a_trial_is_that_of_the_evaluation(tmp_path):
    evaluate("obstacle12", tmp_path, trials=8)
    logged = list(csv.DictReader((tmp_path / "eval_log.csv").read_text().splitlines()))[7]
    env, agent = make("obstacle12"), QLearningAgent().load("obstacle12")
    readings, info = env.reset(seed=123, options={"trial": 7})
    for _ in range(int(logged["steps"])):
        readings, *_, info = env.step(agent.act(agent.discretize(readings), deterministic=True))
    assert info["outcome"] == logged["outcome"]
    assert info["pose"][0] == pytest.approx(float(logged["end_x"]), abs=1e-5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"start": (0, 0, 0)}, "Use one of: pose, goal, trial"),
        ({"pose": (0, 0)}, r"pose is \(x, y, heading\)"),
        ({"pose": (0, math.nan, 0)}, "finite number"),
        ({"pose": (0.55, 0, 0)}, "in a wall or outside"),
        ({"pose": (0.45, 0.4, 0)}, "inside the goal"),
        ({"goal": (2, 0)}, "cannot reach the goal"),
        ({"trial": -1}, "trial must be from 0"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(QnavError, match=cause):
        make().reset(options=options)


@pytest.mark.parametrize("name", ["Gridworld", "GardenPath", "Lander"])
def test_the_classics_have_none(name):
    with pytest.raises(QnavError, match="no reset options"):
        gymnasium.make(f"qnav:qnav/{name}-v0").reset(options={"pose": 3})
