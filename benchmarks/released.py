"""Lowers bound loops with the last release, which git's history holds, to compare the code."""

import os
import re
import subprocess
import sys
import tarfile
from io import BytesIO
from pathlib import Path

from .measure import ROOT

COMMIT = "8b5d56e"
_XDSL_OPT = """
import os, xdsl_nv.passes
from xdsl.xdsl_opt_main import xDSLOptMain
assert xdsl_nv.passes.__file__.startswith(os.environ["PYTHONPATH"]), xdsl_nv.passes.__file__
xDSLOptMain().run()
"""


def unpack(folder: Path) -> bool:
    """False if there is no git, or the history lacks that commit."""
    command = ["git", "archive", "--prefix=xdsl_nv/", COMMIT]
    try:
        archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return False
    with tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return True


def lower(folder: Path, text: str, arch: str, fast_math: bool) -> str:
    """A module that holds the CUDA source. That release has no `nv.any_order` or `block_size`."""
    options = f"arch={arch} fast-math={str(fast_math).lower()}"
    return subprocess.check_output(
        [sys.executable, "-c", _XDSL_OPT, "-p", f"lower-nv-to-cuda{{{options}}}"],
        input=re.sub(r" \{nv.any_order\}| block_size\(\d+\)", "", text),
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(folder)},
        text=True,
    )
