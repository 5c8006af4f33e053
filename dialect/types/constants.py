"""Constants of every scalar, vector, array and struct type, held as their bits."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, TypeAlias, cast

from xdsl.ir import Attribute

from ..arch import LOCAL_MEMORY_LIMIT
from ..numerics import exact
from ..numerics.cast_rules import CAST_MODES, cast_via, takes_mode
from ..numerics.codes import Literal, convert, decode, encode, literal_text
from ..numerics.dtypes import (
    C64,
    F32,
    F64,
    I1,
    I64,
    INDEX,
    DType,
    GenericType,
    Kind,
    dtype_of,
    lane_count,
    lane_dtype,
    lane_type,
    shaped_like,
)
from ..numerics.float_format import Real
from ..numerics.promotion import promote_types
from .compound import ArrayType, StructType, element_types, parts_of, value_type_problem
from .layout import bitcast_problem, layout_of

Scalar: TypeAlias = Literal | complex | tuple[Literal, Literal]
Plain: TypeAlias = "Scalar | Constant | Sequence[Plain] | Mapping[str, Plain]"
"""What a constant is made from."""


class Unspecified(ValueError):
    """A result that a kernel leaves open, as that of an integer division by zero."""


@dataclass(frozen=True)
class Constant:
    """Two are equal when their types and all their bits are."""

    type: Attribute
    codes: tuple[int, ...]
    """The unsigned bits of each real scalar in it, in order. `index` has 64."""

    @staticmethod
    def of(value: Plain, type: Attribute | None = None) -> "Constant":
        """Rounds a float to nearest even, and raises ValueError for a value out of range.

        A list gives a vector, array or struct; so does a dict a struct, and one value all elements.
        Without a type, numbers are i1, i64, f64 or complex<f64>, and a list is an array of its
        first element's type.
        """
        type = _type_of(value) if type is None else type
        if problem := value_type_problem(type) or constant_type_problem(type):
            raise ValueError(problem)
        return Constant(type, tuple(_encode(value, type)))

    @staticmethod
    def join(elements: Sequence["Constant"], type: Attribute) -> "Constant":
        return Constant(type, tuple(code for element in elements for code in element.codes))

    @property
    def code_dtype(self) -> DType:
        """The type of each of `codes`, in a scalar or a vector."""
        dtype = lane_dtype(self.type)
        return dtype.part or dtype

    @cached_property
    def code_dtypes(self) -> list[DType]:
        return list(_code_dtypes(self.type))

    @property
    def is_splat(self) -> bool:
        return len(set(self.codes)) == 1

    @property
    def numbers(self) -> list[int | float]:
        """What each of `codes` stands for."""
        return list(map(decode, self.codes, self.code_dtypes))

    @property
    def bits(self) -> int:
        """All of `codes` side by side, the first lowest."""
        pairs = zip(reversed(self.codes), reversed(self.code_dtypes), strict=True)
        return int("".join(f"{code:0{dtype.width()}b}" for code, dtype in pairs), 2)

    @cached_property
    def wide_index(self) -> int | None:
        """An `index` in it that does not fit 32 bits, if there is one."""
        pairs = zip(self.codes, self.code_dtypes, strict=True)
        indices = (int(decode(code, dtype)) for code, dtype in pairs if dtype is INDEX)
        return next((n for n in indices if n not in INDEX.integer_range(32)), None)

    @cached_property
    def elements(self) -> tuple["Constant", ...]:
        """Those of a vector, array or struct; none for a scalar."""
        codes = iter(self.codes)
        return tuple(
            Constant(type, tuple(islice(codes, sum(1 for _ in _code_dtypes(type)))))
            for type in element_types(self.type)
        )

    def __getitem__(self, position: int | str) -> "Constant":
        if isinstance(position, str):
            names = self.type.names if isinstance(self.type, StructType) else ()
            return dict(zip(names, self.elements, strict=False))[position]
        return self.elements[position]

    @property
    def value(self) -> Any:
        """A Python number, a list, or for a struct a dict."""
        if (dtype := dtype_of(self.type)) is None:
            values = [element.value for element in self.elements]
            if isinstance(self.type, StructType):
                return dict(zip(self.type.names, values, strict=True))
            return values
        if dtype.part:
            return complex(*self.numbers)
        return bool(self.codes[0]) if dtype.kind is Kind.BOOL else decode(self.codes[0], dtype)

    def __str__(self) -> str:
        if dtype_of(self.type) or (lane_count(self.type) and self.is_splat):
            dtype = self.code_dtype
            if lane_dtype(self.type).part:
                return f"({', '.join(literal_text(code, dtype) for code in self.codes)})"
            return literal_text(self.codes[0], dtype)
        return f"[{', '.join(map(str, self.elements))}]"

    def __repr__(self) -> str:
        return f"Constant({self} : {self.type})"

    def is_same(self, other: "Constant") -> bool:
        """As `==`, except that any two NaNs of one type are the same."""
        return self.type == other.type and all(
            a == b or (math.isnan(decode(a, dtype)) and math.isnan(decode(b, dtype)))
            for a, b, dtype in zip(self.codes, other.codes, self.code_dtypes, strict=True)
        )

    def cast(self, type: Attribute, mode: str | None = None) -> "Constant":
        """As `nv.cast`, or the two casts that it asks for. An aggregate casts each element.

        For a vector, `type` may be that of its lanes. Raises Unspecified for a float that is out
        of an integer's range.
        """
        if dtype_of(type):
            type = shaped_like(self.type, type)
        if problem := value_type_problem(type) or constant_type_problem(type):
            raise ValueError(problem)
        targets = element_types(type)
        if len(targets) != len(self.elements):
            raise ValueError(f"{self.type} and {type} have different numbers of elements")
        if targets:
            pairs = zip(self.elements, targets, strict=True)
            return Constant.join([element.cast(target, mode) for element, target in pairs], type)
        source, target = lane_dtype(self.type), lane_dtype(type)
        if mode is not None and not (mode in CAST_MODES and takes_mode(target, mode)):
            raise ValueError(f"a cast to {type} has no mode '{mode}'")
        if source is target:
            return Constant(type, self.codes)
        if via := cast_via(source, target):
            return self.cast(via.type).cast(type, mode)
        numbers = [*self.numbers, 0][: 2 if target.part else 1]
        return _checked(type, [convert(n, target.part or target, mode) for n in numbers], self)

    def bitcast(self, type: Attribute) -> "Constant":
        if problem := constant_type_problem(type) or bitcast_problem(self.type, type):
            raise ValueError(problem)
        digits = f"{self.bits:0{layout_of(type).bits}b}"
        codes: list[int] = []
        end = len(digits)
        for dtype in _code_dtypes(type):
            codes.append(int(digits[end - dtype.width() : end], 2))
            end -= dtype.width()
        return Constant(type, tuple(codes))

    def ceildiv(self, other: Plain) -> "Constant":
        functions = {Kind.INTEGER: exact.integer_ceildiv, Kind.FLOAT: exact.float_ceildiv}
        return self._with(other, functions)

    def max(self, other: Plain) -> "Constant":
        """NaN propagates, and -0 is below +0."""
        return self._with(other, {Kind.REAL | Kind.BOOL: exact.maximum})

    def min(self, other: Plain) -> "Constant":
        """NaN propagates, and -0 is below +0."""
        return self._with(other, {Kind.REAL | Kind.BOOL: exact.minimum})

    def fmax(self, other: Plain) -> "Constant":
        """Skips a NaN."""
        return self._with(other, {Kind.REAL | Kind.BOOL: exact.maximum_of_numbers})

    def fmin(self, other: Plain) -> "Constant":
        """Skips a NaN."""
        return self._with(other, {Kind.REAL | Kind.BOOL: exact.minimum_of_numbers})

    def _with(self, other: Plain, functions: exact.Functions) -> "Constant":
        second = Constant.of(other)
        type = promote_types(self.type, second.type)
        dtype = lane_dtype(type)
        # A type without arithmetic computes as a kernel would have to.
        working = {Kind.STORAGE: F32, Kind.SMALL: I64}.get(dtype.kind, dtype)
        operands = [constant.cast(working.type) for constant in (self, second)]
        shape = shaped_like(type, working.type)
        alike = [Constant.of(operand, shape)._with_one_nan() for operand in operands]
        return evaluate(functions, alike, shape).cast(type)

    def _with_one_nan(self) -> "Constant":
        """Which of two different NaNs comes out is otherwise left open."""
        codes = zip(self.codes, self.numbers, self.code_dtypes, strict=True)
        return Constant(self.type, tuple(c if n == n else encode(math.nan, d) for c, n, d in codes))


def evaluate(functions: exact.Functions, operands: Sequence[Constant], type: Attribute) -> Constant:
    """Applies a scalar op's function, lane by lane, to operands of one type."""
    if lane_count(type):
        lanes = zip(*(operand.elements for operand in operands), strict=True)
        return Constant.join([evaluate(functions, lane, lane_type(type)) for lane in lanes], type)
    dtype, target = lane_dtype(operands[0].type), lane_dtype(type)
    function = next((f for kinds, f in functions.items() if dtype.kind in kinds), None)
    if function is None:
        raise Unspecified(f"this has no exact result for {dtype}")
    is_half = dtype.kind is Kind.HALF
    result = function(F32 if is_half else dtype, *(operand.value for operand in operands))
    if result is None or (target is INDEX and result not in INDEX.integer_range()):
        return _checked(type, [None], *operands)
    if target.part:
        codes = [_code_of(x, target.part, operands) for x in (result.real, result.imag)]
    else:
        codes = [
            _code_of(exact.rounded(F32, result.real) if is_half else result.real, target, operands)
        ]
    return _checked(type, codes, *operands)


def _code_of(number: float, dtype: DType, operands: Sequence[Constant]) -> int | None:
    if number != number:
        # An op that only picks or moves a NaN keeps its bits, so one NaN among the operands is it.
        nans = {c for o in operands for c, n in zip(o.codes, o.numbers, strict=True) if n != n}
        if len(nans) > 1:
            return None
        if nans:
            return nans.pop()
    return convert(number, dtype)


def _checked(type: Attribute, codes: Sequence[int | None], *operands: Constant) -> Constant:
    if None in codes:
        raise Unspecified(f"the result is unspecified for {' and '.join(map(str, operands))}")
    return Constant(type, tuple(cast(Sequence[int], codes)))


def constant_type_problem(type: Attribute) -> str | None:
    if dtype_of(lane_type(type)):
        return None
    if isinstance(type, ArrayType | StructType):
        # One number can stand for all elements, so a short text could ask for gigabytes.
        if layout_of(type).size > LOCAL_MEMORY_LIMIT:
            return f"{type} is past the {LOCAL_MEMORY_LIMIT} bytes that a constant can have"
        return next(filter(None, map(constant_type_problem, parts_of(type))), None)
    return f"{type} has no constants; they are scalars, and vectors, arrays and structs of them"


def _code_dtypes(type: Attribute) -> Iterator[DType]:
    if dtype := dtype_of(type):
        yield from (dtype.part,) * 2 if dtype.part else (dtype,)
    else:
        for element in element_types(type):
            yield from _code_dtypes(element)


def _plain(value: Any) -> Any:
    """NumPy's scalars and arrays as Python's numbers and lists."""
    return value.tolist() if hasattr(value, "tolist") else value


def _type_of(value: object) -> Attribute:
    value = _plain(value)
    if isinstance(value, Constant):
        return value.type
    if isinstance(value, Mapping):
        fields = cast(Mapping[str, object], value)
        return StructType({name: _type_of(field) for name, field in fields.items()})
    if isinstance(value, list):
        items = cast(list[object], value)
        if not items:
            raise ValueError("an empty array has no element to take its type from")
        return ArrayType(len(items), _type_of(items[0]))
    for python_type, dtype in ((bool, I1), (int, I64), (Real, F64), (complex, C64)):
        if isinstance(value, python_type):
            return dtype.type
    raise ValueError(f"{value!r} has no type of its own; give one")


def _encode(value: object, type: Attribute) -> Iterator[int]:
    dtype, value = dtype_of(type), _plain(value)
    if isinstance(value, Constant) and (value.type == type or dtype or value.elements):
        yield from value.codes if value.type == type else _encode(value.value, type)
    elif dtype is None:
        types = element_types(type)
        for item, element in zip(_items(value, type, len(types)), types, strict=True):
            yield from _encode(item, element)
    elif isinstance(value, list):
        raise ValueError(f"{type} takes one value, not a list")
    elif isinstance(type, GenericType):
        first, *others = (Constant.of(cast(Plain, value), option) for option in type.options)
        if not all(other.value == first.value or first.value != first.value for other in others):
            raise ValueError(f"the types of {type} round this differently; nv.cast it from f64")
        yield from first.codes
    elif dtype.part:
        parts = (value.real, value.imag) if isinstance(value, complex) else value
        pair = cast(tuple[object, ...], parts) if isinstance(parts, tuple) else (parts, 0)
        if len(pair) != 2:
            raise ValueError(f"{type} has two parts, not {len(pair)}")
        yield from (encode(part, dtype.part) for part in pair)
    else:
        yield encode(value, dtype)


def _items(value: object, type: Attribute, count: int) -> Sequence[object]:
    if isinstance(value, Mapping):
        fields = cast(Mapping[str, object], value)
        if not isinstance(type, StructType) or set(fields) != set(type.names):
            raise ValueError(f"{type} does not have the fields {', '.join(map(str, fields))}")
        return [fields[name] for name in type.names]
    items = cast(list[object], value) if isinstance(value, list) else [value] * count
    if len(items) != count:
        raise ValueError(f"{type} takes {count} values, not {len(items)}")
    return items
