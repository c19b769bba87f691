"""Trials of a table on the physical robot, real or virtual."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from qnav.evaluate.journal import Entry, Journal, Replay
from qnav.evaluate.runner import Trial
from qnav.evaluation import Evaluation, Finished
from qnav.robot.body import PhysicalBody
from qnav.task.body import TrialStoppedError, TrialVoidError
from qnav.task.table import Table
from qnav.task.task import Task

PREDICTED_TRIALS = 10_000
MAX_TRIALS = 100_000


class Deployment(Evaluation):
    most_trials = MAX_TRIALS
    table: Table

    def __init__(
        self,
        table: Table,
        name: str,
        task: Task,
        trials: int,
        virtual_seed: int | None,
        calibrated: bool = True,
    ) -> None:
        super().__init__(table, name, task, trials)
        self.margin = table.robot.margin
        self.number = 0  # of the trial under way
        self._virtual_seed, self._contacts_counted = virtual_seed, 0
        self._totals = Counter[str]()
        self.backend = "physical robot" if virtual_seed is None else "virtual robot"
        self._about |= {
            "backend": self.backend,
            "conditions": "measured" if calibrated else "uncalibrated",
            "virtual": virtual_seed is not None,
        }

    def heading(self) -> str:
        return f"{self.backend.capitalize()}: trial {self.number + 1} of {self.trials}"

    def identity(self) -> dict[str, Any]:
        """What a run must share with the one that it continues. The motors may be calibrated between."""
        table, robot = self.table, self.task.robot
        policy = table.values.tobytes() + table.bins.edges().tobytes() + bytes([table.keep_turning])
        return {
            "table": hashlib.sha256(policy).hexdigest(),
            "arena": self.task.as_dict()["arena"],
            "robot": [robot.radius, robot.step, robot.turn, self.margin],
            "calibration": self._about["conditions"],
            "virtual seed": self._virtual_seed,
        }

    def predict(self, task: Task) -> float:
        """The simulator's success rate for the robot as measured. The report shows it too."""
        self.task = task
        guarded = Task(task.arena, task.robot.model_copy(update={"margin": self.margin}), with_margin=True)
        self._about["predicted"] = Evaluation(self.table, "", guarded, PREDICTED_TRIALS).metrics()
        self._about["robot"] = task.robot.label
        return float(self._about["predicted"]["success_rate"])

    def attach(self, body: PhysicalBody, journal: Journal, true_contacts: Callable[[], int] | None) -> None:
        """`true_contacts` counts those of a virtual world, for the report alone."""
        self._body, self._journal, self._true_contacts = body, journal, true_contacts

    def _whole_task(self) -> dict[str, Any]:
        """With the wiring and the motors, which no simulator needs."""
        whole, robot = self.task.as_dict(), self.task.robot
        whole["robot"]["wiring"] = robot.wiring.model_dump()
        whole["robot"]["motors"] = robot.motors and robot.motors.model_dump(exclude_none=True)
        return whole

    def _finished(self) -> Iterator[Finished]:
        entries = self._journal.entries
        for number in range(self.trials):
            self.number = number
            try:
                if self.number < len(entries):
                    trial = self._trial_on(Replay(entries[self.number].observations), self.number)
                else:
                    trial = self._drive_trial()
            except TrialStoppedError:
                return
            self._add_up(entries[self.number].totals)
            yield self._alone(self.number, trial)

    def _drive_trial(self) -> Trial:
        body, contacts, redone = self._body, self._true_contacts, 0
        body.actions, body.action_seconds = 0, 0.0
        while True:
            try:
                trial = self._trial_on(body, self.number, self.stop)
                break
            except TrialVoidError:
                redone += 1
        totals = {"actions": body.actions, "seconds": body.action_seconds, "redone": redone}
        if contacts:
            totals["true_contacts"] = contacts() - self._contacts_counted
            self._contacts_counted = contacts()
        self._journal.add(Entry(totals=totals, observations=trial.observations))
        return trial

    def _add_up(self, more: dict[str, Any]) -> None:
        self._totals.update(more)
        totals = dict(self._totals)
        seconds, actions = totals.pop("seconds", 0), totals.pop("actions", 0)
        self._about |= {**totals, "action_seconds": seconds / actions if actions else None}
