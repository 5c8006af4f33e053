"""Where CuTe, run on the host, puts the elements of fragments and swizzled tiles."""

import json
import sysconfig
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from .toolkit import INCLUDES, run

CUTE = f"-I{sysconfig.get_path('purelib')}/cutlass_library/source/include"


@cache
def layouts():
    with tempfile.TemporaryDirectory() as folder:
        source = Path(__file__).with_suffix(".cuh")
        run("g++", "-std=c++17", "-w", CUTE, *INCLUDES, "-xc++", source, "-o", f"{folder}/cute")
        lines = run(f"{folder}/cute").stdout.splitlines()
    return {name: np.array(json.loads(numbers)) for name, numbers in map(str.split, lines)}
