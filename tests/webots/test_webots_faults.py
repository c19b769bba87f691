"""Finding and launching the program, and what happens when it goes wrong."""

import contextlib
import csv
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from scenes import exact_scenario

from qnav import QnavError
from qnav.common.errors import BackendError
from qnav.learn.table import Table
from qnav.task.task import Task
from qnav.webots import installation as program
from qnav.webots import launch
from qnav.webots.backend import WebotsBackend
from qnav.webots.controller_link import PROTOCOL, ControllerListener


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    for name in "WEBOTS_HOME", "DISPLAY", "WAYLAND_DISPLAY":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("HOME", str(tmp_path))


def executable(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o755)
    return path


@pytest.mark.parametrize(
    ("platform", "inside"),
    [("linux", "webots"), ("darwin", "Contents/MacOS/webots"), ("win32", "msys64/mingw64/bin/webots.exe")],
)
def test_webots_home_on_each_system(bare_machine, tmp_path, monkeypatch, platform, inside):
    monkeypatch.setenv("WEBOTS_HOME", str(tmp_path / "here"))
    with pytest.raises(QnavError, match="WEBOTS_HOME is set, but"):
        program.find_webots(platform)
    assert executable(tmp_path / "here" / inside) == program.find_webots(platform)


def test_the_usual_places_and_the_path(bare_machine, tmp_path):
    with pytest.raises(QnavError, match="Install R2025a"):
        program.find_webots("win32")
    assert executable(
        tmp_path / "AppData/Local/Programs/Webots/msys64/mingw64/bin/webots.exe"
    ) == program.find_webots("win32")
    assert executable(tmp_path / "bin" / "webots") == program.find_webots("linux")


def test_linux_without_a_display(bare_machine, tmp_path):
    for watch, advice in (False, "apt install xvfb"), (True, "leave out --watch"):
        with pytest.raises(QnavError, match=advice):
            program.launch_command(Path("/w"), watch, "linux")
    xvfb = str(executable(tmp_path / "bin" / "xvfb-run"))
    command = program.launch_command(Path("/w"), False, "linux")
    assert command[:7] == [
        xvfb,
        "--auto-servernum",
        "/w",
        "--batch",
        "--mode=fast",
        "--no-rendering",
        "--minimize",
    ]
    assert program.launch_command(Path("/w"), True, "darwin")[:4] == [
        "/w",
        "--batch",
        "--mode=realtime",
        "--stdout",
    ]


def test_a_missing_program_leaves_nothing(qnav, tmp_path, monkeypatch):
    monkeypatch.setenv("WEBOTS_HOME", str(tmp_path))
    assert "WEBOTS_HOME" in qnav("train", "obstacle12", "--backend", "webots", status=1).stderr
    assert not list(tmp_path.iterdir())


@pytest.fixture
def new_children():
    """An earlier test's comparison may have left joblib's pool, which idles for a while to be used again."""
    earlier = set(psutil.Process().children())
    return lambda: set(psutil.Process().children()) - earlier


def test_a_port_in_use(on_stand_in, monkeypatch, new_children):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setattr(program, "_free_port", lambda: taken.getsockname()[1])
        with pytest.raises(BackendError, match=r"(?s)did not start the controller.*is in use"):
            launch.launched_backend(Task.load("no_obstacle")).__enter__()
    assert not new_children()


def test_a_controller_that_cannot_start(on_stand_in, monkeypatch, new_children):
    write_project = launch.write_project

    def without_a_sensor(task, output):
        world = write_project(task, output)
        staged = output.path(f"worlds/{world.name}")
        staged.write_text(staged.read_text().replace("ray 1", "renamed"))
        return world

    monkeypatch.setattr(launch, "write_project", without_a_sensor)
    with pytest.raises(BackendError, match="The robot has no 'ray 1'"):
        launch.launched_backend(Task.load("no_obstacle")).__enter__()
    assert not new_children()


def running(processes):
    def alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if alive(process)]


def broken_run(folder, arguments, target, number):
    """Signal qnav or the simulator at the first line of progress. Returns qnav's status and its words."""
    command = [sys.executable, "-m", "qnav", *arguments, "--backend", "webots", "--out", folder]
    environment = os.environ | {"TMPDIR": str(folder)}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment
    ) as process:
        assert any(re.search(r" [1-9]0%, ", line) for line in process.stdout)
        others = psutil.Process(process.pid).children(recursive=True)
        for victim in [process] if target == "qnav" else others:
            with contextlib.suppress(psutil.NoSuchProcess):
                victim.send_signal(number)
        said = process.communicate(timeout=40)[0]
    deadline = time.monotonic() + 10
    while running(others) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert len(others) >= 2 and not running(others) and "Traceback" not in said
    return process.returncode, said


@pytest.mark.parametrize(
    ("target", "number", "status", "words"),
    [
        ("simulator", signal.SIGKILL, 1, " quit"),
        ("simulator", signal.SIGSTOP, 1, " hung"),
        ("qnav", signal.SIGINT, 130, "stopped early"),
    ],
)
def test_finished_trials_are_kept(simulator, tmp_path, target, number, status, words):
    ended, said = broken_run(tmp_path, ["evaluate", "--trials", "200"], target, number)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert ended == status and words in said and summary["interrupted"] and not list(tmp_path.glob("qnav-*"))
    assert (
        20
        <= len(list(csv.DictReader((tmp_path / "eval_log.csv").read_text().splitlines())))
        == summary["trials"]
        < 200
    )


@pytest.mark.parametrize(("target", "status"), [("simulator", 1), ("qnav", -signal.SIGKILL)])
def test_training_resumes_after_a_kill(simulator, qnav, tmp_path, target, status):
    arguments = ["train", "obstacle12", "--episodes", "60"]
    ended, said = broken_run(tmp_path, arguments, target, signal.SIGKILL)
    (checkpoint,) = tmp_path.glob("checkpoint*")
    log = json.loads(checkpoint.read_text())["log"]
    assert ended == status and (target == "qnav" or f"run the same again with --out {tmp_path}" in said)

    qnav(*arguments, "--backend", "webots", "--out", tmp_path)
    rows = list(csv.DictReader((tmp_path / "qlearning_training_log.csv").read_text().splitlines()))
    assert float(rows[0]["seconds"]) == pytest.approx(log[0][3])  # carried over, not played again
    assert (
        Table.load(tmp_path / "qlearning_qtable.npy").origin["episodes_done"] == 60
        and not checkpoint.exists()
    )


@contextlib.contextmanager
def scripted_link(*replies, **hello):
    """A link to a fake controller that sends these lines, and then falls silent."""
    with contextlib.closing(ControllerListener()) as listener:
        port, token = listener.address.split(":")
        with socket.create_connection(("127.0.0.1", int(port))) as peer:
            peer.sendall(
                json.dumps({"token": token, "protocol": PROTOCOL, "simulator": "Fake", **hello}).encode()
                + b"\n"
            )
            link = listener.accept(5, patience=None)

            def answer():
                with peer.makefile("rb") as requests:
                    for reply in replies:
                        requests.readline()
                        peer.sendall(json.dumps(reply).encode() + b"\n")

            threading.Thread(target=answer, daemon=True).start()
            yield link
            if link:
                link.close()


def test_only_our_own_controller_is_let_in():
    with scripted_link(token="guess") as link:
        assert link is None
    with pytest.raises(BackendError, match="another qnav"), scripted_link(protocol=0):
        pass


def test_a_bad_reset_is_tried_again_and_then_refused():
    good = {"pose": [0, 0, 0], "height": 0, "uprightness": 1, "ranges": [1, 1, 1], "touched": False}
    bad = [good | {"pose": [0.3, 0, 0]}, good | {"uprightness": 0.5}, good | {"ranges": [1, float("nan"), 1]}]
    with WebotsBackend(
        Task.load("no_obstacle"), lambda: scripted_link(*bad[:2], good, bad[1], *bad)
    ) as backend:
        assert backend.reset(exact_scenario(0, 0, 0)).pose == (0, 0, 0)
        with pytest.raises(BackendError, match="tipped over"):
            backend.step(0)
        with pytest.raises(BackendError, match="could not stand"):
            backend.reset(exact_scenario(0, 0, 0))


def test_ctrl_c_is_heard_while_the_simulation_is_paused():
    stop = threading.Event()
    stop.set()
    with (
        WebotsBackend(Task.load("no_obstacle"), scripted_link, stop) as backend,
        pytest.raises(BackendError, match="Stopped while"),
    ):
        backend.reset(exact_scenario(0, 0, 0))
