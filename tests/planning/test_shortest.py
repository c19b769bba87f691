import math
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from scenes import arena_with, cluttered_arena, free_poses, mixed_room, solid
from scipy.sparse.csgraph import dijkstra

from qnav.planning.shortest_paths import ShortestPaths
from qnav.task.arena import Goal
from qnav.task.generate import random_arena, random_maze, random_room
from qnav.task.task import Task


@pytest.mark.parametrize(
    ("name", "metres"), [("no_obstacle", 1.173), ("obstacle12", 1.269), ("obstacle_hard", 1.989)]
)
def test_benchmark_lengths(name, metres):
    assert ShortestPaths(Task.load(name)).length(-0.45, -0.45) == pytest.approx(metres, abs=0.001)


def test_round_the_tip_of_a_wall_by_hand():
    start, goal = {"center": [-0.31, 0], "size": [0, 0]}, {"center": [0.31, 0], "radius": 0.1}
    paths = ShortestPaths(Task.load(arena_with([(0, -0.3, 0.02, 0.6)], start=start, goal=goal)))
    tangent, arc = math.sqrt(0.3**2 - 0.07**2), 0.07 * math.asin(0.07 / 0.3)
    assert paths.length(-0.31, 0) == pytest.approx(2 * (tangent + arc) + 0.02 - 0.1, abs=1e-6)


def test_no_way_out_of_a_closed_corner():
    paths = ShortestPaths(Task.load(arena_with([(0.3, -0.45, 0.02, 0.3), (0.45, -0.3, 0.3, 0.02)])))
    assert math.isnan(paths.length(0.45, -0.45))


def lengths_by_visibility_graph(arena, starts):
    floor = shapely.box(*arena.boundary.bounds) - solid(arena).buffer(0.07, quad_segs=8).simplify(1e-4)
    goal = shapely.Point(arena.goal.center).buffer(arena.goal.radius, quad_segs=24)
    ends = shapely.get_coordinates(goal.exterior & floor)
    points = np.vstack([starts, ends, shapely.get_coordinates(floor)])
    first, second = np.triu_indices(len(points), 1)
    lines = shapely.linestrings(np.stack([points[first], points[second]], axis=1))
    floor = floor.buffer(1e-7, join_style="mitre")
    shapely.prepare(floor)
    graph = np.zeros((len(points), len(points)))
    graph[first, second] = np.where(floor.covers(lines), shapely.length(lines) + 1e-7, 0)
    return dijkstra(graph, directed=False, indices=len(starts) + np.arange(len(ends)), min_only=True)[
        : len(starts)
    ]


@pytest.mark.parametrize(
    "arena",
    [
        *(random_arena(seed) for seed in range(3)),
        *(random_room(seed, 1.4) for seed in range(3)),
        random_maze(1, 1.2),
        mixed_room(),
        arena_with([(0.33, 0.42, 0.02, 0.36)]),  # cuts into the goal
        arena_with(
            [(-0.3, 0, 0.6, 0.02), (0.1, 0.09, 0.02, 0.02), (0.2, -0.2, 0.3, 0.2)]
        ),  # a gap too narrow
    ],
)
def test_lengths_agree_with_a_visibility_graph(arena):
    starts = np.array(free_poses(np.random.default_rng(0), arena, 0.072, 30))[:, :2]
    starts = starts[np.hypot(*(starts - arena.goal.center).T) > arena.goal.radius]
    found = ShortestPaths(Task.load(arena)).lengths(*starts.T)
    assert found == pytest.approx(lengths_by_visibility_graph(arena, starts), abs=0.002)


@pytest.mark.parametrize("seed", range(12))
def test_walls_that_overlap_agree_too_and_so_does_a_second_goal(seed):
    arena = cluttered_arena(rng := np.random.default_rng(seed), 12)
    goal, *starts = np.array(free_poses(rng, arena, 0.075, 30))[:, :2]
    starts = np.array([start for start in starts if math.dist(start, goal) > 0.05])
    moved = arena.model_copy(update={"goal": Goal(center=tuple(goal), radius=0.05)})
    paths = ShortestPaths(SimpleNamespace(arena=arena, radius=0.07)).to(moved.goal)
    expected = lengths_by_visibility_graph(moved, starts)
    assert np.nan_to_num(paths.lengths(*starts.T), nan=math.inf) == pytest.approx(expected, abs=0.002)
    for start, metres in zip(starts[np.isfinite(expected)], expected[np.isfinite(expected)], strict=True):
        route = shapely.LineString(paths.route(tuple(start)))
        assert route.length == pytest.approx(metres, abs=0.003) and route.distance(solid(arena)) > 0.0695


@pytest.mark.parametrize("turn", range(8))
def test_most_of_the_way_round_a_disc_by_hand(turn):
    """A wall from the rim to the disc leaves only the long way, whichever side it is on."""
    angle, both = turn * math.pi / 4 + 0.1, 0.3 + 0.07

    def at(metres, aside):
        return [metres * math.cos(angle + aside), metres * math.sin(angle + aside)]

    walls = [{"center": [0, 0], "radius": 0.3}, {"center": at(0.8, 0), "size": [1.6, 0.002], "angle": angle}]
    ends = {
        "start": {"center": at(0.5, 0.3), "size": [0, 0]},
        "goal": {"center": at(0.5, -0.3), "radius": 0.02},
    }
    paths = ShortestPaths(Task.load(arena_with(walls, size=[2, 2], **ends)))
    metres = 2 * math.sqrt(0.5**2 - both**2) + both * (math.tau - 0.6 - 2 * math.acos(both / 0.5)) - 0.02
    assert paths.length(*at(0.5, 0.3)) == pytest.approx(metres, abs=1e-5)
