"""The physical body on the virtual rig, with the world's truth at hand."""

import functools
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

from wire import Drives

from qnav.cli.station import Hookup, open_station
from qnav.robot.attendant import Attendant
from qnav.robot.body import PhysicalBody
from qnav.robot.calibration import Calibrator
from qnav.robot.floor import Floor
from qnav.robot.gait import Gait
from qnav.task.arena import load_arena
from qnav.task.robot import load_robot

MARGIN = 0.005


@contextmanager
def station(arena, robot=None, seed=0, rig=None, outing="test"):
    said, keys = [], []
    attendant = Attendant(said.append, keyboards=[lambda: [keys.pop(0)] if keys else []])
    with ExitStack() as stack:
        floor, hookup = Floor(load_arena(arena), load_robot(robot)), Hookup(None, 9_600, None, None, seed)
        pilot, world = open_station(stack, hookup, rig, floor, attendant, outing)
        rig = pilot.eye.tracker.rig
        yield SimpleNamespace(
            pilot=pilot, rig=rig, world=world, said=said, keys=keys, drives=Drives(world.bench)
        )


@functools.cache
def calibrated(arena="obstacle12", robot=None, seed=0):
    """The rig and the motors."""
    with station(arena, robot, seed, outing="calibration") as it:
        motors = Calibrator(it.pilot, lambda *_: None).run().motors
        assert it.world.chassis.least_clearance > 0.03
        return it.rig, motors


@contextmanager
def rehearsal(arena="obstacle12", manual=False):
    """For the benchmark robot in an arena of 1.2 m."""
    rig, motors = calibrated()
    with station(arena, rig=rig) as it:
        it.body = PhysicalBody("virtual robot", it.pilot, Gait(load_robot(None), motors), MARGIN, manual)
        yield it


def when(world, condition, act):
    """Act once, in the first millisecond in which the condition holds."""
    done = []

    def look():
        if not done and condition():
            done.append(world.now())
            act()

    world.bench.each_tick.append(look)
    return done


def after(world, seconds, act):
    moment = world.now() + seconds
    return when(world, lambda: world.now() >= moment, act)
