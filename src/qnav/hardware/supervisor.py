"""Stands between a policy and the robot: it replaces moves that the safety filter refuses, and replans."""

import math
import threading
from collections.abc import Callable
from typing import NamedTuple

from qnav.hardware.backend import HardwareBackend
from qnav.hardware.localizer import near
from qnav.hardware.safety_filter import refused_by
from qnav.learn.agent import QLearningAgent
from qnav.planning.obstacle_map import ObstacleMap
from qnav.planning.replanner import Replanner
from qnav.task.arena import Goal
from qnav.task.backend import Backend, Measurement, Scenario
from qnav.task.guidance import Guidance
from qnav.task.pose import Pose
from qnav.task.rules import BACK, FORWARD, LEFT, NO_ACTION, RIGHT, RUNNING
from qnav.task.runner import PolicyOf, TrialRecord, run_trial
from qnav.task.state import Readings
from qnav.task.trial import Step, Trial

NO_ROUTE = "no route"


class Refusal(NamedTuple):
    """A move that the policy asked for, and was not allowed."""

    step: int
    pose: Pose
    asked: int
    refused_by: str  # as in `ObstacleMap.names`, or NO_ROUTE
    instead: int  # NO_ACTION if nothing leads on


class Supervisor:
    """To the runner it is the backend, and it also gives the actions. `margin` is the safety filter's."""

    def __init__(self, agent: QLearningAgent, obstacles: ObstacleMap, margin: float) -> None:
        self._agent, self._obstacles, self._robot = agent, obstacles, obstacles.robot
        self._margin, self._replanner = margin, Replanner(obstacles, margin)
        self.refusals: list[Refusal] = []  # of the last trial
        self.hardware: HardwareBackend | None = None  # which can wait, and feel for a contact

    def run(
        self,
        trial: Trial,
        backend: Backend,
        stop: threading.Event | None = None,
        on_step: Callable[[Step, int], None] = lambda step, action: None,
    ) -> TrialRecord:
        """As `run_trial`. The record has the actions that were carried out."""
        self._backend, self._goal = backend, Goal(center=trial.goal, radius=trial.goal_radius)
        self.name, self.range_source = backend.name, backend.range_source
        self.refusals, self._number, self._is_blocked, self._is_stopped = [], 0, False, False
        return run_trial(
            trial, self, PolicyOf(self._act, self._agent.reset), self._robot, stop, on_step, self._replan
        )

    def reset(self, scenario: Scenario) -> Measurement:
        self._latest = self._backend.reset(scenario)
        return self._latest

    def step(self, action: int) -> Measurement:
        if self._is_stopped:
            return self._latest._replace(stopped=True)
        measured = self._backend.step(action)
        if measured.stopped:  # the pose or the map has changed since it chose, so it chooses again
            cause = self._refused_by(measured.pose, action) or "margin"
            self.refusals.append(Refusal(self._number, measured.pose, action, cause, NO_ACTION))
        arrived = math.dist(measured.pose[:2], self._goal.center) <= self._goal.radius
        if arrived and self.hardware and not measured.collided:
            measured = self.hardware.settle()
        self._latest, self._number = measured._replace(stopped=False), self._number + 1
        return self._latest

    def _act(self, readings: Readings) -> int:
        pose, state = self._latest.pose, self._agent.discretize(readings)
        asked = self._agent.act(state, deterministic=True)
        if not (cause := NO_ROUTE if self._is_blocked else self._refused_by(pose, asked)):
            return asked
        instead = NO_ACTION if self._is_blocked else self._next_best(pose, state, readings)
        self.refusals.append(Refusal(self._number, pose, asked, cause, instead))
        self._is_stopped = instead == NO_ACTION
        self._agent.note_carried_out(instead)
        return asked if self._is_stopped else instead

    def _next_best(self, pose: Pose, state: int, readings: Readings) -> int:
        """By the table's values. One that has already led back to this pose does not lead on."""
        same_pose = self._robot.step / 4, self._robot.turn / 8
        tried = {it.instead for it in self.refusals if near(it.pose, pose, *same_pose)}
        turns = (LEFT, RIGHT) if readings.goal_heading > 0 else (RIGHT, LEFT)
        ranked = sorted((FORWARD, *turns, BACK), key=lambda action: -self._agent.q_table[state, action])
        return next((it for it in ranked if it not in tried and not self._refused_by(pose, it)), NO_ACTION)

    def _refused_by(self, pose: Pose, action: int) -> str | None:
        metres = {FORWARD: 1, BACK: -1}.get(action, 0) * self._robot.step
        return refused_by(self._obstacles, pose, metres, self._margin)

    def _replan(self, trial: Trial, step: Step) -> Guidance | None:
        if not trial.guidance or step.outcome != RUNNING:
            return trial.guidance

        def is_blocked() -> bool:
            return bool(self._obstacles.detected) and self._replanner.is_blocked(
                self._goal, step.seen.pose[:2]
            )

        while is_blocked() and self.hardware and self.hardware.wait_for_way():
            pass
        self._is_blocked = is_blocked()
        return self._replanner.plan(self._goal)
