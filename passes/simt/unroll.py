"""Unswitch and Unroll loops."""

from collections.abc import Callable
from itertools import takewhile
from typing import cast

from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...analysis.effects import convergence, is_opaque
from ...analysis.indices.index_analysis import IndexAnalysis
from ...analysis.indices.polynomials import Polynomial
from ...dialect import ParallelType
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.numerics.dtypes import lane_count, lane_dtype
from ...dialect.ops.control.structured import loops_in
from ...dialect.traversal import ancestors, blocks_of, ops_within
from ..base import DevicePass
from ..preconditions import AXES, DISTRIBUTION, require
from ..rewriting import add_result, materialize, unbind
from .bounds import as_check, take_first_branch

_BUDGET = 2048
"""The weight to which a nest may be unrolled, at which NVRTC takes about half a second."""
_FUNCTION_WEIGHT, _PARTLY, _IF_COUNT_UNKNOWN = 16, 8, 4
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
        if isinstance(op, nv.ScalarOp):
            is_function = not op.EXACT or (isinstance(op, nv.DivOp | nv.PowOp | nv.SqrtOp))
            is_costly = is_function and lane_dtype(op.result.type).kind not in nv.Kind.BOOL
            return (_FUNCTION_WEIGHT if is_costly else 1) * (lane_count(op.result.type) or 1)
        is_long = op.name == "func.call" or op.name.startswith("nv.rng")
        return 4 * _FUNCTION_WEIGHT if is_long else 1
    weight = 1 + sum(_weigh(inner, indices) for block in blocks_of(op) for inner in block.ops)
    if isinstance(op, nv.ForOp) and op.binding is ParallelType.Unroll:
        trips, room = indices.trip_count(op), max(_BUDGET // weight, 1)
        most = _IF_COUNT_UNKNOWN if trips is None else _PARTLY
        whole = trips is not None and trips <= room
        op.unroll_count = (trips or 1) if whole else min(1 << room.bit_length() - 1, most)
    return weight * ((isinstance(op, nv.ForOp) and op.unroll_count) or 1)


def _unswitch_outermost(function: Operation, indices: IndexAnalysis) -> None:
    # Threads that take different copies of a loop would not execute such an op together.
    pinned = _around(function, lambda op: bool(convergence(op)) or is_opaque(op))
    checked = _around(function, lambda op: isinstance(op, nv.IfOp))
    pending = [function]
    while pending:
        for op in (op for block in blocks_of(pending.pop()) for op in list(block.ops)):
            is_asked = isinstance(op, nv.ForOp) and op.binding in _UNSWITCHED and op not in pinned
            if op in checked and not (is_asked and _unswitch(cast(nv.ForOp, op), indices)):
                pending.append(op)


def _around(function: Operation, test: Callable[[Operation], bool]) -> set[Operation]:
    """The ops that have one inside which passes the test."""
    found: set[Operation] = set()
    for op in filter(test, ops_within(function)):
        found.update(takewhile(lambda outer: outer not in found, ancestors(op)))
    return found


def _unswitch(loop: nv.ForOp, indices: IndexAnalysis) -> bool:
    ops = list(ops_within(loop))
    builder, hoisted = OpBuilder.before(loop), list[int]()
    margins: dict[Polynomial, None] = {}
    conditions: list[SSAValue] = []
    for position, op in enumerate(ops):
        check = as_check(op, loop, indices) if isinstance(op, nv.IfOp) else None
        least = [
            indices.extreme_over_nest(m, loop, False) for m in (check.margins if check else ())
        ]
        if check and least and all(each and (each.constant or 0) >= 0 for each in least):
            hoisted.append(position)
            margins |= {each: None for each in least if each and each.atoms}
            conditions += check.flags
    if not hoisted:
        return False
    conditions += [
        builder.apply(nv.GeOp, materialize(each, indices, builder), 0) for each in margins
    ]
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
    return True
