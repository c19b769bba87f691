"""Random numbers as a pure function of a stream's key and a position in it.

Each episode has its own key, so no result depends on threads or on the order of episodes, and
two tables can be tried on the very same noise.
"""

import enum
import hashlib
from statistics import NormalDist

import numpy as np

from qnav.common.jit import jit_inline

# Keys are signed 64-bit integers, so that Python hands them to compiled code as one type.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_QUANTILE_BITS = 16
_QUANTILE_MASK = (1 << _QUANTILE_BITS) - 1
_UPPER_HALF = np.fromiter(
    map(
        NormalDist().inv_cdf,
        (0.5 + (np.arange(1 << _QUANTILE_BITS - 1) + 0.5) / (1 << _QUANTILE_BITS)).tolist(),
    ),
    np.float32,
)
_QUANTILES = np.concatenate([-_UPPER_HALF[::-1], _UPPER_HALF])
LARGEST_NORMAL = float(_QUANTILES[-1])  # 4.3 standard deviations


class Purpose(enum.Enum):
    """Streams of different purposes are unrelated, whatever their seeds."""

    EVALUATION = "evaluation"
    TRAINING = "training"
    SELECTION = "selection"
    VALIDATION = "validation"


def root_key(purpose: Purpose, *labels: int | str) -> int:
    """The key from which all episodes of one purpose and seed branch."""
    text = "/".join(map(str, (purpose.value, *labels)))
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "little", signed=True)


@jit_inline
def draw(key: int, position: int) -> int:
    """64 random bits, fit to be another stream's key (SplitMix64: Steele, Lea and Flood, 2014)."""
    bits = np.uint64(key) + np.uint64(position + 1) * _GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))  # type: ignore[return-value]


@jit_inline
def uniform(key: int, position: int) -> float:
    """In [0, 1)."""
    return (draw(key, position) & (2**53 - 1)) * 2.0**-53


@jit_inline
def normals(key: int, position: int) -> tuple[float, float, float]:
    """Three standard normals, each one of 65,536 equally likely quantiles."""
    bits = draw(key, position)
    return (
        np.float64(_QUANTILES[bits & _QUANTILE_MASK]),
        np.float64(_QUANTILES[bits >> _QUANTILE_BITS & _QUANTILE_MASK]),
        np.float64(_QUANTILES[bits >> 2 * _QUANTILE_BITS & _QUANTILE_MASK]),
    )
