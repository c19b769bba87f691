"""Stands between a policy and the robot: it replaces moves that the safety filter refuses, and replans."""

import math
import threading
from collections.abc import Callable
from typing import NamedTuple

from qnav.hardware.backend import HardwareBackend
from qnav.hardware.localizer import near
from qnav.hardware.motion_executor import PATIENCE_S
from qnav.hardware.safety_filter import refused_by
from qnav.learn.agent import QLearningAgent
from qnav.planning.obstacle_map import ObstacleMap
from qnav.planning.replanner import Replanner
from qnav.task.arena import Goal
from qnav.task.backend import Backend, Measurement, Scenario
from qnav.task.guidance import Guidance
from qnav.task.pose import Pose
from qnav.task.rules import BACK, FORWARD, LEFT, NO_ACTION, RIGHT, RUNNING, is_turn
from qnav.task.runner import PolicyOf, TrialRecord, run_trial
from qnav.task.state import Readings
from qnav.task.trial import Step, Trial

NO_ROUTE = "no route"
_MOST_TURNS = 18  # about two circles of the usual turn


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
        self.refusals, self._carried_out = [], list[int]()
        self._is_guided, self._is_stopped = bool(trial.guidance), False
        policy = PolicyOf(self._act, self._agent.reset)
        record = run_trial(trial, self, policy, self._robot, stop, on_step, self._replan)
        record.trace["action"][: len(self._carried_out)] = self._carried_out
        return record

    def reset(self, scenario: Scenario) -> Measurement:
        measured = self._backend.reset(scenario)
        if self.hardware and self._is_blocked(measured.pose):
            measured = self.hardware.look_afresh()
        return self._once_way_is_known(measured)

    def step(self, action: int) -> Measurement:
        # The backend refuses a move only if the pose or the map has changed since it was chosen.
        while not self._is_stopped and (measured := self._backend.step(action)).stopped:
            self._latest = measured
            action = self._permitted(action)
        if self._is_stopped:
            return self._latest._replace(stopped=True)
        self._carried_out.append(action)
        return measured if measured.collided else self._once_way_is_known(measured)

    def _once_way_is_known(self, measured: Measurement) -> Measurement:
        """Make sure of an arrival, or wait while what blocks the way may yet go."""
        if self.hardware and math.dist(measured.pose[:2], self._goal.center) <= self._goal.radius:
            measured = self.hardware.settle()
        elif self.hardware:
            for _ in range(round(PATIENCE_S)):
                if measured.collided or not (
                    self._is_blocked(measured.pose) and self.hardware.wait_for_way()
                ):
                    break
                measured = self.hardware.settle()
        self._latest = measured
        return measured

    def _is_blocked(self, pose: Pose) -> bool:
        return (
            self._is_guided
            and bool(self._obstacles.detected)
            and self._replanner.is_blocked(self._goal, pose[:2])
        )

    def _act(self, readings: Readings) -> int:
        self._readings, self._state = readings, self._agent.discretize(readings)
        return self._permitted(self._agent.act(self._state, deterministic=True))

    def _permitted(self, asked: int) -> int:
        pose = self._latest.pose
        if not (cause := NO_ROUTE if self._is_blocked(pose) else self._refused_by(pose, asked)):
            return asked
        instead = NO_ACTION if cause == NO_ROUTE else self._next_best(pose)
        self.refusals.append(Refusal(len(self._carried_out), pose, asked, cause, instead))
        self._is_stopped = instead == NO_ACTION
        self._agent.note_carried_out(instead)
        return asked if self._is_stopped else instead

    def _next_best(self, pose: Pose) -> int:
        """By the table's values. One that has already led back to this pose does not lead on."""
        robot, bearing = self._robot, self._readings.goal_heading
        here = [it for it in self.refusals if near(it.pose, pose, robot.step / 4, math.pi)]
        tried = {it.instead for it in here if near(it.pose, pose, robot.step, robot.turn / 16)}
        turns = (LEFT, RIGHT) if bearing > 0 else (RIGHT, LEFT)
        ranked = sorted((FORWARD, *turns, BACK), key=lambda it: -self._agent.q_table[self._state, it])
        if here:  # the table's choice has failed here before
            ranked.sort(key=lambda it: self._turns_to_open_way(pose, pose.heading + bearing, it))
        return next((it for it in ranked if it not in tried and not self._refused_by(pose, it)), NO_ACTION)

    def _turns_to_open_way(self, pose: Pose, wanted: float, action: int) -> float:
        """How often to repeat a turn until a drive is safe, and about the wanted way. A drive ranks next."""
        if not is_turn(action):
            return _MOST_TURNS
        for count in range(1, _MOST_TURNS):
            heading = pose.heading + count * self._robot.turn * (1 if action == LEFT else -1)
            is_wanted = abs(math.remainder(heading - wanted, math.tau)) <= self._robot.turn / 2
            if is_wanted and not self._refused_by(pose._replace(heading=heading), FORWARD):
                return count
        return math.inf

    def _refused_by(self, pose: Pose, action: int) -> str | None:
        metres = {FORWARD: 1, BACK: -1}.get(action, 0) * self._robot.step
        return refused_by(self._obstacles, pose, metres, self._margin)

    def _replan(self, trial: Trial, step: Step) -> Guidance | None:
        return (
            self._replanner.plan(self._goal)
            if self._is_guided and step.outcome == RUNNING
            else trial.guidance
        )
