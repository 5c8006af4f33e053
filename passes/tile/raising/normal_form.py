"""Takes the program's own tiling out of its bound loops, so that a schedule can choose another.

    nv.for BIDx %begin = 0 to %n step 4096 {           nv.for TIDx %i = 0 to %n {
      nv.for TIDx %i = %begin to min(%begin + 4096, %n)   =>

    nv.for %i = 0 to %a * %b { %i / %b, %i % %b }      =>  nv.for %x = 0 to %a { nv.for %y = 0 to %b

Afterwards every loop counts from 0 in steps of 1. Bindings then only say that a loop is parallel,
and an axis may be bound twice, so the result is for the raising pass alone.
"""

from itertools import takewhile
from typing import TypeAlias

from xdsl.ir import Operation, SSAValue

from .... import dialect as nv
from ....analysis.aliasing import overlaps_itself
from ....analysis.call_graph import CallGraph
from ....analysis.effects import is_speculatable
from ....analysis.indices.index_analysis import IndexAnalysis
from ....analysis.indices.ranges import Ranges
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.numerics.dtypes import INDEX, UI32, UI64, dtype_of
from ....dialect.ops.constant import constant_integer
from ....dialect.ops.control.structured import loops_in, yielded
from ....dialect.ops.effects import is_pure
from ....dialect.traversal import block_of, blocks_of, body_of, is_inside, ops_within
from ....dialect.types.attributes import THREAD_AXES
from ...rewriting import normalize_loop, remove_dead_code, replace
from ...simplify import simplify

Access: TypeAlias = nv.LoadOp | nv.StoreOp
_Leading: TypeAlias = dict[nv.ForOp, tuple[SSAValue, SSAValue]]
"""For a loop that counts several axes as one, the index and the length of the outermost."""
_MOST_INLINED, _WIDEST_WINDOW = 1000, 7


def normalize(kernel: nv.KernelOp, index_bits: int, graph: CallGraph) -> None:
    _inline(kernel, graph)
    _select_in_combiners(kernel)
    _tidy(kernel, index_bits)
    for loop in reversed(loops_in(kernel)):
        _unroll_window(loop)
    for loop in loops_in(kernel):
        _merge_strips(loop)
    for loop in loops_in(kernel):
        if (constant_integer(loop.lower), constant_integer(loop.step)) != (0, 1):
            normalize_loop(loop)
        while loop is not None:
            loop = _unflatten(loop)
    leading: _Leading = {}
    for loop in reversed(loops_in(kernel)):
        if _flatten(loop, leading):
            _hoist(kernel)
    _tidy(kernel, index_bits)
    # A store need not move along a loop of one iteration, so no value may.
    for loop in (loop for loop in loops_in(kernel) if constant_integer(loop.upper) == 1):
        loop.counter.replace_all_uses_with(loop.lower)
    _enclose_whole_reductions(kernel)


def _inline(kernel: nv.KernelOp, graph: CallGraph) -> None:
    """A call that is left keeps the kernel from being raised."""
    while len(ops := list(ops_within(kernel))) < _MOST_INLINED:
        call, callee = next(((op, f) for op in ops if (f := graph.callee(op))), (None, None))
        if call is None or callee is None or len(callee.regions[0].blocks) != 1:
            return
        if callee in graph.reachable_from(graph.callees_of(callee)):
            return
        replace(call, OpBuilder.before(call).inline(callee.regions[0], call.operands))


def _select_in_combiners(kernel: nv.KernelOp) -> None:
    """A combiner of tiles has no branches, which is what Python's `or` and `if` give."""
    for combiner in [op for op in ops_within(kernel) if isinstance(op, nv.CombineOp)]:
        for branch in [op for op in ops_within(combiner) if isinstance(op, nv.IfOp)][::-1]:
            ops = (op for block in blocks_of(branch) for op in body_of(block))
            if branch.results and all(map(is_speculatable, ops)):
                here = OpBuilder.before(branch)
                chosen, others = (here.inline(region, ()) for region in branch.regions)
                replace(branch, here.select(branch.condition, chosen, others))


def _unroll_window(loop: nv.ForOp) -> None:
    """A short serial loop, as over a stencil's neighbours, is part of one element's work."""
    lower, upper, step = map(constant_integer, loop.operands[:3])
    is_serial = loop.binding in (nv.ParallelType.Serial, nv.ParallelType.Unroll)
    if lower is None or upper is None or not step or step < 1 or not is_serial or loops_in(loop):
        return
    if upper - lower > _WIDEST_WINDOW * step:
        return
    counters = range(lower, upper, step)
    if len(counters) * len([*ops_within(loop)]) <= _MOST_INLINED:
        here, carried = OpBuilder.before(loop), list[SSAValue](loop.initial)
        for counter in counters:
            carried = here.inline(loop.body, [here.constant(counter), *carried])
        replace(loop, carried)


def _tidy(kernel: nv.KernelOp, index_bits: int) -> None:
    _hoist(kernel)
    simplify(kernel, index_bits)
    ranges = Ranges(index_bits)
    for loop in loops_in(kernel):
        _bypass_unchanged(loop)
    for op in [op for op in ops_within(kernel) if isinstance(op, nv.CastOp)]:
        _divide_indices(op, ranges)
    remove_dead_code(kernel)


def _bypass_unchanged(loop: nv.ForOp) -> None:
    """A carried value that nothing changes, as once a branch is folded, is no reduction."""
    for n, (argument, passed) in enumerate(
        zip(loop.body.block.args[1:], yielded(loop.body), strict=True)
    ):
        if argument is passed:
            loop.results[n].replace_all_uses_with(loop.initial[n])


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
    if not _passes_carried(outer, inner):
        return False
    for op in ops_within(outer):
        if isinstance(op, nv.ForOp) and op.is_ancestor(inner):
            if op is not inner and (op.results or op.binding not in THREAD_AXES):
                return False
        elif not (inner.is_ancestor(op) or is_speculatable(op) or isinstance(op, nv.YieldOp)):
            return False
    return True


def _passes_carried(outer: nv.ForOp, inner: nv.ForOp) -> bool:
    carried = outer.body.block.args[1:]
    passes = [*inner.initial, *inner.results] == [*carried, *yielded(outer.body)]
    return passes and all(value.has_one_use() for value in (*carried, *inner.results))


def _unflatten(loop: nv.ForOp) -> nv.ForOp | None:
    """Gives the new outer loop. Being divided by `size`, the counter has no other use."""
    parts = {op: divisor_of(op, loop.counter) for op in _users(loop.counter)}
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


def divisor_of(op: Operation, counter: SSAValue) -> SSAValue | int | None:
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


def _flatten(outer: nv.ForOp, leading: _Leading) -> bool:
    """Counts two loops that go through a row as one, as for a reduction over several axes."""
    loops = [op for op in outer.body.ops if isinstance(op, nv.ForOp)]
    if len(loops) != 1 or not _is_within_a_row(outer) or not _only_leads_to(outer, loops[0]):
        return False
    (inner,) = loops
    if inner.binding not in THREAD_AXES or is_inside(inner.upper, outer) or loops_in(inner):
        return False
    if outer.binding not in THREAD_AXES and (outer.parallel or not _is_independent(outer)):
        return False
    here, size = OpBuilder.before(outer), inner.upper
    is_natural = IndexAnalysis().ranges.of(outer.upper).low >= 0
    count = outer.upper if is_natural else here.apply(nv.MaxOp, outer.upper, 0)
    inner.operands = [outer.lower, here.apply(nv.MulOp, count, size), outer.step, *outer.initial]
    # Dividing axis by axis shows that a vector's lanes differ only along the last.
    index, length = leading.get(inner, (inner.counter, size))
    first = index.owner.next_op if isinstance(index.owner, Operation) else inner.body.block.first_op
    uses, inside = list(index.uses), here.at(inner.body.block, first)
    quotient, rest = (inside.apply(op, index, length) for op in (nv.DivOp, nv.ModOp))
    outer.counter.replace_all_uses_with(quotient)
    leading[inner] = quotient, count
    for use in uses:
        use.operation.operands[use.index] = rest
    for op in list(takewhile(lambda op: op is not inner, outer.body.ops)):
        inside.move(op)
    replace(outer, here.move(inner).results)
    return True


def _is_within_a_row(loop: nv.ForOp) -> bool:
    """Whether it reduces, or follows a reduction that it may need."""
    op: Operation | None = loop
    while op is not None and not isinstance(op, nv.SegmenterSetOp | nv.KernelOp):
        if isinstance(op, nv.ForOp) and op.results:
            return True
        op = op.prev_op or op.parent_op()
    return False


def _only_leads_to(outer: nv.ForOp, inner: nv.ForOp) -> bool:
    """Whether the ops before the inner loop may be repeated in it, and none follow it."""
    *before, last = body_of(outer.body.block)
    written = {op.buffer for op in ops_within(inner) if isinstance(op, nv.StoreOp)}
    are_free = all(
        op.buffer not in written if isinstance(op, nv.LoadOp) else is_pure(type(op))
        for op in before
    )
    return last is inner and are_free and _passes_carried(outer, inner)


def _is_independent(loop: nv.ForOp) -> bool:
    """Whether each iteration of a serial loop keeps to elements of its own in what it writes."""
    indices, accesses = IndexAnalysis(), [op for op in ops_within(loop) if isinstance(op, Access)]
    counter = indices.of(loop.counter)
    for store in (op for op in accesses if isinstance(op, nv.StoreOp)):
        at = [*map(indices.of, store.subscripts)]
        others = (op.subscripts for op in accesses if op.buffer is store.buffer)
        if overlaps_itself(store.memref) is not False or any(
            [*map(indices.of, o)] != at for o in others
        ):
            return False
        if not any(indices.is_invariant(index - counter, loop) for index in at):
            return False
    return True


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
