"""The launch shape that a kernel's loops imply."""

from collections.abc import Iterable, Iterator

from xdsl.dialects.builtin import ArrayAttr, StringAttr

from ... import dialect as nv
from ...analysis.axes import Axes
from ...analysis.effects import is_cooperative
from ...analysis.indices.formulas import Formulas, extent_formula, nested
from ...dialect import ParallelType, ParallelTypeBitmap, ParallelTypeMap, marks
from ...dialect.abi.records import WHOLE_WARPS
from ...dialect.arch import WARP_SIZE
from ...dialect.ops.base import replicated_along
from ...dialect.ops.control.structured import loops_in
from ...dialect.traversal import ops_within
from ...dialect.types.axes import BIDS, NO_AXES, TIDS
from ..base import DevicePass
from ..preconditions import AXES, DISTRIBUTION, REDUCTIONS, SPLIT, require

DEFAULT_THREADS, _STREAMS, _MOST_FORMULAS = 256, 4, 6
_FULL_GRID = 1024
"""About as many blocks of that size as an H100 holds. More only add to a grid reduction's work."""
_BLOCK_LIMITS, _GRID_LIMITS = (1024, 1024, 64), (2**31 - 1, 65535, 65535)
_WAVES = 4
_NARROW_GRID_LIMIT = 2**20


class PlanLaunchPass(DevicePass):
    """Writes formulas for the block, the grid and the streams that suit a kernel's loops."""

    name = "nv-plan-launch"

    def run_on_kernel(self, kernel: nv.KernelOp) -> None:
        require(kernel, self.name, AXES, SPLIT, REDUCTIONS)
        if not DISTRIBUTION.is_pending(kernel):
            return
        axes, threads = Axes.stated_on(kernel), kernel.thread_limit or DEFAULT_THREADS
        has_mma = any(isinstance(op, nv.MmaOp) for op in ops_within(kernel))
        if has_mma and threads > WARP_SIZE:
            threads -= threads % WARP_SIZE
        wanted = _wanted_extents(kernel, axes, threads)
        # Where the program uses an id that no loop of this launch binds, the caller must choose.
        open_axes = ParallelTypeBitmap.of(
            *(a for a in axes.explicit - axes.stream if not wanted[a])
        )
        open_axes |= axes.explicit - axes.bound - axes.stream
        if not open_axes.has_tid() and kernel.required_block is None:
            kernel.block_formulas = _formulas(_block(wanted, threads))
        equal = marks.texts_in(kernel.equal_formulas)
        if has_mma and not axes.explicit.has_tid() and WHOLE_WARPS[0] not in equal:
            kernel.equal_formulas = _formulas((*equal, *WHOLE_WARPS))
        if not open_axes.has_bid():
            kernel.grid_formulas = _formulas(_grid(kernel, axes, wanted, self.index_bits))
        for axis in axes.stream:
            count = f"max(min({wanted[axis] or _STREAMS}, {_STREAMS}), 1)"
            kernel.streams_formula = StringAttr(count)


def _formulas(texts: Iterable[str]) -> ArrayAttr[StringAttr]:
    return ArrayAttr(map(StringAttr, texts))


def _block(wanted: ParallelTypeMap[str], threads: int) -> Iterator[str]:
    left = str(threads)
    for axis, limit in zip(TIDS, _BLOCK_LIMITS, strict=True):
        most = left if threads <= limit else f"min({left}, {limit})"
        yield f"min(power_of_two({wanted[axis]}), {most})" if wanted[axis] else "1"
        left = f"quotient({left}, {extent_formula(axis)})"


def _grid(
    kernel: nv.KernelOp, axes: Axes, wanted: ParallelTypeMap[str], index_bits: int
) -> Iterator[str]:
    reduced, left = NO_AXES, str(_FULL_GRID)
    for op in ops_within(kernel):
        reduced |= replicated_along(op)
    for axis, limit in zip(BIDS, _GRID_LIMITS, strict=True):
        most = str(limit if index_bits == 64 else min(limit, _NARROW_GRID_LIMIT))
        if axis in reduced:
            most, left = left, f"quotient({left}, {extent_formula(axis)})"
        elif _is_persistent(kernel, axes):
            most = "multiprocessors()" + (f" * {n.data}" if (n := kernel.min_blocks) else "")
        is_used = wanted[axis] and axis not in axes.stream
        yield f"max(min({wanted[axis]}, {most}), 1)" if is_used else "1"


def _is_persistent(kernel: nv.KernelOp, axes: Axes) -> bool:
    """Only if all its tiles are on BIDx, where nv-order-blocks puts them if it can."""
    is_one_axis = list(axes.live & BIDS) == [ParallelType.BIDx]
    return bool(kernel.choices.persistent) and is_one_axis and not axes.explicit.has_bid()


def _wanted_extents(kernel: nv.KernelOp, axes: Axes, threads: int) -> ParallelTypeMap[str]:
    """The most iterations of any loop bound to each axis. The block is settled before the grid."""
    for_block = Formulas([ParallelType.DIDx])
    for_grid = Formulas([ParallelType.DIDx, *TIDS])
    found: dict[ParallelType, dict[str, None]] = {}
    unknown: set[ParallelType] = set()
    for loop in loops_in(kernel):
        for axis in axes.of(loop) if not loop.any_shape else ():
            iterations = (for_block if axis in TIDS else for_grid).trip_count_bound(loop)
            if iterations is None and axis in BIDS and kernel.schedule is not None:
                unknown.add(axis)
                continue
            found.setdefault(axis, {})[
                iterations or str(threads if axis in TIDS else _FULL_GRID)
            ] = None
    if any(map(is_cooperative, ops_within(kernel))):
        found[ParallelType.TIDx] = {str(threads): None}
    wanted = ParallelTypeMap("")
    for axis, formulas in found.items():
        wanted[axis] = nested("max", list(formulas)[:_MOST_FORMULAS])
    # A block of tiles is costly to start, so these take only what a few waves leave.
    for axis in sorted(unknown):
        others = " * ".join(
            f"max({wanted[a]}, 1)" for a in BIDS - Axes().bitmap([axis]) if wanted[a]
        )
        share = f"ceildiv({_WAVES} * multiprocessors(), {others or 1})"
        wanted[axis] = f"max({wanted[axis]}, {share})" if wanted[axis] else share
    return wanted
