"""The episode loop for a policy and a backend, whichever they are."""

import functools
import itertools
import statistics
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np

from qnav.common.errors import TrialStoppedError
from qnav.common.jit import direct
from qnav.task.backend import Backend, Measurement, Scenario
from qnav.task.guidance import Guidance
from qnav.task.metrics import NO_STATE, TRACE, TRIAL, Rows, note_step, score_trial
from qnav.task.pose import Pose
from qnav.task.robot import Robot
from qnav.task.rules import NO_ACTION, RUNNING
from qnav.task.state import Readings
from qnav.task.trial import Observation, Step, Trial, observe

Replan = Callable[[Trial, Step], Guidance | None]  # gives the routes to follow from this step on


class Policy(Protocol):
    """Anything that chooses actions from the five readings."""

    def reset(self) -> None:
        """Forget the last trial."""

    def act(self, readings: Readings, /) -> int:
        """0 forward, 1 back, 2 left or 3 right."""


class PolicyOf(NamedTuple):
    """A policy made of functions."""

    act: Callable[[Readings], int]
    reset: Callable[[], None] = lambda: None


class Route(NamedTuple):
    """How a trial ended, and where the robot's centre was after each action."""

    outcome: int
    points: list[tuple[float, float]]


class TrialRecord(NamedTuple):
    """A finished trial in full."""

    row: Rows  # one row of TRIAL
    trace: Rows  # TRACE, from the start to the end
    observations: list[Observation]

    def route(self) -> Route:
        return Route(int(self.row["outcome"][0]), self.trace[["x", "y"]].tolist())


def take_step(trial: Trial, backend: Backend, number: int, action: int) -> Step:
    """Step 0 resets the backend. Each later one carries out the action."""
    measured = backend.step(action) if number else backend.reset(trial.scenario)
    return (observe if trial.guidance else _observe_directly())(trial, number, measured)


def episode(
    trial: Trial,
    backend: Backend,
    choose: Callable[[Step], int],
    stop: threading.Event | None = None,
    replan: Replan | None = None,
) -> Iterator[tuple[Step, int]]:
    """Yield each step with the action chosen there. `choose` also sees the last step, to learn from it.

    Raises `TrialStoppedError` if `stop` is set before the trial has ended.
    """
    action = NO_ACTION
    for number in itertools.count():
        step = take_step(trial, backend, number, action)
        if replan and (guidance := replan(trial, step)) is not trial.guidance:
            trial, seen = trial._replace(guidance=guidance), step.seen
            step = observe(trial, number, Measurement(seen.pose, seen.readings[2:], *seen[2:]))
        yield step, (action := choose(step))
        if step.outcome != RUNNING:
            return
        if stop and stop.is_set():
            raise TrialStoppedError


def run_trial(
    trial: Trial,
    backend: Backend,
    policy: Policy,
    robot: Robot,
    stop: threading.Event | None = None,
    on_step: Callable[[Step, int], None] = lambda step, action: None,
    replan: Replan | None = None,
) -> TrialRecord:
    """Drive one trial with a policy, and score it. Its row lacks only the goal and the shortest path."""

    def choose(step: Step) -> int:
        return policy.act(step.seen.readings) if step.outcome == RUNNING else NO_ACTION

    policy.reset()
    trace, row, observations = np.zeros(trial.max_steps + 1, TRACE), np.zeros(1, TRIAL), []
    for step, action in episode(trial, backend, choose, stop, replan):
        note_step(trace, step, NO_STATE, NO_ACTION, action)
        observations.append(step.seen)
        on_step(step, action)
    score_trial(row, 0, trace, step.number, step.outcome, robot.step, robot.turn)
    return TrialRecord(row, trace[: step.number + 1], observations)


# As `run_trial`, with the policy and the robot already chosen.
Drive = Callable[[Trial, Backend, threading.Event | None, Callable[[Step, int], None]], TrialRecord]


def driving(policy: Policy, robot: Robot) -> Drive:
    """With nothing between the policy and the backend."""
    return lambda trial, backend, stop, on_step: run_trial(trial, backend, policy, robot, stop, on_step)


def latency_ms(policy: Policy, trials: Iterable[TrialRecord]) -> float:
    """From five readings to an action, on readings that the trials met.

    It is the median over bursts so short that the computer's other work seldom falls within one.
    """
    met = list(islice((seen.readings for trial in trials for seen in trial.observations), 1_000))
    bursts = []
    for burst in 5 * [met[first : first + 20] for first in range(0, len(met), 20)]:
        started = time.perf_counter()
        for readings in burst:
            policy.act(readings)
        bursts.append((time.perf_counter() - started) / len(burst))
    return 1_000 * statistics.median(bursts)


@functools.cache
def _observe_directly() -> Callable[[Trial, int, Measurement], Step]:
    pose = Pose(0.0, 0.0, 0.0)
    trial = Trial(Scenario(0, pose, *[0.0] * 7), (0.0, 0.0), 0.0, 0)
    return direct(observe, trial, 0, Measurement(pose, (0.0, 0.0, 0.0), 0.0, False, False))
