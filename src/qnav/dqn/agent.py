"""A trained network as plain arrays, which numpy alone can save, load and drive with."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, StrictBool, StrictInt, field_validator

from qnav.common.errors import QnavError
from qnav.common.files import OutputFolder
from qnav.common.schema import read_json, small_file
from qnav.common.shipped import locate
from qnav.learn.table import NETWORK, Companion, SavedPolicy, is_network, parse_array
from qnav.task.rules import ACTIONS, NO_ACTION, carried_out
from qnav.task.state import Floats, Ints, Readings

Layer = tuple[NDArray[np.float32], NDArray[np.float32]]  # weights, inputs by outputs, and biases

NETWORK_BATCH_ACTIONS = 150_000  # at most, in one batch of trials, so that Ctrl-C is heard soon

_MOST_LAYERS = 16
_MOST_UNITS = 4_096
_CLOSE_CALL = 1e-4  # some hundred times the rounding error of a value in single precision


class _NetworkCompanion(Companion):
    keep_turning: StrictBool
    values: Literal["network"]
    layers: Annotated[list[Annotated[StrictInt, Field(ge=1, le=_MOST_UNITS)]], Field(max_length=_MOST_LAYERS)]

    @field_validator("layers")
    @classmethod
    def _fit_the_task(cls, sizes: list[int]) -> list[int]:
        if sizes[:1] + sizes[-1:] != [len(Readings._fields), len(ACTIONS)]:
            raise ValueError(
                "it must begin with 5 readings and end with 4 actions; restore the original file"
            )
        return sizes


@dataclass
class Network(SavedPolicy):
    """From the five readings, as they are, through ReLU layers to the four Q-values."""

    layers: list[Layer]
    keep_turning: bool
    origin: dict[str, Any] = field(default_factory=dict)
    file_sha256: str | None = None

    @property
    def parameters(self) -> int:
        return sum(weights.size + biases.size for weights, biases in self.layers)

    def q_values(self, readings: NDArray[np.floating]) -> NDArray[np.floating]:
        """For each row of readings, and in their precision."""
        values = readings
        for weights, biases in self.layers[:-1]:
            values = values @ weights
            values += biases
            np.maximum(values, 0, out=values)
        weights, biases = self.layers[-1]
        return np.asarray(values @ weights + biases)

    def best_actions(self, readings: Floats) -> Ints:
        """Each row's argmax, the lowest index on a tie.

        Single precision is twice as fast, but its rounding depends on the number of rows. Close calls are
        therefore settled in double precision, so that a batch chooses as one row alone would.
        """
        values = self.q_values(readings.astype(np.float32))
        best, ranked = values.argmax(axis=1), np.sort(values, axis=1)
        close = ranked[:, -1] - ranked[:, -2] < _CLOSE_CALL * (1 + np.abs(ranked[:, -1]))
        if close.any():
            best[close] = self.q_values(readings[close]).argmax(axis=1)
        return np.asarray(best, np.int64)

    @classmethod
    def load(cls, name_or_path: str | Path) -> Self:
        path = locate("table", name_or_path)
        companion_path = path.with_suffix(".json")
        if not is_network(path):
            raise QnavError(
                f"{path} is not a DQN with its .json beside it. Give the .npy from `qnav train --algo dqn`."
            )
        companion = _NetworkCompanion.parse(read_json(companion_path), companion_path)
        shapes = list(pairwise(companion.layers))
        ends = np.cumsum(
            [size for inputs, outputs in shapes for size in (inputs * outputs, outputs)]
        ).tolist()
        data = small_file(path).read_bytes()
        wanted = f"the layers in its .json take {ends[-1]:,} numbers in a row. Is it the right file?"
        numbers = parse_array(data, path, (ends[-1],), wanted)
        companion.check_belongs_to(data, path)
        _check_finite(numbers, path)
        parts = np.split(numbers.astype(np.float32), ends[:-1])
        layers = [(parts[2 * n].reshape(shape), parts[2 * n + 1]) for n, shape in enumerate(shapes)]
        return cls(layers, companion.keep_turning, companion.model_extra or {}, companion.sha256.lower())

    def write(self, output: OutputFolder, stem: str) -> None:
        numbers = np.concatenate([array.ravel() for layer in self.layers for array in layer])
        _check_finite(numbers, "The network")
        sizes = [len(Readings._fields), *(len(biases) for _, biases in self.layers)]
        reading = {"values": NETWORK, "layers": sizes, "keep_turning": self.keep_turning}
        self._write_pair(output, stem, numbers, reading)


def _check_finite(numbers: NDArray[Any], source: object) -> None:
    if not (np.abs(numbers) <= np.finfo(np.float32).max).all():
        raise QnavError(f"{source} has NaN or infinite weights. Learning went wrong: train again.")


class DqnAgent:
    """It is always greedy, and needs no torch."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.reset()

    @classmethod
    def from_file(cls, path: str | Path) -> Self:
        """Read the .npy that `qnav train --algo dqn` wrote, with its .json beside it."""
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
        """The action of the largest Q-value, after `keep_turning`."""
        if not deterministic:
            raise QnavError("A saved DQN does not explore. Pass deterministic=True.")
        asked = int(self.network.best_actions(np.reshape(state, (1, -1)))[0])
        self._previous = carried_out(asked, self._previous, self.network.keep_turning)
        return self._previous
