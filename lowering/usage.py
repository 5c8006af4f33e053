"""Which ops of a function matter, and which values can be written where they are used."""

from typing import cast

from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import MemoryEffectKind, get_effects

from ..dialect import (
    AllocOp,
    AssertOp,
    AssignOp,
    AtomicOp,
    ConditionOp,
    ForOp,
    IfOp,
    PrintfOp,
    PrintOp,
    StoreOp,
    WhileOp,
    YieldOp,
)
from ..dialect.ops.effects import is_pure
from ..dialect.types.elements import is_tile

_MANY = -1
_SOLITARY = (
    *(StoreOp, AssignOp, AtomicOp, AssertOp, PrintOp, PrintfOp),
    *(ForOp, IfOp, WhileOp, YieldOp, ConditionOp),
)


class Usage:
    def __init__(self, body: Block, inlines_reads: bool = True) -> None:
        self._inlines_reads = inlines_reads
        self.dead: set[Operation] = set()
        self.inlinable: set[SSAValue] = set()
        """Values used once, in their own block, with no write before the use."""
        # The stretch of code between two writes that holds each value's only use.
        self._stretch_of_use: dict[SSAValue, int] = {}
        self._stretches = 0
        self.allocs: list[AllocOp] = []
        self.may_meet_others = False
        """Whether it has an op, or a call, that could make it see another thread's writes."""
        self.with_tile = body.parent_op() if any(map(is_tile, body.arg_types)) else None
        """An op that gives a tile, or the function if it takes one."""
        self._scan(body)
        self.allocs.reverse()

    def is_used(self, value: SSAValue) -> bool:
        return value in self._stretch_of_use

    def is_used_once(self, value: SSAValue) -> bool:
        return self._stretch_of_use.get(value, _MANY) != _MANY

    def _scan(self, block: Block) -> None:
        uses = self._stretch_of_use
        stretch = self._stretches = self._stretches + 1
        for op in reversed(block.ops):
            if op.results and is_tile(op.results[0].type):
                self.with_tile = op
            if op.__class__ is AllocOp:
                self.allocs.append(cast(AllocOp, op))
            if _must_stay(op):
                stretch = self._stretches = self._stretches + 1
                self.may_meet_others = self.may_meet_others or not isinstance(op, _SOLITARY)
                for region in op.regions:
                    for inner in region.blocks:
                        self._scan(inner)
            elif not any(result in uses for result in op.results):
                self.dead.add(op)
                continue
            elif (
                len(op.results) == 1
                and uses[op.results[0]] == stretch
                and (self._inlines_reads or is_pure(type(op)))
            ):
                self.inlinable.add(op.results[0])
            for operand in op.operands:
                uses[operand] = _MANY if operand in uses else stretch


def _must_stay(op: Operation) -> bool:
    if op.regions or not op.results:
        return True
    if is_pure(type(op)):
        return False
    effects = get_effects(op)
    return effects is None or any(
        effect.kind in (MemoryEffectKind.WRITE, MemoryEffectKind.FREE) for effect in effects
    )
