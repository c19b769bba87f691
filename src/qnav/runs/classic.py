"""`qnav classic`: audits, trains, scores or flies one of the classic problems."""

import ast
import shlex
from dataclasses import fields
from pathlib import Path
from typing import Any

from qnav.classics import load
from qnav.classics.grid_problem import GridProblem
from qnav.classics.lander import Lander, LanderPolicy, draw_lander, load_lander_policy, score, tell_flight
from qnav.classics.problem import ClassicResult, Findings
from qnav.classics.settings import ClassicSettings
from qnav.common.errors import QnavError, checked_seed
from qnav.common.events import Listener, Notice, WorkStarted, ignore
from qnav.runs.output import RunResult, open_output, run_name
from qnav.runs.settings import ClassicRunSettings

_WORDS = {"true": True, "false": False, "yes": True, "no": False, "none": None}
_OF_LEARNING = {field.name for field in fields(ClassicSettings)} - {"max_steps"} | {"recipe", "bins"}


def run_classic(settings: ClassicRunSettings, emit: Listener = ignore) -> RunResult:
    """The result's path is the folder of its files, if it wrote any."""
    seed, out, audit, table = checked_seed(settings.seed), settings.out, settings.audit, settings.table
    watch, by_keyboard = settings.watch, settings.fly
    _refuse_with(settings, "fly", _OF_LEARNING | {"table", "watch", "out"})
    _refuse_with(settings, "table", _OF_LEARNING)
    _refuse_with(settings, "audit", {"out"})
    choices = {name: getattr(settings, name) for name in _OF_LEARNING | {"max_steps", "reward"}}
    problem = load(settings.problem, **choices, env_args=_parse(settings.env_arg))
    if (table or watch or by_keyboard) and not isinstance(problem, Lander):
        raise QnavError(
            f"--table, --watch and --fly are only for the lander, not '{problem.name}'. Leave them out."
        )
    if audit and not isinstance(problem, GridProblem):
        raise QnavError(
            "--audit is for gridworld, gardenpath or a grid's file. `qnav train` audits the robot."
        )
    policy, summary, folder, max_steps = None, {}, Path(out or ""), problem.settings.max_steps
    if audit and isinstance(problem, GridProblem):
        summary = _tell(problem.audit(), emit)
    elif table:
        policy = load_lander_policy(table)
        summary = _tell(score(policy, max_steps, seed), emit)
        if out:
            with open_output(out, "", emit) as output, output:
                draw_lander(policy, max_steps, output)
    elif not by_keyboard:
        with open_output(out, run_name(problem.name, "classic"), emit) as output:
            result = problem.train(seed, output, emit)
        summary, folder = _tell(result, emit), output.folder
        emit(Notice(f"The table, its log and the pictures are in {folder}"))
        if summary["training"]["interrupted"]:
            return RunResult(path=folder, summary=summary, interrupted=True)
        if isinstance(problem, Lander):
            policy, saved = LanderPolicy(problem.bins, result.q), (folder / "lander_qtable.npy").as_posix()
            emit(Notice(f"To watch it: qnav classic lander --table {shlex.quote(saved)} --watch"))
    if watch or by_keyboard:
        from qnav.reports.lander import fly

        emit(WorkStarted(None))
        for end, ticks in fly(policy.action if policy else None, max_steps):
            emit(Notice(tell_flight(end, ticks).capitalize()))
    return RunResult(path=folder, summary=summary)


def _tell(found: Findings | ClassicResult, emit: Listener) -> dict[str, Any]:
    emit(Notice("\n".join(found.lines)))
    return found.summary


def _refuse_with(settings: ClassicRunSettings, mode: str, others: set[str]) -> None:
    for name, value in vars(settings).items():
        if getattr(settings, mode) and name in others and value is not None and value is not False:
            raise QnavError(f"--{name.replace('_', '-')} has no use with --{mode}. Leave one of them out.")


def _parse(pairs: list[str] | None) -> dict[str, Any] | None:
    """A value is a Python literal, true, false, yes or no in any case, or else text."""
    arguments: dict[str, Any] = {}
    for pair in pairs or ():
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not name or not equals:
            raise QnavError(f"--env-arg takes NAME=VALUE, such as is_slippery=false, not '{pair}'.")
        try:
            arguments[name] = _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
        except (MemoryError, RecursionError, SyntaxError, TypeError, ValueError):  # all literal_eval raises
            arguments[name] = text
    return arguments or None
