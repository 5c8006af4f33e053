"""Loop-invariant code motion, so that later passes see one value for one thing."""

from collections.abc import Callable

from xdsl.dialects.builtin import i1
from xdsl.ir import Block, Operation, SSAValue

from ... import dialect as nv
from ...analysis.aliasing import memory_at
from ...analysis.effects import is_speculatable
from ...analysis.tiles import touches_tiles
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.numerics.dtypes import INDEX
from ...dialect.ops.control.reductions import leaves_of, reductions_of
from ...dialect.ops.control.structured import loops_in
from ...dialect.ops.scalar.values import ConversionOp
from ...dialect.ops.sync.threads import AxisOp
from ...dialect.traversal import blocks_of
from ...dialect.types.layout import is_memref
from ..base import DevicePass
from ..simplify import simplify

# Others, such as random numbers and addresses, are cheaper to compute again than to keep.
_WORTH_MOVING = (nv.ConstantOp, nv.ScalarOp, ConversionOp, nv.WhereOp, nv.SplatOp, nv.DimOp, AxisOp)


class HoistPass(DevicePass):
    """Moves invariant arithmetic out of loops, and merges what is then the same."""

    name = "nv-hoist"

    def run_on_function(self, function: Operation) -> None:
        # After the split, what passes add stands where they want it.
        if not (isinstance(function, nv.KernelOp) and function.idle_axes):
            steps = _reduction_steps(function)
            _hoist(function, lambda op: _is_worth_moving(op) and op not in steps)
            simplify(function, self.index_bits, folds=False)


def _reduction_steps(function: Operation) -> set[Operation]:
    """Outside its branch, `count + 1` would be a second use of the count, and so no reduction."""
    loops = (loop for loop in loops_in(function) if loop.binding.is_parallel)
    reductions = (each for loop in loops for each in reductions_of(loop, all_must_be=False))
    return {leaf.op for each in reductions for leaf in leaves_of(each.paths[0])}


def _is_worth_moving(op: Operation) -> bool:
    """A tile would take too many registers for the whole of the loop."""
    return isinstance(op, _WORTH_MOVING) and is_speculatable(op) and not touches_tiles(op)


class HoistSharedPass(DevicePass):
    """Moves shared buffers to a function's top level, since they last for the whole launch."""

    name = "nv-hoist-shared"

    def run_on_function(self, function: Operation) -> None:
        _hoist(function, _is_shared_buffer)


def _is_shared_buffer(op: Operation) -> bool:
    return isinstance(op, nv.AllocOp) and memory_at(op.result) is nv.Memory.SHARED


def _hoist(function: Operation, may_move: Callable[[Operation], bool]) -> None:
    depths: dict[SSAValue, int] = {}
    around: list[Operation] = []

    def visit(block: Block, innermost_loop: int) -> None:
        depths.update(dict.fromkeys(block.args, len(around)))
        for op in list(block.ops):
            depth = len(around)
            if depth and may_move(op):
                least = max((depths[operand] for operand in op.operands), default=0)
                type = op.results[0].type
                is_cheap = isinstance(op, nv.ConstantOp) or type in (INDEX.type, i1)
                if least < depth and (is_cheap or is_memref(type) or least <= innermost_loop):
                    OpBuilder.before(around[least]).move(op)
                    depth = least
            depths.update(dict.fromkeys(op.results, depth))
            for inner in blocks_of(op) if isinstance(op, nv.NvOp) else ():
                around.append(op)
                visit(inner, innermost_loop if isinstance(op, nv.IfOp) else len(around) - 1)
                around.pop()

    visit(function.regions[0].block, -1)
