"""Changes to the IR that several passes make."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    IntegerAttr,
    MemRefType,
    StringAttr,
    UnitAttr,
    i64,
)
from xdsl.ir import (
    Attribute,
    Block,
    BlockArgument,
    Operation,
    OpResult,
    Region,
    SSAValue,
    SSAValues,
)

from .. import dialect as nv
from ..analysis.indices.index_analysis import IndexAnalysis
from ..analysis.indices.polynomials import Polynomial
from ..analysis.liveness import live_in, slots_of
from ..dialect import marks
from ..dialect.builder.op_builder import OpBuilder
from ..dialect.ops.control.structured import yielded
from ..dialect.traversal import block_of, body_of, is_terminator, ops_within


def replace(op: Operation, values: Sequence[SSAValue]) -> None:
    for result, value in zip(op.results, values, strict=True):
        value.name_hint = value.name_hint or result.name_hint
        result.replace_all_uses_with(value)
    block_of(op).erase_op(op)


def dissolve(region: Region, before: Operation) -> Sequence[SSAValue]:
    """Moves a region's ops out, and gives what it yields."""
    builder = OpBuilder.before(before)
    for op in body_of(region.block) if region.first_block else ():
        builder.move(op)
    return tuple(yielded(region))


def add_result(op: Operation, type: Attribute) -> SSAValue:
    op.results = SSAValues((*op.results, OpResult(type, op, len(op.results))))
    return op.results[-1]


def add_argument(block: Block, type: Attribute, name: str | None = None) -> SSAValue:
    argument = block.insert_arg(type, len(block.args))
    argument.name_hint = name
    return argument


def add_computed(kernel: nv.KernelOp, type: Attribute, name: str, formula: str) -> SSAValue:
    """A new last argument, which the launcher passes."""
    add_argument(kernel.body.block, type, name)
    kernel.mark(kernel.args[-1], marks.COMPUTED, StringAttr(formula))
    return kernel.args[-1]


def add_workspace(kernel: nv.KernelOp, element: Attribute, name: str, length: str) -> SSAValue:
    buffer = add_computed(kernel, MemRefType(element, [DYNAMIC_INDEX]), name, length)
    kernel.mark(kernel.args[-1], marks.RESTRICT, UnitAttr())
    return buffer


def guard(ops: Sequence[Operation], condition: SSAValue, kind: nv.Predicate) -> nv.IfOp:
    """Puts neighbouring ops under a condition. Where it fails, their results are undefined."""
    builder, members, then = OpBuilder.before(ops[0]), set(ops), Block()
    block = block_of(ops[0])
    escaping = {
        result: uses
        for op in ops
        for result in op.results
        if (
            uses := [
                u
                for u in result.uses
                if block.find_ancestor_op_in_block(u.operation) not in members
            ]
        )
    }
    branch = builder.insert(nv.IfOp(condition, Region(then), [] if escaping else None, kind))
    for op in ops:
        builder.inside(then).move(op)
    if escaping:
        builder.inside(then).yield_(list(escaping))
        otherwise = builder.inside(branch.else_region.block)
        otherwise.yield_([otherwise.undefined(value.type) for value in escaping])
    for value, uses in escaping.items():
        result = add_result(branch, value.type)
        result.name_hint = value.name_hint
        for use in uses:
            use.operation.operands[use.index] = result
    return branch


def unbind(loop: nv.ForOp, remark: str | None = None) -> None:
    """Makes it a serial loop."""
    loop.parallel = loop.privatized = loop.cyclic = loop.vectorized = loop.any_shape = None
    if remark:
        loop.remark = StringAttr(remark)


def keep_apart(kernel: nv.KernelOp, pairs: Iterable[tuple[BlockArgument, BlockArgument]]) -> None:
    """Has a launch refused if the arrays of a pair overlap. One may be paired with itself."""
    for argument, other in sorted(pairs, key=lambda pair: pair[0].index):
        positions = {*marks.numbers_in(kernel.marks_of(argument).get(marks.APART)), other.index}
        kernel.mark(
            argument, marks.APART, ArrayAttr(IntegerAttr(n, i64) for n in sorted(positions))
        )


def materialize(
    polynomial: Polynomial,
    indices: IndexAnalysis,
    builder: OpBuilder,
    copies: Mapping[SSAValue, SSAValue] = {},
) -> SSAValue:
    """Its atoms, or their `copies`, must be in scope."""
    total: SSAValue | None = None
    for monomial, factor in sorted(polynomial.terms, key=lambda t: (t[1] < 0, not t[0])):
        size = factor if total is None else abs(factor)
        factors = [copies.get(indices.atoms[atom], indices.atoms[atom]) for atom in monomial]
        factors += [builder.constant(size)] if size != 1 or not factors else []
        term = reduce(lambda a, b: builder.apply(nv.MulOp, a, b), factors)
        op = nv.AddOp if factor > 0 else nv.SubOp
        total = term if total is None else builder.apply(op, total, term)
    return total or builder.constant(0)


def remove_dead_code(kernel: nv.KernelOp) -> None:
    live, ops = live_in(kernel), list(ops_within(kernel))
    unused: list[SSAValue] = []
    for slots in (slots for op in ops if op in live for slots in slots_of(op)):
        kept = [n for n, value in enumerate(slots.receivers[0]) if value in live]
        if len(kept) < len(slots.receivers[0]):
            unused += (value for each in slots.receivers for value in each if value not in live)
            for op, first in slots.senders:
                op.operands = [*op.operands[:first], *(op.operands[first + n] for n in kept)]
    for op in reversed(ops):
        is_dead = not op.operands and isinstance(op, nv.YieldOp)
        is_dead |= op not in live and not is_terminator(op)
        if is_dead and op.parent_op() in live:
            block_of(op).erase_op(op)
    for value in unused:
        if isinstance(value, BlockArgument):
            value.block.erase_arg(value)
    for op in dict.fromkeys(value.op for value in unused if isinstance(value, OpResult)):
        _keep_results(op, [result for result in op.results if result in live])


def _keep_results(op: Operation, results: list[OpResult]) -> None:
    op.results = SSAValues(())
    for old in results:
        new = add_result(op, old.type)
        new.name_hint = old.name_hint
        old.replace_all_uses_with(new)


def normalize_loop(loop: nv.ForOp) -> None:
    """Makes it count from 0 in steps of 1."""
    builder, (lower, upper, step, *initial) = OpBuilder.before(loop), loop.operands
    count = builder.apply(nv.CeilDivOp, builder.apply(nv.SubOp, upper, lower), step, "iterations")
    loop.operands = [builder.constant(0), count, builder.constant(1), *initial]
    uses, inner = list(loop.counter.uses), builder.at(loop.body.block, loop.body.block.first_op)
    counter = inner.apply(nv.AddOp, lower, inner.apply(nv.MulOp, loop.counter, step))
    counter.name_hint = loop.counter.name_hint
    for use in uses:
        use.operation.operands[use.index] = counter
