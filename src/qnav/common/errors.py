"""The exceptions that users are meant to see, and checks of the values that they give."""

import math
from collections.abc import Sequence
from numbers import Integral, Real

MAX_SEED = 2**64 - 1


class QnavError(ValueError):
    """Bad input or a failed step. The message names the cause and what to do next."""


class BackendError(QnavError):
    """A backend cannot go on. What it has finished is still good, and is kept."""


def check_choice(kind: str, value: str, choices: Sequence[str]) -> None:
    """Refuse a value that is none of the choices, and list them."""
    if value not in choices:
        raise QnavError(f"Unknown {kind} '{value}'. Use one of: {', '.join(choices)}.")


def whole_number(name: str, value: object, least: int, most: int) -> int:
    """As a plain int, since numpy's cannot be written as JSON."""
    if not isinstance(value, Integral):
        raise QnavError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r:.80}.")
    if not least <= int(value) <= most:
        raise QnavError(f"{name} must be from {least:,} to {most:,}, not {int(value):,}.")
    return int(value)


def checked_seed(seed: object) -> int:
    """As a plain int, or refused."""
    return whole_number("The seed", seed, 0, MAX_SEED)


def real_number(name: str, value: object) -> float:
    """As a plain float. NaN, infinity and anything that is no number are refused."""
    if not isinstance(value, Real) or not math.isfinite(value):
        raise QnavError(f"{name} must be a finite number, not {value!r:.80}.")
    return float(value)


class TrialStoppedError(Exception):
    """The user ended the run in mid-trial, so that trial does not count."""
