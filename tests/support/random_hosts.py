"""Random memref functions whose loops and branches swap, select and allocate buffers.

Two buffers are either the same elements or share none, so an elementwise op may write any of them.
An op that reads other elements than it writes gets a target that is known to be none of its inputs.
"""

from itertools import count
from random import Random
from typing import NamedTuple

import numpy as np

SIZE, ARGUMENTS = 9, 3
_STATIC, _HALVES = f"memref<{SIZE}x{SIZE}xi32>", f"memref<{SIZE}x{2 * SIZE}xi32>"
_DYNAMIC, _STRIDED = "memref<?x?xi32>", "memref<?x?xi32, strided<[?, ?], offset: ?>>"
_SAME, _SWAPPED = "affine_map<(i, j) -> (i, j)>", "affine_map<(i, j) -> (j, i)>"


class Buffer(NamedTuple):
    name: str
    roots: frozenset[str] | None
    """The allocations that it may be; None for any."""


class RandomHost:
    def __init__(self, seed):
        self.name, self._random, self._numbers = f"host{seed}", Random(seed), count()
        self._type = t = self._random.choice([_STATIC, _DYNAMIC, _STRIDED])
        self._lines, self._scalars = [], ["%seed"]
        self._buffers = [Buffer(f"%a{n}", frozenset({f"%a{n}"})) for n in range(ARGUMENTS)]
        parameters = ", ".join(f"{buffer.name}: {t}" for buffer in self._buffers)
        self._lines += [f"%c{n} = arith.constant {n} : index" for n in range(SIZE + 1)]
        self._add(f"%state = memref.get_global @{self.name}_state : {_STATIC}")
        self._add(f"linalg.fill ins(%seed : i32) outs(%state : {_STATIC})")
        self._keep_root("%state", _STATIC)
        self._statements(6, depth=0)
        for target in self._buffers[:2]:
            self._elementwise(target, self._buffers[-1], self._scalars[-1])
        self.text = "\n".join(
            [
                f'memref.global "private" @{self.name}_state : {_STATIC} = dense<0>',
                f"func.func @{self.name}({parameters}, %seed: i32) {{",
                *self._lines,
                "func.return\n}\n",
            ]
        )

    def arguments(self, seed):
        arrays = np.random.default_rng(seed).integers(-99, 99, (ARGUMENTS, SIZE, SIZE), "i4")
        return [*map(np.copy, arrays), seed]

    def _add(self, line):
        self._lines.append(line)

    def _new(self):
        return f"%v{next(self._numbers)}"

    def _value(self, text):
        self._add(f"{(name := self._new())} = {text}")
        return name

    def _buffer(self):
        return self._random.choice(self._buffers[-4:] + self._buffers)

    def _scalar(self):
        return self._random.choice(self._scalars[-2:] + self._scalars)

    def _below(self, limit, scalar=None):
        divisor = self._value(f"arith.constant {limit} : i32")
        rest = self._value(f"arith.remui {scalar or self._scalar()}, {divisor} : i32")
        return self._value(f"arith.index_cast {rest} : i32 to index")

    def _condition(self):
        return self._value(f"arith.cmpi eq, {self._below(2)}, %c0 : index")

    def _keep_root(self, name, type):
        cast = self._value(f"memref.cast {name} : {type} to {self._type}")
        self._buffers.append(Buffer(cast, frozenset({name})))
        return self._buffers[-1]

    def _allocate(self):
        """It is still to be written."""
        if self._type == _STRIDED and self._random.random() < 0.5:
            whole = self._value(f"memref.alloc() : {_HALVES}")
            self._add(f"linalg.fill ins({self._scalar()} : i32) outs({whole} : {_HALVES})")
            for start in (0, 1):
                half = f"{_STATIC[:-1]}, strided<[{2 * SIZE}, 2], offset: {start}>>"
                at = f"[0, {start}] [{SIZE}, {SIZE}] [1, 2]"
                self._keep_root(
                    self._value(f"memref.subview {whole}{at} : {_HALVES} to {half}"), half
                )
            return self._buffers[-1]
        if self._type == _STATIC or self._random.random() < 0.5:
            return self._keep_root(self._value(f"memref.alloc() : {_STATIC}"), _STATIC)
        size = self._value(f"memref.dim {self._buffer().name}, %c0 : {self._type}")
        return self._keep_root(self._value(f"memref.alloc({size}, {size}) : {_DYNAMIC}"), _DYNAMIC)

    def _apart_from(self, *sources):
        apart = [
            each
            for each in self._buffers
            if each.roots and all(s.roots and not s.roots & each.roots for s in sources)
        ]
        is_old = apart and self._random.random() < 0.5
        return self._random.choice(apart) if is_old else self._allocate()

    def _statements(self, number, depth):
        simple = [self._update, self._update, self._transpose, self._matmul, self._gather]
        simple += [self._copy, self._load, self._store, self._sum, self._select]
        nested = [self._for, self._for, self._if, self._while, self._switch] * (depth < 2)
        for _ in range(number):
            if (make := self._random.choice(simple + nested)) in nested:
                make(depth + 1)
            else:
                make()

    # Work

    def _generic(self, source, map, target, body):
        t, x, old = self._type, self._new(), self._new()
        self._add(
            f"linalg.generic {{indexing_maps = [{map}, {_SAME}], iterator_types = "
            f'["parallel", "parallel"]}} ins({source.name} : {t}) outs({target.name} : {t}) {{'
        )
        self._add(f"^bb0({x}: i32, {old}: i32):")
        self._add(f"linalg.yield {body(x, old)} : i32 }}")

    def _elementwise(self, target, source, scalar):
        def body(x, old):
            mixed = self._value(f"arith.xori {x}, {scalar} : i32")
            twice = self._value(f"arith.addi {old}, {old} : i32")
            return self._value(f"arith.addi {mixed}, {twice} : i32")

        self._generic(source, _SAME, target, body)

    def _update(self):
        self._elementwise(self._buffer(), self._buffer(), self._scalar())

    def _copy(self):
        source, t = self._buffer().name, self._type
        target = self._buffer() if self._random.random() < 0.6 else self._allocate()
        self._add(f"linalg.copy ins({source} : {t}) outs({target.name} : {t})")

    def _transpose(self):
        self._generic(source := self._buffer(), _SWAPPED, self._apart_from(source), lambda x, _: x)

    def _matmul(self):
        a, b, t = self._buffer(), self._buffer(), self._type
        c = self._apart_from(a, b).name
        self._add(f"linalg.fill ins({self._scalar()} : i32) outs({c} : {t})")
        self._add(f"linalg.matmul ins({a.name}, {b.name} : {t}, {t}) outs({c} : {t})")

    def _gather(self):
        indices, table = self._buffer(), self._buffer()

        def body(x, _):
            row, column = self._below(SIZE, x), self._value("linalg.index 0 : index")
            return self._value(f"memref.load {table.name}[{row}, {column}] : {self._type}")

        self._generic(indices, _SAME, self._apart_from(table), body)

    def _element(self):
        return f"{self._buffer().name}[{self._below(SIZE)}, %c2] : {self._type}"

    def _load(self):
        self._scalars.append(self._value(f"memref.load {self._element()}"))

    def _store(self):
        self._add(f"memref.store {self._scalar()}, {self._element()}")

    def _sum(self):
        i, a, b = self._new(), self._new(), self._new()
        bounds = f"(%c0) to (%c{SIZE}) step (%c1)"
        total = self._value(f"scf.parallel ({i}) = {bounds} init ({self._scalar()}) -> i32 {{")
        x = self._value(f"memref.load {self._buffer().name}[%c1, {i}] : {self._type}")
        self._add(f"scf.reduce({x} : i32) {{ ^bb0({a}: i32, {b}: i32):")
        self._add(f"scf.reduce.return {self._value(f'arith.addi {a}, {b} : i32')} : i32 }} }}")
        self._scalars.append(total)

    # Control flow, which always carries two buffers and a scalar

    def _select(self):
        a, b = self._buffer(), self._buffer()
        name = self._value(f"arith.select {self._condition()}, {a.name}, {b.name} : {self._type}")
        self._buffers.append(Buffer(name, a.roots and b.roots and a.roots | b.roots))

    @property
    def _types(self):
        return f"{self._type}, {self._type}, i32"

    def _picked(self):
        return [self._buffer().name, self._buffer().name, self._scalar()]

    def _receive(self, names):
        self._buffers += [Buffer(name, None) for name in names[:2]]
        self._scalars.append(names[2])

    def _region(self, depth, arguments=None):
        """Gives what it is to pass on."""
        outer = list(self._buffers), list(self._scalars)
        if arguments:
            self._receive(arguments)
        self._statements(self._random.randint(1, 4), depth)
        passed = self._picked()
        if arguments and self._random.random() < 0.4:
            passed[:2] = arguments[1], arguments[0]
        self._buffers, self._scalars = outer
        return ", ".join(passed)

    def _start(self, text):
        self._add(f"{(name := self._new())}:{text}")
        return [f"{name}#{n}" for n in range(3)]

    def _initial(self):
        names = [self._new() for _ in range(3)]
        return names, ", ".join(map("{} = {}".format, names, self._picked()))

    def _for(self, depth):
        (names, initial), stop = self._initial(), self._random.choice([self._below(4), "%c3"])
        head = f"{self._new()} = %c0 to {stop} step %c1 iter_args({initial})"
        results = self._start(f"3 = scf.for {head} -> ({self._types}) {{")
        self._add(f"scf.yield {self._region(depth, names)} : {self._types} }}")
        self._receive(results)

    def _while(self, depth):
        (names, initial), i, types = self._initial(), self._new(), f"{self._types}, index"
        results = self._start(f"4 = scf.while ({initial}, {i} = %c0) : ({types}) -> ({types}) {{")
        passed, goes_on = (
            self._region(depth, names),
            self._value(f"arith.cmpi ult, {i}, %c2 : index"),
        )
        self._add(f"scf.condition({goes_on}) {passed}, {i} : {types} }} do {{")
        *names, i = (self._new() for _ in range(4))
        self._add(f"^bb0({', '.join(map('{}: {}'.format, names, [self._type] * 2 + ['i32']))},")
        self._add(f"{i}: index):")
        passed, following = self._region(depth, names), self._value(f"arith.addi {i}, %c1 : index")
        self._add(f"scf.yield {passed}, {following} : {types} }}")
        self._receive(results)

    def _branches(self, depth, head, openings):
        results = self._start(f"3 = {head}")
        for opening in openings:
            self._add(opening)
            self._add(f"scf.yield {self._region(depth)} : {self._types} }}")
        self._receive(results)

    def _if(self, depth):
        self._branches(depth, f"scf.if {self._condition()} -> ({self._types})", ["{", "else {"])

    def _switch(self, depth):
        cases = [f"case {n} {{" for n in range(self._random.randint(0, 2))]
        head = f"scf.index_switch {self._below(3)} -> {self._types}"
        self._branches(depth, head, [*cases, "default {"])
