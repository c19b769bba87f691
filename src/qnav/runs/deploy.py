"""`qnav deploy`: trials of a table on the physical robot, real or virtual."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import Any

from qnav.common.errors import BackendError, QnavError, whole_number
from qnav.common.events import Listener, Notice, ignore
from qnav.common.files import OutputFolder
from qnav.hardware.backend import HardwareBackend
from qnav.hardware.motor_model import MotorModel, typical_motors
from qnav.learn.table import Table, sha256_of
from qnav.planning.obstacle_map import ObstacleMap
from qnav.reports.trial_text import deployment_text
from qnav.runs.hardware_session import HardwareSession, ask_to_begin, open_session
from qnav.runs.journal import Entry, Journal, ReplayBackend
from qnav.runs.output import RunResult, open_output, run_name
from qnav.runs.robot_run import calibrated_now, open_view, rig_for, robot_and_table
from qnav.runs.schedule import TrialSchedule
from qnav.runs.settings import DeploySettings
from qnav.runs.trials import Evaluation, TrialLog, TrialsEnded, conclude
from qnav.runs.webots import UNSUITED
from qnav.task.arena import load_arena
from qnav.task.backend import TrialVoidError
from qnav.task.task import Task

MAX_ROBOT_TRIALS = 100_000
PREDICTED_TRIALS = 10_000


def deploy(settings: DeploySettings, emit: Listener = ignore) -> RunResult:
    """Each trial is saved as it ends, and a run that is repeated with the same `out` goes on from there."""
    if (settings.manual and settings.virtual) or (settings.uncalibrated and not settings.virtual):
        raise QnavError("--manual is only for a real robot, and --uncalibrated only for a virtual one.")
    whole_number("Trials", settings.trials, 1, MAX_ROBOT_TRIALS)
    profile, table, name = robot_and_table(settings, settings.table, settings.robot, emit)
    if not (arena := load_arena(settings.arena) if settings.arena else table.arena):
        raise QnavError(f"{name} does not say which arena it is for. Give one with --arena.")
    rig = rig_for(settings, arena, table, emit)
    task = Task(arena, profile)
    if not table.guided and not (table.arena and table.arena.same_but_for_name(arena)):
        emit(UNSUITED)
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
            robot, table = calibrated_now(session, settings, settings.table, table, emit)
        evaluation = Evaluation(table, TrialSchedule(Task(arena, robot)), settings.trials)
        summary, failure = Deployment(settings, evaluation, session, journal).run(name, output, emit)
    return conclude(summary, output.folder, failure, f"Repeat it with --out {output.folder} to go on.", emit)


def run_identity(table: Table, task: Task, settings: DeploySettings) -> dict[str, Any]:
    """What a run must share with the one that it continues. The motors may be calibrated between."""
    policy = (
        table.values.tobytes() + table.bins.edges().tobytes() + bytes([table.keep_turning + 2 * table.guided])
    )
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
        predicted = Evaluation(evaluation.table, TrialSchedule(guarded), PREDICTED_TRIALS).metrics()
        resumed = f", of which {len(entries)} are done" if entries else ""
        plan = (
            f"The {self._backend.name} will drive {settings.trials} trials in {guarded.arena.label}{resumed}."
        )
        emit(Notice(plan, "headline"))
        emit(Notice(deployment_text(self._robot, self._margin, predicted, output.folder)))
        with ExitStack() as stack:
            assert isinstance(evaluation.table, Table)
            shown = self._session, self._backend, evaluation.table.bins, evaluation.trials
            watched = open_view(stack, *shown, emit) if settings.view else emit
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
            yield evaluation.ended(number, evaluation.run_one(ReplayBackend(entry.observations), number))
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
            yield evaluation.ended(number, record)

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


def _conditions(settings: DeploySettings) -> str:
    return "uncalibrated" if settings.uncalibrated else "measured"
