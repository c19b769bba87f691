"""Writes results so that none is ever half-written, and no earlier one is lost."""

import csv
import filecmp
import itertools
import json
import re
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from filelock import FileLock

from qnav.errors import QnavError


class Results:
    """Files are written in a hidden folder, and move into place together when the block ends well.

    Other files that they would replace first move to `earlier-N`, which `set_aside` then names.
    """

    def __init__(self, folder: str | Path, overwrite: bool = False) -> None:
        self.folder = Path(folder).expanduser()
        self.set_aside: Path | None = None
        self._overwrite = overwrite

    def made(self) -> Path:
        """The folder, once it exists and is known to take files."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.folder).close()
        except OSError as error:
            reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
            raise QnavError(f"Cannot write in '{self.folder}': {reason}. Choose another folder.") from None
        return self.folder

    def __enter__(self) -> Self:
        self._staging = Path(tempfile.mkdtemp(prefix=".unfinished-", dir=self.made()))
        return self

    def path(self, name: str | Path) -> Path:
        """Where to write the file that will become `folder / name`."""
        path = self._staging / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if kind is None:
            self._publish()  # if this fails, the finished files stay in the hidden folder
        shutil.rmtree(self._staging, ignore_errors=True)

    def _publish(self) -> None:
        names = [path.relative_to(self._staging) for path in self._staging.rglob("*") if path.is_file()]
        with FileLock(self.folder / ".qnav.lock"):
            taken = [name for name in names if (self.folder / name).exists()]
            unchanged = (filecmp.cmp(self.path(name), self.folder / name, shallow=False) for name in taken)
            if not self._overwrite and not all(unchanged):
                self.set_aside = new_folder(self.folder, "earlier")
                for name in taken:
                    _move(self.folder / name, self.set_aside / name)
            for name in names:
                _move(self.path(name), self.folder / name)


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)


def file_stem(name: str) -> str:
    """A user's name for something, made safe as part of a file's name."""
    return re.sub(r"[^\w-]+", "_", name[:40])


def new_folder(parent: Path, stem: str) -> Path:
    """Make the first of `stem-1`, `stem-2` and so on that does not exist."""
    parent.mkdir(parents=True, exist_ok=True)
    numbers = itertools.count(1)
    while True:
        folder = parent / f"{stem}-{next(numbers)}"
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder


def json_text(data: Any) -> str:
    return json.dumps(data, indent=2, allow_nan=False) + "\n"


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows([f"{cell:.7g}" if isinstance(cell, float) else cell for cell in row] for row in rows)
