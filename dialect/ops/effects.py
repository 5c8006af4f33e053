"""The traits by which an op declares what it does besides giving its results.

An asynchronous copy, and the op that waits for it, declare:

    traits = traits_def(Reads("source", "copies"), Writes("target", "copies"))
    traits = traits_def(Awaits("copies"))

Each is one of xDSL's `MemoryEffect`s too, so that `cse` and `dce` respect it. An op that has only
xDSL's own effect traits, or none, is taken to access whatever its operands may point to.
"""

from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import ClassVar

from xdsl.ir import Operation, SSAValue
from xdsl.irdl import IRDLOperation, OptOperandDef, VarOperandDef
from xdsl.traits import (
    EffectInstance,
    IsTerminator,
    MemoryEffect,
    MemoryEffectKind,
    Pure,
    RecursiveMemoryEffect,
)

from ..errors import OpError, either

CP_ASYNC_COPIES, BULK_COPIES = "cp.async", "cp.async.bulk"
"""The queues of our own asynchronous copies."""


class Scope(IntEnum):
    """A group of threads. Each holds those before it."""

    THREAD = 1
    WARP = 2
    WARPGROUP = 3
    BLOCK = 4
    GRID = 5


class DeclaredEffect(MemoryEffect):
    def get_effects(self, op: Operation) -> AbstractSet[EffectInstance]:  # pyright: ignore
        # As a write to unknown memory, it is never removed, merged or moved.
        return {EffectInstance(MemoryEffectKind.WRITE)}

    def verify(self, op: Operation) -> None:
        if problem := _declaration_problem(type(op)):
            raise OpError(op, problem)

    def problem_in(self, cls: type[IRDLOperation]) -> str | None:
        """What is wrong with declaring this on that class."""


@dataclass(frozen=True)
class OperandEffect(DeclaredEffect):
    KIND: ClassVar[MemoryEffectKind]

    operand: str
    """The name of a memref, pointer or shared address. An optional one may be absent."""
    queue: str | None = None
    """If given, the access is asynchronous: it may go on until an op that `Awaits` this name."""

    def value_in(self, op: Operation) -> SSAValue | None:
        return getattr(op, self.operand)

    def get_effects(self, op: Operation) -> AbstractSet[EffectInstance]:  # pyright: ignore
        if self.queue is not None:
            return super().get_effects(op)
        value = self.value_in(op)
        return set() if value is None else {EffectInstance(self.KIND, value)}

    def problem_in(self, cls: type[IRDLOperation]) -> str | None:
        # A synchronous read ends first, so it can stand beside a write on any queue.
        queues = {
            trait.queue
            for trait in cls.get_traits_of_type(OperandEffect)
            if trait.operand == self.operand and (trait.queue or isinstance(trait, Writes))
        }
        if len(queues) > 1:
            return f"its accesses to '{self.operand}' must all name the same queue"
        return _operand_problem(self, cls, self.operand, is_variadic=False)


class Reads(OperandEffect):
    """The op may read the memory that an operand names."""

    KIND = MemoryEffectKind.READ


class Writes(OperandEffect):
    """The op may write the memory that an operand names. One that also reads it declares both."""

    KIND = MemoryEffectKind.WRITE


@dataclass(frozen=True)
class Fills(Writes):
    """The op is sure to overwrite every element whose leading indices are the ones it is given."""

    indices: str = "indices"
    """The name of those operands, a `var_operand_def`."""

    def problem_in(self, cls: type[IRDLOperation]) -> str | None:
        return super().problem_in(cls) or _operand_problem(self, cls, self.indices, True)


class Scratch(Writes):
    """For a `Barrier`: it writes this memory before it waits, and reads it afterwards."""


@dataclass(frozen=True)
class Awaits(DeclaredEffect):
    """The op waits for the asynchronous accesses of a queue. Every thread executes it."""

    queue: str


@dataclass(frozen=True)
class SideEffect(DeclaredEffect):
    """The op changes other state than its operands' memory, of which each such group has a copy.

    Outside parallel loops, it is executed once by each group.
    """

    scope: Scope


@dataclass(frozen=True)
class Convergent(DeclaredEffect):
    """All threads of the group must execute the op together."""

    scope: Scope
    mask: str | None = None
    """The name of an optional operand that picks fewer threads."""


class MayAbort(DeclaredEffect):
    """The op may abort the launch, and so guards what follows it.

    Outside parallel loops, it is executed by every thread that executes a later op.
    """


class Fence(DeclaredEffect):
    """The op orders the accesses of the thread that executes it."""


@dataclass(frozen=True)
class Barrier(Convergent):
    """What the group's threads did before the op is ordered before all that they do after it.

    The op's own accesses, except to `Scratch`, are ordered against both.
    """

    scope: Scope = Scope.BLOCK


def _operand_problem(
    trait: DeclaredEffect, cls: type[IRDLOperation], name: str, is_variadic: bool
) -> str | None:
    operands, said = dict(cls.get_irdl_definition().operands), type(trait).__name__
    if (operand := operands.get(name)) is None:
        if hasattr(cls, name):  # A property may pick among the operands.
            return None
        known = f"; it has {either(operands)}" if operands else ""
        return f"{said} names '{name}', which is not one of its operands{known}"
    if is_variadic != (
        isinstance(operand, VarOperandDef) and not isinstance(operand, OptOperandDef)
    ):
        wanted = "a var_operand_def" if is_variadic else "an operand_def or an opt_operand_def"
        return f"{said} needs '{name}' to be {wanted}"
    return None


@cache
def _declaration_problem(cls: type[Operation]) -> str | None:
    """Analyses trust the declarations, so a wrong one would silently cost a barrier."""
    for trait in sorted(cls.get_traits_of_type(MemoryEffect), key=repr):
        if isinstance(trait, DeclaredEffect):
            if issubclass(cls, IRDLOperation) and (problem := trait.problem_in(cls)):
                return problem
        elif not isinstance(trait, RecursiveMemoryEffect):
            name = "Pure" if is_pure(cls) else type(trait).__name__
            return f"has xDSL's {name} beside traits such as Reads and Writes; use only the latter"
    return None


@cache
def is_pure(cls: type[Operation]) -> bool:
    return cls.has_trait(Pure, value_if_unregistered=False) and not cls.has_trait(IsTerminator)
