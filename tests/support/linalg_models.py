"""Builds a function of linalg on tensors as a framework would, and computes it with NumPy.

The numbers are small integers, so that every order of a sum gives the same result.
"""

from typing import NamedTuple

import ml_dtypes
import numpy as np

from xdsl_nv.passes import MakeHostProgramsPass
from xdsl_nv.runtime import load
from xdsl_nv.syntax.parser import parse

DTYPES = {"f16": "f2", "bf16": ml_dtypes.bfloat16, "f32": "f4", "i8": "i1", "i32": "i4"}
_FUNCTIONS = {"addf": np.add, "mulf": np.multiply, "maximumf": np.maximum, "subf": np.subtract}


class Value(NamedTuple):
    name: str
    element: str
    array: np.ndarray

    @property
    def shape(self):
        return self.array.shape

    @property
    def type(self):
        return f"tensor<{''.join(f'{size}x' for size in self.shape)}{self.element}>"


class Model:
    def __init__(self, seed=0, computes=True):
        """Without `computes`, all arrays are zeros that cost nothing."""
        self._rng, self._computes = np.random.default_rng(seed), computes
        self._arguments, self._lines = [], []

    @property
    def arrays(self):
        return [each.array for each in self._arguments]

    def _array(self, shape, element, compute):
        if not self._computes:
            return np.zeros(shape, DTYPES[element])
        return np.asarray(compute(), float).astype(DTYPES[element]).reshape(shape)

    def argument(self, *shape, element="f16"):
        array = self._array(shape, element, lambda: self._rng.integers(-1, 2, shape))
        self._arguments.append(Value(f"%a{len(self._arguments)}", element, array))
        return self._arguments[-1]

    def _add(self, shape, element, text, compute=None):
        """`text` has TYPE for the result's."""
        array = self._array(shape, element, compute or (lambda: np.zeros(shape)))
        value = Value(f"%v{len(self._lines)}", element, array)
        self._lines.append(f"{value.name} = {text.replace('TYPE', value.type)}")
        return value

    def _zeros(self, shape, element):
        zero = "0" if element[0] == "i" else "0.0"
        return self._add(shape, element, f"arith.constant dense<{zero}> : TYPE")

    def generic(self, formula, inputs, body, compute, element=None, sizes=None, extra=""):
        """The axes are given as for einsum. The body takes %x0, %x1 and so on, and makes %r."""
        before, result = formula.split("->")
        own, sizes = before.split(","), dict(sizes or {})
        for letters, value in zip(own, inputs, strict=True):
            sizes |= zip(letters, value.shape, strict=True)
        axes = list(dict.fromkeys(result + "".join(own)))
        maps = (f"affine_map<({', '.join(axes)}) -> ({', '.join(m)})>" for m in (*own, result))
        kinds = ('"parallel"' if axis in result else '"reduction"' for axis in axes)
        shape, element = [sizes[axis] for axis in result], element or inputs[0].element
        operands = [*inputs, self._zeros(shape, element)]
        text = f"""linalg.generic {{
            indexing_maps = [{", ".join(maps)}], iterator_types = [{", ".join(kinds)}]{extra}}}
            {_operands(*operands)} {{
          ^bb0({", ".join(f"%x{n}: {each.element}" for n, each in enumerate(operands))}):
            {body}
            linalg.yield %r : {element}
          }} -> TYPE"""
        return self._add(shape, element, text, lambda: compute(*map(_wide, inputs)))

    def contract(self, formula, a, b, element="f32", schedule=None):
        """Each factor is widened to the sum's type."""
        kind, lines = "i" if element[0] == "i" else "f", []
        factors = [f"%x{n}" if x.element == element else f"%w{n}" for n, x in enumerate((a, b))]
        for n, x in enumerate((a, b)):
            cast = "extsi" if kind == "i" else "sitofp" if x.element[0] == "i" else "extf"
            if x.element != element:
                lines.append(f"%w{n} = arith.{cast} %x{n} : {x.element} to {element}")
        lines.append(f"%p = arith.mul{kind} {', '.join(factors)} : {element}")
        lines.append(f"%r = arith.add{kind} %x2, %p : {element}")
        extra = f", nv.schedule = #nv.schedule<{schedule}>" if schedule else ""

        def compute(x, y):
            return np.einsum(formula, x, y, optimize=True)

        return self.generic(formula, [a, b], "\n".join(lines), compute, element, extra=extra)

    def apply(self, op, a, b):
        """b is broadcast along a's first axes."""
        axes = "abcdef"[: len(a.shape)]
        formula = f"{axes},{axes[len(axes) - len(b.shape) :]}->{axes}"
        body = f"%r = arith.{op} %x0, %x1 : {a.element}"
        return self.generic(formula, [a, b], body, _FUNCTIONS[op])

    def cast(self, op, x, element):
        axes, body = "abcdef"[: len(x.shape)], f"%r = arith.{op} %x0 : {x.element} to {element}"
        return self.generic(f"{axes}->{axes}", [x], body, lambda x: x, element)

    def transpose(self, x, order):
        shape = [x.shape[n] for n in order]
        operands = _operands(x, self._add(shape, x.element, "tensor.empty() : TYPE"))
        text = f"linalg.transpose {operands} permutation = {list(order)}"
        return self._add(shape, x.element, text, lambda: _wide(x).transpose(order))

    def broadcast(self, x, count):
        shape = (count, *x.shape)
        operands = _operands(x, self._add(shape, x.element, "tensor.empty() : TYPE"))
        text = f"linalg.broadcast {operands} dimensions = [0]"
        return self._add(shape, x.element, text, lambda: np.broadcast_to(_wide(x), shape))

    def expand(self, x, axis, first):
        """Splits an axis in two."""
        shape = [*x.shape[:axis], first, x.shape[axis] // first, *x.shape[axis + 1 :]]
        groups = _groups(len(x.shape), axis)
        text = f"tensor.expand_shape {x.name} {groups} output_shape {shape} : {x.type} into TYPE"
        return self._add(shape, x.element, text, lambda: _wide(x))

    def collapse(self, x, axis):
        """Joins an axis with the next."""
        shape = [*x.shape[:axis], x.shape[axis] * x.shape[axis + 1], *x.shape[axis + 2 :]]
        text = f"tensor.collapse_shape {x.name} {_groups(len(shape), axis)} : {x.type} into TYPE"
        return self._add(shape, x.element, text, lambda: _wide(x))

    def slice(self, x, start, stop):
        """Along the last axis, as is `concat`."""
        at, shape = [0] * len(x.shape[1:]) + [start], [*x.shape[:-1], stop - start]
        text = f"tensor.extract_slice {x.name}{at} {shape} {[1] * len(at)} : {x.type} to TYPE"
        return self._add(shape, x.element, text, lambda: _wide(x)[..., start:stop])

    def concat(self, *pieces):
        names, types = (", ".join(getattr(x, f) for x in pieces) for f in ("name", "type"))
        shape = [*pieces[0].shape[:-1], sum(x.shape[-1] for x in pieces)]
        text = f"tensor.concat dim({len(shape) - 1}) {names} : ({types}) -> TYPE"
        arrays = map(_wide, pieces)
        return self._add(shape, pieces[0].element, text, lambda: np.concatenate([*arrays], -1))

    def swap_halves(self, x):
        size = x.shape[-1]
        return self.concat(self.slice(x, size // 2, size), self.slice(x, 0, size // 2))

    def linear(self, x, outputs, weight=None, schedule=None):
        """As PyTorch's, in f16."""
        weight = self.transpose(weight or self.argument(outputs, x.shape[-1]), (1, 0))
        rows = self.collapse(x, 0) if len(x.shape) == 3 else x
        y = self.cast("truncf", self.contract("mk,kn->mn", rows, weight, "f32", schedule), "f16")
        y = self.expand(y, 0, x.shape[0]) if len(x.shape) == 3 else y
        return self.apply("addf", y, self.argument(outputs))

    def text(self, *results):
        arguments = ", ".join(f"{each.name}: {each.type}" for each in self._arguments)
        names, types = (", ".join(getattr(r, f) for r in results) for f in ("name", "type"))
        body = "\n".join(self._lines)
        return f"func.func @main({arguments}) -> ({types}) {{\n{body}\nreturn {names} : {types}\n}}"


def ops_of(text, *kinds):
    """Those of each kind, in the host function and the kernels that the text becomes."""
    MakeHostProgramsPass().run(module := parse(text, "text"))
    module.verify()
    return [[op for op in module.walk() if isinstance(op, kind)] for kind in kinds]


def check(model, *results):
    found = load(model.text(*results), "cpu")["main"](*model.arrays)
    for one, other in zip(found if len(results) > 1 else [found], results, strict=True):
        np.testing.assert_array_equal(one, other.array, strict=True)


def _wide(value):
    return value.array.astype(float)


def _operands(*values):
    *inputs, output = values
    names, types = (", ".join(getattr(x, f) for x in inputs) for f in ("name", "type"))
    return f"ins({names} : {types}) outs({output.name} : {output.type})"


def _groups(count, axis):
    return [[n, n + 1] if n == axis else [n + (n > axis)] for n in range(count)]
