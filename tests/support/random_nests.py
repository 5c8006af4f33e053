"""Random nests of loops with independent iterations, bound at random, and the same in Python."""

from dataclasses import dataclass, field

import numpy as np

from . import shared
from .twin_program import TwinProgram, listed, subscript

SIDE = 20
THREADS, BLOCKS = ["TIDx", "TIDy", "TIDz"], ["BIDx", "BIDy", "Stream"]
LOCAL = ["Serial", "Unroll", "Unswitch", "Vectorize", "MisalignedVectorize", "Group"]
OPS = {"add": "{} + {}", "max": "max({}, {})", "min": "min({}, {})", "bitwise_xor": "{} ^ {}"}
ARGMAX = """-> (i32, i32) {
  %more = nv.gt %b, %a : i32
  %same = nv.eq %b, %a : i32
  %least = nv.min %i, %j : i32
  %winner = nv.where %more, %j, %i : i32
  %place = nv.where %same, %least, %winner : i32
  %most = nv.max %a, %b : i32
  nv.yield %most, %place : i32, i32
}"""


@dataclass(eq=False)
class Buffer:
    name: str
    loops: list
    """The counters that its first store went by, one for each dimension."""
    type: str
    touched_in: set = field(default_factory=set)
    rewritten_in: set = field(default_factory=set)


class RandomNest(TwinProgram):
    def __init__(self, name, seed):
        super().__init__(seed)
        self.loops, self.bindings = [], []
        self.outputs, self.readable = {}, []
        self.share_of_blocks = self.random.choice([0, 0.3])
        self.spreads, least = False, self.random.randint(1, 3)
        while (least := least - 1) >= 0 or not self.spreads:
            self.loop()
            self.statements(1)
        arguments = {"x": "memref<?x?xi32>", "n": "index", "m": "index", **self.outputs}
        mark = self.random.choice(["", " {nv.restrict}"])
        head = ", ".join(f"%{n}: {t}{mark * (t != 'index')}" for n, t in arguments.items())
        constants = [f"%c{n} = nv.constant {n} : index" for n in range(SIDE)]
        constants += [f"%k{n} = nv.constant {n} : i32" for n in (0, 1, 7, 255)]
        self.text = "\n".join([f"nv.kernel @{name}({head}) {{", *constants, *self.lines, "}\n"])

    def arguments(self):
        x = np.random.default_rng(self.random.randrange(99)).integers(0, 99, (SIDE, SIDE), "i4")
        sizes = [self.random.choice([0, 1, 3, 7, 12, 17, SIDE]) for _ in range(2)]
        outputs = [
            np.zeros([SIDE] * type.count("?"), "f4" if "f32" in type else "i4")
            for type in self.outputs.values()
        ]
        return [x, *sizes, *outputs]

    def case(self, shape):
        """The arguments, what they must hold afterwards, and the launch's shape."""
        found = self.arguments()
        expected = [each.copy() if hasattr(each, "copy") else each for each in found]
        self.run(expected)
        return found, expected, shape

    def run(self, arguments):
        names = dict(zip(["x", "n", "m", *self.outputs], arguments, strict=True))
        names |= {f"c{n}": n for n in range(SIDE)} | {f"k{n}": n for n in (0, 1, 7, 255)}
        exec("\n".join(self.python), names | {"np": np})

    def output(self, rank, element="i32"):
        name = self.fresh()
        self.outputs[name] = f"memref<{'?x' * rank}{element}>"
        return name

    def value(self):
        choice = self.random.random()
        if choice < 0.1:
            *_, row, column = ["c3", "c2", *self.loops]
            code = self.load("x", [row, "c1"], "memref<?x?xi32>")
            code = self.define(f"nv.bitwise_and %{code}, %k7 : i32", f"{code} & 7")
            row = self.define(f"nv.cast %{code} : i32 to index", code)
            return self.load("x", [row, column], "memref<?x?xi32>")
        if choice < 0.4:
            return self.load("x", ["c3", "c2", *self.loops][-2:], "memref<?x?xi32>")
        if choice < 0.5 and self.loops:
            counter = self.random.choice(self.loops)
            return self.define(f"nv.cast %{counter} : index to i32", counter)
        if choice < 0.75 and (buffer := self.pick_buffer(lambda b: b.rewritten_in)):
            common, inner = self.split(buffer)
            indices = [self.scrambled(inner) for _ in buffer.loops[len(common) :]]
            buffer.touched_in.update(inner)
            return self.load(buffer.name, [*common, *indices], buffer.type)
        a, b = self.random.choice(self.values), self.random.choice(self.values[-2:])
        total = self.define(f"nv.add %{a}, %{b} : i32", f"{a} + {b}")
        return self.define(f"nv.bitwise_and %{total}, %k255 : i32", f"{total} & 255")

    def split(self, buffer):
        common = [counter for counter in self.loops if counter in buffer.loops]
        return common, self.loops[len(common) :]

    def pick_buffer(self, spoilt_in):
        usable = [b for b in self.readable if spoilt_in(b).isdisjoint(self.loops)]
        return self.random.choice(usable[-3:]) if usable else None

    def scrambled(self, counters):
        counter = self.random.choice(counters or ["c1"])
        if self.random.random() < 0.5:
            return counter
        return self.define(f"nv.sub %c{SIDE - 1}, %{counter} : index", f"{SIDE - 1} - {counter}")

    def statements(self, count):
        choices = [self.write] * 3 + [self.rewrite, self.count, self.branch, self.through_shared]
        choices += [self.loop] * 4 * (len(self.loops) < 3 and len(self.lines) < 70)
        for _ in range(count):
            self.values.append(self.value())
            self.random.choice(choices)()

    def write(self):
        name = self.output(len(self.loops))
        self.store(self.values[-1], name, self.loops, self.outputs[name])
        self.readable.append(Buffer(name, list(self.loops), self.outputs[name]))

    def rewrite(self):
        buffer = self.pick_buffer(lambda b: b.touched_in)
        if buffer and len(buffer.loops) == len(self.loops):
            common, inner = self.split(buffer)
            indices = [*common, *(self.scrambled([counter]) for counter in inner)]
            old, value = self.load(buffer.name, indices, buffer.type), self.values[-1]
            new = self.define(f"nv.bitwise_xor %{old}, %{value} : i32", f"{old} ^ {value}")
            self.store(new, buffer.name, indices, buffer.type)
            buffer.touched_in.update(inner)
            buffer.rewritten_in.update(inner)

    def count(self):
        name, value = self.output(0), self.values[-1]
        self.emit(f"nv.atomic add %{value}, %{name}[] : memref<i32>", f"{name}[()] += {value}")

    def through_shared(self):
        if set(self.bindings) & set(THREADS) or len(self.loops) > 2:
            return
        name, type, counter = self.fresh(), shared(f"{SIDE}xi32"), self.fresh()
        self.emit(f"%{name} = nv.alloc : {type}", f"{name} = [0] * {SIDE}")
        end = self.define(f"nv.constant {SIDE} : index", SIDE)
        axis = self.random.choice([*THREADS, "Vectorize"])
        head = f"nv.for {axis} %{counter} = %c0 to %{end} step %c1 {{"
        self.emit(head, f"for {counter} in range({SIDE}):")
        self.indent += "  "
        value = self.load("x", [["c0", *self.loops][-1], counter], "memref<?x?xi32>")
        self.store(value, name, [counter], type)
        self.indent = self.indent[:-2]
        self.emit("}")
        self.values.append(self.load(name, [self.scrambled(self.loops)], type))
        self.write()

    def condition(self):
        if self.loops and self.random.random() < 0.6:
            counter, bound = self.loops[-1], self.random.choice(["n", "m", "c9"])
            return self.define(f"nv.lt %{counter}, %{bound} : index", f"{counter} < {bound}")
        a, b = self.value(), self.random.choice(self.values)
        return self.define(f"nv.gt %{a}, %{b} : i32", f"{a} > {b}")

    def branch(self):
        condition = self.condition()
        self.emit(f"nv.if %{condition} {{", f"if {condition}:")
        self.inside(lambda: self.statements(self.random.randint(1, 2)))

    def binding(self):
        choice = self.random.random()
        pool = BLOCKS if choice < self.share_of_blocks else THREADS if choice < 0.7 else LOCAL
        return self.random.choice([each for each in pool if each not in self.bindings] or LOCAL)

    def loop(self, kind=None, initial=None):
        kind = kind or self.random.choice([None, None, "argmax", "float", *OPS])
        is_root = initial is None
        if is_root:
            initial = [
                self.random.choice(self.values) for _ in range(bool(kind) + (kind == "argmax"))
            ]
            if kind == "float":
                initial = [self.define(f"nv.cast %{initial[0]} : i32 to f32", initial[0])]
        types = ", ".join(["f32" if kind == "float" else "i32"] * len(initial))
        counter, carried, results = self.fresh(), *([self.fresh() for _ in initial] for _ in "cr")
        lower = self.random.choice(["c0", "c0", "c0", "c1"])
        upper = self.random.choice(["n", "m", "n", "c4", "c8", *self.loops[-1:]])
        step, binding = self.random.choice(["c1", "c1", "c1", "c3"]), self.binding()
        head = f"nv.for {binding} %{counter} = %{lower} to %{upper} step %{step}"
        if kind:
            pairs = ", ".join(f"%{a} = %{b}" for a, b in zip(carried, initial, strict=True))
            head = f"{listed(results)} = {head} iter_args({pairs}) -> ({types})"
            self.python.append(f"{self.indent}{subscript(carried)} = {subscript(initial)}")
        self.emit(head + " {", f"for {counter} in range({lower}, {upper}, {step}):")

        def body():
            self.statements(self.random.randint(0 if kind else 1, 2))
            if kind:
                last = self.reduce(kind, carried)
                self.emit(
                    f"nv.yield {listed(last)} : {types}",
                    f"{subscript(carried)} = {subscript(last)}",
                )

        self.loops.append(counter)
        self.bindings.append(binding)
        self.spreads |= binding not in LOCAL
        self.inside(body)
        del self.loops[-1], self.bindings[-1]
        if kind:
            self.python.append(f"{self.indent}{subscript(results)} = {subscript(carried)}")
        for result in results if is_root else ():
            name = self.output(len(self.loops), types[:3])
            self.store(result, name, self.loops, self.outputs[name])
            if kind != "float":
                self.values.append(
                    self.define(f"nv.bitwise_and %{result}, %k255 : i32", f"{result} & 255")
                )
        return results

    def reduce(self, kind, carried):
        if len(self.loops) < 3 and self.random.random() < 0.4:
            carried = self.loop(kind, carried)
            if self.random.random() < 0.6:
                return carried
        value, first = self.value(), carried[0]
        if kind == "float":
            value = self.define(f"nv.cast %{value} : i32 to f32", value)
            root = self.define(f"nv.sqrt %{value} : f32", f"{value} ** 0.5")
            return [self.define(f"nv.add %{root}, %{first} : f32", f"{first} + {root}")]
        if kind != "argmax":
            return [
                self.define(f"nv.{kind} %{first}, %{value} : i32", OPS[kind].format(first, value))
            ]
        results, place = [self.fresh(), self.fresh()], self.value()
        sides = f"(%a = %{first}, %i = %{carried[1]}), (%b = %{value}, %j = %{place})"
        best = f"max(({first}, {carried[1]}), ({value}, {place}), key=lambda p: (p[0], -p[1]))"
        self.emit(
            f"{listed(results)} = nv.combine {sides} {ARGMAX}", f"{subscript(results)} = {best}"
        )
        return results
