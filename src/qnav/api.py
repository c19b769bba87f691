"""What the commands do, for Python programs.

Each function takes its command's options as keywords, writes the same files, and prints nothing. At Ctrl-C it
saves what its command would save, and then raises KeyboardInterrupt. `on_event` hears the run's events.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from qnav.common.events import Listener, ignore
from qnav.common.files import user_path
from qnav.dqn.agent import DqnAgent
from qnav.learn.agent import QLearningAgent
from qnav.learn.trainer import Trained
from qnav.runs.output import RunResult
from qnav.runs.settings import (
    CompareSettings,
    DeploySettings,
    EvaluateSettings,
    GoSettings,
    ImportSettings,
    MapSettings,
    TrainSettings,
)
from qnav.task.arena import Arena, load_arena

_Result = TypeVar("_Result", bound=RunResult)


def train(
    arena: Arena | str | Path, out: str | Path, *, on_event: Listener = ignore, **options: Any
) -> Trained:
    """Train a table or a network, and write it to `out` with its log and learning curve."""
    from qnav.runs.train import train

    return _unless_failed(train(TrainSettings(arena=arena, out=user_path(out), **options), on_event)).trained


def evaluate(
    table: str | Path | QLearningAgent | DqnAgent,
    out: str | Path,
    *,
    on_event: Listener = ignore,
    **options: Any,
) -> dict[str, Any]:
    """Run seeded greedy trials, write the four result files to `out`, and return the summary."""
    from qnav.runs.evaluate import evaluate

    settings = EvaluateSettings(table=table, out=user_path(out), assume_arena=False, **options)
    return _unless_failed(evaluate(settings, on_event)).summary


def compare(
    arenas: Sequence[Arena | str | Path] | Arena | str | Path,
    out: str | Path,
    *,
    on_event: Listener = ignore,
    **options: Any,
) -> dict[str, Any]:
    """Train and test each row with each seed, write the report's files to `out`, and return the summary."""
    from qnav.runs.compare.run import compare

    named = list(arenas) if isinstance(arenas, Iterable) and not isinstance(arenas, Arena | str) else [arenas]
    return compare(CompareSettings(arenas=named, out=user_path(out), **options), on_event).summary


def deploy(
    table: str | Path | QLearningAgent, out: str | Path, *, on_event: Listener = ignore, **options: Any
) -> dict[str, Any]:
    """Run trials on the physical robot or, with `virtual=True`, on the virtual rig. Returns the summary.

    It hears keys only in the window of `view=True`. Without that, a real robot starts at once.
    """
    from qnav.runs.deploy import deploy

    options.setdefault("view", False)
    settings = DeploySettings(table=table, out=user_path(out), keyboard=False, **options)
    return _unless_failed(deploy(settings, on_event)).summary


def go(
    arena: Arena | str | Path,
    out: str | Path,
    *,
    to: Sequence[str | Sequence[float]] | str,
    on_event: Listener = ignore,
    **options: Any,
) -> dict[str, Any]:
    """Drive to each point or named place in turn, and return the summary. A leg that fails raises."""
    from qnav.runs.go import go

    options.setdefault("view", False)
    settings = GoSettings(arena=arena, out=user_path(out), to=to, keyboard=False, **options)
    return _unless_failed(go(settings, on_event)).summary


def import_map(file: str | Path, out: str | Path, *, on_event: Listener = ignore, **options: Any) -> Arena:
    """Write the arena of a map to the .toml file `out`, with its picture, and return the arena."""
    from qnav.runs.import_map import import_map

    return load_arena(import_map(ImportSettings(file=file, out=out, **options), on_event).path)


def map(source: str | Path | int, out: str | Path, *, on_event: Listener = ignore, **options: Any) -> Arena:
    """Write the arena that a camera or a picture shows to the .toml file `out`, and return the arena."""
    from qnav.runs.map_floor import map_floor

    named = str(source.absolute() if isinstance(source, Path) else source)  # Path("0") is no camera
    return load_arena(map_floor(MapSettings(source=named, out=out, **options), on_event).path)


def _unless_failed(result: _Result) -> _Result:
    if result.failure:
        raise result.failure
    return result
