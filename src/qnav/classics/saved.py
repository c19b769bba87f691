"""A classic problem's saved table: a plain .npy array, and beside it a .json that says how to read it."""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from qnav.errors import QnavError
from qnav.files import Results, json_text
from qnav.task.saved import versions
from qnav.task.schema import read_text
from qnav.task.state import Floats

FORMAT = 1


def write_table(q: Floats, description: dict[str, Any], results: Results, stem: str) -> None:
    path = results.path(f"{stem}.npy")
    np.save(path, q, allow_pickle=False)
    companion = {
        "format": FORMAT,
        "sha256": _sha256(path),
        **description,
        "versions": versions() | {"gymnasium": version("gymnasium")},
    }
    results.path(f"{stem}.json").write_text(json_text(companion), encoding="utf-8")


def read_table(path: Path, problem: str) -> tuple[Floats, dict[str, Any]]:
    """The array, of any shape, and the whole of its .json."""
    companion_path = path.with_suffix(".json")
    if path == companion_path or not path.is_file():
        raise QnavError(f"{path} is not a table. Give the {problem}_qtable.npy that training wrote.")
    if not companion_path.is_file():
        raise QnavError(f"{path} has no {companion_path.name} beside it to give its bins. Put it back.")
    try:
        companion = json.loads(read_text(companion_path))
    except (json.JSONDecodeError, RecursionError):
        raise QnavError(f"{companion_path} is not valid JSON. Restore it, or train again.") from None
    if not isinstance(companion, dict) or companion.get("problem") != problem:
        raise QnavError(f"{path} is not a table of the {problem}. Make one with: qnav classic {problem}")
    if companion.get("format") != FORMAT:
        raise QnavError(
            f"{path} has format {companion.get('format')}, and this qnav reads {FORMAT}. Upgrade it."
        )
    if companion.get("sha256") != _sha256(path):
        raise QnavError(
            f"{path} is damaged, or does not belong to {companion_path.name}: its sha256 does not match. "
            "Use the two files that were saved together."
        )
    try:  # mapped, so that nothing is unpickled or allocated on a file's word
        q = np.lib.format.open_memmap(path, "r").astype(float, order="C", casting="safe", subok=False)
    except (ValueError, TypeError):
        raise QnavError(f"{path} is not a plain array of numbers. Train again.") from None
    return q, companion


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
