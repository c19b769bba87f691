"""Arenas for tests, and the task's geometry worked out a second way, by shapely."""

import math

import numpy as np
import shapely

from qnav.task.arena import Arena
from qnav.task.backend import Scenario
from qnav.task.pose import Pose


def arena_with(walls=(), **changes):
    """The empty benchmark square with walls, each as (x, y, width, height)."""
    return Arena.parse(
        {
            "name": "test",
            "size": [1.2, 1.2],
            "walls": [{"center": wall[:2], "size": wall[2:]} for wall in walls],
            "start": {"center": [-0.45, -0.45], "size": [0.1, 0.1]},
            "goal": {"center": [0.45, 0.45], "radius": 0.1},
            **changes,
        },
        "test",
    )


def cluttered_arena(rng, count):
    """Walls thick and thin, which may cross each other and the rim."""
    size = rng.uniform(1.2, 3.0, 2)
    centres = rng.uniform(-size / 2, size / 2, (count, 2))
    return arena_with(
        np.hstack([centres, rng.uniform(0.1, 0.7, (count, 2)) ** 2]).tolist(), size=size.tolist()
    )


def solid(arena):
    outside = shapely.box(-50, -50, 50, 50) - shapely.box(*arena.rim.bounds)
    return shapely.union_all([outside, *(shapely.box(*wall.bounds) for wall in arena.walls)])


def free_poses(rng, arena, radius, count):
    points = rng.uniform(-0.5, 0.5, (20 * count, 2)) * arena.size
    points = points[shapely.distance(solid(arena), shapely.points(points)) > radius][:count]
    return [Pose(x, y, rng.uniform(-math.pi, math.pi)) for x, y in points.tolist()]


def ranges_by_shapely(walls, pose, offset=0.04, look=1.1, spread=0.26):
    head = np.array([pose.x + offset * math.cos(pose.heading), pose.y + offset * math.sin(pose.heading)])
    angles = pose.heading + np.add.outer([0, look, -look], [-spread, 0, spread]).ravel()
    rays = shapely.linestrings([[head, head + 2.5 * np.array([math.cos(a), math.sin(a)])] for a in angles])
    distances = shapely.distance(shapely.Point(head), shapely.intersection(rays, walls))
    return np.fmin(distances, 2.0).reshape(3, 3).min(axis=1)


def exact_scenario(x, y, heading):
    return Scenario(1, Pose(float(x), float(y), float(heading)), 0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 0.0)
