"""`qnav go`: drives to points and named places in turn, on any backend."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from numbers import Real
from typing import Any, get_args

from qnav.common.choices import RangeModel
from qnav.common.errors import QnavError, check_choice, checked_seed, whole_number
from qnav.common.events import Listener, Notice, ignore
from qnav.common.files import json_text, printable
from qnav.common.signals import stoppable
from qnav.dqn.agent import Network
from qnav.learn.table import Table
from qnav.planning.router import Place, Router
from qnav.runs.output import RunResult, open_output, run_name
from qnav.runs.patrol import Patrol, ReadyRobot
from qnav.runs.policies import load_policy
from qnav.runs.settings import GoSettings
from qnav.runs.webots import backend_opener
from qnav.sim.simulator import BuiltinBackend
from qnav.task.arena import Arena, Goal, load_arena
from qnav.task.random_streams import Purpose, root_key
from qnav.task.runner import Route
from qnav.task.task import Task
from qnav.task.trial import draw_trial

MAX_LEGS = 100_000


def go(settings: GoSettings, emit: Listener = ignore) -> RunResult:
    """It ends at the first leg that fails, which is then the result's failure."""
    arena, places = load_arena(settings.arena), _listed(settings.to)
    legs = whole_number(
        "Points times laps", len(places) * whole_number("Laps", settings.laps, 1, MAX_LEGS), 1, MAX_LEGS
    )
    check_choice("ranges", settings.ranges or "ideal", get_args(RangeModel))
    on_hardware = settings.virtual or settings.camera is not None
    if on_hardware and (settings.backend != "builtin" or settings.watch or settings.conditions != "nominal"):
        raise QnavError("--backend, --watch and --conditions are for a simulator. Leave them out.")
    if not on_hardware and (settings.port or settings.rig):
        raise QnavError("--port and --rig are for a robot. Add --camera with its number, or --virtual.")
    task, policy, name = _chosen(settings, arena, on_hardware, emit)
    router = Router(arena, task.robot)
    goals = [router.goal_at(place, settings.radius, arena.start.center) for place in places]

    with (
        open_output(settings.out, run_name(arena.label, "go"), emit) as output,
        (_on_hardware if on_hardware else _in_simulator)(settings, task, policy, legs, emit) as ready,
        output,
    ):
        patrol = Patrol(ready, goals * settings.laps, output.path("route.csv"))
        failure = patrol.drive()
        summary = {"policy": printable(name), **patrol.summary()}
        if ready.supervisor:
            from qnav.runs.refusals import NAME, refusal_totals, write_refusals

            write_refusals(output.path(NAME), "leg", [it for it, _ in patrol.refusals], settings.virtual)
            summary |= refusal_totals(patrol.refusals)
        output.path("summary.json").write_text(json_text(summary), encoding="utf-8")
        labels = [
            place if isinstance(place, str) and place in router.places else str(number)
            for number, place in enumerate(places, 1)
        ]
        output.path("route.png").write_bytes(
            _picture(arena, patrol.routes, dict(zip(labels, goals, strict=True)))
        )
    totals = "{reached:,} of {legs:,} legs reached their goal in {arena}".format_map(summary)
    emit(Notice(totals + " (stopped early)" * summary["interrupted"], "headline"))
    details = "Robot {robot}, policy {policy}, backend {backend}.\n"
    details += "It took {steps:,} actions, and drove {metres:.2f} m. Collisions: {collisions}."
    details += " Refused moves: {refusals}." * ("refusals" in summary)
    details += " True contacts: {true_contacts}." * ("true_contacts" in summary)
    emit(Notice(f"{details.format_map(summary)}\nRoute: {output.folder / 'route.png'}"))
    return RunResult(
        path=output.folder / "route.png", summary=summary, interrupted=summary["interrupted"], failure=failure
    )


def _listed(to: Any) -> list[Place]:
    """One name, or one point as two numbers, may stand alone."""
    several = isinstance(to, Iterable) and not isinstance(to, str)
    places = list(to) if several else [to]
    return [places] if several and places and isinstance(places[0], Real) else places


def _chosen(
    settings: GoSettings, arena: Arena, on_hardware: bool, emit: Listener
) -> tuple[Task, Table | Network, str]:
    if on_hardware:
        from qnav.runs.robot_run import robot_and_table

        robot, table, name = robot_and_table(settings, settings.policy, settings.robot, emit)
        return Task(arena, robot), table, name
    policy, name = load_policy(settings.policy, None, settings.robot, emit)
    return Task.load(arena, settings.robot or policy.robot), policy, name


@contextmanager
def _in_simulator(
    settings: GoSettings, task: Task, policy: Table | Network, legs: int, emit: Listener
) -> Iterator[ReadyRobot]:
    """The robot begins in the start box."""
    key = root_key(Purpose.EVALUATION, "go", checked_seed(settings.seed))
    scenario = draw_trial(task.trials({"zone": 1}, {settings.conditions: 1}), key).scenario
    ranges = settings.ranges or policy.ranges
    open_backend = backend_opener(task, settings.backend, settings.watch, ranges)
    with (
        stoppable(emit) as stop,
        open_backend(stop) if open_backend else nullcontext(BuiltinBackend(task, ranges)) as backend,
    ):
        yield ReadyRobot(backend, partial(backend.reset, scenario), task, policy, stop, emit)


@contextmanager
def _on_hardware(
    settings: GoSettings, task: Task, table: Table | Network, legs: int, emit: Listener
) -> Iterator[ReadyRobot]:
    """The robot begins wherever it stands."""
    from qnav.planning.obstacle_map import ObstacleMap
    from qnav.runs.hardware_session import ask_to_begin, open_session
    from qnav.runs.robot_run import calibrated_now, open_view, rig_for, supervised

    assert isinstance(table, Table)
    rig, robot = rig_for(settings, task, table, emit), task.robot
    with ExitStack() as stack:
        session = stack.enter_context(
            open_session(settings, rig, ObstacleMap(task.arena, robot), "trials", emit)
        )
        if not robot.motors:
            robot, table = calibrated_now(session, settings, settings.policy, table, emit)
        task = Task(task.arena, robot)
        backend, supervisor = supervised(session, task, table, settings.ranges or table.ranges, manual=True)
        watched = open_view(stack, session, backend, table.bins, legs, emit) if settings.view else emit
        ask_to_begin(session)
        contacts = (lambda: world.chassis.contacts) if (world := session.world) else None
        stop = session.executor.console.stop
        yield ReadyRobot(
            backend, partial(backend.begin, None), task, table, stop, watched, supervisor, contacts
        )


def _picture(arena: Arena, routes: list[Route], goals: dict[str, Goal]) -> bytes:
    from qnav.reports.arena import picture_file  # matplotlib is slow to import
    from qnav.reports.evaluation import routes_picture

    return picture_file(routes_picture(arena, routes, 7, goals))
