"""Values with Python's operators. Their ops go to the active builder."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeAlias, cast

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
    I32,
    I64,
    INDEX,
    DType,
    Kind,
    dtype_of,
    lane_count,
    lane_dtype,
)
from ..numerics.promotion import category
from ..ops.memory.access import element_type_of
from ..ops.memory.buffers import LoadHint, StoreHint
from ..ops.scalar.aggregates import element_count
from ..types.constants import Plain
from ..types.elements import is_tile, scalar_type, with_elements, without_tile
from ..types.layout import is_memref, sizes_of
from . import tile_shapes
from .op_builder import placed as placed
from .tile_shapes import Axes, Shape, Subscript, as_shape, shape_of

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
    type = common_type((a, b))
    if least_category(type) < category(F32):
        if _is_generic(type):
            raise TypeError(f"/ differs between the options of {type}; cast the operands")
        a, b = (as_type(operand, with_elements(type, F32.type)) for operand in (a, b))
    return apply(nv.DivOp, a, b)


def _floor_divide(a: Operand, b: Operand) -> "Term":
    type = _working_type(nv.DivOp, (a, b))
    if _is_generic(type):
        raise TypeError(f"// differs between the options of {type}; cast the operands")
    kind = _element_dtype(type).kind
    a, b = (
        as_type(x, with_elements(type, F32.type) if kind is Kind.HALF else type) for x in (a, b)
    )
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

    @property
    def dtype(self) -> Attribute:
        """The type of the elements of a tile, a vector or an array; a scalar's own."""
        return element_type_of(self.value) if is_memref(self.type) else scalar_type(self.type)

    @property
    def shape(self) -> tuple[Any, ...]:
        """Integers, but for each `?` of an array a term."""
        if is_memref(type := self.type):
            return tuple(self.dim(n) if s is None else s for n, s in enumerate(sizes_of(type)))
        lanes = lane_count(type)
        return type.shape if is_tile(type) else () if lanes is None else (lanes,)

    def named(self, name: str) -> Self:
        """Gives it the name that it has in the IR and in CUDA."""
        self.value.name_hint = name
        return self

    def to(self, type: Attribute, mode: CastMode | None = None) -> "Term":
        """Casts it, in two steps where there is no direct cast. `type` may be its elements'."""
        require_type(type)
        source, target = dtype_of(scalar_type(self.type)), dtype_of(scalar_type(type))
        if type in (self.type, scalar_type(self.type)):
            return Term(self.value)
        if source and target and (via := cast_via(source, target)):
            return self.to(via.type).to(type, mode)
        return checked(nv.CastOp(self.value, type, mode))

    astype = to

    def bitcast(self, type: Attribute) -> "Term":
        return checked(nv.BitcastOp(self.value, type))

    def dim(self, dimension: int) -> "Term":
        return checked(nv.DimOp(self.value, dimension))

    def load(self, at: Indices, lanes: int | None = None, hint: LoadHint | None = None) -> "Term":
        return checked(nv.LoadOp(self.value, as_indices(at), lanes, hint))

    def store(self, at: Indices, value: Operand, hint: StoreHint | None = None) -> None:
        """Casts the value to the buffer's element type. A vector or tile fills neighbours."""
        type, value = element_type_of(self.value), _plain(value)
        if not isinstance(value, Number) and lane_count(type) is None:
            type = with_elements(as_term(value).type, type)
        operands = as_type(value, type).value, self.value, as_indices(at)
        if is_tile(type) and hint:
            raise TypeError(f"a tile takes no hint, not '{hint}'")
        placed(nv.TileStoreOp(*operands) if is_tile(type) else nv.StoreOp(*operands, hint))

    def __getitem__(self, at: "Indices | str | Subscript | tuple[Subscript, ...]") -> "Term":
        """An element of a memref, a vector, an array or a struct; or a constant part of a tile."""
        if is_tile(self.type):
            return Term(tile_shapes.subscripted(self.value, at if isinstance(at, tuple) else [at]))
        at = cast("Indices | str", at)
        if is_memref(self.type) and not isinstance(at, str):
            return self.load(at)
        position, *others = [at] if isinstance(at, int | str) else as_indices(at)
        if others:
            raise TypeError(f"{self.type} takes one position, not {len(others) + 1}")
        return checked(nv.ExtractOp(self.value, position))

    def __setitem__(self, at: Indices, value: Operand) -> None:
        self.store(at, value)

    # These are for tiles, and do what NumPy's do. With no axis left, the result is a scalar.

    def reshape(self, *shape: Shape) -> "Term":
        return Term(tile_shapes.reshaped(self.value, [n for s in shape for n in as_shape(s)]))

    def transpose(self, *order: Shape) -> "Term":
        return Term(tile_shapes.transposed(self.value, [n for s in order for n in as_shape(s)]))

    @property
    def T(self) -> "Term":
        return self.transpose()

    def item(self) -> "Term":
        return self.reshape()

    def sum(self, axis: Axes = None, keepdims: bool = False) -> "Term":
        """Narrow floats are summed in f32 and rounded once. Narrow integers give i32."""
        return _accumulated(self, lambda wide: _reduced(wide, nv.AddOp, axis, keepdims))

    def prod(self, axis: Axes = None, keepdims: bool = False) -> "Term":
        """In the types of `sum`."""
        return _accumulated(self, lambda wide: _reduced(wide, nv.MulOp, axis, keepdims))

    def mean(self, axis: Axes = None, keepdims: bool = False) -> "Term":
        """Computed in f32 at least. Floats keep their type, and integers give f32."""
        total = self.to(nv.promote_types(self.dtype, F32.type)).sum(axis, keepdims)
        mean = total / (math.prod(self.shape) // math.prod(total.shape))
        return mean.to(self.dtype) if least_category(self.type) >= category(F32) else mean

    def clip(self, min: "Operand | None" = None, max: "Operand | None" = None) -> "Term":
        raised = self if min is None else maximum(self, min)
        return raised if max is None else minimum(raised, max)

    def cumsum(self, axis: int | None = None, reverse: bool = False) -> "Term":
        """In the types of `sum`."""

        def scan(wide: Term) -> Term:
            return Term(tile_shapes.scanned([wide.value], axis, _combiner(nv.AddOp), reverse)[0])

        return _accumulated(self, scan)

    def max(self, axis: Axes = None, keepdims: bool = False) -> "Term":
        return _reduced(self, nv.MaxOp, axis, keepdims)

    def min(self, axis: Axes = None, keepdims: bool = False) -> "Term":
        return _reduced(self, nv.MinOp, axis, keepdims)

    def any(self, axis: Axes = None, keepdims: bool = False) -> "Term":
        return _reduced(_truth(self), nv.LogicalOrOp, axis, keepdims)

    def all(self, axis: Axes = None, keepdims: bool = False) -> "Term":
        return _reduced(_truth(self), nv.LogicalAndOp, axis, keepdims)

    def argmax(self, axis: int | None = None, keepdims: bool = False) -> "Term":
        """The `index` of the first NaN, or else of the first largest element."""
        return _position_of_best(self, nv.GtOp, axis, keepdims)

    def argmin(self, axis: int | None = None, keepdims: bool = False) -> "Term":
        """The `index` of the first NaN, or else of the first smallest element."""
        return _position_of_best(self, nv.LtOp, axis, keepdims)

    def __iter__(self) -> Iterator["Term"]:
        if (count := element_count(self.type)) is None:
            raise TypeError(f"{self.type} has no elements to go through; use KernelBuilder.loop")
        return (self[position] for position in range(count))

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a kernel's value is not known while it is built; use KernelBuilder.if_ or where, "
            "and & and | for `and` and `or`"
        )

    if TYPE_CHECKING:
        # In @nv.kernel, `range`, `float` and `math` take run-time values.
        def __index__(self) -> int: ...
        def __float__(self) -> float: ...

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


def _combiner(op: type[nv.ScalarOp]) -> tile_shapes.Combiner:
    return lambda left, right: [checked(op(left[0], right[0])).value]


def _reduced(tile: Term, op: type[nv.ScalarOp], axis: Axes, keepdims: bool) -> Term:
    working = tile.to(_working_type(op, [tile])).value
    return Term(tile_shapes.reduced([working], axis, _combiner(op), keepdims)[0]).to(tile.dtype)


def _truth(tile: Term) -> Term:
    return tile if tile.dtype == I1.type else tile != 0


def _accumulated(tile: Term, accumulate: Callable[[Term], Term]) -> Term:
    rows = _options(tile.type)
    if all(row.width() >= 32 for row in rows):
        return accumulate(tile)
    wide = F32 if least_category(tile.type) > category(I32) else I32
    result = accumulate(tile.to(nv.promote_types(tile.dtype, wide.type)))
    return result.to(tile.dtype) if all(row.kind in Kind.FLOAT for row in rows) else result


def _position_of_best(
    tile: Term, is_better: type[nv.ScalarOp], axis: int | None, keepdims: bool
) -> Term:
    if axis is None:
        position = _position_of_best(tile.reshape(-1), is_better, 0, keepdims)
        return position.reshape([1] * len(tile.shape)) if keepdims else position
    may_be_nan = any(row.format for row in _options(tile.type))

    def better(left: Sequence[SSAValue], right: Sequence[SSAValue]) -> list[SSAValue]:
        a, i, b, j = map(Term, (*left, *right))
        wins, ties = apply(is_better, b, a), a == b
        if may_be_nan:
            a_is_nan, b_is_nan = apply(nv.IsNanOp, a), apply(nv.IsNanOp, b)
            wins, ties = wins | (b_is_nan & ~a_is_nan), ties | (a_is_nan & b_is_nan)
        wins = wins | (ties & (j < i))
        return [where(wins, b, a).value, where(wins, j, i).value]

    shape = shape_of(tile.value)
    # An i32 takes one shuffle, where an index may take two.
    positions = checked(nv.IotaOp(shape, tile_shapes.axis_in(shape, axis), I32.type))
    tiles = tile.to(_working_type(is_better, [tile])).value, positions.value
    return Term(tile_shapes.reduced(tiles, axis, better, keepdims)[1]).to(INDEX.type)


def checked(op: Operation) -> Term:
    placed(op)
    return Term(op)


def _plain(operand: Any) -> Operand:
    """NumPy's scalars count as Python's numbers."""
    is_numpys = not isinstance(operand, Term) and getattr(operand, "shape", None) == ()
    return operand.item() if is_numpys else operand


def require_type(type: object) -> None:
    if not isinstance(type, Attribute):
        raise TypeError(f"expected a type of the IR, not {type!r}; runtime.ir_type gives one")


def as_term(operand: Operand) -> Term:
    if isinstance(operand, Term):
        return operand
    if isinstance(operand, SSAValue | Operation):
        return Term(operand)
    return as_type(operand, common_type((operand,)))


def as_type(operand: Operand, type: Attribute) -> Term:
    """Casts an operand, and broadcasts it to a vector or a tile."""
    if isinstance(operand := _plain(operand), Number):
        if _is_generic(type):
            return constant(operand, type)
        # As a cast would, but an integer out of an integer type's range is an error.
        is_cast = isinstance(operand, float) or _element_dtype(type).format is not None
        return constant(
            nv.Constant.of(operand).cast(scalar_type(type)) if is_cast else operand, type
        )
    term, lanes = as_term(operand), lane_count(type)
    if is_tile(type):
        return Term(tile_shapes.broadcast(term.to(type.element).value, type.shape))
    if is_tile(term.type):
        raise TypeError(
            f"expected {type}, not {term.type}; reduce it, or use `where`, `gather` or `scatter`"
        )
    if lanes is None or lane_count(term.type) is not None:
        return term.to(type)
    return checked(nv.SplatOp(term.to(scalar_type(type)).value, lanes))


def _is_generic(type: Attribute) -> bool:
    return isinstance(scalar_type(type), nv.GenericType)


def _element_dtype(type: Attribute) -> DType:
    return lane_dtype(without_tile(type))


def _options(type: Attribute) -> list[DType]:
    """The dtypes that its elements may have."""
    lane = scalar_type(type)
    return [lane_dtype(t) for t in (lane.options if isinstance(lane, nv.GenericType) else [lane])]


def least_category(type: Attribute) -> int:
    return min(map(category, _options(type)))


def tile_shape_of(operands: Iterable["Operand | None"]) -> tuple[int, ...]:
    """That to which the tiles among them broadcast; () if there are none."""
    types = (as_term(o).type for o in operands if isinstance(o, Term | SSAValue | Operation))
    return tile_shapes.broadcast_shapes(type.shape for type in types if is_tile(type))


def _tiled(type: Attribute, shape: Sequence[int]) -> Attribute:
    if shape and dtype_of(type) is None:
        raise TypeError(f"a tile holds scalars, so it cannot be combined with {type}")
    return nv.TileType(shape, type) if shape else type


def as_indices(at: Indices) -> list[SSAValue]:
    values: list[SSAValue] = []
    for index in map(_plain, at if isinstance(at, tuple) else (at,)):
        dtype = None if isinstance(index, Number) else dtype_of(as_term(index).type)
        if not isinstance(index, int) and (dtype is None or category(dtype) != category(INDEX)):
            advice = "; `gather` and `scatter` take tiles" if tile_shape_of([index]) else ""
            raise TypeError(f"an index must be an integer, not {index!r}{advice}")
        values.append(as_type(index, INDEX.type).value)
    return values


def common_type(operands: Sequence[Operand]) -> Attribute:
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
    type = reduce(nv.promote_types, map(without_tile, types), I1.type)
    if category(weak) > least_category(type):
        type = nv.promote_types(type, (C64 if lane_dtype(type) is F64 else weak).type)
    return _tiled(type, tile_shape_of(operands)) if any(map(is_tile, types)) else type


def _working_type(op: type[nv.ScalarOp], operands: Sequence[Operand]) -> Attribute:
    type = common_type(operands)
    dtype = dtype_of(scalar_type(type))
    if dtype is not None and op.spelling(dtype) is None and not _is_generic(type):
        # A type without this op computes in the first of these that has it.
        wider = (I8, F32) if dtype.kind in Kind.BOOL | Kind.SMALL else (F32,)
        working = next((w for w in wider if op.spelling(w) and not dtype.part), dtype)
        type = with_elements(type, working.type)
    return type


def apply(op: type[nv.ScalarOp], *operands: Operand) -> Term:
    """Any scalar op, on operands promoted to one type that it takes: `apply(nv.ExpOp, x)`."""
    if not issubclass(cast(type, op), nv.ScalarOp):
        raise TypeError(f"apply takes a scalar op, not {op.__name__}; construct that one directly")
    operands = tuple(map(_plain, operands))
    wanted = working = _working_type(op, operands)
    dtype = dtype_of(scalar_type(wanted))
    if (
        dtype
        and dtype.kind is Kind.HALF
        and op.result_type(wanted) == wanted
        and not _is_generic(wanted)
    ):
        # As in PyTorch, a number that the type cannot hold is not rounded to it first.
        numbers = (nv.Constant.of(n, F64.type) for n in operands if isinstance(n, Number))
        if any(number.cast(dtype.type).value != number.value for number in numbers):
            working = with_elements(wanted, F32.type)
    result = checked(op(*(as_type(operand, working).value for operand in operands)))
    return result if working is wanted else result.to(wanted)


def maximum(a: Operand, b: Operand) -> Term:
    return apply(nv.MaxOp, a, b)


def minimum(a: Operand, b: Operand) -> Term:
    return apply(nv.MinOp, a, b)


def where(condition: Operand, if_true: Operand, if_false: Operand) -> Term:
    test, type = as_term(condition), common_type((if_true, if_false))
    if is_tile(test.type):
        shape = tile_shape_of((test, if_true, if_false))
        test, type = as_type(test, _tiled(test.dtype, shape)), _tiled(without_tile(type), shape)
    elif not (lane_count(type) or is_tile(type)):
        type = with_elements(test.type, type)
    choices = (as_type(operand, type).value for operand in (if_true, if_false))
    return checked(nv.WhereOp(test.value, *choices))


def constant(value: Plain, type: Attribute | None = None) -> Term:
    return checked(nv.ConstantOp(value, type))


def vector(lanes: Sequence[Operand]) -> Term:
    type = common_type(lanes)
    if all(lane is lanes[0] for lane in lanes) and lanes:
        return as_type(lanes[0], VectorType(type, [len(lanes)]))
    values = [as_type(lane, type).value for lane in lanes]
    return checked(nv.ConstructOp(values, VectorType(type, [len(lanes)])))


def thread_id(axis: nv.ParallelType | str) -> Term:
    return checked(nv.IdOp(axis))


def extent(axis: nv.ParallelType | str) -> Term:
    return checked(nv.ExtentOp(axis))
