"""The shipped tables, scored by qnav and by a plain simulator that shares no code with it."""

import json

import numpy as np
import pytest

from qnav.api import evaluate
from qnav.common.shipped import locate, shipped
from qnav.learn.table import Table
from qnav.task.arena import load_arena


def plain_rough_trials(name, trials):
    """Success and steps of each trial in `rough` conditions, from the saved files alone."""
    values = np.load(locate("table", name))
    saved = json.loads(locate("table", name).with_suffix(".json").read_text())
    arena, robot, rng = saved["arena"], saved["robot"], np.random.default_rng(0)
    half = np.array(arena["size"]) / 2
    boxes = [wall["center"] + wall["size"] for wall in arena["walls"]]
    boxes += [
        [x * (half[0] + 1), y * (half[1] + 1), 2 + 20 * abs(y), 2 + 20 * abs(x)]
        for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1))
    ]
    centres, halves = np.array(boxes)[:, :2], np.array(boxes)[:, 2:] / 2

    def unit(angle):
        return np.stack([np.cos(angle), np.sin(angle)], axis=-1)

    def ray(head, angle):
        ends = [(centres + side * halves - head[:, None]) / unit(angle)[:, None] for side in (-1, 1)]
        enter, leave = np.minimum(*ends).max(axis=2), np.maximum(*ends).min(axis=2)
        return np.where((enter <= leave) & (leave > 0), enter, 2.0).min(axis=1)

    place = arena["start"]["center"] + rng.uniform(-0.5, 0.5, (trials, 2)) * arena["start"]["size"]
    heading = rng.uniform(-np.pi, np.pi, trials)
    step_gain, turn_gain, bias = rng.uniform([0.9, 0.9, -0.04], [1.1, 1.1, 0.04], (trials, 3)).T
    action, steps = np.zeros(trials, int), np.zeros(trials, int)
    running, arrived = np.ones(trials, bool), np.zeros(trials, bool)
    for _ in range(max(150, round(150 * sum(arena["size"]) / 2.4 * 0.0475 / robot["step"]))):
        if not running.any():
            break
        to_goal, head = arena["goal"]["center"] - place, place + robot["head"]["offset"] * unit(heading)
        readings = [
            np.hypot(*to_goal.T),
            (np.arctan2(*to_goal.T[::-1]) - heading + np.pi) % (2 * np.pi) - np.pi,
        ]
        for look in 0, 1.1, -1.1:
            nearest = np.min([ray(head, heading + look + side) for side in (-0.26, 0, 0.26)], axis=0)
            readings.append(nearest + rng.normal(0, 0.005, trials))
        state = np.ravel_multi_index(
            list(map(np.digitize, readings, saved["bins"].values())), (3, 8, 3, 3, 3)
        )
        asked = values[state].argmax(axis=1)
        action = np.where(saved["keep_turning"] & (asked >= 2) & (action >= 2), action, asked)
        size, veer = rng.normal(1, 0.05, trials), (bias + rng.normal(0, 0.02, trials)) * (action < 2)
        drive = (np.take([1, -1, 0, 0], action) * robot["step"] * step_gain * size)[:, None] * unit(
            heading + veer / 2
        )
        for share in np.linspace(0.125, 1, 8):
            gaps = np.maximum(np.abs((place + share * drive)[:, None] - centres) - halves, 0)
            running &= np.hypot(*gaps.T).min(axis=0) > robot["radius"]
        place, heading = (
            place + drive,
            heading + veer + np.take([0, 0, 1, -1], action) * robot["turn"] * turn_gain * size,
        )
        steps += running
        arrived |= running & (np.hypot(*(arena["goal"]["center"] - place).T) <= arena["goal"]["radius"])
        running &= ~arrived
    return arrived, steps


def test_every_shipped_arena_has_its_table():
    assert (
        list(shipped("table"))
        == list(shipped("arena"))
        == ["kit_room", "no_obstacle", "obstacle12", "obstacle_hard"]
    )
    for name in shipped("table"):
        assert Table.load(name).arena == load_arena(name)


@pytest.mark.parametrize("name", shipped("table"))
def test_success(name, tmp_path):
    summaries = {
        c: evaluate(name, tmp_path / c, trials=10_000, conditions=c) for c in ("nominal", "exact", "rough")
    }
    for conditions, least in ("nominal", 0.995), ("exact", 0.99), ("rough", 0.98):
        assert summaries[conditions]["success_rate"] >= least

    arrived, steps = plain_rough_trials(name, 1_500)
    assert arrived.mean() == pytest.approx(summaries["rough"]["success_rate"], abs=0.006)
    assert steps[arrived].mean() == pytest.approx(summaries["rough"]["mean_steps"], rel=0.02)
