"""The dependence test: in which iterations two accesses to one buffer can touch one element.

Take a write of x[32 * t + i] and a read of x[32 * u + j], where i and j count from 0 to 31. Each
subscript is an invariant part, here 0, and a *term* for each loop: what one iteration adds. The
terms of t and u are both 32, and the others can add at most 31. So the subscripts are equal only
if t and u are in the same iteration. With that pair taken out, the same test pairs i with j.

If the invariant parts differ by a constant, or an access is a vector or a tile, the largest term
must exceed that too: a tile of 32 at x[32 * t] pairs with x[32 * u + j] as the write above does. If
no terms are left and the two ranges are disjoint, the two never touch one element.

A thread's id is not invariant, since the two accesses may be made by different threads. In
x[32 * t + id], with ids from 0 to 31, the distance is anywhere from -31 to 31, and t still pairs.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple, TypeAlias

from xdsl.ir import Operation, SSAValue

from .. import dialect as nv
from ..dialect.ops.memory.access import AccessOp
from ..dialect.ops.memory.buffers import TransferOp
from ..dialect.ops.tiles.shapes import RearrangeOp
from ..dialect.types.elements import is_tile
from ..dialect.types.layout import is_memref
from .aliasing import Root, overlaps_itself
from .effects import convergence
from .indices.index_analysis import IndexAnalysis
from .indices.intervals import Interval, product_of
from .indices.polynomials import Polynomial, lifted
from .indices.ranges import Ranges

LoopPairs: TypeAlias = list[tuple[nv.ForOp, nv.ForOp]]
_MOST_TERMS, _DEEPEST_INDEX_TILE = 5, 8


class Subscripts(NamedTuple):
    indices: tuple[Polynomial | None, ...] = ()
    """As far as they are known."""
    extents: tuple[int, ...] = ()
    """How many elements it may cover from them in the last dimensions; in the others, one."""

    def extent(self, dimension: int) -> int:
        from_end = len(self.indices) - dimension
        return self.extents[-from_end] if 0 < from_end <= len(self.extents) else 1


class Divergence(NamedTuple):
    """The values in which the threads that make two accesses may differ, and how far."""

    applies_to: Callable[[SSAValue], bool]
    ranges: Ranges


class _Term(NamedTuple):
    stride: Polynomial
    loop: nv.ForOp


class _Subscript(NamedTuple):
    invariant: Polynomial
    terms: Sequence[_Term]


class DependenceTest:
    def __init__(self, indices: IndexAnalysis) -> None:
        self._indices = indices
        self._split: dict[tuple[Polynomial, int], _Subscript | None] = {}

    def subscripts_of(self, op: Operation, root: Root) -> Subscripts:
        """None are known where a warp accesses for its lanes, or the buffer overlaps itself."""
        if root is not None and is_memref(root.type) and overlaps_itself(root.type):
            return Subscripts()
        if isinstance(op, nv.TileAccessOp):
            if op.IS_WINDOW:
                return Subscripts(tuple(map(self._indices.of, op.indices)), op.tile_type.shape)
            ranges = [self._range_of(index) or (None, 1) for index in op.indices]
            return Subscripts(tuple(first for first, _ in ranges), tuple(n for _, n in ranges))
        if not isinstance(op, AccessOp) or convergence(op):
            return Subscripts()
        lanes = op.lanes if isinstance(op, TransferOp) else None
        return Subscripts(tuple(map(self._indices.of, op.subscripts)), (lanes,) if lanes else ())

    def _range_of(self, index: SSAValue, depth: int = 0) -> tuple[Polynomial, int] | None:
        """The first of some consecutive indices that hold all of a tile's, and their number."""
        op = index.owner
        if not is_tile(index.type):
            return self._indices.of(index), 1
        if isinstance(op, nv.ConstantOp):
            return lifted(op.element_constant.value), 1
        if isinstance(op, nv.IotaOp):
            return lifted(0), index.type.shape[op.axis]
        if depth == _DEEPEST_INDEX_TILE:
            return None
        if isinstance(op, nv.SplatOp | RearrangeOp):
            return self._range_of(op.input, depth + 1)
        if not isinstance(op, nv.AddOp | nv.SubOp):
            return None
        a, b = (self._range_of(operand, depth + 1) for operand in op.operands)
        if a is None or b is None:
            return None
        first = a[0] + b[0] if isinstance(op, nv.AddOp) else a[0] - (b[0] + b[1] - 1)
        return first, a[1] + b[1] - 1

    def same_iterations(
        self, a: Subscripts, b: Subscripts, depth: int, divergence: Divergence | None = None
    ) -> LoopPairs | None:
        """The loops that are in the same iteration if the two touch one element; None if never.

        Values that are defined at this depth of nesting, or further out, are the same for both.
        """
        pairs: LoopPairs = []
        for n, indices in enumerate(zip(a.indices, b.indices, strict=False)):
            one, other = (index and self._subscript(index, depth) for index in indices)
            if one is None or other is None:
                continue
            if (distance := self._distance(one, other, divergence)) is None:
                continue
            # They overlap only if `a`'s terms exceed `b`'s by something in this interval.
            overlap = Interval(1 - a.extent(n) - distance.high, b.extent(n) - 1 - distance.low)
            left, right = one.terms, other.terms
            while top := self._largest_terms(left, right, overlap):
                pairs.append((top[0].loop, top[1].loop))
                left, right = [t for t in left if t != top[0]], [t for t in right if t != top[1]]
            if not left and not right and not overlap.has(0):
                return None
        return pairs

    def _distance(
        self, one: _Subscript, other: _Subscript, divergence: Divergence | None
    ) -> Interval | None:
        """Between the parts that no loop changes."""
        values, low, high = self._indices.atoms, 0, 0
        uniform = one.invariant - other.invariant
        if divergence:
            strides = (term.stride for term in (*one.terms, *other.terms))
            if any(divergence.applies_to(values[n]) for stride in strides for n in stride.atoms):
                return None
            for atoms, factor in (*one.invariant.terms, *(other.invariant * -1).terms):
                if any(divergence.applies_to(values[n]) for n in atoms):
                    ranges = (divergence.ranges.of(values[n]) for n in atoms)
                    part = product_of([Interval(factor, factor), *ranges])
                    low, high = low + part.low, high + part.high
                    uniform -= Polynomial(((atoms, factor),))
        fixed = uniform.constant
        return None if fixed is None else Interval(fixed + low, fixed + high)

    def _largest_terms(
        self, left: Sequence[_Term], right: Sequence[_Term], overlap: Interval
    ) -> tuple[_Term, _Term] | None:
        for one, other in product(left, right):
            sides = (one, left, max(-overlap.low, 0)), (other, right, max(overlap.high, 0))
            if one.stride == other.stride and all(
                self._passes_stride_test(*side) for side in sides
            ):
                return one, other
        return None

    def _passes_stride_test(self, term: _Term, terms: Sequence[_Term], slack: int) -> bool:
        """Whether one iteration of its loop moves the index further than all other loops can."""
        indices = self._indices
        others = [each for each in terms if each != term]
        if not others and not slack and term.stride == indices.of(term.loop.step):
            return True
        if any(indices.sign(t.stride) <= 0 and t.stride != indices.of(t.loop.step) for t in others):
            return False
        for counts in product(*(indices.trip_count_bounds(each.loop) for each in others)):
            room = term.stride * (indices.sign(term.stride) or 1) - slack
            for other, count in zip(others, counts, strict=True):
                room -= other.stride * (count - 1)
            if indices.sign(room - 1) > 0:
                return True
        return False

    def _subscript(self, index: Polynomial, depth: int) -> _Subscript | None:
        if (index, depth) not in self._split:
            self._split[index, depth] = self._taken_apart(index, depth)
        return self._split[index, depth]

    def _taken_apart(self, rest: Polynomial, depth: int) -> _Subscript | None:
        indices, terms = self._indices, list[_Term]()
        while (loop := indices.innermost_loop(rest)) and indices.depth_of(loop.counter) > depth:
            parts = rest.split(indices.counter_atom(loop))
            if parts is None or len(terms) == _MOST_TERMS:
                return None
            terms.append(_Term(parts[0] * indices.of(loop.step), loop))
            rest = parts[0] * indices.of(loop.lower) + parts[1]
        atoms = (atom for part in (rest, *(t.stride for t in terms)) for atom in part.atoms)
        is_invariant = all(indices.depth_of(indices.atoms[atom]) <= depth for atom in atoms)
        return _Subscript(rest, terms) if is_invariant else None
