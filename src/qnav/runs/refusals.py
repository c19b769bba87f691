"""The log of the moves that the safety filter refused, and their totals."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from qnav.common.files import write_csv
from qnav.hardware.supervisor import Refusal
from qnav.task.pose import Pose
from qnav.task.rules import NO_ACTION

NAME = "refusals.csv"


def write_refusals(path: Path, unit: str, each: Iterable[Sequence[Refusal]], virtual: bool) -> None:
    """`each` has the refusals of each trial or leg, and `unit` is the word for one."""
    marks = {"virtual": 1} if virtual else {}
    rows = (
        (number, step, *pose, asked, cause, "" if instead == NO_ACTION else instead, *marks.values())
        for number, refusals in enumerate(each)
        for step, pose, asked, cause, instead in refusals
    )
    write_csv(path, (unit, "step", *Pose._fields, "asked", "refused_by", "instead", *marks), rows)


def refusal_totals(each: Iterable[tuple[Sequence[Refusal], bool]]) -> dict[str, Any]:
    """For a summary, from the refusals of each trial or leg and whether it reached its goal."""
    causes, unaided = Counter[str](), 0
    for refusals, reached in each:
        causes.update(refusal.refused_by for refusal in refusals)
        unaided += reached and not refusals
    return {
        "refusals": causes.total(),
        "refused_by": dict(causes.most_common()),
        "unaided_successes": unaided,
    }
