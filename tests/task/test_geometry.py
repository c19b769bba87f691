import math

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scenes import arena_with, cluttered_arena, free_poses, ranges_by_shapely, solid

from qnav.task.angles import bearing, direction, wrap
from qnav.task.face_grid import face_grid
from qnav.task.geometry import CLEAR, distance_to_contact, ranges, rays_of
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


@pytest.mark.parametrize("sight", [0.2, 2.0])
@pytest.mark.parametrize("seed", range(10))
def test_ranges_agree_with_shapely(seed, sight):
    rng = np.random.default_rng(seed)
    arena = cluttered_arena(rng, 3 * seed)
    head = (
        Head(offset=rng.uniform(-0.04, 0.04), look=rng.uniform(0.3, 2.5), spread=rng.uniform(0, 0.5))
        if seed % 2
        else Head()
    )
    grid, rays, walls = face_grid(arena, sight), rays_of(head, sight), solid(arena)
    poses = free_poses(rng, arena, 0.05, 100)
    assert len(poses) == 100
    for pose in poses:
        expected = np.minimum(ranges_by_shapely(walls, pose, head.offset, head.look, head.spread), sight)
        found = ranges(grid, rays, pose.x, pose.y, math.cos(pose.heading), math.sin(pose.heading))
        assert found == pytest.approx(expected, abs=1e-9)


def test_the_head_sees_a_face_that_the_centre_is_behind():
    # The centre is just short of the wall's far side, and the head just past it, looking back.
    arena, head = arena_with([(-0.17, -0.3, 0.1, 0.4)]), Head(look=2.0)
    for x in np.linspace(-0.155, -0.125, 7).tolist():
        found = ranges(face_grid(arena, 0.2), rays_of(head, 0.2), x, -0.02, 1.0, 0.0)
        expected = np.minimum(ranges_by_shapely(solid(arena), Pose(x, -0.02, 0), look=2.0), 0.2)
        assert found == pytest.approx(expected) and found[2] < 0.11


@pytest.mark.parametrize("seed", range(10))
def test_contact_agrees_with_shapely(seed):
    rng = np.random.default_rng(seed)
    arena, radius, length = cluttered_arena(rng, 15), rng.uniform(0.02, 0.12), rng.uniform(0.05, 0.3)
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
            assert gap == pytest.approx(radius, abs=1e-9)
    assert 10 < hits < 390


def test_a_corner_touched_only_in_mid_move_counts():
    # Both ends of the drive are 0.0724 from the wall's tip, and its middle 0.069.
    grid = face_grid(arena_with([(0, -0.2, 0.002, 0.4)]), 0.2)
    contact = distance_to_contact(grid, -0.023, 0.069, 1.0, 0.0, 0.046, 0.07)
    assert contact == pytest.approx(0.022 - math.sqrt(0.07**2 - 0.069**2))
    assert distance_to_contact(grid, -0.023, 0.071, 1.0, 0.0, 0.046, 0.07) == CLEAR
