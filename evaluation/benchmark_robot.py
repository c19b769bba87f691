"""Calibrates virtual robots in the home room, and prints how true their moves and poses then are."""

import itertools
import math
from typing import Annotated

import numpy as np
import typer

from qnav.common.events import ignore
from qnav.hardware.motor_calibration import MotorCalibrator
from qnav.hardware.motor_model import Motion, MotorModel
from qnav.planning.obstacle_map import ObstacleMap
from qnav.runs.hardware_session import HardwareSession, open_session
from qnav.runs.settings import HardwareSettings
from qnav.task.arena import load_arena
from qnav.task.pose import Pose
from qnav.task.robot import load_robot
from qnav.task.rules import ACTIONS

ROOMS = ("obstacle12", "benchmark"), ("kit_room", "kit")
MOVES = 50


def move_errors(session: HardwareSession, model: MotorModel) -> list[str]:
    """By the world's truth, with no correction from the camera."""
    assert session.world
    chassis, errors = session.world.chassis, []
    home = Pose(*chassis.pose)
    motions = np.zeros((MOVES, len(ACTIONS), 3))
    for number, action in itertools.product(range(MOVES), range(len(ACTIONS))):
        chassis.put(*home)
        session.executor.driver.drive(*model.command(action)[:3])
        motions[number, action] = Motion.between(home, Pose(*chassis.pose))
    for action, mean in enumerate(motions.mean(axis=0)):
        errors.append(f"{Motion(*mean).share_of(model.command(action).meant) - 1:+.1%}")
    return errors


def pose_errors(session: HardwareSession) -> list[str]:
    """The largest, in the arena's four corners."""
    assert session.world
    executor, metres, radians = session.executor, 0.0, 0.0
    reach = np.divide(executor.obstacles.arena.size, 2) - executor.obstacles.robot.radius - 0.03
    for number, signs in enumerate(itertools.product((-1, 1), repeat=2)):
        x, y = reach * signs
        session.world.chassis.put(*(true := Pose(x, y, 1.7 * number)))
        executor.look_round()
        metres = max(metres, math.dist(executor.pose[:2], true[:2]))
        radians = max(radians, abs(Motion.between(true, executor.pose).radians))
    return [f"{1000 * metres:.1f}", f"{math.degrees(radians):.1f}"]


def main(robots: Annotated[int, typer.Option(help="With seeds from 100.")] = 6) -> None:
    print("| Seed | Arena | Forward | Back | Left | Right | Pose, mm | Heading, degrees | Margin, mm |")
    print("|---" * 9 + "|")
    for seed in range(100, 100 + robots):
        arena, robot = ROOMS[seed % 2]
        obstacles, settings = (
            ObstacleMap(load_arena(arena), load_robot(robot)),
            HardwareSettings(virtual=True, seed=seed, keyboard=False),
        )
        with open_session(settings, None, obstacles, "calibration", ignore) as session:
            found = MotorCalibrator(session.executor).run()
            errors = move_errors(session, MotorModel(obstacles.robot, found.motors)) + pose_errors(session)
        print(f"| {seed} | `{arena}` | {' | '.join(errors)} | {1000 * found.margin:g} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
