"""Pictures of an arena: the base of every route plot, and the floor plan that `qnav draw` makes."""

import io
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Patch, Rectangle
from matplotlib.patheffects import withStroke
from numpy.typing import NDArray
from shapely.plotting import patch_from_polygon

from qnav.task.arena import Arena, Goal
from qnav.task.free_space import free_space, goal_shape, space_joined_to_goal, start_shape, wall_shapes
from qnav.task.pose import Pose
from qnav.task.robot import Robot
from qnav.task.state import Floats

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, GREEN, ORANGE, RED, PURPLE = "#0072b2", "#009e73", "#e69f00", "#d55e00", "#cc79a7"
INK, FLOOR = "#2b3038", "#f6f4ef"
_MOST_NUMBERED = 100  # walls


def wall_patch(shapes: Sequence[shapely.Geometry], **style: Any) -> PatchCollection:
    """Polygons whose holes stay open."""
    return PatchCollection([patch_from_polygon(shape) for shape in shapely.orient_polygons(shapes)], **style)


def arena_figure(
    arena: Arena, inches: float = 5.5, goals: Mapping[str, Goal] | None = None
) -> tuple[Figure, Axes]:
    """A figure of the walls, the start and the goal, to draw more on. `goals` replace the arena's own."""
    width, height = arena.size
    figure = Figure((inches, inches * min(max(height / width, 0.4), 1.3) + 0.3), layout="constrained")
    axes = figure.add_subplot(aspect="equal", facecolor=FLOOR, xlabel="x (m)", ylabel="y (m)")
    axes.set(xlim=(-width / 2, width / 2), ylim=(-height / 2, height / 2))
    axes.spines[:].set(
        color=INK, linewidth=2.5 if arena.rim else 1, linestyle="solid" if arena.rim else "dashed"
    )
    axes.add_collection(wall_patch(wall_shapes(arena), color=INK, zorder=3))
    axes.add_patch(Rectangle(arena.start.bounds[:2], *arena.start.size, color=ORANGE, alpha=0.4))
    goals = {"goal": arena.goal} if goals is None else goals
    for goal in goals.values():
        axes.add_patch(Circle(goal.center, goal.radius, color=GREEN, alpha=0.35))
    for word, centre in ("start", arena.start.center), *((word, it.center) for word, it in goals.items()):
        axes.text(*centre, word, ha="center", va="center", color=INK, fontsize=9, zorder=6, parse_math=False)
    return figure, axes


def _draw_robot(axes: Axes, radius: float, pose: Pose) -> None:
    x, y, heading = pose
    axes.add_patch(Circle((x, y), radius, color=BLUE, alpha=0.5, zorder=4))
    axes.plot((x, x + radius * math.cos(heading)), (y, y + radius * math.sin(heading)), color=INK, zorder=5)


def snapshot(arena: Arena, radius: float, route: Sequence[Pose]) -> NDArray[np.uint8]:
    """An RGB picture of the robot at the end of its route so far."""
    figure, axes = arena_figure(arena)
    if route:
        axes.plot(*np.array(route).T[:2], color=BLUE)
        _draw_robot(axes, radius, route[-1])
    canvas = FigureCanvasAgg(figure)
    canvas.draw()  # type: ignore[no-untyped-call]
    return np.array(canvas.buffer_rgba())[:, :, :3]  # type: ignore[no-untyped-call]


def floor_plan(arena: Arena, robot: Robot, way: Floats | None) -> Figure:
    """It takes no `Task`, since an arena that is refused needs its picture most."""
    figure, axes = arena_figure(arena, inches=8)
    radius = robot.radius + robot.margin
    free = free_space(arena, radius)
    areas = (
        (shapely.box(*arena.boundary.bounds) - free, "too near a wall for the robot's centre", INK, 0.13),
        (free - space_joined_to_goal(arena, radius), "shut off from the goal", RED, 0.3),
    )
    legend: list[Patch | Line2D] = []
    for area, label, colour, alpha in areas:
        if area.area > 1e-9:
            shape = shapely.orient_polygons(area)  # or its holes would be filled
            legend.append(patch_from_polygon(shape, color=colour, alpha=alpha, linewidth=0, label=label))
            axes.add_artist(legend[-1])
    if len(arena.walls) <= _MOST_NUMBERED:
        badge = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": INK}
        for number, wall in enumerate(arena.walls, 1):
            axes.text(*wall.middle, str(number), ha="center", va="center", size=8, bbox=badge, zorder=5)
    for name, point in arena.places.items():
        axes.plot(*point, "o", color=PURPLE, zorder=5)
        axes.annotate(name, point, (5, 5), textcoords="offset points", size=9, zorder=6, parse_math=False)
    # These show even where a wall covers them.
    axes.plot(*shapely.get_coordinates(start_shape(arena)).T, color=ORANGE, zorder=4)
    axes.plot(*shapely.get_coordinates(goal_shape(arena.goal)).T, color=GREEN, zorder=4)
    for text in axes.texts:
        text.set_path_effects([withStroke(linewidth=2, foreground="white")])
    towards = arena.goal.center
    if way is not None:
        legend += axes.plot(*way.T, color=BLUE, label="the shortest way")
        towards = way[:2][-1]
    heading = math.atan2(*np.subtract(towards, arena.start.center)[::-1])
    _draw_robot(axes, robot.radius, Pose(*arena.start.center, heading))
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)
    axes.set_title(f"{arena.label}, with the robot {robot.label}", parse_math=False)
    figure.legend(handles=legend, loc="outside lower center", ncols=3, frameon=False)
    return figure


def picture_file(figure: Figure, suffix: str = ".png") -> bytes:
    """In memory, since on a full disk matplotlib fails with an error of its own."""
    picture = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # of a name in a script that the font lacks
        figure.savefig(picture, format=suffix[1:], dpi=110)
    return picture.getvalue()
