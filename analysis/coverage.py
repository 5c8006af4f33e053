"""Which elements of a buffer a piece of code may read, and which it is sure to overwrite.

Both are boxes: for each dimension, some lower and some upper bounds, all of which hold. Taken out
of a loop or a branch, a read's box may grow, and a write's may shrink or be given up:

    nv.for %i = %c0 to %c32 step %c1 {     // 0 <= index <= 31, and index <= n - 1
      %inside = nv.lt %i, %n : index
      nv.if %inside {                      // i <= index <= i, and index <= n - 1
        nv.store %v, %tile[%i]             // i <= index <= i
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from xdsl.ir import Operation

from .. import dialect as nv
from ..dialect.types.layout import is_memref, sizes_of
from .aliasing import Root
from .indices.index_analysis import IndexAnalysis
from .indices.polynomials import Polynomial, lifted

_MOST_BOXES, _MOST_BOUNDS = 16, 4


class Bounds(NamedTuple):
    lows: tuple[Polynomial, ...] = ()
    highs: tuple[Polynomial, ...] = ()


Box: TypeAlias = tuple[Bounds, ...]


def box_of(indices: Sequence[Polynomial | None], extents: Sequence[int], root: Root) -> Box:
    """All of each dimension that has no index. `extents` are for the last dimensions."""
    sizes = sizes_of(root.type) if root and is_memref(root.type) else ()
    box: list[Bounds] = []
    for n in range(len(sizes)):
        index = indices[n] if n < len(indices) else None
        extra = extents[n - len(sizes)] - 1 if len(sizes) - n <= len(extents) else 0
        box.append(Bounds() if index is None else Bounds((index,), (index + extra,)))
    return tuple(box)


class Coverage:
    def __init__(self, indices: IndexAnalysis) -> None:
        self._indices = indices

    def covers(self, written: Box, read: Box, root: Root) -> bool:
        """A read is taken to stay inside its buffer."""
        at_most = self._indices.is_at_most
        sizes = sizes_of(root.type) if root and is_memref(root.type) else ()
        for outer, inner, size in zip(written, read, sizes, strict=True):
            lows, highs = (
                (*inner.lows, lifted(0)),
                (*inner.highs, *[lifted(size or 0) - 1][: bool(size)]),
            )
            if not all(any(at_most(bound, low) for low in lows) for bound in outer.lows):
                return False
            if not all(any(at_most(high, bound) for high in highs) for bound in outer.highs):
                return False
        return True

    @staticmethod
    def union(boxes: Sequence[Box], more: Iterable[Box]) -> list[Box]:
        """Of writes. Neighbours are joined, and the oldest are forgotten."""
        found = list(boxes)
        for box in more:
            for other in reversed(found[:]):
                if (joined := _joined(other, box)) is not None:
                    found.remove(other)
                    box = joined
            found.append(box)
        return found[-_MOST_BOXES:]

    def read_outside(self, box: Box, op: Operation, is_then_branch: bool) -> Box:
        """For a read in one of the op's regions."""
        if is_then_branch and isinstance(op, nv.IfOp):
            for conjunct in self._indices.conjuncts(op.condition):
                box = (conjunct.margin and self._narrowed(box, conjunct.margin)) or box

        def outside(bounds: Iterable[Polynomial], largest: bool) -> tuple[Polynomial, ...]:
            found = (self._indices.extreme_over_nest(bound, op, largest) for bound in bounds)
            return tuple(filter(None, found))[:_MOST_BOUNDS]

        return tuple(Bounds(outside(b.lows, False), outside(b.highs, True)) for b in box)

    def written_by_branch(
        self, op: nv.IfOp, then: Sequence[Box], otherwise: Sequence[Box], root: Root
    ) -> Iterator[Box]:
        for boxes, others in ((then, otherwise), (otherwise, then)):
            for box in filter(lambda box: self._is_invariant(box, op), boxes):
                visible = (other for other in others if self._is_invariant(other, op))
                if any(self.covers(other, box, root) for other in visible):
                    yield box
                elif boxes is then and (guarded := self._guarded(box, op)) is not None:
                    yield guarded

    def _guarded(self, box: Box, op: nv.IfOp) -> Box | None:
        narrowed: Box | None = box
        for conjunct in self._indices.conjuncts(op.condition):
            narrowed = narrowed and conjunct.margin and self._narrowed(narrowed, conjunct.margin)
        return narrowed or None

    def _narrowed(self, box: Box, margin: Polynomial) -> Box | None:
        """The part of it that is left where the margin is not negative, if a box can say that."""
        for n, (lows, highs) in enumerate(box):
            if lows[:1] == highs[:1] != () and (loop := self._indices.innermost_loop(lows[0])):
                counter, index = self._indices.counter_atom(loop), lows[0]
                if counter in margin.atoms and counter not in (index + margin).atoms:
                    return *box[:n], Bounds(lows, (*highs, index + margin)), *box[n + 1 :]
                if counter in margin.atoms and counter not in (index - margin).atoms:
                    return *box[:n], Bounds((*lows, index - margin), highs), *box[n + 1 :]
        return None

    def written_by_loop(self, loop: nv.ForOp, box: Box) -> Box | None:
        """For what each iteration overwrites."""
        indices = self._indices
        moving = [n for n, bounds in enumerate(box) if not self._is_invariant((bounds,), loop)]
        if not moving:
            return box if indices.trip_count(loop) else None
        n = moving[0]
        (low, *lows), (high, *highs) = (side or (None,) for side in box[n])
        if low is None or high is None or (parts := low.split(indices.counter_atom(loop))) is None:
            return None
        factor, step, width = parts[0].constant, indices.of(loop.step), high - low + 1
        # The iterations' ranges must follow one another, so that no iterations give an empty one.
        if not factor or width != step * abs(factor):
            return None
        last = (
            indices.last_counter(loop)
            if indices.trip_count(loop)
            else indices.of(loop.upper) - step
        )
        start, end = (
            at * factor + parts[1]
            for at in (indices.of(loop.lower), last)[:: 1 if factor > 0 else -1]
        )
        bounds = Bounds((start, *filter(None, lows)), (end + width - 1, *filter(None, highs)))
        swept = *box[:n], bounds, *box[n + 1 :]
        return swept if self._is_invariant(swept, loop) else None

    def _is_invariant(self, box: Box, op: Operation) -> bool:
        bounds = (bound for each in box for side in each for bound in side)
        return all(self._indices.is_invariant(bound, op) for bound in bounds)


def _joined(a: Box, b: Box) -> Box | None:
    """Their union, if they differ in one dimension, where their ranges are constant and touch."""
    differing = [n for n, pair in enumerate(zip(a, b, strict=True)) if pair[0] != pair[1]]
    if len(differing) != 1:
        return None if differing else a
    n = differing[0]
    ends = [side[0].constant if len(side) == 1 else None for side in (*a[n], *b[n])]
    if len(numbers := [end for end in ends if end is not None]) < 4:
        return None
    (low, high), (next_low, next_high) = sorted((numbers[:2], numbers[2:]))
    if low > high or next_low > min(high + 1, next_high):
        return None
    return *a[:n], Bounds((lifted(low),), (lifted(max(high, next_high)),)), *a[n + 1 :]
