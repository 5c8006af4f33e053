"""Raises attention that is written as bound loops, with an online softmax, to tiles.

    nv.for BIDx %i, nv.for TIDx %c {                nv.for BIDx %top {
      nv.for %j (largest, total, output) {            nv.for %left (largest, totals, outputs) {
        %s = nv.for %d { q(i, d) * k(j, d) }    =>      %s = nv.dot Q, K
        ... exp2(f(%s) - largest) * v(j, c)             ... nv.dot exp2(F(%s) - largest), V
      }                                               }
      nv.store h(largest, total, output)              nv.store H
    }                                               }

A block takes a tile of queries with all their columns, and a tile of keys at each step. Keys past
the end get scores of -inf and values of zero. Both serial loops must have `nv.any_order`. The
weights may be multiplied by a dropout mask, and a row's statistics stored under `nv.if %c == 0`.
"""

from dataclasses import dataclass, replace
from math import e, inf, log2, prod
from typing import Any, TypeAlias

from xdsl.ir import Attribute, Block, Operation, SSAValue

from .... import dialect as nv
from ....dialect.builder import Term, apply, dot, full, maximum, minimum, reduce, where, zeros
from ....dialect.builder.control import index, terms_of, values_of
from ....dialect.numerics.cast_rules import is_lossless
from ....dialect.numerics.dtypes import BF16, F16, F32, INDEX, DType, lane_dtype
from ....dialect.ops.constant import constant_integer, constant_of
from ....dialect.ops.control.structured import loops_in, yielded
from ....dialect.traversal import block_of, body_of, is_terminator, ops_within
from ...rewriting import remove_dead_code
from .attention_masks import LARGEST_TERM, key_bounds
from .plain_nests import can_raise_all, has_uniform_seeds, is_plain_nest
from .values import Raiser, Side, count_of, divides

_FULL_GRID, _LARGEST_HEAD, _SHORTEST_SIDE = 132, 256, 16

_Pattern: TypeAlias = "str | float | tuple[Any, ...]"
"""A name, which always stands for one value; an f32 constant; or an op's classes and operands."""
_NEW = ((nv.MaxOp, nv.FmaxOp), "largest", "score")
_SHIFT = (nv.WhereOp, (nv.EqOp, "new", -inf), 0.0, "new")
_STEP: dict[str, _Pattern] = {
    "new": _NEW,
    "new_total": (nv.AddOp, (nv.MulOp, "total", "shrink"), "weight"),
    "new_output": (nv.AddOp, (nv.MulOp, "output", "shrink"), (nv.MulOp, "rounded", "value")),
    "weight": (nv.Exp2Op, (nv.MulOp, (nv.SubOp, "score", _SHIFT), log2(e))),
    "shrink": (nv.Exp2Op, (nv.MulOp, (nv.SubOp, "largest", _SHIFT), log2(e))),
    "new_sum": (nv.AddOp, "sum", (nv.MulOp, "query", "key")),
}


def raise_attention(kernel: nv.KernelOp, tf32: bool = False) -> bool:
    """Only where the nest has all the kernel's loops, since its block then becomes the tiles'."""
    if kernel.thread_limit or kernel.explicit_axes is not None or not (nest := _match(kernel)):
        return False
    _Raiser(nest, sizes := _tile_sizes(nest, kernel), tf32).run()
    kernel.schedule = nv.ScheduleAttr(replace(kernel.choices, tile=sizes))
    block_of(nest.loops[0]).erase_op(nest.loops[0])
    remove_dead_code(kernel)
    return True


@dataclass(frozen=True)
class _Nest:
    loops: list[nv.ForOp]
    """At most one over a batch, and then those over queries, columns, keys and the head."""
    named: dict[str, SSAValue]
    """By the names in `_STEP`."""
    uses: dict[SSAValue, frozenset[SSAValue]]

    def factors(self, *names: str) -> tuple[DType, list[SSAValue]]:
        """The narrowest type that holds those exactly, and the values before they were widened."""
        values = [_unwidened(self.named[name]) for name in names]
        dtypes = [lane_dtype(value.type) for value in values]
        fitting = (t for t in (F16, BF16) if all(d is t or is_lossless(d, t) for d in dtypes))
        return next(fitting, F32), values


def _match(kernel: nv.KernelOp) -> _Nest | None:
    loops = loops_in(kernel)
    if len(loops) not in (4, 5) or [len(loop.results) for loop in loops[-2:]] != [3, 1]:
        return None
    *parallel, keys, head = loops
    are_short = all(0 < (count_of(op) or 0) <= _LARGEST_HEAD for op in (parallel[-1], head))
    if not (are_short and is_plain_nest(kernel, parallel, [keys, head])):
        return None
    names = ("largest", "total", "output", "sum", "new", "new_total", "new_output", "new_sum")
    carried = (*keys.body.block.args[1:], head.body.block.args[1])
    named = dict[str, SSAValue](
        zip(names, (*carried, *yielded(keys.body), *yielded(head.body)), strict=True)
    )
    starts = zip((*keys.initial, *head.initial), (-inf, 0.0, 0.0, 0.0), strict=True)
    if not all(_fits(value, number, named) for value, number in starts):
        return None
    if not all(_fits(named[name], pattern, named) for name, pattern in _STEP.items()):
        return None
    weights = (x for p in ("weight", (nv.MulOp, "weight", "kept")) for x in (p, _cast(_cast(p))))
    if not any(_fits(named["rounded"], pattern, named) for pattern in weights):
        return None
    ops = [op for op in ops_within(loops[0]) if op not in loops and not is_terminator(op)]
    row_stores = _row_stores(parallel[-1])
    if not can_raise_all(ops, parallel[-1], *(op.parent_op() or op for op in row_stores)):
        return None
    i, c, j, d = (loop.counter for loop in loops[-4:])
    uses = {value: frozenset([value]) for value in (i, c, j, d, *carried)}
    results = zip((*keys.results, *head.results), ([i], [i], [i, c], [i, j]), strict=True)
    uses |= {value: frozenset(counters) for value, counters in results}
    _find_uses(loops[0].body.block, uses)
    allowed = {"query": {i, d}, "key": {j, d}, "score": {i, j}, "value": {j, c}}
    is_separable = all(
        {*uses.get(named[name], ())} == counters for name, counters in allowed.items()
    )
    is_separable &= all({*uses.get(x, ())} <= {i} for op in row_stores for x in op.operands)
    is_separable &= "kept" not in named or {*uses.get(named["kept"], ())} <= {i, j}
    is_box = not any(uses.get(loop.upper) for loop in loops)
    return (
        _Nest(loops, named, uses)
        if is_separable and is_box and has_uniform_seeds(ops, uses)
        else None
    )


def _row_stores(columns: nv.ForOp) -> list[nv.StoreOp]:
    """Those that only a row's first column makes, if there are no other conditional ones."""
    stores = [op for op in ops_within(columns) if isinstance(op, nv.StoreOp)]
    stores = [op for op in stores if op.parent_op() is not columns]

    def is_in_first_column(store: nv.StoreOp) -> bool:
        branch = store.parent_op()
        return (
            isinstance(branch, nv.IfOp)
            and branch.parent_op() is columns
            and store.parent_region() is branch.regions[0]
            and isinstance(test := branch.condition.owner, nv.EqOp)
            and (test.lhs, constant_integer(test.rhs)) == (columns.counter, 0)
        )

    return stores if all(map(is_in_first_column, stores)) else []


def _cast(pattern: _Pattern) -> _Pattern:
    return nv.CastOp, pattern


def _fits(value: SSAValue, pattern: _Pattern, named: dict[str, SSAValue]) -> bool:
    if isinstance(pattern, str):
        return named.setdefault(pattern, value) is value
    if not isinstance(pattern, tuple):
        return constant_of(value) == nv.Constant.of(pattern, F32.type)
    (kinds, *operands), op = pattern, value.owner
    return (
        isinstance(op, Operation)
        and isinstance(op, kinds)
        and not op.properties
        and all(_fits(v, p, named) for v, p in zip(op.operands, operands, strict=True))
    )


def _find_uses(block: Block, uses: dict[SSAValue, frozenset[SSAValue]]) -> None:
    for op in block.ops:
        for inner in (each for region in op.regions for each in region.blocks):
            _find_uses(inner, uses)
        inputs = (*op.operands, *(value for region in op.regions for value in yielded(region)))
        found = frozenset(counter for value in inputs for counter in uses.get(value, ()))
        uses.update({result: found for result in op.results if result not in uses})


def _unwidened(value: SSAValue) -> SSAValue:
    while isinstance(op := value.owner, nv.CastOp):
        if not is_lossless(lane_dtype(op.input.type), lane_dtype(value.type)):
            break
        value = op.input
    return value


def _padded(count: int) -> int:
    return max(1 << (count - 1).bit_length(), _SHORTEST_SIDE)


def _tile_sizes(nest: _Nest, kernel: nv.KernelOp) -> tuple[int, int]:
    """How many queries a block takes, and how many keys a step."""
    if pinned := kernel.choices.tile:
        if len(pinned) != 2 or min(pinned) < _SHORTEST_SIDE:
            kernel.fail(
                "is attention, so its schedule's tile must give queries and keys, at least "
                f"{_SHORTEST_SIDE} of each, not {list(pinned)}"
            )
        return pinned[0], pinned[1]
    *batch, queries, columns, keys, head = map(count_of, nest.loops)
    widest = _padded(max(columns or 0, head or 0))
    dtypes = nest.factors("query", "key")[0], nest.factors("rounded", "value")[0]
    if F32 in dtypes:
        height, width = (64, 32) if widest <= 128 else (32, 16)
    else:
        blocks = prod(n or _FULL_GRID for n in batch) * -(-(queries or 1 << 20) // 128)
        height, width = (128 if blocks >= _FULL_GRID else 64, 64) if widest <= 128 else (64, 32)
    return min(height, _padded(queries or height)), min(width, _padded(keys or width))


class _Raiser(Raiser):
    def __init__(self, nest: _Nest, sizes: tuple[int, int], tf32: bool) -> None:
        super().__init__(nest.loops[0], nest.uses)
        self._nest, (self._height, self._width), self._tf32 = nest, sizes, tf32

    def run(self) -> None:
        *batch, queries, columns, keys, head = self._nest.loops
        for loop in batch:
            self.given[loop.counter] = self.open(loop, 1, "BIDy", "batch").counter
        m = Side(queries, self.open(queries, self._height, "BIDx", "top").counter, self._height)
        c, d = (
            Side(op, self.here.constant(0), _padded(count_of(op) or 0)) for op in (columns, head)
        )
        dtype, (query, _) = self._nest.factors("query", "key")
        query_tile = self._factor(query, dtype.type, d, m, d)
        self._hoist(keys, (m, Side(keys, c.start, self._width)))
        with self.here.active():
            row = m.length, 1
            initial = full(row, -inf, F32.type), zeros(row), zeros((m.length, c.length))
        first, end, step = values_of(self._visible_keys(m, keys))
        outside, loop = self.here, self.here.insert(nv.ForOp(first, end, step, values_of(initial)))
        self.here, loop.counter.name_hint = outside.inside(loop.body.block), "left"
        made, n = dict(self.made), Side(keys, loop.counter, self._width)
        self.here.yield_(values_of(self._step(loop, query_tile, m, n, c, d)))
        self.here, self.made = outside, made
        names = ("largest", "totals", "outputs")
        for old, new, name in zip(keys.results, loop.results, names, strict=True):
            new.name_hint = name
            self.keep(old, (m, c), new)
        stores = [op for op in body_of(columns.body.block) if isinstance(op, nv.StoreOp)]
        of_rows = [self.store(op, m, c._replace(length=1)) for op in _row_stores(columns)]
        for store in [*(self.store(op, m, c) for op in stores), *of_rows]:
            self.here.insert(store)

    def _visible_keys(self, m: Side, keys: nv.ForOp) -> tuple[Term, Term, Term]:
        """The bounds and the step of a loop that leaves out the tiles which a mask hides."""
        score, top = self._nest.named["score"], Term(m.start)
        found = list(key_bounds(score, m.loop.counter, keys.counter, self.uses))
        lengths = m.loop.upper, keys.upper
        needed = (*lengths, *(value for bound in found for value in bound.terms))
        scalars = {value: Term(self.raised(value, ())) for value in needed}
        with self.here.active():
            first, end = index(0), scalars[keys.upper]
            for bound in found:
                limit = top + bound.constant if bound.follows_query else index(bound.constant)
                is_exact = maximum(*(scalars[each] for each in lengths)) < LARGEST_TERM
                for term in (scalars[each] for each in bound.terms):
                    is_exact &= (term > -LARGEST_TERM) & (term < LARGEST_TERM)
                for value, factor in bound.terms.items():
                    limit += where(is_exact, scalars[value], 0).to(INDEX.type) * factor
                if bound.is_upper:
                    limit += m.length if bound.follows_query else 1
                    end = where(is_exact, minimum(end, limit), end).named("end")
                else:
                    limit = maximum(limit, 0) // self._width * self._width
                    first = maximum(first, where(is_exact, limit, 0)).named("first")
            return first, end, index(self._width)

    def _hoist(self, keys: nv.ForOp, sides: tuple[Side, Side]) -> None:
        """Raises before the loop what is the same for all keys."""
        head = self._nest.loops[-1]
        for op in (*body_of(keys.body.block), *body_of(head.body.block)):
            allowed = {sides[0].loop.counter} if op.parent_op() is keys else set[SSAValue]()
            for value in op.results:
                if self.uses[value] <= allowed:
                    self.raised(value, sides)

    def _step(
        self, loop: nv.ForOp, queries: SSAValue, m: Side, n: Side, c: Side, d: Side
    ) -> list[Term]:
        nest, named = self._nest, self._nest.named
        (score_dtype, (_, key)), (dtype, (weight, value)) = (
            nest.factors("query", "key"),
            nest.factors("rounded", "value"),
        )
        keys = self._factor(key, score_dtype.type, d, d, n)
        values = self._factor(value, dtype.type, n, n, c)
        with self.here.active():
            products = self._dot(Term(queries), keys, None).named("products")
        self.keep(d.loop.results[0], (m, n), products.value)
        scores = Term(self.whole(named["score"], m, n))
        is_key = None if divides(n) else Term(self.is_inside(n, (m, n)))
        kept = Term(self.whole(named["kept"], m, n)) if "kept" in named else None
        larger = nv.MaxOp if isinstance(named["new"].owner, nv.MaxOp) else nv.FmaxOp
        with self.here.active():
            largest, totals, outputs = terms_of(loop.body.block.args[1:])
            scores = (scores if is_key is None else where(is_key, scores, -inf)).named("scores")
            highest = reduce(scores, 1, lambda a, b: apply(larger, a, b), keepdims=True)
            new = apply(larger, largest.named("largest"), highest).named("new_largest")
            shift = where(new == -inf, 0.0, new).named("shift")
            weights = apply(nv.Exp2Op, (scores - shift) * log2(e)).named("weights")
            shrink = apply(nv.Exp2Op, (largest - shift) * log2(e)).named("shrink")
            totals = totals.named("totals") * shrink + weights.sum(axis=1, keepdims=True)
            if kept is not None:
                # Past the last key, the factor may be NaN.
                weights *= kept if is_key is None else where(is_key, kept, 0.0)
            rounded = weights.to(weight.type).to(dtype.type)
            return [new, totals, self._dot(rounded, values, outputs.named("outputs") * shrink)]

    def _dot(self, a: Term, b: SSAValue, c: Term | None) -> Term:
        return dot(a, Term(b), c, self._tf32 and a.dtype == F32.type)

    def _factor(self, value: SSAValue, type: Attribute, summed: Side, *sides: Side) -> SSAValue:
        """With zeros past the end of the axis that the dot sums along."""
        tile, op = self.converted(self.whole(value, *sides), type), value.owner
        if divides(summed) or (isinstance(op, nv.LoadOp) and self.clips(op, summed)):
            return tile
        padding = self.here.value(nv.ConstantOp(nv.Bits(0), tile.type))
        return self.here.value(nv.WhereOp(self.is_inside(summed, sides), tile, padding))
