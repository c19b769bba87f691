"""What a slow training run needs in order to go on after an interruption."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from qnav.errors import QnavError
from qnav.files import Results
from qnav.learn.monitor import LogRow
from qnav.task.schema import Number, Record
from qnav.task.state import STATES

_Row = Annotated[list[Number], Field(min_length=4, max_length=4)]


class Checkpoint(Record):
    """One file, so that replacing it is atomic. Its log's last row holds the run's totals."""

    format: Literal[1] = 1
    log: Annotated[list[LogRow], Field(min_length=1)]
    q: Annotated[list[_Row], Field(min_length=STATES, max_length=STATES)]

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValueError:
            raise QnavError(f"The checkpoint {path} is damaged. Remove it to start again.") from None

    def save(self, path: Path) -> None:
        with Results(path.parent, overwrite=True) as results:
            results.path(path.name).write_text(self.model_dump_json(), encoding="utf-8")


def checkpoint_path(folder: Path, run: dict[str, Any]) -> Path:
    """Named after all that defines the run, so that it can neither resume nor replace another."""
    digest = hashlib.sha256(json.dumps(run, sort_keys=True).encode()).hexdigest()
    return folder / f"checkpoint-{digest[:10]}.json"
