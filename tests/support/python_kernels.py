"""Python kernels whose source a test writes."""

import importlib.util
from textwrap import dedent

PRELUDE = "import math, numpy as np; from xdsl_nv.frontend import language as nv\n"


def imported(path, text):
    """The text starts on line 2."""
    path.write_text(PRELUDE + dedent(text).lstrip("\n"))
    specification = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(specification)
    # Not through the loader, whose bytecode cache goes by the second.
    exec(compile(path.read_text(), path, "exec"), vars(module))
    return module
