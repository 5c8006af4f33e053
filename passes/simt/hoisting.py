"""Moves what does not change out of loops, so that the passes see one value for one thing."""

from xdsl.dialects.builtin import i1
from xdsl.ir import Block, Operation, SSAValue

from ... import dialect as nv
from ...analysis.effects import is_speculatable, memory_at
from ...dialect.numerics.dtypes import INDEX
from ...dialect.ops.scalar.values import ConversionOp
from ...dialect.ops.sync.threads import AxisOp
from ...dialect.types.layout import is_memref
from .building import Build, blocks_of

_MOVABLE = (nv.ConstantOp, nv.ScalarOp, ConversionOp, nv.WhereOp, nv.SplatOp, nv.DimOp, AxisOp)


def hoist(function: Operation) -> None:
    _hoist(function.regions[0].block, [], {})


def _hoist(block: Block, around: list[Operation], depths: dict[SSAValue, int]) -> None:
    depths |= dict.fromkeys(block.args, len(around))
    for op in list(block.ops):
        depth = len(around)
        # Shared memory is there for the whole launch wherever it is written.
        is_shared = isinstance(op, nv.AllocOp) and memory_at(op.result) is nv.Memory.SHARED
        if is_shared or (isinstance(op, _MOVABLE) and is_speculatable(op)):
            least = max((depths[operand] for operand in op.operands), default=0)
            type = op.results[0].type
            is_cheap = isinstance(op, nv.ConstantOp) or type in (INDEX.type, i1) or is_memref(type)
            leaves_loop = any(not isinstance(outer, nv.IfOp) for outer in around[least:])
            if least < depth and (is_cheap or leaves_loop):
                Build.before(around[least]).move(op)
                depth = least
        depths |= dict.fromkeys(op.results, depth)
        for inner in blocks_of(op) if isinstance(op, nv.NvOp) else ():
            _hoist(inner, [*around, op], depths)
