"""The arguments and results of a host function as the parameters of its launcher."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import Attribute

from ...dialect import ArgumentAbi, Kind, PointerType, dtype_of
from ...dialect.numerics.dtypes import INDEX
from ...dialect.types.layout import given_strides, is_memref, layout_of, sizes_of, storage_scalar
from ..names import Names

# What a launcher's own text declares or names.
_OWN = re.compile(
    r"stream|options|call|host|kernels|variant|run\d+|XDSL_NV_\w+|xdsl_nv_host|std"
    r"|u?int\d+_t|cuda(Stream_t|Error_t|Success|ErrorInvalidValue)"
)


class _OwnNames:
    def __contains__(self, name: object) -> bool:
        return _OWN.fullmatch(str(name)) is not None


class Passed(NamedTuple):
    """One argument. A size or a stride is a number, or the name of a parameter."""

    name: str
    sizes: Sequence[str] = ()
    strides: Sequence[str] = ()


class Parameters:
    def __init__(
        self, arguments: Sequence[ArgumentAbi], results: Sequence[Attribute], index_bits: int
    ) -> None:
        self.index_bits = index_bits
        self.index = f"int{index_bits}_t"
        self.names = Names(_OwnNames())
        self.declarations: list[str] = []
        self.arguments = [self._argument(argument) for argument in arguments]
        self.results = [
            self._declare(self._result_type(type), f"result{n if len(results) > 1 else ''}")
            for n, type in enumerate(results)
        ]

    def plain_type(self, type: Attribute) -> str | None:
        """That of a value which is passed as it is, and not by its address."""
        if isinstance(type, PointerType):
            return f"{self._element(type.pointee)}*"
        if (dtype := dtype_of(type)) and dtype.kind is not Kind.COMPLEX:
            return self._element(storage_scalar(type))
        return None

    def value_type(self, type: Attribute) -> str:
        """That of a variable. An index has 64 bits there, since sizes in bytes are indices too."""
        if is_memref(type):
            return "host::Buffer"
        if dtype_of(type) is INDEX:
            return "int64_t"
        return self.plain_type(type) or f"host::Bytes<{layout_of(type, self.index_bits).size}>"

    def _element(self, type: Attribute) -> str:
        dtype = dtype_of(type)
        if dtype is None or not dtype.is_native or dtype.kind is Kind.COMPLEX:
            return "void"
        return self.index if dtype is INDEX else dtype.cuda

    def _declare(self, type: str, hint: str) -> str:
        name = self.names.fresh(hint)
        self.declarations.append(f"{type} {name}")
        return name

    def _result_type(self, type: Attribute) -> str:
        if is_memref(type):
            return f"xdsl_nv_host::Result<{self._element(type.element_type)}, {len(type.shape)}>&"
        return f"{plain}&" if (plain := self.plain_type(type)) else "void*"

    def _argument(self, argument: ArgumentAbi) -> Passed:
        if not is_memref(type := argument.type):
            return Passed(self._declare(self.plain_type(type) or "const void*", argument.name))
        pointer = f"{'' if argument.written else 'const '}{self._element(type.element_type)}*"
        name = self._declare(pointer, argument.name)
        sizes, strides = (
            [
                self._declare(self.index, f"{name}_{role}{n}") if number is None else str(number)
                for n, number in enumerate(numbers)
            ]
            for role, numbers in (("size", sizes_of(type)), ("stride", given_strides(type) or ()))
        )
        return Passed(name, sizes, strides)
