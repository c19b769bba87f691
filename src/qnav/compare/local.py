"""Runs jobs in other processes on this computer, through joblib."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, contextmanager
from importlib.util import find_spec
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed, parallel_config

from qnav.errors import QnavError
from qnav.threads import checked_jobs

Item = TypeVar("Item")
Result = TypeVar("Result")


class LocalWorkers:
    def __init__(self, jobs: int | None) -> None:
        self._count = checked_jobs(jobs) or cpu_count()
        self.description = f"{self._count} {'core' if self._count == 1 else 'cores'}"

    def lacking(self, module: str) -> str | None:
        """Where a module is not installed, if anywhere."""
        return None if find_spec(module) else "this computer"

    def as_finished(
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Generator[tuple[Item, Result], None, None]:
        count = min(self._count, len(items))
        config = parallel_config("loky", inner_max_num_threads=1, initializer=_serve, initargs=(os.getpid(),))
        with config, warnings.catch_warnings():
            # It warns of jobs dropped at Ctrl-C, and of workers that it renews once torch has made them grow.
            warnings.filterwarnings("ignore", category=UserWarning, module="joblib")
            # With one worker joblib would work in this process, where Ctrl-C cannot end compiled code.
            # `pre_dispatch` is what holds the jobs under way to `count`.
            parallel = Parallel(
                max(count, 2), return_as="generator_unordered", batch_size=1, pre_dispatch=count
            )
            with _ctrl_c_ignored():
                outputs = parallel(delayed(_numbered)(function, *pair) for pair in enumerate(items))
            try:
                with closing(outputs):
                    for number, result in outputs:
                        yield items[number], result
            except BrokenExecutor:
                raise QnavError(
                    "A worker was killed, perhaps for want of memory. Try fewer --jobs."
                ) from None


def _numbered(function: Callable[[Item], Result], number: int, item: Item) -> tuple[int, Result]:
    return number, function(item)


@contextmanager
def _ctrl_c_ignored() -> Iterator[None]:
    """Processes started meanwhile inherit that, so none prints a traceback while it is starting up."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _serve(parent: int) -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive it."""

    def watch() -> None:
        while os.getppid() == first_parent:
            time.sleep(0.5)
        os._exit(1)

    # On Windows a launcher stands between the two.
    first_parent = parent if os.name == "posix" else os.getppid()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
