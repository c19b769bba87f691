"""What a command does at Ctrl-C, at a polite kill, and when its terminal or its pipe is closed."""

import errno
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TextIO

from qnav.files import discard_unfinished
from qnav.signals import ending_signals

INTERRUPTED = 130  # the exit status that shells give to Ctrl-C
_READER_GONE = errno.EPIPE, errno.EIO, errno.EINVAL  # a closed pipe, a closed terminal, and either on Windows
_stop = threading.Event()  # of the work that is under way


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
