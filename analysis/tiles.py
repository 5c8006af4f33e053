"""Which ops work on tiles, and whether they stand where a whole block can execute them."""

from xdsl.ir import Operation

from .. import dialect as nv
from ..dialect import OpError
from ..dialect.errors import describe
from ..dialect.ops.control.combining import CombinerOp
from ..dialect.ops.control.structured import is_control_flow
from ..dialect.ops.tiles.base import touches_tiles
from ..dialect.traversal import ancestors, blocks_of, is_terminator, ops_within
from ..dialect.types.elements import is_tile
from ..dialect.types.layout import is_memref, memory_of
from .axes import Axes
from .executors import Executors
from .uniformity import Uniformity

__all__ = ["check_placement", "has_tiles", "is_tile", "loads_tiles", "touches_tiles"]

_THREADS_OWN = (nv.ParallelType.Mma, nv.ParallelType.Bulk)


def has_tiles(function: Operation) -> bool:
    """Whether a tile is among its arguments, or is used or made anywhere in it."""
    takes_tiles = any(is_tile(type) for block in blocks_of(function) for type in block.arg_types)
    return takes_tiles or any(map(touches_tiles, ops_within(function)))


def loads_tiles(loop: Operation) -> bool:
    """Whether it reads tiles from global memory. Their lowering then serves its `stages`."""
    return any(
        isinstance(op, nv.TileLoadOp | nv.GatherOp) and memory_of(op.memref) is nv.Memory.GLOBAL
        for op in ops_within(loop)
    )


def check_placement(kernel: nv.KernelOp) -> None:
    """Fails at a tile op that a block's threads may not execute together, on the same operands.

    For a kernel whose calls are inlined and whose axes are inferred.
    """
    ops = [op for op in ops_within(kernel) if touches_tiles(op) and not is_terminator(op)]
    for op in ops:
        _check_nesting(op)
    axes = Axes.of_launch(kernel)
    # Outside thread-bound loops, one thread does an atomic, and all get its result.
    uniformity = Uniformity(kernel, axes, Executors(kernel, axes).needs_broadcast)
    # The ops in a loop or a branch tell more than it does, so they are asked first.
    for op in sorted(ops, key=is_control_flow):
        _check_uniform(op, uniformity)


def _check_nesting(op: Operation) -> None:
    if op.name == "func.call":
        raise OpError(op, "passes a tile, so the function must have a body that can be inlined")
    for outer in ancestors(op):
        if isinstance(outer, nv.ForOp) and (
            outer.binding.is_thread or outer.binding in _THREADS_OWN
        ):
            raise OpError(
                op,
                f"works on a tile, which takes the whole block, so it cannot be in a loop bound "
                f"to {outer.binding}; pass the elements through a shared buffer",
            )
        if isinstance(outer, CombinerOp):
            raise OpError(op, f"cannot use a tile in the region of {outer.name}")


def _check_uniform(op: Operation, uniformity: Uniformity) -> None:
    if uniformity.control(op).has_tid():
        raise OpError(
            op,
            "works on a tile, which takes the whole block, but threads may differ in whether they "
            "get here; use a mask or nv.where, or a condition that all threads share",
        )
    if isinstance(op, nv.WhileOp):
        assert op.before.block.last_op is not None
        values = op.before.block.last_op.operands[:1]
    elif isinstance(op, nv.ForOp):
        values = op.operands[:3]
    else:
        values = list(op.operands)
        for inner in ops_within(op) if isinstance(op, CombinerOp) else ():
            values += (*inner.operands, *inner.results)
    for value in values:
        is_scalar = not is_tile(value.type) and not is_memref(value.type)
        if is_scalar and uniformity.of(value).has_tid():
            raise OpError(
                op,
                f"works on a tile, so all threads of a block must agree on {describe(value)}, "
                "but they may not; make a tile of such values with nv.iota or nv.load",
            )
