"""Copies of NumPy arrays on a GPU, for the launches of one call."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, Self

import numpy as np

from ...dialect.types.layout import round_up
from ..launch.arguments import POINTER, Arguments
from ..launch.buffers import Buffer
from ..launch.views import HOST
from .driver import bindings, call

ALLOCATION_ALIGNMENT = 256


def host_buffers(arguments: Arguments) -> list[Buffer]:
    """Those that must be copied."""
    return [buffer for buffer in arguments.buffers if buffer.view.device == HOST and buffer.span]


class StagedArrays:
    """Within `with`, the launches' parameters point to copies. A context must be current."""

    def __init__(self, launches: Sequence[Arguments], stream: int) -> None:
        self._launches, self._stream = launches, stream
        self._buffers = [buffer for arguments in launches for buffer in host_buffers(arguments)]
        self._shifts: dict[range, int] = {}
        """From the addresses of each buffer's span to those of its copy."""

    def __enter__(self) -> Self:
        with ExitStack() as allocations:
            for span, group in _overlapping(self._buffers):
                # The copy keeps the original's alignment, and the overlap between its views.
                padding = span.start % ALLOCATION_ALIGNMENT
                memory = call("cuMemAlloc", round_up(padding + len(span), 4))
                allocations.callback(bindings().cuMemFree, memory)
                shift = int(memory) + padding - span.start
                call("cuMemcpyHtoDAsync", span.start + shift, span.start, len(span), self._stream)
                self._shifts |= {buffer.span: shift for buffer in group}
            self._allocations = allocations.pop_all()
        for arguments in self._launches:
            for buffer in host_buffers(arguments):
                address = buffer.view.address + self._shifts[buffer.span]
                POINTER.pack_into(arguments.data, buffer.offset, address)
        return self

    def __exit__(self, *exception: object) -> None:
        self._allocations.close()

    def copy_back(self) -> None:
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
            source = span.start + self._shifts[span]
            call("cuMemcpyDtoHAsync", target, source, len(span), self._stream)
        call("cuStreamSynchronize", self._stream)
        for array, copy in with_gaps:
            array[...] = copy


def _overlapping(buffers: Sequence[Buffer]) -> list[tuple[range, list[Buffer]]]:
    groups: list[tuple[range, list[Buffer]]] = []
    for buffer in sorted(buffers, key=lambda buffer: buffer.span.start):
        span, group = buffer.span, list[Buffer]()
        if groups and span.start < groups[-1][0].stop:
            earlier, group = groups.pop()
            span = range(earlier.start, max(earlier.stop, span.stop))
        groups.append((span, [*group, buffer]))
    return groups
