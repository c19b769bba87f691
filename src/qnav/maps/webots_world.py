"""The walls of a Webots world: its solids' bounding objects, and the common PROTOs by their known shapes."""

import contextlib
import itertools
import math
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from scipy.spatial.transform import Rotation

from qnav.common.errors import QnavError
from qnav.common.schema import read_text
from qnav.maps.source import MapFrame, SourceMap
from qnav.task.shapes import Point, Wall
from qnav.task.state import Floats
from qnav.webots.project import task_in_world
from qnav.webots.vrml import Node, read_nodes

_MOST_NODES = 200_000  # with each USE counted
_LOWEST_M, _HIGHEST_M = 0.003, 0.5  # the robot drives over what is lower, and under what is higher
_SQUARE_RAD = 0.0005  # people type a quarter turn as 1.5708 or 1.571
_GROUPS = {"Solid", "Pose", "Transform", "Group"}
_SCENERY = re.compile(r"WorldInfo|Viewpoint|Fog|.*Background.*|.*Light")
_ROBOTS = re.compile(
    r"Robot|E-puck|Thymio|Khepera|Pioneer|TurtleBot|Create|Elisa|JetBot|Rosbot", re.IGNORECASE
)
_GOAL = re.compile(r"goal|target|finish", re.IGNORECASE)
_WALL = re.compile(r"wall|post|fence", re.IGNORECASE)
_Y_UP = np.array([[1.0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])  # to a frame whose z is up
_CUBE = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
# Each PROTO's geometry, its default size, and its default height above the floor.
_PROTOS = {
    "Wall": ("Box", (0.2, 1.0, 2.4), 0.0),
    "SolidBox": ("Box", (2.0, 2.0, 2.0), 0.0),
    "WoodenBox": ("Box", (0.6, 0.6, 0.6), 0.3),
    "CardboardBox": ("Box", (0.6, 0.6, 0.6), 0.3),
    "OilBarrel": ("Cylinder", (0.305, 0.88), 0.44),
}


def read_world(path: Path) -> SourceMap:
    """Where a world has y up, the map's y is the world's -z."""
    text = read_text(path)
    if not (header := re.match(r"\s*#\s*VRML(?:_SIM)? (\S+)", text)):
        raise QnavError(
            f"{path} does not begin with #VRML_SIM, so it is not a Webots world. Give a .wbt file."
        )
    try:
        with np.errstate(all="raise"):
            return _Survey(read_nodes(text), header[1]).as_map()
    except QnavError as error:
        raise QnavError(f"{path}: {error}") from None
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
        shapely.errors.GEOSException,
    ):
        raise QnavError(
            f"{path} has a field with a wrong value. Open it in Webots, and save it again."
        ) from None


class _Survey:
    """Goes through a world's nodes, and keeps what stands on its floor."""

    def __init__(self, nodes: list[Node], release: str) -> None:
        named = next(
            (node.fields.get("coordinateSystem") for node in nodes if node.kind == "WorldInfo"), None
        )
        if named not in (None, ["ENU"], ["NUE"]):
            raise QnavError("its coordinateSystem is neither ENU nor NUE. Change it in Webots.")
        y_up = named == ["NUE"] or release[0] == "V" or release < "R2020b"
        self._is_old = release[0] == "V" or release < "R2021c"  # its cylinders and PROTOs have y up
        self._solids: list[tuple[Wall, float, float]] = []  # each with the heights of its bottom and its top
        self._floors: list[tuple[Floats, Floats, bool]] = []  # frame, size, and whether it has a rim
        self._robots: list[tuple[Point, Node]] = []
        self._goal: Point | None = None
        self._left_out, self._visits = Counter[str](), 0
        for node in nodes:
            self._visit(node, _Y_UP if y_up else np.eye(4), is_bounds=False)

    def _visit(self, node: Node, parent: Floats, is_bounds: bool) -> None:
        self._visits += 1
        if self._visits > _MOST_NODES:
            raise QnavError(f"it has over {_MOST_NODES:,} nodes. Use a smaller world.")
        kind, fields = node.kind, node.fields
        frame = parent @ self._frame_of(node)
        place = float(frame[0, 3]), float(frame[1, 3])
        upright = frame @ np.linalg.inv(_Y_UP) if self._is_old else frame
        names = f"{node.name} {' '.join(map(str, _values(node, 'name', [])))}".strip()
        if _SCENERY.fullmatch(kind) or (
            kind == "Robot" and not fields.keys() & {"children", "boundingObject"}
        ):
            return  # a supervisor has no body
        if "controller" in fields or _ROBOTS.match(kind):
            self._robots.append((place, node))
        elif not (self._goal or is_bounds) and _GOAL.search(names) and not _WALL.search(f"{kind} {names}"):
            self._goal = place
            self._left_out[f"the {kind} {names!r:.60}, which marks the goal"] += 1
        elif kind in _GROUPS or (kind == "Shape" and is_bounds):
            found = len(self._solids) + len(self._floors)
            for name in "children", "geometry", "boundingObject":
                for child in _values(node, name, []):
                    self._visit(child, frame, is_bounds or name == "boundingObject")
            if kind == "Solid" and found == len(self._solids) + len(self._floors):
                self._left_out["Solid with no boundingObject"] += 1
        elif kind in ("RectangleArena", "Floor", "Plane"):
            usual = [10, 10] if kind == "Floor" else [1, 1]
            size = _numbers(node, "floorSize" if kind == "RectangleArena" else "size", usual)
            self._floors.append((upright, size, kind == "RectangleArena"))
        elif kind == "CircleArena":
            (radius,) = _numbers(node, "radius", [1])
            self._floors.append((upright, np.full(2, 2 * radius), True))
            ring = shapely.Point(place).buffer(2 * radius) - shapely.Point(place).buffer(radius, quad_segs=32)
            self._solids.append((Wall.of_polygon(ring), frame[2, 3], frame[2, 3] + 0.1))
        elif kind in _PROTOS or is_bounds:
            self._add_solid(node, upright)
        elif kind != "Shape":
            self._left_out[kind] += 1

    def _frame_of(self, node: Node) -> Floats:
        height = _PROTOS[node.kind][2] if node.kind in _PROTOS else 0.0
        *axis, angle = _numbers(node, "rotation", [0, 0, 1, 0])
        frame = np.eye(4)
        frame[:3, :3] = Rotation.from_rotvec(angle * np.array(axis) / (np.linalg.norm(axis) or 1)).as_matrix()
        frame[:3, :3] *= _numbers(node, "scale", [1, 1, 1]) if node.kind in _GROUPS else 1
        frame[:3, 3] = _numbers(node, "translation", [0, height, 0] if self._is_old else [0, 0, height])
        return frame

    def _add_solid(self, node: Node, frame: Floats) -> None:
        """`frame` has z along the height that the node's kind gives it."""
        kind, usual, _ = _PROTOS.get(
            node.kind, (node.kind, (2.0, 2.0, 2.0) if node.kind == "Box" else (1.0, 2.0), 0)
        )
        if kind == "Box":
            size = _numbers(
                node, "size", [1, 2.4, 0.2] if self._is_old and node.kind == "Wall" else list(usual)
            )
            size = size[[0, 2, 1]] if self._is_old else size
            frame = frame.copy()
            frame[:3, 3] += frame[:3, 2] * size[2] / 2 * (node.kind == "Wall")  # its origin is at its foot
        elif kind in ("Cylinder", "Capsule", "Sphere"):
            (radius,), (height,) = _numbers(node, "radius", [usual[0]]), _numbers(node, "height", [usual[1]])
            size = np.array(
                [2 * radius, 2 * radius, height * (kind != "Sphere") + 2 * radius * (kind != "Cylinder")]
            )
        else:
            self._left_out[f"{kind} as a boundingObject"] += 1
            return
        if size.min() <= 0:
            raise ValueError
        edges, centre = frame[:3, :3] * size, (float(frame[0, 3]), float(frame[1, 3]))
        corners, lengths = _CUBE @ edges.T + frame[:3, 3], np.linalg.norm(edges, axis=0)
        up = int(np.abs(edges[2] / lengths).argmax())
        one, other = (axis for axis in range(3) if axis != up)
        stands = math.hypot(*edges[:2, up]) < _SQUARE_RAD * lengths[up]
        if kind == "Sphere" or (kind != "Box" and stands and up == 2):
            wall = Wall.model_construct(center=centre, radius=float(lengths[:2].max()) / 2)
        elif stands:
            angle = math.atan2(edges[1, one], edges[0, one])
            askew = math.remainder(angle, math.pi / 2)
            angle -= askew * (abs(askew) < _SQUARE_RAD)
            wall = Wall.model_construct(
                center=centre, size=tuple(lengths[[one, other]].tolist()), angle=angle
            )
        else:
            wall = Wall.of_polygon(shapely.multipoints(corners[:, :2]).convex_hull)
        self._solids.append((wall, corners[:, 2].min(), corners[:, 2].max()))

    def as_map(self) -> SourceMap:
        level = [floor for floor in self._floors if abs(floor[0][2, 2]) > 0.999]
        floor = max(level, key=lambda it: (it[2], it[1].prod()), default=None)
        ground = floor[0][2, 3] if floor else 0.0
        kept = [it for it in self._solids if it[2] > ground + _LOWEST_M and it[1] < ground + _HIGHEST_M]
        self._left_out["solids below or above the robot"] = len(self._solids) - len(kept)
        self._left_out["other robots"] = len(self._robots) - 1
        walls = [wall for wall, _, _ in kept]
        solid = shapely.union_all([wall.shape() for wall in walls])
        if floor:
            frame = MapFrame(
                floor[0][0, 3], floor[0][1, 3], round(math.atan2(floor[0][1, 0], floor[0][0, 0]), 4)
            )
            source = SourceMap(frame, tuple(floor[1].tolist()), walls)
        elif walls:
            left, bottom, right, top = solid.bounds
            source = SourceMap(
                MapFrame((left + right) / 2, (bottom + top) / 2), (right - left, top - bottom), walls
            )
        else:
            raise QnavError(
                "it has no floor and no walls that qnav knows. Use RectangleArena, Wall, or solids."
            )
        (width, height), walled = source.size, shapely.transform(solid, source.frame.of).buffer(0.001)
        has_rim = walled.covers(shapely.box(-width / 2, -height / 2, width / 2, height / 2).exterior)
        source.settings["rim"] = bool(has_rim or (floor and floor[2]))
        source.goal = self._goal
        if self._robots:
            source.start, robot = self._robots[0]
            with contextlib.suppress(QnavError):  # a world from `qnav world` carries its goal
                goal = task_in_world(_values(robot, "customData", [""])[0]).arena.goal
                source.goal, source.goal_radius = goal.center, goal.radius
        if left_out := ", ".join(f"{kind} ({count})" for kind, count in self._left_out.items() if count > 0):
            source.notes.append(f"Left out: {left_out}.")
        return source


def _values(node: Node, name: str, usual: list[Any]) -> list[Any]:
    values = node.fields.get(name, usual)
    assert isinstance(values, list)
    return values


def _numbers(node: Node, name: str, usual: list[Any]) -> Floats:
    values = _values(node, name, usual)
    if len(values) != len(usual) or not all(isinstance(it, int | float) and abs(it) < 1e6 for it in values):
        raise QnavError(f"the {name} of a {node.kind} takes {len(usual)} numbers. Correct it in Webots.")
    return np.array(values, float)
