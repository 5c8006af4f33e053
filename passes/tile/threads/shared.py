"""Tiles in shared memory: their buffers, and moving them to and from registers."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace
from math import prod
from typing import cast

from xdsl.dialects.builtin import IntAttr, MemRefType, NoneAttr, UnitAttr, VectorType
from xdsl.ir import Attribute, Operation, SSAValue

from .... import dialect as nv
from ....analysis.layouts.shared import Move, Panels, best_move, unswizzled, without
from ....analysis.layouts.views import tile_of
from ....dialect import Arch, LinearLayout
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.numerics.dtypes import INDEX
from ....dialect.traversal import block_of
from ....dialect.types.linear_layout import Bases, coordinates, preimage
from ....dialect.types.swizzle import CHUNK, swizzle_of
from ..staging import only_renames_axes
from .builder import Linear
from .values import Registers, Source, TileValues, can_be_vector, with_first

_STMATRIX = Arch.named("sm_90")


@dataclass(frozen=True)
class Shared:
    buffer: SSAValue
    offsets: Bases
    """After those of the buffer come any of rounds, which reuse it."""

    @property
    def memref(self) -> MemRefType:
        return cast(MemRefType, self.buffer.type)

    @property
    def element(self) -> Attribute:
        type = self.memref.element_type
        return type.element if isinstance(type, nv.ArrayType) else type


def stored_type(element: Attribute) -> Attribute:
    """Elements that would share a byte get one each, so that threads can store them apart."""
    dtype = nv.dtype_of(element)
    return nv.ArrayType(1, element) if dtype and dtype.is_sub_byte else element


class SharedTiles:
    def __init__(self, values: TileValues) -> None:
        self._values, self._build = values, values.build
        self.held: dict[SSAValue, Shared] = {}
        self.origins: dict[SSAValue, Operation] = {}
        """The op for which each buffer was made."""
        self._owners: dict[Hashable, dict[SSAValue, SSAValue]] = defaultdict(dict)
        """For each type of buffer, the last tile in each buffer."""

    def size_of(self, element: Attribute) -> int:
        return nv.layout_of(element, self._values.index_bits).size

    def allocate(
        self,
        element: Attribute,
        shape: list[int],
        name: str | None,
        swizzle: int = 0,
        scratch: int | None = None,
    ) -> SSAValue:
        layout = nv.SwizzleAttr(swizzle) if swizzle else NoneAttr()
        type = MemRefType(stored_type(element), shape, layout, nv.MemoryAttr(nv.Memory.SHARED))
        op = nv.AllocOp(type, dynamic=True, alignment=None if swizzle else 128)
        op.scratch = None if scratch is None else IntAttr(scratch)

        def make(top: OpBuilder) -> SSAValue:
            return OpBuilder(top.block, top.anchor, self._values.op).value(op, name)

        self.origins[op.result] = self._values.op
        return self._build.at_top(op, make)

    def for_panels(self, panels: Panels, tile: SSAValue, is_staged: bool = False) -> SSAValue:
        """It may be that of a tile that is no longer needed, since a barrier precedes each fill."""
        rows = [panels.rows] if len(panels.layout.shape) > 1 else []
        shape, element = [panels.count, *rows, panels.columns], tile_of(tile).element
        owners = {} if is_staged else self._owners[element, panels.swizzle, *shape]
        free = (buffer for buffer, owner in owners.items() if self._is_finished(owner))
        name = f"{tile.name_hint or 'tile'}_shared"
        buffer = next(free, None) or self.allocate(element, shape, name, panels.swizzle)
        owners[buffer] = tile
        return buffer

    def _is_finished(self, tile: SSAValue) -> bool:
        """Whether all its readers, and the loops that repeat them, end before the present op."""
        block, now = block_of(cast(Operation, tile.owner)), self._values.op
        for user in (use.operation for use in tile.uses):
            outer = block.find_ancestor_op_in_block(user) or user
            if not self._values.reads.is_before(outer, now) or outer.is_ancestor(now):
                return False
            if only_renames_axes(user) and not self._is_finished(user.results[0]):
                return False
        return True

    def indices(self, tile: Shared, at: Linear) -> list[SSAValue]:
        shape, span = tile.memref.get_shape(), swizzle_of(tile.memref)
        size = self.size_of(tile.element)

        def position(element: int) -> int:
            return unswizzled((preimage(tile.offsets, element) or 0) % prod(shape), span, size)

        at = at.mapped(position)
        names = ["panel", "row", "column"][-len(shape) :] if len(shape) > 1 else ["slot"]
        return [
            self._build.number(at.mapped(lambda p, n=n: coordinates(shape, p)[n]), name)
            for n, name in enumerate(names)
        ]

    def has_matrices(self, element: Attribute, is_store: bool) -> bool:
        fits = can_be_vector(element) and nv.dtype_of(element) is not INDEX
        is_plain = fits and stored_type(element) is element
        return is_plain and (not is_store or self._values.arch.supports(_STMATRIX))

    def move(self, tile: Shared, layout: LinearLayout, is_store: bool) -> Move:
        element = tile.element
        is_short = tile.memref.get_shape()[-1] * self.size_of(element) < CHUNK
        is_scalar = not can_be_vector(element) or stored_type(element) is not element
        if is_scalar or (is_short and len(tile.memref.shape) > 1):
            return Move("vector", (), layout.lane, 1)
        matrices = self.has_matrices(element, is_store)
        return best_move(layout, tile.offsets, self.size_of(element), matrices)

    def read(
        self, tile: Shared, layout: LinearLayout, start: Linear, name: str | None
    ) -> Registers:
        """The part of the tile that the layout spans from `start`."""
        move = self.move(tile, layout, is_store=False)
        target = self._values.allocate(tile.element, with_first(layout, move.vector), name)
        self.read_into(target, tile, layout, move, start, Linear())
        return target

    def read_into(
        self,
        target: Registers,
        tile: Shared,
        layout: LinearLayout,
        move: Move,
        start: Linear,
        part: Linear,
    ) -> None:
        build, lanes = self._build, 1 << len(move.vector)
        with build.each(without(layout, move.vector).register) as step:
            at = self.indices(tile, build.of_thread(move.addresses + layout.warp) ^ start ^ step)
            if move.kind == "vector":
                load = build.here.insert(nv.LoadOp(tile.buffer, at, lanes if lanes > 1 else None))
                value, load.unsplit = load.result, UnitAttr() if lanes > 1 else None
            else:
                type = VectorType(tile.element, [lanes])
                value = build.here.value(
                    nv.LdMatrixOp(tile.buffer, at, type, move.kind != "matrix")
                )
            if isinstance(value.type, nv.ArrayType):
                value = build.here.value(nv.ExtractOp(value, 0))
            self._values.write(target, build.of_thread(layout.thread) ^ part ^ step, value)

    def write(
        self, tile: Shared, source: Source, layout: LinearLayout, part: Linear, owner: int = 0
    ) -> None:
        build, move = self._build, self.move(tile, layout, is_store=True)
        with (
            build.only_if(build.is_owner(layout, owner)),
            build.each(without(layout, move.vector).register) as step,
        ):
            own = build.of_thread(layout.thread) ^ part ^ step
            value = self._values.vector(source, own, move.vector)
            at = self.indices(tile, build.of_thread(move.addresses + layout.warp) ^ step)
            self.store(tile, at, value, move)

    def store(self, tile: Shared, at: list[SSAValue], value: SSAValue, move: Move) -> None:
        here = self._build.here
        if isinstance(type := tile.memref.element_type, nv.ArrayType):
            value = here.value(nv.ConstructOp([value], type))
        if move.kind == "vector":
            store = here.insert(nv.StoreOp(value, tile.buffer, at))
            store.unsplit = UnitAttr() if move.vector else None
        else:
            here.insert(nv.StMatrixOp(value, tile.buffer, at, move.kind != "matrix"))

    def view(self, source: SSAValue, result: SSAValue, layout: LinearLayout) -> None:
        self.held[result] = replace(self.held[source], offsets=layout.offset)
