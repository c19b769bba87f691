"""How tables and networks are saved: a plain .npy array, and beside it a .json that says how to read it."""

import hashlib
import io
import math
from abc import ABC, abstractmethod
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from pydantic import ConfigDict, field_validator

from qnav.errors import QnavError
from qnav.files import Results, json_text
from qnav.task.arena import Arena
from qnav.task.robot import Robot
from qnav.task.schema import Record, read_json
from qnav.task.task import Task

FORMAT = 1
NETWORK = "network"  # the `values` of a DQN's .json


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


class Saved(ABC):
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

    def suits(self, task: Task) -> bool:
        """Whether it was trained for this arena and this robot, whatever their names."""
        return bool(
            self.arena
            and self.arena.same_but_for_name(task.arena)
            and self.robot.same_but_for_name(task.robot)
        )

    @abstractmethod
    def write(self, results: Results, stem: str) -> None:
        """Write `stem`.npy and `stem`.json."""

    def _write_pair(self, results: Results, stem: str, array: NDArray[Any], reading: dict[str, Any]) -> None:
        unknown = dict.fromkeys(("arena", "robot", "settings", "seed", "steps", "seconds"))
        write_pair(results, stem, array, {**reading, **unknown, "versions": versions(), **self.origin})


def write_pair(results: Results, stem: str, array: NDArray[Any], description: dict[str, Any]) -> None:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    companion = {"format": FORMAT, "sha256": sha256_of(buffer.getvalue()), **description}
    results.path(f"{stem}.npy").write_bytes(buffer.getvalue())
    results.path(f"{stem}.json").write_text(json_text(companion), encoding="utf-8")


def sha256_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def versions() -> dict[str, str]:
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
