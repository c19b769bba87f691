"""`qnav doctor`: what is installed and plugged in, and the next step for what is not. It opens no device."""

import importlib.util
import os
import platform
import sys
from collections.abc import Callable
from pathlib import Path

from qnav.cli.terminal import Terminal
from qnav.common.errors import QnavError
from qnav.runs.settings import DEFAULT_LENS, DEFAULT_RIG


def doctor() -> None:
    """Show what is installed and plugged in, and the next step for what is not."""
    from importlib.metadata import version

    say = Terminal().say
    say(f"qnav {version('qnav')} on Python {platform.python_version()}, {platform.system()}", "headline")
    for name, look in _CHECKS.items():
        try:
            say(f"  ok       {name}: {look()}")
        except (QnavError, ImportError) as error:  # the later checks need OpenCV too
            say(f"  missing  {name}: {error}".replace("\n", " "))
    say("Training and evaluating a table need none of these.")


def _webots() -> object:
    from qnav.webots.installation import find_webots

    return find_webots()


def _opencv() -> str:
    try:
        import cv2

        cv2.aruco.ArucoDetector  # noqa: B018
    except (ImportError, AttributeError) as error:
        raise QnavError(
            f"{error}. Uninstall every opencv package, and install opencv-contrib-python-headless alone."
        ) from None
    return cv2.__version__


def _extra(name: str, module: str) -> str:
    if not importlib.util.find_spec(module):
        raise QnavError(f'In qnav\'s folder, run: pip install ".[{name}]"')
    return "installed"


def _window() -> str:
    from qnav.reports.window import Window

    with Window("qnav doctor", (1, 1)):
        return "one opens, for the live views"


def _firmware_tools() -> str:
    from qnav.hardware.flashing import INSTALL_LINE, toolchain

    if not (found := toolchain()):
        raise QnavError(f"Use the Arduino IDE, or install arduino-cli, or on Debian: {INSTALL_LINE}")
    return found


def _emulator() -> str:
    from qnav.virtual.simavr import missing_for_emulator

    if missing := missing_for_emulator():
        raise QnavError(missing)
    return "--virtual and `qnav emulate` can run"


def _port() -> str:
    from qnav.hardware.link.ports import all_ports, untried

    ports = all_ports()
    likely = [port for port in ports if port.kind != "other"]
    if not likely:
        raise QnavError(f"Plug in the Uno, or pair the HC-06 as docs/hardware.md shows.{untried(ports)}")
    if sys.platform != "win32" and (
        shut := [it for it in likely if not os.access(it.device, os.R_OK | os.W_OK)]
    ):
        raise QnavError(
            f"You may not open {shut[0]}. Run `sudo usermod -aG dialout $USER`, and log in again."
        )
    return ", ".join(map(str, likely))


def _camera() -> str:
    if sys.platform != "linux":
        return "not listed on this system; a laptop's own is usually --camera 0, and a plugged-in one 1"
    # A webcam has a second device for its metadata, whose index is not 0.
    found = [
        it
        for it in Path("/sys/class/video4linux").glob("video*")
        if (it / "index").read_text().strip() == "0"
    ]
    if not found:
        raise QnavError("Plug in a webcam.")
    return ", ".join(
        f"{it.name.removeprefix('video')} ({(it / 'name').read_text().strip()})" for it in sorted(found)
    )


def _real(virtual_seed: int | None, words: str) -> str:
    if virtual_seed is not None:
        raise QnavError("It is from --virtual. Calibrate the real one.")
    return words


def _lens() -> str:
    from qnav.vision.lens import Lens

    lens = Lens.load(DEFAULT_LENS)
    return _real(lens.virtual_seed, "{} x {}".format(*lens.image_size))


def _rig() -> str:
    from qnav.vision.floor_picture import floor_picture_path
    from qnav.vision.rig import Rig

    rig = Rig.load(DEFAULT_RIG)
    words = f"the camera is {rig.position[2]:.2f} m above {rig.layout.arena}"
    if not floor_picture_path(DEFAULT_RIG).is_file():
        words += "; it has no floor picture to find obstacles with, so run `qnav calibrate arena` again"
    return _real(rig.lens.virtual_seed, words)


def _profile() -> str:
    from qnav.hardware.profile_file import DEFAULT_PROFILE
    from qnav.task.robot import load_robot

    if not DEFAULT_PROFILE.is_file():
        raise QnavError(f"There is no {DEFAULT_PROFILE} here. `qnav check` makes it.")
    if not (robot := load_robot(DEFAULT_PROFILE)).motors:
        raise QnavError("Its motors are not calibrated. Run `qnav calibrate motors`.")
    return _real(robot.motors.virtual_seed, f"{robot.label}, with a margin of {1000 * robot.margin:g} mm")


_CHECKS: dict[str, Callable[[], object]] = {
    "Webots": _webots,
    "DQN": lambda: _extra("dqn", "stable_baselines3"),
    "Clusters": lambda: _extra("cluster", "distributed"),
    "OpenCV": _opencv,
    "Window": _window,
    "Firmware tools": _firmware_tools,
    "Emulator": _emulator,
    "Robot's port": _port,
    "Camera": _camera,
    "Lens calibration": _lens,
    "Arena calibration": _rig,
    "Robot profile": _profile,
}
