"""What a `for` statement makes a run-time loop of."""

import builtins
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeAlias

from ... import dialect as nv
from ...dialect.builder import Term, apply, maximum
from ...dialect.builder.terms import placed
from ...dialect.errors import either
from .arrays import Array
from .trace import is_tracing
from .values import applied, as_index, constant_integer, is_tile

Axis: TypeAlias = Literal["BIDx", "BIDy", "BIDz", "TIDx", "TIDy", "TIDz", "DIDx", "Stream"]
_Vectors: TypeAlias = Literal["Vectorize", "MisalignedVectorize"]
Binding: TypeAlias = Axis | _Vectors | Literal["Unroll", "Unswitch", "Group", "Bulk", "Mma"]


def _itself(value: Any) -> Any:
    return value


@dataclass(frozen=True, eq=False)
class Range:
    start: Any
    stop: Any
    step: Any
    binding: nv.ParallelType | None = None
    stages: int | None = None
    element: Callable[[Any], Any] = _itself
    """Gives the loop's variable for each number of the range."""

    @staticmethod
    def of(iterable: object) -> "Range | None":
        if isinstance(iterable, builtins.range):
            return Range(iterable.start, iterable.stop, iterable.step)
        if isinstance(iterable, Array) and iterable.ndim:
            return Range(0, iterable.shape[0], 1, element=iterable.__getitem__)
        return iterable if isinstance(iterable, Range) else None

    @property
    def constant(self) -> builtins.range | None:
        bounds = self.start, self.stop, self.step
        return builtins.range(*bounds) if all(isinstance(n, int) for n in bounds) else None

    def count(self) -> Any:
        if (known := self.constant) is not None:
            return len(known)
        return applied(maximum, self._signed_count(), 0)

    def _signed_count(self) -> Any:
        if isinstance(self.step, int) and abs(self.step) == 1:
            return self.stop - self.start if self.step == 1 else self.start - self.stop
        if isinstance(self.step, Term) and not _is_positive(self.step):
            placed(nv.AssertOp((self.step != 0).value, "the step of a range must not be zero"))
        return applied(partial(apply, nv.CeilDivOp), self.stop - self.start, self.step)

    def numbered(self) -> "Range":
        """The same elements, for the numbers from 0."""
        start, step, element = self.start, self.step, self.element
        if isinstance(start, int) and isinstance(step, int) and (start, step) == (0, 1):
            return self
        count = self._signed_count() if self.constant is None else len(self.constant)
        return Range(0, count, 1, self.binding, self.stages, lambda n: element(start + n * step))

    def ascending(self) -> "Range":
        """With a positive step, as nv.for needs."""
        return self if _is_positive(self.step) else self.numbered()

    def reversed(self) -> "Range":
        plain = self.numbered()
        count, element = plain.stop, plain.element
        return Range(0, count, 1, self.binding, self.stages, lambda n: element(count - 1 - n))

    def __iter__(self) -> Iterator[Any]:
        if self.constant is None or self.binding or self.stages:
            raise TypeError(
                "only a `for` statement can go through a range that is bound or has run-time "
                "bounds; write a loop that updates a variable"
            )
        return map(self.element, self.constant)


def _is_positive(step: Term | int) -> bool:
    if isinstance(step, int):
        return step > 0
    op = step.value.owner
    if isinstance(op, nv.MulOp | nv.AddOp):
        return all(_is_positive(Term(operand)) for operand in op.operands)
    return isinstance(op, nv.ExtentOp) or (
        isinstance(op, nv.ConstantOp) and op.value.data.value > 0
    )


def _bounds(start: Any, stop: Any, step: Any) -> list[Any]:
    bounds = [*map(as_index, (0, start, step) if stop is None else (start, stop, step))]
    if any(map(is_tile, bounds)):
        raise TypeError("a range takes scalars, not tiles; .item() gives a tile's one element")
    if isinstance(bounds[2], int) and not bounds[2]:
        raise ValueError("the step of a range must not be zero")
    return bounds


def range(
    start: Any,
    stop: Any = None,
    step: Any = 1,
    /,
    *,
    bind: Binding | None = None,
    stages: int | None = None,
) -> Iterable[int]:
    """Python's `range`, whose iterations `bind` spreads over an axis of blocks or threads.

    You promise that those are independent. They may reduce into a variable, as in `total += x[i]`.
    `stages` pipelines the copies to shared memory with which a serial loop starts.
    """
    bounds = _bounds(start, stop, step)
    is_plain = bind is None and stages is None
    if not is_tracing() or (is_plain and all(isinstance(bound, int) for bound in bounds)):
        return builtins.range(*bounds)
    if bind is not None and bind not in [*nv.ParallelType, *map(str, nv.ParallelType)]:
        raise ValueError(f"bind must be {either(nv.ParallelType)}, not {bind!r}")
    stages = None if stages is None else constant_integer(stages, "stages")
    return Range(bounds[0], bounds[1], bounds[2], bind and nv.ParallelType(bind), stages)


def static_range(start: int, stop: int | None = None, step: int = 1, /) -> tuple[int, ...]:
    """Constants: a loop over them is unrolled, so its variable can index a list or size a tile."""
    bounds = (constant_integer(n, "a bound of nv.static_range") for n in _bounds(start, stop, step))
    return tuple(builtins.range(*bounds))
