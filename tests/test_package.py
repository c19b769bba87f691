"""The package as a whole: its layers, its compiled cache, its wheel and its documented examples."""

import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "qnav"
BASE = {"errors", "files", "jit", "shipped", "threads", "window"}
MAY_IMPORT = {
    "task": {"task"},
    "sim": {"task", "sim"},
    "learn": {"task", "sim", "learn"},
    "evaluate": {"task", "evaluate"},
    "webots": {"task", "webots"},
    "classics": {"task", "learn", "classics"},
    "dqn": {"task", "sim", "learn", "dqn"},
    "compare": {"task", "learn", "dqn", "evaluate", "evaluation", "compare"},
    "link": {"link"},
    "vision": {"task", "vision"},
    "robot": {"task", "link", "vision", "robot"},
    "virtual": {"task", "link", "vision", "virtual"},
}


def python(code, folder, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_run_one_way(layer):
    nodes = [
        node for path in (PACKAGE / layer).glob("*.py") for node in ast.walk(ast.parse(path.read_text()))
    ]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    imported = {module.split(".")[1] for module in modules if module.startswith("qnav.")}
    assert imported and imported <= BASE | MAY_IMPORT[layer]


def test_help_waits_for_no_heavy_library(tmp_path):
    loaded = python("import sys, qnav.cli.main; print(*sys.modules)", tmp_path).split()
    assert not {"cv2", "numba", "matplotlib", "scipy", "shapely", "pydantic"} & set(loaded)


def test_the_environment_is_found_whichever_is_imported_first(tmp_path):
    for imports in "import gymnasium", "import qnav, gymnasium":
        code = f"{imports}; print(gymnasium.make('qnav:qnav/Navigate-v0').action_space)"
        assert python(code, tmp_path) == "Discrete(4)\n"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder, ROOT], check=True
    )
    return folder


def test_the_wheel_works_outside_the_checkout(installed, tmp_path):
    arguments = ["evaluate", "kit_room", "--robot", "kit", "--arena", "kit_room", "--json"]
    code = f"import qnav.cli.main as cli; print(cli.__file__); cli.main({arguments})"
    location, summary = python(code, tmp_path, PYTHONPATH=str(installed)).split("\n", 1)
    assert location.startswith(str(installed)) and json.loads(summary)["success_rate"] > 0.9


def test_the_wheel_carries_the_controller(installed, tmp_path):
    python(
        "from qnav.cli.main import main; main(['world', 'obstacle12', '--out', 'p'])",
        tmp_path,
        PYTHONPATH=str(installed),
    )
    controller = Path("controllers", "qnav_robot", "rover.py")
    assert (tmp_path / "p" / controller).read_text() == (ROOT / controller).read_text()


def test_the_wheel_carries_the_firmware(installed, tmp_path):
    python(
        "from qnav.cli.main import main; main(['flash', '--copy-to', 'f'])",
        tmp_path,
        PYTHONPATH=str(installed),
    )
    sketch = ROOT / "firmware" / "qnav_robot"
    assert {it.name for it in (tmp_path / "f" / sketch.name).iterdir()} == {
        it.name for it in sketch.iterdir()
    }


def test_compiled_code_is_cached_until_a_rule_that_it_inlines_changes(installed, tmp_path):
    code = (
        "from qnav.task.body import Pose, goal_readings as f; "
        "print(round(f(Pose(0., 0., 0.), 1., 1.)[1], 3), len(f.stats.cache_hits))"
    )
    environment = {"PYTHONPATH": str(installed), "NUMBA_CACHE_DIR": str(tmp_path)}
    assert [python(code, tmp_path, **environment) for _ in range(2)] == ["0.785 0\n", "0.785 1\n"]
    angles = installed / "qnav" / "task" / "angles.py"
    original = angles.read_text()
    try:
        angles.write_text(original.replace("copysign(angle, y)", "copysign(angle, -y)"))
        assert python(code, tmp_path, **environment) == "-0.785 0\n"
    finally:
        angles.write_text(original)


def test_the_python_examples_in_the_docs_run(tmp_path):
    pages = "".join(page.read_text() for page in sorted((ROOT / "docs").glob("*.md")))
    examples = re.findall(r"```python\n(.*?)```", pages, re.DOTALL)
    assert len(examples) >= 3
    for example in examples:
        assert python(example, tmp_path).strip()
