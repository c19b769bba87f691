"""Times each command and the Python API as whole processes: cold, warm, and at ten times the size."""

import contextlib
import os
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Annotated

import typer
from processes import run_python, run_qnav

WALLS = "obstacle12", "120-walls.toml"
EMPTY_PROGRAM = "import typer; typer.run(lambda: None)"

# A command, and what stands for its {} at the usual size and at ten times that.
COMMANDS: list[tuple[str, tuple[object, ...]]] = [
    ("draw {}", WALLS),
    ("train {}", WALLS),
    ("train obstacle12 --recipe plain --episodes {}", (40_000, 400_000)),
    ("evaluate obstacle12 --arena {}", WALLS),
    ("evaluate obstacle12 --trials {}", (100_000, 1_000_000)),
    ("compare obstacle12 --rows sarsa --seeds {}", (5, 50)),
    ("world {} --out project", WALLS),
    ("calibrate print --arena {}", WALLS),
    ("calibrate camera {}-views", (14, 140)),
    ("calibrate arena {}-frames", (300, 3_000)),
    ("track {}-frames", (300, 3_000)),
    ("calibrate motors --virtual", ()),
    ("deploy obstacle12 --virtual --no-view --trials {}", (3, 30)),
    ("classic gridworld --episodes {}", (500, 5_000)),
    ("classic lander --steps {}", (30_000_000, 300_000_000)),
    ("doctor", ()),
]
PROGRAMS = {
    "QLearningAgent: {} decisions": (
        "from qnav import QLearningAgent\n"
        "agent = QLearningAgent().load('obstacle12')\n"
        "for _ in range({}): agent.act(agent.discretize([0.9, 0.3, 0.5, 0.2, 0.4]), deterministic=True)",
        (100_000, 1_000_000),
    ),
    "Navigate-v0: {} steps": (
        "import gymnasium\n"
        "env = gymnasium.make('qnav:qnav/Navigate-v0'); env.reset(seed=0)\n"
        "for step in range({}): any(env.step(step % 3)[2:4]) and env.reset()",
        (10_000, 100_000),
    ),
    "api.train: {} plain episodes": (
        "from qnav.api import train; train('obstacle12', 'api', recipe='plain', episodes={})",
        (40_000, 400_000),
    ),
    "api.evaluate: {} trials": (
        "from qnav.api import evaluate; evaluate('obstacle12', 'api', trials={})",
        (100_000, 1_000_000),
    ),
}


def make_inputs() -> None:
    """Run this in another process, since a child's peak memory counts from that of its parent."""
    import tomlkit

    from qnav.task.arena import load_arena
    from qnav.task.generate import random_arena
    from qnav.virtual.scene import Scene
    from qnav.vision.recording import write_picture

    large = random_arena(1_000, walls=120, side=3.8)
    Path(WALLS[1]).write_text(tomlkit.dumps(large.model_dump(mode="json", exclude_none=True)))
    scene = Scene(load_arena("obstacle12"), 0.07, 0)
    drive = [scene.picture((-0.45 + 0.01 * min(n, 20 - n), -0.3, 0.0)) for n in range(20)]
    views = list(scene.board_views())
    for kind, pictures, counts in ("views", views, (14, 140)), ("frames", drive, (300, 3_000)):
        for number, picture in enumerate(pictures):
            write_picture(Path(f"{kind}-{number}.jpg"), picture)
        for count in counts:
            (folder := Path(f"{count}-{kind}")).mkdir()
            for number in range(count):
                (folder / f"{number}.jpg").hardlink_to(f"{kind}-{number % len(pictures)}.jpg")


def print_row(label: str, runs: list[list[str]]) -> None:
    """The usual size with no compiled code and again, and then the larger one."""
    cache = Path(tempfile.mkdtemp(dir=Path.cwd()))
    os.environ["NUMBA_CACHE_DIR"] = str(cache)
    cold = run_python(*runs[0])
    compiled = set(cache.rglob("*.nbc"))
    warm = [run_python(*run) for run in runs]
    if again := {path.name for path in set(cache.rglob("*.nbc")) - compiled}:
        raise SystemExit(f"{label} compiled on a later run: {again}")
    cells = [f"{it.seconds:.1f} s, {it.megabytes:.0f} MB" for it in warm] + [""]
    print(f"| {label} | {cold.seconds:.1f} s | {cells[0]} | {cells[1]} |", flush=True)


def main(only: Annotated[str, typer.Option(help="Just the rows with this text in them.")] = "") -> None:
    pairs = [(run_qnav("--help"), run_python("-c", EMPTY_PROGRAM, "--help")) for _ in range(11)]
    ours, empty = (statistics.median(it.seconds for it in column) for column in zip(*pairs, strict=True))
    print(f"qnav --help: {ours:.3f} s, {ours / empty:.2f} times an empty typer program's\n")
    rows = [
        (text, sizes, [["-m", "qnav", *text.format(size).split()] for size in sizes or [""]])
        for text, sizes in COMMANDS
    ]
    rows += [
        (text, sizes, [["-c", code.format(n)] for n in sizes]) for text, (code, sizes) in PROGRAMS.items()
    ]
    print("| What | Cold | Warm | Ten times the size |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        with ProcessPoolExecutor(1) as apart:
            apart.submit(make_inputs).result()
        run_qnav("calibrate", "camera", "14-views")
        run_qnav("calibrate", "arena", "300-frames")
        for text, sizes, runs in rows:
            if only in text:
                print_row(f"`{text.format(sizes[0]) if sizes else text}`", runs)


if __name__ == "__main__":
    typer.run(main)
