"""`qnav map`: an arena from what the ceiling camera sees, with an overlay to check it by."""

import itertools
import shlex
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

from qnav.common.errors import QnavError, check_choice
from qnav.common.events import Listener, Notice, ignore
from qnav.common.files import output_file, printable, user_path
from qnav.hardware.profile_file import DEFAULT_PROFILE, profile_to_start_from
from qnav.maps.arena_file import arena_toml
from qnav.maps.camera_map import seen_arena, seen_map
from qnav.maps.source import floor_of
from qnav.reports.overlay import draw_arena
from qnav.runs.output import RunResult, spare_inputs, writing
from qnav.runs.settings import MapSettings
from qnav.task.robot import Robot, load_robot
from qnav.task.shapes import Point
from qnav.task.task import Task
from qnav.vision.arrays import Picture
from qnav.vision.camera import camera_number
from qnav.vision.drift_monitor import DriftMonitor
from qnav.vision.floor_picture import floor_picture_path, robot_in_floor_picture
from qnav.vision.obstacle_detector import ObstacleDetector, robot_poses
from qnav.vision.recording import OVERLAY_SUFFIX, read_picture, write_picture
from qnav.vision.rig import Rig
from qnav.vision.sources import colour_pictures
from qnav.vision.top_view import finest_cell

_MOST_PICTURES = 30  # in which to see the corner markers
_CROWDED = (
    "The floor has no room for this robot to drive from a start to a goal, so the map's own are not usable. "
    "Move some things and map it again, or give your robot with --robot."
)


def map_floor(settings: MapSettings, emit: Listener = ignore) -> RunResult:
    """It writes nothing if the floor picture no longer fits."""
    out, rig = output_file(settings.out), Rig.load(settings.rig)
    check_choice("ending of an arena's file", out.suffix.lower(), (".toml",))
    profile = None if isinstance(settings.robot, Robot) else profile_to_start_from(settings.robot)
    robot, overlay = load_robot(profile or settings.robot), out.with_suffix(OVERLAY_SUFFIX)
    start, goal = _point(settings.start), _point(settings.goal)
    empty_file = user_path(settings.empty) if settings.empty else floor_picture_path(user_path(settings.rig))
    empty, rig_then = _located([_floor_picture(empty_file)], rig, f"The floor picture {empty_file}")
    with closing(colour_pictures(settings.source, rig.lens.image_size)) as pictures:
        picture, rig_now = _located(pictures, rig, f"The source {printable(settings.source)}")
    recording = user_path(settings.source) if camera_number(settings.source) is None else None
    spare_inputs((out, overlay), (profile, empty_file, recording, user_path(settings.rig)))

    cell, pose = finest_cell(rig), next(iter(robot_poses(picture, rig_now)), None)
    view = ObstacleDetector(rig_then, empty, cell, robot.radius).detect(picture, rig_now, pose)
    if view.problem:
        raise QnavError(view.problem)
    source, name = seen_map(view.occupied, cell, rig.layout.arena_size), printable(out.stem)[:200]
    source.start, source.goal = start, goal
    usable = seen_arena(source, name, robot, (pose.x, pose.y) if pose else None)
    arena = usable or floor_of(source, name)

    with writing(out, emit) as path:
        comment = "Made by qnav map. Each wall is the floor that a thing covers or hides from the camera."
        path.write_text(arena_toml(arena, comment), encoding="utf-8")
        write_picture(path.with_name(overlay.name), draw_arena(picture, rig_now, arena, marks=bool(usable)))
    size = "{:g} x {:g} m".format(*arena.size)
    emit(Notice(f"Arena: {out} ({size}). Walls: {len(arena.walls):,}.", "headline"))
    warnings = robot_in_floor_picture(empty, rig_then)
    if not settings.empty and not rig.layout.has_walls_of(arena):
        warnings.append(
            f"The rig was made for {rig.layout.arena}. Any wall that stood there then is in the floor "
            "picture, and so is missing from this map. Give a picture of the bare floor with --empty."
        )
    warnings += Task(arena, robot).narrow_way(guided=True) if usable else [_CROWDED]
    for words in warnings:
        emit(Notice(words, "warning"))
    emit(Notice(f"Check that every thing on the floor is inside an outline in {overlay}"))
    if usable:
        named = str(settings.robot or (DEFAULT_PROFILE if DEFAULT_PROFILE.is_file() else "kit"))
        words = shlex.join(["--arena", out.as_posix(), *["--robot", named] * bool(profile)])
        emit(Notice(f"To try it in the simulator: qnav evaluate general {words}"))
    summary = {"size": list(arena.size), "walls": len(arena.walls), "warnings": warnings}
    return RunResult(path=out, summary=summary | {"robot": list(pose) if pose else None})


def _point(place: str | Sequence[float] | None) -> Point | None:
    if place is None:
        return None
    from qnav.planning.router import point_of  # the planner is slow to import

    return point_of(place)


def _floor_picture(file: Path) -> Picture:
    if (picture := read_picture(file, colour=True)) is not None:
        return picture
    cause = "is not a picture that can be read" if file.exists() else "does not exist"
    raise QnavError(
        f"The floor picture '{file}' {cause}. Give a JPEG or PNG of the bare floor with --empty, or clear "
        "the floor and run `qnav calibrate arena`, which keeps one."
    )


def _located(pictures: Iterable[Picture], rig: Rig, name: str) -> tuple[Picture, Rig]:
    """The first picture whose corner markers show where the camera was, and the rig that is true of it."""
    words = "No picture could be read. Use JPEG or PNG pictures, or a video."
    for picture in itertools.islice(pictures, _MOST_PICTURES):
        monitor = DriftMonitor(rig)
        if wrong_size := rig.lens.size_problem(picture):
            words = wrong_size
        elif problem := monitor.hold(picture):
            words = problem.words
        else:
            return picture, monitor.rig
    raise QnavError(f"{name} cannot be used. {words}")
