"""Keeps each trial of a slow backend on disk as it ends, so that a run that is cut off can go on."""

import json
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from qnav.common.errors import QnavError
from qnav.common.files import locked
from qnav.common.schema import Record
from qnav.hardware.supervisor import Refusal
from qnav.runs.trials import Evaluation
from qnav.task.backend import Measurement, RangeSource, Scenario
from qnav.task.rules import NO_ACTION
from qnav.task.runner import PolicyOf, TrialRecord, driving
from qnav.task.trial import Observation

FORMAT = 1
NAME = "unfinished_trials.jsonl"


class Entry(Record):
    """One finished trial."""

    totals: dict[str, int | float]  # of what the summary adds up
    observations: list[Observation]
    actions: list[int] | None = None  # as they were carried out; None if all were the policy's own
    refusals: tuple[Refusal, ...] = ()

    def replayed(self, evaluation: Evaluation, number: int) -> TrialRecord:
        """The same trial again, without the robot."""
        actions, backend = iter(self.actions or ()), _ReplayBackend(self.observations)
        policy = PolicyOf(lambda _: next(actions, NO_ACTION)) if self.actions else evaluation.policy
        replay = driving(policy, evaluation.task.robot)

        def drive(*arguments: Any) -> TrialRecord:
            return replay(*arguments)._replace(observations=self.observations)  # routes may have changed

        return evaluation.run_one(backend, number, drive=drive)


class _ReplayBackend:
    """Measures again what one trial observed."""

    name = "replay"
    range_source: RangeSource = "map"

    def __init__(self, observations: list[Observation]) -> None:
        self._left = iter(observations)

    def reset(self, scenario: Scenario) -> Measurement:
        return self.step(0)

    def step(self, action: int) -> Measurement:
        if not (seen := next(self._left, None)):
            raise QnavError(f"A trial in {NAME} has no end. Move that file away, or give another --out.")
        return Measurement(seen.pose, seen.readings[2:], *seen[2:])


class Journal:
    """The first line says what the run is of. Each other line is one trial."""

    def __init__(self, folder: Path, run: dict[str, Any]) -> None:
        self.path = folder / NAME
        self.entries: list[Entry] = []
        self._whole_bytes = 0
        self._heading = json.dumps({"format": FORMAT, **run})

    def __enter__(self) -> Self:
        folder = self.path.parent
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(folder / ".run.lock", wait=False))
            except TimeoutError:
                raise QnavError(f"Another run is using {folder}. Give this one another --out.") from None
            self._read()
            self._lock = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.close()

    def add(self, entry: Entry) -> None:
        lines = [self._heading] * (not self.entries) + [entry.model_dump_json()]
        with self.path.open("r+b" if self.entries else "wb") as file:
            file.seek(self._whole_bytes if self.entries else 0)
            file.write("".join(f"{line}\n" for line in lines).encode())
            file.truncate()
            file.flush()
            os.fsync(file.fileno())
            self._whole_bytes = file.tell()
        self.entries.append(entry)

    def _read(self) -> None:
        data = self.path.read_bytes() if self.path.exists() else b""
        self._whole_bytes = data.rfind(b"\n") + 1  # a kill can leave half a line
        first, *lines = data[: self._whole_bytes].splitlines() or [b"{}"]
        try:
            heading, self.entries = dict(json.loads(first)), [Entry.model_validate_json(it) for it in lines]
        except (RecursionError, TypeError, ValueError):
            raise QnavError(f"{self.path} is damaged. Move it away, or give another --out.") from None
        wanted = json.loads(self._heading)
        if self.entries and heading != wanted:
            others = ", ".join(key for key in wanted if heading.get(key) != wanted[key])
            raise QnavError(
                f"{self.path.parent} holds an unfinished run with another {others}. Finish that run, or give "
                "this one another --out."
            )
