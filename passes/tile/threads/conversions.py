"""The code of layout conversions: by shuffles within a warp, or through shared memory."""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.dialects.builtin import IntegerType, Signedness, VectorType
from xdsl.ir import Block, Operation, SSAValue

from .... import dialect as nv
from ....analysis.layouts.conversions import (
    Exchange,
    Shuffles,
    by_shuffles,
    exchanged,
    through_shared,
)
from ....analysis.layouts.shared import without
from ....analysis.layouts.views import offset_of, source_of
from ....dialect import LinearLayout
from ....dialect.arch import WARP_SIZE
from ....dialect.numerics.dtypes import I32, lane_dtype
from ....dialect.ops.control.structured import is_control_flow
from ....dialect.ops.effects import is_pure
from ....dialect.ops.sync.threads import ShuffleMode
from ....dialect.traversal import ancestors, block_of
from ....dialect.types.layout import round_up
from ....dialect.types.linear_layout import Bases, log2, preimage
from .builder import Linear
from .reads import layout_of
from .shared import Shared, SharedTiles
from .values import Registers, Source, TileValues, can_be_vector, element_type, name_of, with_first

_PRIVATE_BYTES = 512
"""Up to this, a conversion gets a buffer of its own, which can save a barrier."""


class Conversions:
    def __init__(self, values: TileValues, shared: SharedTiles) -> None:
        self._values, self._shared, self._build = values, shared, values.build
        self._waits: dict[Block, list[Operation]] = {}
        self._guards: list[tuple[Operation, Operation]] = []

    def convert(
        self, sources: Sequence[Source], old: LinearLayout, new: LinearLayout
    ) -> list[Registers]:
        if plan := by_shuffles(old, new):
            return [self._shuffled(source, old, new, plan) for source in sources]
        return self.through_shared(sources, old, new)

    def slice(self, op: nv.SliceOp) -> Registers:
        """One that only some threads hold. They pass it to those that hold the other slices."""
        values, build = self._values, self._build
        old, new, offset = layout_of(op.input), layout_of(op.result), offset_of(op)
        if new.thread != old.projected(new.shape).thread:
            values.refuse_layout()
        cut = sum(1 << n for n, basis in enumerate(old.thread) if basis and not new.thread[n])
        owner = sum(1 << n for n, basis in enumerate(old.thread) if basis & offset)
        tile = values.allocate(op.tile_type.element, new, op.result.name_hint)
        with build.each(new.register) as step:
            at = (
                build.of_thread(old.thread)
                ^ step.mapped(source_of(op))
                ^ offset & sum(old.register)
            )
            value = values.element(op.input, at)
            if cut < WARP_SIZE:
                kept = build.here.apply(nv.BitwiseAndOp, build.lane(), ~cut)
                value = self.shuffle("idx", value, build.here.apply(nv.BitwiseOrOp, kept, owner))
            values.write(tile, build.of_thread(new.thread) ^ step, value)
        return tile if cut < WARP_SIZE else self.through_shared([tile], new, new, owner)[0]

    # Barriers

    def barrier(self) -> Operation:
        op = self._build.here.insert(nv.BarrierOp())
        self._waits.setdefault(block_of(op), []).append(op)
        return op

    def guard(self, before_writes: Operation, after_writes: Operation) -> None:
        """The first of two barriers only keeps a private buffer from its last use's readers."""
        self._guards.append((before_writes, after_writes))

    def drop_needless_barriers(self) -> None:
        """Another barrier in the loop's body, or no loop at all, does what the guard would."""
        guards = {guard for guard, _ in self._guards}
        for guard, own in self._guards:
            repeats = any(
                is_control_flow(o) and not isinstance(o, nv.IfOp) for o in ancestors(guard)
            )
            others = [
                op for op in self._waits[block_of(guard)] if op is not own and op not in guards
            ]
            if others or not repeats:
                self._waits[block_of(guard)].remove(guard)
                block_of(guard).erase_op(guard)
        for op in (op for waits in self._waits.values() for op in waits):
            earlier = op.prev_op
            while earlier is not None and not _may_touch_memory(earlier):
                earlier = earlier.prev_op
            if isinstance(earlier, nv.BarrierOp):
                block_of(op).erase_op(op)

    # Shared memory

    def through_shared(
        self, sources: Sequence[Source], old: LinearLayout, new: LinearLayout, owner: int = 0
    ) -> list[Registers]:
        """Of the threads that hold copies, only the one with the bits of `owner` is heard."""
        shared, elements = self._shared, [*map(element_type, sources)]
        widest = max(elements, key=shared.size_of)
        matrices = shared.has_matrices(widest, True), shared.has_matrices(widest, False)
        plan = through_shared(old, new, shared.size_of(widest), matrices)
        count, rounds = 1 << len(plan.offsets), plan.rounds
        is_private = count * sum(map(shared.size_of, elements)) <= _PRIVATE_BYTES and not rounds
        tiles, offset = list[Shared](), 0
        for element in elements:
            buffer = shared.allocate(element, [count], "scratch", 0, None if is_private else offset)
            tiles.append(Shared(buffer, plan.offsets + rounds))
            offset = round_up(offset + count * shared.size_of(element), 128)
        old, part = without(old, rounds), without(new, rounds)
        moves = [shared.move(tile, part, is_store=False) for tile in tiles]
        targets = [
            self._values.allocate(
                element_type(source), with_first(new, move.vector), name_of(source)
            )
            for source, move in zip(sources, moves, strict=True)
        ]
        with self._build.each(rounds, "round") as round:
            guard = self.barrier()
            for tile, source in zip(tiles, sources, strict=True):
                shared.write(tile, source, old, round, owner)
            written = self.barrier()
            for target, tile, move in zip(targets, tiles, moves, strict=True):
                shared.read_into(target, tile, part, move, Linear(), round)
        if is_private:
            self.guard(guard, written)
        return targets

    # Shuffles

    def _shuffled(
        self, source: Source, old: LinearLayout, new: LinearLayout, plan: Shuffles
    ) -> Registers:
        values, build, element = self._values, self._build, element_type(source)
        packed = _packed(source, old, new)
        bits = lane_dtype(element).width() << len(packed)
        word = IntegerType(bits, Signedness.UNSIGNED) if packed else element
        tile = values.allocate(word, without(old, packed), "words" if packed else name_of(source))
        with build.each(tile.layout.register) as step:
            value = values.vector(source, at := build.of_thread(old.thread) ^ step, packed)
            values.write(tile, at, build.here.value(nv.BitcastOp(value, word)) if packed else value)
        for exchange in plan.exchanges:
            tile = self._exchange(tile, exchange)
        if not (plan.gathers or packed):
            return tile
        target = values.allocate(element, with_first(new, packed), name_of(source))
        with build.each(without(new, packed).register) as step:
            at, kept = build.of_thread(new.thread) ^ step, sum(tile.layout.register)
            own = build.of_thread(tile.layout.thread) ^ step.mapped(lambda e: e & kept)
            value = values.element(tile, own)
            if plan.gathers:
                lanes = tile.layout.lane
                lane = at.mapped(lambda e: preimage(lanes, e & sum(lanes)) or 0)
                value = self.shuffle("idx", value, build.number(lane, "source_lane"))
            if packed:
                value = build.here.value(
                    nv.BitcastOp(value, VectorType(element, [1 << len(packed)]))
                )
            values.write(target, at, value)
        return target

    def shuffle(self, mode: ShuffleMode, value: SSAValue, lane: SSAValue | int) -> SSAValue:
        here = self._build.here
        lane = here.constant(lane, I32.type) if isinstance(lane, int) else lane
        return here.value(nv.ShuffleOp(mode, value, lane))

    def _exchange(self, tile: Registers, exchange: Exchange) -> Registers:
        values, build, (position, basis) = self._values, self._build, exchange
        old, new = tile.layout, exchanged(tile.layout, exchange)
        is_upper = build.has_bits(1 << position, 1 << position, "is_upper")
        partner = old.thread[position]
        target = replace(tile, layout=new)
        if not partner:
            target = values.allocate(element_type(tile), new, name_of(tile))
        with build.each(without(old, [basis]).register) as step:
            here, at = build.here, build.of_thread(new.thread) ^ step
            low, high = (
                values.element(tile, build.of_thread(old.thread) ^ step ^ n) for n in (0, basis)
            )
            if not partner:
                values.write(target, at, here.value(nv.WhereOp(is_upper, high, low)))
            else:
                sent = here.value(nv.WhereOp(is_upper, low, high), "sent")
                received = self.shuffle("xor", sent, 1 << position)
                received.name_hint = "received"
                first, second = here.select(is_upper, [received, high], [low, received])
                first.name_hint, second.name_hint = "low", "high"
                values.write(target, at, first)
                values.write(target, at ^ partner, second)
        return target


def _may_touch_memory(op: Operation) -> bool:
    """Ops on tiles count for nothing, since their code already stands before them."""
    return not (is_pure(type(op)) or isinstance(op, nv.AllocOp | nv.TileAccessOp))


def _packed(source: Source, old: LinearLayout, new: LinearLayout) -> Bases:
    """Narrow elements that stay together, and so can travel in one word."""
    dtype = lane_dtype(element := element_type(source))
    if not can_be_vector(element) or dtype.width() >= 32 or dtype.kind is nv.Kind.BOOL:
        return ()
    common = sorted(set(old.register) & set(new.register))
    return tuple(common[: log2(32 // dtype.width())])
