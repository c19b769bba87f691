"""The exceptions that users are meant to see."""


class QnavError(ValueError):
    """Bad input or a failed step. The message names the cause and what to do next."""


class BodyError(QnavError):
    """A body cannot go on. What it has finished is still good, and is kept."""
