"""How the commands speak: lines, progress and the results folder."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from qnav.cli.interrupts import INTERRUPTED
from qnav.files import Results, file_stem, new_folder, recover_killed

if TYPE_CHECKING:
    from rich.console import Console

_RUNS = Path("runs")
_QUIET_S = 1.0  # a log hears nothing of a job that is over sooner

ShowProgress = Callable[[float, str], None]  # takes the share done, and a remark


class Audience(Protocol):
    """The terminal, or the Webots window."""

    def say(self, text: str, style: str | None = None) -> None: ...

    def progress(self, title: str) -> AbstractContextManager[ShowProgress]: ...


class TimeLeft:
    """Judged from the progress made while it watched, which for a resumed run is not all of it."""

    def __init__(self) -> None:
        self._first: tuple[float, float] | None = None

    def words(self, share: float) -> str:
        if share and not self._first:
            self._first = time.monotonic(), share
        if not self._first or share <= self._first[1]:
            return "working out the time left"
        seconds = max(1 - share, 0) * (time.monotonic() - self._first[0]) / (share - self._first[1])
        if seconds < 90:
            return f"{seconds:.0f} s left"
        return f"{seconds / 60:.0f} min left" if seconds < 5_400 else f"{seconds / 3_600:.1f} h left"


class Terminal:
    def __init__(self, stderr: bool = False) -> None:
        self._console = _console(stderr)

    def say(self, text: str, style: str | None = None) -> None:
        self._console.print(text, style=style)

    @contextmanager
    def progress(self, title: str) -> Iterator[ShowProgress]:
        """A bar or, for a log file, a line every tenth."""
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

        console, left, tenths = _console(stderr=True), TimeLeft(), 0
        quiet_until = time.monotonic() + _QUIET_S
        columns = TextColumn(title), BarColumn(None), TaskProgressColumn(), TextColumn("{task.description}")
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
            line = bar.add_task("", total=1.0)

            def show(share: float, remark: str) -> None:
                nonlocal tenths
                words = ", ".join(filter(None, (left.words(share), remark)))
                bar.update(line, completed=share, description=words)
                if (
                    not console.is_terminal
                    and tenths < int(10 * share) < 10
                    and time.monotonic() > quiet_until
                ):
                    tenths = int(10 * share)
                    console.print(f"{title} {tenths}0%, {words}")

            yield show


def _console(stderr: bool) -> "Console":
    """Users' names and paths print as they are: no markup, and no line breaks within them."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def preparing() -> Iterator[None]:
    with _console(stderr=True).status("Preparing (the first run compiles, which takes a little while)"):
        yield


@contextmanager
def until_stopped() -> Iterator[None]:
    """For work on the robot that the user ends before it has any result."""
    import typer

    from qnav.task.body import TrialStoppedError

    try:
        yield
    except TrialStoppedError:
        Terminal(stderr=True).say("Stopped before any result.")
        raise typer.Exit(INTERRUPTED) from None


@contextmanager
def results_for(out: Path | None, arena_name: str, job: str, audience: Audience) -> Iterator[Results]:
    """Results in `out`, or in a new folder in runs/. Afterwards it tells of any that were set aside."""
    if out is None:
        for folder in {staging.parent for staging in _RUNS.glob("*/.unfinished-*")}:
            _tell_recovered(recover_killed(folder), audience)
    results = Results(out or new_folder(_RUNS, f"{file_stem(arena_name)}-{job}"))
    try:
        yield results
    finally:
        if out is None:
            with suppress(OSError):
                results.folder.rmdir()  # only if a failure left it empty
    _tell_recovered(results.recovered, audience)
    if results.set_aside:
        audience.say(f"What these results replace has moved to {results.set_aside}.")


def _tell_recovered(folders: list[Path], audience: Audience) -> None:
    for folder in folders:
        audience.say(f"An earlier run was killed. The files that it had begun are now in {folder}.")


@contextmanager
def results_beside(out: Path, audience: Audience) -> Iterator[Results]:
    """Results in the folder of the file `out`. They are put in place if the block ends well."""
    with results_for(out.parent, "", "", audience) as results, results:
        yield results
