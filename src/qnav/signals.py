"""The signals that ask a run to end, and how a Python program's run keeps its work through them."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


def ending_signals() -> list[signal.Signals]:
    """Ctrl-C, a polite kill, and a closed terminal unless `nohup` has made the process ignore that."""
    hang_up = getattr(signal, "SIGHUP", None) or signal.Signals["SIGBREAK"]  # Windows has only the second
    heeded = [hang_up] if signal.getsignal(hang_up) != signal.SIG_IGN else []
    return [signal.SIGINT, signal.SIGTERM, *heeded]


@contextmanager
def stopping_on_signals(stop: threading.Event) -> Iterator[None]:
    """Within the block an ending signal only sets `stop`. It has its usual effect after the block.

    Signals that the program handles itself are left alone, as are all of them outside the main thread.
    """
    received: list[int] = []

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
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
