"""From a program to the C++ that runs its PTX, with all that a profile needs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import prod

from ....dialect import Arch
from ....lowering import CudaOptions
from ....lowering.probes import has_line_directives, without_line_directives
from ....passes.lower import lower_traced, sources_in
from ...compile.cache import Cache
from ...compile.compiler import compile_source, inline_ptx_in, lower
from ...compile.nvrtc import Compiled
from ...compile.source import ParsedProgram
from ...errors import CompileError
from ...launch.buffers import Buffer
from ...launch.shape import LaunchShape
from ...profile.counts import LaunchCounts
from ...profile.report import LaunchProfile, launch_profile
from ...profile.resources import kernel_resources
from ..faults import Explainer
from ..simulation import Simulation
from ..units import SimulatedCode, Traced
from .counting import Counts
from .dataflow import addresses_depend_on_data
from .source_map import OpMap, SourceMap
from .syntax import Unsupported
from .translation import Translation, translate


@dataclass(frozen=True)
class Translated(Traced):
    arch: Arch
    compiled: Compiled
    translation: Translation
    source: SourceMap
    texts: Mapping[str, str]

    def addresses_depend_on_data(self, kernel: str) -> bool:
        return addresses_depend_on_data(self.translation.bodies[kernel])

    def profile(
        self,
        simulation: Simulation,
        kernel: str,
        parameters: bytes,
        buffers: Sequence[Buffer],
        shape: LaunchShape,
        may_sample: bool,
    ) -> LaunchProfile:
        code, compiled = (simulation, self.translation, self.source, self.explainer), self.compiled
        by_line = count_launch(*code, kernel, parameters, buffers, shape, may_sample)
        return launch_profile(
            kernel, shape, self.arch, compiled.cubin, compiled.ptx, by_line, self.texts
        )


def count_launch(
    simulation: Simulation,
    translation: Translation,
    source: SourceMap,
    explainer: Explainer,
    kernel: str,
    parameters: bytes,
    buffers: Sequence[Buffer],
    shape: LaunchShape,
    may_sample: bool,
) -> LaunchCounts:
    """Runs the kernel, or a sample of its blocks."""
    counts = Counts.for_steps(translation.steps, may_sample)
    simulation.run(kernel, [parameters], buffers, shape, False, counts)
    return counts.by_line(
        translation.steps,
        prod(shape.grid),
        source.position_of,
        lambda number: explainer.name_of(number, buffers),
    )


def lower_for_ptx(
    program: ParsedProgram, options: CudaOptions, fmad: bool, cache: Cache
) -> Callable[[], Translated]:
    """Lowers it. Any thread may then compile and translate it."""
    users_ptx = inline_ptx_in(program)
    if sources_in(program.module):
        stored = lower(program, options)
        text, abi, source = stored.text.data, stored.abi, SourceMap(program.name)
        if not has_line_directives(text):
            # Only with line information can the SASS be tied to the PTX that ran.
            text = f'#line 1 "generated.cu"\n{text}'
    else:
        with program.locating_errors():
            traced = lower_traced(program.module, options)
        text, abi, source = traced.text, traced.abi, OpMap(program, traced, options.index_bits)

    def finish() -> Translated:
        compiled = compile_source(text, options.arch, fmad, users_ptx, program.name, cache)
        translation = _translate(compiled, source)
        code = SimulatedCode(
            without_line_directives(text),
            abi,
            program.name,
            translation.text,
            translation.frame_bytes,
            len(translation.sites),
            {name: kernel.registers for name, kernel in compiled.resources.items()},
        )
        explainer = Explainer(source.position_of, translation.sites, source.index_bits)
        texts = {program.name: program.lines.text} if program.lines else {}
        arch = Arch.named(options.arch)
        return Translated(code, explainer, arch, compiled, translation, source, texts)

    return finish


def _translate(compiled: Compiled, source: SourceMap) -> Translation:
    kernels = kernel_resources(compiled.cubin) if "setmaxnreg" in compiled.ptx else {}
    registers = {name: k.registers * k.changes_registers for name, k in kernels.items()}
    return located_translation(compiled.ptx, source, registers)


def located_translation(ptx: str, source: SourceMap, registers: Mapping[str, int]) -> Translation:
    """`registers` has what setmaxnreg starts from, by kernel; by default it is `.maxnreg`."""
    try:
        return translate(ptx, source, registers)
    except Unsupported as error:
        position = source.position_of(error.site or source.unknown)
        message = f'device="ptx" does not support {error}; a GPU can run it'
        raise CompileError(message, position) from None
