"""How a training run reports as it goes, and how it is told to stop."""

import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from qnav.learn.course import Score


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

    def __init__(self, report: Callable[[float, LogRow | None], None] | None = None) -> None:
        self.stop = threading.Event()  # set it to end the run with the best table so far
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
