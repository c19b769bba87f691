"""The person at the laptop: what they are told, and the keys with which they halt the robot."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from qnav.common.errors import TrialStoppedError
from qnav.common.keyboard import QUIT_KEYS

KEYS_HELP = "Any key halts the robot, G lets it go on, and Q ends the run."
_PAUSED_POLL_S = 0.01


@dataclass
class OperatorConsole:
    """Any key halts the robot, G lets it go on, and Q sets `stop`."""

    tell: Callable[[str], None]
    stop: threading.Event = field(default_factory=threading.Event)
    keyboards: list[Callable[[], list[str]]] = field(default_factory=list)
    redraw: Callable[[], None] = lambda: None
    paused: bool = False
    notice: str | None = None  # why the robot is waiting
    notices: int = 0  # how often it has had to

    def say(self, notice: str | None) -> None:
        """Only when it changes."""
        if notice != self.notice:
            self.tell(notice or "Going on.")
            self.notices += notice is not None
        self.notice = notice

    def attend(self) -> None:
        """Call this often. It raises once the run is to end."""
        for key in [key.lower() for keyboard in self.keyboards for key in keyboard()]:
            if key in QUIT_KEYS:
                self.stop.set()
            self.paused = key != "g"
        if self.stop.is_set():
            raise TrialStoppedError
        self.redraw()

    def idle(self) -> None:
        """In the wall's time, so that a paused virtual robot does not keep a core busy."""
        time.sleep(_PAUSED_POLL_S)
