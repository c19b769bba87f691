"""A saved network: its file, its choices and its trials. None of this needs torch."""

import csv
import hashlib
import io
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

from qnav import QLearningAgent, QnavError
from qnav.api import evaluate
from qnav.common.files import OutputFolder
from qnav.dqn.agent import DqnAgent, Network
from qnav.learn.agent import GreedyPolicy
from qnav.runs.policies import load_policy
from qnav.sim import vector_env
from qnav.sim.simulator import BuiltinBackend, build_model
from qnav.task.rules import FORWARD, LEFT, RIGHT
from qnav.task.runner import run_trial
from qnav.task.task import Task
from qnav.task.trial import draw_trial, trial_keys


def steering(keep_turning=True):
    """Forward is worth 0.5, back -9, left how far the goal is to the left, and right likewise."""
    hidden, output = np.zeros((5, 2), np.float32), np.zeros((2, 4), np.float32)
    hidden[1], output[0, LEFT], output[1, RIGHT] = (1, -1), 1, 1
    layers = [(hidden, np.zeros(2, np.float32)), (output, np.float32([0.5, -9, 0, 0]))]
    return Network(layers, keep_turning, Task.load("no_obstacle").as_dict())


@pytest.fixture
def saved(tmp_path):
    with OutputFolder(tmp_path) as output:
        steering().write(output, "net")
    return tmp_path / "net.npy"


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def test_values_worked_by_hand_survive_saving(saved):
    network, _ = load_policy(saved)
    readings = np.array([[1, 0.75, 1, 1, 1], [1, -2, 1, 1, 1], [1, 0.5, 1, 1, 1]])
    assert network.q_values(readings).tolist() == [[0.5, -9, 0.75, 0], [0.5, -9, 0, 2], [0.5, -9, 0.5, 0]]
    assert network.best_actions(readings).tolist() == [LEFT, RIGHT, FORWARD]
    assert (network.parameters, network.arena.name) == (24, "no_obstacle")
    assert np.load(saved, allow_pickle=False).tolist()[:4] == [0, 0, 1, -1]


def test_a_call_too_close_for_single_precision():
    assert steering().best_actions(np.array([[1, 0.5 + 1e-12, 1, 1, 1]])).tolist() == [LEFT]


def test_the_agent_keeps_turning_until_reset(saved):
    agent = DqnAgent.from_file(saved)
    goal_left, goal_right = (agent.discretize([1, heading, 1, 1, 1]) for heading in (2, -2))
    assert [agent.act(goal_left), agent.act(goal_right)] == [LEFT, LEFT]
    agent.reset()
    assert agent.act(goal_right) == RIGHT
    for readings in [1, 2, 3], [1, 2, 3, 4, np.nan], "abcde":
        with pytest.raises(QnavError, match="five finite numbers"):
            agent.discretize(readings)


@pytest.mark.parametrize("keep_turning", [True, False])
def test_batches_equal_the_step_by_step_runner(keep_turning, monkeypatch):
    monkeypatch.setattr(vector_env, "_MOST_LANES", 64)  # so that lanes are used again
    task, network, rng = Task.load("obstacle12"), steering(keep_turning), np.random.default_rng(0)
    network.layers = [
        tuple(array + rng.normal(0, 0.15, array.shape).astype(np.float32) for array in layer)
        for layer in network.layers
    ]
    network.layers[0][0][2, 0], network.layers[0][1][0] = -2, 1.2  # it shies from walls, and so dithers
    scenarios, keys = task.trials({"anywhere": 1}, {"rough": 1}), trial_keys(0, 150)
    together = vector_env.play_together(
        build_model(task), network.best_actions, keep_turning, scenarios, keys
    )
    body, agent = BuiltinBackend(task), DqnAgent(network)
    alone = np.concatenate(
        [
            run_trial(draw_trial(scenarios, key), body, GreedyPolicy(agent), task.robot).row
            for key in keys.tolist()
        ]
    )
    assert len(set(together["outcome"])) == 3
    for name in together.dtype.names:
        assert together[name] == pytest.approx(alone[name], abs=1e-9), name


@pytest.mark.parametrize(
    ("data", "changes", "message"),
    [
        (pickle.dumps(np.zeros(24)), {}, "pickled"),
        (npy(np.zeros(24, object)), {}, "pickled"),
        (npy(np.zeros(25)), {}, "take 24 numbers"),
        (npy(np.zeros(24))[:-1], {}, "cut short"),
        (npy(np.zeros(24)).replace(b"(24,), }" + b" " * 10, b"(240000000000,), }"), {}, "shape"),
        (npy(np.full(24, np.nan)), {}, "NaN"),
        (npy(np.full(24, 1e300)), {}, "infinite"),
        (None, {"sha256": "0" * 64}, "does not belong"),
        (None, {"layers": [5, 10**9, 4]}, "4096"),
        (None, {"layers": [5, 4096, 4096, 4]}, "take 16,822,276 numbers"),
        (None, {"layers": [4, 2, 5]}, "begin with 5 readings"),
        (None, {"layers": []}, "begin with 5 readings"),
        (None, {"format": 2}, "upgrade qnav"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_network_is_refused_by_its_cause(saved, data, changes, message):
    saved.write_bytes(data := data or saved.read_bytes())
    companion = json.loads(saved.with_suffix(".json").read_text())
    companion |= {"sha256": hashlib.sha256(data).hexdigest()} | changes
    saved.with_suffix(".json").write_text(json.dumps(companion))
    with pytest.raises(QnavError, match=message):
        load_policy(saved)


def test_networks_and_tables_are_not_taken_for_each_other(saved, qnav):
    with pytest.raises(QnavError, match="is a DQN, not a table"):
        QLearningAgent().load(saved)
    assert "is a DQN, not a table" in qnav("deploy", saved, "--virtual", "--no-view", status=1).stderr
    with pytest.raises(QnavError, match="not a DQN"):
        DqnAgent.from_file("obstacle12")
    with pytest.raises(QnavError, match="has no bins"):
        load_policy(saved, "classic")


def test_the_command_evaluates_without_torch_or_training(saved, tmp_path):
    code = (
        "import atexit, sys; from qnav.cli.main import main; "
        "atexit.register(lambda: open('modules', 'w').write(' '.join(sys.modules))); main()"
    )
    arguments = ["evaluate", saved, "--trials", "1200", "--json", "--out", "out"]
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], cwd=tmp_path, capture_output=True, check=True
    )
    summary, modules = json.loads(done.stdout), set((tmp_path / "modules").read_text().split())
    assert summary["arena"] == "no_obstacle" and summary["success_rate"] > 0.95
    assert "qnav.dqn.agent" in modules
    assert not modules & {"torch", "qnav.learn.table_trainer", "qnav.learn.recipes"}
    with (tmp_path / "out" / "traces.csv").open() as file:
        assert {row["state"] for row in csv.DictReader(file)} == {""}
    page = (tmp_path / "out" / "report.html").read_text()
    assert "Network net.npy" in page and "<h2>Policy" not in page


def test_a_network_drives_in_webots(saved, simulator, tmp_path):
    summary = evaluate(saved, tmp_path, trials=5, backend="webots")
    assert (summary["backend"], summary["success_rate"]) == (simulator, 1)
