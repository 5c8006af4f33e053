"""Fuses reductions down a matrix's columns into a nest that keeps its rows, to read it once.

LayerNorm's gradients are the usual case. Each block takes every so many rows, and accumulates its
columns in registers as it goes. A second launch reduces the blocks' partial results.
"""

from xdsl.ir import Operation, SSAValue

from .... import dialect as nv
from ....analysis.effects import is_speculatable
from ....dialect.arch import WARP_SIZE
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.ops.constant import constant_integer
from ....dialect.traversal import block_of
from .emission import Launch, for_phase
from .masked import MaskedRaiser
from .nests import Nest
from .phases import phases_of
from .plans import MULTIPROCESSORS, Kind, Plan, kind_of
from .reducers import Partial, Reducer, accumulate
from .splits import split_of
from .values import Side

_PER_THREAD, _RESIDENT_WARPS, _MOST_ACCUMULATORS = 16, 16, 3
"""With accumulators beside its elements, a thread has about 128 registers."""


def warps_for_siblings(plan: Plan) -> int:
    height, width = (1, *plan.sides.values())[-2:]
    return max(height * width // (WARP_SIZE * _PER_THREAD), 1)


def are_siblings(rows: Nest, plan: Plan, columns: Nest) -> bool:
    """Whether the second nest only reduces the same matrix, and is independent of the first."""
    keeps_rows = plan.kind is Kind.ROWS and plan.is_resident and plan.phases is None
    if not keeps_rows or warps_for_siblings(plan) > _RESIDENT_WARPS:
        return False
    if kind_of(columns) is not Kind.COLUMNS or len(rows.outer) > 1 or len(columns.outer) > 1:
        return False
    phases, (down, *others) = phases_of(columns, False), columns.inner
    lengths = zip(rows.axes, columns.axes[::-1], strict=True)
    one, other = ({op.buffer for op in nest.accesses} for nest in (rows, columns))
    large = ({op.buffer for op in nest.large_accesses} for nest in (rows, columns))
    return (
        not others
        and len(down.results) <= _MOST_ACCUMULATORS
        and phases is not None
        and all(_are_equal(a.upper, b.upper) for a, b in lengths)
        and not (rows.written & other or columns.written & one)
        and bool(set[SSAValue].intersection(*large))
        and all(
            is_speculatable(op) or isinstance(op, nv.SegmenterSetOp)
            for op in _between(rows, columns)
        )
        and not any(isinstance(op, nv.AssertOp | nv.CombineOp) for op in columns.ops)
        and not any(isinstance(op, nv.StoreOp) and down.is_ancestor(op) for op in columns.ops)
    )


def _are_equal(a: SSAValue, b: SSAValue) -> bool:
    return a is b or (constant_integer(a) or a) == constant_integer(b)


def _between(first: Nest, second: Nest) -> list[Operation]:
    ops = list(block_of(first.outer[0]).ops)
    return ops[ops.index(first.outer[0]) + 1 : ops.index(second.outer[0])]


def emit_siblings(rows: Nest, plan: Plan, columns: Nest, last: Plan, kernel: nv.KernelOp) -> None:
    """`last` is the second nest's own plan, which its second launch follows."""
    here, (across, down) = OpBuilder.before(rows.outer[0]), columns.axes
    for op in _between(rows, columns):
        if isinstance(op, nv.SegmenterSetOp):
            block_of(op).erase_op(op)
        else:
            here.move(op)
    height, width = (1, *plan.sides.values())[-2:]
    tiles = here.apply(nv.CeilDivOp, down.upper, height)
    blocks = MULTIPROCESSORS * max(_RESIDENT_WARPS // plan.warps, 1)
    parts = here.apply(nv.MinOp, tiles, blocks, "parts")
    split, zero = split_of(columns, last, kernel, parts), here.constant(0)
    outer = here.insert(nv.ForOp(zero, parts, here.constant(1), (), None, "BIDx"))
    raiser = MaskedRaiser(columns, [across, down] if height > 1 else [across])
    raiser.here = here = here.inside(outer.body.block)

    def sides_at(top: SSAValue) -> tuple[Side, ...]:
        return (Side(down, top, height), Side(across, zero, width))[height == 1 :]

    def tile(top: SSAValue) -> list[Partial]:
        raiser.given |= {down.counter: top} if height == 1 else {}
        sides = sides_at(top)
        shares: list[Partial] = []
        Launch(rows, plan, None, rows.inner, [], is_last=True).emit_row(raiser.here, top)
        for reducer in reducers:
            tests = raiser.in_range(sides[0], sides) if height > 1 else []
            counts = raiser.all([*tests, *raiser.taken(reducer.step.op, sides)])
            shares.append(reducer.of([raiser.whole(reducer.step.shares[0], *sides)], counts))
        return shares

    sides = sides_at(zero)
    reducers = [
        Reducer(step, raiser, [raiser.raised(value, sides) for value in step.initial])
        for step in columns.steps[down]
    ]
    first, step = (here.apply(nv.MulOp, value, height) for value in (outer.counter, parts))
    shape = tuple(side.length for side in sides)
    totals = accumulate(raiser, reducers, (first, down.upper, step), shape, tile)
    row = here.apply(nv.MulOp, outer.counter, across.upper)
    index = raiser.apply(nv.AddOp, row, raiser.raised(across.counter, sides))
    mask = raiser.all(raiser.in_range(sides[-1], sides))
    for reducer, total in zip(reducers, totals, strict=True):
        (value,) = reducer.reduce(total, 0) if height > 1 else total
        raiser.write(value, split.buffers[reducer.step.op][0], [index], mask, reducer.step.op)
    block_of(outer).erase_op(rows.outer[0])
    OpBuilder.before(across).insert(nv.SegmenterSetOp())
    Launch(columns, for_phase(last, []), split, [], [down], is_last=True).emit()
    block_of(across).erase_op(across)
