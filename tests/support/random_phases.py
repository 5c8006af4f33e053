"""Random sequences of loops that pass data through buffers of every kind, and the same in Python.

Each loop keeps the promise of independence, and reads nothing unwritten. Some programs read a
thread's or a block's copy of a buffer from another, or across a split; those must be refused.
"""

from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .twin_program import TwinProgram

WIDTH, ROWS = 16, 3
INPUT = f"memref<{ROWS}x{WIDTH}xi32>"
THREADS, SERIAL = ["TIDx", "TIDx", "TIDx", "TIDy"], ["Serial", "Unroll", "Unswitch", "Vectorize"]
INDICES, INTEGERS = range(WIDTH + 1), (0, 1, 7, 255)
ORDERS = ["same", "same", "reversed", "rotated", "shifted"]
# The ways in which a loop leaves out some elements.
BOUNDS = {
    "half": {"upper": "c8"},
    "late": {"lower": "c1"},
    "strided": {"step": "c3"},
    "huge": {"step": "huge"},
}
GUARDS = {"guarded": ("lt", "m"), "limited": ("le", "limit")}
PARTS = [*BOUNDS, *GUARDS, "short", "short", "guarded", "guarded", "half"]
SEED = 2024


@dataclass(eq=False)
class Buffer:
    name: str
    type: str
    memory: str
    has_rows: bool = False
    """Its second row is its first, one element further on."""
    scattered_by: tuple | None = None
    """The binding and the order of the loop that left each copy with only a part."""
    is_lost: bool = False

    def is_copied_along(self, binding):
        return self.memory != "global" and (
            binding in ("BIDx", "BIDz") or (self.memory == "register" and binding in THREADS)
        )


class RandomPhases(TwinProgram):
    def __init__(self, name, seed, index_bits=64):
        super().__init__(seed)
        self.index_bits, self.arrays, self.depth = index_bits, {}, 0
        self.by_hand = self.random.choice([None] * 8 + ["BIDx", "BIDy", "BIDy", "TIDx"])
        self.blocks = ["BIDz" if self.by_hand == "BIDx" else "BIDx"]
        self.own = ["id"] if self.by_hand in ("BIDx", "BIDy") else []
        """Each block that is indexed by hand has its own part of every array."""
        self.has_dead_code = self.chance(0.4)
        if self.by_hand:
            self.emit(f"%id = nv.id {self.by_hand}")
        self.buffers = [self.buffer() for _ in range(self.random.randint(1, 2))]
        self.read(None, "TIDx")
        self.phases(self.random.randint(2, 4))
        self.read(self.random.choice(self.buffers))
        if self.own and self.chance(0.4):
            self.split(None)
            self.total()
        mark = " {nv.restrict}" * self.chance(0.6)
        head = [f"%x: {INPUT}{mark}", *(f"%{each}: index" for each in ("n", "m", "huge", "limit"))]
        head += [f"%{array}: {type}{mark}" for array, (type, _) in self.arrays.items()]
        clauses = f"block_size({WIDTH}) synchronization(auto)" * (self.by_hand == "TIDx")
        constants = [f"%c{n} = nv.constant {n} : index" for n in INDICES]
        constants += [f"%k{n} = nv.constant {n} : i32" for n in INTEGERS]
        first = f"nv.kernel @{name}({', '.join(head)}) {clauses} {{"
        self.text = "\n".join([first, *constants, *self.lines, "}\n"])

    def case(self, shape):
        """The arguments, what they must hold afterwards, and the launch's shape."""
        x = np.random.default_rng(self.random.randrange(99)).integers(1, 99, (ROWS, WIDTH), "i4")
        sizes = [self.random.choice([0, 1, 4, 7, 12, 13, WIDTH]) for _ in "nm"]
        top = 1 << self.index_bits - 1
        sizes.append(self.random.choice([top // 2, top // 4 + 1, top // 256, top - 2 * WIDTH]))
        sizes.append(self.random.choice([top - 1, top // 2, -top // 2, -top]))
        found, expected = (
            [x.copy(), *sizes, *(f() for _, f in self.arrays.values())] for _ in "ab"
        )
        names = dict(zip(["x", "n", "m", "huge", "limit", *self.arrays], expected, strict=True))
        names |= {f"c{n}": n for n in INDICES} | {f"k{n}": n for n in INTEGERS}
        for position in range(ROWS if self.own else 1):
            exec("\n".join(self.python), names | {"id": position, "uniform": uniform})
        if self.own:
            others = 2 if shape else 1
            grid = (ROWS, 1, others) if self.by_hand == "BIDx" else (others, ROWS)
            shape = {**shape, "grid": grid}
        return found, expected, {"grid": 1} if self.by_hand == "TIDx" else shape

    def chance(self, probability):
        return self.random.random() < probability

    # Buffers

    def array(self, *sizes, element="i32", is_own=True):
        name, shape = self.fresh(), (*[ROWS] * (is_own and len(self.own)), *sizes)
        sizes = [self.random.choice([size, "?"]) for size in shape]
        type = f"memref<{''.join(f'{size}x' for size in sizes)}{element}>"
        dtype = {"i32": "i4", "i8": "i1", "f16": "f2", "f32": "f4"}[element]
        self.arrays[name] = type, lambda: np.zeros(shape, dtype)
        return name, type

    def window(self):
        name, outer = self.fresh(), len(self.own)
        shape, strides = [*[ROWS] * outer, 2, WIDTH], [*[2 * WIDTH] * outer, 1, 1]
        type = f"memref<{'x'.join(map(str, shape))}xi32, strided<{strides}>>"
        in_bytes = [4 * stride for stride in strides]
        self.arrays[name] = (
            type,
            lambda: as_strided(np.zeros(2 * WIDTH * ROWS, "i4"), shape, in_bytes),
        )
        return name, type

    def buffer(self):
        kinds = ["shared", "shared", "global", "window"] + ["register"] * 2 * (
            self.by_hand != "TIDx"
        )
        kind = self.random.choice(kinds)
        if kind == "window":
            return Buffer(*self.window(), "global", has_rows=True)
        if kind == "global":
            return Buffer(*self.array(WIDTH), kind)
        buffer = Buffer(self.fresh(), f"memref<{WIDTH}xi32, #nv.memory<{kind}>>", kind)
        self.emit(f"%{buffer.name} = nv.alloc : {buffer.type}", f"{buffer.name} = {{}}")
        self.refill(buffer)
        return buffer

    def place(self, buffer, index):
        """The operands of an access. A loop must keep to one row of a buffer that it writes."""
        outer = self.own if buffer.memory == "global" else []
        row = [self.random.choice(["c0", "c1"])] * buffer.has_rows
        return buffer.name, [*outer, *row, index], buffer.type

    # Loops and indices

    def binding(self, buffer=None):
        """Seldom one that scatters the buffer."""
        blocks = self.blocks * (1 if self.depth else 3)
        pool = [*THREADS * 2, *blocks, *SERIAL, "MisalignedVectorize"]
        if buffer and self.chance(0.6):
            pool = [each for each in pool if not buffer.is_copied_along(each)]
        return self.random.choice(pool)

    @contextmanager
    def region(self, mlir, python):
        self.emit(mlir and mlir + " {", python)
        outer = self.values, self.indent
        self.values, self.indent = list(self.values), self.indent + "  "
        yield
        self.values, self.indent = outer
        self.emit("}" if mlir else "")

    def branch(self, comparison, a, b, type="index"):
        symbol = {"lt": "<", "le": "<=", "gt": ">"}[comparison]
        condition = self.define(f"nv.{comparison} %{a}, %{b} : {type}", f"{a} {symbol} {b}")
        return self.region(f"nv.if %{condition}", f"if {condition}:")

    @contextmanager
    def loop(self, binding, lower="c0", upper=f"c{WIDTH}", step="c1"):
        counter = self.fresh()
        head = f"nv.for {binding} %{counter} = %{lower} to %{upper} step %{step}"
        with self.region(head, f"for {counter} in range({lower}, {upper}, {step}):"):
            self.dead_code()
            yield counter

    @contextmanager
    def sweep(self, binding, order="same", is_whole=False):
        """Gives a counter, and an index that differs for each value of it."""
        part = "whole" if is_whole or self.chance(0.55) else self.random.choice(PARTS)
        end = f"c{WIDTH - (order == 'shifted')}"
        if self.by_hand == "TIDx":
            with self.region("", f"for id in range({WIDTH}):"), self.branch("lt", "id", end):
                yield "id", self.index("id", order)
            return
        bounds = {"upper": end, **BOUNDS.get(part, {})}
        if part == "short":
            bounds["upper"] = self.define(f"nv.min %n, %{end} : index", f"min(n, {end})")
        with self.loop(binding, **bounds) as counter:
            if part in GUARDS:
                with self.branch(GUARDS[part][0], counter, GUARDS[part][1]):
                    yield counter, self.index(counter, order)
            else:
                yield counter, self.index(counter, order)

    def index(self, counter, order):
        last = WIDTH - 1
        if order == "reversed":
            return self.define(f"nv.sub %c{last}, %{counter} : index", f"{last} - {counter}")
        if order == "same":
            return counter
        further = self.define(f"nv.add %{counter}, %c1 : index", f"{counter} + 1")
        if order == "shifted":
            return further
        return self.define(f"nv.mod %{further}, %c{WIDTH} : index", f"{further} % {WIDTH}")

    def mixed(self, a, b):
        total = self.define(f"nv.add %{a}, %{b} : i32", f"{a} + {b}")
        return self.define(f"nv.bitwise_and %{total}, %k255 : i32", f"{total} & 255")

    def input(self, counter, row=None):
        value = self.load("x", [row or f"c{self.random.randrange(ROWS)}", counter], INPUT)
        return self.mixed(value, self.random.choice(self.values))

    # Phases

    def phases(self, count):
        choices = [self.fill, self.update, self.read, self.copy] * 2 + [self.count, self.tickets]
        if self.by_hand != "TIDx":
            choices += [self.poke, self.poke, self.peek, self.tiles, self.tiles, self.draw]
        choices += [self.repeat, self.repeat, self.maybe] * (self.depth < 2)
        choices += [self.split, self.split] * (self.depth == 0)
        for _ in range(count):
            self.dead_code()
            self.random.choice(choices)(self.random.choice(self.buffers))

    def wrote(self, buffer, binding, order):
        if buffer.is_copied_along(binding):
            buffer.is_lost |= buffer.scattered_by not in (None, (binding, order))
            buffer.scattered_by = binding, order

    def refill(self, buffer, row=None):
        binding = self.random.choice(SERIAL + THREADS * 2 * (buffer.memory == "shared"))
        with self.sweep(binding, self.random.choice(ORDERS[:3]), True) as (counter, index):
            self.store(self.input(counter, row), *self.place(buffer, index))
        buffer.scattered_by, buffer.is_lost = None, False

    def prepare(self, buffer, may_follow=True):
        """Mostly makes it safe to read. Gives a binding and an order to read it with."""
        if buffer.scattered_by and not buffer.is_lost and may_follow and self.chance(0.7):
            return buffer.scattered_by
        if buffer.scattered_by or buffer.is_lost:
            if self.chance(0.7):
                self.refill(buffer)
            elif self.by_hand != "TIDx":
                self.random.choice([self.poke, self.fill])(buffer)
        return self.binding(), self.random.choice(ORDERS)

    def fill(self, buffer):
        binding, order = self.binding(buffer), self.random.choice(ORDERS)
        with self.sweep(binding, order) as (counter, index):
            value = self.input(counter)
            if self.chance(0.15):
                with self.branch("gt", value, self.input(counter), "i32"):
                    self.store(value, *self.place(buffer, index))
            else:
                self.store(value, *self.place(buffer, index))
        self.wrote(buffer, binding, order)
        if self.by_hand != "TIDx" and self.chance(0.2):
            self.poke(buffer)

    def update(self, buffer):
        binding, order = self.prepare(buffer)
        with self.sweep(binding, order) as (counter, index):
            place = self.place(buffer, index)
            self.store(self.mixed(self.load(*place), self.input(counter)), *place)
        self.wrote(buffer, binding, order)

    def copy(self, buffer):
        target = self.random.choice(self.buffers)
        if target is buffer:
            return self.update(buffer)
        binding, order = self.prepare(buffer)
        with self.sweep(binding, order) as (counter, index):
            self.store(self.load(*self.place(buffer, index)), *self.place(target, counter))
        return self.wrote(target, binding, "same")

    def read(self, buffer, binding=None):
        binding, order = self.prepare(buffer) if buffer else (binding, "same")
        name, type = self.array(WIDTH)
        with self.sweep(binding, order) as (counter, index):
            value = self.load(*self.place(buffer, index)) if buffer else self.input(index)
            self.store(value, name, [*self.own, counter], type)

    def poke(self, buffer):
        index = self.random.choice(["c0", "c0", "c5"])
        self.store(self.input("c2"), *self.place(buffer, index))

    def peek(self, buffer):
        self.prepare(buffer, may_follow=False)
        self.values.append(self.load(*self.place(buffer, self.random.choice(["c0", "c1", "c5"]))))

    def add(self, value, name, indices, type):
        cell = f"{name}[{', '.join(indices) or '()'}]"
        at = ", ".join(f"%{index}" for index in indices)
        old = self.define(f"nv.atomic add %{value}, %{name}[{at}] : {type}", f"int({cell})")
        self.python.append(f"{self.indent}{cell} += {value}")
        return old

    def total(self):
        """Every block that is indexed by hand adds to it, though it uses no id."""
        name, type = self.array(is_own=False)
        with self.sweep(self.binding()) as (counter, _):
            self.add(self.input(counter), name, [], type)

    def count(self, buffer):
        """A histogram."""
        if buffer.memory == "register" or buffer.has_rows or self.chance(0.5):
            self.total()
            return
        self.prepare(buffer, may_follow=False)
        with self.sweep(binding := self.binding(buffer)) as (counter, _):
            value = self.input(counter)
            low = self.define(f"nv.bitwise_and %{value}, %k7 : i32", f"{value} & 7")
            self.add(value, *self.place(buffer, self.define(f"nv.cast %{low} : i32 to index", low)))
        self.wrote(buffer, binding, "rotated")

    def tickets(self, buffer):
        """Their sum does not depend on the order in which they are drawn."""
        if buffer.memory == "register":
            return self.count(buffer)
        self.prepare(buffer, may_follow=False)
        name, type = self.array(is_own=False)
        with self.sweep(binding := self.binding()):
            self.add(self.add("k1", *self.place(buffer, "c0")), name, [], type)
        return self.wrote(buffer, binding, "rotated")

    def tiles(self, buffer):
        """The iterations of a loop over blocks reuse a buffer, each writing the same part of it."""
        is_whole, is_written = self.chance(0.7), buffer.memory != "global"
        if not is_whole:
            self.prepare(buffer, may_follow=False)
        name, type = self.array(ROWS, WIDTH)
        with self.loop(self.blocks[0], upper=f"c{ROWS}") as row:
            if is_written and is_whole:
                self.refill(buffer, row)
            elif is_written and self.chance(0.5):
                self.store(self.input("c1", row), *self.place(buffer, "c0"))
            elif is_written:
                with self.sweep("TIDx") as (counter, index):
                    self.store(self.input(counter, row), *self.place(buffer, index))
            with self.sweep("TIDx", self.random.choice(ORDERS)) as (counter, index):
                value = self.load(*self.place(buffer, index))
                self.store(value, name, [*self.own, row, counter], type)
        buffer.is_lost |= is_written

    def draw(self, _):
        """Random numbers, from an element that need not start a round of Philox."""
        element = self.random.choice(["f16", "f16", "i8", "f32"])
        name, type = self.array(WIDTH, element=element)
        drawn, first = element.replace("i8", "f32"), self.random.choice(["n", "m", "c3", "c4"])
        seed = self.define(f"nv.constant {SEED} : ui64", str(SEED))
        with self.sweep(self.binding()) as (counter, _):
            at = self.define(f"nv.add %{first}, %{counter} : index", f"{first} + {counter}")
            mlir = f"nv.rng_uniform %{seed}, %{seed}, %{at} : {drawn}"
            value = self.define(mlir, f"uniform({at}, 'f{int(drawn[1:]) // 8}')")
            if element == "i8":
                scale = self.define("nv.constant 64.0 : f32", "64")
                value = self.define(f"nv.mul %{value}, %{scale} : f32", f"{value} * {scale}")
                value = self.define(f"nv.cast %{value} : f32 to i8", f"int({value})")
            self.store(value, name, [*self.own, counter], type)

    def nested(self):
        self.depth += 1
        self.phases(self.random.randint(1, 3))
        self.depth -= 1

    def repeat(self, _):
        with self.loop("Serial", upper=self.random.choice(["c1", "c2", "c3", "m"])):
            self.nested()

    def maybe(self, _):
        with self.branch("lt", "n", "c9"):
            self.nested()

    def split(self, _):
        self.emit("nv.segmenter_set")
        for buffer in self.buffers:
            buffer.is_lost |= buffer.memory != "global"
            # Threads that are indexed by hand promise to write anew all that they go on to read.
            if buffer.is_lost and self.by_hand == "TIDx":
                self.refill(buffer)

    def dead_code(self):
        if not (self.has_dead_code and self.chance(0.3)):
            return
        a, b, c, d = (f"%{self.fresh()}" for _ in range(4))
        axis = self.random.choice(["TIDx", "TIDx", "TIDy", "BIDx", "BIDy", "BIDz"])
        self.emit(f"{a} = nv.{self.random.choice(['id', 'id', 'id', 'extent'])} {axis}")
        loop = f"nv.for {b} = %c0 to %c2 step %c1"
        uses = [
            "",
            "",
            f"{b} = nv.mod {a}, %c2 : index {c} = nv.load %x[%c0, {b}] : {INPUT}",
            f"{b} = nv.lt {a}, %n : index nv.if {b} {{ {c} = nv.add {a}, {a} : index }}",
            f"{d} = {loop} iter_args({c} = %c0) -> (index) {{ nv.yield {a} : index }}",
        ]
        if self.chance(0.05):
            # The branch has an effect, which never happens; only its result is dead.
            name, type = self.array(is_own=False)
            effect = f"{c} = nv.atomic add %k1, %{name}[] : {type}"
            uses = [
                f"{b} = nv.lt %n, %c0 : index {d} = nv.if {b} -> (index) "
                f"{{ {effect} nv.yield {a} : index }} else {{ nv.yield %c0 : index }}"
            ]
        self.emit(self.random.choice(uses))


def uniform(element, dtype):
    """As docs/semantics.md defines it, with SEED for both the seed and the offset."""
    a, b, c, d, k0, k1 = SEED, 0, element // 4, 0, SEED, 0
    for _ in range(10):
        (high0, low0), (high1, low1) = divmod(0xD2511F53 * a, 2**32), divmod(0xCD9E8D57 * c, 2**32)
        a, b, c, d = high1 ^ b ^ k0, low1, high0 ^ d ^ k1, low0
        k0, k1 = (k0 + 0x9E3779B9) % 2**32, (k1 + 0xBB67AE85) % 2**32
    word = np.float32((a, b, c, d)[element % 4])
    return (word * np.float32(2**-32) + np.float32(2**-33)).astype(dtype) % 1
