"""The physical body on the virtual rig: calibration, the safety stop, homing, and faults in mid-move."""

import json
import math
import random

import numpy as np
import pytest
import shapely
from rehearsal import MARGIN, after, calibrated, calibrated_at_home, rehearsal, virtual_session, when
from scenes import arena_with, exact_scenario

from qnav.common.errors import BackendError, TrialStoppedError
from qnav.common.files import OutputFolder
from qnav.hardware import motion_executor
from qnav.hardware.motor_calibration import MotorCalibrator
from qnav.hardware.motor_model import Motion, MotorModel
from qnav.hardware.safety_filter import is_safe
from qnav.learn.table import Table
from qnav.planning.obstacle_map import Obstacle, ObstacleMap
from qnav.runs.deploy import Deployment
from qnav.runs.journal import Journal
from qnav.runs.schedule import TrialSchedule
from qnav.runs.settings import DeploySettings
from qnav.runs.trials import Evaluation, StepTaken, TrialsEnded
from qnav.task.backend import TrialVoidError
from qnav.task.pose import Pose
from qnav.task.robot import Robot, Wiring, load_robot
from qnav.task.rules import BACK, FORWARD, LEFT, RIGHT
from qnav.task.task import Task
from qnav.virtual.things import Thing

pytestmark = pytest.mark.usefixtures("emulator")


def true_motion(world, move):
    before = Pose(*world.chassis.pose)
    move()
    return Motion.between(before, Pose(*world.chassis.pose))


@pytest.mark.parametrize(
    ("arena", "robot", "seed"),
    [
        ("obstacle12", None, 0),
        ("no_obstacle", None, 2),
        ("kit_room", "kit", 3),
    ],
)
def test_calibrated_moves_are_true_to_3_percent_and_drive_straight(arena, robot, seed):
    (rig, motors), profile = calibrated(arena, robot, seed), load_robot(robot)
    with virtual_session(arena, robot, seed, rig, purpose="calibration") as it:  # with the same charge
        driver, motor_model, chassis = it.executor.driver, MotorModel(profile, motors), it.world.chassis
        home = chassis.pose
        for action in FORWARD, BACK, LEFT, RIGHT:
            command, motions = motor_model.command(action), []
            for _ in range(20):
                chassis.put(*home)
                motions.append(true_motion(it.world, lambda it=command: driver.drive(*it[:3])))
            mean = Motion(*np.mean(motions, axis=0))
            assert mean.share_of(command.meant) == pytest.approx(1, abs=0.03)
            assert abs(mean.radians) < 0.02 or not command.meant.metres
    for wheel, motor in zip((motors.left_wheel, motors.right_wheel), chassis.motors, strict=True):
        assert wheel.deadband == pytest.approx(255 * motor.deadband / chassis.charge, abs=12)
    assert motors.track == pytest.approx(chassis.track, rel=0.05)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda it: setattr(it.executor.driver, "wiring", Wiring(swapped=True)), "qnav check"),
        (
            lambda it: setattr(it.executor.driver, "wiring", Wiring(right_reversed=True)),
            "right wheel does not",
        ),
        (lambda it: setattr(it.world.chassis, "charge", 0.2), "hardly turns"),
        (lambda it: it.world.chassis.put(-0.5, -0.5, 0), "free floor all round"),
    ],
)
def test_calibration_names_what_is_wrong(fault, cause):
    with virtual_session("obstacle12", rig=calibrated()[0]) as it:
        fault(it)
        with pytest.raises(BackendError, match=cause):
            MotorCalibrator(it.executor, lambda *_: None).run()
        assert not it.world.chassis.contacts


def test_a_draining_battery_is_followed_and_a_flat_one_ends_the_run():
    with rehearsal("no_obstacle") as it:
        it.backend.reset(exact_scenario(0, 0, 0))
        steps = []
        for number in range(120):
            it.world.chassis.charge *= 0.9988  # a fifth of its speed in all
            it.backend.settle()
            steps.append(abs(true_motion(it.world, lambda n=number: it.backend.step(n % 2)).metres))
        assert np.mean(steps[-30:]) == pytest.approx(0.0475, rel=0.035)
        with pytest.raises(BackendError, match="Charge the battery"):
            for number in range(200):
                it.world.chassis.charge *= 0.995
                it.backend.step(number % 2)


@pytest.mark.parametrize(("heading", "action"), [(0, FORWARD), (math.pi, BACK), (0.9, FORWARD)])
def test_the_safety_stop_refuses_a_mapped_wall_and_homing_gets_away_from_it(heading, action):
    with rehearsal(arena_with([(0.3, 0, 0.02, 0.8)])) as it:
        it.backend.reset(exact_scenario(0.1, -0.1, heading))
        while not (seen := it.backend.step(action)).stopped:
            drives = len(it.drives)
            assert not seen.collided
        assert len(it.drives) == drives and MARGIN - 0.003 < 0.22 - it.world.chassis.x < 0.0475 + MARGIN
        it.backend.reset(exact_scenario(0.45, 0, 1))
        assert math.dist(it.world.chassis.pose[:2], (0.45, 0)) < 0.011 and not it.world.chassis.contacts


def test_homing_reaches_any_start_from_anywhere_without_touching():
    chance = random.Random(0)
    with rehearsal("obstacle_hard") as it:
        chassis, obstacles = it.world.chassis, it.executor.obstacles

        def place(least, most):
            while (
                not least
                < obstacles.clearance(spot := (chance.uniform(-0.6, 0.6), chance.uniform(-0.6, 0.6)))
                < most
            ):
                pass
            return *spot, chance.uniform(-3, 3)

        for _ in range(6):
            chassis.put(*place(0.003, 0.02))
            it.world.sleep(0.5)
            it.backend.reset(exact_scenario(*(start := place(0.02, 1))))
            miss = Motion.between(Pose(*start), Pose(*chassis.pose))
            assert math.hypot(miss.metres, miss.aside) < 0.011 and abs(miss.radians) < 0.09
        assert not chassis.contacts and not any("no safe way" in words for words in it.said)


def test_the_sonar_stops_it_at_an_unmapped_box_and_homing_goes_round():
    with rehearsal("no_obstacle") as it:
        it.backend.reset(exact_scenario(-0.35, 0, 0))
        when(
            it.world,
            lambda: it.drives.running,
            lambda: it.world.place(Thing.box(center=(0.0, 0.0), size=(0.1, 0.16))),
        )
        while not (seen := it.backend.step(FORWARD)).stopped:
            assert not seen.collided
        assert seen.ranges[0] == pytest.approx(-0.05 - it.world.chassis.x - 0.04, abs=0.03)
        it.backend.reset(exact_scenario(0.35, 0, 0))
        assert it.world.chassis.x > 0.33 and not it.world.chassis.contacts


def test_a_blocked_start_is_waited_for():
    with rehearsal("no_obstacle") as it:
        it.world.place(Thing.box(center=(0.4, 0.0), size=(0.2, 0.3)))
        when(it.world, lambda: any("no safe way" in words for words in it.said), it.world.place)
        it.backend.reset(exact_scenario(0.4, 0, 0))
        assert it.world.chassis.x > 0.38 and not it.world.chassis.contacts


def test_a_slow_camera_never_gives_the_pose_from_before_the_move():
    with rehearsal("no_obstacle") as it:
        it.world.camera_lag_s = 0.8
        it.backend.reset(exact_scenario(0, 0, 0))
        for action in FORWARD, LEFT, FORWARD, RIGHT, BACK:
            if action == RIGHT:
                set_for(it, 0.7, it.world.emulator.to_robot, "cut", True)
            seen = it.backend.step(action)
            assert seen.pose[:2] == pytest.approx(it.world.chassis.pose[:2], abs=0.001) and not seen.collided


def set_for(it, seconds, thing, name, value):
    before = getattr(thing, name)
    setattr(thing, name, value)
    after(it.world, seconds, lambda: setattr(thing, name, before))


def cut_the_link(it):
    for radio in it.world.emulator.to_robot, it.world.emulator.to_host:
        set_for(it, 8, radio, "cut", True)


def carry_it_off(it):
    set_for(it, 8, it.world.chassis, "lifted", True)
    after(it.world, 4, lambda: it.world.chassis.put(0.3, -0.05, 2.0))


def press_a_key(it):
    it.keys.append(" ")
    after(it.world, 8, lambda: it.keys.append("g"))


def put_a_box_in_its_way(it):
    x, y, heading = it.world.chassis.pose
    it.world.place(
        Thing.box(center=(x + 0.2 * math.cos(heading), y + 0.2 * math.sin(heading)), size=(0.1, 0.1))
    )


# The fault, for how many seconds the robot must then stay still, and what the user is told.
FAULTS = {
    "link cut": (cut_the_link, 8, "stopped answering"),
    "chip reboot": (lambda it: it.world.emulator.uno.brown_out(), 2, "restarted"),
    "marker covered": (lambda it: set_for(it, 8, it.world, "covered", True), 9, "not seen"),
    "camera frozen": (lambda it: set_for(it, 8, it.world, "frozen", True), 9, "frozen"),
    "camera knocked": (lambda it: it.world.scene.knock(math.radians(1.5)), 0, "camera has moved"),
    "sonar dead": (lambda it: set_for(it, 8, it.world.emulator.uno, "sonar", "dead"), 8, "sonar"),
    "picked up": (carry_it_off, 9, "robot"),
    "key": (press_a_key, 9, "Halted"),
}


def deploy(it, folder, trials, robot=None):
    """Returns the fault that ended the run, if any, and the summary."""
    table, robot = Table.load("obstacle12"), robot or Robot(motors=calibrated()[1])
    table.origin["robot"]["margin"] = MARGIN
    settings = DeploySettings(table="table", virtual=True, room="ideal", trials=trials, view=False)
    evaluation = Evaluation(table, TrialSchedule(Task.load("obstacle12", robot)), trials)

    def follow(event):
        if isinstance(event, StepTaken):
            it.trail[event.step.number :] = [event.step.seen]
        elif isinstance(event, TrialsEnded):
            it.last, it.trail = it.trail[-1], []

    with Journal(folder, {}) as journal:
        summary, failure = Deployment(settings, evaluation, it.session, journal).run(
            "table", OutputFolder(folder), follow
        )
    return failure, summary


def in_mid_move(it, folder, act):
    """In a drive of the second trial."""

    def due():
        driving = (
            it.drives.running
            and min(it.drives[-1].duties) > 0
            and it.world.now() - it.drives[-1].start > 0.06
        )
        return driving and len(it.trail) > 8 and (folder / "unfinished_trials.jsonl").exists()

    return when(it.world, due, act)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_mid_move_halts_it_and_then_it_goes_on(fault, tmp_path):
    act, still_s, words = FAULTS[fault]
    rig, robot = calibrated_at_home()
    with virtual_session("obstacle12", robot, rig=rig, room="home") as it:
        struck = in_mid_move(it, tmp_path, lambda: act(it))
        _, summary = deploy(it, tmp_path, 2, robot)
        [moment] = struck
        assert not [drive for drive in it.drives if moment + 0.2 < drive.end < moment + still_s]
        assert any(words in said for said in it.said)
        assert it.last.pose[:2] == pytest.approx(it.world.chassis.pose[:2], abs=0.004)
    assert (summary["counts"]["success"], summary["true_contacts"]) == (2, 0)
    assert summary["redone"] == (fault == "picked up")


def test_a_box_in_mid_move_is_not_touched(tmp_path):
    with rehearsal() as it:
        in_mid_move(it, tmp_path, lambda: put_a_box_in_its_way(it))
        _, summary = deploy(it, tmp_path, 2)
        assert it.executor.obstacles.detected
    assert summary["trials"] == 2 and summary["counts"]["success"] >= 1
    assert summary["true_contacts"] == summary["counts"]["collision"] == 0


def test_a_key_stops_a_move_early_and_q_ends_the_run():
    with rehearsal("no_obstacle") as it:
        it.backend.reset(exact_scenario(0, 0, 0))
        when(it.world, lambda: it.drives.running, lambda: it.keys.append("q"))
        with pytest.raises(TrialStoppedError):
            it.backend.step(FORWARD)
        assert not it.drives.running and it.drives[-1].end - it.drives[-1].start < 0.08


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("link", "stopped answering"),
        ("brown-outs", "restarted"),
        ("motor", "left wheel does not turn"),
        ("flat", "does not move when"),
    ],
)
def test_a_lasting_fault_ends_the_run_with_its_finished_trials(fault, cause, tmp_path, monkeypatch):
    monkeypatch.setattr(motion_executor, "PATIENCE_S", 15)
    with rehearsal() as it:
        bench = it.world.emulator
        lasting = {
            "motor": lambda: setattr(it.world.chassis.motors[0], "top_speed", 0.0),
            "flat": lambda: setattr(it.world.chassis, "charge", 0.1),
            "link": lambda: setattr(bench.to_robot, "cut", True),
            "brown-outs": lambda: bench.each_tick.append(
                lambda: any(bench.uno.bridges()) and bench.uno.brown_out()
            ),
        }
        in_mid_move(it, tmp_path, lasting[fault])
        failure, _ = deploy(it, tmp_path, 3)
        assert not any(bench.uno.bridges()) and not it.world.chassis.contacts
    assert cause in str(failure)
    assert json.loads((tmp_path / "summary.json").read_text())["trials"] == 1


def test_by_hand_it_waits_for_the_key_and_for_the_right_place():
    with rehearsal("no_obstacle", manual=True) as it:
        after(it.world, 3, lambda: it.keys.append("g"))
        after(it.world, 7, lambda: it.world.chassis.put(-0.43, -0.45, 2.1))
        after(it.world, 9, lambda: it.keys.append("g"))
        after(it.world, 13, lambda: it.world.chassis.put(-0.43, -0.45, 1.1))
        after(it.world, 15, lambda: it.keys.append("g"))
        seen = it.backend.reset(exact_scenario(-0.45, -0.45, 1.0))
        assert seen.pose[:2] == pytest.approx((-0.43, -0.45), abs=0.005) and it.drives[0].start > 15
    assert "x -0.45 m, y -0.45 m, facing +57 degrees" in it.said[0] and "cm from there" in " ".join(it.said)


@pytest.mark.parametrize("mapped", [True, False])
def test_a_contact_that_could_not_be_foreseen_is_a_collision_and_it_gets_away(mapped):
    """A sudden surge into a mapped wall, or a box behind, where there is no sonar."""
    behind = (-0.2, 0, 0.1, 0.3)
    with rehearsal(arena_with([behind] * mapped)) as it:
        it.backend.reset(exact_scenario(0, 0, 0))
        it.world.place(*[Thing.box(center=behind[:2], size=behind[2:])] * (not mapped))
        it.world.chassis.put(-0.025, 0, 0)
        it.world.sleep(0.5)
        it.executor.look_round()
        charge = it.world.chassis.charge
        it.world.chassis.charge *= 1.25
        assert it.backend.step(BACK).collided or (not mapped and it.backend.step(BACK).collided)
        it.world.chassis.charge = charge
        it.backend.reset(exact_scenario(0.3, 0.2, 0))
        assert it.world.chassis.x > 0.28 and it.world.chassis.contacts == 1


@pytest.mark.parametrize("share", [0.45, 0.65, 0.75])
def test_a_drive_that_is_halted_part_way_is_a_collision(share):
    with rehearsal("no_obstacle") as it:
        it.backend.reset(exact_scenario(0, 0, 0))
        face = it.world.chassis.x - 0.07 - share * 0.0475
        it.world.place(Thing.box(center=(face - 0.05, 0), size=(0.1, 0.3)))
        assert it.backend.step(BACK).collided and it.world.chassis.contacts == 1


def test_motors_that_suddenly_weaken_do_not_make_every_drive_a_collision():
    with rehearsal("no_obstacle") as it:
        it.backend.reset(exact_scenario(0, 0, 0))
        it.world.chassis.charge *= 0.87  # about a quarter of its speed
        collided = []
        for number in range(12):
            it.executor.live_map.forget_unseen()
            collided.append(it.backend.step(number % 2).collided)
        assert not any(collided[3:]) and not it.world.chassis.contacts


def test_a_collision_stands_though_someone_then_frees_the_robot():
    with rehearsal("no_obstacle") as it:
        it.backend.reset(exact_scenario(0, 0, 0))
        it.world.place(Thing.box(center=(it.world.chassis.x - 0.122, 0), size=(0.1, 0.3)))
        drives = len(it.drives)
        lifted = when(
            it.world, lambda: len(it.drives) > drives + 1, lambda: it.world.chassis.put(0.3, 0.3, 0)
        )
        assert it.backend.step(BACK).collided and lifted


def test_a_halt_is_no_part_of_an_actions_time_and_ctrl_c_in_the_window_ends_the_run():
    with rehearsal("no_obstacle") as it:
        it.backend.reset(exact_scenario(0, 0, 0))
        it.keys.append("x")
        after(it.world, 2, lambda: it.keys.append("g"))
        for _ in range(3):
            it.backend.step(FORWARD)
        assert it.backend.action_seconds / it.backend.actions < 1
        it.keys.append("ctrl+c")
        after(it.world, 2, lambda: it.keys.append("g"))
        with pytest.raises(TrialStoppedError):
            it.backend.step(FORWARD)


def test_being_too_near_one_thing_is_no_excuse_for_touching_another():
    obstacles = ObstacleMap(arena_with([(0.3, 0, 0.02, 0.4), (0.18, -0.082, 0.1, 0.02)]), load_robot(None))
    pose = Pose(0.18, 0, 0)  # 40 mm from the wall ahead, and 2 mm from the one beside it
    obstacles.update([Obstacle(shapely.box(0.2, 0.08, 0.25, 0.1), "sonar")], ())
    assert not is_safe(obstacles, pose, 0.0475, MARGIN) and not is_safe(obstacles, pose, 0.0, MARGIN)
    assert is_safe(obstacles, pose, -0.0475, MARGIN)


def test_a_robot_moved_while_its_link_is_down_is_not_driven_from_the_old_pose():
    with rehearsal("no_obstacle") as it:
        it.backend.reset(exact_scenario(0, 0, 0))
        set_for(it, 1, it.world, "covered", True)
        cut_the_link(it)
        it.world.sleep(0.6)
        after(it.world, 6, lambda: it.world.chassis.put(0.5, 0, 0))
        drives = len(it.drives)
        with pytest.raises(TrialVoidError):
            it.backend.step(FORWARD)
        assert len(it.drives) == drives


@pytest.mark.parametrize("angle", [math.pi, math.pi / 2])
def test_a_marker_put_back_the_wrong_way_is_noticed_before_it_drives(angle):
    with rehearsal("no_obstacle") as it:
        draw = it.world.scene.picture
        it.world.scene.picture = lambda pose, _, *rest: draw((*pose[:2], pose[2] + angle), None, *rest)
        it.world.chassis.put(0.5, 0, 0)
        with pytest.raises(BackendError, match="top edge"):
            it.backend.reset(exact_scenario(0, 0, 0))
        assert not it.world.chassis.contacts
