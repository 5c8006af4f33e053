"""Fits a kernel's stages into shared memory."""

from collections.abc import Mapping, Sequence
from typing import cast

from xdsl.dialects.builtin import IntAttr, StringAttr
from xdsl.ir import Operation, SSAValue

from .... import dialect as nv
from ....dialect import Arch, OpError
from ....dialect.ops.control.structured import loops_in
from ....dialect.traversal import ops_within
from ....dialect.types.layout import memory_of, round_up
from ..scheduling import DEFAULT_STAGES

_RESERVED = 2048
"""For mbarriers, and for aligning a swizzled buffer after a small one."""
_WITHOUT_DOTS = 48 * 1024
"""A loop that only streams data gains more from other blocks beside it than from more stages."""


def fit_stages(
    kernel: nv.KernelOp,
    copies: Mapping[nv.ForOp, Sequence[Operation]],
    origins: Mapping[SSAValue, Operation],
    arch: Arch,
    index_bits: int,
) -> None:
    """Lowers each loop's `stages` until all buffers fit, or fails at the op of the largest."""
    allocs = [op for op in ops_within(kernel) if isinstance(op, nv.AllocOp)]
    allocs = [op for op in allocs if memory_of(op.memref) is nv.Memory.SHARED]
    layouts = {op: op.layout(index_bits) for op in allocs}
    sizes = {op: round_up(layout.size, layout.alignment) for op, layout in layouts.items()}
    ends = (op.scratch.data + sizes[op] for op in allocs if op.scratch is not None)
    scratch = max(ends, default=0)
    fixed = scratch + sum(size for op, size in sizes.items() if op.scratch is None)
    if fixed + _RESERVED > arch.shared_limit:
        largest = max(allocs, key=sizes.__getitem__)
        raise OpError(
            origins.get(largest.result, largest),
            f"the kernel's tiles need {fixed} bytes of shared memory, but a block has "
            f"{arch.shared_limit - _RESERVED} for them on {arch.name}; shrink this one first, "
            f"which takes {sizes[largest]}",
        )
    stage_bytes: dict[nv.ForOp, int] = {}
    stages: dict[nv.ForOp, int] = {}
    for loop, ops in copies.items():
        buffers = {cast(nv.TileCopyOp, op).target.owner for op in ops}
        stage_bytes[loop] = sum(sizes[cast(nv.AllocOp, alloc)] for alloc in buffers)
        stages[loop] = cast(IntAttr, loop.stages).data
        has_dots = any(isinstance(op, nv.DotOp) for op in ops_within(loop))
        if not has_dots and stages[loop] == DEFAULT_STAGES:
            stages[loop] = min(stages[loop], max(_WITHOUT_DOTS // stage_bytes[loop], 2))
    while fixed + sum(stage_bytes[op] * (n - 1) for op, n in stages.items()) > (
        arch.shared_limit - _RESERVED
    ):
        stages[max(stages, key=lambda loop: (stages[loop], stage_bytes[loop]))] -= 1
    for loop, count in stages.items():
        if count < (asked := cast(IntAttr, loop.stages).data):
            loop.remark = StringAttr(f"Shared memory limits it to {count} of its {asked} stages.")
    for loop in loops_in(kernel):
        if loop in stages or any(isinstance(op, nv.TileAccessOp) for op in loop.body.ops):
            loop.stages = IntAttr(stages[loop]) if stages.get(loop, 1) > 1 else None
