"""Polynomials with whole coefficients, in numbered atoms."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

_Monomial: TypeAlias = tuple[int, ...]
"""The numbers of its atoms."""
_MOST_TERMS, _HIGHEST_DEGREE = 16, 4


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
        return self.of((*self.terms, *lifted(other).terms))

    def __sub__(self, other: "Polynomial | int") -> "Polynomial":
        return self + lifted(other) * -1

    def __mul__(self, other: "Polynomial | int") -> "Polynomial":
        return self.of((m + n, a * b) for m, a in self.terms for n, b in lifted(other).terms)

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


def lifted(value: Polynomial | int) -> Polynomial:
    return Polynomial.of([((), value)]) if isinstance(value, int) else value
