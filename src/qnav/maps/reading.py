"""Chooses the reader for a map's file."""

from pathlib import Path

from qnav.common.errors import QnavError
from qnav.common.schema import read_text
from qnav.maps import pictures, text_grids
from qnav.maps.source import SourceMap
from qnav.maps.webots_world import read_world
from qnav.task.robot import Robot
from qnav.task.shapes import Point


def read_map(
    path: Path, cell: float | None, start: Point | None, goal: Point | None, robot: Robot
) -> SourceMap:
    """A start or a goal that is given replaces the one that the map marks."""
    if not path.is_file():
        raise QnavError(
            f"The map '{path}' {'is a folder' if path.is_dir() else 'does not exist'}. Give its file."
        )
    suffix, most_filled = path.suffix.lower(), 0.6 * robot.radius
    if cell and suffix in (".yaml", ".yml", ".wbt"):
        raise QnavError(f"{path} gives its own sizes. Leave out --cell.")
    if suffix == ".wbt":
        source = read_world(path)
    elif suffix in (".yaml", ".yml"):
        source = pictures.read_ros_map(path).outlined(start, goal, most_filled)
    elif suffix in pictures.SUFFIXES:
        source = pictures.read_picture(path, _needed(cell, path)).outlined(start, goal, most_filled)
    elif text_grids.is_maze(lines := text_grids.lines_of(read_text(path))):
        source = text_grids.read_maze(path, lines, cell or text_grids.MAZE_CELL_M)
    elif text_grids.is_moving_ai(lines):
        source = text_grids.read_moving_ai(path, lines, _needed(cell, path)).outlined(start, goal, 0.0)
    else:
        raise QnavError(
            f"{path} is no map that qnav knows. Give a ROS map's .yaml, a black-and-white picture, a "
            "micromouse maze, a Moving AI .map or a Webots .wbt."
        )
    source.start = start or source.start
    if goal:
        source.goal, source.goal_radius = goal, None
    return source


def _needed(cell: float | None, path: Path) -> float:
    if not cell:
        described = path.with_suffix(".yaml")
        other = f" Or import {described}, which may describe it." * described.is_file()
        raise QnavError(
            f"{path} has no scale. Give the side of one cell in metres, as in --cell 0.05.{other}"
        )
    return cell
