"""Noise, starts, and the compiled batch against the step-by-step runner."""

import math

import numpy as np
import pytest
import shapely
from scenes import arena_with, exact_scenario, solid
from scipy import stats

from qnav import QLearningAgent
from qnav.learn.agent import GreedyPolicy
from qnav.learn.table import Table
from qnav.sim.simulator import BuiltinBackend, build_model, greedy_policy, play_trials
from qnav.task.metrics import TRIAL
from qnav.task.random_streams import Purpose, normals, root_key
from qnav.task.robot import Robot
from qnav.task.rules import BACK, COLLISION, FORWARD, LEFT, SUCCESS, TIMEOUT
from qnav.task.runner import run_trial
from qnav.task.state import RANGE_EDGES
from qnav.task.task import Task
from qnav.task.trial import draw_trial, episode_keys, trial_keys


def draw_scenarios(task, start, conditions, count):
    scenarios = task.trials({start: 1}, {conditions: 1})
    return [draw_trial(scenarios, key).scenario for key in range(count)]


def is_uniform(values, low, high):
    return stats.kstest(values, stats.uniform(low, high - low).cdf).pvalue > 0.001


def test_normals_are_standard_and_unrelated():
    draws = np.array([normals(7, position) for position in range(50_000)])
    assert stats.kstest(draws.ravel(), "norm").pvalue > 0.001
    assert np.corrcoef(np.hstack([draws[1:], draws[:-1]]).T) == pytest.approx(np.eye(6), abs=0.02)
    assert np.mean(np.abs(draws) > 3) == pytest.approx(0.0027, rel=0.2)


@pytest.mark.parametrize(
    ("conditions", "size_sd", "veer_sd", "range_sd", "gain", "bias"),
    [("exact", 0, 0, 0, 0, 0), ("nominal", 0.03, 0.01, 0.003, 0, 0), ("rough", 0.05, 0.02, 0.005, 0.1, 0.04)],
)
def test_conditions(conditions, size_sd, veer_sd, range_sd, gain, bias):
    task, origin = Task.load("no_obstacle"), exact_scenario(0, 0, 0).start
    backend, errors, biases = BuiltinBackend(task), [], []
    for scenario in draw_scenarios(task, "zone", conditions, 3_000):
        front = backend.reset(scenario._replace(start=origin)).ranges[0]
        driven, turned = backend.step(FORWARD).pose, backend.step(LEFT).pose
        assert math.atan2(driven.y, driven.x) == pytest.approx(driven.heading / 2, abs=1e-9)
        drive = math.hypot(driven.x, driven.y) / 0.0475 / scenario.step_gain
        turn = (turned.heading - driven.heading) / 0.76 / scenario.turn_gain
        errors.append((drive - 1, turn - 1, driven.heading - scenario.veer_bias, front - 0.56))
        biases.append((scenario.step_gain - 1, scenario.turn_gain - 1, scenario.veer_bias))
    assert np.sqrt(np.mean(np.square(errors), axis=0)) == pytest.approx(
        (size_sd, size_sd, veer_sd, range_sd), rel=0.05, abs=1e-9
    )
    for extreme in np.max(biases, axis=0), -np.min(biases, axis=0):
        assert extreme == pytest.approx((gain, gain, bias), rel=0.01)
    assert not gain or abs(np.corrcoef(np.transpose(biases))[0, 1]) < 0.06


def test_a_drive_backwards_veers_the_same_way():
    backend = BuiltinBackend(Task.load("no_obstacle"))
    backend.reset(exact_scenario(0, 0, 0)._replace(veer_bias=0.2))
    assert backend.step(BACK).pose == pytest.approx((-0.0475 * math.cos(0.1), -0.0475 * math.sin(0.1), 0.2))


def test_rough_is_worse_than_a_noisy_robots_nominal():
    assert Robot(noise={"step_sd": 0.1}).noise_in("rough").step_sd == pytest.approx(0.12)


def test_zone_starts_are_uniform():
    xs, ys, headings = np.transpose(
        [s.start for s in draw_scenarios(Task.load("obstacle12"), "zone", "exact", 4_000)]
    )
    assert (
        is_uniform(xs, -0.5, -0.4) and is_uniform(ys, -0.5, -0.4) and is_uniform(headings, -math.pi, math.pi)
    )
    assert abs(np.corrcoef(xs, ys)[0, 1]) < 0.05


def test_anywhere_is_uniform_over_clear_places_joined_to_the_goal():
    arena = arena_with([(0.2, -0.4, 0.02, 0.4), (0.4, -0.2, 0.4, 0.02)])  # shuts off a corner

    def allowed(points):
        shut_off = (points[:, 0] > 0.2) & (points[:, 1] < -0.2)
        clear = shapely.distance(solid(arena), shapely.points(points)) >= 0.0998
        return clear & ~shut_off & (np.hypot(*(points - 0.45).T) > 0.0999)

    starts = np.array([s.start[:2] for s in draw_scenarios(Task.load(arena), "anywhere", "exact", 5_000)])
    assert allowed(starts).all()
    points = np.random.default_rng(0).uniform(-0.6, 0.6, (20_000, 2))
    assert (stats.ks_2samp(starts, points[allowed(points)]).pvalue > 0.001).all()


def test_trials_differ_and_no_other_purpose_shares_their_streams():
    keys = trial_keys(0, 100_000)
    assert len(set(keys.tolist())) == len(keys)
    assert (trial_keys(17, 30) == keys[17:47]).all()
    assert (keys[3::5][:10] == episode_keys([root_key(Purpose.EVALUATION, 3)], 0, 10)).all()
    others = [
        root_key(purpose, seed) for purpose in Purpose if purpose != Purpose.EVALUATION for seed in range(5)
    ]
    assert not np.isin(episode_keys(others, 0, 300_000), keys).any()


@pytest.mark.parametrize(("keep_turning", "ranges"), [(True, "ideal"), (False, "ideal"), (True, "sonar")])
def test_the_batch_equals_the_step_by_step_runner(keep_turning, ranges):
    task, table = Task.load("obstacle12"), Table.load("obstacle12")
    table.keep_turning = keep_turning
    table.values[1::4] = np.random.default_rng(0).random((162, 4))  # spoiled, so that every ending occurs
    policy = greedy_policy(table.values, table.bins.edges(), keep_turning)
    scenarios, keys = task.trials({"anywhere": 1}, {"rough": 1, "exact": 1}), trial_keys(0, 600)
    batch = play_trials(build_model(task, policy.edges[RANGE_EDGES].max(), ranges), policy, scenarios, keys)

    backend, agent = BuiltinBackend(task, ranges), QLearningAgent.from_table(table)
    stepped = np.concatenate(
        [
            run_trial(draw_trial(scenarios, key), backend, GreedyPolicy(agent), task.robot).row
            for key in keys.tolist()
        ]
    )
    assert set(batch["outcome"]) == {SUCCESS, COLLISION, TIMEOUT}
    for name in TRIAL.names:
        assert batch[name] == pytest.approx(stepped[name], abs=1e-9), name
