"""What `deploy` and `go` both need before a policy drives the physical robot: its profile, rig and window."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

from qnav.common.choices import RangeModel
from qnav.common.errors import QnavError
from qnav.common.events import Event, Listener, Notice
from qnav.hardware.backend import HardwareBackend
from qnav.hardware.compatibility import check_profile, check_rig_error, whose
from qnav.hardware.motor_model import MotorModel
from qnav.hardware.profile_file import DEFAULT_PROFILE
from qnav.hardware.supervisor import Supervisor
from qnav.learn.agent import QLearningAgent
from qnav.learn.table import Table
from qnav.runs.calibrate_motors import measure_motors
from qnav.runs.hardware_session import HardwareSession, checked_rig
from qnav.runs.policies import PolicySource, built_in_name, load_table
from qnav.runs.settings import HardwareSettings
from qnav.runs.trials import StepTaken, TrialsEnded
from qnav.task.robot import LEAST_MARGIN, Robot, load_robot
from qnav.task.state import Bins
from qnav.task.task import Task
from qnav.vision.rig import Rig

_UNCALIBRATED = {"motors": None, "marker": None}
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
        robot = robot.model_copy(update=_UNCALIBRATED)  # a rehearsal with a robot of that size
    if robot.motors and not real and (robot.motors.virtual_room or "ideal") != settings.room:
        emit(Notice(f"The profile was not calibrated in the {settings.room} room, so that is done first."))
        robot = robot.model_copy(update=_UNCALIBRATED)
    table, name = load_table(policy, robot, emit)
    check_profile(table.robot, robot)
    return robot, table, name


def rig_for(settings: HardwareSettings, task: Task, table: Table, emit: Listener) -> Rig | None:
    """Refuses one that is too far out for the margin. None if a virtual rig must be made."""
    if rig := checked_rig(settings, task.arena):
        if task.robot.motors:  # otherwise the calibration will allow for it
            check_rig_error(rig, max(task.robot.margin, table.robot.margin))
        if not (settings.actual or rig.layout.has_walls_of(task.arena)):
            warning = (
                "The arena's walls are not those that the rig was calibrated with. The safety filter trusts "
                "the arena's, so see that they are the ones on the floor."
            )
            emit(Notice(warning, "warning"))
    return rig


def calibrated_now(
    session: HardwareSession, settings: HardwareSettings, policy: PolicySource, table: Table, emit: Listener
) -> tuple[Robot, Table]:
    """Measures a virtual robot's motors. `general` and `follower` are then made for its noise and margin."""
    changes = measure_motors(session, settings, emit)
    robot = Robot.parse(session.executor.obstacles.robot.model_dump() | changes, "The calibration")
    return robot, load_table(policy, robot, emit)[0] if built_in_name(policy) else table


def safety_margin(task: Task, table: Table) -> float:
    """What the safety filter keeps: for the robot's errors, and for those of the walls."""
    return max(task.robot.margin, table.robot.margin, LEAST_MARGIN) + task.arena.tolerance


def supervised(
    session: HardwareSession,
    task: Task,
    table: Table,
    ranges: RangeModel,
    manual: bool,
    following: bool = True,
) -> tuple[HardwareBackend, Supervisor]:
    """Assembles what drives a calibrated robot, and lets the camera keep its map."""
    executor, robot, margin = session.executor, task.robot, safety_margin(task, table)
    assert robot.motors
    executor.live_map.begin(margin, session.rig, session.floor, is_marker_measured=bool(robot.marker))
    name, model = (
        "virtual robot" if session.world else "physical robot",
        MotorModel(robot, robot.motors, following),
    )
    backend = HardwareBackend(name, executor, model, margin, manual, "sonar" if ranges == "sonar" else "map")
    supervisor = Supervisor(QLearningAgent.from_table(table), executor.obstacles, margin)
    supervisor.hardware = backend
    return backend, supervisor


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
