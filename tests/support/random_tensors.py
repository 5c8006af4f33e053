"""Seeded functions on tensors of integers, each with a twin in NumPy that never writes an array.

They reuse old values as inits and destinations, and carry tensors through loops and branches, so
that a wrong update in place changes a result. Sizes are fixed by the seed, though types may hide
them. The last two arguments, `%p` and `%q`, move offsets and choose paths and iteration counts.
"""

import random
import re
from collections import Counter
from contextlib import contextmanager
from itertools import count, pairwise
from math import prod
from typing import NamedTuple

import numpy as np


class Tensor(NamedTuple):
    name: str
    shape: tuple
    dynamic: tuple

    def __str__(self):
        return f"%{self.name}"

    @property
    def type(self):
        sizes = ("?" if hidden else n for n, hidden in zip(self.shape, self.dynamic, strict=True))
        return f"tensor<{''.join(f'{size}x' for size in sizes)}i32>"


class Slice(NamedTuple):
    text: str
    twin: str
    shape: tuple
    dynamic: tuple


def _names(values):
    return ", ".join(map(str, values))


def _types(values):
    return ", ".join(value.type for value in values)


def _typed(values):
    return f"{_names(values)} : {_types(values)}"


def _tuple(values):
    return f"({''.join(f'{value.name}, ' for value in values)})"


def _map(rank, axes):
    return (
        f"affine_map<({_names(f'd{n}' for n in range(rank))}) -> ({_names(f'd{n}' for n in axes)})>"
    )


def _put(whole, at, part):
    copy = whole.copy()
    copy[at] = np.reshape(part, np.shape(copy[at]))
    return copy


def _at(offset, size, stride):
    end = offset + size * stride
    return slice(offset, end if end >= 0 else None, stride)


STATEMENTS = {
    **{"elementwise": 8, "named": 3, "reduce": 3, "matmul": 2, "diagonal": 1, "arith": 2},
    **{"slice": 3, "expand": 2, "collapse": 2, "reshape": 1, "pad": 2, "concat": 2, "source": 2},
    **{"insert": 3, "insert_slice": 5, "assemble": 2, "tile": 3, "transfer": 1, "select": 1},
    **{"for": 5, "while": 2, "if": 4, "switch": 1, "blocks": 1, "forall": 2, "call": 2},
}
_UPDATES = ["elementwise", "insert", "insert_slice", "tile", "transfer", "if", "for", "forall"]
_NESTED = {"for", "while", "if", "switch", "blocks", "forall", "call", "tile"}
_OF_OTHER_SHAPES = ["named", "reduce", "matmul", "diagonal", "arith", "expand", "collapse"]
_OF_OTHER_SHAPES += ["reshape", "pad", "concat", "source", "assemble"]


class RandomFunction:
    """`without` names the statements to leave out."""

    def __init__(self, name, seed, without=(), is_callee_of=None):
        self.name, self._seed, self._without = name, seed, without
        rng = self._rng = random.Random(seed)
        self._hiding = rng.choice([0, 0, 0.3, 0.8])
        self._lines, self._twin, self._callees = [], [], []
        self._mentions, self._most_lines, self._double = Counter(), 80, None
        self._numbers, self._depth, self._counters = count(), 0, ["p", "q"]
        if is_callee_of:
            self._depth = 1
            self.arguments = [each._replace(name=f"x{n}") for n, each in enumerate(is_callee_of)]
        else:
            shapes = [(4, 6), (4, 6), *rng.choices([(4, 4), (6, 4), (6,), (2, 4, 6), ()], k=2)]
            self.arguments = [self._new(shape) for shape in shapes]
        self._pool = list(self.arguments)
        if not is_callee_of and seed % 2:
            # Few tensors, of one shape and all the function's own, meet each other often.
            self._without = {*without, *_OF_OTHER_SHAPES}
            self._pool = self.arguments[:2]
            self._pool = [self._elementwise(self._pool[0]) for _ in range(rng.randint(2, 3))]
            self._most_lines = 50
        for _ in range(rng.randint(0, 3) if is_callee_of else rng.randint(2, 4 if seed % 2 else 9)):
            self._statement()
        others = rng.choices(self._pool, k=rng.choice([0, 0, 1, 2]))
        self.results = [*(self._unused(self._pool)[-5:] or self._pool[-1:]), *others]
        self._add(f"return {_typed(self.results)}", f"return {_tuple(self.results)}")
        body = "\n".join(self._lines)
        used = sorted({*map(int, re.findall(r"%c(-?\d+)\b", body))})
        arguments = _names(f"{each}: {each.type}" for each in self.arguments)
        self.text = "".join(callee.text for callee in self._callees) + (
            f"func.func {'private ' * bool(is_callee_of)}@{name}"
            f"({arguments}, %p: index, %q: index) -> ({_types(self.results)}) {{\n"
            + "".join(f"%c{n} = arith.constant {n} : index\n" for n in used)
            + f"%three = arith.constant 3 : i32\n{body}\n}}\n"
        )

    def calls(self):
        """Lists of arguments, which between them take different paths."""
        rng = np.random.default_rng(self._seed)
        for p, q in ((2, 3), (3, 0), (1, 2)):
            yield [*(np.array(rng.integers(-99, 99, x.shape), "i4") for x in self.arguments), p, q]

    def expected(self, *arguments):
        scope = {"np": np, "put": _put, "at": _at, **{f.name: f.expected for f in self._callees}}
        names = _names(each.name for each in self.arguments)
        exec("\n".join([f"def twin({names}, p, q):", *self._twin]), scope)
        with np.errstate(over="ignore"):
            return tuple(np.asarray(each, "i4") for each in scope["twin"](*arguments))

    # Values

    def _add(self, line, twin=None):
        self._lines.append(line)
        self._mentions.update(re.findall(r"%(\w+)", line))
        if twin:
            self._twin.append(" " * (1 + self._depth) + twin)

    def _name(self):
        return f"v{next(self._numbers)}"

    def _new(self, shape, dynamic=None):
        if dynamic is None:
            dynamic = [self._rng.random() < self._hiding for _ in shape]
        return Tensor(self._name(), tuple(shape), tuple(dynamic))

    def _define(self, like, line, twin):
        """`$` in the line stands for the type."""
        new = like._replace(name=self._name())
        twin = twin and f"{new.name} = np.asarray({twin}).astype('i4').reshape({new.shape})"
        self._add(f"{new} = {line.replace('$', new.type)}", twin)
        if twin:
            self._pool.append(new)
        return new

    def _scalar_op(self, line, twin):
        self._add(f"%{(name := self._name())} = {line}", f"{name} = {twin}")
        return name

    def _any(self, test=lambda value: True):
        """Mostly one without a use, so that few are dead code and many die at their one use."""
        found = [value for value in self._pool if test(value)]
        unused = self._unused(found) if self._rng.random() < 0.6 else []
        return found and self._rng.choice(unused[-3:] or found)

    def _unused(self, values):
        return [value for value in values if self._mentions[value.name] <= 1]

    def _ranked(self, *ranks):
        found = self._any(lambda value: len(value.shape) in (ranks or (1, 2, 3)))
        return found or self._source(self._new((4, 6, 2)[: (ranks or [2])[0]]))

    def _cast(self, value, dynamic):
        if value.dynamic == tuple(dynamic):
            return value
        like = self._new(value.shape, dynamic)
        return self._define(like, f"tensor.cast {value} : {value.type} to $", value.name)

    def _shaped(self, shape, dynamic=None):
        found = self._any(lambda value: value.shape == tuple(shape))
        if not found:
            larger = self._any(
                lambda value: (
                    len(value.shape) == len(shape) and all(map(int.__ge__, value.shape, shape))
                )
            )
            if larger and shape and self._rng.random() < 0.7:
                found = self._extract(larger, self._window(larger, shape))
            else:
                found = self._source(self._new(shape))
        return found if dynamic is None else self._cast(found, dynamic)

    def _like(self, value):
        return self._shaped(value.shape, value.dynamic)

    def _sizes(self, like):
        def size(n):
            other = self._any(lambda value: n in value.shape)
            if not other or self._rng.random() < 0.3:
                return f"%c{n}"
            return "%" + self._scalar_op(
                f"tensor.dim {other}, %c{other.shape.index(n)} : {other.type}", n
            )

        return _names(size(n) for n, hidden in zip(like.shape, like.dynamic, strict=True) if hidden)

    def _empty(self, like):
        return self._define(like, f"tensor.empty({self._sizes(like)}) : $", None)

    def _init(self, shape, is_read):
        if not is_read and self._rng.random() < 0.5:
            return self._empty(self._new(shape))
        return self._fill(self._new(shape)) if self._rng.random() < 0.3 else self._shaped(shape)

    def _index(self, bound):
        """Below `bound`, and not known when compiling."""
        counter = self._rng.choice(self._counters[-2:])
        return self._scalar_op(f"arith.remui %{counter}, %c{bound} : index", f"{counter} % {bound}")

    def _cell(self, value):
        indices = [self._index(size) for size in value.shape]
        return (
            f"{value}[{_names(f'%{n}' for n in indices)}]",
            f"({''.join(f'{n},' for n in indices)})",
        )

    def _scalar(self):
        if self._rng.random() < 0.5:
            number = self._rng.randint(-9, 9)
            return self._scalar_op(f"arith.constant {number} : i32", f"np.int32({number})")
        text, twin = self._cell(value := self._any())
        return self._scalar_op(f"tensor.extract {text} : {value.type}", f"{value.name}[{twin}]")

    def _condition(self):
        bit = self._index(2)
        return self._scalar_op(f"arith.cmpi eq, %{bit}, %c0 : index", f"{bit} == 0")

    def _statement(self, among=STATEMENTS, *target):
        is_large = self._depth > 2 or len(self._lines) > self._most_lines
        barred = {*self._without, *(_NESTED if is_large else ())}
        kinds = [kind for kind in among if kind not in barred]
        (kind,) = self._rng.choices(kinds, [STATEMENTS[kind] for kind in kinds])
        return getattr(self, f"_{kind}")(*target)

    def _updated(self, value):
        """A later version of it."""
        for _ in range(self._rng.randint(1, 2)):
            value = self._statement(_UPDATES if value.shape else _UPDATES[:2], value)
            if self._rng.random() < 0.2:
                self._statement()
        return value

    # Sources

    def _fill(self, like):
        scalar, init = self._scalar(), self._empty(like)
        line = f"linalg.fill ins(%{scalar} : i32) outs({init} : $) -> $"
        return self._define(like, line, f"np.full({like.shape}, {scalar})")

    def _source(self, like=None):
        rng, like = self._rng, like or self._new(self._any().shape)
        shape, plain = like.shape, like._replace(dynamic=(False,) * len(like.shape))
        match rng.choice(["fill", "splat", "generate", "generate", "dense", "elements"]):
            case "fill":
                return self._fill(like)
            case "splat":
                sizes, scalar = self._sizes(like), self._scalar()
                line = f"tensor.splat %{scalar}{f'[{sizes}]' * bool(sizes)} : $"
                return self._define(like, line, f"np.full({shape}, {scalar})")
            case "generate" if shape:
                arguments, body, twin = self._hash(shape)
                line = f"tensor.generate {self._sizes(like)} {{ {arguments} {body} }} : $"
                return self._define(like, line, twin)
            case "elements" if prod(shape) < 13:
                scalars = rng.choices([self._scalar() for _ in range(3)], k=prod(shape))
                line = f"tensor.from_elements {_names(f'%{n}' for n in scalars)} : $"
                return self._define(plain, line, f"[{_names(scalars)}]")
        numbers = rng.choices(range(-9, rng.choice([-8, 9, 9])), k=prod(shape))
        listed = np.reshape(numbers, shape).tolist()
        return self._define(plain, f"arith.constant dense<{listed}> : $", str(numbers))

    def _hash(self, shape):
        """A region that yields a function of its first and last indices."""
        last, scalar = len(shape) - 1, self._scalar()
        body = (
            f"%i = arith.muli %i0, %c7 : index\n%j = arith.addi %i, %i{last} : index\n"
            f"%k = arith.index_cast %j : index to i32\n%h = arith.addi %k, %{scalar} : i32\n"
            "tensor.yield %h : i32"
        )
        twin = f"(np.indices({shape})[0] * 7 + np.indices({shape})[-1] + {scalar})"
        return f"^bb0({_names(f'%i{n}: index' for n in range(len(shape)))}):", body, twin

    # linalg

    def _generic(self, inputs, inits, maps, kinds, body, twins):
        elements = [*(f"%a{n}" for n in range(len(inputs))), *(f"%o{n}" for n in range(len(inits)))]
        results = [init._replace(name=self._name()) for init in inits]
        self._add(
            f"{_names(results)} = linalg.generic {{indexing_maps = "
            f"[{_names(_map(len(kinds), axes) for axes in maps)}], iterator_types = "
            f"{list(kinds)}}} ins({_typed(inputs)}) outs({_typed(inits)}) {{\n".replace("'", '"')
            + f"^bb0({_names(f'{each}: i32' for each in elements)}):\n{body}\n"
            f"}} -> ({_types(inits)})",
            f"{_tuple(results)} = [np.asarray(each).astype('i4') for each in [{_names(twins)}]]",
        )
        self._pool += results
        return results[0]

    def _elementwise(self, init=None):
        rng, first = self._rng, self._shaped(init.shape) if init else self._any()
        axes = list(range(len(first.shape)))
        order = rng.sample(axes, len(axes)) if rng.random() < 0.3 else axes
        second = self._shaped([first.shape[n] for n in order])
        is_read = rng.random() < 0.6
        init = init or self._init(first.shape, is_read)
        body = "%m = arith.muli %a0, %three : i32\n%s = arith.subi %m, %a1 : i32\n"
        twin = f"{first.name} * 3 - {second.name}.transpose({np.argsort(order).tolist()})"
        body += f"%r = arith.addi %s, {'%o0' if is_read else '%three'} : i32\n"
        twin += f" + {init.name if is_read else 3}"
        if rng.random() < 0.25:
            text, at = self._cell(other := self._any())
            body += f"%e = tensor.extract {text} : {other.type}\n%f = arith.xori %r, %e : i32\n"
            body, twin = body + "linalg.yield %f : i32", f"({twin}) ^ {other.name}[{at}]"
        else:
            body += "linalg.yield %r : i32"
        kinds = ["parallel"] * len(axes)
        return self._generic([first, second], [init], [axes, order, axes], kinds, body, [twin])

    def _reduce(self):
        """With two results, which may have one init."""
        axes = list(range(len((source := self._ranked()).shape)))
        kept = sorted(self._rng.sample(axes, len(axes) - 1))
        (axis,), shape = {*axes} - {*kept}, [source.shape[n] for n in kept]
        inits = [self._init(shape, is_read=True) for _ in range(2)]
        body = "%s = arith.addi %a0, %o0 : i32\n%m = arith.maxsi %a0, %o1 : i32\n"
        twins = [
            f"{source.name}.sum({axis}) + {inits[0].name}",
            f"np.maximum({source.name}.max({axis}), {inits[1].name})",
        ]
        kinds = ["parallel" if n in kept else "reduction" for n in axes]
        body += "linalg.yield %s, %m : i32, i32"
        self._generic([source], inits, [axes, kept, kept], kinds, body, twins)

    def _diagonal(self):
        size = (source := self._ranked(1)).shape[0]
        init = self._shaped((size, size))
        twin = f"put({init.name}, np.diag_indices({size}), {source.name})"
        self._generic(
            [source], [init], [[0], [0, 0]], ["parallel"], "linalg.yield %a0 : i32", [twin]
        )

    def _matmul(self):
        a = self._ranked(2)
        b = self._shaped((a.shape[1], self._rng.choice([4, 6])))
        init = self._init((a.shape[0], b.shape[1]), is_read=True)
        line = f"linalg.matmul ins({_typed([a, b])}) outs({init} : $) -> $"
        self._define(init, line, f"{a.name} @ {b.name} + {init.name}")

    def _named(self):
        a = self._ranked()
        kind = self._rng.choice(["sub", "copy", "map", "transpose", "reduce"])
        if kind == "reduce":
            init = self._shaped(a.shape[1:], a.dynamic[1:])
            line = (
                f"linalg.reduce {{arith.addi}} ins({_typed([a])}) outs({init} : $) dimensions = [0]"
            )
            return self._define(init, line, f"{a.name}.sum(0) + {init.name}")
        if kind == "transpose":
            init, order = self._shaped(a.shape[::-1], a.dynamic[::-1]), [*range(len(a.shape))][::-1]
            line = f"linalg.transpose ins({_typed([a])}) outs({init} : $) permutation = {order}"
            return self._define(init, line, f"{a.name}.T")
        b, init = self._like(a), self._like(a)
        line, twin = {
            "sub": (f"linalg.sub ins({_typed([a, b])}) outs({init} : $) -> $", f"- {b.name}"),
            "copy": (f"linalg.copy ins({a} : $) outs({init} : $) -> $", ""),
            "map": (
                f"linalg.map {{arith.xori}} ins({_typed([a, b])}) outs({init} : $)",
                f"^ {b.name}",
            ),
        }[kind]
        return self._define(init, line, f"{a.name} {twin}")

    def _arith(self):
        b = self._like(a := self._any())
        less = self._scalar_op(f"arith.cmpi slt, {a}, {b} : {a.type}", f"{a.name} < {b.name}")
        c = self._define(a, f"arith.subi {a}, {b} : $", f"{a.name} - {b.name}")
        line = f"arith.select %{less}, {c}, {b} : {a.type.replace('i32', 'i1')}, $"
        self._define(a, line, f"np.where({less}, {c.name}, {b.name})")

    # Slices and reshapes

    def _window(self, whole, shape=None):
        rng, columns = self._rng, []
        may_drop = shape is None
        shape = shape or [rng.choice([n, n, 1, rng.randint(1, n)]) for n in whole.shape]
        for size, limit in zip(shape, whole.shape, strict=True):
            stride = 2 if size > 1 and 2 * size - 1 <= limit and rng.random() < 0.3 else 1
            room = limit - (size - 1) * stride
            offset = f"%{self._index(room)}" if rng.random() < 0.3 else rng.randrange(room)
            if isinstance(offset, int) and size > 1 and rng.random() < 0.05:
                offset, stride = offset + (size - 1) * stride, -stride
            hidden = [rng.random() < self._hiding / k for k in (1, 4)]
            columns.append((offset, size, stride, *hidden))
        return self._slice_of(columns, may_drop and rng.random() < 0.5)

    def _slice_of(self, columns, drops_units):
        """Each column has an offset, a size and a stride, and whether to hide the last two."""
        offsets = _names(column[0] for column in columns)
        sizes, strides = (
            _names(f"{'%c' * column[n + 2]}{column[n]}" for column in columns) for n in (1, 2)
        )
        twin = "".join(f"at({str(o).lstrip('%')}, {n}, {s}), " for o, n, s, *_ in columns)
        kept = [
            (n, hidden) for _, n, _, hidden, _ in columns if n != 1 or hidden or not drops_units
        ]
        shape, dynamic = (tuple(each[n] for each in kept) for n in (0, 1))
        return Slice(f"[{offsets}] [{sizes}] [{strides}]", f"({twin})", shape, dynamic)

    def _extract(self, whole, at):
        line = f"tensor.extract_slice {whole}{at.text} : {whole.type} to $"
        return self._define(self._new(at.shape, at.dynamic), line, f"{whole.name}[{at.twin}]")

    def _into(self, part, whole, at):
        return f"{part} into {whole}{at.text} : {part.type} into {whole.type}"

    def _put(self, part, whole, at, is_whole=True):
        new = whole._replace(name=self._name())
        self._add(
            f"{new} = tensor.insert_slice {self._into(part, whole, at)}",
            f"{new.name} = put({whole.name}, {at.twin}, {part.name})",
        )
        self._pool += [new] * is_whole
        return new

    def _slice(self):
        self._extract(whole := self._ranked(), self._window(whole))

    def _insert_slice(self, whole=None):
        whole = whole or self._ranked()
        for left in reversed(range(self._rng.choice([1, 1, 2, 5]))):
            at = self._window(whole)
            is_shown = not left or self._rng.random() < 0.2
            whole = self._put(self._shaped(at.shape, at.dynamic), whole, at, is_shown)
        return whole

    def _assemble(self):
        """Slices that between them cover a tensor.empty."""
        rng, whole = self._rng, self._empty(self._new(self._ranked().shape))
        self._add("", f"{whole.name} = np.zeros({whole.shape}, 'i4')")
        size = whole.shape[axis := rng.randrange(len(whole.shape))]
        cuts = [0, *sorted(rng.sample(range(1, size), min(size - 1, rng.randint(1, 3)))), size]
        parts = [(a, b - a, 1) for a, b in pairwise(cuts)]
        if size > 1 and rng.random() < 0.2:
            parts = [(0, (size + 1) // 2, 2), (1, size // 2, 2)]
        for n, part in enumerate(rng.sample(parts, len(parts)), 1):
            columns = [(0, each, 1, hidden, False) for each, hidden in zip(*whole[1:], strict=True)]
            columns[axis] = (*part, rng.random() < self._hiding, False)
            at = self._slice_of(columns, rng.random() < 0.5)
            whole = self._put(self._shaped(at.shape, at.dynamic), whole, at, n == len(parts))

    def _tile(self, whole=None):
        at = self._window(whole := whole or self._ranked())
        pool, part = list(self._pool), self._extract(whole, at)
        # Mostly nothing reads the whole while its slice is updated, or the slice afterwards.
        if self._rng.random() < 0.7:
            self._pool = [value for value in self._pool if value != whole]
        part = self._like(part) if self._rng.random() < 0.15 else self._updated(part)
        self._pool = pool if self._rng.random() < 0.7 else self._pool
        return self._put(part, whole, at)

    def _insert(self, whole=None):
        scalar, (text, at) = self._scalar(), self._cell(whole := whole or self._any())
        line = f"tensor.insert %{scalar} into {text} : $"
        return self._define(whole, line, f"put({whole.name}, {at}, {scalar})")

    def _transfer(self, whole=None):
        """Copies the start of a row through a vector."""
        source, whole = self._ranked(), whole or self._ranked()
        width = min(source.shape[-1], whole.shape[-1], 3)
        places = [
            (
                f"{each}[{_names([f'%c{n - 1}' for n in each.shape[:-1]] + ['%c0'])}]",
                f"({'-1, ' * (len(each.shape) - 1)}slice({width}),)",
            )
            for each in (source, whole)
        ]
        type = f"vector<{width}xi32>"
        line = f"vector.transfer_read {places[0][0]}, %three : {source.type}, {type}"
        vector = self._scalar_op(line, f"{source.name}[{places[0][1]}]")
        line = f"vector.transfer_write %{vector}, {places[1][0]} : {type}, $"
        return self._define(whole, line, f"put({whole.name}, {places[1][1]}, {vector})")

    def _expand(self):
        source = self._ranked(1, 2)
        size = source.shape[axis := self._rng.randrange(len(source.shape))]
        factor = self._rng.choice([n for n in range(1, size + 1) if size % n == 0])
        shape, dynamic = list(source.shape), list(source.dynamic)
        shape[axis : axis + 1] = factor, size // factor
        dynamic.insert(axis + self._rng.randrange(2), False)
        groups = [[n + (n > axis), *[n + 1] * (n == axis)] for n in range(len(source.shape))]
        sizes = _names(f"{'%c' * hidden}{n}" for n, hidden in zip(shape, dynamic, strict=True))
        line = (
            f"tensor.expand_shape {source} {groups} output_shape [{sizes}] : {source.type} into $"
        )
        self._define(self._new(shape, dynamic), line, source.name)

    def _collapse(self):
        rank = len((source := self._ranked(2, 3)).shape)
        cut = self._rng.randrange(rank)
        groups = [group for group in ([*range(cut)], [*range(cut, rank)]) if group]
        shape = [prod(source.shape[n] for n in group) for group in groups]
        dynamic = [any(source.dynamic[n] for n in group) for group in groups]
        line = f"tensor.collapse_shape {source} {groups} : {source.type} into $"
        self._define(self._new(shape, dynamic), line, source.name)

    def _reshape(self):
        source = self._ranked()
        shape = self._rng.choice(
            [source.shape[::-1], (prod(source.shape),), (prod(source.shape), 1)]
        )
        type = f"tensor<{len(shape)}xindex>"
        sizes = self._scalar_op(
            f"tensor.from_elements {_names(f'%c{n}' for n in shape)} : {type}", 0
        )
        line = f"tensor.reshape {source}(%{sizes}) : ({source.type}, {type}) -> $"
        self._define(self._new(shape), line, source.name)

    def _pad(self):
        rng, source = self._rng, self._ranked()
        pads = [
            [(rng.choice([0, 0, 1, 2]), rng.random() < self._hiding / 2) for _ in "lh"]
            for _ in source.shape
        ]
        shape = tuple(
            n + low[0] + high[0] for n, (low, high) in zip(source.shape, pads, strict=True)
        )
        dynamic = [
            own or low[1] or high[1] for own, (low, high) in zip(source.dynamic, pads, strict=True)
        ]
        low, high = (_names(f"{'%c' * pad[n][1]}{pad[n][0]}" for pad in pads) for n in (0, 1))
        arguments, body, twin = self._hash(shape)
        at = "".join(
            f"at({pad[0][0]}, {n}, 1), " for pad, n in zip(pads, source.shape, strict=True)
        )
        line = f"tensor.pad {source} low[{low}] high[{high}] {{ {arguments} {body} }}"
        line += f" : {source.type} to $"
        self._define(self._new(shape, dynamic), line, f"put({twin}, ({at}), {source.name})")

    def _concat(self):
        first = self._ranked()
        axis, parts, shape = self._rng.randrange(len(first.shape)), [first], list(first.shape)
        for _ in range(self._rng.choice([1, 1, 2, 4])):
            shape[axis] = self._rng.choice([1, 2, first.shape[axis]])
            parts.append(self._shaped(shape, first.dynamic))
        shape[axis] = sum(part.shape[axis] for part in parts)
        line = f"tensor.concat dim({axis}) {_names(parts)} : ({_types(parts)}) -> $"
        self._define(
            self._new(shape, first.dynamic), line, f"np.concatenate({_tuple(parts)}, {axis})"
        )

    # Control flow

    @contextmanager
    def _region(self, line, twin, arguments=(), counter=None):
        self._add(line, twin)
        pool, counters = self._pool, self._counters
        self._pool, self._counters = [*pool, *arguments], [*counters, *filter(None, [counter])]
        self._depth += 1
        yield
        self._pool, self._counters, self._depth = pool, counters, self._depth - 1

    def _several(self, first):
        """At times the last has a double that only the next region uses, from outside."""
        rng = self._rng
        values = [first or self._any(), *(self._any() for _ in range(rng.choice([0, 0, 1, 2])))]
        if rng.random() < 0.4:
            self._elementwise(self._like(values[-1]))
            self._double = self._pool.pop()
        return values

    def _renamed(self, values):
        return [value._replace(name=self._name()) for value in values]

    def _next(self, values, keeps_first):
        """What a region passes on in place of these."""
        rng, double, self._double = self._rng, self._double, None
        for _ in range(rng.randint(0, 1)):
            self._statement()
        found = [self._like(value) if rng.random() < 0.1 else value for value in values]
        found[-1] = double or found[-1]
        found = [self._updated(value) if rng.random() < 0.7 else value for value in found]
        others = [self._like(value) if rng.random() < 0.2 else value for value in found]
        swapped = others[::-1] if others[0][1:] == others[-1][1:] else others
        chosen = swapped if rng.random() < 0.3 else others
        return [found[0], *chosen[1:]] if keeps_first and rng.random() < 0.8 else chosen

    def _ends(self, results):
        self._add("}")
        self._pool += results
        return results[0]

    def _for(self, first=None):
        inits, counter = self._several(first), self._name()
        arguments, results = self._renamed(inits), self._renamed(inits)
        bound = self._rng.choice(["p", "q", "2", "3"])
        pairs = _names(f"{a} = {b}" for a, b in zip(arguments, inits, strict=True))
        self._add("", f"{_tuple(arguments)} = {_tuple(inits)}")
        line = f"{_names(results)} = scf.for %{counter} = %c0 to %{'c' * bound.isdigit()}{bound}"
        line += f" step %c1 iter_args({pairs}) -> ({_types(inits)}) {{"
        with self._region(line, f"for {counter} in range({bound}):", arguments, counter):
            passed = self._next(arguments, first)
            self._add(f"scf.yield {_typed(passed)}", f"{_tuple(arguments)} = {_tuple(passed)}")
        self._add("", f"{_tuple(results)} = {_tuple(arguments)}")
        return self._ends(results)

    def _while(self):
        """The counter changes sides, so that positions differ between the two regions."""
        inits, (n, m, last) = self._several(None), (self._name() for _ in range(3))
        before, after, results = (self._renamed(inits) for _ in range(3))
        pairs = _names(f"{a} = {b}" for a, b in zip(before, inits, strict=True))
        self._add("", f"{n}, {_tuple(before)} = 0, {_tuple(inits)}")
        line = f"{_names(results)}, %{last} = scf.while (%{n} = %c0, {pairs})"
        line += f" : (index, {_types(inits)}) -> ({_types(inits)}, index) {{"
        with self._region(line, "while True:", before, n):
            passed = self._next(before, False) if self._rng.random() < 0.5 else before
            more = self._scalar_op(f"arith.cmpi slt, %{n}, %q : index", f"{n} < q")
            line = f"scf.condition(%{more}) {_names(passed)}, %{n} : {_types(passed)}, index"
            self._add(line, f"{m}, {_tuple(after)} = {n}, {_tuple(passed)}")
            self._add("", f"if not {more}: break")
        line = f"}} do {{ ^bb0({_names(f'{each}: {each.type}' for each in after)}, %{m}: index):"
        with self._region(line, None, after, m):
            passed = self._next(after, False)
            step = self._scalar_op(f"arith.addi %{m}, %c1 : index", f"{m} + 1")
            line = f"scf.yield %{step}, {_names(passed)} : index, {_types(passed)}"
            self._add(line, f"{n}, {_tuple(before)} = {step}, {_tuple(passed)}")
        self._add("", f"{_tuple(results)} = {_tuple(after)}")
        self._ends(results)

    def _branches(self, values, opening, heads, keeps_first):
        results = self._renamed(values)
        self._add(f"{_names(results)} = {opening} -> ({_types(values)})")
        for line, twin in heads:
            with self._region(line, twin):
                passed = self._next(values, keeps_first)
                self._add(f"scf.yield {_typed(passed)}", f"{_tuple(results)} = {_tuple(passed)}")
        return self._ends(results)

    def _if(self, first=None):
        condition = self._condition()
        heads = [("{", f"if {condition}:"), ("} else {", "else:")]
        return self._branches(self._several(first), f"scf.if %{condition}", heads, first)

    def _switch(self):
        heads = [
            ("case 0 {", "if q == 0:"),
            ("} case 2 {", "elif q == 2:"),
            ("} default {", "else:"),
        ]
        at = len(self._lines)
        self._branches([self._any()], "scf.index_switch %q", heads, False)
        self._lines[at] = self._lines[at].replace("(", "").replace(")", "")

    def _select(self):
        b, condition = self._like(a := self._any()), self._condition()
        line = f"arith.select %{condition}, {a}, {b} : $"
        self._define(a, line, f"{a.name} if {condition} else {b.name}")

    def _blocks(self):
        """A loop made of branches."""
        inits, counter = self._several(None), self._name()
        arguments, results = self._renamed(inits), self._renamed(inits)
        self._add(
            f"{_names(results)} = scf.execute_region -> ({_types(inits)}) {{\n"
            f"cf.br ^test(%c0, {_names(inits)} : index, {_types(inits)})\n"
            f"^test(%{counter}: index, {_names(f'{each}: {each.type}' for each in arguments)}):\n"
            f"%more{counter} = arith.cmpi slt, %{counter}, %p : index\n"
            f"cf.cond_br %more{counter}, ^body, ^end\n^end:\nscf.yield {_typed(arguments)}",
            f"{_tuple(arguments)} = {_tuple(inits)}",
        )
        with self._region("^body:", f"for {counter} in range(p):", arguments, counter):
            passed = self._next(arguments, False)
            step = self._scalar_op(f"arith.addi %{counter}, %c1 : index", 0)
            line = f"cf.br ^test(%{step}, {_names(passed)} : index, {_types(passed)})"
            self._add(line, f"{_tuple(arguments)} = {_tuple(passed)}")
        self._add("", f"{_tuple(results)} = {_tuple(arguments)}")
        self._ends(results)

    def _forall(self, init=None):
        """Over the first dimension, or all of it but the last slice."""
        rng, init, counter = self._rng, init or self._ranked(), self._name()
        shared, result = self._renamed([init, init])
        rows = max(init.shape[0] - rng.randrange(2), 1)
        columns = [(0, size, 1, False, False) for size in init.shape]
        at = self._slice_of([(f"%{counter}", 1, 1, False, False), *columns[1:]], rng.random() < 0.5)
        self._add("", f"{shared.name} = {result.name} = {init.name}")
        line = f"{result} = scf.forall (%{counter}) in ({rows}) shared_outs({shared} = {init})"
        line += f" -> ({init.type}) {{"
        with self._region(
            line, f"for {counter} in range({rows}):", [shared] * (rng.random() < 0.2), counter
        ):
            part = self._extract(shared, at)
            # MLIR cannot lower a region of several blocks in a parallel loop.
            outer, self._without = self._without, {*self._without, "blocks"}
            part = self._updated(part) if rng.random() < 0.8 else self._like(part)
            self._without = outer
            self._add(
                "scf.forall.in_parallel { "
                f"tensor.parallel_insert_slice {self._into(part, shared, at)} }}",
                f"{result.name} = put({result.name}, {at.twin}, {part.name})",
            )
        return self._ends([result])

    def _call(self):
        passed = [self._any() for _ in range(self._rng.randint(1, 3))]
        name = f"{self.name}_{self._name()}"
        callee = RandomFunction(name, self._rng.random(), {*self._without, "call"}, passed)
        self._callees.append(callee)
        results = self._renamed(callee.results)
        self._add(
            f"{_names(results)} = func.call @{name}({_names(passed)}, %q, %p) : "
            f"({_types(passed)}, index, index) -> ({_types(results)})",
            f"{_tuple(results)} = {name}({_names(each.name for each in passed)}, q, p)",
        )
        self._pool += results
