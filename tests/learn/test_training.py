from dataclasses import replace

import numpy as np
import pytest
from scenes import arena_with

from qnav import QLearningAgent, QnavError
from qnav.learn.bin_edges import fitted_bins
from qnav.learn.recipes import make_recipe
from qnav.learn.table_trainer import TableTrainer
from qnav.learn.td_learner import TDLearner
from qnav.learn.trainer import Monitor
from qnav.learn.training_env import TrainingEnv
from qnav.sim.simulator import BuiltinBackend
from qnav.task.backend import choice_chance
from qnav.task.generate import random_arena
from qnav.task.random_streams import Purpose, root_key
from qnav.task.robot import Robot
from qnav.task.rules import RUNNING, TIMEOUT, Reward, ending, reward_for
from qnav.task.task import Task
from qnav.task.trial import draw_trial, episode_keys, goal_readings


def trained(arena, *recipe, robot=None, seed=0, jobs=None, **options):
    return TableTrainer(Task.load(arena, robot), make_recipe(*recipe, **options), seed, jobs).run()


@pytest.mark.parametrize("algorithm", ["qlearning", "sarsa"])
def test_the_compiled_loop_is_the_textbook_loop(algorithm):
    task, recipe = Task.load(arena_with(max_steps=40)), make_recipe("plain", algorithm, 150)
    env, settings, episodes = TrainingEnv(task), recipe.temporal, np.arange(150)
    learner = TDLearner([env], settings, fitted_bins(task).edges(), True, 3, Monitor())
    outcomes, _ = learner.learn(episodes)
    assert len(set(outcomes)) == 3

    q, body, discretize = (
        np.zeros((648, 4)),
        BuiltinBackend(task),
        QLearningAgent(arena=task.arena).discretize,
    )
    keys = episode_keys([root_key(Purpose.TRAINING, 3)], 0, 150).tolist()

    def readings(seen):
        return *goal_readings(None, seen.pose, (0.45, 0.45)), *seen.ranges

    def choose(state, scenario, step, epsilon):
        chance = choice_chance(scenario, step)
        return int(4 * chance / epsilon) if chance < epsilon else int(q[state].argmax())

    for key, alpha, epsilon in zip(keys, settings.alphas(episodes), settings.epsilons(episodes), strict=True):
        scenario = draw_trial(env.trials(settings.anywhere, settings.conditions), key).scenario
        seen, step, action, outcome = body.reset(scenario), 0, 0, RUNNING
        state = discretize(readings(seen))
        asked = choose(state, scenario, 0, epsilon)
        while outcome == RUNNING:
            action = action if min(action, asked) >= 2 else asked
            before, seen, step = readings(seen)[0], body.step(action), step + 1
            outcome = ending(seen.collided, readings(seen)[0], 0.1, step, 40)
            reward, following = (
                reward_for(Reward(), action, before - readings(seen)[0], outcome),
                discretize(readings(seen)),
            )
            planned = choose(following, scenario, step, epsilon)
            onward = q[following, planned] if algorithm == "sarsa" else q[following].max()
            q[state, asked] += alpha * (
                reward + 0.99 * onward * (outcome in (RUNNING, TIMEOUT)) - q[state, asked]
            )
            state, asked = (
                following,
                planned if algorithm == "sarsa" else choose(following, scenario, step, epsilon),
            )
    assert learner.q == pytest.approx(q, abs=1e-9)


def test_the_classic_recipe_is_the_published_one():
    recipe = make_recipe("classic")
    assert recipe.temporal.epsilons(np.array([0, 1, 1_499])).tolist() == [1, 0.995, 0.05]
    assert recipe.temporal.alphas(np.array([0, 1_499])).tolist() == [0.1, 0.1]
    empty, walled = trained("no_obstacle", "classic"), trained("obstacle12", "classic")
    assert empty.validation.success_rate > 0.9 and walled.validation.success_rate < 0.3
    assert (empty.table.bins.front_distance, empty.table.keep_turning, empty.table.kind) == (
        (0.15, 0.3),
        False,
        "q",
    )


@pytest.mark.parametrize("algorithm", ["qlearning", "sarsa"])
def test_plain_learns_among_walls(algorithm):
    assert trained("obstacle12", "plain", algorithm).validation.success_rate > 0.8


def test_a_seed_gives_one_table_on_any_number_of_cores():
    runs = [
        trained("obstacle12", episodes=3_000, effort=0.03, seed=seed, jobs=jobs).table
        for seed, jobs in ((1, 1), (1, 3), (2, 3))
    ]
    assert runs[0].values.tobytes() == runs[1].values.tobytes() != runs[2].values.tobytes()
    assert runs[0].bins == runs[1].bins and runs[0].origin["steps"] == runs[1].origin["steps"]


def test_the_default_recipe_on_an_arena_that_it_was_not_tuned_on():
    result = trained(random_arena(500), effort=0.3)
    assert result.validation.success_rate >= 0.99
    assert result.validation.successes > result.unrefined.successes
    assert result.table.kind == "preferences"


def test_refinement_finds_a_way_that_first_leads_away():
    result = trained("obstacle_hard", effort=0.3)
    assert result.unrefined.success_rate < 0.5 and result.validation.success_rate > 0.98


def test_the_margin_counts_in_training():
    bare, careful = (
        trained("obstacle12", "plain", robot=Robot(margin=margin), episodes=200) for margin in (0.0, 0.02)
    )
    assert careful.table.bins.front_distance[0] > bare.table.bins.front_distance[0] + 0.019
    assert careful.log[0].steps < bare.log[0].steps  # the wider body hits a wall sooner


@pytest.mark.parametrize("share", [0.001, 0.3])
def test_stopping_keeps_the_best_so_far(share):
    monitor = Monitor(lambda done, _: done > share and monitor.stop.set())
    result = TableTrainer(Task.load("obstacle12"), make_recipe(effort=0.3)).run(monitor)
    assert result.interrupted and result.table.origin["steps"] < 100_000_000
    if share > 0.1:
        assert result.validation.success_rate > 0.97
    else:
        assert result.table.kind == "q" and result.table.values.any()


def test_a_step_limit_too_low_is_refused():
    with pytest.raises(QnavError, match="takes 25 drives, and a trial ends after 20"):
        trained(arena_with(max_steps=20))


def test_reasons_for_a_poor_table():
    narrow = arena_with([(-0.34, 0, 0.52, 0.02), (0.34, 0, 0.52, 0.02)], max_steps=40)
    training = TableTrainer(Task.load(narrow), make_recipe("plain", episodes=100))
    result = training.run()
    reasons = " ".join(training.reasons_if_poor(result))
    for cause in "--episodes 40000", "--recipe best", "widest way through is 0.16 m", "Set max_steps":
        assert cause in reasons
    good = replace(result, validation=result.validation._replace(successes=9_900))
    assert training.reasons_if_poor(good) == []
