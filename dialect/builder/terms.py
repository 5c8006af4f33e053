"""Values with Python's operators. Their ops go to the active builder."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, NoReturn, Self, TypeAlias, cast

from xdsl.dialects.builtin import VectorType
from xdsl.ir import Attribute, Operation, SSAValue

from ... import dialect as nv
from ..numerics.cast_rules import CastMode, cast_via
from ..numerics.dtypes import (
    C32,
    C64,
    F32,
    F64,
    I1,
    I8,
    I64,
    INDEX,
    DType,
    Kind,
    dtype_of,
    lane_count,
    lane_dtype,
    lane_type,
    shaped_like,
)
from ..numerics.promotion import category
from ..ops.memory.access import element_type_of
from ..ops.memory.buffers import LoadHint, StoreHint
from ..ops.scalar.aggregates import element_count
from ..types.constants import Plain
from ..types.layout import is_memref

Number: TypeAlias = bool | int | float | complex
Operand: TypeAlias = "Term | SSAValue | Operation | Number"
Indices: TypeAlias = "Operand | tuple[Operand, ...]"
_Operator: TypeAlias = Callable[["Term", Operand], "Term"]
_WEAK: dict[type, DType] = {bool: I1, int: I64, float: F32, complex: C32}


def _operator(function: Callable[[Operand, Operand], "Term"], swaps: bool = False) -> _Operator:
    return lambda self, other: function(other, self) if swaps else function(self, other)


def _both_ways(function: Callable[[Operand, Operand], "Term"]) -> tuple[_Operator, _Operator]:
    return _operator(function), _operator(function, swaps=True)


def _applying(op: type[nv.ScalarOp]) -> Callable[[Operand, Operand], "Term"]:
    return lambda a, b: apply(op, a, b)


def _true_divide(a: Operand, b: Operand) -> "Term":
    type = _common_type((a, b))
    if _least_category(type) < category(F32):
        if _is_generic(type):
            raise TypeError(f"/ differs between the options of {type}; cast the operands")
        a, b = (as_type(operand, shaped_like(type, F32.type)) for operand in (a, b))
    return apply(nv.DivOp, a, b)


def _floor_divide(a: Operand, b: Operand) -> "Term":
    type = _working_type(nv.DivOp, (a, b))
    if _is_generic(type):
        raise TypeError(f"// differs between the options of {type}; cast the operands")
    kind = lane_dtype(type).kind
    a, b = (as_type(x, shaped_like(type, F32.type) if kind is Kind.HALF else type) for x in (a, b))
    quotient = a / b if kind in Kind.FLOAT else apply(nv.DivOp, a, b)
    if kind is Kind.UNSIGNED:
        return quotient
    rest = apply(nv.FmodOp if kind in Kind.FLOAT else nv.ModOp, a, b)
    went_up = (rest != 0) & ((rest < 0) ^ (b < 0))
    if kind is Kind.SIGNED:
        return quotient - went_up
    # a / b may round up to a whole number, which taking the remainder off first prevents.
    whole = apply(nv.RoundOp, (a - rest) / b) - went_up
    return where((b == 0) | ((whole == 0) & ~went_up), apply(nv.TruncOp, quotient), whole).to(type)


class Term:
    """A value of the kernel being built."""

    # Makes NumPy's scalars leave `scalar * term` to us.
    __array_ufunc__ = None

    def __init__(self, value: SSAValue | Operation) -> None:
        self._value = SSAValue.get(value)

    @property
    def value(self) -> SSAValue:
        return self._value

    @property
    def type(self) -> Attribute:
        return self.value.type

    def named(self, name: str) -> Self:
        """Gives it the name that it has in the IR and in CUDA."""
        self.value.name_hint = name
        return self

    def to(self, type: Attribute, mode: CastMode | None = None) -> "Term":
        """Casts it, in two steps where there is no direct cast. A vector takes its lanes' type."""
        require_type(type)
        source, target = dtype_of(lane_type(self.type)), dtype_of(lane_type(type))
        if self.type == type or (source and self.type == shaped_like(self.type, type)):
            return Term(self.value)
        if source and target and (via := cast_via(source, target)):
            return self.to(via.type).to(type, mode)
        return checked(nv.CastOp(self.value, type, mode))

    def bitcast(self, type: Attribute) -> "Term":
        return checked(nv.BitcastOp(self.value, type))

    def dim(self, dimension: int) -> "Term":
        return checked(nv.DimOp(self.value, dimension))

    def load(self, at: Indices, lanes: int | None = None, hint: LoadHint | None = None) -> "Term":
        return checked(nv.LoadOp(self.value, as_indices(at), lanes, hint))

    def store(self, at: Indices, value: Operand, hint: StoreHint | None = None) -> None:
        """Casts the value to the buffer's element type. A vector fills neighbours."""
        type, value = element_type_of(self.value), _plain(value)
        if not isinstance(value, Number) and lane_count(type) is None:
            type = shaped_like(as_term(value).type, type)
        placed(nv.StoreOp(as_type(value, type).value, self.value, as_indices(at), hint))

    def __getitem__(self, at: "Indices | str") -> "Term":
        """An element of a memref, a vector, an array or a struct."""
        if is_memref(self.type) and not isinstance(at, str):
            return self.load(at)
        position, *others = [at] if isinstance(at, int | str) else as_indices(at)
        if others:
            raise TypeError(f"{self.type} takes one position, not {len(others) + 1}")
        return checked(nv.ExtractOp(self.value, position))

    def __setitem__(self, at: Indices, value: Operand) -> None:
        self.store(at, value)

    def __iter__(self) -> Iterator["Term"]:
        if (count := element_count(self.type)) is None:
            raise TypeError(f"{self.type} has no elements to go through; use KernelBuilder.loop")
        return (self[position] for position in range(count))

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a kernel's value is not known while it is built; use KernelBuilder.if_ or where, "
            "and & and | for `and` and `or`"
        )

    def __repr__(self) -> str:
        return f"<{self.__class__.__name__} %{self.value.name_hint or '_'}: {self.type}>"

    __add__, __radd__ = _both_ways(_applying(nv.AddOp))
    __sub__, __rsub__ = _both_ways(_applying(nv.SubOp))
    __mul__, __rmul__ = _both_ways(_applying(nv.MulOp))
    __truediv__, __rtruediv__ = _both_ways(_true_divide)
    __floordiv__, __rfloordiv__ = _both_ways(_floor_divide)
    __mod__, __rmod__ = _both_ways(_applying(nv.RemainderOp))
    __pow__, __rpow__ = _both_ways(_applying(nv.PowOp))
    __and__, __rand__ = _both_ways(_applying(nv.BitwiseAndOp))
    __or__, __ror__ = _both_ways(_applying(nv.BitwiseOrOp))
    __xor__, __rxor__ = _both_ways(_applying(nv.BitwiseXorOp))
    __lshift__, __rlshift__ = _both_ways(_applying(nv.LShiftOp))
    __rshift__, __rrshift__ = _both_ways(_applying(nv.RShiftOp))
    __lt__, __gt__ = _operator(_applying(nv.LtOp)), _operator(_applying(nv.GtOp))
    __le__, __ge__ = _operator(_applying(nv.LeOp)), _operator(_applying(nv.GeOp))

    def __eq__(self, other: Operand) -> "Term":  # pyright: ignore[reportIncompatibleMethodOverride]
        return apply(nv.EqOp, self, other)

    def __ne__(self, other: Operand) -> "Term":  # pyright: ignore[reportIncompatibleMethodOverride]
        return apply(nv.NeOp, self, other)

    __hash__ = object.__hash__

    def __neg__(self) -> "Term":
        return apply(nv.NegOp, self)

    def __invert__(self) -> "Term":
        return apply(nv.BitwiseNotOp, self)

    def __abs__(self) -> "Term":
        return apply(nv.AbsOp, self)


def placed(op: Operation) -> None:
    """Verifying at once puts the faulty line of Python in the traceback."""
    if op.parent is None:
        raise RuntimeError(
            "there is nothing to build into; do this inside `with KernelBuilder(...)`"
        )
    op.verify()


def checked(op: Operation) -> Term:
    placed(op)
    return Term(op)


def _plain(operand: Any) -> Operand:
    """NumPy's scalars count as Python's numbers."""
    return operand.item() if getattr(operand, "shape", None) == () else operand


def require_type(type: object) -> None:
    if not isinstance(type, Attribute):
        raise TypeError(f"expected a type of the IR, not {type!r}; runtime.ir_type gives one")


def as_term(operand: Operand) -> Term:
    if isinstance(operand, Term):
        return operand
    if isinstance(operand, SSAValue | Operation):
        return Term(operand)
    return as_type(operand, _common_type((operand,)))


def as_type(operand: Operand, type: Attribute) -> Term:
    """Casts an operand, and puts a scalar in every lane of a vector."""
    if isinstance(operand := _plain(operand), Number):
        if _is_generic(type):
            return constant(operand, type)
        # As a cast would, but an integer out of an integer type's range is an error.
        is_cast = isinstance(operand, float) or lane_dtype(type).format is not None
        return constant(nv.Constant.of(operand).cast(lane_type(type)) if is_cast else operand, type)
    term, lanes = as_term(operand), lane_count(type)
    if lanes is None or lane_count(term.type) is not None:
        return term.to(type)
    return checked(nv.SplatOp(term.to(lane_type(type)).value, lanes))


def _is_generic(type: Attribute) -> bool:
    return isinstance(lane_type(type), nv.GenericType)


def _least_category(type: Attribute) -> int:
    lane = lane_type(type)
    return min(
        category(lane_dtype(t))
        for t in (lane.options if isinstance(lane, nv.GenericType) else [lane])
    )


def as_indices(at: Indices) -> list[SSAValue]:
    values: list[SSAValue] = []
    for index in map(_plain, at if isinstance(at, tuple) else (at,)):
        dtype = None if isinstance(index, Number) else dtype_of(as_term(index).type)
        if not isinstance(index, int) and (dtype is None or category(dtype) != category(INDEX)):
            raise TypeError(f"an index must be an integer, not {index!r}")
        values.append(as_type(index, INDEX.type).value)
    return values


def _common_type(operands: Sequence[Operand]) -> Attribute:
    """As in PyTorch, a Python number counts only if it is of a higher category than the rest."""
    types: list[Attribute] = []
    weak = I1
    for operand in map(_plain, operands):
        if isinstance(operand, Term | SSAValue | Operation):
            types.append(as_term(operand).type)
            continue
        dtype = next((dtype for cls, dtype in _WEAK.items() if isinstance(operand, cls)), None)
        if dtype is None:
            raise TypeError(f"expected a Term or a Python number, not {operand.__class__.__name__}")
        weak = max(weak, dtype, key=category)
    if not types:
        return weak.type
    if len(types) == len(operands) and all(type == types[0] for type in types):
        return types[0]
    type = reduce(nv.promote_types, types, I1.type)
    if category(weak) <= _least_category(type):
        return type
    return nv.promote_types(type, (C64 if lane_dtype(type) is F64 else weak).type)


def _working_type(op: type[nv.ScalarOp], operands: Sequence[Operand]) -> Attribute:
    type = _common_type(operands)
    dtype = dtype_of(lane_type(type))
    if dtype is not None and op.spelling(dtype) is None and not _is_generic(type):
        # A type without this op computes in the first of these that has it.
        wider = (I8, F32) if dtype.kind in Kind.BOOL | Kind.SMALL else (F32,)
        working = next((w for w in wider if op.spelling(w) and not dtype.part), dtype)
        type = shaped_like(type, working.type)
    return type


def apply(op: type[nv.ScalarOp], *operands: Operand) -> Term:
    """Any scalar op, on operands promoted to one type that it takes: `apply(nv.ExpOp, x)`."""
    if not issubclass(cast(type, op), nv.ScalarOp):
        raise TypeError(f"apply takes a scalar op, not {op.__name__}; construct that one directly")
    operands = tuple(map(_plain, operands))
    wanted = working = _working_type(op, operands)
    dtype = dtype_of(lane_type(wanted))
    if (
        dtype
        and dtype.kind is Kind.HALF
        and op.result_type(wanted) == wanted
        and not _is_generic(wanted)
    ):
        # As in PyTorch, a number that the type cannot hold is not rounded to it first.
        numbers = (nv.Constant.of(n, F64.type) for n in operands if isinstance(n, Number))
        if any(number.cast(dtype.type).value != number.value for number in numbers):
            working = shaped_like(wanted, F32.type)
    result = checked(op(*(as_type(operand, working).value for operand in operands)))
    return result if working is wanted else result.to(wanted)


def maximum(a: Operand, b: Operand) -> Term:
    return apply(nv.MaxOp, a, b)


def minimum(a: Operand, b: Operand) -> Term:
    return apply(nv.MinOp, a, b)


def where(condition: Operand, if_true: Operand, if_false: Operand) -> Term:
    test, type = as_term(condition), _common_type((if_true, if_false))
    type = type if lane_count(type) else shaped_like(test.type, type)
    choices = (as_type(operand, type).value for operand in (if_true, if_false))
    return checked(nv.WhereOp(test.value, *choices))


def constant(value: Plain, type: Attribute | None = None) -> Term:
    return checked(nv.ConstantOp(value, type))


def vector(lanes: Sequence[Operand]) -> Term:
    type = _common_type(lanes)
    if all(lane is lanes[0] for lane in lanes) and lanes:
        return as_type(lanes[0], VectorType(type, [len(lanes)]))
    values = [as_type(lane, type).value for lane in lanes]
    return checked(nv.ConstructOp(values, VectorType(type, [len(lanes)])))


def thread_id(axis: nv.ParallelType | str) -> Term:
    return checked(nv.IdOp(axis))


def extent(axis: nv.ParallelType | str) -> Term:
    return checked(nv.ExtentOp(axis))
