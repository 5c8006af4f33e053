"""From a program to CUDA source and to a cubin."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ..dialect import Arch, CudaSourceOp, InlinePtxOp, KernelAbi, OpError
from ..lowering import CudaOptions
from ..lowering.options import DEFAULT_ARCH, DEFAULT_NAMESPACE
from ..passes.device_code import ops_within
from ..passes.lower import cuda_source_of, lower_module
from .errors import CompileError, Position
from .nvrtc import NvrtcError, Resources, compile_cuda
from .source import Program, Source, read


@dataclass(frozen=True, repr=False)
class Cubin:
    data: bytes
    source: str
    """The CUDA that was compiled."""
    ptx: str
    arch: str
    abi: Mapping[str, KernelAbi]
    resources: Mapping[str, Resources]
    """Each kernel's registers and spills, by name."""

    @property
    def registers(self) -> int:
        """The most that a thread of any kernel uses."""
        return max((kernel.registers for kernel in self.resources.values()), default=0)

    @property
    def spill_bytes(self) -> int:
        """The spill stores and loads of all kernels."""
        return sum(k.spill_store_bytes + k.spill_load_bytes for k in self.resources.values())

    def __repr__(self) -> str:
        return f"Cubin({len(self.data)} bytes for {self.arch}, {dict(self.resources)})"


def lower(program: Program, options: CudaOptions) -> CudaSourceOp:
    """Lowers the program's module; source that was lowered before must suit `options.arch`."""
    with program.locating_errors():
        lower_module(program.module, options)
        source = cuda_source_of(program.module)
        for kernel in source.abi.values():
            if not Arch.named(options.arch).supports(Arch.named(kernel.lowest_arch)):
                raise OpError(
                    source,
                    f"@{kernel.name} was lowered with instructions of {kernel.lowest_arch}, which "
                    f"{options.arch} lacks; lower the original again for {options.arch}",
                )
    return source


def default_arch(program: Program) -> str:
    """The architecture that a program was lowered for, if it has been."""
    stored = (op.arch.data for op in program.module.ops if isinstance(op, CudaSourceOp))
    return next(stored, DEFAULT_ARCH)


def compile_program(program: Program, options: CudaOptions, fmad: bool = True) -> Cubin:
    users_ptx = [
        (op.text.data, program.position_of(op))
        for op in ops_within(program.module)
        if isinstance(op, InlinePtxOp)
    ]
    source = lower(program, options)
    try:
        compiled = compile_cuda(source.text.data, options.arch, () if fmad else ("--fmad=false",))
    except NvrtcError as error:
        raise _explain(str(error), users_ptx, Position(program.name)) from None
    return Cubin(
        compiled.cubin, source.text.data, compiled.ptx, options.arch, source.abi, compiled.resources
    )


def _explain(log: str, users_ptx: list[tuple[str, Position]], file: Position) -> CompileError:
    log = "\n".join(line for line in log.splitlines() if line and "ptxas info" not in line)
    if users_ptx and "ptxas" in log:
        quoted = re.findall(r"'([^']+)'", log)
        _, position = max(users_ptx, key=lambda ptx: sum(word in ptx[0] for word in quoted))
        return CompileError(f"nv.inline_ptx: ptxas refused the PTX:\n{log}", position)
    return CompileError(
        "NVRTC refused the generated CUDA. Unless it lacks an opaque type or a helper that you "
        f"were to supply, this is a bug in xdsl-nv:\n{log}",
        file,
    )


def compile_cubin(
    source: Source,
    arch: str | None = None,
    *,
    index_bits: int = 64,
    fast_math: bool = False,
    namespace: str = DEFAULT_NAMESPACE,
    fmad: bool = True,
) -> Cubin:
    """Compiles MLIR text, a file or a module, with no need for a GPU or a driver.

    `arch` defaults to sm_90, or to what an already lowered module was lowered for. `fmad=False`
    keeps multiplies and adds apart. Raises CompileError for a fault in the program.
    """
    program = read(source)
    options = CudaOptions(arch or default_arch(program), index_bits, fast_math, namespace)
    return compile_program(program, options, fmad)
