"""The live map's layer of what the ceiling camera sees: an occupancy grid, kept by weight of evidence."""

import math
from typing import NamedTuple

import cv2
import numpy as np
import shapely

from qnav.maps.polygons import polygon_of
from qnav.planning.obstacle_map import Obstacle
from qnav.task.arena import Arena
from qnav.task.pose import Pose
from qnav.task.state import Flags
from qnav.vision.arrays import Picture
from qnav.vision.camera import Frame
from qnav.vision.obstacle_detector import ObstacleDetector
from qnav.vision.rig import Rig

_CELL_M, _MOST_CELLS = 0.008, 200_000
_OCCUPIED, _MOST_EVIDENCE = 2, 4  # each picture adds 1 to a cell, or takes 1 away
_LEAST_CELLS = 6  # in one obstacle, or in one change to it
_GONE_SHARE, _GONE_PICTURES = 0.03, 5  # of a wall's cells still occupied, in so many pictures running


class Sighting(NamedTuple):
    """An obstacle that the camera sees."""

    obstacle: Obstacle
    changed_at: float  # when it came or last moved
    shape_then: shapely.Polygon
    reaches_in: bool  # from outside the floor, as an arm or a leg does


class CameraLayer:
    """`doubt` is how far out, in metres, a wall that was measured by hand may seem to be.

    `slack` is added to the robot's radius, where pictures are not to be trusted.
    """

    def __init__(
        self, arena: Arena, rig: Rig, floor: Picture, robot_radius: float, slack: float, doubt: float
    ) -> None:
        self._cell = max(_CELL_M, math.sqrt(math.prod(arena.size) / _MOST_CELLS))
        self._under_robot = int(robot_radius / self._cell) - 1  # a radius, in cells
        self._detector = ObstacleDetector(rig, floor, self._cell, robot_radius + slack)
        shape = tuple(math.ceil(side / self._cell) for side in rig.layout.arena_size[::-1])
        self._corner = -np.array(rig.layout.arena_size) / 2
        self._evidence, self._outlined = np.zeros(shape, np.int8), np.zeros(shape, bool)
        self.sightings: list[Sighting] = []
        self.cleared: set[int] = set()  # indices of walls
        self.undecided = False  # whether one more picture may add an obstacle

        self._silhouettes = [
            wall.shape(2 * self._cell)
            if wall.seen
            else _silhouette(wall.shape(doubt), arena.wall_height, rig)
            for wall in arena.walls
        ]
        floor_shape = shapely.box(*arena.boundary.bounds)
        rim = floor_shape - floor_shape.buffer(-doubt)
        self._rim = [_silhouette(rim, arena.wall_height, rig)] if arena.rim and rim.area else []
        self._explained = self._cells_of(self._silhouettes + self._rim)
        self._wall_cells = {
            index: np.flatnonzero(self._cells_of([wall.shape()]))
            for index, wall in enumerate(arena.walls)
            if wall.seen
        }
        self._bare_for: dict[int, int] = {}

    def add_picture(self, frame: Frame, rig: Rig, pose: Pose) -> str | None:
        """Returns why the picture could not be used, if it could not."""
        occupied, seen, problem = self._detector.detect(frame.picture, rig, pose)
        if problem:  # what it saw may be long gone, but it is safer kept
            self.undecided = False
            return problem
        self._clear_walls(occupied.ravel(), seen.ravel())
        self._evidence += occupied
        self._evidence -= seen & ~occupied
        centre = np.rint((pose[:2] - self._corner) / self._cell - 0.5).astype(int).tolist()
        cv2.circle(self._evidence, centre, self._under_robot, (0,), cv2.FILLED)
        np.clip(self._evidence, 0, _MOST_EVIDENCE, out=self._evidence)
        unsure = occupied & (self._evidence < _OCCUPIED) & ~self._explained & ~_grown(self._outlined)
        self.undecided = bool(_large(unsure).any())
        believed = self._evidence >= _OCCUPIED
        new = _large(believed & ~self._explained)
        if _large(new & ~_grown(self._outlined)).any() or _large(self._outlined & ~_grown(new)).any():
            self._outlined = new
            self._outline(believed & _grown(new, 3), _joined_to_edge(believed), frame.time)
        return None

    def _clear_walls(self, occupied: Flags, seen: Flags) -> None:
        """Only a wall that was seen at the first look. Any other may be part of the floor picture."""
        for index, cells in list(self._wall_cells.items()):
            if 2 * seen[cells].sum() <= len(cells):
                continue
            if occupied[cells].mean() > _GONE_SHARE:
                self._bare_for[index] = 0
            elif index in self._bare_for:
                self._bare_for[index] += 1
            else:
                del self._wall_cells[index]
        gone = {index for index, count in self._bare_for.items() if count >= _GONE_PICTURES}
        if gone - self.cleared:
            self.cleared |= gone
            standing = [shape for index, shape in enumerate(self._silhouettes) if index not in self.cleared]
            self._explained = self._cells_of(standing + self._rim)

    def _outline(self, cells: Flags, reaching_in: Flags, now: float) -> None:
        outlines = polygon_of(cells).simplify(0.75).buffer(0.5, join_style="mitre", mitre_limit=1.5)
        earlier, self.sightings = self.sightings, []
        for shape in shapely.get_parts(
            shapely.transform(outlines, lambda it: self._corner + self._cell * it)
        ):
            if shape.area >= _LEAST_CELLS * self._cell**2:
                same = (it for it in earlier if it.shape_then.hausdorff_distance(shape) < 3 * self._cell)
                changed_at, then = next(((it.changed_at, it.shape_then) for it in same), (now, shape))
                reaches_in = bool((self._cells_of([shape]) & reaching_in).any())
                self.sightings.append(Sighting(Obstacle(shape, "camera"), changed_at, then, reaches_in))

    def _cells_of(self, shapes: list[shapely.Geometry]) -> Flags:
        mask = np.zeros(self._evidence.shape, np.uint8)
        for polygon in shapely.get_parts(np.array(shapes, object)):
            rings = [
                (np.array(ring.coords) - self._corner) / self._cell - 0.5
                for ring in shapely.get_rings(polygon)
            ]
            cv2.fillPoly(mask, [np.rint(16 * ring).astype(np.int32) for ring in rings], (1,), shift=4)
        return mask.view(bool)


def _silhouette(footprint: shapely.Geometry, height: float, rig: Rig) -> shapely.Geometry:
    """The floor that a wall covers or hides from the camera."""
    *below, above = rig.position
    scale = above / max(above - height, 0.1 * above)
    pieces = shapely.get_parts(shapely.constrained_delaunay_triangles(footprint))
    tops = shapely.transform(pieces, lambda points: below + (points - below) * scale)
    return shapely.union_all(shapely.convex_hull(shapely.geometrycollections(np.c_[pieces, tops])))


def _joined_to_edge(cells: Flags) -> Flags:
    labels = np.asarray(cv2.connectedComponents(cells.view(np.uint8))[1])
    return np.asarray(cells & np.isin(labels, np.concatenate([*labels[[0, -1]], *labels.T[[0, -1]]])))


def _grown(cells: Flags, by: int = 1) -> Flags:
    return cv2.dilate(cells.view(np.uint8), np.ones((2 * by + 1, 2 * by + 1), np.uint8)).view(bool)


def _large(cells: Flags) -> Flags:
    """Without specks."""
    if np.count_nonzero(cells) < _LEAST_CELLS:
        return np.zeros_like(cells)
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(cells.view(np.uint8))
    return np.asarray(cells & (statistics[:, cv2.CC_STAT_AREA] >= _LEAST_CELLS)[np.asarray(labels, np.int32)])
