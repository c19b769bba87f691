"""Times the planner, `Navigator.act`, and the exact shortest paths."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import shapely

from qnav.navigator import Navigator
from qnav.planning.shortest_paths import ShortestPaths
from qnav.task.arena import Arena, load_arena
from qnav.task.free_space import free_space
from qnav.task.task import Task


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The median CPU time, after one run that may compile."""
    times = []
    for _ in range(repeats + 1):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return statistics.median(times[1:])


def tiled(arena: Arena, columns: int, rows: int) -> Arena:
    """Copies of its walls side by side, with the first copy's start and the last one's goal."""
    shifts = (np.mgrid[:columns, :rows].reshape(2, -1).T - ((columns - 1) / 2, (rows - 1) / 2)) * arena.size
    keys = arena.model_dump(exclude_none=True)
    keys["walls"] = [
        wall | {"center": (wall["center"] + it).tolist()} for it in shifts for wall in keys["walls"]
    ]
    for part, shift in ("start", shifts[0]), ("goal", shifts[-1]):
        keys[part]["center"] = (keys[part]["center"] + shift).tolist()
    return Arena.parse(keys | {"size": np.multiply(arena.size, (columns, rows)).tolist()}, "The tiled arena")


def scattered(walls: int, side: float) -> Arena:
    """Short walls at random, but for the corners of the start and the goal."""
    rng, corner = np.random.default_rng(0), side / 2 - 0.3
    centres = rng.uniform(-corner, corner, (2 * walls, 2))
    centres = centres[np.abs(centres.sum(axis=1)) < 2 * corner - 1][:walls]
    boxes = [{"center": it, "size": rng.permutation([0.02, 0.15]).tolist()} for it in centres.tolist()]
    start, goal = {"center": [-corner] * 2, "size": [0.1, 0.1]}, {"center": [corner] * 2, "radius": 0.1}
    return Arena.parse({"name": "many", "size": [side] * 2, "walls": boxes, "start": start, "goal": goal}, "")


def paths_and_route(task: Task) -> None:
    """What `qnav draw` needs."""
    ShortestPaths(task).route(task.arena.start.center)


def new_goal(navigator: Navigator) -> tuple[float, float]:
    """The time to plan for a random goal, and the area of the open floor."""
    floor = free_space(navigator.arena, navigator.robot.radius)
    points = np.random.default_rng(0).uniform(-0.5, 0.5, (2_000, 2)) * navigator.arena.size
    goals = iter(points[shapely.contains_xy(floor, *points.T)].tolist())
    return seconds(lambda: navigator.go_to(next(goals)), 300), floor.area


def main() -> None:
    for robot in "kit", "benchmark":
        for arena in load_arena("kit_room"), tiled(load_arena("kit_room"), 2, 5):
            each, area = new_goal(Navigator(arena, robot))
            print(f"A new goal for {robot} on {area:.1f} m2 of open floor: {1e3 * each:.2f} ms")

    navigator, poses = (
        Navigator("kit_room", "kit"),
        np.random.default_rng(0).uniform(-0.7, 0.7, (10_000, 3)).tolist(),
    )
    each = seconds(lambda: [navigator.act(pose, (0.5, 0.2, 0.4)) for pose in poses], 10) / len(poses)
    print(f"Navigator.act: {1e6 * each:.1f} us")

    for side in 16.0, 25.0:
        task = Task.load(scattered(2_000, side))
        print(f"Paths among 2,000 walls in {side:g} m: {seconds(partial(paths_and_route, task), 1):.2f} s")


if __name__ == "__main__":
    main()
