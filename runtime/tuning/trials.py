"""Runs, checks and times the candidates for one launch, on copies of the arrays that it writes."""

import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from math import inf
from statistics import median
from threading import RLock
from time import monotonic
from types import TracebackType
from typing import NamedTuple, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from ...dialect.types.layout import round_up
from ..errors import ArgumentError, CompileError, DriverError, KernelFault
from ..gpu.calls import GpuCall, explained, is_empty
from ..gpu.driver import bindings, call, despite_capture
from ..gpu.module import GpuModule
from ..gpu.staging import ALLOCATION_ALIGNMENT, joined_spans
from ..gpu.stopwatch import Stopwatch
from ..launch.arguments import POINTER
from ..launch.buffers import Buffer
from ..launch.executor import Execution
from ..launch.launcher import Launch
from ..launch.steps import HostCode
from ..launch.views import ArrayView, Form
from ..library import Library
from .agreement import agree, tolerance_for
from .winners import SizeClass

_T = TypeVar("_T")
ONE_AT_A_TIME = RLock()
"""Trials in two threads would slow each other."""
_LEAST_GAIN = 0.02
"""A smaller one may be noise."""
_SECONDS_TO_TIME, _MOST_ROUNDS = 0.05, 15
_OWN = object()
"""Marks the workspaces of trials."""


class Candidate(NamedTuple):
    library: Library
    code: HostCode
    """It only launches."""
    operands: Sequence[object]


class Unfit(Exception):
    """Why a candidate is skipped."""


class _Rehearsal(Execution):
    """Prepares a candidate's launches, and submits none."""

    def __init__(
        self,
        candidate: Candidate,
        call: GpuCall,
        options: Mapping[str, int],
        zeros: Callable[[int], ArrayView],
    ) -> None:
        library, code, operands = candidate
        super().__init__(code, library.module, library.launcher, {}, call, options, library.compile)
        self._stream, self._zeros = call.stream, zeros
        self._body(code.body, operands)
        self.launches = [w for w in self.queue if isinstance(w, Launch) and not is_empty(w)]

    def _new_workspace(self, label: str, size: int) -> ArrayView:
        return self._zeros(size)


class Trials:
    """Within `with`, the first candidate that is tried sets the results that the others must give.

    If the GPU has no room for the copies or cannot be timed, the `with` ends early with a warning,
    and `has_failed` is set.
    """

    def __init__(
        self, name: str, sizes: SizeClass, call: GpuCall, options: Mapping[str, int], budget: float
    ) -> None:
        self._name, self._sizes, self._call, self._options = name, sizes, call, options
        self._gpu, self._stream = call.gpu, call.stream.handle
        self._budget, self._end = budget, monotonic() + budget
        self._resources = ExitStack()
        self._copies: list[tuple[range, int]] = []
        """Addresses on the GPU, each with the distance to its copy."""
        self._written: list[Buffer] = []
        self._expected: list[tuple[Buffer, NDArray[np.uint8]]] = []
        self._first: float | None = None
        self._best, self._best_label, self._label = inf, "", ""
        self._most_spills, self._tolerance = 0, 0.0
        self.has_failed = False
        self.cut_short_by = inf

    def __enter__(self) -> Self:
        sizes = f" for sizes up to {self._sizes}" * bool(str(self._sizes))
        report(f"tuning @{self._name}{sizes}, for at most {self._budget:g} s")
        self._resources.enter_context(self._gpu)
        self._resources.enter_context(despite_capture())  # Another stream may be being captured.
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> bool:
        if isinstance(error, DriverError):
            error = explained(error, f"{self._name} with {self._label}")
        try:
            self._resources.close()
        except DriverError:
            if not isinstance(error, KernelFault):
                raise
        if isinstance(error, KernelFault):
            raise error from None
        if isinstance(error, RuntimeError):  # The driver's or the stopwatch's.
            warnings.warn(f"@{self._name} is not tuned, since {error}", stacklevel=1)
            self.has_failed = True
        elif error is None and self._first is not None:
            times = f"{_in_words(self._best)} against {_in_words(self._first)} for the first"
            report(f"tuned @{self._name}: {self._best_label}, {times}")
        return self.has_failed

    def has_time(self) -> bool:
        if monotonic() < self._end:
            return True
        report("  the budget is spent")
        self.cut_short_by = self._budget
        return False

    def compiled(self, label: str, compile: Callable[[], _T]) -> _T | None:
        """Whatever stops a candidate from compiling must not fail a call that the first serves."""
        try:
            return compile()
        except Exception as error:
            self._skip(label, error)
            return None

    def _skip(self, label: str, error: Exception) -> None:
        reason = error.message if isinstance(error, CompileError) else str(error)
        report(f"  {label}: skipped; {reason.strip().partition(chr(10))[0] or repr(error)}")

    def attempt(self, label: str, candidate: Candidate) -> bool:
        """Whether it is the best so far."""
        self._label = label
        with ExitStack() as own:
            try:
                enqueue = self._prepared(candidate, own)
            except (ArgumentError, Unfit) as error:
                if self._first is None:
                    raise
                self._skip(label, error)
                return False
            if array := self._disagreement(enqueue, candidate.library.module.index_bits):
                warnings.warn(
                    f"@{self._name}: {label} leaves other values in %{array} than the first "
                    "candidate does, so it is not used",
                    stacklevel=1,
                )
                return False
            seconds = self._seconds(enqueue)
        report(f"  {label}: {_in_words(seconds)}")
        self._first = seconds if self._first is None else self._first
        if is_best := seconds < self._best * (1 - _LEAST_GAIN):
            self._best, self._best_label = seconds, label
        return is_best

    def _prepared(self, candidate: Candidate, own: ExitStack) -> Callable[[], None]:
        def zeros(size: int) -> ArrayView:
            call("cuMemsetD8Async", address := _allocate(size, own), 0, size, self._stream)
            form = Form("uint8", (size,), None)
            return ArrayView(address, form, self._gpu.number, True, "workspace", _OWN)

        module = cast(GpuModule, candidate.library.module)
        launches = _Rehearsal(candidate, self._call, self._options, zeros).launches
        arrays = [
            (launch.arguments.data, self._on_gpu(buffer))
            for launch in launches
            for buffer in launch.arguments.buffers
            if buffer.span and buffer.view.owner is not _OWN
        ]
        spills = sum(module.code_of[launch.kernel].spills[launch.kernel] for launch in launches)
        for launch in launches:
            module.check(launch)
        if self._first is None:
            self._begin([buffer for _, buffer in arrays], spills)
        elif spills > self._most_spills:
            raise Unfit(f"it spills {spills} bytes")
        for data, buffer in arrays:
            POINTER.pack_into(data, buffer.offset, buffer.view.address + self._shift(buffer))

        def enqueue() -> None:
            for launch in launches:
                module.enqueue(launch)

        return enqueue

    def _on_gpu(self, buffer: Buffer) -> Buffer:
        address = self._call.address_of(buffer.view)
        return buffer._replace(view=buffer.view._replace(address=address))

    def _begin(self, arrays: Sequence[Buffer], spills: int) -> None:
        self._most_spills, self._tolerance = spills, tolerance_for(arrays)
        self._written = [*{b.offset: b for b in arrays if b.is_written}.values()]
        self._stopwatch = Stopwatch(self._gpu, self._stream, self._resources)
        # A copy keeps the original's alignment, and the overlap between its views.
        for span in joined_spans(arrays):
            if any(buffer.is_written and buffer.span.start in span for buffer in arrays):
                padding = span.start % ALLOCATION_ALIGNMENT
                address = _allocate(round_up(padding + len(span), 4), self._resources)
                self._copies.append((span, address + padding - span.start))

    def _shift(self, buffer: Buffer) -> int:
        for span, shift in self._copies:
            if buffer.span.start in span and buffer.span.stop <= span.stop:
                return shift
        if buffer.is_written:
            raise Unfit(f"it writes %{buffer.argument.name}, which the first does not")
        return 0

    def _reset(self) -> None:
        """Before each run, since a kernel may read what it wrote, as a counter."""
        for span, shift in self._copies:
            call("cuMemcpyDtoDAsync", span.start + shift, span.start, len(span), self._stream)

    def _disagreement(self, enqueue: Callable[[], None], index_bits: int) -> str | None:
        """Runs it once, and names an array whose results differ from the first's."""
        self._reset()
        enqueue()
        if self._first is None:
            self._expected = [(buffer, self._read(buffer)) for buffer in self._written]
            return None
        for buffer, expected in self._expected:
            if not agree(buffer, expected, self._read(buffer), self._tolerance, index_bits):
                return buffer.argument.name
        return None

    def _read(self, buffer: Buffer) -> NDArray[np.uint8]:
        data, start = np.empty(len(buffer.span), np.uint8), buffer.span.start + self._shift(buffer)
        call("cuMemcpyDtoHAsync", data.ctypes.data, start, data.size, self._stream)
        call("cuStreamSynchronize", self._stream)
        return data

    def _seconds(self, enqueue: Callable[[], None]) -> float:
        times = [self._stopwatch.seconds(enqueue, self._reset)]
        is_hopeless = times[0] > 2 * self._best
        while not is_hopeless and len(times) < _MOST_ROUNDS and sum(times) < _SECONDS_TO_TIME:
            times.append(self._stopwatch.seconds(enqueue, self._reset))
        return median(times)


def _allocate(size: int, resources: ExitStack) -> int:
    memory = call("cuMemAlloc", size)
    resources.callback(bindings().cuMemFree, memory)
    return int(memory)


def _in_words(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} us"


def report(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
