"""The lander in a window, flown by the keyboard or by a table."""

import time
from collections.abc import Iterator

from qnav.classics import lander
from qnav.classics.flying import Pilot
from qnav.classics.lander import Craft
from qnav.classics.lander_pictures import SCENE_INCHES, Scene
from qnav.window import QUIT_KEYS, Window

_THRUST_KEYS = {" ", "up"}
_AGAIN_KEYS = {"r", "R"}


def fly(pilot: Pilot | None, max_steps: int) -> Iterator[tuple[Craft, int]]:
    """Until the window is left, yield each flight's end and its ticks. With no pilot, a person flies."""
    with Window("qnav lander", SCENE_INCHES) as window:
        yield from _flights(window, pilot, max_steps)


def _flights(window: Window, pilot: Pilot | None, max_steps: int) -> Iterator[tuple[Craft, int]]:
    caption = "R: again    Q: quit" if pilot else "Space: start, then thrust    R: again    Q: quit"
    scene, due = Scene(window.figure, caption), time.monotonic()
    craft, ticks, flying = Craft(), 0, bool(pilot)
    while not (keys := set(window.keys())) & QUIT_KEYS and not window.closed:
        before = craft
        if keys & _AGAIN_KEYS:
            craft, ticks, flying = Craft(), 0, bool(pilot)
        elif flying:
            thrust = bool((keys | window.held) & _THRUST_KEYS)  # a tap may be over between two ticks
            action = pilot.action(craft) if pilot else lander.THRUST if thrust else lander.COAST
            craft, ticks = lander.tick(craft, action), ticks + 1
            if lander.has_landed(craft) or ticks == max_steps:
                flying = False
                yield craft, ticks
        elif not ticks:
            flying = bool(keys & _THRUST_KEYS)
        scene.show(craft, craft.fuel < before.fuel)
        due = max(due + 1 / lander.TICKS_PER_SECOND, time.monotonic())
        time.sleep(max(due - time.monotonic(), 0))
