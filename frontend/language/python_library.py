"""Python's built-in functions, `math` and `operator`, on run-time values."""

# It handles any object at all.
# pyright: reportUnknownArgumentType=false, reportUnknownVariableType=false
# pyright: reportUnknownMemberType=false, reportUnknownLambdaType=false

import builtins
import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import Any, cast

import numpy as np

from ... import dialect as nv
from ...dialect.builder import Term, apply, where
from ...dialect.numerics.dtypes import INDEX
from ...runtime.launch.array_dtypes import numpy_dtype
from . import ranges, scalars
from .arrays import Array
from .branches import branch
from .expressions import OPERATORS, attribute, calculate, short_circuit, subscript, truth
from .joins import Slot, flattened, join, rebuilt
from .objects import COMPARING, CONVERTING, holds_run_time, inspected, plain, special, used_up
from .ranges import Range
from .text import print_
from .trace import current
from .values import (
    CLASSES,
    FLOAT,
    INT,
    Weak,
    as_python,
    as_value,
    category_of,
    is_tile,
    is_weak,
    kind_of,
    negated,
)

_ABSENT: Any = object()


def _scalar(value: Any, user: str) -> Any:
    if is_tile(value):
        raise TypeError(f"{user} takes scalars, not a tile; use nv's function, or a tile's method")
    return as_value(value)


def _extreme(name: str, *values: Any, key: Any = None, default: Any = _ABSENT) -> Any:
    """The first of the largest or smallest. A NaN wins only where it comes first, as in Python."""
    if len(values) == 1:
        if is_tile(values[0]):
            raise TypeError(f"{name} takes scalars; for a tile, use its .{name}()")
        values = tuple(plain(values[0]))
    if not values and default is not _ABSENT:
        return default
    if not values:
        raise ValueError(f"{name} needs at least one value")
    if key is None:
        return reduce(partial(_better, name), values)
    trace = current()

    def better(a: tuple[Any, Any], b: tuple[Any, Any]) -> tuple[Any, Any]:
        wins = calculate(trace, "gt" if name == "max" else "lt", b[0], a[0])
        return branch(truth(trace, wins), lambda: b, lambda: a)

    return reduce(better, ((trace.call(key, value), value) for value in values))[1]


def _better(name: str, a: Any, b: Any) -> Any:
    trace, is_max = current(), name == "max"
    if not holds_run_time((a, b)):
        return getattr(builtins, name)(inspected((a, b), COMPARING))
    if is_tile(a) or is_tile(b):
        raise TypeError(f"{name} takes scalars; for tiles, use nv.{name}imum")
    a, b, op = as_value(a), as_value(b), nv.MaxOp if is_max else nv.MinOp
    highest, typed = max(category_of(a), category_of(b)), [v for v in (a, b) if not is_weak(v)]
    if len(typed) == 2:
        type = nv.promote_types(typed[0].type, typed[1].type)
        form = Slot(type, False)
    elif highest == INT and any(isinstance(value, Weak) for value in (a, b)):
        # It may not fit the other's type.
        form = Slot(INDEX.type, True)
    else:
        form = cast(Slot, join([a, b], is_carried=True))
    first, second = (Term(flattened(form, value)[0]) for value in (a, b))
    is_reduced = [getattr(value, "value", None) in trace.accumulators for value in (a, b)]
    if highest <= INT:
        result = apply(op, first, second).to(form.type)
    elif is_reduced[1]:
        raise TypeError(
            f"a NaN makes this {name} depend on the order of a parallel loop; pass the running "
            f"value first, or use nv.{name}imum"
        )
    elif is_reduced[0]:
        worst = -math.inf if is_max else math.inf
        result = apply(op, first, where(apply(nv.IsNanOp, second), worst, second))
    else:
        # A weak number is compared in the other's float type, though it may be kept wider.
        one, other = (a, b) if typed and category_of(typed[0]) == FLOAT else (first, second)
        result = where(calculate(trace, "gt" if is_max else "lt", other, one), second, first)
    if any(is_reduced):
        trace.accumulators.add(result.value)
    return rebuilt(form, iter([result.to(form.type).value]))


def _reducing(ends_on: bool, values: Any) -> Any:
    if is_tile(values):
        raise TypeError(f"for a tile, use its .{'any' if ends_on else 'all'}()")
    result = short_circuit(current(), items := iter(plain(values)), ends_on)
    if isinstance(result, Term):
        current().freeze(items)
    return result


def _fold(name: str, empty: int, values: Any, /, start: Any = _ABSENT) -> Any:
    if is_tile(values):
        raise TypeError(f"for a tile, use its .{'sum' if name == 'add' else 'prod'}()")
    step = partial(calculate, current(), name)
    return reduce(step, plain(values), empty if start is _ABSENT else start)


def _len(value: Any) -> Any:
    if isinstance(value, Array | Term):
        if not (value.ndim if isinstance(value, Array) else value.shape):
            raise TypeError(f"{kind_of(value)} with no dimension has no length")
        return value.shape[0]
    if method := special(value, "__len__"):
        return current().call(method, value)
    return value.count() if isinstance(value, Range) else len(plain(value))


def _is_loop(value: object) -> bool:
    return isinstance(value, Range) or (isinstance(value, Array) and isinstance(_len(value), Term))


def _enumerate(iterable: Any, start: Any = 0) -> Any:
    if _is_loop(iterable):
        own = cast(Range, Range.of(used_up(iterable))).numbered()
        return current().made(replace(own, element=lambda n: (start + n, own.element(n))))
    return current().made((start + n, item) for n, item in enumerate(plain(iterable)))


def _zip(*iterables: Any, strict: bool = False) -> Any:
    if not any(map(_is_loop, iterables)):
        return current().made(zip(*map(plain, iterables), strict=strict))
    found = [Range.of(used_up(each)) for each in iterables]
    parts = [each.numbered() for each in found if each and not (each.binding or each.stages)]
    if len(parts) < len(found) or strict:
        raise TypeError("at run time, zip takes only arrays and unbound ranges, and no `strict`")
    count = _extreme("min", [part.stop for part in parts])
    return current().made(Range(0, count, 1, element=lambda n: tuple(p.element(n) for p in parts)))


def _reversed(iterable: Any) -> Any:
    if isinstance(iterable, range):
        return current().made(iterable[::-1])
    if isinstance(iterable, Range | Array):
        return current().made(cast(Range, Range.of(iterable)).reversed())
    return current().made(reversed(plain(iterable)))


def _class_of(value: Any) -> type:
    return CLASSES[category_of(value)] if isinstance(value, Weak) else value.__class__


def _isinstance(value: Any, classes: Any) -> bool:
    """A run-time value is also what it would be if Python ran the kernel on NumPy's arrays."""
    own = [_class_of(value)]
    if isinstance(value, Array) or is_tile(value):
        own.append(np.ndarray)
    elif isinstance(value, Term) and not is_weak(value):
        own.append(numpy_dtype(value.type, 64).type)
    elif isinstance(value, Range) and not current().owns(value):
        own.append(range)
    return any(issubclass(cls, classes) for cls in own)


def _getattr(holder: Any, name: str, *default: Any) -> Any:
    is_there = not default or _hasattr(holder, name)
    return attribute(current(), holder, name) if is_there else default[0]


def _hasattr(holder: Any, name: str) -> bool:
    if isinstance(holder, Weak):
        return hasattr(_class_of(holder), name)
    if isinstance(holder, Term | Array) or current().owns(holder):
        return hasattr(holder, name)
    return current().guards.attribute(holder, name, _ABSENT) is not _ABSENT


def _calculating(name: str) -> Callable[..., Any]:
    return lambda *operands: calculate(current(), name, *operands)


def _print(*values: Any, **options: Any) -> None:
    if "file" in options:
        raise TypeError("a kernel prints only to the standard output")
    for value in values:
        if not holds_run_time(value):
            inspected(plain(value), CONVERTING)
    print_(*values, **options)


ALWAYS: dict[object, Callable[..., Any]] = {
    min: partial(_extreme, "min"),
    max: partial(_extreme, "max"),
    any: partial(_reducing, True),
    all: partial(_reducing, False),
    sum: partial(_fold, "add", 0),
    math.prod: partial(_fold, "mul", 1),
    len: _len,
    range: ranges.range,
    enumerate: _enumerate,
    zip: _zip,
    reversed: _reversed,
    print: _print,
    type: _class_of,
    isinstance: _isinstance,
    callable: callable,
    getattr: _getattr,
    hasattr: _hasattr,
    bool: lambda value=False: truth(current(), value),
    operator.not_: lambda value: negated(truth(current(), value)),
    operator.getitem: lambda holder, index: subscript(current(), holder, index),
    **{getattr(operator, f"__{name}__"): _calculating(name) for name in OPERATORS.values()},
}
"""What stands for each of these functions, whatever its arguments."""


# Python's functions give Python's numbers, so `math` computes in f64.


def _rounding(op: type[nv.ScalarOp], value: Any) -> Weak:
    value = _scalar(value, "Python's function")
    return as_python(apply(op, value) if category_of(value) >= FLOAT else value, INT)


def _round(value: Any, digits: Any = None) -> Any:
    if digits is not None:
        raise TypeError("round takes no digits in a kernel; scale the value")
    return _rounding(nv.RoundOp, value)


def _in_f64(op: type[nv.ScalarOp], *values: Any) -> Weak:
    return Weak(
        apply(op, *(Term(as_python(_scalar(v, "math"), FLOAT).value) for v in values)).value
    )


def _predicate(op: type[nv.ScalarOp], value: Any) -> Weak:
    value = _scalar(value, "math")
    return Weak(apply(op, value).value) if category_of(value) >= FLOAT else _in_f64(op, value)


def _log(value: Any, base: Any = None) -> Any:
    return _in_f64(nv.LogOp, value) / (1 if base is None else _in_f64(nv.LogOp, base))


def _copysign(magnitude: Any, sign: Any) -> Weak:
    size = Term(_in_f64(nv.AbsOp, magnitude).value)
    return Weak(where(_in_f64(nv.SignbitOp, sign), -size, size).value)


def _hypot(*values: Any) -> Any:
    """Scaled, so that no square overflows."""
    sizes = [Term(_in_f64(nv.AbsOp, value).value) for value in values]
    scale = reduce(partial(apply, nv.FmaxOp), sizes)
    unit = where((scale == 0) | apply(nv.IsNanOp, scale), 1, scale)
    length = unit * apply(nv.SqrtOp, reduce(operator.add, ((size / unit) ** 2 for size in sizes)))
    return Weak(where(apply(nv.IsInfOp, scale), scale, length).value)


def _integers(values: Any) -> Iterator[Weak]:
    for value in values:
        if category_of(value := _scalar(value, "math")) > INT:
            raise TypeError(f"expected an integer, not {kind_of(value)}")
        yield as_python(value, INT)


def _ops(names: str) -> dict[object, type[nv.ScalarOp]]:
    ops = {op.name: op for op in nv.NV.operations}
    return {getattr(math, name): cast(Any, ops[f"nv.{name}"]) for name in names.split()}


_REAL = """acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp2 expm1 fmod lgamma
log10 log1p log2 nextafter pow sin sinh sqrt tan tanh"""

AT_RUN_TIME: dict[object, Callable[..., Any]] = {
    abs: lambda value: abs(value),
    pow: lambda base, power: calculate(current(), "pow", base, power),
    divmod: lambda a, b: tuple(calculate(current(), name, a, b) for name in ("floordiv", "mod")),
    int: lambda value: as_python(_scalar(value, "int"), INT),
    float: lambda value: as_python(_scalar(value, "float"), FLOAT),
    round: _round,
    operator.index: lambda value: next(_integers([value])),
    math.log: _log,
    math.fabs: partial(_in_f64, nv.AbsOp),
    math.copysign: _copysign,
    math.hypot: _hypot,
    math.degrees: lambda value: as_python(_scalar(value, "math"), FLOAT) * (180 / math.pi),
    math.radians: lambda value: as_python(_scalar(value, "math"), FLOAT) * (math.pi / 180),
    math.gcd: lambda *values: reduce(scalars.gcd, _integers((0, *values))),
    **{function: partial(_in_f64, op) for function, op in _ops(_REAL).items()},
    **{function: partial(_rounding, op) for function, op in _ops("ceil floor trunc").items()},
    **{function: partial(_predicate, op) for function, op in _ops("isfinite isinf isnan").items()},
}
"""What stands for each where an argument is a run-time value."""

_NUMPY_NAMES = {"absolute": "abs", "power": "pow", "rint": "round", "clip": "clamp"}


def numpy_function(function: Any) -> Callable[..., Any] | None:
    """Ours of the same name, as for `np.exp`."""
    name = getattr(function, "__name__", "")
    if vars(np).get(name) is not function or name == "round":
        return None
    return getattr(scalars, _NUMPY_NAMES.get(name, name.replace("arc", "a")), None)
