"""A program's kernels on the simulator."""

import ctypes
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...dialect import Arch, KernelAbi
from ..compile.backend import merged_abi
from ..compile.cache import Cache
from ..compile.units import FOR_THE_SIMULATOR
from ..launch.arguments import Arguments
from ..launch.devices import Copy, DeviceCall, Work
from ..launch.libraries import host_bytes
from ..launch.shape import LaunchShape
from ..launch.tensor_maps import encode_for_cpu
from ..launch.views import HOST, ArrayView, Stream
from .build import compiler_version
from .faults import Explainer
from .units import SimulatedCode, SimulatedUnit, Traced

if TYPE_CHECKING:
    from ...lowering import CudaOptions
    from ..compile.source import ParsedProgram


class CpuModule:
    """Runs the CUDA source. Running its PTX differs only a little."""

    device = HOST

    def __init__(
        self, units: Sequence[SimulatedUnit], arch: str, index_bits: int, checks: bool
    ) -> None:
        self.source = ""
        self.abi: dict[str, KernelAbi] = {}
        self.index_bits = index_bits
        self._arch, self._checks = Arch.named(arch), checks
        self.shared_limit = self._arch.shared_limit
        self._units: dict[str, SimulatedUnit] = {}
        self.add(units)

    def add(self, units: Sequence[SimulatedUnit]) -> None:
        self._units |= {name: unit for unit in units for name in unit.code.abi}
        self.abi |= merged_abi(unit.code for unit in units)
        self.source = "\n".join(filter(None, (self.source, *(u.code.source for u in units))))

    def stream_for(self, values: Sequence[object], stream: object) -> None:
        """A launch ends before it returns, which keeps the order of any stream."""
        return None

    def workspace(self, key: tuple[str, str], size: int, stream: Stream | None) -> ArrayView:
        """A new one for each call, since a fault leaves one in any state."""
        return host_bytes(size, np.zeros)

    def upload(self, data: bytes) -> ArrayView:
        view = host_bytes(len(data))
        ctypes.memmove(view.address, data, len(data))
        return view

    def begin(self, name: str, arguments: Arguments) -> "SimulatedCall":
        return SimulatedCall(self)

    def launch(self, kernel: str, arguments: Arguments, shape: LaunchShape) -> None:
        simulation, parameters = self._units[kernel].simulation, self._parameters(arguments, shape)
        simulation.run(kernel, parameters, arguments.buffers, shape, self._checks)

    @staticmethod
    def _parameters(arguments: Arguments, shape: LaunchShape) -> list[bytes]:
        """For each of the launches that share a Stream loop."""
        arguments.encode_tensor_maps(encode_for_cpu)
        return [bytes(arguments.for_stream(stream)) for stream in range(shape.streams)]


class SimulatedCall(DeviceCall):
    # So few that even in a small test, a persistent kernel's blocks take several tiles each.
    multiprocessors = 4

    def __init__(self, module: CpuModule) -> None:
        self._module = module

    def allocate(self, size: int) -> ArrayView:
        return host_bytes(size)

    def submit(self, work: Sequence[Work]) -> None:
        for each in work:
            if isinstance(each, Copy):
                ctypes.memmove(each.target.address, each.source.address, each.size)
            elif 0 not in each.shape.grid:
                self._module.launch(*each)

    def read(self, view: ArrayView, size: int) -> bytes:
        return ctypes.string_at(view.address, size)

    def close(self) -> None:
        """The arrays that it has allocated are NumPy's to free."""


class CpuBackend:
    unit_size = FOR_THE_SIMULATOR

    def __init__(self, checks: bool, cache: Cache) -> None:
        self._checks, self._cache = checks, cache

    def key(self) -> list[str]:
        return ["cpu", compiler_version()]

    def lower(self, program: "ParsedProgram", options: "CudaOptions") -> Callable[[], Traced]:
        from ...passes.lower import lower_for_cpu

        with program.locating_errors():
            lowered = lower_for_cpu(program.module, options)
        text, sites = lowered.text, lowered.sites
        code = SimulatedCode(text, lowered.abi, program.name, text, lowered.frame_bytes, len(sites))
        return lambda: Traced(code, Explainer(program.position_of, sites, options.index_bits))

    def load(self, code: SimulatedCode, lowered: Callable[[], Traced]) -> SimulatedUnit:
        refusal = (
            "the C++ compiler refused the generated source. Unless a helper of yours lacks a "
            "branch under `#if NV_CPU`, this is a bug in xdsl-nv"
        )
        return SimulatedUnit(code, lowered, "builtins.cuh", (), self._cache, refusal)

    def module(self, units: Sequence[SimulatedUnit], arch: str, index_bits: int) -> CpuModule:
        return CpuModule(units, arch, index_bits, self._checks)
