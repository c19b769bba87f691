"""An arena's walls and rim as Webots solids."""

import math

import numpy as np
import shapely

from qnav.task.arena import Arena
from qnav.task.face_grid import sides_of
from qnav.task.free_space import triangles_of
from qnav.task.shapes import Wall
from qnav.webots.vrml import Node, placed, shape

_RIM_THICKNESS = 0.02
_PANEL_THICKNESS = 0.002  # a panel juts out of a sharp corner by less than this
_COLOUR = 0.33, 0.37, 0.44


def wall_nodes(arena: Arena, tall: float) -> list[Node]:
    """A solid for each wall, and for each side of the rim if there is one."""
    (width, height), thick = arena.size, _RIM_THICKNESS
    solids = [_solid(f"wall {number}", wall, tall) for number, wall in enumerate(arena.walls, 1)]
    for sign, across, up in [(-1, "west", "south"), (1, "east", "north")] * arena.rim:
        # An arena of the greatest size has a rim that is longer than a wall may be.
        side = Wall.model_construct(center=(sign * (width + thick) / 2, 0), size=(thick, height))
        end = Wall.model_construct(center=(0, sign * (height + thick) / 2), size=(width + 2 * thick, thick))
        solids += [_solid(f"{across} rim", side, tall), _solid(f"{up} rim", end, tall)]
    return solids


def _solid(name: str, wall: Wall, tall: float) -> Node:
    if wall.size:
        look = bounds = Node("Box", size=(*wall.size, tall))
    elif wall.radius:
        look = bounds = Node("Cylinder", radius=wall.radius, height=tall, subdivision=48)
    else:
        look, bounds = _prism(wall, tall), _panels(wall, tall)
    return Node(
        "Solid",
        translation=(*(wall.center or (0, 0)), tall / 2),
        **({"rotation": (0, 0, 1, wall.angle)} if wall.angle else {}),
        children=[shape(look, _COLOUR)],
        name=name,
        boundingObject=bounds,
        locked=True,
    )


def _panels(wall: Wall, tall: float) -> Node:
    """A thin box just inside each side. Webots' sensors and contacts are less sure of a mesh."""
    panels = []
    for start, end in zip(*sides_of((wall,))[:2], strict=True):
        length, angle = math.dist(start, end), math.atan2(*(end - start)[::-1])
        x, y = (start + end) / 2 + np.array([math.sin(angle), -math.cos(angle)]) * _PANEL_THICKNESS / 2
        box = Node("Box", size=(length, _PANEL_THICKNESS, tall))
        panels.append(placed((x, y, 0), box, rotation=(0, 0, 1, angle)))
    return Node("Group", children=panels)


def _prism(wall: Wall, tall: float) -> Node:
    """Its top and its sides. Each face runs anticlockwise as seen from outside."""
    top, bottom = tall / 2, -tall / 2
    faces: list[list[tuple[float, ...]]] = [
        [(x, y, top) for x, y in (corners if shapely.LinearRing(corners).is_ccw else corners[::-1])]
        for corners in triangles_of(wall.shape())
    ]
    for start, end in zip(*sides_of((wall,))[:2], strict=True):
        faces.append([(*end, bottom), (*start, bottom), (*start, top), (*end, top)])
    numbers = {
        point: number for number, point in enumerate(dict.fromkeys(it for face in faces for it in face))
    }
    indices = [(*(numbers[point] for point in face), -1) for face in faces]
    return Node("IndexedFaceSet", coord=Node("Coordinate", point=list(numbers)), coordIndex=indices)
