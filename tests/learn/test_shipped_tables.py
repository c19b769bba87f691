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
        reach = np.where((enter <= leave) & (leave > 0), enter, 2.0)
        axis_met = np.minimum(*ends)[np.arange(trials), reach.argmin(axis=1)].argmax(axis=1)
        off_square = np.arccos(np.abs(unit(angle)[np.arange(trials), axis_met]))
        return np.where(off_square <= echo_angle, reach.min(axis=1), 2.0)

    place = arena["start"]["center"] + rng.uniform(-0.5, 0.5, (trials, 2)) * arena["start"]["size"]
    heading = rng.uniform(-np.pi, np.pi, trials)
    step_gain, turn_gain, bias = rng.uniform([0.9, 0.9, -0.04], [1.1, 1.1, 0.04], (trials, 3)).T
    spread, echo_angle = (-0.26, 0, 0.26), np.pi
    if saved.get("ranges") == "sonar":
        spread, echo_angle = np.linspace(-0.28, 0.28, 5), rng.uniform(0.35, 0.7, trials)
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
            nearest = np.min([ray(head, heading + look + side) for side in spread], axis=0)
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
    assert list(shipped("arena")) == ["kit_room", "kit_small", "no_obstacle", "obstacle12", "obstacle_hard"]
    assert set(shipped("table")) == {*shipped("arena"), "kit_room_sonar", "obstacle12_sonar"}
    for name in shipped("table"):
        assert Table.load(name).arena == load_arena(name.removesuffix("_sonar"))
        assert Table.load(name).ranges == ("sonar" if name.endswith("_sonar") else "ideal")


@pytest.mark.parametrize(("name", "fits"), [("kit_small", True), ("kit_room", False)])
def test_a_webcam_under_a_low_ceiling_sees_the_small_room(name, fits):
    # 78 degrees along the diagonal of a 16:9 picture, from 2.3 m, at the markers' height of 0.10 m.
    view = 2 * (2.3 - 0.10) * np.tan(np.radians(78 / 2)) * np.array([16, 9]) / np.hypot(16, 9)
    # A marker's centre is 0.08 m outside the rim. It is six cells in 0.08 m, with a white cell on each side.
    span = np.array(load_arena(name).size) + 2 * 0.08 + 0.08 * 8 / 6
    assert (span <= 0.92 * view).all() == fits


@pytest.mark.parametrize("name", shipped("table"))
def test_success(name, tmp_path):
    summaries = {
        c: evaluate(name, tmp_path / c, trials=10_000, conditions=c) for c in ("nominal", "exact", "rough")
    }
    sonar = name.endswith("_sonar")
    for summary, least in zip(
        summaries.values(), (0.99, 0.99, 0.97) if sonar else (0.995, 0.99, 0.98), strict=True
    ):
        assert summary["success_rate"] >= least

    arrived, steps = plain_rough_trials(name, 1_500)
    assert arrived.mean() == pytest.approx(summaries["rough"]["success_rate"], abs=0.012 if sonar else 0.006)
    assert steps[arrived].mean() == pytest.approx(summaries["rough"]["mean_steps"], rel=0.02)
