"""A matplotlib window that a loop keeps redrawing, and that hears keys."""

from typing import Any, Self

from qnav.errors import QnavError

QUIT_KEYS = {"q", "Q", "escape", "ctrl+c"}


class NoWindowError(QnavError):
    """There is no screen, or no toolkit to draw on it."""


class Window:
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
