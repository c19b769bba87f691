"""What every backend must do. Physics may be off by 1 mm or 0.01 rad, and motors by 12 times that."""

import math
from contextlib import ExitStack

import pytest
import shapely
from rehearsal import rehearsal
from scenes import arena_with, exact_scenario, mixed_room, ranges_by_shapely, solid

from qnav import QLearningAgent
from qnav.learn.agent import GreedyPolicy
from qnav.planning.obstacle_map import ahead
from qnav.sim.simulator import BuiltinBackend
from qnav.task.rules import BACK, FORWARD, LEFT, RIGHT, RUNNING, SUCCESS
from qnav.task.runner import run_trial, take_step
from qnav.task.task import Task
from qnav.task.trial import Trial, draw_trial, trial_keys
from qnav.webots.launch import launched_backend

WALLED = Task.load(arena_with([(0.3, 0, 0.02, 0.4), (0, 0.3, 0.3, 0.02)]))
SHAPES = [wall.model_dump() for wall in mixed_room().walls[:3]]
ENDS = {"start": {"center": [0, 0], "size": [0, 0]}, "goal": {"center": [0, 0.45], "radius": 0.05}}


class Backends:
    def __init__(self, make, slack):
        self.make, self.slack = make, slack

    def metres(self, expected):
        return pytest.approx(expected, abs=self.slack)

    def same_pose(self, found, expected):
        return found[:2] == self.metres(expected[:2]) and abs(found[2] - expected[2]) < 10 * self.slack


SIMULATORS = ["builtin", "on_stand_in", pytest.param("on_webots", marks=pytest.mark.webots)]
simulated = pytest.mark.parametrize("backends", SIMULATORS, indirect=True)


@pytest.fixture(params=[*SIMULATORS, "emulator"])
def backends(request):
    with ExitStack() as stack:
        if request.param == "builtin":
            yield Backends(BuiltinBackend, 1e-7)
        elif request.param == "emulator":
            request.getfixturevalue(request.param)
            yield Backends(lambda task: stack.enter_context(rehearsal(task.arena)).backend, 0.012)
        else:
            request.getfixturevalue(request.param)
            yield Backends(lambda task: stack.enter_context(launched_backend(task)), 1e-3)


def test_reset_reports_the_start_and_its_ranges(backends):
    backend = backends.make(WALLED)
    for start in (0.05, 0.05, -0.2), (-0.3, 0.1, 1.0):
        seen = backend.reset(exact_scenario(*start))
        assert backends.same_pose(seen.pose, start)
        assert seen.ranges == backends.metres(ranges_by_shapely(solid(WALLED.arena), seen.pose))
        assert seen.nearest_range == min(seen.ranges)
        assert not seen.collided and not seen.stopped


@pytest.mark.parametrize("rim", [True, False])
def test_each_shape_is_seen_and_a_bare_boundary_is_not(backends, rim):
    room = arena_with(SHAPES, rim=rim, **ENDS)
    backend = backends.make(Task.load(room))
    for start in (0.0, -0.05, 0.8), (0.05, -0.05, -0.9), (0.0, -0.1, 2.9):
        seen = backend.reset(exact_scenario(*start))
        assert seen.ranges == pytest.approx(
            ranges_by_shapely(solid(room, rim), seen.pose), abs=max(backends.slack, 1e-5)
        )


@simulated
@pytest.mark.parametrize(
    "start", [(0.08, 0.08, 0.79), (0.15, -0.2, -0.6), (-0.15, -0.1, 3.0), (0.0, -0.45, -1.57)]
)
def test_each_shape_and_a_bare_boundary_end_a_drive(backends, start):
    room = arena_with(SHAPES, rim=False, **ENDS)
    backend = backends.make(Task.load(room))
    seen = backend.reset(exact_scenario(*start))
    assert not seen.collided
    for _ in range(4):
        room_left = solid(room).distance(shapely.Point(ahead(seen.pose, 0.0475))) - 0.07
        seen = backend.step(FORWARD)
        assert seen.collided == (room_left < 0)
        if seen.collided:
            break
    assert seen.collided


def test_each_action(backends):
    backend = backends.make(WALLED)
    moves = {FORWARD: (0.0475, 0), BACK: (-0.0475, 0), LEFT: (0, 0.76 - math.tau), RIGHT: (0, -0.76)}
    for action, (metres, radians) in moves.items():
        x, y, heading = backend.reset(exact_scenario(0, 0, 3)).pose
        pose = x + metres * math.cos(heading), y + metres * math.sin(heading), heading + radians
        seen = backend.step(action)
        assert backends.same_pose(seen.pose, pose)
        assert seen.ranges == backends.metres(ranges_by_shapely(solid(WALLED.arena), seen.pose))


@simulated
def test_noise_comes_from_the_scenario(backends):
    noise = {
        "step_sd": 0.1,
        "turn_sd": 0.1,
        "veer_sd": 0.05,
        "range_sd": 0.02,
        "step_gain": 1.1,
        "veer_bias": 0.1,
    }
    scenario, backend, reference = (
        exact_scenario(0, 0, 0)._replace(**noise),
        backends.make(WALLED),
        BuiltinBackend(WALLED),
    )
    assert backend.reset(scenario).ranges == backends.metres(reference.reset(scenario).ranges)
    for action in FORWARD, LEFT, BACK:
        seen, expected = backend.step(action), reference.step(action)
        assert backends.same_pose(seen.pose, expected.pose)
    assert abs(seen.nearest_range - min(seen.ranges)) > 0.002


@simulated
@pytest.mark.parametrize(("heading", "action"), [(0, FORWARD), (-math.pi, BACK)])
def test_a_wall_is_felt_and_a_reset_forgets_it(backends, heading, action):
    backend = backends.make(WALLED)
    backend.reset(exact_scenario(0.17, 0, heading))
    assert not backend.step(action).collided  # 2.5 mm short
    hit = backend.step(action)
    assert hit.collided and hit.pose.x == pytest.approx(0.22, abs=0.002)
    assert not backend.reset(exact_scenario(0, 0, 0)).collided


def test_the_goal_belongs_to_the_trial(backends):
    backend = backends.make(WALLED)
    for goal, outcome in ((0.45, 0.45), RUNNING), ((0.0, 0.14), SUCCESS):
        trial = Trial(exact_scenario(0, 0, math.pi / 2), goal, 0.11, 150)
        _, seen, _ = take_step(trial, backend, 0, FORWARD)
        x, y = goal[0] - seen.pose.x, goal[1] - seen.pose.y
        assert seen.readings[:2] == backends.metres((math.hypot(x, y), math.atan2(y, x) - seen.pose.heading))
        assert take_step(trial, backend, 1, FORWARD).outcome == outcome


def first_trials(backends, count):
    task, agent = Task.load("obstacle12"), QLearningAgent().load("obstacle12")
    backend = backends.make(task)
    trial = draw_trial(task.trials({"zone": 1}, {"nominal": 1}), int(trial_keys(0, 1)[0]))
    return [run_trial(trial, backend, GreedyPolicy(agent), task.robot) for _ in range(count)]


def test_the_shipped_table_arrives(backends):
    assert first_trials(backends, 1)[0].row["outcome"] == SUCCESS


@simulated
def test_a_scenario_repeats(backends):
    first, again = first_trials(backends, 2)
    assert first.trace["action"].tolist() == again.trace["action"].tolist()
    assert backends.same_pose(first.observations[-1].pose, again.observations[-1].pose)
