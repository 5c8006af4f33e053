"""Cuts a nest of Mma loops into a part for each warp, for a block of any number of warps."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from functools import cache

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import SSAValue

from .... import dialect as nv
from ....analysis.aliasing import memory_at
from ....analysis.axes import Axes
from ....analysis.effects import effects_within
from ....analysis.indices.index_analysis import IndexAnalysis
from ....analysis.layouts import fragments
from ....analysis.layouts.fragments import MMA_COLUMNS, MMA_ROWS
from ....analysis.private_memory import PrivateMemory
from ....dialect import ParallelType
from ....dialect.arch import WARP_SIZE
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.ops.control.structured import loops_in
from ....dialect.ops.sync.warpgroups import register_share
from ....dialect.traversal import ancestors, block_of
from ....dialect.types.linear_layout import LANE_BITS
from ...rewriting import remove_dead_code
from ..copies.thread_ids import LinearThreadId
from ..threads.builder import ThreadBuilder
from .accumulators import Accumulator
from .nest import Iteration, M, N, Nest, is_mma
from .promotion import accumulating_loop
from .warpgroups import Warpgroups

_DEFAULT_THREADS = 256
_FEW_SUMS = 16
"""For a thread that has 64 registers in all, as in the largest block."""


def expand_mma_loops(kernel: nv.KernelOp, arch: nv.Arch) -> None:
    nests = [op for op in loops_in(kernel) if is_mma(op) and not any(map(is_mma, ancestors(op)))]
    is_per_warp, build = Axes.of_launch(kernel).explicit.has_tid(), ThreadBuilder(kernel)
    _mark_refilled_buffers(kernel, nests)
    for op in nests:
        parts = _Parts(nest := Nest(op, arch), kernel, build, is_per_warp)
        build.start(op)
        if is_per_warp:
            parts.by_this_warp()
        elif parts.fit_at_once and kernel.needs_barriers and (loop := accumulating_loop(nest)):
            parts.across(loop, Warpgroups.of(nest, kernel, arch, parts.most_sums))
        else:
            parts.by_all_warps()
        block_of(op).erase_op(op)
    remove_dead_code(kernel)


def _mark_refilled_buffers(kernel: nv.KernelOp, nests: Sequence[nv.ForOp]) -> None:
    """Which elements a nest reads and writes is plain only until its indices follow the lanes."""
    memory = cache(lambda: PrivateMemory(kernel, Axes.of_launch(kernel)))
    roots = dict.fromkeys(effect.root for op in nests for _, effect in effects_within(op))
    for root in roots:
        if root is None or not isinstance(alloc := root.owner, nv.AllocOp):
            continue
        if memory_at(root) is nv.Memory.SHARED and memory().is_refilled(root):
            alloc.refilled = UnitAttr()


class _Parts:
    """Equal rectangles of the result, with sides that are powers of two."""

    def __init__(
        self, nest: Nest, kernel: nv.KernelOp, build: ThreadBuilder, is_per_warp: bool
    ) -> None:
        self._nest, self._kernel, self._build = nest, kernel, build
        limit, blocks = kernel.thread_limit, kernel.min_blocks.data if kernel.min_blocks else 1
        # A warp that works alone shares its registers with code that was tuned by hand.
        share = register_share(limit, blocks) if limit and not is_per_warp else 0
        self.most_sums = share // 2 if share > 4 * _FEW_SUMS else _FEW_SUMS
        threads = (kernel.required_block or [limit or _DEFAULT_THREADS])[0]
        warps = 1 if is_per_warp else max(threads // WARP_SIZE, 1)
        rows, columns, _ = nest.sizes
        shape, pieces = (rows & -rows, columns & -columns), 1
        while True:
            halved = fragments.mma_warps(shape, pieces, keeps_rows=False)
            down = sum(basis >= shape[1] for basis in halved)
            self._shape = shape[0] >> down, shape[1] >> len(halved) - down
            self._layout = fragments.accumulator(self._shape, ())
            self._across = columns // self._shape[1]
            self._count = rows // self._shape[0] * self._across
            is_enough = self._count >= warps and self._layout.registers <= self.most_sums
            if is_enough or self._shape == (MMA_ROWS, MMA_COLUMNS):
                break
            pieces *= 2
        self.fit_at_once = self._count <= warps
        self._unrolls = self.most_sums > _FEW_SUMS or self._layout.registers < _FEW_SUMS

    @contextmanager
    def _loop(
        self,
        end: SSAValue,
        name: str,
        binding: ParallelType | None = None,
        step: SSAValue | int = 1,
    ) -> Generator[nv.ForOp]:
        here = self._build.here
        step = here.constant(step) if isinstance(step, int) else step
        loop = here.insert(nv.ForOp(here.constant(0), end, step, (), None, binding))
        loop.counter.name_hint = name
        if binding is None:
            loop.unroll_count = 1
        with self._build.inside(loop, loop.body.block):
            yield loop

    def _corner(self, part: SSAValue) -> Iteration:
        here = self._build.here
        down, across = (here.apply(op, part, self._across) for op in (nv.DivOp, nv.ModOp))
        return {
            M: here.apply(nv.MulOp, down, self._shape[0], "top"),
            N: here.apply(nv.MulOp, across, self._shape[1], "left"),
        }

    def _lane(self, thread: SSAValue) -> SSAValue:
        return self._build.here.apply(nv.BitwiseAndOp, thread, WARP_SIZE - 1, "lane")

    def _warp(self, thread: SSAValue) -> SSAValue:
        return self._build.here.apply(nv.RShiftOp, thread, LANE_BITS, "part")

    def _compute(self, part: SSAValue, lane: SSAValue) -> None:
        corner = self._corner(part)
        sums = Accumulator(self._nest, self._build, self._layout, lane, corner)
        sums.multiply(self._unrolls)
        sums.finish(lane, corner)

    def by_this_warp(self) -> None:
        nest, here = self._nest, self._build.here
        if any(memory_at(root) is nv.Memory.REGISTER for root in nest.written):
            nest.refuse("not write to registers, since only one lane has each result; use nv.mma")
        with here.active():
            thread = LinearThreadId(self._kernel).number.value
        lane = self._lane(thread)
        with self._loop(here.constant(self._count), "part") as loop:
            self._compute(loop.counter, lane)

    def by_all_warps(self) -> None:
        end = self._build.here.constant(self._count * WARP_SIZE)
        with self._loop(end, "thread", ParallelType.TIDx) as loop:
            self._compute(self._warp(loop.counter), self._lane(loop.counter))

    def across(self, loop: nv.ForOp, warpgroups: Warpgroups | None) -> None:
        """Keeps the accumulator in registers over the loop, which it repeats for a small block."""
        nest, build = self._nest, self._build
        build.start(loop)
        here, layout = build.here, warpgroups.layout if warpgroups else self._layout
        lanes = 1 << len(layout.thread) if warpgroups else self._count * WARP_SIZE
        end = everyone = here.constant(lanes)
        if not IndexAnalysis().trip_count(loop):
            runs = here.apply(nv.LtOp, loop.lower, loop.upper)
            (end,) = here.select(runs, [everyone], [here.constant(0)])
        thread, threads = (here.value(op(ParallelType.TIDx)) for op in (nv.IdOp, nv.ExtentOp))

        def place(first: SSAValue, own: SSAValue) -> tuple[SSAValue, Iteration]:
            if warpgroups:
                return own, dict.fromkeys((M, N), build.here.constant(0))
            # A warp that is left over repeats the last part, and stores nothing.
            part = build.here.apply(nv.MinOp, self._warp(build.add(first, own)), self._count - 1)
            return self._lane(own), self._corner(part)

        with self._loop(end, "first_thread", step=threads) as rounds:
            sums = Accumulator(nest, build, layout, *place(rounds.counter, thread))
            here = build.here
            here.move(loop)
            build.here = OpBuilder.before(nest.op)
            warpgroups.multiply(sums, loop) if warpgroups else sums.multiply(self._unrolls)
            build.here = here
            left = here.apply(nv.MinOp, here.apply(nv.SubOp, everyone, rounds.counter), threads)
            with self._loop(
                here.apply(nv.MinOp, everyone, left), "thread", ParallelType.TIDx
            ) as own:
                # Iteration n is thread n's, whose registers have those sums.
                own.cyclic = UnitAttr()
                sums.finish(*place(rounds.counter, own.counter))
