"""The saved table: a plain .npy array, and beside it a .json that says how to read it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import StrictBool, field_validator

from qnav.errors import QnavError
from qnav.files import Results
from qnav.shipped import locate
from qnav.task.rules import ACTIONS
from qnav.task.saved import Companion, Saved, is_network, parse_array, sha256_of
from qnav.task.schema import read_json, small_file
from qnav.task.state import STATES, Bins, Floats, Readings

TABLE_SHAPE = (STATES, len(ACTIONS))
_SHAPE_WANTED = "a table is 648 by 4. Is it the right file, and is its .json beside it?"

Kind = Literal["q", "preferences"]


class _Companion(Companion):
    keep_turning: StrictBool
    bins: Bins
    values: Kind

    @field_validator("bins", mode="before")
    @classmethod
    def _complete(cls, bins: Any) -> Any:
        if isinstance(bins, dict) and (missing := [name for name in Readings._fields if name not in bins]):
            raise ValueError(f"the edges of {', '.join(missing)} are missing; restore the original file")
        return bins


@dataclass
class Table(Saved):
    values: Floats = field(default_factory=lambda: np.zeros(TABLE_SHAPE))
    bins: Bins = field(default_factory=Bins)
    keep_turning: bool = False
    kind: Kind = "q"
    origin: dict[str, Any] = field(default_factory=dict)
    file_sha256: str | None = None

    @classmethod
    def load(cls, name_or_path: str | Path, bins: Literal["classic"] | None = None) -> Self:
        """Read a .npy with its .json, or a shipped table by its arena's name."""
        path = locate("table", name_or_path)
        companion_path = path.with_suffix(".json")
        if path == companion_path:
            raise QnavError(f"{path} only describes a table. Give the .npy file beside it.")
        if bins not in (None, "classic"):
            raise QnavError(f"Unknown bins '{bins}'. The only choice is 'classic'.")
        if is_network(path):
            raise QnavError(
                f"{path} is a DQN, not a table, and only `qnav evaluate` and qnav.dqn.agent.DqnAgent take "
                "one. Give a table from `qnav train --algo qlearning`."
            )
        data = small_file(path).read_bytes()
        array = parse_array(data, path, TABLE_SHAPE, _SHAPE_WANTED)
        values = np.ascontiguousarray(array, float)
        check_finite(values, path)
        if not companion_path.is_file():
            if bins:
                return cls(values, file_sha256=sha256_of(data))
            raise QnavError(
                f"{path} has no {companion_path.name} beside it to give its bin edges. Put it back or, "
                'if the table uses the classic edges, add --bins classic (in Python, bins="classic").'
            )
        companion = _Companion.parse(read_json(companion_path), companion_path)
        companion.check_belongs_to(data, path)
        if bins and (companion.keep_turning or not np.allclose(companion.bins.edges(), Bins().edges())):
            raise QnavError(f"{path} is not a classic table, as its .json shows. Leave out --bins classic.")
        origin = companion.model_extra or {}
        return cls(values, companion.bins, companion.keep_turning, companion.values, origin, sha256_of(data))

    def write(self, results: Results, stem: str) -> None:
        check_finite(self.values, "The table")
        reading = {"bins": self.bins.model_dump(), "keep_turning": self.keep_turning, "values": self.kind}
        self._write_pair(results, stem, self.values, reading)


def check_finite(values: Floats, source: object) -> None:
    states = np.flatnonzero(~np.isfinite(values).all(axis=1))
    if len(states):
        raise QnavError(
            f"{source} has NaN or infinite values in {len(states)} of its rows, first in state {states[0]}. "
            "Learning went wrong: train again."
        )
