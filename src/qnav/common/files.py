"""Writes results so that none is ever half-written, and no earlier one is lost."""

import csv
import filecmp
import itertools
import json
import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from qnav.common.errors import QnavError

_PROBE_BYTES = 25_000  # about a table, so that a full disk shows before the training
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]")
_being_written: set[Path] = set()


class OutputFolder:
    """Files are written in a hidden folder, and move into place together when the block ends well.

    Other files that they would replace first move to `earlier-N`, which `set_aside` then names.
    What killed runs left in the folder moves to `unfinished-N`, which `recovered` then lists.
    """

    def __init__(self, folder: str | Path, overwrite: bool = False) -> None:
        self.folder = user_path(folder)
        self.set_aside: Path | None = None
        self.recovered: list[Path] = []
        self._overwrite = overwrite

    def made(self) -> Path:
        """The folder, once it exists and is known to take files."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=self.folder) as probe:
                probe.write(bytes(_PROBE_BYTES))
        except OSError as error:
            reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
            raise QnavError(
                f"Cannot write in '{self.folder}': {reason}. Check the disk space, or choose another folder."
            ) from None
        return self.folder

    def __enter__(self) -> Self:
        self.recovered += recover_killed(self.made())
        self._staging = self.folder / f".unfinished-{secrets.token_hex(6)}"
        with ExitStack() as stack:
            stack.enter_context(locked(_lock_of(self._staging)))  # the system frees it if the run is killed
            self._staging.mkdir()
            self._lock = stack.pop_all()
        _being_written.add(self._staging)
        self._precious: list[Path] = []
        self._outdated: set[Path] = set()
        return self

    def path(self, name: str | Path) -> Path:
        """Where to write the file that will become `folder / name`."""
        path = self._staging / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def keep_whatever_follows(self) -> None:
        """The files so far took long to make. If the block now fails, they go to `unfinished-N`."""
        self._precious = self._names()

    def outdates(self, name: str | Path) -> None:
        """Set aside `folder / name`, even if nothing replaces it."""
        self._outdated.add(Path(name))

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        _being_written.discard(self._staging)
        with self._lock:
            if error:
                self._rescue(error)
                return
            self.keep_whatever_follows()
            try:
                self._publish()
            except BaseException as failure:
                self._rescue(failure)
                raise
            shutil.rmtree(self._staging, ignore_errors=True)

    def _names(self) -> list[Path]:
        return [path.relative_to(self._staging) for path in self._staging.rglob("*") if path.is_file()]

    def _rescue(self, error: BaseException) -> None:
        kept, names = self._staging, set(self._names())
        if not names.intersection(self._precious):
            shutil.rmtree(kept, ignore_errors=True)
            return
        with suppress(OSError):  # then they stay in the hidden folder
            for name in names.difference(self._precious):
                (kept / name).unlink()
            kept = _unhide(kept)
        error.add_note(f"What was finished is in {kept}.")

    def _publish(self) -> None:
        names = self._names()
        with locked(self.folder / ".qnav.lock"):
            taken = [name for name in self._outdated.union(names) if (self.folder / name).exists()]
            unchanged = (
                name in names and filecmp.cmp(self.path(name), self.folder / name, shallow=False)
                for name in taken
            )
            moves = [(self.path(name), self.folder / name) for name in names]
            if not self._overwrite and not all(unchanged):
                self.set_aside = new_folder(self.folder, "earlier")
                moves[:0] = [(self.folder / name, self.set_aside / name) for name in taken]
            _move_all(moves)


def discard_unfinished() -> None:
    """For a process that is about to exit without unwinding."""
    for folder in list(_being_written):
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            _lock_of(folder).unlink()


def recover_killed(folder: Path) -> list[Path]:
    """Move what killed runs had written in `folder` to `unfinished-N`, and return those new folders."""
    recovered = []
    for staging in {path.with_suffix("") for path in folder.glob(".unfinished-*")} - _being_written:
        with suppress(OSError), locked(_lock_of(staging), wait=False):  # a live run holds its lock
            if any(path.is_file() and path.stat().st_size for path in staging.rglob("*")):
                recovered.append(_unhide(staging))
            else:
                shutil.rmtree(staging)
    return recovered


def _lock_of(staging: Path) -> Path:
    return staging.with_suffix(".lock")


def _unhide(staging: Path) -> Path:
    return staging.rename(next(it for it in _numbered(staging.parent, "unfinished") if not it.exists()))


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Raises TimeoutError if another has the lock and it may not wait."""
    from filelock import FileLock  # brings in asyncio

    with FileLock(path, blocking=wait):
        try:
            yield
        finally:
            # filelock lets go of a file that was removed as it waited. On Windows it removes the file itself.
            with suppress(OSError):
                path.unlink()


def user_path(path: str | Path) -> Path:
    """With ~ as the home folder. Path's own method raises for a name such as ~results."""
    if not isinstance(path, str | os.PathLike):
        raise QnavError(f"Give a name or a path, not this {type(path).__name__}: {path!r:.80}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Or none, as when Windows holds on to a file that is open in a spreadsheet."""
    with ExitStack() as undo:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()


def file_stem(name: str) -> str:
    """A user's name for something, made safe as part of a file's name."""
    storable = name[:40].encode(encoding := sys.getfilesystemencoding(), "replace").decode(encoding)
    return re.sub(r"[^\w-]+", "_", storable)


def printable(name: str) -> str:
    """A user's name for something, or a file's, without the characters that XML or a terminal cannot take."""
    decoded = name.encode(errors="surrogateescape").decode(errors="replace")  # a path under an ASCII locale
    return _CONTROLS.sub(" ", decoded)


def new_folder(parent: Path, stem: str) -> Path:
    """Make the first of `stem-1`, `stem-2` and so on that does not exist."""
    parent.mkdir(parents=True, exist_ok=True)
    folders = _numbered(parent, stem)
    while True:
        with suppress(FileExistsError):
            (folder := next(folders)).mkdir()
            return folder


def _numbered(parent: Path, stem: str) -> Iterator[Path]:
    return (parent / f"{stem}-{number}" for number in itertools.count(1))


def json_text(data: Any) -> str:
    """Indented JSON. NaN raises, since other programs cannot read it."""
    return json.dumps(data, indent=2, allow_nan=False) + "\n"


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """UTF-8, with seven significant digits for each float."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows([f"{cell:.7g}" if isinstance(cell, float) else cell for cell in row] for row in rows)


def output_file(out: str | Path) -> Path:
    """The path of a file to be written, refused now if something else has that name."""
    path = user_path(out)
    if path.is_dir():
        raise QnavError(f"'{path}' is a folder. Give --out the name of a file in it.")
    if path.exists() and not path.is_file():
        raise QnavError(f"'{path}' is a device or a pipe. Give --out the name of a plain file.")
    return path
