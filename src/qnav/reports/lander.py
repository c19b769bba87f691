"""Pictures of the lander: the scene with its gauges, a flight in a file or a window, and the policy."""

import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Polygon, Rectangle
from numpy.typing import NDArray
from PIL import Image

from qnav.common.keyboard import QUIT_KEYS
from qnav.reports.arena import BLUE, FLOOR, GREEN, INK, ORANGE, RED
from qnav.reports.window import Window
from qnav.sim import lander
from qnav.sim.lander import Craft, LanderBins
from qnav.task.state import Floats

SCENE_INCHES = 4.0, 5.0
_MOST_FRAMES = 120
_HULL = np.array(
    [(-15, 0), (-9, 12), (-11, 22), (-5, 30), (5, 30), (11, 22), (9, 12), (15, 0), (6, 8), (-6, 8)]
)
_FLAME = np.array([(-6, 8), (6, 8), (0, -22)])
_CRAFT_X, _GAUGE_X, _GAUGE_WIDTH = 130, 290, 160
_TOP_SPEED = 12.0  # of the gauge
_GAUGE_HEIGHTS = {"height": 440, "speed": 360, "fuel": 280}
_THRUST_KEYS = {" ", "up"}
_AGAIN_KEYS = {"r", "R"}


class LanderScene:
    """Heights count upward here. The still parts are drawn once, and each frame adds only what moves."""

    def __init__(self, figure: Figure, caption: str = "") -> None:
        figure.set_facecolor(INK)
        self._figure, self._background = figure, None
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 480), ylim=(-40, 560))
        axes.set_axis_off()
        axes.axhspan(-40, 0, color="#8b8f97")
        axes.text(240, -20, caption, ha="center", va="center", size=9)
        for y in _GAUGE_HEIGHTS.values():
            axes.add_patch(Rectangle((_GAUGE_X, y), _GAUGE_WIDTH, 14, color="#4a505a"))
        safe_x = _GAUGE_X + _GAUGE_WIDTH * lander.SAFE_VELOCITY / _TOP_SPEED
        axes.text(
            safe_x, _GAUGE_HEIGHTS["speed"] - 3, "^\nsafe limit", ha="center", va="top", size=7, color=FLOOR
        )
        self._flame, self._hull = Polygon(_FLAME, color=ORANGE), Polygon(_HULL, color=FLOOR)
        self._bars = [Rectangle((_GAUGE_X, y), 0, 14, linewidth=0) for y in _GAUGE_HEIGHTS.values()]
        self._words = [axes.text(_GAUGE_X, y + 22, "", color=FLOOR) for y in _GAUGE_HEIGHTS.values()]
        self._ending = axes.text(_GAUGE_X, 200, "", size=12, weight="bold")
        patches = [axes.add_patch(patch) for patch in (self._flame, self._hull, *self._bars)]
        self._moving: list[Artist] = [*patches, *self._words, self._ending]
        for artist in self._moving:
            artist.set_animated(True)
        figure.canvas.mpl_connect("draw_event", self._keep_background)
        figure.canvas.draw()

    def _keep_background(self, _: object) -> None:
        self._background = self._figure.canvas.copy_from_bbox(self._figure.bbox)  # type: ignore[attr-defined]

    def show(self, craft: Craft, burning: bool) -> None:
        height, slow, landed = (
            max(lander.TOUCHDOWN - craft.y, 0),
            lander.is_slow(craft),
            lander.has_landed(craft),
        )
        self._hull.set_xy(np.add(_HULL, (_CRAFT_X, height)))
        self._flame.set(xy=np.add(_FLAME, (_CRAFT_X, height)), visible=burning and not landed)
        speed = abs(craft.velocity)
        readings = (
            (f"height {height:.0f}", height / lander.TOUCHDOWN, BLUE),
            (
                f"speed {speed:.1f} {'up' if craft.velocity < 0 else 'down'}",
                speed / _TOP_SPEED,
                GREEN if slow else RED,
            ),
            (f"fuel {craft.fuel:.1f}", craft.fuel / lander.FULL_TANK, ORANGE),
        )
        for words, bar, (text, share, colour) in zip(self._words, self._bars, readings, strict=True):
            words.set_text(text)
            bar.set(width=_GAUGE_WIDTH * min(share, 1), facecolor=colour)
        self._ending.set(
            text="Landed safely" if slow else "Crashed", color=GREEN if slow else RED, visible=landed
        )
        self._figure.canvas.restore_region(self._background)  # type: ignore[attr-defined]
        for artist in self._moving:
            self._figure.draw_artist(artist)
        self._figure.canvas.blit(self._figure.bbox)


class OffscreenScene:
    """The scene with no window."""

    def __init__(self) -> None:
        self._canvas = FigureCanvasAgg(Figure(SCENE_INCHES, dpi=80))
        self._scene = LanderScene(self._canvas.figure)

    def picture(self, craft: Craft, before: Craft) -> NDArray[np.uint8]:
        """In RGB. The flame shows if fuel has been burnt since `before`."""
        self._scene.show(craft, craft.fuel < before.fuel)
        return np.array(self._canvas.buffer_rgba())[:, :, :3]  # type: ignore[no-untyped-call]


def animate_flight(flight: list[Craft], path: Path) -> None:
    """At the speed of play, or quicker for a long flight."""
    camera, stride = OffscreenScene(), max(math.ceil(len(flight) / _MOST_FRAMES), 2)
    ticks = [*range(0, len(flight) - 1, stride), len(flight) - 1]
    pictures = [camera.picture(flight[tick], flight[max(tick - stride, 0)]) for tick in ticks]
    # One palette, from pictures all through the flight, keeps the file small and quick to write.
    samples = np.concatenate(pictures[:: -max(len(pictures) // 6, 1)])
    palette = Image.fromarray(samples).quantize(64, Image.Quantize.FASTOCTREE)
    frames = [
        Image.fromarray(picture).quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures
    ]
    milliseconds = [2_000 // lander.TICKS_PER_SECOND] * (len(frames) - 1) + [2_000]
    frames[0].save(
        path, save_all=True, append_images=frames[1:], duration=milliseconds, loop=0, optimize=False
    )


def draw_policy(bins: LanderBins, q: Floats, flight: list[Craft], path: Path) -> None:
    """The action in each bin of height and velocity, on a full tank, with the flight across them."""
    y, velocity, fuel = bins
    actions = q.reshape(y.bins, velocity.bins, fuel.bins, -1)[:, :, -1].argmax(axis=2)
    velocities = np.linspace(velocity.low, velocity.high, velocity.bins + 1)
    heights = lander.TOUCHDOWN - np.linspace(y.low, y.high, y.bins + 1)
    figure = Figure((6.4, 4.8), layout="constrained")
    title = "lander: greedy policy" + ", in the fullest fuel bin" * (fuel.bins > 1)
    axes = figure.add_subplot(title=title, xlabel="velocity, downward", ylabel="height")
    colours, edge = [FLOOR, ORANGE], "white" if max(y.bins, velocity.bins) <= 60 else "none"
    axes.pcolormesh(
        velocities, heights, actions, cmap=ListedColormap(colours), vmin=0, vmax=1, edgecolor=edge
    )
    starts = np.stack(
        np.meshgrid(np.linspace(0, lander.TOUCHDOWN - 0.01, 300), np.linspace(0, velocity.high, 300)), -1
    )
    hopeless = ~lander.recoverable(starts.reshape(-1, 2)).reshape(starts.shape[:2])
    axes.contourf(
        starts[..., 1], lander.TOUCHDOWN - starts[..., 0], hopeless, [0.5, 1.5], colors=[INK], alpha=0.45
    )
    ys, speeds, _ = np.array(flight).T
    line = axes.plot(speeds, lander.TOUCHDOWN - ys, color=BLUE, label="flight")
    axes.set(xlim=(velocity.low, velocity.high), ylim=(0, lander.TOUCHDOWN))
    keys = [Patch(color=colour, label=name) for colour, name in zip(colours, lander.ACTIONS, strict=True)]
    keys.append(Patch(color=INK, alpha=0.45, label="too late to brake"))
    figure.legend(handles=[*keys, *line], loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)


def fly(policy: Callable[[Craft], int] | None, max_steps: int) -> Iterator[tuple[Craft, int]]:
    """Until the window is left, yield each flight's end and its ticks. With no policy, a person flies."""
    with Window("qnav lander", SCENE_INCHES) as window:
        yield from _flights(window, policy, max_steps)


def _flights(
    window: Window, policy: Callable[[Craft], int] | None, max_steps: int
) -> Iterator[tuple[Craft, int]]:
    caption = "R: again    Q: quit" if policy else "Space: start, then thrust    R: again    Q: quit"
    scene, due = LanderScene(window.figure, caption), time.monotonic()
    craft, ticks, flying = Craft(), 0, bool(policy)
    while not (keys := set(window.keys())) & QUIT_KEYS and not window.closed:
        before = craft
        if keys & _AGAIN_KEYS:
            craft, ticks, flying = Craft(), 0, bool(policy)
        elif flying:
            thrust = bool((keys | window.held) & _THRUST_KEYS)  # a tap may be over between two ticks
            action = policy(craft) if policy else lander.THRUST if thrust else lander.COAST
            craft, ticks = lander.tick(craft, action), ticks + 1
            if lander.has_landed(craft) or ticks == max_steps:
                flying = False
                yield craft, ticks
        elif not ticks:
            flying = bool(keys & _THRUST_KEYS)
        scene.show(craft, craft.fuel < before.fuel)
        due = max(due + 1 / lander.TICKS_PER_SECOND, time.monotonic())
        time.sleep(max(due - time.monotonic(), 0))
