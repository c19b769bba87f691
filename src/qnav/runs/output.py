"""Where a run's files go, and what every run returns."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qnav.common.errors import QnavError
from qnav.common.events import Listener, Notice
from qnav.common.files import OutputFolder, file_stem, new_folder, recover_killed

_RUNS = Path("runs")


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """A run that ends early still saves what it has and returns. One that has nothing to save raises."""

    path: Path  # of its main file
    summary: dict[str, Any] = field(default_factory=dict)  # what --json prints
    interrupted: bool = False
    failure: QnavError | None = None  # what went wrong, though files were written


@contextmanager
def open_output(out: str | Path | None, stem: str, emit: Listener) -> Iterator[OutputFolder]:
    """The folder `out`, or a new one in runs/. Afterwards it tells of any files that were moved."""
    recovered = []
    if out is None:
        for folder in {staging.parent for staging in _RUNS.glob("*/.unfinished-*")}:
            recovered += recover_killed(folder)
    output = OutputFolder(new_folder(_RUNS, stem) if out is None else out)
    try:
        yield output
    finally:
        if out is None:
            with suppress(OSError):
                output.folder.rmdir()  # only if a failure left it empty
    for folder in recovered + output.recovered:
        emit(Notice(f"An earlier run was killed. The files that it had begun are now in {folder}."))
    if output.set_aside:
        emit(Notice(f"What these results replace has moved to {output.set_aside}."))


@contextmanager
def writing(file: Path, emit: Listener) -> Iterator[Path]:
    """Yields where to write `file`. It moves into place, with any files beside it, if the block ends well."""
    with open_output(file.parent, "", emit) as output, output:
        yield output.path(file.name)


def spare_inputs(results: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    """Refuse to write a result in the place of a file that the run reads."""
    for result, given in itertools.product(results, inputs):
        if given and result.exists() and result.samefile(given):
            raise QnavError(f"The results would replace {given}, which is an input. Give another --out.")


def run_name(label: str, kind: str) -> str:
    """The stem of a new folder in runs/."""
    return f"{file_stem(label)}-{kind}"
