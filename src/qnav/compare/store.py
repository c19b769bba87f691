"""Finished runs on disk, so that a comparison that is cut off, or extended, does not redo them."""

from pathlib import Path

from qnav.compare.job import Job, Output, Run
from qnav.files import Results

_RUN = "run.json"


class Store:
    """A folder for each run, under `runs`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "runs"

    def find(self, job: Job) -> Run | None:
        """None if it was never finished, or is damaged."""
        try:
            return Run.model_validate_json((self._folder / job.name / _RUN).read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def keep(self, job: Job, output: Output) -> None:
        # The run's record goes in last, so it never stands there without its table.
        for files in output.files, {_RUN: output.run.model_dump_json().encode()}:
            with Results(self._folder / job.name) as results:
                for name, data in files.items():
                    results.path(Path(name).name).write_bytes(data)
