"""Intervals of integers."""

from collections.abc import Callable, Iterable
from functools import reduce
from operator import mul
from typing import NamedTuple

LARGEST_EXTENT = 2**31 - 1
"""Of a grid along an axis, and of an array that has `{nv.aligned}`."""


class Interval(NamedTuple):
    """Both ends are included."""

    low: int
    high: int

    def has(self, number: int) -> bool:
        return self.low <= number <= self.high

    def is_within(self, low: int, high: int) -> bool:
        return low <= self.low and self.high <= high

    def within(self, other: "Interval") -> "Interval":
        """Their intersection. If that is empty, the code never runs, and any interval will do."""
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Interval(low, high) if low <= high else self


def hull(numbers: Iterable[int]) -> Interval:
    ordered = sorted(numbers)
    return Interval(ordered[0], ordered[-1])


def monotonic(function: Callable[[int, int], int]) -> Callable[[Interval, Interval], Interval]:
    return lambda a, b: hull(function(x, y) for x in a for y in b)


def product_of(intervals: Iterable[Interval]) -> Interval:
    return reduce(monotonic(mul), intervals, Interval(1, 1))
