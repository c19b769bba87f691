"""`qnav draw`."""

import io
import shlex
import warnings
from pathlib import Path
from typing import Annotated

import typer

from qnav.cli import options, terminal
from qnav.errors import QnavError, check_choice
from qnav.files import file_stem

_KINDS = (".png", ".svg", ".pdf")


def draw(
    arena: options.ArenaArgument,
    robot: options.RobotOption = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", callback=options.a_file, help="A .png, .svg or .pdf. [default: NAME.png]"
        ),
    ] = None,
) -> None:
    """Draw an arena with the robot to scale, to check it before training."""
    if out:
        check_choice("kind of picture", out.suffix.lower(), _KINDS)
    with terminal.preparing():
        from qnav.learn.diagnosis import hardships_of
        from qnav.learn.training import training_course
        from qnav.task.arena import load_arena
        from qnav.task.floor_plan import floor_plan, shortest_way
        from qnav.task.robot import load_robot
        from qnav.task.task import Task

        loaded, profile, way = load_arena(arena), load_robot(robot), None
        try:
            course, refusal = training_course(Task(loaded, profile)), None
            way = shortest_way(course.task, course.paths)
        except QnavError as error:
            refusal = error

    audience, out = terminal.Terminal(), out or Path(f"{file_stem(loaded.name)}.png")
    picture = io.BytesIO()  # on a full disk, matplotlib fails with an error of its own
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # of a name in a script that the font lacks
        floor_plan(loaded, profile, way).savefig(picture, format=out.suffix[1:], dpi=110)
    with terminal.results_beside(out, audience) as results:
        results.path(out.name).write_bytes(picture.getvalue())
    audience.say(f"Picture: {out}", "bold")
    if refusal:
        raise refusal
    audience.say(
        f"The shortest way is {course.paths.length(*loaded.start.center):.2f} m, or {course.fewest_steps} "
        f"drives before any turn. A trial ends after {course.task.max_steps} actions."
    )
    for hardship in hardships_of(course):
        audience.say(f"Warning: {hardship}")
    audience.say(f"Next: {shlex.join(['qnav', 'train', arena, *(['--robot', robot] if robot else [])])}")
