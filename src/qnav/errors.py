"""The one exception that users are meant to see."""


class QnavError(ValueError):
    """Bad input or a failed step. The message names the cause and what to do next."""
