"""flash, check, drive and emulate as users run them, on the emulated Uno in real time."""

import os
import pty
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from wire import Drives, wait_for

from qnav import QnavError
from qnav.hardware import flashing as toolchain
from qnav.hardware import self_test
from qnav.hardware.link.ports import serial_link
from qnav.hardware.robot_driver import RobotDriver
from qnav.task.robot import Robot, Wiring, load_robot
from qnav.virtual.firmware_emulator import FirmwareEmulator

pytestmark = pytest.mark.usefixtures("emulator")

QNAV = [sys.executable, "-m", "qnav"]
IDLE_SKETCH = bytes.fromhex("01e0 03bf 7894 8895 fecf")  # sleeps for ever, and says nothing


def test_flash_uploads_through_the_bootloader_and_the_new_firmware_answers(qnav):
    with FirmwareEmulator(image=IDLE_SKETCH) as bench, bench.in_real_time():
        assert "No robot answers" in qnav("check", "--port", bench.port, status=1).stderr
        assert f"version 1 answers on {bench.port}" in qnav("flash", "--port", bench.port).stdout


def test_a_port_that_another_program_reads(qnav):
    with FirmwareEmulator() as bench, bench.in_real_time():
        bench.to_host.cut = True  # as when that program takes every reply first
        told = qnav("check", "--port", bench.port, status=1).stderr
    assert told.index("is reading the port") < told.index("qnav flash")


def test_an_edited_copy_is_flashed_with_its_own_baud_rate(qnav, tmp_path):
    qnav("flash", "--copy-to", "my sketchés")
    sketch = tmp_path / "my sketchés" / "qnav_robot"
    config = sketch / "config.h"
    config.write_text(config.read_text().replace("= DEFAULT_BAUD", "= 38400"))
    with FirmwareEmulator() as bench, bench.in_real_time():
        qnav("flash", "--port", bench.port, "--sketch", sketch, "--baud", 38_400)
        config.write_text(config.read_text().replace("ENABLE_PIN = 3", "ENABLE_PIN = 9"))
        assert "Timer2's pins" in qnav("flash", "--port", bench.port, "--sketch", sketch, status=1).stderr


def test_flash_with_no_tools_tells_of_the_ide_and_a_failed_upload_of_the_module(qnav):
    told = qnav("flash", status=1, env={**os.environ, "PATH": ""}).stderr
    assert "Arduino IDE" in told and Path(re.search(r"Open (.*)", told)[1]).is_file()
    assert "Unplug the HC-06" in qnav("flash", "--port", "no-such-port", status=1).stderr


def test_arduino_cli_is_preferred(tmp_path, monkeypatch):
    program = tmp_path / "arduino-cli"
    program.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), os.pathsep)
    toolchain.upload(toolchain.build(toolchain.SKETCH, tmp_path), "COM3")
    sketch = toolchain.SKETCH / "qnav_robot.ino"
    assert (tmp_path / "calls").read_text().splitlines() == [
        f"compile --fqbn arduino:avr:uno --warnings all --build-path {tmp_path} {sketch}",
        f"upload --fqbn arduino:avr:uno --port COM3 --verify --input-file {tmp_path}/qnav_robot.ino.hex",
    ]


class Watcher:
    """Answers the check from what a robot with this wiring really does."""

    def __init__(self, bench, wiring):
        self._uno, self._wiring, self._drives = bench.uno, wiring, Drives(bench)

    def wheels(self):
        left, right = self._drives[-1].duties[:: -1 if self._wiring.swapped else 1]
        return left * (-1) ** self._wiring.left_reversed, right * (-1) ** self._wiring.right_reversed

    def head(self):
        return self._uno.head_angle * (-1) ** self._wiring.head_reversed

    def say(self, text):
        pass

    def ask(self, question, answers):
        if "Which wheel" in question:
            return "left" if self.wheels()[0] else "right"
        if "Which way" in question:
            return "forward" if sum(self.wheels()) > 0 else "backward"
        if "which side" in question:
            return "left" if self.head() > 0 else "right"
        if "stop sharply" in question:
            return (
                "yes"
                if min(self.wheels()) > 0 and self._drives[-1].end - self._drives[-1].start < 0.4
                else "no"
            )
        return "no" if "straight ahead" in question and abs(self.head()) > 0.02 else "yes"


@pytest.mark.parametrize("faults", range(16))
def test_the_check_finds_and_corrects_every_wiring(faults):
    wiring = Wiring(**{key: bool(faults >> bit & 1) for bit, key in enumerate(Wiring.model_fields)})
    with FirmwareEmulator() as bench, serial_link(bench.port, clock=bench) as link:
        watcher = Watcher(bench, wiring)
        found = self_test.find_wheels(link, watcher)
        assert found.model_copy(update={"head_reversed": self_test.head_is_reversed(link, watcher)}) == wiring
        self_test.check_stop(link, Robot(wiring=wiring), watcher)

        rover = RobotDriver(link, Robot(wiring=wiring))
        rover.drive(100, -200, 100)
        assert watcher.wheels() == (100, -200)
        bench.uno.echo_from = lambda angle: 0.5 + watcher.head() / 11
        for _ in range(2):
            assert rover.scan().ranges == pytest.approx((0.5, 0.6, 0.4), abs=0.003)


@pytest.mark.parametrize(
    ("sonar", "metres", "cause"),
    [("dead", 0.2, "trigger wire"), ("latching", None, "stays high"), ("working", 0.04, "4 cm for a book")],
)
def test_the_check_names_a_sonar_fault(sonar, metres, cause):
    with (
        FirmwareEmulator() as bench,
        serial_link(bench.port, clock=bench) as link,
        pytest.raises(QnavError, match=cause),
    ):
        bench.uno.sonar, bench.uno.echo_from = sonar, lambda angle: metres
        self_test.check_sonar(link, Watcher(bench, Wiring()))


def test_check_on_the_emulate_command_keeps_the_users_profile_and_adds_the_wiring(qnav, tmp_path):
    written = "# my robot\r\nradius = 0.09  # measured\r\n"
    (tmp_path / "robot.toml").write_text(written, encoding="utf-8-sig", newline="")
    emulator = subprocess.Popen([*QNAV, "emulate"], stdout=subprocess.PIPE, text=True)
    try:
        port = re.search(r"/dev/\S+(?=,)", emulator.stdout.readline())[0]
        assert "Nothing was driven" in qnav("check", "--port", port, input="no\n", status=1).stderr
        answers = "y", "what", "again", "R", "b", "left", "f", "l", "y", "y", "y"
        told = qnav("check", "--port", port, input="\n".join(answers) + "\n").stdout
    finally:
        emulator.terminate()
    assert "left wheel forward, right wheel still" in emulator.communicate()[0]
    assert "swapped, right reversed" in told and "Sonar: 20 cm" in told
    robot = load_robot(tmp_path / "robot.toml")
    assert (robot.radius, robot.wiring) == (0.09, Wiring(swapped=True, right_reversed=True))
    assert (tmp_path / "robot.toml").read_text().startswith("# my robot\nradius = 0.09  # measured\n")
    assert (tmp_path / "earlier-1" / "robot.toml").read_bytes().decode("utf-8-sig") == written


@pytest.mark.parametrize("ending", ["q", "ctrl-c"])
def test_driving_by_keyboard(qnav, tmp_path, ending):
    (tmp_path / "robot.toml").write_text("[wiring]\nright_reversed = true\n")
    assert "needs a keyboard" in qnav("drive", input="", status=1).stderr
    keyboard, terminal = pty.openpty()
    os.set_blocking(keyboard, False)
    screen = bytearray()

    def shows(words):
        with suppress(BlockingIOError):
            screen.extend(os.read(keyboard, 4_096))
        return words in screen

    with FirmwareEmulator() as bench, bench.in_real_time():
        drives, bench.uno.echo_from = Drives(bench), lambda angle: 0.3 if angle > 0.5 else None
        command = ["setsid", "--ctty", *QNAV, "drive", "--port", bench.port]
        program = subprocess.Popen(command, cwd=tmp_path, stdin=terminal, stdout=terminal, stderr=terminal)
        try:
            wait_for(lambda: shows(b"Q quits"))
            for count, key in enumerate((b"\x1b[A" * 5, b"a"), 1):
                os.write(keyboard, key)
                wait_for(lambda count=count: len(drives) == count and not drives.running)
                time.sleep(0.7)
            os.write(keyboard, b"\n")
            wait_for(lambda: shows(b"left 0.30 m, front no echo, right no echo"))
            os.write(keyboard, b"q") if ending == "q" else program.send_signal(signal.SIGINT)
            assert program.wait(30) == (0 if ending == "q" else 130)
        finally:
            program.kill()
    assert [tuple(duty > 0 for duty in drive.duties) for drive in drives] == [(True, False), (False, False)]
    assert not shows(b"Traceback")
