"""Refinement's equations, worked by hand. Their numbers are those of docs/refinement.md."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from scenes import arena_with

from qnav import QLearningAgent
from qnav.api import train
from qnav.learn.recipes import Refinement
from qnav.learn.refinement import (
    Candidate,
    Critic,
    RoundReward,
    add_advantages,
    improved_edges,
    improved_preferences,
    improved_values,
    refine_once,
)
from qnav.learn.training_env import TrainingEnv
from qnav.planning.cost_to_go import CostToGo
from qnav.task.metrics import TRACE
from qnav.task.rules import FORWARD, LEFT, SUCCESS
from qnav.task.state import Bins
from qnav.task.task import Task

SETTINGS = Refinement(value_step_size=0.5, value_pseudo_count=2)
PHASE = replace(Refinement().generations[0].phases[0], step_size=2, least_preference=-3)


def critic_after_one_episode():
    """In state 0 it turns, in state 0 again it drives 0.5 m, and in state 1 it drives 0.25 m to the goal."""
    trace = np.zeros(4, TRACE)
    trace["x"], trace["state"], trace["asked"] = (0, 0, 0.5, 0.75), (0, 0, 1, 9), (LEFT, FORWARD, FORWARD, 0)
    one_less_x = CostToGo(0.0, 0.0, 1.0, np.array([[1.0, 0.0], [1.0, 0.0]]))
    reward = RoundReward(np.array([1.0, -9, -9]), 0.2, 0.1, 2.0, one_less_x)
    critic = Critic(np.array([0.5, 1.0]), 0.5, np.zeros((2, 4)), np.zeros((2, 4)))
    return critic, add_advantages(trace, 3, SUCCESS, reward, critic)


def test_advantages():
    # (1) The rewards are -0.1, 2 * 0.5 - 0.2 = 0.8, and 2 * 0.25 - 0.2 = 0.3.
    # (2) The TD errors are -0.1 + 0.5 - 0.5 = -0.1, 0.8 + 1 - 0.5 = 1.3, and 0.3 + 1 - 1 = 0.3.
    # (3) From the last, the advantages are 0.3, 1.3 + 0.15 = 1.45, and -0.1 + 0.725 = 0.625.
    critic, score = critic_after_one_episode()
    assert critic.counts.tolist() == [[1, 0, 1, 0], [1, 0, 0, 0]]
    assert critic.advantages == pytest.approx(np.array([[1.45, 0, 0.625, 0], [0.3, 0, 0, 0]]))
    assert score == pytest.approx(1 - 0.5 - 2 * 0.25)  # the goal, less the costs and the way that is left


def test_values_and_preferences():
    critic, _ = critic_after_one_episode()
    assert improved_values(critic, SETTINGS) == pytest.approx([0.5 + 0.5 * 2.075 / 4, 1 + 0.5 * 0.3 / 3])
    # (5) State 0's mean is 1.0375, so its two actions get +-0.4125 / 2. State 1 has only one, which gets 0.
    # (6) State 0 becomes -1 + 0.4125, -8, 0 - 0.4125 and -2, less the best of those, and at least -3.
    before = np.array([[-1.0, -8, 0, -2], [0, -1, -1, -1]])
    after = np.array([[-0.175, -3, 0, -1.5875], [0, -1, -1, -1]])
    assert improved_preferences(before, critic, PHASE) == pytest.approx(after)


def test_edges():
    # (7) The pairs gain 3 and -4, whose norm is 5. So the first two edges climb by -0.1 / 5 and 0.7 / 5.
    edges, nudges = Bins().edges(), np.zeros((2, 15))
    nudges[:, :2] = [(0.1, 0.1), (0.1, -0.1)]
    moved = improved_edges(edges, nudges, np.array([4.0, 1, 1, 5]), 0.5)
    assert moved == pytest.approx([0.59, 1.27, *edges[2:]])


def test_a_whole_round():
    """Every episode is one action: the goal is 0.1 mm away, so many drives arrive."""
    start, goal = {"center": [0.3499, 0.45], "size": [0, 0]}, {"center": [0.45, 0.45], "radius": 0.1}
    env = TrainingEnv(Task.load(arena_with(start=start, goal=goal, max_steps=1)))
    phase = replace(PHASE, actions=64_000, edge_rate=0, step_cost=0, progress_reward=0, timeout_reward=-1)
    uniform = Candidate(np.zeros((648, 4)), Bins().edges(), np.zeros(648), 1.0)
    exact, rng = env.trials(0, {"exact": 1}), np.random.default_rng(0)
    after, episodes, steps, successes = refine_once(uniform, env, exact, phase, SETTINGS, rng)
    # A drive arrives if it is within acos(0.2394) = 1.329 rad of the goal: 42.3% of half of the actions.
    assert episodes == steps == 64_000 and successes / episodes == pytest.approx(0.2115, abs=0.005)
    assert after.failure_rate == pytest.approx(1 - 0.2 * successes / episodes)
    # Facing the goal, forward earns 1 and the rest -1. So V moves half way to -0.5, and the gap is 2 * 2.
    facing = QLearningAgent().discretize([0.1001, 0.1, 0.211, 0.162, 0.357])
    assert after.values[facing] == pytest.approx(-0.25, abs=0.04)
    assert after.preferences[facing] == pytest.approx([0, -3, -3, -3])


def test_every_setting_is_saved_with_the_table(tmp_path):
    train("no_obstacle", tmp_path, episodes=10, effort=0.001)
    saved = json.loads((tmp_path / "qlearning_qtable.json").read_text())["settings"]["refinement"]
    assert saved == json.loads(json.dumps(asdict(Refinement(effort=0.001))))
