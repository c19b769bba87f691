"""Finished runs on disk, so that a comparison that is cut off, or extended, does not redo them."""

from contextlib import suppress
from pathlib import Path

from qnav.compare.job import Job, Output, Run, files_of, write_files
from qnav.errors import QnavError
from qnav.evaluation import load_policy
from qnav.files import Results

_RUN = "run.json"


class Store:
    """A folder for each run, under `runs`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "runs"

    def find(self, job: Job) -> Run | None:
        return _run_in(self._folder / job.name)

    def find_trained(self, job: Job) -> Output | None:
        """A run that differs from this job only in its test."""
        for array in self._folder.glob(f"{job.training_name}-*/*.npy"):
            if run := _run_in(array.parent):
                with suppress(QnavError):  # a damaged table is trained again
                    load_policy(array)
                    return Output(run, files_of(array))
        return None

    def keep(self, job: Job, output: Output) -> None:
        # The run's record goes in last, so it never stands there without its table.
        for files in output.files, {_RUN: output.run.model_dump_json().encode()}:
            with Results(self._folder / job.name) as results:
                write_files(files, results)


def _run_in(folder: Path) -> Run | None:
    """None if it was never finished, or is damaged."""
    try:
        return Run.model_validate_json((folder / _RUN).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
