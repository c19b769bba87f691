"""What a run tells its listeners as it goes. The terminal, the Webots window and the logs are listeners."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


class Event:
    """A listener ignores the kinds that it has no use for. Those about trials are in `qnav.runs.trials`."""


@dataclass(frozen=True)
class WorkStarted(Event):
    """The checks have passed, and the work begins. Setting `stop` ends it early and keeps what is done.

    Work without a `stop` is ended by KeyboardInterrupt.
    """

    stop: threading.Event | None


@dataclass(frozen=True)
class Progress(Event):
    """How much of the work called `title` is done, from 0 to 1. It may come from any thread."""

    title: str
    share: float
    remark: str = ""


@dataclass(frozen=True)
class Notice(Event):
    """Words for the user. An `aside` is no part of the results, and goes to standard error."""

    text: str
    level: Literal["info", "headline", "warning", "aside"] = "info"


Listener = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The listener of a run that nobody watches."""
