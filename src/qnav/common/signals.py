"""The signals that ask a run to end, and how a Python program's run keeps its work through them."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from qnav.common.events import Listener, WorkStarted


def ending_signals() -> list[signal.Signals]:
    """Ctrl-C, a polite kill, and a closed terminal unless `nohup` has made the process ignore that."""
    hang_up = getattr(signal, "SIGHUP", None) or signal.Signals["SIGBREAK"]  # Windows has only the second
    heeded = [hang_up] if signal.getsignal(hang_up) != signal.SIG_IGN else []
    return [signal.SIGINT, signal.SIGTERM, *heeded]


@contextmanager
def stoppable(emit: Listener) -> Iterator[threading.Event]:
    """Announce work that can be stopped early, and yield the event that stops it.

    Within the block an ending signal only sets that event, and it has its usual effect after the block.
    Signals that the program handles itself are left alone, as are all of them outside the main thread.
    """
    received: list[int] = []
    emit(WorkStarted(stop := threading.Event()))

    def defer(number: int, _frame: object) -> None:
        received.append(number)
        stop.set()

    usual = {
        number: signal.signal(number, defer)
        for number in ending_signals()
        if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler)
        and threading.current_thread() is threading.main_thread()
    }
    try:
        yield stop
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
