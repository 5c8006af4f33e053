"""What an op does besides giving its results, read from xDSL's effect traits."""

from collections.abc import Iterator
from enum import Enum, auto

from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue
from xdsl.traits import MemoryEffectKind, get_effects

from ... import dialect as nv
from ...dialect import marks
from ...dialect.access import AccessOp
from ...dialect.aggregates import ElementOp
from ...dialect.layout import is_memref, memory_of
from ...dialect.mbarrier import MBarrierOp
from ...dialect.threads import WarpOp
from ...lowering.usage import is_pure

CONTROL = (nv.ForOp, nv.IfOp, nv.WhileOp)
BARRIERS = (nv.BarrierOp, nv.BarrierAnyOp, nv.BlockReduceOp)
_WAITS = (nv.MBarrierWaitOp, nv.MBarrierWaitParityOp)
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


def root_of(value: SSAValue) -> SSAValue | None:
    """The argument or allocation that a buffer or an address lies in, if that is known."""
    while isinstance(value, OpResult) and isinstance(value.op, _DERIVED):
        value = value.op.operands[0]
    if isinstance(value, BlockArgument):
        return None if isinstance(value.block.parent_op(), CONTROL) else value
    return value if isinstance(value.owner, nv.AllocOp) else None


def memory_at(root: SSAValue | None) -> nv.Memory:
    return memory_of(root.type) if root and is_memref(root.type) else nv.Memory.GLOBAL


def kernel_of(root: SSAValue | None) -> nv.KernelOp | None:
    function = root.block.parent_op() if isinstance(root, BlockArgument) else None
    return function if isinstance(function, nv.KernelOp) else None


def is_marked(root: SSAValue | None, mark: str) -> bool:
    kernel = kernel_of(root)
    return bool(kernel and isinstance(root, BlockArgument) and mark in kernel.marks_of(root))


def is_sole_name(root: SSAValue | None) -> bool:
    """Whether its memory can be reached in no other way."""
    if root is None or not isinstance(root.owner, nv.AllocOp):
        return is_marked(root, marks.RESTRICT)
    takers = (nv.AddressOp, nv.SmemAddressOp, nv.BufferCastOp)
    return not any(isinstance(use.operation, takers) for use in root.uses)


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
        yield root_of(place), MemoryEffectKind.WRITE in kinds


def reach_of(op: Operation) -> Reach:
    if MemoryEffectKind.WRITE not in _kinds(op):
        return Reach.NOBODY
    if isinstance(op, (WarpOp, *_WAITS)):
        return Reach.THREAD
    if isinstance(op, MBarrierOp):
        return Reach.BLOCK
    if isinstance(op, AccessOp | nv.AssignOp):
        return _REACHES[memory_at(next(touched(op))[0])]
    return Reach.GRID


def is_speculatable(op: Operation) -> bool:
    """Whether it is harmless to run on any operands."""
    is_indexed = isinstance(op, ElementOp) and op.position is None
    return is_pure(type(op)) and not op.regions and not is_indexed
