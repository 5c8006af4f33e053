"""The `lower-nv-to-cuda` pass and the `cuda` target."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.utils.target import Target

from ..dialect import CudaSourceOp, HostFuncOp, KernelOp, OpError
from ..dialect.ops.functions import verify_device_function
from ..dialect.traversal import symbol_name
from ..lowering import CudaOptions, emit_cuda
from ..lowering.cpu import CpuSource, emit_for_cpu
from ..lowering.traced import TracedSource, emit_traced
from .base import DeviceFunctions
from .collector import without_collections
from .conversion import convert_linalg_to_nv, convert_to_nv
from .device_code import (
    WHAT_IS_DEVICE_CODE,
    DeviceCode,
    find_device_code,
    modules_in,
    shown_by_xdsl,
)
from .host.passes import host_functions_in, make_host_programs
from .host.unlowerable import drop_unlowerable_programs
from .pipeline import run_pipeline


@without_collections()
def prepare(device: DeviceCode, options: CudaOptions) -> list[Operation]:
    """The device functions, simplified and made legal. Those that the host needs are copied."""
    functions: list[Operation] = []
    for function in device.functions:
        if not isinstance(function, KernelOp):
            verify_device_function(function)
        functions.append(function.clone() if function in device.needed_by_host else function)
    for_host = [symbol_name(function) for function in device.needed_by_host]
    work = DeviceFunctions(functions, for_host)
    run_pipeline(work, options.index_bits, options.arch, options.fold, variants=options.variants)
    return work.all


def convert_program(
    root: ModuleOp,
    index_bits: int,
    prefers_kernels: bool,
    makes_tiles: bool = True,
    tf32: bool = False,
) -> dict[str, OpError]:
    """Makes kernels and host functions of upstream's code, and gives the error of each that fails.

    With `prefers_kernels`, a function that can be one kernel becomes one, and hosts that launch
    kernels are left alone. The first error is raised instead if nothing else can run.
    """
    convert_to_nv(root, index_bits)
    has_own = _has_code(root)
    failures = convert_linalg_to_nv(root, index_bits, only_callable=True) if prefers_kernels else {}
    is_wanted = not prefers_kernels or (not has_own and (failures or not _has_code(root)))
    if is_wanted or any(host_functions_in(root)):
        failures = make_host_programs(root, index_bits, makes_tiles, tf32)
        for module in modules_in(root):
            failures |= drop_unlowerable_programs(module)
    must_raise = not _has_code(root) or (prefers_kernels and not has_own)
    if must_raise and failures:
        raise failures.get("main") or next(iter(failures.values()))
    return failures


def _has_code(root: ModuleOp) -> bool:
    return (
        bool(sources_in(root))
        or any(host_functions_in(root))
        or any(find_device_code(module).functions for module in modules_in(root))
    )


def lower_module(root: ModuleOp, options: CudaOptions) -> None:
    """Replaces the device code of a verified module. Raises OpError for a fault in it."""
    convert_to_nv(root, options.index_bits)
    for module in list(modules_in(root)):
        device = find_device_code(module)
        block = module.body.block
        # A program that launches nothing still gets its source, which is empty.
        hosts = [] if sources_in(module) else [op for op in block.ops if isinstance(op, HostFuncOp)]
        if first := next(iter(device.functions or hosts), None):
            block.insert_op_before(emit_cuda(prepare(device, options), options), first)
        for function in device.functions:
            if function not in device.needed_by_host:
                block.erase_op(function)


def lower_for_cpu(root: ModuleOp, options: CudaOptions) -> CpuSource:
    """The device code of a verified module as the CPU runs it. The module is changed."""
    for stored in sources_in(root):
        raise OpError(stored, 'holds inline PTX; load it with device="ptx", or load the original')
    return emit_for_cpu(prepare(_only_device_code(root), options), options)


def lower_traced(root: ModuleOp, options: CudaOptions) -> TracedSource:
    """The device code of a verified module as a GPU gets it, with each statement's op."""
    return emit_traced(prepare(_only_device_code(root), options), options)


def _only_device_code(root: ModuleOp) -> DeviceCode:
    found = [code for module in modules_in(root) if (code := find_device_code(module)).functions]
    if not found and any(host_functions_in(root)):
        return DeviceCode([], set())
    _require_one(root, [code.functions[0] for code in found])
    return found[0]


def cuda_source_of(root: ModuleOp) -> CudaSourceOp:
    """The one `nv.cuda_source` of a lowered module."""
    sources = sources_in(root)
    _require_one(root, sources)
    return sources[0]


def sources_in(root: ModuleOp) -> list[CudaSourceOp]:
    return [op for m in modules_in(root) for op in m.ops if isinstance(op, CudaSourceOp)]


def _require_one(root: ModuleOp, sources: Sequence[Operation]) -> None:
    if not sources:
        raise OpError(root, f"there is no device code here: {WHAT_IS_DEVICE_CODE}")
    if len(sources) > 1:
        raise OpError(
            sources[1],
            "is a second body of device code, but one source file is written; "
            "put all device code in one module and lower it at once",
        )


@dataclass(frozen=True)
class LowerNvToCudaPass(CudaOptions, ModulePass):
    """Replaces a module's device code with one `nv.cuda_source`, and leaves host code alone."""

    name = "lower-nv-to-cuda"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        with shown_by_xdsl():
            lower_module(op, CudaOptions(**asdict(self)))


@dataclass(frozen=True)
class CudaTarget(Target):
    """Writes a module's CUDA source, lowering it first if that has not been done."""

    name = "cuda"

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        with shown_by_xdsl():
            convert_to_nv(module, CudaOptions().index_bits)
            if not _has_code(module):
                convert_program(module, CudaOptions().index_bits, prefers_kernels=True)
        LowerNvToCudaPass().apply(ctx, module)
        output.write(cuda_source_of(module).text.data)
