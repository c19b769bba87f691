"""What `deploy` and `go` both need before a policy drives the physical robot: its profile, rig and window."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

from qnav.common.errors import QnavError
from qnav.common.events import Event, Listener, Notice
from qnav.hardware.backend import HardwareBackend
from qnav.hardware.compatibility import check_profile, check_rig_error, whose
from qnav.hardware.profile_file import DEFAULT_PROFILE
from qnav.learn.table import Table
from qnav.runs.calibrate_motors import measure_motors
from qnav.runs.hardware_session import HardwareSession, checked_rig
from qnav.runs.policies import PolicySource, built_in_name, load_table
from qnav.runs.settings import HardwareSettings
from qnav.runs.trials import StepTaken, TrialsEnded
from qnav.task.arena import Arena
from qnav.task.robot import Robot, load_robot
from qnav.task.state import Bins
from qnav.vision.rig import Rig

_WATCHABLE_PACE = 4.0  # of a virtual robot in a window, in times real time


def robot_and_table(
    settings: HardwareSettings, policy: PolicySource, profile: Robot | str | Path | None, emit: Listener
) -> tuple[Robot, Table, str]:
    """The profile, which has motors only if they are this very robot's, and the table with its name."""
    trained_for = None if built_in_name(policy) else load_table(policy, None, emit)[0].robot
    real, calibrate = not settings.virtual, "Run `qnav calibrate motors`, and give its profile with --robot."
    if real and not profile and not DEFAULT_PROFILE.is_file():
        raise QnavError(
            f"A real robot needs a calibrated profile, and there is no {DEFAULT_PROFILE}. {calibrate}"
        )
    robot = load_robot(profile or (DEFAULT_PROFILE if real else trained_for))
    if real and not robot.motors:
        raise QnavError(f"A real robot needs a calibrated profile, and '{robot.label}' is not. {calibrate}")
    if robot.motors and robot.motors.virtual_seed != settings.virtual_seed:
        if real or robot.motors.virtual_seed is not None:
            raise QnavError(
                f"The profile is of {whose(robot.motors.virtual_seed, 'robot')}, and this is "
                f"{whose(settings.virtual_seed, 'robot')}. {calibrate if real else 'Give that --seed.'}"
            )
        robot = robot.model_copy(update={"motors": None})  # a rehearsal with a robot of that size
    table, name = load_table(policy, robot, emit)
    check_profile(table.robot, robot)
    return robot, table, name


def rig_for(settings: HardwareSettings, arena: Arena, table: Table, emit: Listener) -> Rig | None:
    """Refuses one that is too far out for the table's margin. None if a virtual rig must be made."""
    if rig := checked_rig(settings, arena):
        check_rig_error(rig, table.robot.margin)
        if not rig.layout.has_walls_of(arena):
            warning = (
                "The arena's walls are not those that the rig was calibrated with. The safety stop knows "
                "only the arena's, so see that they are the ones on the floor."
            )
            emit(Notice(warning, "warning"))
    return rig


def calibrated_now(
    session: HardwareSession, settings: HardwareSettings, policy: PolicySource, table: Table, emit: Listener
) -> tuple[Robot, Table]:
    """Measures a virtual robot's motors. `general` and `follower` are then made for its noise and margin."""
    changes = measure_motors(session, settings.virtual_seed, emit)
    robot = Robot.parse(session.executor.obstacles.robot.model_dump() | changes, "The calibration")
    return robot, load_table(policy, robot, emit)[0] if built_in_name(policy) else table


def open_view(
    stack: ExitStack,
    session: HardwareSession,
    backend: HardwareBackend,
    bins: Bins,
    trials: int,
    emit: Listener,
) -> Listener:
    """Returns a listener that also feeds the window, if one could be opened."""
    from qnav.reports.live_view import LiveView
    from qnav.reports.window import open_preview

    if not (window := open_preview(stack, f"qnav deploy: {backend.name}", emit)):
        return emit
    view, console = LiveView(session.executor, backend, bins, trials), session.executor.console
    console.redraw = partial(view.show_in, window)
    console.keyboards.append(lambda: ["q"] if window.closed else window.keys())
    if session.world:
        session.world.fastest = _WATCHABLE_PACE

    def show_too(event: Event) -> None:
        if isinstance(event, StepTaken):
            view.add_step(event.step, event.action, event.goal)
        view.trials_done += isinstance(event, TrialsEnded)
        emit(event)

    return show_too
