"""The launch shape that a kernel's loops imply."""

from xdsl.dialects.builtin import ArrayAttr, StringAttr

from ... import dialect as nv
from ...analysis.axes import Axes
from ...dialect import ParallelType, ParallelTypeMap, marks
from ...dialect.abi.records import WHOLE_WARPS
from ...dialect.arch import WARP_SIZE
from ...dialect.types.attributes import THREAD_AXES
from ...dialect.types.axes import BIDS, NO_AXES, TIDS
from ..device_code import ops_within
from .building import loops_in
from .trips import Trips, extent_formula, nested

_THREADS, _STREAMS, _MOST_FORMULAS = 256, 4, 6
_FULL_GRID = 1024
"""About as many blocks of that size as an H100 holds. More only add to a grid reduction's work."""
_BLOCK_LIMITS, _GRID_LIMITS = (1024, 1024, 64), (2**31 - 1, 65535, 65535)
_NARROW_GRID_LIMIT = 2**20


def plan_launch(kernel: nv.KernelOp, axes: Axes, index_bits: int) -> None:
    threads = kernel.max_threads.data if kernel.max_threads else _THREADS
    has_mma = any(isinstance(op, nv.MmaOp) for op in ops_within(kernel))
    if has_mma and threads > WARP_SIZE:
        threads -= threads % WARP_SIZE
    wanted = _wanted_extents(kernel, axes, threads)
    by_hand = axes.by_hand - axes.bound - axes.stream
    if not by_hand.has_tid():
        block: list[str] = []
        left = str(threads)
        for axis, limit in zip(TIDS, _BLOCK_LIMITS, strict=True):
            most = left if threads <= limit else f"min({left}, {limit})"
            block.append(f"min(power_of_two({wanted[axis]}), {most})" if wanted[axis] else "1")
            left = f"quotient({left}, {extent_formula(axis)})"
        kernel.attributes[marks.BLOCK] = ArrayAttr(map(StringAttr, block))
    if has_mma and not axes.by_hand.has_tid():
        equal = (*marks.texts_in(kernel.attributes.get(marks.EQUAL)), *WHOLE_WARPS)
        kernel.attributes[marks.EQUAL] = ArrayAttr(map(StringAttr, equal))
    if not by_hand.has_bid():
        reduced = NO_AXES
        for op in ops_within(kernel):
            reduced |= marks.axes_in(op, marks.EACH)
        grid: list[str] = []
        left = str(_FULL_GRID)
        for axis, limit in zip(BIDS, _GRID_LIMITS, strict=True):
            most = str(limit if index_bits == 64 else min(limit, _NARROW_GRID_LIMIT))
            if axis in reduced:
                most, left = left, f"quotient({left}, {extent_formula(axis)})"
            is_used = wanted[axis] and axis not in axes.stream
            grid.append(f"max(min({wanted[axis]}, {most}), 1)" if is_used else "1")
        kernel.attributes[marks.GRID] = ArrayAttr(map(StringAttr, grid))
    for axis in axes.stream:
        count = f"max(min({wanted[axis] or _STREAMS}, {_STREAMS}), 1)"
        kernel.attributes[marks.STREAMS] = StringAttr(count)


def _wanted_extents(kernel: nv.KernelOp, axes: Axes, threads: int) -> ParallelTypeMap[str]:
    """The most trips of any loop bound to each axis. The block is settled before the grid."""
    for_block = Trips([ParallelType.DIDx])
    for_grid = Trips([ParallelType.DIDx, *THREAD_AXES[3:]])
    found: dict[ParallelType, dict[str, None]] = {}
    for loop in loops_in(kernel):
        for axis in axes.of(loop) if marks.ANY_SHAPE not in loop.attributes else ():
            trips = (for_block if axis in TIDS else for_grid).at_most(loop)
            found.setdefault(axis, {})[trips or str(threads if axis in TIDS else _FULL_GRID)] = None
    if any(isinstance(op, nv.TileCopyOp) for op in ops_within(kernel)):
        found[ParallelType.TIDx] = {str(threads): None}
    wanted = ParallelTypeMap("")
    for axis, formulas in found.items():
        wanted[axis] = nested("max", list(formulas)[:_MOST_FORMULAS])
    return wanted
