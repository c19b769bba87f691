"""`qnav webots-play`, which the controller runs, with its controllerArgs, when someone presses Play."""

import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qnav.cli import options, terminal
from qnav.cli.evaluate import evaluate_aloud
from qnav.cli.train import train_aloud
from qnav.cli.world import UNSUITED
from qnav.errors import BodyError, QnavError

if TYPE_CHECKING:
    from qnav.task.body import OpenBody
    from qnav.task.task import Task
    from qnav.webots.link import Link

_CONNECT_SECONDS = 30.0

_jobs = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


class Window:
    """The Webots that is already open: the audience, the task in its world, and the body."""

    def __init__(self, link: "Link") -> None:
        from qnav.webots.body import WebotsBody
        from qnav.webots.world import task_in_world

        self._link, self._headline = link, ""
        self.world = Path(link.hello["world"])
        self.task: Task = task_in_world(link.hello["task"])
        self.open_body: OpenBody = lambda stop: WebotsBody(self.task, lambda: nullcontext(link), stop)

    def say(self, text: str, style: str | None = None) -> None:
        """Every line goes to the console. The last one with a style stays over the 3D view."""
        self._headline = text if style else self._headline
        self._tell(label=self._headline, line=text)

    @contextmanager
    def progress(self, title: str) -> Iterator[terminal.ShowProgress]:
        left, shown = terminal.TimeLeft(), ""

        def show(share: float, remark: str) -> None:
            nonlocal shown
            label = ", ".join(filter(None, (f"{title} {min(share, 1):.0%}", left.words(share), remark)))
            if label != shown:
                self._tell(label=(shown := label), line=None)

        show(0.0, "")
        yield show

    def _tell(self, **words: str | None) -> None:
        with suppress(BodyError):  # if Webots has gone, the results must still be saved
            self._link.request("say", **words)


def play(context: typer.Context) -> None:
    from qnav.webots.link import Listener

    with closing(Listener()) as listener:
        print(listener.address, flush=True)
        os.dup2(2, 1)  # the controller reads no more of that pipe, and its own errors reach the console
        link = listener.accept(_CONNECT_SECONDS, patience=None)  # the user may pause for any length of time
    if link is None:
        raise QnavError(
            "No controller connected. This command is run by the controller: press Play in Webots."
        )
    with closing(link):
        _jobs(arguments_in(context.args), prog_name="controllerArgs:", obj=Window(link))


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
def evaluate(
    context: typer.Context,
    table: Annotated[str | None, typer.Option(help="A .npy file, or a shipped table's name.")] = None,
    trials: options.TrialsOption = 30,
    conditions: options.ConditionsOption = options.Conditions.nominal,
    start: options.StartOption = options.Start.zone,
    out: options.OutOption = None,
) -> None:
    from qnav.evaluation import Evaluation, load_policy

    window: Window = context.obj
    path = Path(table) if table else _table_for(window)
    window.say(f"Driving with the table {path}")
    loaded = load_policy(path)
    if not loaded.suits(window.task):
        window.say(UNSUITED)
    evaluation = Evaluation(
        loaded, path.name, window.task, trials, conditions.value, start.value, open_body=window.open_body
    )
    evaluate_aloud(evaluation, out, window)


@_jobs.command()
def train(
    context: typer.Context,
    algo: options.AlgoOption = options.Algo.qlearning,
    recipe: options.RecipeOption = None,
    episodes: options.EpisodesOption = None,
    from_zeros: options.FromZerosOption = False,
    seed: options.SeedOption = 0,
    out: options.OutOption = None,
) -> None:
    from qnav.training import TrainOptions, plan_training

    window: Window = context.obj
    wanted = TrainOptions(
        algo=algo.value,
        recipe=recipe.value if recipe else None,
        episodes=episodes,
        from_zeros=from_zeros,
        seed=seed,
    )
    training = plan_training(window.task, wanted, window.open_body)
    # The same folder each time, so that pressing Play again resumes.
    train_aloud(training, out or Path("runs", f"{window.world.stem}-play").absolute(), window)


def _table_for(window: Window) -> Path:
    """The table given with the world, or one trained for this very task, or else a new one."""
    from qnav.learn.recipes import make_recipe
    from qnav.learn.training import Training
    from qnav.shipped import shipped
    from qnav.task.table import Table

    if (given := window.world.with_suffix(".npy")).is_file():
        return given
    folder = Path("runs", f"{window.world.stem}-builtin").absolute()
    for path in *shipped("table").values(), *folder.glob("*.npy"):
        table = Table.load(path)
        if table.suits(window.task) and not table.origin.get("interrupted"):
            return path
    window.say("No table suits this world yet, so the built-in simulator will train one.", "bold")
    return train_aloud(Training(window.task, make_recipe()), folder, window)
