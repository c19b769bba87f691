"""The lander as a problem: flights by a table, our recipe, the published one, and a saved table."""

from collections.abc import Sequence
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from qnav.classics.learning import ClassicLearner, EpisodeBatch, first_action, generator, next_action
from qnav.classics.problem import Findings, Problem, read_description
from qnav.classics.settings import MAX_TABLE_SIZE, ClassicSettings
from qnav.common.errors import QnavError, check_choice
from qnav.common.files import OutputFolder, user_path
from qnav.common.jit import jit_loop
from qnav.common.schema import Number, Record, small_file
from qnav.learn.table import Companion, parse_array
from qnav.learn.update_rules import best_action
from qnav.sim import lander
from qnav.sim.lander import (
    ACTIONS,
    FULL_TANK,
    RANDOM_STARTS,
    Axis,
    Craft,
    LanderBins,
    has_landed,
    lander_state,
    reward_at,
    tick,
)
from qnav.task.random_streams import Purpose
from qnav.task.state import Floats

RANDOM_FLIGHTS = 1_000
MAX_BINS = 1_000  # on each axis

# Few bins do best. A bin that the craft rarely leaves in one tick hides what an action changes, and
# one that it rarely visits stays untaught.
_OUR_BINS = LanderBins(Axis(0.0, lander.TOUCHDOWN, 13), Axis(-3.0, 10.0, 13), Axis(0.0, lander.FULL_TANK, 1))
_OUR_SETTINGS = ClassicSettings(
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
_PUBLISHED_SETTINGS = ClassicSettings(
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


@jit_loop
def _learn_episodes(bins: LanderBins, batch: EpisodeBatch, starts: Floats) -> None:
    steps_left = batch.steps_left
    for episode in range(len(starts)):
        craft = Craft(starts[episode, 0], starts[episode, 1], FULL_TANK)
        state = lander_state(bins, craft)
        action = first_action(batch, episode, state)
        for _ in range(min(batch.max_steps, steps_left)):
            craft = tick(craft, action)
            after, landed = lander_state(bins, craft), has_landed(craft)
            action = next_action(batch, episode, state, action, reward_at(craft), after, landed)
            if landed:
                break
            state = after
        steps_left -= batch.lengths[episode]


@jit_loop
def _fly(bins: LanderBins, q: Floats, starts: Floats, max_steps: int, rewards: Floats) -> None:
    for flight in range(len(starts)):
        craft = Craft(starts[flight, 0], starts[flight, 1], FULL_TANK)
        for _ in range(max_steps):
            craft = tick(craft, best_action(q, lander_state(bins, craft)))
            if has_landed(craft):
                break
        rewards[flight] = reward_at(craft)


class _LanderEpisodes:
    block_steps = 10_000_000

    def __init__(self, bins: LanderBins) -> None:
        self._bins = bins

    def blank_table(self, value: float) -> Floats:
        return np.full((self._bins.states, len(ACTIONS)), value)

    def play(self, batch: EpisodeBatch, anywhere: float, rng: np.random.Generator) -> None:
        """Hopeless starts stay in: they teach a bin that lies across the edge of recovery to brake."""
        count = len(batch.keys)
        elsewhere = rng.random((count, 1)) < anywhere
        starts = np.where(elsewhere, rng.uniform(*RANDOM_STARTS, (count, 2)), Craft()[:2])
        _learn_episodes(self._bins, batch, starts)


class LanderPolicy(NamedTuple):
    """A table with its bins, flown greedily."""

    bins: LanderBins
    q: Floats

    def action(self, craft: Craft) -> int:
        return best_action(self.q, lander_state(self.bins, craft))

    def final_rewards(self, starts: Floats, max_steps: int) -> Floats:
        """For rows of y and velocity. A flight that the step limit ends earns nothing."""
        rewards = np.empty(len(starts))
        _fly(self.bins, self.q, starts, max_steps, rewards)
        return rewards

    def flight(self, max_steps: int) -> list[Craft]:
        """Each moment, from the standard start to the end."""
        crafts = [Craft()]
        while len(crafts) <= max_steps and not has_landed(crafts[-1]):
            crafts.append(tick(crafts[-1], self.action(crafts[-1])))
        return crafts


class Lander(Problem):
    """The lander, learned by our recipe (`best`) or by the `published` one."""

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
        self.settings, self.source = usual.changed(**choices), _LanderEpisodes(self.bins)

    def judge(self, q: Floats, seed: int) -> Findings:
        verdict = score(LanderPolicy(self.bins, q), self.settings.max_steps, seed)
        if self._recipe == "published":
            return verdict
        rival = Lander("published")
        rates = rival.judge(ClassicLearner(rival.source, rival.settings, seed).run().q, seed).summary
        line = (
            f"The published recipe, with this seed: {'lands' if rates['success_rate'] else 'fails'} from the "
            f"standard start, and lands from {rates['success_rate_random']:.1%} of the random ones."
        )
        return verdict | Findings({"published": rates}, [line])

    def definition(self) -> dict[str, Any]:
        bins = {name: axis._asdict() for name, axis in self.bins._asdict().items()}
        return {"actions": list(lander.ACTIONS), "recipe": self._recipe, "bins": bins}

    def draw(self, q: Floats, output: OutputFolder) -> None:
        draw_lander(LanderPolicy(self.bins, q), self.settings.max_steps, output)


def score(policy: LanderPolicy, max_steps: int, seed: int) -> Findings:
    """From the standard start, and from random ones that played no part in learning."""
    flight = policy.flight(max_steps)
    starts = lander.random_starts(generator(Purpose.EVALUATION, seed), RANDOM_FLIGHTS)
    rewards = policy.final_rewards(starts, max_steps)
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
    return Findings(summary, lines)


def tell_flight(end: Craft, ticks: int) -> str:
    """How a flight ended, in words."""
    if not lander.has_landed(end):
        return f"still aloft after {ticks:,} ticks."
    ending = "landed safely" if lander.is_slow(end) else "crashed"
    return (
        f"{ending} at a velocity of {end.velocity:.2f} after {ticks:,} ticks, with {end.fuel:.1f} fuel left."
    )


def draw_lander(policy: LanderPolicy, max_steps: int, output: OutputFolder) -> None:
    """Write the picture of the policy, and the animation of its flight."""
    from qnav.reports.lander import animate_flight, draw_policy

    flight = policy.flight(max_steps)
    draw_policy(*policy, flight, output.path("lander_policy.png"))
    animate_flight(flight, output.path("lander_flight.gif"))


class _SavedAxis(Record):
    low: Number
    high: Number
    bins: Annotated[int, Field(ge=1, le=MAX_BINS)]


class _SavedBins(Record):
    y: _SavedAxis
    velocity: _SavedAxis
    fuel: _SavedAxis


class _LanderCompanion(Companion):
    bins: _SavedBins


def load_lander_policy(path: str | Path) -> LanderPolicy:
    """From a saved table's .npy, with its .json beside it."""
    path = user_path(path)
    companion = _LanderCompanion.parse(read_description(path, Lander.name), path.with_suffix(".json"))
    bins = LanderBins(*(Axis(axis.low, axis.high, axis.bins) for _, axis in companion.bins))
    data = small_file(path, _MAX_TABLE_BYTES).read_bytes()
    companion.check_belongs_to(data, path)
    wanted = "it should hold two numbers for each bin of its .json. Restore both, or train again."
    q = np.ascontiguousarray(parse_array(data, path, (bins.states, len(lander.ACTIONS)), wanted), float)
    if not np.isfinite(q).all() or any(axis.high - axis.low <= 1e-9 for axis in bins):
        raise QnavError(f"{path} is damaged: {wanted}")
    return LanderPolicy(bins, q)
