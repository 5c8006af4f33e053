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
from typing import NamedTuple

from xdsl.ir import Attribute, Block, Operation, SSAValue

from ... import dialect as nv
from ...analysis.aliasing import may_alias, root_of
from ...analysis.indices.index_analysis import IndexAnalysis
from ...analysis.indices.polynomials import Polynomial
from ...analysis.matmuls import is_worth_tiles
from ...dialect import ParallelType
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.numerics.cast_rules import is_lossless
from ...dialect.numerics.dtypes import F16, F32, DType, lane_dtype
from ...dialect.ops.constant import constant_integer
from ...dialect.ops.control.structured import loops_in, yielded
from ...dialect.ops.effects import is_pure
from ...dialect.ops.tiles import is_elementwise
from ...dialect.ops.tiles.dot import accumulator_of
from ...dialect.traversal import block_of, body_of, is_terminator, ops_within
from ...dialect.types.attributes import THREAD_AXES
from ...dialect.types.elements import is_tile
from ...dialect.types.layout import memory_of, sizes_of
from ..rewriting import materialize, remove_dead_code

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
    counts = [inf if (n := _count(op)) is None else n for op in all_loops]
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


def _count(loop: nv.ForOp) -> int | None:
    return IndexAnalysis().trip_count(loop)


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


class _Side(NamedTuple):
    """A tile's axis: the scalar loop that it stands for, where it starts, and its length."""

    loop: nv.ForOp
    start: SSAValue
    length: int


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


class _Raiser:
    def __init__(self, nest: _Nest) -> None:
        self._nest, self._indices = nest, IndexAnalysis()
        self._here = OpBuilder.before(nest.loops[0])
        self._made: dict[tuple[SSAValue, tuple[_Side, ...]], SSAValue] = {}
        self._given: dict[SSAValue, SSAValue] = {}

    def run(self) -> None:
        *batch, rows, columns = self._nest.loops
        height, width, depth = self._tile_sizes(_dot_dtype(self._nest.a).width() // 8)
        for loop in batch:
            self._given[loop.counter] = self._open(loop, 1, "BIDz", "batch").counter
        m = _Side(rows, self._open(rows, height, "BIDy", "top").counter, height)
        n = _Side(columns, self._open(columns, width, "BIDx", "left").counter, width)
        inner, outside = self._nest.inner, self._here
        initial = self._converted(self._whole(inner.initial[0], m, n), self._nest.total)
        loop = self._open(inner, depth, None, "k", [initial])
        k, made = _Side(inner, loop.counter, depth), dict(self._made)
        a, b = self._factor(self._nest.a, k, m, k), self._factor(self._nest.b, k, k, n)
        self._here.yield_([self._here.value(nv.DotOp(a, b, loop.body.block.args[1]))])
        self._here, self._made, loop.results[0].name_hint = outside, made, "sums"
        self._made[inner.results[0], (m, n)] = self._converted(
            loop.results[0], inner.result_types[0]
        )
        stores = [op for op in body_of(columns.body.block) if isinstance(op, nv.StoreOp)]
        for store in [self._store(op, m, n) for op in stores]:
            self._here.insert(store)

    def _tile_sizes(self, element_bytes: int) -> tuple[int, int, int]:
        """The largest tile that still gives each of an H100's multiprocessors a block."""
        loops = (*self._nest.loops, self._nest.inner)
        *batch, rows, columns, depth = map(_count, loops)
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

    def _open(
        self,
        old: nv.ForOp,
        step: int,
        axis: str | None,
        name: str,
        initial: Sequence[SSAValue] = (),
    ) -> nv.ForOp:
        here, upper = self._here, self._raised(old.upper, ())
        loop = here.insert(
            nv.ForOp(here.constant(0), upper, here.constant(step), initial, None, axis)
        )
        self._here, loop.counter.name_hint = here.inside(loop.body.block), name
        return loop

    # Values

    def _raised(self, value: SSAValue, sides: tuple[_Side, ...]) -> SSAValue:
        """A scalar, or a tile whose side is 1 along a counter that the value does not use."""
        op, uses = value.owner, self._nest.uses.get(value, ())
        if value in self._given or not self._nest.loops[0].is_ancestor(op):
            return self._given.get(value, value)
        key = value, sides if uses else ()
        if key not in self._made:
            self._made[key] = self._computed(value, sides)
        return self._made[key]

    def _shape(self, values: Sequence[SSAValue], sides: Sequence[_Side]) -> tuple[int, ...]:
        uses = {counter for value in values for counter in self._nest.uses.get(value, ())}
        return tuple(s.length if s.loop.counter in uses else 1 for s in sides) if uses else ()

    def _computed(self, value: SSAValue, sides: tuple[_Side, ...]) -> SSAValue:
        op, shape = value.owner, self._shape([value], sides)
        if isinstance(op, Block):
            axis = [side.loop.counter for side in sides].index(value)
            steps = self._here.value(nv.IotaOp(shape, axis))
            return self._here.value(nv.AddOp(self._spread(sides[axis].start, shape), steps))
        if op is self._nest.inner:
            return self._here.value(nv.TransposeOp(self._made[value, sides[::-1]], (1, 0)))
        if isinstance(op, nv.LoadOp):
            return self._load(op, sides)
        inputs = list(op.operands)
        if isinstance(op, nv.IfOp):
            # Both sides are computed. That is safe, since their loads clip.
            inputs += (yielded(region)[op.results.index(value)] for region in op.regions)
        operands = [self._raised(each, sides) for each in inputs]
        if shape:
            fixed = 2 if op.name.startswith("nv.rng") else 0
            operands[fixed:] = [self._spread(each, shape) for each in operands[fixed:]]
        kind, properties = (
            (nv.WhereOp, {}) if isinstance(op, nv.IfOp) else (type(op), op.properties)
        )
        result = nv.TileType(shape, value.type) if shape else value.type
        copy = kind.create(operands=operands, result_types=[result], properties=properties)
        self._here.value(copy, value.name_hint)
        copy.location = op.location
        return copy.results[0]

    def _spread(self, value: SSAValue, shape: tuple[int, ...]) -> SSAValue:
        if not is_tile(value.type):
            return self._here.value(nv.SplatOp(value, shape))
        return (
            value if value.type.shape == shape else self._here.value(nv.BroadcastOp(value, shape))
        )

    def _whole(self, value: SSAValue, *sides: _Side) -> SSAValue:
        return self._spread(self._raised(value, sides), tuple(side.length for side in sides))

    def _converted(self, tile: SSAValue, element: Attribute) -> SSAValue:
        is_same = is_tile(tile.type) and tile.type.element == element
        return tile if is_same else self._here.value(nv.CastOp(tile, element))

    def _is_inside(self, side: _Side, sides: tuple[_Side, ...]) -> SSAValue:
        position, upper = (
            self._whole(side.loop.counter, *sides),
            self._whole(side.loop.upper, *sides),
        )
        return self._here.value(nv.LtOp(position, upper))

    def _factor(self, value: SSAValue, k: _Side, *sides: _Side) -> SSAValue:
        tile, op = self._converted(self._whole(value, *sides), _dot_dtype(value).type), value.owner
        if _divides(k) or (isinstance(op, nv.LoadOp) and self._clips(op, k)):
            return tile
        zeros = self._here.value(nv.ConstantOp(nv.Bits(0), tile.type))
        return self._here.value(nv.WhereOp(self._is_inside(k, sides), tile, zeros))

    # Memory

    def _clips(self, op: nv.LoadOp | nv.StoreOp, side: _Side) -> bool:
        """Whether the buffer ends where the loop does, along an index that is just its counter."""
        upper = side.loop.upper
        for n, (index, size) in enumerate(zip(op.subscripts, sizes_of(op.memref), strict=True)):
            dim = upper.owner
            ends = isinstance(dim, nv.DimOp) and (dim.buffer, dim.dimension.data) == (op.buffer, n)
            if index is side.loop.counter and (ends or (size and size == _count(side.loop))):
                return True
        return False

    def _window(
        self, op: nv.LoadOp | nv.StoreOp, sides: Sequence[_Side]
    ) -> tuple[list[SSAValue], list[_Side | None]] | None:
        """The first element, and each dimension's side, if each counter moves just one by 1."""
        moving: list[_Side | None] = []
        for index in op.subscripts:
            own = [side for side in sides if side.loop.counter in self._nest.uses.get(index, ())]
            rest = self._indices.of(index) - sum(
                (self._indices.of(s.loop.counter) for s in own), Polynomial()
            )
            atoms = [self._indices.atoms[atom] for atom in rest.atoms]
            if (
                len(own) > 1
                or any(side in moving for side in own)
                or any(map(self._nest.uses.get, atoms))
            ):
                return None
            moving.append(own[0] if own else None)
        origin = [self._at_start(*pair) for pair in zip(op.subscripts, moving, strict=True)]
        first = next((n for n, side in enumerate(moving) if side), len(moving) - 1)
        return origin, moving[first:]

    def _at_start(self, index: SSAValue, side: _Side | None) -> SSAValue:
        if side is None:
            return self._raised(index, ())
        rest = self._indices.of(index) - self._indices.of(side.loop.counter)
        atoms = [self._indices.atoms[atom] for atom in rest.atoms]
        offset = materialize(
            rest, self._indices, self._here, {a: self._raised(a, ()) for a in atoms}
        )
        return self._here.apply(nv.AddOp, side.start, offset) if rest.terms else side.start

    def _is_turned(self, op: nv.LoadOp | nv.StoreOp, sides: Sequence[_Side]) -> bool:
        """Whether neighbours in memory lie along the tile's first axis."""
        last = next(filter(None, map(self._nest.uses.get, reversed(op.subscripts))), ())
        return bool(sides) and sides[0].loop.counter in last and sides[1].loop.counter not in last

    def _load(self, op: nv.LoadOp, sides: tuple[_Side, ...]) -> SSAValue:
        here, buffer = self._here, self._raised(op.buffer, ())
        if not self._shape(op.subscripts, sides):
            if not op.subscripts:
                return here.value(nv.LoadOp(buffer, []))
            # As a tile it clips, in case a branch or an empty loop guarded it.
            at = [self._raised(index, ()) for index in op.subscripts]
            return here.value(nv.ItemOp(here.value(nv.TileLoadOp(buffer, at, [1]))))
        is_turned = self._is_turned(op, sides)
        sides = sides[::-1] if is_turned else sides
        shape = self._shape(op.subscripts, sides)
        if window := self._window(op, sides):
            sizes = [side.length if side else 1 for side in window[1]]
            tile = here.value(nv.TileLoadOp(buffer, window[0], sizes), op.buffer.name_hint)
            tile = tile if tuple(sizes) == shape else here.value(nv.ReshapeOp(tile, shape))
        else:
            tile = here.value(nv.GatherOp(buffer, self._subscripts(op, sides, shape)))
        return here.value(nv.TransposeOp(tile, (1, 0))) if is_turned else tile

    def _subscripts(
        self, op: nv.LoadOp | nv.StoreOp, sides: tuple[_Side, ...], shape: tuple[int, ...]
    ) -> list[SSAValue]:
        indices = (self._raised(index, sides) for index in op.subscripts)
        return [self._spread(each, shape) if is_tile(each.type) else each for each in indices]

    def _store(self, op: nv.StoreOp, *sides: _Side) -> Operation:
        here, tile = self._here, self._whole(op.value, *sides)
        if self._is_turned(op, sides):
            sides, tile = sides[::-1], here.value(nv.TransposeOp(tile, (1, 0)))
        shape, window = tuple(side.length for side in sides), self._window(op, sides)
        open_sides = [side for side in sides if not (_divides(side) or self._clips(op, side))]
        tests = [self._is_inside(side, sides) for side in open_sides]
        mask = here.value(nv.LogicalAndOp(*tests)) if len(tests) > 1 else next(iter(tests), None)
        if window is None or [side for side in window[1] if side] != list(sides):
            indices = [self._spread(each, shape) for each in self._subscripts(op, sides, shape)]
            return nv.ScatterOp(tile, op.buffer, indices, mask)
        sizes = tuple(side.length if side else 1 for side in window[1])
        if sizes != shape:
            tile, mask = (
                here.value(nv.ReshapeOp(tile, sizes)),
                mask and here.value(nv.ReshapeOp(mask, sizes)),
            )
        return nv.TileStoreOp(tile, op.buffer, window[0], mask)


def _divides(side: _Side) -> bool:
    count = _count(side.loop)
    return count is not None and count % side.length == 0
