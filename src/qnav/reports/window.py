"""Windows that a loop keeps redrawing, and that hear keys."""

from contextlib import ExitStack
from typing import Any, Self

import cv2

from qnav.common.errors import QnavError
from qnav.common.events import Listener, Notice
from qnav.common.keyboard import QUIT_KEYS
from qnav.vision.arrays import Picture, shrunk

_WIDTH_PX = 960


class NoWindowError(QnavError):
    """There is no screen, or no toolkit to draw on it."""


class Window:
    """A matplotlib window. Making one raises `NoWindowError` where none can open."""

    def __init__(self, title: str, inches: tuple[float, float]) -> None:
        import matplotlib.pyplot as plt

        try:
            with plt.rc_context({"toolbar": "none"}):
                self.figure = plt.figure(figsize=inches)
        except Exception as error:  # each toolkit has errors of its own
            cause = str(error).strip().partition("\n")[0].rstrip(" .:")
            raise NoWindowError(
                f"Cannot open a window: {cause:.150}. "
                "Check the screen, and this Python's Tk (python3-tk on Debian)."
            ) from None
        canvas, self._close = self.figure.canvas, plt.close
        if not canvas.manager or not canvas.required_interactive_framework:
            plt.close(self.figure)
            raise NoWindowError(
                "Cannot open a window: there is no screen, or this Python lacks Tk (python3-tk on Debian)."
            )
        self.closed = False
        self.held: set[str] = set()
        self._pressed: list[str] = []
        canvas.manager.set_window_title(title)
        canvas.mpl_disconnect(canvas.manager.key_press_handler_id or 0)  # its own keys save and zoom
        canvas.mpl_connect("key_press_event", self._on_press)
        canvas.mpl_connect("key_release_event", self._on_release)
        canvas.mpl_connect("close_event", lambda _: setattr(self, "closed", True))
        self.figure.show()

    def redraw(self) -> None:
        if not self.closed:
            self.figure.canvas.draw_idle()
            self.figure.canvas.flush_events()

    def keys(self) -> list[str]:
        """The keys pressed since the last call, by matplotlib's names: "q", " ", "up", "escape"."""
        if not self.closed:
            self.figure.canvas.flush_events()
        pressed, self._pressed = self._pressed, []
        return pressed

    def _on_press(self, event: Any) -> None:
        if event.key:
            self._pressed.append(event.key)
            self.held.add(event.key)

    def _on_release(self, event: Any) -> None:
        self.held.discard(" " if event.key == "space" else event.key)  # as Tk names it on the way up

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close(self.figure)


def preview_size(picture: Picture) -> Picture:
    """Small enough to redraw many times a second."""
    return shrunk(picture, max(1, round(picture.shape[1] / _WIDTH_PX)))


class Preview(Window):
    """A window for a camera's picture, with a caption."""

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


def open_preview(stack: ExitStack, title: str, emit: Listener) -> Preview | None:
    """None where there is no screen, since the work can do without. `stack` closes the window."""
    try:
        return stack.enter_context(Preview(title))
    except NoWindowError as error:
        emit(Notice(f"{error} Going on without it."))
        return None
