"""CUDA for asynchronous copies and tensor cores."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import SSAValue

from .. import dialect as nv
from ..analysis.aliasing import is_marked
from ..dialect import marks
from ..dialect.numerics.dtypes import lane_dtype
from ..dialect.ops.copies import CopyOp, TileOp
from ..dialect.ops.mma import MatrixAccessOp
from ..dialect.types.swizzle import swizzle_of
from .emitter import Emitter, lowers
from .expr import Expr, address_of, c_cast, infix
from .literals import index_literal
from .rules_threads import convergent_call


def _address(buffer: SSAValue, indices: Sequence[SSAValue], out: Emitter) -> Expr:
    """Indices that are left out are 0. The CPU checks the bytes that are then used."""
    held = out.buffers[buffer]
    zeros = [index_literal(0)] * (len(held.sizes) - len(indices))
    if zeros:
        held = replace(held, swizzle=None)  # TMA takes where a tile starts, and swizzles within it.
    return address_of(held.element([*map(out.value, indices), *zeros]))


def _tile_address(buffer: SSAValue, indices: Sequence[SSAValue], out: Emitter) -> Expr:
    """As an element of an array of arrays, where NVVM makes a row's constant part an immediate."""
    held = out.buffers[buffer]
    if not held.swizzle or (rows := int(held.sizes[-2].plain)) % 8:
        return _address(buffer, indices, out)
    *outer, row, column = (out.value(index) for index in indices)
    tile = replace(held, swizzle=None).offset(outer)
    span = swizzle_of(cast(MemRefType, buffer.type))
    return out.call(
        f"asyncCopy::inTile<{span}, {rows}>", [held.pointer, tile.plain, row.plain, column.plain]
    )


def _row_address(buffer: SSAValue, indices: Sequence[SSAValue], out: Emitter) -> Expr:
    """In an aligned array, a row's number and its length fit 32 bits."""
    held = out.buffers[buffer]
    if len(indices) < 2 or not is_marked(buffer, marks.ALIGNED):
        return _address(buffer, indices, out)
    *outer, row, column = map(out.value, indices)
    start = address_of(held.element([*outer, index_literal(0), column]))
    stride = c_cast("uint32_t", held.sizes[-1]) if held.strides is None else held.strides[-2]
    return out.call("asyncCopy::inRow", [start, row.plain, stride.plain])


def _ends(op: CopyOp, out: Emitter) -> list[Expr]:
    size = [infix(out.value(op.count), "*", index_literal(op.element_bytes))] if op.count else []
    if isinstance(op, nv.CpAsyncOp):
        target = _tile_address(op.target, op.target_indices, out)
        return [target, _row_address(op.source, op.source_indices, out), *size]
    target = _address(op.target, op.target_indices, out)
    return [target, _address(op.source, op.source_indices, out), *size]


@lowers(nv.CpAsyncOp)
def cp_async(op: nv.CpAsyncOp, out: Emitter) -> Expr:
    return convergent_call(op, out, f"asyncCopy::start<{op.bytes.data}>", _ends(op, out))


@lowers(nv.BulkCopyOp)
def bulk_copy(op: nv.BulkCopyOp, out: Emitter) -> Expr:
    if op.barrier is None:
        return convergent_call(op, out, "asyncCopy::storeBulk", _ends(op, out))
    return convergent_call(op, out, "asyncCopy::loadBulk", [*_ends(op, out), out.value(op.barrier)])


@lowers(TileOp)
def tma_copy(op: TileOp, out: Emitter) -> Expr:
    if op.map is None:
        op.fail("has no tensor map yet; run nv-pipeline-copies and nv-legalize first")
    rest = [op.map, *([op.barrier] if op.barrier else []), *reversed(op.in_global[1])]
    arguments = [_address(*op.in_shared, out), *(out.value(value).plain for value in rest)]
    return convergent_call(
        op, out, f"asyncCopy::{'load' if op.is_load else 'store'}Tile", arguments
    )


@lowers(nv.CpAsyncCommitOp)
def cp_async_commit(op: nv.CpAsyncCommitOp, out: Emitter) -> Expr:
    return out.call("asyncCopy::commit", ())


@lowers(nv.BulkCommitOp)
def bulk_commit(op: nv.BulkCommitOp, out: Emitter) -> Expr:
    return out.call("asyncCopy::commitBulk", ())


@lowers(nv.CpAsyncWaitOp)
def cp_async_wait(op: nv.CpAsyncWaitOp, out: Emitter) -> Expr:
    return convergent_call(op, out, f"asyncCopy::wait<{op.pending.data}>", ())


@lowers(nv.BulkWaitOp)
def bulk_wait(op: nv.BulkWaitOp, out: Emitter) -> Expr:
    only_reads = "true" if op.read else "false"
    return convergent_call(op, out, f"asyncCopy::waitBulk<{op.pending.data}, {only_reads}>", ())


@lowers(nv.ProxyFenceOp)
def proxy_fence(op: nv.ProxyFenceOp, out: Emitter) -> Expr:
    only = op.space and op.space.data
    spaces = ", ".join(str(only in (None, space)).lower() for space in ("shared", "global"))
    return out.call(f"asyncCopy::proxyFence<{spaces}>", ())


@lowers(MatrixAccessOp)
def move_matrices(op: MatrixAccessOp, out: Emitter) -> Expr | None:
    form = f"tensorCore::{'trans' if op.trans else 'plain'}"
    row = _tile_address(op.accessed, op.subscripts, out)
    if isinstance(op, nv.StMatrixOp):
        return convergent_call(op, out, f"tensorCore::store<{form}>", [row, out.value(op.value)])
    return convergent_call(
        op, out, f"tensorCore::load<{out.type(op.fragment_type)}, {form}>", [row]
    )


@lowers(nv.MmaOp)
def mma(op: nv.MmaOp, out: Emitter) -> Expr:
    family, (a, b, c) = op.family, map(lane_dtype, op.operand_types)
    names = (family.operands[a.name], family.operands[b.name], family.accumulators[c])
    types = ", ".join(f"tensorCore::{name}" for name in names)
    operands = [*map(out.value, op.operands)]
    return convergent_call(op, out, f"tensorCore::mma<{op.k}, {types}>", operands)
