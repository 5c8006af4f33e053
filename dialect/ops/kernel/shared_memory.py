"""Where a kernel's shared buffers lie."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ...arch import STATIC_SHARED_LIMIT, Arch
from ...types.attributes import Memory
from ...types.layout import memory_of, round_up
from ..memory.buffers import AllocOp


@dataclass(frozen=True)
class SharedPlan:
    static_bytes: int
    """The most that the compiler may take, in whichever order it puts the static buffers."""
    dynamic_bytes: int
    """What the launch must give at least."""
    dynamic_alignment: int
    offsets: dict[AllocOp, int]
    """The place of each buffer that lies in dynamic memory."""
    rest: AllocOp | None
    """The buffer that takes the dynamic memory beyond `dynamic_bytes`."""


def plan_shared_memory(
    allocs: Iterable[AllocOp],
    index_bits: int,
    limit: int,
    limit_owner: str,
    all_dynamic: bool = False,
) -> SharedPlan:
    """Places one kernel's shared buffers, and fails at the one that does not fit."""
    shared = [op for op in allocs if memory_of(op.memref) is Memory.SHARED]
    layouts = {op: op.layout(index_bits) for op in shared}
    if all_dynamic:
        shared.sort(key=lambda op: -layouts[op].alignment)  # Little is then lost to padding.
    widest = max((layout.alignment for layout in layouts.values()), default=16)
    static = dynamic = padded_before = padded_after = 0
    offsets: dict[AllocOp, int] = {}
    rest = None
    scratch = {op: op.scratch.data for op in shared if op.scratch is not None}
    for op in sorted(shared, key=lambda op: op.takes_the_rest):
        layout = layouts[op]
        if not (op.dynamic or all_dynamic):
            # The compiler orders static buffers as it likes. Each sum bounds the worst order.
            padded_before += layout.alignment - 16 + round_up(layout.size, 16)
            padded_after += round_up(layout.size, widest)
            static = min(padded_before, padded_after)
            if static > STATIC_SHARED_LIMIT:
                op.fail(
                    f"brings static shared memory to {static} bytes, past the limit of "
                    f"{STATIC_SHARED_LIMIT}; write `nv.alloc dynamic` for more"
                )
        elif op.takes_the_rest:
            if rest is not None:
                op.fail("only one shared buffer of a kernel can have a ? size")
            rest = op
            dynamic = offsets[op] = round_up(dynamic, layout.alignment)
        elif op not in scratch:
            offsets[op] = round_up(dynamic, layout.alignment)
            dynamic = offsets[op] + layout.size
        elif op not in offsets:
            start = round_up(dynamic, max(layouts[each].alignment for each in scratch))
            offsets |= {each: start + offset for each, offset in scratch.items()}
            dynamic = start + max(at + layouts[each].size for each, at in scratch.items())
        if static + dynamic > limit:
            op.fail(
                f"brings shared memory to {static + dynamic} bytes, "
                f"past the {limit} that a block can have on {limit_owner}"
            )
    alignment = max((layouts[op].alignment for op in offsets), default=16)
    return SharedPlan(static, dynamic, alignment, offsets, rest)


def plan_module(
    allocs: Mapping[str, Sequence[AllocOp]], index_bits: int, arch: Arch
) -> dict[str, SharedPlan]:
    """Places the shared buffers of each function of one source file.

    ptxas pads every kernel's static memory to the largest alignment of dynamic memory in the whole
    file: 16 static bytes take 1,024 beside any swizzled dynamic tile. A kernel that then no longer
    fits has its static buffers moved to dynamic memory, where we place them ourselves.
    """

    def plan(name: str, all_dynamic: bool) -> SharedPlan:
        limit = arch.shared_limit
        return plan_shared_memory(allocs[name], index_bits, limit, arch.name, all_dynamic)

    plans = {name: plan(name, False) for name in allocs}
    # A buffer that moves can raise the alignment for the other kernels.
    while True:
        alignment = max((p.dynamic_alignment for p in plans.values() if p.offsets), default=1)
        padded = {
            name: replace(p, static_bytes=round_up(p.static_bytes, alignment))
            for name, p in plans.items()
        }
        too_large = [
            name
            for name, p in padded.items()
            if p.static_bytes + p.dynamic_bytes > arch.shared_limit
        ]
        if not too_large:
            return padded
        plans |= {name: plan(name, True) for name in too_large}
