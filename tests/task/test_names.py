"""Names in results: never a shipped one for something else, and always plain text."""

import json
import os
import xml.etree.ElementTree as ElementTree

import pytest
from rooms import POSE, shared_room, write_video

from qnav.api import compare, evaluate
from qnav.classics import load
from qnav.common.shipped import locate
from qnav.task.arena import load_arena
from qnav.task.robot import Robot, load_robot

ASCII = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
EMPTY = locate("arena", "no_obstacle").read_text()


def test_a_changed_robot_and_arena_are_marked_and_recorded_whole(qnav, tmp_path):
    (tmp_path / "robot.toml").write_text('name = "benchmark"\nradius = 0.03\n[head]\noffset = 0.02')
    (tmp_path / "arena.toml").write_text(EMPTY.replace("radius = 0.1", "radius = 0.2"))
    qnav("train", "arena.toml", "--robot", "robot.toml", "--recipe", "classic", "--out", "out")
    told = qnav("evaluate", "out/qlearning_qtable.npy", "--out", "out").stdout
    assert "Robot modified benchmark" in told and "in modified no_obstacle" in told
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert (summary["arena"], summary["robot"]) == ("modified no_obstacle", "modified benchmark")
    assert Robot(**summary["task"]["robot"]) == load_robot(tmp_path / "robot.toml")
    assert summary["task"]["arena"]["goal"]["radius"] == 0.2
    assert "robot modified benchmark" in (tmp_path / "out" / "report.html").read_text()


def test_a_comparison_marks_and_records_them_too(tmp_path):
    summary = compare("no_obstacle", tmp_path, robot=Robot(step=0.05), rows=["classic"], seeds=1, trials=10)
    assert (summary["robot"], summary["rows"][0]["arena"]) == ("modified benchmark", "no_obstacle")
    assert summary["tasks"][0]["robot"]["step"] == 0.05


def test_an_unchanged_copy_keeps_its_name(tmp_path):
    (tmp_path / "copy.toml").write_text(EMPTY)
    summary = evaluate("no_obstacle", tmp_path, arena=load_arena(tmp_path / "copy.toml"), robot=Robot())
    assert (summary["arena"], summary["robot"]) == ("no_obstacle", "benchmark")


def test_a_grid_is_not_taken_for_a_classic(tmp_path):
    (tmp_path / "gridworld.toml").write_text('map = "S.G"')
    assert load(tmp_path / "gridworld.toml").train(out=tmp_path).summary["problem"] == "modified gridworld"
    assert (tmp_path / "gridworld_policy.png").exists()


def test_control_characters_do_not_reach_a_picture_or_the_terminal(qnav, tmp_path):
    (tmp_path / "arena.toml").write_text(EMPTY.replace('"no_obstacle"', r'"a\u0000b\u001b[2Jc\uffff"'))
    qnav("draw", "arena.toml", "--out", "arena.svg")
    assert ElementTree.parse(tmp_path / "arena.svg").getroot().tag.endswith("svg")
    assert "in a b [2Jc" in qnav("evaluate", "no_obstacle", "--arena", "arena.toml").stdout


@pytest.mark.parametrize("name", ['name = "Küche 台所"', ""])
def test_any_letters_under_an_ascii_locale(qnav, tmp_path, name):
    (tmp_path / "Küche.toml").write_text(EMPTY.replace('name = "no_obstacle"', name))
    qnav("draw", "Küche.toml", env=ASCII)
    qnav("world", "Küche.toml", "--out", "wörld", env=ASCII)
    qnav("calibrate", "print", "--arena", "Küche.toml", env=ASCII)
    qnav("train", "Küche.toml", "--recipe", "classic", env=ASCII)
    for file in tmp_path.glob("runs/*/qlearning_qtable.*"):
        file.rename(tmp_path / f"tablé{file.suffix}")
    summary = json.loads(qnav("evaluate", "tablé.npy", "--json", env=ASCII).stdout)
    assert summary["arena"].startswith("Küche") and summary["table"] == "tablé.npy"


def test_a_video_under_an_ascii_locale(qnav, tmp_path):
    scene, rig = shared_room()
    rig.write(tmp_path / "rig.json")
    write_video(tmp_path / "vidéo.avi", [scene.picture(POSE)])
    assert "1 of 1" in qnav("track", "vidéo.avi", env=ASCII).stdout
