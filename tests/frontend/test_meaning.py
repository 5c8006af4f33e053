"""Each function here runs in Python on NumPy arrays and in a kernel, and must give the same."""

import dataclasses
import enum
import functools
import itertools
import math
import operator
from typing import NamedTuple

import numpy as np
import pytest

from xdsl_nv.frontend import language as nv

CASES = []
TABLE = np.array([1.5, 2.5], np.float32)


def case(function):
    """It takes int32s, float32s, an int and a float, and gives up to 16 numbers."""
    CASES.append(function)
    return function


@case
def steps(x, f, n, s):
    down = either = count = 0
    for i in range(n, -4, -3):
        down = down * 2 + i
    for i in nv.range(1, n, n if n else 1):
        either += i
    for i in range(5, n, -1 if n < 5 else 2):
        either = either * 3 + i
    for i in reversed(range(1, n, 2)):
        count = count * 10 + i
    return down, either, count, len(range(2, n, 3))


@case
def the_variable_after_its_loop(x, f, n, s):
    i = -7
    for i in range(n):
        i *= 2
    for j in range(3):
        last = x[j]
    return i, j, last


@case
def else_after_loops(x, f, n, s):
    for i in range(len(x)):
        if x[i] == n:
            found = x[i - 1]
            break
    else:
        found, i = 0, -1
    left = n
    while left > 2:
        left -= 2
        if left == 3:
            break
    else:
        left = 100 + left
    for v in (3, 5):
        if v == n:
            kind = v
            break
    else:
        kind = 0
    while True:
        if n > 6:
            first = n
            break
        n += 4
    return found, i, left, kind, first


@case
def a_break_in_else_leaves_the_outer_loop(x, f, n, s):
    total = 0
    for i in range(len(x)):
        for j in range(i):
            if x[j] > n:
                break
            total += 1
        else:
            if i > 2:
                break
            continue
        total += 100
    return total


@case
def returns_from_nested_loops(x, f, n, s):
    for i in range(len(x)):
        j = 0
        while True:
            if j == i:
                break
            if x[i] + x[j] == n:
                return i, j
            j += 1
    return -1, -1


@case
def a_loop_that_only_returns(x, f, n, s):
    while True:
        n = n * 2 + 9
        if n > 40:
            return n


@case
def assigned_on_every_path_that_goes_on(x, f, n, s):
    total = 0
    for v in x:
        if v > 0:
            if v > n:
                continue
            w = v
        else:
            w = -v
        total += w
    return total


@case
def short_circuits(x, f, n, s):
    inside = 0 <= n < len(x) and x[n] > 0
    guarded = x[n] if 0 <= n < len(x) else -1
    count = 0
    if n > 2 and (count := count + 1) and (count := count + n) > 7:
        count = -count
    return (
        inside,
        guarded,
        count,
        n or 5,
        n and x[0],
        not f[0],
        n not in (0, x[0]),
        (n, 1) == (3, 1),
    )


@case
def walrus_in_while(x, f, n, s):
    i = 0
    while i < len(x) and (v := x[i]) != n:
        i += 1 + (v > 50)
    while (n := n - 2) > 0:
        if n == 3:
            continue
        i += n
    if i < len(x) and (a := x[i]) > 0:
        n += a
    return i, n, 0 if i >= len(x) or (b := x[i]) < 0 else b


@case
def unpacking(x, f, n, s):
    a, (b, *rest), c = n, [x[0], x[1], x[2]], 2
    for _ in range(n):
        b, rest = rest[0], [rest[1], b]
        a, c = c, a
    x[0], x[1] = x[1], x[0]
    x[n % 3] *= 2
    return a, b, *rest, c, x[0], x[1], x[-1]


@case
def division(x, f, n, s):
    return n // 2, n // -3, n % -4, *divmod(x[1], -2), x[1] // 2, s // 0.5, -s % 2, n / 4, 2**-1


@case
def builtins(x, f, n, s):
    return (
        *(int(f[1]), int(-s), float(x[0]) / 3, bool(n), abs(n), round(s), round(f[2]), pow(n, 2)),
        *(sum(x[i] for i in range(3)), all(x[i] > n for i in (0, 2)), isinstance(n, int)),
        *(max(x[0], x[1], key=abs), min([n, x[2], 4]), (n > 1) + (n > 2), x.ndim, x.size),
    )


@case
def nan_wins_only_where_it_comes_first(x, f, n, s):
    nan = f[0] * math.inf * 0
    return max(nan, f[1]), max(f[1], nan), min(nan, n), min(n, nan), np.maximum(f[1], nan)


@case
def math_computes_in_f64(x, f, n, s):
    return (
        *(math.exp(f[0] + 100), math.log(abs(n) + 1, 2), math.floor(s), math.ceil(f[1])),
        *(math.hypot(s * 1e200, n), math.copysign(n, s), math.gcd(n, 6), math.atan2(s, n)),
        *(math.isnan(n), math.isinf(f[0]), math.prod((n, s, 2)), math.degrees(s)),
    )


@case
def weak_numbers(x, f, n, s):
    narrow, wide, half, best = 0, np.float64(0), 0, math.inf
    for i in range(len(f)):
        narrow += f[i] * s
        wide += f[i]
        half += 0.5
        best = min(best, x[i])
    small = np.uint8(x[0])
    return narrow, wide, half, best, small < n * 100, max(small, n * 100), small + 200, f[0] * n


def scaled(value, by=2, *more, plus=0, **named):
    return value * by + sum(more) + plus + named.get("extra", 0), by


def log2(size):
    bits = 0
    while size > 1:
        size, bits = size // 2, bits + 1
    return bits


def power(base, exponent):
    return base * power(base, exponent - 1) if exponent else 1


@case
def helpers(x, f, n, s):
    def shifted(value, by=n):
        return value + by + late

    late = 10
    twice = lambda function: lambda value: function(function(value))  # noqa: E731
    return (
        *(*scaled(n), *scaled(x[0], 3, 4, n, plus=1, extra=n), twice(shifted)(x[1])),
        *((0, 1, 2, 3, 4)[log2(16)], power(n, 3), functools.partial(scaled, by=n)(2)[0]),
        functools.reduce(operator.sub, map(abs, (x[0], x[1], n))),
        *itertools.accumulate((n, x[0], 2), lambda a, b: a * b),
    )


@case
def constants_are_unrolled(x, f, n, s):
    sums, weights = [0, 0], {"a": 2, "b": n}
    for k, (name, sign) in enumerate(zip("ab", (1, -1), strict=True)):
        sums[k] += weights[name] * sign * x[k]
    sums.append(TABLE[1] * f[0])
    for i in range(len(x)):
        parts = [x[i] * k for k in nv.static_range(1, 4) if k != 2]
        parts.append(1)
        sums = [old + part for old, part in zip(sums, parts, strict=True)]
    return *sums, x.dtype == np.int32, f.dtype in (np.float16, np.float64), np.iinfo(x.dtype).max


class Point(NamedTuple):
    x: object
    y: object

    def length(self):
        return abs(self.x) + abs(self.y)


@dataclasses.dataclass
class Scale:
    by: object

    @property
    def twice(self):
        return self.by * 2

    def __mul__(self, other):
        return self.twice * other


class Mode(enum.Enum):
    ADD = 3


@case
def objects(x, f, n, s):
    point = Point(0, n)
    for v in x:
        point = point._replace(x=point.x + v) if v > 0 else Point(point.y, point.x)
    scale = Scale(n)
    scale.by += Mode.ADD.value
    return *point, point.length(), scale * x[0]


@case
def arrays_in_loops(x, f, n, s):
    total = 0
    for i, (a, b) in enumerate(zip(x, range(n), strict=False), 1):
        total += i * a * b
    for a in reversed(x):
        total = total * 2 + a
    return total


def run_all(x, f, n, s, out):
    for row, function in enumerate(CASES):
        results = function(x[row], f[row], n, s)
        for column, value in enumerate(results if isinstance(results, tuple) else [results]):
            out[row, column] = value


@pytest.mark.sweep
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_kernel_gives_what_python_gives(device):
    kernel = nv.kernel(run_all, device=device, fmad=False)
    for n, s in [(0, 0.1), (3, -2.5), (5, 1.5), (-2, 7.25), (9, 1 / 3)]:
        found = [
            np.tile(np.array([100, -7, 3, 6, 0, 2], np.int32), (len(CASES), 1)),
            np.tile(np.array([0.1, -2.7, 2.5, 1e-3], np.float32), (len(CASES), 1)),
            *(n, s, np.zeros((len(CASES), 16))),
        ]
        expected = [np.copy(each) if isinstance(each, np.ndarray) else each for each in found]
        run_all(*expected)
        kernel(*found)
        for function, ours, theirs in zip(CASES, found[-1], expected[-1], strict=True):
            np.testing.assert_allclose(ours, theirs, 1e-14, err_msg=f"{function.__name__}, n = {n}")
        np.testing.assert_array_equal(found[0], expected[0])
