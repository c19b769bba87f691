"""The sonar range model: a wide beam that gets no echo from a wall that it meets at a slant."""

import math
from typing import NamedTuple

from qnav.common.jit import jit_inline
from qnav.task.angles import direction
from qnav.task.face_grid import LANES, FaceGrid, Segment, cell_at, face_in, listed
from qnav.task.geometry import Vector, bits_of, face_hit, number_of, to_circle
from qnav.task.robot import Head
from qnav.task.state import Ranges

_HALF_BEAM = 0.28  # radians from the look angle to the outermost of five rays
_INNER = math.cos(_HALF_BEAM / 2), math.sin(_HALF_BEAM / 2)
_OUTER = math.cos(_HALF_BEAM), math.sin(_HALF_BEAM)

# A ray's hit is the bits of one over its distance, with the last bit set if the wall echoes. So the greatest
# hit is the first wall, and one running maximum, which LLVM vectorises, finds both.
_Hits = tuple[int, int, int, int, int]
_Beam = tuple[Vector, Vector, Vector, Vector, Vector]
_Disc = tuple[float, float, float]  # its centre from the head, and its radius


class SonarHead(NamedTuple):
    """The head as compiled code takes it."""

    offset: float
    sight: float  # ranges are cut to this
    look: Vector  # to the left, in the robot's frame


def sonar_head(head: Head, sight: float) -> SonarHead:
    """A sonar on this head, which hears no further than `sight`."""
    return SonarHead(head.offset, sight, (math.cos(head.look), math.sin(head.look)))


@jit_inline
def sonar_ranges(
    grid: FaceGrid, head: SonarHead, echo_angle: float, x: float, y: float, cos: float, sin: float
) -> Ranges:
    """Front, left and right from a pose. A wall echoes if it is met within `echo_angle` of square."""
    place, least_cos = (x + head.offset * cos, y + head.offset * sin), direction(echo_angle)[0]
    return (
        _ping(grid, place, (cos, sin), least_cos, head.sight),
        _ping(grid, place, _turned((cos, sin), head.look, 1.0), least_cos, head.sight),
        _ping(grid, place, _turned((cos, sin), head.look, -1.0), least_cos, head.sight),
    )


@jit_inline
def _turned(ray: Vector, by: Vector, side: float) -> Vector:
    return ray[0] * by[0] - side * ray[1] * by[1], ray[1] * by[0] + side * ray[0] * by[1]


@jit_inline
def _ping(grid: FaceGrid, place: Vector, look: Vector, least_cos: float, sight: float) -> float:
    """The least echo over the beam's five rays."""
    beam = (
        _turned(look, _OUTER, -1.0),
        _turned(look, _INNER, -1.0),
        look,
        _turned(look, _INNER, 1.0),
        _turned(look, _OUTER, 1.0),
    )
    (x, y), hits = place, (0, 0, 0, 0, 0)
    cell = cell_at(grid, x, y)
    first, last = listed(grid.first_block, cell)
    for block in range(first, last):
        for lane in range(LANES):
            face_x, face_y, half_x, half_y = face_in(grid, block, lane)
            hits = _with_face(hits, beam, (face_x - x, face_y - y, half_x, half_y), least_cos)
    if len(grid.first_disc):
        first, last = listed(grid.first_disc, cell)
        for at in range(3 * first, 3 * last, 3):
            disc = grid.discs[at] - x, grid.discs[at + 1] - y, grid.discs[at + 2]
            hits = _with_disc(hits, beam, disc, least_cos)
    nearest = bits_of(1.0 / sight)
    for hit in hits:
        nearest = max(nearest, hit if hit & 1 else 0)
    return 1.0 / number_of(nearest)


@jit_inline
def _hit(nearness: float, echoes: bool) -> int:
    return bits_of(nearness) & -2 | echoes


@jit_inline
def _on_face(ray: Vector, face: Segment, least_cos: float) -> int:
    x, y, half_x, half_y = face
    across = face_hit(face, ray[0], ray[1])  # half the face's length, times the cosine of incidence
    echoes = across * across >= least_cos * least_cos * (half_x * half_x + half_y * half_y)
    return _hit(across * (1.0 / (x * half_y - y * half_x + 1e-300)), echoes)


@jit_inline
def _on_disc(ray: Vector, disc: _Disc, least_cos: float) -> int:
    x, y, radius = disc
    metres = to_circle(x, y, radius, ray[0], ray[1])
    echoes = x * ray[0] + y * ray[1] - metres >= least_cos * radius
    return _hit(1.0 / (metres + 1e-300), echoes)


@jit_inline
def _with_face(hits: _Hits, beam: _Beam, face: Segment, least_cos: float) -> _Hits:
    return (
        max(hits[0], _on_face(beam[0], face, least_cos)),
        max(hits[1], _on_face(beam[1], face, least_cos)),
        max(hits[2], _on_face(beam[2], face, least_cos)),
        max(hits[3], _on_face(beam[3], face, least_cos)),
        max(hits[4], _on_face(beam[4], face, least_cos)),
    )


@jit_inline
def _with_disc(hits: _Hits, beam: _Beam, disc: _Disc, least_cos: float) -> _Hits:
    return (
        max(hits[0], _on_disc(beam[0], disc, least_cos)),
        max(hits[1], _on_disc(beam[1], disc, least_cos)),
        max(hits[2], _on_disc(beam[2], disc, least_cos)),
        max(hits[3], _on_disc(beam[3], disc, least_cos)),
        max(hits[4], _on_disc(beam[4], disc, least_cos)),
    )
