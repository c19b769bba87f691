"""`qnav deploy`, `calibrate motors` and `doctor` as users run them."""

import csv
import json
import math
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from rehearsal import calibrated
from wire import Drives, wait_for

from qnav import QnavError, api
from qnav.cli.main import app
from qnav.common.shipped import locate
from qnav.hardware.profile_file import place_to_save, save_profile
from qnav.learn.table import Table
from qnav.runs.journal import NAME, Entry, Journal
from qnav.runs.trials import StepTaken
from qnav.task.arena import load_arena
from qnav.task.robot import Robot, load_robot
from qnav.task.task import Task
from qnav.virtual.virtual_rig import VirtualRig
from qnav.vision.rig import Layout, Rig

pytestmark = pytest.mark.usefixtures("emulator")

QNAV = [sys.executable, "-m", "qnav"]
VIRTUAL = (
    "deploy",
    "near.npy",
    "--virtual",
    "--rig",
    "virtual.json",
    "--robot",
    "virtual.toml",
    "--out",
    "run",
    "--room",
    "ideal",
)
REAL = "deploy", "near.npy", "--camera", "0", "--no-view", "--out", "run"

# A camera whose pictures come from a file that the test keeps redrawing.
WITH_FILE_CAMERA = """
import sys, time, cv2, numpy
from qnav.cli.main import main

class FileCapture:
    __init__ = set = release = lambda *_: None
    isOpened = lambda _: True

    def read(self):
        time.sleep(0.03)
        return True, numpy.load("camera.npy")

cv2.VideoCapture = FileCapture
main(sys.argv[1:])
"""


@pytest.fixture
def desk(tmp_path):
    """A table whose trials start near the goal, and calibrations marked as virtual and as real."""
    table = locate("table", "no_obstacle")
    shutil.copy(table, tmp_path / "near.npy")
    about = json.loads(table.with_suffix(".json").read_text())
    about["arena"]["start"] = {"center": [0.2, 0.2], "size": [0.04, 0.04]}
    (tmp_path / "near.json").write_text(json.dumps(about))
    rig, motors = calibrated()
    rig = rig.model_copy(update={"layout": Layout.for_arena(load_arena("no_obstacle"))})
    for seed, rig_name, robot_name in (0, "virtual.json", "virtual.toml"), (None, "rig.json", "robot.toml"):
        rig.model_copy(update={"lens": rig.lens.model_copy(update={"virtual_seed": seed})}).write(
            tmp_path / rig_name
        )
        measured = motors.model_copy(update={"virtual_seed": seed}).model_dump(exclude_none=True)
        save_profile(locate("robot", "benchmark"), {"motors": measured}, tmp_path / robot_name)
    return tmp_path


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def journalled(desk):
    path = desk / "run" / NAME
    return max(path.read_text().count("\n") - 1, 0) if path.exists() else 0


def test_a_rehearsal_needs_no_options_and_every_output_is_marked_virtual(qnav, tmp_path):
    done = qnav("deploy", "kit_room", "--virtual", "--trials", 2, "--no-view", "--json")
    summary, folder = json.loads(done.stdout), tmp_path / "runs" / "kit_room-virtual-1"
    assert summary == json.loads((folder / "summary.json").read_text())
    assert (summary["success_rate"], summary["true_contacts"], summary["virtual"]) == (1, 0, True)
    assert summary["task"]["robot"]["motors"]["virtual_seed"] == 0
    assert summary["action_seconds"] <= 0.8 and summary["predicted"]["success_rate"] > 0.99
    assert summary["mean_steps"] == pytest.approx(summary["predicted"]["mean_steps"], rel=0.25)
    assert all(
        row["virtual"] == "1" for name in ("eval_log", "traces") for row in rows(folder / f"{name}.csv")
    )
    page = (folder / "report.html").read_text()
    assert "Virtual: a rehearsal" in page and "<th>Simulator</th>" in page and not (folder / NAME).exists()
    assert "will drive 2 trials in kit_room" in done.stderr

    qnav("evaluate", "kit_room", "--trials", 2, "--out", "simulated")
    for real, seeded in zip(
        rows(folder / "eval_log.csv"), rows(tmp_path / "simulated/eval_log.csv"), strict=True
    ):
        for key, slack in ("start_x", 0.011), ("start_y", 0.011), ("start_heading", 0.09):
            assert float(real[key]) == pytest.approx(float(seeded[key]), abs=slack)


def test_the_api_deploys_silently_and_emits_each_step(tmp_path, capfd):
    events = []
    summary = api.deploy("no_obstacle", tmp_path, virtual=True, trials=2, on_event=events.append)
    assert summary == json.loads((tmp_path / "summary.json").read_text()) and capfd.readouterr() == ("", "")
    assert (summary["counts"]["success"], summary["ranges"], summary["virtual"]) == (2, "map", True)
    steps = [(it.trial, it.step.number) for it in events if isinstance(it, StepTaken)]
    assert steps == [(int(row["trial"]), int(row["step"])) for row in rows(tmp_path / "traces.csv")]


def test_the_calibrations_are_rehearsed_and_train_and_world_take_the_profile(qnav, tmp_path):
    qnav("calibrate", "camera", "--virtual", "--seed", 3)
    qnav("calibrate", "arena", "--virtual", "--arena", "no_obstacle")
    told = qnav("calibrate", "motors", "--virtual", "--seed", 3, "--rig", "virtual-rig.json").stdout
    robot = load_robot(tmp_path / "virtual-robot.toml")
    assert 0.006 < math.hypot(robot.marker.ahead, robot.marker.left) < 0.01 and "degrees askew" in told
    assert "--robot virtual-robot.toml" in told and robot.name == "benchmark (virtual)"
    assert (
        robot.motors.virtual_seed == 3
        and 0.005 <= robot.margin <= 0.016
        and 0.005 < robot.noise.step_sd < 0.05
    )
    qnav(
        "train",
        "no_obstacle",
        "--robot",
        "virtual-robot.toml",
        "--recipe",
        "plain",
        "--episodes",
        500,
        "--out",
        "t",
    )
    table = Table.load(tmp_path / "t" / "qlearning_qtable.npy")
    assert table.robot.margin == robot.margin and table.suits(Task.load("no_obstacle", robot))
    qnav("world", "no_obstacle", "--robot", "virtual-robot.toml", "--out", "w")
    assert (tmp_path / "w" / "worlds" / "no_obstacle.wbt").is_file()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT, signal.SIGHUP])
def test_a_run_that_is_cut_off_keeps_its_trials_and_goes_on(qnav, desk, ending):
    host = subprocess.Popen([*QNAV, *VIRTUAL, "--no-view", "--trials", "1000"], cwd=desk)
    try:
        wait_for(lambda: journalled(desk) >= 2)
        assert "Another run is using" in qnav(*VIRTUAL, status=1).stderr
        host.send_signal(ending)
        assert host.wait(60) == (-ending if ending == signal.SIGKILL else 130)
    finally:
        host.kill()
    kept = [json.loads(line) for line in (desk / "run" / NAME).read_text().splitlines()[1:]]
    if ending != signal.SIGKILL:
        assert len(rows(desk / "run" / "eval_log.csv")) == len(kept)
    told = qnav(*VIRTUAL, "--no-view", "--trials", len(kept) + 1).stdout
    log = rows(desk / "run" / "eval_log.csv")
    assert f"of which {len(kept)} are done" in told and [int(row["trial"]) for row in log] == list(
        range(len(kept) + 1)
    )
    ends = [entry["observations"][-1][0][0] for entry in kept]
    assert [float(row["end_x"]) for row in log[:-1]] == pytest.approx(ends, abs=1e-5)


def test_the_journal_outlives_half_a_line_and_refuses_another_run(tmp_path):
    seen = [(0.1, 0.2, 0.3), (1, 2, 3, 4, 5), 0.3, False, False]
    entries = [Entry(totals={"redone": n}, observations=[seen] * n) for n in (1, 3)]
    with Journal(tmp_path, {"table": "a"}) as journal:
        journal.add(entries[0])
    with journal.path.open("a") as file:
        file.write('{"n": 2, "observations": [[[0.1')
    with Journal(tmp_path, {"table": "a"}) as journal:
        journal.add(entries[1])
    with pytest.raises(QnavError, match="another table"), Journal(tmp_path, {"table": "b"}):
        pass
    with Journal(tmp_path, {"table": "a"}) as journal:
        assert journal.entries == entries
    with journal.path.open("a") as file:
        file.write('{"totals": {}, "observations": [[1, 2]]}\n')
    with pytest.raises(QnavError, match="damaged"), Journal(tmp_path, {"table": "a"}):
        pass


def test_a_real_run_in_real_time_and_its_host_killed_in_mid_move(desk):
    """The host gets only a serial port and a camera, and the world outlives it."""
    with VirtualRig(load_arena("no_obstacle"), Robot(), 0, "test") as world:
        world.chassis.put(0.15, 0.15, 0.5)
        drives = Drives(world.emulator)

        def film():
            np.save(desk / "next.npy", world.scene.picture(world.chassis.pose)[..., 1])
            (desk / "next.npy").replace(desk / "camera.npy")

        film()
        command = [sys.executable, "-c", WITH_FILE_CAMERA, *REAL, "--port", world.port]
        host, give_up = subprocess.Popen(command, cwd=desk, stdin=subprocess.DEVNULL), time.monotonic() + 240
        try:
            with world.emulator.in_real_time():
                while not (journalled(desk) and drives.running):
                    assert host.poll() is None and time.monotonic() < give_up
                    film()
                    time.sleep(0.03)
                host.kill()
                killed, count = world.now(), len(drives)
        finally:
            host.kill()
            host.wait()
        world.sleep(3)
        assert len(drives) == count and drives[-1].end < killed + 0.5 and not world.chassis.contacts
    heading, trial = map(json.loads, (desk / "run" / NAME).read_text().splitlines())
    assert heading["virtual seed"] is None and trial["observations"][-1][1][0] <= 0.1


@pytest.mark.parametrize(
    ("arguments", "profile", "cause"),
    [
        (REAL, {"motors": None}, "needs a calibrated profile"),
        (REAL, {"step": 0.053}, "its step is 0.053 m"),
        (REAL, {"turn": 0.67}, "its turn is 0.67 rad"),
        (REAL, {"radius": 0.071}, "its radius is 0.071 m"),
        (REAL, {"motors": {"trak": 0.1}}, "Did you mean 'track'"),
        ((*REAL, "--robot", "virtual.toml"), {}, "profile is of the virtual robot of seed 0"),
        ((*REAL, "--rig", "virtual.json"), {}, "rig is of the virtual camera"),
        ((*REAL, "--trials", "100001"), {}, "from 1 to 100,000"),
        ((*REAL, "--uncalibrated"), {}, "only for a virtual"),
        ((*VIRTUAL, "--seed", "1"), {}, "this is the virtual robot of seed 1"),
        ((*VIRTUAL[:5], "--seed", "1"), {}, "this is the virtual camera of seed 1"),
        ((*VIRTUAL, "--actual", "kit_room"), {}, "true room is 2.4 x 1.5 m"),
        ((*REAL, "--actual", "obstacle12"), {}, "only for a rehearsal"),
        ((*VIRTUAL, "--port", "COM3"), {}, "Leave out --port"),
        (("deploy", "obstacle12", *VIRTUAL[2:]), {}, "a virtual room with other walls"),
        (("calibrate", "motors", *VIRTUAL[2:5], "--arena", "obstacle12"), {}, "with other walls"),
        ((*REAL, "--arena", "kit_room"), {}, "kit_room is 2.4 x 1.5 m"),
        (("deploy", "obstacle12"), {}, "rehearse with --virtual"),
    ],
)
def test_what_does_not_belong_together_is_refused_before_anything_opens(
    desk, monkeypatch, arguments, profile, cause
):
    monkeypatch.chdir(desk)
    save_profile(desk / "robot.toml", profile, desk / "robot.toml")
    with pytest.raises(QnavError, match=cause):
        app(list(arguments), standalone_mode=False)
    assert not (desk / "run").exists()


def test_a_rig_that_is_out_by_more_than_the_margin_is_refused_until_the_margin_covers_it(qnav, desk):
    rig = Rig.load(desk / "virtual.json")
    shifted = np.add(rig.corner_outlines, (0.008, 0)).tolist()
    Rig.parse(dict(rig, corner_outlines=shifted), "").write(desk / "virtual.json")
    assert "more than the margin of 5 mm" in qnav(*VIRTUAL, "--trials", 1, status=1).stderr
    qnav("calibrate", "motors", *VIRTUAL[2:5], "--room", "ideal", "--out", "new.toml")
    assert load_robot(desk / "new.toml").margin >= 0.010


def test_calibration_keeps_a_margin_that_was_raised_by_hand(qnav, desk):
    save_profile(desk / "virtual.toml", {"margin": 0.02}, desk / "virtual.toml")
    told = qnav("calibrate", "motors", *VIRTUAL[2:7], "--room", "ideal", "--out", "virtual.toml").stdout
    assert load_robot(desk / "virtual.toml").margin == 0.02 and "margin of 20 mm is larger" in told


def test_a_corrected_copy_of_a_shipped_arena_is_not_taken_for_the_original(qnav, desk):
    (desk / "copy.toml").write_text(locate("arena", "obstacle12").read_text().replace("0.13,", "0.14,"))
    qnav("calibrate", "camera", "--virtual")
    qnav("calibrate", "arena", "--virtual", "--arena", "copy.toml")
    motors = "calibrate", "motors", "--virtual", "--rig", "virtual-rig.json"
    assert "Give its file with --arena" in qnav(*motors, status=1).stderr


def test_saving_a_profile_keeps_its_comments_and_spares_a_shipped_one(tmp_path, monkeypatch):
    save_profile(locate("robot", "benchmark"), {"noise": {"step_sd": 0.02}}, tmp_path / "mine.toml")
    before, after = (path.read_text() for path in (locate("robot", "benchmark"), tmp_path / "mine.toml"))
    assert after.count("#") == before.count("#") and load_robot(tmp_path / "mine.toml").noise.step_sd == 0.02
    monkeypatch.chdir(tmp_path)
    assert place_to_save(Path(os.path.relpath(locate("robot", "kit"))), None) == Path("robot.toml")


def test_without_its_packages_a_rehearsal_prints_the_install_line(qnav):
    told = qnav("deploy", "obstacle12", "--virtual", status=1, env={**os.environ, "PATH": ""}).stderr
    assert "sudo apt install gcc-avr" in told


def test_a_key_in_the_window_halts_it_and_q_ends_the_run(desk):
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("This needs a virtual screen: sudo apt install xvfb xdotool")
    screen = subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-nolisten", "tcp"], stdout=subprocess.PIPE, text=True
    )
    environment = {**os.environ, "DISPLAY": f":{screen.stdout.readline().strip()}", "PYTHONUNBUFFERED": "1"}
    with (desk / "told").open("w") as told:
        host = subprocess.Popen([*QNAV, *VIRTUAL], cwd=desk, env=environment, stdout=told)

    def press(key):
        find = (
            "search",
            "--sync",
            "--onlyvisible",
            "--name",
            "qnav deploy: virtual robot",
            "windowfocus",
            "--sync",
        )
        subprocess.run(["xdotool", *find], env=environment, check=True, timeout=60)
        subprocess.run(["xdotool", "mousemove", "200", "200", "key", key], env=environment, check=True)

    try:
        wait_for(lambda: journalled(desk))
        for key, words in ("space", "Halted"), ("g", "Going on"), ("q", "stopped early"):
            press(key)
            wait_for(lambda words=words: words in (desk / "told").read_text())
        assert host.wait(60) == 130
    finally:
        host.kill()
        screen.terminate()
        screen.communicate()


def test_doctor_tells_what_is_there_and_the_next_step(qnav, desk):
    told = qnav("doctor").stdout
    assert (
        "ok       Emulator" in told
        and "ok       Robot profile" in told
        and "ok       Arena calibration" in told
    )
    shutil.copy(desk / "virtual.toml", desk / "robot.toml")
    told = qnav("doctor", env={**os.environ, "PATH": ""}).stdout
    for words in "missing  Firmware tools", "sudo apt install", "`qnav calibrate camera`", "from --virtual":
        assert words in told


def test_doctor_names_a_tk_that_cannot_open(qnav, tmp_path):
    (tmp_path / "broken_tk.py").write_text(
        "class TclError(Exception): ...\nraise TclError('No usable init.tcl')"
    )
    broken = {"MPLBACKEND": "module://broken_tk", "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    done = qnav("doctor", env=os.environ | broken)
    assert "missing  Window: Cannot open a window: No usable init.tcl" in done.stdout and not done.stderr
