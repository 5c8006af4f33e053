"""A kernel's arguments as the parameters of its launcher."""

import re
from collections.abc import Sequence

from xdsl.ir import Attribute

from ...dialect import ArgumentAbi, Kind, PointerType, dtype_of
from ...dialect.numerics.dtypes import INDEX
from ...dialect.types.layout import given_strides, is_memref, sizes_of, storage_scalar
from ..names import Names

# What a launcher's own text declares or calls.
_OWN = re.compile(
    r"stream|options|call|kernels|variant|run\d+|least|most|quotient|ceildiv|power_of_two|refuse"
    r"|XDSL_NV_\w+|Call|Number|xdsl_nv_host|std|u?int(\d+|ptr)_t|cuda(Stream_t|ErrorInvalidValue)"
)


class _OwnNames:
    def __contains__(self, name: object) -> bool:
        return _OWN.fullmatch(str(name)) is not None


class Parameters:
    def __init__(self, arguments: Sequence[ArgumentAbi], index_bits: int, namespace: str) -> None:
        self.index = f"int{index_bits}_t"
        self.declarations: list[str] = []
        self.addresses: list[str] = []
        """Of each of the kernel's parameters."""
        self.names: list[str] = []
        """Of each argument."""
        self.sizes: dict[tuple[int, int], str] = {}
        self.strides: dict[tuple[int, int], str] = {}
        self._names = Names(_OwnNames(), namespace.split("::"))
        for position, argument in enumerate(arguments):
            self._add(position, argument)

    def _declare(self, type: str, hint: str) -> str:
        name = self._names.fresh(hint)
        self.declarations.append(f"{type} {name}")
        self.addresses.append(f"&{name}")
        return name

    def _scalar(self, type: Attribute) -> str | None:
        """Its name in plain C++, where it has one."""
        dtype = dtype_of(type)
        if dtype is None or not dtype.is_native or dtype.kind is Kind.COMPLEX:
            return None
        return self.index if dtype is INDEX else dtype.cuda

    def _add(self, position: int, argument: ArgumentAbi) -> None:
        type = argument.type
        if is_memref(type) or isinstance(type, PointerType):
            element = self._scalar(
                type.pointee if isinstance(type, PointerType) else type.element_type
            )
            name = self._declare(
                f"{'' if argument.written else 'const '}{element or 'void'}*", argument.name
            )
        elif (dtype := dtype_of(type)) and dtype.kind is not Kind.COMPLEX:
            name = self._declare(self._scalar(storage_scalar(type)) or "", argument.name)
        else:
            name = self._declare("const void*", argument.name)
            self.addresses[-1] = name
        self.names.append(name)
        if is_memref(type):
            for n, size in enumerate(sizes_of(type)):
                is_passed = size is None
                self.sizes[position, n] = (
                    self._declare(self.index, f"{name}_size{n}") if is_passed else str(size)
                )
            for n, stride in enumerate(given_strides(type) or ()):
                is_passed = stride is None
                self.strides[position, n] = (
                    self._declare(self.index, f"{name}_stride{n}") if is_passed else str(stride)
                )
