"""The compiled firmware on the emulated chip, judged by its pins."""

import math
import random
import re
import shutil
from itertools import pairwise

import pytest
from wire import MODEM_TEXT, Drives, Wire

from qnav.hardware.flashing import SKETCH, build
from qnav.hardware.link import messages
from qnav.hardware.link.framing import encode
from qnav.hardware.link.messages import NO_SCAN, Booted, Move, Outcome, Report, Scan, Started, Stop, Stopped
from qnav.virtual import firmware_emulator as firmware
from qnav.virtual.firmware_emulator import FirmwareEmulator

pytestmark = pytest.mark.usefixtures("emulator")


class Board:
    def __init__(self, bench):
        self.emulator, self.uno, self.wire, self.drives = bench, bench.uno, Wire(bench), Drives(bench)
        bench.sleep(0.01)
        self.greet()

    def greet(self):
        greeting = self.wire.greet()
        self.token, self._booted_at = greeting.token, self.emulator.now() - 0.12 - greeting.now / 1000

    def deadline(self, lead_ms=500):
        return round(1000 * (self.emulator.now() - self._booted_at)) + lead_ms

    def move(self, left=200, right=200, duration_ms=300, look=NO_SCAN, lead_ms=500):
        return encode(1, Move(self.token, self.deadline(lead_ms), left, right, duration_ms, look))

    def scan(self, look=63):
        report = self.wire.send(encode(1, Scan(self.token, self.deadline(), look)), 1.4)[-1]
        return report.first_mm, report.front_mm, report.last_mm


@pytest.fixture
def board():
    with FirmwareEmulator() as bench:
        yield Board(bench)


def test_it_builds_without_warnings_in_under_half_of_the_chip(tmp_path):
    log = build(SKETCH, tmp_path).log
    assert not [line for line in log.splitlines() if "warning" in line and "/cores/arduino/" not in line]
    shares = [int(share) for share in re.findall(r"bytes \((\d+)%\)", log)]
    assert len(shares) == 2 and max(shares) < 50


def test_every_boot_is_announced_with_the_motors_off_and_has_a_new_token(board):
    tokens = [board.token]
    for _ in range(20):
        board.uno.brown_out()
        assert board.wire.send(b"") == [Booted(messages.VERSION)]
        board.greet()
        tokens.append(board.token)
    assert len(set(tokens)) == 21 and not board.drives and board.uno.bridges() == (0, 0)


@pytest.mark.parametrize("duties", [(200, 120), (-255, 255), (90, -30), (0, 255)])
def test_a_move_ramps_up_runs_its_time_brakes_and_reports(board, duties):
    assert board.wire.send(board.move(*duties), 0.012) == [Started()]
    assert max(abs(bridge or 0) for bridge in board.uno.bridges()) < 0.7 * max(map(abs, duties)) / 255
    assert board.wire.send(b"", 0.35) == [] and board.uno.bridges() == (None, None)
    [report], [drive] = board.wire.send(b"", 0.1), board.drives
    assert (report.outcome, drive.duties, board.uno.bridges()) == (Outcome.FINISHED, duties, (0, 0))
    assert drive.end - drive.start == pytest.approx(0.3, abs=0.0025) and abs(report.driven_ms - 300) <= 1


def test_a_resent_move_is_answered_and_not_driven_again(board):
    first = board.move(duration_ms=50, lead_ms=1_900)
    assert board.wire.send(first * 3, 0.02) == [Started()] * 3
    board.emulator.sleep(0.2)
    assert board.wire.send(first)[0].outcome == Outcome.FINISHED
    board.wire.send(board.move(100, 100, 50, lead_ms=1_900), 0.3)
    assert board.wire.send(first)[0].outcome == Outcome.LATE
    assert [drive.duties for drive in board.drives] == [(200, 200), (100, 100)]


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        ({"lead_ms": 0}, Outcome.LATE),
        ({"lead_ms": 3_000}, Outcome.INVALID),
        ({"duration_ms": 1_001}, Outcome.INVALID),
        ({"left": -256}, Outcome.INVALID),
        ({"look": 86}, Outcome.INVALID),
    ],
)
def test_a_bad_move_is_refused(board, fault, outcome):
    assert board.wire.send(board.move(**fault), 0.1)[0].outcome == outcome and not board.drives


def test_a_move_from_before_a_brown_out_is_refused_even_after_a_new_greeting(board):
    move = board.move(lead_ms=1_500)
    board.wire.send(move)
    board.uno.brown_out()
    assert board.wire.send(b"", 0.2) and board.wire.send(move)[0].outcome == Outcome.WRONG_TOKEN
    board.greet()
    assert board.wire.send(move)[0].outcome == Outcome.WRONG_TOKEN and len(board.drives) == 1


def test_a_stop_calls_off_a_move_that_comes_after_it(board):
    move = board.move()
    assert board.wire.send(encode(2, Stop(board.token, board.deadline()))) == [Stopped()]
    assert board.wire.send(move)[0].outcome == Outcome.LATE and not board.drives


def test_a_stop_acts_within_20_ms_of_its_last_byte_whatever_came_before(board):
    chance, delays = random.Random(0), []
    for _ in range(40):
        board.wire.send(board.move(duration_ms=1_000, look=63), chance.uniform(0.005, 0.8))
        junk = board.move()[: chance.randrange(21)] + bytes([24, messages.FRAME_END]) * chance.randrange(20)
        board.wire.send(junk + encode(2, Stop(0, 0)), 0)
        assert board.drives.running
        sent = board.emulator.now()
        assert board.wire.send(b"", 0.2)[-1].outcome == Outcome.CUT_SHORT
        delays.append(board.drives[-1].end - sent)
    assert max(delays) <= 0.02 and len(board.drives) == 40


def test_the_motors_rest_before_they_reverse_however_the_host_pushes(board):
    for number in range(60):
        duty = 255 * (-1) ** number
        board.wire.send(board.move(duty, duty, 20) + encode(2, Stop(0, 0)) * (number % 3 == 0), 0)
    gaps = [after.start - before.end for before, after in pairwise(board.drives)]
    assert len(gaps) > 5 and min(gaps) >= messages.BRAKE_MS / 1000


def test_a_flood_of_input_does_not_stretch_a_move(board):
    board.wire.send(board.move() + encode(0, messages.Hello()) * 100)
    assert board.drives[0].end - board.drives[0].start <= 0.3025


@pytest.mark.parametrize("loop", ["ffcf", "f894 ffcf"], ids=["interrupts on", "interrupts off"])
def test_a_hung_loop_stops_the_motors_within_300_ms(board, loop):
    board.wire.send(board.move(duration_ms=1_000))
    board.uno.chip.load(bytes.fromhex(loop), 0x7000)  # a jump to itself, in spare flash
    board.uno.chip.jump(0x7000)
    hung = board.emulator.now()
    assert board.wire.send(b"", 0.9) == [Booted(messages.VERSION)]
    assert 0.05 < board.drives[0].end - hung <= 0.3 and len(board.drives) == 1


def test_a_scan_pings_at_three_angles_60_ms_apart(board):
    pings = []
    board.uno.echo_from = lambda angle: pings.append((board.emulator.now(), angle)) or 1.0 + angle * 0.8
    for look in 63, -63, 0:
        angles = [math.radians(look) * side for side in (-1, 0, 1)]
        assert board.scan(look) == pytest.approx([1000 + 800 * angle for angle in angles], abs=6)
        assert [angle for _, angle in pings[-3:]] == pytest.approx(angles, abs=0.01)
    assert min(after - before for (before, _), (after, _) in pairwise(pings)) >= 0.06
    assert not board.drives


def test_the_scan_of_a_move_waits_for_the_wheels(board):
    pings = []
    board.uno.echo_from = lambda angle: pings.append(board.emulator.now()) or 0.25
    report = board.wire.send(board.move(duration_ms=600, look=63), 1.2)[-1]
    assert report == Report(Outcome.FINISHED, report.now, report.driven_ms, *[pytest.approx(250, abs=2)] * 3)
    assert pings[0] - board.drives[0].end > 0.055


def test_no_echo_and_sonar_faults_have_their_own_values(board):
    assert board.scan() == (messages.NO_ECHO,) * 3
    board.uno.echo_from = lambda angle: 2.05
    assert board.scan() == (messages.NO_ECHO,) * 3
    board.uno.sonar = "dead"
    assert board.scan() == (messages.SONAR_SILENT,) * 3
    board.uno.sonar, board.uno.echo_from = "latching", lambda angle: None
    assert board.scan() == (messages.NO_ECHO, messages.SONAR_STUCK, messages.SONAR_STUCK)


def test_a_megabyte_of_noise_and_modem_text_moves_nothing(board):
    chance, noise = random.Random(1), bytearray()
    while len(noise) < 2**20:
        noise += chance.randbytes(chance.randrange(200)) + chance.choice(MODEM_TEXT)
    board.uno.inbox += noise
    board.wire.heard.clear()
    while board.uno.inbox:
        board.emulator.sleep(1.0)
    assert not board.drives and not board.wire.heard and board.uno.head_angle == 0
    token = board.token
    board.greet()
    assert board.token == token and board.wire.send(board.move()) == [Started()]


def test_the_emulator_builds_a_sketch_once_and_again_when_it_is_edited(tmp_path, monkeypatch):
    builds = []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(firmware, "build", lambda *arguments: builds.append(1) or build(*arguments))
    sketch = shutil.copytree(SKETCH, tmp_path / SKETCH.name)
    first = firmware.firmware_image(sketch)
    assert firmware.firmware_image(sketch) == first and len(builds) == 1
    (sketch / "config.h").write_text((SKETCH / "config.h").read_text().replace("DEFAULT_BAUD;", "19200;"))
    assert firmware.firmware_image(sketch) != first
