"""`qnav webots-play`, which the controller runs, with its controllerArgs, when someone presses Play."""

import os
import re
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qnav.cli.commands import exit_as, with_options
from qnav.cli.terminal import ProgressText, finish_on_ctrl_c
from qnav.common.errors import BackendError, QnavError
from qnav.common.events import Event, Notice, Progress, WorkStarted
from qnav.common.shipped import shipped
from qnav.runs.settings import EvaluateSettings, TrainSettings

if TYPE_CHECKING:
    from qnav.task.backend import OpenBackend
    from qnav.webots.controller_link import ControllerLink

_CONNECT_SECONDS = 30.0

_jobs = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


class WebotsWindow:
    """The Webots that is already open: a listener, the task in its world, and the backend."""

    def __init__(self, link: "ControllerLink") -> None:
        from qnav.webots.backend import WebotsBackend
        from qnav.webots.project import task_in_world

        self._link, self._headline, self._label = link, "", ""
        self._text = ProgressText()
        self.world = Path(link.hello["world"])
        self.task = task = task_in_world(link.hello["task"])
        self.open_backend: OpenBackend = lambda stop: WebotsBackend(task, lambda: nullcontext(link), stop)

    def __call__(self, event: Event) -> None:
        """Every notice goes to the console. Progress, or else the last headline, stays over the 3D view."""
        match event:
            case WorkStarted(stop) if stop:
                finish_on_ctrl_c(stop)
            case Notice(text, level):
                self._headline = text if level in ("headline", "warning") else self._headline
                self._tell(self._headline, text)
            case Progress(title, share):
                if (label := f"{title} {min(share, 1):.0%}, {self._text.words(event)}") != self._label:
                    self._tell(label, None)

    def _tell(self, label: str, line: str | None) -> None:
        self._label = label
        with suppress(BackendError):  # if Webots has gone, the results must still be saved
            self._link.request("say", label=label, line=line)


def play(context: typer.Context) -> None:
    """Wait for the controller to connect, and run the job that its controllerArgs name."""
    from qnav.webots.controller_link import ControllerListener

    with closing(ControllerListener()) as listener:
        print(listener.address, flush=True)
        os.dup2(2, 1)  # the controller reads no more of that pipe, and its own errors reach the console
        link = listener.accept(_CONNECT_SECONDS, patience=None)  # the user may pause for any length of time
    if link is None:
        raise QnavError(
            "No controller connected. This command is run by the controller: press Play in Webots."
        )
    with closing(link):
        _jobs(arguments_in(context.args), prog_name="controllerArgs:", obj=WebotsWindow(link))


def arguments_in(controller_args: list[str]) -> list[str]:
    """People give one word to an item, or type the whole line into one. No command means `evaluate`."""
    words = [
        word
        for item in controller_args
        for part in re.split(r"\s+(?=--)", item.strip())
        for word in (part.split(maxsplit=1) if part.startswith("--") else [part])
        if word
    ]
    return ["evaluate", *words] if not words or words[0].startswith("--") else [words[0].lower(), *words[1:]]


@_jobs.command()
@with_options(EvaluateSettings, only=["trials", "conditions", "start", "ranges", "out"])
def evaluate(
    context: typer.Context,
    table: Annotated[
        str | None, typer.Option(help="A .npy file, a shipped table's name, general or follower.")
    ] = None,
    **options: Any,
) -> None:
    """Drive trials in this world."""
    from qnav.runs.evaluate import evaluate
    from qnav.runs.policies import load_policy
    from qnav.runs.webots import UNSUITED

    window: WebotsWindow = context.obj
    path = Path(table) if table else _table_for(window)
    window(Notice(f"Driving with the table {path}"))
    if not load_policy(path, robot=window.task.robot, emit=window)[0].suits(window.task):
        window(UNSUITED)
    settings = EvaluateSettings(table=path, arena=window.task.arena, robot=window.task.robot, **options)
    exit_as(evaluate(settings, window, window.open_backend))


@_jobs.command()
@with_options(TrainSettings, only=["algo", "recipe", "episodes", "from_zeros", "seed", "out"])
def train(context: typer.Context, **options: Any) -> None:
    """Learn in this world. It uses the same folder each time, so that pressing Play again resumes."""
    window: WebotsWindow = context.obj
    options["out"] = options["out"] or Path("runs", f"{window.world.stem}-play").absolute()
    _train(window, window.open_backend, **options)


def _train(window: WebotsWindow, open_backend: "OpenBackend | None", **options: Any) -> Path:
    from qnav.runs.train import train

    result = train(
        TrainSettings(arena=window.task.arena, robot=window.task.robot, **options), window, open_backend
    )
    exit_as(result)
    return result.path


def _table_for(window: WebotsWindow) -> Path:
    """The table given with the world, or one trained for this very task, or else a new one."""
    from qnav.learn.table import Table

    if (given := window.world.with_suffix(".npy")).is_file():
        return given
    folder = Path("runs", f"{window.world.stem}-builtin").absolute()
    for path in *shipped("table").values(), *folder.glob("*.npy"):
        table = Table.load(path)
        if table.suits(window.task) and not table.origin.get("interrupted"):
            return path
    window(Notice("No table suits this world yet, so the built-in simulator will train one.", "headline"))
    return _train(window, None, out=folder)
