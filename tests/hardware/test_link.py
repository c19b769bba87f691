"""The host's link, over a pseudo-terminal to the real firmware."""

import os
import random
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

import pytest
import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo
from wire import Drives

from qnav import QnavError
from qnav.hardware.link import messages, ports
from qnav.hardware.link.ports import serial_link
from qnav.hardware.link.requests import CutShortError, Link
from qnav.hardware.link.transport import LinkError
from qnav.virtual.firmware_emulator import FirmwareEmulator, Reception

pytestmark = pytest.mark.usefixtures("emulator")

BLUETOOTH = Reception(delay_s=(0.01, 0.04))
AWFUL = BLUETOOTH._replace(drop=0.05, corrupt=0.05, repeat=0.05, stall=0.003)


@pytest.fixture
def bench():
    with FirmwareEmulator(BLUETOOTH) as bench:
        yield bench


@pytest.fixture
def link(bench):
    with serial_link(bench.port, clock=bench) as link:
        yield link


@pytest.mark.parametrize("seed", range(4))
def test_no_move_is_driven_twice_wrongly_or_late_on_an_awful_link(seed):
    """10,000 commands in all. Each has its own pair of duties, so the pins tell which one is running."""
    chance, asked, finished = random.Random(seed), {}, set()
    with FirmwareEmulator(BLUETOOTH, seed) as bench, serial_link(bench.port, clock=bench) as link:
        bench.to_robot.reception = bench.to_host.reception = AWFUL
        drives, browned_out = Drives(bench), set()

        def sag():
            # Once the ramp is over, so that the move can be told by its duties.
            if drives.running and bench.now() - drives[-1].start > 0.033 and chance.random() < 0.002:
                browned_out.add(drives[-1].duties)
                bench.uno.brown_out()

        bench.each_tick.append(sag)
        for number in range(2_500):
            duties = (
                (number % 250 + 5) * chance.choice((1, -1)),
                (number // 250 + 100) * chance.choice((1, -1)),
            )
            duration_ms, began = chance.randint(35, 60), bench.now()
            with suppress(LinkError):
                link.move(*duties, duration_ms)
                finished.add(duties)
            asked[duties] = duration_ms / 1000, began, bench.now()
        bench.sleep(10)

    # A stop can end a drive in its ramp, at one or two thirds of its duties.
    moves = iter(asked.items())
    for drive in drives:
        duties, (seconds, began, gave_up) = next(move for move in moves if move[1][2] >= drive.start)
        stages = (3,) if drive.end - drive.start > 0.032 else (1, 2, 3)
        for driven, duty in zip(drive.duties, duties, strict=True):
            assert driven in [int(duty * stage / 3) for stage in stages]
        assert began <= drive.start and drive.end <= gave_up and drive.end - drive.start <= seconds + 0.0025
        assert duties not in finished or drive.end - drive.start >= seconds - 0.0025
    assert finished <= {drive.duties for drive in drives} and not finished & browned_out
    assert len(finished) > 2_000 and len(browned_out) > 30 and len(asked) - len(drives) > 20


@pytest.mark.parametrize("cut_after_s", [0.0, 0.03, 0.06, 0.1, 0.25, 0.45])
def test_a_link_cut_at_any_point_leaves_no_motor_running_and_comes_back(bench, link, cut_after_s):
    bench.sleep(0.2)
    drives, cut_at = Drives(bench), bench.now() + cut_after_s

    def cut():
        bench.to_robot.cut = bench.to_host.cut = cut_at <= bench.now() < cut_at + 5

    bench.each_tick.append(cut)
    with pytest.raises(LinkError, match="stopped answering"):
        link.move(200, 200, 400)
    assert len(drives) <= 1 and all(drive.end - drive.start <= 0.4025 for drive in drives)
    assert drives or cut_after_s < 0.1
    bench.sleep(5)
    assert link.move(-90, -90, 100).driven_ms in (100, 101) and drives[-1].duties == (-90, -90)


def test_a_move_held_up_by_a_stall_is_never_driven(bench, link):
    drives = Drives(bench)
    bench.to_robot.reception = Reception(delay_s=(4.0, 4.0))
    with pytest.raises(LinkError):
        link.move(200, 200, 100)
    bench.sleep(6)
    assert not drives


def test_a_move_that_came_late_is_asked_for_afresh(bench, link):
    drives = Drives(bench)
    bench.to_robot.reception = Reception(delay_s=(0.6, 0.6))
    bench.to_robot.send(b"stall", bench.now())
    bench.to_robot.reception = BLUETOOTH
    link.move(200, 200, 100)
    assert len(drives) == 1


def test_a_restart_is_reported_in_a_move_and_passed_over_between_moves(bench, link):
    drives = Drives(bench)
    bench.uno.brown_out()
    bench.sleep(0.1)
    link.move(200, 200, 100)
    bench.each_tick.append(lambda: len(drives) == 2 and drives.running and bench.uno.brown_out())
    with pytest.raises(CutShortError, match="restarted"):
        link.move(200, 200, 100)
    link.move(100, 100, 100)
    assert len(drives) == 3


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError, None])
def test_a_halt_or_any_error_in_the_host_sends_a_stop(bench, link, error):
    drives = Drives(bench)

    def halt():
        if drives.running and error:
            raise error
        return drives.running

    with pytest.raises(error or CutShortError):
        link.move(200, 200, 1_000, halt=halt)
    assert not drives.running and drives[0].end - drives[0].start < 0.1


def test_an_action_with_its_scan_costs_under_60_ms_of_wire_time(bench, link):
    link.scan(-63)
    traffic, send = [], bench.to_robot.send
    bench.uno.chip.on_byte(traffic.append)
    bench.to_robot.send = lambda data, now: (traffic.extend(data), send(data, now))
    for number in range(10):
        link.move(200, 200, 200, 63 * (-1) ** number)
    assert 0.04 < len(traffic) / 10 * 10 / 9_600 < 0.06


def test_a_killed_host_leaves_the_move_to_end_by_itself(bench):
    drives = Drives(bench)
    code = f"with serial_link({bench.port!r}) as it:\n it.move(99, 99, 800)"
    code = f"from qnav.hardware.link.ports import serial_link\n{code}"
    with bench.in_real_time():
        host = subprocess.Popen([sys.executable, "-c", code])
        while not drives and host.poll() is None:
            time.sleep(0.01)
        host.kill()
        host.wait()
    bench.sleep(5)
    assert len(drives) == 1 and drives[0].end - drives[0].start == pytest.approx(0.8, abs=0.0025)


def test_a_port_that_vanishes_is_opened_again_when_it_returns(tmp_path, bench):
    class Both:
        now = bench.now

        def sleep(self, seconds):
            for each in alive:
                each.sleep(seconds)

    name = tmp_path / "rfcomm0"
    with ExitStack() as unplug:
        alive = [bench, unplug.enter_context(FirmwareEmulator())]
        name.symlink_to(alive[1].port)
        with serial_link(str(name), clock=Both()) as link:
            alive.pop()
            unplug.close()
            name.unlink()
            with pytest.raises(LinkError, match="does not exist"):
                link.move(200, 200, 100)
            name.symlink_to(bench.port)
            assert link.move(200, 200, 100).driven_ms in (100, 101)


def test_a_stalled_write_does_not_drop_the_connection(link, monkeypatch):
    stalls, write = [serial.SerialTimeoutException()] * 3, serial.Serial.write

    def stalling(port, data):
        if stalls:
            raise stalls.pop()
        return write(port, data)

    monkeypatch.setattr(serial.Serial, "write", stalling)
    monkeypatch.setattr(serial.Serial, "open", lambda port: pytest.fail("It was opened again."))
    assert link.greet().version == messages.VERSION and not stalls


def test_faults_in_opening_name_their_cause(bench, link, tmp_path, monkeypatch):
    (tmp_path / "notes").write_text("mine")
    for port, cause in (bench.port, "another program"), (str(tmp_path / "notes"), "robot's port"):
        with pytest.raises(LinkError, match=cause):
            serial_link(port)
    assert (tmp_path / "notes").read_text() == "mine"
    with pytest.raises(QnavError, match="1 to 1000 ms"):
        link.move(100, 100, 70_000)
    monkeypatch.setattr(messages, "VERSION", 2)
    with pytest.raises(QnavError, match=r"version 1.*qnav flash"):
        link.greet()


def test_a_wrong_baud_rate_and_silence_are_told_apart(bench):
    with pytest.raises(LinkError, match="--baud"), serial_link(bench.port, 38_400, bench):
        pass
    with pytest.raises(LinkError, match="No robot answers"), serial_link(bench.port, 38_400, bench):
        pass


def listed(device, hwid="n/a", ids=(None, None)):
    port = ListPortInfo(device, skip_link_detection=True)
    port.hwid, (port.vid, port.pid) = hwid, ids
    return port


def test_only_likely_ports_are_opened_and_each_is_named(bench, tmp_path, monkeypatch):
    near, far = os.openpty()
    os.set_blocking(near, False)
    printer, gone = listed(os.ttyname(far), ids=(0x1A86, 0x7523)), listed(str(tmp_path / "rfcomm0"))
    said, found = [], [printer, gone]
    monkeypatch.setattr(list_ports, "comports", lambda: found)
    with ExitStack() as stack, bench.in_real_time():
        with pytest.raises(LinkError, match=f"--port: {printer.device}"):
            ports.connect(stack, None, 9_600, said.append)
        found.append(listed(bench.port, ids=(0x2341, 0x0043)))
        assert ports.connect(stack, None, 9_600, said.append).port == bench.port
    assert said[0] == f"Trying {gone.device}" and said[-1] == f"Trying {bench.port}"
    with pytest.raises(BlockingIOError):
        os.read(near, 1)


def test_ports_on_other_systems_and_which_one_is_flashed(monkeypatch):
    bluetooth = r"BTHENUM\{00001101-0000-1000-8000-00805F9B34FB}_LOCALMFG&0002\7&1&0&"
    found = [
        listed("COM4", bluetooth + "000000000000_00000000"),
        listed("COM5", bluetooth + "98D331F51234_C00000000"),
        listed("/dev/cu.Bluetooth-Incoming-Port"),
        listed("/dev/cu.HC-06"),
    ]
    monkeypatch.setattr(list_ports, "comports", lambda: found)
    assert {port.device for port in ports.all_ports() if port.kind != "other"} == {"COM5", "/dev/cu.HC-06"}
    for port, cause in (None, "No Arduino Uno"), ("COM5", "Bluetooth"):
        with pytest.raises(QnavError, match=cause):
            ports.port_to_flash(port)
    found.append(listed("COM6", ids=(0x2341, 0x0043)))
    assert ports.port_to_flash(None) == "COM6"
    found.append(listed("COM7", ids=(0x2A03, 0x0043)))
    with pytest.raises(QnavError, match="Several"):
        ports.port_to_flash(None)


def test_the_link_runs_over_any_transport(bench):
    class Wires:
        """Straight to the chip's pins, with no port."""

        name, baud, fault = "wires", 9_600, None
        write, close = bench.uno.inbox.extend, list

        def read(self):
            data, heard[:] = bytes(heard), []
            return data

    heard, drives = [], Drives(bench)
    bench.uno.chip.on_byte(heard.append)
    with Link(Wires(), bench) as link:
        assert link.move(200, -150, 100).driven_ms in (100, 101)
    assert [drive.duties for drive in drives] == [(200, -150)]
