"""The simulators that training and evaluation can run on."""

from functools import partial
from typing import Literal, get_args

from qnav.errors import QnavError, check_choice
from qnav.task.body import OpenBody
from qnav.task.task import Task

Backend = Literal["builtin", "webots"]


def body_opener(task: Task, backend: Backend, watch: bool) -> OpenBody | None:
    """None for the built-in simulator, whose compiled loops need no body."""
    check_choice("backend", backend, get_args(Backend))
    if backend == "builtin":
        if watch:
            raise QnavError("Only Webots has a window to watch. Add --backend webots, or leave out --watch.")
        return None
    from qnav.webots.launch import launched_body
    from qnav.webots.program import find_webots, launch_command

    launch_command(find_webots(), watch)  # refuses now, before any slow work, if Webots cannot be run
    return partial(launched_body, task, watch)
