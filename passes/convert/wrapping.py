"""Makes upstream's `index` arithmetic wrap, since overflow of nv's `index` is undefined.

The rules make plain nv ops, which the index analysis and the vectoriser understand. Once the whole
function stands, and loop bounds are known, each op that may overflow is repeated in the signed
integer of the same width. Addresses keep the plain op, as an inbounds pointer offset does in LLVM:

    %h = nv.mul %i, %m : index     // stays, for the load
    %v = nv.load %x[%h]
    %r = nv.mod %h, %d : index     // takes (index)((i64)%i * (i64)%m) in place of %h
"""

from collections.abc import Collection, Sequence
from typing import cast

from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Operation, SSAValue, Use

from ... import dialect as nv
from ...analysis.indices.ranges import Ranges
from ...dialect.builder import Term
from ...dialect.builder.control import combine, make, terms_of
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.numerics.dtypes import INDEX
from ...dialect.ops.control.reductions import leaves_of, reductions_of
from ...dialect.ops.memory.access import AccessOp
from ...dialect.traversal import ops_within
from ..rewriting import replace

MAY_OVERFLOW = (nv.AddOp, nv.SubOp, nv.MulOp, nv.LShiftOp)


def wrap_index_arithmetic(function: Operation, ops: Collection[Operation], index_bits: int) -> None:
    """`ops` are those that must wrap. Plain ops that are left without a use are not erased."""
    if not ops:
        return
    integer = IntegerType(index_bits)
    pending = set(ops) - _wrap_reductions(function, ops, integer)
    ordered = list(ops_within(function))
    addresses = _address_arithmetic(ordered)
    pending -= addresses
    keeping_plain = pending | addresses
    ranges, wrapped = Ranges(index_bits), dict[SSAValue, Term]()
    # In program order, so that no range is computed from a value that has yet to be replaced.
    for op in (cast(nv.ScalarOp, op) for op in ordered if op in pending):
        if not any(value in wrapped for value in op.operands) and not ranges.may_overflow(op):
            continue
        with OpBuilder.before(op).active():
            operands = [wrapped[v] if v in wrapped else Term(v).to(integer) for v in op.operands]
            wrapped[op.result] = make(type(op), *operands)
            exact = wrapped[op.result].to(INDEX.type).value
        exact.name_hint = op.result.name_hint
        for use in list(op.result.uses):
            if not _feeds(use, keeping_plain):
                use.operation.operands[use.index] = exact


def _feeds(use: Use, arithmetic: Collection[Operation]) -> bool:
    """Whether it is a subscript, or an operand of one of these ops other than a shift amount."""
    op = use.operation
    if isinstance(op, AccessOp):
        return use.index >= len(op.operands) - len(op.subscripts)
    return op in arithmetic and not (isinstance(op, nv.LShiftOp) and use.index == 1)


def _address_arithmetic(ops: Sequence[Operation]) -> set[Operation]:
    """The sums and products that end up in subscripts only."""
    found: set[Operation] = set()
    for op in reversed(ops):
        if isinstance(op, MAY_OVERFLOW) and all(_feeds(use, found) for use in op.result.uses):
            found.add(op)
    return found


def _wrap_reductions(
    function: Operation, ops: Collection[Operation], integer: IntegerType
) -> set[Operation]:
    """Returns the ops that it dealt with. A parallel loop can carry casts only in nv.combine."""
    seen: set[Operation] = set()
    for loop in list(ops_within(function)):
        if isinstance(loop, nv.ForOp) and loop.binding.is_parallel:
            for reduction in reductions_of(loop, all_must_be=False):
                steps = [leaf.op for leaf in leaves_of(reduction.paths[0])]
                seen.update(steps)
                # With one nv.add among them, overflow is undefined already.
                if all(op in ops for op in steps):
                    for op in steps:
                        _replace_with_combine(cast(nv.ScalarOp, op), integer)
    return seen


def _replace_with_combine(op: nv.ScalarOp, integer: IntegerType) -> None:
    def body(sides: Sequence[Term]) -> list[Term]:
        return [make(type(op), *(side.to(integer) for side in sides)).to(INDEX.type)]

    a, b = terms_of(op.operands)
    with OpBuilder.before(op).active():
        (result,) = combine([a], [b], body)
    replace(op, [result.value])
