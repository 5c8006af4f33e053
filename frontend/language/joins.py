"""The one type that a variable has where paths meet, and its value as a list of IR values."""

# It handles any object at all.
# pyright: reportUnknownArgumentType=false, reportUnknownVariableType=false
# pyright: reportUnknownMemberType=false, reportUnknownLambdaType=false

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, TypeAlias, cast

from xdsl.ir import Attribute, SSAValue

from ... import dialect as nv
from ...dialect.builder import Term
from ...dialect.builder.terms import as_type
from ...dialect.numerics.dtypes import F64
from ...dialect.numerics.promotion import category
from ...runtime.launch.array_dtypes import ir_type
from .arrays import Array
from .guards import fingerprint
from .scopes import AT_BREAK, AT_EXIT, AT_TEST
from .trace import current
from .values import (
    BOOL,
    FLOAT,
    INT,
    PYTHON_DTYPES,
    Weak,
    category_of,
    converted,
    is_number,
    is_tile,
    is_weak,
    kind_of,
    row_of,
)

ANYTHING: Any = object()
"""The value on a path that never reads it."""
_CONSTANTS = (str, type(None), Attribute, Enum, type, FunctionType, BuiltinFunctionType, ModuleType)


class Mismatch(Exception):
    """Its arguments describe the two values, and say what to do."""


@dataclass(frozen=True, eq=False)
class Fixed:
    value: object

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fixed) and is_same(self.value, other.value)

    __hash__ = object.__hash__


@dataclass(frozen=True)
class Slot:
    type: Attribute
    is_weak: bool


@dataclass(frozen=True)
class Parts:
    cls: Any
    forms: tuple["Form", ...]


Form: TypeAlias = Fixed | Slot | Parts


def is_same(a: object, b: object) -> bool:
    if isinstance(a, Term) and isinstance(b, Term):
        return a.value is b.value and is_weak(a) == is_weak(b)
    is_plain = is_number(a) or isinstance(a, str)
    return a is b or (is_plain and fingerprint(a) == fingerprint(b))


def join(values: Sequence[Any], is_carried: bool = False) -> Form:
    """One value alone is leaving its region. A carried number is never left constant."""
    first, last = values[0], values[-1]
    if all(map(is_number, values)):
        is_shared = len(values) > 1 or not isinstance(first, Term)
        return (
            Fixed(first) if is_shared and is_same(first, last) and not is_carried else _slot(values)
        )
    is_kept = len(values) > 1 and first is last
    if isinstance(first, tuple | list) and (is_carried or not is_kept):
        sequences = cast(Sequence[Sequence[Any]], values)
        if values[0].__class__ is last.__class__ and len(sequences[0]) == len(last):
            forms = (join(each, is_carried) for each in zip(*sequences, strict=True))
            return Parts(values[0].__class__, tuple(forms))
    elif is_same(first, last) and (len(values) > 1 or isinstance(first, _CONSTANTS)):
        return Fixed(first)
    advice = "only numbers, tiles, and tuples of them can depend on a run-time value"
    one, other = map(_described, (values[0], last))
    raise Mismatch(one, "another" if one == other else other, advice)


def _described(value: Any) -> str:
    is_sequence = isinstance(value, tuple | list)
    return kind_of(value) + (f" of {len(value)}" if is_sequence else "")


def _slot(values: Sequence[Any]) -> Slot:
    weak = [value for value in values if is_weak(value)]
    types = [v.type if isinstance(v, Term) else ir_type(v.dtype) for v in values if not is_weak(v)]
    highest = max(map(category_of, weak), default=0)
    if not types:
        return Slot(PYTHON_DTYPES[highest].type, True)
    if types[0] == types[-1]:
        if not weak or all(_fits(value, row_of(types[0])) for value in weak):
            return Slot(types[0], False)
        if not any(map(is_tile, values)):
            return Slot(PYTHON_DTYPES[max(highest, category(row_of(types[0])))].type, True)
    raise Mismatch(kind_of(values[0]), kind_of(values[-1]), "convert one of them with .to(dtype)")


def _fits(value: Any, dtype: nv.DType) -> bool:
    if category_of(value) == category(dtype) == INT:
        return dtype.width() >= 32 if isinstance(value, Term) else value in dtype.integer_range()
    if category_of(value) > category(dtype) or category(dtype) != FLOAT:
        return category_of(value) <= category(dtype)
    # Rounding to f32 is allowed, or `max(x, 1e-6)` would compute in f64.
    may_round = dtype.width() >= 32
    if isinstance(value, Term):
        return may_round or category_of(value) == BOOL or current().guess()
    held = cast(float, nv.Constant.of(float(value), F64.type).cast(dtype.type).value)
    is_nan = math.isnan(held) and math.isnan(value)
    return is_nan or math.isclose(held, value, rel_tol=may_round * 2**-24)


def slots_in(form: Form) -> list[Slot]:
    if isinstance(form, Parts):
        return [slot for part in form.forms for slot in slots_in(part)]
    return [form] if isinstance(form, Slot) else []


def flattened(form: Form, value: Any) -> list[SSAValue]:
    """It builds the conversions."""
    if value is ANYTHING:
        return [as_type(False, slot.type).value for slot in slots_in(form)]
    if isinstance(form, Parts):
        if isinstance(value, list):
            current().freeze(value)
        pairs = zip(form.forms, value, strict=True)
        return [leaf for pair in pairs for leaf in flattened(*pair)]
    if isinstance(form, Fixed):
        return []
    is_ready = isinstance(value, Term) and value.type == form.type
    return [(cast(Term, value) if is_ready else converted(value, form.type)).value]


def rebuilt(form: Form, values: Iterator[SSAValue]) -> Any:
    if isinstance(form, Parts):
        parts = [rebuilt(part, values) for part in form.forms]
        whole = current().made(getattr(form.cls, "_make", form.cls)(parts))
        current().freeze(whole)
        return whole
    if isinstance(form, Fixed):
        return form.value
    return (Weak if form.is_weak else Term)(next(values))


def name_values(value: Any, name: str) -> None:
    """A value keeps the first name that it is given."""
    if isinstance(value, tuple | list):
        for part in value:
            name_values(part, name)
        return
    term = value.buffer if isinstance(value, Array) else value
    if isinstance(term, Term) and term.value.name_hint is None and name.strip("_"):
        plain = name.removeprefix(AT_BREAK).removeprefix(AT_TEST).removeprefix(AT_EXIT).lstrip("$")
        term.named("".join(c if c.isascii() else f"u{ord(c):x}" for c in plain))
