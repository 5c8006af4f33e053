"""Raises a scheduled kernel's bound loops to tiles."""

from dataclasses import replace
from math import prod

from xdsl.ir import Operation, SSAValue

from .... import dialect as nv
from ....analysis.call_graph import CallGraph
from ....dialect.arch import WARP_SIZE
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.types.layout import is_memref
from ...rewriting import remove_dead_code
from ...simplify import simplify
from .emission import emit_nest
from .forwarding import reuse_values
from .nests import NotRaised, nests_in
from .normal_form import normalize
from .plans import Count, plan_nest
from .siblings import are_siblings, emit_siblings, warps_for_siblings
from .size_classes import Sizes, is_open_to_schedules

_MOST_PER_THREAD = 512
"""Twice a thread's registers. More elements would only spill, after a very long compilation."""


def raise_loops(kernel: nv.KernelOp, index_bits: int, graph: CallGraph) -> None:
    """A kernel that cannot be raised stays as it is."""
    if not is_open_to_schedules(kernel):
        return
    normalize(copy := kernel.clone(), index_bits, graph)
    try:
        nests, given = nests_in(copy), kernel.choices
    except NotRaised:
        return
    ranges = {each.formula: Count(each.low, each.high) for each in kernel.size_ranges}
    sizes = Sizes(nests, ranges)
    counts = [each for each in map(sizes.counts, nests) if each]
    buffers = [a for a in copy.args if is_memref(a.type)]
    is_apart = len(buffers) == 1 or all(
        copy.is_restrict(a) for a in buffers if any(a in nest.written for nest in nests)
    )
    if not nests or len(counts) < len(nests) or not is_apart:
        return
    if any(ranges.get(formula) != (0, 0) for formula in sizes.equal_lengths()):
        return
    for nest in nests:
        for loop in nest.inner[1:]:
            loop.operands[1] = nest.inner[0].upper
    pairs = list(zip(nests, counts, strict=True))
    plans = [plan_nest(*pair, given, None) for pair in pairs]
    is_fused = len(nests) == 2 and are_siblings(nests[0], plans[0], nests[1])
    wanted = [warps_for_siblings(plans[0])] if is_fused else [plan.warps for plan in plans]
    warps = given.warps or max(wanted)
    # Siblings keep their tile, and have more warps share it.
    first = [replace(plans[0], warps=warps)] * is_fused
    plans = first + [plan_nest(*pair, given, warps) for pair in pairs[is_fused:]]
    threads = warps * WARP_SIZE
    share = max(prod(plan.sides.values()) for plan in plans) // threads
    if given.tile and share > _MOST_PER_THREAD:
        kernel.fail(
            f"pins tile = {list(given.tile)}, which gives each of {threads} threads {share} "
            f"elements; the most is {_MOST_PER_THREAD}, so pin a smaller tile or more warps"
        )
    for formula, (value, lanes) in sizes.multiples().items():
        if ranges.get(formula) == (0, 0):
            _show_multiple(value, lanes)
    if is_fused:
        emit_siblings(nests[0], plans[0], nests[1], plans[1], copy)
    for nest, plan in () if is_fused else zip(nests, plans, strict=True):
        if nest is not nests[0]:
            # Each has a grid of its own.
            OpBuilder.before(nest.outer[0]).insert(nv.SegmenterSetOp())
        emit_nest(nest, plan, copy)
    simplify(copy, index_bits)
    reuse_values(copy.body.block)
    remove_dead_code(copy)
    tile = tuple(plans[0].sides.values()) if len(plans) == 1 else None
    kernel.arg_attrs = copy.arg_attrs
    kernel.schedule = nv.ScheduleAttr(
        replace(given, warps=warps, stages=1, tile=tile or given.tile)
    )
    kernel.body.erase_block(0, safe_erase=False)
    copy.body.move_blocks(kernel.body)


def _show_multiple(value: SSAValue, lanes: int) -> None:
    """Rounding it down changes nothing, but lets the index analysis see its divisor."""
    uses, owner = list(value.uses), value.owner
    here = (
        OpBuilder.after(owner)
        if isinstance(owner, Operation)
        else OpBuilder(owner, owner.first_op, owner.parent_op())
    )
    vectors = here.apply(nv.RShiftOp, value, lanes.bit_length() - 1)
    rounded = here.apply(nv.MulOp, vectors, lanes, value.name_hint)
    for use in uses:
        use.operation.operands[use.index] = rounded
