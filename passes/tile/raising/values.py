"""Turns scalar ops into the same ops on tiles, along the counters that each depends on.

    %x = nv.load %matrix[%r, %c]        %xs = nv.load %matrix[%top, %left] : tile<4x64>
    %b = nv.load %bias[%c]         =>   %bs = nv.load %bias[%left], reshaped to 1x64
    %y = nv.add %x, %b                  %ys = nv.add %xs, (nv.broadcast %bs)

A value is raised when it is first asked for, at the insertion point of that time.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xdsl.ir import Attribute, Block, Operation, SSAValue

from .... import dialect as nv
from ....analysis.indices.index_analysis import IndexAnalysis
from ....analysis.indices.polynomials import Polynomial
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.ops.control.structured import yielded
from ....dialect.types.elements import is_tile
from ....dialect.types.layout import sizes_of
from ...rewriting import materialize


class Side(NamedTuple):
    """A tile's axis: the scalar loop that it stands for, where it starts, and its length."""

    loop: nv.ForOp
    start: SSAValue
    length: int


def count_of(loop: nv.ForOp) -> int | None:
    return IndexAnalysis().trip_count(loop)


class Raiser:
    def __init__(self, nest: Operation, uses: Mapping[SSAValue, frozenset[SSAValue]]) -> None:
        """`uses` gives the counters that each value depends on, of those that become sides."""
        self._outermost, self.uses, self._indices = nest, uses, IndexAnalysis()
        self.here: OpBuilder = OpBuilder.before(nest)
        self.made: dict[tuple[SSAValue, tuple[Side | None, ...]], SSAValue] = {}
        self.given: dict[SSAValue, SSAValue] = {}
        """The scalars that stand for the other counters."""

    def open(
        self,
        old: nv.ForOp,
        step: int,
        axis: str | None,
        name: str,
        initial: Sequence[SSAValue] = (),
    ) -> nv.ForOp:
        here, upper = self.here, self.raised(old.upper, ())
        loop = here.insert(
            nv.ForOp(here.constant(0), upper, here.constant(step), initial, None, axis)
        )
        self.here, loop.counter.name_hint = here.inside(loop.body.block), name
        return loop

    # Values

    def raised(self, value: SSAValue, sides: tuple[Side, ...]) -> SSAValue:
        """A scalar, or a tile whose side is 1 along a counter that the value does not use."""
        if value in self.given or not self._outermost.is_ancestor(value.owner):
            return self.given.get(value, value)
        if (key := self._key(value, sides)) not in self.made:
            self.made[key] = self.computed(value, sides)
        return self.made[key]

    def keep(self, value: SSAValue, sides: tuple[Side, ...], raised: SSAValue) -> None:
        """For what cannot be computed on demand, such as a loop's result."""
        self.made[self._key(value, sides)] = raised

    def _key(
        self, value: SSAValue, sides: tuple[Side, ...]
    ) -> tuple[SSAValue, tuple[Side | None, ...]]:
        uses = self.uses.get(value, ())
        return value, tuple(s if s.loop.counter in uses else None for s in sides) if uses else ()

    def shape(self, values: Sequence[SSAValue], sides: Sequence[Side]) -> tuple[int, ...]:
        uses = {counter for value in values for counter in self.uses.get(value, ())}
        return tuple(s.length if s.loop.counter in uses else 1 for s in sides) if uses else ()

    def computed(self, value: SSAValue, sides: tuple[Side, ...]) -> SSAValue:
        op, shape = value.owner, self.shape([value], sides)
        if isinstance(op, Block):
            axis = [side.loop.counter for side in sides].index(value)
            steps = self.here.value(nv.IotaOp(shape, axis))
            return self.here.value(nv.AddOp(self.spread(sides[axis].start, shape), steps))
        if isinstance(op, nv.ForOp):
            kept = self.made[self._key(value, sides[::-1])]
            return self.here.value(nv.TransposeOp(kept, (1, 0)))
        if isinstance(op, nv.LoadOp):
            return self.load(op, sides)
        inputs = list(op.operands)
        if isinstance(op, nv.IfOp):
            # Both sides are computed. That is safe, since their loads clip.
            inputs += (yielded(region)[op.results.index(value)] for region in op.regions)
        operands = [self.raised(each, sides) for each in inputs]
        if shape:
            fixed = 2 if op.name.startswith("nv.rng") else 0
            operands[fixed:] = [self.spread(each, shape) for each in operands[fixed:]]
        kind, properties = (
            (nv.WhereOp, {}) if isinstance(op, nv.IfOp) else (type(op), op.properties)
        )
        result = nv.TileType(shape, value.type) if shape else value.type
        copy = kind.create(operands=operands, result_types=[result], properties=properties)
        self.here.value(copy, value.name_hint)
        copy.location = op.location
        return copy.results[0]

    def spread(self, value: SSAValue, shape: tuple[int, ...]) -> SSAValue:
        if not is_tile(value.type):
            return self.here.value(nv.SplatOp(value, shape))
        return value if value.type.shape == shape else self.here.value(nv.BroadcastOp(value, shape))

    def whole(self, value: SSAValue, *sides: Side) -> SSAValue:
        return self.spread(self.raised(value, sides), tuple(side.length for side in sides))

    def converted(self, tile: SSAValue, element: Attribute) -> SSAValue:
        is_same = is_tile(tile.type) and tile.type.element == element
        return tile if is_same else self.here.value(nv.CastOp(tile, element))

    def is_inside(self, side: Side, sides: tuple[Side, ...]) -> SSAValue:
        position, upper = (
            self.whole(side.loop.counter, *sides),
            self.whole(side.loop.upper, *sides),
        )
        return self.here.value(nv.LtOp(position, upper))

    # Memory

    def clips(self, op: nv.LoadOp | nv.StoreOp, side: Side) -> bool:
        """Whether the buffer ends where the loop does, along an index that is just its counter."""
        upper = side.loop.upper
        for n, (index, size) in enumerate(zip(op.subscripts, sizes_of(op.memref), strict=True)):
            dim = upper.owner
            ends = isinstance(dim, nv.DimOp) and (dim.buffer, dim.dimension.data) == (op.buffer, n)
            if index is side.loop.counter and (ends or (size and size == count_of(side.loop))):
                return True
        return False

    def window(
        self, op: nv.LoadOp | nv.StoreOp, sides: Sequence[Side]
    ) -> tuple[list[SSAValue], list[Side | None]] | None:
        """The first element, and each dimension's side, if each counter moves just one by 1."""
        moving: list[Side | None] = []
        for index in op.subscripts:
            own = [side for side in sides if side.loop.counter in self.uses.get(index, ())]
            rest = self._indices.of(index) - sum(
                (self._indices.of(s.loop.counter) for s in own), Polynomial()
            )
            atoms = [self._indices.atoms[atom] for atom in rest.atoms]
            if (
                len(own) > 1
                or any(side in moving for side in own)
                or any(map(self.uses.get, atoms))
            ):
                return None
            moving.append(own[0] if own else None)
        origin = [self.at_start(*pair) for pair in zip(op.subscripts, moving, strict=True)]
        first = next((n for n, side in enumerate(moving) if side), len(moving) - 1)
        return origin, moving[first:]

    def at_start(self, index: SSAValue, side: Side | None) -> SSAValue:
        if side is None:
            return self.raised(index, ())
        rest = self._indices.of(index) - self._indices.of(side.loop.counter)
        atoms = [self._indices.atoms[atom] for atom in rest.atoms]
        offset = materialize(rest, self._indices, self.here, {a: self.raised(a, ()) for a in atoms})
        return self.here.apply(nv.AddOp, side.start, offset) if rest.terms else side.start

    def _is_turned(self, op: nv.LoadOp | nv.StoreOp, sides: Sequence[Side]) -> bool:
        """Whether neighbours in memory lie along the tile's first axis."""
        last = next(filter(None, map(self.uses.get, reversed(op.subscripts))), ())
        return bool(sides) and sides[0].loop.counter in last and sides[1].loop.counter not in last

    def load(self, op: nv.LoadOp, sides: tuple[Side, ...]) -> SSAValue:
        here, buffer = self.here, self.raised(op.buffer, ())
        if not self.shape(op.subscripts, sides):
            if not op.subscripts:
                return here.value(nv.LoadOp(buffer, []))
            # As a tile it clips, in case a branch or an empty loop guarded it.
            at = [self.raised(index, ()) for index in op.subscripts]
            return here.value(nv.ItemOp(here.value(nv.TileLoadOp(buffer, at, [1]))))
        is_turned = self._is_turned(op, sides)
        sides = sides[::-1] if is_turned else sides
        shape = self.shape(op.subscripts, sides)
        if window := self.window(op, sides):
            sizes = [side.length if side else 1 for side in window[1]]
            tile = here.value(nv.TileLoadOp(buffer, window[0], sizes), op.buffer.name_hint)
            tile = tile if tuple(sizes) == shape else here.value(nv.ReshapeOp(tile, shape))
        else:
            tile = here.value(nv.GatherOp(buffer, self._subscripts(op, sides, shape)))
        return here.value(nv.TransposeOp(tile, (1, 0))) if is_turned else tile

    def _subscripts(
        self, op: nv.LoadOp | nv.StoreOp, sides: tuple[Side, ...], shape: tuple[int, ...]
    ) -> list[SSAValue]:
        indices = (self.raised(index, sides) for index in op.subscripts)
        return [self.spread(each, shape) if is_tile(each.type) else each for each in indices]

    def store(self, op: nv.StoreOp, *sides: Side) -> Operation:
        here, tile = self.here, self.whole(op.value, *sides)
        if self._is_turned(op, sides):
            sides, tile = sides[::-1], here.value(nv.TransposeOp(tile, (1, 0)))
        shape, window = tuple(side.length for side in sides), self.window(op, sides)
        open_sides = [side for side in sides if not (divides(side) or self.clips(op, side))]
        tests = [self.is_inside(side, sides) for side in open_sides]
        mask = here.value(nv.LogicalAndOp(*tests)) if len(tests) > 1 else next(iter(tests), None)
        if window is None or [side for side in window[1] if side] != list(sides):
            indices = [self.spread(each, shape) for each in self._subscripts(op, sides, shape)]
            return nv.ScatterOp(tile, op.buffer, indices, mask)
        sizes = tuple(side.length if side else 1 for side in window[1])
        if sizes != shape:
            tile, mask = (
                here.value(nv.ReshapeOp(tile, sizes)),
                mask and here.value(nv.ReshapeOp(mask, sizes)),
            )
        return nv.TileStoreOp(tile, op.buffer, window[0], mask)


def divides(side: Side) -> bool:
    count = count_of(side.loop)
    return count is not None and count % side.length == 0
