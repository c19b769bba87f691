"""The state: five readings, binned into one of 648 numbers."""

import math
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationInfo, field_validator

from qnav.common.jit import jit_inline
from qnav.common.schema import Number, Record

SHAPE = (3, 8, 3, 3, 3)
STATES = math.prod(SHAPE)
MAX_RANGE = 2.0  # metres

Ranges = tuple[float, float, float]  # front, left and right, in metres
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Ints = NDArray[np.int64]


class Readings(NamedTuple):
    """All that a policy sees, in metres and radians. The goal's heading is relative to the robot's."""

    goal_distance: float
    goal_heading: float
    front_distance: float
    left_distance: float
    right_distance: float


class Bins(Record):
    """Each reading's edges. The defaults are the classic ones."""

    goal_distance: tuple[Number, ...] = (0.6, 1.2)
    goal_heading: tuple[Number, ...] = tuple(np.linspace(-math.pi, math.pi, 9)[1:-1].tolist())
    front_distance: tuple[Number, ...] = (0.15, 0.30)
    left_distance: tuple[Number, ...] = (0.15, 0.30)
    right_distance: tuple[Number, ...] = (0.15, 0.30)

    @field_validator("*")
    @classmethod
    def _rising(cls, edges: tuple[float, ...], info: ValidationInfo) -> tuple[float, ...]:
        count = SHAPE[Readings._fields.index(str(info.field_name))] - 1
        if len(edges) != count or any(low > high for low, high in pairwise(edges)):
            raise ValueError(f"it needs {count} edges in rising order")
        return edges

    def edges(self) -> Floats:
        """All 15 edges in a row, as compiled code takes them."""
        return np.concatenate([edges for _, edges in self])

    @classmethod
    def from_edges(cls, edges: Floats) -> Self:
        groups = np.split(edges, np.cumsum(np.subtract(SHAPE, 1))[:-1])
        return cls.model_validate(dict(zip(Readings._fields, (g.tolist() for g in groups), strict=True)))


RANGE_EDGES = slice(9, 15)  # within `Bins.edges()`


@jit_inline
def _bin(value: float, edges: Floats, first: int, count: int) -> int:
    """As `numpy.digitize`: a value on an edge belongs to the bin above."""
    passed = 0
    for index in range(first, first + count):
        passed += value >= edges[index]
    return passed


@jit_inline
def state_of(edges: Floats, distance: float, heading: float, front: float, left: float, right: float) -> int:
    """The row-major index of the five readings' bins."""
    state = _bin(distance, edges, 0, 2)
    state = state * 8 + _bin(heading, edges, 2, 7)
    state = state * 3 + _bin(front, edges, 9, 2)
    state = state * 3 + _bin(left, edges, 11, 2)
    return state * 3 + _bin(right, edges, 13, 2)


@jit_inline
def discretize(edges: Floats, readings: Readings) -> int:
    """The state that the readings fall in."""
    distance, heading, front, left, right = readings
    return state_of(edges, distance, heading, front, left, right)
