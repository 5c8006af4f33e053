"""What `nv.sizes` proves is true of every launch, and 32-bit indices change no result."""

import operator
import random
from itertools import product

import numpy as np
import pytest

from support.variants import size_ranges
from xdsl_nv.analysis.indices.ranges import Ranges
from xdsl_nv.runtime import load
from xdsl_nv.runtime.compile.source import read

LIMIT = 2**31
FACTORS = ("size(0, 0)", "size(0, 1)", "size(1, 0)", "argument(2)")


def intervals(ranges, marks="{nv.aligned}", layout=""):
    """Of a, b, c, n, a * b and b * c."""
    matrix = f"memref<?x?xf32{layout}>"
    (kernel,) = read(f"""
nv.kernel @k(%x: {matrix} {marks}, %y: memref<?xf32> {marks}, %n: index)
    attributes {{{size_ranges(*ranges)}}} {{
  %a = nv.dim %x, 0 : {matrix}
  %b = nv.dim %x, 1 : {matrix}
  %c = nv.dim %y, 0 : memref<?xf32>
  %ab = nv.mul %a, %b : index
  %bc = nv.mul %b, %c : index
}}""").module.ops
    a, b, c, ab, bc = (op.results[0] for op in kernel.body.block.ops)
    return [*map(Ranges(64).of, (a, b, c, kernel.args[2], ab, bc))]


def test_bounds_pass_through_products_and_differences():
    ranges = [
        ("size(0, 1)", 2049, 4096),
        ("size(1, 0) - size(0, 0)", 0, 0),
        ("size(0, 0) * size(0, 1)", 1, 2**20 - 1),
        ("2 * argument(2) - size(0, 1)", 0, 1),
    ]
    rows, elements = (1, 511), (2049, 2**20 - 1)
    assert intervals(ranges)[:3] == [rows, (2049, 4096), rows]
    assert intervals(ranges)[4:] == [elements, elements]
    assert intervals([("argument(2)", -5, 9999), *ranges])[3] == (1025, 2048)


def test_a_formula_that_may_wrap_proves_nothing():
    ranges = [("size(0, 0) * size(0, 1)", 1, 100)]
    assert intervals(ranges, "")[0] == (1, 100)
    assert intervals(ranges, "", ", strided<[?, ?]>")[0] == (0, 2**63 - 1)


@pytest.mark.parametrize("seed", range(4))
def test_every_launch_that_passes_is_within_the_intervals(seed):
    rng = random.Random(seed)
    points = [*product(range(5), range(5), range(5), range(-3, 4))]

    def value(formula, point):
        for factor, number in zip(FACTORS, point, strict=True):
            formula = formula.replace(factor, f"({number})")
        return eval(formula)

    def term():
        return " * ".join([*rng.choices(FACTORS, k=rng.randint(1, 2)), *rng.choice(("", "", "3"))])

    for _ in range(10):
        witness, ranges = rng.choice(points), [("argument(2)", -3, 3)]
        for _ in range(rng.randint(1, 3)):
            formula = rng.choice((term(), f"{term()} {rng.choice('+-')} {term()}"))
            number, slack = value(formula, witness), rng.choice((0, 4))
            ranges.append((formula, number - rng.randint(0, slack), number + rng.randint(0, slack)))
        found = intervals(ranges)
        for a, b, c, n in points:
            if all(low <= value(formula, (a, b, c, n)) <= high for formula, low, high in ranges):
                numbers = zip(found, (a, b, c, n, a * b, b * c), strict=True)
                assert all(interval.has(number) for interval, number in numbers), ranges


BINARY = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "min": min,
    "max": max,
    "bitwise_and": operator.and_,
    "bitwise_xor": operator.xor,
}
BY_CONSTANT = {
    "lshift": (operator.lshift, (1, 15, 16, 31)),
    "rshift": (operator.rshift, (1, 30, 33)),
    "ceildiv": (lambda a, b: -(-a // b), (3, 4096, LIMIT - 1)),
    "remainder": (operator.mod, (7, 64)),
}
BOUNDS = [(0, LIMIT - 1), (1 - LIMIT, LIMIT - 1), (1, 2**15), (-(2**16), 2**15), (0, LIMIT)]


def test_random_index_arithmetic_is_exact_on_both_sides_of_32_bits(device):
    rng, lines = random.Random(0), []
    calls = [[rng.choice((*ends, rng.randint(*ends))) for ends in BOUNDS] for _ in range(40)]
    values = {f"%n{n}": column for n, column in enumerate(zip(*calls, strict=True))}
    while len(values) < 150:
        name, op = f"%v{len(values)}x", rng.choice([*BINARY, *BY_CONSTANT, "where"])
        a, b, c = (rng.choice([*values][: rng.choice((5, 150))]) for _ in range(3))
        if op in BINARY:
            numbers, new = map(BINARY[op], values[a], values[b]), [f"{name} = nv.{op} {a}, {b}"]
        elif op == "where":
            numbers = [
                x if x < y else z for x, y, z in zip(*map(values.get, (a, b, c)), strict=True)
            ]
            new = [f"{name}t = nv.lt {a}, {b}", f"{name} = nv.where {name}t, {a}, {c}"]
        else:
            function, by = BY_CONSTANT[op][0], rng.choice(BY_CONSTANT[op][1])
            numbers = [function(number, by) for number in values[a]]
            new = [f"{name}c = nv.constant {by}", f"{name} = nv.{op} {a}, {name}c"]
        if max(map(abs, numbers := [*numbers])) < 2**62:
            lines += [f"{line} : index" for line in (*new, f"{name}at = nv.constant {len(values)}")]
            lines.append(f"nv.store {name}, %y[{name}at] : memref<150xindex>")
            values[name] = numbers
    ranges = size_ranges(*((f"argument({n + 1})", *ends) for n, ends in enumerate(BOUNDS)))
    arguments, body = ", ".join(f"%n{n}: index" for n in range(len(BOUNDS))), "\n".join(lines)
    source = f"nv.kernel @k(%y: memref<150xindex>, {arguments}) attributes {{{ranges}}} {{{body}}}"
    program, y = load(source, device), np.zeros(150, "i8")
    assert "const int " in program.source
    for call, expected in zip(calls, zip(*values.values(), strict=True), strict=True):
        program["k"](y, *call)
        assert y.tolist()[len(BOUNDS) :] == [*expected[len(BOUNDS) :]], call


@pytest.mark.parametrize("most", [LIMIT - 2**16, LIMIT - 1])
def test_a_counter_that_steps_past_32_bits_ends_its_loop(most):
    ranges = size_ranges(("argument(1)", 0, most))
    program = load(
        f"""
nv.kernel @last(%y: memref<index>, %n: index) attributes {{{ranges}}} {{
  %c0 = nv.constant 0 : index
  %step = nv.constant 65536 : index
  nv.for %i = %c0 to %n step %step {{
    nv.store %i, %y[] : memref<index>
  }}
}}""",
        "cpu",
    )
    assert ("for (int i" in program.source) == (most < LIMIT - 1)
    program["last"](y := np.zeros((), "i8"), most)
    assert y == range(0, most, 2**16)[-1]


@pytest.mark.long
@pytest.mark.parametrize("rows", [2**15 - 1, 2**16 + 1])
def test_offsets_are_narrow_only_if_the_whole_array_is(rows):
    ranges = size_ranges(("size(0, 0) * size(0, 1)", 1, rows * 2**16))
    source = f"""
nv.kernel @corner(%y: memref<?x?xi8> {{nv.aligned}}) attributes {{{ranges}}} {{
  %c1 = nv.constant 1 : index
  %seven = nv.constant 7 : i8
  %rows = nv.dim %y, 0 : memref<?x?xi8>
  %row = nv.sub %rows, %c1 : index
  nv.store %seven, %y[%row, %c1] : memref<?x?xi8>
}}"""
    program, y = load(source, "ptx", checks=False), np.zeros((rows, 2**16), "i1")
    program["corner"](y)
    assert y[-1, :3].tolist() == [0, 7, 0]
    assert ("(nvfuser_index_t)" in program.source) == (y.size >= LIMIT)
