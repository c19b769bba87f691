"""Records that are kept as JSON files."""

from pathlib import Path
from typing import ClassVar, Self

from qnav.errors import QnavError
from qnav.files import json_text, user_path
from qnav.task.schema import Record, read_json


class Stored(Record):
    made_by: ClassVar[str]

    @classmethod
    def load(cls, path: str | Path) -> Self:
        path, remedy = user_path(path), f"`{cls.made_by}` makes the file that is needed."
        if not path.is_file():
            raise QnavError(f"'{path}' {'is a folder' if path.is_dir() else 'does not exist'}. {remedy}")
        try:
            return cls.parse(read_json(path), path)
        except QnavError as error:
            raise QnavError(f"{error} {remedy}") from None

    def write(self, path: Path) -> None:
        """Give it a path from `Results`, which makes the write atomic."""
        path.write_text(json_text(self.model_dump(exclude_none=True)), encoding="utf-8")
