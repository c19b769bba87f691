"""Statistics over trials: running totals in constant memory, and how far routes keep from the walls."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import shapely
from scipy.special import stdtrit

from qnav.task.free_space import wall_shapes
from qnav.task.metrics import TRIAL, Rows, wilson_interval
from qnav.task.rules import OUTCOMES, SUCCESS
from qnav.task.runner import Route
from qnav.task.state import Floats
from qnav.task.task import Task

MAPPED_FAILURES = 2_000
_POINTS_A_ROUTE = 100


def path_efficiency(trials: Rows) -> Floats:
    """NaN for a trial that failed."""
    scored = (trials["outcome"] == SUCCESS) & (trials["driven"] > 0)
    return np.divide(trials["shortest"], trials["driven"], out=np.full(len(trials), np.nan), where=scored)  # type: ignore[no-any-return]


@dataclass
class _Mean:
    least: float  # that one value can be
    most: float
    count: int = 0
    total: float = 0.0
    squares: float = 0.0

    def add(self, values: Floats) -> None:
        values = values[~np.isnan(values)].astype(float)
        self.count += len(values)
        self.total += float(values.sum())
        self.squares += float((values * values).sum())

    def mean(self) -> float | None:
        return self.total / self.count if self.count else None

    def interval(self) -> list[float] | None:
        """Student's 95% interval of the mean, cut to what is possible."""
        if self.count < 2:
            return None
        mean = self.total / self.count
        variance = max(self.squares - self.total * mean, 0.0) / (self.count - 1)
        spread = float(stdtrit(self.count - 1, 0.975)) * math.sqrt(variance / self.count)
        return [min(max(mean - spread, self.least), mean), max(min(mean + spread, self.most), mean)]


class MetricTotals:
    """Adds up rows of `TRIAL`, and gives the summary's rates and means with their intervals."""

    def __init__(self, max_steps: int) -> None:
        self.trials = 0
        self.failures: Rows = np.empty(0, TRIAL)  # the first few, for the map
        self.counts = dict.fromkeys((*OUTCOMES, "loop"), 0)
        self._means = {
            "mean_steps": _Mean(1.0, max_steps),
            "path_efficiency": _Mean(0.0, 1.0),
            "near_misses": _Mean(0.0, max_steps),
            "oscillations": _Mean(0.0, max_steps - 1),
        }

    def add(self, trials: Rows) -> None:
        self.trials += len(trials)
        for outcome, name in enumerate(OUTCOMES):
            self.counts[name] += int(np.count_nonzero(trials["outcome"] == outcome))
        self.counts["loop"] += int(trials["loop"].sum())
        succeeded = trials["outcome"] == SUCCESS
        self._means["mean_steps"].add(trials["steps"][succeeded])
        self._means["path_efficiency"].add(path_efficiency(trials))
        self._means["near_misses"].add(trials["near_misses"])
        self._means["oscillations"].add(trials["oscillations"])
        self.failures = np.concatenate([self.failures, trials[~succeeded]])[:MAPPED_FAILURES]

    def metrics(self) -> dict[str, Any]:
        metrics: dict[str, Any] = {"trials": self.trials, "counts": dict(self.counts)}
        for name, count in self.counts.items():
            metrics[f"{name}_rate"] = count / self.trials
            metrics[f"{name}_interval"] = list(wilson_interval(count, self.trials))
        for name, mean in self._means.items():
            metrics[name], metrics[f"{name}_interval"] = mean.mean(), mean.interval()
        return metrics


class Clearance(NamedTuple):
    """Metres between the body's outline and the nearest wall or the rim, as means over successful routes."""

    mean: float | None  # along a route, by distance, so that turning on the spot adds no weight
    least: float | None  # at a route's closest point


def clearance_of(task: Task, routes: Iterable[Route]) -> Clearance:
    """Measured by the arena's geometry, and not by what the ranges see."""
    lines = [
        shapely.LineString(route.points)
        for route in routes
        if route.outcome == SUCCESS and len(route.points) > 1
    ]
    if not lines:
        return Clearance(None, None)
    walls = shapely.STRtree([*wall_shapes(task.arena), shapely.box(*task.arena.boundary.bounds).boundary])
    shares = (np.arange(_POINTS_A_ROUTE) + 0.5) / _POINTS_A_ROUTE
    points = shapely.line_interpolate_point(np.array(lines)[:, None], shares, normalized=True)

    def mean_gap(shapes: object) -> float:
        _, distances = walls.query_nearest(shapes, return_distance=True, all_matches=False)
        return float(distances.mean()) - task.radius

    return Clearance(mean_gap(points.ravel()), mean_gap(lines))
