"""How a host function is called."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...dialect import ARCHS, ArgumentAbi, KernelAbi
from ...dialect.arch import OLDEST_ARCH
from ...dialect.ops.control.structured import yielded
from ...dialect.ops.host.launches import KernelCallOp
from ...dialect.traversal import ops_within
from ...dialect.types.layout import is_memref, layout_of
from ..abi import holds_pointer, parameter_offsets
from .launches import parts_of, reachable_from


def abi_of(function: nv.HostFuncOp, abi: Mapping[str, KernelAbi], index_bits: int) -> KernelAbi:
    """Its arguments as a kernel's would be described. `abi` has the kernels that it launches."""
    calls = [op for op in ops_within(function) if isinstance(op, KernelCallOp) and op.text in abi]
    written = _written(function, calls, abi)
    offsets, size = parameter_offsets(function.body.block.arg_types, index_bits)
    arguments = tuple(
        ArgumentAbi(
            argument.name_hint or f"arg{argument.index}",
            type := argument.type,
            offset,
            layout_of(type.element_type if is_memref(type) else type, index_bits).alignment,
            function.is_restrict(argument),
            argument in written if is_memref(type) else holds_pointer(type),
        )
        for argument, offset in zip(function.args, offsets, strict=True)
    )
    archs = (ARCHS[part.lowest_arch] for op in calls for part in reachable_from(abi[op.text], abi))
    return KernelAbi(function.sym_name.data, max(archs, default=OLDEST_ARCH).name, size, arguments)


def _written(
    function: nv.HostFuncOp, calls: Sequence[KernelCallOp], abi: Mapping[str, KernelAbi]
) -> set[SSAValue]:
    pending = [
        value
        for op in calls
        for part in parts_of(abi[op.text], abi)
        for value, argument in zip(op.arguments, part.given, strict=False)
        if argument.written
    ]
    sources = defaultdict[SSAValue, list[SSAValue]](list)
    for op in ops_within(function):
        pending += [op.target] if isinstance(op, nv.HostCopyOp) else []
        for targets, origins in _flows(op):
            for target, origin in zip(targets, origins, strict=False):
                sources[target].append(origin)
    written: set[SSAValue] = set()
    while pending:
        if (value := pending.pop()) not in written:
            written.add(value)
            pending += sources[value]
    return written


def _flows(op: Operation) -> Iterator[tuple[Sequence[SSAValue], Sequence[SSAValue]]]:
    """Values, and the ones that each of them may stand for."""
    if isinstance(op, nv.HostViewOp):
        yield op.results, [op.base]
    elif isinstance(op, nv.IfOp):
        yield from ((op.results, yielded(region)) for region in op.regions)
    elif isinstance(op, nv.ForOp):
        carried = op.body.block.args[1:]
        yield from ((carried, op.initial), (carried, yielded(op.body)), (op.results, carried))
    elif isinstance(op, nv.WhileOp):
        before, after = (region.block for region in op.regions)
        passed = before.last_op.operands[1:] if before.last_op else ()
        yield from ((before.args, op.operands), (before.args, yielded(op.regions[1])))
        yield from ((after.args, passed), (op.results, passed))
