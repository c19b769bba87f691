"""A stand-in for the simulator, on MuJoCo. It loads the real world file and runs the real controller.

It is not Webots, and no output may call it that.
"""

import stat
import sys
from pathlib import Path

NAME = "MuJoCo stand-in"


def install(home):
    """Make `home` a folder that WEBOTS_HOME can name, and return the program in it."""
    program = home / ("Contents/MacOS/webots" if sys.platform == "darwin" else "webots")
    program.parent.mkdir(parents=True, exist_ok=True)
    program.write_text(
        f'#!/bin/sh\nexec "{sys.executable}" "{Path(__file__).with_name("program.py")}" "$@"\n'
    )
    program.chmod(program.stat().st_mode | stat.S_IXUSR)
    return program
