"""The scheduled variants of a kernel of bound loops: one for each size class of its rows."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

from xdsl.ir import SSAValue

from .... import dialect as nv
from ....analysis.call_graph import CallGraph
from ....analysis.indices.formulas import Formulas
from ....analysis.indices.polynomials import Polynomial
from ....dialect import Schedule
from ....dialect.abi.alignment import ALIGNMENT, type_problem
from ....dialect.abi.records import SizeRange
from ....dialect.errors import warn
from ....dialect.ops.constant import constant_integer
from ....dialect.ops.control.structured import loops_in
from ....dialect.traversal import is_inside
from ....dialect.types.layout import is_memref
from .nests import Access, Nest, NotRaised, guards_of, nests_in
from .normal_form import normalize
from .plans import (
    CHUNK,
    FEW_ROWS,
    MOST_ITERATIONS,
    WIDEST_COLUMNS,
    WIDEST_POINTS,
    Count,
    Kind,
    Plan,
    bits_of,
    kind_of,
    longest_resident_row,
    plan_nest,
)

LEAST_ELEMENTS = 1 << 18
"""With fewer, a launch takes longer than the kernel, which is not worth compiling a variant for."""
_NARROWEST, _SMALLEST_TILE, _LARGEST = 16, 512, (1 << 62) - 1
_UNALIGNED_CLASSES = (Count(65, 256), Count(257, 1024), Count(1025, CHUNK))


class ScheduledVariant(NamedTuple):
    suffix: str
    aligned: tuple[int, ...]
    sizes: tuple[SizeRange, ...]


def is_open_to_schedules(kernel: nv.KernelOp) -> bool:
    """One that says anything of its threads is left as it is written."""
    is_manual = kernel.synchronization is not None and not kernel.needs_barriers
    return not (is_manual or kernel.thread_limit or kernel.explicit_axes is not None)


def scheduled_variants(
    kernel: nv.KernelOp, index_bits: int, graph: CallGraph
) -> list[ScheduledVariant]:
    """In order of preference. A kernel with a schedule of its own gets them however small it is."""
    least = 1 if kernel.schedule else LEAST_ELEMENTS
    if not loops_in(kernel) or not is_open_to_schedules(kernel) or _is_small(kernel, least):
        return []
    normalize(copy := kernel.clone(), index_bits, graph)
    try:
        nests = nests_in(copy)
    except NotRaised as why:
        if kernel.choices.is_for_raising:
            warn(why.op, f"the schedule of @{kernel.sym_name.data} is ignored, since {why.reason}")
        return []
    if not nests:
        return []
    formula = Sizes(nests).formula
    elements = (" * ".join(formula(axis.upper) for axis in nest.axes) for nest in nests)
    base = {" + ".join(dict.fromkeys(elements)): Count(least, _LARGEST)}
    uppers = [axis.upper for nest in nests for axis in nest.axes]
    if all(constant_integer(upper) is not None for upper in uppers):
        counts = ([constant_integer(axis.upper) or 0 for axis in nest.axes] for nest in nests)
        if sum(map(prod, counts)) < least:
            return []
        base = {}
    for text in (formula(v) for v in uppers if constant_integer(v) is None):
        # The length of a lone loop is also the number of elements.
        base[text] = Count(base[text].low if text in base else 1, MOST_ITERATIONS)
    base |= dict.fromkeys(sorted(Sizes(nests).equal_lengths()), Count(0, 0))
    accesses = [op for nest in nests for op in _vector_accesses(nest)]
    # Without vectors, tiles move packed elements one by one, which the general kernel does not.
    packed = [op for nest in nests for op in nest.large_accesses if bits_of(op) in range(2, 8)]
    if least > 1 and any(op not in accesses or bits_of(op).bit_count() > 1 for op in packed):
        return []
    aligned = tuple(n for n, a in enumerate(copy.args) if any(op.buffer is a for op in accesses))
    multiples = {f: Count(0, 0) for f in Sizes(nests).multiples()}
    found: list[ScheduledVariant] = []
    for suffix, is_aligned, ranges in _classes(nests):
        ranges = base | ranges
        if packed and not is_aligned and least > 1:
            continue
        if plans := _plans(nests, ranges, kernel.choices, least):
            # A stencil's neighbours cannot all be aligned, and its halo seldom lets its rows be.
            is_aligned &= not any(plan.stencil for plan in plans)
            ranges |= multiples if is_aligned else {}
            sizes = tuple(SizeRange(text, *count) for text, count in ranges.items())
            found.append(ScheduledVariant(suffix, aligned if is_aligned else (), sizes))
    return found


def _is_small(kernel: nv.KernelOp, least: int) -> bool:
    """A quick look at the arrays, which spares most kernels of a small model all the rest."""
    shapes = [type.get_shape() for type in kernel.body.block.arg_types if is_memref(type)]
    return all(min(shape, default=0) >= 0 and prod(shape) < least // 8 for shape in shapes)


def _classes(nests: Sequence[Nest]) -> Iterator[tuple[str, bool, dict[str, Count]]]:
    formula = Sizes(nests).formula
    nest = next((n for n in nests if constant_integer(n.dense_axes[0].upper) is None), None)
    if nest is None or (len(nest.axes) == 1 and not nest.inner):
        yield "tiled", True, {}
        if nest is not None:
            yield "tiled_unaligned", False, {}
        return
    kind, length = kind_of(nest), formula(nest.dense_axes[0].upper)
    rows = " * ".join(formula(loop.upper) for loop in nest.outer)
    longest = {Kind.POINTS: WIDEST_POINTS // 2, Kind.COLUMNS: WIDEST_COLUMNS // 2}.get(kind)
    longest = longest or (0 if rows == "1" else longest_resident_row(nest))
    side = _NARROWEST
    while side <= longest:
        many = {rows: Count(FEW_ROWS, MOST_ITERATIONS)} if side > CHUNK else {}
        low = side // 4 + 1 if side == _NARROWEST else side // 2 + 1
        yield f"upto{side}", True, many | {length: Count(low, side)}
        side *= 2
    long = {length: Count(min(longest, CHUNK) + 1, MOST_ITERATIONS)}
    yield "long", True, long
    if kind is Kind.ROWS:
        for count in (each for each in _UNALIGNED_CLASSES if each.high <= longest):
            yield f"upto{count.high}_unaligned", False, {length: count}
    yield "long_unaligned", False, long


def _plans(
    nests: Sequence[Nest], ranges: dict[str, Count], given: Schedule, least: int
) -> list[Plan]:
    """None if the sizes cannot suit tiles. It adds ranges that ask for rows to fill half of one."""
    sizes, plans = Sizes(nests, ranges), list[Plan]()
    for nest in nests:
        if (counts := sizes.counts(nest)) is None:
            return []
        plans.append(plan := plan_nest(nest, counts, given, given.warps))
        for loop, side in plan.sides.items() if least > 1 else ():
            low, high = counts[loop]
            if low < high and loop is not nest.dense_axes[0] and loop in nest.outer:
                ranges[sizes.formula(loop.upper)] = Count(max(low, min(side // 2, high)), high)
        if least > 1 and prod(plan.sides.values()) < _SMALLEST_TILE and len(nests) == 1:
            return []
    return plans


def _vector_accesses(nest: Nest) -> Iterator[Access]:
    """Those that vectors could serve, if the arrays are aligned."""
    for op in nest.accesses:
        if nest.dense_axis(op) in nest.dense_axes[:2] and not type_problem(op.memref, bits_of(op)):
            yield op


def _checks(op: Access, axis: nv.ForOp, nest: Nest) -> Iterator[Polynomial]:
    """The bounds checks around it that move along the axis, and so could cut a vector."""
    counter = (axis if axis in nest.outer else nest.inner_loop_of(op) or axis).counter
    for condition, _ in guards_of(op):
        for each in nest.indices.conjuncts(condition):
            if each.margin and counter in nest.uses.get(each.value, ()):
                yield each.margin


class Sizes:
    def __init__(self, nests: Sequence[Nest], ranges: dict[str, Count] | None = None) -> None:
        self._nests, self._ranges = nests, ranges or {}
        self._formulas = Formulas((), only_indices=True)

    def formula(self, value: SSAValue) -> str:
        return self._formulas.formula(value) or ""

    def counts(self, nest: Nest) -> dict[nv.ForOp, Count] | None:
        """None unless each loop is known to have iterations, and not too many."""
        found: dict[nv.ForOp, Count] = {}
        for loop in nest.axes:
            number = constant_integer(loop.upper)
            count = Count(number, number) if number else self._ranges.get(self.formula(loop.upper))
            if count is None or count.low < 1 or count.high > MOST_ITERATIONS:
                return None
            found[loop] = count
        return found

    def equal_lengths(self) -> set[str]:
        """Differences that must be zero, since a nest's inner loops share their tiles."""
        pairs = ((loop, nest.inner[0]) for nest in self._nests for loop in nest.inner[1:])
        return {
            f"{self.formula(loop.upper)} - {self.formula(first.upper)}"
            for loop, first in pairs
            if self.formula(loop.upper) != self.formula(first.upper)
        }

    def multiples(self) -> dict[str, tuple[SSAValue, int]]:
        """The lengths and offsets that must be whole vectors, by a formula for their remainder."""
        lanes: dict[SSAValue, int] = {}
        for nest in self._nests:
            for op in _vector_accesses(nest):
                axis, offset = nest.dense_axis(op), nest.indices.of(op.subscripts[-1])
                assert axis is not None
                run = nest.run_length(op)
                length = run if isinstance(run, SSAValue) else axis.upper
                atoms = [
                    *offset.atoms,
                    *(a for bound in _checks(op, axis, nest) for a in bound.atoms),
                ]
                for value in (length, *(nest.indices.atoms[atom] for atom in atoms)):
                    is_open = constant_integer(value) is None and self.formula(value)
                    if is_open and not is_inside(value, nest.outer[0]):
                        lanes[value] = max(lanes.get(value, 1), 8 * ALIGNMENT // bits_of(op))
        return {
            f"{self.formula(value)} - {n} * quotient({self.formula(value)}, {n})": (value, n)
            for value, n in lanes.items()
            if n.bit_count() == 1
        }
