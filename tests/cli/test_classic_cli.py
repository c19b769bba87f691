"""`qnav classic` as users call it, and the pages that teach it."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from qnav.classics import load

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_tutorial_runs_and_prints_what_it_shows(qnav, tmp_path):
    said, shown = "", 0
    for kind, text in blocks("tutorial.md"):
        if kind == "toml":
            (tmp_path / "coins.toml").write_text(text)
        elif kind == "sh":
            said = "".join(qnav(*shlex.split(line)[1:]).stdout for line in text.splitlines())
        else:
            assert [line for line in text.splitlines() if line not in said] == []
            shown += 1
    assert shown == 5
    written = {path.name for path in (tmp_path / "runs").glob("*/*")}
    assert set(re.findall(r"`(\w+\.(?:png|html))`", (DOCS / "tutorial.md").read_text())) <= written


def test_the_reference_examples_run(qnav, tmp_path, monkeypatch, capsys):
    examples = dict(blocks("classics.md"))
    monkeypatch.chdir(tmp_path)
    exec(examples["python"], {})
    assert "crashing at once" in capsys.readouterr().out
    Path("mine.toml").write_text(examples["toml"])
    assert load("mine.toml").audit().summary["passes"]
    summary = json.loads(qnav(*shlex.split(examples["sh"])[1:], "--json").stdout)
    assert summary["learned_value"] == pytest.approx(0.99**13)  # 14 steps across the 8 by 8, with no slipping


def test_json_is_the_saved_summary_and_earlier_results_are_kept(qnav, tmp_path):
    load("gardenpath").train(out=tmp_path / "out")
    done = qnav("classic", "gardenpath", "--reward", "feedback", "--seed", 5, "--out", "out", "--json")
    summary = json.loads(done.stdout)
    assert summary == json.loads((tmp_path / "out" / "gardenpath_summary.json").read_text())
    assert (summary["route"][0], summary["lap_reward"], summary["reaches_goal"]) == ([1, 1], 14, False)
    assert "Reward audit failed" in done.stderr and "earlier-1" in done.stderr
    assert np.load(tmp_path / "out" / "earlier-1" / "gardenpath_qtable.npy").max() < 21


def test_a_name_that_looks_like_markup_stays_text(tmp_path):
    (tmp_path / "odd.toml").write_text('name = "../$\\\\nope{$"\nmap = "S$G"\ncells = { "$" = -1 }')
    load(tmp_path / "odd.toml").train(out=tmp_path / "out")
    assert len(list((tmp_path / "out").glob("_nope_*.png"))) == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("lander --table x.npy --episodes 5", "--episodes has no use with --table"),
        ("gridworld --watch", "only for the lander"),
        ("Taxi --env-arg is_rainy", "NAME=VALUE"),
        ("lander --fly", "Cannot open a window"),
    ],
)
def test_bad_input_leaves_nothing_behind(qnav, tmp_path, arguments, cause):
    done = qnav("classic", *arguments.split(), status=1, env=os.environ | {"MPLBACKEND": "agg"})
    assert cause in done.stderr and not done.stdout and not list(tmp_path.iterdir())


def test_ctrl_c_keeps_the_table(tmp_path):
    command = [
        sys.executable,
        "-m",
        "qnav",
        "classic",
        "gridworld",
        "--steps",
        "100000000000",
        "--out",
        tmp_path,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline().startswith("Reward audit passed")
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=60)[0]
    assert process.returncode == 130 and "was stopped after" in said
    assert json.loads((tmp_path / "gridworld_qtable.json").read_text())["training"]["interrupted"]


def test_train_warns_of_an_arena_in_which_crashing_pays(qnav, tmp_path):
    (tmp_path / "hairpin.toml").write_text(
        "size = [16, 2]\nmax_steps = 2000\nwalls = [{ center = [-0.5, 0], size = [15, 0.1] }]\n"
        "start = { center = [-7, -0.5], size = [0.2, 0.2] }\ngoal = { center = [-7, 0.5], radius = 0.1 }"
    )
    said = qnav("train", "hairpin.toml", "--recipe", "classic", "--episodes", 1).stdout
    assert said.startswith("Reward audit failed") and "crashing at once is worth -1.010" in said
