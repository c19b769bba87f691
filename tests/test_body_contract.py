"""What every body must do. Physics may be off by 1 mm or 0.01 rad, and motors by 12 times that."""

import math
from contextlib import ExitStack

import pytest
from rehearsal import rehearsal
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


SIMULATORS = ["builtin", "on_stand_in", pytest.param("on_webots", marks=pytest.mark.webots)]
simulated = pytest.mark.parametrize("bodies", SIMULATORS, indirect=True)


@pytest.fixture(params=[*SIMULATORS, "emulator"])
def bodies(request):
    with ExitStack() as stack:
        if request.param == "builtin":
            yield Bodies(BuiltinBody, 1e-7)
        elif request.param == "emulator":
            request.getfixturevalue(request.param)
            yield Bodies(lambda task: stack.enter_context(rehearsal(task.arena)).body, 0.012)
        else:
            request.getfixturevalue(request.param)
            yield Bodies(lambda task: stack.enter_context(launched_body(task)), 1e-3)


def test_reset_reports_the_start_and_its_readings(bodies):
    body = bodies.make(WALLED)
    for start in (0.05, 0.05, -0.2), (-0.3, 0.1, 1.0):
        seen = body.reset(exact_scenario(*start))
        x, y = 0.45 - seen.pose.x, 0.45 - seen.pose.y
        assert bodies.same_pose(seen.pose, start)
        assert seen.readings[:2] == bodies.metres((math.hypot(x, y), math.atan2(y, x) - seen.pose.heading))
        assert seen.readings[2:] == bodies.metres(ranges_by_shapely(solid(WALLED.arena), seen.pose))
        assert seen.nearest_range == min(seen.readings[2:])
        assert not seen.collided and not seen.stopped


def test_each_action(bodies):
    body = bodies.make(WALLED)
    moves = {FORWARD: (0.0475, 0), BACK: (-0.0475, 0), LEFT: (0, 0.76 - math.tau), RIGHT: (0, -0.76)}
    for action, (metres, radians) in moves.items():
        x, y, heading = body.reset(exact_scenario(0, 0, 3)).pose
        pose = x + metres * math.cos(heading), y + metres * math.sin(heading), heading + radians
        seen = body.step(action)
        assert bodies.same_pose(seen.pose, pose)
        assert seen.readings[2:] == bodies.metres(ranges_by_shapely(solid(WALLED.arena), seen.pose))


@simulated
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


@simulated
@pytest.mark.parametrize(("heading", "action"), [(0, FORWARD), (-math.pi, BACK)])
def test_a_wall_is_felt_and_a_reset_forgets_it(bodies, heading, action):
    body = bodies.make(WALLED)
    body.reset(exact_scenario(0.17, 0, heading))
    assert not body.step(action).collided  # 2.5 mm short
    hit = body.step(action)
    assert hit.collided and hit.pose.x == pytest.approx(0.22, abs=0.002)
    assert not body.reset(exact_scenario(0, 0, 0)).collided


def first_trials(bodies, count):
    task, agent = Task.load("obstacle12"), QLearningAgent().load("obstacle12")
    body = bodies.make(task)
    scenario = scenario_for(task.scenarios({"zone": 1}, {"nominal": 1}), int(trial_keys(0, 1)[0]))
    return [run_trial(task, body, agent, scenario) for _ in range(count)]


def test_the_shipped_table_arrives(bodies):
    assert first_trials(bodies, 1)[0].row["outcome"] == SUCCESS


@simulated
def test_a_scenario_repeats(bodies):
    first, again = first_trials(bodies, 2)
    assert first.trace["action"].tolist() == again.trace["action"].tolist()
    assert bodies.same_pose(first.observations[-1].pose, again.observations[-1].pose)
