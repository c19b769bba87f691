"""Arenas for tests, and the task's geometry worked out a second way, by shapely."""

import math

import numpy as np
import shapely
import shapely.affinity

from qnav.maps.arena_file import arena_toml
from qnav.task.arena import Arena
from qnav.task.backend import Scenario
from qnav.task.pose import Pose


def arena_with(walls=(), **changes):
    """The empty benchmark square with walls, each as its keys or as (x, y, width, height)."""
    return Arena.parse(
        {
            "name": "test",
            "size": [1.2, 1.2],
            "walls": [
                wall if isinstance(wall, dict) else {"center": wall[:2], "size": wall[2:]} for wall in walls
            ],
            "start": {"center": [-0.45, -0.45], "size": [0.1, 0.1]},
            "goal": {"center": [0.45, 0.45], "radius": 0.1},
            **changes,
        },
        "test",
    )


def mixed_room(**changes):
    """A slanted box, a disc, a concave polygon and a hollow one, with three places among them."""
    walls = [
        {"center": [-0.3, -0.1], "size": [0.6, 0.03], "angle": 1.1},
        {"center": [0.25, 0.25], "radius": 0.12},
        {"points": [[0.15, -0.35], [0.5, -0.4], [0.45, -0.15], [0.35, -0.28]]},
        {
            "points": [[-0.8, 0.7], [-0.8, 0.35], [-0.45, 0.7]],
            "holes": [[[-0.77, 0.67], [-0.77, 0.45], [-0.55, 0.67]]],
        },
    ]
    keys = {
        "size": [1.6, 1.4],
        "start": {"center": [-0.62, -0.1], "size": [0.05, 0.05]},
        "goal": {"center": [0.62, 0.05], "radius": 0.08},
        "places": {"door": [0.6, 0.5], "desk": [-0.05, -0.5], "bed": [-0.55, 0.1]},
    }
    return arena_with(walls, **keys | changes)


def saved(arena, path):
    path.write_text(arena_toml(arena, "A test's arena."), encoding="utf-8")
    return path


def cluttered_arena(rng, count, discs=True, **changes):
    """Boxes, discs, and polygons with and without holes, which may cross each other and the rim."""
    size, walls = rng.uniform(1.2, 3.0, 2), []
    for kind in np.arange(count) % 5:
        centre = rng.uniform(-size / 2, size / 2)
        wall = {"center": centre.tolist(), "size": (rng.uniform(0.1, 0.7, 2) ** 2).tolist()}
        if kind == 1:
            wall["angle"] = rng.uniform(-6, 6)
        elif kind == 2 and discs:
            wall = {"center": centre.tolist(), "radius": rng.uniform(0.1, 0.5) ** 2}
        elif kind > 2:
            turns = np.exp(1j * (rng.uniform(0, 0.8, 7) + np.arange(7) * math.tau / 7))[
                :: rng.choice((-1, 1))
            ]
            star = (turns * rng.uniform(0.08, 0.35, 7)).view(float).reshape(-1, 2)
            wall = {
                "points": (0.6 * centre + star).tolist(),
                "holes": [(0.6 * centre + 0.8 * star).tolist()] * int(kind == 4),
            }
        walls.append(wall)
    return arena_with(walls, size=size.tolist(), **changes)


def footprint(wall):
    """From the keys of the task's description. A disc is within a micrometre."""
    if wall.points:
        return shapely.Polygon(wall.points, wall.holes)
    if wall.radius:
        return shapely.Point(wall.center).buffer(wall.radius, quad_segs=400)
    (x, y), (width, height) = wall.center, wall.size
    box = shapely.box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    return shapely.affinity.rotate(box, wall.angle, use_radians=True)


def solid(arena, rim=True):
    outside = shapely.box(-50, -50, 50, 50) - shapely.box(*arena.boundary.bounds)
    return shapely.union_all([*[outside] * rim, *map(footprint, arena.walls)])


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
