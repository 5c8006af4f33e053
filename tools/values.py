"""A kernel's arguments, as the command line gives them."""

import ast
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from io import BytesIO
from math import prod
from pathlib import Path
from typing import Any, TypeAlias
from zipfile import BadZipFile, ZipFile

import numpy as np
from xdsl.dialects.builtin import MemRefType

from ..dialect import ArgumentAbi, Constant, KernelAbi, PointerType, dtype_of
from ..dialect.types.layout import given_strides, is_memref, is_packed, sizes_of
from ..runtime.files import write_atomically
from ..runtime.launch.array_dtypes import numpy_dtype
from ..runtime.launch.packing import PackedArray, pack, unpack
from .arguments import UsageError

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

_ZEROS = re.compile(r"zeros(?::([0-9]+(?:[x,][0-9]+)*))?")


def read_values(abi: KernelAbi, texts: Sequence[str], index_bits: int) -> list[object]:
    if len(texts) == 1 and texts[0].lower().endswith(".npz") and "=" not in Path(texts[0]).name:
        return _from_archive(abi, texts[0], index_bits)
    return [_value(argument, text, index_bits) for argument, text in _assigned(abi, texts)]


def _from_archive(abi: KernelAbi, path: str, index_bits: int) -> list[object]:
    """Each is stored under its name, or under its position as `numpy.savez` does."""
    values: list[object] = []
    try:
        with ZipFile(path) as archive:
            held = [name.removesuffix(".npy") for name in archive.namelist()]
            if f"arr_{len(abi.arguments)}" in held:
                count = sum(name.startswith("arr_") for name in held)
                raise UsageError(f"{_signature(abi)}, but {path} has {count} arrays in order")
            for number, argument in enumerate(abi.arguments):
                names = f"{argument.name}.npy", f"arr_{number}.npy"
                if not (name := next((n for n in names if n in archive.namelist()), None)):
                    found = ", ".join(held[:8]) + ", ..." * (len(held) > 8) or "none"
                    raise UsageError(
                        f"{path} has no array {argument.name} or arr_{number}; it has {found}"
                    )
                values.append(_value(argument, name, index_bits, archive.read(name)))
    except (BadZipFile, ValueError, zlib.error) as error:
        raise UsageError(f"cannot read {path}: {error}") from None
    return values


def _signature(abi: KernelAbi) -> str:
    wanted = ", ".join(f"%{argument.name}: {argument.type}" for argument in abi.arguments)
    return f"@{abi.name} takes ({wanted})"


def _assigned(abi: KernelAbi, texts: Sequence[str]) -> list[tuple[ArgumentAbi, str]]:
    """Those without a name fill the remaining arguments in order."""
    names = [argument.name for argument in abi.arguments]
    given: dict[int, str] = {}
    unnamed: list[str] = []
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals or not re.fullmatch(r"[\w.$-]+", name) or Path(text).is_file():
            unnamed.append(text)
        elif name not in names:
            raise UsageError(f"@{abi.name}: {name} is not one of {', '.join(names)}")
        elif names.index(name) in given:
            raise UsageError(f"@{abi.name}: {name} is given twice")
        else:
            given[names.index(name)] = value
    left = [number for number in range(len(names)) if number not in given]
    if len(left) != len(unnamed):
        raise UsageError(f"{_signature(abi)}, but got {len(texts)} values")
    given.update(zip(left, unnamed, strict=True))
    return [(argument, given[number]) for number, argument in enumerate(abi.arguments)]


def _value(argument: ArgumentAbi, text: str, index_bits: int, data: bytes | None = None) -> object:
    type = argument.type
    try:
        if is_memref(type):
            element = numpy_dtype(type.element_type, index_bits)
            array = _array(text, element, sizes_of(type), data)
            if is_packed(type):
                return pack(array) if array.dtype == element else array
            return _with_strides(array, type, element)
        if isinstance(type, PointerType):
            return _array(text, numpy_dtype(type.pointee, index_bits), [None], data)
        if argument.written:
            raise ValueError("holds a pointer, so only Python can pass it")
        if text.lower().endswith(".npy"):
            text = repr(_array(text, numpy_dtype(type, index_bits), (), data).tolist())
        dtype = dtype_of(type)
        if dtype and dtype.format:
            # Through a Python float, a decimal would be rounded twice.
            with suppress(InvalidOperation):
                return Constant.of(Decimal(text), type).numbers[0]
        return _literal(text)
    except ValueError as error:
        raise UsageError(f"%{argument.name}: {error}") from None


def _literal(text: str) -> object:
    try:
        return ast.literal_eval(re.sub(r"\b(true|false)\b", lambda word: word[0].title(), text))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise ValueError(f"'{text}' is not a number, true, false, or a list of them") from None


def _array(
    text: str, element: np.dtype[Any], sizes: Sequence[int | None], data: bytes | None
) -> Array:
    """`data` is what the file holds, if that has been read."""
    if zeros := _ZEROS.fullmatch(text):
        if zeros[1] is None and None in sizes:
            raise ValueError(f"needs its sizes, as in zeros:{'x'.join(str(n or 8) for n in sizes)}")
        shape = map(int, re.split("[x,]", zeros[1])) if zeros[1] else (n or 0 for n in sizes)
        return np.zeros(tuple(shape), element)
    if data is None and re.fullmatch(r"\s*-?[0-9.]+", text) and not Path(text).is_file():
        raise ValueError(f"needs a .npy file or zeros, not the number {text.strip()}")
    data = Path(text).read_bytes() if data is None else data
    if not data.startswith(np.lib.format.MAGIC_PREFIX):
        raise ValueError(f"{text} is not a .npy file, as numpy.save writes")
    # NumPy saves ml_dtypes' e5m2 under a name that it cannot load.
    header = data[:128].replace(b"'<f1'", b"'|V1'")
    if header != data[:128] and element.base.name != "float8_e5m2":
        raise ValueError(f"{text} holds float8_e5m2, not {element.base}")
    try:
        array: Array = np.load(BytesIO(header + data[128:]))
    # A damaged header raises all sorts.
    except Exception as error:
        raise ValueError(f"cannot read {text}: {error}") from None
    if _is_raw(array.dtype) and _is_raw(_stored(element.base)):
        array = array.view(element.base) if array.itemsize == element.base.itemsize else array
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def _is_raw(dtype: np.dtype[Any]) -> bool:
    return dtype.type is np.void and dtype.names is None


def _stored(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The format has no name for ml_dtypes' types, and holds them as raw bytes."""
    return np.dtype((np.void, dtype.itemsize)) if dtype.type.__module__ != "numpy" else dtype


def _with_strides(array: Array, memref: MemRefType, element: np.dtype[Any]) -> Array:
    """A file has no strides, so its elements are laid out as the memref asks."""
    given = given_strides(memref)
    if given is None or array.ndim != len(given) + element.ndim or not array.size:
        return array
    shape = array.shape[: len(given)]
    strides = [stride or 0 for stride in given]
    span = 1 + sum((size - 1) * abs(stride) for size, stride in zip(shape, strides, strict=True))
    for n in reversed(range(len(given))):
        if given[n] is None:
            strides[n], span = span, span * shape[n]
    size = array.nbytes // prod(shape)
    start = sum((1 - n) * stride for n, stride in zip(shape, strides, strict=True) if stride < 0)
    in_bytes = [*(stride * size for stride in strides), *array.strides[len(given) :]]
    memory = np.zeros(span * size, np.uint8)
    spread: Array = np.ndarray(array.shape, array.dtype, memory, start * size, in_bytes)
    spread[...] = array
    return spread


def save(path: Path, value: Any) -> None:
    array = unpack(value) if isinstance(value, PackedArray) else value
    np.save(file := BytesIO(), array.view(_stored(array.dtype)))
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, file.getvalue())
