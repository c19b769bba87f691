"""Single key presses in the terminal, without waiting for them."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Keys = Callable[[], list[str]]  # those pressed since the last call, named as a window names them

QUIT_KEYS = {"q", "Q", "escape", "ctrl+c"}
_NAMES = {"\x1b": "escape", "\r": "enter", "\n": "enter"}
for _letter, _windows_letter, _name in zip("ABCD", "HPMK", ("up", "down", "right", "left"), strict=True):
    _NAMES |= dict.fromkeys((f"\x1b[{_letter}", f"\x1bO{_letter}", f"\xe0{_windows_letter}"), _name)


def _named(typed: str) -> list[str]:
    return [_NAMES.get(key, key.lower()) for key in re.findall(r"\x1b[\[O][\d;]*.|\xe0.|[\s\S]", typed)]


if sys.platform == "win32":
    import msvcrt

    def has_keyboard() -> bool:
        return sys.stdin.isatty()

    @contextmanager
    def _typing() -> Iterator[Callable[[], str]]:
        yield lambda: "".join(msvcrt.getwch() for _ in iter(msvcrt.kbhit, False))

else:
    import select
    import signal
    import termios
    import tty
    from contextlib import suppress

    def has_keyboard() -> bool:
        """A job in the background has none, and would be suspended for touching the terminal."""
        try:
            return os.tcgetpgrp(0) == os.getpgrp()
        except OSError:
            return False

    def _typed() -> str:
        with suppress(OSError):  # the terminal may have been closed
            if select.select([0], [], [], 0)[0]:
                return os.read(0, 4_096).decode(errors="replace")
        return ""

    @contextmanager
    def _typing() -> Iterator[Callable[[], str]]:
        before = termios.tcgetattr(0)
        tty.setcbreak(0)
        on_resume = signal.signal(signal.SIGCONT, lambda *_: tty.setcbreak(0))  # a shell undoes it at Ctrl-Z
        try:
            yield _typed
        finally:
            signal.signal(signal.SIGCONT, on_resume)
            with suppress(termios.error):  # the terminal may have been closed
                termios.tcsetattr(0, termios.TCSAFLUSH, before)


@contextmanager
def terminal_keys() -> Iterator[Keys]:
    """Yields a function that gives the keys pressed since its last call, if there is a terminal."""
    if not has_keyboard():
        yield list
        return
    with _typing() as typed:
        yield lambda: _named(typed())
