"""The shared update rules on any table, the exact reference, and the run's settings."""

import threading
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qnav import QnavError
from qnav.classics import load
from qnav.classics.dynamic_programming import policy_values, value_iteration
from qnav.classics.learning import LOG_COLUMNS, ClassicLearner, ModelEpisodes
from qnav.classics.mdp import Model
from qnav.classics.settings import ClassicSettings
from qnav.learn.update_rules import NO_MOVE, epsilon_greedy, update_and_choose


def run(problem, seed=0):
    return ClassicLearner(problem.source, problem.settings, seed).run()


@given(st.lists(st.booleans(), min_size=1, max_size=6).filter(any))
def test_exploring_picks_evenly_among_the_moves_that_exist(exists):
    q = np.where([exists], -5.0, NO_MOVE)
    picks = Counter(epsilon_greedy(q, 0, 0.5, (n + 0.5) / 120) for n in range(60))
    assert picks == dict.fromkeys(np.flatnonzero(exists), 60 // sum(exists))
    assert epsilon_greedy(q, 0, 0.5, 0.9) == exists.index(True)


@pytest.mark.parametrize(
    ("sarsa", "terminal", "target"),
    [(False, False, 1 + 0.9 * -2), (True, False, 1 + 0.9 * -8), (True, True, 1)],
)
def test_one_update_by_hand(sarsa, terminal, target):
    q = np.array([[0, 4, 0, 0, 0], [NO_MOVE, -8, NO_MOVE, -3, -2]])
    assert update_and_choose(q, 0, 1, 1.0, 1, terminal, sarsa, (0.5, 0.9, 1.0), 0.0) == 1  # it explores
    assert q[0, 1] == pytest.approx((4 + target) / 2)


def gamble():
    """One state: take 1 and stop, or gamble on 9 and stopping, against -1 and staying."""
    return Model.from_outcomes([[(1, 0, 1, True)], [(0.25, 0, 9, True), (0.75, 0, -1, False)]], 2, np.ones(1))


def test_value_iteration_by_hand():
    solution = value_iteration(gamble(), 0.8)  # V = 2.25 + 0.75 (-1 + 0.8 V)
    assert solution.q[0] == pytest.approx([1, 3.75]) and solution.optimal.tolist() == [[False, True]]
    assert policy_values(gamble(), np.array([0]), 0.8) == pytest.approx([1])


def test_sampling_learns_the_exact_values():
    chosen = ClassicSettings(steps=400_000, gamma=0.8, alpha=0.1, alpha_end=0.0001, epsilon=1.0)
    assert ClassicLearner(ModelEpisodes(gamble()), chosen).run().q[0] == pytest.approx([1, 3.75], abs=0.1)


def test_a_loop_is_valued_exactly_with_hardly_any_discount():
    gamma = 0.9999
    expected = 10 + 10 * gamma + gamma**2 * (10 + 4 * gamma) / (1 - gamma**2)
    solution = load("gardenpath", reward="feedback", gamma=gamma).solution
    assert solution.start_value == pytest.approx(expected, rel=1e-10)


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.floats(0, 0.95))
def test_value_iteration_agrees_with_plain_sweeps(seed, gamma):
    rng = np.random.default_rng(seed)
    chances, rewards = rng.dirichlet(np.ones(4), (4, 3)), rng.normal(size=(4, 3, 4))
    ends = rng.random((4, 3, 4)) < 0.2
    moves = [
        list(zip(chances[s, a], range(4), rewards[s, a], ends[s, a], strict=True))
        for s, a in np.ndindex(4, 3)
    ]
    values = np.zeros(4)
    for _ in range(600):
        values = (chances * (rewards + gamma * ~ends * values)).sum(axis=2).max(axis=1)
    assert value_iteration(Model.from_outcomes(moves, 3, np.full(4, 0.25)), gamma).values == pytest.approx(
        values
    )


def test_learning_bootstraps_through_the_step_limit():
    q = run(load("gridworld", max_steps=1, episodes=20_000, anywhere=1, epsilon=1, alpha=1)).q
    assert q[0].max() == pytest.approx(42.6127, abs=1e-4)


def test_a_seed_repeats():
    first, again, other = (run(load("gridworld"), seed).q for seed in (3, 3, 4))
    assert (first == again).all() and (first != other).any()


@pytest.mark.parametrize("length", [{"episodes": 7}, {"episodes": 12_345}, {"steps": 1}, {"steps": 54_321}])
def test_a_run_has_its_length_and_its_log_adds_up(length):
    learned = run(load("gridworld", **length))
    ((unit, count),) = length.items()
    log = dict(zip(LOG_COLUMNS, learned.log.T, strict=True))
    assert getattr(learned, unit) == log[unit][-1] == count and len(learned.log) <= 1_000
    assert np.diff(log["episodes"], prepend=0) @ log["mean_steps"] == pytest.approx(learned.steps)


def test_schedules():
    problem = load("gridworld", episodes=11, alpha=0.4, alpha_end=0.1, epsilon=1, epsilon_end=0.2)
    *_, epsilons, alphas = run(problem).log.T
    assert alphas[[0, 5, 10]] == pytest.approx([0.4, 0.2, 0.1])
    assert epsilons[[0, 4, 8, 10]] == pytest.approx([1, 0.3, 0.2, 0.2])
    decayed = run(load("gridworld", episodes=4, epsilon=1, epsilon_decay=0.5, epsilon_end=0.2))
    assert decayed.log[:, -2].tolist() == [1, 0.5, 0.25, 0.2]
    fixed = run(load("lander", episodes=5, alpha=0.3, epsilon=0.2))
    assert np.allclose(fixed.log[:, -2:], [0.2, 0.3])


def test_stopping_keeps_the_table_so_far():
    problem = load("gridworld", episodes=10**8)
    learner = ClassicLearner(problem.source, problem.settings)
    stop = threading.Event()
    learned = learner.run(lambda share: stop.set(), stop)
    assert learned.interrupted and learned.episodes < 10**5
    assert problem.conclude(learned, 0).summary["return"] == 93


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"gamma": 1}, "Gamma must be from 0 to 0.9999"),
        ({"alpha": 0}, "Alpha must be above 0"),
        ({"epsilon": float("nan")}, "Epsilon must be a number"),
        ({"epsilon_end": 0.5}, "can only fall"),
        ({"anywhere": 50}, "from 0 to 1"),
        ({"episodes": 0}, "Episodes must be from 1"),
        ({"steps": 2.5}, "Steps must be a whole number"),
        ({"episodes": 5, "steps": 5}, "only one"),
        ({"algo": "dqn"}, "Unknown algorithm"),
        ({"alfa": 0.1}, "Unknown setting"),
        ({"reward": "shaped"}, "only for gardenpath"),
        ({"potential": lambda cell: float("inf")}, "each cell a number"),
    ],
)
def test_bad_settings(options, cause):
    with pytest.raises(QnavError, match=cause):
        load("gridworld", **options)
