"""Finds qnav, which is seldom in the Python that Webots picks, and starts it."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, Iterator

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parents[1]
PYTHON_NOTE = HERE / "qnav_python.txt"
MISSING = (
    "qnav is not installed where this controller can find it.\n"
    "In the folder of qnav's source run `make demo`, or `pip install .` with Python 3.11 or newer.\n"
    f"If it is installed, write the full path of its Python in {PYTHON_NOTE}, as UTF-8. "
    "Then reload the world."
)


class QnavMissingError(Exception):
    pass


def candidates() -> Iterator[list[str]]:
    """Commands that may run qnav, the most deliberate choice first."""
    try:
        pythons = [PYTHON_NOTE.read_text(encoding="utf-8-sig").strip().strip('"')]
    except (OSError, UnicodeDecodeError):
        pythons = []
    pythons += [str(PROJECT / ".venv" / "bin" / "python"), str(PROJECT / ".venv" / "Scripts" / "python.exe")]
    yield from ([python, "-m", "qnav"] for python in pythons)
    # A launch from the macOS Finder lacks the user's PATH, and with it the usual home of installed tools.
    for folders in None, str(Path.home() / ".local" / "bin"):
        program = shutil.which("qnav", path=folders)
        if program:
            yield [program]
    yield [sys.executable, "-m", "qnav"]


def own_environment() -> dict[str, str]:
    """Without Webots' own Python and libraries, which could shadow those that qnav was installed with."""
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONHOME"}
    home = environment.get("WEBOTS_HOME")
    for key in "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONPATH":
        if home and key in environment:
            folders = environment[key].split(os.pathsep)
            environment[key] = os.pathsep.join(folder for folder in folders if not folder.startswith(home))
    return environment


def start_qnav(arguments: list[str]) -> tuple[subprocess.Popen[str], str]:
    """Returns the process and the address at which it waits. Its errors go to the Webots console."""
    options: dict[str, Any] = {
        "cwd": PROJECT,
        "env": own_environment(),
        "stdout": subprocess.PIPE,
        "text": True,
    }
    for command in candidates():
        try:
            subprocess.run(
                [*command, "--version"], **options, stderr=subprocess.DEVNULL, timeout=60, check=True
            )
        except (OSError, subprocess.SubprocessError):
            continue
        process = subprocess.Popen([*command, "webots-play", *arguments], **options)
        address = process.stdout.readline().strip() if process.stdout else ""
        if ":" in address:
            return process, address
        process.wait()
    raise QnavMissingError(MISSING)
