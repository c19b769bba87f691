"""`qnav draw`: a picture of an arena and a robot, and what would make them hard to train."""

import shlex

from qnav.common.errors import QnavError, check_choice
from qnav.common.events import Listener, Notice, ignore
from qnav.common.files import file_stem, output_file
from qnav.learn.training_env import TrainingEnv
from qnav.reports.arena import floor_plan, picture_file
from qnav.runs.output import RunResult, writing
from qnav.runs.settings import DrawSettings
from qnav.task.arena import load_arena
from qnav.task.robot import load_robot
from qnav.task.task import Task


def draw(settings: DrawSettings, emit: Listener = ignore) -> RunResult:
    """It draws even an arena that the robot cannot cross, and gives the cause as the result's failure."""
    arena, robot = load_arena(settings.arena), load_robot(settings.robot)
    out = output_file(settings.out or f"{file_stem(arena.name)}.png")
    check_choice("kind of picture", out.suffix.lower(), (".png", ".svg", ".pdf"))
    try:
        env, failure = TrainingEnv(Task(arena, robot), check_time=False), None
    except QnavError as error:
        failure = error
    route = None if failure else env.paths.route(arena.start.center)
    picture = picture_file(floor_plan(arena, robot, route), out.suffix)
    with writing(out, emit) as path:
        path.write_bytes(picture)
    emit(Notice(f"Picture: {out}", "headline"))
    if not failure:
        robot_option = ["--robot", str(settings.robot)] * bool(settings.robot)
        lines = [
            f"The shortest way is {env.paths.length(*arena.start.center):.2f} m, or {env.fewest_steps} "
            f"drives before any turn. A trial ends after {env.task.max_steps} actions, unless it is guided.",
            *(f"Warning: {words}" for words in env.difficulties()),
            f"Next: {shlex.join(['qnav', 'train', str(settings.arena), *robot_option])}",
            "Or, with no training: "
            f"{shlex.join(['qnav', 'evaluate', 'general', '--arena', str(settings.arena), *robot_option])}",
        ]
        emit(Notice("\n".join(lines)))
    return RunResult(path=out, failure=failure)
