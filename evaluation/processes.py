"""What a whole process takes, from its start to its exit. Needs Linux or macOS."""

import os
import subprocess
import sys
import time
from typing import NamedTuple


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def run_python(*arguments: object) -> Usage:
    started = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(command)}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Usage(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, megabytes)


def run_qnav(*arguments: object) -> Usage:
    return run_python("-m", "qnav", *arguments)
