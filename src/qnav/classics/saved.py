"""A classic problem's saved table, in the manner of the robot's."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from qnav.errors import QnavError
from qnav.files import Results
from qnav.task.saved import versions, write_pair
from qnav.task.schema import read_json
from qnav.task.state import Floats


def write_table(q: Floats, description: dict[str, Any], results: Results, stem: str) -> None:
    write_pair(
        results, stem, q, {**description, "versions": versions() | {"gymnasium": version("gymnasium")}}
    )


def read_description(path: Path, problem: str) -> dict[str, Any]:
    """The .json beside a table."""
    companion_path = path.with_suffix(".json")
    if path == companion_path or not path.is_file():
        raise QnavError(f"{path} is not a table. Give the {problem}_qtable.npy that training wrote.")
    if not companion_path.is_file():
        raise QnavError(f"{path} has no {companion_path.name} beside it to give its bins. Put it back.")
    description = read_json(companion_path)
    if not isinstance(description, dict) or description.get("problem") != problem:
        raise QnavError(f"{path} is not a table of the {problem}. Make one with: qnav classic {problem}")
    return description
