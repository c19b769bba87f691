"""The physical body on the virtual rig, with the world's truth at hand."""

import functools
from contextlib import contextmanager
from types import SimpleNamespace

from wire import Drives

from qnav.common.events import Notice
from qnav.hardware.backend import HardwareBackend
from qnav.hardware.motor_calibration import MotorCalibrator
from qnav.hardware.motor_model import MotorModel
from qnav.planning.obstacle_map import ObstacleMap
from qnav.runs.hardware_session import open_session
from qnav.runs.settings import HardwareSettings
from qnav.task.arena import load_arena
from qnav.task.robot import Robot, load_robot

MARGIN = 0.005


@contextmanager
def virtual_session(arena, robot=None, seed=0, rig=None, purpose="test", room="ideal", actual=None):
    said, keys = [], []
    settings = HardwareSettings(virtual=True, seed=seed, room=room, actual=actual, keyboard=False)
    obstacles = ObstacleMap(load_arena(arena), load_robot(robot))

    def note(event):
        if isinstance(event, Notice):
            said.append(event.text)

    with open_session(settings, rig, obstacles, purpose, note) as session:
        executor, world, rig, _ = session
        executor.console.keyboards.append(lambda: [keys.pop(0)] if keys else [])
        drives = Drives(world.emulator)
        yield SimpleNamespace(
            session=session,
            executor=executor,
            rig=rig,
            world=world,
            said=said,
            keys=keys,
            drives=drives,
            trail=[],
        )


@functools.cache
def calibrated(arena="obstacle12", robot=None, seed=0):
    """The rig and the motors."""
    with virtual_session(arena, robot, seed, purpose="calibration") as it:
        motors = MotorCalibrator(it.executor).run().motors
        assert it.world.chassis.least_clearance > 0.03
        return it.rig, motors


@functools.cache
def calibrated_at_home():
    """The rig and the profile, for the benchmark robot in an arena of 1.2 m."""
    with virtual_session("obstacle12", purpose="calibration", room="home") as it:
        return it.rig, Robot(**MotorCalibrator(it.executor).run()._asdict())


@contextmanager
def rehearsal(arena="obstacle12", manual=False):
    """For the benchmark robot in an arena of 1.2 m."""
    rig, motors = calibrated()
    with virtual_session(arena, rig=rig) as it:
        it.backend = HardwareBackend(
            "virtual robot", it.executor, MotorModel(load_robot(None), motors), MARGIN, manual
        )
        yield it


def when(world, condition, act):
    """Act once, in the first millisecond in which the condition holds."""
    done = []

    def look():
        if not done and condition():
            done.append(world.now())
            act()

    world.emulator.each_tick.append(look)
    return done


def after(world, seconds, act):
    moment = world.now() + seconds
    return when(world, lambda: world.now() >= moment, act)
