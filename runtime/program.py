"""Loading a program onto a device, and calling its kernels."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Protocol, cast

from ..dialect import KernelAbi
from ..lowering.options import DEFAULT_ARCH
from .arguments import Arguments
from .cache import Cache
from .compiler import options_for
from .cpu import CpuModule
from .driver import Gpu
from .errors import ArgumentError, DriverError, MissingDependency
from .gpu import GpuModule
from .launch_shape import LaunchShape, Size
from .launcher import Launcher, Request
from .source import ParsedProgram, Source, read
from .views import Stream, View

MOST_STREAMS = 32


class _Module(Protocol):
    """A program's kernels on one device: all that differs between the two kinds."""

    device: int
    source: str
    abi: dict[str, KernelAbi]
    index_bits: int
    shared_limit: int

    def stream_for(self, values: Sequence[object], stream: object) -> Stream | None: ...

    def workspace(self, key: tuple[str, str], size: int, stream: Stream | None) -> View: ...

    def launch(self, kernel: str, arguments: Arguments, shape: LaunchShape) -> None: ...


class Kernel:
    def __init__(self, module: _Module, abi: KernelAbi) -> None:
        parts = [abi, *(module.abi[name] for name in abi.then)]
        written = [any(part.arguments[n].written for part in parts) for n in range(len(abi.given))]
        arguments = (replace(a, written=w) for a, w in zip(abi.given, written, strict=True))
        self.abi = replace(abi, arguments=tuple(arguments))
        """As the caller sees it: with the arguments to pass, and all its launches' writes."""
        self._module = module
        self._launchers = [Launcher(part, module.index_bits, module.shared_limit) for part in parts]

    def __call__(
        self,
        *arguments: object,
        grid: Size | None = None,
        block: Size | None = None,
        shared: int | None = None,
        stream: object = None,
        rank: int = 0,
        ranks: int = 1,
        streams: int | None = None,
    ) -> None:
        """Launches the kernel. `shared` is the bytes of dynamic shared memory.

        A DIDx loop takes the share of process `rank` among `ranks`, and a Stream loop is spread
        over `streams`.

        Raises ArgumentError before the launch, and KernelFault for a fault during it.
        """
        module, name = self._module, self.abi.name
        if not (isinstance(cast(object, ranks), int) and rank in range(ranks)):
            raise ArgumentError(f"@{name}: rank must be from 0 to ranks - 1, not {rank} of {ranks}")
        if streams is not None and streams not in range(1, MOST_STREAMS + 1):
            raise ArgumentError(f"@{name}: streams must be from 1 to {MOST_STREAMS}, not {streams}")
        request = Request(grid, block, shared, int(rank), ranks, streams and int(streams))
        on, workspaces = module.stream_for(arguments, stream), dict[str, View]()

        def workspace(part: str, size: int) -> View:
            if part not in workspaces or workspaces[part].form.shape[0] < size:
                workspaces[part] = module.workspace((name, part), size, on)
            return workspaces[part]

        # All are checked before the first begins.
        launches = [
            (each.abi.name, *each.prepare(arguments, request, module.device, on, workspace))
            for each in self._launchers
        ]
        for launch in launches:
            if 0 not in launch[2].grid:
                module.launch(*launch)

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
        later_parts = {name for kernel in module.abi.values() for name in kernel.then}
        self._names = dict.fromkeys(name for name in module.abi if name not in later_parts)

    def __getitem__(self, name: str) -> Kernel:
        if name not in self._kernels:
            if name not in self._names:
                known = ", ".join(self) or "none, only device functions"
                raise KeyError(f"there is no kernel named {name}; the program has {known}")
            self._kernels[name] = Kernel(self._module, self._module.abi[name])
        return self._kernels[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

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
