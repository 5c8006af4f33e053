"""Random short loops along rows, as are vectorised and batched, and the same in Python."""

import numpy as np

from .twin_program import TwinProgram

ROWS = 3
LENGTHS = [0, 1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 39, 40, 41, 64, 83]
"""Around a vector of 4, a batch of 2 vectors or 8 scalars, and as many for each of 5 threads."""
CONSTANTS = [0, 1, 2, 3, 4]


class RandomRows(TwinProgram):
    def __init__(self, name, seed):
        super().__init__(seed)
        self.width = self.random.choice([None, None, None, 88, 91])
        self.matrix = f"memref<?x{self.width or '?'}xi32>"
        self.outputs = []
        outer = self.random.choice(["BIDx", "TIDz", "Serial"])
        self.is_serial = outer == "Serial"
        self.emit(f"nv.for {outer} %r = %c0 to %c{ROWS} step %c1 {{", f"for r in range({ROWS}):")
        self.inside(lambda: [self.loop() for _ in range(self.random.randint(1, 2))])
        mark = self.random.choice(["", " {nv.restrict}"])
        head = [f"%{each}: {self.matrix}{mark}" for each in ("x", "picks", *self.outputs)]
        constants = [f"%c{n} = nv.constant {n} : index" for n in CONSTANTS]
        constants += [f"%k{n} = nv.constant {n} : i32" for n in (1, 7)]
        first = f"nv.kernel @{name}(%n: index, %m: index, {', '.join(head)}) {{"
        self.text = "\n".join([first, *constants, *self.lines, "}\n"])

    def case(self, shape):
        """The arguments, what they must hold afterwards, and the launch's shape."""
        width = self.width or self.random.choice([88, 88, 88, 91])
        random = np.random.default_rng(self.random.randrange(99))
        arrays = [random.integers(0, 99, (ROWS, width), "i4")]
        arrays.append(random.integers(0, ROWS, (ROWS, width), "i4"))
        arrays[1][:, 0] = random.permutation(ROWS)
        arrays += [np.zeros((ROWS, width), "i4") for _ in self.outputs]
        found = [self.random.choice(LENGTHS), self.random.choice(LENGTHS), *arrays]
        expected = [*found[:2], *map(np.copy, arrays)]
        names = dict(zip(["n", "m", "x", "picks", *self.outputs], expected, strict=True))
        exec("\n".join(self.python), names | {f"c{n}": n for n in CONSTANTS} | {"k1": 1, "k7": 7})
        return found, expected, shape

    def output(self):
        self.outputs.append(self.fresh())
        return self.outputs[-1]

    def pick(self, row, column):
        value = self.load("picks", [row, column], self.matrix)
        return self.define(f"nv.cast %{value} : i32 to index", value)

    def row(self, rows):
        """One of the counters, or a row that invariant loads lead to."""
        row = self.random.choice(rows)
        while self.random.random() < 0.35:
            row = self.pick(row, self.random.choice(["c1", "c2"]))
        return row

    def add(self, a, b, type="i32"):
        return self.define(f"nv.add %{a}, %{b} : {type}", f"{a} + {b}")

    def value(self, i, rows):
        choice = self.random.random()
        if choice < 0.3 and len(rows) < 3:
            return self.fold("Serial", lambda k: self.value(i, [*rows[-1:], k, *rows]), f"c{ROWS}")
        row = self.pick("r", i) if choice > 0.9 else self.row(rows[:2])
        column = self.random.choice([i, i, i, i, "c2", None])
        column = column or self.add(i, self.random.choice(["c1", "c4"]), "index")
        value = self.load("x", [row, column], self.matrix)
        return self.add(value, self.random.choice(self.values))

    def fold(self, binding, term, upper, lower="c0", step="c1"):
        """The sum of `term` over a loop."""
        i, total, result, start = self.fresh(), self.fresh(), self.fresh(), self.values[-1]
        self.python.append(f"{self.indent}{total} = {start}")
        self.emit(
            f"%{result} = nv.for {binding} %{i} = %{lower} to %{upper} step %{step} "
            f"iter_args(%{total} = %{start}) -> (i32) {{",
            f"for {i} in range({lower}, {upper}, {step}):",
        )

        def body():
            more = self.add(total, term(i))
            self.emit(f"nv.yield %{more} : i32", f"{total} = {more}")

        self.inside(body)
        self.python.append(f"{self.indent}{result} = {total}")
        return result

    def stores(self, i, least):
        for _ in range(self.random.randint(least, least + 1)):
            self.values.append(self.value(i, ["r"]))
            row = self.pick("r", "c0") if self.is_serial and self.random.random() < 0.4 else "r"
            self.store(self.values[-1], self.output(), [row, i], self.matrix)

    def loop(self):
        # Without any parallel loop, every thread would run the whole kernel.
        may_be_serial = not self.is_serial or len(self.lines) > 1
        binding = self.random.choice(["TIDx"] * 3 + ["TIDy"] + ["Vectorize"] * may_be_serial)
        lower, step = self.random.choice(
            [("c0", "c1")] * 3 + [("c4", "c1"), ("c1", "c3"), ("c0", "c2")]
        )
        if self.random.random() < 0.4:

            def term(i):
                self.stores(i, 0)
                return self.value(i, ["r"])

            total = self.fold(binding, term, "n", lower, step)
            self.store(total, self.output(), ["r", "c0"], self.matrix)
            return
        i = self.fresh()
        self.emit(
            f"nv.for {binding} %{i} = %{lower} to %n step %{step} {{",
            f"for {i} in range({lower}, n, {step}):",
        )

        def guarded():
            is_inside = self.define(f"nv.lt %{i}, %m : index", f"{i} < m")
            self.emit(f"nv.if %{is_inside} {{", f"if {is_inside}:")
            self.inside(lambda: self.stores(i, 1))

        self.inside(guarded if self.random.random() < 0.3 else lambda: self.stores(i, 1))
