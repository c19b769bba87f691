"""Intervals from resampling training seeds, which vary far more than the test trials do."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from qnav.task.state import Floats

_RESAMPLES = 20_000


class Estimate(NamedTuple):
    """A mean with its 95% interval, which one seed cannot give."""

    mean: float
    low: float | None
    high: float | None


def mean_of(values: Sequence[float]) -> Estimate:
    return _estimate(fmean(values), _resampled_means(values, 0), len(values))


def difference_of(first: Sequence[float], second: Sequence[float]) -> Estimate:
    """The first mean less the second, with the two resampled apart."""
    resampled = _resampled_means(first, 0) - _resampled_means(second, 1)
    return _estimate(fmean(first) - fmean(second), resampled, min(len(first), len(second)))


def _resampled_means(values: Sequence[float], stream: int) -> Floats:
    return np.asarray(np.random.default_rng(stream).choice(values, (_RESAMPLES, len(values))).mean(axis=1))


def _estimate(mean: float, resampled: Floats, seeds: int) -> Estimate:
    """Plain percentiles are too narrow for a few seeds, so these are expanded as Student's t would be."""
    if seeds < 2:
        return Estimate(mean, None, None)
    tail = NormalDist().cdf(-math.sqrt(seeds / (seeds - 1)) * float(stdtrit(seeds - 1, 0.975)))
    low, high = np.quantile(resampled, (tail, 1 - tail)).tolist()
    return Estimate(mean, min(low, mean), max(high, mean))  # rounding must not leave the mean outside
