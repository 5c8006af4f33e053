"""`index` values as polynomials in the values that are not sums or products."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import TypeAlias

from xdsl.ir import BlockArgument, SSAValue

from ... import dialect as nv
from ...dialect.ops.scalar.values import constant_integer
from ...passes.simt.building import Build, ancestors

_Monomial: TypeAlias = tuple[int, ...]
"""The numbers of its atoms."""
_MOST_TERMS, _HIGHEST_DEGREE, _MOST_CHOICES = 16, 4, 8
_ARITHMETIC = (nv.AddOp, nv.SubOp, nv.MulOp, nv.NegOp, nv.LShiftOp)


@dataclass(frozen=True)
class Polynomial:
    terms: tuple[tuple[_Monomial, int], ...] = ()

    @staticmethod
    def of(terms: Iterable[tuple[_Monomial, int]]) -> "Polynomial":
        sums: dict[_Monomial, int] = defaultdict(int)
        for monomial, factor in terms:
            sums[tuple(sorted(monomial))] += factor
        return Polynomial(tuple(sorted(term for term in sums.items() if term[1])))

    @property
    def constant(self) -> int | None:
        return None if self.atoms else sum(factor for _, factor in self.terms)

    @property
    def atoms(self) -> list[int]:
        return sorted({atom for monomial, _ in self.terms for atom in monomial})

    def __add__(self, other: "Polynomial | int") -> "Polynomial":
        return self.of((*self.terms, *_lifted(other).terms))

    def __sub__(self, other: "Polynomial | int") -> "Polynomial":
        return self + _lifted(other) * -1

    def __mul__(self, other: "Polynomial | int") -> "Polynomial":
        return self.of((m + n, a * b) for m, a in self.terms for n, b in _lifted(other).terms)

    def split(self, atom: int) -> "tuple[Polynomial, Polynomial] | None":
        """(a, b) such that it is a * atom + b; None if it is not linear in the atom."""
        if any(monomial.count(atom) > 1 for monomial, _ in self.terms):
            return None
        having = ((tuple(n for n in m if n != atom), f) for m, f in self.terms if atom in m)
        return self.of(having), self.of(term for term in self.terms if atom not in term[0])

    @property
    def is_small(self) -> bool:
        return len(self.terms) <= _MOST_TERMS and all(
            len(monomial) <= _HIGHEST_DEGREE and abs(factor) < 1 << 31
            for monomial, factor in self.terms
        )


def _lifted(value: Polynomial | int) -> Polynomial:
    return Polynomial.of([((), value)]) if isinstance(value, int) else value


class Polynomials:
    def __init__(self) -> None:
        self.values: list[SSAValue] = []
        """By an atom's number."""
        self._found: dict[SSAValue, Polynomial] = {}

    def of(self, value: SSAValue) -> Polynomial:
        # Without recursion, since a chain of sums can be of any length.
        stack = [value]
        while stack:
            top = stack[-1]
            operands = top.owner.operands if isinstance(top.owner, _ARITHMETIC) else ()
            if top in self._found:
                stack.pop()
            elif missing := [operand for operand in operands if operand not in self._found]:
                stack += missing
            else:
                self._found[top] = self._computed(top) or self._atom(top)
        return self._found[value]

    def _atom(self, value: SSAValue) -> Polynomial:
        self.values.append(value)
        return Polynomial((((len(self.values) - 1,), 1),))

    def _computed(self, value: SSAValue) -> Polynomial | None:
        op = value.owner
        if (number := constant_integer(value)) is not None:
            return _lifted(number)
        if not isinstance(op, _ARITHMETIC):
            return None
        a, b = self._found[op.operands[0]], self._found[op.operands[-1]]
        if isinstance(op, nv.LShiftOp):
            result = (
                a * (1 << b.constant) if b.constant is not None and 0 <= b.constant < 31 else None
            )
        elif isinstance(op, nv.NegOp):
            result = a * -1
        else:
            result = (
                a * b if isinstance(op, nv.MulOp) else a + b if isinstance(op, nv.AddOp) else a - b
            )
        return result if result and result.is_small else None

    def number(self, loop: nv.ForOp) -> int:
        return self.of(loop.counter).atoms[0]

    def loop_of(self, atom: int) -> nv.ForOp | None:
        """The loop whose counter it is."""
        value = self.values[atom]
        loop = value.block.parent_op() if isinstance(value, BlockArgument) else None
        return loop if isinstance(loop, nv.ForOp) and loop.counter is value else None

    def loops_in(self, polynomial: Polynomial) -> list[nv.ForOp]:
        """Those whose counters it has, innermost first."""
        loops = filter(None, map(self.loop_of, polynomial.atoms))
        return sorted(loops, key=lambda loop: -sum(1 for _ in ancestors(loop)))

    def sign(self, polynomial: Polynomial) -> int:
        """1 if it is never negative, -1 if never positive, and 0 if that is not known."""
        sizes = (nv.DimOp, nv.ExtentOp, nv.IdOp)
        signs = {1 if factor > 0 else -1 for _, factor in polynomial.terms}
        is_known = all(isinstance(self.values[atom].owner, sizes) for atom in polynomial.atoms)
        return signs.pop() if is_known and len(signs) == 1 else 0

    def ceilings(self, polynomial: Polynomial) -> Iterator[Polynomial]:
        """Some polynomials that it never exceeds: itself, and with each side of a min or a max."""
        pending = [polynomial]
        for current in pending:
            yield current
            for atom in current.atoms:
                op, parts = self.values[atom].owner, current.split(atom)
                wanted = {1: nv.MinOp, -1: nv.MaxOp}.get(self.sign(parts[0]) if parts else 0)
                if parts and wanted and isinstance(op, wanted) and len(pending) < _MOST_CHOICES:
                    pending += [parts[0] * self.of(side) + parts[1] for side in op.operands]
                    break

    def span(self, loop: nv.ForOp) -> Polynomial:
        return self.of(loop.upper) - self.of(loop.lower)

    def trips(self, loop: nv.ForOp) -> int | None:
        return _trips(self.span(loop).constant, self.of(loop.step).constant)

    def most_trips(self, loop: nv.ForOp) -> Iterator[Polynomial]:
        step = self.of(loop.step).constant
        for span in self.ceilings(self.span(loop)):
            if (count := _trips(span.constant, step)) is not None:
                yield _lifted(count)
            elif step == 1:
                yield span

    def last(self, loop: nv.ForOp) -> Polynomial:
        """What the counter never exceeds."""
        if count := self.trips(loop):
            return self.of(loop.lower) + self.of(loop.step) * (count - 1)
        return self.of(loop.upper) - 1

    def build(self, polynomial: Polynomial, build: Build) -> SSAValue:
        """Its atoms must be in scope."""
        total: SSAValue | None = None
        for monomial, factor in sorted(polynomial.terms, key=lambda t: (t[1] < 0, not t[0])):
            size = factor if total is None else abs(factor)
            factors = [self.values[atom] for atom in monomial]
            factors += [build.constant(size)] if size != 1 or not factors else []
            term = reduce(lambda a, b: build.apply(nv.MulOp, a, b), factors)
            op = nv.AddOp if factor > 0 else nv.SubOp
            total = term if total is None else build.apply(op, total, term)
        return total or build.constant(0)


def _trips(span: int | None, step: int | None) -> int | None:
    return None if span is None or step is None or step < 1 else max(-(-span // step), 0)
