"""Seeded functions of linalg ops on integers, which reuse buffers and views in every way.

Bodies also load through views of their own and hash their indices, and a reduction may take its
output as an input.
"""

import random
from typing import NamedTuple

import numpy as np


class Buffer(NamedTuple):
    name: str
    axes: str
    """A letter for each size; `u` is 1."""
    type: str
    storage: str


class RandomFunction:
    def __init__(self, name, seed):
        self.name, self._seed, self._lines = name, seed, []
        rng = self._rng = random.Random(seed)
        side = rng.choice([3, 9, 20])
        self._sizes = {"a": side, "b": side, "c": rng.choice([2, 12, 70, 130]), "u": 1}
        self._dynamic = rng.choice(["", "", "c", "abc"])
        shapes = ["abc", "ac", "ac", "ab", "ca", "a", "c", ""]
        self._arguments = [
            Buffer(f"%x{n}", axes, self._type(axes), f"%x{n}")
            for n, axes in enumerate(["abc", "ac", *rng.choices(shapes, k=3)])
        ]
        self._buffers = list(self._arguments)
        for n, letter in enumerate("abc"):
            self._add(f"%c{n} = arith.constant {n} : index")
            self._add(f"%{letter} = memref.dim %x0, %c{n} : {self._buffers[0].type}")
        for _ in range(rng.randint(2, 8)):
            self._statement(is_last=False)
        self._statement(is_last=True)
        arguments = ", ".join(f"{each.name}: {each.type}" for each in self._arguments)
        self.text = "\n".join([f"func.func @{name}({arguments}) {{", *self._lines, "return\n}\n"])

    def arrays(self):
        rng = np.random.default_rng(self._seed)
        shapes = ([self._sizes[axis] for axis in each.axes] for each in self._arguments)
        return [np.array(rng.integers(-99, 99, shape), "i4") for shape in shapes]

    def _add(self, line):
        self._lines.append(line)

    def _size(self, axis):
        return "?" if axis in self._dynamic else self._sizes[axis]

    def _type(self, axes, layout=""):
        return f"memref<{''.join(f'{self._size(axis)}x' for axis in axes)}i32{layout}>"

    def _temporary(self, axes):
        name, type = f"%t{len(self._lines)}", self._type(axes)
        sizes = ", ".join(f"%{axis}" for axis in axes if axis in self._dynamic)
        self._add(f"{name} = memref.alloc({sizes}) : {type}")
        self._add(f"{name}_first = arith.constant {self._rng.randint(-3, 3)} : i32")
        self._add(f"linalg.fill ins({name}_first : i32) outs({name} : {type})")
        return Buffer(name, axes, type, name)

    def _viewed(self, buffer):
        """Now and then with one more dimension, of size 1."""
        if not buffer.axes or self._rng.random() < 0.8:
            return buffer
        name, axes, rank = f"%v{len(self._lines)}", buffer.axes + "u", len(buffer.axes)
        groups = [[n] for n in range(rank - 1)] + [[rank - 1, rank]]
        sizes = ", ".join(f"%{a}" if a in self._dynamic else str(self._sizes[a]) for a in axes)
        self._add(
            f"{name} = memref.expand_shape {buffer.name} {groups} output_shape [{sizes}] "
            f": {buffer.type} into {self._type(axes)}"
        )
        return Buffer(name, axes, self._type(axes), buffer.storage)

    def _indices(self, buffer, may_turn):
        """Since a and b are of one size, either can stand for the other."""
        turn = str.maketrans("abu", "ba0" if may_turn and self._rng.random() < 0.15 else "ab0")
        return list(buffer.axes.translate(turn))

    def _gather(self, buffer, target, axes):
        """Lines that load %k. Of the target, an iteration may read only its own element."""
        rng, rank = self._rng, len(buffer.axes)
        letters = list(buffer.axes)
        if buffer.storage != target.storage:
            letters = [rng.choice([a, a, {"a": "b", "b": "a"}.get(a, a), "0"]) for a in letters]
        at = ", ".join(f"%i{a}" if a in axes else "%c0" for a in letters)
        way = rng.choice(["direct", "cast", "subview"])
        if way == "direct":
            return [f"%k = memref.load {buffer.name}[{at}] : {buffer.type}"]
        layout = f"strided<[{', '.join('?' * rank)}], offset: ?>"
        loose, single = (f"memref<{f'{size}x' * rank}i32, {layout}>" for size in "?1")
        cast = f"%loose = memref.cast {buffer.name} : {buffer.type} to {loose}"
        if way == "cast" or not rank:
            return [cast, f"%k = memref.load %loose[{at}] : {loose}"]
        return [
            cast,
            f"%single = memref.subview %loose[{at}]{[1] * rank}{[1] * rank} : {loose} to {single}",
            f"%k = memref.load %single[{', '.join(['%c0'] * rank)}] : {single}",
        ]

    def _hash(self, axes):
        """Lines that make %k by `index` arithmetic, which overflows now and then."""
        rng = self._rng
        lines = [f"%h0 = arith.addi %i{rng.choice(axes)}, %c1 : index"]
        for n in range(steps := rng.randint(1, 3)):
            op = rng.choice(["muli", "muli", "addi", "subi", "shli"])
            numbers = [rng.getrandbits(63), 2**63 - 2, rng.randint(1, 9)]
            number = rng.choice([2, 61, 63] if op == "shli" else numbers)
            lines += [
                f"%n{n} = arith.constant {number} : index",
                f"%h{n + 1} = arith.{op} %h{n}, %n{n} : index",
            ]
        last = rng.choice(["remsi", "remsi", "divsi", "minsi", "floordivsi"])
        return [
            *lines,
            f"%d = arith.constant {rng.choice([8, 1000])} : index",
            f"%h = arith.{last} %h{steps}, %d : index",
            "%k = arith.index_cast %h : index to i32",
        ]

    def _statement(self, is_last):
        rng = self._rng
        recent = [*self._buffers, *self._buffers[-2:] * 4]
        sources = rng.choices(recent, k=rng.randint(1, 2))
        covered = sorted({axis for each in sources for axis in each.axes})
        if is_last or rng.random() < 0.3:
            target = rng.choice(self._arguments if is_last else recent)
        else:
            target = self._temporary("".join(a for a in covered if rng.random() < 0.75))
        self._buffers.append(target)
        if rng.random() < 0.15:
            sources = [sources[0], target]
        operands = [self._viewed(each) for each in (*sources, target)]
        places = [self._indices(each, each.storage != target.storage) for each in operands]
        axes = sorted({axis for place in places for axis in place} - {"0"})
        is_reduction = set(axes) > set(target.axes)
        if rng.random() < 0.15 and target.storage != sources[0].storage and "c" in places[0]:
            # The same cells backwards, so that no loop can be shared.
            last = self._sizes["c"] - 1
            is_sized = any("c" in place for place in places[1:])
            places[0] = [f"{last} - c" if i == "c" and is_sized else i for i in places[0]]
        maps = ", ".join(f"affine_map<({', '.join(axes)}) -> ({', '.join(p)})>" for p in places)
        kinds = ", ".join('"parallel"' if a in target.axes else '"reduction"' for a in axes)
        *ins, out = operands
        first = rng.choice(["addi", "muli", "subi", "xori"])
        second = rng.choice(["addi", "addi", "maxsi", "minui", "xori", "subi"])
        other = "%old" if is_reduction or rng.random() < 0.3 else "%in0"
        counters = [f"%i{axis} = linalg.index {n} : index" for n, axis in enumerate(axes)]
        extra = [f"%k = arith.constant {rng.randint(1, 9)} : i32"]
        if (choice := rng.random()) < 0.25:
            extra = [*counters, *self._gather(rng.choice(recent), target, axes)]
        elif choice < 0.4 and axes:
            extra = [*counters, *self._hash(axes)]
        extra = "\n".join(extra)
        self._add(f"""linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
            ins({", ".join(e.name for e in ins)} : {", ".join(e.type for e in ins)})
            outs({out.name} : {out.type}) {{
          ^bb0({"".join(f"%in{n}: i32, " for n in range(len(ins)))}%old: i32):
            {extra}
            %m = {"arith.addi %in1, %k" if len(ins) > 1 else "arith.ori %k, %k"} : i32
            %p = arith.{first} %in0, %m : i32
            %q = arith.{second} {other}, %p : i32
            linalg.yield %q : i32
        }}""")
