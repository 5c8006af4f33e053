"""A program's kernels on the simulator."""

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from ...dialect import Arch
from ...lowering import CudaOptions
from ...passes.lower import lower_for_cpu
from ..compile.cache import Cache
from ..compile.source import ParsedProgram
from ..errors import CompileError, Position
from ..launch.arguments import Arguments
from ..launch.devices import Copy, DeviceCall, Work
from ..launch.libraries import host_bytes
from ..launch.shape import LaunchShape
from ..launch.tensor_maps import encode_for_cpu
from ..launch.views import HOST, Stream, View
from .build import BuildError
from .faults import Explainer
from .simulation import Simulation


class SimulatedModule(ABC):
    """What running the CUDA source and running its PTX have in common."""

    device = HOST

    def __init__(self, options: CudaOptions, checks: bool) -> None:
        self.index_bits = options.index_bits
        self.shared_limit = Arch.named(options.arch).shared_limit
        self._checks = checks

    def stream_for(self, values: Sequence[object], stream: object) -> None:
        """A launch ends before it returns, which keeps the order of any stream."""
        return None

    def workspace(self, key: tuple[str, str], size: int, stream: Stream | None) -> View:
        """A new one for each call, since a fault leaves one in any state."""
        return host_bytes(size, np.zeros)

    def upload(self, data: bytes) -> View:
        view = host_bytes(len(data))
        ctypes.memmove(view.address, data, len(data))
        return view

    def begin(self, name: str, arguments: Arguments) -> "SimulatedCall":
        return SimulatedCall(self)

    @abstractmethod
    def launch(self, kernel: str, arguments: Arguments, shape: LaunchShape) -> None: ...

    @staticmethod
    def _parameters(arguments: Arguments, shape: LaunchShape) -> list[bytes]:
        """For each of the launches that share a Stream loop."""
        arguments.encode_tensor_maps(encode_for_cpu)
        return [bytes(arguments.for_stream(stream)) for stream in range(shape.streams)]


class SimulatedCall(DeviceCall):
    def __init__(self, module: SimulatedModule) -> None:
        self._module = module

    def allocate(self, size: int) -> View:
        return host_bytes(size)

    def submit(self, work: Sequence[Work]) -> None:
        for each in work:
            if isinstance(each, Copy):
                ctypes.memmove(each.target.address, each.source.address, each.size)
            elif 0 not in each.shape.grid:
                self._module.launch(*each)

    def read(self, view: View, size: int) -> bytes:
        return ctypes.string_at(view.address, size)

    def close(self) -> None:
        """The arrays that it has allocated are NumPy's to free."""


class CpuModule(SimulatedModule):
    def __init__(
        self, program: ParsedProgram, options: CudaOptions, checks: bool, cache: Cache
    ) -> None:
        super().__init__(options, checks)
        with program.locating_errors():
            lowered = lower_for_cpu(program.module, options)
        self.source = lowered.text
        self.abi = lowered.abi
        explainer = Explainer(program.position_of, lowered.sites, options.index_bits)
        try:
            self._simulation = Simulation(
                "builtins.cuh", lowered.text, lowered.frame_bytes, explainer, cache
            )
        except BuildError as error:
            raise CompileError(
                "the C++ compiler refused the generated source. Unless a helper of yours lacks a "
                f"branch under `#if NV_CPU`, this is a bug in xdsl-nv:\n{error}",
                Position(program.name),
            ) from None

    def launch(self, kernel: str, arguments: Arguments, shape: LaunchShape) -> None:
        parameters = self._parameters(arguments, shape)
        self._simulation.run(kernel, parameters, arguments.buffers, shape, self._checks)
