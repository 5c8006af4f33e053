"""A program's kernels, run from the PTX that a GPU would get."""

from collections.abc import Callable, Sequence
from itertools import groupby
from math import inf
from typing import TYPE_CHECKING

from ...compile.cache import Cache
from ...compile.nvrtc import nvrtc_version
from ...compile.units import FOR_THE_SIMULATOR
from ...errors import ArgumentError
from ...launch.arguments import Arguments
from ...launch.devices import Copy, Work
from ...launch.launcher import Launch
from ...launch.shape import LaunchShape, require_registers
from ...profile.occupancy import GPUS, ReferenceGpu, occupancy
from ..build import compiler_version
from ..module import CpuModule, SimulatedCall
from ..units import SimulatedCode, SimulatedUnit, Traced

if TYPE_CHECKING:
    from ....lowering import CudaOptions
    from ...compile.source import ParsedProgram
    from ...profile.report import LaunchProfile
    from .translated import Translated

# NVVM has optimised the code already, and a kernel can have tens of thousands of instructions.
FLAGS = ("-O1",)
HEADER = "ptx/prelude.cuh"


class PtxModule(CpuModule):
    @property
    def reference_gpu(self) -> ReferenceGpu:
        """The one that its profiles are for."""
        return GPUS[self._arch.number]

    def launch(self, kernel: str, arguments: Arguments, shape: LaunchShape) -> None:
        self._require_registers(kernel, shape)
        super().launch(kernel, arguments, shape)

    def profile(
        self, launches: Sequence[tuple[str, Arguments, LaunchShape]], sample: bool
    ) -> "list[LaunchProfile]":
        """Of all the launches of one call."""
        from .sampling import profile_in_turn

        return profile_in_turn(
            lambda number, may_sample: self._profile(*launches[number], sample and may_sample),
            [
                number > 0 and self._translated(kernel).addresses_depend_on_data(kernel)
                for number, (kernel, *_) in enumerate(launches)
            ],
            [buffer for _, arguments, _ in launches for buffer in arguments.buffers],
        )

    def _profile(
        self, kernel: str, arguments: Arguments, shape: LaunchShape, may_sample: bool
    ) -> "list[LaunchProfile]":
        self._require_registers(kernel, shape)
        profile, simulation = self._translated(kernel).profile, self._units[kernel].simulation
        return [
            profile(simulation, kernel, parameters, arguments.buffers, shape, may_sample)
            for parameters in self._parameters(arguments, shape)
        ]

    def _translated(self, kernel: str) -> "Translated":
        from .translated import Translated

        if not isinstance(traced := self._units[kernel].traced(), Translated):
            raise ArgumentError(
                f"@{kernel}: helpers or rules have changed since it was loaded; load it again"
            )
        return traced

    def _require_registers(self, kernel: str, shape: LaunchShape) -> None:
        registers, sizes = self._units[kernel].code.registers[kernel], range(1024, 0, -32)
        fitting = (n for n in sizes if occupancy(self._arch, n, registers, 0, 0).blocks_per_sm)
        require_registers(kernel, shape, next(fitting))


class PtxBackend:
    unit_size = FOR_THE_SIMULATOR

    def __init__(self, fmad: bool, checks: bool, cache: Cache) -> None:
        self._fmad, self._checks, self._cache = fmad, checks, cache

    def key(self) -> list[str]:
        return ["ptx", repr(self._fmad), nvrtc_version(), compiler_version()]

    def lower(self, program: "ParsedProgram", options: "CudaOptions") -> Callable[[], Traced]:
        from .translated import lower_for_ptx

        return lower_for_ptx(program, options, self._fmad, self._cache)

    def load(self, code: SimulatedCode, lowered: Callable[[], Traced]) -> SimulatedUnit:
        refusal = "the C++ compiler refused the translated PTX. This is a bug in xdsl-nv"
        return SimulatedUnit(code, lowered, HEADER, FLAGS, self._cache, refusal)

    def module(self, units: Sequence[SimulatedUnit], arch: str, index_bits: int) -> PtxModule:
        return PtxModule(units, arch, index_bits, self._checks)


class ProfiledCall(SimulatedCall):
    """Only the last launches are sampled, since a copy or the host may need what others write."""

    most_queued = inf

    def __init__(self, module: PtxModule, sample: bool) -> None:
        super().__init__(module)
        self._profile, self._sample = module.profile, sample
        self.multiprocessors = module.reference_gpu.sms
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
