import math

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scenes import arena_with, cluttered_arena, free_poses, ranges_by_shapely, solid

from qnav.task.angles import bearing, direction, wrap
from qnav.task.face_grid import face_grid
from qnav.task.geometry import CLEAR, distance_to_contact, distances_to_walls, ranges, rays_of
from qnav.task.pose import Pose
from qnav.task.robot import Head


@given(st.floats(-math.pi, math.pi))
def test_direction_is_cosine_and_sine(angle):
    assert direction(angle) == pytest.approx((math.cos(angle), math.sin(angle)), abs=2e-10)


@given(st.floats(-math.pi, math.pi), st.floats(1e-6, 50))
def test_bearing_is_atan2(angle, length):
    x, y = length * math.cos(angle), length * math.sin(angle)
    assert bearing(x, y) == pytest.approx(math.atan2(y, x), abs=1e-10)


def test_wrap_is_closed_below_and_open_above():
    assert wrap(math.pi) == wrap(-math.pi) == -math.pi
    assert wrap(4.0) == pytest.approx(4 - math.tau)
    assert wrap(-4.0) == pytest.approx(math.tau - 4)


# shapely's disc is a polygon, and a ray that grazes it makes more of the difference.
@pytest.mark.parametrize(("discs", "tolerance"), [(False, 1e-9), (True, 2e-5)])
@pytest.mark.parametrize("sight", [0.2, 2.0])
@pytest.mark.parametrize("seed", range(10))
def test_ranges_agree_with_shapely(seed, sight, discs, tolerance):
    rng = np.random.default_rng(seed)
    arena = cluttered_arena(rng, 3 * seed, discs, rim=seed % 3 > 0)
    head = (
        Head(offset=rng.uniform(-0.04, 0.04), look=rng.uniform(0.3, 2.5), spread=rng.uniform(0, 0.5))
        if seed % 2
        else Head()
    )
    grid, rays, walls = face_grid(arena, sight, seen=True), rays_of(head, sight), solid(arena, arena.rim)
    poses = free_poses(rng, arena, 0.05, 100)
    assert len(poses) == 100
    for pose in poses:
        expected = np.minimum(ranges_by_shapely(walls, pose, head.offset, head.look, head.spread), sight)
        found = ranges(grid, rays, pose.x, pose.y, math.cos(pose.heading), math.sin(pose.heading))
        assert found == pytest.approx(tuple(expected), abs=tolerance)


def test_the_head_sees_a_face_that_the_centre_is_behind():
    # The centre is just short of the wall's far side, and the head just past it, looking back.
    arena, head = arena_with([(-0.17, -0.3, 0.1, 0.4)]), Head(look=2.0)
    for x in np.linspace(-0.155, -0.125, 7).tolist():
        found = ranges(face_grid(arena, 0.2), rays_of(head, 0.2), x, -0.02, 1.0, 0.0)
        expected = np.minimum(ranges_by_shapely(solid(arena), Pose(x, -0.02, 0), look=2.0), 0.2)
        assert found == pytest.approx(expected) and found[2] < 0.11


@pytest.mark.parametrize(("discs", "tolerance"), [(False, 1e-9), (True, 1e-6)])
@pytest.mark.parametrize("seed", range(10))
def test_contact_agrees_with_shapely(seed, discs, tolerance):
    rng = np.random.default_rng(seed)
    arena, radius, length = (
        cluttered_arena(rng, 15, discs, rim=seed % 3 > 0),
        rng.uniform(0.02, 0.12),
        rng.uniform(0.05, 0.3),
    )
    grid, walls, hits = face_grid(arena, radius + length), solid(arena), 0
    for x, y, heading in free_poses(rng, arena, radius, 400):
        cos, sin = math.cos(heading), math.sin(heading)
        contact = distance_to_contact(grid, x, y, cos, sin, length, radius)
        driven = min(contact, length)
        gap = walls.distance(shapely.LineString([(x, y), (x + driven * cos, y + driven * sin)]))
        if contact == CLEAR:
            assert gap > radius
        else:
            hits += 1
            assert gap == pytest.approx(radius, abs=tolerance)
    assert 10 < hits < 390


def test_a_corner_touched_only_in_mid_move_counts():
    # Both ends of the drive are 0.0724 from the wall's tip, and its middle 0.069.
    grid = face_grid(arena_with([(0, -0.2, 0.002, 0.4)]), 0.2)
    contact = distance_to_contact(grid, -0.023, 0.069, 1.0, 0.0, 0.046, 0.07)
    assert contact == pytest.approx(0.022 - math.sqrt(0.07**2 - 0.069**2))
    assert distance_to_contact(grid, -0.023, 0.071, 1.0, 0.0, 0.046, 0.07) == CLEAR


@pytest.mark.parametrize("seed", range(5))
def test_distances_agree_with_shapely(seed):
    arena = cluttered_arena(rng := np.random.default_rng(seed), 15)
    points = np.array(free_poses(rng, arena, 1e-5, 500))[:, :2]
    expected = np.minimum(shapely.distance(solid(arena), shapely.points(points)), 0.3)
    assert np.minimum(distances_to_walls(face_grid(arena, 0.3), points), 0.3) == pytest.approx(
        expected, abs=1e-6
    )


def test_a_disc_and_a_slanted_box_by_hand():
    diamond = {"center": [0, 0.4], "size": [0.1 * math.sqrt(2)] * 2, "angle": math.pi / 4}
    grid = face_grid(arena_with([{"center": [0.4, 0.06], "radius": 0.1}, diamond]), 2.0)
    one_ray = rays_of(Head(offset=0, look=math.pi / 2, spread=0), 2.0)
    assert ranges(grid, one_ray, 0.0, 0.0, 1.0, 0.0) == pytest.approx((0.4 - 0.08, 0.3, 0.6))
    assert distance_to_contact(grid, 0.0, -0.03, 1.0, 0.0, 0.5, 0.05) == pytest.approx(0.4 - 0.12)
    assert distance_to_contact(grid, 0.08, 0.0, 0.0, 1.0, 0.5, 0.05) == pytest.approx(
        0.38 - 0.05 * math.sqrt(2)
    )
