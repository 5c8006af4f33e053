"""Takes the program's own tiling out of its bound loops, so that a schedule can choose another.

    nv.for BIDx %begin = 0 to %n step 4096 {           nv.for TIDx %i = 0 to %n {
      nv.for TIDx %i = %begin to min(%begin + 4096, %n)   =>

    nv.for %i = 0 to %a * %b { %i / %b, %i % %b }      =>  nv.for %x = 0 to %a { nv.for %y = 0 to %b

Afterwards every loop counts from 0 in steps of 1. Bindings then only say that a loop is parallel,
and an axis may be bound twice, so the result is for the raising pass alone.
"""

from xdsl.ir import Operation, SSAValue

from .... import dialect as nv
from ....analysis.effects import is_speculatable
from ....analysis.indices.index_analysis import IndexAnalysis
from ....analysis.indices.ranges import Ranges
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.numerics.dtypes import INDEX, UI32, UI64, dtype_of
from ....dialect.ops.constant import constant_integer
from ....dialect.ops.control.structured import loops_in, yielded
from ....dialect.traversal import block_of, body_of, is_inside, ops_within
from ....dialect.types.attributes import THREAD_AXES
from ...rewriting import remove_dead_code, replace
from ...simplify import simplify


def normalize(kernel: nv.KernelOp, index_bits: int) -> None:
    _tidy(kernel, index_bits)
    for loop in loops_in(kernel):
        _merge_strips(loop)
    for loop in loops_in(kernel):
        _count_from_zero(loop)
        while loop is not None:
            loop = _unflatten(loop)
    _tidy(kernel, index_bits)
    # A store need not move along a loop of one iteration, so no value may.
    for loop in (loop for loop in loops_in(kernel) if constant_integer(loop.upper) == 1):
        loop.counter.replace_all_uses_with(loop.lower)
    _enclose_whole_reductions(kernel)


def _tidy(kernel: nv.KernelOp, index_bits: int) -> None:
    _hoist(kernel)
    simplify(kernel, index_bits)
    ranges = Ranges(index_bits)
    for op in [op for op in ops_within(kernel) if isinstance(op, nv.CastOp)]:
        _divide_indices(op, ranges)
    remove_dead_code(kernel)


def _divide_indices(op: nv.CastOp, ranges: Ranges) -> None:
    """Undoes unsigned division, which analyses do not see through, and which depends on ranges."""
    division, dtype = op.input.owner, dtype_of(op.input.type)
    is_unsigned = isinstance(division, nv.DivOp | nv.ModOp) and dtype in (UI32, UI64)
    if (
        not (is_unsigned and dtype and isinstance(division, nv.BinaryOp))
        or op.result.type != INDEX.type
    ):
        return
    here, operands = OpBuilder.before(op), list[SSAValue]()
    for value in division.operands:
        source = value.owner.input if isinstance(value.owner, nv.CastOp) else value
        if 0 < (number := constant_integer(value) or 0) < 2**31:
            operands.append(here.constant(number))
        elif source.type == INDEX.type and ranges.of(source).is_within(0, 2 ** dtype.width() - 1):
            operands.append(source)
    if len(operands) == 2:
        replace(op, [here.apply(type(division), operands[0], operands[1])])


def _hoist(kernel: nv.KernelOp) -> None:
    """Bounds must be known outside a nest. A reduction's step has a carried operand, and stays."""
    for outer in body_of(kernel.body.block):
        for op in list(ops_within(outer)):
            if is_speculatable(op) and not any(is_inside(v, outer) for v in op.operands):
                OpBuilder.before(outer).move(op)


def _users(value: SSAValue) -> set[Operation]:
    return {use.operation for use in value.uses}


def _merge_strips(outer: nv.ForOp) -> None:
    strips = [op for op in _users(outer.counter) if isinstance(op, nv.ForOp)]
    if len(strips) != 1 or not {outer.binding, (inner := strips[0]).binding} <= {*THREAD_AXES}:
        return
    if inner.lower is not outer.counter or constant_integer(inner.step) != 1:
        return
    if (ends := _strip_ends(outer, inner)) is None or not _only_holds(outer, inner, ends):
        return
    inner.operands = [outer.lower, outer.upper, inner.step, *outer.initial]
    if outer.any_order is None:
        inner.any_order = None
    results, builder = tuple(yielded(outer.body)), OpBuilder.before(outer)
    for op in body_of(outer.body.block):
        if op not in ends:
            builder.move(op)
    replace(outer, results)


def _strip_ends(outer: nv.ForOp, inner: nv.ForOp) -> list[Operation] | None:
    """The ops that compute where a strip ends, if the strips cover the outer range exactly."""
    indices, end = IndexAnalysis(), inner.upper.owner
    past = indices.of(outer.counter) + indices.of(outer.step)
    if isinstance(end, nv.MinOp):
        for sum, limit in (end.operands, end.operands[::-1]):
            is_strip = indices.of(sum) == past and indices.of(limit) == indices.of(outer.upper)
            if is_strip and isinstance(sum.owner, nv.AddOp):
                return [sum.owner, end]
    span, step = indices.span(outer).constant, constant_integer(outer.step)
    divides = span is not None and step and span % step == 0
    is_sum = isinstance(end, nv.AddOp) and indices.of(inner.upper) == past
    return [end] if divides and is_sum and isinstance(end, Operation) else None


def _only_holds(outer: nv.ForOp, inner: nv.ForOp, ends: list[Operation]) -> bool:
    """Whether all else in the outer loop only leads to the inner one, and ignores the strips."""
    values = (outer.counter, *(op.results[0] for op in ends))
    uses = (use for value in values for use in value.uses if use.operation not in ends)
    if any(use.operation is not inner or use.index > 1 for use in uses):
        return False
    if any(op.parent_op() is not outer for op in ends):
        return False
    if outer.results or inner.results:
        carried = outer.body.block.args[1:]
        passes = [*inner.initial, *inner.results] == [*carried, *yielded(outer.body)]
        if not (passes and all(value.has_one_use() for value in (*carried, *inner.results))):
            return False
    for op in ops_within(outer):
        if isinstance(op, nv.ForOp) and op.is_ancestor(inner):
            if op is not inner and (op.results or op.binding not in THREAD_AXES):
                return False
        elif not (inner.is_ancestor(op) or is_speculatable(op) or isinstance(op, nv.YieldOp)):
            return False
    return True


def _count_from_zero(loop: nv.ForOp) -> None:
    lower, upper, step, *initial = loop.operands
    if (constant_integer(lower), constant_integer(step)) == (0, 1):
        return
    builder, uses = OpBuilder.before(loop), list(loop.counter.uses)
    count = builder.apply(nv.CeilDivOp, builder.apply(nv.SubOp, upper, lower), step)
    loop.operands = [builder.constant(0), count, builder.constant(1), *initial]
    inner = builder.at(loop.body.block, loop.body.block.first_op)
    counter = inner.apply(nv.AddOp, lower, inner.apply(nv.MulOp, loop.counter, step))
    for use in uses:
        use.operation.operands[use.index] = counter


def _unflatten(loop: nv.ForOp) -> nv.ForOp | None:
    """Gives the new outer loop. Being divided by `size`, the counter has no other use."""
    parts = {op: _divisor(op, loop.counter) for op in _users(loop.counter)}
    sizes = {value if isinstance(value, int) else id(value) for value in parts.values()}
    if loop.results or len(sizes) != 1 or (size := next(iter(parts.values()))) is None:
        return None
    builder, product, count = OpBuilder.before(loop), loop.upper.owner, constant_integer(loop.upper)
    if isinstance(size, int) and count is not None and count % size == 0:
        rest, size = builder.constant(count // size), builder.constant(size)
    elif isinstance(product, nv.MulOp) and size in (product.rhs, constant_integer(product.rhs)):
        rest, size = product.operands
    else:
        return None
    # Negative factors would differ, but a nest is raised only if each loop has iterations.
    outer = builder.insert(nv.ForOp(loop.lower, rest, loop.step, (), None, loop.binding))
    builder.inside(outer.body.block).move(loop)
    loop.operands[1] = size
    for op in parts:
        is_quotient = isinstance(op, nv.DivOp | nv.RShiftOp)
        replace(op, [outer.counter if is_quotient else loop.counter])
    return outer


def _divisor(op: Operation, counter: SSAValue) -> SSAValue | int | None:
    """By which the op takes the counter's quotient or remainder."""
    if not isinstance(op, nv.BinaryOp) or op.lhs is not counter or op.rhs is counter:
        return None
    number = constant_integer(op.rhs)
    if isinstance(op, nv.DivOp | nv.ModOp):
        return op.rhs if number is None else number if number > 0 else None
    if isinstance(op, nv.RShiftOp) and number is not None and 0 < number < 31:
        return 1 << number
    is_mask = isinstance(op, nv.BitwiseAndOp) and number and number > 0 and not number & number + 1
    return (number or 0) + 1 if is_mask else None


def _enclose_whole_reductions(kernel: nv.KernelOp) -> None:
    """A reduction of everything is that of one row: it and what follows go into a loop of one."""
    row: nv.ForOp | None = None
    for op in body_of(kernel.body.block):
        if isinstance(op, nv.SegmenterSetOp):
            row = None
        elif row is not None:
            if is_speculatable(op) and not any(is_inside(v, row) for v in op.operands):
                OpBuilder.before(row).move(op)
            else:
                OpBuilder(row.body.block, None, op).move(op)
        elif isinstance(op, nv.ForOp) and op.results:
            builder = OpBuilder(block_of(op), op, op)
            zero, one = builder.constant(0), builder.constant(1)
            row = builder.insert(nv.ForOp(zero, one, one, (), None, "BIDx"))
            builder.inside(row.body.block).move(op)
