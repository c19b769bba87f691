"""The lander as a problem: our recipe, the published one, and a saved table."""

from collections.abc import Sequence
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from qnav.classics import lander
from qnav.classics.flying import LanderPlayground, Pilot
from qnav.classics.lander import Axis, Craft, LanderBins
from qnav.classics.learning import Learner, generator
from qnav.classics.problem import Problem, Verdict
from qnav.classics.saved import read_description
from qnav.classics.settings import MAX_TABLE_SIZE, Settings
from qnav.errors import QnavError, check_choice
from qnav.files import Results, user_path
from qnav.task.saved import Companion, parse_array
from qnav.task.schema import Number, Record, small_file
from qnav.task.state import Floats
from qnav.task.streams import Purpose

RANDOM_FLIGHTS = 1_000
MAX_BINS = 1_000  # on each axis

# Few bins do best. A bin that the craft rarely leaves in one tick hides what an action changes, and
# one that it rarely visits stays untaught.
_OUR_BINS = LanderBins(Axis(0.0, lander.TOUCHDOWN, 13), Axis(-3.0, 10.0, 13), Axis(0.0, lander.FULL_TANK, 1))
_OUR_SETTINGS = Settings(
    steps=30_000_000,
    max_steps=lander.MAX_TICKS,
    gamma=0.999,
    alpha=0.1,
    alpha_end=0.001,
    epsilon=1.0,
    epsilon_end=0.01,
    anywhere=0.9,
)
# The published table also has 20 bins of x, which never changes. The ranges and the length are our choice.
_PUBLISHED_BINS = LanderBins(
    Axis(0.0, lander.GROUND, 20), Axis(-10.0, 10.0, 20), Axis(0.0, lander.FULL_TANK, 100)
)
_PUBLISHED_SETTINGS = Settings(
    episodes=10_000,
    max_steps=lander.MAX_TICKS,
    gamma=0.99,
    alpha=0.1,
    epsilon=1.0,
    epsilon_end=0.01,
    epsilon_decay=0.995,
)
_RECIPES = {"best": (_OUR_BINS, _OUR_SETTINGS), "published": (_PUBLISHED_BINS, _PUBLISHED_SETTINGS)}

_MAX_TABLE_BYTES = 200_000_000


class Lander(Problem):
    name = "lander"

    def __init__(self, recipe: str = "best", bins: Sequence[int] | None = None, **choices: Any) -> None:
        """`bins` counts those of y and of the velocity."""
        check_choice("recipe", recipe, list(_RECIPES))
        self._recipe, (self.bins, usual) = recipe, _RECIPES[recipe]
        if bins is not None:
            if len(bins) != 2 or not all(isinstance(n, Integral) and 1 <= n <= MAX_BINS for n in bins):
                raise QnavError(f"Bins must be two whole numbers from 1 to {MAX_BINS:,}, not {bins}.")
            y, velocity = (axis._replace(bins=int(n)) for axis, n in zip(self.bins[:2], bins, strict=True))
            self.bins = LanderBins(y, velocity, self.bins.fuel)
            if self.bins.states * len(lander.ACTIONS) > MAX_TABLE_SIZE:
                raise QnavError(f"Those bins make a table of over {MAX_TABLE_SIZE:,} values. Use fewer.")
        self.settings, self.playground = usual.changed(**choices), LanderPlayground(self.bins)

    def judge(self, q: Floats, seed: int) -> Verdict:
        verdict = score(Pilot(self.bins, q), self.settings.max_steps, seed)
        if self._recipe == "published":
            return verdict
        rival = Lander("published")
        rates = rival.judge(Learner(rival.playground, rival.settings, seed).run().q, seed).summary
        line = (
            f"The published recipe, with this seed: {'lands' if rates['success_rate'] else 'fails'} from the "
            f"standard start, and lands from {rates['success_rate_random']:.1%} of the random ones."
        )
        return verdict | Verdict({"published": rates}, [line])

    def definition(self) -> dict[str, Any]:
        bins = {name: axis._asdict() for name, axis in self.bins._asdict().items()}
        return {"actions": list(lander.ACTIONS), "recipe": self._recipe, "bins": bins}

    def draw(self, q: Floats, results: Results) -> None:
        draw_pilot(Pilot(self.bins, q), self.settings.max_steps, results)


def score(pilot: Pilot, max_steps: int, seed: int) -> Verdict:
    """From the standard start, and from random ones that played no part in learning."""
    flight = pilot.flight(max_steps)
    starts = lander.random_starts(generator(Purpose.EVALUATION, seed), RANDOM_FLIGHTS)
    rewards = pilot.final_rewards(starts, max_steps)
    safe, crashed, aloft = (int(np.sum(np.sign(rewards) == sign)) for sign in (1, -1, 0))
    summary = {
        "success_rate": float(lander.reward_at(flight[-1]) > 0),
        "success_rate_random": safe / RANDOM_FLIGHTS,
        "crash_rate_random": crashed / RANDOM_FLIGHTS,
        "timeout_rate_random": aloft / RANDOM_FLIGHTS,
    }
    lines = [
        f"From the standard start: {tell_flight(flight[-1], len(flight) - 1)}",
        f"From {RANDOM_FLIGHTS:,} random starts: {safe:,} landed safely, {crashed:,} crashed, and "
        f"{aloft:,} were still aloft at the step limit.",
    ]
    return Verdict(summary, lines)


def tell_flight(end: Craft, ticks: int) -> str:
    if not lander.has_landed(end):
        return f"still aloft after {ticks:,} ticks."
    ending = "landed safely" if lander.is_slow(end) else "crashed"
    return (
        f"{ending} at a velocity of {end.velocity:.2f} after {ticks:,} ticks, with {end.fuel:.1f} fuel left."
    )


def draw_pilot(pilot: Pilot, max_steps: int, results: Results) -> None:
    from qnav.classics.lander_pictures import animate_flight, draw_policy

    flight = pilot.flight(max_steps)
    draw_policy(pilot, flight, results.path("lander_policy.png"))
    animate_flight(flight, results.path("lander_flight.gif"))


class _SavedAxis(Record):
    low: Number
    high: Number
    bins: Annotated[int, Field(ge=1, le=MAX_BINS)]


class _SavedBins(Record):
    y: _SavedAxis
    velocity: _SavedAxis
    fuel: _SavedAxis


class _Companion(Companion):
    bins: _SavedBins


def load_pilot(path: str | Path) -> Pilot:
    """From a saved table's .npy, with its .json beside it."""
    path = user_path(path)
    companion = _Companion.parse(read_description(path, Lander.name), path.with_suffix(".json"))
    bins = LanderBins(*(Axis(axis.low, axis.high, axis.bins) for _, axis in companion.bins))
    data = small_file(path, _MAX_TABLE_BYTES).read_bytes()
    companion.check_belongs_to(data, path)
    wanted = "it should hold two numbers for each bin of its .json. Restore both, or train again."
    q = np.ascontiguousarray(parse_array(data, path, (bins.states, len(lander.ACTIONS)), wanted), float)
    if not np.isfinite(q).all() or any(axis.high - axis.low <= 1e-9 for axis in bins):
        raise QnavError(f"{path} is damaged: {wanted}")
    return Pilot(bins, q)
