"""Loading a program onto a device, and calling its kernels."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from ..dialect import KernelAbi
from ..lowering.options import DEFAULT_ARCH
from .arguments import Arguments, Signature
from .cache import Cache
from .compiler import options_for
from .cpu import CpuModule
from .driver import Gpu
from .errors import DriverError, MissingDependency
from .gpu import GpuModule
from .launch_shape import LaunchShape, ShapeRules, Size
from .source import ParsedProgram, Source, read
from .views import Stream


class _Module(Protocol):
    """A program's kernels on one device: all that differs between the two kinds."""

    device: int
    source: str
    abi: dict[str, KernelAbi]
    index_bits: int
    shared_limit: int

    def stream_for(self, values: Sequence[object], stream: object) -> Stream | None: ...

    def launch(self, kernel: str, arguments: Arguments, shape: LaunchShape) -> None: ...


class Kernel:
    def __init__(self, module: _Module, abi: KernelAbi) -> None:
        self.abi = abi
        self._module = module
        self._signature = Signature(abi, module.index_bits)
        self._shapes = ShapeRules(abi, module.index_bits, module.shared_limit)

    def __call__(
        self,
        *arguments: object,
        grid: Size | None = None,
        block: Size | None = None,
        shared: int | None = None,
        stream: object = None,
    ) -> None:
        """Launches the kernel. `shared` is the bytes of dynamic shared memory.

        Raises ArgumentError before the launch, and KernelFault for a fault during it.
        """
        module = self._module
        bound = self._signature.bind(arguments, module.device, module.stream_for(arguments, stream))
        shape = self._shapes.check(grid, block, shared)
        if 0 not in shape.grid:
            module.launch(self.abi.name, bound, shape)

    def __repr__(self) -> str:
        arguments = ", ".join(f"%{a.name}: {a.type}" for a in self.abi.arguments)
        return f"<Kernel @{self.abi.name}({arguments})>"


class Program(Mapping[str, Kernel]):
    """A module's kernels by name, as `load` gives them."""

    def __init__(self, module: _Module, why_not_gpu: str | None) -> None:
        self.device = "cuda" if isinstance(module, GpuModule) else "cpu"
        self.why_not_gpu = why_not_gpu
        """Why `device="auto"` took the CPU, if it did."""
        self.source = module.source
        """The C++ that was compiled."""
        self.index_bits = module.index_bits
        self._module = module
        self._kernels: dict[str, Kernel] = {}

    def __getitem__(self, name: str) -> Kernel:
        if name not in self._kernels:
            if name not in self._module.abi:
                known = ", ".join(self) or "none, only device functions"
                raise KeyError(f"there is no kernel named {name}; the program has {known}")
            self._kernels[name] = Kernel(self._module, self._module.abi[name])
        return self._kernels[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._module.abi)

    def __len__(self) -> int:
        return len(self._module.abi)

    def __repr__(self) -> str:
        reason = f" ({self.why_not_gpu})" if self.why_not_gpu else ""
        return f"<Program {', '.join(self)} on {self.device}{reason}>"


def load(
    source: Source | ParsedProgram,
    device: str = "auto",
    *,
    arch: str | None = None,
    index_bits: int | None = None,
    fast_math: bool = False,
    fmad: bool = True,
    fold: bool = True,
    checks: bool = True,
    cache: bool = True,
) -> Program:
    """Compiles MLIR text, a file or a module for "cpu", "cuda", "cuda:N" or "auto".

    `arch` decides which ops and instructions may be used: by default the GPU's own, and on the CPU
    those of sm_90. `checks=False` stops the CPU from looking for races and unwritten reads.
    """
    choice = re.fullmatch(r"auto|cpu|cuda(?::([0-9]{1,4}))?", str(device))
    if choice is None:
        raise ValueError(f'the device must be "auto", "cpu", "cuda" or "cuda:N", not {device!r}')
    program = read(source)
    gpu = why_not_gpu = None
    if choice[0] != "cpu":
        try:
            gpu = Gpu.open(int(choice[1]) if choice[1] else None)
        except (DriverError, MissingDependency) as error:
            if choice[0] != "auto":
                raise MissingDependency(f'{error}; device="cpu" runs without a GPU') from None
            why_not_gpu = str(error)
    arch = arch or (gpu.arch.name if gpu else DEFAULT_ARCH)
    options = options_for(program, arch, index_bits, fast_math, fold=fold)
    store = Cache.from_environment(cache)
    if gpu is None:
        return Program(CpuModule(program, options, checks, store), why_not_gpu)
    return Program(GpuModule(program, options, fmad, gpu, store), None)
