"""The exceptions that users are meant to see."""

from collections.abc import Sequence


class QnavError(ValueError):
    """Bad input or a failed step. The message names the cause and what to do next."""


class BodyError(QnavError):
    """A body cannot go on. What it has finished is still good, and is kept."""


def check_choice(kind: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise QnavError(f"Unknown {kind} '{value}'. Use one of: {', '.join(choices)}.")
