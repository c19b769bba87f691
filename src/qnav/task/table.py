"""The saved table: a plain .npy array, and beside it a .json that says how to read it."""

import hashlib
import io
import json
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any, Literal, Self

import numpy as np
from numpy.lib import format as npy
from pydantic import ConfigDict, StrictBool, field_validator

from qnav.errors import QnavError
from qnav.files import Results, json_text
from qnav.shipped import locate
from qnav.task.arena import Arena
from qnav.task.robot import Robot
from qnav.task.rules import ACTIONS
from qnav.task.schema import Record, read_text, small_file
from qnav.task.state import STATES, Bins, Floats, Readings
from qnav.task.task import Task

FORMAT = 1
TABLE_SHAPE = (STATES, len(ACTIONS))

Kind = Literal["q", "preferences"]


class _Companion(Record):
    """The .json. Other keys tell where the table came from, and are kept as they are."""

    model_config = ConfigDict(extra="allow")

    format: int
    bins: Bins
    keep_turning: StrictBool
    values: Kind
    sha256: str

    @field_validator("format")
    @classmethod
    def _known(cls, number: int) -> int:
        if number != FORMAT:
            raise ValueError(f"this qnav reads format {FORMAT}, not {number}; upgrade qnav")
        return number

    @field_validator("bins", mode="before")
    @classmethod
    def _complete(cls, bins: Any) -> Any:
        if isinstance(bins, dict) and (missing := [name for name in Readings._fields if name not in bins]):
            raise ValueError(f"the edges of {', '.join(missing)} are missing; restore the original file")
        return bins


@dataclass
class Table:
    values: Floats = field(default_factory=lambda: np.zeros(TABLE_SHAPE))
    bins: Bins = field(default_factory=Bins)
    keep_turning: bool = False
    kind: Kind = "q"
    origin: dict[str, Any] = field(default_factory=dict)  # arena, robot, settings, seed, steps and so on

    @property
    def arena(self) -> Arena | None:
        arena = self.origin.get("arena")
        return None if arena is None else Arena.parse(arena, "The arena in the table's .json")

    @property
    def robot(self) -> Robot:
        robot = self.origin.get("robot")
        return Robot() if robot is None else Robot.parse(robot, "The robot in the table's .json")

    def suits(self, task: Task) -> bool:
        """Whether it was trained for this arena and this robot, whatever their names."""
        pairs = (self.arena, task.arena), (self.robot, task.robot)
        return all(
            mine and {**mine.model_dump(), "name": its.name} == its.model_dump() for mine, its in pairs
        )

    @classmethod
    def load(cls, name_or_path: str | Path, bins: Literal["classic"] | None = None) -> Self:
        """Read a .npy with its .json, or a shipped table by its arena's name."""
        path = locate("table", name_or_path)
        companion_path = path.with_suffix(".json")
        if path == companion_path:
            raise QnavError(f"{path} only describes a table. Give the .npy file beside it.")
        if bins not in (None, "classic"):
            raise QnavError(f"Unknown bins '{bins}'. The only choice is 'classic'.")
        data = small_file(path).read_bytes()
        values = _parse_values(data, path)
        if not companion_path.is_file():
            if bins:
                return cls(values)
            raise QnavError(
                f"{path} has no {companion_path.name} beside it to give its bin edges. Put it back or, "
                'if the table uses the classic edges, add --bins classic (in Python, bins="classic").'
            )
        companion = _read_companion(companion_path)
        if companion.sha256.lower() != hashlib.sha256(data).hexdigest():
            raise QnavError(
                f"{companion_path} does not belong to {path.name}: its sha256 does not match. "
                "Use the two files that were saved together."
            )
        if bins and (companion.keep_turning or not np.allclose(companion.bins.edges(), Bins().edges())):
            raise QnavError(f"{path} is not a classic table, as its .json shows. Leave out --bins classic.")
        return cls(
            values, companion.bins, companion.keep_turning, companion.values, companion.model_extra or {}
        )

    def write(self, results: Results, stem: str) -> None:
        _check_finite(self.values, "The table")
        buffer = io.BytesIO()
        np.save(buffer, self.values, allow_pickle=False)
        companion = {
            "format": FORMAT,
            "bins": self.bins.model_dump(),
            "keep_turning": self.keep_turning,
            "values": self.kind,
            "sha256": hashlib.sha256(buffer.getvalue()).hexdigest(),
            **dict.fromkeys(("arena", "robot", "settings", "seed", "steps", "seconds")),
            "versions": versions(),
            **self.origin,
        }
        results.path(f"{stem}.npy").write_bytes(buffer.getvalue())
        results.path(f"{stem}.json").write_text(json_text(companion), encoding="utf-8")


def versions() -> dict[str, str]:
    return {
        "python": python_version(),
        **{name: version(name) for name in ("qnav", "numpy", "numba", "shapely")},
    }


def _read_companion(path: Path) -> _Companion:
    try:
        return _Companion.parse(json.loads(read_text(path)), path)
    except (json.JSONDecodeError, RecursionError) as error:
        raise QnavError(f"{path} is not valid JSON ({error}). Restore it, or train again.") from None


def _parse_values(data: bytes, path: Path) -> Floats:
    """The header is judged first, so nothing is unpickled or allocated on a file's word."""
    pickled = (
        f"{path} holds pickled Python objects, which can run code when opened. Save a plain float array."
    )
    cut_short = f"{path} is cut short or damaged ({len(data):,} bytes). Copy it again, or train again."
    if data.startswith(b"\x80"):
        raise QnavError(pickled)
    if not npy.MAGIC_PREFIX.startswith(data[: len(npy.MAGIC_PREFIX)]):
        raise QnavError(f"{path} is not a .npy file. Give a table from `qnav train` or `numpy.save`.")
    stream = io.BytesIO(data)
    try:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        )
        shape, _, dtype = read_header(stream)
    except Exception:  # numpy's header parser raises many kinds
        raise QnavError(cut_short) from None
    if dtype.hasobject:
        raise QnavError(pickled)
    if shape != TABLE_SHAPE:
        raise QnavError(f"{path} has the shape {shape}, but a table is 648 by 4. Is it the right file?")
    if dtype.kind not in "fiu":
        raise QnavError(f"{path} holds {dtype}, not real numbers. Save a plain float array.")
    if len(data) - stream.tell() < dtype.itemsize * STATES * len(ACTIONS):
        raise QnavError(cut_short)
    values = np.ascontiguousarray(np.load(io.BytesIO(data), allow_pickle=False), float)
    _check_finite(values, path)
    return values


def _check_finite(values: Floats, source: object) -> None:
    states = np.flatnonzero(~np.isfinite(values).all(axis=1))
    if len(states):
        raise QnavError(
            f"{source} has NaN or infinite values in {len(states)} of its rows, first in state {states[0]}. "
            "Learning went wrong: train again."
        )
