"""Where a disc's centre can be, as polygons."""

import functools

import numpy as np
import shapely

from qnav.task.arena import Arena, Goal
from qnav.task.shapes import ARC_SEGMENTS, Wall
from qnav.task.state import Floats


def wall_shapes(arena: Arena) -> list[shapely.Polygon]:
    """In the order of the arena's file."""
    return [wall.shape() for wall in arena.walls]


def start_shape(arena: Arena) -> shapely.Geometry:
    """A box, or a line or a point if the start has no width."""
    left, bottom, right, top = arena.start.bounds
    return shapely.multipoints([(left, bottom), (right, bottom), (right, top), (left, top)]).convex_hull


def goal_shape(goal: Goal) -> shapely.Polygon:
    """The goal's circle as a polygon."""
    return shapely.Point(goal.center).buffer(goal.radius, quad_segs=4 * ARC_SEGMENTS)


@functools.lru_cache(maxsize=4)
def _grown_walls(walls: tuple[Wall, ...], radius: float) -> shapely.Geometry:
    return shapely.union_all([wall.shape(radius) for wall in walls])


def free_space(arena: Arena, radius: float) -> shapely.Geometry:
    """Where a disc of this radius touches nothing."""
    return shapely.box(*arena.boundary.bounds).buffer(-radius) - _grown_walls(arena.walls, radius)


def space_joined_to_goal(arena: Arena, radius: float) -> shapely.Geometry:
    """The places from which a disc can reach the goal."""
    parts = shapely.get_parts(free_space(arena, radius))
    return shapely.multipolygons(parts[shapely.intersects(parts, goal_shape(arena.goal))])


def widest_passage(arena: Arena, up_to: float) -> float:
    """The diameter, to 2 mm, of the widest disc that can drive from the start to the goal."""

    def passes(width: float) -> bool:
        return bool(space_joined_to_goal(arena, width / 2).intersects(start_shape(arena)))

    fits, too_wide = up_to if passes(up_to) else 0.0, up_to
    while too_wide - fits > 0.002:
        width = (fits + too_wide) / 2
        fits, too_wide = (width, too_wide) if passes(width) else (fits, width)
    return (fits + too_wide) / 2


def triangles_of(region: shapely.Geometry) -> Floats:
    """Cut a region into triangles: an array of n by 3 corners by 2."""
    pieces = shapely.get_parts(shapely.constrained_delaunay_triangles(region))
    return np.asarray(shapely.get_coordinates(pieces)).reshape(-1, 4, 2)[:, :3]


def triangles_outside(triangles: Floats, hole: shapely.Polygon) -> Floats:
    """The same region less the hole. Only the triangles near that are cut again."""
    low, high = np.reshape(hole.bounds, (2, 2))
    near = ((triangles.max(axis=1) >= low) & (triangles.min(axis=1) <= high)).all(axis=1)
    rest = shapely.get_parts(shapely.difference(shapely.polygons(triangles[near]), hole))
    return np.concatenate([triangles[~near], triangles_of(rest[shapely.area(rest) > 1e-12])])
