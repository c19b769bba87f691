"""`qnav flash`, `check`, `drive` and `emulate`: the robot on the desk, with no camera."""

import math
import shutil
import tempfile
import threading
import time
from collections import deque
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qnav.cli import interrupts, options, terminal
from qnav.errors import QnavError
from qnav.link.messages import DEFAULT_BAUD, VERSION
from qnav.window import QUIT_KEYS

if TYPE_CHECKING:
    from qnav.virtual.uno import Bridge

_ProfileOption = Annotated[
    str | None, typer.Option(help="A .toml profile, or kit. [default: robot.toml if it is there, else kit]")
]
_DUTY, _PULSE_MS = 180, 200
_DRIVING_KEYS = {"up": (1, 1), "down": (-1, -1), "left": (-1, 1), "right": (1, -1)}
_DRIVING_KEYS |= dict(zip("wsad", _DRIVING_KEYS.values(), strict=True))


def flash(
    port: Annotated[str | None, typer.Option(help="The Uno's USB port. [default: the only Uno]")] = None,
    sketch: Annotated[Path | None, typer.Option(metavar="DIR", help="Your own copy of the sketch.")] = None,
    copy_to: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Only copy the sketch there, to edit or for the IDE.")
    ] = None,
    baud: options.BaudOption = DEFAULT_BAUD,
) -> None:
    """Build the firmware, upload it to the Uno, and greet it."""
    from qnav.link import toolchain
    from qnav.link.ports import port_to_flash
    from qnav.link.session import Link

    say, sketch = terminal.Terminal().say, sketch or toolchain.SKETCH
    if copy_to:
        with terminal.results_for(copy_to, "", "", terminal.Terminal()) as results, results:
            for file in toolchain.SKETCH.iterdir():
                shutil.copyfile(file, results.path(Path(toolchain.SKETCH.name, file.name)))
        return say(f"The sketch is in {copy_to / toolchain.SKETCH.name}.")
    if not toolchain.toolchain():
        raise QnavError(
            "Neither arduino-cli nor arduino-builder with avrdude is installed. To use the Arduino IDE:\n"
            f"  1. Open {sketch / sketch.name}.ino\n"
            "  2. Under Tools, choose the board Arduino Uno and its port.\n"
            "  3. Unplug the HC-06 from D0 and D1, press Upload, and plug it back.\n"
            f"Or install arduino-cli. On Debian or Ubuntu: {toolchain.INSTALL_LINE}"
        )
    port = port_to_flash(port)
    interrupts.raise_on_ctrl_c()
    with tempfile.TemporaryDirectory(prefix="qnav-") as folder:
        say(f"Building with {toolchain.toolchain()}")
        built = toolchain.build(sketch, Path(folder))
        say(f"Uploading to {port}")
        toolchain.upload(built, port)
    with Link(port, baud):
        say(f"Firmware version {VERSION} answers on {port}. Plug the HC-06 back in, and run `qnav check`.")


class _Person(terminal.Terminal):
    def ask(self, question: str, answers: tuple[str, ...]) -> str:
        while True:
            typed = typer.prompt(f"{question} [{'/'.join(answers)}]").strip().lower()
            if typed and (meant := [answer for answer in answers if answer.startswith(typed)]):
                return meant[0]


def check(
    port: options.PortOption = None,
    robot: _ProfileOption = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", callback=options.a_file, help="[default: your profile itself, or robot.toml]"
        ),
    ] = None,
    baud: options.BaudOption = DEFAULT_BAUD,
) -> None:
    """Check a new robot with its wheels off the floor, and note its wiring in its profile."""
    from qnav.link.ports import connect
    from qnav.robot import checkup, profile_file
    from qnav.task.robot import load_robot

    person, source = _Person(), profile_file.profile_to_start_from(robot)
    profile, target = load_robot(source), profile_file.place_to_save(source, out)
    interrupts.raise_on_ctrl_c()
    with ExitStack() as stack:
        link = connect(stack, port, baud, person.say)
        checkup.check_link(link, person)
        wiring = checkup.find_wheels(link, person)
        wiring = wiring.model_copy(update={"head_reversed": checkup.head_is_reversed(link, person)})
        checkup.check_sonar(link, person)
        checkup.check_stop(link, profile.model_copy(update={"wiring": wiring}), person)
    changes = {} if wiring == profile.wiring else {"wiring": wiring.model_dump(), "motors": None}
    with terminal.results_beside(target, person) as results:
        profile_file.save_profile(source, changes, results.path(target.name))
    if changes and profile.motors:
        person.say("The wiring has changed, so run `qnav calibrate motors` again.")
    corrected = ", ".join(key.replace("_", " ") for key, other_way in wiring if other_way)
    person.say(
        f"All five checks passed. {target} holds the wiring: {corrected or 'as in the diagram'}.", "bold"
    )


def drive(
    port: options.PortOption = None, robot: _ProfileOption = None, baud: options.BaudOption = DEFAULT_BAUD
) -> None:
    """Drive the robot by keyboard, a short move for each press."""
    from qnav.cli.keys import has_keyboard, terminal_keys
    from qnav.link.line import LinkError
    from qnav.link.ports import connect
    from qnav.robot.profile_file import profile_to_start_from
    from qnav.robot.rover import Rover
    from qnav.task.robot import load_robot

    say, profile = terminal.Terminal().say, load_robot(profile_to_start_from(robot))
    if not has_keyboard():
        raise QnavError("Driving needs a keyboard. Run it in a terminal, with no pipe in front.")
    interrupts.raise_on_ctrl_c()
    with ExitStack() as stack:
        rover = Rover(connect(stack, port, baud, say), profile)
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
                    rover.drive(left * _DUTY, right * _DUTY, _PULSE_MS, other_key)
                elif key == "enter":
                    say(str(rover.scan()))
                else:
                    rover.link.clock.sleep(0.01)
            except LinkError as error:
                say(str(error))
                other_key()


def emulate() -> None:
    """Run the firmware on an emulated Uno, to try flash, check and drive without a robot."""
    from qnav.virtual.bench import Bench

    say, done, shown = terminal.Terminal().say, threading.Event(), ""
    with Bench() as bench:
        bench.uno.echo_from = lambda angle: 0.2
        pins = deque([bench.uno.bridges()], maxlen=1)
        bench.each_tick.append(lambda: pins.append(bench.uno.bridges()))
        interrupts.finish_on_ctrl_c(done)
        say(f"A virtual robot is on {bench.port}, with a wall 0.2 m away. Ctrl-C ends it.")
        say(f"In another terminal, try: qnav check --port {bench.port} --out virtual.toml")
        with bench.in_real_time():
            while not done.is_set():  # waiting on it would hold the lock that Ctrl-C needs
                time.sleep(0.05)
                left, right = map(_wheel_words, pins[0])
                side = round(bench.uno.head_angle / math.radians(60))
                head = "left" if side > 0 else "right" if side < 0 else "ahead"
                if (words := f"virtual: left wheel {left}, right wheel {right}, head {head}") != shown:
                    say(shown := words)


def _wheel_words(bridge: "Bridge") -> str:
    return "still" if not bridge else "forward" if bridge > 0 else "backward"
