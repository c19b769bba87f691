"""Times qnav beside its peers in one run. Needs the `bench` extra, and Linux or macOS."""

import contextlib
import io
import json
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
from processes import run_qnav

from qnav import QLearningAgent
from qnav.learn.table import Table
from qnav.sim.simulator import build_model, greedy_policy, play_trials
from qnav.task.generate import random_arena
from qnav.task.rules import BACK, FORWARD, LEFT, RIGHT
from qnav.task.state import RANGE_EDGES
from qnav.task.task import Task

ACTION_SECONDS = 0.48


def irsim_rate(task: Task, folder: Path, steps: int = 4_000) -> float:
    """Steps per CPU second: headless, three beams, one step per random action. Resets are not counted."""
    with contextlib.redirect_stdout(io.StringIO()):
        import irsim

    arena, robot = task.arena, task.robot
    left, bottom, right, top = arena.boundary.bounds
    rim = {
        "name": "linestring",
        "vertices": [[left, bottom], [right, bottom], [right, top], [left, top], [left, bottom]],
    }
    walls = [
        {
            "shape": {"name": "rectangle", "length": wall.size[0], "width": wall.size[1]},
            "state": [*wall.middle, 0],
        }
        for wall in arena.walls
        if wall.size
    ]
    beams = {"name": "lidar2d", "number": 3, "angle_range": 2 * robot.head.look, "range_max": 2}
    scene = {
        "model": {
            "width": right - left,
            "height": top - bottom,
            "offset": [left, bottom],
            "step_time": ACTION_SECONDS,
        },
        "robot": {
            "kinematics": {"name": "diff"},
            "shape": {"name": "circle", "radius": robot.radius},
            "state": [*arena.start.center, 0],
            "goal": [*arena.goal.center, 0],
            "vel_min": [-2, -2],
            "vel_max": [2, 2],
            "sensors": [{**beams, "offset": [robot.head.offset, 0, 0]}],
        },
        "obstacle": [*walls, {"shape": rim, "state": [0, 0, 0]}],
    }
    (folder / "scene.yaml").write_text(json.dumps(scene))  # JSON is YAML too
    env = irsim.make(str(folder / "scene.yaml"), display=False, disable_all_plot=True, log_level="ERROR")
    moves = {FORWARD: (robot.step, 0), BACK: (-robot.step, 0), LEFT: (0, robot.turn), RIGHT: (0, -robot.turn)}
    spent = 0.0
    for action in np.random.default_rng(0).integers(4, size=steps).tolist():
        speeds = np.reshape(moves[action], (2, 1)) / ACTION_SECONDS
        started = time.process_time()
        env.step(speeds)
        env.get_lidar_scan()
        spent += time.process_time() - started
        if env.done():
            env.reset()
    return steps / spent


def time_training(folder: Path) -> None:
    task = Task.load("obstacle12")
    run_qnav("train", "obstacle12", "--effort", 0.001, "--episodes", 10, "--out", folder / "warm")  # compiles
    peer = irsim_rate(task, folder)
    one = run_qnav("train", "obstacle12", "--jobs", 1, "--out", folder / "one")
    peer = max(peer, irsim_rate(task, folder))
    two = run_qnav("train", "obstacle12", "--jobs", 2, "--out", folder / "two")
    steps = Table.load(folder / "one" / "qlearning_qtable.npy").origin["steps"]
    rate = steps / one.cpu_seconds
    print(f"ir-sim: {peer:,.0f} steps per CPU second (the better of two runs)")
    print(
        f"qnav train --jobs 1: {steps:,} steps in {one.cpu_seconds:.1f} CPU s, "
        f"{rate:,.0f} a second, {rate / peer:,.0f} times ir-sim"
    )
    print(
        f"qnav train --jobs 2: {two.seconds:.1f} s, {one.seconds / two.seconds:.2f} times as fast, "
        f"{two.megabytes:.0f} MB"
    )


def time_decision() -> None:
    agent = QLearningAgent().load("obstacle12")
    edges, table = [np.array(each) for _, each in agent.bins], agent.q_table.reshape(3, 8, 3, 3, 3, 4)
    samples = np.random.default_rng(0).uniform([0, -3, 0, 0, 0], [1.5, 3, 0.4, 0.4, 0.4], (2_000, 5)).tolist()
    first, second, third, fourth, fifth = edges

    def ours() -> None:
        for readings in samples:
            agent.act(agent.discretize(readings), deterministic=True)

    def with_numpy() -> None:
        for a, b, c, d, e in samples:
            table[
                np.digitize(a, first),
                np.digitize(b, second),
                np.digitize(c, third),
                np.digitize(d, fourth),
                np.digitize(e, fifth),
            ].argmax()

    mine, peer = (min(timeit.repeat(way, number=1, repeat=25)) / len(samples) for way in (ours, with_numpy))
    print(
        f"One decision: {mine * 1e6:.2f} us, {peer / mine:.1f} times as fast as numpy's {peer * 1e6:.1f} us"
    )


def time_many_walls() -> None:
    table = Table.load("obstacle12")
    policy = greedy_policy(table.values, table.bins.edges(), table.keep_turning)
    for task in Task.load("obstacle12"), Task.load(random_arena(0, walls=1_000, side=11.0)):
        model = build_model(task, policy.edges[RANGE_EDGES].max())
        distribution, keys = (
            task.trials({"anywhere": 1}, {"nominal": 1}),
            np.arange(45_000_000 // task.max_steps),
        )
        play_trials(model, policy, distribution, keys[:1])
        started = time.process_time()
        steps = play_trials(model, policy, distribution, keys)["steps"].sum()
        nanoseconds = (time.process_time() - started) / steps * 1e9
        print(f"A step among {len(task.arena.walls):,} walls: {nanoseconds:.0f} ns")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        time_training(Path(scratch))
    time_decision()
    time_many_walls()
