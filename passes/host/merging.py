"""Keeps one of each set of equal kernels."""

from collections.abc import Hashable

from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...dialect.traversal import blocks_of, ops_within


def merge_kernels(module: ModuleOp) -> None:
    """Only private ones. The survivors take the first names of their function's kernels."""
    first_of: dict[Hashable, nv.KernelOp] = {}
    chosen: dict[str, nv.KernelOp] = {}
    for kernel in [op for op in module.ops if isinstance(op, nv.KernelOp) and op.private]:
        chosen[kernel.sym_name.data] = first = first_of.setdefault(structure_of(kernel), kernel)
        if first is not kernel:
            module.body.block.erase_op(kernel)
    names: dict[str, list[str]] = {}
    for name in reversed(chosen):
        names.setdefault(name.rstrip("0123456789"), []).append(name)
    for kernel in first_of.values():
        kernel.sym_name = StringAttr(names[kernel.sym_name.data.rstrip("0123456789")].pop())
    for function in (op for op in module.ops if isinstance(op, nv.HostFuncOp)):
        for op in ops_within(function):
            if isinstance(op, nv.LaunchOp) and op.text in chosen:
                op.label = SymbolRefAttr(chosen[op.text].sym_name)


def structure_of(kernel: Operation) -> Hashable:
    """All but names and positions. An assertion keeps its position, which its message gives."""
    numbers: dict[SSAValue, int] = {}
    parts: list[Hashable] = []
    for op in kernel.walk():
        blocks = blocks_of(op)
        defined = [*op.results, *(argument for block in blocks for argument in block.args)]
        parts += (
            op.name,
            tuple(numbers[value] for value in op.operands),
            tuple(value.type for value in defined),
            tuple(len(region.blocks) for region in op.regions),
            tuple((len(block.args), len(block.ops)) for block in blocks),
            frozenset(item for item in op.properties.items() if item[0] != "sym_name"),
            frozenset(op.attributes.items()),
            op.location if isinstance(op, nv.AssertOp) else None,
        )
        numbers.update((value, n) for n, value in enumerate(defined, len(numbers)))
    return tuple(parts)
