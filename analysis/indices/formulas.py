"""Values and trip counts as formulas that a launcher can work out."""

from collections.abc import Iterable
from functools import reduce

from xdsl.ir import BlockArgument, SSAValue

from ... import dialect as nv
from ...dialect import ParallelType, marks
from ...dialect.abi.formula import MAX_LENGTH
from ...dialect.numerics.dtypes import INDEX, dtype_of
from ...dialect.ops.constant import constant_integer
from ...dialect.types.attributes import THREAD_AXES
from ..aliasing import is_marked, kernel_of, root_of
from .index_analysis import IndexAnalysis
from .polynomials import Polynomial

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


class Formulas:
    def __init__(
        self,
        known_extents: Iterable[ParallelType],
        only_indices: bool = False,
        is_needed: bool = False,
    ) -> None:
        """`only_indices` refuses arithmetic in other integer types, which could wrap. A value's
        formula that `is_needed` may be as long as an ABI allows."""
        self._longest, self._deepest = (MAX_LENGTH, 64) if is_needed else (_LONGEST, _DEEPEST)
        self._extents, self._only_indices = set(known_extents), only_indices
        self._indices = IndexAnalysis()
        self._formulas: dict[SSAValue, str | None] = {}
        self._upper_bounds: dict[Polynomial, str | None] = {}

    def trip_count_bound(self, loop: nv.ForOp) -> str | None:
        span, step = self._upper_bound(self._indices.span(loop), 0), self._exact(loop.step, 0)
        return span if span is None or step in (None, "1") else f"ceildiv({span}, {step})"

    def trip_count(self, loop: nv.ForOp) -> str | None:
        span, step = self._spelled(self._indices.span(loop)), self._exact(loop.step, 0)
        if span is None or step is None or len(span + step) > _LONGEST:
            return None
        return f"max({span}, 0)" if step == "1" else f"max(ceildiv({span}, {step}), 0)"

    def formula(self, value: SSAValue) -> str | None:
        return self._exact(value, 0)

    def _upper_bound(self, polynomial: Polynomial, depth: int) -> str | None:
        if polynomial not in self._upper_bounds:
            formula = self._spelled(polynomial)
            if formula is None and depth < _DEEPEST:
                choices = self._indices.upper_bounds(polynomial)
                found = [f for choice in choices if (f := self._over_counters(choice, depth))]
                formula = nested("min", found) if found else None
            self._upper_bounds[polynomial] = formula if len(formula or "") <= _LONGEST else None
        return self._upper_bounds[polynomial]

    def _over_counters(self, polynomial: Polynomial, depth: int) -> str | None:
        loop = self._indices.innermost_loop(polynomial)
        if loop and (largest := self._indices.extreme(polynomial, loop, True)):
            return self._upper_bound(largest, depth + 1)
        # A term that is never positive can be left out, if the launcher cannot compute it.
        terms = (Polynomial((term,)) for term in polynomial.terms)
        kept = (term for term in terms if self._spelled(term) or self._indices.sign(term) >= 0)
        return self._spelled(sum(kept, Polynomial(())))

    def _spelled(self, polynomial: Polynomial) -> str | None:
        terms: list[str] = []
        for monomial, factor in reversed(polynomial.terms):
            factors = [self._exact(self._indices.atoms[atom], 0) for atom in monomial]
            if None in factors:
                return None
            factors += [str(factor)] if factor != 1 or not factors else []
            terms.append(" * ".join(filter(None, factors)))
        return " + ".join(terms).replace("+ -", "- ") or "0"

    def _exact(self, value: SSAValue, depth: int) -> str | None:
        if value not in self._formulas:
            formula = self._translated(value, depth) if depth < self._deepest else None
            self._formulas[value] = formula if len(formula or "") <= self._longest else None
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
            # A shift rounds down, and a quotient towards zero.
            if isinstance(op, nv.RShiftOp) and self._indices.ranges.of(op.lhs).low < 0:
                form = f"(0 - ceildiv(0 - {{}}, {power}))"
        # Narrow arithmetic wraps, which a formula does not.
        if form is None or dtype.width() < 32 or not isinstance(op, nv.NvOp):
            return None
        if self._only_indices and dtype is not INDEX:
            return None
        operands = [self._exact(operand, depth + 1) for operand in op.operands]
        return None if None in operands else form.format(*operands)
