"""The comparison's arithmetic: clearances, intervals, verdicts and the keys of runs."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import arena_with

from qnav.analysis.comparison import ArenaStatistics, Figures, RowStatistics, Run, difference_of, mean_of
from qnav.analysis.learners import chosen_rows
from qnav.analysis.trials import clearance_of
from qnav.reports.comparison import tables_for
from qnav.runs.compare.job import Job
from qnav.task.robot import Robot
from qnav.task.rules import COLLISION, SUCCESS
from qnav.task.runner import Route
from qnav.task.task import Task


def standing(name, **by_seed):
    usual = dict.fromkeys(Figures.model_fields, 1)
    seeds = [dict(zip(by_seed, values, strict=True)) for values in zip(*by_seed.values(), strict=True)]
    runs = [Run(figures=Figures(**usual | figures), curve=[], routes=[]) for figures in seeds]
    return RowStatistics(chosen_rows([name], None, 1)[0], runs)


def arena_of(*standings):
    return ArenaStatistics("arena", Task.load("no_obstacle"), list(standings))


def test_clearance_worked_by_hand():
    task = Task.load(arena_with([(0, 0, 0.4, 0.02)]))
    # From 0.29 m to 0.09 m off the wall, with a spin at the near end that must add no weight.
    approach = Route(SUCCESS, [(0, 0.3), *[(0, 0.1)] * 9])
    along_the_rim = Route(SUCCESS, [(-0.5, -0.3), (-0.5, 0.3)])
    crash = Route(COLLISION, [(0, 0.3), (0, 0.08)])
    assert clearance_of(task, [approach, crash]) == pytest.approx((0.12, 0.02))
    assert clearance_of(task, [approach, along_the_rim]) == pytest.approx((0.075, 0.025))
    assert clearance_of(task, [crash]) == (None, None)


def test_intervals_at_the_extremes():
    assert mean_of([0.5]) == (0.5, None, None)
    assert mean_of([0.25] * 5) == (0.25, 0.25, 0.25)
    assert mean_of([1, 3]) == (2, 1, 3)
    assert difference_of([5, 7], [1, 2]) == (4.5, 3, 6)


def test_intervals_from_five_seeds_mostly_cover_the_truth():
    samples = np.random.default_rng(0).normal(size=(400, 5)).tolist()
    covered = np.mean([low <= 0 <= high for _, low, high in map(mean_of, samples)])
    assert 0.89 < covered < 0.98  # plain percentiles cover 0.84


def test_verdicts_fall_either_way():
    low, high = [1, 2, 3, 2, 1], [7, 8, 9, 8, 7]
    qlearning = standing(
        "qlearning", path_efficiency=high, mean_steps=high, mean_clearance_m=low, least_clearance_m=low
    )
    sarsa = standing(
        "sarsa", path_efficiency=low, mean_steps=low, mean_clearance_m=high, least_clearance_m=[2, 1, 3, 3, 1]
    )
    verdicts = arena_of(qlearning, sarsa).verdicts
    assert [verdict.words for verdict in verdicts] == [
        "holds",
        "the reverse holds",
        "holds",
        "no clear difference",
    ]
    assert [verdict.difference.mean for verdict in verdicts] == pytest.approx([6, 6, -6, -0.2])


def test_no_verdict_rests_on_few_seeds_or_on_runs_that_mostly_fail():
    qlearning = standing("qlearning", path_efficiency=[9] * 5, success_rate=[1, 1, 1, 1, 0.1])
    sarsa = standing("sarsa", path_efficiency=[1] * 5)
    assert arena_of(qlearning, sarsa).verdicts[0].words == "needs 5 good seeds"
    assert arena_of(qlearning).verdicts == []


def test_a_row_with_a_seed_that_never_succeeds():
    row = standing("sarsa", success_rate=[0.9, 0, 0.6], mean_steps=[40, None, 50], path_efficiency=[None] * 3)
    flat = row.as_dict()
    assert (flat["success_rate"], flat["mean_steps"], flat["path_efficiency"]) == (0.5, 45, None)
    assert (flat["worst_seed"], flat["worst_success_rate"], row.middle_seed) == (1, 0, 2)


def test_one_failure_is_never_rounded_to_perfection():
    outcomes = tables_for(arena_of(standing("default", success_rate=[1, 1, 0.9999, 1, 1])), 10_000)[0]
    assert [cell.value for cell in outcomes.lines[0].cells[:3:2]] == ["99.99%", "99.99% (seed 2)"]


def test_a_run_is_named_after_all_that_decides_it():
    (row,) = chosen_rows(["default"], None, 1)
    job = Job(Task.load(arena_with()), row, 0, 100, "nominal", "zone")
    changes = [
        {"task": Task.load(arena_with([(0, 0, 0.1, 0.1)]))},
        {"task": Task.load(arena_with(), Robot(step=0.05))},
        {"row": chosen_rows(["default"], 100, 1)[0]},
        {"row": chosen_rows(["default"], None, 2)[0]},
        {"seed": 1},
        {"trials": 101},
        {"conditions": "rough"},
        {"start": "anywhere"},
        {},
    ]
    assert len({replace(job, **change).name for change in changes}) == len(changes)
    assert replace(job, task=Task.load(arena_with())).name == job.name
