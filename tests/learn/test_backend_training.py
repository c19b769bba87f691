"""The slow-body learner, on the built-in body, where it must equal the compiled loop."""

from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest

from qnav import QnavError
from qnav.common.errors import BackendError
from qnav.learn.recipes import make_backend_recipe, make_recipe
from qnav.learn.table_trainer import TableTrainer
from qnav.runs.settings import TrainSettings
from qnav.runs.train import train
from qnav.sim.simulator import BuiltinBackend
from qnav.task.robot import Robot
from qnav.task.task import Task

TASK = Task.load("obstacle12")


class Failing(BuiltinBackend):
    def __init__(self, task, after):
        super().__init__(task)
        self.steps_left = after

    def step(self, action):
        self.steps_left -= 1
        if self.steps_left < 0:
            raise BackendError("It broke.")
        return super().step(action)


def run(folder, recipe, task=TASK, seed=0, after=np.inf):
    settings = TrainSettings(arena=task.arena, robot=task.robot, seed=seed, out=folder)
    with mock.patch("qnav.runs.train.make_backend_recipe", return_value=recipe):
        return train(settings, open_backend=lambda _: nullcontext(Failing(task, after))).trained


@pytest.mark.parametrize("algorithm", ["qlearning", "sarsa"])
def test_it_equals_the_compiled_loop(tmp_path, algorithm):
    recipe = make_recipe("plain", algorithm, 300)
    assert run(tmp_path, recipe).table.values == pytest.approx(
        TableTrainer(TASK, recipe).run().table.values, abs=1e-9
    )
    assert not list(tmp_path.glob("checkpoint*"))


def test_the_margin_ends_episodes_as_in_the_compiled_loop(tmp_path):
    task, recipe = Task.load("obstacle12", Robot(margin=0.02)), make_recipe("plain", episodes=100)
    slow, compiled = run(tmp_path, recipe, task).log, TableTrainer(task, recipe).run().log
    assert slow[0].steps == compiled[0].steps != TableTrainer(TASK, recipe).run().log[0].steps


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    recipe = make_backend_recipe(make_recipe("plain"), None, False)
    whole, broken = run(tmp_path / "whole", recipe), run(tmp_path, recipe, after=6_000)
    assert broken.interrupted and str(broken.failure) == "It broke." and 50 < broken.log[-1].episodes < 150
    other = run(tmp_path, recipe, seed=1, after=100)
    assert other.checkpoint != broken.checkpoint and other.log[-1].episodes < 4

    resumed = run(tmp_path, recipe, after=9_000)  # too few actions for a whole run
    assert not resumed.interrupted and resumed.log[-1].episodes == 200
    assert (resumed.table.values == whole.table.values).all()
    assert list(tmp_path.glob("checkpoint*")) == [other.checkpoint]


def test_the_default_goes_on_from_plain_values(tmp_path):
    plain = TableTrainer(TASK, make_recipe("plain")).run().table.values
    values = run(tmp_path, make_backend_recipe(make_recipe("plain"), None, False)).table.values
    assert 0 < np.abs(values - plain).max() < 0.2


def test_a_failure_before_any_episode_saves_nothing(tmp_path):
    with pytest.raises(BackendError, match="It broke"):
        run(tmp_path, make_recipe("classic"), after=2)
    assert not list(tmp_path.iterdir())


def test_a_damaged_checkpoint_is_named(tmp_path):
    recipe = make_recipe("classic")
    run(tmp_path, recipe, after=500).checkpoint.write_text("{")
    with pytest.raises(QnavError, match=r"checkpoint-\w+\.json is damaged"):
        run(tmp_path, recipe)


def test_best_is_refused():
    with pytest.raises(QnavError, match="built-in simulator can play"):
        make_backend_recipe(make_recipe("best"), None, False)
