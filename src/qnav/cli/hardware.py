"""`qnav flash`, `check`, `drive` and `emulate`: the robot on the desk, with no camera."""

import math
import shutil
import tempfile
import threading
import time
from collections import deque
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qnav.cli.commands import with_options
from qnav.cli.terminal import Terminal, finish_on_ctrl_c, raise_on_ctrl_c
from qnav.common.errors import QnavError
from qnav.common.keyboard import QUIT_KEYS
from qnav.hardware.link.messages import VERSION
from qnav.runs.output import open_output, writing
from qnav.runs.settings import PortSettings

if TYPE_CHECKING:
    from qnav.virtual.uno import Bridge

_ProfileOption = Annotated[
    str | None, typer.Option(help="A .toml profile, or kit. [default: robot.toml if it is there, else kit]")
]
_DUTY, _PULSE_MS = 180, 200
_DRIVING_KEYS = {"up": (1, 1), "down": (-1, -1), "left": (-1, 1), "right": (1, -1)}
_DRIVING_KEYS |= dict(zip("wsad", _DRIVING_KEYS.values(), strict=True))


@with_options(PortSettings, only=["baud"])
def flash(
    port: Annotated[str | None, typer.Option(help="The Uno's USB port. [default: the only Uno]")] = None,
    sketch: Annotated[Path | None, typer.Option(metavar="DIR", help="Your own copy of the sketch.")] = None,
    copy_to: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Only copy the sketch there, to edit or for the IDE.")
    ] = None,
    **options: Any,
) -> None:
    """Build the firmware, upload it to the Uno, and greet it."""
    from qnav.hardware import flashing
    from qnav.hardware.link.ports import port_to_flash, serial_link

    say, sketch = Terminal().say, sketch or flashing.SKETCH
    if copy_to:
        with open_output(copy_to, "", Terminal()) as output, output:
            for file in flashing.SKETCH.iterdir():
                shutil.copyfile(file, output.path(Path(flashing.SKETCH.name, file.name)))
        return say(f"The sketch is in {copy_to / flashing.SKETCH.name}.")
    if not flashing.toolchain():
        raise QnavError(
            "Neither arduino-cli nor arduino-builder with avrdude is installed. To use the Arduino IDE:\n"
            f"  1. Open {sketch / sketch.name}.ino\n"
            "  2. Under Tools, choose the board Arduino Uno and its port.\n"
            "  3. Unplug the HC-06 from D0 and D1, press Upload, and plug it back.\n"
            f"Or install arduino-cli. On Debian or Ubuntu: {flashing.INSTALL_LINE}"
        )
    port = port_to_flash(port)
    raise_on_ctrl_c()
    with tempfile.TemporaryDirectory(prefix="qnav-") as folder:
        say(f"Building with {flashing.toolchain()}")
        built = flashing.build(sketch, Path(folder))
        say(f"Uploading to {port}")
        flashing.upload(built, port)
    with serial_link(port, **options):
        say(f"Firmware version {VERSION} answers on {port}. Plug the HC-06 back in, and run `qnav check`.")


class _Person(Terminal):
    def ask(self, question: str, answers: tuple[str, ...]) -> str:
        while True:
            typed = typer.prompt(f"{question} [{'/'.join(answers)}]").strip().lower()
            if typed and (meant := [answer for answer in answers if answer.startswith(typed)]):
                return meant[0]


@with_options(PortSettings)
def check(
    robot: _ProfileOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="[default: your profile itself, or robot.toml]")
    ] = None,
    **options: Any,
) -> None:
    """Check a new robot with its wheels off the floor, and note its wiring in its profile."""
    from qnav.hardware import profile_file, self_test
    from qnav.hardware.link.ports import connect
    from qnav.task.robot import load_robot

    person, source = _Person(), profile_file.profile_to_start_from(robot)
    profile, target = load_robot(source), profile_file.place_to_save(source, out)
    raise_on_ctrl_c()
    with ExitStack() as stack:
        link = connect(stack, say=person.say, **options)
        self_test.check_link(link, person)
        wiring = self_test.find_wheels(link, person)
        wiring = wiring.model_copy(update={"head_reversed": self_test.head_is_reversed(link, person)})
        self_test.check_sonar(link, person)
        self_test.check_stop(link, profile.model_copy(update={"wiring": wiring}), person)
    changes = {} if wiring == profile.wiring else {"wiring": wiring.model_dump(), "motors": None}
    with writing(target, person) as path:
        profile_file.save_profile(source, changes, path)
    if changes and profile.motors:
        person.say("The wiring has changed, so run `qnav calibrate motors` again.")
    corrected = ", ".join(key.replace("_", " ") for key, other_way in wiring if other_way)
    person.say(
        f"All five checks passed. {target} holds the wiring: {corrected or 'as in the diagram'}.", "headline"
    )


@with_options(PortSettings)
def drive(robot: _ProfileOption = None, **options: Any) -> None:
    """Drive the robot by keyboard, a short move for each press."""
    from qnav.common.keyboard import has_keyboard, terminal_keys
    from qnav.hardware.link.ports import connect
    from qnav.hardware.link.transport import LinkError
    from qnav.hardware.profile_file import profile_to_start_from
    from qnav.hardware.robot_driver import RobotDriver
    from qnav.task.robot import load_robot

    say, profile = Terminal().say, load_robot(profile_to_start_from(robot))
    if not has_keyboard():
        raise QnavError("Driving needs a keyboard. Run it in a terminal, with no pipe in front.")
    raise_on_ctrl_c()
    with ExitStack() as stack:
        driver = RobotDriver(connect(stack, say=say, **options), profile)
        keys, latest = stack.enter_context(terminal_keys()), deque[str](maxlen=1)

        def other_key() -> bool:
            # A held key repeats. Repeats that come during a move are dropped, so letting go stops the robot.
            latest.extend(pressed for pressed in keys() if pressed not in _DRIVING_KEYS)
            return bool(latest)

        say("Arrows or W A S D drive, space stops, Enter scans, Q quits. Nothing stops it at a wall.")
        while True:
            latest.extend(keys())
            key = latest.pop() if latest else None
            if key in QUIT_KEYS:
                return
            try:
                if key in _DRIVING_KEYS:
                    left, right = _DRIVING_KEYS[key]
                    driver.drive(left * _DUTY, right * _DUTY, _PULSE_MS, other_key)
                elif key == "enter":
                    say(str(driver.scan()))
                else:
                    driver.link.clock.sleep(0.01)
            except LinkError as error:
                say(str(error))
                other_key()


def emulate() -> None:
    """Run the firmware on an emulated Uno, to try flash, check and drive without a robot."""
    from qnav.virtual.firmware_emulator import FirmwareEmulator

    say, done, shown = Terminal().say, threading.Event(), ""
    with FirmwareEmulator() as emulator:
        emulator.uno.echo_from = lambda angle: 0.2
        pins = deque([emulator.uno.bridges()], maxlen=1)
        emulator.each_tick.append(lambda: pins.append(emulator.uno.bridges()))
        finish_on_ctrl_c(done)
        say(f"A virtual robot is on {emulator.port}, with a wall 0.2 m away. Ctrl-C ends it.")
        say(f"In another terminal, try: qnav check --port {emulator.port} --out virtual.toml")
        with emulator.in_real_time():
            while not done.is_set():  # waiting on it would hold the lock that Ctrl-C needs
                time.sleep(0.05)
                left, right = map(_wheel_words, pins[0])
                side = round(emulator.uno.head_angle / math.radians(60))
                head = "left" if side > 0 else "right" if side < 0 else "ahead"
                if (words := f"virtual: left wheel {left}, right wheel {right}, head {head}") != shown:
                    say(shown := words)


def _wheel_words(bridge: "Bridge") -> str:
    return "still" if not bridge else "forward" if bridge > 0 else "backward"
