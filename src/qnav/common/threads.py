"""Runs compiled loops on several cores. They release the interpreter's lock, so threads are enough."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from qnav.common.errors import whole_number

MAX_JOBS = 1_024

Item = TypeVar("Item")
Result = TypeVar("Result")


def checked_jobs(jobs: int | None) -> int | None:
    """None means every core."""
    return None if jobs is None else whole_number("Jobs", jobs, 1, MAX_JOBS)


def in_order(function: Callable[[Item], Result], items: Iterable[Item], jobs: int | None) -> Iterator[Result]:
    """Like `map`, on `jobs` threads or one for each core. Few results wait, so memory stays flat."""
    if jobs is None:
        from joblib import cpu_count  # unlike os.cpu_count, it knows a container's share

        jobs = cpu_count()
    pool = ThreadPoolExecutor(jobs)
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > 2 * jobs:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
