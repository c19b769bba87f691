"""`qnav deploy`: trials of a table on the physical robot, real or virtual."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import Any, get_args

from qnav.common.choices import RangeModel
from qnav.common.errors import BackendError, QnavError, check_choice, whole_number
from qnav.common.events import Listener, Notice, ignore
from qnav.common.files import OutputFolder
from qnav.hardware.motor_model import typical_motors
from qnav.hardware.supervisor import Supervisor
from qnav.learn.agent import QLearningAgent
from qnav.learn.table import Table, sha256_of
from qnav.planning.obstacle_map import ObstacleMap
from qnav.reports.trial_text import deployment_text
from qnav.runs.hardware_session import HardwareSession, ask_to_begin, open_session
from qnav.runs.journal import Entry, Journal
from qnav.runs.output import RunResult, open_output, run_name
from qnav.runs.policies import built_in_name
from qnav.runs.refusals import NAME as REFUSALS
from qnav.runs.refusals import refusal_totals, write_refusals
from qnav.runs.robot_run import calibrated_now, open_view, rig_for, robot_and_table, safety_margin, supervised
from qnav.runs.schedule import TrialSchedule
from qnav.runs.settings import DeploySettings
from qnav.runs.trials import Evaluation, TrialLog, TrialsEnded, conclude
from qnav.runs.webots import UNSUITED
from qnav.task.arena import load_arena
from qnav.task.backend import TrialVoidError
from qnav.task.rules import SUCCESS
from qnav.task.runner import TrialRecord
from qnav.task.task import Task

MAX_ROBOT_TRIALS = 100_000
_PREDICTED_TRIALS, _PREDICTED_ACTIONS = 500, 40_000  # whichever comes first


def deploy(settings: DeploySettings, emit: Listener = ignore) -> RunResult:
    """Each trial is saved as it ends, and a run that is repeated with the same `out` goes on from there."""
    if (settings.manual and settings.virtual) or (settings.uncalibrated and not settings.virtual):
        raise QnavError("--manual is only for a real robot, and --uncalibrated only for a virtual one.")
    whole_number("Trials", settings.trials, 1, MAX_ROBOT_TRIALS)
    check_choice("ranges", settings.ranges or "ideal", get_args(RangeModel))
    profile, table, name = robot_and_table(settings, settings.table, settings.robot, emit)
    if not (arena := load_arena(settings.arena) if settings.arena else table.arena):
        raise QnavError(f"{name} does not say which arena it is for. Give one with --arena.")
    task = Task(arena, profile)
    rig = rig_for(settings, task, table, emit)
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
        evaluation = Evaluation(
            table, TrialSchedule(Task(arena, robot)), settings.trials, ranges=settings.ranges
        )
        summary, failure = Deployment(settings, evaluation, session, journal).run(name, output, emit)
    return conclude(summary, output.folder, failure, f"Repeat it with --out {output.folder} to go on.", emit)


def run_identity(table: Table, task: Task, settings: DeploySettings) -> dict[str, Any]:
    """What a run must share with the one that it continues. The motors may be calibrated between."""
    policy = (
        table.values.tobytes() + table.bins.edges().tobytes() + bytes([table.keep_turning + 2 * table.guided])
    )
    actual = load_arena(settings.actual).model_dump(mode="json")["walls"] if settings.actual else None
    built_in = built_in_name(settings.table)  # which is made again for each calibration
    return {
        "table": built_in or sha256_of(policy),
        "arena": task.as_dict()["arena"],
        "robot": [
            task.robot.radius,
            task.robot.step,
            task.robot.turn,
            None if built_in else table.robot.margin,
        ],
        "calibration": _conditions(settings),
        "virtual seed": settings.virtual_seed,
        **({"ranges": settings.ranges} if settings.ranges else {}),
        **(
            {"room": [settings.room, actual]}
            if settings.virtual and (settings.room != "ideal" or actual)
            else {}
        ),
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
        assert isinstance(evaluation.table, Table)
        self._table, self._robot = evaluation.table, evaluation.task.robot
        self._margin = safety_margin(evaluation.task, self._table)
        self._backend, self._supervisor = supervised(
            session,
            evaluation.task,
            self._table,
            evaluation.ranges,
            settings.manual,
            not settings.uncalibrated,
        )
        self._reached: list[bool] = []

    def run(
        self, table_name: str, output: OutputFolder, emit: Listener
    ) -> tuple[dict[str, Any], BackendError | None]:
        """Write the result files. Returns the summary, and the fault that ended the run early, if any."""
        settings, evaluation, entries = self._settings, self._evaluation, self._journal.entries
        predicted = self._predicted()
        resumed = f", of which {len(entries)} are done" if entries else ""
        plan = (
            f"The {self._backend.name} will drive {settings.trials} trials in {evaluation.task.arena.label}"
        )
        emit(Notice(f"{plan}{resumed}.", "headline"))
        emit(Notice(deployment_text(self._robot, self._margin, predicted, output.folder)))
        with ExitStack() as stack:
            shown = self._session, self._backend, self._table.bins, evaluation.trials
            watched = open_view(stack, *shown, emit) if settings.view else emit
            if settings.manual and not self._session.executor.console.keyboards:
                raise QnavError("--manual waits for a key, so it needs a terminal or the window.")
            ask_to_begin(self._session)
            log = TrialLog(evaluation, stack.enter_context(output), settings.virtual)
            failure = log.follow(
                self._trials(watched), "Virtual trials" if settings.virtual else "Trials", watched
            )
            refusals = [entry.refusals for entry in entries[: log.totals.trials]]
            write_refusals(output.path(REFUSALS), "trial", refusals, settings.virtual)
            summary = log.finish(table_name, self._backend, self._account(log.totals.trials, predicted))
        if summary["trials"] >= len(entries) and not summary["interrupted"]:
            self._journal.path.unlink()
        return summary, failure

    def _predicted(self) -> dict[str, Any]:
        """The metrics in the built-in simulator, with the robot's noise and behind the same safety filter."""
        evaluation, totals, actions = self._evaluation, self._evaluation.empty_totals(), 0
        obstacles = ObstacleMap(evaluation.task.arena, self._robot)
        supervisor = Supervisor(QLearningAgent.from_table(self._table), obstacles, self._margin)
        while totals.trials < _PREDICTED_TRIALS and actions < _PREDICTED_ACTIONS:
            record = supervisor.run(
                evaluation.schedule.trial(totals.trials, self._table.guided), evaluation.builtin
            )
            totals.add(evaluation.ended(totals.trials, record).rows)
            actions += len(record.trace)
        return totals.metrics()

    def _trials(self, emit: Listener) -> Iterator[TrialsEnded]:
        evaluation, journal = self._evaluation, self._journal
        counted = Counter[str]()
        for number in range(evaluation.trials):
            if number < len(journal.entries):
                record = journal.entries[number].replayed(evaluation, number)
            else:
                record, totals = self._drive(number, emit)
                contacts = Counter(other_collisions=self._backend.monitor.contacts)
                if world := self._session.world:
                    contacts["true_contacts"] = world.chassis.contacts
                totals |= {key: count - counted[key] for key, count in contacts.items()}
                totals["other_collisions"] -= record.observations[-1].collided
                counted = contacts
                actions, refusals = record.trace["action"][:-1].tolist(), tuple(self._supervisor.refusals)
                journal.add(
                    Entry(totals=totals, observations=record.observations, actions=actions, refusals=refusals)
                )
            self._reached.append(record.route().outcome == SUCCESS)
            yield evaluation.ended(number, record)

    def _drive(self, number: int, emit: Listener) -> tuple[TrialRecord, dict[str, int | float]]:
        """One trial, begun again as often as someone moves the robot."""
        backend, executor = self._backend, self._session.executor
        backend.actions, backend.action_seconds, redone = 0, 0.0, 0
        while True:
            with suppress(TrialVoidError):
                record = self._evaluation.run_one(
                    backend, number, executor.console.stop, emit, self._supervisor.run
                )
                break
            redone += 1
        totals = {"actions": backend.actions, "seconds": backend.action_seconds, "redone": redone}
        return record, totals | {"trial_seconds": executor.clock.now() - backend.began_at}

    def _account(self, trials: int, predicted: dict[str, Any]) -> dict[str, Any]:
        """What the summary of a physical run adds."""
        totals, task = Counter[str](), self._evaluation.task.as_dict()
        for entry in self._journal.entries[:trials]:
            totals.update(entry.totals)
        seconds, actions = totals.pop("seconds", 0), totals.pop("actions", 0)
        timed = sum("trial_seconds" in entry.totals for entry in self._journal.entries[:trials])
        refusals = (entry.refusals for entry in self._journal.entries)
        parts = {name: getattr(self._robot, name) for name in ("wiring", "motors", "marker")}
        task["robot"] |= {name: part.model_dump() for name, part in parts.items() if part}
        return {
            "conditions": _conditions(self._settings),
            "virtual": self._settings.virtual,
            "task": task,
            "predicted": predicted,
            **({"room": self._settings.room} if self._settings.virtual else {}),
            "margin": self._margin,
            **totals,
            **refusal_totals(zip(refusals, self._reached[:trials], strict=False)),
            "trial_seconds": totals["trial_seconds"] / timed if timed else None,
            "action_seconds": seconds / actions if actions else None,
        }


def _conditions(settings: DeploySettings) -> str:
    return "uncalibrated" if settings.uncalibrated else "measured"
