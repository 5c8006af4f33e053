"""Calling a compiled kernel, or a whole program."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, cast

from xdsl.dialects.builtin import MemRefType

from ..dialect import KernelAbi, SizeRange
from ..dialect.abi.formula import parse_formula
from ..dialect.abi.specialization import told_apart
from ..dialect.errors import either, listed
from ..dialect.ops.host.arithmetic import evaluate
from ..dialect.types.layout import is_memref
from .errors import ArgumentError, DriverError
from .gpu.calls import GpuCall, explained
from .gpu.module import GpuModule
from .gpu.repeats import Repeats
from .gpu.replays import Replays
from .launch.arguments import Arguments, Signature
from .launch.buffers import alignment_problem, overlap, transposed
from .launch.devices import DeviceCall, Work
from .launch.executor import host_values
from .launch.shape import Request, Size
from .launch.steps import HostCode
from .launch.views import ArrayView
from .library import Library
from .tracing import HostFunction, Interface, Traceable, has_fakes, is_traced

if TYPE_CHECKING:
    from .profile.report import Profile
    from .tuning.schedules import Schedules


class Kernel(Traceable):
    """A host function. That of an `nv.kernel` only launches it."""

    def __init__(
        self,
        library: Library,
        code: str | HostCode,
        globals: Mapping[str, ArrayView] = {},
    ) -> None:
        """`code` is a host function, or the name of a kernel."""
        module, is_kernel = library.module, isinstance(code, str)
        code = library.entry(code) if isinstance(code, str) else code
        self.name, self.arguments = code.abi.name, code.abi.arguments
        self.result_types = code.result_types
        self.variants = (*code.abi.variants, self.name)
        """The names of its fast variants in order of preference, and last its own."""
        self._library, self._module, self._code, self._globals = library, module, code, globals
        self._signature = Signature(code.abi, module.index_bits)
        self._is_kernel = is_kernel
        self._repeats = self._replays = None
        if isinstance(module, GpuModule) and is_kernel:
            fast = [library.abi[name] for name in code.abi.variants]
            self._repeats = Repeats(module, self._signature, fast, library.launcher)
        elif isinstance(module, GpuModule):
            self._replays = Replays(module, code, library.abi)

    @cached_property
    def abi(self) -> KernelAbi:
        """As the caller sees it: with the arguments to pass, and all its launches' writes.

        If there are fast variants, it is that of the general kernel, which is compiled for this.
        """
        if self.name not in self._library.deferred:
            return self._code.abi
        return replace(self._library.compile(self.name).abi, variants=self.variants[:-1])

    def abi_of(self, variant: str) -> KernelAbi:
        """That of one of its `variants`, which is compiled for this."""
        if variant not in self.variants:
            raise ArgumentError(f"the variant must be {either(self.variants)}, not {variant}")
        return self.abi if variant == self.name else self._library.compile(variant).abi

    def variant_for(self, *arguments: object, **options: Any) -> str:
        """Which of its `variants` this call takes. Nothing is compiled or run."""
        options.pop("stream", None)
        is_shaped = "shaped" in Request(**options).options(self.name)
        bound = self._signature.bind(arguments, self._module.device, None)
        values = host_values(self._code, arguments, bound, self._module.index_bits)

        def leaf(name: str, positions: Sequence[int]) -> int:
            value = values[positions[0]]
            return value.extent.shape[positions[1]] if name == "size" else value

        for variant in (self._library.abi[name] for name in self.variants[:-1]):
            numbers = (evaluate(parse_formula(each.formula), leaf) or 0 for each in variant.sizes)
            if (
                not (variant.own_shape and is_shaped)
                and all(map(SizeRange.has, variant.sizes, numbers))
                and self._has_buffers_for(variant, bound)
            ):
                return variant.name
        return self.name

    def schedules_for(self, *arguments: object, **options: Any) -> "Schedules":
        """Those of the launches of tiles that this call makes. Nothing is run, nor tuned."""
        from .tuning.schedules import DryRun

        module, stream = self._module, options.pop("stream", None)
        bound = self._signature.bind(arguments, module.device, module.stream_for(arguments, stream))
        given = Request(**options).options(self.name)
        with closing(module.begin(self.name, bound)) as call:
            dry_run = DryRun(self._library, self._code, self._globals, call, given)
            return dry_run.schedules(arguments, bound)

    def _has_buffers_for(self, variant: KernelAbi, bound: Arguments) -> bool:
        buffers = {buffer.offset: buffer for buffer in bound.buffers}
        views = {
            n: transposed(buffers[own.offset], variant.arguments[n].transposed)
            for n, own in enumerate(self.arguments)
            if is_memref(own.type)
        }
        # A variant's own workspaces are marked too.
        aligned, restrict = ([views[n] for n in ns if n in views] for ns in variant.conditions[:2])
        return not (
            any(alignment_problem(cast(MemRefType, b.argument.type), b) for b in aligned)
            or any(overlap(a, b) for a in restrict for b in views.values() if b is not a)
        )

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
        options = grid, block, shared, rank, ranks, streams
        if is_traced():
            return self._call_operator(arguments, _keywords(options, stream))
        repeats = self._repeats if stream is None else None
        if repeats and repeats.launch(arguments, options):
            return None
        if has_fakes(arguments):
            return self._call_operator(arguments, _keywords(options, stream))
        try:
            work, results = self._execute(arguments, stream, Request(*options))
        except DriverError as error:
            # An earlier call's fault shows in whichever call of the driver comes next.
            raise explained(error, self.name) from None
        if repeats and work:
            repeats.remember(arguments, options, work)
        return tuple(results) if len(results) > 1 else next(iter(results), None)

    def _interface(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Interface:
        library, code = self._library, self._code
        names = told_apart([argument.name for argument in self.arguments])
        written = (name for name, each in zip(names, self.arguments, strict=True) if each.written)
        host = HostFunction(code, self._module.index_bits, library.abi, library.hosts)
        return Interface(
            self.name,
            names,
            frozenset(written),
            library.identity,
            [argument.type for argument in self.arguments],
            None if self._is_kernel else host,
        )

    def repeater(self, **options: Any) -> Callable[[Sequence[object]], bool] | None:
        """For a caller with checks of its own, which a repeated call can skip too.

        The function launches, with these options of a call, only if the arguments are like an
        earlier call's, and says whether it did. Only a GPU has one, and only without `stream`.
        """
        if self._repeats is None or options.pop("stream", None) is not None:
            return None
        return partial(self._repeats.launch, options=tuple(Request(**options)))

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
            raise ArgumentError(f'@{self.name}: to profile it, load it with device="ptx"')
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
        module, options = self._module, request.options(self.name)
        bound = self._signature.bind(values, module.device, module.stream_for(values, stream))
        library, replays = self._library, None if begin else self._replays
        key = replays and replays.describe(values, bound, options)
        if replays and key and (results := replays.replay(key, values, bound)) is not None:
            bound.count_writes()
            return (), results
        with closing((begin or module.begin)(self.name, bound)) as call:
            execution = library.execution(self._code, self._globals, call, options)
            try:
                results = execution.run(values, bound)
            except BaseException as error:
                # A fault or an interrupt may come after some of the writes.
                if execution.has_begun or not isinstance(error, ArgumentError):
                    bound.count_writes()
                raise
        bound.count_writes()
        if replays and key and isinstance(call, GpuCall) and call.is_one_batch:
            replays.remember(key, bound, execution.queue, execution.arrays, results)
        return execution.queue, results

    def __repr__(self) -> str:
        arguments = ", ".join(f"%{a.name}: {a.type}" for a in self.arguments)
        results = f" -> {listed(self.result_types)}" if self.result_types else ""
        return f"<Kernel @{self.name}({arguments}){results}>"


def _keywords(options: tuple[Any, ...], stream: object) -> dict[str, Any]:
    """Without those that have their defaults."""
    grid, block, shared, rank, ranks, streams = options
    given = {"grid": grid, "block": block, "shared": shared, "streams": streams, "stream": stream}
    given = {name: value for name, value in given.items() if value is not None}
    return given if ranks == 1 and rank == 0 else {**given, "rank": rank, "ranks": ranks}
