"""However a run is ended, it keeps what it has."""

import csv
import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from wire import wait_for

from qnav.common.files import OutputFolder
from qnav.learn.table import Table

QNAV = sys.executable, "-m", "qnav"
TRAIN = "train", "obstacle12", "--out", "out"
EVALUATE = "evaluate", "obstacle12", "--trials", "2000000", "--out", "out"
CLASSIC = "classic", "lander", "--steps", "500000000", "--out", "out"


@contextmanager
def running(folder, *command, **streams):
    """Yields the process once it is writing results."""
    with subprocess.Popen(command, cwd=folder, **streams) as process:
        try:
            wait_for(lambda: process.poll() is not None or list(folder.glob("**/.unfinished-*/")))
            yield process
        finally:
            process.kill()


def assert_kept(out):
    if (out / "summary.json").exists():
        summary = json.loads((out / "summary.json").read_text())
        with (out / "eval_log.csv").open() as log:
            assert summary["interrupted"] and sum(1 for _ in csv.DictReader(log)) == summary["trials"] > 0
    elif (out / "lander_qtable.npy").exists():
        assert json.loads((out / "lander_summary.json").read_text())["training"]["interrupted"]
    else:
        assert Table.load(out / "qlearning_qtable.npy").origin["interrupted"]
    assert not list(out.glob(".*"))


@pytest.mark.parametrize("arguments", [TRAIN, EVALUATE, CLASSIC], ids=lambda it: it[0])
def test_a_closed_pipe(tmp_path, arguments):
    with running(tmp_path, *QNAV, *arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.close()
        assert process.wait(300) == 130
    assert_kept(tmp_path / "out")


@pytest.mark.parametrize("arguments", [TRAIN, EVALUATE], ids=lambda it: it[0])
def test_a_closed_terminal(tmp_path, arguments):
    near, far = pty.openpty()
    with running(tmp_path, *QNAV, *arguments, stdin=far, stdout=far, stderr=far) as process:
        os.close(far)
        os.close(near)
        process.send_signal(signal.SIGHUP)
        assert process.wait(300) == 130
    assert_kept(tmp_path / "out")


def test_under_nohup_it_runs_to_the_end(tmp_path):
    with running(tmp_path, "nohup", *QNAV, *TRAIN, "--effort", "0.02", stdout=subprocess.DEVNULL) as process:
        process.send_signal(signal.SIGHUP)
        assert process.wait(300) == 0
    assert not Table.load(tmp_path / "out" / "qlearning_qtable.npy").origin["interrupted"]


@pytest.mark.parametrize(
    ("call", "ending"),
    [
        ("api.train('obstacle12', 'out')", signal.SIGINT),
        ("api.train('obstacle12', 'out')", signal.SIGHUP),
        ("api.evaluate('obstacle12', 'out', trials=2_000_000)", signal.SIGINT),
    ],
)
def test_a_python_program_saves_and_is_then_interrupted(tmp_path, call, ending):
    heed = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"  # even in a background job
    )
    code = f"{heed}; from qnav import api; {call}; print('went on')"
    with running(tmp_path, sys.executable, "-c", code, stdout=subprocess.PIPE) as process:
        process.send_signal(ending)
        assert process.wait(300) == -ending and not process.stdout.read()
    assert_kept(tmp_path / "out")


@pytest.mark.parametrize("out", [["--out", "out"], []], ids=["the same folder", "new folders"])
def test_a_later_run_brings_out_what_a_killed_one_wrote(qnav, tmp_path, out):
    with running(tmp_path, *QNAV, *EVALUATE[:-2], *out):
        wait_for(lambda: any(log.stat().st_size > 1_000 for log in tmp_path.rglob("eval_log.csv")))
    told = qnav("evaluate", *out).stdout
    (kept,) = tmp_path.rglob("unfinished-1/eval_log.csv")
    assert kept.stat().st_size > 1_000 and str(kept.parent.relative_to(tmp_path)) in told
    assert not list(tmp_path.rglob(".*"))


def test_a_live_run_is_left_alone_and_an_empty_killed_one_is_removed(tmp_path):
    with running(tmp_path, *QNAV, *TRAIN):
        live = set(tmp_path.glob("out/.unfinished-*"))
        with OutputFolder(tmp_path / "out"):
            pass
        assert set(tmp_path.glob("out/.unfinished-*")) == live
    with OutputFolder(tmp_path / "out"):
        pass
    assert not list(tmp_path.glob("out/*"))
