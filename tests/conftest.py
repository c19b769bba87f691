import os
import subprocess
import sys
from pathlib import Path

import pytest
import stand_in
from hypothesis import settings

from qnav import QnavError
from qnav.virtual.simavr import missing_for_emulator
from qnav.webots.installation import find_webots

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    return report if item.get_closest_marker("webots") else _fail_if_skipped(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    return _fail_if_skipped(report)


def _fail_if_skipped(report):
    if report.skipped and os.environ.get("QNAV_FAIL_ON_SKIP"):
        report.outcome, report.longrepr = "failed", f"Skipped, which CI does not allow: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def user_cache(tmp_path_factory, monkeypatch):
    """Keeps the general tables that tests train out of the user's own cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder := tmp_path_factory.mktemp("cache")))
    return folder / "qnav"


@pytest.fixture
def test_data():
    """The folder of outside test data."""
    if "QNAV_TEST_DATA" not in os.environ:
        pytest.skip("QNAV_TEST_DATA is not set")
    return Path(os.environ["QNAV_TEST_DATA"])


@pytest.fixture(scope="session")
def emulator():
    """For tests that build the firmware or run it."""
    if missing := missing_for_emulator():
        pytest.skip(missing)


@pytest.fixture
def on_stand_in(tmp_path_factory, monkeypatch):
    """Makes the stand-in the program that qnav finds, and gives the name that it goes by."""
    home = tmp_path_factory.mktemp("home")
    stand_in.install(home)
    monkeypatch.setenv("WEBOTS_HOME", str(home))
    monkeypatch.setenv("DISPLAY", ":unused")
    return stand_in.NAME


@pytest.fixture
def on_webots():
    try:
        find_webots()
    except QnavError:
        pytest.skip("Webots is not installed")
    return "Webots"


@pytest.fixture(params=["on_stand_in", pytest.param("on_webots", marks=pytest.mark.webots)])
def simulator(request):
    """Runs a test on the stand-in, and again on the real program."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def qnav(tmp_path):
    """Runs the real command in an empty folder."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "qnav", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=3_600, **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
