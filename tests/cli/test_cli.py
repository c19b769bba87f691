import json
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from qnav.common.shipped import locate, shipped
from qnav.learn.table import Table

ROOT = Path(__file__).parents[2]


def test_train_then_evaluate(qnav, tmp_path):
    said = qnav(
        "train",
        "kit_room",
        "--robot",
        "kit",
        "--algo",
        "sarsa",
        "--effort",
        0.2,
        "--seed",
        7,
        "--out",
        "a/[b] é",
    ).stdout
    folder = tmp_path / "a" / "[b] é"
    assert "a/[b] é/sarsa_qtable.npy" in said and "Plain SARSA" in said and "poor" not in said
    assert said.splitlines()[-1].startswith("Validation success: ")
    assert (folder / "sarsa_learning_curve.png").read_bytes().startswith(b"\x89PNG")
    assert (folder / "sarsa_training_log.csv").read_text().startswith("stage,episodes,steps,seconds")
    saved = json.loads((folder / "sarsa_qtable.json").read_text())
    assert (saved["seed"], saved["robot"]["radius"], len(saved["arena"]["walls"])) == (7, 0.11, 9)
    assert (
        saved["steps"] > 1e7
        and saved["seconds"] > 0
        and saved["settings"]["temporal"]["algorithm"] == "sarsa"
    )

    summary = json.loads(qnav("evaluate", folder / "sarsa_qtable.npy", "--trials", 500, "--json").stdout)
    assert (summary["arena"], summary["robot"], summary["trials"]) == ("kit_room", "kit", 500)
    assert summary["success_rate"] > 0.95
    assert summary == json.loads((tmp_path / "runs" / "kit_room-evaluate-1" / "summary.json").read_text())


def test_a_poor_table_is_called_poor_and_the_earlier_one_is_kept(qnav, tmp_path):
    qnav("train", "no_obstacle", "--recipe", "classic", "--out", "out")
    done = qnav("train", "obstacle12", "--recipe", "classic", "--out", "out")
    assert "This table is poor" in done.stdout and "--recipe best" in done.stdout
    assert "out/earlier-1" in done.stdout
    assert Table.load(tmp_path / "out" / "earlier-1" / "qlearning_qtable.npy").arena.name == "no_obstacle"


def test_the_script_with_no_arguments(tmp_path):
    script = ROOT / "evaluation" / "evaluate_qlearning.py"
    said = subprocess.run(
        [sys.executable, script], cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout
    assert said.startswith("30 of 30 trials reached the goal in obstacle12") and "Path efficiency" in said
    assert (tmp_path / said.split("Report: ")[1].strip()).is_file()


def test_a_lone_array(qnav, tmp_path):
    np.save(tmp_path / "old.npy", np.zeros((648, 4)))
    assert "--bins classic" in qnav("evaluate", "old.npy", status=1).stderr
    done = qnav("evaluate", "old.npy", "--bins", "classic", "--json")
    assert json.loads(done.stdout)["collision_rate"] == 1 and "--arena" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", "bad.toml"], "Did you mean 'walls'?"),
        (["train", "obstacle12", "--robot", "kit"], "radius 0.11"),
        (["train", "obstacle12", "--episodes", "0"], "Episodes must be from 1"),
        (["train", "obstacle12", "--out", "bad.toml/deeper"], "Cannot write in"),
        (["evaluate", "obstacle12", "--trials", "999999999"], "20,000,000"),
    ],
)
def test_bad_input_leaves_nothing_behind(qnav, tmp_path, arguments, cause):
    (tmp_path / "bad.toml").write_text(locate("arena", "obstacle12").read_text().replace("walls =", "wall ="))
    done = qnav(*arguments, status=1)
    assert cause in done.stderr and len(done.stderr) < 400 and not done.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["bad.toml"]


def test_a_write_that_fails_harms_no_earlier_result(qnav, tmp_path):
    qnav("evaluate", "--out", "out")
    before = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    assert (
        "disk space"
        in qnav("evaluate", "--trials", 20_000, "--out", "out", status=1, preexec_fn=small_disk).stderr
    )
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_a_table_is_kept_if_the_disk_fills_just_after_it(qnav, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    arguments = "train", "no_obstacle", "--recipe", "plain", "--out", "out"
    qnav(*arguments)
    assert "out/unfinished-1" in qnav(*arguments, "--seed", 1, status=1, preexec_fn=small_disk).stderr
    seeds = [Table.load(path).origin["seed"] for path in sorted((tmp_path / "out").rglob("*.npy"))]
    assert seeds == [0, 1]


@pytest.mark.parametrize(
    ("command", "room"),
    [("train obstacle12 --out out", 1_000), ("calibrate print --out out/markers.pdf", 26_000)],
)
def test_a_full_disk_is_named_and_nothing_is_left(qnav, tmp_path, command, room):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    qnav("train", "obstacle12", "--effort", 0.001, "--episodes", 10)  # or compiling would meet the limit
    told = qnav(*command.split(), status=1, preexec_fn=small_disk).stderr
    assert "disk space" in told and "Training" not in told and not list((tmp_path / "out").iterdir())


def test_a_pipe_is_not_moved_aside(qnav, tmp_path):
    os.mkfifo(tmp_path / "pipe.pdf")
    assert "a pipe" in qnav("calibrate", "print", "--out", "pipe.pdf", status=1).stderr
    assert (tmp_path / "pipe.pdf").is_fifo()


def test_ctrl_c_keeps_the_best_table(tmp_path):
    command = [sys.executable, "-m", "qnav", "train", "obstacle12", "--out", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("Training ") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        said, complaints = process.communicate(timeout=60)
    assert process.returncode == 130 and "Stopped early" in said and "Traceback" not in complaints
    origin = Table.load(tmp_path / "qlearning_qtable.npy").origin
    assert origin["interrupted"] and origin["validation"]["successes"] > 9_700


def test_help_names_the_shipped_arenas(qnav):
    said = qnav("train", "--help").stdout
    assert all(name in said for name in shipped("arena"))
