"""cf's branches, beside MLIR's own lowering."""

import numpy as np
import pytest

from support.mlir import OnTheHost, generic
from support.random_branches import BUFFER, random_function
from xdsl_nv.dialect.errors import name_of
from xdsl_nv.passes.convert.preparation import lift_control_flow
from xdsl_nv.runtime import CompileError, load
from xdsl_nv.runtime.compile.source import read


def assert_agrees_with_mlir(functions, device, starts=range(12)):
    text = "\n".join(functions.values())
    kernels = "".join(
        f"nv.kernel @run_{name}(%m: {BUFFER}) {{ func.call @{name}(%m) : ({BUFFER}) -> () }}\n"
        for name in functions
    )
    start = '"builtin.module"() ({\n'
    ours, theirs = load(generic(text).replace(start, start + kernels), device), OnTheHost(text)
    for name in functions:
        for first in starts:
            found, expected = np.array([[first, 0, 0, 0]] * 2, "i4")
            ours[f"run_{name}"](found)
            theirs[name](expected)
            assert found.tolist() == expected.tolist(), (name, first)


@pytest.mark.parametrize(
    "seeds",
    [range(4), *(pytest.param(range(n, n + 50), marks=pytest.mark.long) for n in (4, 54))],
    ids=str,
)
def test_random_graphs(seeds):
    assert_agrees_with_mlir({f"f{n}": random_function(f"f{n}", n) for n in seeds}, "cpu")


def early_returns(count):
    steps = "".join(
        f"""^b{n}: %n{n} = arith.constant {n} : i32  %v{n + 1} = arith.addi %v{n}, %n{n} : i32
          %is{n} = arith.cmpi eq, %v0, %n{n} : i32
          cf.cond_br %is{n}, ^end(%v{n + 1} : i32), ^b{n + 1}\n"""
        for n in range(count)
    )
    return f"""func.func @f(%m: {BUFFER}) {{
      %c0 = arith.constant 0 : index  %v0 = memref.load %m[%c0] : {BUFFER}
      cf.br ^b0
      {steps}
    ^b{count}: return
    ^end(%sum: i32): memref.store %sum, %m[%c0] : {BUFFER}
      return }}"""


def test_more_early_returns_than_regions_may_nest(device):
    assert_agrees_with_mlir({"f": early_returns(70)}, device, [0, 15, 16, 17, 18, 69, 70])


def test_the_result_grows_linearly():
    def size(count):
        lift_control_flow(module := read(generic(early_returns(count))).module)
        assert not any(name_of(op).startswith("cf.") for op in module.walk())
        return sum(1 + len(op.operands) for op in module.walk())

    assert size(120) < 2.2 * size(60)


def test_branches_in_gpu_functions_and_around_linalg(device):
    text = f"""gpu.module @m {{ gpu.func @k(%m: {BUFFER}) kernel {{
        %t = gpu.thread_id x  %c3 = arith.constant 3 : index
        %is_outside = arith.cmpi uge, %t, %c3 : index
        cf.cond_br %is_outside, ^end, ^store
      ^end: gpu.return
      ^store:
        %n = scf.execute_region -> i32 {{
          cf.br ^next(%t : index)
        ^next(%i: index): %n = arith.index_cast %i : index to i32
          scf.yield %n : i32
        }}
        memref.store %n, %m[%t] : {BUFFER}
        gpu.return
      }} }}
      func.func @fill(%m: {BUFFER}, %n: i32, %skips: i1) {{
        cf.cond_br %skips, ^end, ^fill(%m : {BUFFER})
      ^fill(%same: {BUFFER}): linalg.fill ins(%n : i32) outs(%same : {BUFFER})
        cf.br ^end
      ^end: return }}"""
    program, x = load(generic(text), device), np.zeros(4, "i4")
    program["fill"](x, 7, False)
    program["fill"](x, 8, True)
    program["k"](x, block=32)
    assert x.tolist() == [0, 1, 2, 7]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("cf.br ^a(%c : i1)\n^a(%n: i32): func.return", r":2:.*passes \(i1\) where \(i32\)"),
        (
            """cf.cond_br %c, ^a, ^b
            ^a: %n = arith.constant 1 : i32 cf.br ^b
            ^b: nv.print %n : i32 func.return""",
            ":4:.*%n is not defined on every path",
        ),
    ],
)
def test_invalid_branches_are_refused(body, message):
    with pytest.raises(CompileError, match=message):
        load(f'func.func @f(%c: i1) {{ nv.print""\n{body} }}', "cpu")
