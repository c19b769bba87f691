"""What every body must do. One with real physics may be off by a millimetre, or 0.01 rad."""

import math
from contextlib import ExitStack

import pytest
from scenes import arena_with, exact_scenario, ranges_by_shapely, solid

from qnav import QLearningAgent
from qnav.evaluate.runner import run_trial
from qnav.sim.body import BuiltinBody
from qnav.task.rules import BACK, FORWARD, LEFT, RIGHT, SUCCESS
from qnav.task.scenario import scenario_for, trial_keys
from qnav.task.task import Task
from qnav.webots.launch import launched_body

WALLED = Task.load(arena_with([(0.3, 0, 0.02, 0.4), (0, 0.3, 0.3, 0.02)]))


class Bodies:
    def __init__(self, make, slack):
        self.make, self._slack = make, slack

    def metres(self, expected):
        return pytest.approx(expected, abs=self._slack)

    def same_pose(self, found, expected):
        return found[:2] == self.metres(expected[:2]) and abs(found[2] - expected[2]) < 10 * self._slack


@pytest.fixture(params=["builtin", "on_stand_in", pytest.param("on_webots", marks=pytest.mark.webots)])
def bodies(request):
    with ExitStack() as stack:
        if request.param == "builtin":
            yield Bodies(BuiltinBody, 1e-7)
        else:
            request.getfixturevalue(request.param)
            yield Bodies(lambda task: stack.enter_context(launched_body(task)), 1e-3)


def test_reset_reports_the_start_and_its_readings(bodies):
    body = bodies.make(WALLED)
    for start in (0.05, 0.05, -0.2), (-0.3, 0.1, 1.0):
        seen = body.reset(exact_scenario(*start))
        x, y = 0.45 - start[0], 0.45 - start[1]
        assert bodies.same_pose(seen.pose, start)
        assert seen.readings[:2] == bodies.metres((math.hypot(x, y), math.atan2(y, x) - start[2]))
        assert seen.readings[2:] == bodies.metres(ranges_by_shapely(solid(WALLED.arena), seen.pose))
        assert seen.nearest_range == min(seen.readings[2:])
        assert not seen.collided and not seen.stopped


def test_each_action(bodies):
    body, x, y = bodies.make(WALLED), 0.0475 * math.cos(3), 0.0475 * math.sin(3)
    poses = {FORWARD: (x, y, 3), BACK: (-x, -y, 3), LEFT: (0, 0, 3.76 - math.tau), RIGHT: (0, 0, 2.24)}
    for action, pose in poses.items():
        body.reset(exact_scenario(0, 0, 3))
        seen = body.step(action)
        assert bodies.same_pose(seen.pose, pose)
        assert seen.readings[2:] == bodies.metres(ranges_by_shapely(solid(WALLED.arena), seen.pose))


def test_noise_comes_from_the_scenario(bodies):
    noise = {
        "step_sd": 0.1,
        "turn_sd": 0.1,
        "veer_sd": 0.05,
        "range_sd": 0.02,
        "step_gain": 1.1,
        "veer_bias": 0.1,
    }
    scenario, body, reference = (
        exact_scenario(0, 0, 0)._replace(**noise),
        bodies.make(WALLED),
        BuiltinBody(WALLED),
    )
    assert body.reset(scenario).readings == bodies.metres(reference.reset(scenario).readings)
    for action in FORWARD, LEFT, BACK:
        seen, expected = body.step(action), reference.step(action)
        assert bodies.same_pose(seen.pose, expected.pose)
    assert abs(seen.nearest_range - min(seen.readings[2:])) > 0.002


@pytest.mark.parametrize(("heading", "action"), [(0, FORWARD), (-math.pi, BACK)])
def test_a_wall_is_felt_and_a_reset_forgets_it(bodies, heading, action):
    body = bodies.make(WALLED)
    body.reset(exact_scenario(0.17, 0, heading))
    assert not body.step(action).collided  # 2.5 mm short
    hit = body.step(action)
    assert hit.collided and hit.pose.x == pytest.approx(0.22, abs=0.002)
    assert not body.reset(exact_scenario(0, 0, 0)).collided


def test_the_shipped_table_arrives_and_a_scenario_repeats(bodies):
    task, agent = Task.load("obstacle12"), QLearningAgent().load("obstacle12")
    body = bodies.make(task)
    scenario = scenario_for(task.scenarios({"zone": 1}, {"nominal": 1}), int(trial_keys(0, 1)[0]))
    first, again = (run_trial(task, body, agent, scenario) for _ in range(2))
    assert first.row["outcome"] == SUCCESS
    assert first.trace["action"].tolist() == again.trace["action"].tolist()
    assert bodies.same_pose(first.observations[-1].pose, again.observations[-1].pose)
