"""Puts the simulator's report in the program's own terms."""

import json
from collections.abc import Callable, Sequence
from itertools import groupby
from math import prod
from typing import NamedTuple, TypeAlias

from xdsl.ir import Operation, SSAValue

from ...dialect import AllocOp, LoadOp, StoreOp
from ...dialect.ops.memory.access import AccessOp
from ...dialect.ops.scalar.aggregates import ExtractOp, InsertOp
from ...dialect.types.layout import element_bits, given_strides, sizes_of
from ...dialect.types.swizzle import swizzle_of, swizzled
from ..errors import FaultKind, KernelFault, Party, Position
from ..launch.buffers import Buffer, row_major
from ..launch.shape import Dim, LaunchShape

_SHOWN_RANGES = 4
_Entry: TypeAlias = tuple[int, int, list[int], str, tuple[int, int] | None]


class Label(NamedTuple):
    """Stands for an op where there is only PTX."""

    position: Position
    name: str = ""
    """Of a variable."""


Site: TypeAlias = Operation | Label


class Explainer:
    def __init__(
        self, position_of: Callable[[Operation], Position], sites: Sequence[Site], index_bits: int
    ) -> None:
        self._position_of = position_of
        self._sites = sites
        self._index_bits = index_bits

    def explain(
        self, report: bytes, kernel: str, buffers: Sequence[Buffer], shape: LaunchShape
    ) -> Exception:
        fields: tuple[str, list[_Entry], str] = json.loads(report.decode(errors="replace"))
        kind, entries, advice = fields
        if kind == "memory":
            return MemoryError(
                f"@{kernel} ran out of memory; a smaller grid or checks=False saves it"
            )
        parties: list[Party] = []
        names: list[str] = []
        for site, number, threads, deed, place in entries:
            stream, block = divmod(number, prod(shape.grid))
            op = self._sites[site] if site >= 0 else None
            name, what = self._place(*place, buffers) if place else _indexed_by(op)
            if isinstance(op, Operation) and deed.startswith(("read", "write")):
                op = _access_within(op, name, LoadOp if deed.startswith("read") else StoreOp)
            names += [name] if name else []
            position = op.position if isinstance(op, Label) else op and self._position_of(op)
            deed = deed.replace("{s}", "s" if len(threads) == 1 else "").replace("{}", what)
            if kind == FaultKind.ASSERTION:
                deed, advice = f"{deed}: {advice}", ""
            if isinstance(op, AccessOp):
                # In PTX every access is through a pointer, but not in the program.
                deed = deed.replace(" through a pointer into no buffer", " outside every buffer")
                deed = deed.removesuffix(" through a pointer")
            if isinstance(op, Operation) and position is not None and not position.text:
                deed += f", at {op.name}"
            who = f"{_threads(threads, shape.block)} of block {_id(block, shape.grid)}"
            who += f" in stream {stream}" if shape.streams > 1 else ""
            members = tuple(_unravel(thread, shape.block) for thread in threads)
            parties.append(Party(_unravel(block, shape.grid), members, position, f"{who} {deed}"))
        return KernelFault(FaultKind(kind), kernel, tuple(parties), next(iter(names), None), advice)

    def name_of(self, number: int, buffers: Sequence[Buffer]) -> str:
        """Of the buffer that the simulator knows by this number."""
        if number < 0:
            return f"%{buffers[~number].argument.name}"
        alloc = self._sites[number]
        return alloc.name if isinstance(alloc, Label) else f"%{_name(alloc.results[0])}"

    def _place(self, number: int, offset: int, buffers: Sequence[Buffer]) -> tuple[str, str]:
        """The buffer's name, and the element this many bits past its lowest byte."""
        if number < 0:
            buffer = buffers[~number]
            name, (shape, strides, size, *_) = buffer.argument.name, buffer.extent
            element = offset // size
        elif isinstance(alloc := self._sites[number], Label):
            return alloc.name, f"byte {offset // 8} of {alloc.name}"
        else:
            assert isinstance(alloc, AllocOp)
            name = _name(alloc.result)
            offset = 8 * swizzled(offset // 8, swizzle_of(alloc.memref)) + offset % 8
            element = offset // element_bits(alloc.memref.element_type, self._index_bits)
            shape = [size or 0 for size in sizes_of(alloc.memref)]
            strides = [stride or 0 for stride in given_strides(alloc.memref) or row_major(shape)]
        return name, f"%{name}{_subscripts(element, shape, strides)}"


def _subscripts(element: int, shape: Sequence[int], strides: Sequence[int]) -> list[int]:
    """Whatever lies outside the buffer goes to the dimension of the widest stride."""
    indices = [0] * len(shape)
    moving = [n for n, stride in enumerate(strides) if stride and shape[n] != 1] or [0][
        : len(shape)
    ]
    for n in sorted(moving, key=lambda n: -abs(strides[n])):
        steps, element = divmod(element, abs(strides[n]) or 1)
        indices[n] = steps if strides[n] >= 0 else shape[n] - 1 - steps
    return indices


def _name(value: SSAValue) -> str:
    return value.name_hint or "unnamed"


def _access_within(op: Operation, buffer: str | None, kind: type[AccessOp]) -> Operation:
    """Of the accesses that NVVM merged, the one to this buffer, if only one is."""
    found = [x for x in op.walk() if isinstance(x, kind) and _name(x.accessed) == buffer]
    return found[0] if len(found) == 1 else op


def _indexed_by(op: Site | None) -> tuple[str | None, str]:
    if isinstance(op, AccessOp):
        return _name(op.accessed), f"%{_name(op.accessed)}"
    if isinstance(op, ExtractOp | InsertOp):
        return _name(op.aggregate), f"%{_name(op.aggregate)}"
    return None, "memory that is in no buffer"


def _unravel(number: int, extent: Dim) -> Dim:
    return number % extent[0], number // extent[0] % extent[1], number // extent[0] // extent[1]


def _id(number: int, extent: Dim) -> str:
    """With as many coordinates as the launch has."""
    rank = 3 if extent[2] > 1 else 2 if extent[1] > 1 else 1
    return str(number if rank == 1 else _unravel(number, extent)[:rank])


def _threads(numbers: Sequence[int], extent: Dim) -> str:
    ranges: list[str] = []
    for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        first, *others = (number for _, number in run)
        ranges.append(" to ".join(_id(number, extent) for number in (first, *others[-1:])))
    more = f", ... ({len(numbers)} in all)" if len(ranges) > _SHOWN_RANGES else ""
    return f"thread{'s' if len(numbers) > 1 else ''} {', '.join(ranges[:_SHOWN_RANGES])}{more}"
