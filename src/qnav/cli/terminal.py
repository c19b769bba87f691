"""Shows a run's events in the terminal, and ends the run well at Ctrl-C or when the terminal closes."""

import errno
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, Literal, Self, TextIO

from qnav.common.events import Event, Notice, Progress, WorkStarted
from qnav.common.files import discard_unfinished
from qnav.common.signals import ending_signals

INTERRUPTED = 130  # the exit status that shells give to Ctrl-C
_READER_GONE = errno.EPIPE, errno.EIO, errno.EINVAL  # a closed pipe, a closed terminal, and either on Windows
_stop = threading.Event()  # of the work that is under way
if TYPE_CHECKING:
    from rich.console import Console

_QUIET_S = 1.0  # a log hears nothing of work that is over sooner
_STYLES = {"headline": "bold", "warning": "bold red"}


class _Output:
    """A standard stream whose reader may go away. The work is then stopped, and can still be saved."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        _unless_reader_gone(lambda: self._stream.write(text))
        return len(text)

    def flush(self) -> None:
        _unless_reader_gone(self._stream.flush)


def _unless_reader_gone(write: Callable[[], object]) -> None:
    try:
        write()
    except OSError as error:
        if error.errno not in _READER_GONE:
            raise
        _stop.set()


def guard_output() -> None:
    """From now on, neither a lost reader nor a letter that the terminal lacks makes a write fail."""
    for name in "stdout", "stderr":
        if stream := getattr(sys, name):
            stream.reconfigure(errors="backslashreplace")
            setattr(sys, name, _Output(stream))


def abort_on_ctrl_c() -> None:
    """Until there is work to keep. A KeyboardInterrupt would be swallowed, noisily, by the compiler."""

    def abort(*_: object) -> None:
        show_cursor = b"\x1b[?25h\n" if os.isatty(2) else b""
        with suppress(OSError):
            os.write(2, show_cursor + b"Stopped before any result.\n")
        discard_unfinished()
        os._exit(INTERRUPTED)

    _handle_with(abort)


def raise_on_ctrl_c() -> None:
    """From now on an ending signal unwinds the stack, so that the motors get their stop."""
    _handle_with(signal.default_int_handler)


def finish_on_ctrl_c(stop: threading.Event) -> None:
    """From now on an ending signal, or a closed pipe, asks the work to end and keep what it has."""
    global _stop
    _stop = stop
    _handle_with(lambda *_: stop.set())


def _handle_with(handler: Callable[[int, Any], object]) -> None:
    for number in ending_signals():
        signal.signal(number, handler)


class ProgressText:
    """It judges the time left from the progress that it has seen, since a resumed run begins part way."""

    def __init__(self) -> None:
        self._first: dict[str, tuple[float, float]] = {}  # the time and the share, by title

    def words(self, event: Progress) -> str:
        now, left = time.monotonic(), "working out the time left"
        began, first = self._first.setdefault(event.title, (now, event.share)) if event.share else (now, 0.0)
        if event.share > first:
            seconds = max(1 - event.share, 0) * (now - began) / (event.share - first)
            count, unit = (seconds, "s") if seconds < 90 else (seconds / 60, "min")
            left = f"{count:.0f} {unit} left" if seconds < 5_400 else f"{seconds / 3_600:.1f} h left"
        return ", ".join(filter(None, (left, event.remark)))


class Terminal:
    """A listener. With `stderr`, it leaves standard output to the caller."""

    def __init__(self, stderr: bool = False) -> None:
        from rich import progress

        self._out, self._errors = _console(stderr), _console(True)
        columns = (
            progress.TextColumn("{task.description}"),
            progress.BarColumn(None),
            progress.TextColumn("{task.fields[words]}"),
        )
        self._bar = progress.Progress(
            *columns,
            console=self._errors,
            transient=True,
            disable=not self._errors.is_terminal,
            redirect_stdout=False,
        )
        self._line, self._title, self._text = self._bar.add_task("", words=""), "", ProgressText()

    def __call__(self, event: Event) -> None:
        match event:
            case WorkStarted(stop):
                finish_on_ctrl_c(stop) if stop else raise_on_ctrl_c()
            case Progress():
                self._show(event)
            case Notice(text, level):
                self._hide()
                (self._errors if level == "aside" else self._out).print(text, style=_STYLES.get(level))

    def say(self, text: str, level: Literal["info", "headline"] = "info") -> None:
        self(Notice(text, level))

    @contextmanager
    def preparing(self) -> Iterator[Self]:
        """Shows that work is under way until the first event, and clears the last bar after the block."""
        self._bar.update(
            self._line, description="Preparing", words="the first run compiles, which takes a while"
        )
        self._bar.start()
        try:
            yield self
        finally:
            self._hide()

    def _hide(self) -> None:
        if self._errors.is_terminal:
            self._bar.stop()

    def _show(self, event: Progress) -> None:
        """A bar or, for a log file, a line every tenth."""
        if event.title != self._title:
            self._title, self._tenths, self._quiet_until = event.title, 0, time.monotonic() + _QUIET_S
        words = self._text.words(event)
        if self._errors.is_terminal:
            self._bar.update(
                self._line,
                description=event.title,
                completed=100 * event.share,
                words=f"{event.share:.0%} {words}",
            )
            self._bar.start()
        elif self._tenths < int(10 * event.share) < 10 and time.monotonic() > self._quiet_until:
            self._tenths = int(10 * event.share)
            self._errors.print(f"{event.title} {self._tenths}0%, {words}")


def _console(stderr: bool) -> "Console":
    """Users' names and paths print as they are: no markup, and no line breaks within them."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
