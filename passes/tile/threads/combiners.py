"""Reductions and scans: within a thread, then across lanes, and then across warps.

A partial result keeps the tile's element numbers. Its layout just lacks the bits already combined.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from xdsl.ir import SSAValue

from .... import dialect as nv
from ....analysis.layouts.coalescing import with_registers
from ....analysis.layouts.shared import without
from ....dialect import LinearLayout
from ....dialect.types.linear_layout import Bases, axis_bits, bits_of
from .builder import Linear, Values
from .conversions import Conversions
from .reads import layout_of
from .values import Registers, Source, TileValues, element_type

_MOST_GATHERED = 32


def _dropped(layout: LinearLayout, bits: int) -> LinearLayout:
    return layout.mapped(layout.shape, lambda basis: basis & ~bits)


def _warps_in_registers(layout: LinearLayout, bits: int) -> LinearLayout:
    """Each warp gets what all the warps along an axis have; if that is much, only a part of it."""
    moved = tuple(basis for basis in layout.warp if basis & bits)
    if layout.registers << len(moved) > _MOST_GATHERED:
        return with_registers(layout, moved)
    gathered = _dropped(layout, sum(moved))
    return replace(gathered, register=moved + gathered.register)


class Combiner:
    def __init__(
        self, op: nv.ReduceOp | nv.ScanOp, values: TileValues, conversions: Conversions
    ) -> None:
        self._op, self._values, self._build = op, values, values.build
        self._conversions = conversions

    def lower(self) -> None:
        op, layout = self._op, layout_of(self._op.inputs[0])
        axis = axis_bits(layout.shape, op.axis)
        if isinstance(op, nv.ScanOp):
            tiles = self._prefixes(op.inputs, layout, bits_of(axis), is_inclusive=True)
        else:
            tiles = self._reduced(op.inputs, layout, axis)
            tiles = [replace(t, layout=t.layout.projected(op.tile_type.shape)) for t in tiles]
        self._values.held.update(zip(op.results, tiles, strict=True))

    def _combine(self, earlier: Values, later: Values) -> Values:
        return self._build.here.inline(self._op.body, [*earlier, *later])

    def _allocate(self, layout: LinearLayout) -> list[Registers]:
        pairs = zip(self._op.inputs, self._op.results, strict=True)
        return [self._values.allocate(element_type(a), layout, b.name_hint) for a, b in pairs]

    def _read(self, sources: Sequence[Source], at: Linear) -> Values:
        return [self._values.element(source, at) for source in sources]

    def _write(self, tiles: Sequence[Registers], at: Linear, values: Values) -> None:
        for tile, value in zip(tiles, values, strict=True):
            self._values.write(tile, at, value)

    def _in_thread(
        self,
        sources: Sequence[Source],
        start: Linear,
        run: Bases,
        prefixes: Sequence[Registers] = (),
        is_inclusive: bool = True,
    ) -> Values:
        """Combines the registers that `run` spans, in order, and gives the total."""
        build = self._build
        if not run and not prefixes:
            return self._read(sources, start)

        def step(count: SSAValue, so_far: Values) -> Values:
            here, position = build.here, count
            if self._op.reverse:
                position = here.apply(nv.SubOp, here.constant((1 << len(run)) - 1), count)
            own = self._read(sources, at := start ^ Linear(((position, run),)))
            # The choice is gone once the loop is unrolled.
            total = here.select(here.apply(nv.EqOp, count, 0), own, self._combine(so_far, own))
            self._write(prefixes, at, (total if is_inclusive else so_far) if prefixes else ())
            return total

        initial = [build.here.undefined(element_type(source)) for source in sources]
        for value in initial:
            value.name_hint = "partial"
        return build.fold(1 << len(run), "j", initial, step)

    def _reduced(
        self, sources: Sequence[Source], layout: LinearLayout, axis: int
    ) -> list[Registers]:
        build, in_warps = self._build, sum(layout.warp) & axis
        tiles = self._allocate(partial := _dropped(layout, axis - in_warps))
        run = tuple(sorted(basis for basis in layout.register if basis & axis))
        with build.each(partial.register) as step:
            total = self._in_thread(sources, build.of_thread(layout.thread) ^ step, run)
            for lanes in _runs([n for n, basis in enumerate(layout.lane) if basis & axis]):
                total = self._butterfly(total, lanes)
            self._write(tiles, build.of_thread(partial.thread) ^ step, total)
        if not in_warps:
            return tiles
        convert, gathered = self._conversions.convert, _warps_in_registers(partial, axis)
        tiles = self._reduced(convert(tiles, partial, gathered), gathered, axis)
        found, wanted = _dropped(gathered, axis), _dropped(partial, axis)
        return tiles if found == wanted else convert(tiles, found, wanted)

    def _butterfly(self, values: Values, lanes: range) -> Values:
        here = self._build.here

        def step(count: SSAValue, own: Values) -> Values:
            distance = self._build.here.apply(nv.LShiftOp, first, count)
            return self._combine(own, [self._conversions.shuffle("xor", v, distance) for v in own])

        first = here.constant(1 << lanes[0])
        return self._build.fold(len(lanes), "level", values, step)

    def _prefixes(
        self, sources: Sequence[Source], layout: LinearLayout, bits: Bases, is_inclusive: bool
    ) -> list[Registers]:
        """Scans the lowest run of bits that lie together, and then the totals of those runs.

        No identity is known, so the first element of an exclusive scan has no meaning.
        """
        build, convert = self._build, self._conversions.convert
        if bits and bits[0] in layout.warp:
            wide = _warps_in_registers(layout, sum(bits))
            tiles = self._prefixes(convert(sources, layout, wide), wide, bits, is_inclusive)
            return convert(tiles, wide, layout)
        run = tuple(takewhile(layout.register.__contains__, bits))
        lanes = _runs([layout.lane.index(b) for b in takewhile(layout.lane.__contains__, bits)])
        run = run or tuple(layout.lane[n] for each in lanes[:1] for n in each)
        rest, upper = bits[len(run) :], _dropped(layout, sum(run))
        tiles, totals = self._allocate(layout), self._allocate(upper) if rest else []
        with build.each(without(layout, run).register) as step:
            at = build.of_thread(layout.thread) ^ step
            if lanes:
                total = self._across_lanes(sources, at, lanes[0], tiles, is_inclusive, bool(rest))
            else:
                total = self._in_thread(sources, at, run, tiles, is_inclusive)
            self._write(totals, build.of_thread(upper.thread) ^ step, total if rest else ())
        if not rest:
            return tiles
        before = self._prefixes(totals, upper, rest, is_inclusive=False)
        with build.each(layout.register) as step:
            here, at = build.here, build.of_thread(layout.thread) ^ step
            earlier = self._read(before, at.mapped(lambda element: element & ~sum(run)))
            combined = self._combine(earlier, own := self._read(tiles, at))
            if not is_inclusive:
                combined = here.select(self._is_first(at, run), earlier, combined)
            self._write(tiles, at, here.select(self._is_first(at, rest), own, combined))
        return tiles

    def _is_first(self, at: Linear, bits: Bases) -> SSAValue:
        position = self._build.number(at.mapped(lambda element: element & sum(bits)))
        return self._build.here.apply(nv.EqOp, position, sum(bits) if self._op.reverse else 0)

    def _across_lanes(
        self,
        sources: Sequence[Source],
        at: Linear,
        lanes: range,
        prefixes: Sequence[Registers],
        is_inclusive: bool,
        needs_total: bool,
    ) -> Values:
        """Hillis and Steele's scan, over lanes whose numbers differ in consecutive bits."""
        build, shuffle, reverse = self._build, self._conversions.shuffle, self._op.reverse
        mode, unit = "down" if reverse else "up", 1 << lanes[0]
        mask = (unit << len(lanes)) - unit
        ahead = build.here.apply(nv.BitwiseAndOp, build.lane(), mask, "ahead")
        if reverse:
            ahead = build.here.apply(nv.BitwiseXorOp, ahead, mask, "ahead")

        def step(count: SSAValue, own: Values) -> Values:
            here = build.here
            distance = here.apply(nv.LShiftOp, here.constant(unit), count, "distance")
            combined = self._combine([shuffle(mode, value, distance) for value in own], own)
            return here.select(here.apply(nv.GeOp, ahead, distance), combined, own)

        scanned = build.fold(len(lanes), "level", self._read(sources, at), step)
        self._write(
            prefixes, at, scanned if is_inclusive else [shuffle(mode, v, unit) for v in scanned]
        )
        if not needs_total:
            return ()
        here, lane = build.here, build.lane()
        last = (
            here.apply(nv.BitwiseAndOp, lane, ~mask)
            if reverse
            else here.apply(nv.BitwiseOrOp, lane, mask)
        )
        return [shuffle("idx", value, last) for value in scanned]


def _runs(numbers: Sequence[int]) -> list[range]:
    """Joins those that count up."""
    runs: list[range] = []
    for n in numbers:
        is_next = runs and runs[-1].stop == n
        runs.append(range(runs.pop().start if is_next else n, n + 1))
    return runs
