"""From cells to polygons with few corners."""

import numpy as np
import shapely

from qnav.common.errors import QnavError
from qnav.task.arena import MAX_CORNERS
from qnav.task.state import Flags, Floats

_MOST_RAW_CORNERS = 10 * MAX_CORNERS  # before outlines are simplified


def polygon_of(free: Flags) -> shapely.Polygon:
    """Exactly the cells, in units of cells. Unless they are joined, it has several parts."""
    changes = np.diff(np.pad(free, 1).view(np.int8), axis=1)
    if np.count_nonzero(np.diff(changes, axis=0)) > _MOST_RAW_CORNERS:
        raise QnavError(
            f"The map's outlines have over {_MOST_RAW_CORNERS:,} corners. Remove specks and patterns from "
            "the picture, or make it smaller."
        )
    (rows, lefts), (_, rights) = np.nonzero(changes == 1), np.nonzero(changes == -1)
    return shapely.union_all(shapely.box(lefts, rows - 1, rights, rows)).simplify(0)


def simplified(floor: shapely.Polygon, tolerance: float) -> shapely.Geometry:
    """A part of the floor with fewer corners."""
    outline, *holes = (
        shapely.make_valid(
            shapely.Polygon(_cut_to_left(shapely.get_coordinates(ring), tolerance)), method="structure"
        )
        for ring in shapely.get_rings(shapely.orient_polygons(floor.normalize()))
    )
    return outline - shapely.union_all(holes)


def _cut_to_left(ring: Floats, tolerance: float) -> Floats:
    """Douglas and Peucker's simplification, but a short cut never leaves a corner on its left."""
    points, kept = ring @ (1, 1j), np.zeros(len(ring), bool)
    far = int(np.abs(points - points[0]).argmax())
    kept[[0, far, -1]], spans = True, [(0, far), (far, len(ring) - 1)]
    while spans:
        first, last = spans.pop()
        if last - first < 2:
            continue
        chord = points[last] - points[first]
        left = ((points[first + 1 : last] - points[first]) * abs(chord) / chord).imag
        if left.max() > 1e-9 or left.min() < -tolerance:
            split = first + 1 + int(left.argmax() if left.max() > 1e-9 else left.argmin())
            kept[split] = True
            spans += [(first, split), (split, last)]
    return ring[kept] if kept.sum() > 3 else ring
