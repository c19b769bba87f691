"""What every trainer does, whether it learns a table or a network, and how it reports as it goes."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from qnav.common.choices import RangeModel
from qnav.common.errors import BackendError
from qnav.learn.table import SavedPolicy
from qnav.learn.training_env import Score, TrainingEnv
from qnav.task.rules import Reward
from qnav.task.task import Task

VALIDATION_TRIALS = 10_000
POOR_BELOW = 0.95  # validation success
TRY_GENERAL = (
    "The guided table `general` follows a planned route, and needs no training for this arena or goal. "
    "Try `qnav evaluate general` with the same --arena and --robot."
)


class LogRow(NamedTuple):
    """A line of the training log. Learning episodes, all steps, and seconds count from the run's start."""

    stage: str
    episodes: int
    steps: int
    seconds: float
    exploring_success: float  # of the learning episodes since the line before
    greedy_success: float  # of the best table, on selection scenarios
    greedy_steps: float | None
    mean_reward: float | None = None  # per learning episode
    epsilon: float | None = None
    alpha: float | None = None


class Monitor:
    """Counts a run's work from any thread. `report` gets the share done and the latest log row."""

    def __init__(
        self,
        report: Callable[[float, LogRow | None], None] | None = None,
        stop: threading.Event | None = None,
    ) -> None:
        self.stop = stop or threading.Event()  # set it to end the run with the best table so far
        self.log: list[LogRow] = []
        self.episodes = self.steps = 0
        self.curve: list[tuple[int, float]] = []  # at each line of the log: `learning_steps`, greedy success
        self._check_steps = 0
        self._report = report
        self._done = 0.0
        self._lock = threading.Lock()
        self._started = time.perf_counter()

    def start_clock(self) -> None:
        self._started = time.perf_counter()

    def resume(self, log: list[LogRow], share_done: float) -> None:
        """Take over the totals of an earlier part of the run."""
        self.log = log
        self._started -= log[-1].seconds
        self.count(log[-1].episodes, log[-1].steps)
        self._done = share_done

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    @property
    def learning_steps(self) -> int:
        """The actions that shaped the result: all but those of checks and validation."""
        return self.steps - self._check_steps

    def count_check(self, steps: int) -> None:
        self._check_steps += steps
        self.count(0, steps)

    def count(self, episodes: int, steps: int, share_of_run: float = 0.0) -> None:
        with self._lock:
            self.episodes += episodes
            self.steps += steps
            self._done += share_of_run
            if self._report:
                self._report(self._done, self.log[-1] if self.log else None)

    def note(self, stage: str, exploring_success: float, greedy: Score, **temporal: Any) -> None:
        self.curve.append((self.learning_steps, greedy.success_rate))
        totals = self.episodes, self.steps, self.seconds
        self.log.append(
            LogRow(stage, *totals, exploring_success, greedy.success_rate, greedy.mean_steps, **temporal)
        )


@dataclass(frozen=True)
class Trained:
    """A policy that has been learned, and how well it does."""

    table: SavedPolicy  # or, from DQN, a network
    log: list[LogRow]
    validation: Score  # greedy, nominal, from the start box, on trials that chose nothing
    unrefined: Score | None = None  # the same before refinement, if there was any
    follower: Score | None = None  # the hand-written rule on the same trials, if the table is guided
    checkpoint: Path | None = None
    failure: BackendError | None = None  # what interrupted it, unless the user did

    @property
    def interrupted(self) -> bool:
        return bool(self.table.origin["interrupted"])


class Trainer(ABC):
    """Making one checks the task and compiles. `run` then does only the work that is timed."""

    algorithm: str  # begins the names of its files
    reward: Reward
    gamma: float

    def __init__(
        self,
        task: Task,
        settings: dict[str, Any],
        seed: int,
        guided: bool = False,
        ranges: RangeModel = "ideal",
    ) -> None:
        self.env, self.seed = TrainingEnv(task, guided, ranges=ranges), seed
        self.definition = {**self.env.task.as_dict(), "settings": settings, "seed": seed}
        if guided:
            self.definition["guided"] = True

    @abstractmethod
    def run(self, monitor: Monitor | None = None, folder: Path = Path()) -> Trained:
        """Learn and validate. If `monitor.stop` is set, it returns the best policy so far.

        A run that is slow enough to need checkpoints keeps them in `folder`.
        """

    def reasons_if_poor(self, trained: Trained) -> list[str]:
        """Likely causes, each with its next step. Empty if the policy is good."""
        if trained.validation.success_rate >= POOR_BELOW:
            return []
        if trained.interrupted:
            return ["Training was stopped early. Let it run to the end."]
        return self._weaknesses(trained) + self.env.difficulties() + [TRY_GENERAL] * (not self.env.guided)

    @abstractmethod
    def _weaknesses(self, trained: Trained) -> list[str]:
        """What this way of learning may have lacked."""

    def _origin(self, monitor: Monitor, validation: Score, backend: str = "builtin") -> dict[str, Any]:
        """What the .json tells of a run that has just ended."""
        return {
            **self.definition,
            "ranges": self.env.ranges,
            "backend": backend,
            "steps": monitor.steps,
            "seconds": round(monitor.seconds, 3),
            "interrupted": monitor.stop.is_set(),
            "validation": validation._asdict(),
        }
