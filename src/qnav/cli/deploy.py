"""`qnav deploy`."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qnav.cli import options, terminal
from qnav.errors import QnavError
from qnav.link.messages import DEFAULT_BAUD

if TYPE_CHECKING:
    from qnav.cli.station import Station
    from qnav.deployment import Deployment
    from qnav.robot.body import PhysicalBody
    from qnav.task.robot import Robot
    from qnav.task.table import Table

_WATCHABLE_PACE = 4.0  # of a virtual robot in a window, in times real time


def deploy(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="A .npy file, or a shipped arena's name.")],
    port: options.PortOption = None,
    camera: options.CameraOption = None,
    rig: options.RigOption = None,
    virtual: options.VirtualOption = False,
    robot: Annotated[
        str | None,
        typer.Option(
            help="From `qnav calibrate motors`. [default: robot.toml; if virtual, calibrated first]"
        ),
    ] = None,
    trials: options.TrialsOption = 30,
    seed: options.VirtualSeedOption = 0,
    manual: Annotated[bool, typer.Option("--manual", help="You carry the robot to each start.")] = False,
    uncalibrated: Annotated[
        bool, typer.Option("--uncalibrated", help="If virtual, guess the motors and never correct them.")
    ] = False,
    view: Annotated[bool, typer.Option(help="Show the camera's picture in a window.")] = True,
    baud: options.BaudOption = DEFAULT_BAUD,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="An unfinished run there goes on. [default: a new folder in runs/]"),
    ] = None,
    as_json: options.JsonOption = False,
) -> None:
    """Run trials of a table on the physical robot, or rehearse them on a virtual one."""
    audience = terminal.Terminal(stderr=as_json)
    with terminal.preparing():
        from qnav.cli.evaluate import run_aloud, tell_outcome
        from qnav.cli.motors import calibrate_aloud
        from qnav.cli.station import Hookup, ask_to_begin, open_station
        from qnav.deployment import Deployment
        from qnav.evaluate.journal import Journal
        from qnav.robot.attendant import Attendant
        from qnav.robot.body import PhysicalBody
        from qnav.robot.fit import check_rig_error
        from qnav.robot.floor import Floor
        from qnav.robot.gait import Gait, typical_motors
        from qnav.task.table import Table
        from qnav.task.task import Task

        if (manual and virtual) or (uncalibrated and not virtual):
            raise QnavError("--manual is only for a real robot, and --uncalibrated only for a virtual one.")
        loaded, hookup = Table.load(table), Hookup(port, baud, camera, rig, seed if virtual else None)
        if not (arena := loaded.arena):
            raise QnavError(f"{table} does not say which arena it is for. Make a table with `qnav train`.")
        checked_rig = hookup.checked_rig(arena)
        if checked_rig:
            check_rig_error(checked_rig, loaded.robot.margin)
        profile = _profile(loaded, robot, hookup.virtual_seed)
        run = Deployment(
            loaded, Path(table).name, Task(arena, profile), trials, hookup.virtual_seed, not uncalibrated
        )
        floor, attendant = Floor(arena, profile), Attendant(audience.say, run.stop)

    if checked_rig and not checked_rig.layout.has_walls_of(arena):
        audience.say(
            "The table's walls are not those that the rig was calibrated with. The safety stop knows only "
            "the table's, so see that they are the ones on the floor.",
            "bold red",
        )
    with ExitStack() as stack, terminal.until_stopped():
        results = stack.enter_context(
            terminal.results_for(out, arena.label, "virtual" if virtual else "deploy", audience)
        )
        journal = stack.enter_context(Journal(results.made(), run.identity()))
        station = open_station(stack, hookup, checked_rig, floor, attendant, "trials")
        if uncalibrated:
            profile = profile.model_copy(update={"motors": typical_motors(profile)})
        elif not profile.motors:
            _, profile = calibrate_aloud(station, hookup.virtual_seed, audience)
        assert profile.motors
        body = PhysicalBody(
            run.backend, station.pilot, Gait(profile, profile.motors, not uncalibrated), run.margin, manual
        )
        world = station.world
        run.attach(body, journal, (lambda: world.chassis.contacts) if world else None)
        _tell_plan(run, profile, run.predict(Task(arena, profile)), len(journal.entries), audience)
        audience.say(
            f"Each trial is saved as it ends. If the run is cut off, repeat it with --out {results.folder}"
        )
        if view:
            _open_view(stack, station, body, run)
        if manual and not attendant.keyboards:
            raise QnavError("--manual waits for a key, so it needs a terminal or the window.")
        ask_to_begin(station)
        summary = run_aloud(run, results, audience, "Virtual trials" if virtual else "Trials")
        if summary["trials"] >= len(journal.entries) and not summary["interrupted"]:
            journal.path.unlink()
    tell_outcome(run, summary, results, audience, as_json, f"Repeat it with --out {results.folder} to go on.")


def _profile(table: "Table", name: str | None, virtual_seed: int | None) -> "Robot":
    """With motors only if they are this very robot's."""
    from qnav.robot.fit import check_profile, whose
    from qnav.robot.profile_file import DEFAULT_PROFILE
    from qnav.task.robot import load_robot

    real, calibrate = virtual_seed is None, "Run `qnav calibrate motors`, and give its profile with --robot."
    if real and not name and not DEFAULT_PROFILE.is_file():
        raise QnavError(
            f"A real robot needs a calibrated profile, and there is no {DEFAULT_PROFILE}. {calibrate}"
        )
    robot = load_robot(name or (DEFAULT_PROFILE if real else table.robot))
    if real and not robot.motors:
        raise QnavError(f"A real robot needs a calibrated profile, and '{robot.label}' is not. {calibrate}")
    if robot.motors and robot.motors.virtual_seed != virtual_seed:
        if real or robot.motors.virtual_seed is not None:
            raise QnavError(
                f"The profile is of {whose(robot.motors.virtual_seed, 'robot')}, and this is "
                f"{whose(virtual_seed, 'robot')}. {calibrate if real else 'Give that --seed.'}"
            )
        robot = robot.model_copy(update={"motors": None})  # a rehearsal with a robot of that size
    check_profile(table.robot, robot)
    return robot


def _tell_plan(
    run: "Deployment", robot: "Robot", predicted: float, done: int, audience: terminal.Audience
) -> None:
    from qnav.deployment import PREDICTED_TRIALS
    from qnav.evaluate.wording import percent

    resumed = f", of which {done} are done" if done else ""
    audience.say(
        f"The {run.backend} will drive {run.trials} trials in {run.task.arena.label}{resumed}.", "bold"
    )
    audience.say(
        f"  Robot {robot.label}: radius {robot.radius:g} m, step {robot.step:g} m, turn {robot.turn:g} rad. "
        f"The simulator predicts {percent(predicted, PREDICTED_TRIALS)} success.\n"
        f"  The safety stop keeps the table's margin of {1000 * run.margin:g} mm."
    )
    if robot.margin > run.margin + 0.002:
        audience.say(
            f"  This robot needs {1000 * robot.margin:g} mm never to touch a wall. A table trained with its "
            "profile has that."
        )


def _open_view(stack: ExitStack, station: "Station", body: "PhysicalBody", run: "Deployment") -> None:
    from qnav.robot.view import LiveView
    from qnav.vision.preview import open_preview

    attendant = station.pilot.attendant
    if not (window := open_preview(stack, f"qnav deploy: {run.backend}", attendant.tell)):
        return
    view = LiveView(station.pilot, body, run.agent.discretize, run.heading)
    attendant.redraw = partial(view.show_in, window)
    attendant.keyboards.append(lambda: ["q"] if window.closed else window.keys())
    if station.world:
        station.world.fastest = _WATCHABLE_PACE
