"""Unswitch and Unroll loops."""

from typing import cast

from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...analysis.effects import BARRIERS
from ...analysis.indices.polynomials import Polynomial, Polynomials
from ...dialect import ParallelType, marks
from ...dialect.numerics.dtypes import lane_count, lane_dtype
from ...dialect.ops.sync.threads import WarpOp
from ..device_code import ops_within
from .bounds import as_check, is_fixed_in, take_first_branch
from .building import Build, add_result, blocks_of, is_inside, loops_in, replace, set_unroll, unbind

_BUDGET = 2048
"""The weight to which a nest may be unrolled, at which NVRTC takes about half a second."""
_FUNCTION_WEIGHT, _PARTLY, _IF_TRIPS_UNKNOWN = 16, 8, 4
_UNSWITCHED = (ParallelType.Unswitch, ParallelType.Unroll)


def unroll_loops(function: Operation) -> None:
    polynomials = Polynomials()
    _weigh(function, polynomials)
    _unswitch_outermost(function, polynomials)
    for loop in loops_in(function):
        unbind(
            loop, "Not grouped: it is in no kernel with bound loops." * (loop.binding == "Group")
        )
    for op in reversed(list(ops_within(function))):
        if isinstance(op, nv.CombineOp):
            replace(op, Build.before(op).inline(op.body, op.operands))


def _weigh(op: Operation, polynomials: Polynomials) -> int:
    """Settles how far each Unroll loop is unrolled, inner ones first."""
    if not op.regions:
        if isinstance(op, nv.ScalarOp):
            is_function = not op.EXACT or (isinstance(op, nv.DivOp | nv.PowOp | nv.SqrtOp))
            is_costly = is_function and lane_dtype(op.result.type).kind not in nv.Kind.BOOL
            return (_FUNCTION_WEIGHT if is_costly else 1) * (lane_count(op.result.type) or 1)
        is_long = op.name == "func.call" or op.name.startswith("nv.rng")
        return 4 * _FUNCTION_WEIGHT if is_long else 1
    weight = 1 + sum(_weigh(inner, polynomials) for block in blocks_of(op) for inner in block.ops)
    if isinstance(op, nv.ForOp) and op.binding is ParallelType.Unroll:
        trips, room = polynomials.trips(op), max(_BUDGET // weight, 1)
        most = _IF_TRIPS_UNKNOWN if trips is None else _PARTLY
        whole = trips is not None and trips <= room
        set_unroll(op, (trips or 1) if whole else min(1 << room.bit_length() - 1, most))
    return weight * max(marks.numbers_in(op.attributes.get(marks.UNROLL)), default=1)


def _unswitch_outermost(op: Operation, polynomials: Polynomials) -> None:
    for inner in (inner for block in blocks_of(op) for inner in list(block.ops)):
        is_asked = isinstance(inner, nv.ForOp) and inner.binding in _UNSWITCHED
        if not (is_asked and isinstance(inner, nv.ForOp) and _unswitch(inner, polynomials)):
            _unswitch_outermost(inner, polynomials)


def _unswitch(loop: nv.ForOp, polynomials: Polynomials) -> bool:
    ops = list(ops_within(loop))
    # Threads that take different copies would not meet.
    if any(
        isinstance(op, (*BARRIERS, WarpOp))
        or (op.name == "func.call" and marks.PURE not in op.attributes)
        for op in ops
    ):
        return False
    build, hoisted = Build.before(loop), list[int]()
    margins: dict[Polynomial, None] = {}
    conditions: list[SSAValue] = []
    for position, op in enumerate(ops):
        check = as_check(op, loop, polynomials) if isinstance(op, nv.IfOp) else None
        least = [_least(margin, loop, polynomials) for margin in check.margins] if check else []
        if check and least and all(each and (each.constant or 0) >= 0 for each in least):
            hoisted.append(position)
            margins |= {each: None for each in least if each and each.atoms}
            conditions += check.flags
    if not hoisted:
        return False
    conditions += [build.apply(nv.GeOp, polynomials.build(each, build), 0) for each in margins]
    unchecked = loop.clone()
    branch = build.add(
        nv.IfOp(build.all(conditions, "is_inside"), [unchecked], [], nv.Predicate.Unswitch)
    )
    copies = list(ops_within(unchecked))
    for position in reversed(hoisted):
        take_first_branch(cast(nv.IfOp, copies[position]))
    for result in loop.results:
        joined = add_result(branch, result.type)
        joined.name_hint, result.name_hint = result.name_hint, None
        result.replace_all_uses_with(joined)
    build.inside(branch.else_region.block).move(loop)
    for region, copy in zip(branch.regions, (unchecked, loop), strict=True):
        build.inside(region.block).end(copy.results)
    return True


def _least(margin: Polynomial, nest: nv.ForOp, polynomials: Polynomials) -> Polynomial | None:
    """Its least value over a whole nest."""
    while (loops := polynomials.loops_in(margin)) and is_inside(loops[0].counter, nest):
        parts = margin.split(polynomials.number(loop := loops[0]))
        if parts is None or not (sign := polynomials.sign(parts[0])):
            return None
        end = polynomials.of(loop.lower) if sign > 0 else polynomials.last(loop)
        if not (margin := parts[0] * end + parts[1]).is_small:
            return None
    return margin if is_fixed_in(margin, nest, polynomials) else None
