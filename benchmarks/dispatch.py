"""examples/nearest.mlir beside template dispatch under nvcc, to sm_90 cubins with no cache."""

import subprocess
import tempfile
from functools import partial

import numpy as np

from xdsl_nv.lowering import CudaOptions
from xdsl_nv.runtime import compile_cubin, load
from xdsl_nv.runtime.compile.compiler import compile_program
from xdsl_nv.runtime.compile.source import read
from xdsl_nv.runtime.compile.variants import Variants, on_every_core

from .disassembly import TOOLKIT
from .measure import ROOT, medians, seconds, verdict

TEXT = (ROOT / "examples/nearest.mlir").read_text()
TWO_VARIANTS = TEXT.replace("range<1, 8>", "range<8, 8>").replace("range<1, 32>", "range<31, 32>")


def templates() -> None:
    with tempfile.TemporaryDirectory() as folder:
        source = ROOT / "benchmarks/nearest_templates.cu"
        command = [TOOLKIT / "bin/nvcc", "-arch=sm_90", "-cubin", source, "-o", f"{folder}/a.cubin"]
        subprocess.check_call(command)


def all_variants() -> None:
    """What `Program.compile_all` does on a GPU, short of loading the cubins."""
    variants = Variants(read(TEXT), 64)

    def compile(key: tuple[int, int]) -> None:
        compile_program(variants.only("nearest", key), CudaOptions())

    on_every_core([partial(compile, key) for key in variants.families["nearest"].all_keys()], None)


def choosing() -> float:
    """The seconds that a call spends on finding a compiled variant. An empty grid runs nothing."""
    kernel, x = load(TEXT, "cpu")["nearest"], np.zeros((1, 1), np.float32)
    arguments = x, x, x, x.view(np.int32), 1, 1
    calls = {"chosen": kernel, "direct": kernel.variant(d=1, k=1)}
    times = medians({n: partial(call, *arguments, grid=0) for n, call in calls.items()}, 20_000)
    return times["chosen"] - times["direct"]


def main() -> None:
    print("\nNearest neighbours in 256 variants, beside recursive templates under nvcc")
    first = medians(
        {
            text: partial(compile_cubin, text, specialize={"d": 8, "k": 32})
            for text in (TEXT, TWO_VARIANTS)
        },
        9,
    )
    theirs, ours = seconds(templates), seconds(all_variants)
    print(f"  templates {theirs:.1f} s; all of ours {ours:.1f} s, {verdict(ours / theirs, 1)}")
    sooner = verdict(theirs / first[TEXT], at_least=50)
    print(f"  the largest variant alone {first[TEXT] * 1000:.0f} ms, sooner by {sooner}")
    print(f"  one of 256 beside one of 2: {verdict(first[TEXT] / first[TWO_VARIANTS], 1.1)}")
    print(f"  choosing a compiled variant takes {choosing() * 1e6:.1f} us")
