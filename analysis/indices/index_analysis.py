"""The index analysis: an `index` as a polynomial, and the bounds and divisors that follow.

Values that are no sums or products, such as loop counters and sizes, are the polynomials' atoms:

    %start = nv.mul %tile, %c32 : index
    nv.for %i = %start to %end step %c4 {    // a multiple of 4
      %next = nv.add %i, %c1 : index         // i + 1; at least 32 * tile + 1 over the loop
"""

from collections.abc import Iterator
from functools import reduce
from math import gcd, prod
from typing import NamedTuple

from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from ... import dialect as nv
from ...dialect.numerics.dtypes import INDEX
from ...dialect.ops.constant import constant_integer
from .polynomials import Polynomial, lifted
from .ranges import Ranges

_MOST_CHOICES, _MOST_CONJUNCTS, _DEEPEST = 8, 16, 12
_ARITHMETIC = (nv.AddOp, nv.SubOp, nv.MulOp, nv.NegOp, nv.LShiftOp)
# Whether the left side is the larger, and by how much at least.
_COMPARISONS: dict[type, tuple[bool, int]] = {
    nv.LtOp: (False, 1),
    nv.LeOp: (False, 0),
    nv.GtOp: (True, 1),
    nv.GeOp: (True, 0),
}


class Inequality(NamedTuple):
    """large - small >= least. That difference may overflow, though neither side does."""

    large: Polynomial
    small: Polynomial
    least: int

    @property
    def margin(self) -> Polynomial:
        """It holds just where this is not negative."""
        return self.large - self.small - self.least


class Conjunct(NamedTuple):
    """One of the conditions that are joined by `and`."""

    value: SSAValue
    inequality: Inequality | None
    """If it compares indices."""

    @property
    def margin(self) -> Polynomial | None:
        return self.inequality and self.inequality.margin


class IndexAnalysis:
    """It caches what it finds, so a pass that changes a value's operands needs a new one."""

    def __init__(self) -> None:
        self.ranges = Ranges(None)
        self.atoms: list[SSAValue] = []
        """By their numbers."""
        self._found: dict[SSAValue, Polynomial] = {}
        self._depths: dict[Block | None, int] = {None: -1}

    # IndexAnalysis

    def of(self, value: SSAValue) -> Polynomial:
        # Without recursion, since a chain of sums can be of any length.
        stack = [] if value in self._found else [value]
        while stack:
            top = stack[-1]
            operands = top.owner.operands if isinstance(top.owner, _ARITHMETIC) else ()
            if top in self._found:
                stack.pop()
            elif missing := [operand for operand in operands if operand not in self._found]:
                stack += missing
            else:
                self._found[top] = self._computed(top) or self._new_atom(top)
        return self._found[value]

    def _new_atom(self, value: SSAValue) -> Polynomial:
        self.atoms.append(value)
        return Polynomial((((len(self.atoms) - 1,), 1),))

    def _computed(self, value: SSAValue) -> Polynomial | None:
        op = value.owner
        if (number := constant_integer(value)) is not None:
            return lifted(number)
        if not isinstance(op, _ARITHMETIC):
            return None
        a, b = self._found[op.operands[0]], self._found[op.operands[-1]]
        if isinstance(op, nv.LShiftOp):
            result = a * (1 << (b.constant or 0)) if b.constant in range(31) else None
        elif isinstance(op, nv.NegOp):
            result = a * -1
        else:
            result = (
                a * b if isinstance(op, nv.MulOp) else a + b if isinstance(op, nv.AddOp) else a - b
            )
        return result if result and result.is_small else None

    def conjuncts(self, condition: SSAValue, within: Operation | None = None) -> list[Conjunct]:
        """What is defined outside `within` is not taken apart."""
        found: list[Conjunct] = []
        parts = [condition]
        for part in parts:
            op, inequality = part.owner, None
            if within is None or self.is_inside(part, within):
                if isinstance(op, nv.LogicalAndOp | nv.BitwiseAndOp):
                    if len(parts) < _MOST_CONJUNCTS:
                        parts += op.operands
                        continue
                elif type(op) in _COMPARISONS and isinstance(op, nv.BinaryOp):
                    is_left, least = _COMPARISONS[type(op)]
                    if op.lhs.type == INDEX.type:
                        large, small = (op.lhs, op.rhs) if is_left else (op.rhs, op.lhs)
                        inequality = Inequality(self.of(large), self.of(small), least)
            found.append(Conjunct(part, inequality))
        return found

    # Where atoms are defined

    def depth(self, block: Block | None) -> int:
        """How many blocks are around it."""
        if block not in self._depths:
            assert block is not None
            self._depths[block] = self.depth(block.parent_block()) + 1
        return self._depths[block]

    def depth_of(self, value: SSAValue) -> int:
        owner = value.owner
        return self.depth(owner if isinstance(owner, Block) else owner.parent)

    def is_inside(self, value: SSAValue, op: Operation) -> bool:
        """For a value that is visible somewhere in the op's regions."""
        return self.depth_of(value) > self.depth(op.parent)

    def is_invariant(self, polynomial: Polynomial, op: Operation) -> bool:
        """Whether one that is used in the op's regions depends on nothing that they define."""
        return not any(self.is_inside(self.atoms[atom], op) for atom in polynomial.atoms)

    def counter_atom(self, loop: nv.ForOp) -> int:
        return self.of(loop.counter).atoms[0]

    def loop_of(self, atom: int) -> nv.ForOp | None:
        """The loop whose counter it is."""
        value = self.atoms[atom]
        loop = value.block.parent_op() if isinstance(value, BlockArgument) else None
        return loop if isinstance(loop, nv.ForOp) and loop.counter is value else None

    def innermost_loop(self, polynomial: Polynomial) -> nv.ForOp | None:
        """Of those whose counters it has."""
        loops = filter(None, map(self.loop_of, polynomial.atoms))
        return max(loops, key=lambda loop: self.depth(loop.parent), default=None)

    # Bounds

    def sign(self, polynomial: Polynomial) -> int:
        """1 if it is never negative, -1 if never positive, and 0 if neither is proved."""
        signs = {1 if factor > 0 else -1 for _, factor in polynomial.terms} or {1}
        is_known = len(signs) == 1 and all(
            self.ranges.of(self.atoms[atom]).low >= 0 for atom in polynomial.atoms
        )
        return signs.pop() if is_known else 0

    def is_at_most(self, a: Polynomial, b: Polynomial) -> bool:
        """Whether a <= b is proved."""
        return any(self.sign(excess * -1) > 0 for excess in self.upper_bounds(a - b))

    def upper_bounds(self, polynomial: Polynomial) -> Iterator[Polynomial]:
        """Some polynomials that it never exceeds: itself, and with each side of a min or a max."""
        pending = [polynomial]
        for current in pending:
            yield current
            for atom in current.atoms:
                op = self.atoms[atom].owner
                parts = isinstance(op, nv.MinOp | nv.MaxOp) and current.split(atom)
                is_favourable = parts and self.sign(parts[0]) == (
                    1 if isinstance(op, nv.MinOp) else -1
                )
                if parts and is_favourable and isinstance(op, Operation):
                    if len(pending) < _MOST_CHOICES:
                        pending += [parts[0] * self.of(side) + parts[1] for side in op.operands]
                    break

    def extreme(self, polynomial: Polynomial, loop: nv.ForOp, largest: bool) -> Polynomial | None:
        """A bound on it over the values of the loop's counter."""
        parts = polynomial.split(self.counter_atom(loop))
        if parts is None or not (sign := self.sign(parts[0])):
            return None
        end = self.last_counter(loop) if (sign > 0) == largest else self.of(loop.lower)
        bound = parts[0] * end + parts[1]
        return bound if bound.is_small else None

    def extreme_over_nest(
        self, polynomial: Polynomial, nest: Operation, largest: bool
    ) -> Polynomial | None:
        """A bound on it over all loops in the op, in values that are defined outside."""
        bound: Polynomial | None = polynomial
        while bound and (loop := self.innermost_loop(bound)) and self.is_inside(loop.counter, nest):
            bound = self.extreme(bound, loop, largest)
        return bound if bound and self.is_invariant(bound, nest) else None

    # Loops

    def span(self, loop: nv.ForOp) -> Polynomial:
        return self.of(loop.upper) - self.of(loop.lower)

    def trip_count(self, loop: nv.ForOp) -> int | None:
        return _trip_count(self.span(loop).constant, self.of(loop.step).constant)

    def trip_count_bounds(self, loop: nv.ForOp) -> Iterator[Polynomial]:
        step = self.of(loop.step).constant
        for span in self.upper_bounds(self.span(loop)):
            if (count := _trip_count(span.constant, step)) is not None:
                yield lifted(count)
            elif step == 1:
                yield span

    def last_counter(self, loop: nv.ForOp) -> Polynomial:
        """What the counter never exceeds."""
        if count := self.trip_count(loop):
            return self.of(loop.lower) + self.of(loop.step) * (count - 1)
        return self.of(loop.upper) - 1

    # Divisibility

    def divisor(self, value: SSAValue, depth: int = 0) -> int:
        """A number that the index is always a multiple of; 0 if it is always 0."""
        if depth == _DEEPEST:
            return 1
        terms = self.of(value).terms
        parts = (factor * prod(self._of_atom(n, depth) for n in atoms) for atoms, factor in terms)
        return reduce(gcd, parts, 0)

    def _of_atom(self, atom: int, depth: int) -> int:
        op, loop = self.atoms[atom].owner, self.loop_of(atom)
        if isinstance(op, nv.DivOp | nv.RShiftOp) and (by := constant_integer(op.rhs) or 0) > 0:
            by = by if isinstance(op, nv.DivOp) else 1 << min(by, 64)
            quotient, rest = divmod(self.divisor(op.lhs, depth + 1), by)
            return 1 if rest else quotient
        is_choice = isinstance(op, nv.MinOp | nv.MaxOp)
        inputs = (loop.lower, loop.step) if loop else op.operands if is_choice else ()
        return gcd(*(self.divisor(value, depth + 1) for value in inputs)) if inputs else 1


def _trip_count(span: int | None, step: int | None) -> int | None:
    return None if span is None or step is None or step < 1 else max(-(-span // step), 0)
