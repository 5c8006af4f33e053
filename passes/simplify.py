"""Folds, and merges common values, in one walk forward."""

from collections.abc import Hashable, Sequence

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Block, Operation, SSAValue

from ..analysis.indices.ranges import Ranges
from ..dialect import AllocOp, BufferCastOp, ConstantOp, DimOp, ExtentOp, NvOp, SegmenterSetOp
from ..dialect.ops.constant import constant_integer, constant_of
from ..dialect.ops.effects import is_pure
from ..dialect.ops.memory.access import AccessOp
from ..dialect.ops.rewriting import Replacement, replacement_for
from ..dialect.types.layout import sizes_of
from .base import DevicePass
from .signs import unsigned_division


class SimplifyPass(DevicePass):
    """Folds constants, unless `fold=false`, and merges common values."""

    name = "nv-simplify"

    def run_on_function(self, function: Operation) -> None:
        simplify(function, self.index_bits, self.fold)


def simplify(function: Operation, index_bits: int, folds: bool = True) -> None:
    """Without `folds`, it only merges."""
    _Simplifier(index_bits, folds).block(function.regions[0].block)


class _Simplifier:
    def __init__(self, index_bits: int, folds: bool) -> None:
        self._index_bits, self._folds = index_bits, folds
        self._ranges = Ranges(index_bits)
        self._available: dict[Hashable, Operation] = {}
        # Equal constants count as one value, but each keeps its op, and so its name.
        self._first_constants: dict[Hashable, SSAValue] = {}
        self._numbers: dict[SSAValue, SSAValue] = {}
        self._launch = 0

    def block(self, block: Block) -> None:
        outer = len(self._available)
        op = block.first_op
        while op is not None:
            following = op.next_op
            if (replacement := self._replacement(op)) is None:
                self._visit_regions(op)
                # Folding may have emptied a loop.
                if self._folds and op.regions and isinstance(op, NvOp):
                    replacement = replacement_for(op)
            if replacement is not None:
                block.insert_ops_before(replacement.ops, op)
                _replace(op, replacement.values, block)
                following = replacement.ops[0] if replacement.ops else following
            op = following
        while len(self._available) > outer:
            self._available.popitem()

    def _visit_regions(self, op: Operation) -> None:
        for region in op.regions if isinstance(op, NvOp) else ():
            for inner in region.blocks:
                self.block(inner)

    def _folded(self, op: NvOp) -> Replacement | None:
        return replacement_for(op) or unsigned_division(op, self._ranges, self._index_bits)

    def _replacement(self, op: Operation) -> Replacement | None:
        if isinstance(op, ConstantOp):
            result = op.results[0]
            op.check_index_width(self._index_bits)
            known = constant_of(result) or (op.value, result.type)
            self._numbers[result] = self._first_constants.setdefault(known, result)
            return None
        if isinstance(op, AllocOp) and op.sizes:
            return _with_static_sizes(op)
        if self._folds and isinstance(op, NvOp) and (found := self._folded(op)):
            return found
        self._launch += isinstance(op, SegmenterSetOp)
        if op.regions or not op.results or not is_pure(op.__class__):
            return None
        key = (
            op.__class__,
            # Each launch has its own shape.
            isinstance(op, ExtentOp) and self._launch,
            *(self._numbers.get(value, value) for value in op.operands),
            *op.properties.items(),
            *op.attributes.items(),
            *(result.type for result in op.results),
        )
        first = self._available.setdefault(key, op)
        return None if first is op else Replacement((), first.results)


def _with_static_sizes(op: AllocOp) -> Replacement | None:
    numbers = [n for n in map(constant_integer, op.sizes) if n is not None]
    if len(numbers) < len(op.sizes):
        return None
    if min(numbers) < 1:
        op.fail(f"every size must be at least 1, not {min(numbers)}")
    shape = [size or numbers.pop(0) for size in sizes_of(op.memref)]
    type = MemRefType(op.memref.element_type, shape, memory_space=op.memref.memory_space)
    static = AllocOp.create(result_types=[type], properties=op.properties, location=op.location)
    static.results[0].name_hint = op.result.name_hint
    for use in list(op.result.uses):
        if isinstance(use.operation, AccessOp | DimOp):
            use.operation.operands[use.index] = static.results[0]
    if op.result.first_use is None:
        return Replacement([static], static.results)
    cast = BufferCastOp(static, op.memref)
    cast.location = op.location
    return Replacement([static, cast], cast.results)


def _replace(op: Operation, values: Sequence[SSAValue], block: Block) -> None:
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
    block.erase_op(op, safe_erase=False)
