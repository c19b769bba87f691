"""`qnav calibrate motors`."""

import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qnav.cli import options, terminal
from qnav.errors import QnavError
from qnav.link.messages import DEFAULT_BAUD
from qnav.shipped import DEFAULT_ARENA, shipped

if TYPE_CHECKING:
    from qnav.cli.station import Station
    from qnav.task.robot import Robot

VIRTUAL_PROFILE = Path("virtual-robot.toml")


def motors(
    arena: Annotated[
        str | None, typer.Option(help="A .toml file or a shipped name. [default: the rig's, or obstacle12]")
    ] = None,
    robot: Annotated[
        str | None,
        typer.Option(help="The profile to start from. [default: robot.toml or kit; if virtual, the arena's]"),
    ] = None,
    port: options.PortOption = None,
    camera: options.CameraOption = None,
    rig: options.RigOption = None,
    virtual: options.VirtualOption = False,
    seed: options.VirtualSeedOption = 0,
    baud: options.BaudOption = DEFAULT_BAUD,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            callback=options.a_file,
            help="[default: your profile itself, or robot.toml; if virtual, virtual-robot.toml]",
        ),
    ] = None,
) -> None:
    """Drive a short pattern under the camera, and save what it shows in the robot's profile."""
    audience = terminal.Terminal()
    with terminal.preparing():
        from qnav.cli.station import Hookup, ask_to_begin, open_station
        from qnav.robot import profile_file
        from qnav.robot.attendant import Attendant
        from qnav.robot.calibration import room_needed
        from qnav.robot.floor import Floor
        from qnav.task.arena import load_arena
        from qnav.task.robot import load_robot

        hookup = Hookup(port, baud, camera, rig, seed if virtual else None)
        rig_file = rig or (None if virtual or camera is None else options.DEFAULT_RIG)
        loaded = load_arena(arena or _arena_of(rig_file))
        checked = hookup.checked_rig(loaded)
        source = profile_file.profile_to_start_from(robot or (_usual_robot(loaded.name) if virtual else None))
        floor = Floor(loaded, load_robot(source))
        target = profile_file.place_to_save(source, out or (VIRTUAL_PROFILE if virtual else None))
    audience.say(
        f"The {'virtual ' * virtual}robot '{floor.robot.label}' will pivot, step and turn for two minutes in "
        f"{loaded.label}. It needs {100 * room_needed(floor.robot):.0f} cm of free floor all round it."
    )
    with ExitStack() as stack, terminal.until_stopped():
        station = open_station(stack, hookup, checked, floor, Attendant(audience.say), "calibration")
        ask_to_begin(station)
        changes, _ = calibrate_aloud(station, hookup.virtual_seed, audience)
    with terminal.results_beside(target, audience) as results:
        profile_file.save_profile(source, changes, results.path(target.name))
    following = shlex.join(["qnav", "train", arena or loaded.name, "--robot", target.as_posix()])
    audience.say(f"Saved in {target}. Next: {following}", "bold")


def calibrate_aloud(
    station: "Station", virtual_seed: int | None, audience: terminal.Audience
) -> tuple[dict[str, Any], "Robot"]:
    """The keys of the profile that change, and the robot with them."""
    from qnav.robot.calibration import Calibrator
    from qnav.task.robot import Robot

    with audience.progress("Calibrating the motors") as show:
        found, noise, margin = Calibrator(station.pilot, show).run()
    robot, found = station.pilot.floor.robot, found.model_copy(update={"virtual_seed": virtual_seed})
    name = robot.name.removesuffix(" (virtual)") + " (virtual)" * (virtual_seed is not None)
    changes = {
        "name": name,
        "margin": max(margin, robot.margin),  # the user may have raised it
        "noise": noise.model_dump(),
        "motors": found.model_dump(exclude_none=True),
    }
    for side, wheel in ("left", found.left_wheel), ("right", found.right_wheel):
        audience.say(
            f"  {side.title()} wheel: deadband {wheel.deadband:.0f}, gain {1000 * wheel.gain:.2f} mm/s."
        )
    audience.say(
        f"  A step is duties {found.forward.left} and {found.forward.right} for {found.forward.ms} ms, and a "
        f"turn takes {found.left.ms} ms.\n  Steps vary by {noise.step_sd:.1%}, turns by "
        f"{noise.turn_sd:.1%} and the veer by {noise.veer_sd:.3f} rad. The margin is {1000 * margin:.0f} mm."
    )
    if robot.margin > margin:
        audience.say(
            f"  The profile's own margin of {1000 * robot.margin:g} mm is larger, so that one is kept."
        )
    return changes, Robot.parse(robot.model_dump() | changes, "The calibration")


def _arena_of(rig: Path | None) -> str:
    from qnav.task.arena import load_arena
    from qnav.vision.rig import Rig

    if not rig:
        return DEFAULT_ARENA
    layout = Rig.load(rig).layout
    if layout.arena not in shipped("arena") or not layout.has_walls_of(load_arena(layout.arena)):
        raise QnavError(f"The rig is of your own arena, '{layout.arena}'. Give its file with --arena.")
    return layout.arena


def _usual_robot(arena_name: str) -> str:
    """That of the arena's shipped table."""
    from qnav.task.table import Table

    return (
        Table.load(shipped("table")[arena_name]).robot.name if arena_name in shipped("table") else "benchmark"
    )
