"""Where CuTe, run on the host, puts the elements of fragments and swizzled tiles."""

import json
import sysconfig
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from .recorded import recorded
from .toolkit import INCLUDES, run

CUTE = f"-I{sysconfig.get_path('purelib')}/cutlass_library/source/include"
_SOURCE = Path(__file__).with_suffix(".cuh")


def _print_layouts():
    with tempfile.TemporaryDirectory() as folder:
        run("g++", "-std=c++17", "-w", CUTE, *INCLUDES, "-xc++", _SOURCE, "-o", f"{folder}/cute")
        return run(f"{folder}/cute").stdout.encode()


@cache
def layouts():
    lines = recorded(("CuTe", _SOURCE.read_text()), _print_layouts).decode().splitlines()
    return {name: np.array(json.loads(numbers)) for name, numbers in map(str.split, lines)}
