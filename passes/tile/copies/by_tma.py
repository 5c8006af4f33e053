"""Starts a tile's copy as one bulk or TMA copy."""

from collections.abc import Sequence
from math import prod
from typing import cast

from xdsl.dialects.builtin import IntAttr

from .... import dialect as nv
from ....analysis.aliasing import kernel_of
from ....dialect.builder import Term, constant, maximum, minimum
from ....dialect.builder.control import index, values_of
from ....dialect.builder.terms import placed
from ....dialect.errors import describe
from ....dialect.numerics.dtypes import UI32
from ....dialect.ops.copies import BULK_UNIT
from ....dialect.types.swizzle import swizzle_of
from ....dialect.types.tensor_maps import TILE_ALIGNMENT
from .transfers import Copy, CopyFacts, Transfer

_LONGEST_SIDE = 256


def why_not_tma(op: Copy, facts: CopyFacts, needs_promise: bool) -> str | None:
    """Why TMA cannot load this tile, if it cannot. With `needs_promise`, no launch may fail."""
    if isinstance(op, nv.RowCopyOp):
        return f"each row of {describe(op.target)} has its own source"
    array, is_flat = op.source, _is_flat(op)
    unit = BULK_UNIT if is_flat else TILE_ALIGNMENT
    if needs_promise and not facts.is_aligned:
        return f"{describe(array)} is not known to be aligned"
    if op.known_bytes % unit:
        return f"a tile of {op.known_bytes} bytes is no multiple of {unit}"
    if facts.column_divisor * op.element_bytes % BULK_UNIT:
        return f"a tile of {describe(array)} may not start at a multiple of {BULK_UNIT} bytes"
    if not is_flat and kernel_of(array) is None:
        return f"{describe(array)} is no argument of the kernel"
    return None if is_flat else op.tma_problem()


def _is_flat(op: nv.TileCopyOp) -> bool:
    """Whether it needs no tensor map."""
    return bool(op.inside) and len(op.in_global[1]) == 1 and not swizzle_of(op.shared_type)


def load_by_tma(tiles: Sequence[Transfer], full: Term, index_bits: int) -> None:
    size = sum(cast(nv.TileCopyOp, tile.op).known_bytes for tile in tiles)
    placed(nv.MBarrierArriveExpectTxOp(full.value, constant(size, UI32.type).value, False))
    for tile in tiles:
        with tile.located():
            start_by_tma(tile, full, index_bits)


def start_by_tma(tile: Transfer, full: Term | None, index_bits: int) -> None:
    op = cast(nv.TileCopyOp, tile.op)
    alloc, is_flat = tile.buffer.value.owner, _is_flat(op)
    if isinstance(alloc, nv.AllocOp) and alloc.layout().alignment < TILE_ALIGNMENT:
        alloc.alignment = IntAttr(TILE_ALIGNMENT)
    origin = tile.origin if is_flat or index_bits == 32 else _coordinates(tile)
    sides = [
        (tile.array.value, values_of(origin)),
        (tile.buffer.value, values_of([*tile.which, *[index(0)] * is_flat])),
    ]
    source, target = sides if op.is_load else sides[::-1]
    address = None if full is None else full.value
    if is_flat:
        placed(nv.BulkCopyOp(*source, *target, index(prod(op.tile)).value, address))
    else:
        placed(nv.TmaCopyOp(*source, *target, address))


def _coordinates(tile: Transfer) -> list[Term]:
    """TMA's have 32 bits. At either limit here, a tile lies wholly outside an aligned array."""
    origin = tile.origin
    for n in sorted(tile.facts.far_indices) if tile.facts.is_aligned else ():
        unit = 8 * BULK_UNIT // tile.facts.element_bits if n == len(origin) - 1 else 1
        origin[n] = minimum(maximum(origin[n], -_LONGEST_SIDE), 2**31 - unit).named("coordinate")
    return origin
