"""Running programs over tests/runtime/mock_driver.cuh in place of NVIDIA's driver."""

import json
import os
import re
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from . import ROOT, shared
from .toolkit import INCLUDES, run

# The one kernel that the mock computes.
ADD = f"""nv.kernel @add(%x: memref<?xi32>, %y: memref<?xi32>, %n: i32) {{
  %unused = nv.alloc dynamic : {shared("65536xi8")}
  %i = nv.id BIDx
  %v = nv.load %x[%i] : memref<?xi32>
  %sum = nv.add %v, %n : i32
  nv.store %sum, %y[%i] : memref<?xi32>
}}"""
_PRELUDE = f"""
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
import numpy as np
from xdsl_nv.runtime import load
from xdsl_nv.runtime.gpu.driver import Gpu, bindings, call

class OnGpu:
    def __init__(self, array):
        self.array = array
    def __dlpack_device__(self):
        return 2, 0
    def __dlpack__(self, stream, max_version):
        print("export for", stream)
        return self.array.__dlpack__(max_version=max_version)

def attempt(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except Exception as error:
        print(type(error).__name__, error)

def new_stream(flags=1):
    with Gpu.open(0):
        return int(call("cuStreamCreate", flags))

@contextmanager
def capture(stream):
    with Gpu.open(0):
        call("cuStreamBeginCapture", stream, bindings().CUstreamCaptureMode(0))
    yield
    with Gpu.open(0):
        print("captured", bindings().cuStreamEndCapture(stream)[0].name)

EXAMPLES = Path({str(ROOT / "examples")!r})
program = load({ADD!r})
add, x, y = program["add"], np.arange(4, dtype="i4"), np.zeros(4, "i4")
"""


@cache
def _folder():
    folder = TemporaryDirectory()
    source, library = ROOT / "tests/runtime/mock_driver.cuh", Path(folder.name, "libcuda.so.1")
    options = ["-std=c++17", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1,-Bsymbolic"]
    run("g++", *options, *INCLUDES, "-xc++", source, "-o", library)
    return folder


def mock_environment(**settings):
    """The settings are those that the mock lists, in lower case and less MOCK_CUDA_."""
    named = {f"MOCK_CUDA_{name.upper()}": str(value) for name, value in settings.items()}
    return os.environ | {"LD_LIBRARY_PATH": _folder().name} | named


def mocked(script, python=sys.executable, **settings):
    """Runs a script with NVIDIA's real bindings over the mock, and gives the lines printed."""
    environment = mock_environment(log=1, **settings)
    output = run(python, "-u", "-c", _PRELUDE + script, env=environment).stdout
    assert output.startswith("function add\n")
    return output.splitlines()[1:]


def over_mock(*arguments, **settings):
    """Runs Python, which can import the tests' support."""
    paths = filter(None, [str(ROOT / "tests"), str(ROOT), os.environ.get("PYTHONPATH")])
    environment = mock_environment(**settings) | {"PYTHONPATH": os.pathsep.join(paths)}
    return run(sys.executable, *arguments, env=environment)


def run_checks(script, report, library, **settings):
    """Runs each `check_` function of a script, all in one process."""
    over_mock(script, report, library, **settings)
    outcomes = json.loads(report.read_text())
    assert list(outcomes) == re.findall(r"^def (check_\w+)", script.read_text(), re.MULTILINE)
    assert not any(outcomes.values()), "\n".join(filter(None, outcomes.values()))
