"""Autotuning over the mock driver, and what it offers without a GPU."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from support import ROOT
from support.mock_driver import mock_environment
from support.toolkit import run

SCRIPT = Path(__file__).with_name("tuning_over_mock.py")


def over_mock(*arguments, **settings):
    paths = filter(None, [str(ROOT / "tests"), str(ROOT), os.environ.get("PYTHONPATH")])
    environment = mock_environment(**settings) | {"PYTHONPATH": os.pathsep.join(paths)}
    return run(sys.executable, *arguments, env=environment)


@pytest.mark.parametrize("library", ["cupy", pytest.param("torch", marks=pytest.mark.long)])
def test_the_checks_over_the_mock_pass(library, tmp_path):
    """One test, so that one process serves them all."""
    over_mock(SCRIPT, report := tmp_path / "report", library)
    outcomes = json.loads(report.read_text())
    assert list(outcomes) == re.findall(r"^def (check_\w+)", SCRIPT.read_text(), re.MULTILINE)
    if failures := [*filter(None, outcomes.values())]:
        pytest.fail("\n".join(failures))
