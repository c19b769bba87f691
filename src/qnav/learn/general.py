"""The general table: one guided table for a robot, learned in generated arenas, that serves every arena."""

import math
from collections.abc import Iterable
from functools import partial

from qnav.common.choices import RangeModel, RecipeName, UpdateRule
from qnav.common.errors import QnavError
from qnav.learn.recipes import Recipe, TDSettings, make_guided, make_recipe
from qnav.learn.table_trainer import TableTrainer
from qnav.learn.td_learner import TDLearner
from qnav.learn.trainer import Monitor, Trained
from qnav.learn.training_env import TrainingEnv
from qnav.task.generate import random_maze, random_room
from qnav.task.random_streams import Purpose, root_key
from qnav.task.robot import Robot
from qnav.task.rules import BACK, FORWARD
from qnav.task.task import Task

# The narrowest gap of each arena, as the clearance units by which it is wider than the robot.
# Most are tight, since only there does a table have more to learn than to face its waypoint.
_LEARNING_GAPS = (0.7, 0.9, 1.1, 1.5, 2.5) * 8
_VALIDATION_GAPS = (2.1,) * 10
_SIDE_IN_GAPS = 8.33
_FIRST_DRIVE_VALUE = -0.3
# People put robots down right beside walls, so it learns from there too.
_START_CLEARANCE = {Purpose.TRAINING: 0.03, Purpose.VALIDATION: 0.63}
_LONGEST_STEP_IN_RADII = 10


def general_recipe(
    robot: Robot,
    name: RecipeName = "plain",
    algorithm: UpdateRule = "qlearning",
    episodes: int | None = None,
    ranges: RangeModel = "ideal",
) -> Recipe:
    """A robot with very short steps has long episodes, and so gets fewer."""
    if name == "best":
        raise QnavError("The general table holds true Q-values, and is not refined. Leave out --recipe best.")
    if episodes is None and name == "plain":
        episodes = math.ceil(200_000 * min(3 * robot.step / robot.radius, 1))
    return make_guided(make_recipe(name, algorithm, episodes, ranges=ranges), robot)


class GeneralTrainer(TableTrainer):
    """It learns in mazes and cluttered rooms of the robot's own scale, and is validated in others."""

    def __init__(self, robot: Robot, recipe: Recipe, seed: int = 0) -> None:
        if robot.step > _LONGEST_STEP_IN_RADII * robot.radius:
            raise QnavError(
                f"The general table needs a step of at most {_LONGEST_STEP_IN_RADII} times the robot's "
                "radius. Shorten the step in its profile."
            )
        self._tasks = _tasks(robot, _LEARNING_GAPS, Purpose.TRAINING, seed)
        super().__init__(self._tasks[0], recipe, seed)
        self.definition["arena"] = None

    def _arenas(self) -> tuple[list[TrainingEnv], list[TrainingEnv]]:
        unseen = _tasks(self.env.task.robot, _VALIDATION_GAPS, Purpose.VALIDATION, self.seed)
        env_of = partial(TrainingEnv, guided=True, ranges=self.env.ranges)
        return list(map(env_of, self._tasks)), list(map(env_of, unseen))

    def _learner_for(self, settings: TDSettings, monitor: Monitor) -> TDLearner:
        """Drives start at a low value, so in a state that it has hardly met, the table turns on the spot."""
        learner = super()._learner_for(settings, monitor)
        learner.q[:, [FORWARD, BACK]] = _FIRST_DRIVE_VALUE
        return learner

    def reasons_if_poor(self, trained: Trained) -> list[str]:
        advice = (
            "Train with the default settings. If that is no better, shorten the robot's step or its turn."
        )
        return [advice] if super().reasons_if_poor(trained) else []


def _tasks(robot: Robot, spare: Iterable[float], purpose: Purpose, seed: int) -> list[Task]:
    tasks = []
    for number, units in enumerate(spare):
        gap = 2 * (robot.radius + robot.margin) + units * robot.clearance_unit
        generate = random_maze if number % 2 else random_room
        arena = generate(root_key(purpose, "arena", seed, number) % 2**64, _SIDE_IN_GAPS * gap, gap)
        tasks.append(
            Task(
                arena,
                robot,
                with_margin=True,
                start_clearance=_START_CLEARANCE[purpose] * robot.clearance_unit,
            )
        )
    return tasks
