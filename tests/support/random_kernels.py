"""Random valid kernels, each made together with a function that computes it in NumPy.

A thread has its own row in a buffer of each type. The function holds a value for every thread at
once, and a mask of the threads that are active.
"""

import itertools
import random

import numpy as np

from xdsl_nv.dialect import dtype_of

from . import CASTS, SCALAR_OPS, VALUE_DTYPES
from .numbers import NUMPY, bits, cast, edge_values, is_float, is_integer
from .oracle import DIVISIONS, compute, is_exact

THREADS, COLUMNS = 16, 8
# Left out: index, whose overflow is undefined, and what shows a NaN's sign or varies in a zero's.
TYPES = {d.name: d for d in VALUE_DTYPES if d.name != "index" and not d.part}
OPS = [
    op for op in SCALAR_OPS if op.name[3:] not in ("signbit", "complex", "relu", "clamp", "frac")
]
NAMES = ["x", "max", "int", "a.b", "a_b", "lane", "threadIdx", "next_x", "std", "abs"]
ROWS = np.arange(THREADS)


class RandomKernel:
    def __init__(self, name, seed, types=TYPES):
        self.random = random.Random(seed)
        self.share_of_constants = self.random.choice([0.3, 0.9])
        self.types = ["i1", *self.random.sample(sorted(set(types) - {"i1"}), 4), "f32"]
        self.types = list(dict.fromkeys(self.types))
        self.numbers = itertools.count()
        self.lines, self.steps = [], []
        self.scope = [(f"%c{n}", "index") for n in range(3)]
        self.statements(14, depth=0)
        for value, type in self.scope[::-1]:
            self.store(value, type)
        buffers = ", ".join(f"%{type}: {self.memref(type)}" for type in self.types)
        constants = "".join(f"%c{n} = nv.constant {n} : index\n" for n in range(COLUMNS))
        body = "\n".join(self.lines)
        self.text = f"nv.kernel @{name}({buffers}) {{\n%t = nv.id TIDx\n{constants}{body}\n}}\n"

    def inputs(self):
        def column(dtype):
            ordinary = cast(np.array([self.random.uniform(0, 9) for _ in range(30)]), dtype)[0]
            values = np.concatenate([edge_values(dtype), ordinary])
            return values[self.random.choices(range(len(values)), k=THREADS * COLUMNS)]

        return [column(NUMPY[type]).reshape(THREADS, COLUMNS) for type in self.types]

    def expected(self, inputs):
        state = {f"%c{n}": np.full(THREADS, n) for n in range(COLUMNS)}
        state |= {type: array.copy() for type, array in zip(self.types, inputs, strict=True)}
        run(self.steps, state, np.ones(THREADS, bool))
        return [state[type] for type in self.types]

    @staticmethod
    def memref(type):
        return f"memref<?x{COLUMNS}x{type}>"

    def fresh(self):
        return f"%{self.random.choice(NAMES)}_{next(self.numbers)}"

    def define(self, type, text, function, *operands):
        name = self.fresh()
        self.lines.append(f"{name} = {text}")
        self.steps.append(lambda s, _: s.update({name: function(*(s[o] for o in operands))}))
        self.scope.append((name, type))
        return name

    def pick(self, type):
        known = [name for name, found in self.scope if found == type]
        if type == "index":
            return self.random.choice(known)
        if known and self.random.random() < 0.7:
            return self.random.choice(known[-3:])
        if self.random.random() < self.share_of_constants:
            return self.constant(type, self.random.choice(edge_values(NUMPY[type])))
        column = self.pick("index")
        text = f"nv.load %{type}[%t, {column}] : {self.memref(type)}"
        return self.define(type, text, lambda memory, at: memory[ROWS, at], type, column)

    def constant(self, type, value):
        values = np.full(THREADS, value, NUMPY[type])
        return self.define(type, f"nv.constant {bits(values)[0]:#x} : {type}", lambda: values)

    def store(self, value, type):
        if type == "index":
            return
        column = f"%c{self.random.randrange(COLUMNS)}" if self.random.random() < 0.7 else None
        column = column or self.pick("index")
        self.lines.append(f"nv.store {value}, %{type}[%t, {column}] : {self.memref(type)}")

        def step(state, active):
            state[type][ROWS[active], state[column][active]] = state[value][active]

        self.steps.append(step)

    def statements(self, count, depth):
        choices = [self.scalar] * 5 + [self.cast] * 3 + [self.where, self.vector, self.write]
        for _ in range(count):
            if depth < 3 and self.random.random() < 0.2:
                self.random.choice([self.branch, self.loop])(depth + 1)
            else:
                self.random.choice(choices)(self.random.choice(self.types))

    def write(self, type):
        self.store(self.pick(type), type)

    def some_op(self, type):
        dtype = TYPES[type]
        legal = [op for op in OPS if op.spelling(dtype) and is_exact(op.name[3:], NUMPY[type])]
        return self.random.choice(legal) if legal else None

    def scalar(self, type):
        if (op := self.some_op(type)) is None:
            return
        name, operands = op.name[3:], [self.pick(type) for _ in range(op.arity())]
        if NUMPY[type].kind in "iu" and (name in DIVISIONS or "shift" in name):
            operands[1] = self.constant(type, self.random.randint(1, 7))
        result = dtype_of(op.result_type(TYPES[type].type)).name
        text = f"{op.name} {', '.join(operands)} : {type}"
        self.define(result, text, lambda *values: compute(name, *values)[0], *operands)

    def some_cast(self, type):
        target = self.random.choice([t for t in self.types if (type, t) in CASTS] or [type])
        must_clamp = is_integer(NUMPY[target]) and is_float(NUMPY[type])
        return target, "saturate" if must_clamp else ""

    def cast(self, type):
        (target, mode), value = self.some_cast(type), self.pick(type)
        text = f"nv.cast {mode} {value} : {type} to {target}"
        self.define(target, text, lambda x: cast(x, NUMPY[target], mode)[0], value)

    def where(self, type):
        operands = self.pick("i1"), self.pick(type), self.pick(type)
        self.define(type, f"nv.where {', '.join(operands)} : {type}", np.where, *operands)

    def vector(self, type):
        """Loads four neighbours, replaces one, casts them and stores them."""
        (target, mode), value = self.some_cast(type), self.pick(type)
        start, end, lane = (self.random.choice(n) for n in ([0, 4], [0, 4], range(4)))
        before, after = f"vector<4x{type}>", f"vector<4x{target}>"
        loaded, changed, converted = self.fresh(), self.fresh(), self.fresh()
        self.lines += [
            f"{loaded} = nv.load %{type}[%t, %c{start}] : {self.memref(type)}, {before}",
            f"{changed} = nv.insert {value}, {loaded}[{lane}] : {before}",
            f"{converted} = nv.cast {mode} {changed} : {before} to {after}",
            f"nv.store {converted}, %{target}[%t, %c{end}] : {self.memref(target)}, {after}",
        ]

        def step(state, active):
            lanes = state[type][:, start : start + 4].copy()
            lanes[:, lane] = state[value]
            result = cast(lanes.ravel(), NUMPY[target], mode)[0].reshape(-1, 4)
            state[target][active, end : end + 4] = result[active]

        self.steps.append(step)

    def region(self, depth, arguments, types):
        """Returns the region's steps and the values that it yields."""
        outer = self.steps, self.scope
        self.steps, self.scope = [], [*self.scope, *arguments]
        self.statements(self.random.randint(0, 4), depth)
        yielded = [self.pick(type) for type in types]
        self.lines.append(f"nv.yield {', '.join(yielded)} : {', '.join(types)} }}")
        steps, (self.steps, self.scope) = self.steps, outer
        return steps, yielded

    def results(self):
        types = self.random.choices(self.types[-2:], k=self.random.randint(1, 3))
        return [self.fresh() for _ in types], types

    def branch(self, depth):
        condition, (names, types) = self.pick("i1"), self.results()
        self.lines.append(f"{', '.join(names)} = nv.if {condition} -> ({', '.join(types)}) {{")
        first, if_true = self.region(depth, [], types)
        self.lines.append("else {")
        second, if_false = self.region(depth, [], types)

        def step(state, active):
            taken = state[condition]
            run(first, state, active & taken)
            run(second, state, active & ~taken)
            for name, a, b in zip(names, if_true, if_false, strict=True):
                state[name] = np.where(taken, state[a], state[b])

        self.steps.append(step)
        self.scope += zip(names, types, strict=True)

    def loop(self, depth):
        names, types = self.results()
        initial, carried = [self.pick(type) for type in types], [self.fresh() for _ in types]
        counter, lower, upper = self.fresh(), self.pick("index"), f"%c{self.random.randint(1, 4)}"
        pairs = ", ".join(map(" = ".join, zip(carried, initial, strict=True)))
        self.lines.append(
            f"{', '.join(names)} = nv.for {counter} = {lower} to {upper} step %c1 "
            f"iter_args({pairs}) -> ({', '.join(types)}) {{"
        )
        arguments = [(counter, "index"), *zip(carried, types, strict=True)]
        body, yielded = self.region(depth, arguments, types)

        def step(state, active):
            values = [state[name] for name in initial]
            for trip in range(state[lower][0], state[upper][0]):
                state.update(zip(carried, values, strict=True), **{counter: np.full(THREADS, trip)})
                run(body, state, active)
                values = [state[name] for name in yielded]
            state.update(zip(names, values, strict=True))

        self.steps.append(step)
        self.scope += zip(names, types, strict=True)


def run(steps, state, active):
    for step in steps:
        step(state, active)
