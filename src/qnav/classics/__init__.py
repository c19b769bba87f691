"""The steps before the robot, on its own learner. docs/classics.md is the reference."""

from pathlib import Path
from typing import Any

from qnav.classics.grid import Grid
from qnav.classics.grid_problem import GardenPath, GridProblem, Gridworld
from qnav.classics.gym_problem import GymProblem
from qnav.classics.lander import Lander, load_lander_policy
from qnav.classics.problem import Problem
from qnav.common.errors import QnavError
from qnav.common.files import user_path

__all__ = [
    "GardenPath",
    "Grid",
    "GridProblem",
    "Gridworld",
    "GymProblem",
    "Lander",
    "load",
    "load_lander_policy",
]

_NAMED = {"gridworld": Gridworld, "gardenpath": GardenPath, "lander": Lander}
_OPTION_OWNERS: dict[str, tuple[type[Problem], str]] = {
    "reward": (GardenPath, "gardenpath"),
    "potential": (GridProblem, "grids"),
    "recipe": (Lander, "the lander"),
    "bins": (Lander, "the lander"),
    "env_args": (GymProblem, "Gymnasium ids"),
}


def load(problem: str | Path, **options: Any) -> Problem:
    """By its name, the path of a grid's file, or a Gymnasium id. An option that is None keeps its default."""
    path = user_path(problem)
    is_file = path.suffix.lower() == ".toml" or path.is_file()
    kind: Any = _NAMED.get(str(problem).casefold(), GridProblem if is_file else GymProblem)
    options = {name: value for name, value in options.items() if value is not None}
    for name, (owner, words) in _OPTION_OWNERS.items():
        if name in options and not issubclass(kind, owner):
            raise QnavError(f"The option '{name}' is only for {words}, not '{problem}'. Leave it out.")
    if kind is GymProblem:
        return GymProblem(str(problem), **options)
    if kind is not GridProblem:
        return kind(**options)  # type: ignore[no-any-return]
    if not path.is_file():
        raise QnavError(f"The grid '{problem}' does not exist. Give the path of a .toml file.")
    return GridProblem(Grid.read_toml(path), **options)
