"""Random arenas, to check that nothing is tuned to the shipped ones."""

import numpy as np

from qnav.common.errors import QnavError
from qnav.task.arena import Arena, Box, Goal, Wall
from qnav.task.state import Floats

_THICKNESS = 0.02
_TRIES_PER_WALL = 400
_RESTARTS = 300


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
