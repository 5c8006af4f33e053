"""Calling a compiled kernel."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol, cast

from ..dialect import KernelAbi
from .errors import ArgumentError
from .gpu.module import GpuModule
from .gpu.repeats import Repeats
from .launch.arguments import Arguments
from .launch.launcher import Launcher, Request
from .launch.shape import LaunchShape, Size
from .launch.views import Stream, View

if TYPE_CHECKING:
    from .profile.report import Profile

MOST_STREAMS = 32


class DeviceModule(Protocol):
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
    def __init__(self, module: DeviceModule, abi: KernelAbi) -> None:
        parts = [abi, *(module.abi[name] for name in abi.then)]
        written = [any(part.arguments[n].written for part in parts) for n in range(len(abi.given))]
        arguments = (replace(a, written=w) for a, w in zip(abi.given, written, strict=True))
        self.abi = replace(abi, arguments=tuple(arguments))
        """As the caller sees it: with the arguments to pass, and all its launches' writes."""
        self._module = module
        self._launchers = [Launcher(part, module.index_bits, module.shared_limit) for part in parts]
        self._repeats = Repeats(module, self._launchers) if isinstance(module, GpuModule) else None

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

        A DIDx loop takes the share of process `rank` among `ranks`, and a Stream loop is split
        over `streams`.

        Raises ArgumentError before the launch, and KernelFault for a fault during it.
        """
        repeats = self._repeats if stream is None else None
        options = grid, block, shared, rank, ranks, streams
        if repeats and repeats.launch(arguments, options):
            return
        launches = self._prepare(arguments, stream, Request(*options))
        for launch in launches:
            if 0 not in launch[2].grid:
                self._module.launch(*launch)
        if repeats:
            repeats.remember(arguments, options, launches)

    def profile(
        self,
        *arguments: object,
        grid: Size | None = None,
        block: Size | None = None,
        shared: int | None = None,
        stream: object = None,
        rank: int = 0,
        ranks: int = 1,
        streams: int | None = None,
        sample: bool = True,
    ) -> "Profile":
        """Runs a call on the device "ptx", and counts what each of its launches asks of a GPU.

        Of a large grid only a sample of blocks is run, which leaves the arrays unspecified.
        `sample=False` runs them all.
        """
        # Only a profile needs these, and they are slow to import.
        from .cpu.ptx.module import PtxModule
        from .profile.report import Profile

        if not isinstance(module := self._module, PtxModule):
            raise ArgumentError(f'@{self.abi.name}: to profile it, load it with device="ptx"')
        request = Request(grid, block, shared, rank, ranks, streams)
        launches = [each for each in self._prepare(arguments, stream, request) if all(each[2].grid)]
        return Profile(module.profile(launches, sample))

    def _prepare(
        self, arguments: Sequence[object], stream: object, request: Request
    ) -> list[tuple[str, Arguments, LaunchShape]]:
        """All of a call's launches are checked before the first begins."""
        *_, rank, ranks, streams = request
        module, name = self._module, self.abi.name
        if not (isinstance(cast(object, ranks), int) and rank in range(ranks)):
            raise ArgumentError(f"@{name}: rank must be from 0 to ranks - 1, not {rank} of {ranks}")
        if streams is not None and streams not in range(1, MOST_STREAMS + 1):
            raise ArgumentError(f"@{name}: streams must be from 1 to {MOST_STREAMS}, not {streams}")
        request = request._replace(rank=int(rank), streams=streams and int(streams))
        on, workspaces = module.stream_for(arguments, stream), dict[str, View]()

        def workspace(part: str, size: int) -> View:
            if part not in workspaces or workspaces[part].form.shape[0] < size:
                workspaces[part] = module.workspace((name, part), size, on)
            return workspaces[part]

        return [
            (each.abi.name, *each.prepare(arguments, request, module.device, on, workspace))
            for each in self._launchers
        ]

    def __repr__(self) -> str:
        arguments = ", ".join(f"%{a.name}: {a.type}" for a in self.abi.arguments)
        return f"<Kernel @{self.abi.name}({arguments})>"
