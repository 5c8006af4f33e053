"""Replaying a call of a whole program that is like an earlier one, without its host function.

A host function that reads no buffer does the same for the same shapes and numbers. So its launches
and copies are recorded, with each pointer as an offset into an argument or an allocation:

    a first call                    is executed, and recorded
    one like it                     allocates again, and launches from the record
    one at the same addresses too   launches a CUDA graph

Copies stay outside graphs, since a copy's node is tied to the memory that was mapped at the time.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from threading import get_ident
from typing import Any, NamedTuple

from ...dialect import KernelAbi
from ...dialect.types.layout import is_memref
from ..errors import DriverError
from ..launch.arguments import POINTER, Arguments
from ..launch.buffers import Buffer
from ..launch.devices import Copy, Work
from ..launch.launcher import Launch
from ..launch.libraries import Arrays, Made
from ..launch.shape import LaunchShape
from ..launch.steps import HostCode
from ..launch.views import HOST, ArrayView, Stream
from .calls import is_empty, nobody_else_waits
from .driver import call
from .graphs import Graph
from .module import GpuModule

_MOST_RECORDS = 32
_MOST_ADDRESS_SETS = 8
_NUMBERS = (bool, int, float)


class _Pointer(NamedTuple):
    base: int
    """Counts the arguments' arrays, then the allocations. -1 is for a global or a workspace."""
    offset: int

    def at(self, addresses: Sequence[int]) -> int:
        return self.offset if self.base < 0 else addresses[self.base] + self.offset


class _Launch(NamedTuple):
    kernel: str
    data: bytes
    pointers: Mapping[int, _Pointer]
    """By where they are in the data."""
    shape: LaunchShape


class _Copy(NamedTuple):
    source: _Pointer
    target: _Pointer
    size: int


class _Result(NamedTuple):
    allocation: int
    made: Made


class _Record(NamedTuple):
    """It refers to no array."""

    allocations: Sequence[int]
    steps: Sequence[_Launch | _Copy]
    results: Sequence[object]
    seen: dict[tuple[int, ...], list[Callable[[], object]]]
    """For the latest sets of addresses, what to call; nothing for a set that was seen once."""


class Replays:
    def __init__(self, module: GpuModule, code: HostCode, abi: Mapping[str, KernelAbi]) -> None:
        self._module, self._has_graphs = module, True
        arguments = code.abi.arguments
        self._numbers = [n for n, each in enumerate(arguments) if not is_memref(each.type)]
        kernels = (abi[name] for name in code.kernels)
        self._alignment = max([16, *(a.alignment for kernel in kernels for a in kernel.arguments)])
        self._records: dict[Hashable, _Record] = {}

    def describe(
        self, values: Sequence[Any], bound: Arguments, options: Mapping[str, int]
    ) -> Hashable | None:
        """All that the host function and the launches' checks depend on; None if in doubt."""
        numbers = [values[n] for n in self._numbers]
        if (
            bound.stream is None
            or bound.stream.graph is not None
            or any(number.__class__ not in _NUMBERS for number in numbers)
            or any(buffer.view.device == HOST for buffer in bound.buffers)
        ):
            return None
        # The bytes have the sizes and strides, and tell -0.0 from 0.0.
        data, forms = bound.data.copy(), list[Hashable]()
        for buffer in bound.buffers:
            POINTER.pack_into(data, buffer.offset, (view := buffer.view).address % self._alignment)
            forms.append((view.form, view.library, view.is_writable))
        # Each thread has its own workspaces, and a graph is not thread-safe.
        own = bound.stream, get_ident(), *options.items(), *_overlaps(bound.buffers)
        return bytes(data), repr(numbers), *forms, *own

    def replay(self, key: Hashable, values: Sequence[Any], bound: Arguments) -> list[Any] | None:
        """The results; or None, with nothing launched."""
        if (record := self._records.get(key)) is None or bound.stream is None:
            return None
        arrays = Arrays(values, bound.device, bound.stream)
        views = [*map(arrays.allocate, record.allocations)]
        if not self._are_aligned(views):
            return None
        addresses = tuple(view.address for view in (*(b.view for b in bound.buffers), *views))
        with self._module.gpu:
            for enqueue in self._work(record, addresses, bound.stream):
                enqueue()
        return [
            arrays.typed(views[each.allocation].owner, *each.made)
            if isinstance(each, _Result)
            else each
            for each in record.results
        ]

    def _work(
        self, record: _Record, addresses: tuple[int, ...], stream: Stream
    ) -> list[Callable[[], object]]:
        """A graph costs more than its launches, so it waits until the addresses come again."""
        kept = record.seen.pop(addresses, None)
        work = kept or list(self._placed(record, addresses, stream, as_graphs=kept is not None))
        record.seen[addresses] = [] if kept is None else work
        if len(record.seen) > _MOST_ADDRESS_SETS:
            del record.seen[next(iter(record.seen))]
        return work

    def _placed(
        self, record: _Record, addresses: Sequence[int], stream: Stream, as_graphs: bool
    ) -> Iterator[Callable[[], object]]:
        for _, run in groupby(record.steps, type):
            launches: list[Launch] = []
            for step in run:
                if isinstance(step, _Copy):
                    ends = step.target.at(addresses), step.source.at(addresses)
                    yield partial(call, "cuMemcpyDtoDAsync", *ends, step.size, stream.handle)
                    continue
                arguments = Arguments(bytearray(step.data), self._module.device, stream)
                for offset, pointer in step.pointers.items():
                    POINTER.pack_into(arguments.data, offset, pointer.at(addresses))
                launches.append(Launch(step.kernel, arguments, step.shape))
            if as_graphs and len(launches) > 1 and (graph := self._graph(launches)):
                yield partial(graph.enqueue, stream.handle)
            else:
                yield from (partial(self._module.enqueue, launch) for launch in launches)

    def _graph(self, launches: Sequence[Launch]) -> Graph | None:
        try:
            return Graph(self._module, launches) if self._has_graphs else None
        except DriverError:
            self._has_graphs = False  # An earlier kernel's fault will fail the launches too.
            return None

    def _are_aligned(self, views: Sequence[ArrayView]) -> bool:
        return all(view.address % self._alignment == 0 for view in views)

    def remember(
        self,
        key: Hashable,
        bound: Arguments,
        work: Sequence[Work],
        arrays: Arrays,
        results: Sequence[object],
    ) -> None:
        """`work` must be all that the call did."""
        assert bound.stream is not None
        work = [each for each in work if not is_empty(each)]
        launches = [each for each in work if isinstance(each, Launch)]
        if (
            len(launches) < 2
            or not (arrays.has_allocator and self._are_aligned(arrays.allocated))
            or nobody_else_waits(bound, bound.stream)
            or any(each.arguments.tensor_maps or each.shape.streams > 1 for each in launches)
        ):
            return
        bases = [*(buffer.view for buffer in bound.buffers), *arrays.allocated]
        try:
            steps = [*map(_Pointers(bases).step, work)]
        except KeyError:
            return
        numbers = {id(view.owner): n for n, view in enumerate(arrays.allocated)}
        made = {id(array): _Result(numbers[id(data)], how) for array, data, how in arrays.made}
        if not all(id(each) in made or each.__class__ in _NUMBERS for each in results):
            return
        if len(self._records) >= _MOST_RECORDS:
            self._records.clear()
        sizes = [view.form.shape[0] for view in arrays.allocated]
        returned = [made.get(id(each), each) for each in results]
        seen = tuple(view.address for view in bases)
        self._records[key] = _Record(sizes, steps, returned, {seen: []})


class _Pointers:
    """Arguments may overlap, so a view is known by its `form`, the same object as its base's."""

    def __init__(self, bases: Sequence[ArrayView]) -> None:
        self._bases = {id(view.form): (n, view.address) for n, view in enumerate(bases)}

    def _pointer(self, view: ArrayView) -> _Pointer:
        base, start = (-1, 0) if view.library == "workspace" else self._bases[id(view.form)]
        return _Pointer(base, view.address - start)

    def step(self, work: Work) -> _Launch | _Copy:
        """Raises KeyError for memory of unknown origin."""
        if isinstance(work, Copy):
            return _Copy(self._pointer(work.source), self._pointer(work.target), work.size)
        pointers = {buffer.offset: self._pointer(buffer.view) for buffer in work.arguments.buffers}
        return _Launch(work.kernel, bytes(work.arguments.data), pointers, work.shape)


def _overlaps(buffers: Sequence[Buffer]) -> Iterator[tuple[int, int, int]]:
    """For each array that starts within others' spans, the first of those and the distance."""
    spans = sorted((span.start, span.stop, n) for n, b in enumerate(buffers) if (span := b.span))
    first = origin = end = 0
    for start, stop, number in spans:
        if start < end:
            yield number, first, start - origin
        else:
            first, origin = number, start
        end = max(end, stop)
