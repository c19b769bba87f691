"""`qnav world`, and the choice between the built-in simulator and Webots for the other runs."""

from functools import partial
from typing import get_args

from qnav.common.choices import BackendName, RangeModel
from qnav.common.errors import QnavError, check_choice
from qnav.common.events import Listener, Notice, ignore
from qnav.runs.output import RunResult, open_output
from qnav.runs.settings import WorldSettings
from qnav.task.backend import OpenBackend
from qnav.task.task import Task
from qnav.webots.installation import find_webots, launch_command

UNSUITED = Notice("The table was not trained for this arena and robot, so it may drive badly.")


def backend_opener(
    task: Task,
    backend: BackendName,
    watch: bool,
    ranges: RangeModel = "ideal",
    given: OpenBackend | None = None,
) -> OpenBackend | None:
    """None for the built-in simulator, whose compiled loops need no backend. One that is `given` is kept."""
    check_choice("backend", backend, get_args(BackendName))
    check_choice("ranges", ranges, get_args(RangeModel))
    if ranges == "sonar" and (given or backend == "webots"):
        raise QnavError(
            "Webots has only ideal ranges. Give --ranges ideal, or use the built-in simulator for the sonar."
        )
    if given:
        return given
    if backend == "builtin":
        if watch:
            raise QnavError("Only Webots has a window to watch. Add --backend webots, or leave out --watch.")
        return None
    from qnav.webots.launch import launched_backend

    launch_command(find_webots(), watch)  # refuses now, before any slow work, if Webots cannot be run
    return partial(launched_backend, task, watch)


def write_world(settings: WorldSettings, emit: Listener = ignore) -> RunResult:
    """The result's path is that of the .wbt file."""
    from qnav.runs.policies import load_table
    from qnav.webots.project import write_project

    task = Task.load(settings.arena, settings.robot)
    table = load_table(settings.table, task.robot, emit)[0] if settings.table else None
    if table and not table.suits(task):
        emit(UNSUITED)
    with open_output(settings.out, "", emit) as output, output:
        path = write_project(task, output)
        if table:
            table.write(output, f"worlds/{path.stem}")
        else:  # Play would drive with a table given earlier
            output.outdates(f"worlds/{path.stem}.npy")
            output.outdates(f"worlds/{path.stem}.json")
    emit(Notice(f"Open {path} in Webots, and press Play."))
    return RunResult(path=path)
