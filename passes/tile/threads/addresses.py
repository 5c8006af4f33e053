"""An element's indices in a buffer, and the tests of whether it lies inside.

A comparison such as `left + column < size` has the same scalars for a whole tile. So they are
subtracted once and clamped to 32 bits, with the thread's own part. Once the loop over registers is
unrolled, each element then takes one comparison with a constant.
"""

from collections.abc import Callable, Sequence
from typing import cast

from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation, SSAValue

from .... import dialect as nv
from ....analysis.layouts.views import tile_of
from ....analysis.tiles import is_tile
from ....dialect.numerics.dtypes import I32, INDEX, UI64
from ....dialect.ops.constant import constant_integer
from ....dialect.ops.scalar.base import ComparisonOp
from ....dialect.types.layout import sizes_of
from ....dialect.types.linear_layout import bits_of, coordinates, log2
from ..staging import ReadOp, Staging
from .builder import Linear, ThreadBuilder

_LARGEST_SPAN = 1 << 28


def _axis_name(shape: Sequence[int], axis: int) -> str:
    return "column" if axis == len(shape) - 1 else "row"


class Addresses:
    def __init__(
        self,
        build: ThreadBuilder,
        staging: Staging,
        element: Callable[[SSAValue, Linear], SSAValue],
        index_bits: int,
    ) -> None:
        self._build, self._staging, self._element = build, staging, element
        self._indices, self._index_bits = staging.strides.indices, index_bits

    def coordinate(self, shape: Sequence[int], axis: int, at: Linear) -> SSAValue:
        name = _axis_name(shape, axis)
        return self._build.number(at.mapped(lambda e: coordinates(shape, e)[axis]), name)

    def subscripts(self, op: nv.TileAccessOp, at: Linear) -> list[SSAValue]:
        if not op.IS_WINDOW:
            return [self._element(each, at) if is_tile(each.type) else each for each in op.indices]
        shape, outer = op.tile_type.shape, len(op.indices) - len(op.tile_type.shape)
        moved = (
            self._build.add(start, self.coordinate(shape, axis, at), name=_axis_name(shape, axis))
            for axis, start in enumerate(op.indices[outer:])
        )
        return [*op.indices[:outer], *moved]

    def conditions(self, op: nv.TileAccessOp, at: Linear) -> list[SSAValue]:
        """That the element is inside the buffer, and that its mask is true."""
        if op.unchecked:
            return [] if op.mask is None else [self._element(op.mask, at)]
        build, shape, found = self._build, op.tile_type.shape, list[SSAValue]()
        bits = bits_of(op.tile_type.size - 1)
        for n, (index, static) in enumerate(zip(op.indices, sizes_of(op.memref), strict=True)):
            size = build.hoisted(
                (op.buffer, n), lambda n=n: build.here.value(nv.DimOp(op.buffer, n))
            )
            axis = n - len(op.indices) + len(shape)
            if not is_tile(index.type):
                is_moving = op.IS_WINDOW and axis >= 0
                steps = [coordinates(shape, bit)[axis] if is_moving else 0 for bit in bits]
                found += self._bounds(index, steps, size, static, at)
            elif (steps := self._affine(index)) is not None:
                found += self._bounds(self._first(index), steps, size, static, at)
            else:
                values = self._element(index, at), size
                index, size = (build.here.value(nv.CastOp(value, UI64.type)) for value in values)
                found.append(build.here.apply(nv.LtOp, index, size))
        return found if op.mask is None else [*found, self._element(op.mask, at)]

    def _bounds(
        self, start: SSAValue, steps: Sequence[int], size: SSAValue, static: int | None, at: Linear
    ) -> list[SSAValue]:
        low, high = self._indices.ranges.of(start)
        high -= high % (self._indices.divisor(start) or 1)
        found: list[SSAValue] = []
        if low + sum(step for step in steps if step < 0) < 0:
            zero = self._build.hoisted(0, lambda: self._build.here.constant(0))
            found.append(self._compare(nv.GeOp, start, steps, zero, at))
        if static is None or high + sum(step for step in steps if step > 0) >= static:
            found.append(self._compare(nv.LtOp, start, steps, size, at))
        return found

    def load(self, op: ReadOp, at: Linear, lanes: int) -> SSAValue:
        """An element, or a vector of neighbours that are all inside or all outside."""
        build, element = self._build, op.tile_type.element

        def read() -> SSAValue:
            width = lanes if lanes > 1 else None
            load = build.here.insert(nv.LoadOp(op.buffer, self.subscripts(op, at), width))
            load.guarded = op.starts_aligned if width else None
            return load.result

        def fill() -> SSAValue:
            if op.fill is None:
                type = VectorType(element, [lanes]) if lanes > 1 else element
                return build.here.constant(nv.Bits(0), type)
            return build.here.value(nv.SplatOp(op.fill, lanes)) if lanes > 1 else op.fill

        return build.choose(self.conditions(op, at), read, fill)

    def comparison(self, op: Operation, at: Linear) -> SSAValue | None:
        """For two tiles of indices that each are a scalar plus constant steps."""
        if not isinstance(op, ComparisonOp) or tile_of(op.lhs).element != INDEX.type:
            return None
        left, right = self._affine(op.lhs), self._affine(op.rhs)
        if left is None or right is None:
            return None
        steps = [a - b for a, b in zip(left, right, strict=True)]
        one, other = self._first(op.lhs), self._first(op.rhs)
        if any(left):
            return self._compare(type(op), one, steps, other, at)
        mirrored = {nv.LtOp: nv.GtOp, nv.GtOp: nv.LtOp, nv.LeOp: nv.GeOp, nv.GeOp: nv.LeOp}
        kind = cast(type[ComparisonOp], mirrored.get(cast(type[nv.LtOp], type(op)), type(op)))
        return self._compare(kind, other, right, one, at)

    def _affine(self, tile: SSAValue) -> list[int] | None:
        steps = [step for step in self._staging.strides.of(tile).of_bits if step is not None]
        is_known = self._staging.is_formula(tile) and 1 << len(steps) == tile_of(tile).size
        return steps if is_known and sum(map(abs, steps)) < _LARGEST_SPAN else None

    def _first(self, tile: SSAValue) -> SSAValue:
        return self._build.hoisted(("first", tile), lambda: self._element(tile, Linear()))

    def _compare(
        self,
        kind: type[ComparisonOp],
        start: SSAValue,
        steps: Sequence[int],
        limit: SSAValue,
        at: Linear,
    ) -> SSAValue:
        """`start` plus the steps of the element's bits, against `limit`."""
        build = self._build
        if not any(steps):
            return build.hoisted(
                (kind, start, limit), lambda: build.here.apply(kind, start, limit, "holds")
            )

        def weight(element: int) -> int:
            return sum(steps[log2(bit)] for bit in bits_of(element))

        # The counters of an element's number set different bits, so their weights add up.
        own, rest = at.mapped(weight).split(build.thread)

        def room() -> SSAValue:
            distance = self._distance(start, limit, sum(map(abs, steps)) + 1)
            if any(own):
                distance = build.here.apply(nv.SubOp, distance, build.weighted(build.thread, own))
            return build.here.value(nv.CastOp(distance, I32.type), "room")

        threshold = build.hoisted((start, limit, *steps, own), room)
        parts = [build.weighted(counter, weights) for counter, weights in rest.terms]
        offset = build.add(*parts, build.here.constant(rest.constant))
        return build.here.apply(
            kind, build.here.value(nv.CastOp(offset, I32.type)), threshold, "holds"
        )

    def _distance(self, start: SSAValue, limit: SSAValue, most: int) -> SSAValue:
        """`limit - start`, clamped. Either may be as large as an index can be."""
        here, ranges = self._build.here, self._indices.ranges

        def clamped(value: SSAValue, low: SSAValue | int, high: SSAValue | int) -> SSAValue:
            return here.apply(nv.MinOp, here.apply(nv.MaxOp, value, low, "bound"), high, "bound")

        if constant_integer(start) == 0 and ranges.of(limit).low >= 0:
            return here.apply(nv.MinOp, limit, most, "bound")
        if constant_integer(start) == 0:
            return clamped(limit, -most, most)
        if ranges.of(limit).low < 0:
            (low, high), last = ranges.of(start), (1 << self._index_bits - 1) - 1 - most
            below = here.apply(nv.MaxOp, start, ~last) if low < ~last else start
            above = here.apply(nv.MinOp, start, last) if high > last else start
            limit = clamped(
                limit, here.apply(nv.SubOp, below, most), here.apply(nv.AddOp, above, most)
            )
            return here.apply(nv.SubOp, limit, start, "distance")
        if ranges.of(start).low < 0:
            start = here.apply(nv.MaxOp, start, here.apply(nv.SubOp, limit, most))
        return clamped(here.apply(nv.SubOp, limit, start), -most, most)
