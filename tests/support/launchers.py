"""Builds C++ programs, in the current folder, that call launchers over the mock of the runtime."""

import re
from pathlib import Path

from support import ROOT
from support.toolkit import INCLUDES, nvcc, run
from xdsl_nv.tools.cli import main

TOOLS = ROOT / "tests/tools"
_STRICT = ["-Werror=all-warnings", "-Xcompiler=-Wall,-Wno-unknown-pragmas,-Werror"]


def build_launchers(text, *options):
    Path("kernels.mlir").write_text(text)
    assert (
        main(["build", "kernels.mlir", "-o", "kernels.cu", "--header", "kernels.h", *options]) == 0
    )


def compile_cpp(path, *options):
    flags = "-std=c++17", "-c", "-Wall", "-Werror", "-I.", f"-I{TOOLS}", *INCLUDES
    run("g++", *flags, *options, "-xc++", path)
    return Path(path).with_suffix(".o").name


def wrapping_flags():
    wrapped = re.findall(r"__wrap_(\w+)", (TOOLS / "mock_runtime.cuh").read_text())
    return ",".join(["--export-dynamic", *(f"--wrap={name}" for name in wrapped)])


def link_with_mock(*arguments):
    """Makes ./program of these objects and kernels.cu, and the cubin that the mock reads."""
    flags = "-arch=sm_90", "--keep", "--device-entity-has-hidden-visibility=false", *_STRICT
    nvcc(*flags, "kernels.cu", *arguments, f"-Xlinker={wrapping_flags()}", "-o", "program")
    next(Path().glob("kernels.*cubin")).rename("kernels.cubin")
