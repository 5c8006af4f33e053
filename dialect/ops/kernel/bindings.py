"""Rules about a whole nest of bound loops."""

from xdsl.ir import Block, Operation

from ...errors import OpError
from ...types.attributes import Memory, ParallelType
from ...types.layout import memory_of
from ..control.combining import CombinerOp
from ..control.reductions import reductions_of
from ..control.structured import ForOp
from ..memory.buffers import AllocOp
from ..upstream import holds_upstream


def verify_bindings(function: Operation) -> None:
    """For a function whose dominance and nesting are verified."""
    _verify(function.regions[0].block, ())


def _verify(block: Block, outer: tuple[ParallelType, ...]) -> None:
    threads = [axis for axis in outer if axis.is_thread]
    for op in block.ops:
        inner = outer
        if isinstance(op, ForOp) and op.binding.is_parallel:
            if op.binding in outer:
                op.fail(f"is bound to {op.binding}, as a loop around it is; use another axis")
            # Upstream's ops may reduce too, which is checked when they have been converted.
            if not op.privatized and not (op.results and holds_upstream(op)):
                reductions_of(op, all_must_be=True)
            inner = (*outer, op.binding)
        elif threads and isinstance(op, AllocOp) and memory_of(op.memref) is Memory.SHARED:
            op.fail(
                f"a block has one such buffer, but the loop bound to {threads[0]} would need one "
                "for each iteration; allocate it outside, with a dimension for that loop"
            )
        elif isinstance(op, CombinerOp):
            for loop in op.body.walk():
                if isinstance(loop, ForOp) and loop.binding.is_parallel:
                    raise OpError(loop, f"cannot be bound to {loop.binding} inside {op.name}")
        for region in op.regions:
            for nested in region.blocks:
                _verify(nested, inner)
