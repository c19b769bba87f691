"""What the commands share: consoles, the progress bar, Ctrl-C and the results folder."""

import enum
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from rich.console import Console

    from qnav.files import Results

INTERRUPTED = 130  # the exit status that shells give to Ctrl-C


class Backend(enum.StrEnum):
    builtin = enum.auto()


BackendOption = Annotated[Backend, typer.Option(help="The simulator.")]
JobsOption = Annotated[int | None, typer.Option(help="Cores to use; the result is the same. [default: all]")]
OutOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Folder for the results. [default: a new one in runs/]")
]


def output(stderr: bool = False) -> "Console":
    """Users' names and paths print as they are: no markup, and no line breaks within them."""
    from rich.console import Console

    (sys.stderr if stderr else sys.stdout).reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


def errors() -> "Console":
    return output(stderr=True)


def abort_on_ctrl_c() -> None:
    """Until there is work to keep. A KeyboardInterrupt would be swallowed, noisily, by the compiler."""

    def abort(*_: object) -> None:
        os.write(
            2, b"\x1b[?25h\nStopped before any result.\n" if os.isatty(2) else b"Stopped before any result.\n"
        )
        os._exit(INTERRUPTED)

    signal.signal(signal.SIGINT, abort)


def finish_on_ctrl_c(stop: threading.Event) -> None:
    """From now on Ctrl-C, or a polite kill, asks the work to wind up and keep what it has."""
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: stop.set())


@contextmanager
def preparing() -> Iterator[None]:
    with errors().status("Preparing (the first run compiles, which takes a little while)"):
        yield


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float, str], None]]:
    """Yields a function that takes the share done and a remark. A log file gets a line every tenth."""
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    console, tenths = errors(), 0
    columns = (
        TextColumn(title),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        "{task.description}",
    )
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        line = bar.add_task("", total=1.0)

        def show(share: float, remark: str) -> None:
            nonlocal tenths
            bar.update(line, completed=share, description=remark)
            if not console.is_terminal and tenths < int(10 * share) < 10:
                tenths = int(10 * share)
                console.print(f"{title} {tenths}0% {remark}")

        yield show


@contextmanager
def results_in(out: Path | None, *name_parts: str) -> Iterator["Results"]:
    from qnav.files import Results, new_folder

    stem = re.sub(r"[^\w-]+", "_", "-".join(part[:40] for part in name_parts))
    with Results(out or new_folder(Path("runs"), stem)) as results:
        yield results
    if results.set_aside:
        errors().print(f"The results that were in {results.folder} are now in {results.set_aside}.")
