"""Gymnasium's environments on our learner, and our environments in Gymnasium."""

import json

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.envs.toy_text.frozen_lake import FrozenLakeEnv, generate_random_map
from gymnasium.utils.env_checker import check_env

from qnav import QnavError
from qnav.classics import load
from qnav.classics.learning import ClassicLearner


@pytest.fixture
def register(monkeypatch):
    def add(make):
        monkeypatch.setitem(gymnasium.registry, "Mine-v0", EnvSpec("Mine-v0", make, disable_env_checker=True))
        return "Mine-v0"

    return add


class Corridor(gymnasium.Env):
    """Cells 5 to 8 and actions -1 to 1, so that neither counts from 0."""

    observation_space, action_space = spaces.Discrete(4, start=5), spaces.Discrete(3, start=-1)

    def __init__(self, with_model=False):
        self._rules = {
            cell: {move: [(1.0, max(cell + move, 5), -1, cell + move == 8)] for move in (-1, 0, 1)}
            for cell in (5, 6, 7)
        } | {8: {-1: [], 0: [], 1: []}}
        if with_model:
            self.P = self._rules

    def reset(self, *, seed=None, options=None):
        self._cell = 5
        return self._cell, {}

    def step(self, action):
        ((_, self._cell, reward, ended),) = self._rules[self._cell][action]
        return self._cell, reward, ended, False, {}


class GenerousLake(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, 10 * reward, *rest


@pytest.mark.parametrize(
    ("env_id", "optimum"),
    [
        ("FrozenLake-v1", 0.5420),
        ("FrozenLake8x8-v1", 0.4146),
        ("Taxi", 6.3275),
        ("CliffWalking", -(1 - 0.99**13) / 0.01),
    ],
)
def test_the_defaults_come_within_two_percent(env_id, optimum):
    summary = load(env_id).train(seed=21).summary
    assert summary["optimal_value"] == pytest.approx(optimum, abs=1e-4)
    assert summary["learned_value"] == pytest.approx(optimum, rel=0.02)


def test_sarsa_keeps_off_the_cliff_and_is_told_so():
    result = load("CliffWalking", algo="sarsa", steps=500_000, epsilon=0.1).train()
    assert result.summary["mean_return"] in (-15, -17) and "differs from the optimal" in result.lines[-1]


@pytest.mark.parametrize("with_model", [False, True])
def test_spaces_that_do_not_count_from_zero(register, with_model):
    result = load(register(lambda: Corridor(with_model)), steps=3_000, gamma=0.5, alpha=1).train()
    assert result.q[0] == pytest.approx([-1.875, -1.875, -1.75]) and result.summary["mean_return"] == -3
    assert result.summary["optimal_value"] == (-1.75 if with_model else None)


def test_a_model_that_is_not_the_whole_truth_is_not_used(register):
    assert load("Taxi", env_args={"fickle_passenger": True, "fickle_probability": 1e-6}).model is None
    generous = load(register(lambda: GenerousLake(is_slippery=False)), steps=20_000, gamma=0.5).train()
    assert generous.q[14].max() == pytest.approx(10) and "does not keep to its model" in generous.lines[-1]
    with pytest.raises(QnavError, match="cannot start anywhere"):
        load("Mine-v0", anywhere=0.5)


def test_a_tuple_of_discrete_parts_repeats_by_seed():
    problem = load("Blackjack-v1", steps=1_500)
    q, again = (ClassicLearner(problem.source, problem.settings).run().q for _ in range(2))
    assert (q == again).all()
    stick, hit = q.reshape(32, 11, 2, 2)[20, :, 0].sum(axis=0)
    assert stick > 0 > hit


def test_the_step_limit_can_be_raised():
    options = {"env_args": {"desc": ["S" + "F" * 149 + "G"], "is_slippery": False}}
    assert load("FrozenLake-v1", **options).train().summary["timeout_rate"] == 1
    assert load("FrozenLake-v1", max_steps=150, **options).train().summary["mean_return"] == 1


@pytest.mark.parametrize(
    ("env_id", "arguments", "cause"),
    [
        ("CartPole-v1", None, "Box observations"),
        ("gridwrold", None, "Unknown problem"),
        ("FrozenLake-v0", None, "FrozenLake-v1"),
        ("FrozenLake-v1", {"slippery": False}, "unexpected keyword argument 'slippery'"),
        ("nowhere.toml", None, "does not exist"),
    ],
)
def test_refusals(env_id, arguments, cause):
    with pytest.raises(QnavError, match=cause):
        load(env_id, env_args=arguments)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Gridworld", {}),
        ("GardenPath", {"reward": "shaped"}),
        ("Lander", {}),
        ("Lander", {"start": "random"}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*(symmetric|normalized)")
def test_our_environments_pass_the_checker(name, arguments):
    check_env(gymnasium.make(f"qnav/{name}-v0", **arguments).unwrapped)


def play(name, actions, **arguments):
    env = gymnasium.make(f"qnav:qnav/{name}-v0", **arguments)
    env.reset(seed=0)
    return [env.step(action) for action in actions]


def test_our_environments_by_hand():
    steps = play("Gridworld", [0] + [1] * 4 + [3] * 4)
    assert [step[:3] for step in (steps[0], steps[-1])] == [(0, -1, False), (24, 100, True)]
    assert play("Gridworld", [0] * 100)[-1][2:4] == (False, True)
    steps = play("GardenPath", [2, 0, 0, 3, 3], reward="feedback")
    assert [step[1] for step in steps] == [-10, 10, 10, 10, 20]
    assert steps[0][4]["action_mask"].tolist() == [1, 0, 0, 1]
    observation, *ending = play("Lander", [0] * 102)[-1]
    assert np.allclose(observation, [525.3, 10.2, 100]) and ending == [
        -100,
        True,
        False,
        {"is_success": False},
    ]
    with pytest.raises(QnavError, match="not an action"):
        play("Lander", [2])


def test_a_random_lake_follows_the_seed_and_is_saved(qnav, tmp_path):
    def lake(folder):
        return json.loads((tmp_path / folder / "FrozenLake-v1_qtable.json").read_text())

    qnav(
        "classic", "FrozenLake-v1", "--env-arg", "map_name=None", "--steps", 9_999, "--seed", 1, "--out", "a"
    )
    problem = load("FrozenLake-v1", env_args={"map_name": None}, steps=9_999)
    problem.train(1, tmp_path / "b"), problem.train(0, tmp_path / "c")
    assert (
        lake("a")["sha256"] == lake("b")["sha256"]
        and lake("a")["map"] == lake("b")["map"] != lake("c")["map"]
    )
    again = load("FrozenLake-v1", env_args={"desc": lake("c")["map"]})
    assert again.solution.start_value == problem.solution.start_value > 0


def test_a_world_from_the_global_generator_is_seeded_and_one_beyond_reach_is_refused(register):
    name = register(lambda: FrozenLakeEnv(desc=generate_random_map(seed=np.random.randint(2**31))))
    before = np.random.get_state()[1].copy()
    assert load(name).solution.start_value == load(name).solution.start_value
    assert (np.random.get_state()[1] == before).all()
    with pytest.raises(QnavError, match="another world each time"):
        load(register(lambda: FrozenLakeEnv(desc=generate_random_map())))


def test_an_unknown_id_may_lack_its_package():
    with pytest.raises(QnavError, match="package:MiniGrid-Empty-5x5-v0"):
        load("MiniGrid-Empty-5x5-v0")
