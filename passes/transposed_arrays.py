"""Transposes a tile kernel's arrays so that the stride of 1 is last, as TMA and vectors need.

%a = nv.load %w[%k, %j] : memref<?x?xf16, strided<[1, ?]>>, !nv.tile<64x128xf16>
=>
%t = nv.load %w[%j, %k] : memref<?x?xf16, strided<[?, 1]>>, !nv.tile<128x64xf16>
%a = nv.transpose %t[1, 0]
"""

from collections.abc import Sequence

from xdsl.dialects.builtin import ArrayAttr, IntAttr, IntegerAttr, i64
from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.rewriter import Rewriter

from .. import dialect as nv
from ..analysis.layouts.strides import Strides
from ..analysis.layouts.views import tile_of
from ..dialect import marks
from ..dialect.abi.alignment import transposed_type
from ..dialect.builder.op_builder import OpBuilder
from ..dialect.ops.memory.access import AccessOp
from ..dialect.ops.memory.atomics import AtomicAccessOp
from ..dialect.ops.memory.buffers import TransferOp
from ..dialect.traversal import block_of
from ..dialect.types.elements import is_tile
from ..dialect.types.layout import given_strides, is_memref, is_packed
from ..dialect.types.linear_layout import coordinates


def with_transposed_arrays(kernel: nv.KernelOp, index_bits: int) -> nv.KernelOp:
    """A copy with the arrays that gain from it transposed and marked; or the kernel, if none do."""
    # These name dimensions by their numbers.
    formulas = kernel.grid_formulas, kernel.block_formulas, kernel.streams_formula
    if any(formulas) or kernel.equal_formulas or kernel.sizes:
        return kernel
    strides = Strides(index_bits)
    found = {
        a.index: _dimension_to_swap(a, strides) for a in kernel.args if not kernel.is_aligned(a)
    }
    units = {position: unit for position, unit in found.items() if unit is not None}
    if units:
        kernel = kernel.clone()
    for position, unit in units.items():
        _transpose_argument(kernel, kernel.args[position], unit, strides)
    return kernel


def _dimension_to_swap(argument: BlockArgument, strides: Strides) -> int | None:
    if not is_memref(type := argument.type) or is_packed(type):
        return None
    given, users = given_strides(type) or [1], [use.operation for use in argument.uses]
    if given[-1] == 1 or 1 not in given or not all(map(_can_rewrite, users)):
        return None
    unit = max(n for n, stride in enumerate(given) if stride == 1)
    accesses = (op for op in users if isinstance(op, nv.TileAccessOp))
    return unit if any(_axis_along(op, unit, strides) is not None for op in accesses) else None


def _can_rewrite(op: Operation) -> bool:
    if isinstance(op, nv.TileAccessOp):
        types = (*op.operand_types, *op.result_types)
        return not any(is_tile(type) and type.layout for type in types)
    if isinstance(op, TransferOp):
        return op.lanes is None
    if isinstance(op, AtomicAccessOp):
        return op.operands[0].type == op.memref.element_type
    return isinstance(op, nv.DimOp)


def _axis_along(op: nv.TileAccessOp, dimension: int, strides: Strides) -> int | None:
    """The tile's axis along which the index of that dimension counts up."""
    shape, index = op.tile_type.shape, op.indices[dimension]
    if op.IS_WINDOW:
        axis = dimension - len(op.indices) + len(shape)
        return axis if axis >= 0 and shape[axis] > 1 else None
    for bit, step in enumerate(strides.of(index).of_bits if is_tile(index.type) else ()):
        if step == 1 and 1 in (at := coordinates(shape, 1 << bit)):
            return at.index(1)
    return None


def _swapping(axis: int, rank: int) -> list[int]:
    """The order that swaps an axis with the last. It is its own inverse."""
    order = list(range(rank))
    order[axis], order[-1] = order[-1], order[axis]
    return order


def _transpose_argument(
    kernel: nv.KernelOp, argument: BlockArgument, unit: int, strides: Strides
) -> None:
    type = argument.type
    assert is_memref(type)
    order, users = _swapping(unit, len(type.shape)), [use.operation for use in argument.uses]
    kernel.mark(argument, marks.TRANSPOSED, ArrayAttr(IntegerAttr(n, i64) for n in order))
    Rewriter.replace_value_with_new_type(argument, transposed_type(type, order))
    for op in users:
        if isinstance(op, nv.DimOp):
            op.dimension = IntAttr(order[op.dimension.data])
        elif isinstance(op, AccessOp):
            op.operands = [*op.operands[: -len(order)], *(op.subscripts[n] for n in order)]
        else:
            assert isinstance(op, nv.TileAccessOp)
            _transpose_access(op, unit, strides)


def _transpose_access(op: nv.TileAccessOp, unit: int, strides: Strides) -> None:
    builder, shape, rank = OpBuilder.before(op), op.tile_type.shape, len(op.indices)
    if op.IS_WINDOW:
        # A window covers the last dimensions, so it gets sides of 1 until it covers both.
        padded = (1,) * (rank - unit - len(shape)) + shape
        axis = unit - rank + len(padded)
    else:
        padded, axis = shape, _axis_along(op, unit, strides)
    order = _swapping(-1 if axis is None else axis, len(padded))

    def reshaped(tile: SSAValue, sides: Sequence[int]) -> SSAValue:
        return tile if tile_of(tile).shape == sides else builder.value(nv.ReshapeOp(tile, sides))

    def transposed(tile: SSAValue) -> SSAValue:
        return tile if order == sorted(order) else builder.value(nv.TransposeOp(tile, order))

    operands = [transposed(reshaped(v, padded)) if is_tile(v.type) else v for v in op.operands]
    first = op.operands.index(op.buffer) + 1
    operands[first : first + rank] = [operands[first + n] for n in _swapping(unit, rank)]
    type = nv.TileType([padded[n] for n in order], op.tile_type.element)
    access = op.create(
        operands=operands,
        result_types=[type] * len(op.results),
        properties=op.properties,
        attributes=op.attributes,
    )
    for old, new in zip(op.results, builder.insert(access).results, strict=True):
        old.replace_all_uses_with(reshaped(transposed(new), shape))
        new.name_hint = old.name_hint
    block_of(op).erase_op(op)
