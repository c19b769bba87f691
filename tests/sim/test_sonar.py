"""The sonar model: by hand, against plain geometry, and through training and evaluation."""

import itertools
import json
import math

import numpy as np
import pytest
from scenes import arena_with, cluttered_arena, exact_scenario, footprint, free_poses
from scipy import stats

from qnav import QLearningAgent, QnavError
from qnav.api import evaluate, train
from qnav.envs.navigate import NavigateEnv
from qnav.learn.table import Table
from qnav.sim.simulator import BuiltinBackend
from qnav.task.backend import echo_angle
from qnav.task.face_grid import face_grid
from qnav.task.robot import Head
from qnav.task.rules import BACK, FORWARD
from qnav.task.sonar import sonar_head, sonar_ranges
from qnav.task.task import Task
from qnav.task.trial import trial_keys

CENTRAL = Head(offset=0)


def heard(arena, pose, limit, head=CENTRAL, sight=2.0):
    x, y, heading = map(float, pose)
    grid = face_grid(arena, sight, seen=True)
    return sonar_ranges(grid, sonar_head(head, sight), limit, x, y, math.cos(heading), math.sin(heading))


def test_a_wall_echoes_only_the_rays_that_meet_it_squarely():
    room = arena_with()
    assert heard(room, (0.3, 0, 0), 0.35, Head())[0] == pytest.approx(0.26)
    # The squarest ray meets the rim at 0.7 - 0.28 radians.
    assert heard(room, (0.3, 0, 0.7), 0.43)[0] == pytest.approx(0.3 / math.cos(0.42))
    assert heard(room, (0.3, 0, 0.7), 0.41)[0] == 2.0
    # A side's squarest ray is 1.1 + 0.28 radians from the heading.
    sides = np.array([0.5, 0.7]) / math.sin(1.38)
    assert heard(room, (0, 0.1, 0), 0.35)[1:] == pytest.approx(tuple(sides))


def test_a_silent_wall_hides_the_wall_behind_it():
    slanted = arena_with([{"center": [0.2, 0], "size": [0.02, 0.5], "angle": 0.8}])
    assert heard(slanted, (0, 0, 0), 0.5)[0] == 2.0
    assert heard(slanted, (0, 0, 0), 0.55)[0] == pytest.approx((0.2 * math.cos(0.8) - 0.01) / math.cos(0.52))


def test_a_disc_echoes_only_near_its_middle():
    # The middle ray meets it 0.6 radians from square, the next one misses it, and the others meet the rim.
    post = arena_with([{"center": [0.3, 0.02 * math.sin(0.6)], "radius": 0.02}])
    assert heard(post, (0, 0, 0), 0.61)[0] == pytest.approx(0.3 - 0.02 * math.cos(0.6))
    assert heard(post, (0, 0, 0), 0.59)[0] == pytest.approx(0.6 / math.cos(0.14))


def plain_echo(arena, place, angle, limit):
    """One ray's range. Points are x + iy, turned so that the ray runs along the real axis."""

    def seen(x, y):
        return (complex(x, y) - place) / complex(math.cos(angle), math.sin(angle))

    hits = [(2.0, 0.0)]  # each distance, and the angle from square
    shapes = [footprint(wall) for wall in arena.walls if not wall.radius]
    rings = [ring.coords for shape in shapes for ring in (shape.exterior, *shape.interiors)]
    left, bottom, right, top = arena.boundary.bounds
    rings += [[(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)]] * arena.rim
    for ring in rings:
        for one, other in itertools.pairwise(seen(*corner) for corner in ring):
            if one.imag * other.imag < 0:
                side = other - one
                reach = one.real - one.imag * side.real / side.imag
                hits.append((reach, math.atan(abs(side.real / side.imag))))
    for wall in arena.walls:
        if wall.radius and abs((centre := seen(*wall.center)).imag) < wall.radius:
            slant = math.asin(abs(centre.imag) / wall.radius)
            hits.append((centre.real - wall.radius * math.cos(slant), slant))
    reach, slant = min(hit for hit in hits if hit[0] > 0)
    return reach if slant <= limit else 2.0


@pytest.mark.parametrize("seed", range(8))
def test_ranges_agree_with_plain_geometry(seed):
    rng = np.random.default_rng(seed)
    arena = cluttered_arena(rng, 4 + 2 * seed, True, rim=seed % 3 > 0)
    head = Head(offset=rng.uniform(-0.04, 0.04), look=rng.uniform(0.3, 2.5)) if seed % 2 else Head()
    ranges = []
    for x, y, heading in free_poses(rng, arena, 0.05, 30):
        limit = rng.uniform(0.35, 0.7)
        place = complex(x + head.offset * math.cos(heading), y + head.offset * math.sin(heading))
        expected = [
            min(
                plain_echo(arena, place, heading + look + aside, limit)
                for aside in np.linspace(-0.28, 0.28, 5)
            )
            for look in (0, head.look, -head.look)
        ]
        for sight in 0.3, 2.0:
            found = heard(arena, (x, y, heading), limit, head, sight)
            assert found == pytest.approx(tuple(np.minimum(expected, sight)), abs=1e-9)
        ranges += expected
    assert min(ranges) < 0.3 and max(ranges) == 2.0


def test_each_trial_has_one_echo_angle():
    scenarios = [exact_scenario(0.3, 0, 0.78)._replace(key=key) for key in trial_keys(0, 2_000).tolist()]
    angles = list(map(echo_angle, scenarios))
    assert stats.kstest(angles, "uniform", (0.35, 0.35)).pvalue > 0.001
    backend = BuiltinBackend(Task.load("no_obstacle"), "sonar")
    for scenario, angle in zip(scenarios[:100], angles, strict=False):
        steps = [backend.reset(scenario), *map(backend.step, (FORWARD, BACK) * 3)]
        assert {step.ranges[0] < 1 for step in steps} == {angle >= 0.78 - 0.28}


def test_the_sonar_changes_nothing_but_the_ranges():
    runs = []
    for ranges in "ideal", "sonar":
        env = NavigateEnv(conditions="rough", ranges=ranges)
        env.reset(options={"trial": 3})
        runs.append(np.array([env.step(action)[0] for action in (2, 0, 2, 2, 1, 2, 2)]))
    ideal, sonar = runs
    assert (ideal[:, :2] == sonar[:, :2]).all() and ideal.max() < 1.9 < sonar.max()


@pytest.mark.parametrize(
    ("arena", "options"),
    [
        ("obstacle12", {"recipe": "classic", "episodes": 300}),
        ("obstacle12", {"recipe": "plain", "algo": "sarsa", "episodes": 300}),
        ("obstacle12", {"guided": True, "episodes": 300}),
        ("general", {"episodes": 300}),
    ],
)
def test_each_kind_of_training_uses_and_records_its_ranges(tmp_path, arena, options):
    tables = {}
    for ranges in "ideal", "sonar":
        train(arena, tmp_path / ranges, ranges=ranges, **options)
        tables[ranges] = Table.load(*(tmp_path / ranges).glob("*.npy"))
        assert tables[ranges].ranges == ranges
    assert (tables["ideal"].values != tables["sonar"].values).any()


def test_training_on_the_sonar_beats_training_on_ideal_ranges(tmp_path):
    train("obstacle12", tmp_path, ranges="sonar", effort=0.03)
    own = evaluate(tmp_path / "qlearning_qtable.npy", tmp_path / "own", trials=2_000)
    other = evaluate("obstacle12", tmp_path / "other", trials=2_000, ranges="sonar")
    assert own["ranges"] == other["ranges"] == "sonar"
    assert other["success_rate"] < 0.7 < 0.8 < own["success_rate"]


def test_the_tables_ranges_are_only_the_default(tmp_path):
    agent = QLearningAgent().load("obstacle12_sonar")
    usual, ideal = (evaluate(agent, tmp_path, trials=300, ranges=it) for it in (None, "ideal"))
    assert (usual["ranges"], ideal["ranges"]) == ("sonar", "ideal")
    assert usual["mean_steps"] != ideal["mean_steps"]


def test_ranges_that_cannot_be_had_are_refused(tmp_path):
    with pytest.raises(QnavError, match="--ranges ideal"):
        evaluate("obstacle12_sonar", tmp_path, backend="webots")
    with pytest.raises(QnavError, match="--ranges ideal"):
        train("obstacle12", tmp_path, ranges="sonar", backend="webots")
    for run, name in (train, "obstacle12"), (train, "general"), (evaluate, "obstacle12"):
        with pytest.raises(QnavError, match="lidar"):
            run(name, tmp_path, ranges="lidar")
    QLearningAgent().load("obstacle12_sonar").save(tmp_path / "table.npy")
    described = tmp_path / "table.json"
    described.write_text(json.dumps(json.loads(described.read_text()) | {"ranges": ["sonar"]}))
    with pytest.raises(QnavError, match="must be ideal or sonar"):
        evaluate(tmp_path / "table.npy", tmp_path)
