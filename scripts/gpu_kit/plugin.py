"""The GPU kit's pytest plugin: orders the tests, and leaves each outcome on disk at once."""

import json
import os
import sys
from pathlib import Path

import pytest

from xdsl_nv.runtime import DriverError, MissingDependency
from xdsl_nv.runtime.gpu.driver import Gpu, call

_MESSAGE_CHARACTERS = 4000


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--outcomes", type=Path, help="a file that gets a line of JSON for each report"
    )


def pytest_configure(config: pytest.Config) -> None:
    is_worker = hasattr(config, "workerinput")
    config.pluginmanager.register(Worker() if is_worker else Journal(config.option.outcomes))


class Worker:
    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Function]):
        """First the tests that only a GPU runs, then one case of each other test, then the rest."""
        yield
        firsts = {item.function: item for item in reversed(items)}

        def rank(item: pytest.Function) -> tuple[bool, bool]:
            marks = getattr(item.function, "pytestmark", ())
            return all(mark.name != "gpu" for mark in marks), firsts[item.function] is not item

        items.sort(key=rank)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        """After a kernel's fault every call fails, so xdist is made to start another process."""
        try:
            with Gpu.open(None):
                call("cuCtxSynchronize")
        except MissingDependency:
            pass
        except DriverError as error:
            print(f"\n{nodeid} spoiled the CUDA context: {error}", file=sys.stderr, flush=True)
            os._exit(1)


class Journal:
    """pytest's own summary would be lost when the time runs out."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._write(report, "skipped" if report.skipped else "not started")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            is_unstarted = report.failed and report.when == "setup"
            self._write(report, "not started" if is_unstarted else report.outcome)

    def _write(self, report: pytest.CollectReport | pytest.TestReport, outcome: str) -> None:
        entry = {"outcome": outcome, "seconds": round(getattr(report, "duration", 0), 2)}
        if text := report.longreprtext:
            crash = getattr(report.longrepr, "reprcrash", None)
            entry["message"] = (crash.message if crash else text)[:_MESSAGE_CHARACTERS]
            print(f"\n{report.nodeid} {outcome}:\n{text[-_MESSAGE_CHARACTERS:]}", flush=True)
        with self._path.open("a") as file:
            print(json.dumps([report.nodeid, entry]), file=file)
