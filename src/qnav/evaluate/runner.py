"""The trial runner, the same for every body."""

import threading
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from qnav.task.body import Body, Observation, TrialStoppedError
from qnav.task.metrics import TRACE, TRIAL, Rows, note_step, score_trial
from qnav.task.rules import NO_ACTION, RUNNING, STOPPED, ending
from qnav.task.scenario import Scenario
from qnav.task.task import Task


class Driver(Protocol):
    """What the runner needs of an agent."""

    def reset(self) -> None: ...

    def discretize(self, readings: Sequence[float]) -> int: ...

    def act(self, state: int, deterministic: bool = False) -> int: ...


class Trial(NamedTuple):
    row: Rows  # one row of TRIAL
    trace: Rows  # TRACE, from the start to the end
    observations: list[Observation]


def run_trial(
    task: Task, body: Body, driver: Driver, scenario: Scenario, stop: threading.Event | None = None
) -> Trial:
    trace = np.zeros(task.max_steps + 1, TRACE)
    driver.reset()
    observations = [body.reset(scenario)]
    while True:
        steps, seen = len(observations) - 1, observations[-1]
        outcome = ending(
            seen.collided, seen.readings.goal_distance, task.arena.goal.radius, steps, task.max_steps
        )
        if seen.stopped and not seen.collided:
            outcome = STOPPED
        state = driver.discretize(seen.readings)
        action = driver.act(state, deterministic=True) if outcome == RUNNING else NO_ACTION
        note_step(trace, steps, seen, state, NO_ACTION, action)
        if outcome != RUNNING:
            break
        if stop and stop.is_set():
            raise TrialStoppedError
        observations.append(body.step(action))
    row = np.zeros(1, TRIAL)
    score_trial(row, 0, trace, steps, outcome, task.robot.step, task.robot.turn)
    return Trial(row, trace[: steps + 1], observations)
