"""The reward audit of the robot: before any training, can giving up pay as well as reaching the goal?"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qnav.common.errors import QnavError, check_choice, real_number
from qnav.learn.recipes import TDSettings
from qnav.learn.training_env import TrainingEnv
from qnav.task.arena import Arena
from qnav.task.robot import Robot
from qnav.task.rules import BACK, COLLISION, FORWARD, LEFT, RUNNING, SUCCESS, Reward, reward_for
from qnav.task.task import Task


class RivalStrategy(NamedTuple):
    """A way of not finishing, at the first place on the shortest path where it pays as well."""

    name: str
    value: float
    finishing_value: float
    actions_left: int


@dataclass(frozen=True)
class RewardAudit:
    """It passes if no way of giving up pays as well as the goal. Print it for the reasons."""

    temptations: list[RivalStrategy]

    @property
    def passes(self) -> bool:
        return not self.temptations

    def __str__(self) -> str:
        if self.passes:
            return "Reward audit passed: the goal pays more than crashing, going to and fro, or spinning."
        lines = [
            f"Reward audit failed: {actions} actions from the goal, {name} is worth {value:.3f}, "
            f"and finishing only {finishing:.3f}."
            for name, value, finishing, actions in self.temptations
        ]
        advice = "The table may learn to give up. A shorter way or a longer step makes the goal worth more."
        return "\n".join([*lines, advice])


def audit_reward(env: TrainingEnv, reward: Reward, gamma: float) -> RewardAudit:
    """Compare discounted returns, without noise, at each point of the shortest path from the start."""
    step = env.task.robot.step
    # Each is given its best case: a wall just ahead, and drives straight at the goal and away from it.
    nearer_first = reward_for(reward, FORWARD, step, RUNNING), reward_for(reward, BACK, -step, RUNNING)
    backing_first = reward_for(reward, BACK, step, RUNNING), reward_for(reward, FORWARD, -step, RUNNING)
    rivals = {
        "crashing at once": max(reward_for(reward, move, 0.0, COLLISION) for move in (FORWARD, BACK)),
        "going to and fro": max(to + gamma * fro for to, fro in (nearer_first, backing_first))
        / (1 - gamma**2),
        "spinning": reward_for(reward, LEFT, 0.0, RUNNING) / (1 - gamma),
    }
    found, finishing = {}, 0.0
    for actions_left, (action, gained) in enumerate(reversed(_shortest_way(env)), 1):
        outcome = SUCCESS if actions_left == 1 else RUNNING
        finishing = reward_for(reward, action, gained, outcome) + gamma * finishing
        for name, value in rivals.items():
            if value >= finishing:
                found[name] = RivalStrategy(name, value, finishing, actions_left)
    return RewardAudit(list(found.values()))


def audit_robot(
    arena: Arena | str | Path,
    robot: Robot | str | Path | None = None,
    *,
    gamma: float = TDSettings.gamma,
    **rewards: float,
) -> RewardAudit:
    """The audit that `qnav train` runs, with any terms of the reward changed."""
    if not 0 <= real_number("Gamma", gamma) < 1:
        raise QnavError(f"Gamma must be at least 0 and below 1, not {gamma}.")
    for name in rewards:
        check_choice("reward", name, Reward._fields)
    reward = Reward(**{name: real_number(f"The reward '{name}'", value) for name, value in rewards.items()})
    return audit_reward(TrainingEnv(Task.load(arena, robot, with_margin=True)), reward, gamma)


def _shortest_way(env: TrainingEnv) -> list[tuple[int, float]]:
    """Its actions, each with the metres that it gains on the goal. Bends add up to turns."""
    arena, robot, goal = env.task.arena, env.task.robot, complex(*env.task.arena.goal.center)
    if env.guided:  # every drive gains its length, and turns are few
        return [(FORWARD, robot.step)] * env.fewest_steps
    route = np.append(env.paths.route(arena.start.center) @ (1, 1j), goal)  # as x + iy
    along = np.append(0, np.abs(np.diff(route)).cumsum())
    places = np.interp(robot.step * np.arange(env.fewest_steps + 1), along, route)
    headings = np.unwrap(np.angle(np.diff(places)))
    turns = np.abs(np.diff(np.round((headings - headings[0]) / robot.turn), prepend=0)).astype(int)
    actions: list[tuple[int, float]] = []
    for count, gained in zip(turns.tolist(), (-np.diff(np.abs(places - goal))).tolist(), strict=True):
        actions += [(LEFT, 0.0)] * count + [(FORWARD, gained)]
    return actions
