"""Which tile loads can go straight to shared memory, and which of those can start early."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from xdsl.ir import Block, Operation, SSAValue

from ... import dialect as nv
from ...analysis.aliasing import Root, may_alias, root_of
from ...analysis.effects import declared, effects_within, is_opaque, may_abort
from ...analysis.layouts.strides import DEEPEST, Strides, is_aligned_argument
from ...analysis.layouts.views import ViewOp
from ...analysis.tiles import is_tile
from ...dialect.numerics.dtypes import INDEX, lane_dtype
from ...dialect.ops.constant import constant_of
from ...dialect.ops.effects import Fence, is_pure
from ...dialect.ops.memory.atomics import AtomicAccessOp
from ...dialect.ops.memory.buffers import TransferOp
from ...dialect.ops.tiles import is_elementwise
from ...dialect.traversal import ancestors, block_of, is_inside, ops_within
from ...dialect.types.layout import given_strides, memory_of
from ...dialect.types.swizzle import CHUNK

ReadOp = nv.TileLoadOp | nv.GatherOp

_LEAST_STAGED_BYTES = 2048
"""Below this, a load that feeds no dot is not worth a buffer and its waits."""


def is_pointwise(op: Operation) -> bool:
    """Whether an element of its result needs only one element of each operand."""
    return is_elementwise(op) or isinstance(op, ViewOp | nv.SplatOp | nv.IotaOp)


def tile_operands(op: Operation) -> list[SSAValue]:
    return [value for value in op.operands if is_tile(value.type)]


def element_bytes(type: nv.TileType, index_bits: int = 64) -> int:
    return nv.layout_of(type.element, index_bits).size


def only_renames_axes(op: Operation) -> bool:
    """A transposition, or a reshape that only adds or drops sides of 1."""
    if not isinstance(op, nv.ReshapeOp):
        return isinstance(op, nv.TransposeOp)
    types = (type for type in (op.input.type, op.result.type) if is_tile(type))
    before, after = ([side for side in type.shape if side > 1] for type in types)
    return before == after


def dots_fed_by(tile: SSAValue) -> Iterator[nv.DotOp]:
    """Those of which it is a factor, as it is or transposed."""
    for use in tile.uses:
        if isinstance(user := use.operation, nv.DotOp) and use.index < 2:
            yield user
        elif only_renames_axes(user):
            yield from dots_fed_by(user.results[0])


def feeds_dot(tile: SSAValue) -> bool:
    return any(dots_fed_by(tile))


class Staging:
    def __init__(self, kernel: nv.KernelOp, index_bits: int) -> None:
        self.strides, self._kernel = Strides(index_bits), kernel
        self._written, self._may_abort = cache(_written_within), cache(may_abort)
        ordering = (op for op in ops_within(kernel) if _orders_other_blocks(op))
        self._ordering = {outer for op in ordering for outer in (op, *ancestors(op))}
        self._depths: dict[SSAValue, int] = {}
        for op in ops_within(kernel):
            is_made = op.results and is_tile(op.results[0].type) and is_pointwise(op)
            if is_made and not _stores_to_shared(op):
                depths = (self._depths.get(value, DEEPEST) for value in tile_operands(op))
                self._depths[op.results[0]] = 1 + max(depths, default=0)

    def is_formula(self, tile: SSAValue) -> bool:
        """Whether any thread can compute any element from scalars, so that it needs no layout."""
        return self._depths.get(tile, DEEPEST) < DEEPEST

    def is_never_written(self, buffer: SSAValue) -> bool:
        return not self._may_write(self._kernel.body.block.ops, buffer)

    def _may_write(self, ops: Iterable[Operation], buffer: SSAValue) -> bool:
        root = root_of(buffer)
        return any(may_alias(written, root) for op in ops for written in self._written(op))

    @property
    def may_wait_for_others(self) -> bool:
        return bool(self._ordering)

    def _may_change(self, ops: Sequence[Operation], buffer: SSAValue) -> bool:
        """While these ops run, also at the hands of another block."""
        return not self._ordering.isdisjoint(ops) or self._may_write(ops, buffer)

    def is_recomputable(self, user: ReadOp) -> bool:
        """Whether any thread can find its indices and mask, if need be by loading again."""

        @cache
        def can_find(tile: SSAValue, depth: int) -> bool:
            op = tile.owner
            if self.is_formula(tile) or isinstance(op, Block) or depth == DEEPEST:
                return self.is_formula(tile)
            is_reload = isinstance(op, ReadOp) and self._is_unchanged(op, user)
            # The answer must be the same once conversions have been inserted.
            depth += not isinstance(op, nv.ConvertLayoutOp)
            return (is_reload or is_pointwise(op)) and all(
                can_find(value, depth) for value in tile_operands(op)
            )

        return all(can_find(tile, 0) for tile in tile_operands(user))

    def _is_unchanged(self, load: ReadOp, user: Operation) -> bool:
        last, between = block_of(load).find_ancestor_op_in_block(user), list[Operation]([load])
        while between[-1] is not last and (following := between[-1].next_op):
            between.append(following)
        is_global = memory_of(load.memref) is nv.Memory.GLOBAL
        return is_global and not self._may_change(between, load.buffer)

    def can_copy(self, load: ReadOp) -> bool:
        """Whether `nv.tile_copy` or `nv.row_copy` can do it."""
        type, fill = load.tile_type, load.fill and constant_of(load.fill)
        dtype, row = lane_dtype(type.element), type.shape[-1]
        return (
            memory_of(load.memref) is nv.Memory.GLOBAL
            and not isinstance(load.buffer.owner, nv.TableOp)
            and (given_strides(load.memref) or [1])[-1] == 1
            and not (dtype.is_sub_byte or dtype.part or dtype is INDEX)
            and row * element_bytes(type) >= CHUNK
            and (load.fill is None or (fill is not None and not any(fill.codes)))
            and self.strides.run_in_memory(load) >= row
            and (load.mask is None or self.strides.of(load.mask).constant_run() >= row)
            and self.is_recomputable(load)
        )

    def can_prefetch(self, load: ReadOp) -> bool:
        """Whether it can start some iterations early, in the serial loop that it is directly in."""
        loop = load.parent_op()
        return (
            isinstance(loop, nv.ForOp)
            and loop.binding is nv.ParallelType.Serial
            and self.can_copy(load)
            and not self._may_change([loop], load.buffer)
            and not self._may_abort(loop)
            and self._follows_from_counter(load, loop)
        )

    def is_worth_prefetching(self, load: ReadOp) -> bool:
        type = load.tile_type
        is_large = type.size * element_bytes(type) >= _LEAST_STAGED_BYTES
        is_wanted = feeds_dot(load.result) or (is_large and is_aligned_argument(load.buffer))
        return is_wanted and self.can_prefetch(load)

    def _follows_from_counter(self, load: ReadOp, loop: nv.ForOp) -> bool:
        pending, seen = list(load.operands), set[SSAValue]()
        while pending:
            value = pending.pop()
            if value in seen or value is loop.counter or not is_inside(value, loop):
                continue
            seen.add(value)
            op = value.owner
            if isinstance(op, nv.LoadOp | ReadOp):
                is_plain = not (isinstance(op, nv.LoadOp) and (op.is_volatile or op.lanes))
                is_global = memory_of(op.memref) is nv.Memory.GLOBAL
                if not (is_plain and is_global) or self._may_write([loop], op.buffer):
                    return False
            elif isinstance(op, nv.IfOp) and not is_tile(value.type):
                inner = [each for each in ops_within(op) if not isinstance(each, nv.YieldOp)]
                if not all(each.results and not is_tile(each.results[0].type) for each in inner):
                    return False
                pending += (v for each in ops_within(op) for v in (*each.operands, *each.results))
            elif isinstance(op, Block) or op.regions or not is_pure(type(op)):
                return False
            pending += op.operands
        return True


def _stores_to_shared(op: Operation) -> bool:
    layout = op.tile_type.layout if isinstance(op, nv.ConvertLayoutOp) else None
    return layout is not None and layout.is_shared


def _orders_other_blocks(op: Operation) -> bool:
    """Whether it may be how a block learns that another has written, or tells it that it may."""
    is_answered = isinstance(op, AtomicAccessOp) and any(v.first_use for v in op.results)
    is_volatile = isinstance(op, TransferOp) and op.is_volatile
    return is_answered or is_volatile or bool(declared(op, Fence))


def _written_within(op: Operation) -> set[Root]:
    roots = {effect.root for _, effect in effects_within(op) if effect.writes}
    return roots | {None} if any(map(is_opaque, ops_within(op))) else roots
