"""`qnav deploy`: trials of a table on the physical robot, real or virtual."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from qnav.common.errors import BackendError, QnavError, whole_number
from qnav.common.events import Event, Listener, Notice, ignore
from qnav.common.files import OutputFolder
from qnav.hardware.backend import HardwareBackend
from qnav.hardware.compatibility import check_profile, check_rig_error, whose
from qnav.hardware.motor_model import MotorModel, typical_motors
from qnav.hardware.profile_file import DEFAULT_PROFILE
from qnav.learn.table import Table, sha256_of
from qnav.planning.obstacle_map import ObstacleMap
from qnav.reports.trial_text import deployment_text
from qnav.runs.calibrate_motors import measure_motors
from qnav.runs.hardware_session import HardwareSession, ask_to_begin, checked_rig, open_session
from qnav.runs.journal import Entry, Journal, ReplayBackend
from qnav.runs.output import RunResult, open_output, run_name
from qnav.runs.settings import DeploySettings
from qnav.runs.trials import Evaluation, StepTaken, TrialLog, TrialsEnded, conclude, load_policy
from qnav.task.backend import TrialVoidError
from qnav.task.robot import Robot, load_robot
from qnav.task.task import Task

MAX_ROBOT_TRIALS = 100_000
PREDICTED_TRIALS = 10_000
_WATCHABLE_PACE = 4.0  # of a virtual robot in a window, in times real time


def deploy(settings: DeploySettings, emit: Listener = ignore) -> RunResult:
    """Each trial is saved as it ends, and a run that is repeated with the same `out` goes on from there."""
    if (settings.manual and settings.virtual) or (settings.uncalibrated and not settings.virtual):
        raise QnavError("--manual is only for a real robot, and --uncalibrated only for a virtual one.")
    whole_number("Trials", settings.trials, 1, MAX_ROBOT_TRIALS)
    table, name = load_policy(settings.table)
    if not isinstance(table, Table):
        raise QnavError(f"{name} is a DQN, not a table. Give a table from `qnav train --algo qlearning`.")
    if not (arena := table.arena):
        raise QnavError(f"{name} does not say which arena it is for. Make a table with `qnav train`.")
    if rig := checked_rig(settings, arena):
        check_rig_error(rig, table.robot.margin)
    task = Task(arena, _profile(table, settings))
    if rig and not rig.layout.has_walls_of(arena):
        warning = (
            "The table's walls are not those that the rig was calibrated with. The safety stop knows only "
            "the table's, so see that they are the ones on the floor."
        )
        emit(Notice(warning, "warning"))
    stem = run_name(arena.label, "virtual" if settings.virtual else "deploy")
    with (
        open_output(settings.out, stem, emit) as output,
        Journal(output.made(), run_identity(table, task, settings)) as journal,
        open_session(settings, rig, ObstacleMap(arena, task.robot), "trials", emit) as session,
    ):
        robot = task.robot
        if settings.uncalibrated:
            robot = robot.model_copy(update={"motors": typical_motors(robot)})
        elif not robot.motors:
            changes = measure_motors(session, settings.virtual_seed, emit)
            robot = Robot.parse(robot.model_dump() | changes, "The calibration")
        evaluation = Evaluation(table, Task(arena, robot), settings.trials)
        summary, failure = Deployment(settings, evaluation, session, journal).run(name, output, emit)
    return conclude(summary, output.folder, failure, f"Repeat it with --out {output.folder} to go on.", emit)


def run_identity(table: Table, task: Task, settings: DeploySettings) -> dict[str, Any]:
    """What a run must share with the one that it continues. The motors may be calibrated between."""
    policy = table.values.tobytes() + table.bins.edges().tobytes() + bytes([table.keep_turning])
    return {
        "table": sha256_of(policy),
        "arena": task.as_dict()["arena"],
        "robot": [task.robot.radius, task.robot.step, task.robot.turn, table.robot.margin],
        "calibration": _conditions(settings),
        "virtual seed": settings.virtual_seed,
    }


class Deployment:
    """An evaluation on an open robot whose motors are known."""

    def __init__(
        self, settings: DeploySettings, evaluation: Evaluation, session: HardwareSession, journal: Journal
    ) -> None:
        self._settings, self._evaluation, self._session, self._journal = (
            settings,
            evaluation,
            session,
            journal,
        )
        self._robot, self._margin = evaluation.task.robot, evaluation.table.robot.margin
        assert self._robot.motors
        model = MotorModel(self._robot, self._robot.motors, following=not settings.uncalibrated)
        name = "virtual robot" if settings.virtual else "physical robot"
        self._backend = HardwareBackend(name, session.executor, model, self._margin, settings.manual)

    def run(
        self, table_name: str, output: OutputFolder, emit: Listener
    ) -> tuple[dict[str, Any], BackendError | None]:
        """Write the result files. Returns the summary, and the fault that ended the run early, if any."""
        settings, evaluation, entries = self._settings, self._evaluation, self._journal.entries
        guarded = Task(evaluation.task.arena, self._robot.model_copy(update={"margin": self._margin}), True)
        predicted = Evaluation(evaluation.table, guarded, PREDICTED_TRIALS).metrics()
        resumed = f", of which {len(entries)} are done" if entries else ""
        plan = (
            f"The {self._backend.name} will drive {settings.trials} trials in {guarded.arena.label}{resumed}."
        )
        emit(Notice(plan, "headline"))
        emit(Notice(deployment_text(self._robot, self._margin, predicted, output.folder)))
        with ExitStack() as stack:
            watched = self._open_view(stack, emit) if settings.view else emit
            if settings.manual and not self._session.executor.console.keyboards:
                raise QnavError("--manual waits for a key, so it needs a terminal or the window.")
            ask_to_begin(self._session)
            log = TrialLog(evaluation, stack.enter_context(output), settings.virtual)
            failure = log.follow(
                self._trials(watched), "Virtual trials" if settings.virtual else "Trials", watched
            )
            summary = log.finish(table_name, self._backend, self._account(log.totals.trials, predicted))
        if summary["trials"] >= len(entries) and not summary["interrupted"]:
            self._journal.path.unlink()
        return summary, failure

    def _trials(self, emit: Listener) -> Iterator[TrialsEnded]:
        evaluation, backend, world = self._evaluation, self._backend, self._session.world
        for number, entry in enumerate(self._journal.entries[: evaluation.trials]):
            yield evaluation.ended(evaluation.run_one(ReplayBackend(entry.observations), number))
        contacts = 0
        for number in range(len(self._journal.entries), evaluation.trials):
            backend.actions, backend.action_seconds, redone = 0, 0.0, 0
            while True:
                with suppress(TrialVoidError):
                    record = evaluation.run_one(backend, number, self._session.executor.console.stop, emit)
                    break
                redone += 1
            totals = {"actions": backend.actions, "seconds": backend.action_seconds, "redone": redone}
            if world:
                totals["true_contacts"], contacts = world.chassis.contacts - contacts, world.chassis.contacts
            self._journal.add(Entry(totals=totals, observations=record.observations))
            yield evaluation.ended(record)

    def _account(self, trials: int, predicted: dict[str, Any]) -> dict[str, Any]:
        """What the summary of a physical run adds."""
        totals, task = Counter[str](), self._evaluation.task.as_dict()
        for entry in self._journal.entries[:trials]:
            totals.update(entry.totals)
        seconds, actions = totals.pop("seconds", 0), totals.pop("actions", 0)
        task["robot"] |= {name: getattr(self._robot, name).model_dump() for name in ("wiring", "motors")}
        return {
            "conditions": _conditions(self._settings),
            "virtual": self._settings.virtual,
            "task": task,
            "predicted": predicted,
            **totals,
            "action_seconds": seconds / actions if actions else None,
        }

    def _open_view(self, stack: ExitStack, emit: Listener) -> Listener:
        """Returns a listener that also feeds the window, if one could be opened."""
        from qnav.reports.live_view import LiveView
        from qnav.reports.window import open_preview

        if not (window := open_preview(stack, f"qnav deploy: {self._backend.name}", emit)):
            return emit
        executor, table = self._session.executor, self._evaluation.table
        assert isinstance(table, Table)
        view = LiveView(executor, self._backend, table.bins, self._evaluation.trials)
        executor.console.redraw = partial(view.show_in, window)
        executor.console.keyboards.append(lambda: ["q"] if window.closed else window.keys())
        if self._session.world:
            self._session.world.fastest = _WATCHABLE_PACE

        def show_too(event: Event) -> None:
            if isinstance(event, StepTaken):
                view.add_step(event.step, event.action)
            view.trials_done += isinstance(event, TrialsEnded)
            emit(event)

        return show_too


def _conditions(settings: DeploySettings) -> str:
    return "uncalibrated" if settings.uncalibrated else "measured"


def _profile(table: Table, settings: DeploySettings) -> Robot:
    """With motors only if they are this very robot's."""
    real, calibrate = not settings.virtual, "Run `qnav calibrate motors`, and give its profile with --robot."
    if real and not settings.robot and not DEFAULT_PROFILE.is_file():
        raise QnavError(
            f"A real robot needs a calibrated profile, and there is no {DEFAULT_PROFILE}. {calibrate}"
        )
    robot = load_robot(settings.robot or (DEFAULT_PROFILE if real else table.robot))
    if real and not robot.motors:
        raise QnavError(f"A real robot needs a calibrated profile, and '{robot.label}' is not. {calibrate}")
    if robot.motors and robot.motors.virtual_seed != settings.virtual_seed:
        if real or robot.motors.virtual_seed is not None:
            raise QnavError(
                f"The profile is of {whose(robot.motors.virtual_seed, 'robot')}, and this is "
                f"{whose(settings.virtual_seed, 'robot')}. {calibrate if real else 'Give that --seed.'}"
            )
        robot = robot.model_copy(update={"motors": None})  # a rehearsal with a robot of that size
    check_profile(table.robot, robot)
    return robot
