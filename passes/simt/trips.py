"""How many trips a loop makes at most, as a formula that a launcher can work out."""

from collections.abc import Iterable
from functools import reduce

from xdsl.ir import BlockArgument, SSAValue

from ... import dialect as nv
from ...analysis.effects import is_marked, kernel_of, root_of
from ...analysis.indices.polynomials import Polynomial, Polynomials
from ...dialect import ParallelType, marks
from ...dialect.numerics.dtypes import dtype_of
from ...dialect.ops.scalar.values import constant_integer
from ...dialect.types.attributes import THREAD_AXES

_LONGEST, _DEEPEST = 400, 12
_FORMS: dict[type, str] = {
    nv.AddOp: "({} + {})",
    nv.SubOp: "({} - {})",
    nv.MulOp: "({} * {})",
    nv.DivOp: "quotient({}, {})",
    nv.CeilDivOp: "ceildiv({}, {})",
    nv.MinOp: "min({}, {})",
    nv.MaxOp: "max({}, {})",
    nv.AbsOp: "max({0}, -{0})",
    nv.CastOp: "{}",
}


def extent_formula(axis: ParallelType) -> str:
    if axis not in THREAD_AXES:
        return "ranks()" if axis is ParallelType.DIDx else "streams()"
    half, position = divmod(THREAD_AXES.index(axis), 3)
    return f"{('blocks', 'threads')[half]}({position})"


def nested(function: str, formulas: Iterable[str]) -> str:
    return reduce(lambda a, b: f"{function}({a}, {b})", dict.fromkeys(formulas))


class Trips:
    def __init__(self, known_extents: Iterable[ParallelType]) -> None:
        self._extents = set(known_extents)
        self._polynomials = Polynomials()
        self._formulas: dict[SSAValue, str | None] = {}
        self._ceilings: dict[Polynomial, str | None] = {}

    def at_most(self, loop: nv.ForOp) -> str | None:
        span, step = self._ceiling(self._polynomials.span(loop), 0), self._exact(loop.step, 0)
        return span if span is None or step in (None, "1") else f"ceildiv({span}, {step})"

    def formula(self, value: SSAValue) -> str | None:
        return self._exact(value, 0)

    def _ceiling(self, polynomial: Polynomial, depth: int) -> str | None:
        if polynomial not in self._ceilings:
            formula = self._spelled(polynomial)
            if formula is None and depth < _DEEPEST:
                choices = self._polynomials.ceilings(polynomial)
                found = [f for choice in choices if (f := self._over_counters(choice, depth))]
                formula = nested("min", found) if found else None
            self._ceilings[polynomial] = formula if len(formula or "") <= _LONGEST else None
        return self._ceilings[polynomial]

    def _over_counters(self, polynomial: Polynomial, depth: int) -> str | None:
        polynomials = self._polynomials
        for loop in polynomials.loops_in(polynomial)[:1]:
            parts = polynomial.split(polynomials.number(loop))
            if parts and (sign := polynomials.sign(parts[0])):
                end = polynomials.last(loop) if sign > 0 else polynomials.of(loop.lower)
                return self._ceiling(parts[0] * end + parts[1], depth + 1)
        return self._spelled(polynomial)

    def _spelled(self, polynomial: Polynomial) -> str | None:
        terms: list[str] = []
        for monomial, factor in reversed(polynomial.terms):
            factors = [self._exact(self._polynomials.values[atom], 0) for atom in monomial]
            if None in factors:
                return None
            factors += [str(factor)] if factor != 1 or not factors else []
            terms.append(" * ".join(filter(None, factors)))
        return " + ".join(terms).replace("+ -", "- ") or "0"

    def _exact(self, value: SSAValue, depth: int) -> str | None:
        if value not in self._formulas:
            formula = self._translated(value, depth) if depth < _DEEPEST else None
            self._formulas[value] = formula if len(formula or "") <= _LONGEST else None
        return self._formulas[value]

    def _translated(self, value: SSAValue, depth: int) -> str | None:
        dtype, op = dtype_of(value.type), value.owner
        if dtype is None or dtype.kind not in nv.Kind.INTEGER:
            return None
        if (number := constant_integer(value)) is not None:
            return str(number)
        if isinstance(value, BlockArgument):
            is_given = kernel_of(value) and not is_marked(value, marks.COMPUTED)
            return f"argument({value.index})" if is_given else None
        if isinstance(op, nv.DimOp) and isinstance(root := root_of(op.buffer), BlockArgument):
            return f"size({root.index}, {op.dimension.data})"
        if isinstance(op, nv.ExtentOp):
            return extent_formula(op.axis.data) if op.axis.data in self._extents else None
        form = _FORMS.get(type(op))
        if isinstance(op, nv.RShiftOp | nv.LShiftOp) and constant_integer(op.rhs) in range(63):
            power = 1 << (constant_integer(op.rhs) or 0)
            form = (
                f"quotient({{}}, {power})" if isinstance(op, nv.RShiftOp) else f"({{}} * {power})"
            )
        # Narrow arithmetic wraps, which a formula does not.
        if form is None or dtype.width() < 32 or not isinstance(op, nv.NvOp):
            return None
        operands = [self._exact(operand, depth + 1) for operand in op.operands]
        return None if None in operands else form.format(*operands)
