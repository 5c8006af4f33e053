"""Seeded graphs of linalg ops on buffers of integers, each with a NumPy twin.

They permute, reshape, reduce, gather and overwrite their buffers and return some, so that ops join
earlier launches, and temporaries move into their copies or take their operands' layout.
"""

import random
from typing import NamedTuple

import numpy as np


class Buffer(NamedTuple):
    name: str
    axes: str


class RandomGraph:
    def __init__(self, seed):
        rng = self._rng = random.Random(seed)
        self._sizes = dict(zip("abc", rng.choices([1, 3, 9, 9, 9, 12, 12], k=3), strict=True))
        self._dynamic = rng.choice(["", "", "a", "bc", "abc"])
        self._lines, self._steps, self._copies = [], [], []
        usual = self._shuffled("abc")
        shapes = ["abc", usual, usual, self._shuffled("abc"), self._shuffled("abc")[:2], "c"]
        self._arguments = [Buffer(f"%x{n}", axes) for n, axes in enumerate(shapes)]
        self._buffers = [self._reshaped(each) for each in self._arguments]
        for _ in range(rng.randint(10, 18)):
            rng.choices([self._map, self._sum, self._copy, self._store], [10, 4, 4, 0.5])[0]()
        own = [each for each in self._buffers if each.name.startswith("%t")]
        self._results = [*self._copies, *own[-1:], *rng.sample(own, min(len(own), 1))]
        mark = rng.choice(["", " {nv.restrict}"])
        arguments = ", ".join(f"{x.name}: {self._type(x.axes)}{mark}" for x in self._arguments)
        types = ", ".join(self._type(each.axes) for each in self._results)
        self.text = "\n".join(
            [
                f"func.func @main({arguments}) -> ({types}) {{",
                *(f"%c{n} = arith.constant {n} : index" for n in range(3)),
                *(
                    f"%{x} = memref.dim %x0, %c{n} : {self._type('abc')}"
                    for n, x in enumerate("abc")
                ),
                "%one = arith.constant 1 : i32",
                *self._lines,
                f"return {', '.join(each.name for each in self._results)} : {types}\n}}",
            ]
        )

    def check(self, main):
        for side in (None, 0, 1, 600) if self._dynamic else (None,):
            sizes = self._sizes | ({} if side is None else {self._dynamic[0]: side})
            rng = np.random.default_rng(0)
            shapes = ([sizes[axis] for axis in each.axes] for each in self._arguments)
            given = [rng.integers(-99, 99, shape, "i4") for shape in shapes]
            arrays = {x.name: array.copy() for x, array in zip(self._arguments, given, strict=True)}
            for step in self._steps:
                step(arrays, sizes)
            found = main(*given)
            found = [*given, *(found if len(self._results) > 1 else [found])]
            for array, each in zip(found, [*self._arguments, *self._results], strict=True):
                np.testing.assert_array_equal(array, arrays[each.name], each.name, strict=True)

    def _shuffled(self, axes):
        return "".join(self._rng.sample(axes, len(axes)))

    def _side(self, axes, unknown="?"):
        is_known = not {*axes} & {*self._dynamic}
        return str(np.prod([self._sizes[axis] for axis in axes])) if is_known else unknown

    def _type(self, axes):
        return f"memref<{''.join(f'{self._side(each)}x' for each in axes)}i32>"

    def _pick(self):
        return self._rng.choice([*self._buffers, *self._buffers[-3:] * 2])

    def _allocate(self, axes, is_flat=False):
        """A flat one is a view of a buffer in which its first two axes are one."""
        name, type = f"%t{len(self._lines)}", self._type(axes)
        if is_flat and len(axes) == 3:
            name, parts = f"%v{len(self._lines)}", [axes[:2], axes[2]]
            sizes = [f"{name}_rows", f"%{axes[2]}"]
            sizes = [x for x, part in zip(sizes, parts, strict=True) if self._side(part) == "?"]
            shape = ", ".join(self._side(axis, f"%{axis}") for axis in axes)
            self._lines += [
                f"{name}_rows = arith.muli %{axes[0]}, %{axes[1]} : index",
                f"{name}_flat = memref.alloc({', '.join(sizes)}) : {self._type(parts)}",
                f"{name} = memref.expand_shape {name}_flat [[0, 1], [2]] output_shape [{shape}] "
                f": {self._type(parts)} into {type}",
            ]
        else:
            sizes = ", ".join(f"%{axis}" for axis in axes if axis in self._dynamic)
            self._lines.append(f"{name} = memref.alloc({sizes}) : {type}")
        self._steps.append(
            lambda at, sizes: at.update({name: np.ones([*map(sizes.get, axes)], "i4")})
        )
        return Buffer(name, axes)

    def _reshaped(self, x):
        """Now and then a view that joins two axes and parts them again."""
        if len(x.axes) < 3 or self._rng.random() < 0.6:
            return x
        name, type = f"%v{len(self._lines)}", self._type(x.axes)
        flat, groups = self._type([x.axes[:2], x.axes[2]]), "[[0, 1], [2]]"
        shape = ", ".join(self._side(axis, f"%{axis}") for axis in x.axes)
        self._lines += [
            f"{name}_flat = memref.collapse_shape {x.name} {groups} : {type} into {flat}",
            f"{name} = memref.expand_shape {name}_flat {groups} output_shape [{shape}] "
            f": {flat} into {type}",
        ]
        self._steps.append(lambda at, _: at.update({name: at[x.name]}))
        return Buffer(name, x.axes)

    def _generic(self, inputs, out, body, compute):
        """`compute` takes the inputs and the output, each along all the op's axes."""
        operands = [*inputs, out]
        axes = "".join(dict.fromkeys(out.axes + "".join(each.axes for each in inputs)))
        maps = (f"affine_map<({', '.join(axes)}) -> ({', '.join(x.axes)})>" for x in operands)
        kinds = ('"parallel"' if axis in out.axes else '"reduction"' for axis in axes)
        names, types = (
            ", ".join(x) for x in zip(*((x.name, self._type(x.axes)) for x in inputs), strict=True)
        )
        self._lines.append(f"""linalg.generic {{
            indexing_maps = [{", ".join(maps)}], iterator_types = [{", ".join(kinds)}]}}
            ins({names} : {types}) outs({out.name} : {self._type(out.axes)}) {{
          ^bb0({", ".join(f"%in{n}: i32" for n in range(len(operands)))}):
            {body} : i32
          }}""")

        def step(at, _):
            def spread(x):
                moved = at[x.name].transpose([x.axes.index(a) for a in axes if a in x.axes])
                return moved[(*(slice(None) if a in x.axes else None for a in axes), ...)]

            at[out.name][...] = compute(*map(spread, operands), at)

        self._steps.append(step)
        self._buffers.append(out)

    def _map(self):
        rng, x, y = self._rng, self._pick(), self._pick()
        axes = "".join(dict.fromkeys(x.axes + y.axes))
        older = [each for each in self._buffers if sorted(each.axes) == sorted(axes)]
        if older and rng.random() < 0.2:
            out = rng.choice(older)
        else:
            out = self._allocate(self._shuffled(axes), is_flat=rng.random() < 0.2)
        tables = [t for t in self._buffers if t.name.startswith("%t") and t != out and t.axes]
        tables = [t for t in tables if not ({*t.axes} - {*axes}) & {*self._dynamic}]
        table = rng.choice(tables) if tables and rng.random() < (0.15 if axes else 0.8) else None
        lines = ["%k = arith.constant 3 : i32"]
        if table:
            first = ", ".join(["%c0"] * len(table.axes))
            lines = [f"%k = memref.load {table.name}[{first}] : {self._type(table.axes)}"]
        lines += ["%p = arith.muli %in0, %k : i32", "%r = arith.subi %p, %in1 : i32"]

        def compute(x, y, _, at):
            return np.subtract(
                np.multiply(x, at[table.name].flat[:1].sum(dtype="i4") if table else 3), y
            )

        self._generic([x, y], out, "\n".join([*lines, "linalg.yield %r"]), compute)

    def _sum(self):
        x = self._pick()
        out = self._allocate(self._shuffled(x.axes)[self._rng.choice([1, 1, 2, 3]) :])
        self._lines.append(f"linalg.fill ins(%one : i32) outs({out.name} : {self._type(out.axes)})")
        summed = tuple(range(len(out.axes), len(x.axes)))
        body = "%r = arith.addi %in0, %in1 : i32\nlinalg.yield %r"
        self._generic([x], out, body, lambda x, *_: np.add(1, x.sum(summed, "i4")))

    def _copy(self):
        """As a rule it is returned, and nothing else reaches it."""
        x = self._pick()
        out = self._allocate(self._shuffled(x.axes))
        self._generic([x], out, "linalg.yield %in0", lambda x, *_: x)
        self._copies.append(out)
        if self._rng.random() < 0.8:
            self._buffers[-1] = x

    def _store(self):
        """It ends a run of ops."""
        x = self._pick()
        if not {*x.axes} & {*self._dynamic}:
            first = ", ".join(["%c0"] * len(x.axes))
            self._lines.append(f"memref.store %one, {x.name}[{first}] : {self._type(x.axes)}")
            self._steps.append(lambda at, _: np.put(at[x.name], 0, 1))
