"""The three shapes of wall in an arena's file, and the arenas that are generated from them."""

import itertools

import pytest
import shapely
from scenes import arena_with, footprint, mixed_room, saved

from qnav import QnavError
from qnav.task.arena import load_arena
from qnav.task.generate import random_maze, random_room
from qnav.task.shapes import Wall
from qnav.task.task import Task

SQUARE = [[0, 0], [0.2, 0], [0.2, 0.2], [0, 0.2]]


@pytest.mark.parametrize(
    ("wall", "cause"),
    [
        ({"points": [[0, 0], [0.2, 0.2], [0.2, 0], [0, 0.2]]}, r"crosses or touches itself at \[0.1, 0.1\]"),
        ({"points": [[0, 0], [0.2, 0], [0, 0]]}, "at least three different points"),
        ({"points": [[0, 0], [0.1, 0], [0.2, 0]]}, "crosses or touches itself"),
        ({"points": SQUARE, "holes": [[[0.3, 0], [0.4, 0], [0.4, 0.1]]]}, "misplaced hole"),
        ({"center": [0, 0]}, "it has center. A box has center, size"),
        ({"center": [0, 0], "size": [0.1, 0.1], "radius": 0.1}, "center and radius and size"),
        ({"center": [0, 0], "size": [0.1, 0.1], "angle": 45}, "looks like degrees"),
        ({"center": [0, 0], "radius": 10}, "looks like centimetres"),
        ({"points": [[10, 10], [20, 10], [20, 20]]}, "metres and not centimetres"),
    ],
)
def test_a_bad_wall_is_refused_with_its_cause(wall, cause):
    with pytest.raises(QnavError, match=cause):
        arena_with([wall])


def test_too_many_corners_are_refused():
    outline = shapely.Point(0, 0).buffer(0.1, quad_segs=5_001).exterior.coords
    with pytest.raises(QnavError, match="corners, over the limit of 20,000"):
        arena_with([{"points": list(outline)}])


def test_a_polygon_may_run_either_way_and_repeat_its_first_point():
    for points in SQUARE[::-1], [*SQUARE, SQUARE[0]]:
        assert (
            Wall(points=points).shape().equals(shapely.Polygon(SQUARE))
            and len(Wall(points=points).rings[0]) == 4
        )


@pytest.mark.parametrize("radius", [0.005, 0.1, 5.0])
def test_a_discs_polygon_holds_it_closely(radius):
    wall = Wall(center=(1, 2), radius=radius)
    assert wall.shape().buffer(1e-9).contains(footprint(wall))
    assert shapely.hausdorff_distance(wall.shape(), footprint(wall)) < 0.00022


def test_a_file_with_every_key_is_read_back_the_same(tmp_path):
    arena = mixed_room(rim=False, name='a "b"\\ é', places={"the 'door' é": [0, 0.5]})
    assert load_arena(saved(arena, tmp_path / "room.toml")) == arena


def test_an_arena_of_plain_boxes_is_recorded_with_no_new_key():
    """Checkpoints, journals and kept runs are found by this record."""
    recorded = Task.load(arena_with([{"center": [0, 0], "size": [0.1, 0.1], "angle": 0}])).as_dict()["arena"]
    assert recorded.keys() == {"name", "size", "walls", "start", "goal", "wall_height"}
    assert recorded["walls"] == [{"center": [0, 0], "size": [0.1, 0.1]}]


@pytest.mark.parametrize("seed", range(12))
def test_generated_arenas_keep_their_gap(seed):
    room = random_room(seed)
    shapes = [*map(footprint, room.walls), shapely.box(*room.boundary.bounds).exterior]
    assert min(a.distance(b) for a, b in itertools.combinations(shapes, 2)) >= 0.24
    maze = random_maze(seed)
    floor = shapely.box(*maze.boundary.bounds) - shapely.union_all(list(map(footprint, maze.walls)))
    passable = floor.buffer(-0.1195)
    assert passable.geom_type == "Polygon" and len(passable.interiors) == len(
        max(shapely.get_parts(floor), key=shapely.area).interiors
    )
