"""Where a disc's centre can be, as polygons."""

import numpy as np
import shapely

from qnav.task.arena import Arena
from qnav.task.state import Floats

_ARC_SEGMENTS = 16  # to a quarter circle, which is then within 0.12% of its radius


def wall_shapes(arena: Arena) -> list[shapely.Polygon]:
    """In the order of the arena's file."""
    return [shapely.box(*wall.bounds) for wall in arena.walls]


def start_shape(arena: Arena) -> shapely.Geometry:
    """A box, or a line or a point if the start has no width."""
    left, bottom, right, top = arena.start.bounds
    return shapely.multipoints([(left, bottom), (right, bottom), (right, top), (left, top)]).convex_hull


def goal_shape(arena: Arena) -> shapely.Polygon:
    """The goal's circle as a polygon."""
    return shapely.Point(arena.goal.center).buffer(arena.goal.radius, quad_segs=4 * _ARC_SEGMENTS)


def free_space(arena: Arena, radius: float) -> shapely.Geometry:
    """Where a disc of this radius touches nothing."""
    walls = shapely.buffer(wall_shapes(arena), radius, quad_segs=_ARC_SEGMENTS)
    return shapely.box(*arena.rim.bounds).buffer(-radius) - shapely.union_all(walls)


def space_joined_to_goal(arena: Arena, radius: float) -> shapely.Geometry:
    """The places from which a disc can reach the goal."""
    parts = shapely.get_parts(free_space(arena, radius))
    return shapely.multipolygons(parts[shapely.intersects(parts, goal_shape(arena))])


def widest_passage(arena: Arena, up_to: float) -> float:
    """The diameter, to 2 mm, of the widest disc that can drive from the start to the goal."""
    fits, too_wide = 0.0, up_to
    while too_wide - fits > 0.002:
        width = (fits + too_wide) / 2
        if space_joined_to_goal(arena, width / 2).intersects(start_shape(arena)):
            fits = width
        else:
            too_wide = width
    return (fits + too_wide) / 2


def triangles_of(region: shapely.Geometry) -> Floats:
    """Cut a region into triangles: an array of n by 3 corners by 2."""
    pieces = shapely.get_parts(shapely.constrained_delaunay_triangles(region))
    return np.asarray(shapely.get_coordinates(pieces)).reshape(-1, 4, 2)[:, :3]
