"""Where C++ leaves an operation undefined, an op gives some value and changes nothing else."""

import os
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from support import (
    ARITHMETIC_DTYPES,
    CASTS,
    INTEGERS,
    SCALAR_OPS,
    cast_kernel,
    cuda,
    kernel,
    launch,
    op_kernel,
)
from support.numbers import NUMPY, edge_values
from xdsl_nv.runtime import compile_cubin, load

GUARDED_DIVISION = Path(__file__).with_name("guarded_division.mlir")
DIVISIONS = ["div", "mod", "fmod", "remainder", "ceildiv"]
# Its optimiser draws the most from undefined behaviour.
KEENEST = "sm_100a"


def test_a_division_does_not_delete_the_test_of_its_divisor(device):
    guard = load(GUARDED_DIVISION, device)["guard"]
    q, y = np.zeros((), "i4"), np.zeros((), "i4")
    for a, b, expected in ((12, 0, 7), (12, 3, 4), (-12, -1, 12), (-(2**31), 0, 7)):
        guard(q, y, a, b)
        assert y == expected


def test_the_test_of_the_divisor_reaches_the_ptx():
    assert re.search(r"selp.b32\s+%r\d+, 7, ", compile_cubin(GUARDED_DIVISION, KEENEST).ptx)


def unspecified_cases(type):
    info = np.iinfo(NUMPY[type])
    cases = [(op, 5, 0) for op in DIVISIONS]
    cases += [(op, info.min, -1) for op in DIVISIONS if info.min]
    distances = [info.bits, 64, info.max, *([-1] if info.min else [])]
    return cases + [(op, 5, distance) for op in ("lshift", "rshift") for distance in distances]


def branching_kernel(name, type, op, a, b):
    """Where it is given these very operands, it stores the result and 1 or 2; then 3 anyway."""
    return f"""nv.kernel @{name}(%r: memref<{type}>, %y: memref<2xi32>, %a: {type}, %b: {type}) {{
      %c0 = nv.constant 0 : index  %c1 = nv.constant 1 : index
      %one = nv.constant 1 : i32  %two = nv.constant 2 : i32  %three = nv.constant 3 : i32
      %first = nv.constant {a} : {type}  %second = nv.constant {b} : {type}
      %is_first = nv.eq %a, %first : {type}  %is_second = nv.eq %b, %second : {type}
      %both = nv.logical_and %is_first, %is_second : i1
      nv.if %both {{
        %value = nv.{op} %a, %b : {type}
        %old = nv.load %r[] : memref<{type}>
        %above = nv.gt %value, %old : {type}
        nv.if %above {{
          nv.store %one, %y[%c0] : memref<2xi32>
        }} else {{
          nv.store %two, %y[%c0] : memref<2xi32>
        }}
        nv.store %value, %r[] : memref<{type}>
      }}
      nv.store %three, %y[%c1] : memref<2xi32>
    }}"""


@pytest.mark.parametrize("type", INTEGERS)
def test_an_unspecified_result_is_one_value_and_what_follows_runs(type, device):
    cases = {f"k{n}": case for n, case in enumerate(unspecified_cases(type))}
    program = load("".join(branching_kernel(n, type, *case) for n, case in cases.items()), device)
    for name, (op, a, b) in cases.items():
        result, y = np.full((), 2, NUMPY[type]), np.zeros(2, "i4")
        program[name](result, y, a, b)
        assert y.tolist() == [1 if result > 2 else 2, 3], (op, a, b)


@pytest.mark.parametrize(
    ("operand", "statement", "spelling"),
    [
        ("nv.constant 7 : index", "div", "a / 7"),
        ("nv.constant -1 : index", "div", "quotient("),
        ("nv.constant 0 : index", "mod", "modulo("),
        ("nv.extent TIDx", "mod", "a % (nvfuser_index_t)blockDim.x"),
        ("nv.id TIDy", "mod", "modulo("),
        ("nv.max %n, %c1 : index", "div", "a / max("),
        ("nv.dim %y, 0 : memref<?xindex>", "div", "quotient(a, y_size0)"),
        ("nv.constant 63 : index", "rshift", "a >> 63"),
        ("nv.bitwise_and %n, %c1 : index", "rshift", "a >> (n & 1);"),
        ("nv.neg %n : index", "rshift", "a >> (-n & 63)"),
        ("nv.constant 2 : index", "lshift", "(nvfuser_index_t)((uint64_t)a << 2)"),
    ],
)
def test_only_what_may_be_undefined_is_guarded(operand, statement, spelling):
    body = f"""
      %operand = {operand}
      %r = nv.{statement} %a, %operand : index
      nv.store %r, %y[%c0] : memref<?xindex>"""
    assert f"y[0] = {spelling}" in cuda(kernel("%y: memref<?xindex>, %a: index, %n: index", body))


def counting_kernel(lower):
    body = f"""
      %lower = {lower}
      %count = nv.for %i = %lower to %upper step %step iter_args(%n = %c0) -> (index) {{
        nv.store %i, %y[%n] : memref<4xindex>
        %more = nv.add %n, %c1 : index
        nv.yield %more : index
      }}"""
    return kernel("%y: memref<4xindex>, %from: index, %upper: index, %step: index", body)


@pytest.mark.parametrize("index_bits", [32, 64])
@pytest.mark.parametrize("lower", ["nv.relu %from : index", "nv.add %from, %c0 : index"])
def test_a_counter_does_not_overflow_after_the_last_iteration(lower, index_bits, device):
    loop = load(counting_kernel(lower), device, index_bits=index_bits)["k"]
    top = 2 ** (index_bits - 1) - 1
    bounds = [(1, 9, top), (top - 9, top, 4), (5, top, top // 2), (2, 11, 3), (3, -3, 1), (4, 4, 2)]
    for start, stop, step in bounds + [(-top, top, top)] * ("relu" not in lower):
        y = np.full(4, 77, f"i{index_bits // 8}")
        loop(y, start, stop, step)
        assert y.tolist() == [*range(start, stop, step), 77, 77, 77, 77][:4]


def test_a_loop_that_may_never_end_is_kept():
    body = """
      %last = nv.while (%x = %start) : (index) -> (index) {
        %more = nv.ne %x, %c1 : index
        nv.condition(%more) %x : index
      } do (%z) {
        %next = nv.bitwise_and %z, %mask : index
        nv.yield %next : index
      }
      nv.store %last, %y[%c0] : memref<?xindex>"""
    text = kernel("%y: memref<?xindex>, %start: index, %mask: index", body)
    assert "bra" in compile_cubin(text, KEENEST).ptx


@pytest.mark.parametrize("size", [2, 4000])
def test_an_element_that_was_never_written_is_one_value(size, device):
    body = f"""
      %own = nv.alloc : memref<{size}xindex, #nv.memory<register>>
      %value = nv.load %own[%c1] : memref<{size}xindex, #nv.memory<register>>
      %above = nv.gt %value, %limit : index
      nv.store %value, %y[%c0] : memref<2xindex>
      nv.if %above {{
        nv.store %c1, %y[%c1] : memref<2xindex>
      }} else {{
        nv.store %c0, %y[%c1] : memref<2xindex>
      }}"""
    text = kernel("%y: memref<2xindex>, %limit: index", body)
    assert compile_cubin(text, KEENEST).ptx.count("st.global") >= 2
    y = np.full(2, 77)
    load(text, device)["k"](y, 5)
    assert y[1] == (y[0] > 5)


@pytest.fixture
def sanitizer_reports(tmp_path, monkeypatch, capfd):
    """Builds for the CPU with UBSan. The last flag undoes the build's own -fwrapv."""
    flags = "-fsanitize=undefined,float-cast-overflow -O0 -fno-wrapv"
    script = tmp_path / "c++"
    script.write_text(f'#!/bin/sh\nexec {os.environ.get("CXX") or "c++"} "$@" {flags}\n')
    script.chmod(0o755)
    # The flag keeps these builds apart from the others in the cache.
    monkeypatch.setenv("CXX", shlex.join([str(script), "-DSANITIZED"]))
    return lambda: re.findall(r"<stdin>.*runtime error.*", capfd.readouterr().err)


@pytest.mark.long
def test_the_sanitizer_sees_what_is_undefined(sanitizer_reports):
    (add,) = (op for op in SCALAR_OPS if op.name == "nv.add")
    (index,) = (dtype for dtype in ARITHMETIC_DTYPES if dtype.name == "index")
    name, text = op_kernel(add, index)
    load(text, "cpu")[name](np.array([2**62]), np.array([2**62]), np.array([0]), grid=1)
    assert "signed integer overflow" in "".join(sanitizer_reports())


@pytest.mark.long
@pytest.mark.parametrize("dtype", ARITHMETIC_DTYPES, ids=str)
def test_no_op_is_undefined_on_any_edge_value(dtype, sanitizer_reports):
    kernels = {op: op_kernel(op, dtype) for op in SCALAR_OPS if op.spelling(dtype)}
    program = load("".join(text for _, text in kernels.values()), "cpu")
    for op, (name, _) in kernels.items():
        values = edge_values(NUMPY[dtype.name])
        if dtype.name == "index" and op.name[3:] in ("add", "sub", "mul", "neg"):
            values = values[abs(values.astype(float)) < 2**30]
        operands = [grid.ravel() for grid in np.meshgrid(*[values] * op.arity())]
        found = np.zeros(len(operands[0]), NUMPY[str(op.result_type(dtype.type))])
        program[name](*operands, found, grid=len(found))
    assert sanitizer_reports() == []


@pytest.mark.long
def test_no_cast_is_undefined_on_any_edge_value(sanitizer_reports):
    kernels = {pair: cast_kernel(*pair) for pair in CASTS}
    program = load("".join(text for _, text in kernels.values()), "cpu")
    for (source, target), (name, _) in kernels.items():
        values = np.resize(edge_values(NUMPY[source]), 1024)
        launch(program[name], values, np.zeros(len(values), NUMPY[target]), grid=len(values))
    assert sanitizer_reports() == []
