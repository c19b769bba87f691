"""A picture for checking an arena's file: its numbered walls, and the room that they leave this robot."""

import math

import numpy as np
import shapely
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from shapely.plotting import patch_from_polygon

from qnav.task import space
from qnav.task.arena import Arena
from qnav.task.drawing import BLUE, GREEN, INK, ORANGE, RED, arena_figure, draw_robot
from qnav.task.pose import Pose
from qnav.task.robot import Robot
from qnav.task.shortest import ShortestPaths, in_wall_at
from qnav.task.state import Floats
from qnav.task.task import Task

_MOST_NUMBERED = 100  # walls
_HEADINGS = np.linspace(0, math.tau, 90, endpoint=False)
_COMPASS = np.stack([np.cos(_HEADINGS), np.sin(_HEADINGS)], axis=-1)


def shortest_way(task: Task, paths: ShortestPaths) -> Floats:
    """Points from the start's centre to the goal, found by walking down the distance still to go."""
    way, left = [np.array(task.arena.start.center)], paths.length(*task.arena.start.center)
    stride = min(task.radius, left / 100)  # too short to step over a wall
    while left > stride:
        around = way[-1] + stride * _COMPASS
        around = around[~in_wall_at(task, around)]
        lengths = np.nan_to_num(paths.lengths(*around.T), nan=math.inf)
        if lengths.min(initial=math.inf) >= left:  # in a gap with no room to spare
            break
        way.append(around[lengths.argmin()])
        left = lengths.min()
    return np.array(way)


def floor_plan(arena: Arena, robot: Robot, way: Floats | None) -> Figure:
    """It takes no `Task`, since an arena that is refused needs its picture most."""
    figure, axes = arena_figure(arena, inches=8)
    radius = robot.radius + robot.margin
    free = space.free_space(arena, radius)
    areas = (
        (shapely.box(*arena.rim.bounds) - free, "too near a wall for the robot's centre", INK, 0.13),
        (free - space.space_joined_to_goal(arena, radius), "shut off from the goal", RED, 0.3),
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
            axes.text(*wall.center, str(number), ha="center", va="center", size=8, bbox=badge, zorder=5)
    # These show even where a wall covers them.
    axes.plot(*shapely.get_coordinates(space.start_shape(arena)).T, color=ORANGE, zorder=4)
    axes.plot(*shapely.get_coordinates(space.goal_shape(arena)).T, color=GREEN, zorder=4)
    for text in axes.texts:
        text.set_path_effects([withStroke(linewidth=2, foreground="white")])
    towards = arena.goal.center
    if way is not None:
        legend += axes.plot(*way.T, color=BLUE, label="the shortest way")
        towards = way[:2][-1]
    heading = math.atan2(*np.subtract(towards, arena.start.center)[::-1])
    draw_robot(axes, robot.radius, Pose(*arena.start.center, heading))
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)
    axes.set_title(f"{arena.label}, with the robot {robot.label}", parse_math=False)
    figure.legend(handles=legend, loc="outside lower center", ncols=3, frameon=False)
    return figure
