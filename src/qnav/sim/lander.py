"""The lunar lander: its physics, its random starts, and its state as bins. Units are pixels and ticks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qnav.common.jit import jit_inline, jit_loop
from qnav.task.state import Floats

ACTIONS = ("coast", "thrust")
COAST, THRUST = range(2)
GRAVITY, THRUST_POWER, FUEL_BURN, FULL_TANK = 0.1, 0.5, 0.1, 100.0
GROUND, CRAFT_SIZE, SAFE_VELOCITY = 550.0, 30.0, 3.0
TOUCHDOWN = GROUND - CRAFT_SIZE
LANDING_REWARD = 100.0  # and as much less than nothing for a crash
MAX_TICKS = 1_000
TICKS_PER_SECOND = 30  # when it is watched
RANDOM_STARTS = (0.0, -3.0), (450.0, 10.0)  # the least y and velocity, and the greatest


class Craft(NamedTuple):
    """y and the velocity count downward. The default is the standard start."""

    y: float = 0.0
    velocity: float = 0.0
    fuel: float = FULL_TANK


class Axis(NamedTuple):
    """Equal bins from `low` to `high`. The first and the last also take whatever lies beyond them."""

    low: float
    high: float
    bins: int


class LanderBins(NamedTuple):
    """How the lander's continuous state is cut into a table's rows."""

    y: Axis
    velocity: Axis
    fuel: Axis

    @property
    def states(self) -> int:
        return self.y.bins * self.velocity.bins * self.fuel.bins


@jit_inline
def tick(craft: Craft, action: int) -> Craft:
    """The craft one tick later."""
    velocity, fuel = craft.velocity + GRAVITY, craft.fuel
    if action == THRUST and fuel > FUEL_BURN / 2:  # a thousand burns leave a crumb of rounding, not fuel
        velocity, fuel = velocity - THRUST_POWER, max(fuel - FUEL_BURN, 0.0)
    return Craft(craft.y + velocity, velocity, fuel)


@jit_inline
def has_landed(craft: Craft) -> bool:
    """Safely or not."""
    return craft.y + CRAFT_SIZE >= GROUND


@jit_inline
def is_slow(craft: Craft) -> bool:
    """Whether a landing now would be safe."""
    return craft.velocity < SAFE_VELOCITY


@jit_inline
def reward_at(craft: Craft) -> float:
    """The reward for arriving in this state."""
    if not has_landed(craft):
        return 0.0
    return LANDING_REWARD if is_slow(craft) else -LANDING_REWARD


@jit_inline
def _bin(axis: Axis, value: float) -> int:
    return int(min(max((value - axis.low) * (axis.bins / (axis.high - axis.low)), 0.0), axis.bins - 1.0))


@jit_inline
def lander_state(bins: LanderBins, craft: Craft) -> int:
    """The table's row, counted row-major over y, velocity and fuel."""
    state = _bin(bins.y, craft.y) * bins.velocity.bins + _bin(bins.velocity, craft.velocity)
    return state * bins.fuel.bins + _bin(bins.fuel, craft.fuel)


@jit_loop
def _brake(starts: Floats, final_velocities: Floats) -> None:
    for index in range(len(starts)):
        craft = Craft(starts[index, 0], starts[index, 1], FULL_TANK)
        while not is_slow(craft) and not has_landed(craft):
            craft = tick(craft, THRUST)
        final_velocities[index] = craft.velocity


def recoverable(starts: Floats) -> NDArray[np.bool_]:
    """For rows of y and velocity, whether constant thrust makes the craft slow by the time it lands."""
    final_velocities = np.empty(len(starts))
    _brake(starts, final_velocities)
    return final_velocities < SAFE_VELOCITY


def random_starts(rng: np.random.Generator, count: int) -> Floats:
    """Rows of y and velocity, all recoverable."""
    starts = np.empty((0, 2))
    while len(starts) < count:
        drawn = rng.uniform(*RANDOM_STARTS, (count - len(starts), 2))
        starts = np.concatenate([starts, drawn[recoverable(drawn)]])
    return starts
