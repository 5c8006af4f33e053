"""Where a kernel's shared buffers lie."""

from collections.abc import Iterable
from dataclasses import dataclass

from .arch import STATIC_SHARED_LIMIT
from .attributes import Memory
from .layout import memory_of, round_up
from .memory import AllocOp


@dataclass(frozen=True)
class SharedPlan:
    static_bytes: int
    dynamic_bytes: int
    """What the launch must give at least."""
    dynamic_alignment: int
    offsets: dict[AllocOp, int]
    """The place of each dynamic buffer."""
    rest: AllocOp | None
    """The buffer that takes the dynamic memory beyond `dynamic_bytes`."""


def plan_shared_memory(
    allocs: Iterable[AllocOp], index_bits: int, limit: int, limit_owner: str
) -> SharedPlan:
    """Places one kernel's shared buffers, and fails at the one that does not fit."""
    shared = [op for op in allocs if memory_of(op.memref) is Memory.SHARED]
    layouts = {op: op.layout(index_bits) for op in shared}
    widest = max((layout.alignment for layout in layouts.values()), default=16)
    static = dynamic = padded_before = padded_after = 0
    offsets: dict[AllocOp, int] = {}
    rest = None
    for op in sorted(shared, key=lambda op: op.takes_the_rest):
        layout = layouts[op]
        if not op.dynamic:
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
        else:
            offsets[op] = round_up(dynamic, layout.alignment)
            dynamic = offsets[op] + layout.size
        if static + dynamic > limit:
            op.fail(
                f"brings shared memory to {static + dynamic} bytes, "
                f"past the {limit} that a block can have on {limit_owner}"
            )
    alignment = max((layouts[op].alignment for op in offsets), default=16)
    return SharedPlan(static, dynamic, alignment, offsets, rest)
