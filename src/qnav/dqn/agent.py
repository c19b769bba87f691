"""Drives with a network, through the same calls as with a table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from qnav.dqn.network import Network
from qnav.errors import QnavError
from qnav.task.rules import NO_ACTION, carried_out
from qnav.task.state import Floats, Readings


class DqnAgent:
    """It is always greedy, and needs no torch."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.reset()

    @classmethod
    def from_file(cls, path: str | Path) -> Self:
        return cls(Network.load(path))

    def reset(self) -> None:
        """Forget the last action. Call it between trials."""
        self._previous = NO_ACTION

    def discretize(self, readings: Sequence[float] | Floats) -> Floats:
        """A network needs no bins, so its state is the five readings themselves."""
        try:
            state = np.array(readings, float)
            if state.shape == (len(Readings._fields),) and np.isfinite(state).all():
                return state
        except (TypeError, ValueError):
            pass
        raise QnavError(f"Readings must be five finite numbers, not {readings!r:.200}.")

    def act(self, state: Floats, deterministic: bool = True) -> int:
        if not deterministic:
            raise QnavError("A saved DQN does not explore. Pass deterministic=True.")
        asked = int(self.network.best_actions(np.reshape(state, (1, -1)))[0])
        self._previous = carried_out(asked, self._previous, self.network.keep_turning)
        return self._previous
