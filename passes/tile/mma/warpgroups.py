"""Multiplies by `nv.wgmma`, where the block is fixed and the tiles are as it reads them."""

from dataclasses import dataclass
from math import prod

from xdsl.ir import SSAValue

from .... import dialect as nv
from ....analysis.layouts import fragments
from ....dialect import Arch, LinearLayout
from ....dialect.arch import WARP_SIZE
from ....dialect.numerics.dtypes import F32, lane_dtype
from ....dialect.ops.wgmma import CORE_ROWS, K_BYTES
from ....dialect.types.swizzle import swizzle_of
from ..copies.transfers import Copy
from ..dots import HOPPER, WARPGROUP_WARPS
from ..threads.builder import WARPGROUP_BITS, Linear
from .accumulators import Accumulator
from .nest import K, M, N, Nest
from .windows import Window, start_divisor, window_of

_DEPTH = K_BYTES // 2
_STAGES_TO_OVERLAP = 3


@dataclass(frozen=True)
class Warpgroups:
    layout: LinearLayout
    a: Window
    b: Window

    @staticmethod
    def of(nest: Nest, kernel: nv.KernelOp, arch: Arch, most_sums: int) -> "Warpgroups | None":
        """For a nest whose accumulator can stay in registers."""
        block, (rows, columns, depth) = kernel.required_block or (1,), nest.sizes
        warps, shape = block[0] // WARP_SIZE, (rows, columns)
        # With fp8, wgmma would keep fewer bits of the sum than the nest has always done.
        is_wide = lane_dtype(nest.a.type).width() == 16 and lane_dtype(nest.result.type) is F32
        if arch != HOPPER or not is_wide or prod(block) != block[0] or warps < WARPGROUP_WARPS:
            return None
        if (rows * columns * block[0]).bit_count() > 1 or rows < fragments.WGMMA_ROWS:
            return None
        layout = fragments.accumulator(shape, fragments.wgmma_warps(shape, warps))
        if depth % _DEPTH or 0 in layout.warp or layout.registers > most_sums:
            return None
        a, b = _readable(nest, nest.a, M), _readable(nest, nest.b, N)
        return Warpgroups(layout, a, b) if a and b else None

    def multiply(self, sums: Accumulator, loop: nv.ForOp) -> None:
        nest, build, layout = sums.nest, sums.build, self.layout
        down = tuple(basis for basis in layout.register[2:] if basis >= layout.shape[1])
        columns = 2 * layout.registers >> len(down)
        group = build.here.apply(nv.RShiftOp, sums.thread, WARPGROUP_BITS, "warpgroup")
        first = Linear(((group, layout.thread[WARPGROUP_BITS:]),))
        origin = dict.fromkeys((M, N), build.here.constant(0))

        def step(k: SSAValue, _: object) -> tuple[()]:
            with build.each(down, "m") as part:
                here, at = build.here, sums.element((M, N), layout.shape, origin, first ^ part)
                at[K] = here.apply(nv.MulOp, k, _DEPTH)
                (a, *in_a), (b, *in_b) = (
                    nest.at(here, w.op.operands, at) for w in (self.a, self.b)
                )
                target = sums.sums, [sums.register(layout, part)]
                transposed = self.a.axis != K, self.b.axis != K
                here.insert(nv.WgmmaOp(a, in_a, b, in_b, *target, columns, *transposed))
            return ()

        build.here.insert(nv.WgmmaFenceOp())
        build.fold(nest.sizes[K] // _DEPTH, "k", (), step)
        build.here.insert(nv.WgmmaCommitOp())
        overlaps = loop.stages is not None and loop.stages.data >= _STAGES_TO_OVERLAP
        build.here.insert(nv.WgmmaWaitOp(int(overlaps)))
        if overlaps:
            after = build.here.after(loop)
            after.insert(nv.WgmmaWaitOp(0))


def _readable(nest: Nest, operand: SSAValue, axis: int) -> Window | None:
    """Only a copy's tile will do, since the copy's lowering adds the proxy fence."""
    window = window_of(nest, operand.owner, (axis, K))
    if window is None or not swizzle_of((op := window.op).memref):
        return None
    *outer, row, column = op.indices
    writers = [use.operation for use in op.buffer.uses if not isinstance(use.operation, nv.LoadOp)]
    if not writers or not all(isinstance(w, Copy) and w.parent is nest.op.parent for w in writers):
        return None
    down = axis if window.axis == K else K
    counter = nest.loops[down].counter
    if any(nest.uses(index, counter) for index in (*outer, column)):
        return None
    top, left = start_divisor(nest, row, down), start_divisor(nest, column, window.axis)
    if top is None or left is None or top % CORE_ROWS or op.memref.get_shape()[-2] % CORE_ROWS:
        return None
    # A transposed operand must start where a swizzled row does.
    return None if (left % _DEPTH if window.axis == K else left) else window
