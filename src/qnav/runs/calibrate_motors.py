"""`qnav calibrate motors`: measures the motors under the camera, and saves them in the robot's profile."""

import math
import shlex
from pathlib import Path
from typing import Any

from qnav.common.errors import QnavError
from qnav.common.events import Listener, Notice, ignore
from qnav.common.shipped import DEFAULT_ARENA, shipped
from qnav.hardware.motor_calibration import MotorCalibrator, room_needed
from qnav.hardware.profile_file import place_to_save, profile_to_start_from, save_profile
from qnav.learn.table import Table
from qnav.planning.obstacle_map import ObstacleMap
from qnav.reports.calibration_text import motor_text
from qnav.runs.hardware_session import HardwareSession, ask_to_begin, checked_rig, open_session
from qnav.runs.output import RunResult, writing
from qnav.runs.settings import DEFAULT_RIG, HardwareSettings, MotorSettings
from qnav.task.arena import Arena, load_arena
from qnav.task.robot import load_robot
from qnav.vision.rig import Rig

VIRTUAL_PROFILE = Path("virtual-robot.toml")


def calibrate_motors(settings: MotorSettings, emit: Listener = ignore) -> RunResult:
    """The result's path is that of the profile."""
    virtual = settings.virtual
    rig_file = settings.rig or (None if virtual or settings.camera is None else DEFAULT_RIG)
    arena = load_arena(settings.arena or _arena_of(rig_file))
    rig = checked_rig(settings, arena)
    source = profile_to_start_from(settings.robot or (_usual_robot(arena) if virtual else None))
    robot, target = (
        load_robot(source),
        place_to_save(source, settings.out or (VIRTUAL_PROFILE if virtual else None)),
    )
    plan = (
        f"The {'virtual ' * virtual}robot '{robot.label}' will pivot, step and turn for two minutes in "
        f"{arena.label}. It needs {100 * room_needed(robot):.0f} cm of free floor all round it."
    )
    emit(Notice(plan))
    with open_session(settings, rig, ObstacleMap(arena, robot), "calibration", emit) as session:
        localizer = session.executor.localizer
        localizer.use(localizer.mount, most_error=math.inf)  # or a wrong height would keep it from beginning
        ask_to_begin(session)
        changes = measure_motors(session, settings, emit)
    with writing(target, emit) as path:
        save_profile(source, changes, path)
    where = f"--virtual --seed {settings.seed}" if virtual else f"--camera {settings.camera}"
    words = ["qnav", "go", settings.arena or arena.name, "--to", "goal", "--robot", target.as_posix()]
    following = " ".join([shlex.join(words + ["--rig", str(settings.rig)] * bool(settings.rig)), where])
    emit(Notice(f"Saved in {target}. Next: {following}", "headline"))
    return RunResult(path=target)


def measure_motors(session: HardwareSession, settings: HardwareSettings, emit: Listener) -> dict[str, Any]:
    """Returns the keys of the profile that change."""
    robot, arena = session.executor.obstacles.robot, session.executor.obstacles.arena
    session.executor.live_map.begin(arena.tolerance, session.rig, session.floor, is_marker_measured=False)
    found = MotorCalibrator(session.executor, emit).run()
    emit(Notice(motor_text(found, robot.margin, session.rig.layout.robot_marker_height)))
    virtual = {"virtual_seed": settings.seed, "virtual_room": settings.room} if settings.virtual else {}
    return {
        "name": robot.name.removesuffix(" (virtual)") + " (virtual)" * settings.virtual,
        "margin": max(found.margin, robot.margin),  # the user may have raised it
        "noise": found.noise.model_dump(),
        "marker": found.marker.model_dump(),
        "motors": found.motors.model_copy(update=virtual).model_dump(exclude_none=True),
    }


def _arena_of(rig: str | Path | None) -> str:
    if not rig:
        return DEFAULT_ARENA
    layout = Rig.load(rig).layout
    if layout.arena not in shipped("arena") or not layout.has_walls_of(load_arena(layout.arena)):
        raise QnavError(f"The rig is of your own arena, '{layout.arena}'. Give its file with --arena.")
    return layout.arena


def _usual_robot(arena: Arena) -> str:
    """That of the arena's shipped table."""
    table = shipped("table").get(arena.name)
    return Table.load(table).robot.name if table else "benchmark"
