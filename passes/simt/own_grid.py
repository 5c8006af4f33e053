"""Removes the loops over blocks that a variant's own grid covers.

No caller chooses the grid of a kernel with `nv.own_shape`. Where its formula gives a block for each
iteration, a block has no second one:

    nv.for BIDx %r = %c0 to %rows step %c1 {...}    =>    %r = nv.id BIDx
                                                          ...

If the grid may also be larger, the body stays behind a test of the counter.
"""

from xdsl.ir import BlockArgument, Operation, SSAValue

from ... import dialect as nv
from ...analysis.aliasing import kernel_of
from ...analysis.axes import Axes
from ...analysis.indices.formulas import Formulas
from ...analysis.indices.ranges import Ranges
from ...analysis.indices.size_facts import SizeFacts
from ...dialect import marks
from ...dialect.abi.formula import Application, Formula, parse_formula
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.numerics.dtypes import I32
from ...dialect.ops.control.structured import loops_in
from ...dialect.traversal import block_of, body_of
from ...dialect.types.axes import BIDS
from ..base import DevicePass
from ..preconditions import DISTRIBUTION

_SAME_ON_THE_HOST = (nv.ConstantOp, nv.DimOp, nv.AddOp, nv.SubOp, nv.MulOp, nv.MinOp, nv.MaxOp)


class UseOwnGridPass(DevicePass):
    """In a kernel with `nv.own_shape`, gives each block its one iteration without a loop."""

    name = "nv-use-own-grid"

    def run_on_kernel(self, kernel: nv.KernelOp) -> None:
        if not (kernel.own_shape and DISTRIBUTION.is_pending(kernel)):
            return
        grid = dict(zip(BIDS, marks.texts_in(kernel.grid_formulas), strict=False))
        axes, facts, ranges = Axes.stated_on(kernel), SizeFacts(kernel), Ranges(self.index_bits)
        formulas = Formulas((), only_indices=True)
        covered: list[tuple[nv.ForOp, bool]] = []
        for loop in loops_in(kernel):
            if loop.binding not in grid or axes.stream or loop.results:
                continue
            count = formulas.trip_count_bound(loop)
            if count and all(_is_exact(bound, ranges) for bound in loop.operands):
                blocks, iterations = map(parse_formula, (grid[loop.binding], count))
                if ranges.of(loop.step).low > 0 and _is_at_least(blocks, iterations, facts):
                    is_exact = formulas.trip_count(loop) is not None
                    covered.append((loop, is_exact and _is_at_least(iterations, blocks, facts)))
        for loop, is_exact in covered:
            _take_one_iteration(loop, needs_test=not is_exact)


def _is_exact(value: SSAValue, ranges: Ranges) -> bool:
    """Whether the launcher gets the same from its formula. They differ where signs or widths do."""
    pending = [value]
    for each in pending:
        if isinstance(each, BlockArgument):
            if not kernel_of(each):
                return False
            continue
        op = each.owner
        assert isinstance(op, Operation)
        if isinstance(op, nv.RShiftOp | nv.DivOp | nv.CeilDivOp):
            least = 0 if isinstance(op, nv.RShiftOp) else 1
            if ranges.of(op.lhs).low < 0 or ranges.of(op.rhs).low < least:
                return False
        elif isinstance(op, nv.CastOp):
            if op.input.type != I32.type:
                return False
        elif not isinstance(op, _SAME_ON_THE_HOST):
            return False
        pending += (operand for operand in op.operands if operand not in pending)
    return True


def _is_at_least(a: Formula, b: Formula, facts: SizeFacts) -> bool:
    if a == b or facts.of_formula(a).low >= facts.of_formula(b).high:
        return True
    if isinstance(a, Application) and a.function in ("min", "max"):
        quantifier = all if a.function == "min" else any
        if quantifier(_is_at_least(side, b, facts) for side in a.operands):
            return True
    if isinstance(b, Application) and b.function in ("min", "max"):
        quantifier = any if b.function == "min" else all
        return quantifier(_is_at_least(a, side, facts) for side in b.operands)
    return False


def _take_one_iteration(loop: nv.ForOp, needs_test: bool) -> None:
    builder = OpBuilder.before(loop)
    steps = builder.apply(nv.MulOp, builder.value(nv.IdOp(loop.binding)), loop.step)
    counter = builder.apply(nv.AddOp, loop.lower, steps, loop.counter.name_hint)
    loop.counter.replace_all_uses_with(counter)
    if needs_test:
        branch = builder.insert(nv.IfOp(builder.apply(nv.LtOp, counter, loop.upper), []))
        builder = builder.inside(branch.then_region.block)
    for op in body_of(loop.body.block):
        builder.move(op)
    block_of(loop).erase_op(loop)
