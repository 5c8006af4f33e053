"""Answers what an op does, from the traits that it declares (dialect/ops/effects.py)."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple, TypeVar

from xdsl.ir import Operation
from xdsl.traits import MemoryEffectKind, get_effects

from .. import dialect as nv
from ..dialect import marks
from ..dialect.numerics.dtypes import lane_dtype
from ..dialect.ops.constant import constant_integer
from ..dialect.ops.control.structured import is_control_flow
from ..dialect.ops.effects import (
    Awaits,
    Barrier,
    Convergent,
    DeclaredEffect,
    Fence,
    MayAbort,
    OperandEffect,
    Scope,
    Scratch,
    SideEffect,
    is_pure,
)
from ..dialect.ops.scalar.aggregates import ElementOp
from ..dialect.ops.tiles.base import touches_tiles
from ..dialect.traversal import is_terminator, ops_within
from ..dialect.types.elements import without_tile
from .aliasing import Root, is_address, may_hide_address, memory_at, roots_of

_Trait = TypeVar("_Trait", bound=DeclaredEffect)
_DIVISIONS = (nv.DivOp, nv.ModOp, nv.FmodOp, nv.RemainderOp, nv.CeilDivOp)
_COMBINERS = (nv.CombineOp, nv.ReduceOp, nv.ScanOp)
OWNERS = {
    nv.Memory.REGISTER: Scope.THREAD,
    nv.Memory.SHARED: Scope.BLOCK,
    nv.Memory.GLOBAL: Scope.GRID,
}
"""The group of threads that has one copy of each kind of memory."""


class MemoryEffect(NamedTuple):
    """What one op may do to one buffer."""

    root: Root
    memory: nv.Memory
    reads: bool
    writes: bool
    trait: OperandEffect | None
    """The declaration of the write, or else of the read."""

    @property
    def is_scratch(self) -> bool:
        return isinstance(self.trait, Scratch)

    @property
    def queue(self) -> str | None:
        return self.trait and self.trait.queue


@cache
def _traits(cls: type[Operation], kind: type[DeclaredEffect]) -> Sequence[DeclaredEffect]:
    return sorted(cls.get_traits_of_type(kind), key=repr)


def declared(op: Operation, kind: type[_Trait]) -> Sequence[_Trait]:
    return _traits(op.__class__, kind)  # pyright: ignore[reportReturnType]


def only_computes(op: Operation) -> bool:
    return is_pure(type(op)) or marks.PURE in op.attributes or isinstance(op, _COMBINERS)


def _undeclared_kinds(op: Operation) -> set[MemoryEffectKind]:
    if declared(op, DeclaredEffect) or only_computes(op) or is_control_flow(op):
        return set()
    effects = get_effects(op)
    kinds = {MemoryEffectKind.WRITE} if effects is None else {effect.kind for effect in effects}
    return kinds - {MemoryEffectKind.ALLOC}


def is_opaque(op: Operation) -> bool:
    """Whether it changes something and does not say what, as inline PTX."""
    return bool(_undeclared_kinds(op) - {MemoryEffectKind.READ})


def memory_effects(op: Operation) -> list[MemoryEffect]:
    """Its own, and not those of the ops in a loop or a branch."""
    if traits := declared(op, OperandEffect):
        by_operand: dict[str, list[OperandEffect]] = {}
        for trait in sorted(traits, key=lambda trait: trait.KIND is MemoryEffectKind.WRITE):
            by_operand.setdefault(trait.operand, []).append(trait)
        return [effect for group in by_operand.values() for effect in _on_operand(op, group)]
    if not (kinds := _undeclared_kinds(op)):
        return []
    roots: dict[Root, None] = {}
    for value in (value for each in (op, *ops_within(op)) for value in each.operands):
        if is_address(value.type):
            roots |= dict.fromkeys(roots_of(value))
        elif may_hide_address(value):
            roots[None] = None
    writes = kinds != {MemoryEffectKind.READ}
    return [MemoryEffect(root, memory_at(root), True, writes, None) for root in roots]


def _on_operand(op: Operation, traits: Sequence[OperandEffect]) -> Iterator[MemoryEffect]:
    if (address := traits[0].value_in(op)) is not None:
        reads, writes = (
            traits[0].KIND is MemoryEffectKind.READ,
            traits[-1].KIND is MemoryEffectKind.WRITE,
        )
        is_shared = isinstance(address.type, nv.SmemAddressType)
        for root in roots_of(address):
            memory = nv.Memory.SHARED if is_shared else memory_at(root)
            yield MemoryEffect(root, memory, reads, writes, traits[-1])


def effects_within(op: Operation) -> Iterator[tuple[Operation, MemoryEffect]]:
    """Its own, and those of the ops in it."""
    for each in (op, *ops_within(op)):
        yield from ((each, effect) for effect in memory_effects(each))


def changed_scopes(op: Operation) -> set[Scope]:
    """The groups whose state it may change. It is to be executed once by each such group."""
    if stated := declared(op, SideEffect):
        return {max(trait.scope for trait in stated)}
    if declared(op, Awaits) or convergence(op) in (Scope.WARP, Scope.WARPGROUP):
        return {Scope.THREAD}
    if declared(op, Fence):
        return {Scope.GRID}
    written = [e for e in memory_effects(op) if e.writes and not e.is_scratch]
    if is_opaque(op) and (op.name != "func.call" or not written):
        return {Scope.GRID}
    return {OWNERS[effect.memory] for effect in written} | (
        {Scope.GRID} if is_opaque(op) else set()
    )


def convergence(op: Operation) -> Scope | None:
    """The group of threads that must execute it together, if there is one."""
    return max((trait.scope for trait in declared(op, Convergent)), default=None)


def is_masked(op: Operation) -> bool:
    """Whether an operand picks the threads that take part."""
    return any(t.mask and getattr(op, t.mask, None) for t in declared(op, Convergent))


def is_block_barrier(op: Operation) -> bool:
    return any(trait.scope >= Scope.BLOCK for trait in declared(op, Barrier))


def is_cooperative(op: Operation) -> bool:
    """Whether a block's threads share its work among them, as they do a tile's copy."""
    accesses = [trait for trait in declared(op, OperandEffect) if not isinstance(trait, Scratch)]
    return (bool(accesses) and convergence(op) is Scope.BLOCK) or isinstance(op, nv.ItemOp)


def may_abort(op: Operation) -> bool:
    """Whether it, or an op in it, may keep the thread from going on."""
    return any(declared(each, MayAbort) for each in (op, *ops_within(op)))


def may_synchronize(op: Operation) -> bool:
    """Whether it may order memory against other threads, so that no access may move across it."""
    is_plain = len(declared(op, DeclaredEffect)) == len(declared(op, OperandEffect))
    return not is_plain or is_opaque(op) or touches_tiles(op)


def is_removable(op: Operation) -> bool:
    """Whether it matters only through its results, leaving aside the ops in its regions."""
    if is_pure(type(op)) or marks.PURE in op.attributes:
        return True
    if isinstance(op, (nv.ForOp, nv.IfOp, *_COMBINERS)):
        return True
    effects = None if is_terminator(op) else get_effects(op)
    harmless = (MemoryEffectKind.READ, MemoryEffectKind.ALLOC)
    return effects is not None and all(effect.kind in harmless for effect in effects)


def is_speculatable(op: Operation) -> bool:
    """Whether it is harmless to run on any operands, and no costly division."""
    if isinstance(op, _DIVISIONS) and lane_dtype(without_tile(op.result.type)).format is None:
        # Guarded, it is harmless, but it takes dozens of instructions.
        return (constant_integer(op.rhs) or 0) > 0
    is_indexed = isinstance(op, ElementOp) and op.position is None
    return is_pure(type(op)) and not op.regions and not is_indexed
