"""The package as a whole: its layers, its compiled cache and its documented examples."""

import ast
import collections
import graphlib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from qnav.cli.main import app

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "qnav"
MAY_IMPORT = {  # besides `common`, and itself
    "task": set(),
    "planning": {"task"},
    "sim": {"task"},
    "learn": {"task", "planning", "sim"},
    "dqn": {"task", "sim", "learn"},
    "analysis": {"task", "learn", "dqn"},
    "webots": {"task"},
    "maps": {"task", "webots"},
    "vision": {"task"},
    "hardware": {"task", "planning", "learn", "maps", "vision"},
    "virtual": {"task", "vision", "hardware"},
    "reports": {"task", "planning", "sim", "learn", "analysis", "vision", "hardware"},
    "classics": {"task", "sim", "learn", "reports"},
    "envs": {"task", "sim", "reports", "classics"},
    "api": {"task", "learn", "dqn", "runs"},
    "navigator": {"task", "planning", "learn", "runs"},
    "__init__": {"learn", "navigator"},
    "__main__": {"cli"},
}
MAY_IMPORT["runs"] = MAY_IMPORT.keys() - {"envs", "api", "navigator", "__init__", "__main__"}
MAY_IMPORT["cli"] = {
    "task",
    "learn",
    "webots",
    "vision",
    "hardware",
    "virtual",
    "reports",
    "runs",
}


def python(code, folder):
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def imports_by_module():
    graph = {}
    for path in PACKAGE.rglob("*.py"):
        named = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                assert not node.level, path
                named |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
            elif isinstance(node, ast.Import):
                named |= {alias.name for alias in node.names}
        graph[".".join(("qnav", *path.relative_to(PACKAGE).with_suffix("").parts))] = named
    return {module: named & graph.keys() for module, named in graph.items()}


def test_imports_run_one_way():
    graph = imports_by_module()
    graphlib.TopologicalSorter(graph).prepare()  # raises at a cycle
    used = collections.defaultdict(set)
    for module, named in graph.items():
        layer = module.split(".")[1]
        used[layer] |= {name.split(".")[1] for name in named} - {"common", layer}
    assert used == MAY_IMPORT | {"common": set()}
    graphlib.TopologicalSorter(used).prepare()


def public_definitions():
    for path in PACKAGE.rglob("*.py"):
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ClassDef | ast.FunctionDef) and not node.name.startswith("_"):
                yield node


def test_no_two_classes_share_a_name():
    names = collections.Counter(node.name for node in public_definitions() if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_public_classes_and_functions_have_docstrings():
    assert [node.name for node in public_definitions() if not ast.get_docstring(node)] == []


def test_help_waits_for_no_heavy_library(tmp_path):
    loaded = python("import sys, qnav.cli.main; print(*sys.modules)", tmp_path).split()
    assert not {"cv2", "numpy", "gymnasium", "shapely", "pydantic"} & set(loaded)


def test_the_environment_is_found_whichever_is_imported_first(tmp_path):
    looking = "import importlib.util as it, qnav; it.find_spec('gymnasium'); import gymnasium"
    for imports in "import gymnasium", "import qnav, gymnasium", looking:
        code = f"{imports}; print(gymnasium.make('qnav:qnav/Navigate-v0').action_space)"
        assert python(code, tmp_path) == "Discrete(4)\n"


def test_compiled_code_is_cached_until_a_rule_that_it_inlines_changes(tmp_path):
    code = (
        "from qnav.task.trial import Pose, goal_readings as f; "
        "print(round(f(None, Pose(0., 0., 0.), (1., 1.))[1], 3), len(f.stats.cache_hits))"
    )
    copy = shutil.copytree(PACKAGE, tmp_path / "qnav", ignore=shutil.ignore_patterns("__pycache__"))
    assert [python(code, tmp_path) for _ in range(2)] == ["0.785 0\n", "0.785 1\n"]
    angles = copy / "task" / "angles.py"
    angles.write_text(angles.read_text().replace("copysign(angle, y)", "copysign(angle, -y)"))
    assert python(code, tmp_path) == "-0.785 0\n"


def test_the_python_examples_in_the_docs_run(tmp_path):
    pages = "".join(page.read_text() for page in sorted((ROOT / "docs").glob("*.md")))
    examples = re.findall(r"```python\n(.*?)```", pages, re.DOTALL)
    assert len(examples) >= 3
    for example in examples:
        assert python(example, tmp_path).strip()


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda it: it.name
)
def test_a_page_names_only_commands_options_and_files_that_exist(page):
    text = page.read_text()
    for line in re.findall(r"(?m)^qnav (.*)", "".join(re.findall(r"(?s)```sh(.*?)```", text))) + re.findall(
        r"`qnav ([^`]*)`", text
    ):
        command, words = typer.main.get_command(app), shlex.split(line, comments=True)
        while words and hasattr(command, "commands") and not words[0].startswith("--"):
            command = command.commands[words.pop(0)]
        known = {name for it in command.params for name in (*it.opts, *it.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known | {"--help"}, line
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings]
