"""Sets aside the programs that hold an op without a lowering, so that the others can still run."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ... import dialect as nv
from ...dialect import OpError
from ...dialect.traversal import ops_within, symbol_name
from ...lowering.emitter import NO_LOWERING, has_rule


def drop_unlowerable_programs(module: ModuleOp) -> dict[str, OpError]:
    """Gives the reason for each, by its name."""
    kernels = {symbol_name(k): k for k in module.ops if isinstance(k, nv.KernelOp) and k.private}
    culprits = {
        name: op for name, k in kernels.items() for op in reversed([*k.walk()]) if _is_foreign(op)
    }
    failures: dict[str, OpError] = {}
    unused: set[str] = set()
    used: set[str] = set()
    for host in [op for op in module.ops if culprits and isinstance(op, nv.HostFuncOp)]:
        launched = [op.text for op in ops_within(host) if isinstance(op, nv.LaunchOp)]
        if culprit := next(filter(None, map(culprits.get, launched)), None):
            failures[symbol_name(host)] = OpError(culprit, NO_LOWERING)
            module.body.block.erase_op(host)
        (unused if culprit else used).update(launched)
    for name in (unused - used) & kernels.keys():
        kernels[name].detach()
    return failures


def _is_foreign(op: Operation) -> bool:
    return not isinstance(op, nv.NvOp) and not op.name.startswith("func.") and not has_rule(op)
