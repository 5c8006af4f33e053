"""Calling a compiled kernel, or a whole program."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from ..dialect import KernelAbi
from ..dialect.errors import listed
from .errors import ArgumentError, DriverError
from .gpu.calls import GpuCall, explained
from .gpu.module import GpuModule
from .gpu.repeats import Repeats
from .gpu.replays import Replays
from .launch.arguments import Arguments, Signature
from .launch.devices import DeviceCall, DeviceModule, Work
from .launch.executor import Execution
from .launch.launcher import Launcher
from .launch.shape import Request, Size
from .launch.steps import HostCode
from .launch.views import ArrayView

if TYPE_CHECKING:
    from .profile.report import Profile


def _launcher(module: DeviceModule, kernel: str) -> Launcher:
    return Launcher(module.abi[kernel], module.index_bits, module.shared_limit)


class Kernel:
    """A host function. That of an `nv.kernel` only launches it."""

    def __init__(
        self,
        module: DeviceModule,
        code: KernelAbi | HostCode,
        globals: Mapping[str, ArrayView] = {},
    ) -> None:
        if isinstance(code, KernelAbi):
            from .host_functions import launcher_code  # A cache hit has its code already.

            code = launcher_code(code, module.abi, module.index_bits)
        self.abi = code.abi
        """As the caller sees it: with the arguments to pass, and all its launches' writes."""
        self.result_types = code.result_types
        self._module, self._code, self._globals = module, code, globals
        self._signature = Signature(code.abi, module.index_bits)
        self._launcher = cache(partial(_launcher, module))
        self._repeats = self._replays = None
        if isinstance(module, GpuModule) and (first := module.abi.get(code.abi.name)):
            self._repeats = Repeats(module, [*map(self._launcher, (first.name, *first.then))])
        elif isinstance(module, GpuModule):
            self._replays = Replays(module, code)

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
    ) -> Any:
        """Runs it, and gives one result bare or several as a tuple.

        `shared` is the bytes of dynamic shared memory. A DIDx loop takes the share of process
        `rank` among `ranks`, and a Stream loop is split over `streams`.

        Raises ArgumentError before the first launch, and KernelFault for a fault after it.
        """
        repeats = self._repeats if stream is None else None
        options = grid, block, shared, rank, ranks, streams
        if repeats and repeats.launch(arguments, options):
            return None
        try:
            work, results = self._execute(arguments, stream, Request(*options))
        except DriverError as error:
            # An earlier call's fault shows in whichever call of the driver comes next.
            raise explained(error, self.abi.name) from None
        if repeats:
            repeats.remember(arguments, options, work)
        return tuple(results) if len(results) > 1 else next(iter(results), None)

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
        from .cpu.ptx.module import ProfiledCall, PtxModule
        from .profile.report import Profile

        if not isinstance(module := self._module, PtxModule):
            raise ArgumentError(f'@{self.abi.name}: to profile it, load it with device="ptx"')
        call, request = (
            ProfiledCall(module, sample),
            Request(grid, block, shared, rank, ranks, streams),
        )
        self._execute(arguments, stream, request, lambda name, bound: call)
        return Profile(call.launches)

    def _execute(
        self,
        values: Sequence[object],
        stream: object,
        request: Request,
        begin: Callable[[str, Arguments], DeviceCall] | None = None,
    ) -> tuple[Sequence[Work], list[Any]]:
        """The work that the executor submitted last, and the results."""
        module, options = self._module, request.options(self.abi.name)
        bound = self._signature.bind(values, module.device, module.stream_for(values, stream))
        replays = None if begin else self._replays
        key = replays and replays.describe(values, bound, options)
        if replays and key and (results := replays.replay(key, values, bound)) is not None:
            return (), results
        with closing((begin or module.begin)(self.abi.name, bound)) as call:
            execution = Execution(self._code, module, self._launcher, self._globals, call, options)
            results = execution.run(values, bound)
        if replays and key and isinstance(call, GpuCall) and call.is_one_batch:
            replays.remember(key, bound, execution.queue, execution.arrays, results)
        return execution.queue, results

    def __repr__(self) -> str:
        arguments = ", ".join(f"%{a.name}: {a.type}" for a in self.abi.arguments)
        results = f" -> {listed(self.result_types)}" if self.result_types else ""
        return f"<Kernel @{self.abi.name}({arguments}){results}>"
