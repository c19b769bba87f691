"""The settings of a run, and how a user's choices change a problem's own."""

import math
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any, Self, get_args

import numpy as np

from qnav.common.choices import UpdateRule
from qnav.common.errors import QnavError, check_choice, whole_number
from qnav.learn.recipes import MAX_EPISODES, decaying, falling
from qnav.task.state import Floats, Ints

MAX_GAMMA = 0.9999
MAX_REWARD = 1e9
MAX_TABLE_SIZE = 10_000_000
_COUNTS = {"episodes": MAX_EPISODES, "steps": 10**11, "max_steps": 10**6}
_EXPLORING_SHARE = 0.8  # of a run, after which epsilon has reached its end


@dataclass(frozen=True)
class ClassicSettings:
    """A run lasts for `episodes` or for `steps`. A rate with no end stays as it is."""

    algo: UpdateRule = "qlearning"
    episodes: int | None = None
    steps: int | None = None
    max_steps: int = 100  # in one episode
    gamma: float = 0.99
    alpha: float = 0.1
    alpha_end: float | None = None
    epsilon: float = 0.1
    epsilon_end: float | None = None
    epsilon_decay: float | None = None  # per episode; without it, epsilon falls over the run
    anywhere: float = 0.0  # the share of episodes that begin in a random state
    initial_q: float = 0.0

    def changed(self, **choices: Any) -> Self:
        """With these choices, checked. None is no choice. A new rate drops the old one's schedule."""
        choices = {name: value for name, value in choices.items() if value is not None}
        for name, value in choices.items():
            check_choice("setting", name, [field.name for field in fields(self)])
            choices[name] = _checked(name, value)
        if "episodes" in choices and "steps" in choices:
            raise QnavError("A run's length is in episodes or in steps. Give only one of them.")
        dropped: dict[str, Any] = {}
        if "episodes" in choices or "steps" in choices:
            dropped |= {"episodes": None, "steps": None}
        if "alpha" in choices:
            dropped["alpha_end"] = None
        if "epsilon" in choices:
            dropped |= {"epsilon_end": None, "epsilon_decay": None}
        settings = replace(self, **dropped | choices)
        if (settings.epsilon_end or 0) > settings.epsilon:
            raise QnavError(f"Epsilon starts at {settings.epsilon:g} and can only fall. Give a lower end.")
        return settings

    def alphas(self, shares: Floats) -> Floats:
        """At these shares of the run."""
        return falling(self.alpha, self.alpha_end or self.alpha, shares)

    def epsilons(self, episodes: Ints, shares: Floats) -> Floats:
        if self.epsilon_decay is not None:
            return decaying(self.epsilon, self.epsilon_decay, self.epsilon_end or 0.0, episodes)
        end = self.epsilon if self.epsilon_end is None else self.epsilon_end
        to_fall: Floats = np.maximum(1 - shares / _EXPLORING_SHARE, 0) ** 3
        return end + (self.epsilon - end) * to_fall


def check_gamma(gamma: float) -> None:
    """Refuse a discount under which a loop has no finite value."""
    if not 0 <= gamma <= MAX_GAMMA:
        raise QnavError(
            f"Gamma must be from 0 to {MAX_GAMMA}, not {gamma:g}. "
            "Without a discount, a loop has no finite value."
        )


def _checked(name: str, value: Any) -> Any:
    words = name.replace("_", " ").capitalize()
    if name == "algo":
        check_choice("algorithm", value, get_args(UpdateRule))
        return str(value)
    if name in _COUNTS:
        return whole_number(words, value, 1, _COUNTS[name])
    if not isinstance(value, Real) or not math.isfinite(value):
        raise QnavError(f"{words} must be a number, not {value!r}.")
    number = float(value)
    low, high = (-MAX_REWARD, MAX_REWARD) if name == "initial_q" else (0, 1)
    if name == "gamma":
        check_gamma(number)
    elif name.startswith("alpha") and not 0 < number <= 1:
        raise QnavError(f"{words} must be above 0 and at most 1, not {number:g}.")
    elif not low <= number <= high:
        raise QnavError(f"{words} must be from {low:g} to {high:g}, not {number:g}.")
    return number
