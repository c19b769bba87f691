"""The trial runner, the same for every body."""

import statistics
import threading
import time
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np

from qnav.task.body import Body, Observation, TrialStoppedError
from qnav.task.metrics import NO_STATE, TRACE, TRIAL, Rows, note_step, score_trial
from qnav.task.rules import NO_ACTION, RUNNING, STOPPED, ending
from qnav.task.scenario import Scenario
from qnav.task.task import Task


class Driver(Protocol):
    """What the runner needs of an agent. A table's state is a number, and a network's is the readings."""

    def reset(self) -> None: ...

    def discretize(self, readings: Sequence[float]) -> Any: ...

    def act(self, state: Any, deterministic: bool = False) -> int: ...


class Route(NamedTuple):
    outcome: int
    points: list[tuple[float, float]]  # of the robot's centre


class Trial(NamedTuple):
    row: Rows  # one row of TRIAL
    trace: Rows  # TRACE, from the start to the end
    observations: list[Observation]

    def route(self) -> Route:
        return Route(int(self.row["outcome"][0]), self.trace[["x", "y"]].tolist())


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
        note_step(trace, steps, seen, state if isinstance(state, int) else NO_STATE, NO_ACTION, action)
        if outcome != RUNNING:
            break
        if stop and stop.is_set():
            raise TrialStoppedError
        observations.append(body.step(action))
    row = np.zeros(1, TRIAL)
    score_trial(row, 0, trace, steps, outcome, task.robot.step, task.robot.turn)
    return Trial(row, trace[: steps + 1], observations)


def latency_ms(driver: Driver, trials: Iterable[Trial]) -> float:
    """From five readings to an action, on readings that the trials met.

    It is the median over bursts so short that the computer's other work seldom falls within one.
    """
    met = list(islice((seen.readings for trial in trials for seen in trial.observations), 1_000))
    bursts = []
    for burst in 5 * [met[first : first + 20] for first in range(0, len(met), 20)]:
        started = time.perf_counter()
        for readings in burst:
            driver.act(driver.discretize(readings), deterministic=True)
        bursts.append((time.perf_counter() - started) / len(burst))
    return 1_000 * statistics.median(bursts)
