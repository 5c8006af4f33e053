"""Raises accesses with masks, so that a tile touches just the elements that the loops would."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

from xdsl.dialects.builtin import UnitAttr, i1
from xdsl.ir import Attribute, Operation, SSAValue

from .... import dialect as nv
from ....dialect.types.elements import is_tile, without_tile
from ...rewriting import add_result
from .nests import Access, Nest, guards_of
from .values import Raiser, Side, divides

Sides = tuple[Side, ...]


def shape_of(*values: SSAValue) -> tuple[int, ...]:
    """That which they broadcast to; none if all are scalars."""
    shapes = [value.type.shape for value in values if is_tile(value.type)]
    return tuple(map(max, zip(*shapes, strict=True)))


class MaskedRaiser(Raiser):
    def __init__(self, nest: Nest, tiled: Sequence[nv.ForOp]) -> None:
        counters = {loop.counter for loop in tiled}
        super().__init__(nest.outer[0], {v: uses & counters for v, uses in nest.uses.items()})
        self._nest = nest
        self._covered: set[nv.ForOp] = set()
        """The loops that the tile is wholly within."""
        self.is_shifted = False
        """Whether a tile is aligned to memory rather than to the inner loops, and so may start
        before 0."""

    def either_way(
        self, tests: Sequence[SSAValue], covered: Iterable[nv.ForOp] = ()
    ) -> Iterator[bool]:
        """Has the caller build both sides of a branch, and says whether all tests hold there.

        Where they do, the tile is within the `covered` loops, and so needs no masks for them.
        """
        here, made = self.here, self.made
        branch = here.insert(nv.IfOp(here.all(tests, "is_interior"), [], []))
        for region, holds in zip(branch.regions, (True, False), strict=True):
            self.here, self.made = here.inside(region.block), dict(made)
            self._covered = {*covered} if holds else set()
            yield holds
        self.here, self.made = here, made

    def like(self, model: Operation, operands: Sequence[SSAValue]) -> SSAValue:
        """An elementwise op, on scalars and tiles that broadcast."""
        return self._create(type(model), operands, model.result_types[0], model)

    def apply(self, kind: type[nv.ScalarOp], *operands: SSAValue) -> SSAValue:
        return self._create(kind, operands, kind.result_type(without_tile(operands[0].type)))

    def where(self, condition: SSAValue | None, chosen: SSAValue, other: SSAValue) -> SSAValue:
        if condition is None:
            return chosen
        return self._create(nv.WhereOp, (condition, chosen, other), without_tile(chosen.type))

    def _create(
        self,
        kind: type[Operation],
        operands: Sequence[SSAValue],
        element: Attribute,
        model: Operation | None = None,
    ) -> SSAValue:
        shape = shape_of(*operands)
        op = kind.create(
            operands=[self.spread(each, shape) if shape else each for each in operands],
            result_types=[nv.TileType(shape, element) if shape else element],
            properties=model.properties if model else {},
        )
        return self.here.value(op, model and model.results[0].name_hint)

    def all(self, tests: Sequence[SSAValue]) -> SSAValue | None:
        return reduce(lambda a, b: self.apply(nv.LogicalAndOp, a, b), tests) if tests else None

    def in_range(self, side: Side, sides: Sides) -> list[SSAValue]:
        """No test, if tiles end where the loop does."""
        is_inner = side.loop in self._nest.inner
        if side.loop in self._covered or (divides(side) and not self.is_shifted):
            return []
        counter = self.raised(side.loop.counter, sides)
        tests = [self.apply(nv.LtOp, counter, side.loop.upper)]
        if is_inner and self.is_shifted:
            tests.append(self.apply(nv.GeOp, counter, self.here.constant(0)))
        return tests

    def taken(self, op: Operation, sides: Sides) -> list[SSAValue]:
        """The conditions of the branches that it is in."""
        tests = ((self.raised(condition, sides), is_then) for condition, is_then in guards_of(op))
        return [test if is_then else self.apply(nv.LogicalNotOp, test) for test, is_then in tests]

    def _addressed(self, op: Access, sides: Sides) -> tuple[list[SSAValue], SSAValue | None]:
        """The indices and the mask, in one shape."""
        indices, tests = [self.raised(each, sides) for each in op.subscripts], self.taken(op, sides)
        shape = shape_of(*indices, *tests)
        used = [side for side, length in zip(sides, shape, strict=False) if length > 1]
        mask = self.all([*(test for side in used for test in self.in_range(side, sides)), *tests])
        if not shape:
            return indices, mask
        indices = [self.spread(i, shape) if is_tile(i.type) else i for i in indices]
        if not shape_of(*indices):
            indices[-1] = self.spread(indices[-1], shape)
        return indices, mask and self.spread(mask, shape)

    def _turn(self, op: Access, sides: Sides, shape: Sequence[int]) -> bool:
        """Whether its neighbours in memory lie along the first of two sides."""
        first = sides[0].loop if sides[0].loop in self._nest.outer else self._nest.inner[0]
        return len(shape) == 2 and min(shape) > 1 and self._nest.dense_axis(op) is first

    def _transposed(self, value: SSAValue) -> SSAValue:
        return self.here.value(nv.TransposeOp(value, (1, 0))) if is_tile(value.type) else value

    def load(self, op: nv.LoadOp, sides: Sides) -> SSAValue:
        buffer, name = self.raised(op.buffer, ()), op.result.name_hint
        indices, mask = self._addressed(op, sides) if op.subscripts else ([], None)
        if is_turned := self._turn(op, sides, shape_of(*indices)):
            indices, mask = [*map(self._transposed, indices)], mask and self._transposed(mask)
        loaded = self.read(buffer, indices, mask, op)
        loaded.name_hint = name
        if self.is_shifted and self._covered and isinstance(loaded.owner, nv.GatherOp):
            loaded.owner.starts_aligned = UnitAttr()
        return self._transposed(loaded) if is_turned else loaded

    def masked_store(self, op: nv.StoreOp, sides: Sides) -> None:
        (indices, mask), value = self._addressed(op, sides), self.raised(op.value, sides)
        value = self.spread(value, shape) if (shape := shape_of(*indices)) else value
        if self._turn(op, sides, shape):
            indices, mask = [*map(self._transposed, indices)], mask and self._transposed(mask)
            value = self._transposed(value)
        self.write(value, op.buffer, indices, mask, op)

    def read(
        self, buffer: SSAValue, indices: Sequence[SSAValue], mask: SSAValue | None, at: Operation
    ) -> SSAValue:
        """What is masked off gives zero."""
        if shape_of(*indices):
            op = self.here.insert(nv.GatherOp(buffer, indices, mask))
            op.unchecked, op.location = UnitAttr(), at.location
            return op.result
        load = self.here.insert(nv.LoadOp(buffer, indices))
        load.location = at.location
        if mask is None:
            return load.result
        branch = self.here.insert(nv.IfOp(mask, [], []))
        taken, skipped = (self.here.inside(region.block) for region in branch.regions)
        taken.yield_([taken.move(load).result])
        skipped.yield_([skipped.undefined(load.result.type)])
        return add_result(branch, load.result.type)

    def write(
        self,
        value: SSAValue,
        buffer: SSAValue,
        indices: Sequence[SSAValue],
        mask: SSAValue | None,
        at: Operation,
    ) -> None:
        if shape_of(*indices):
            op = self.here.insert(nv.ScatterOp(value, buffer, indices, mask))
            op.unchecked, op.location = UnitAttr(), at.location
            return
        store = self.here.insert(nv.StoreOp(value, buffer, indices))
        store.location = at.location
        if mask is not None:
            self.here.inside(self.here.insert(nv.IfOp(mask, [])).then_region.block).move(store)

    def check(self, op: nv.AssertOp, sides: Sides) -> None:
        holds, tests = self.raised(op.condition, sides), self.taken(op, sides)
        lengths = shape_of(holds, *tests)
        used = [side for side, length in zip(sides, lengths, strict=False) if length > 1]
        mask = self.all([*(test for side in used for test in self.in_range(side, sides)), *tests])
        holds = self.where(mask, holds, self.here.constant(True, i1))
        for axis in range(len(lengths)):
            total = self.here.insert(nv.ReduceOp([holds], axis))
            inner, (one, other) = self.here.inside(total.body.block), total.body.block.args
            inner.yield_([inner.apply(nv.LogicalAndOp, one, other)])
            holds = total.results[0]
        holds = self.here.value(nv.ItemOp(holds)) if lengths else holds
        self.here.clone(op, {op.condition: holds})
