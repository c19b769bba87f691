"""Draws an arena, for every picture that shows one."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle
from numpy.typing import NDArray

from qnav.task.arena import Arena, Box
from qnav.task.pose import Pose

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, GREEN, ORANGE, RED, PURPLE = "#0072b2", "#009e73", "#e69f00", "#d55e00", "#cc79a7"
INK, FLOOR = "#2b3038", "#f6f4ef"


def _rectangle(box: Box, **style: object) -> Rectangle:
    return Rectangle(box.bounds[:2], *box.size, **style)  # type: ignore[arg-type]


def arena_figure(arena: Arena, inches: float = 5.5) -> tuple[Figure, Axes]:
    width, height = arena.size
    figure = Figure((inches, inches * min(max(height / width, 0.4), 1.3) + 0.3), layout="constrained")
    axes = figure.add_subplot(aspect="equal", facecolor=FLOOR, xlabel="x (m)", ylabel="y (m)")
    axes.set(xlim=(-width / 2, width / 2), ylim=(-height / 2, height / 2))
    axes.spines[:].set(color=INK, linewidth=2.5)
    axes.add_collection(PatchCollection([_rectangle(wall) for wall in arena.walls], color=INK, zorder=3))
    axes.add_patch(_rectangle(arena.start, facecolor=ORANGE, edgecolor=ORANGE, alpha=0.4))
    axes.add_patch(Circle(arena.goal.center, arena.goal.radius, color=GREEN, alpha=0.35))
    for word, centre in ("start", arena.start.center), ("goal", arena.goal.center):
        axes.text(*centre, word, ha="center", va="center", color=INK, fontsize=9, zorder=6)
    return figure, axes


def draw_robot(axes: Axes, radius: float, pose: Pose) -> None:
    x, y, heading = pose
    axes.add_patch(Circle((x, y), radius, color=BLUE, alpha=0.5, zorder=4))
    axes.plot((x, x + radius * math.cos(heading)), (y, y + radius * math.sin(heading)), color=INK, zorder=5)


def snapshot(arena: Arena, radius: float, route: Sequence[Pose]) -> NDArray[np.uint8]:
    """An RGB picture of the robot at the end of its route so far."""
    figure, axes = arena_figure(arena)
    if route:
        axes.plot(*np.array(route).T[:2], color=BLUE)
        draw_robot(axes, radius, route[-1])
    canvas = FigureCanvasAgg(figure)
    canvas.draw()  # type: ignore[no-untyped-call]
    return np.array(canvas.buffer_rgba())[:, :, :3]  # type: ignore[no-untyped-call]
