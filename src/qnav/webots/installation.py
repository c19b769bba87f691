"""Finds the Webots program, and words its command line."""

import os
import shutil
import socket
import sys
from pathlib import Path

from qnav.common.errors import QnavError

# Where Webots is usually installed, and the program's place within that.
_LAYOUTS = {
    "linux": (("/usr/local/webots", "/snap/webots/current/usr/share/webots", "~/webots"), "webots"),
    "darwin": (("/Applications/Webots.app", "~/Applications/Webots.app"), "Contents/MacOS/webots"),
    "win32": (
        ("C:/Program Files/Webots", "~/AppData/Local/Programs/Webots"),
        "msys64/mingw64/bin/webots.exe",
    ),
}


def find_webots(platform: str = sys.platform) -> Path:
    """WEBOTS_HOME decides if it is set. Otherwise look on the PATH, and then in the usual places."""
    homes, inside = _LAYOUTS.get(platform, _LAYOUTS["linux"])
    if home := os.environ.get("WEBOTS_HOME"):
        program = Path(home, inside)
        if not program.is_file():
            raise QnavError(f"WEBOTS_HOME is set, but there is no {program}. Point it at Webots' folder.")
        # A snap only works through its launcher.
        return Path(shutil.which("webots") or program) if is_snap(program) else program.absolute()
    for found in shutil.which("webots"), *(Path(home, inside).expanduser() for home in homes):
        if found and Path(found).is_file():
            return Path(found).absolute()
    raise QnavError(
        "Webots was not found. Install R2025a from cyberbotics.com or, if it is installed, set WEBOTS_HOME "
        "to its folder. The built-in simulator needs neither: leave out --backend."
    )


def is_snap(program: Path) -> bool:
    """A snap is confined, and must be started through its launcher."""
    return program.parts[1:2] == ("snap",)


def launch_command(program: Path, watch: bool, platform: str = sys.platform) -> list[str]:
    """All but the world's path."""
    pace = ["--mode=realtime"] if watch else ["--mode=fast", "--no-rendering", "--minimize"]
    command = [str(program), "--batch", *pace, "--stdout", "--stderr", f"--port={_free_port()}"]
    if platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        return command
    if watch:
        raise QnavError("There is no display to watch on. Run this on a desktop, or leave out --watch.")
    if not (xvfb := shutil.which("xvfb-run")):
        raise QnavError(
            "Webots needs a display, even unrendered. Install a virtual one: sudo apt install xvfb"
        )
    return [xvfb, "--auto-servernum", *command]


def _free_port() -> int:
    """For Webots' own server, which qnav does not use."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
