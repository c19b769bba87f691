"""What `qnav calibrate` and `qnav track` share: their options and their source."""

from pathlib import Path
from typing import Annotated

import typer

from qnav.cli.options import a_file

_MAX_CAMERA_DIGITS = 2  # OpenCV takes the hundreds for a choice of driver


def _metres(text: str) -> object:
    return typer.Option(metavar="M", help=text)


SOURCE = typer.Argument(
    metavar="SOURCE", help="A camera's number, a video, a picture or a folder of pictures."
)
OutFileOption = Annotated[
    Path, typer.Option(metavar="FILE", callback=a_file, help="One that is there moves to earlier-N/.")
]
ArenaOption = Annotated[str, typer.Option("--arena", help="A .toml file or a shipped name.")]
MarkerSizeOption = Annotated[float | None, _metres("The side of the black square. [default: 0.08]")]
CornerOffsetOption = Annotated[
    float | None,
    _metres(
        "From the rim to a corner marker's centre, in x and y. [default: 0.08, or a larger marker's size]"
    ),
]
CornerHeightOption = Annotated[
    float | None, _metres("Of the corner markers. [default: the arena's wall_height]")
]
RobotMarkerSizeOption = Annotated[float | None, _metres("[default: --marker-size]")]
RobotMarkerHeightOption = Annotated[
    float | None, _metres("Above the floor. [default: 0.10, or a higher wall_height]")
]


def camera_number(source: str) -> int | None:
    """A folder that is called 0 can be given as ./0."""
    return int(source) if source.isdecimal() and len(source) <= _MAX_CAMERA_DIGITS else None
