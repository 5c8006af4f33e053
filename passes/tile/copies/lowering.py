"""Lowers all the tile copies of one kernel."""

from typing import cast

from xdsl.ir import Operation

from .... import dialect as nv
from ....dialect import Arch
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.ops.kernel.byte_counts import verify_byte_counts
from ....dialect.traversal import ops_within
from .mbarriers import Mbarriers
from .pipelines import ThreadsPipeline, TmaPipeline
from .plan import CopyPlan
from .producer import Producer
from .thread_ids import LinearThreadId
from .unstaged import UnstagedCopies


def pipeline_copies(kernel: nv.KernelOp, arch: Arch, index_bits: int) -> None:
    plan = CopyPlan(kernel, arch, index_bits)
    if plan.loops or plan.unstaged:
        _lower(kernel, plan)
    verify_byte_counts(op for op in ops_within(kernel) if isinstance(op, nv.AllocOp))


def _lower(kernel: nv.KernelOp, plan: CopyPlan) -> None:
    producer = Producer(plan)
    # The kernel's own ops may be erased, so this one marks where they start.
    builder = OpBuilder(kernel.body.block, kernel.body.block.first_op, kernel)
    with builder.active():
        thread = LinearThreadId(kernel)
    start = cast(Operation, builder.constant(0).owner)
    mbarriers = Mbarriers(kernel, start, thread)
    pipelines = [
        TmaPipeline(each, plan, thread, mbarriers, each in producer.loops)
        if each.copies[0] in plan.by_tma
        else ThreadsPipeline(each, plan, thread)
        for each in plan.loops
    ]
    served = [p for p in pipelines if isinstance(p, TmaPipeline) and p.staged in producer.loops]
    code = producer.code(served) if served else None
    for pipeline in reversed(pipelines):
        pipeline.run()
    UnstagedCopies(plan, thread, mbarriers).lower()
    # A barrier comes before each use of an mbarrier, except for the producer's.
    mbarriers.initialise(needs_barrier=code is not None)
    if code is not None:
        producer.join(code, start, thread)
    kernel.body.block.erase_op(start)
