"""A program's kernels, run from the PTX that a GPU would get."""

from collections.abc import Sequence
from itertools import groupby
from math import inf

from ....dialect import Arch
from ....lowering import CudaOptions
from ....lowering.probes import has_line_directives, without_line_directives
from ....passes.lower import lower_traced, sources_in
from ...compile.cache import Cache
from ...compile.compiler import compile_source, inline_ptx_in, lower
from ...compile.source import ParsedProgram
from ...launch.arguments import Arguments
from ...launch.devices import Copy, Work
from ...launch.launcher import Launch
from ...launch.shape import LaunchShape, require_registers
from ...profile.occupancy import occupancy
from ...profile.report import LaunchProfile, launch_profile
from ...profile.resources import kernel_resources
from ..module import SimulatedCall, SimulatedModule
from .executable import Executable
from .sampling import profile_in_turn
from .source_map import OpMap, SourceMap


class PtxModule(SimulatedModule):
    def __init__(
        self, program: ParsedProgram, options: CudaOptions, fmad: bool, checks: bool, cache: Cache
    ) -> None:
        super().__init__(options, checks)
        self._arch, users_ptx = Arch.named(options.arch), inline_ptx_in(program)
        if sources_in(program.module):
            stored = lower(program, options)
            text, self.abi, source = stored.text.data, stored.abi, SourceMap(program.name)
            if not has_line_directives(text):
                # Only with line information can the SASS be tied to the PTX that ran.
                text = f'#line 1 "generated.cu"\n{text}'
        else:
            with program.locating_errors():
                traced = lower_traced(program.module, options)
            text, self.abi, source = (
                traced.text,
                traced.abi,
                OpMap(program, traced, self.index_bits),
            )
        self.source = without_line_directives(text)
        self._texts = {program.name: program.lines.text} if program.lines else {}
        self._compiled = compile_source(text, options.arch, fmad, users_ptx, program.name, cache)
        self._resources = self._compiled.resources
        ptx = self._compiled.ptx
        kernels = kernel_resources(self._compiled.cubin) if "setmaxnreg" in ptx else {}
        registers = {name: k.registers * k.changes_registers for name, k in kernels.items()}
        self._executable = Executable(ptx, source, cache, registers=registers)

    def launch(self, kernel: str, arguments: Arguments, shape: LaunchShape) -> None:
        self._require_registers(kernel, shape)
        parameters = self._parameters(arguments, shape)
        self._executable.run(kernel, parameters, arguments.buffers, shape, self._checks)

    def profile(
        self, launches: Sequence[tuple[str, Arguments, LaunchShape]], sample: bool
    ) -> list[LaunchProfile]:
        """Of all the launches of one call."""
        depends = self._executable.addresses_depend_on_data
        return profile_in_turn(
            lambda number, may_sample: self._profile(*launches[number], sample and may_sample),
            [number > 0 and depends(kernel) for number, (kernel, *_) in enumerate(launches)],
            [buffer for _, arguments, _ in launches for buffer in arguments.buffers],
        )

    def _profile(
        self, kernel: str, arguments: Arguments, shape: LaunchShape, may_sample: bool
    ) -> list[LaunchProfile]:
        self._require_registers(kernel, shape)
        cubin, ptx = self._compiled.cubin, self._compiled.ptx
        counts = (
            self._executable.count(kernel, parameters, arguments.buffers, shape, may_sample)
            for parameters in self._parameters(arguments, shape)
        )
        return [
            launch_profile(kernel, shape, self._arch, cubin, ptx, c, self._texts) for c in counts
        ]

    def _require_registers(self, kernel: str, shape: LaunchShape) -> None:
        registers, sizes = self._resources[kernel].registers, range(1024, 0, -32)
        fitting = (n for n in sizes if occupancy(self._arch, n, registers, 0, 0).blocks_per_sm)
        require_registers(kernel, shape, next(fitting))


class ProfiledCall(SimulatedCall):
    """Only the last launches are sampled, since a copy or the host may need what others write."""

    most_queued = inf

    def __init__(self, module: PtxModule, sample: bool) -> None:
        super().__init__(module)
        self._profile, self._sample = module.profile, sample
        self.launches: list[LaunchProfile] = []

    def submit(self, work: Sequence[Work]) -> None:
        self._run(work, sample=False)

    def finish(self, work: Sequence[Work], must_wait: bool) -> None:
        self._run(work, self._sample)

    def _run(self, work: Sequence[Work], sample: bool) -> None:
        last = next((each for each in reversed(work) if isinstance(each, Launch)), None)
        for are_copies, group in groupby(work, lambda each: isinstance(each, Copy)):
            if are_copies:
                super().submit(list(group))
            else:
                launches = [each for each in group if isinstance(each, Launch)]
                kept = [each for each in launches if all(each.shape.grid)]
                self.launches += self._profile(kept, sample and launches[-1] is last)
