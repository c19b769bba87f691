import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from qnav import QnavError
from qnav.common.files import OutputFolder


def write(folder, text, fail=False):
    with OutputFolder(folder) as output:
        for name in "a", "b":
            output.path(name).write_text(text)
        if fail:
            raise OSError("disk full")


def test_a_failed_run_changes_nothing(tmp_path):
    write(tmp_path, "old")
    before = sorted(tmp_path.iterdir())
    with pytest.raises(OSError, match="disk full"):
        write(tmp_path, "new", fail=True)
    assert sorted(tmp_path.iterdir()) == before and (tmp_path / "a").read_text() == "old"


def test_runs_into_one_folder_all_survive_whole(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: write(tmp_path, str(number)), range(8)))
    pairs = [(path.read_text(), path.with_name("b").read_text()) for path in tmp_path.rglob("a")]
    assert sorted(pairs) == [(str(number), str(number)) for number in range(8)]
    assert (tmp_path / "notes").read_text() == "mine" and not list(tmp_path.glob(".*"))


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(QnavError, match="it is a file"):
        write(tmp_path / "taken", "new")


def test_what_took_long_to_make_outlasts_a_later_failure(tmp_path):
    write(tmp_path, "old")
    with pytest.raises(OSError, match="disk full") as failure, OutputFolder(tmp_path) as output:
        output.path("a").write_text("whole")
        output.keep_whatever_follows()
        output.path("b").write_text("ha")
        raise OSError("disk full")
    found = {path.relative_to(tmp_path).as_posix(): path.read_text() for path in tmp_path.rglob("?")}
    assert found == {"a": "old", "b": "old", "unfinished-1/a": "whole"}
    assert "unfinished-1" in failure.value.__notes__[0]


def test_a_tilde_that_is_nobody_is_part_of_the_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("~results", "new")
    assert (tmp_path / "~results" / "a").read_text() == "new"


@pytest.mark.parametrize("held", ["a", "b"])
def test_a_file_that_cannot_be_moved_leaves_the_earlier_results_in_place(tmp_path, monkeypatch, held):
    def replace(source, target):
        if source == tmp_path / held:
            raise PermissionError("open in another program")
        os.replace(source, target)  # noqa: PTH105

    write(tmp_path, "old")
    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(PermissionError):
        write(tmp_path, "new")
    found = {path.relative_to(tmp_path).as_posix(): path.read_text() for path in tmp_path.rglob("?")}
    assert found == {"a": "old", "b": "old", "unfinished-1/a": "new", "unfinished-1/b": "new"}
