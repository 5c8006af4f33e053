"""What an op does besides giving its results, read from xDSL's effect traits."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import cast

from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue
from xdsl.traits import MemoryEffectKind, get_effects

from .. import dialect as nv
from ..dialect import OpError, marks
from ..dialect.numerics.dtypes import lane_dtype
from ..dialect.ops.control.structured import yielded
from ..dialect.ops.copies import CopyOp, CopyOrderOp
from ..dialect.ops.memory.access import AccessOp
from ..dialect.ops.mma import MatrixAccessOp
from ..dialect.ops.scalar.aggregates import ElementOp
from ..dialect.ops.scalar.values import constant_integer
from ..dialect.ops.sync.mbarrier import MBarrierOp
from ..dialect.ops.sync.threads import WarpOp
from ..dialect.types.layout import is_memref, memory_of
from ..lowering.usage import is_pure

CONTROL = (nv.ForOp, nv.IfOp, nv.WhileOp)
BARRIERS = (nv.BarrierOp, nv.BarrierAnyOp, nv.BlockReduceOp, nv.TileCopyOp)
_WAITS = (nv.MBarrierWaitOp, nv.MBarrierWaitParityOp)
_MOST_TRACED = 256
_DIVISIONS = (nv.DivOp, nv.ModOp, nv.FmodOp, nv.RemainderOp, nv.CeilDivOp)
_OWN = (nv.AllocOp, nv.TableOp)
_DERIVED = (nv.BufferCastOp, nv.AddressOp, nv.SmemAddressOp, nv.OffsetOp)


class Reach(Enum):
    """Who can tell that an op has run."""

    NOBODY = auto()
    THREAD = auto()
    BLOCK = auto()
    GRID = auto()


_REACHES = {
    nv.Memory.REGISTER: Reach.THREAD,
    nv.Memory.SHARED: Reach.BLOCK,
    nv.Memory.GLOBAL: Reach.GRID,
}


def roots_of(value: SSAValue) -> list[SSAValue | None]:
    """The arguments and allocations that a buffer or an address may lie in; None for unknown."""
    roots: dict[SSAValue | None, None] = {}
    seen = [value]
    for each in seen:
        sources = _sources(each)
        seen += [source for source in sources if source not in seen]
        if len(seen) > _MOST_TRACED:
            return [None]
        if not sources:
            is_root = isinstance(each, BlockArgument) or isinstance(each.owner, _OWN)
            roots[each if is_root else None] = None
    return list(roots) or [None]


def _sources(value: SSAValue) -> Sequence[SSAValue]:
    """The values that an address is passed on from."""
    op = value.block.parent_op() if isinstance(value, BlockArgument) else value.owner
    if isinstance(op, _DERIVED):
        return op.operands[:1]
    if isinstance(op, nv.WhereOp):
        return op.operands[1:]
    if not isinstance(op, CONTROL):
        return ()
    ends = (block.last_op for region in op.regions for block in region.blocks)
    passed = (*op.operands, *(operand for end in ends if end for operand in end.operands))
    if isinstance(op, nv.IfOp):
        return [yielded(region)[cast(OpResult, value).index] for region in op.regions]
    return [each for each in passed if each.type == value.type]


def root_of(value: SSAValue) -> SSAValue | None:
    root, *others = roots_of(value)
    return None if others else root


def memory_at(root: SSAValue | None) -> nv.Memory:
    return memory_of(root.type) if root and is_memref(root.type) else nv.Memory.GLOBAL


def kernel_of(root: SSAValue | None) -> nv.KernelOp | None:
    function = root.block.parent_op() if isinstance(root, BlockArgument) else None
    return function if isinstance(function, nv.KernelOp) else None


def is_marked(root: SSAValue | None, mark: str) -> bool:
    kernel = kernel_of(root)
    return bool(kernel and isinstance(root, BlockArgument) and mark in kernel.marks_of(root))


def is_protocol(root: SSAValue | None) -> bool:
    """Whether it is a workspace that these passes made, and order the accesses to themselves."""
    return is_marked(root, marks.COMPUTED) and not is_marked(root, marks.TEMPORARY)


def is_sole_name(root: SSAValue | None) -> bool:
    """Whether its memory can be reached in no other way."""
    if root is None or not (isinstance(root.owner, _OWN) or is_marked(root, marks.RESTRICT)):
        return False
    return not any(isinstance(use.operation, _DERIVED) for use in root.uses)


def may_alias(a: SSAValue | None, b: SSAValue | None) -> bool:
    if a is b:
        return True
    if a is None or b is None:
        return not is_sole_name(a or b)
    return all(isinstance(r, BlockArgument) and not is_marked(r, marks.RESTRICT) for r in (a, b))


def _kinds(op: Operation) -> set[MemoryEffectKind]:
    if is_pure(type(op)) or marks.PURE in op.attributes or isinstance(op, nv.CombineOp):
        return set()
    if isinstance(op, nv.LoadOp):
        return {MemoryEffectKind.READ}  # A volatile one claims to write only so that it stays.
    effects = get_effects(op)
    return {MemoryEffectKind.WRITE} if effects is None else {effect.kind for effect in effects}


def touched(op: Operation) -> Iterator[tuple[SSAValue | None, bool]]:
    """The root of each memory that an op other than a loop or branch uses, and if it may write."""
    kinds = _kinds(op)
    if isinstance(op, CopyOp):
        yield from ((root_of(op.source), False), (root_of(op.target), True))
        return
    if isinstance(op, MatrixAccessOp):
        yield root_of(op.accessed), isinstance(op, nv.StMatrixOp)
        return
    if not kinds - {MemoryEffectKind.ALLOC} or isinstance(op, nv.PrintOp | WarpOp):
        return
    if isinstance(op, AccessOp):
        places = [op.accessed]
    elif isinstance(op, MBarrierOp):
        yield root_of(op.operands[0]), isinstance(op, nv.MBarrierInitOp | nv.MBarrierInvalOp)
        return
    elif isinstance(op, nv.AssignOp):
        places = [op.pointer]
    else:
        addresses = (nv.PointerType, nv.SmemAddressType)
        places = [v for v in op.operands if is_memref(v.type) or isinstance(v.type, addresses)]
    for place in places:
        for root in roots_of(place):
            yield root, MemoryEffectKind.WRITE in kinds


def reach_of(op: Operation) -> Reach:
    if MemoryEffectKind.WRITE not in _kinds(op):
        return Reach.NOBODY
    if isinstance(op, (WarpOp, CopyOrderOp, *_WAITS)):
        return Reach.THREAD
    if isinstance(op, MBarrierOp) or (isinstance(op, CopyOp) and op.is_load):
        return Reach.BLOCK
    memories = {memory_at(root) for root, _ in touched(op)} or {nv.Memory.GLOBAL}
    is_plain = isinstance(op, AccessOp | nv.AssignOp)
    is_opaque = op.name == "func.call" and memories != {nv.Memory.GLOBAL}
    if is_opaque or (is_plain and len(memories) > 1):
        raise OpError(
            op,
            "may write to more than global memory, so it is not known how many threads are to run "
            "it; use each buffer directly, in a branch of its own",
        )
    return _REACHES[memories.pop()] if is_plain else Reach.GRID


def is_speculatable(op: Operation) -> bool:
    """Whether it is harmless to run on any operands, and no costly division."""
    if isinstance(op, _DIVISIONS) and lane_dtype(op.result.type).format is None:
        # Guarded, it is harmless, but it takes dozens of instructions.
        return (constant_integer(op.rhs) or 0) > 0
    is_indexed = isinstance(op, ElementOp) and op.position is None
    return is_pure(type(op)) and not op.regions and not is_indexed
