"""Options that commands share. The choices are spelt out here so that `--help` imports nothing heavy."""

import enum
from pathlib import Path
from typing import Annotated

import typer

from qnav.errors import QnavError
from qnav.files import user_path

DEFAULT_LENS, DEFAULT_RIG = Path("camera.json"), Path("rig.json")


class Algo(enum.StrEnum):
    qlearning = "qlearning"
    sarsa = "sarsa"


class Learner(enum.StrEnum):
    qlearning = "qlearning"
    sarsa = "sarsa"
    dqn = "dqn"


class Recipe(enum.StrEnum):
    best = "best"
    plain = "plain"
    classic = "classic"


class Backend(enum.StrEnum):
    builtin = "builtin"
    webots = "webots"


class Conditions(enum.StrEnum):
    exact = "exact"
    nominal = "nominal"
    rough = "rough"


class Start(enum.StrEnum):
    zone = "zone"
    anywhere = "anywhere"


class Bins(enum.StrEnum):
    classic = "classic"


def a_file(out: Path | None) -> Path | None:
    """Checks --out."""
    out = out and user_path(out)
    if out and out.is_dir():
        raise QnavError(f"'{out}' is a folder. Give --out the name of a file in it.")
    if out and out.exists() and not out.is_file():
        raise QnavError(f"'{out}' is a device or a pipe. Give --out the name of a plain file.")
    return out


def _choice(text: str) -> object:
    return typer.Option(case_sensitive=False, help=text)


ArenaArgument = Annotated[
    str,
    typer.Argument(
        metavar="ARENA", help="A .toml file, or no_obstacle, obstacle12, obstacle_hard or kit_room."
    ),
]
RobotOption = Annotated[str | None, typer.Option(help="A .toml profile, or kit. [default: benchmark]")]
AlgoOption = Annotated[Algo, _choice("The update rule.")]
LearnerOption = Annotated[Learner, _choice("A table's update rule, or a neural network.")]
RecipeOption = Annotated[
    Recipe | None,
    _choice("best refines plain's table; classic is the baseline. [default: best; in Webots plain]"),
]
EpisodesOption = Annotated[
    int | None,
    typer.Option(
        help="Of learning. [default: 40000; classic 1500; in Webots 200; dqn a million actions' worth]"
    ),
]
EffortOption = Annotated[float, typer.Option(help="Multiplies the length of the default's refinement.")]
FromZerosOption = Annotated[
    bool, typer.Option("--from-zeros", help="In Webots, do not start from the built-in simulator's Q-values.")
]
SeedOption = Annotated[int, typer.Option(min=0, help="The same seed gives the same table.")]
TrialsOption = Annotated[int, typer.Option(help="A longer run begins with the shorter one.")]
ConditionsOption = Annotated[Conditions, _choice("The noise.")]
StartOption = Annotated[Start, _choice("The start box, or all the floor.")]
BinsOption = Annotated[Bins | None, _choice("For a table with no .json.")]
BackendOption = Annotated[Backend, _choice("The simulator.")]
WatchOption = Annotated[bool, typer.Option("--watch", help="Show Webots' window, at real speed.")]
PortOption = Annotated[
    str | None, typer.Option(help="Such as /dev/rfcomm0 or COM5. [default: the likely ports are tried]")
]
BaudOption = Annotated[int, typer.Option(help="As in the firmware's config.h.")]
CameraOption = Annotated[int | None, typer.Option(min=0, max=99, metavar="N", help="The camera's number.")]
RigOption = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="From `qnav calibrate arena`. [default: rig.json; if virtual, made first]"
    ),
]
VirtualOption = Annotated[bool, typer.Option("--virtual", help="Rehearse with an emulated robot and camera.")]
VirtualSeedOption = Annotated[int, typer.Option(min=0, help="Which virtual robot and camera.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print summary.json and nothing else.")]
JobsOption = Annotated[int | None, typer.Option(help="Cores to use; the result is the same. [default: all]")]
OutOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Folder for the results. [default: a new one in runs/]")
]
