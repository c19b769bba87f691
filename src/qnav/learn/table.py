"""The table, and how policies are saved: a plain .npy array, and a .json that says how to read it."""

import hashlib
import io
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any, Literal, Self, cast, get_args

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from pydantic import ConfigDict, StrictBool, field_validator

from qnav.common.choices import RangeModel
from qnav.common.errors import QnavError
from qnav.common.files import OutputFolder, json_text
from qnav.common.schema import Record, read_json, small_file
from qnav.common.shipped import locate
from qnav.task.arena import Arena
from qnav.task.robot import Robot
from qnav.task.rules import ACTIONS
from qnav.task.state import STATES, Bins, Floats, Readings
from qnav.task.task import Task

FORMAT = 1
NETWORK = "network"  # the `values` of a DQN's .json
TABLE_SHAPE = (STATES, len(ACTIONS))
_SHAPE_WANTED = "a table is 648 by 4. Is it the right file, and is its .json beside it?"

Kind = Literal["q", "preferences"]


class Companion(Record):
    """The .json. Other keys tell where the array came from, and are kept as they are."""

    model_config = ConfigDict(extra="allow")

    format: int
    sha256: str

    @field_validator("format")
    @classmethod
    def _known(cls, number: int) -> int:
        if number != FORMAT:
            raise ValueError(f"this qnav reads format {FORMAT}, not {number}; upgrade qnav")
        return number

    def check_belongs_to(self, data: bytes, path: Path) -> None:
        if self.sha256.lower() != sha256_of(data):
            raise QnavError(
                f"{path.with_suffix('.json')} does not belong to {path.name}: its sha256 does not match. "
                "Use the two files that were saved together."
            )


class SavedPolicy(ABC):
    """A table or a network."""

    origin: dict[str, Any]  # arena, robot, settings, seed, steps and so on
    file_sha256: str | None  # of the .npy that it was read from

    @property
    def arena(self) -> Arena | None:
        arena = self.origin.get("arena")
        return None if arena is None else Arena.parse(arena, "The arena in the table's .json")

    @property
    def robot(self) -> Robot:
        robot = self.origin.get("robot")
        return Robot() if robot is None else Robot.parse(robot, "The robot in the table's .json")

    @property
    def guided(self) -> bool:
        """Whether its goal readings point at a planner's waypoint."""
        if not isinstance(guided := self.origin.get("guided", False), bool):
            raise QnavError("'guided' in the table's .json must be true or false. Restore the original file.")
        return guided

    @property
    def ranges(self) -> RangeModel:
        """The range model that it was trained on."""
        if (ranges := self.origin.get("ranges", "ideal")) not in get_args(RangeModel):
            raise QnavError(
                "'ranges' in the table's .json must be ideal or sonar. Restore the original file."
            )
        return cast(RangeModel, ranges)

    def suits(self, task: Task) -> bool:
        """Whether it was trained for this robot and, unless guided, this arena, whatever their names."""
        same_arena = self.arena and self.arena.same_but_for_name(task.arena)
        return bool((self.guided or same_arena) and self.robot.same_but_for_name(task.robot))

    @abstractmethod
    def write(self, output: OutputFolder, stem: str) -> None:
        """Write `stem`.npy and `stem`.json."""

    def _write_pair(
        self, output: OutputFolder, stem: str, array: NDArray[Any], reading: dict[str, Any]
    ) -> None:
        unknown = dict.fromkeys(("arena", "robot", "settings", "seed", "steps", "seconds"))
        write_pair(output, stem, array, {**reading, **unknown, "versions": versions(), **self.origin})


def write_pair(output: OutputFolder, stem: str, array: NDArray[Any], description: dict[str, Any]) -> None:
    """Write `stem`.npy, and a .json with the description and the array's hash."""
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    companion = {"format": FORMAT, "sha256": sha256_of(buffer.getvalue()), **description}
    output.path(f"{stem}.npy").write_bytes(buffer.getvalue())
    output.path(f"{stem}.json").write_text(json_text(companion), encoding="utf-8")


def sha256_of(data: bytes) -> str:
    """In hexadecimal."""
    return hashlib.sha256(data).hexdigest()


def versions() -> dict[str, str]:
    """Of Python and of the libraries that shape a result."""
    return {
        "python": python_version(),
        **{name: version(name) for name in ("qnav", "numpy", "numba", "shapely")},
    }


def is_network(path: Path) -> bool:
    """Whether the .json beside this .npy describes a network."""
    beside = path.with_suffix(".json")
    described = read_json(beside) if beside != path and beside.is_file() else None
    return isinstance(described, dict) and described.get("values") == NETWORK


def parse_array(data: bytes, path: Path, wanted: tuple[int, ...], why: str) -> NDArray[Any]:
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
    if shape != wanted:
        raise QnavError(f"{path} has the shape {shape}, but {why}")
    if dtype.kind not in "fiu":
        raise QnavError(f"{path} holds {dtype}, not real numbers. Save a plain float array.")
    if len(data) - stream.tell() < dtype.itemsize * math.prod(shape):
        raise QnavError(cut_short)
    return np.asarray(np.load(io.BytesIO(data), allow_pickle=False))


class _TableCompanion(Companion):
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
class Table(SavedPolicy):
    """648 states by 4 actions, with the bin edges that give the states."""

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
        companion = _TableCompanion.parse(read_json(companion_path), companion_path)
        companion.check_belongs_to(data, path)
        if bins and (companion.keep_turning or not np.allclose(companion.bins.edges(), Bins().edges())):
            raise QnavError(f"{path} is not a classic table, as its .json shows. Leave out --bins classic.")
        origin = companion.model_extra or {}
        return cls(values, companion.bins, companion.keep_turning, companion.values, origin, sha256_of(data))

    def write(self, output: OutputFolder, stem: str) -> None:
        check_finite(self.values, "The table")
        reading = {"bins": self.bins.model_dump(), "keep_turning": self.keep_turning, "values": self.kind}
        self._write_pair(output, stem, self.values, reading)


def check_finite(values: Floats, source: object) -> None:
    """Refuse a table that holds NaN or infinity."""
    states = np.flatnonzero(~np.isfinite(values).all(axis=1))
    if len(states):
        raise QnavError(
            f"{source} has NaN or infinite values in {len(states)} of its rows, first in state {states[0]}. "
            "Learning went wrong: train again."
        )
