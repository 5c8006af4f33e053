"""Writes attention in linalg in the ways that exporters do, and computes it with NumPy."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import ml_dtypes
import numpy as np

DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "i64": np.int64}
MINUS_INFINITY = {"f16": "0xFC00", "bf16": "0xFF80", "f32": "0xFF800000"}


class Tensor(NamedTuple):
    name: str
    axes: str
    """A letter for each."""
    element: str


class Writer:
    """Ops in the notation of einsum. In a body, %a, %b and %c are the inputs, and %o the output."""

    def __init__(self, sizes, dynamic=""):
        self.sizes, self.dynamic, self.arguments, self.lines = sizes, dynamic, [], []
        self.reductions = []

    def type(self, tensor):
        sides = ("?" if axis in self.dynamic else self.sizes[axis] for axis in tensor.axes)
        return f"tensor<{''.join(f'{side}x' for side in sides)}{tensor.element}>"

    def argument(self, name, axes, element):
        self.arguments.append(tensor := Tensor(f"%{name}", axes, element))
        for n, axis in enumerate(axes):
            if axis in self.dynamic and not any(f"%size_{axis} =" in s for s in self.lines):
                number = self.value(f"arith.constant {n} : index")
                self.lines.append(
                    f"%size_{axis} = tensor.dim %{name}, {number} : {self.type(tensor)}"
                )
        return tensor

    def value(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def empty(self, axes, element, fill=None):
        type = self.type(Tensor("", axes, element))
        sizes = ", ".join(f"%size_{axis}" for axis in axes if axis in self.dynamic)
        name = self.value(f"tensor.empty({sizes}) : {type}")
        if fill is not None:
            number = self.value(f"arith.constant {fill} : {element}")
            name = self.value(
                f"linalg.fill ins({number} : {element}) outs({name} : {type}) -> {type}"
            )
        return Tensor(name, axes, element)

    def generic(self, inputs, axes, element, body, fill=None):
        """The body's lines are parted by semicolons; the last is the result. `@i` is a position."""
        out = self.empty(axes, element, fill)
        loops = list(dict.fromkeys(axes + "".join(each.axes for each in inputs)))
        maps = (
            f"affine_map<({', '.join(loops)}) -> ({', '.join(t.axes)})>" for t in (*inputs, out)
        )
        kinds = ('"parallel"' if axis in axes else '"reduction"' for axis in loops)
        names = [f"%{name}: {each.element}" for name, each in zip("abc", inputs, strict=False)]
        *steps, last = re.sub(r"@(\w)", lambda m: str(loops.index(m[1])), body).split(";")
        operands = f"{', '.join(t.name for t in inputs)} : {', '.join(map(self.type, inputs))}"
        lines = [
            f"linalg.generic {{indexing_maps = [{', '.join(maps)}], "
            f"iterator_types = [{', '.join(kinds)}]}}",
            f"ins({operands})" * bool(inputs) + f" outs({out.name} : {self.type(out)}) {{",
            f"^bb0({', '.join([*names, f'%o: {element}'])}):",
            *steps,
            *(
                [f"linalg.yield {last}"]
                if last.strip()[0] == "%"
                else [f"%r = {last}", "linalg.yield %r"]
            ),
            f": {element} }} -> {self.type(out)}",
        ]
        return Tensor(self.value("\n".join(lines)), axes, element)

    def map(self, op, *inputs):
        operands = ", ".join(f"%{name}" for name in "abc"[: len(inputs)])
        first = inputs[0]
        return self.generic(inputs, first.axes, first.element, f"{op} {operands} : {first.element}")

    def scaled(self, x, number, op="arith.mulf"):
        body = f"%n = arith.constant {number:e} : {x.element}; {op} %a, %n : {x.element}"
        return self.generic([x], x.axes, x.element, body)

    def cast(self, x, element):
        op = "arith.extf" if element == "f32" else "arith.truncf"
        body = f"{op} %a : {x.element} to {element}"
        return x if x.element == element else self.generic([x], x.axes, element, body)

    def moved(self, x, axes):
        return x if x.axes == axes else self.generic([x], axes, x.element, "%a")

    def reduce(self, op, x, axis, fill):
        body = f"{op} %a, %o : {x.element}"
        self.reductions.append(self.generic([x], x.axes.replace(axis, ""), x.element, body, fill))
        return self.reductions[-1]

    def matmul(self, a, b, axes, element):
        steps = [
            f"%{name}w = arith.{'extf' if x.element != element else 'bitcast'} %{name} "
            f": {x.element} to {element};" * (x.element != element)
            for name, x in zip("ab", (a, b), strict=True)
        ]
        x, y = (f"%{name}{'w' * bool(step)}" for name, step in zip("ab", steps, strict=True))
        body = f"%p = arith.mulf {x}, {y} : {element}; arith.addf %o, %p : {element}"
        return self.generic([a, b], axes, element, "".join(steps) + body, "0.0")

    def reshape(self, x, *groups):
        """Each group is as `bh>n` or `n>bh`, or an axis that stays."""
        pairs = [group.split(">") if ">" in group else (group, group) for group in groups]
        out = Tensor("", "".join(new for _, new in pairs), x.element)
        longer = max(x.axes, out.axes, key=len)
        listed = [[longer.index(axis) for axis in max(pair, key=len)] for pair in pairs]
        op = f"collapse_shape {x.name} {listed}"
        if longer == out.axes:
            shape = (f"%size_{a}" if a in self.dynamic else str(self.sizes[a]) for a in longer)
            op = f"expand_shape {x.name} {listed} output_shape [{', '.join(shape)}]"
        return out._replace(name=self.value(f"tensor.{op} : {self.type(x)} into {self.type(out)}"))

    def start_of(self, x, axes):
        """The slice that has the sizes of those axes."""
        out = Tensor("", axes, x.element)
        sizes = ", ".join(f"%size_{a}" if a in self.dynamic else str(self.sizes[a]) for a in axes)
        box = f"{[0] * len(axes)} [{sizes}] {[1] * len(axes)}"
        op = f"tensor.extract_slice {x.name}{box} : {self.type(x)} to {self.type(out)}"
        return out._replace(name=self.value(op))

    def softmax(self, x):
        out = self.empty(x.axes, x.element)
        type = self.type(x)
        op = f"linalg.softmax dimension({x.axes.index('j')}) ins({x.name} : {type})"
        return x._replace(name=self.value(f"{op} outs({out.name} : {type}) -> {type}"))

    def finish(self, *results):
        arguments = ", ".join(f"{each.name}: {self.type(each)}" for each in self.arguments)
        names, types = ", ".join(r.name for r in results), ", ".join(map(self.type, results))
        body = "\n".join(self.lines)
        return f"func.func @main({arguments}) -> ({types}) {{\n{body}\nreturn {names} : {types}\n}}"


@dataclass(frozen=True)
class Case:
    """The axes are b for the batch, h for heads, i for queries, j for keys, d and e in a head."""

    element: str = "f16"
    batch: int = 2
    heads: int = 2
    queries: int = 128
    keys: int = 128
    depth: int = 64
    width: int = 0
    """Of the values, if it is not `depth`."""
    group: int = 1
    """How many heads share their keys and values."""
    dynamic: str = ""
    layout: str = "heads"
    """`heads` is [b, h, i, d], `positions` is [b, i, h, d], and `packed` is [b * i, h * d]."""
    style: str = "eager"
    """`eager` has its softmax in f32, `torch` everything, and `narrow` nothing."""
    softmax: str = "steps"
    """Or `op` for linalg.softmax, `late` to divide at the end, or `numbers` for maxnumf.

    `safe`, `guarded` and `zeroed` are ways to get zeros for a row that is all -inf.
    """
    mask: str = ""
    """`causal` selects by position and `causal_sum` adds; `bias` and `keep` are read.

    `band` sees from 69 keys back up to a distance ahead that is read for each batch.
    """

    @property
    def sizes(self):
        own = {"b": self.batch, "h": self.heads, "i": self.queries, "j": self.keys}
        own |= {"d": self.depth, "e": self.width or self.depth, "g": self.group}
        own |= {"k": self.heads // self.group, "n": self.batch * self.heads}
        own |= {"I": self.batch * self.queries, "J": self.batch * self.keys}
        return own | {"D": self.heads * own["d"], "E": self.heads * own["e"]}

    def _operand(self, w, name, axes, head):
        position, last = axes
        if self.layout == "packed":
            x = w.argument(name, axes.upper(), self.element)
            x = w.reshape(x, f"{position.upper()}>b{position}", f"{last.upper()}>h{last}")
        else:
            own = f"b{head}{axes}" if self.layout == "heads" else f"b{position}{head}{last}"
            x = w.argument(name, own, self.element)
        x = w.cast(x, "f32") if self.style == "torch" else x
        if head == "k":
            return w.reshape(w.moved(x, f"bkg{axes}"), "b", "kg>h", *axes)
        return w.moved(x, f"bh{axes}")

    def _masked(self, w, s):
        t = s.element
        lowest = f"%low = arith.constant {MINUS_INFINITY[t]} : {t};"
        causal = "%i = linalg.index @i : index; %j = linalg.index @j : index;"
        causal += "%see = arith.cmpi sle, %j, %i : index;"
        if self.mask == "causal":
            return w.generic([s], s.axes, t, f"{lowest}{causal} arith.select %see, %a, %low : {t}")
        if self.mask == "causal_sum":
            body = f"%zero = arith.constant 0.0 : {t}; arith.select %see, %zero, %low : {t}"
            return w.map("arith.addf", s, w.generic([], "ij", t, lowest + causal + body))
        if self.mask == "band":
            body = f"""{lowest}{causal} %iw = arith.index_cast %i : index to i64;
              %jw = arith.index_cast %j : index to i64; %reach = arith.constant 70 : i64;
              %last = arith.addi %iw, %b : i64; %back = arith.subi %iw, %jw : i64;
              %late = arith.cmpi sgt, %jw, %last : i64;
              %early = arith.cmpi sge, %back, %reach : i64;
              %hide = arith.ori %late, %early : i1; arith.select %hide, %low, %a : {t}"""
            return w.generic([s, w.argument("ahead", "b", "i64")], s.axes, t, body)
        if self.mask == "bias":
            return w.map("arith.addf", s, w.cast(w.argument("bias", "ij", self.element), t))
        if self.mask == "keep":
            inputs = [s, w.argument("keep", "bj", "i1")]
            return w.generic(inputs, s.axes, t, f"{lowest} arith.select %b, %a, %low : {t}")
        return s

    def _softmax(self, w, s):
        t, kind = s.element, self.softmax
        if kind == "op":
            return w.softmax(s), None
        given = (
            f"%low = arith.constant {MINUS_INFINITY[t]} : {t}; %zero = arith.constant 0.0 : {t};"
        )
        op, start = ("maxnumf", "0xFFC00000") if kind == "numbers" else ("maximumf", None)
        shift = largest = w.reduce(f"arith.{op}", s, "j", start or MINUS_INFINITY[t])
        if kind == "guarded":
            body = f"%no = arith.cmpf oeq, %a, %low : {t}; arith.select %no, %zero, %a : {t}"
            shift = w.generic([largest], largest.axes, t, given + body)
        p = w.map("math.exp", w.map("arith.subf", s, shift))
        total = w.reduce("arith.addf", p, "j", "0.0")
        if kind == "guarded":
            total = w.scaled(total, 1e-30, "arith.maximumf")
        p = p if kind == "late" else w.map("arith.divf", p, total)
        if kind == "safe":
            is_seen = w.generic([s], s.axes, "i1", f"{given} arith.cmpf une, %a, %low : {t}")
            inputs = [p, w.reduce("arith.ori", is_seen, "j", "0")]
            p = w.generic(inputs, p.axes, t, f"{given} arith.select %b, %a, %zero : {t}")
        if kind == "zeroed":
            body = f"%no = arith.cmpf oeq, %b, %low : {t}; arith.select %no, %zero, %a : {t}"
            p = w.generic([p, largest], p.axes, t, given + body)
        return p, total

    def write(self, w=None):
        """Gives the writer, the scores, the weights, and the result before and after rounding."""
        w, head = w or Writer(self.sizes, self.dynamic), "h" if self.group == 1 else "k"
        operands = ("q", "id", "h"), ("k", "jd", head), ("v", "je", head)
        q, k, v = (self._operand(w, *each) for each in operands)
        k, wide = w.moved(k, "bhdj"), self.element if self.style == "narrow" else "f32"

        def matmul(a, b, axes):
            if "b" in self.dynamic:
                return w.cast(w.matmul(a, b, f"bh{axes}", wide), a.element)
            a, b = (w.reshape(x, "bh>n", *x.axes[2:]) for x in (a, b))
            return w.reshape(w.cast(w.matmul(a, b, f"n{axes}", wide), a.element), "n>bh", *axes)

        if self.style == "eager":
            s = w.scaled(matmul(q, k, "ij"), self.depth**0.5, "arith.divf")
        else:
            s = matmul(*(w.scaled(x, self.depth**-0.25) for x in (q, k)), "ij")
        s = w.cast(self._masked(w, s), wide)
        p, total = self._softmax(w, s)
        out = matmul(w.cast(p, v.element), v, "ie")
        if self.softmax == "late":
            out = w.map("arith.divf", w.cast(out, wide), total)
        result = w.cast(out, self.element)
        return w, s, p, out, result if self.layout == "heads" else w.moved(result, "bihe")

    @property
    def source(self):
        w, *_, out = self.write()
        return w.finish(out)

    def arrays(self, seed=0):
        rng, sizes = np.random.default_rng(seed), self.sizes
        found = []
        for each in self.write()[0].arguments:
            numbers = rng.standard_normal([sizes[axis] for axis in each.axes], np.float32)
            found.append(
                numbers > -0.5 if each.element == "i1" else numbers.astype(DTYPES[each.element])
            )
        return found

    def reference(self, q, k, v, mask=None):
        """The scores, the weights and the result, in f64."""

        def by_heads(x, length, size):
            x = x.astype(float)
            x = x.reshape(self.batch, length, self.heads, size) if self.layout == "packed" else x
            x = x if self.layout == "heads" else x.transpose(0, 2, 1, 3)
            return np.repeat(x, self.heads // x.shape[1], axis=1)

        q, k = by_heads(q, self.queries, self.depth), by_heads(k, self.keys, self.depth)
        v = by_heads(v, self.keys, self.sizes["e"])
        with np.errstate(all="ignore"):
            s, see = (
                q @ k.swapaxes(2, 3) / self.depth**0.5,
                np.tri(self.queries, self.keys, dtype=bool),
            )
            if self.mask in ("causal", "keep"):
                s = np.where(see if mask is None else mask[:, None, None], s, -np.inf)
            elif self.mask == "band":
                i, j = np.ogrid[: self.queries, : self.keys]
                s = np.where((j > i + mask[:, None, None, None]) | (i - j >= 70), -np.inf, s)
            elif self.mask:
                s = s + (np.where(see, 0, -np.inf) if mask is None else mask.astype(float))
            p = np.exp(s - s.max(axis=3, keepdims=True, initial=-np.inf))
            p /= p.sum(axis=3, keepdims=True)
            if self.softmax in ("safe", "guarded", "zeroed"):
                p = np.where((s == -np.inf).all(axis=3, keepdims=True), 0, p)
            out = p @ v
        return s, p, out if self.layout == "heads" else out.transpose(0, 2, 1, 3)
