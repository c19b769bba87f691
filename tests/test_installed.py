"""The built wheel in a clean environment that is read-only, used from a folder with an awkward name."""

import csv
import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from rooms import POSE, new_room

from qnav.vision.recording import write_picture

ROOT = Path(__file__).parents[1]
# Without this, root could write there whatever the permissions.
HEEDING_PERMISSIONS = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


@pytest.fixture
def environment(tmp_path):
    folder, pip = tmp_path / "env é", [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
    venv.create(folder, symlinks=True)
    subprocess.run([*pip, "--python", folder, "install", *tmp_path.glob("*.whl")], check=True)
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    yield folder
    subprocess.run(["chmod", "-R", "u+w", folder], check=True)


@pytest.mark.usefixtures("emulator")
def test_the_wheel_does_a_whole_project_and_compiles_once(environment, tmp_path):
    desk, home = tmp_path / "mon été", tmp_path / "home"
    desk.mkdir()
    variables = {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8"}

    def qnav(*arguments):
        command = [*HEEDING_PERMISSIONS, environment / "bin" / "qnav", *arguments]
        done = subprocess.run(command, cwd=desk, env=variables, capture_output=True, text=True)
        assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
        return done.stdout

    def compiled():
        return {path: path.stat().st_mtime_ns for path in home.rglob("*.nbc")}

    def train_and_evaluate():
        qnav("train", "no_obstacle", "--effort", "0.01", "--out", "à moi")
        return json.loads(qnav("evaluate", "à moi/qlearning_qtable.npy", "--json"))

    assert train_and_evaluate()["success_rate"] == 1
    first = compiled()
    train_and_evaluate()
    assert first and compiled() == first

    assert json.loads(qnav("go", "kit_room", "--robot", "kit", "--to", "goal", "--json"))["reached"] == 1
    qnav("world", "kit_room", "--robot", "kit", "--out", "projet")
    qnav("flash", "--copy-to", "projet/firmware")
    for name in "worlds/kit_room.wbt", "controllers/qnav_robot/rover.py", "firmware/qnav_robot/motors.cpp":
        assert (desk / "projet" / name).read_text() == (ROOT / name).read_text()

    scene, rig = new_room()
    rig.write(desk / "rig.json")
    write_picture(desk / "vue é.jpg", scene.picture(POSE))
    qnav("track", "vue é.jpg")
    (row,) = csv.DictReader((desk / "poses.csv").read_text().splitlines())
    assert [float(row[key]) for key in ("x", "y", "heading")] == pytest.approx(POSE, abs=0.01)

    summary = json.loads(qnav("deploy", "obstacle12", "--virtual", "--trials", "1", "--no-view", "--json"))
    assert summary["success_rate"] == 1
    assert not list(desk.rglob(".*"))
