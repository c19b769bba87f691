"""Runs Webots on a task's world, and leaves neither a process nor a file behind."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from qnav.common.errors import BackendError
from qnav.common.files import OutputFolder
from qnav.task.task import Task
from qnav.webots.backend import WebotsBackend
from qnav.webots.controller_link import ControllerLink, ControllerListener
from qnav.webots.installation import find_webots, is_snap, launch_command
from qnav.webots.project import write_project

START_SECONDS = 90.0  # Webots' first start can take a minute
REPLY_SECONDS = 10.0  # an action takes milliseconds; nothing limits a watched run, which can be paused
RESETS_PER_LAUNCH = 2_000
_QUIT_SECONDS = 2.0
# Webots outlives a controller that fails, and only says so.
_GAVE_UP = re.compile(r"controller (exited|crashed)|failed to start|<generic> controller instead")


def launched_backend(task: Task, watch: bool = False, stop: threading.Event | None = None) -> WebotsBackend:
    """A backend that starts Webots when its block is entered, and ends it afterwards."""
    return WebotsBackend(task, lambda: _launched(task, watch, stop), stop, RESETS_PER_LAUNCH)


@contextlib.contextmanager
def _launched(task: Task, watch: bool, stop: threading.Event | None) -> Iterator[ControllerLink]:
    program = find_webots()
    command = launch_command(program, watch)
    with contextlib.ExitStack() as stack:
        home = Path.home() if is_snap(program) else None  # a snap cannot see the system's temporary folder
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(None, "qnav-", home, True)))
        with OutputFolder(folder) as output:
            world = write_project(task, output)
        listener = stack.enter_context(contextlib.closing(ControllerListener()))
        # Webots takes the controller's Python from the PATH, which may otherwise have none.
        # On macOS it heeds the PATH only if PWD is set.
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
        process = subprocess.Popen(
            [*command, str(world)],
            env={**os.environ, "QNAV_ADDRESS": listener.address, "PATH": path, "PWD": str(Path.cwd())},
            stdin=subprocess.DEVNULL,
            stdout=stack.enter_context((folder / "console.txt").open("wb")),
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C is for qnav, and the whole group can be ended
        )
        stack.callback(end_process_tree, process)
        deadline = time.monotonic() + START_SECONDS
        while not (link := listener.accept(0.1, None if watch else REPLY_SECONDS)):
            if stop and stop.is_set():
                raise BackendError("Stopped before the simulator had started.")
            console = (folder / "console.txt").read_text(errors="replace")
            if process.poll() is not None or _GAVE_UP.search(console) or time.monotonic() > deadline:
                last_words = "".join(f"\n  {line[:200]}" for line in console.strip().splitlines()[-6:])
                raise BackendError(
                    f"{program} did not start the controller. Check that it is R2025a and opens by hand."
                    + (f" It said:{last_words}" if last_words else "")
                )
        with contextlib.closing(link):  # the controller then tells Webots to quit
            yield link
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_QUIT_SECONDS)


def end_process_tree(process: subprocess.Popen[bytes]) -> None:
    """End the whole tree, since Webots and a virtual display can outlive the script that started them."""
    if sys.platform == "win32":
        if process.poll() is None:
            subprocess.run(
                ["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True, check=False
            )
    else:
        for number in signal.SIGTERM, signal.SIGKILL:
            with contextlib.suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
                os.killpg(process.pid, number)
                process.wait(_QUIT_SECONDS)
    process.wait()
