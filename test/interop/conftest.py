"""Loads every module in fixtures/, so that a new server needs only a new file."""

import os
import signal
from pathlib import Path

import pytest

from harness import process

pytest_plugins = [f"fixtures.{file.stem}" for file in sorted((Path(__file__).parent / "fixtures").glob("*.py"))]


def pytest_configure() -> None:
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    # Fixtures then stop their servers on SIGTERM, as they do on Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        report.sections += [(f"end of {server.log}", server.log_tail()) for server in process.running]
    return report
