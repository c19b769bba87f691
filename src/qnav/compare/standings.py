"""What the runs of an arena add up to: each row's figures, and verdicts on the claims about two of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from qnav.compare.intervals import Estimate, difference_of, mean_of
from qnav.compare.job import Figures, Run
from qnav.compare.rows import Row
from qnav.task.task import Task

FEWEST_SEEDS = 5  # for a verdict
_LEAST_SUCCESS = 0.5  # below this a run's successes are its easy trials, and say little about its routes


@dataclass(frozen=True)
class Standing:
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
    claim: Claim
    difference: Estimate | None  # Q-learning less SARSA
    words: str


def judge(claim: Claim, qlearning: Standing, sarsa: Standing) -> Verdict:
    first, second = (
        [
            value
            for run in standing.runs
            if run.figures.success_rate >= _LEAST_SUCCESS
            and (value := getattr(run.figures, claim.figure)) is not None
        ]
        for standing in (qlearning, sarsa)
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
class ArenaStandings:
    name: str  # the arena's, numbered if another has it too
    task: Task
    standings: list[Standing]

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """Empty unless both Q-learning and SARSA were run."""
        pair = [standing for standing in self.standings if standing.row.name in ("qlearning", "sarsa")]
        return [judge(claim, *pair) for claim in CLAIMS] if len(pair) == 2 else []
