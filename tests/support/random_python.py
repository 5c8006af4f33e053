"""Random Python functions that mean the same to Python on NumPy arrays as they do in a kernel.

A variable's first letter says what it holds: `a` an int32 and `d` a float64, either of which may
start as Python's number; `f` a float32; `n` Python's int; `b` a bool; `t` a tile of int32. Integers
are kept small, since NumPy's wrap where Python's do not. NumPy's promotion differs from ours where
an integer array meets a float, so that is left out.
"""

from random import Random
from types import SimpleNamespace

import numpy as np

from .python_kernels import imported

SIZE, TILE = 8, (4, 8)
PARAMETERS = "xa, xd, xf, xt, n0, d0"
NAMES = {"a": ["a1", "a2"], "d": ["d1", "d2"], "f": ["f1"], "n": ["n1", "n2"], "b": ["b1"]}
_START = f"""\
    a1, a2, d1, d2 = 0, xa[1], 0.5, xd[2]
    f1, n1, n2, b1 = xf[0], n0, 3, False
    i = j = k = 0
    t1, t2 = nv.load(xt, (0, 0), {TILE}), 0
"""
_EACH = """\
def each(xa, xd, xf, xt, n0, d0, out):
    for row, function in enumerate([{}]):
        for column, value in enumerate(function(xa[row], xd[row], xf[row], xt[row], n0, d0)):
            out[row, column] = value
"""


class _Writer:
    def __init__(self, seed, has_tiles):
        self.random, self.has_tiles = Random(seed), has_tiles
        self.helpers, self.name = [], f"random_{seed}"

    def pick(self, *forms, depth):
        """In a form, {a} stands for an expression of that kind."""
        form, writer = self.random.choice(forms), self

        class Parts(dict):
            def __missing__(self, kind):
                return writer.expression(kind, depth - 1)

        return form.format_map(Parts())

    def expression(self, kind, depth):
        choice = self.random.choice
        if kind == "x":
            return f"{self.expression('n', depth)} % {SIZE}"
        if kind == "k":
            return f"({choice([-7, -2, -1, 1, 2, 3, 5])})"
        if depth <= 0 or self.random.random() < 0.15:
            more = {"n": ["i", "j", "k", "n0", "len(xa)", "2"], "d": ["d0", "xd[-1]"]}
            return choice([*NAMES.get(kind, ["t1"]), *more.get(kind, ())])
        integers = [
            *("(# + #)", "(# - #)", "(# * # % 97)", "(# // {k})", "(# % {k})", "(-#)", "abs(#)"),
            *("(# // (abs(#) + 1))", "(# & #)", "(# ^ {k})", "(# >> 1)", "(# if {b} else #)"),
            *("min(#, #)", "max(#, #, {k})", "(# or #)", "(# and #)", "divmod(#, {k})[1]"),
        ]
        floats = ["(# + #)", "(# - #)", "(# * 0.3)", "(# / (abs(#) + 1))", "(# if {b} else #)"]
        floats += ["min(#, #)", "max(#, #)", "(# % 2.5)", "(# + {n})", "(# * (d0 / 3))"]
        forms = {
            "a": [*integers, "xa[{x}]", "xa[{x}]", "({a} + {n})", "({n} if {b} else {a})"],
            "n": [*integers, "int({a})", "int({b})", "math.floor({d} % 9)", "round({f} % 9)"],
            "d": [
                *floats,
                "xd[{x}]",
                "({n} / {k})",
                "float({f})",
                "math.sqrt(abs({d}))",
                "(# // 2)",
            ],
            "f": [*floats, "xf[{x}]", "np.float32({d})", "np.sqrt(abs({f}))"],
            "b": [
                *("({a} < {n})", "({n} <= {n} < {n})", "({d} > {d})", "({f} >= 0.5)", "(not {a})"),
                *(
                    "({b} and {b})",
                    "({b} or {b})",
                    "({n} in (1, {n}))",
                    "({a} != {a})",
                    "bool({n})",
                ),
                "any(xa[m] > {a} for m in (0, 3))",
            ],
            "t": [
                *("(# + #)", "(# * {k} % 97)", "(# - {n})", "(# // {k})", "np.maximum(#, {k})"),
                *("np.where(# > {a}, #, {n})", "(# if {b} else #)", "(# - #.max(0))"),
                *("(# + #.min(axis=1, keepdims=True))", "(# + nv.arange(8, np.int32))"),
                f"nv.load(xt, ({{n}} % 5 - 1, {{n}} % 7 - 2), {TILE})",
            ],
        }[kind]
        if kind == "a" and self.has_tiles:
            forms += ["{t}.max()", "np.int32({t}.sum() % 97)"] * 2
        return self.pick(*(form.replace("#", f"{{{kind}}}") for form in forms), depth=depth)

    def assignment(self):
        if self.has_tiles and self.random.random() < 0.4:
            forms = "t1 = {t} % 97", "t2 = t2 + {t} % 9", "nv.store(xt, ({n} % 3, {n} % 3), {t})"
            return self.pick(*forms, depth=3)
        kind = self.random.choice("aadfnnb")
        name = self.random.choice(NAMES[kind])
        own = {
            "a": [
                "@ = # % 97",
                "@ += # % 9",
                "xa[{x}] = # % 97",
                "xa[{x}] -= # % 9",
                "a1, a2 = a2, a1",
            ],
            "n": ["@ = # % 97", "@ -= # % 9", "n1, n2 = n2, (n1 + n2) % 97"],
            "d": ["@ = # % 50", "@ += # % 3", "xd[{x}] = # % 50"],
            "f": ["@ = # % 50", "xf[{x}] = # % 50"],
            "b": ["@ = #", "@ = (n2 := {n} % 97) > 3 and #", "@ = # or (a1 := {a} % 97) > 3"],
        }[kind]
        return self.pick(*(f.replace("@", name).replace("#", f"{{{kind}}}") for f in own), depth=3)

    def block(self, depth, loops, exit):
        count = self.random.randint(1, 3)
        return [f"    {line}" for _ in range(count) for line in self.statement(depth, loops, exit)]

    def statement(self, depth, loops, exit):
        draw, inner = self.random.random(), (depth - 1, loops, exit)
        if depth <= 0 or draw < 0.3:
            if self.random.random() < 0.2 and (
                exits := [*["break", "continue"] * bool(loops), *exit]
            ):
                return [self.pick("if {b}:", depth=3), "    " + self.pick(*exits, depth=3)]
            return [self.assignment()]
        if draw < 0.55:
            lines = [self.pick("if {b}:", "if {a} and {d}:", depth=3), *self.block(*inner)]
            for head in ("elif {b}:", "else:"):
                if self.random.random() < 0.4:
                    lines += [self.pick(head, depth=2), *self.block(*inner)]
            return lines
        if draw < 0.65:
            return [self.helper(depth - 1)]
        counter, first = "ijk"[loops % 3], []
        head = self.pick(
            *("for @ in range({n} % 4):", "for @ in range({n} % 5, {n} % 3 - 1, -2):"),
            *("for @ in range({n} % 3, {n} % 5, n0 % 2 * 3 - 1):", "for @ in range(2):"),
            *("for @ in (4, {n} % 9):", "for @, a2 in enumerate(xa[{x}] for _ in (0, 1)):"),
            *("for @ in reversed(range({n} % 4)):", "while"),
            depth=2,
        ).replace("@", counter)
        if head == "while":
            left = f"left{loops}"
            first, head = (
                [f"{left} = 4"],
                self.pick(f"while ({left} := {left} - 1) and {{b}}:", depth=2),
            )
        lines = [*first, head, *self.block(depth - 1, loops + 1, exit)]
        return lines + (["else:", *self.block(*inner)] if self.random.random() < 0.25 else [])

    def helper(self, depth):
        name = f"{self.name}_helper_{self.random.getrandbits(32)}"
        result = "return {a} % 97, {d} % 50"
        body = [*self.block(depth, 0, [result]), "    " + self.pick(result, depth=2)]
        self.helpers.append(f"def {name}({PARAMETERS}):\n{_START}" + "\n".join(body))
        return self.pick(f"a1, d2 = {name}(xa, xd, xf, xt, d0=d0, n0={{n}} % 9)", depth=2)

    def function(self):
        body = [line for _ in range(2) for line in self.block(3, 0, [])]
        if self.has_tiles:
            body += ["    nv.store(xt, (1, 1), t1 + t2)"]
        body += ["    return a1, a2, d1, d2, f1, n1, n2, b1, i, j, k"]
        main = f"def {self.name}({PARAMETERS}):\n{_START}" + "\n".join(body)
        return "\n\n".join((*self.helpers, main))


def random_module(path, seeds, has_tiles):
    """Its function `each` calls one random function for each seed, on its own row of the arrays."""
    functions = [_Writer(seed, has_tiles).function() for seed in seeds]
    names = ", ".join(f"random_{seed}" for seed in seeds)
    return imported(path, "\n\n".join([*functions, _EACH.format(names)]))


def _sparse_block(random, depth, in_loop):
    lines = []
    for _ in range(random.randint(1, 1 if depth == 2 else 3)):
        name, other, number = random.choice("uuuv"), random.choice("uvv"), random.randrange(9)
        test = f"(bits := bits // 2 + 5) % {random.choice([2, 3])}"
        draw = random.uniform(*[(0.5, 1), (0, 1), (0.2, 0.5)][depth])
        if draw < 0.25:
            head, is_loop = f"if {test}:", False
        elif draw < 0.5:
            heads = [f"range(bits % {number % 3 + 1})", "range(2)", "(1, 2)", "()"]
            head, is_loop = f"for {random.choice('_u')} in {random.choice(heads)}:", True
            if random.random() < 0.3:
                head = random.choice(["while True:", "while steps[0] % 4:"])
        else:
            simple = [f"{name} = {number}", f"{name} = bits", f"{name} = {other} + 1"]
            simple += [f"{name} = np.int32(bits)", f"{name} = np.int64(bits)", f"{name} = {number}"]
            exits = [
                f"return {random.choice([name, number])}",
                *["break", "continue"] * 2 * in_loop,
            ]
            if draw < 0.75:
                lines.append(random.choice(simple))
            else:
                lines += [f"if {test}:", *[f"    {random.choice(simple)}"] * (number % 2)]
                lines.append(f"    {random.choice(exits)}")
            continue
        lines.append(head)
        if head.startswith("while"):
            lines += [
                "    steps[0] += 1",
                "    if steps[0] % 5 == 0 or steps[0] > 80:",
                "        break",
            ]
        lines += _sparse_block(random, depth - 1, in_loop or is_loop)
        if random.random() < 0.5:
            lines += ["else:", *_sparse_block(random, depth - 1, in_loop)]
    return [f"    {line}" for line in lines]


def sparse_function(seed):
    """`sparse(bits, steps)`, whose variables may lack a value or differ in type on some paths."""
    random = Random(seed)
    start = ["    v = 1", *["    u = np.int32(2)"] * (seed % 4 == 0)]
    return "\n".join(
        ["def sparse(bits, steps):", *start, *_sparse_block(random, 2, False), "    return u"]
    )


def _window(array, at, shape):
    """The part of the array that a tile covers, and the same part of the tile."""
    parts = [
        (max(a, 0), min(a + n, size), a) for a, n, size in zip(at, shape, array.shape, strict=True)
    ]
    return (
        tuple(slice(low, high) for low, high, _ in parts),
        tuple(slice(low - a, high - a) for low, high, a in parts),
    )


def _load(array, at, shape):
    tile, (there, here) = np.zeros(shape, array.dtype), _window(array, at, shape)
    tile[here] = array[there]
    return tile


def _store(array, at, tile):
    there, here = _window(array, at, tile.shape)
    array[there] = tile[here]


NUMPY_TILES = SimpleNamespace(
    load=_load, store=_store, arange=lambda n, dtype: np.arange(n, dtype=dtype)
)
"""Stands in for `nv` where Python itself runs the function."""
