"""A module's source as the CPU runs it: with probes, and the helpers' CPU twins."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import Operation

from ..dialect import AllocOp, KernelAbi, Memory, layout_of
from ..dialect.types.layout import is_memref, memory_of
from .module import Unit
from .options import CudaOptions
from .probes import CpuProbes


@dataclass(frozen=True)
class CpuSource:
    text: str
    """It follows `runtime/cpu/builtins.cuh`, and exports `__run_<kernel>` for each kernel."""
    abi: dict[str, KernelAbi]
    sites: list[Operation]
    """The op that each probe's number stands for."""
    frame_bytes: list[int]
    """More than each function's frame can take."""


def emit_for_cpu(functions: Sequence[Operation], options: CudaOptions) -> CpuSource:
    probes = CpuProbes()
    unit = Unit(functions, options, probes)
    abi = {kernel.name: kernel for kernel in unit.abi()}
    entries = [f"NV_CPU_ENTRY({', '.join((n, *unit.functions[n].parameters))})" for n in abi]
    frames = [_frame_bytes(function) for function in functions]
    return CpuSource(unit.text("the CPU", entries), abi, list(probes.sites), frames)


def _frame_bytes(function: Operation) -> int:
    total = 0
    for op in function.walk():
        if isinstance(op, AllocOp) and memory_of(op.memref) is Memory.REGISTER:
            total += op.layout().size + op.layout().alignment
        arguments = (argument for r in op.regions for b in r.blocks for argument in b.args)
        # Every use may make a copy, and so may the helper that it is passed to.
        for value in (*op.operands, *op.results, *arguments):
            total += 16 if is_memref(value.type) else 16 + 2 * layout_of(value.type).size
    return total
