"""lower-nv-to-cuda beside xDSL's own parser, as the input grows. Each size has its own process."""

import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from xdsl.parser import Parser

from xdsl_nv.passes import LowerNvToCudaPass
from xdsl_nv.syntax.parser import make_context

from .measure import seconds, verdict


def chain(ops: int, type: str = "f32") -> str:
    steps = "".join(
        f"  %{n + 1} = nv.{('add', 'mul')[n % 2]} %{n}, %x : {type}\n" for n in range(ops)
    )
    return f"""nv.kernel @k(%0: {type}, %x: {type}, %y: memref<{type}>) {{
      {steps} nv.store %{ops}, %y[] : memref<{type}>
    }}"""


def half_chain(ops: int) -> str:
    return chain(ops, "f16")


def constants(ops: int) -> str:
    """Every op folds."""
    start = "%0 = nv.constant 0.5 : f32 %x = nv.constant 0.9999 : f32"
    return chain(ops).replace("%0: f32, %x: f32, ", "").replace("{", "{" + start)


def regions(ops: int) -> str:
    region = """nv.if %c {
      %in = nv.load %y[%i] : memref<?xf32>
      %sum = nv.add %in, %x : f32
      nv.store %sum, %y[%i] : memref<?xf32>
    }\n"""
    return f"nv.kernel @k(%c: i1, %i: index, %x: f32, %y: memref<?xf32>) {{{region * (ops // 4)}}}"


def measure(text: str) -> tuple[float, float, int]:
    context, modules = make_context(), []
    LowerNvToCudaPass().apply(context, Parser(context, chain(1)).parse_module())
    parsing = seconds(lambda: modules.append(Parser(context, text).parse_module()))
    lowering = seconds(lambda: LowerNvToCudaPass().apply(context, modules[0]))
    # Unlike getrusage, this does not inherit the parent's peak.
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return parsing, lowering, int(peak) // 1024


def main() -> None:
    print("\nThe pass beside xDSL's parser, in microseconds an op")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for shape in (chain, half_chain, constants, regions):
            for ops in (1000, 10_000, 100_000):
                parsing, lowering, megabytes = pool.submit(measure, shape(ops)).result()
                print(
                    f"  {shape.__name__:11}{ops:7} ops: parse {parsing / ops * 1e6:4.0f}, "
                    f"pass {lowering / ops * 1e6:4.0f}, {verdict(lowering / parsing, 2)}, "
                    f"peak {megabytes} MB"
                )
