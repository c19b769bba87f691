"""Runs jobs in other processes here, through joblib, or on a Dask cluster with no disk in common."""

import asyncio
import logging
import os
import pickle
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, ThreadPoolExecutor
from contextlib import closing, contextmanager
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any, TypeVar

from joblib import Parallel, cpu_count, delayed, parallel_config

from qnav.common.errors import QnavError
from qnav.common.threads import checked_jobs

Item = TypeVar("Item")
Result = TypeVar("Result")

CONNECT_SECONDS = 5.0
FIRST_WORKER_SECONDS = 10.0
NO_WORKER_SECONDS = 60.0  # in mid-run, which gives a worker that was killed the time to come back
_POLL_SECONDS = 0.25


class LocalWorkers:
    """Processes on this computer, `jobs` of them or one for each core."""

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


class ClusterWorkers:
    """The workers of a Dask cluster. Making one checks that each has this version of qnav."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._wait_for_workers(FIRST_WORKER_SECONDS)

        def installed_qnav() -> str | None:
            from importlib import metadata, util

            return metadata.version("qnav") if util.find_spec("qnav") else None

        found = self._ask_each(installed_qnav)
        for worker, theirs in found.items():
            if theirs != version("qnav"):
                has = f"qnav {theirs}" if theirs else "no qnav"
                raise QnavError(
                    f"The worker {worker} has {has}. Install qnav {version('qnav')} on every worker."
                )
        self.description = f"{len(found)} Dask {'worker' if len(found) == 1 else 'workers'}"

    def lacking(self, module: str) -> str | None:
        """Where a module is not installed, if anywhere."""

        def is_installed() -> bool:
            from importlib import util

            return util.find_spec(module) is not None

        return next(
            (f"the worker {name}" for name, has in self._ask_each(is_installed).items() if not has), None
        )

    def as_finished(
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Generator[tuple[Item, Result], None, None]:
        """Dask runs a job again elsewhere if its worker dies."""
        from distributed import KilledWorker

        # Local functions travel as code, and the job as bytes, so the scheduler imports nothing of ours.
        def unpack_and_call(packed: bytes) -> Any:
            import pickle

            work, item = pickle.loads(packed)
            return work(item)

        waiting, running = list(reversed(items)), dict[Any, Item]()
        while waiting or running:
            # A process does one job at a time, so a second sent to it could wait while another is idle.
            room = self._wait_for_workers(NO_WORKER_SECONDS) - len(running)
            for _ in range(min(room, len(waiting))):
                item = waiting.pop()
                running[self._client.submit(unpack_and_call, pickle.dumps((function, item)), pure=False)] = (
                    item
                )
            time.sleep(_POLL_SECONDS)
            for future in [future for future in running if future.done()]:
                try:
                    result = future.result(timeout=CONNECT_SECONDS)
                except TimeoutError:
                    continue  # its worker died before handing it over, so it is being done again
                except KilledWorker:
                    raise QnavError(
                        "Several workers died on one run. Give each worker 1 GB of memory."
                    ) from None
                except CancelledError:
                    raise self._lost() from None
                except Exception as error:
                    raise QnavError(
                        f"A run failed on the cluster: {error!r:.300}. See the worker's log."
                    ) from None
                yield running.pop(future), result

    def _wait_for_workers(self, seconds: float) -> int:
        deadline = time.monotonic() + seconds
        while True:
            try:
                count = len(self._client.nthreads()) if self._client.status == "running" else None
            except (OSError, AttributeError):  # the client drops its scheduler when the connection goes
                count = None
            if count is None:
                raise self._lost()
            if count:
                return count
            if time.monotonic() > deadline:
                raise QnavError(f"The cluster has no workers. Start some with: dask worker {self._address}")
            time.sleep(_POLL_SECONDS)

    def _ask_each(self, question: Callable[[], Result]) -> dict[str, Result]:
        try:
            return dict(self._client.run(question))
        except Exception as error:  # a worker with another Python fails in many ways
            raise QnavError(
                f"The cluster's workers could not answer ({error!r:.200}). Give them the same Python, "
                "Dask and qnav as this computer."
            ) from None

    def _lost(self) -> QnavError:
        return QnavError(f"The Dask scheduler at {self._address} has gone. Start it again.")


@contextmanager
def cluster_workers(address: str) -> Iterator[ClusterWorkers]:
    """Connect to a scheduler. An address where none answers is refused within seconds."""
    if not find_spec("distributed"):
        raise QnavError('A cluster needs Dask. In qnav\'s folder, run: pip install ".[cluster]"')
    import dask
    from distributed import Client

    with _quiet(), dask.config.set({"distributed.comm.timeouts.connect": CONNECT_SECONDS}):
        try:
            with ThreadPoolExecutor(1) as thread:  # a notebook's own thread already has an event loop
                thread.submit(asyncio.run, asyncio.wait_for(_greet(address), CONNECT_SECONDS)).result()
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except Exception:  # whatever answers at a wrong address can send anything
            raise QnavError(
                f"No Dask scheduler answers at '{address}'. Start one with `dask scheduler`, and give the "
                "address that it prints, such as tcp://127.0.0.1:8786."
            ) from None
        with closing(client):
            yield ClusterWorkers(client, address)


async def _greet(address: str) -> None:
    """A client would wait for ever on a server that says nothing, and for long on a worker."""
    from distributed import Security, rpc

    async with rpc(address, connection_args=Security().get_connection_args("client")) as server:
        if (await server.identity())["type"] != "Scheduler":
            raise ConnectionError(address)


@contextmanager
def _quiet() -> Iterator[None]:
    """Dask logs a traceback for each fault that is reported here in a line."""
    loggers = [
        logging.getLogger(name) for name in ("distributed", "distributed.client", "tornado.application")
    ]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="distributed")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
