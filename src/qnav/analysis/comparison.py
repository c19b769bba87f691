"""What the runs of a comparison add up to: each row's means and intervals, and verdicts on claims."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist, fmean
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from qnav.analysis.learners import Row
from qnav.common.schema import Record
from qnav.task.runner import Route
from qnav.task.state import Floats
from qnav.task.task import Task

TRACED_TRIALS = 500  # for the clearance
_RESAMPLES = 20_000
FEWEST_SEEDS = 5  # for a verdict
_LEAST_SUCCESS = 0.5  # below this a run's successes are its easy trials, and say little about its routes


class Figures(Record):
    """What is measured on a run. None needs a successful trial, and had none."""

    success_rate: float
    collision_rate: float
    timeout_rate: float
    mean_steps: float | None
    path_efficiency: float | None
    near_misses: float
    oscillations: float
    mean_clearance_m: float | None
    least_clearance_m: float | None
    latency_ms: float
    parameters: int
    bytes_on_disk: int
    training_actions: int
    training_cpu_seconds: float


class Run(Record):
    """One learner trained with one seed, and tested. It is saved as run.json."""

    figures: Figures
    curve: list[tuple[int, float]]  # training actions so far, and the greedy success then
    routes: list[Route]


class Estimate(NamedTuple):
    """A mean with its 95% interval, which one seed cannot give."""

    mean: float
    low: float | None
    high: float | None


def mean_of(values: Sequence[float]) -> Estimate:
    """The interval comes from resampling the seeds, which vary far more than the test trials do."""
    return _estimate(fmean(values), _resampled_means(values, 0), len(values))


def difference_of(first: Sequence[float], second: Sequence[float]) -> Estimate:
    """The first mean less the second, with the two resampled apart."""
    resampled = _resampled_means(first, 0) - _resampled_means(second, 1)
    return _estimate(fmean(first) - fmean(second), resampled, min(len(first), len(second)))


def _resampled_means(values: Sequence[float], stream: int) -> Floats:
    return np.asarray(np.random.default_rng(stream).choice(values, (_RESAMPLES, len(values))).mean(axis=1))


def _estimate(mean: float, resampled: Floats, seeds: int) -> Estimate:
    """Plain percentiles are too narrow for a few seeds, so these are expanded as Student's t would be."""
    if seeds < 2:
        return Estimate(mean, None, None)
    tail = NormalDist().cdf(-math.sqrt(seeds / (seeds - 1)) * float(stdtrit(seeds - 1, 0.975)))
    low, high = np.quantile(resampled, (tail, 1 - tail)).tolist()
    return Estimate(mean, min(low, mean), max(high, mean))  # rounding must not leave the mean outside


@dataclass(frozen=True)
class RowStatistics:
    """One learner's runs in one arena."""

    row: Row
    runs: list[Run]  # by seed
    note: str = ""  # why there are none

    def values(self, figure: str) -> list[float]:
        return [value for run in self.runs if (value := getattr(run.figures, figure)) is not None]

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """Of the figures that some seed has."""
        return {name: mean_of(values) for name in Figures.model_fields if (values := self.values(name))}

    @property
    def seeds_by_success(self) -> list[int]:
        """The worst first."""
        return sorted(range(len(self.runs)), key=lambda seed: self.runs[seed].figures.success_rate)

    @property
    def middle_seed(self) -> int:
        return self.seeds_by_success[(len(self.runs) - 1) // 2]

    def as_dict(self) -> dict[str, Any]:
        """Flat, and with the same keys for every row."""
        worst = self.seeds_by_success[0] if self.runs else None
        flat: dict[str, Any] = {"row": self.row.name, "seeds": len(self.runs)}
        for name in Figures.model_fields:
            keys = name, f"{name}_low", f"{name}_high"
            flat |= zip(keys, self.estimates.get(name, (None, None, None)), strict=True)
        least = min(self.values("success_rate"), default=None)
        return flat | {"worst_seed": worst, "worst_success_rate": least, "note": self.note}


class Claim(NamedTuple):
    """Something that textbooks say of Q-learning against SARSA, and the figure that would show it."""

    words: str
    figure: str
    sign: int  # of Q-learning's figure less SARSA's, if the claim is true


CLAIMS = (
    Claim("Q-learning finds shorter routes", "path_efficiency", +1),
    Claim("Q-learning takes fewer steps", "mean_steps", -1),
    Claim("SARSA keeps further from walls", "mean_clearance_m", -1),
    Claim("SARSA's closest pass is wider", "least_clearance_m", -1),
)


class Verdict(NamedTuple):
    """What the runs say of a claim."""

    claim: Claim
    difference: Estimate | None  # Q-learning less SARSA
    words: str


def judge(claim: Claim, qlearning: RowStatistics, sarsa: RowStatistics) -> Verdict:
    """A claim holds if the whole interval of the difference is on its side of zero."""
    first, second = (
        [
            value
            for run in each.runs
            if run.figures.success_rate >= _LEAST_SUCCESS
            and (value := getattr(run.figures, claim.figure)) is not None
        ]
        for each in (qlearning, sarsa)
    )
    difference = difference_of(first, second) if first and second else None
    if (
        not difference
        or difference.low is None
        or difference.high is None
        or min(len(first), len(second)) < FEWEST_SEEDS
    ):
        return Verdict(claim, difference, f"needs {FEWEST_SEEDS} good seeds")
    if difference.low <= 0 <= difference.high:
        return Verdict(claim, difference, "no clear difference")
    return Verdict(claim, difference, "holds" if claim.sign * difference.mean > 0 else "the reverse holds")


@dataclass(frozen=True)
class ArenaStatistics:
    """Every learner's runs in one arena."""

    name: str  # the arena's, numbered if another has it too
    task: Task
    rows: list[RowStatistics]

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """Empty unless both Q-learning and SARSA were run."""
        pair = [each for each in self.rows if each.row.name in ("qlearning", "sarsa")]
        return [judge(claim, *pair) for claim in CLAIMS] if len(pair) == 2 else []
