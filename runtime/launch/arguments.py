"""Checks a launch's arguments and lays them out as the kernel's parameters, for either device."""

import struct
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeAlias, cast

import numpy as np
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute

from ...dialect import (
    ArgumentAbi,
    ArrayType,
    Constant,
    DType,
    KernelAbi,
    Kind,
    OpaqueType,
    PointerType,
    StructType,
)
from ...dialect.errors import counted
from ...dialect.numerics.dtypes import (
    I32,
    I64,
    INDEX,
    UI32,
    lane_count,
    lane_dtype,
    lane_type,
    packed_dtype,
)
from ...dialect.ops.scalar.aggregates import element_count
from ...dialect.types.compound import representation
from ...dialect.types.layout import is_memref, layout_of, pack
from ..errors import ArgumentError
from .array_dtypes import numpy_dtype
from .buffers import Buffer, BufferType, Memory, alignment_problem, overlap, overlaps_itself
from .tensor_maps import MapArgument, Tensor
from .views import HOST, Refusal, Stream, view_of

POINTER = struct.Struct("Q")


class Raw(bytes):
    """A value as a kernel's parameter holds it."""


@dataclass(slots=True)
class Arguments:
    data: bytearray
    device: int
    stream: Stream | None
    buffers: list[Buffer] = field(default_factory=list[Buffer])
    stream_offset: int | None = None
    """Of the parameter that tells the launches of a Stream loop apart."""
    tensor_maps: Sequence[MapArgument] = ()

    def encode_tensor_maps(self, encode: Callable[[Tensor, int], bytes]) -> None:
        for offset, tensor, pointer_offset, stand_in in self.tensor_maps:
            data = encode(tensor, stand_in or POINTER.unpack_from(self.data, pointer_offset)[0])
            self.data[offset : offset + len(data)] = data

    def count_writes(self) -> None:
        """Raises the version of each written tensor, by which autograd knows it has changed."""
        views = (buffer.view for buffer in self.buffers if buffer.is_written)
        if tensors := [view.owner for view in views if view.library == "torch"]:
            version_counter()(tensors)

    def for_stream(self, number: int) -> bytearray:
        if number and self.stream_offset is not None:
            data = self.data.copy()
            struct.pack_into("i", data, self.stream_offset, number)
            return data
        return self.data


@cache
def version_counter() -> Callable[[Sequence[Any]], None]:
    """What `torch.autograd.graph.increment_version` calls. It passes over inference tensors."""
    torch = sys.modules["torch"]
    return torch._C._increment_version if torch.__version__ >= "2.5" else _count_one_by_one


def _count_one_by_one(tensors: Sequence[Any]) -> None:
    """Earlier releases of PyTorch take one tensor, and 2.0 has no such function."""
    increment = getattr(sys.modules["torch"]._C, "_increment_version", None)
    for tensor in tensors:
        if increment and not tensor.is_inference():
            increment(tensor)


Packer: TypeAlias = Callable[[Any, int, Arguments], None]
"""Writes a value at an offset."""


class Signature:
    def __init__(self, abi: KernelAbi, index_bits: int) -> None:
        self._abi = abi
        self._index_bits = index_bits
        self.packers = [(a, self._packer(a.type, a)) for a in abi.given]
        self.alignments = {
            n: layout_of(type.pointee, index_bits).alignment
            if isinstance(type, PointerType)
            else a.alignment
            for n, a in enumerate(abi.given)
            if is_memref(type := representation(a.type)) or isinstance(type, PointerType)
        }
        """For each argument that takes an array, by position."""
        self._has_restrict = any(argument.restrict or argument.apart for argument in abi.given)
        self._injective = {a.offset for n, a in enumerate(abi.arguments) if n in a.apart}
        self._fixed = [(n, argument) for n, argument in enumerate(abi.given) if argument.fixed]
        self._index = struct.Struct("q" if index_bits == 64 else "i")

    def bind(self, values: Sequence[object], device: int, stream: Stream | None) -> Arguments:
        abi = self._abi
        if len(values) != len(self.packers):
            names = ", ".join(f"%{argument.name}" for argument in abi.given)
            raise ArgumentError(
                f"@{abi.name} takes {counted(len(abi.given), 'argument')} ({names}), "
                f"not {len(values)}"
            )
        bound = Arguments(bytearray(abi.parameter_bytes), device, stream)
        for value, (argument, packer) in zip(values, self.packers, strict=True):
            try:
                if isinstance(value, Raw):
                    bound.data[argument.offset : argument.offset + len(value)] = value
                else:
                    packer(value, argument.offset, bound)
            except Refusal as refusal:
                raise ArgumentError(f"@{abi.name}: %{argument.name} {refusal}") from None
        for position, argument in self._fixed:
            if values[position] not in argument.fixed:
                raise ArgumentError(
                    f"@{abi.name}: this variant is for %{argument.name} = {argument.fixed[0]}, "
                    f"not {values[position]}"
                )
        if self._has_restrict:
            for pair in self.kept_apart(bound.buffers):
                self._refuse_overlap(*pair)
            for buffer in bound.buffers:
                if buffer.offset in self._injective and overlaps_itself(buffer.extent):
                    raise ArgumentError(
                        f"@{abi.name}: %{buffer.argument.name} has strides by which it may overlap "
                        "itself, which the order of this kernel's accesses does not allow for"
                    )
        return bound

    def bind_number(self, bound: Arguments, argument: ArgumentAbi, number: int) -> None:
        """For a computed argument that is an `index`, or a struct of one."""
        bound.data[argument.offset : argument.offset + self._index.size] = self._encoded(number)
        if argument.computed == "stream()":
            bound.stream_offset = argument.offset

    def bind_workspace(self, bound: Arguments, argument: ArgumentAbi, memory: Memory) -> None:
        data = POINTER.pack(memory.view.address) + memory.extent.dynamic
        bound.data[argument.offset : argument.offset + len(data)] = data
        bound.buffers.append(Buffer(argument, argument.offset, memory.view, memory.extent, True))

    def _encoded(self, number: int) -> bytes:
        if number not in INDEX.integer_range(self._index_bits):
            raise ArgumentError(
                f"@{self._abi.name}: the launch needs an index of {number}, "
                f"too large for index_bits={self._index_bits}"
            )
        return self._index.pack(number)

    def kept_apart(self, buffers: Sequence[Buffer]) -> Iterator[tuple[Buffer, Buffer]]:
        for buffer in buffers:
            own = buffer.argument
            apart = (
                [a for n, a in enumerate(self._abi.arguments) if n in own.apart]
                if own.apart
                else ()
            )
            for other in buffers if own.restrict or apart else ():
                if other is not buffer and (own.restrict or other.argument in apart):
                    yield buffer, other

    def _refuse_overlap(self, buffer: Buffer, other: Buffer) -> None:
        if overlap(buffer, other):
            one, two = f"@{self._abi.name}: %{buffer.argument.name}", f"%{other.argument.name}"
            raise ArgumentError(
                f"{one} is marked nv.restrict, but overlaps {two}; pass a copy. "
                "Fusing linalg ops marks so each argument that they write"
                if buffer.argument.restrict
                else f"{one} overlaps {two}, and different blocks use the two with nothing to "
                "order them; pass a copy, or put nv.segmenter_set between their uses"
            )

    def _packer(self, type: Attribute, argument: ArgumentAbi) -> Packer:
        bits = self._index_bits
        type = representation(type)
        if is_memref(type):
            wanted = BufferType(type.element_type, type, bits)
            return _buffer_packer(wanted, argument, argument.alignment, argument.written)
        if isinstance(type, PointerType):
            wanted = BufferType(type.pointee, None, bits)
            return _buffer_packer(wanted, argument, wanted.alignment, argument.written)
        if isinstance(type, OpaqueType):
            return _bytes_packer(type.size.data)
        if isinstance(type, StructType):
            offsets, _ = pack(layout_of(field, bits) for field in type.field_types)
            parts = [self._packer(field, argument) for field in type.field_types]
            return _parts_packer(parts, offsets, type.names)
        if lane_count(type) and packed_dtype(type):
            return _constant_packer(type)
        if count := element_count(type):
            element = type.element if isinstance(type, ArrayType) else lane_type(type)
            step = layout_of(element, bits).size
            parts = [self._packer(element, argument)] * count
            return _parts_packer(parts, range(0, count * step, step), None)
        dtype = lane_dtype(type)
        same_bits = {INDEX: I64 if bits == 64 else I32}.get(dtype, dtype)
        return _scalar_packer(UI32 if dtype.kind is Kind.ADDRESS else same_bits)


def _buffer_packer(
    wanted: BufferType, argument: ArgumentAbi, alignment: int, is_written: bool
) -> Packer:
    def write(value: object, offset: int, bound: Arguments) -> None:
        view = value.view if isinstance(value, Memory) else view_of(value, bound.stream)
        if view.device != bound.device and view.library != "numpy":
            raise Refusal(
                f"is on {_device_name(view.device)}, but the program is on "
                f"{_device_name(bound.device)}; only NumPy arrays are copied"
            )
        extent = value.extent if isinstance(value, Memory) else wanted.extent(view.form)
        if not view.address and extent.high:
            raise Refusal("has no memory")
        buffer = Buffer(argument, offset, view, extent, is_written)
        if argument.aligned and (
            problem := alignment_problem(cast(MemRefType, argument.type), buffer)
        ):
            raise Refusal(f"is marked nv.aligned, but {problem}; pad or copy it, or drop the mark")
        if view.address % alignment and extent.high:
            raise Refusal(
                f"starts {view.address % alignment} bytes past a multiple of {alignment}, "
                "which the kernel's accesses need; pass a copy"
            )
        if is_written and not view.is_writable:
            raise Refusal("is read-only, but the kernel may write to it")
        data = POINTER.pack(view.address) + extent.dynamic
        bound.data[offset : offset + len(data)] = data
        bound.buffers.append(buffer)

    return write


def _device_name(device: int) -> str:
    return "the CPU" if device == HOST else f"cuda:{device}"


def _bytes_packer(size: int) -> Packer:
    def write(value: Any, offset: int, bound: Arguments) -> None:
        try:
            data = memoryview(value).tobytes()
        except (TypeError, ValueError):
            raise Refusal(f"needs {size} bytes, not {value.__class__.__name__}") from None
        if len(data) != size:
            raise Refusal(f"needs {size} bytes, not {len(data)}")
        bound.data[offset : offset + size] = data

    return write


def _parts_packer(
    parts: Sequence[Packer], offsets: Sequence[int], names: Sequence[str] | None
) -> Packer:
    def write(value: object, offset: int, bound: Arguments) -> None:
        items: list[object] = []
        if isinstance(value, Mapping):
            given = cast(Mapping[str, object], value)
            items = [given[name] for name in names or ()] if set(given) == set(names or ()) else []
        else:
            with suppress(TypeError):
                items = list(cast(Sequence[object], value))
        if len(items) != len(parts):
            fields = f", or a dict of {', '.join(names)}" if names else ""
            raise Refusal(f"needs a sequence of {counted(len(parts), 'value')}{fields}")
        for item, part, start in zip(items, parts, offsets, strict=True):
            part(item, offset + start, bound)

    return write


_STRUCT_CODES = {"float32": "f", "float64": "d", "int32": "i", "int64": "q", "uint32": "I"}


def _scalar_packer(dtype: DType) -> Packer:
    # The commonest arguments skip the exact arithmetic that the others go through.
    code = _STRUCT_CODES.get(dtype.array_name or "")
    quick = struct.Struct(f"={code}") if code else None
    quick_class = float if dtype.format else int

    def write(value: object, offset: int, bound: Arguments) -> None:
        if quick is not None and value.__class__ is quick_class:
            try:
                return quick.pack_into(bound.data, offset, value)
            except (OverflowError, struct.error):
                pass
        data = _encode(value, dtype)
        bound.data[offset : offset + len(data)] = data

    return write


def _encode(value: Any, dtype: DType) -> bytes:
    if isinstance(value, np.generic):
        scalar = cast(Any, value)
        if scalar.dtype == numpy_dtype(dtype.type):
            return scalar.tobytes()
        value = scalar.item()
    if not isinstance(value, int | float | complex):
        raise Refusal(f"needs a number for {dtype}, not {value.__class__.__name__}")
    return _constant_bytes(value, dtype.type)


def _constant_packer(type: Attribute) -> Packer:
    def write(value: Any, offset: int, bound: Arguments) -> None:
        data = _constant_bytes(np.asarray(value).tolist(), type)
        bound.data[offset : offset + len(data)] = data

    return write


def _constant_bytes(value: Any, type: Attribute) -> bytes:
    try:
        return Constant.of(value, type).bits.to_bytes(layout_of(type).size, "little")
    except ValueError as error:
        raise Refusal(f"is refused: {error}") from None
