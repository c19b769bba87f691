"""Random arenas: those that the general table learns in, and others to check that nothing is tuned."""

import math

import numpy as np
import shapely
from scipy.cluster.hierarchy import DisjointSet

from qnav.common.errors import QnavError
from qnav.task.arena import Arena, Goal
from qnav.task.shapes import Box, Point, Wall
from qnav.task.state import Floats

_THICKNESS = 0.02
_TRIES_PER_WALL = 400
_RESTARTS = 300
_ROOM_TRIES = 600


def random_arena(seed: int, walls: int = 12, side: float = 1.2, gap: float = 0.24) -> Arena:
    """A square like `obstacle12`, in which two walls either touch or stand at least `gap` apart."""
    rng = np.random.default_rng(seed)
    corner = side / 2 - 0.15
    start, goal = Box(center=(-corner, -corner), size=(0.1, 0.1)), Goal(center=(corner, corner), radius=0.1)
    for _ in range(_RESTARTS):
        boxes = _place_walls(rng, walls, side, gap, np.array([start.center, goal.center]))
        if len(boxes) == walls:
            placed = tuple(
                Wall(center=(x, y), size=(width, height)) for x, y, width, height in boxes.tolist()
            )
            return Arena(name=f"random{seed}", size=(side, side), walls=placed, start=start, goal=goal)
    raise QnavError(
        f"{walls} walls do not fit in {side:g} m with gaps of {gap:g} m. Use fewer, or more room."
    )


def _place_walls(rng: np.random.Generator, count: int, side: float, gap: float, keep_clear: Floats) -> Floats:
    boxes = np.empty((0, 4))
    for _ in range(_TRIES_PER_WALL * count):
        box = _propose(rng, boxes, side)
        to_rim = (side - box[2:]) / 2 - np.abs(box[:2])
        to_walls = np.hypot(*np.maximum(np.abs(boxes[:, :2] - box[:2]) - (boxes[:, 2:] + box[2:]) / 2, 0).T)
        to_ends = np.hypot(*np.maximum(np.abs(keep_clear - box[:2]) - box[2:] / 2, 0).T)
        gaps = np.concatenate([to_rim, to_walls])
        touching = np.abs(gaps) < 1e-9
        # A wall that touches just one other thing closes no loop, so the goal stays within reach.
        if touching.sum() <= 1 and (gaps[~touching] > gap - 1e-9).all() and to_ends.min() >= 0.17:
            boxes = np.vstack([boxes, box])
            if len(boxes) == count:
                break
    return boxes


def _propose(rng: np.random.Generator, boxes: Floats, side: float) -> Floats:
    """A wall that stands free, juts from the rim, or makes an L with another."""
    kind, axis, sign = rng.integers(3), rng.integers(2), rng.choice((-1, 1))
    length = 0.02 * rng.integers(5, 13)
    center = rng.uniform(-side / 2, side / 2, 2).round(2)
    if kind == 1:
        center[axis] = sign * (side - length) / 2
    elif kind == 2 and len(boxes):
        other = boxes[rng.integers(len(boxes))]
        axis = other[2:].argmin()
        center[axis] = other[axis] + sign * (_THICKNESS + length) / 2
        center[1 - axis] = other[1 - axis] + rng.choice((-1, 1)) * (other[3 - axis] - _THICKNESS) / 2
    size = np.full(2, _THICKNESS)
    size[axis] = length
    return np.concatenate([center, size]).round(3)


def random_maze(seed: int, side: float = 2.0, gap: float = 0.24) -> Arena:
    """Slanted walls between round and polygonal posts. No passage is narrower than `gap`."""
    rng = np.random.default_rng([seed, 1])
    thickness = gap / 12
    most = int(side / (gap + 2 * thickness))
    cells = int(rng.integers(max(round(0.6 * most), 2), max(most, 2) + 1))
    pitch = side / cells
    slack = max(pitch - gap - thickness, 0.0) / 2
    post = thickness / 2 + min(rng.uniform(0, slack / 2), thickness)
    moved = _points_in_disc(rng, (cells + 1, cells + 1)) * 0.8 * (slack - post + thickness / 2)
    moved[[0, -1], :, 0] = moved[:, [0, -1], 1] = 0  # those on the rim stay on it
    posts = np.moveaxis(np.mgrid[: cells + 1, : cells + 1], 0, -1) * pitch - side / 2 + moved

    # A random spanning tree of the cells opens a perfect maze, and a few more doors give it loops.
    doors = [
        ((x, y), (x + dx, y + 1 - dx))
        for dx in (0, 1)
        for x in range(cells - dx)
        for y in range(cells - 1 + dx)
    ]
    joined, walls, used = DisjointSet(np.ndindex(cells, cells)), [], set()
    for one, other in (doors[index] for index in rng.permutation(len(doors))):
        if not joined.merge(one, other) and rng.random() > 0.15:
            used |= set(ends := (other, (one[0] + 1, one[1] + 1)))
            first, last = (posts[end] for end in ends)
            angle, length = math.atan2(*(last - first)[::-1]), math.dist(first, last)
            walls.append(Wall(center=_point((first + last) / 2), size=(length, thickness), angle=angle))
    for centre in (posts[end] for end in sorted(used) if 0 < min(end) <= max(end) < cells):
        is_round = rng.random() < 0.6
        walls.append(Wall(center=_point(centre), radius=post) if is_round else _polygon(rng, centre, post))
    return _with_start_and_goal(f"maze{seed}", side, gap, walls, rng)


def random_room(seed: int, side: float = 2.0, gap: float = 0.24) -> Arena:
    """Slanted boxes, discs and polygons, each at least `gap` from the others and from the rim."""
    rng = np.random.default_rng([seed, 2])
    walls, taken = [], shapely.box(-side / 2, -side / 2, side / 2, side / 2).exterior
    for attempt in range(_ROOM_TRIES):
        centre, size = rng.uniform(gap - side / 2, side / 2 - gap, 2), gap * rng.uniform(0.15, 1.0)
        if taken.distance(shapely.Point(centre)) < gap:
            continue
        if attempt % 3 == 0:
            wall = Wall(center=_point(centre), radius=0.7 * size)
        elif attempt % 3 == 1:
            width = gap / 12 if rng.random() < 0.5 else size * rng.uniform(0.3, 1.0)
            wall = Wall(center=_point(centre), size=(3 * size, width), angle=rng.uniform(0, math.pi))
        else:
            wall = _polygon(rng, centre, size)
        if taken.distance(shape := wall.shape()) >= gap:
            walls.append(wall)
            taken = shapely.GeometryCollection([taken, shape])
    return _with_start_and_goal(f"room{seed}", side, gap, walls, rng)


def _point(pair: Floats) -> Point:
    return float(pair[0]), float(pair[1])


def _points_in_disc(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    angles = rng.uniform(0, math.tau, shape)
    return np.asarray(np.stack([np.cos(angles), np.sin(angles)], axis=-1) * np.sqrt(rng.random((*shape, 1))))


def _polygon(rng: np.random.Generator, centre: Floats, reach: float) -> Wall:
    """Three to seven corners within `reach` of the centre. It may be concave."""
    count = rng.integers(3, 8)
    angles = (np.arange(count) + rng.uniform(0, 0.45, count)) * math.tau / count + rng.uniform(0, math.tau)
    corners = np.stack([np.cos(angles), np.sin(angles)], axis=1) * reach * rng.uniform(0.5, 1, (count, 1))
    return Wall(points=tuple(map(_point, centre + corners)))


def _with_start_and_goal(
    name: str, side: float, gap: float, walls: list[Wall], rng: np.random.Generator
) -> Arena:
    """Both are at random places that are nearly half a gap from every wall."""
    solid = shapely.GeometryCollection([wall.shape() for wall in walls])
    points = rng.uniform(gap / 2 - side / 2, side / 2 - gap / 2, (1_000, 2))
    points = points[~shapely.dwithin(solid, shapely.points(points), 0.48 * gap)]
    far = points[np.hypot(*(points - points[0]).T) > side / 4][0]
    start, goal = Box(center=_point(points[0]), size=(0, 0)), Goal(center=_point(far), radius=gap / 4)
    return Arena(name=name, size=(side, side), walls=tuple(walls), start=start, goal=goal)
