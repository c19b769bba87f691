"""Calibrates, trains and deploys on the virtual rig through the commands, and prints Markdown tables."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from qnav.hardware.link.ports import serial_link
from qnav.hardware.motor_model import Motion, MotorModel
from qnav.task.arena import load_arena
from qnav.task.pose import Pose
from qnav.task.robot import load_robot
from qnav.task.rules import ACTIONS
from qnav.virtual.virtual_rig import VirtualRig

ARENAS = "obstacle12", "kit_room"
MOVES = 50


def qnav(folder: Path, *arguments: object) -> str:
    command = [sys.executable, "-m", "qnav", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if not done.stdout:
        raise SystemExit(done.stderr)
    return done.stdout


def calibrate(folder: Path, arena: str, seed: int) -> Path:
    profile = folder / f"{arena}-{seed}.toml"
    if not profile.exists():
        qnav(folder, "calibrate", "motors", "--virtual", "--arena", arena, "--seed", seed, "--out", profile)
    return profile


def print_true_moves(profile: Path, arena: str, seed: int) -> None:
    """By the world's truth, with no correction from the camera."""
    robot = load_robot(profile)
    assert robot.motors
    motor_model, errors, veers = MotorModel(robot, robot.motors), [], []
    with (
        VirtualRig(load_arena(arena), robot, seed, "calibration") as world,
        serial_link(world.port, clock=world) as link,
    ):
        home = Pose(*world.chassis.pose)
        for action in range(len(ACTIONS)):
            command, motions = motor_model.command(action), []
            for _ in range(MOVES):
                world.chassis.put(*home)
                link.move(*command[:3])
                motions.append(Motion.between(home, Pose(*world.chassis.pose)))
            mean = Motion(*np.mean(motions, axis=0))
            errors.append(f"{mean.share_of(command.meant) - 1:+.1%}")
            veers.append(abs(mean.radians))
    cells = seed, f"`{arena}`", *errors, f"{max(veers[:2]):.3f}", f"{1000 * robot.margin:g}"
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_trials(folder: Path, name: str, table: object, *options: object) -> None:
    run = json.loads(qnav(folder, "deploy", table, "--virtual", "--no-view", "--json", *options))
    cells = (
        name,
        "{counts[success]} of {trials} | {counts[stopped]} | {true_contacts}".format_map(run),
        f"{run['mean_steps'] or 0:.1f} ({run['predicted']['mean_steps']:.1f}) | {run['action_seconds']:.2f}",
    )
    print(f"| {' | '.join(cells)} |", flush=True)


def main(
    robots: Annotated[int, typer.Option(help="Virtual robots to calibrate, with seeds from 10.")] = 6,
    seed: Annotated[int, typer.Option(help="Of the virtual robot that drives the trials.")] = 10,
    trials: int = 100,
) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print(
            "| Seed | Arena | Forward | Back | Left | Right | Veer, rad | Margin, mm |\n" + "|---" * 8 + "|"
        )
        for number in range(10, 10 + robots):
            arena = ARENAS[number % 2]
            print_true_moves(calibrate(folder, arena, number), arena, number)

        print("\n| Run | Successes | Stopped | True contacts | Steps (predicted) | s an action |")
        print("|---" * 6 + "|")
        for arena in ARENAS:
            profile, options = calibrate(folder, arena, seed), ("--seed", seed, "--trials", trials)
            qnav(folder, "train", arena, "--robot", profile, "--out", arena)
            table = folder / arena / "qlearning_qtable.npy"
            print_trials(folder, f"`{arena}`, calibrated and trained", table, "--robot", profile, *options)
            print_trials(folder, f"`{arena}`, shipped table, uncalibrated", arena, "--uncalibrated", *options)


if __name__ == "__main__":
    typer.run(main)
