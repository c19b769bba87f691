import json
import random
from dataclasses import replace

import numpy as np
import pytest
from scenes import arena_with

from qnav import QnavError
from qnav.api import evaluate
from qnav.dqn import settings
from qnav.dqn.settings import make_dqn_recipe
from qnav.dqn.trainer import DqnTrainer
from qnav.learn.recipes import make_recipe
from qnav.learn.trainer import Monitor
from qnav.runs.settings import TrainSettings
from qnav.runs.train import make_trainer
from qnav.sim.simulator import build_model
from qnav.sim.vector_env import VectorEnv
from qnav.task.random_streams import Purpose, root_key
from qnav.task.rules import BACK, FORWARD, LEFT, RIGHT, TIMEOUT, Reward
from qnav.task.task import Task
from qnav.task.trial import draw_trial, episode_keys

# Trials are short here, so a network that has learned nothing is quick to validate.
BRIEF = arena_with(start={"center": [0.2, 0.45], "size": [0.05, 0.05]}, max_steps=8)


@pytest.fixture
def torch():
    pytest.importorskip("stable_baselines3")
    return pytest.importorskip("torch")


def small(**changes):
    return replace(make_dqn_recipe(), **{"hidden": (16,), "actions": 2_000, "warm_up": 200} | changes)


def weights_of(trained):
    return b"".join(array.tobytes() for layer in trained.table.layers for array in layer)


def test_dqn_gets_the_tables_problem():
    dqn, plain = make_dqn_recipe(), make_recipe("plain")
    problem = plain.temporal.anywhere, plain.temporal.conditions, plain.temporal.reward, plain.keep_turning
    assert (dqn.anywhere, dqn.conditions, dqn.reward, dqn.keep_turning) == problem
    shares = np.array([0, 0.1, 0.2, 1])
    assert [dqn.epsilon_at(share) for share in shares] == pytest.approx(
        plain.temporal.epsilons(shares * plain.temporal.episodes)
    )


def test_rewards_and_keep_turning_in_a_vector_env():
    task = Task.load("no_obstacle")
    scenarios = task.trials({"zone": 1}, {"exact": 1})
    vector_env, lanes = VectorEnv(build_model(task), scenarios, Reward(), True, 2), np.arange(2)
    vector_env.start(lanes, np.array([7, 7]))
    heading, distance = vector_env.lanes.readings[0, 1], vector_env.lanes.readings[0, 0]
    vector_env.step(lanes, np.array([LEFT, BACK]))
    gained = distance - vector_env.lanes.readings[1, 0]
    assert vector_env.lanes.rewards == pytest.approx([-0.02, -0.06 + 0.1 * gained]) and gained
    vector_env.step(lanes, np.array([RIGHT, FORWARD]))
    assert np.exp(1j * vector_env.lanes.readings[:, 1]) == pytest.approx(
        np.exp(1j * (heading - np.array([1.52, 0])))
    )


def test_what_stable_baselines_is_given_and_what_is_taken_from_it(torch):
    from qnav.dqn.sb3 import borrowed_process

    training, ended = DqnTrainer(Task.load(BRIEF), small(), seed=3), []
    with borrowed_process():
        learner = training._new_learner()
        learner.learn_while(lambda more: ended.extend(more) or len(ended) < 100)
    memory, env = learner._model.replay_buffer, learner._env

    # Lane n starts as a table's episode n does.
    scenarios = training.env.trials(training.recipe.anywhere, training.recipe.conditions)
    keys = episode_keys([root_key(Purpose.TRAINING, 3)], 0, 32).tolist()
    distances = [np.hypot(*np.subtract(draw_trial(scenarios, key).scenario.start[:2], 0.45)) for key in keys]
    readings = memory.observations[0] * env.spread + env.centre
    assert readings[:, 0] == pytest.approx(distances, abs=1e-6)

    # Only the goal and a collision end the sum of rewards; a timeout does not.
    terminal = (memory.dones * (1 - memory.timeouts))[: memory.pos] == 1
    assert (terminal == (np.abs(memory.rewards[: memory.pos]) > 0.5)).all() and terminal.any()
    assert memory.timeouts.any() and TIMEOUT in [outcome for outcome, _ in ended]

    theirs = learner._model.q_net(torch.tensor(memory.observations[0])).detach().numpy()
    assert training._network_of(learner).q_values(readings) == pytest.approx(theirs, abs=1e-5)


def test_a_seed_repeats_and_leaves_the_global_generators_alone(torch):
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    runs = []
    for seed in 1, 1, 2:
        random.random(), np.random.random(), torch.rand(1)
        before = states()
        runs.append(weights_of(DqnTrainer(Task.load(BRIEF), small(), seed).run()))
        assert states() == before
    assert runs[0] == runs[1] != runs[2]


def test_stopping_keeps_the_best_network_that_was_checked(torch):
    def stop_after_a_fall(_, row):
        if row and row.greedy_success < max(line.greedy_success for line in monitor.log):
            monitor.stop.set()

    monitor, training = Monitor(stop_after_a_fall), DqnTrainer(Task.load(BRIEF), small(actions=20_000))
    trained = training.run(monitor)
    checks = [line.greedy_success for line in trained.log]
    kept = training._score(trained.table, Purpose.SELECTION, 200, Monitor())
    assert trained.interrupted and kept.success_rate == max(checks) > checks[-1]


def test_a_single_episode_still_gives_a_network_and_advice(torch):
    training = DqnTrainer(Task.load(BRIEF), small(episodes=1))
    trained = training.run()
    assert len(trained.log) == 1 and "--episodes 20000" in training.reasons_if_poor(trained)[0]


def test_the_command_really_learns_among_walls(torch, qnav, tmp_path):
    said = qnav("train", "obstacle12", "--algo", "dqn", "--episodes", 3_000, "--out", "out").stdout
    saved = json.loads((tmp_path / "out" / "dqn_qtable.json").read_text())
    assert "Network: out/dqn_qtable.npy" in said and saved["layers"] == [5, 256, 384, 128, 4]
    assert 3_000 <= saved["episodes_done"] < 3_032 and saved["settings"]["algorithm"] == "dqn"
    assert (tmp_path / "out" / "dqn_learning_curve.png").read_bytes().startswith(b"\x89PNG")
    assert evaluate(tmp_path / "out" / "dqn_qtable.npy", tmp_path, trials=500)["success_rate"] > 0.7


@pytest.mark.parametrize(
    ("options", "on_body", "message"),
    [
        ({"recipe": "best"}, False, "only the plain recipe"),
        ({"effort": 2}, False, "only the plain recipe"),
        ({"episodes": 0}, False, "Episodes must be from 1"),
        ({}, True, "evaluate it with --backend webots"),
        ({}, False, r'pip install "\.\[dqn\]"'),
    ],
)
def test_what_dqn_refuses(options, on_body, message, monkeypatch):
    monkeypatch.setattr(settings, "DQN_MODULE", "not_installed")
    with pytest.raises(QnavError, match=message):
        make_trainer(
            Task.load("no_obstacle"),
            TrainSettings(arena="", algo="dqn", **options),
            object if on_body else None,
        )


def test_a_network_learns_on_the_sonar_and_records_it(torch):
    ideal, sonar = (DqnTrainer(Task.load(BRIEF), small(), ranges=it).run() for it in ("ideal", "sonar"))
    assert (ideal.table.ranges, sonar.table.ranges) == ("ideal", "sonar")
    assert weights_of(ideal) != weights_of(sonar)
