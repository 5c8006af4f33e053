"""Copies of NumPy arrays on a GPU, for the launches of one call."""

from bisect import bisect
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, Self

import numpy as np

from ...dialect.types.layout import round_up
from ..launch.arguments import POINTER, Arguments
from ..launch.buffers import Buffer
from ..launch.views import HOST, ArrayView
from .driver import bindings, call

ALLOCATION_ALIGNMENT = 256


def host_buffers(arguments: Arguments) -> list[Buffer]:
    """Those that must be copied."""
    return [buffer for buffer in arguments.buffers if buffer.view.device == HOST and buffer.span]


class StagedArrays:
    """Within `with`, a call's arrays have copies. A context must be current."""

    def __init__(self, arguments: Arguments, stream: int) -> None:
        self._buffers, self._stream = host_buffers(arguments), stream
        self._spans: list[tuple[range, int]] = []
        """In order, each with the distance to its copy."""

    def __enter__(self) -> Self:
        with ExitStack() as allocations:
            for span in joined_spans(self._buffers):
                # The copy keeps the original's alignment, and the overlap between its views.
                padding = span.start % ALLOCATION_ALIGNMENT
                memory = call("cuMemAlloc", round_up(padding + len(span), 4))
                allocations.callback(bindings().cuMemFree, memory)
                shift = int(memory) + padding - span.start
                call("cuMemcpyHtoDAsync", span.start + shift, span.start, len(span), self._stream)
                self._spans.append((span, shift))
            self._allocations = allocations.pop_all()
        return self

    def address_of(self, view: ArrayView) -> int | None:
        """On the GPU. None for memory of the host that is in none of the arrays."""
        if view.device != HOST:
            return view.address
        before = bisect(self._spans, view.address, key=lambda each: each[0].start)
        span, shift = self._spans[before - 1] if before else (range(0), 0)
        return view.address + shift if view.address in span else None

    def redirect(self, arguments: Arguments) -> None:
        """Makes a launch's parameters point to the copies."""
        for buffer in host_buffers(arguments):
            POINTER.pack_into(arguments.data, buffer.offset, self.address_of(buffer.view))

    def __exit__(self, *exception: object) -> None:
        self._allocations.close()

    def copy_back(self, wait: Callable[[], None]) -> None:
        """Waits for the stream, and updates the arrays that may have been written."""
        with_gaps: list[tuple[np.ndarray[Any, Any], np.ndarray[Any, Any]]] = []
        for buffer in (buffer for buffer in self._buffers if buffer.is_written):
            array, span = np.asarray(buffer.view.owner), buffer.span
            target = span.start
            if not array.flags.forc:
                # The bytes between its elements belong to others, who may have changed them.
                scratch = np.empty(len(span), np.uint8)
                first, target = buffer.view.address - span.start, scratch.ctypes.data
                copy = np.ndarray(array.shape, array.dtype, scratch, first, array.strides)
                with_gaps.append((array, copy))
            source = self.address_of(buffer.view._replace(address=span.start))
            call("cuMemcpyDtoHAsync", target, source, len(span), self._stream)
        wait()
        for array, copy in with_gaps:
            array[...] = copy


def joined_spans(buffers: Sequence[Buffer]) -> list[range]:
    spans: list[range] = []
    for span in sorted((buffer.span for buffer in buffers), key=lambda span: span.start):
        if spans and span.start < spans[-1].stop:
            spans[-1] = range(spans[-1].start, max(spans[-1].stop, span.stop))
        else:
            spans.append(span)
    return spans
