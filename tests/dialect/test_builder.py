import operator
import warnings
from concurrent.futures import ThreadPoolExecutor
from linecache import getline
from threading import Barrier, Event

import numpy as np
import pytest
import torch
from xdsl.dialects.builtin import (
    IndexType,
    MemRefType,
    ModuleOp,
    bf16,
    f8E4M3FN,
    f16,
    f32,
    f64,
    i8,
    i32,
    i64,
)
from xdsl.ir import Operation

from xdsl_nv.dialect import ExpOp, OpError, ShuffleOp, StoreOp
from xdsl_nv.dialect.builder import KernelBuilder, apply, maximum, thread_id, where
from xdsl_nv.runtime import CompileError, KernelFault, ir_type, load

pytestmark = pytest.mark.sweep

EXPRESSIONS = [
    *(operator.add, operator.sub, operator.mul, operator.truediv, operator.floordiv, operator.mod),
    *(operator.lt, operator.ge, operator.eq),
    lambda a, b: a * 2 + b,
    lambda a, b: 0.5 * a - b,
    lambda a, b: 3 - abs(-a),
    lambda a, b: (torch.where if torch.is_tensor(a) else where)(a > b, a, 1.5),
]


@pytest.mark.parametrize(
    "dtypes",
    [
        (torch.int8, torch.int32),
        (torch.uint8, torch.int8),
        (torch.int32, torch.float16),
        (torch.bfloat16, torch.float16),
        (torch.float64, torch.float32),
    ],
    ids=str,
)
def test_mixed_expressions_give_pytorchs_types_and_values(dtypes, device):
    a, b = torch.tensor([7, -7, 6, 0, 100, -3]), torch.tensor([2, 2, -4, 5, 3, -3])
    a, b = a.to(dtypes[0]), b.to(dtypes[1])
    expected = [expression(a, b) for expression in EXPRESSIONS]
    types = {f"p{n}": MemRefType(ir_type(t.dtype), [6]) for n, t in enumerate([a, b, *expected])}
    with KernelBuilder("k", **types) as k:
        x, y, *outputs = k.args
        i = thread_id("TIDx")
        for output, expression in zip(outputs, EXPRESSIONS, strict=True):
            output[i] = result = expression(x[i], y[i])
            assert result.type == output.type.element_type
    found = [torch.zeros_like(tensor) for tensor in expected]
    load(ModuleOp([k.op]), device)["k"](a, b, *found, block=6)
    assert [t.tolist() for t in found] == [t.tolist() for t in expected]


def collatz(n):
    steps = peak = 0
    while n != 1:
        n = 3 * n + 1 if n % 2 else n // 2
        steps, peak = steps + 1, max(peak, n)
    return [steps, peak, sum(j for j in range(0, steps, 2) if j % 3)]


def test_variables_pass_through_loops_and_branches(device):
    with KernelBuilder("k", out=MemRefType(i64, [30, 3])) as k:
        (out,), i = k.args, thread_id("TIDx")
        n, untouched = k.variable(i + 1, i64), k.variable(2)
        steps, peak, total = k.variable(0), k.variable(0), k.variable(0)
        with k.while_(lambda: n != 1):
            with k.if_(n % 2 == 1):
                n.set(3 * n + 1)
            with k.else_():
                n.set(n // untouched)
            steps.set(steps + 1)
            with k.if_(n > peak):
                peak.set(n)
        with k.loop(0, steps, 2) as j, k.if_(j % 3 != 0):
            total.set(total + j)
        out[i, 0], out[i, 1], out[i, 2] = steps, peak, total
    load(ModuleOp([k.op]), device)["k"](found := np.zeros((30, 3), "i8"), block=30)
    assert found.tolist() == [collatz(n) for n in range(1, 31)]


def test_a_type_without_an_op_computes_in_one_that_has_it():
    with KernelBuilder("k", a=f8E4M3FN, n=i32, v=MemRefType(bf16, [8]), h=f16) as k:
        a, n, v, h = k.args
        assert [(a + a).type, apply(ExpOp, n).type] == [f32, f32]
        assert str((v.load(0, 8) * h).type) == "vector<8xf32>"


def test_mistakes_are_reported_where_they_are_made():
    with KernelBuilder("k", x=MemRefType(f32, [4]), n=i8) as k:
        x, n = k.args
        with pytest.raises(TypeError, match="not known while it is built"):
            bool(n > 0)
        with pytest.raises(TypeError, match="an index must be an integer"):
            x[0.5]
        with pytest.raises(ValueError, match="300 is out of range for i8"):
            n + 300
        with pytest.raises(RuntimeError, match="directly after an if_"), k.else_():
            pass
    with pytest.raises(OpError, match="needs 1 index, not 2"), k:
        x[0, 0]
    with pytest.raises(RuntimeError, match="nothing to build into"):
        n + n


def evaluated(expression, type, value, device):
    with KernelBuilder("k", x=type, out=MemRefType(f64, [1])) as k:
        k.args[1][0] = expression(k.args[0])
    load(ModuleOp([k.op]), device)["k"](value, found := np.zeros(1))
    return found[0]


@pytest.mark.parametrize(
    ("type", "value", "expression", "expected"),
    [
        (f8E4M3FN, 448.0, lambda x: x / 1000.0, np.float32(448) / np.float32(1000)),
        (f16, 1024.0, lambda x: x / 65536, 1 / 64),
        (f16, 1024.0, lambda x: x * 1e-8, (torch.tensor([1024.0]).half() * 1e-8).item()),
        (f64, 1.0, lambda x: x // 0.1, 1.0 // 0.1),
        (f64, -1.0, lambda x: x // np.inf, -1.0 // np.inf),
        (f32, 3.0, lambda x: np.float32(2) * x + np.int64(1), 7),
    ],
)
def test_a_number_is_not_rounded_to_a_narrow_operand(type, value, expression, expected, device):
    assert evaluated(expression, type, value, device) == expected


def test_variables_change_in_place_and_refuse_silent_loss(device):
    with KernelBuilder("k", out=MemRefType(i64, [1])) as k:
        a, b = k.variable(0), k.variable(1)
        with k.loop(0, 10):
            old, inner = a.get(), k.variable(0)
            a.set(b)
            b += old
        k.args[0][0] = a
        with pytest.raises(TypeError, match="give `variable` a type"):
            a += 0.5
        with pytest.raises(RuntimeError, match="ended with its `with` block"):
            inner.set(1)
    with pytest.raises(RuntimeError, match="nothing to build into"):
        k.barrier()
    load(ModuleOp([k.op]), device)["k"](found := np.zeros(1, "i8"))
    assert found[0] == 55


def test_threads_build_their_own_kernels_whichever_ends_first():
    both_inside, first_done, kernels = Barrier(2), Event(), {}

    def build(name):
        with KernelBuilder(name, x=MemRefType(i64, [1])) as k:
            both_inside.wait(10)
            k.args[0][0] = 1
            assert name == "first" or first_done.wait(10)
            k.barrier()
        first_done.set()
        kernels[name] = [op.name for op in k.op.body.ops]

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(build, ["first", "second"]))
    ops = ["nv.constant", "nv.constant", "nv.store", "nv.barrier"]
    assert kernels == {"first": ops, "second": ops}
    assert Operation.__post_init__.__name__ == "__post_init__"


def test_a_fault_names_the_line_of_python():
    with KernelBuilder("k", x=MemRefType(i64, [1]), i=i64) as k:
        k.args[0][k.args[1]] = 1  # the fault
    with pytest.raises(KernelFault, match=r"test_builder\.py:\d+.*out of bounds.*\n.*# the fault"):
        load(ModuleOp([k.op]), "cpu")["k"](np.zeros(1, "i8"), 5)


def test_an_update_that_a_loop_would_lose_is_warned_of_at_its_line():
    with (
        KernelBuilder("k", x=MemRefType(i64, [4])) as k,
        warnings.catch_warnings(record=True) as issued,
    ):
        warnings.simplefilter("always")
        x, largest, kept, again = *k.args, k.variable(0), k.variable(0), k.variable(0)
        total = value = x[0]
        with k.loop(0, 4) as i:
            value, again = x[i], k.variable(1)
            kept += value + again
            largest = maximum(largest, value)  # lost
            total = total + value  # lost
            x[i] = largest + total
    found = [(str(each.message).split()[0], getline(each.filename, each.lineno)) for each in issued]
    assert sorted((name, line.split()[0]) for name, line in found) == [
        ("`largest", "largest"),
        ("`total", "total"),
    ]


def test_errors_name_pythons_lines_and_buffers():
    with KernelBuilder("k", x=MemRefType(i64, [1]), i=i64) as k:
        staged = k.shared(i64, 4)
        staged[k.args[1]] = 1
    assert "%staged = nv.alloc" in str(k.module())
    with KernelBuilder("max") as k:  # a bad name
        pass
    with pytest.raises(CompileError, match=r"test_builder\.py:\d+.*named 'max'.*\n.*# a bad name"):
        load(k.module(), "cpu")

    def build():
        with KernelBuilder("k") as k, k.loop(0, 4, bind="TIDx"), k.loop(0, 4, bind="TIDx"):
            k.barrier()

    with pytest.raises(OpError, match=rf"test_builder\.py:{build.__code__.co_firstlineno + 1}\."):
        build()


def test_likely_slips_work_or_say_what_to_write():
    with KernelBuilder("k", x=MemRefType(f32, [4]), i=IndexType()) as k:
        x, i = k.args
        lanes = x.load(0, 4)
        made = ExpOp(lanes), StoreOp(lanes, x, [i]), ShuffleOp("xor", lanes, i, mask=None)
        with pytest.raises(TypeError, match="not 1; `constant` makes one"):
            StoreOp(lanes, x, [1])
    assert [list(op.operands) for op in made] == [
        [term.value for term in terms] for terms in ([lanes], [lanes, x, i], [lanes, i])
    ]
    with pytest.raises(TypeError, match=r"not a KernelBuilder; pass its module\(\)"):
        load(k, "cpu")
    first = ModuleOp([k.op])
    with pytest.raises(ValueError, match=r"pass its clone\(\), or call a KernelBuilder's module"):
        ModuleOp([k.op])
    assert str(k.module()) == str(first)
