"""Unswitch and Unroll loops."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import cast

from xdsl.ir import Operation

from ... import dialect as nv
from ...analysis.effects import convergence, is_opaque
from ...analysis.indices.index_analysis import IndexAnalysis, Inequality
from ...dialect import ParallelType
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.ops.control.structured import loops_in
from ...dialect.traversal import ancestors, blocks_of, ops_within
from ..base import DevicePass
from ..preconditions import AXES, DISTRIBUTION, require
from ..rewriting import add_result, materialize, unbind
from .bounds import Check, as_check, take_first_branch
from .weights import own_weight

_BUDGET = 2048
"""The weight to which a nest may be unrolled, at which NVRTC takes about half a second."""
_PARTLY, _IF_COUNT_UNKNOWN = 8, 4
_UNSWITCHED = (ParallelType.Unswitch, ParallelType.Unroll)


class UnrollLoopsPass(DevicePass):
    """Unswitches Unswitch and Unroll loops, and settles how far the latter are unrolled."""

    name = "nv-unroll-loops"

    def run_on_function(self, function: Operation) -> None:
        if isinstance(function, nv.KernelOp):
            require(function, self.name, AXES, DISTRIBUTION)
        if any(loop.binding in _UNSWITCHED for loop in loops_in(function)):
            indices = IndexAnalysis()
            _weigh(function, indices)
            _unswitch_outermost(function, indices)
            for loop in loops_in(function):
                if loop.binding in _UNSWITCHED:
                    unbind(loop)


def _weigh(op: Operation, indices: IndexAnalysis) -> int:
    """Settles how far each Unroll loop is unrolled, inner ones first."""
    if not op.regions:
        return own_weight(op)
    weight = 1 + sum(_weigh(inner, indices) for block in blocks_of(op) for inner in block.ops)
    if isinstance(op, nv.ForOp) and op.binding is ParallelType.Unroll:
        iterations, room = indices.trip_count(op), max(_BUDGET // weight, 1)
        most = _IF_COUNT_UNKNOWN if iterations is None else _PARTLY
        whole = iterations is not None and iterations <= room
        op.unroll_count = (iterations or 1) if whole else min(1 << room.bit_length() - 1, most)
    return weight * ((isinstance(op, nv.ForOp) and op.unroll_count) or 1)


def _unswitch_outermost(function: Operation, indices: IndexAnalysis) -> None:
    # Threads that take different copies of a loop would not execute such an op together.
    pinned: set[Operation] = set()
    for op in ops_within(function):
        if convergence(op) or is_opaque(op):
            pinned.update(takewhile(lambda outer: outer not in pinned, ancestors(op)))
    checks: dict[Operation, dict[Operation, Check]] = defaultdict(dict)
    for branch in ops_within(function):
        for loop, check in _hoisted(branch, indices) if isinstance(branch, nv.IfOp) else ():
            checks[loop][branch] = check
    # Backwards, since a loop's checks may name the results of an earlier one, which get replaced.
    pending = [function]
    while pending:
        op = pending.pop()
        if isinstance(op, nv.ForOp) and op in checks and op not in pinned:
            _unswitch(op, checks[op], indices)
        else:
            pending += (inner for block in blocks_of(op) for inner in block.ops if inner.regions)


def _hoisted(branch: nv.IfOp, indices: IndexAnalysis) -> Iterator[tuple[nv.ForOp, Check]]:
    """From the inside out, each loop before which one test can decide the branch for all."""
    least: dict[Inequality, Inequality | None] = {}
    for loop in ancestors(branch):
        if not (isinstance(loop, nv.ForOp) and loop.binding in _UNSWITCHED):
            continue
        if (check := as_check(branch, loop, indices)) is None:
            return
        for bound in check.bounds:
            least[bound] = _tightest(least.get(bound) or bound, loop, indices)
        bounds = [each for bound in check.bounds if (each := least[bound])]
        if len(bounds) < len(check.bounds) or any((b.margin.constant or 0) < 0 for b in bounds):
            return
        if bounds:
            yield loop, Check([each for each in bounds if each.margin.atoms], check.flags)


def _tightest(bound: Inequality, loop: nv.ForOp, indices: IndexAnalysis) -> Inequality | None:
    large = indices.extreme_over_nest(bound.large, loop, False)
    small = indices.extreme_over_nest(bound.small, loop, True)
    return large and small and Inequality(large, small, bound.least)


def _unswitch(loop: nv.ForOp, checks: Mapping[Operation, Check], indices: IndexAnalysis) -> None:
    builder = OpBuilder.before(loop)
    hoisted = [position for position, op in enumerate(ops_within(loop)) if op in checks]
    bounds = {bound.margin: bound for check in checks.values() for bound in check.bounds}
    conditions = [flag for check in checks.values() for flag in check.flags]
    for *sides, least in bounds.values():
        large, small = (materialize(side, indices, builder) for side in sides)
        conditions.append(builder.apply(nv.GtOp if least else nv.GeOp, large, small))
    unchecked = loop.clone()
    branch = builder.insert(
        nv.IfOp(builder.all(conditions, "is_inside"), [unchecked], [], nv.Predicate.Unswitch)
    )
    copies = list(ops_within(unchecked))
    for position in reversed(hoisted):
        take_first_branch(cast(nv.IfOp, copies[position]))
    for result in loop.results:
        joined = add_result(branch, result.type)
        joined.name_hint, result.name_hint = result.name_hint, None
        result.replace_all_uses_with(joined)
    builder.inside(branch.else_region.block).move(loop)
    for region, copy in zip(branch.regions, (unchecked, loop), strict=True):
        builder.inside(region.block).yield_(copy.results)
