"""Builds the sketch and uploads it, with arduino-cli or with Debian's arduino-builder and avrdude."""

import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from qnav.common.errors import QnavError
from qnav.common.shipped import shipped_folder

SKETCH = shipped_folder("firmware") / "qnav_robot"
INSTALL_LINE = "sudo apt install gcc-avr avr-libc arduino-core-avr arduino-builder libsimavr2 avrdude"
DEBIAN_HARDWARE = Path("/usr/share/arduino/hardware")

_BOARD = "arduino:avr:uno"
_BUILD_S, _UPLOAD_S = 300, 60
_LINES_SHOWN = 8
_UPLOAD_ADVICE = (
    "Unplug the HC-06 from D0 and D1, close any Serial Monitor, check that this is the Uno's port, "
    "and try again."
)


class Build(NamedTuple):
    """The compiled firmware, and what the compiler said."""

    hex: Path
    log: str


def toolchain() -> str | None:
    """The name of the program that will build, if all that it needs is there."""
    if shutil.which("arduino-cli"):
        return "arduino-cli"
    programs = "arduino-builder", "avr-g++", "avrdude"
    return programs[0] if all(map(shutil.which, programs)) and DEBIAN_HARDWARE.is_dir() else None


def build(sketch: Path, folder: Path) -> Build:
    """Compile into `folder`, which must exist."""
    main = sketch / f"{sketch.resolve().name}.ino"
    if not main.is_file():
        raise QnavError(f"{sketch} is not a sketch's folder: it has no {main.name}.")
    command: list[str | Path]
    if toolchain() == "arduino-cli":
        command = ["arduino-cli", "compile", "--fqbn", _BOARD, "--warnings", "all", "--build-path", folder]
        advice = "If it lacks the Uno's core, run `arduino-cli core install arduino:avr`."
    else:
        command = ["arduino-builder", "-compile", "-fqbn", _BOARD, "-warnings", "all", "-build-path", folder]
        command += ["-hardware", DEBIAN_HARDWARE, "-hardware", "/usr/share/arduino-builder"]
        # Without this define, Debian's own core does not compile.
        command += ["-tools", "/usr/bin", "-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__"]
        advice = f"If you have not changed the sketch, run: {INSTALL_LINE}"
    return Build(folder / f"{main.name}.hex", _run([*command, main.resolve()], _BUILD_S, "build", advice))


def upload(built: Build, port: str) -> None:
    """Write the firmware through the Uno's bootloader, and verify it."""
    if toolchain() == "arduino-cli":
        command = ["arduino-cli", "upload", "--fqbn", _BOARD, "--port", port, "--verify"]
        command += ["--input-file", str(built.hex)]
    else:
        command = ["avrdude", "-p", "atmega328p", "-c", "arduino", "-P", port, "-b", "115200", "-D"]
        command += ["-U", f"flash:w:{built.hex}:i"]
    _run(list(command), _UPLOAD_S, f"upload to {port}", _UPLOAD_ADVICE)


def _run(command: list[str | Path], seconds: float, job: str, advice: str) -> str:
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise QnavError(f"The {job} had not ended after {seconds} s. {advice}") from None
    if done.returncode:
        lines = [line for line in done.stdout.splitlines() if line.strip()]
        errors = [line for line in lines if "error" in line.lower()] or lines
        said = "".join(f"\n  {line[:200]}" for line in errors[-_LINES_SHOWN:])
        raise QnavError(f"The {job} failed. {advice}\n{command[0]} said:{said}")
    return done.stdout
