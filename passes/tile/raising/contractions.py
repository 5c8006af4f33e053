"""Raises a matmul that is written as bound loops, with its producers and epilogue, to tiles.

    nv.for BIDx %m, nv.for TIDx %n {            nv.for BIDy %top, nv.for BIDx %left {
      %sum = nv.for %k { f(m, k) * g(k, n) }  =>  %sums = nv.for %k { nv.dot F, G }
      nv.store h(%sum, m, n)                      nv.store H
    }                                           }

Each scalar op becomes the same op on a tile, along the counters that it depends on. A tile reaches
past the loops' ends, so products past K are zeroed and stores are masked, unless the arrays' own
edges already clip them. The loop over K must have `nv.any_order`: one that is written by hand
keeps its order, its rounding and its block.

Where K is split, each part's blocks store their sums, and a second launch adds those and runs the
epilogue.
"""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from math import gcd, inf, prod
from typing import NamedTuple

from xdsl.ir import Block, Operation, SSAValue

from .... import dialect as nv
from ....analysis.matmuls import THIN, is_worth_tiles
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.numerics.cast_rules import is_lossless
from ....dialect.numerics.dtypes import BF16, F16, F32, I8, I32, UI8, DType, lane_dtype
from ....dialect.ops.constant import constant_integer, constant_of
from ....dialect.ops.control.structured import loops_in, yielded
from ....dialect.ops.tiles.dot import accumulator_of
from ....dialect.traversal import (
    backward_slice,
    block_of,
    blocks_of,
    body_of,
    is_terminator,
    ops_within,
)
from ...rewriting import remove_dead_code
from ...rewriting import replace as replace_op
from .launches import add_alternative, add_second_launch
from .matmul_plans import MatmulPlan, MatmulShape, may_be_thin, plan_matmul
from .plain_nests import can_raise_all, has_uniform_seeds, is_plain_nest
from .values import Raiser, Side, count_of, divides

_LONGEST_BODY = 256
_ROOMY_EPILOGUE_BITS = 16
"""What it may load for each result, if its registers are to hold the largest tile's sums too."""
_ROOMY_EPILOGUE_OPS = 32
"""And how many ops it may then have, since some of their results are held too."""
_PARTS_AT_ONCE, _JOINED_AT_ONCE = 16, 2048
"""Of the partial sums that one tile of the second launch holds: for each result, and in all."""
_FACTORS = ((F16,), (BF16,), (I8, UI8))
"""f16 holds every fp8 value. Tensor cores would keep only about 14 bits of a sum of fp8."""


def raise_contraction(kernel: nv.KernelOp, tf32: bool = False) -> bool:
    """Only where the nest is all that the kernel does, since its block then becomes the tiles'."""
    if kernel.thread_limit or kernel.explicit_axes is not None or not (nest := _match(kernel)):
        return False
    tf32 = tf32 and nest.a.dtype is F32
    if (given := kernel.choices).tile and len(given.tile) != 3:
        kernel.fail(f"is a matmul, so its schedule's tile needs M, N and K, not {list(given.tile)}")
    shape = _shape(nest, kernel, tf32)
    is_open = not given.given and may_be_thin(shape)
    if is_open and (thin := add_alternative(kernel, nest.sides[0].upper, THIN)):
        _raise(thin, _matched(thin), shape._replace(m=THIN))
    _raise(kernel, nest, shape)
    return True


def _matched(copy: nv.KernelOp) -> "_Nest":
    nest = _match(copy)
    assert nest is not None
    return nest


def _raise(kernel: nv.KernelOp, nest: "_Nest", shape: MatmulShape) -> None:
    given, tf32 = kernel.choices, shape.tf32
    plan = plan_matmul(shape, given)
    kernel.schedule = nv.ScheduleAttr(replace(given, tile=plan.sides, split=plan.split))
    if plan.split == 1:
        _Raiser(nest, plan, tf32).multiply()
    else:
        *batch, m, n = (loop.upper for loop in nest.loops)
        second = add_second_launch(kernel, [*batch, plan.split, m, n], nest.total.type)
        copy = _matched(second)
        second.schedule = None
        _Raiser(nest, plan, tf32).multiply_part(kernel.args[-1])
        _Raiser(copy, plan, tf32).join_parts(second.args[-1])
        _erase(copy, second)
    _erase(nest, kernel)


def _erase(nest: "_Nest", kernel: nv.KernelOp) -> None:
    block_of(nest.loops[0]).erase_op(nest.loops[0])
    remove_dead_code(kernel)


class _Factor(NamedTuple):
    value: SSAValue
    """Before any casts that only widen it past `dtype`."""
    dtype: DType
    zero_point: SSAValue | None = None
    """What is subtracted from each of its integers, once they are widened."""


@dataclass(frozen=True)
class _Nest:
    loops: list[nv.ForOp]
    """At most one over a batch, and then those over M and N."""
    inner: nv.ForOp
    a: _Factor
    b: _Factor
    total: DType
    uses: dict[SSAValue, frozenset[SSAValue]]
    """Which of the counters of M, N and K each value depends on."""

    @property
    def sides(self) -> list[nv.ForOp]:
        return [*self.loops[-2:], self.inner]


def _match(kernel: nv.KernelOp) -> _Nest | None:
    all_loops = loops_in(kernel)
    if len(all_loops) not in (3, 4) or len(all_loops[-1].results) != 1 or all_loops[-1].stages:
        return None
    *loops, inner = all_loops
    if not is_plain_nest(kernel, loops, [inner]):
        return None
    counts = [inf if (n := count_of(op)) is None else n for op in all_loops]
    if not (kernel.choices.is_for_raising or is_worth_tiles(prod(counts[:-3]), *counts[-3:])):
        return None
    ops = [op for op in ops_within(kernel) if op not in all_loops and not is_terminator(op)]
    if len(ops) > _LONGEST_BODY or not can_raise_all(ops, loops[-1]):
        return None
    uses = _dependences(kernel.body.block, all_loops[-3:])
    m, n, k = (loop.counter for loop in all_loops[-3:])
    if any(uses.get(loop.upper) for loop in all_loops) or not has_uniform_seeds(ops, uses):
        return None
    for a, b in permutations(_multiplied(inner), 2):
        if (uses.get(a), uses.get(b)) == ({m, k}, {k, n}):
            total = F32 if (dtype := lane_dtype(a.type)).kind is nv.Kind.HALF else dtype
            for family in (*_FACTORS, (total,)):
                x, y = (
                    _factor_in(value, family) or _quantized(value, family, uses, k)
                    for value in (a, b)
                )
                if x and y and accumulator_of(x.dtype.type, y.dtype.type) is total:
                    return _Nest(loops, inner, x, y, total, uses)
    return None


def _multiplied(loop: nv.ForOp) -> Sequence[SSAValue]:
    """The two values whose products the loop sums, if that is what it does."""
    total, step = loop.body.block.args[1], yielded(loop.body)[0].owner
    if not total.has_one_use() or total.get_user_of_unique_use() is not step:
        return ()
    if isinstance(step, nv.FmaOp) and step.operands[2] is total:
        return step.operands[:2]
    product = (step.rhs if step.lhs is total else step.lhs) if isinstance(step, nv.AddOp) else total
    return product.owner.operands if isinstance(product.owner, nv.MulOp) else ()


def _quantized(
    value: SSAValue,
    family: Sequence[DType],
    uses: Mapping[SSAValue, Container[SSAValue]],
    k: SSAValue,
) -> _Factor | None:
    op = value.owner
    if (
        not isinstance(op, nv.SubOp)
        or lane_dtype(value.type) is not I32
        or k in uses.get(op.rhs, ())
    ):
        return None
    factor, is_zero = (
        _factor_in(op.lhs, family),
        (point := constant_of(op.rhs)) and not any(point.codes),
    )
    return factor and factor._replace(zero_point=None if is_zero else op.rhs)


def _factor_in(value: SSAValue, family: Sequence[DType]) -> _Factor | None:
    """If one of these dtypes holds the value, or something of which it is an exact copy."""
    dtype, op = lane_dtype(value.type), value.owner
    if wide := next((each for each in family if is_lossless(dtype, each)), None):
        return _Factor(value, wide)
    is_copy = isinstance(op, nv.CastOp) and is_lossless(lane_dtype(op.input.type), dtype)
    return _factor_in(op.input, family) if is_copy and isinstance(op, nv.CastOp) else None


def _dependences(
    block: Block, sides: Sequence[nv.ForOp], uniform: Container[Operation] = ()
) -> dict[SSAValue, frozenset[SSAValue]]:
    """The results of the `uniform` ops are the same all over a tile."""
    counters = [loop.counter for loop in sides]
    uses = {counter: frozenset([counter]) for counter in counters}

    def visit(block: Block) -> None:
        for op in block.ops:
            for inner in blocks_of(op):
                visit(inner)
            inputs = (*op.operands, *(v for region in op.regions for v in yielded(region)))
            found = [c for value in inputs for c in uses.get(value, ()) if op not in uniform]
            uses.update(
                dict.fromkeys(op.results, frozenset(counters[:2] if op is sides[2] else found))
            )

    visit(block)
    return uses


def _divisions(loop: nv.ForOp) -> dict[nv.DivOp | nv.ModOp, int]:
    """Those of its counter by a constant, as where it goes through several dimensions."""
    users = (use.operation for use in loop.counter.uses if use.index == 0)
    found = {op: constant_integer(op.rhs) for op in users if isinstance(op, nv.DivOp | nv.ModOp)}
    return {op: divisor for op, divisor in found.items() if divisor and divisor > 0}


def _shape(nest: _Nest, kernel: nv.KernelOp, tf32: bool) -> MatmulShape:
    *batch, m, n, k = map(count_of, (*nest.loops, nest.inner))
    runs = tuple(gcd(*_divisions(loop).values()) for loop in nest.sides)
    size = nest.a.dtype.width() // 8
    shape = MatmulShape(prod(count or 1 for count in batch), m, n, k, runs, size, tf32)
    sides = zip(nest.sides, plan_matmul(shape, kernel.choices).sides, strict=True)
    uniform = {op for loop, side in sides for op, by in _divisions(loop).items() if by % side == 0}
    uses, ops = _dependences(kernel.body.block, nest.sides, uniform), list(ops_within(kernel))

    def has_division(ops: Iterable[Operation]) -> bool:
        return any(isinstance(op, nv.DivOp | nv.ModOp) and uses[op.result] for op in ops)

    loads = (op for op in ops_within(nest.inner) if isinstance(op, nv.LoadOp))
    is_gathered = has_division(backward_slice((i for op in loads for i in op.subscripts[-1:]), ops))
    stored = (op.value for op in ops if isinstance(op, nv.StoreOp))
    epilogue = backward_slice(stored, [op for op in ops if not nest.inner.is_ancestor(op)])
    on_matrices = [op for op in epilogue if any(len(nest.uses.get(r, ())) > 1 for r in op.results)]
    bits = sum(
        lane_dtype(op.result.type).width() for op in on_matrices if isinstance(op, nv.LoadOp)
    )
    is_heavy = bits > _ROOMY_EPILOGUE_BITS or (bits > 0 and len(on_matrices) > _ROOMY_EPILOGUE_OPS)
    has_zero_point = bool(nest.a.zero_point or nest.b.zero_point)
    is_crowded = has_division(ops) or has_zero_point or is_heavy
    return shape._replace(is_gathered=is_gathered, is_crowded=is_crowded)


class _Raiser(Raiser):
    def __init__(self, nest: _Nest, plan: MatmulPlan, tf32: bool) -> None:
        self._nest, self._plan, self._tf32 = nest, plan, tf32
        self._quotients: dict[nv.ForOp, list[nv.DivOp]] = {}
        for loop, side in zip(nest.sides, plan.sides, strict=True):
            self._quotients[loop] = _uniform_quotients(loop, side)
        uniform = {op for ops in self._quotients.values() for op in ops}
        super().__init__(nest.loops[0], _dependences(block_of(nest.loops[0]), nest.sides, uniform))

    def multiply(self) -> None:
        self._open_batch()
        m, n = self._open_tiles(*self._plan.sides[:2])
        bounds = self.here.constant(0), self.raised(self._nest.inner.upper, ())
        self._finish(self._sums(m, n, *bounds, self._initial(m, n)), m, n)

    def multiply_part(self, partials: SSAValue) -> None:
        """`partials` is [batch, parts, M, N], or lacks the batch."""
        here, split, batch = self.here, self._plan.split, list[SSAValue]()
        depth, step = self.raised(self._nest.inner.upper, ()), self._plan.sides[2]
        steps = here.apply(nv.CeilDivOp, here.apply(nv.CeilDivOp, depth, step), split)
        chunk, count = here.apply(nv.MulOp, steps, step, "chunk"), here.constant(split)
        for outer in self._nest.loops[:-2]:
            count = here.apply(nv.MulOp, self.raised(outer.upper, ()), split)
        loop = here.insert(nv.ForOp(here.constant(0), count, here.constant(1), (), None, "BIDz"))
        self.here, part = here.inside(loop.body.block), loop.counter
        for outer in self._nest.loops[:-2]:
            batch.append(self.here.apply(nv.DivOp, part, split, "batch"))
            self.given[outer.counter], part = batch[0], self.here.apply(nv.ModOp, part, split)
        m, n = self._open_tiles(*self._plan.sides[:2])
        here, part.name_hint = self.here, "part"
        begin = here.apply(nv.MulOp, part, chunk, "begin")
        end = here.apply(nv.MinOp, here.apply(nv.AddOp, begin, chunk), depth, "end")
        sums = self._sums(m, n, begin, end, self._zeros(m.length, n.length))
        here.insert(nv.TileStoreOp(sums, partials, [*batch, part, m.start, n.start], None))

    def join_parts(self, partials: SSAValue) -> None:
        """In a fixed order, so that the result is the same from run to run."""
        batch, (height, width, _), split = self._open_batch(), self._plan.sides, self._plan.split
        count = min(1 << (split - 1).bit_length(), _PARTS_AT_ONCE)
        width = min(width, _JOINED_AT_ONCE // count)
        m, n = self._open_tiles(min(height, _JOINED_AT_ONCE // count // width), width)
        here, shape = self.here, (count, m.length, n.length)
        bounds = here.constant(0), here.constant(split), here.constant(count)
        loop = here.insert(nv.ForOp(*bounds, [self._zeros(*shape)]))
        inside, loop.counter.name_hint = here.inside(loop.body.block), "part"
        at = [*batch, loop.counter, m.start, n.start]
        parts = inside.value(nv.TileLoadOp(partials, at, shape), "parts")
        inside.yield_([inside.value(nv.AddOp(loop.body.block.args[1], parts))])
        sums = here.value(nv.ReshapeOp(self._sum_along(loop.results[0], 0), shape[1:]), "sums")
        self._finish(here.value(nv.AddOp(self._initial(m, n), sums)), m, n)

    def _open_batch(self) -> list[SSAValue]:
        for loop in self._nest.loops[:-2]:
            self.given[loop.counter] = self.open(loop, 1, "BIDz", "batch").counter
        return [self.given[loop.counter] for loop in self._nest.loops[:-2]]

    def _open_tiles(self, height: int, width: int) -> tuple[Side, Side]:
        rows, columns = self._nest.loops[-2:]
        m = self._side(rows, self.open(rows, height, "BIDy", "top").counter, height)
        return m, self._side(columns, self.open(columns, width, "BIDx", "left").counter, width)

    def _side(self, loop: nv.ForOp, start: SSAValue, length: int) -> Side:
        for op in self._quotients[loop]:
            self.given[op.result] = self.here.apply(nv.DivOp, start, self.raised(op.rhs, ()))
        return Side(loop, start, length)

    def _initial(self, m: Side, n: Side) -> SSAValue:
        return self.converted(self.whole(self._nest.inner.initial[0], m, n), self._nest.total.type)

    def _zeros(self, *shape: int) -> SSAValue:
        type = nv.TileType(shape, self._nest.total.type)
        return self.here.value(nv.ConstantOp(nv.Bits(0), type))

    def _sums(self, m: Side, n: Side, begin: SSAValue, end: SSAValue, start: SSAValue) -> SSAValue:
        """With zero points, (a - p) * (b - q) is summed as a * b - p * b - q * a + p * q."""
        nest, here, made, depth = self._nest, self.here, dict(self.made), self._plan.sides[2]
        # By the axis of K in the other factor, whose elements they multiply.
        points = {axis: p for axis, p in enumerate((nest.a.zero_point, nest.b.zero_point)) if p}
        totals = [self._zeros(*((1, n.length), (m.length, 1))[axis]) for axis in points]
        loop = here.insert(nv.ForOp(begin, end, here.constant(depth), [start, *totals]))
        inside = self.here = here.inside(loop.body.block)
        k, (_, so_far, *totals) = self._side(nest.inner, loop.counter, depth), loop.body.block.args
        a, b = self._factor(nest.a, k, m, k), self._factor(nest.b, k, k, n)
        passed = [inside.value(nv.DotOp(a, b, so_far, self._tf32))]
        for axis, total in zip(points, totals, strict=True):
            more = self._sum_along(self.converted((b, a)[axis], I32.type), axis)
            passed.append(inside.value(nv.AddOp(total, more)))
        inside.yield_(passed)
        self.here, self.made, (sums, *totals) = here, made, loop.results
        loop.counter.name_hint, sums.name_hint, shape = "k", "sums", (m.length, n.length)
        for point, total in zip(points.values(), totals, strict=True):
            excess = here.value(nv.MulOp(self.whole(point, m, n), self.spread(total, shape)))
            sums = here.value(nv.SubOp(sums, excess))
        if len(points) == 2:
            count = here.apply(nv.MaxOp, here.apply(nv.SubOp, end, begin), 0)
            product = self.spread(here.value(nv.CastOp(count, I32.type)), shape)
            for point in points.values():
                product = here.value(nv.MulOp(product, self.whole(point, m, n)))
            sums = here.value(nv.AddOp(sums, product))
        return sums

    def _sum_along(self, tile: SSAValue, axis: int) -> SSAValue:
        op = self.here.insert(nv.ReduceOp([tile], axis))
        inside = self.here.inside(op.body.block)
        inside.yield_([inside.value(nv.AddOp(*op.body.block.args))])
        return op.results[0]

    def _factor(self, factor: _Factor, k: Side, *sides: Side) -> SSAValue:
        value, op = factor.value, factor.value.owner
        tile = self._zero_padded(op, sides) if isinstance(op, nv.IfOp) else None
        tile = self.converted(tile or self.whole(value, *sides), factor.dtype.type)
        if divides(k) or (isinstance(op, nv.LoadOp) and self.clips(op, k)):
            return tile
        zeros = self.here.value(nv.ConstantOp(nv.Bits(0), tile.type))
        return self.here.value(nv.WhereOp(self.is_inside(k, sides), tile, zeros))

    def _zero_padded(self, op: nv.IfOp, sides: tuple[Side, ...]) -> SSAValue | None:
        """A load or else zero, as one masked gather, which can go straight to shared memory."""
        (inside, *others), (outside, *_) = map(yielded, op.regions)
        load, zero = inside.owner, constant_of(outside)
        if others or not isinstance(load, nv.LoadOp) or zero is None or any(zero.codes):
            return None
        shape = tuple(side.length for side in sides)
        if self.shape(load.subscripts, sides) != shape or self._is_turned(load, sides):
            return None
        at, mask = self._subscripts(load, sides, shape), self.whole(op.condition, *sides)
        return self.here.value(nv.GatherOp(self.raised(load.buffer, ()), at, mask))

    def _finish(self, sums: SSAValue, m: Side, n: Side) -> None:
        inner, columns = self._nest.inner, self._nest.loops[-1]
        self.keep(inner.results[0], (m, n), self.converted(sums, inner.result_types[0]))
        stores = [op for op in body_of(columns.body.block) if isinstance(op, nv.StoreOp)]
        for store in [self.store(op, m, n) for op in stores]:
            self.here.insert(store)


def _uniform_quotients(loop: nv.ForOp, side: int) -> list[nv.DivOp]:
    """The divisions of its counter that give one quotient for a whole tile.

    `m % 512` becomes `m - m / 512 * 512`, which in a tile of 128 is the counter plus a scalar.
    """
    for op, divisor in _divisions(loop).items():
        if isinstance(op, nv.ModOp) and divisor % side == 0:
            here = OpBuilder.before(op)
            whole = here.apply(nv.MulOp, here.apply(nv.DivOp, op.lhs, op.rhs), op.rhs)
            replace_op(op, [here.apply(nv.SubOp, op.lhs, whole)])
    found = _divisions(loop).items()
    return [op for op, divisor in found if isinstance(op, nv.DivOp) and divisor % side == 0]
