"""Python's own numbers, where their values are known only at run time.

Among themselves they compute as Python does, in 64 bits. Beside a typed value they are weak: they
take its type, as the builder's literals do.
"""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeAlias, cast

import numpy as np
from xdsl.ir import Attribute, BlockArgument

from ... import dialect as nv
from ...dialect.builder import Term, where
from ...dialect.builder.terms import as_type, checked, placed
from ...dialect.numerics.dtypes import C32, C64, F32, F64, I1, I8, I64, INDEX, UI64
from ...dialect.numerics.promotion import category
from ...dialect.types.elements import scalar_type
from ...runtime.launch.array_dtypes import ir_type
from .trace import current

Number: TypeAlias = bool | int | float | complex
Value: TypeAlias = Term | Number
"""A scalar, a tile or a Python number."""

BOOL, INT, FLOAT, COMPLEX = range(4)
CLASSES: tuple[type, ...] = (bool, int, float, complex)
PYTHON_DTYPES = (I1, INDEX, F64, C64)
"""For each category, what holds Python's number."""
_LITERAL_DTYPES = (I1, I64, F32, C32)
COMPARISONS = (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne)
_BITWISE = ("and_", "or_", "xor")
_DIVIDE: object = vars(operator)["truediv"]
_OPPOSITES: dict[type, type[nv.ScalarOp]] = {
    **{nv.LtOp: nv.GeOp, nv.GeOp: nv.LtOp, nv.GtOp: nv.LeOp, nv.LeOp: nv.GtOp},
    **{nv.EqOp: nv.NeOp, nv.NeOp: nv.EqOp},
}


class Weak(Term):
    """A Python bool, int or float."""

    __hash__ = Term.__hash__


def _forward(name: str) -> None:
    """Python prefers a subclass's reflected operator, so these also serve `term + weak`."""
    function = getattr(operator, f"__{name}__")
    setattr(Weak, f"__{name}__", lambda *operands: operate(function, *operands))  # pyright: ignore
    if hasattr(Term, f"__r{name}__"):
        setattr(Weak, f"__r{name}__", lambda a, b: operate(function, b, a))  # pyright: ignore


for _name in "add sub mul truediv floordiv mod pow and or xor lshift rshift".split():  # noqa: SIM905
    _forward(_name)
for _name in ("lt", "le", "gt", "ge", "eq", "ne", "neg", "invert", "abs"):
    _forward(_name)


def as_dtype(dtype: object) -> Attribute:
    """NumPy's and PyTorch's dtypes will do too."""
    return dtype if isinstance(dtype, Attribute) else ir_type(dtype)


def is_tile(value: object) -> bool:
    return isinstance(value, Term) and isinstance(value.type, nv.TileType)


def row_of(type: Attribute) -> nv.DType:
    if (dtype := nv.dtype_of(scalar_type(type))) is None:
        raise TypeError(f"expected a number or a tile, not {type}")
    return dtype


def is_typed_constant(value: object) -> bool:
    """np.float64 is a Python float, and so weak."""
    return isinstance(value, np.generic) and not isinstance(value, float | complex | str | bytes)


def is_number(value: object) -> bool:
    return isinstance(value, Term | Number) or is_typed_constant(value)


def is_weak(value: object) -> bool:
    return isinstance(value, Weak | Number)


def kind_of(value: object) -> str:
    """For messages."""
    if isinstance(value, Weak):
        return f"a run-time {CLASSES[category_of(value)].__name__}"
    if isinstance(value, Term):
        return str(value.type).replace("!nv.", "")
    name = value.__class__.__name__
    return "None" if value is None else f"{'an' if name[0] in 'AEIOUaeiou' else 'a'} {name}"


def category_of(value: Value) -> int:
    if isinstance(value, Term):
        return category(row_of(value.type))
    return next(CLASSES.index(cls) for cls in value.__class__.__mro__ if cls in CLASSES)


def as_value(value: Any) -> Value:
    if is_typed_constant(value):
        return as_type(value.item(), ir_type(value.dtype))
    if not isinstance(value, Term | Number):
        raise TypeError(f"expected a number or a tile, not {kind_of(value)}")
    return value


def _strong(value: Value) -> Value:
    return Term(value.value) if isinstance(value, Weak) else value


def converted(value: object, type: Attribute) -> Term:
    """As a store converts it. An integer that was passed in must fit, as a literal must."""
    value, dtype = as_value(value), row_of(type)
    if isinstance(value, Weak) and dtype.kind in nv.Kind.INTEGER | nv.Kind.SMALL:
        limits, new = current().limits, dtype.integer_range()
        if isinstance(value.value, BlockArgument) and (old := limits.get(value.value)):
            limits[value.value] = range(max(old.start, new.start), min(old.stop, new.stop))
    if isinstance(value, Weak) and dtype is F32 and isinstance(op := value.value.owner, nv.WhereOp):
        # Converting the choices, which seldom vary, keeps f64 out of the loop.
        test, *choices = op.operands
        if not any(isinstance(choice.owner, nv.WhereOp) for choice in choices):
            value = where(test, *(Term(choice).to(F32.type) for choice in choices))
    if isinstance(value, Term) and is_tile(value) and type is scalar_type(type):
        return value.to(type)
    return as_type(_strong(value), type)


def as_python(value: object, category: int) -> Weak:
    return Weak(as_type(_strong(as_value(value)), PYTHON_DTYPES[category].type).value)


def operate(function: Callable[..., Any], *operands: object) -> Any:
    """One of Python's operators, on operands of which one at least is a Term."""
    values = [*map(as_value, operands)]
    if all(map(is_weak, values)):
        return _as_in_python(function, values)
    return _beside_typed(function, values)


def _as_in_python(function: Callable[..., Any], values: Sequence[Value]) -> Weak:
    highest = max(map(category_of, values))
    if function is operator.invert and highest == BOOL:
        raise TypeError("~ of a Python bool gives -1 or -2; use `not`")
    if function is _DIVIDE:
        highest = max(highest, FLOAT)
    elif function.__name__ not in _BITWISE:
        highest = max(highest, INT)
    if function.__name__ == "pow" and highest == INT:
        if isinstance(power := values[1], Term):
            message = "an int to a negative power is a float; make the base a float"
            placed(nv.AssertOp((power >= 0).value, message))
        elif cast(int, power) < 0:
            highest = FLOAT
    type = PYTHON_DTYPES[highest].type
    return Weak(function(*(as_type(_strong(value), type) for value in values)).value)


def _beside_typed(function: Callable[..., Any], values: Sequence[Value]) -> Any:
    if not any(isinstance(value, Weak) for value in values):
        return function(*values)
    types = [scalar_type(v.type) for v in values if isinstance(v, Term) and not is_weak(v)]
    own = dtype = row_of(reduce(nv.promote_types, types))
    highest, compares = max(map(category_of, values)), function in COMPARISONS
    if highest > category(own):
        dtype = C64 if own is F64 else _LITERAL_DTYPES[highest]
    elif highest <= INT and function is _DIVIDE:
        dtype = F32
    elif highest == INT and compares and own is not UI64:
        dtype = INDEX
    elif own.kind is nv.Kind.SMALL:
        dtype = I8
    elif own.kind is nv.Kind.STORAGE or (own.kind is nv.Kind.HALF and not compares):
        dtype = F32
    result = function(*(converted(v, dtype.type) if isinstance(v, Weak) else v for v in values))
    is_widened = own.kind is nv.Kind.HALF and row_of(result.type) is F32
    return result.to(own.type) if is_widened else result


def applied(function: Callable[..., Term], *operands: object) -> Term:
    """One of our functions. Of Python's numbers alone it gives one, computed in 64 bits."""
    values = [*map(as_value, operands)]
    if not all(map(is_weak, values)):
        return _beside_typed(function, values)
    highest = max(map(category_of, values))
    result = function(*(_strong(as_python(value, highest)) for value in values))
    if highest < FLOAT <= category_of(result):
        # The builder has taken integers as f32.
        result = function(*(_strong(as_python(value, FLOAT)) for value in values))
    return as_python(result, category_of(result))


def spread(function: Callable[..., Term], *operands: object) -> Term:
    """One that makes a tile. No tile is weak, so Python's floats alone give f32, as in PyTorch."""
    values = [*map(as_value, operands)]
    if not all(map(is_weak, values)):
        return _beside_typed(function, values)
    highest = max(map(category_of, values))
    type = (_LITERAL_DTYPES if highest >= FLOAT else PYTHON_DTYPES)[highest].type
    return function(*(converted(value, type) for value in values))


def is_true(value: Term) -> Weak:
    if is_tile(value):
        raise TypeError("a tile is neither true nor false; use nv.where, .any() or .all()")
    return Weak((value if value.type == I1.type else value != 0).value)


def negated(condition: Weak | bool) -> Weak | bool:
    """Analyses of bounds read a comparison more easily than its negation."""
    if isinstance(condition, bool):
        return not condition
    op = condition.value.owner
    if isinstance(op, nv.LogicalNotOp):
        return Weak(op.operands[0])
    opposite = _OPPOSITES.get(op.__class__)
    if opposite and isinstance(op, nv.ScalarOp) and category(row_of(op.operands[0].type)) <= INT:
        return Weak(checked(opposite(*op.operands)).value)
    return Weak(checked(nv.LogicalNotOp(condition.value)).value)


def as_index(value: Any) -> Term | int:
    value = value.item() if is_typed_constant(value) else value
    if not isinstance(value, Term | int) or category_of(value) > INT:
        raise TypeError(f"expected an integer, not {kind_of(value)}")
    if isinstance(value, int):
        return int(value)
    return value.to(INDEX.type) if is_tile(value) else as_python(value, INT)


def constant_integer(value: Any, role: str) -> int:
    if isinstance(value, Term):
        raise TypeError(
            f"{role} must be known when the kernel is compiled, but is {kind_of(value)}; make it "
            "a parameter annotated nv.Const, or unroll its loop with nv.static_range"
        )
    return operator.index(value)


def constant_shape(shape: object) -> tuple[int, ...]:
    sizes = cast(Sequence[object], shape if isinstance(shape, tuple | list) else (shape,))
    return tuple(constant_integer(size, "a size") for size in sizes)
