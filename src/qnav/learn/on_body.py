"""Q-learning and SARSA on a body that is slow and can fail, such as Webots."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from qnav.errors import BodyError
from qnav.learn.checkpoint import Checkpoint, checkpoint_path
from qnav.learn.monitor import Monitor
from qnav.learn.recipes import Recipe
from qnav.learn.td import Moment, TemporalLearner, learn_from
from qnav.learn.training import Trained, Training
from qnav.task.body import Body, OpenBody
from qnav.task.geometry import CLEAR, distance_to_contact
from qnav.task.pose import Pose
from qnav.task.rules import RUNNING
from qnav.task.scenario import scenario_for
from qnav.task.state import Floats, Ints
from qnav.task.task import Task


class BodyLearner(TemporalLearner):
    """The same episodes and updates as in the built-in simulator, with a checkpoint after each block."""

    longest_block = 10
    failure: BodyError | None = None

    def train_on(self, body: Body, checkpoint: Path) -> Floats:
        self._body, self._checkpoint = body, checkpoint
        return self.train(1.0)

    def learn(self, episodes: Ints, share_each: float = 0.0) -> tuple[Ints, float]:
        ends = []
        for key, alpha, epsilon in zip(*(column.tolist() for column in self._plan(episodes)), strict=True):
            before, end = self.q.copy(), self._episode(key, alpha, epsilon)
            if end is None:
                self.q[:] = before  # so that a resumed run repeats the episode from its start
                break
            ends.append(end)
            self.episodes_done += 1
            self._monitor.count(1, end.steps, share_each)
        return np.array([end.outcome for end in ends], np.int64), sum(end.reward for end in ends)

    def _episode(self, key: int, alpha: float, epsilon: float) -> Moment | None:
        """Its last moment, or None if it was cut short."""
        scenario = scenario_for(self._scenarios, key)
        try:
            seen, now = self._body.reset(scenario), Moment()
            while not self._monitor.stop.is_set():
                now = learn_from(self._learner, scenario, now, seen, alpha, epsilon)
                if now.outcome != RUNNING:
                    return now
                before, seen = seen.pose, self._body.step(now.action)
                if self._course.task.robot.margin and self._margin_touches(before, seen.pose):
                    seen = seen._replace(collided=True)
        except BodyError as error:
            self.failure = error
            self._monitor.stop.set()
        return None

    def _margin_touches(self, before: Pose, after: Pose) -> bool:
        """The body has only its bare radius, so the margin is judged from the arena's map."""
        world, x, y = self._course.world_for(self._learner.edges), after.x - before.x, after.y - before.y
        length, angle = math.hypot(x, y), math.atan2(y, x)
        way = math.cos(angle), math.sin(angle)
        return distance_to_contact(world.touched, before.x, before.y, *way, length, world.radius) < CLEAR

    def _check(self, outcomes: Ints, reward: float) -> float:
        success = super()._check(outcomes, reward)
        Checkpoint(log=self._monitor.log, q=self.q.tolist()).save(self._checkpoint)
        return success


class BodyTraining(Training):
    """Resumes from its checkpoint, if there is one. Checks and validation use the built-in simulator."""

    def __init__(self, task: Task, recipe: Recipe, seed: int, open_body: OpenBody) -> None:
        super().__init__(task, recipe, seed)
        self._open_body = open_body

    def run(self, monitor: Monitor | None = None, folder: Path = Path()) -> Trained:
        monitor, recipe = monitor or Monitor(), self.recipe
        checkpoint = checkpoint_path(folder, self._definition())
        learner = BodyLearner(
            self.course, recipe.temporal, self._bins.edges(), recipe.keep_turning, self._seed, monitor
        )
        monitor.start_clock()
        if checkpoint.exists():
            saved = Checkpoint.load(checkpoint)
            learner.q[:], learner.episodes_done = saved.q, saved.log[-1].episodes
            monitor.resume(saved.log, learner.episodes_done / recipe.temporal.episodes)
        elif recipe.head_start:
            learner.q[:] = self._learner_for(recipe.head_start, earlier := Monitor()).train(1.0)
            monitor.count(0, earlier.steps)

        with self._open_body(monitor.stop) as body:
            q = learner.train_on(body, checkpoint)
        if not learner.episodes_done:
            raise learner.failure or BodyError("Stopped before the first episode had ended.")
        trained = self._conclude(q, monitor, body.name)
        trained.table.origin["episodes_done"] = learner.episodes_done
        return replace(trained, checkpoint=checkpoint, failure=learner.failure)
