"""Raises a matmul that is written as bound loops, with its producers and epilogue, to tiles.

    nv.for BIDx %m, nv.for TIDx %n {            nv.for BIDy %top, nv.for BIDx %left {
      %sum = nv.for %k { f(m, k) * g(k, n) }  =>  %sums = nv.for %k { nv.dot F, G }
      nv.store h(%sum, m, n)                      nv.store H
    }                                           }

Each scalar op becomes the same op on a tile, along the counters that it depends on. A tile reaches
past the loops' ends, so products past K are zeroed and stores are masked, unless the arrays' own
edges already clip them. The loop over K must have `nv.any_order`: one that is written by hand
keeps its order, its rounding and its block.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf, prod

from xdsl.ir import Attribute, Block, Operation, SSAValue

from .... import dialect as nv
from ....analysis.aliasing import may_alias, root_of
from ....analysis.matmuls import is_worth_tiles
from ....dialect import ParallelType
from ....dialect.numerics.cast_rules import is_lossless
from ....dialect.numerics.dtypes import F16, F32, DType, lane_dtype
from ....dialect.ops.constant import constant_integer
from ....dialect.ops.control.structured import loops_in, yielded
from ....dialect.ops.effects import is_pure
from ....dialect.ops.tiles import is_elementwise
from ....dialect.ops.tiles.dot import accumulator_of
from ....dialect.traversal import block_of, body_of, is_terminator, ops_within
from ....dialect.types.attributes import THREAD_AXES
from ....dialect.types.layout import memory_of
from ...rewriting import remove_dead_code
from .values import Raiser, Side, count_of, divides

_FULL_GRID, _LONGEST_BODY = 132, 256
_ROW_BYTES, _GATHERED_ROW_BYTES = 128, 32
"""Of one step of K."""
_NARROW_TILES = ((128, 256), (128, 128), (64, 128), (64, 64))
_WIDE_TILES = ((128, 128), (64, 128), (64, 64), (32, 64))
"""For tensor cores and for FMAs, largest first."""


def raise_contraction(kernel: nv.KernelOp) -> bool:
    """Only where the nest is all that the kernel does, since its block then becomes the tiles'."""
    if kernel.thread_limit or kernel.explicit_axes is not None or not (nest := _match(kernel)):
        return False
    _Raiser(nest).run()
    block_of(nest.loops[0]).erase_op(nest.loops[0])
    remove_dead_code(kernel)
    return True


@dataclass(frozen=True)
class _Nest:
    loops: list[nv.ForOp]
    """At most one over a batch, and then those over M and N."""
    inner: nv.ForOp
    a: SSAValue
    b: SSAValue
    """The factors, before any casts that only widen them."""
    total: Attribute
    uses: dict[SSAValue, frozenset[SSAValue]]
    """Which of the counters of M, N and K each value depends on."""


def _match(kernel: nv.KernelOp) -> _Nest | None:
    all_loops = loops_in(kernel)
    if len(all_loops) not in (3, 4) or len(all_loops[-1].results) != 1 or all_loops[-1].stages:
        return None
    *loops, inner = all_loops
    parents = zip(all_loops, (kernel, *loops), strict=True)
    is_nested = all(loop.parent_op() is outer for loop, outer in parents)
    counts_up = all([*map(constant_integer, (op.lower, op.step))] == [0, 1] for op in all_loops)
    are_parallel = all(op.binding in THREAD_AXES and not op.results for op in loops)
    is_free_sum = inner.binding is ParallelType.Serial and inner.any_order is not None
    if not (is_nested and counts_up and are_parallel and is_free_sum):
        return None
    counts = [inf if (n := count_of(op)) is None else n for op in all_loops]
    if not is_worth_tiles(prod(counts[:-3]), *counts[-3:]):
        return None
    ops = [op for op in ops_within(kernel) if op not in all_loops and not is_terminator(op)]
    if len(ops) > _LONGEST_BODY or not all(_can_raise(op, loops[-1]) for op in ops):
        return None
    uses = _dependences(kernel, [loop.counter for loop in all_loops[-3:]], inner)
    m, n, k = (loop.counter for loop in all_loops[-3:])
    total, (step,) = inner.body.block.args[1], yielded(inner.body)
    added = step.owner.operands if isinstance(step.owner, nv.AddOp) else ()
    products = [value.owner for value in added if value is not total]
    if len(products) != 1 or not isinstance(products[0], nv.MulOp) or not total.has_one_use():
        return None
    if any(uses.get(loop.upper) for loop in all_loops) or not _reads_before_writing(ops):
        return None
    for a, b in (products[0].operands, products[0].operands[::-1]):
        if (uses.get(a), uses.get(b)) == ({m, k}, {k, n}):
            total = F32 if (dtype := lane_dtype(a.type)).kind is nv.Kind.HALF else dtype
            pairs = ((x, y) for x in _narrowest(a) for y in _narrowest(b))
            fitting = [(x, y) for x, y in pairs if accumulator_of(x.type, y.type) is total]
            return _Nest(loops, inner, *fitting[-1], total.type, uses) if fitting else None
    return None


def _can_raise(op: Operation, innermost: nv.ForOp) -> bool:
    if isinstance(op, nv.LoadOp | nv.StoreOp):
        is_plain = not (op.lanes or op.hint) and memory_of(op.memref) is nv.Memory.GLOBAL
        is_placed = op.parent_op() is innermost or isinstance(op, nv.LoadOp)
        return is_plain and is_placed and nv.dtype_of(op.memref.element_type) is not None
    are_scalars = all(nv.dtype_of(type) for type in op.result_types)
    if isinstance(op, nv.IfOp | nv.DimOp | nv.TableOp):
        return are_scalars or isinstance(op, nv.TableOp)
    is_scalar = are_scalars and all(nv.dtype_of(type) for type in op.operand_types)
    return is_elementwise(op) and is_pure(type(op)) and is_scalar


def _reads_before_writing(ops: Sequence[Operation]) -> bool:
    """A tile's loads all come before its stores. Iterations are independent, as their loops say."""
    stored: list[SSAValue] = []
    for op in ops:
        if isinstance(op, nv.StoreOp):
            stored.append(op.buffer)
        elif isinstance(op, nv.LoadOp) and any(
            may_alias(root_of(op.buffer), root_of(each)) for each in stored
        ):
            return False
    return bool(stored)


def _dependences(
    kernel: nv.KernelOp, counters: Sequence[SSAValue], inner: nv.ForOp
) -> dict[SSAValue, frozenset[SSAValue]]:
    uses = {counter: frozenset([counter]) for counter in counters}

    def visit(block: Block) -> None:
        for op in block.ops:
            for region in op.regions:
                for each in region.blocks:
                    visit(each)
            inputs = (*op.operands, *(v for region in op.regions for v in yielded(region)))
            found = frozenset(c for value in inputs for c in uses.get(value, ()))
            uses.update(
                dict.fromkeys(op.results, frozenset(counters[:2]) if op is inner else found)
            )

    visit(kernel.body.block)
    return uses


def _narrowest(value: SSAValue) -> Iterator[SSAValue]:
    """The value, and then those of which it is an exact copy."""
    yield value
    while isinstance(op := value.owner, nv.CastOp):
        if not is_lossless(lane_dtype(op.input.type), lane_dtype(value.type)):
            return
        yield (value := op.input)


def _dot_dtype(factor: SSAValue) -> DType:
    """f16 holds every fp8 value. Tensor cores would keep only about 14 bits of a sum of fp8."""
    dtype = lane_dtype(factor.type)
    return F16 if dtype.kind is nv.Kind.STORAGE else dtype


class _Raiser(Raiser):
    def __init__(self, nest: _Nest) -> None:
        super().__init__(nest.loops[0], nest.uses)
        self._nest = nest

    def run(self) -> None:
        *batch, rows, columns = self._nest.loops
        height, width, depth = self._tile_sizes(_dot_dtype(self._nest.a).width() // 8)
        for loop in batch:
            self.given[loop.counter] = self.open(loop, 1, "BIDz", "batch").counter
        m = Side(rows, self.open(rows, height, "BIDy", "top").counter, height)
        n = Side(columns, self.open(columns, width, "BIDx", "left").counter, width)
        inner, outside = self._nest.inner, self.here
        initial = self.converted(self.whole(inner.initial[0], m, n), self._nest.total)
        loop = self.open(inner, depth, None, "k", [initial])
        k, made = Side(inner, loop.counter, depth), dict(self.made)
        a, b = self._factor(self._nest.a, k, m, k), self._factor(self._nest.b, k, k, n)
        self.here.yield_([self.here.value(nv.DotOp(a, b, loop.body.block.args[1]))])
        self.here, self.made, loop.results[0].name_hint = outside, made, "sums"
        self.keep(inner.results[0], (m, n), self.converted(loop.results[0], inner.result_types[0]))
        stores = [op for op in body_of(columns.body.block) if isinstance(op, nv.StoreOp)]
        for store in [self.store(op, m, n) for op in stores]:
            self.here.insert(store)

    def _tile_sizes(self, element_bytes: int) -> tuple[int, int, int]:
        """The largest tile that still gives each of an H100's multiprocessors a block."""
        loops = (*self._nest.loops, self._nest.inner)
        *batch, rows, columns, depth = map(count_of, loops)
        choices = _NARROW_TILES if element_bytes <= 2 else _WIDE_TILES[element_bytes // 8 :]
        row_bytes = _ROW_BYTES
        if any(isinstance(v.owner, nv.DivOp | nv.ModOp) and c for v, c in self._nest.uses.items()):
            # As in a convolution, each element has an address of its own, which takes registers.
            choices, row_bytes = choices[-3:], _GATHERED_ROW_BYTES
        if rows is None or columns is None:
            height, width = choices[1]
        else:
            batches = prod(count or 1 for count in batch)
            full = (
                t for t in choices if batches * -(-rows // t[0]) * -(-columns // t[1]) >= _FULL_GRID
            )
            height, width = next(full, choices[-1])
        sides = zip(
            (height, width, row_bytes // element_bytes), (rows, columns, depth), strict=True
        )
        height, width, depth = (
            min(side, 1 << ((size or side) - 1).bit_length()) for side, size in sides
        )
        return height, width, depth

    def _factor(self, value: SSAValue, k: Side, *sides: Side) -> SSAValue:
        tile, op = self.converted(self.whole(value, *sides), _dot_dtype(value).type), value.owner
        if divides(k) or (isinstance(op, nv.LoadOp) and self.clips(op, k)):
            return tile
        zeros = self.here.value(nv.ConstantOp(nv.Bits(0), tile.type))
        return self.here.value(nv.WhereOp(self.is_inside(k, sides), tile, zeros))
