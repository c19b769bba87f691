"""`qnav import`: another program's map as an arena file, with a picture to check it by."""

import math
import shlex
from pathlib import Path

from qnav.common.errors import QnavError, check_choice, real_number
from qnav.common.events import Listener, Notice, ignore
from qnav.common.files import output_file, printable, user_path
from qnav.common.shipped import locate
from qnav.maps.arena_file import arena_toml
from qnav.maps.reading import read_map
from qnav.maps.source import MapFrame, arena_of
from qnav.planning.router import checked_radius, point_of
from qnav.runs.output import RunResult, spare_inputs, writing
from qnav.runs.settings import ImportSettings
from qnav.task.robot import load_robot
from qnav.task.shapes import MAX_SIDE_M
from qnav.task.task import Task

_LEAST_CELL_M = 1e-4


def import_map(settings: ImportSettings, emit: Listener = ignore) -> RunResult:
    """It writes nothing unless the robot can drive from the start to the goal."""
    path, robot, cell = user_path(settings.file), load_robot(settings.robot), settings.cell
    out = output_file(settings.out or f"{path.stem}.toml")
    check_choice("ending of an arena's file", out.suffix.lower(), (".toml",))
    if cell is not None and not _LEAST_CELL_M <= real_number("--cell", cell) <= MAX_SIDE_M:
        raise QnavError(f"--cell must be from {_LEAST_CELL_M:g} to {MAX_SIDE_M:g} m, not {cell:g}.")
    start, goal = (None if it is None else point_of(it) for it in (settings.start, settings.goal))
    radius = None if settings.goal_radius is None else checked_radius(settings.goal_radius)
    source = read_map(path, cell, start, goal, robot)
    arena = arena_of(source, printable(out.stem)[:200], robot, radius)

    from qnav.reports.arena import floor_plan, picture_file  # matplotlib is slow to import

    where = _frame_text(source.frame)
    picture = out.with_name(f"{out.stem}-plan.png")
    profile = locate("robot", settings.robot) if isinstance(settings.robot, str | Path) else None
    spare_inputs((out, picture), (path, source.picture, profile))
    with writing(out, emit) as written:
        text = arena_toml(arena, f"Imported from {printable(path.name)}. {where}")
        written.write_text(text, encoding="utf-8")
        written.with_name(picture.name).write_bytes(picture_file(floor_plan(arena, robot, None)))
    size = "{:g} x {:g} m".format(*arena.size)
    emit(Notice(f"Arena: {out} ({size}, with {len(arena.walls):,} walls). Picture: {picture}", "headline"))
    for words in Task(arena, robot).narrow_way(guided=True):
        emit(Notice(f"{words} If this is not your robot, give yours with --robot.", "warning"))
    robot_option = ["--robot", str(settings.robot)] * bool(settings.robot)
    following = shlex.join(["qnav", "evaluate", "general", "--arena", out.as_posix(), *robot_option])
    emit(Notice("\n".join([*source.notes, where, f"Next: {following}"])))
    summary = {"size": list(arena.size), "walls": len(arena.walls), "notes": source.notes}
    return RunResult(path=out, summary=summary | {"centre": [float(it) for it in source.frame]})


def _frame_text(frame: MapFrame) -> str:
    turned = f", and its axes are turned by {math.degrees(frame.angle):.4g} degrees" * (
        abs(frame.angle) > 1e-6
    )
    return (
        f"Points in the arena are measured from its centre, which is ({round(frame.x, 4) + 0:g}, "
        f"{round(frame.y, 4) + 0:g}) in the map{turned}."
    )
