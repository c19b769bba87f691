"""A trained network as plain arrays, which numpy alone can save, load and run."""

from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, StrictBool, StrictInt, field_validator

from qnav.errors import QnavError
from qnav.files import Results
from qnav.shipped import locate
from qnav.task.rules import ACTIONS
from qnav.task.saved import NETWORK, Companion, Saved, is_network, parse_array
from qnav.task.schema import read_json, small_file
from qnav.task.state import Floats, Ints, Readings

Layer = tuple[NDArray[np.float32], NDArray[np.float32]]  # weights, inputs by outputs, and biases

NETWORK_BATCH_ACTIONS = 150_000  # at most, in one batch of trials, so that Ctrl-C is heard soon

_MOST_LAYERS = 16
_MOST_UNITS = 4_096
_CLOSE_CALL = 1e-4  # some hundred times the rounding error of a value in single precision


class _Companion(Companion):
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
class Network(Saved):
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
        companion = _Companion.parse(read_json(companion_path), companion_path)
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

    def write(self, results: Results, stem: str) -> None:
        numbers = np.concatenate([array.ravel() for layer in self.layers for array in layer])
        _check_finite(numbers, "The network")
        sizes = [len(Readings._fields), *(len(biases) for _, biases in self.layers)]
        reading = {"values": NETWORK, "layers": sizes, "keep_turning": self.keep_turning}
        self._write_pair(results, stem, numbers, reading)


def _check_finite(numbers: NDArray[Any], source: object) -> None:
    if not (np.abs(numbers) <= np.finfo(np.float32).max).all():
        raise QnavError(f"{source} has NaN or infinite weights. Learning went wrong: train again.")
