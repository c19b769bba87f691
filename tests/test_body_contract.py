"""What every body must do. A new body joins `BODIES`."""

import math

import pytest
from scenes import arena_with, exact_scenario, ranges_by_shapely, solid

from qnav import QLearningAgent
from qnav.evaluate.runner import run_trial
from qnav.sim.body import BuiltinBody
from qnav.task.rules import BACK, FORWARD, LEFT, RIGHT, SUCCESS
from qnav.task.scenario import scenario_for, trial_keys
from qnav.task.task import Task

BODIES = [BuiltinBody]
WALLED = Task.load(arena_with([(0.3, 0, 0.02, 0.4), (0, 0.3, 0.3, 0.02)]))


@pytest.fixture(params=BODIES)
def make_body(request):
    return request.param


def test_reset_reports_the_start_and_its_readings(make_body):
    seen = make_body(WALLED).reset(exact_scenario(0.05, 0.05, -0.2))
    assert seen.pose == pytest.approx((0.05, 0.05, -0.2), abs=1e-6)
    assert seen.readings[:2] == pytest.approx((0.4 * math.sqrt(2), math.pi / 4 + 0.2))
    assert seen.readings[2:] == pytest.approx(ranges_by_shapely(solid(WALLED.arena), seen.pose))
    assert seen.nearest_range == min(seen.readings[2:])
    assert not seen.collided and not seen.stopped


@pytest.mark.parametrize(
    ("action", "pose"),
    [
        (FORWARD, (-0.0470246, 0.0067032, 3)),
        (BACK, (0.0470246, -0.0067032, 3)),
        (LEFT, (0, 0, 3.76 - math.tau)),
        (RIGHT, (0, 0, 2.24)),
    ],
)
def test_each_action(make_body, action, pose):
    body = make_body(WALLED)
    body.reset(exact_scenario(0, 0, 3))
    assert body.step(action).pose == pytest.approx(pose, abs=1e-6)


def test_a_wall_is_felt_and_a_reset_forgets_it(make_body):
    body = make_body(WALLED)
    body.reset(exact_scenario(0.15, 0, 0))
    assert not body.step(FORWARD).collided
    hit = body.step(FORWARD)
    assert hit.collided and hit.pose.x == pytest.approx(0.22)
    assert not body.reset(exact_scenario(0, 0, 0)).collided


def test_the_shipped_table_arrives_and_a_scenario_repeats(make_body):
    task, agent = Task.load("obstacle12"), QLearningAgent().load("obstacle12")
    body = make_body(task)
    scenario = scenario_for(task.scenarios({"zone": 1}, {"nominal": 1}), int(trial_keys(0, 1)[0]))
    first, again = (run_trial(task, body, agent, scenario) for _ in range(2))
    assert first.row["outcome"] == SUCCESS
    assert first.observations == again.observations
