"""The planner's routes, the waypoints on them, and the goals that it refuses."""

import math

import numpy as np
import pytest
import shapely
from scenes import arena_with, free_poses, mixed_room, solid

from qnav import QnavError
from qnav.planning.grid_planner import GridPlanner
from qnav.planning.router import Router
from qnav.planning.shortest_paths import ShortestPaths
from qnav.task.arena import Goal
from qnav.task.generate import random_maze, random_room
from qnav.task.pose import Pose
from qnav.task.robot import Robot
from qnav.task.task import Task
from qnav.task.trial import goal_readings


def route(arena, start, robot=None):
    planner = GridPlanner(arena, robot or Robot())
    return planner.route(planner.plan(arena.goal), start)[0]


def test_in_the_open_the_readings_are_those_of_the_straight_line():
    arena = arena_with(goal={"center": [0.3, 0], "radius": 0.05})
    guidance = GridPlanner(arena, Robot()).plan(arena.goal)
    assert goal_readings(guidance, Pose(-0.3, 0.0, 0.5), (0.3, 0.0)) == pytest.approx((0.6, -0.5), abs=0.005)


def test_behind_a_wall_the_waypoint_leads_round_it():
    arena = arena_with([(0, -0.2, 0.02, 0.8)], goal={"center": [0.3, -0.4], "radius": 0.05})
    distance, heading = goal_readings(
        GridPlanner(arena, Robot()).plan(arena.goal), Pose(-0.2, -0.4, 0.0), (0.3, -0.4)
    )
    assert 1.5 < distance < 1.7 and 1.1 < heading < 1.6  # between two of the grid's 16 directions


@pytest.mark.parametrize("arena", [random_maze(3), random_room(4), mixed_room()], ids=lambda it: it.name)
def test_routes_keep_clear_and_are_nearly_shortest(arena):
    planner, paths = GridPlanner(arena, Robot()), ShortestPaths(Task.load(arena))
    guidance, walls = planner.plan(arena.goal), solid(arena)
    starts = [pose[:2] for pose in free_poses(np.random.default_rng(0), arena, 0.11, 40)]
    for start in (it for it in starts if math.dist(it, arena.goal.center) > 0.2):
        way = shapely.LineString(planner.route(guidance, start)[0])
        assert way.distance(walls) > 0.07 + 0.025 and math.dist(way.coords[-1], arena.goal.center) < 0.02
        shortest = paths.length(*start) + arena.goal.radius
        assert shortest - 0.03 < way.length < 1.35 * shortest


def two_doors(near_width):
    """A wall across the room, with a door straight ahead and a wide one 0.6 m to the side."""
    low, high = -0.3 - near_width / 2, -0.3 + near_width / 2
    walls = [(0, (low - 0.6) / 2, 0.02, low + 0.6), (0, (high + 0.25) / 2, 0.02, 0.25 - high)]
    return arena_with(walls, goal={"center": [0.4, -0.3], "radius": 0.05})


@pytest.mark.parametrize(
    ("width", "margin", "goes_round"), [(0.24, 0, False), (0.155, 0, True), (0.24, 0.045, True)]
)
def test_it_goes_round_a_door_that_leaves_too_little_room(width, margin, goes_round):
    assert (route(two_doors(width), (-0.4, -0.3), Robot(margin=margin))[:, 1].max() > 0.3) == goes_round


def test_a_goal_that_a_wall_divides_is_reached_on_the_near_side():
    arena = arena_with([(0.05, 0, 0.02, 1.2)], goal={"center": [0.1, 0], "radius": 0.3})
    end = route(arena, (-0.5, -0.5))[-1]
    assert end[0] < -0.03 and math.dist(end, (0.1, 0)) < 0.3


def test_a_boundary_without_a_rim_holds_the_route_too():
    arena = arena_with([(0, -0.05, 0.02, 1.1)], rim=False)
    assert not len(route(arena, (-0.4, 0)))


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        ((0.25, 0.25), "cannot stand"),
        ((0.25, 0.42), "cannot stand"),
        ((25, 30), "outside the 1.6 x 1.4 m arena"),
        ("kitchen", "name a place: start, goal, door, desk, bed"),
        ("0,5;0,2", "X,Y"),
        ((math.nan, 0), "not a point"),
    ],
)
def test_a_bad_goal_is_refused_with_its_cause(place, cause):
    with pytest.raises(QnavError, match=cause):
        Router(mixed_room(), Robot()).goal_at(place, None, (-0.62, -0.1))


def test_a_goal_in_a_hollow_is_cut_off():
    square = [[-0.3, -0.3], [0.3, -0.3], [0.3, 0.3], [-0.3, 0.3]]
    router = Router(arena_with([{"points": square, "holes": [(0.9 * np.array(square)).tolist()]}]), Robot())
    with pytest.raises(QnavError, match="cut the goal"):
        router.goal_at("0, 0.1", None, (-0.45, -0.45))
    assert router.goal_at("0, 0.1", None, (0.1, 0)) == Goal(center=(0, 0.1), radius=0.062)


def test_a_floor_too_large_for_a_tiny_robot_is_refused():
    with pytest.raises(QnavError, match="too large to plan"):
        GridPlanner(arena_with(size=[25, 25]), Robot(radius=0.02, head={"offset": 0.01}))
