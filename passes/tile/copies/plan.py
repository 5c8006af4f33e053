"""Decides how each copy of a kernel is made, and its fences, before anything is rewritten."""

from collections.abc import Iterable, Sequence

from xdsl.ir import Operation, SSAValue

from .... import dialect as nv
from ....analysis.aliasing import Root, may_alias, root_of
from ....analysis.effects import MemoryEffect, memory_effects
from ....dialect import Arch
from ....dialect.ops.control.structured import loops_in
from ....dialect.ops.copies import ProxySpace
from ....dialect.ops.effects import BULK_COPIES
from ....dialect.ops.wgmma import WGMMAS
from ....dialect.traversal import ops_within
from .by_tma import why_not_tma
from .staged_loop import StagedLoop, drain_wgmmas, has_copies_first
from .transfers import Copy, CopyFacts, sides_of

_CP_ASYNC, _TMA = Arch.named("sm_80"), Arch.named("sm_90")


class CopyPlan:
    def __init__(self, kernel: nv.KernelOp, arch: Arch, index_bits: int) -> None:
        self.kernel, self.arch, self.index_bits = kernel, arch, index_bits
        self.has_async = arch.supports(_CP_ASYNC)
        self.is_tile_kernel = kernel.schedule is not None
        copies = [op for op in ops_within(kernel) if isinstance(op, Copy)]
        self.facts = {op: CopyFacts.of(op, self.is_tile_kernel, index_bits) for op in copies}
        self.loops = [
            StagedLoop(op, self.facts, self.is_tile_kernel)
            for op in loops_in(kernel)
            if self._keeps_stages(op)
        ]
        staged = {copy for each in self.loops for copy in each.copies}
        self.unstaged = [op for op in copies if op not in staged]
        self.by_tma: set[Operation] = {op for op in self.unstaged if self._is_by_tma(op)}
        for each in self.loops if arch.supports(_TMA) else ():
            if why := next(filter(None, map(self._why_not_tma, each.copies)), None):
                each.add_remark(f"Not by TMA: {why}.")
            else:
                self.by_tma.update(each.copies)
        self._effects = [(op, effect) for op in ops_within(kernel) for effect in memory_effects(op)]

    def _keeps_stages(self, loop: nv.ForOp) -> bool:
        if loop.stages and not self.has_async and not self.is_tile_kernel:
            loop.fail(
                f"has stages, which need {_CP_ASYNC.name} or later, but arch is {self.arch.name}"
            )
        if loop.stages and not (self.has_async and loop.stages.data > 1 and has_copies_first(loop)):
            loop.stages = None
            if any(isinstance(op, nv.WgmmaOp) for op in ops_within(loop)):
                drain_wgmmas(loop)
        return loop.stages is not None

    def _why_not_tma(self, op: Copy) -> str | None:
        return why_not_tma(op, self.facts[op], self.is_tile_kernel)

    def _is_by_tma(self, op: Copy) -> bool:
        """For one outside a loop with stages."""
        if isinstance(op, nv.RowCopyOp) or (self.is_tile_kernel and op.is_load):
            return self.arch.supports(_TMA) and not self._why_not_tma(op)
        if not self.arch.supports(_TMA):
            op.fail(
                f"is a bulk copy, which needs {_TMA.name} or later, but arch is {self.arch.name}"
            )
        return True

    def _accesses(self, buffers: Iterable[SSAValue]) -> list[tuple[Operation, MemoryEffect]]:
        roots: list[Root] = [*map(root_of, buffers)]
        return [(op, e) for op, e in self._effects if any(may_alias(e.root, r) for r in roots)]

    def may_write(self, buffers: Iterable[SSAValue]) -> bool:
        return any(effect.writes for _, effect in self._accesses(buffers))

    def wgmma_reads(self, buffers: Iterable[SSAValue]) -> bool:
        return any(effect.queue == WGMMAS for _, effect in self._accesses(buffers))

    def generic_spaces(self, copies: Sequence[Copy]) -> set[ProxySpace]:
        """Where an access through the generic proxy may conflict with these TMA copies."""
        spaces: set[ProxySpace] = set()
        for copy in copies:
            for space, (buffer, _) in zip(("global", "shared"), sides_of(copy), strict=True):
                is_overlaid = isinstance(buffer.owner, nv.AllocOp) and buffer.owner.scratch
                if is_overlaid or any(
                    (effect.writes or buffer is copy.target)
                    and effect.queue not in (WGMMAS, BULK_COPIES)
                    and op not in self.by_tma
                    for op, effect in self._accesses([buffer])
                ):
                    spaces.add(space)
        return spaces
