"""Random kernels of bound loops give, under any schedule, what NumPy gives for the same loops."""

import random
import re

import numpy as np
import pytest

from xdsl_nv.runtime import load

MATRIX, LIST = "memref<?x?xi32>", "memref<?xi32>"
OPS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
    "bitwise_xor": np.bitwise_xor,
}
REDUCTIONS = ("add", "mul", "max", "min", "bitwise_xor", "argmax")
ARGMAX = """%{0}:2 = nv.combine (%p = {1}, %q = {2}), (%u = {3}, %v = {4}) -> (i32, i32) {{
  %above = nv.gt %u, %p : i32
  %tie = nv.eq %u, %p : i32
  %before = nv.lt %v, %q : i32
  %wins_tie = nv.logical_and %tie, %before : i1
  %wins = nv.logical_or %above, %wins_tie : i1
  %best = nv.where %wins, %u, %p : i32
  %at = nv.where %wins, %v, %q : i32
  nv.yield %best, %at : i32, i32
}}"""


class Program:
    """Writes the kernel, and computes each of its values on whole arrays as it goes.

    Integers wrap, so every order of a reduction gives the same bits. With `down`, the inner loops
    go down the columns.
    """

    def __init__(self, seed, rows, length, down=False, loops=None):
        self.random, self.down, self.lines, self.count = random.Random(seed), down, [], 0
        numbers = np.random.default_rng(seed)
        shapes = {"x": (rows, length), "y": (rows, length), "t": (length, rows)}
        shapes |= {"w": (1, length), "b": (rows, 1), "out": (rows, 1)}
        self.start = {n: numbers.integers(-9, 9, shape, np.int32) for n, shape in shapes.items()}
        self.arrays = {name: array.copy() for name, array in self.start.items()}
        self.shape = rows, length
        self.per_row = [self.new(f"nv.load %b[%r] : {LIST}", self.arrays["b"])]
        self.per_row.append(self.new(f"nv.load %out[%r] : {LIST}", self.arrays["out"]))
        count = self.random.randint(1, 3) if loops is None else loops
        for n in range(count):
            self.loop(must_store=n == count - 1 and self.random.random() < 0.6)
        if count:
            name, self.arrays["out"] = self.mixed(self.per_row[:], 2, self.per_row[-1])
            self.lines.append(f"nv.store {name}, %out[%r] : {LIST}")
        else:
            self.loop(must_store=True, reductions=0)

    def new(self, text, value):
        self.count += 1
        self.lines.append(f"%v{self.count} = {text}")
        return f"%v{self.count}", value

    def mixed(self, pool, steps, last):
        for _ in range(steps):
            op, other = self.random.choice([*OPS]), self.random.choice(pool)
            last = self.new(f"nv.{op} {last[0]}, {other[0]} : i32", OPS[op](last[1], other[1]))
            pool.append(last)
        return last

    def element(self, name):
        is_turned = (name == "t") != self.down
        return f"%{name}[{'%c, %r' if is_turned else '%r, %c'}] : {MATRIX}"

    def loop(self, must_store, reductions=None):
        choose, arrays, head = self.random.choice, self.arrays, len(self.lines)
        self.lines.append(None)
        column = self.new("nv.cast %c : index to i32", np.arange(self.shape[1], dtype=np.int32))
        pool = [*self.per_row, column, self.new(f"nv.load %w[%c] : {LIST}", arrays["w"])]
        for name in ("x", *self.random.sample(["x", "y", "y", "t"], self.random.randint(0, 1))):
            value = arrays[name].T if name == "t" else arrays[name]
            pool.append(self.new(f"nv.load {self.element(name)}", value))
        last = self.mixed(pool, self.random.randint(0, 3), pool[-1])
        if must_store or self.random.random() < 0.25:
            mask, is_guarded = True, self.random.random() < 0.3
            if is_guarded:
                name, mask = self.condition(pool)
                self.lines.append(f"nv.if {name} {{")
            self.lines += [f"nv.store {last[0]}, {self.element('y')}", "}" * is_guarded]
            arrays["y"] = np.where(mask, last[1], arrays["y"])
        count = self.random.randint(not must_store, 2) if reductions is None else reductions
        steps = [self.reduction(choose(REDUCTIONS), pool, last, column) for _ in range(count)]
        slots = [slot for step in steps for slot in step]
        types, self.count = ", ".join(["i32"] * len(slots)), self.count + 1
        opening = f"nv.for {'TIDy' if self.down else 'TIDx'} %c = %c0 to %length step %c1"
        if slots:
            carried = ", ".join(f"{name} = {initial}" for name, initial, _, _ in slots)
            opening = f"%v{self.count}:{len(slots)} = {opening} iter_args({carried}) -> ({types})"
            self.lines.append(f"nv.yield {', '.join(slot[2] for slot in slots)} : {types}")
        self.lines[head] = opening + " {"
        self.lines.append("}")
        self.per_row += [(f"%v{self.count}#{n}", slot[3]) for n, slot in enumerate(slots)]

    def condition(self, pool):
        (a, left), (b, right) = self.random.choice(pool), self.random.choice(pool)
        return self.new(f"nv.lt {a}, {b} : i32", left < right)

    def reduction(self, kind, pool, last, column):
        """For each slot: its carried name, its initial value, what it yields, and its result."""
        (initial, first), (share, values) = self.random.choice(self.per_row), last
        is_guarded = self.random.random() < 0.3
        test, mask = self.condition(pool) if is_guarded else (None, True)
        values, mask = (np.broadcast_to(each, self.shape) for each in (values, mask))
        self.count += 1
        names = [f"%a{self.count}", f"%i{self.count}"][: 1 + (kind == "argmax")]
        if kind == "argmax":
            step = ARGMAX.format(f"s{self.count}", *names, share, column[0])
            # The initial position is the initial value too, so it may win a tie or lose it.
            keys = np.hstack([first, np.where(mask, values, first)]).astype(np.int64)
            places = np.hstack([first, np.where(mask, column[1], first)])
            best = keys.max(1, keepdims=True)
            at = np.where(keys == best, places, 2**31 - 1).min(1, keepdims=True)
            totals = [best.astype(np.int32), at.astype(np.int32)]
        else:
            step = f"%s{self.count}:1 = nv.{kind} {names[0]}, {share} : i32"
            totals = np.array(
                [
                    OPS[kind].reduce(row[keep], dtype=np.int32, initial=start[0])
                    for row, keep, start in zip(values, mask, first, strict=True)
                ],
                np.int32,
            )[None, :, None]
        ends = [f"%s{self.count}#{n}" for n in range(len(names))]
        if is_guarded:
            types = ", ".join(["i32"] * len(names))
            step = (
                f"%g{self.count}:{len(names)} = nv.if {test} -> ({types}) {{\n{step}\n"
                f"nv.yield {', '.join(ends)} : {types}\n}} else {{\n"
                f"nv.yield {', '.join(names)} : {types}\n}}"
            )
            ends = [end.replace("%s", "%g") for end in ends]
        self.lines.append(step)
        return list(zip(names, [initial] * len(names), ends, totals, strict=False))

    def source(self, schedule):
        pinned = f"attributes {{nv.schedule = #nv.schedule<{schedule}>}}" if schedule else ""
        body = "\n".join(self.lines)
        return f"""
nv.kernel @f(%x: {MATRIX}, %y: {MATRIX}, %t: {MATRIX}, %w: {LIST}, %b: {LIST}, %out: {LIST})
    {pinned} {{
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %rows = nv.dim %b, 0 : {LIST}
  %length = nv.dim %w, 0 : {LIST}
  nv.for BIDx %r = %c0 to %rows step %c1 {{
{body}
  }}
}}"""

    def laid_out(self, arrays):
        matrices = (arrays[name].T if self.down else arrays[name] for name in "xyt")
        lists = (arrays[name].ravel() for name in ("w", "b", "out"))
        return [np.array(each, order="C") for each in (*matrices, *lists)]

    def check(self, device, schedule=None, variant=None):
        kernel = load(self.source(schedule), device, variants=True)["f"]
        arrays = self.laid_out(self.start)
        taken = kernel.variant_for(*arrays)
        assert taken.startswith(variant or ("f_upto", "f_long")), taken
        kernel(*arrays)
        assert kernel.abi_of(taken).max_threads, "it was not raised to tiles"
        for found, wanted in zip(arrays, self.laid_out(self.arrays), strict=True):
            np.testing.assert_array_equal(found, wanted)


def pinned_case(seed):
    """A small tile has small arrays reach each way of covering a row."""
    choose = random.Random(-seed).choice
    down = seed % 3 == 2
    tile = choose([(4, 32), (8, 16), (16, 8)] if down else [(1, 64), (1, 256), (4, 64), (2, 16)])
    schedule = f"tile = [{tile[0]}, {tile[1]}], warps = {choose([1, 2, 4])}"
    schedule += choose(["", "", ", split = 1", ", split = 3"])
    rows = choose([8, 12, 36] if down else [4, 8, 12])
    length = choose([12, 64, 68, 256, 260, 520] + [67, 255, 257, 515] * (not down))
    return Program(seed, rows, length, down, 0 if seed % 8 == 7 else None), schedule


@pytest.mark.sweep
@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.long) for n in range(4, 64))]
)
def test_pinned_schedules(seed):
    program, schedule = pinned_case(seed)
    program.check("ptx" if seed % 10 == 9 else "cpu", schedule, "f_")


# Rows, their length, whether the loops go down the columns, and the variant that must be taken.
THRESHOLDS = [
    (8, 16, False, "f_upto16"),
    (8, 20, False, "f_upto32"),
    (36, 128, False, "f_upto128"),
    (36, 132, False, "f_upto256"),
    (5, 65, False, "f_upto256_unaligned"),
    (5, 257, False, "f_upto1024_unaligned"),
    (4, 4096, False, "f_upto4096"),
    (4, 4100, False, "f_long"),
    (3, 4095, False, "f_upto4096_unaligned"),
    (3, 4097, False, "f_long_unaligned"),
    (64, 4100, False, "f_long"),
    (68, 4100, False, "f_upto8192"),
    (64, 256, True, "f_upto64"),
    (68, 260, True, "f_long"),
    (132, 1028, True, "f_long"),
    (67, 131, True, "f_long_unaligned"),
]


def goes_along_its_rows(program):
    """A transposed operand may decide the contiguous axis, and a loop with no store be dead."""
    source = program.source(None)
    return "nv.load %t" not in source and re.search(r"nv.store %\w+, %y", source)


@pytest.mark.sweep
@pytest.mark.long
@pytest.mark.parametrize("case", range(2 * len(THRESHOLDS)))
def test_heuristic_schedules_on_both_sides_of_each_threshold(case):
    rows, length, down, variant = THRESHOLDS[case // 2]
    programs = (Program(100 * case + n, rows, length, down) for n in range(100))
    program = next(filter(goes_along_its_rows, programs))
    program.check("cpu", "stages = 1", variant)
