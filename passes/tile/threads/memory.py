"""Loads, stores and atomics of tiles, and the copies that take a tile to shared memory."""

from xdsl.dialects.builtin import UnitAttr, i1
from xdsl.ir import Operation, SSAValue

from .... import dialect as nv
from ....analysis.layouts.coalescing import coalesced, vector_width
from ....analysis.layouts.shared import Move, Panels, without
from ....analysis.tiles import is_tile
from ....dialect import LinearLayout
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.traversal import backward_slice, body_of
from ....dialect.types.layout import is_packed
from ....dialect.types.linear_layout import Bases, bits_of, coordinates
from ..dots import DotPlan, panels_of
from ..staging import ReadOp, dots_fed_by
from .builder import Linear
from .conversions import Conversions
from .reads import layout_of
from .shared import Shared, SharedTiles
from .values import TileValues, with_first

_LOADS_IN_FLIGHT = 4
"""In a loop that fills shared memory while accumulators take most of the registers."""


class Accesses:
    def __init__(self, values: TileValues, shared: SharedTiles, conversions: Conversions) -> None:
        self._values, self._build, self._addresses = values, values.build, values.addresses
        self._shared, self._conversions = shared, conversions
        self.staged: dict[nv.ForOp, list[Operation]] = {}
        """The copies of each loop that has stages."""

    def _vector(self, op: nv.TileAccessOp, layout: LinearLayout) -> Bases:
        width = vector_width(layout, self._values.staging.strides.contiguity(op).width)
        return bits_of(width - 1)

    def load(self, op: ReadOp) -> None:
        values, build, layout = self._values, self._build, layout_of(op.result)
        if layout.is_shared:
            return self._load_to_shared(op)
        vector = self._vector(op, layout)
        tile = values.allocate(
            op.tile_type.element, with_first(layout, vector), op.result.name_hint
        )
        with build.each(without(layout, vector).register) as step:
            at = build.of_thread(layout.thread) ^ step
            values.write(tile, at, self._addresses.load(op, at, 1 << len(vector)))
        values.held[op.result] = tile

    def store(self, op: nv.TileStoreOp | nv.ScatterOp) -> None:
        build, layout = self._build, layout_of(op.value)
        vector = self._vector(op, layout)
        # Several threads may store to one element, which is no race for a volatile store.
        are_distinct = op.IS_WINDOW or op.unchecked or self._is_injective(op)
        may_collide = not (are_distinct or is_packed(op.memref))
        with (
            build.only_if(build.is_owner(layout)),
            build.each(without(layout, vector).register) as step,
        ):
            at = build.of_thread(layout.thread) ^ step
            value = self._values.vector(op.value, at, vector)
            with build.only_if(self._addresses.conditions(op, at)):
                indices = self._addresses.subscripts(op, at)
                store = nv.StoreOp(value, op.buffer, indices, "volatile" if may_collide else None)
                build.here.insert(store).unsplit = UnitAttr() if vector else None

    def _is_injective(self, op: nv.TileAccessOp) -> bool:
        """Whether each bit of an element's number is a bit of one of its indices."""
        shown: set[int] = set()
        for index in (index for index in op.indices if is_tile(index.type)):
            steps = self._values.staging.strides.of(index).of_bits
            known = [step for step in steps if step]
            are_bits = all(step > 0 and step.bit_count() == 1 for step in known)
            if None not in steps and are_bits and len(set(known)) == len(known):
                shown.update(n for n, step in enumerate(steps) if step)
        return 1 << len(shown) == op.tile_type.size

    def atomic(self, op: nv.TileAtomicOp) -> None:
        values, build, layout = self._values, self._build, layout_of(op.value)
        element, is_used = op.tile_type.element, bool(values.reads.of[op.result])
        tile = values.allocate(element, layout, op.result.name_hint) if is_used else None
        with build.each(layout.register) as step:
            at = build.of_thread(layout.thread) ^ step
            value = values.element(op.value, at)
            conditions = [*build.is_owner(layout), *self._addresses.conditions(op, at)]

            def update() -> SSAValue:
                operands = [value, op.buffer, *self._addresses.subscripts(op, at)]
                properties = {"kind": op.kind}
                made = nv.AtomicOp.create(
                    operands=operands, result_types=[element], properties=properties
                )
                return build.here.value(made)

            if tile is None:
                with build.only_if(conditions):
                    update()
            else:
                old = build.choose(conditions, update, lambda: build.here.undefined(element))
                values.write(tile, at, old)
        if tile is not None:
            tiles = (
                self._conversions.through_shared([tile], layout, layout)
                if 0 in layout.thread
                else [tile]
            )
            values.held[op.result] = tiles[0]

    # To shared memory

    def _load_to_shared(self, op: ReadOp) -> None:
        values, panels, loop = self._values, panels_of(op.tile_type), op.parent_op()
        if layout_of(op.result) != panels.layout or not values.staging.is_recomputable(op):
            values.refuse_layout()
        has_stages = isinstance(loop, nv.ForOp) and loop.stages is not None
        is_staged = has_stages and values.staging.can_prefetch(op)
        buffer = self._shared.for_panels(panels, op.result, is_staged)
        tile = self._shared.held[op.result] = Shared(buffer, panels.layout.offset)
        values.recomputes = True
        # The pipeliner would start any copy early that came next to the staged ones.
        if not (is_staged if has_stages else values.staging.can_copy(op)):
            self._load_by_elements(op, tile)
        else:
            copies = [self._copy(op, tile, panels, n) for n in range(panels.count)]
            if is_staged and isinstance(loop, nv.ForOp):
                self.staged.setdefault(loop, []).extend(copies)
        values.recomputes = False

    def _copy(self, op: ReadOp, tile: Shared, panels: Panels, panel: int) -> Operation:
        build, shape = self._build, op.tile_type.shape
        down, across = divmod(panel, shape[-1] // panels.columns)
        first = down * panels.rows * shape[-1] + across * panels.columns
        which = [build.here.constant(panel)]
        if (
            op.IS_WINDOW
            and op.mask is None
            and not any(coordinates(shape, op.tile_type.size - 1)[:-2])
        ):
            origin = self._addresses.subscripts(op, Linear((), first))
            return build.here.insert(nv.TileCopyOp(op.buffer, origin, tile.buffer, which))
        copy = build.here.insert(nv.RowCopyOp(op.buffer, tile.buffer, which))
        with build.inside(copy, block := copy.body.block):
            block.args[0].name_hint = "row"
            at = Linear(((block.args[0], bits_of((panels.rows - 1) * shape[-1])),), first)
            is_wanted = (
                self._values.element(op.mask, at) if op.mask else build.here.constant(True, i1)
            )
            build.here.yield_([is_wanted, *self._addresses.subscripts(op, at)])
        return copy

    def _load_by_elements(self, op: ReadOp, tile: Shared) -> None:
        build, width = self._build, self._values.staging.strides.contiguity(op).width
        layout = coalesced(op.tile_type.shape, build.warps, width)
        vector = self._vector(op, layout)
        self._conversions.barrier()
        with (
            build.only_if(build.is_owner(layout)),
            build.each(without(layout, vector).register, unroll=_LOADS_IN_FLIGHT) as step,
        ):
            at = build.of_thread(layout.thread) ^ step
            value = self._addresses.load(op, at, 1 << len(vector))
            move = Move("vector", vector, layout.lane, 1 << len(vector))
            self._shared.store(tile, self._shared.indices(tile, at), value, move)
        self._publish(op.result)

    def to_shared(self, op: nv.ConvertLayoutOp) -> None:
        type, layout = op.tile_type, layout_of(op.result)
        panels = panels_of(type)
        if layout != panels.layout and len(type.shape) == 2:
            panels = panels_of(type, is_transposed=True)
            if layout != panels.layout.transposed((1, 0)):
                self._values.refuse_layout()
        buffer = self._shared.for_panels(panels, op.result)
        tile = self._shared.held[op.result] = Shared(buffer, layout.offset)
        self._conversions.barrier()
        self._shared.write(tile, op.input, layout_of(op.input), Linear())
        self._publish(op.result)

    def _publish(self, tile: SSAValue) -> None:
        plans = (DotPlan.of(op, self._values.arch, self._build.warps) for op in dots_fed_by(tile))
        if any(plan.kind == "wgmma" for plan in plans):
            self._build.here.insert(nv.ProxyFenceOp("shared"))
        self._conversions.barrier()

    def move_copies_first(self) -> None:
        """The pipeliner takes the copies with which a loop starts."""
        for loop, copies in self.staged.items():
            ops = body_of(loop.body.block)
            inputs = (v for copy in copies for op in copy.walk() for v in op.operands)
            leading = {*backward_slice(inputs, ops), *copies}
            builder = OpBuilder(
                loop.body.block, next((op for op in ops if op not in leading), None), loop
            )
            for op in (op for op in ops if op in leading):
                builder.move(op)
