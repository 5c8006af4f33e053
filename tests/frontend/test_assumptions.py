"""Where a kernel could easily mean something other than Python does."""

import collections
import dataclasses
import enum
import functools
import math
import re
from typing import NamedTuple

import numpy as np
import pytest

from xdsl_nv.frontend import language as nv

pytestmark = pytest.mark.long
HALVES = np.array([0, 3, -2, 1000], np.float16)


def results(function, *arguments):
    """In a kernel, and in Python."""

    def store(out, x, n, s):
        for position, value in enumerate(function(x, n, s)):
            out[position] = value

    nv.kernel(store)(found := np.zeros(16), *arguments)
    with np.errstate(over="ignore"):
        store(expected := np.zeros(16), *arguments)
    return found, expected


def test_functions_of_weak_numbers_compute_in_64_bits():
    @nv.kernel
    def kernel(x, y, n, s):
        y[0], y[1], y[2] = nv.maximum(s, 0.0), nv.where(x[0] > 0, s, 0.0), nv.sqrt(s)
        y[3], y[4], y[5] = np.sqrt(s), nv.rsqrt(n), nv.log(2)
        y[6], y[7] = nv.where(n > 0, s, 0) * x[0], nv.abs(nv.complex(0, 1))

    kernel(np.ones(1, np.float32), y := np.zeros(8), 3, s := 2.0**24 + 1)
    np.testing.assert_allclose(y, [s, s, s**0.5, s**0.5, 3**-0.5, math.log(2), 2**24, 1], 1e-15)


@pytest.mark.parametrize("tiles", [False, True])
def test_weak_numbers_put_no_f64_in_the_loop_over_elements(tiles):
    @nv.kernel
    def kernel(x, y, n, s):
        if tiles:
            nv.store(y, 0, nv.load(x, 0, 1024) * nv.rsqrt(n))
            return
        for i in nv.range(len(x), bind="TIDx"):
            y[i] = x[i] * nv.rsqrt(n) * nv.where(x[i] > 0, s, 0.1) + max(x[i], 1e-6)

    x = np.zeros(4, np.float32)
    body = kernel.source(x, x, 3, 0.5).partition("__global__")[2].partition(") {")[2]
    lines = body.partition("\n}")[0].splitlines()
    assert {len(line) - len(line.lstrip()) for line in lines if "double" in line} == {2}


def test_a_weak_number_that_meets_a_narrow_float_keeps_its_value():
    def function(x, n, s):
        last, count, start, total = 0, 0, s, 0
        for v in x:
            last = v if v < 0 else count
            count += 50001
            start = max(start, v)
            if v > 0:
                total += v
        return (
            *(x[0] if n < 0 else n, x[0] or s, x[1] if n < 0 else 0.1, x[1] if n > 0 else n),
            *(max(x[0], n), min(x[1], 1e-9), max(x[0], 1e-9), min(x[3], 2049), x[0] or 2049),
            *(last, start, total + 0.1, np.float32(x[0]) or 1e300),
        )

    np.testing.assert_array_equal(*results(function, HALVES, 100001, 1e6 + 0.1))


def test_rounding_leaves_an_integer_as_it_is():
    @nv.kernel
    def kernel(x, y, n):
        for row, function in enumerate((nv.floor, nv.ceil, nv.trunc, nv.round)):
            y[row, 0], y[row, 1], y[row, 2] = function(x[0]), function(n), function(x[1] / 4)

    kernel(np.array([2**24 + 1, -7], np.int32), y := np.zeros((4, 3), np.int64), 2**53 + 1)
    assert y.tolist() == [[2**24 + 1, 2**53 + 1, last] for last in (-2, -1, -1, -2)]


def test_constants_that_fit_still_start_reductions_of_halves():
    @nv.kernel
    def kernel(x, y):
        total, largest, floor = 0, -math.inf, -1e30
        for i in nv.range(len(x), bind="TIDx"):
            largest, floor = max(largest, x[i]), max(floor, x[i])
            for _ in range(2):
                if x[i] > 0:
                    total += x[i]
        assert total.dtype == largest.dtype == nv.f16
        y[0], y[1], y[2] = total, largest, floor

    kernel(HALVES, y := np.zeros(3))
    assert y.tolist() == [2006, 1000, 1000]


def test_questions_about_values_have_pythons_answers():
    def function(x, n, s):
        return (
            *(bool(range(n)), not range(3, n), isinstance(range(n), range), hasattr(n, "shape")),
            *(isinstance(x, np.ndarray), isinstance(x[0], np.floating), isinstance(x[0], int)),
            *(x.dtype == "float64", x.dtype == float, x.dtype != "int8", x.dtype in (int, "f8")),
        )

    np.testing.assert_array_equal(*results(function, np.zeros(1), 0, 0.0))


def closure_after_returns(x, y):
    def make():
        k, read = 1, lambda: k
        if x[0] > 0:
            k = 2
            return read
        k = 3
        return read

    y[0] = make()()


def iterator_twice(x, y):
    pairs = zip(x, y, strict=False)
    for a, b in pairs:
        y[0] += a * b
    for _, (a, b) in enumerate(pairs):
        y[1] += a * b


def iterator_in_a_loop(x, y):
    down = reversed(range(3))
    for i in range(len(x)):
        for j in down:
            y[i] += j


def sum_from_a_weak_float(x, y):
    total = len(x) / 3
    for i in nv.range(len(x), bind="TIDx"):
        total += x[i]
    y[0] = total


class Pair(NamedTuple):
    a: int


class Doubled(Pair):
    def __new__(cls, a):
        return super().__new__(cls, 2 * a)


class Lazy:
    @functools.cached_property
    def value(self):
        return 1

    def __getattr__(self, name):
        return 2


def same_array(x, y):
    y[0] = x is y


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (closure_after_returns, "k depends on which `return` ran"),
        (iterator_twice, "only one loop can go through an iterator"),
        (iterator_in_a_loop, "only one loop can go through an iterator"),
        (sum_from_a_weak_float, r"total stays a Python number.*nv.convert"),
        (lambda x, y: Doubled(1), "cannot call Doubled"),
        (lambda x, y: Lazy().value, "through a descriptor or __getattr__"),
        (lambda x, y: Lazy().other, "through a descriptor or __getattr__"),
        (same_array, "may pass one array twice"),
    ],
)
def test_refusals(function, message):
    with pytest.raises(nv.CompileError) as caught:
        nv.kernel(function).module(HALVES, HALVES)
    # Without the quoted source, which for a lambda holds the pattern itself.
    assert re.search(message, caught.value.message)


def test_views_of_dicts_and_attributes_that_are_no_fields_never_go_stale():
    @dataclasses.dataclass(frozen=True)
    class Scale:
        given: dataclasses.InitVar[int]

        def __post_init__(self, given):
            object.__setattr__(self, "by", given)

    @nv.kernel
    def kernel(y, scale: nv.Const):
        y[0] = sum(values) * scale.by

    table, y = {}, np.zeros(1)
    values = table.values()
    for table["a"], by in [(1, 2), (5, 2), (5, 3)]:
        kernel(y, Scale(by))
        assert y[0] == table["a"] * by


def test_default_factories_and_an_enums_operators_never_go_stale():
    @dataclasses.dataclass
    class Settings:
        given: int = dataclasses.field(default_factory=lambda: 9)
        scale: int = dataclasses.field(default_factory=lambda: first)

    class Mode(enum.Enum):
        ONE = 1

        def __neg__(self):
            return second

    @nv.kernel
    def kernel(y):
        y[0], y[1], y[2] = Settings().scale, -Mode.ONE, Settings(4).given

    for first, second in [(1, 2), (3, 2), (3, 5)]:
        kernel(y := np.zeros(3))
        assert y.tolist() == [first, second, 4]


class Ranked:
    def __lt__(self, other):
        return True

    def __eq__(self, other):
        return True

    def __hash__(self):
        return 0


class Filled(dict):
    def __missing__(self, key):
        return 1


class Numbered(enum.Enum):
    ONE = 1

    def __int__(self):
        return 2


RANKED, FILLED = [Ranked(), Ranked()], Filled()


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: sorted(RANKED),
        lambda x, y: sorted(each for each in RANKED),
        lambda x, y: sorted([0, 1], key=lambda n: RANKED[n]),
        lambda x, y: max(RANKED),
        lambda x, y: RANKED.index(0),
        lambda x, y: 0 in RANKED,
        lambda x, y: RANKED[::-1] == RANKED,
        lambda x, y: {RANKED[0]: 1},
        lambda x, y: FILLED["absent"],
        lambda x, y: int(Numbered.ONE),
    ],
)
def test_a_method_that_python_would_call_unseen_is_refused(function):
    with pytest.raises(nv.CompileError, match=r"Python would call \w+\.__\w+__ here"):
        nv.kernel(function).module(HALVES, HALVES)


def test_fields_that_python_compares_never_go_stale():
    @dataclasses.dataclass(order=True)
    class Level:
        height: int

    @nv.kernel
    def kernel(y):
        y[0] = counts["absent"] + (sorted(levels)[0] is levels[0])

    levels, counts = [Level(1), Level(2)], collections.Counter()
    for levels[0].height in (1, 3):
        kernel(y := np.zeros(1))
        assert y[0] == (levels[0].height < 2)
