"""Finds the arenas, robot profiles, tables, controller and firmware that come with qnav."""

from pathlib import Path
from typing import Literal

from qnav.common.errors import QnavError
from qnav.common.files import user_path

Kind = Literal["arena", "robot", "table"]

DEFAULT_ARENA = "obstacle12"
GENERAL, FOLLOWER = ANY_ARENA_POLICIES = "general", "follower"

_PACKAGE = Path(__file__).parents[1]
_ROOT = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parents[1]  # wheel or checkout
_PLACES = {"arena": ("worlds", ".toml"), "robot": ("deploy", ".toml"), "table": ("tables", ".npy")}


def shipped_folder(name: str) -> Path:
    """One of the repository's data folders, which an installed package carries too."""
    return _ROOT / name


def shipped(kind: Kind) -> dict[str, Path]:
    """The shipped files of this kind, by name."""
    folder, suffix = _PLACES[kind]
    return {path.stem: path for path in sorted(shipped_folder(folder).glob(f"*{suffix}"))}


def locate(kind: Kind, name_or_path: str | Path) -> Path:
    """Return the user's file if there is one, or else the shipped file of that name."""
    path = user_path(name_or_path)
    if path.is_file():
        return path
    known = shipped(kind)
    if found := known.get(str(name_or_path).casefold()):
        return found
    if kind == "table" and str(name_or_path).casefold() in ANY_ARENA_POLICIES:
        raise QnavError(f"'{name_or_path}' needs a planner. In Python, drive it with qnav.Navigator.")
    names = [*known, *ANY_ARENA_POLICIES * (kind == "table")]
    problem = "is a folder" if path.is_dir() else "does not exist"
    raise QnavError(
        f"The {kind} '{name_or_path}' {problem}. "
        f"Give the path of a {_PLACES[kind][1]} file, or one of: {', '.join(names)}."
    )
