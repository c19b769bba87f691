"""Shows a camera's pictures in a window, with a caption."""

from collections.abc import Callable
from contextlib import ExitStack

import cv2

from qnav.vision.arrays import Picture, shrunk
from qnav.window import QUIT_KEYS, NoWindowError, Window

_WIDTH_PX = 960


def preview_size(picture: Picture) -> Picture:
    """Small enough to redraw many times a second."""
    return shrunk(picture, max(1, round(picture.shape[1] / _WIDTH_PX)))


class Preview(Window):
    def __init__(self, title: str) -> None:
        super().__init__(title, (9.6, 6.2))
        axes = self.figure.add_axes((0, 0.125, 1, 0.875))
        axes.set_axis_off()
        self._image = axes.imshow([[(0, 0, 0)]], interpolation="nearest")
        self._caption = self.figure.text(0.5, 0.06, "", ha="center", va="center", size=12, wrap=True)

    def show(self, picture: Picture, caption: str) -> None:
        """The picture is blue, green, red."""
        self._image.set_data(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB))
        self._image.set_extent((0, picture.shape[1], picture.shape[0], 0))
        self._caption.set_text(caption)
        self.redraw()

    def dismissed(self) -> bool:
        return bool(QUIT_KEYS & set(self.keys())) or self.closed


def open_preview(stack: ExitStack, title: str, say: Callable[[str], None]) -> Preview | None:
    """None where there is no screen, since the work can do without. `stack` closes the window."""
    try:
        return stack.enter_context(Preview(title))
    except NoWindowError as error:
        say(f"{error} Going on without it.")
        return None
