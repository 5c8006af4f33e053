"""Ops from outside the package get barriers and predicates from the effects that they declare."""

import numpy as np
import pytest
from xdsl.dialects.builtin import MemRefType, ModuleOp, i32
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, traits_def, var_operand_def
from xdsl.traits import MemoryWriteEffect, Pure

from xdsl_nv.dialect import Awaits, Fills, OpError, Reads, Writes
from xdsl_nv.dialect.builder import KernelBuilder
from xdsl_nv.lowering import lowers
from xdsl_nv.runtime import KernelFault, load


def define_ops(queue):
    @irdl_op_definition
    class FetchOp(IRDLOperation):
        name = "mine.fetch"
        source, target, index = operand_def(), operand_def(), operand_def()
        traits = traits_def(Reads("source", queue), Writes("target", queue))

    @irdl_op_definition
    class WaitOp(IRDLOperation):
        name = "mine.wait"
        traits = traits_def(Awaits("fetches"))

    @lowers(FetchOp)
    def fetch(op, out):
        target = f"&{out.element(op, op.target, [op.index], 'Write')}"
        source = f"&{out.element(op, op.source, [op.index], 'Read')}"
        text = "cp.async.ca.shared.global [%0], [%1], 4;"
        address = f"(unsigned)__cvta_generic_to_shared({target})"
        out.line(f'asm volatile("{text}" :: "r"({address}), "l"({source}) : "memory");')

    @lowers(WaitOp)
    def wait(op, out):
        out.line('asm volatile("cp.async.wait_all;" ::: "memory");')

    return FetchOp, WaitOp


def mirrored(queue):
    """A barrier for other data stands between the copy and its wait, and so cannot serve it."""
    FetchOp, WaitOp = define_ops(queue)
    row = MemRefType(i32, [64])
    with KernelBuilder("k", restrict=["x", "y"], x=row, y=row) as k:
        (x, y), tile, other = k.args, k.shared(i32, 64), k.shared(i32, 64)
        with k.loop(0, 3):
            with k.loop(0, 64, bind="TIDx") as i:
                FetchOp(operands=[x.value, tile.value, i.value])
                other[i] = i
            with k.loop(0, 64, bind="TIDx") as i:
                y[i] += other[63 - i]
            WaitOp()
            with k.loop(0, 64, bind="TIDx") as i:
                y[i] += tile[63 - i]
    x = np.arange(0, 6400, 100, dtype="i4")
    load(ModuleOp([k.op]), "ptx")["k"](x, y := np.zeros(64, "i4"), block=64)
    return y, 3 * (x + np.arange(64))[::-1]


def test_an_asynchronous_op_gets_a_barrier_after_its_wait():
    found, expected = mirrored("fetches")
    assert (found == expected).all()


def test_declared_as_synchronous_it_does_not():
    with pytest.raises(KernelFault, match="copy in flight"):
        mirrored(None)


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ([Reads("buffr")], "Reads names 'buffr', which is not one of its operands; it has buffer"),
        ([Writes("indices")], "needs 'indices' to be an operand_def"),
        ([Fills("buffer", indices="buffer")], "needs 'buffer' to be a var_operand_def"),
        ([Reads("buffer", "fetches"), Writes("buffer")], "must all name the same queue"),
        ([Reads("buffer"), MemoryWriteEffect()], "has xDSL's MemoryWriteEffect beside"),
        ([Writes("buffer"), Pure()], "has xDSL's Pure beside"),
    ],
)
def test_a_declaration_that_analyses_would_misread_is_refused(declared, message):
    @irdl_op_definition
    class MineOp(IRDLOperation):
        name = "mine.op"
        buffer, indices = operand_def(), var_operand_def()
        traits = traits_def(*declared)

    with pytest.raises(OpError, match=message), KernelBuilder("k", x=MemRefType(i32, [1])) as k:
        MineOp(operands=[k.args[0].value, []])
