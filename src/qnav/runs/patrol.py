"""Drives one robot to several goals in turn. Each leg is a trial that begins where the last one ended."""

import csv
import functools
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from qnav.common.errors import BackendError, QnavError, TrialStoppedError
from qnav.common.events import Listener, Progress
from qnav.dqn.agent import Network
from qnav.learn.agent import GreedyPolicy
from qnav.learn.table import Table, versions
from qnav.planning.router import Router
from qnav.runs.policies import agent_for
from qnav.runs.trials import StepTaken, TrialsEnded
from qnav.task.arena import Goal
from qnav.task.backend import Backend, Measurement, Scenario, TrialVoidError
from qnav.task.rules import COLLISION, NO_ACTION, STOPPED, SUCCESS, TIMEOUT
from qnav.task.runner import Drive, Route, TrialRecord, driving
from qnav.task.task import Task
from qnav.task.trial import Step, Trial

if TYPE_CHECKING:
    from qnav.hardware.supervisor import Refusal, Supervisor

_DRAWN_LEGS = 100
_KEPT_PLANS = 8
_CAUSES = {
    COLLISION: "the robot touched something",
    TIMEOUT: "it ran out of actions",
    STOPPED: "no safe move led on",
}


class ReadyRobot(NamedTuple):
    """An open backend, with all that is needed to drive it."""

    backend: Backend
    begin: Callable[[], Measurement]  # at the start, and again if someone has moved the robot
    task: Task
    policy: Table | Network
    stop: threading.Event
    emit: Listener
    supervisor: "Supervisor | None" = None  # on a physical robot
    true_contacts: Callable[[], int] | None = None  # where the world counts them itself


class _Continuing:
    """A backend that stays where it is at a reset."""

    def __init__(self, backend: Backend, latest: Measurement) -> None:
        self._backend, self.latest = backend, latest
        self.name, self.range_source = backend.name, backend.range_source

    def reset(self, scenario: Scenario) -> Measurement:
        return self.latest

    def step(self, action: int) -> Measurement:
        self.latest = self._backend.step(action)
        return self.latest


class Patrol:
    """It writes each step to the CSV file `log`, and keeps the first routes for a picture."""

    def __init__(self, ready: ReadyRobot, goals: list[Goal], log: Path) -> None:
        self._ready, self._goals, self._log = ready, goals, log
        self._router, policy = (
            Router(ready.task.arena, ready.task.robot),
            GreedyPolicy(agent_for(ready.policy)),
        )
        self._drive: Drive = ready.supervisor.run if ready.supervisor else driving(policy, ready.task.robot)
        self.refusals: list[tuple[list[Refusal], bool]] = []  # of each leg, and whether it reached its goal
        self._plan = functools.lru_cache(_KEPT_PLANS)(lambda goal: self._router.planner.plan(goal))
        self.routes: list[Route] = []
        self._outcomes, self._steps, self._metres, self._interrupted = Counter[int](), 0, 0.0, False

    def drive(self) -> QnavError | None:
        """Returns what ended it before the last goal, unless the user did."""
        with self._log.open("w", newline="") as file:
            (log := csv.writer(file)).writerow(("leg", "step", "x", "y", "heading", "action"))
            try:
                for leg, record in enumerate(self._legs(log.writerow)):
                    if (outcome := self._count(leg, record)) != SUCCESS:
                        x, y, _ = record.observations[-1].pose
                        advice = self._advice(self._goals[leg], outcome)
                        return BackendError(
                            f"Leg {leg + 1} ended at ({x:.2f}, {y:.2f}): {_CAUSES[outcome]}. {advice}."
                        )
            except TrialStoppedError:
                self._interrupted = True
            except QnavError as error:
                return error
        return None

    def _advice(self, goal: Goal, outcome: int) -> str:
        if not self._ready.policy.guided:
            return "Use --policy general"
        if outcome == TIMEOUT and goal.radius < self._ready.task.robot.step:
            return "A step can pass over so small a goal: give a larger --radius"
        return "See that the arena's file is right, and that its gaps are wide enough there"

    def _legs(self, write: Callable[[tuple[object, ...]], object]) -> Iterator[TrialRecord]:
        ready = self._ready
        backend = _Continuing(ready.backend, ready.begin())

        def note(leg: int, goal: Goal, step: Step, action: int) -> None:
            write((leg, step.number, *step.seen.pose, "" if action == NO_ACTION else action))
            ready.emit(StepTaken(leg, goal, step, action))

        for leg, goal in enumerate(self._goals):
            record = None
            while not record:
                if ready.stop.is_set():
                    raise TrialStoppedError
                trial, on_step = self._trial(goal, backend.latest), functools.partial(note, leg, goal)
                try:
                    record = self._drive(trial, backend, ready.stop, on_step)
                except TrialVoidError:  # it goes on from where it has been put
                    backend.latest = ready.begin()
            backend.latest = backend.latest._replace(pose=record.observations[-1].pose)
            yield record

    def _trial(self, goal: Goal, latest: Measurement) -> Trial:
        task = self._ready.task
        trial = Trial(Scenario(0, latest.pose, *[0.0] * 7), goal.center, goal.radius, task.max_steps)
        if not self._ready.policy.guided:
            return trial
        metres = self._router.route_length(guidance := self._plan(goal), latest.pose[:2])
        return trial._replace(guidance=guidance, max_steps=int(task.guided_max_steps(metres)))

    def _count(self, leg: int, record: TrialRecord) -> int:
        outcome, steps, metres = record.row[["outcome", "steps", "driven"]][0].tolist()
        self._outcomes[outcome] += 1
        if self._ready.supervisor:
            self.refusals.append((self._ready.supervisor.refusals, outcome == SUCCESS))
        self._steps, self._metres = self._steps + steps, self._metres + metres
        if leg < _DRAWN_LEGS or outcome != SUCCESS:
            self.routes.append(record.route())
        self._ready.emit(TrialsEnded(record.row, lambda _: record))
        self._ready.emit(
            Progress("Driving", (leg + 1) / len(self._goals), f"{self._outcomes[SUCCESS]:,} reached")
        )
        return int(outcome)

    def summary(self) -> dict[str, Any]:
        ready, outcomes = self._ready, self._outcomes
        return {
            "arena": ready.task.arena.label,
            "robot": ready.task.robot.label,
            "backend": ready.backend.name,
            "guided": ready.policy.guided,
            "legs": len(self._goals),
            "reached": outcomes[SUCCESS],
            "collisions": outcomes[COLLISION],
            "timeouts": outcomes[TIMEOUT],
            "stopped": outcomes[STOPPED],
            **({"true_contacts": ready.true_contacts()} if ready.true_contacts else {}),
            "steps": self._steps,
            "metres": self._metres,
            "interrupted": self._interrupted,
            "goals": [goal.model_dump() for goal in dict.fromkeys(self._goals)],
            "versions": versions(),
            "task": ready.task.as_dict(),
        }
