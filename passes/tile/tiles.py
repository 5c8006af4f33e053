"""One tile's copy, and starting it as a bulk copy."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import gcd, prod
from typing import cast

from xdsl.dialects.builtin import IntAttr, MemRefType
from xdsl.ir import SSAValue

from ... import dialect as nv
from ...analysis.aliasing import kernel_of
from ...analysis.indices.index_analysis import IndexAnalysis
from ...dialect.builder import Term
from ...dialect.builder.control import Terms, index, values_of
from ...dialect.builder.terms import placed
from ...dialect.errors import describe
from ...dialect.ops.copies import BULK_UNIT
from ...dialect.types.swizzle import swizzle_of
from ...dialect.types.tensor_maps import TILE_ALIGNMENT


@dataclass(frozen=True)
class TileTransfer:
    """The operands and known facts of one `nv.tile_copy`, as terms."""

    array: Term
    origin: Terms
    buffer: Term
    which: Terms
    """The buffer's indices before the tile's own."""
    sizes: list[int]
    element_bytes: int
    first_column_divisor: int
    is_inside: bool
    is_load: bool

    @staticmethod
    def of(op: nv.TileCopyOp, values: Mapping[SSAValue, SSAValue] = {}) -> "TileTransfer":
        """With other values in place of some of the op's."""
        (array, *origin), (buffer, *which) = (
            [Term(values.get(value, value)) for value in (memref, *indices)]
            for memref, indices in (op.in_global, op.in_shared)
        )
        facts = _first_column_divisor(op), op.inside is not None, op.is_load
        return TileTransfer(array, origin, buffer, which, op.tile, op.element_bytes, *facts)

    @property
    def shared_type(self) -> MemRefType:
        return cast(MemRefType, self.buffer.type)

    def start_bulk(self, barrier: Term | None) -> None:
        is_flat = _is_flat(self.is_inside, len(self.origin), self.shared_type)
        alloc = self.buffer.value.owner
        if isinstance(alloc, nv.AllocOp) and alloc.layout().alignment < TILE_ALIGNMENT:
            alloc.alignment = IntAttr(TILE_ALIGNMENT)
        sides = [
            (self.array.value, values_of(self.origin)),
            (self.buffer.value, values_of([*self.which, *[index(0)] * is_flat])),
        ]
        source, target = sides if self.is_load else sides[::-1]
        address = None if barrier is None else barrier.value
        if is_flat:
            placed(nv.BulkCopyOp(*source, *target, index(prod(self.sizes)).value, address))
        else:
            placed(nv.TmaCopyOp(*source, *target, address))


def _is_flat(is_inside: bool, rank: int, shared: MemRefType) -> bool:
    """Whether it needs no tensor map."""
    return is_inside and rank == 1 and not swizzle_of(shared)


def why_not_bulk(op: nv.TileCopyOp) -> str | None:
    """Why TMA cannot copy this tile into one stage of a pipeline's buffer, if it cannot."""
    array, origin = op.in_global
    is_flat = _is_flat(op.inside is not None, len(origin), op.shared_type)
    unit = BULK_UNIT if is_flat else TILE_ALIGNMENT
    if op.known_bytes % unit:
        return f"a tile of {op.known_bytes} bytes is no multiple of {unit}"
    if _first_column_divisor(op) * op.element_bytes % BULK_UNIT:
        return f"a tile of {describe(array)} may not start at a multiple of {BULK_UNIT} bytes"
    if not is_flat and kernel_of(array) is None:
        return f"{describe(array)} is no argument of the kernel"
    return None if is_flat else op.tma_problem()


def _first_column_divisor(op: nv.TileCopyOp) -> int:
    return gcd(IndexAnalysis().divisor(op.in_global[1][-1]), BULK_UNIT)
