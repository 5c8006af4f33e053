"""Fills in what a tile kernel's schedule leaves open, and fixes its block."""

from collections import defaultdict
from dataclasses import replace
from math import prod

from xdsl.dialects.builtin import ArrayAttr, IntAttr, StringAttr
from xdsl.ir import Block, SSAValue

from ... import dialect as nv
from ...analysis.axes import AxisUses
from ...analysis.layouts.fragments import WGMMA_ROWS
from ...analysis.layouts.strides import is_aligned_argument
from ...analysis.layouts.views import tile_of
from ...analysis.tiles import check_placement, is_tile, loads_tiles
from ...dialect import Arch, Schedule
from ...dialect.arch import WARP_SIZE
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.numerics.dtypes import lane_dtype
from ...dialect.ops.constant import element_constant_of
from ...dialect.ops.control.structured import loops_in, yielded
from ...dialect.traversal import ancestors, backward_slice, block_of, ops_within
from ...dialect.types.linear_layout import log2
from ..rewriting import replace as replace_op
from .dots import HOPPER, WARPGROUP_WARPS, DotPlan, widened_type
from .staging import ReadOp, Staging, element_bytes, feeds_dot

DEFAULT_STAGES, _GROUP = 4, 8
_MOST_WARPS, _MOST_DOT_WARPS = 32, 8
_ACCUMULATORS = {"wgmma": 128, "mma": 128, "fma": 64}
"""The most registers that each thread should give to accumulators."""
_ELEMENTS, _FEWEST_ELEMENTS = 32, 2
"""Likewise, for the elements of any other tile; and the fewest that are worth a thread."""


def schedule_tiles(kernel: nv.KernelOp, arch: Arch, index_bits: int) -> None:
    check_placement(kernel)
    _prepare(kernel, arch, Staging(kernel, index_bits))
    staging, given = Staging(kernel, index_bits), kernel.choices
    warps = _stated_warps(kernel) or _default_warps(kernel, arch, staging)
    loads = _mark_staged_loops(kernel, staging, given.stages or DEFAULT_STAGES)
    dots = [op for op in ops_within(kernel) if isinstance(op, nv.DotOp)]
    loops = {load.parent_op() for load in loads}
    has_wgmma = any(
        DotPlan.of(op, arch, warps).kind == "wgmma" and op.parent_op() in loops for op in dots
    )
    fits_producer = arch == HOPPER and bool(loads) and _can_add_threads(kernel, warps)
    is_by_tma = all(is_aligned_argument(load.buffer) for load in loads)
    # A producer would load without waiting for the flag of a kernel that runs beside this one.
    pays = has_wgmma and is_by_tma and not staging.may_wait_for_others
    producer = fits_producer and (pays if given.producer is None else given.producer)
    factors = (op for op in ops_within(kernel) if isinstance(op, ReadOp) and feeds_dot(op.result))
    is_matmul = _shares_operands(kernel, list(factors))
    # With fewer warps, several blocks share a multiprocessor, and overlap by themselves.
    persistent = producer and is_matmul and warps >= _MOST_DOT_WARPS
    defaults = Schedule(warps, DEFAULT_STAGES, None, persistent, _GROUP if is_matmul else 1, True)
    kernel.schedule = nv.ScheduleAttr(replace(defaults, **given.given | {"producer": producer}))
    if kernel.block_size is None:
        kernel.block_size = ArrayAttr([IntAttr(warps * WARP_SIZE)])


def _prepare(kernel: nv.KernelOp, arch: Arch, staging: Staging) -> None:
    for op in list(ops_within(kernel)):
        if isinstance(op, nv.DotOp):
            _absorb_sum(op)
        if isinstance(op, nv.DotOp) and (wide := widened_type(op, arch)):
            builder = OpBuilder.before(op)
            op.operands = [*(builder.value(nv.CastOp(v, wide)) for v in (op.a, op.b)), op.c]
        elif isinstance(op, ReadOp) and op.mask is not None and not op.unchecked:
            varies = staging.strides.of(op.mask).constant_run() < staging.strides.run_in_memory(op)
            if varies and staging.is_never_written(op.buffer):
                _mask_afterwards(op, op.mask)


def _absorb_sum(op: nv.DotOp) -> None:
    """`c + dot(a, b, 0)` is `dot(a, b, c)`, which needs no second accumulator."""
    total, start = op.result.get_user_of_unique_use(), element_constant_of(op.c)
    is_from_zero = start is not None and not any(start.codes)
    # With fp8, the separate sum is how a program asks for all of f32's precision.
    is_free = is_from_zero and lane_dtype(tile_of(op.a).element).kind is not nv.Kind.STORAGE
    if is_free and isinstance(total, nv.AddOp) and total.parent is op.parent:
        op.operands[2] = total.rhs if total.lhs is op.result else total.lhs
        OpBuilder.before(total).move(op)
        replace_op(total, op.results)


def _mask_afterwards(op: ReadOp, mask: SSAValue) -> None:
    """Clipping keeps the load safe, and without the mask it can move whole vectors."""
    builder, type = OpBuilder.before(op), op.tile_type
    properties = {name: value for name, value in op.properties.items() if name != "masked"}
    operands = [op.buffer, *op.indices, *filter(None, [op.fill])]
    whole = builder.value(op.create(operands=operands, result_types=[type], properties=properties))
    fill = op.fill or builder.constant(nv.Bits(0), type.element)
    fills = builder.value(nv.SplatOp.create(operands=[fill], result_types=[type]))
    op.result.replace_all_uses_with(
        builder.value(nv.WhereOp(mask, whole, fills), op.result.name_hint)
    )
    block_of(op).erase_op(op)


def _tiles_in(kernel: nv.KernelOp) -> list[SSAValue]:
    return [value for op in ops_within(kernel) for value in op.results if is_tile(value.type)]


def _stated_warps(kernel: nv.KernelOp) -> int | None:
    """By the schedule, `block_size` or a layout, which must agree."""
    stated: dict[int, str] = {}
    for layout in (tile_of(value).layout for value in _tiles_in(kernel)):
        if layout and not layout.is_shared:
            stated[1 << len(layout.warp)] = "a layout"
    if block := kernel.required_block:
        if (threads := prod(block)) < WARP_SIZE or threads.bit_count() > 1:
            kernel.fail(
                f"has tiles, so its block needs a power of two of warps, not {threads} threads"
            )
        stated[threads // WARP_SIZE] = "block_size"
    if warps := kernel.choices.warps:
        stated[warps] = "the schedule"
    if len(stated) > 1:
        said = " and ".join(f"{warps} by {source}" for warps, source in stated.items())
        kernel.fail(f"has different numbers of warps: {said}")
    warps = next(iter(stated), None)
    if (warps or 1) * WARP_SIZE > (kernel.thread_limit or _MOST_WARPS * WARP_SIZE):
        kernel.fail(f"needs {(warps or 1) * WARP_SIZE} threads for its tiles, past launch_bounds")
    return warps


def _default_warps(kernel: nv.KernelOp, arch: Arch, staging: Staging) -> int:
    accumulators: dict[Block, int] = defaultdict(int)
    wanted = largest = 0
    # Inner ops first, so that a loop finds the dots in its body.
    for value in reversed(_tiles_in(kernel)):
        type, op = tile_of(value), value.owner
        if isinstance(op, nv.DotOp):
            kind = DotPlan.of(op, arch, WARPGROUP_WARPS).kind
            words = type.size * element_bytes(type) // 4
            accumulators[block_of(op)] += -(-words // (WARP_SIZE * _ACCUMULATORS[kind]))
            if kind == "wgmma":
                wanted = max(wanted, type.shape[0] // WGMMA_ROWS * WARPGROUP_WARPS)
        if isinstance(op, nv.ForOp) and op.body.block in accumulators:
            is_dots = isinstance(yielded(op.body)[op.results.index(value)].owner, nv.DotOp)
            words = 0 if is_dots else type.size * element_bytes(type) // 4
            accumulators[op.body.block] += words // (WARP_SIZE * _ACCUMULATORS["mma"])
        is_stored = any(isinstance(use.operation, nv.TileAccessOp) for use in value.uses)
        if is_stored or not staging.is_formula(value):
            largest = max(largest, type.size)
    warps = min(max(largest // (WARP_SIZE * _FEWEST_ELEMENTS), 1), WARPGROUP_WARPS)
    if accumulators:
        warps = min(max(warps, wanted, *accumulators.values()), _MOST_DOT_WARPS)
    else:
        warps = min(max(warps, largest // (WARP_SIZE * _ELEMENTS)), _MOST_WARPS // 2)
    allowed = (kernel.thread_limit or _MOST_WARPS * WARP_SIZE) // WARP_SIZE
    return min(1 << log2(2 * warps - 1), 1 << log2(allowed))


def _mark_staged_loops(kernel: nv.KernelOp, staging: Staging, stages: int) -> list[ReadOp]:
    """Gives the loads that will start early. Only the innermost of such loops get stages."""
    staged: list[ReadOp] = []
    around: set[object] = set()
    for loop in reversed(loops_in(kernel)):
        if not loads_tiles(loop):
            continue
        count = loop.stages.data if loop.stages else stages
        if loop.binding is nv.ParallelType.Unroll and count > 1:
            loop.remark = StringAttr("Not pipelined, since it is unrolled.")
        loads = [op for op in loop.body.ops if isinstance(op, ReadOp)]
        loads = [op for op in loads if staging.is_worth_prefetching(op)]
        is_staged = loads and count > 1 and loop not in around
        if loop.stages and count > 1 and not is_staged:
            loop.remark = StringAttr("Not pipelined: none of its own loads can start early.")
        loop.stages = IntAttr(count) if is_staged else None
        if is_staged:
            staged += loads
            around.update(ancestors(loop))
    return staged


def _can_add_threads(kernel: nv.KernelOp, warps: int) -> bool:
    uses = AxisUses(kernel)
    # In saved IR, the block is the one that this pass chose.
    is_saved = kernel.choices.is_complete and kernel.max_threads is None
    is_open = (is_saved or kernel.thread_limit is None) and WARPGROUP_WARPS <= warps < _MOST_WARPS
    per_thread = {*(axis for axis in uses.all if axis.is_thread)}
    per_thread |= uses.bound & {nv.ParallelType.Mma, nv.ParallelType.Bulk}
    return is_open and not per_thread and not uses.has_warp_ops


def _shares_operands(kernel: nv.KernelOp, loads: list[ReadOp]) -> bool:
    """Whether blocks in a row load the same tiles, and so do blocks in a column, as in a matmul."""
    ops, ignored = list(ops_within(kernel)), set[nv.ForOp]()
    for load in loads:
        inputs = {v for op in (load, *backward_slice(load.operands, ops)) for v in op.operands}
        loops = [
            op for op in ancestors(load) if isinstance(op, nv.ForOp) and op.binding.is_parallel
        ]
        ignored.update(loop for loop in loops[:2] if loop.counter not in inputs)
    return len(ignored) > 1
