import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    return _fail_if_skipped(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    return _fail_if_skipped(report)


def _fail_if_skipped(report):
    if report.skipped and os.environ.get("QNAV_FAIL_ON_SKIP"):
        report.outcome, report.longrepr = "failed", f"Skipped, which CI does not allow: {report.longrepr}"
    return report


@pytest.fixture
def test_data():
    """The folder of outside test data."""
    if "QNAV_TEST_DATA" not in os.environ:
        pytest.skip("QNAV_TEST_DATA is not set")
    return Path(os.environ["QNAV_TEST_DATA"])


@pytest.fixture
def qnav(tmp_path):
    """Runs the real command in an empty folder."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "qnav", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600, **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
