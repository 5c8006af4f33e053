"""From a program to CUDA source and to a cubin."""

import marshal
import os
import re
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import astuple, dataclass
from typing import TypeAlias

from ...dialect import Arch, CudaSourceOp, InlinePtxOp, KernelAbi, OpError
from ...dialect.errors import either
from ...dialect.traversal import ops_within
from ...lowering import CudaOptions
from ...lowering.options import DEFAULT_ARCH, DEFAULT_NAMESPACE
from ...lowering.probes import has_line_directives
from ...passes.lower import cuda_source_of, lower_module, sources_in
from ..errors import CompileError, Position
from .cache import Cache
from .nvrtc import Compiled, NvrtcError, Resources, compile_cuda, nvrtc_version
from .source import ParsedProgram, Source, read
from .units import FOR_NVRTC, Jobs, kernel_count, split
from .variants import Variants

_UsersPtx: TypeAlias = list[tuple[str, Position]]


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


def lower(program: ParsedProgram, options: CudaOptions) -> CudaSourceOp:
    """Lowers the program's module; source that was lowered before must suit `options.arch`."""
    program.convert(options.index_bits)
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


def options_for(
    program: ParsedProgram,
    arch: str | None,
    index_bits: int | None,
    fast_math: bool = False,
    namespace: str = DEFAULT_NAMESPACE,
    helpers: bool = True,
    fold: bool = True,
    lineinfo: bool = False,
    variants: bool = False,
) -> CudaOptions:
    """What is left out follows the program's stored source, which no option can change."""
    stored = next(iter(sources_in(program.module)), None)
    if stored is None:
        bits = 64 if index_bits is None else index_bits
        return CudaOptions(
            arch or DEFAULT_ARCH, bits, fast_math, namespace, helpers, fold, lineinfo, variants
        )
    changes = {
        "index-bits": index_bits not in (None, stored.index_bits.data),
        "fast-math": fast_math,
        "namespace": namespace != DEFAULT_NAMESPACE,
        "helpers": not helpers,
        "fold": not fold,
        "lineinfo": lineinfo and not has_line_directives(stored.text.data),
        "variants": variants and not any(kernel.variants for kernel in stored.abi.values()),
    }
    for name in filter(changes.get, changes):
        message = f"nv.cuda_source: is already lowered, so {name} cannot apply; use the original"
        raise CompileError(message, program.position_of(stored))
    return CudaOptions(arch or stored.arch.data, stored.index_bits.data)


def inline_ptx_in(program: ParsedProgram) -> _UsersPtx:
    ops = (op for op in ops_within(program.module) if isinstance(op, InlinePtxOp))
    return [(op.text.data, program.position_of(op)) for op in ops]


def compile_source(
    text: str, target: str, fmad: bool, users_ptx: _UsersPtx, file: str, cache: Cache | None = None
) -> Compiled:
    """`users_ptx` and `file` are what an error may be blamed on."""
    has_lines = has_line_directives(text)
    flags = ["--fmad=false"] * (not fmad) + ["-lineinfo"] * has_lines
    try:
        if cache is None:
            return compile_cuda(text, target, flags)
        # NVRTC makes the files of a line table absolute.
        key = ("compiled", nvrtc_version(), target, *flags, os.getcwd() if has_lines else "", text)
        data = cache.get(key, lambda: marshal.dumps(astuple(compile_cuda(text, target, flags))))
        return Compiled(*marshal.loads(data))
    except NvrtcError as error:
        raise _explain(str(error), users_ptx, Position(file)) from None


def lower_for_nvrtc(
    program: ParsedProgram,
    options: CudaOptions,
    fmad: bool,
    target: str,
    cache: Cache | None = None,
) -> Callable[[], Cubin]:
    """Lowers for `options.arch`. Any thread may then compile for `target`, which may be later."""
    users_ptx, source = inline_ptx_in(program), lower(program, options)
    text, abi = source.text.data, source.abi

    def compile() -> Cubin:
        compiled = compile_source(text, target, fmad, users_ptx, program.name, cache)
        return Cubin(compiled.cubin, text, compiled.ptx, target, abi, compiled.resources)

    return compile


def compile_program(program: ParsedProgram, options: CudaOptions, fmad: bool = True) -> Cubin:
    return lower_for_nvrtc(program, options, fmad, options.arch)()


def compile_units(program: ParsedProgram, options: CudaOptions, fmad: bool = True) -> list[Cubin]:
    """The cubins that `load` makes for a GPU, on every core, with neither a GPU nor the cache.

    A kernel that is left to a call is compiled as its first variant. The program keeps its host
    functions.
    """
    program.convert(options.index_bits, prefers_kernels=False)
    variants = Variants(program, options.index_bits, options.variants, scheduled=True)
    deferred, others = variants.deferred, variants.others()
    firsts = (kernel.variants[0] for kernel in deferred.values() if kernel.variants)
    units = [variants.alone(name) for name in firsts if name in deferred]
    units += split(others, FOR_NVRTC.count_for(others), options.index_bits) if others else []
    with closing(Jobs[Cubin]([*map(kernel_count, units)])) as jobs:
        for unit in units:
            jobs.add(lower_for_nvrtc(unit, options, fmad, options.arch))
        return jobs.results()


def _explain(log: str, users_ptx: _UsersPtx, file: Position) -> CompileError:
    log = "\n".join({line: 0 for line in log.splitlines() if line and "ptxas info" not in line})
    if re.search(r"'(wgmma|setmaxnreg).* not supported on .target 'sm_90'", log):
        log += "\nthese instructions need the arch sm_90a"
    if users_ptx and "ptxas" in log:
        quoted = re.findall(r"'([^']+)'", log)
        # ptxas counts the lines of its own input, so all that fit its words best are named.
        scores = [sum(word in text for word in quoted) for text, _ in users_ptx]
        best = max(scores)
        first, *others = (ptx[1] for ptx, n in zip(users_ptx, scores, strict=True) if n == best)
        where = f" here, or at {either(others[:20])}" if others else ""
        return CompileError(f"nv.inline_ptx: ptxas refused the PTX{where}:\n{log}", first)
    return CompileError(
        "NVRTC refused the generated CUDA. Unless it lacks an opaque type or a helper that you "
        f"were to supply, this is a bug in xdsl-nv:\n{log}",
        file,
    )


def compile_cubin(
    source: Source,
    arch: str | None = None,
    *,
    index_bits: int | None = None,
    fast_math: bool = False,
    namespace: str = DEFAULT_NAMESPACE,
    fmad: bool = True,
    fold: bool = True,
    specialize: Mapping[str, object] | None = None,
    kernel: str | None = None,
    lineinfo: bool = False,
    variants: bool = False,
    variant: str | int | None = None,
    tf32: bool = False,
) -> Cubin:
    """Compiles MLIR text, a file or a module, with no need for a GPU or a driver.

    `arch` and `index_bits` default to sm_90 and 64, or to what a module was already lowered for.
    `fmad=False` keeps multiplies and adds apart. `specialize` names values and dtypes, and compiles
    only the variant for them, of `kernel` if several have variants.
    `lineinfo` lets profilers and sanitizers show the program's own lines.
    `variants` gives every kernel fast variants, as kernels of tiles always get. `variant` compiles
    one alone: it is a name, or a place in the order of preference, with the general kernel last.
    `tf32` lets linalg's large matmuls of f32 use tensor cores, with 10 bits of each mantissa.
    Raises CompileError for an error in the program.
    """
    program = read(source)
    options = options_for(
        program,
        arch,
        index_bits,
        fast_math,
        namespace,
        fold=fold,
        lineinfo=lineinfo,
        variants=variants,
    )
    if tf32:
        program.convert(options.index_bits, tf32=True)
    if specialize is not None:
        program.convert(options.index_bits)
        program = Variants(program, options.index_bits).named(specialize, kernel)
    if variant is not None:
        program.convert(options.index_bits)
        parts = Variants(program, options.index_bits, variants)
        program = parts.alone(parts.name_of(variant, None if specialize else kernel))
    return compile_program(program, options, fmad)
