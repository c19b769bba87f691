"""The safety filter, the next best action and replanning, on the built-in simulator."""

import math

import numpy as np
import pytest
import shapely
from scenes import arena_with, exact_scenario

from qnav.hardware.safety_filter import refused_by
from qnav.hardware.sonar_layer import SonarLayer
from qnav.hardware.supervisor import NO_ROUTE, Supervisor
from qnav.learn.agent import QLearningAgent
from qnav.learn.follower import follower_table
from qnav.planning.grid_planner import GridPlanner
from qnav.planning.obstacle_map import Obstacle, ObstacleMap
from qnav.runs.refusals import refusal_totals
from qnav.sim.simulator import BuiltinBackend
from qnav.task.arena import Goal
from qnav.task.pose import Pose
from qnav.task.robot import Robot
from qnav.task.rules import BACK, FORWARD, LEFT, NO_ACTION, STOPPED, SUCCESS
from qnav.task.task import Task
from qnav.task.trial import Trial

ROBOT, MARGIN, SILENT = Robot(), 0.02, (math.inf,) * 3
WALLED, OPEN = arena_with([(0.2, 0, 0.02, 0.2)]), arena_with([])
GOAL = Goal(center=(0.45, 0), radius=0.06)


def run(agent, arena, start, on_step=lambda *_: None, guided=False):
    obstacles = ObstacleMap(arena, ROBOT)
    supervisor, guidance = Supervisor(agent, obstacles, MARGIN), GridPlanner(arena, ROBOT).plan(GOAL)
    trial = Trial(exact_scenario(*start), GOAL.center, GOAL.radius, 150, guidance if guided else None)
    backend = BuiltinBackend(Task(arena, ROBOT))
    return supervisor.run(trial, backend, None, lambda step, _: on_step(step, obstacles)), supervisor.refusals


def preferring(*values):
    agent = QLearningAgent()
    agent.q_table = np.tile(values, (648, 1))
    return agent


@pytest.mark.parametrize(
    ("pose", "metres", "cause"),
    [
        (Pose(0.05, 0, 0), 0.0475, None),  # it ends 22.5 mm from the wall
        (Pose(0.055, 0, 0), 0.0475, "wall 1"),
        (Pose(0.115, 0, 0), 0.0, "wall 1"),
        (Pose(0.115, 0, 0), -0.0475, None),
        (Pose(-0.47, 0, 0), -0.0475, "rim"),
        (Pose(-0.3, 0.28, math.pi / 2), 0.0475, "camera"),
        (Pose(0.2, 0, 0), -0.0475, "wall 1"),  # from inside it
    ],
)
def test_the_filter_names_what_refuses_a_move(pose, metres, cause):
    obstacles = ObstacleMap(WALLED, ROBOT)
    obstacles.update([Obstacle(shapely.box(-0.35, 0.4, -0.25, 0.45), "camera")], ())
    assert refused_by(obstacles, pose, metres, MARGIN) == cause


def test_a_refused_move_gives_way_to_the_next_best_and_the_trace_has_what_was_done():
    record, refusals = run(preferring(3, 0, 2, 1), WALLED, (0, 0, 0))
    first = refusals[0]
    assert (first.step, first.asked, first.refused_by, first.instead) == (2, FORWARD, "wall 1", LEFT)
    assert record.trace["action"][:3].tolist() == [FORWARD, FORWARD, LEFT]
    assert not any(seen.collided for seen in record.observations)


def test_a_substitute_that_leads_back_to_the_same_pose_is_not_taken_twice():
    _, refusals = run(preferring(3, 2, 1, 0), WALLED, (0, 0, 0))
    assert [it.instead for it in refusals[:2]] == [BACK, LEFT]


def test_it_is_stopped_only_when_no_move_is_safe():
    def shut_in(step, obstacles):
        ring = shapely.Point(0, 0).buffer(0.2) - shapely.Point(0, 0).buffer(0.075)
        obstacles.update([Obstacle(ring, "sonar")], ())

    record, refusals = run(preferring(0, 0, 1, 0), OPEN, (0, 0, 0), shut_in)
    assert record.route().outcome == STOPPED and (refusals[-1].refused_by, refusals[-1].instead) == (
        "sonar",
        NO_ACTION,
    )


@pytest.mark.parametrize(("half_length", "outcome"), [(0.15, SUCCESS), (0.6, STOPPED)])
def test_a_guided_policy_plans_round_what_appears(half_length, outcome):
    box = shapely.box(0.0, -half_length, 0.1, half_length)

    def appear(step, obstacles):
        if step.number == 3:
            obstacles.update([Obstacle(box, "camera")], ())

    record, refusals = run(
        QLearningAgent.from_table(follower_table(ROBOT)), OPEN, (-0.45, 0, 0), appear, True
    )
    assert record.route().outcome == outcome
    assert shapely.LineString(record.route().points).distance(box) > ROBOT.radius + MARGIN
    assert [it.refused_by for it in refusals] == [NO_ROUTE] * (outcome == STOPPED)


def test_a_success_that_needed_the_filter_is_not_credited_to_the_policy():
    _, refusals = run(preferring(3, 0, 2, 1), WALLED, (0, 0, 0))
    totals = refusal_totals([(refusals[:1], True), ([], True), ([], False)])
    assert totals == {"refusals": 1, "refused_by": {"wall 1": 1}, "unaided_successes": 1}


@pytest.mark.parametrize(("doubt", "is_new"), [(0.005, True), (0.03, False)])
def test_an_early_echo_is_the_walls_if_the_measured_errors_allow_that(doubt, is_new):
    layer = SonarLayer(ObstacleMap(WALLED, ROBOT), doubt)  # the wall is 0.15 m from the head
    assert math.isfinite(layer.unexplained(Pose(0, 0, 0), (0.105, math.inf, math.nan))[0]) == is_new


@pytest.mark.parametrize(("heading", "scans"), [(0.0, 2), (0.6, 99)])
def test_silence_clears_an_echo_quickly_only_where_it_was_heard(heading, scans):
    layer, echo = SonarLayer(ObstacleMap(OPEN, ROBOT), MARGIN), (0.15, math.inf, math.inf)
    layer.add_scan(Pose(0, 0, 0), echo, echo)
    for _ in range(scans):
        assert layer.obstacles
        layer.add_scan(Pose(0, 0, heading), SILENT, SILENT)
    assert not layer.obstacles


def test_in_a_narrow_door_it_turns_the_way_that_brings_it_into_line():
    door = arena_with(
        [(0.1, y, 0.1, 0.5) for y in (-0.35, 0.35)]
    )  # 10 mm to spare on each side of the margin
    follower = QLearningAgent.from_table(follower_table(ROBOT))
    runs = [run(follower, door, (-0.2, 0.03, heading), guided=True) for heading in np.linspace(-3, 3, 40)]
    assert {record.route().outcome for record, _ in runs} == {SUCCESS}
    assert sum(len(refusals) > 1 for _, refusals in runs) > 5
