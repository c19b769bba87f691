"""Self-calibration and the live map, on the virtual rig with the faults of a set-up made by hand."""

import cmath
import math
from contextlib import contextmanager

import numpy as np
import pytest
import shapely
from rehearsal import after, calibrated_at_home, virtual_session
from scenes import arena_with, exact_scenario

from qnav.hardware.camera_layer import CameraLayer
from qnav.hardware.marker_calibration import corrected, track_and_offset
from qnav.hardware.motor_model import Motion
from qnav.learn.follower import follower_table
from qnav.planning.grid_planner import GridPlanner
from qnav.runs.robot_run import supervised
from qnav.task.arena import Goal
from qnav.task.pose import Pose
from qnav.task.robot import MarkerMount
from qnav.task.rules import COLLISION, FORWARD, SUCCESS
from qnav.task.shapes import Wall
from qnav.task.task import Task
from qnav.task.trial import Trial
from qnav.virtual.scene import Scene
from qnav.virtual.things import Thing
from qnav.vision.camera import Frame

pytestmark = pytest.mark.usefixtures("emulator")

FLOOR, GOAL = arena_with([], rim=False), Goal(center=(0.35, 0), radius=0.06)
SKIN = (0.22, 0.33, 0.6)


@contextmanager
def at_home(arena=FLOOR, things=()):
    """The robot stands at (-0.35, 0), facing the goal. The true room has only `things`."""
    rig, robot = calibrated_at_home()
    with virtual_session(arena, robot, rig=rig, room="home", actual=FLOOR) as it:
        it.world.place(*things)
        it.world.chassis.put(-0.35, 0, 0)
        it.world.sleep(1)
        it.backend, supervisor = supervised(
            it.session, Task(arena, robot), follower_table(robot), "ideal", manual=False
        )
        trial = Trial(
            exact_scenario(-0.35, 0, 0), GOAL.center, GOAL.radius, 150, GridPlanner(arena, robot).plan(GOAL)
        )

        def drive(at_step_3=lambda: None):
            record = supervisor.run(trial, it.backend, None, lambda step, _: step.number == 3 and at_step_3())
            return record.route()

        it.drive = drive
        yield it


def test_the_markers_place_from_moves_worked_by_hand():
    offset, skew = 0.01 + 0.004j, 0.05

    def seen(x, y, heading):
        marker = complex(x, y) + offset * cmath.rect(1, heading)
        return Pose(marker.real, marker.imag, heading + skew)

    def pivot(about):
        centre = about - about * cmath.rect(1, 0.4)
        return Motion.between(seen(0, 0, 0), seen(centre.real, centre.imag, 0.4))

    motions = [pivot(-0.07j), pivot(0.07j), Motion.between(seen(0, 0, 0), seen(0.05, 0, 0))]
    rig, start = calibrated_at_home()[0], MarkerMount(ahead=0, left=0, skew=0, height=0.1)
    found = corrected(start, motions, [1.01], rig)
    assert (found.ahead, found.skew) == pytest.approx((0.01, 0.05), abs=0.0003)
    assert found.height == pytest.approx(0.1 + (rig.position[2] - 0.1) / 101, abs=0.0001)
    assert track_and_offset(motions[:1], motions[1:2]) == pytest.approx((0.14, 0.004), abs=0.0006)


def test_calibration_corrects_the_marker_and_the_corner_and_the_margin_covers_what_is_left():
    with at_home() as it:
        (_, robot), truth, errors = calibrated_at_home(), it.world.scene.errors, []
        assert abs(complex(robot.marker.ahead, robot.marker.left) - truth.marker_offset) < 0.002
        assert robot.marker.skew == pytest.approx(truth.marker_skew, abs=0.015)
        assert robot.marker.height == pytest.approx(0.1 + truth.marker_height, abs=0.005)
        assert it.rig.misplacements.argmax() == np.abs(truth.corners).argmax()
        for number, place in enumerate([(-0.45, -0.45), (0.45, -0.45), (0.45, 0.45), (-0.45, 0.45)]):
            it.world.chassis.put(*place, 1.7 * number)
            it.executor.look_round()
            errors.append(math.dist(it.executor.pose[:2], place))
    assert max(errors) < 0.004 and max(errors) + 3 * robot.step * robot.noise.step_sd < robot.margin < 0.02


def test_a_pulse_that_static_friction_holds_is_lengthened_and_is_no_contact():
    with at_home() as it:
        it.backend.begin(None)
        it.world.chassis._drivetrain._sticks_s += 0.025
        drives, x = len(it.drives), it.world.chassis.x
        _, collided = it.backend.monitor.move(FORWARD, 0.08)
        assert not collided and len(it.drives) > drives + 1 and 0.001 < it.world.chassis.x - x < 0.012


def test_it_goes_round_a_box_that_only_the_camera_sees_and_clears_it_when_it_has_gone():
    box = Thing.box((0.12, 0), (0.1, 0.1), echoes=False)
    with at_home() as it:
        route = it.drive(lambda: it.world.place(box))
        [found] = it.executor.obstacles.detected
        assert found.source == "camera" and found.shape.buffer(0.005).contains(box.footprint)
        it.world.place()
        it.executor.pause(2, "")
        assert (
            route.outcome == SUCCESS and not it.executor.obstacles.detected and not it.world.chassis.contacts
        )


def test_a_foot_halts_it_until_it_has_gone():
    with at_home() as it:
        moments = []

        def step_in():
            it.world.place(Thing.box((0.03, -0.35), (0.1, 0.8), colour=SKIN))
            moments.extend([it.world.now(), it.world.now() + 20])
            after(it.world, 20, it.world.place)

        route = it.drive(step_in)
        assert not [drive for drive in it.drives if moments[0] + 1 < drive.end < moments[1] + 2]
        assert route.outcome == SUCCESS and max(abs(y) for _, y in route.points) < 0.1
        assert any("come near" in words for words in it.said) and not it.world.chassis.contacts


@pytest.mark.parametrize(
    ("seen", "is_there", "cleared"), [(True, True, {0}), (False, True, set()), (True, False, set())]
)
def test_only_a_wall_that_the_camera_has_seen_is_cleared_when_it_goes(seen, is_there, cleared):
    wall = Wall(center=(0.1, 0.3), size=(0.14, 0.14), seen=seen)
    with at_home(
        FLOOR.model_copy(update={"walls": (wall,)}),
        [Thing.box((0.1, 0.3), (0.1, 0.1), height=0.03)] * is_there,
    ) as it:
        it.executor.look_round()
        it.world.place()
        it.executor.pause(2, "")
        assert it.executor.obstacles.cleared == cleared and not it.executor.obstacles.detected


def test_a_floor_picture_that_no_longer_fits_is_said_once_and_adds_nothing():
    with at_home() as it:
        it.executor.live_map.begin(0.02, it.rig, it.session.floor // 5, is_marker_measured=True)
        it.executor.look_round()
        it.executor.pause(1, "")
        assert sum("Only the sonar" in words for words in it.said) == 1 and not it.executor.obstacles.detected


def test_a_contact_that_hides_in_the_noise_of_a_drive_is_felt_before_the_next_turn():
    with at_home() as it:
        it.backend.begin(exact_scenario(-0.35, 0, 0).start)
        x, y, heading = it.world.chassis.pose
        reach = 0.07 + 0.97 * 0.0475 + 0.05
        post = shapely.Point(x + reach * math.cos(heading), y + reach * math.sin(heading)).buffer(0.05)
        it.world.place(Thing(post, visible=False, echoes=False))
        assert not it.backend.step(FORWARD).collided and it.world.chassis.contacts == 1
        assert it.backend.step(2).collided
        assert (
            it.drive().outcome != COLLISION and it.world.chassis.contacts == it.backend.monitor.contacts == 1
        )


def test_what_creeps_is_not_still_and_nothing_stays_under_the_robot():
    rig, scene = calibrated_at_home()[0], Scene(FLOOR, 0.07, 0, home=True)
    layer = CameraLayer(FLOOR, rig, scene.floor_picture(), 0.07, 0.025, 0.02)

    def pictured(seconds, *things, robot=(-0.45, 0.45, 0)):
        scene.place(*things)
        for time in seconds, seconds + 0.1, seconds + 0.2:
            assert not layer.add_picture(Frame(scene.picture(robot), time), rig, Pose(*robot))

    for second in range(4):
        pictured(second, Thing.box((0.018 * second, 0), (0.05, 0.05), colour=SKIN, height=0.03))
    assert [it.changed_at >= 2 for it in layer.sightings] == [True]
    pictured(5, robot=(0.054, 0, 0))
    assert not layer.sightings


def test_a_blocked_way_is_waited_for():
    with at_home() as it:

        def block():
            it.world.place(Thing.box((0.2, 0), (0.05, 1.2), height=0.03))
            after(it.world, 8, it.world.place)

        assert it.drive(block).outcome == SUCCESS and any("blocks the way" in words for words in it.said)


def test_an_old_contact_that_blocks_every_route_does_not_stop_the_next_trial():
    walls = [Wall(center=(0, y), size=(0.02, 0.45)) for y in (-0.375, 0.375)]
    with at_home(FLOOR.model_copy(update={"walls": tuple(walls)})) as it:
        it.executor.live_map.add_contact(Pose(-0.07, 0, 0), backwards=False)
        assert it.drive().outcome == SUCCESS
