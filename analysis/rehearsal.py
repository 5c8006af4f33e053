"""Whether a kernel can be run on copies of its arrays with no other effect."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from .. import dialect as nv
from ..dialect.ops.effects import Scope, SideEffect
from ..dialect.ops.memory.atomics import AtomicAccessOp
from ..dialect.ops.memory.buffers import TransferOp
from ..dialect.traversal import ops_within
from .call_graph import CallGraph
from .effects import declared
from .variants import can_be_restricted


def obstacle_to_rehearsal(module: ModuleOp, index_bits: int) -> str | None:
    """The module has one kernel and its callees. The result completes a sentence."""
    ops, graph = list(ops_within(module)), CallGraph(list(module.ops))
    kernel = next(op for op in module.ops if isinstance(op, nv.KernelOp))
    if any(effect.scope is Scope.GRID for op in ops for effect in declared(op, SideEffect)):
        return "it prints"
    if not can_be_restricted(kernel, graph, index_bits):
        return "its pointers or inline PTX may reach memory that is none of its arrays"
    if any(isinstance(op, nv.WhileOp) for op in ops) and any(map(_may_poll, ops)):
        return "it may wait for another kernel"
    return None


def _may_poll(op: Operation) -> bool:
    is_answered = isinstance(op, AtomicAccessOp) and any(v.first_use for v in op.results)
    return is_answered or (isinstance(op, TransferOp) and op.is_volatile)
