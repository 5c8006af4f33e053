"""The elements of a constant tensor or of a global, whichever attribute holds them."""

from typing import Any, cast

from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.builtin import Builtin, DenseIntOrFPElementsAttr, DenseResourceAttr, TensorType
from xdsl.ir import Attribute

from ... import dialect as nv
from ...dialect.numerics.dtypes import INDEX
from ...syntax.constants import resource_bytes
from ...syntax.dense import DenseAttr, Elements, code_size
from .properties import Unsupported, numbers_of


def _elements(attribute: Attribute, element: Attribute) -> Elements | None:
    if (dtype := nv.dtype_of(element)) is None:
        raise Unsupported(f"CUDA has no {element}")
    try:
        found = attribute.data if isinstance(attribute, DenseAttr) else _of_xdsl(attribute, dtype)
    except ValueError as error:
        raise Unsupported(str(error)) from None
    if found and nv.dtype_of(cast(Any, found.type).element_type) is not dtype:
        raise Unsupported(f"needs elements of {element}, not a constant of {found.type}")
    return found if found and found.raw is not None else None


def _of_xdsl(attribute: Attribute, dtype: nv.DType) -> Elements | None:
    if isinstance(attribute, DenseResourceAttr):
        resources = Builtin.get_interface(OpAsmDialectInterface)
        text = resources and resources.lookup(attribute.resource_handle.data)
        raw, type = resource_bytes(text) if text else None, cast(Attribute, attribute.type)
    elif isinstance(attribute, DenseIntOrFPElementsAttr):
        raw, type = attribute.data.data, cast(Attribute, cast(Any, attribute).type)
    else:
        scalars = [nv.Constant.of(number, dtype.type) for number in numbers_of(attribute)]
        size = code_size(dtype)
        raw = b"".join(code.to_bytes(size, "little") for each in scalars for code in each.codes)
        raw, type = raw or None, TensorType(dtype.type, [len(scalars)])
    if nv.dtype_of(cast(Any, type).element_type) is not dtype:
        raise ValueError(f"needs elements of {dtype}, not a constant of {type}")
    return None if raw is None else Elements.of(type, raw)


def splat_of(attribute: Attribute, element: Attribute) -> nv.Constant | None:
    """The one value that all elements have, bit for bit."""
    found = _elements(attribute, element)
    return nv.Constant(element, tuple(found.codes())) if found and found.is_splat else None


def dense_bytes(attribute: Attribute, element: Attribute, index_bits: int) -> bytes | None:
    """All elements in row-major order, as they lie in a buffer. None if there is no data."""
    if (found := _elements(attribute, element)) is None:
        return None
    raw, dtype = found.raw or b"", found.dtype
    if dtype is INDEX and index_bits == 32:
        if any(number not in INDEX.integer_range(32) for number in memoryview(raw).cast("q")):
            raise Unsupported("has an index that does not fit 32 bits")
        raw = memoryview(raw).cast("I")[::2].tobytes()
    if found.is_splat:
        raw *= found.count
    return _packed(raw, dtype.width()) if dtype.is_sub_byte else raw


def _packed(raw: bytes, width: int) -> bytes:
    """Elements of `width` bits side by side, the first lowest. Eight fill `width` bytes."""
    packed = bytearray(-(-len(raw) // 8) * width)
    for byte in range(width):
        column = 0
        for lane in range(8):
            shift = lane * width - 8 * byte
            if -width < shift < 8:
                part = bytes((n << 8 + shift) >> 8 & 255 for n in range(256))
                column |= int.from_bytes(raw[lane::8].translate(part), "little")
        packed[byte::width] = column.to_bytes(len(packed) // width, "little")
    return bytes(packed[: -(-len(raw) * width // 8)])
