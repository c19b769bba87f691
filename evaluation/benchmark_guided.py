"""Scores the general table and the follower on arenas that the table has never seen."""

import math
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from joblib import Parallel, delayed

from qnav import QnavError
from qnav.analysis.trials import MetricTotals
from qnav.api import import_map
from qnav.runs.policies import load_policy
from qnav.runs.schedule import TrialSchedule
from qnav.runs.trials import Evaluation
from qnav.task.arena import MAX_STEPS, Arena
from qnav.task.generate import random_maze, random_room
from qnav.task.metrics import Rows
from qnav.task.robot import Head, Robot
from qnav.task.task import Task

FIRST_ARENA = 1_000  # the planner and the recipe were tuned on other seeds
POLICIES = "general", "follower"
MOUSE = Robot(name="mouse", radius=0.04, step=0.025, head=Head(offset=0.02))
BARN_TASK: dict[str, Any] = {"start": (-2.25, 3), "goal": (-2.25, 13), "goal_radius": 1.0}
ANY_TO_ANY: dict[str, Any] = {"start": "anywhere", "goal": "random"}


def generated(number: int) -> Arena:
    return (random_maze if number % 2 else random_room)(FIRST_ARENA + number)


def imported(path: Path, robot: Robot, **options: Any) -> Arena | None:
    """None if the goal cannot be reached, as in a few of the contest files."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            return import_map(path, Path(folder, "map.toml"), robot=robot, **options)
        except QnavError as error:
            print(f"Left out {path.name}: {error}")
            return None


def misplaced(arena: Arena, metres: float) -> Arena:
    """Each wall is moved by that much, in a random direction."""
    rng, walls = np.random.default_rng(0), []
    for wall in arena.walls:
        angle = rng.uniform(0, math.tau)
        key = "center" if wall.center else "points"
        moved = np.add(getattr(wall, key), (metres * math.cos(angle), metres * math.sin(angle)))
        walls.append(wall.model_dump() | {key: moved.tolist()})
    return Arena.parse(arena.model_dump() | {"walls": walls}, "The true room")


def drive(
    make: Callable[[], Arena | None], robot: Robot, trials: int, off: float, options: Any
) -> list[Rows]:
    """Each policy's trials. They go side by side, so that each goal is planned once."""
    if not (arena := make()):
        return []
    schedule, actual = TrialSchedule(Task(arena, robot), **options), Task(misplaced(arena, off), robot)
    runs = [Evaluation(load_policy(it, None, robot)[0], schedule, trials, 1, actual) for it in POLICIES]
    batches = zip(*(run.in_batches() for run in runs), strict=True)
    return [np.concatenate([it.rows for it in column]) for column in zip(*batches, strict=True)]


def print_row(
    title: str,
    arenas: Sequence[Callable[[], Arena | None]],
    robot: Robot,
    trials: int,
    off: float = 0.0,
    **options: Any,
) -> None:
    load_policy("general", None, robot)  # trains it once, if need be
    results = [
        it for it in Parallel(-1)(delayed(drive)(make, robot, trials, off, options) for make in arenas) if it
    ]
    cells = []
    for column in zip(*results, strict=True):
        (totals := MetricTotals(MAX_STEPS)).add(np.concatenate(column))
        found, failures = totals.metrics(), totals.trials - totals.counts["success"]
        cells += [
            f"{100 * found['success_rate']:.{4 if 0 < failures < 5 else 3}f} ({failures})",
            f"{100 * found['path_efficiency']:.1f}",
        ]
    print(f"| {title} | {len(results)} x {trials:,} | {' | '.join(cells)} |", flush=True)


def main(
    arenas: Annotated[int, typer.Option(help="Generated mazes and rooms.")] = 200,
    barn: Annotated[Path | None, typer.Option(help="A folder of BARN's worlds as ROS maps.")] = None,
    mazes: Annotated[Path | None, typer.Option(help="A folder of 16 x 16 micromouse mazes.")] = None,
    turtlebot3: Annotated[Path | None, typer.Option(help="Its map.yaml.")] = None,
) -> None:
    """The numbers in brackets count the failures."""
    print(
        "| Arenas | Trials | `general` % | Efficiency % | `follower` % | Efficiency % |\n" + "|---" * 6 + "|"
    )
    if unseen := [partial(generated, number) for number in range(arenas)]:
        print_row("Generated", unseen, Robot(), 500, **ANY_TO_ANY)
        print_row("Generated, `rough`", unseen, Robot(), 500, conditions="rough", **ANY_TO_ANY)
        print_row("Generated, walls 10 mm off the map", unseen, Robot(), 500, 0.01, **ANY_TO_ANY)
    for step in (0.10, 0.18) if barn else ():
        assert barn
        jackal = Robot(name="jackal", radius=0.267, step=step)
        worlds = [partial(imported, path, jackal, **BARN_TASK) for path in sorted(barn.glob("*.yaml"))]
        print_row(f"BARN, steps of {step:.2f} m", worlds, jackal, 10_000)
    if mazes:
        contests = [partial(imported, path, MOUSE) for path in sorted(mazes.glob("*.txt"))]
        print_row("Micromouse contests", contests, MOUSE, 200)
    if turtlebot3:
        print_row("turtlebot3", [partial(imported, turtlebot3, Robot())], Robot(), 20_000, **ANY_TO_ANY)


if __name__ == "__main__":
    typer.run(main)
