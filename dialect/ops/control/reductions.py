"""Recognises the reductions that a loop carries."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from xdsl.ir import Block, Operation, SSAValue, Use

from ...errors import OpError, describe, either
from ..constant import ConstantOp
from ..scalar.arithmetic import AddOp, FmaxOp, FminOp, MaxOp, MinOp, MulOp
from ..scalar.logic import BitwiseAndOp, BitwiseOrOp, BitwiseXorOp, LogicalAndOp, LogicalOrOp
from .combining import CombineOp
from .structured import ForOp, IfOp, YieldOp

IDENTITIES: dict[type[Operation], int | None] = {
    AddOp: 0,
    MulOp: 1,
    BitwiseXorOp: 0,
    # The others are idempotent, so the initial value serves as their identity.
    **dict.fromkeys((MaxOp, MinOp, FmaxOp, FminOp)),
    **dict.fromkeys((BitwiseAndOp, BitwiseOrOp, LogicalAndOp, LogicalOrOp)),
}


class Leaf(NamedTuple):
    """An op that combines something with the accumulator."""

    op: Operation
    position: int
    """Of the carried value among its operands."""


class Nested(NamedTuple):
    """A loop or a branch through which the carried value passes."""

    op: ForOp | IfOp
    slot: int
    """Of the carried value among its results."""
    paths: Sequence["Path"]
    """One for each region."""


Path: TypeAlias = Sequence[Leaf | Nested]


class Reduction(NamedTuple):
    slots: Sequence[int]
    """The loop's carried values that are reduced together, in the order that nv.combine has."""
    paths: Sequence[Path]
    """One for each slot. All pass the same ops."""


class _NoReduction(Exception):
    pass


def steps_of(path: Path) -> Iterator[Leaf | Nested]:
    for step in path:
        yield step
        for inner in step.paths if isinstance(step, Nested) else ():
            yield from steps_of(inner)


def leaves_of(path: Path) -> list[Leaf]:
    return [step for step in steps_of(path) if isinstance(step, Leaf)]


def _follow(value: SSAValue, uses: Sequence[Use], block: Block) -> tuple[Path, int]:
    """The steps from these uses of a value to the block's nv.yield, and its position there."""
    path: list[Leaf | Nested] = []
    while True:
        users = {block.find_ancestor_op_in_block(use.operation) for use in uses}
        user = users.pop() if len(users) == 1 else None
        if isinstance(user, IfOp) and user.results and user.condition is not value:
            ends = [
                _follow(value, [use for use in uses if r.is_ancestor(use.operation)], r.block)
                for r in user.regions
            ]
            if ends[0][1] != ends[1][1]:
                raise _NoReduction("leaves the branches of an nv.if in different positions")
            slot = ends[0][1]
            path.append(Nested(user, slot, [steps for steps, _ in ends]))
        elif len(uses) != 1:
            raise _NoReduction(f"is used {len(uses)} times" if uses else "is dropped")
        elif user is None or user is not uses[0].operation:
            raise _NoReduction("is used in a nested region that does not carry it")
        elif isinstance(user, YieldOp):
            return path, uses[0].index
        elif isinstance(user, ForOp) and (slot := uses[0].index - 3) >= 0:
            path.append(Nested(user, slot, [_path_through(user, slot)]))
        elif type(user) in IDENTITIES or isinstance(user, CombineOp):
            path.append(Leaf(user, uses[0].index))
            slot = uses[0].index % len(user.results)
        else:
            raise _NoReduction(f"goes into {user.name}")
        value = user.results[slot]
        uses = list(value.uses)


def _path_through(loop: ForOp, slot: int) -> Path:
    argument = loop.body.block.args[slot + 1]
    path, end = _follow(argument, list(argument.uses), loop.body.block)
    if end != slot:
        raise _NoReduction("changes places with another carried value")
    return path


def _check_alike(leaves: Sequence[Leaf], loop: ForOp) -> None:
    first = leaves[0]
    for op, position in leaves:
        is_alike = type(op) is type(first.op) and op.result_types == first.op.result_types
        if is_alike and isinstance(op, CombineOp):
            is_alike = (position - first.position) % len(op.results) == 0 and (
                op is first.op or op.body.is_structurally_equivalent(first.op.regions[0])
            )
            for value in (value for inner in op.body.walk() for value in inner.operands):
                is_inside = loop.is_ancestor(value.owner) and not op.is_ancestor(value.owner)
                if is_inside and not isinstance(value.owner, ConstantOp):
                    raise _NoReduction(f"has a combiner that reads {describe(value)} from the loop")
        if not is_alike:
            raise _NoReduction(f"goes through both {first.op.name} and a different {op.name}")


def reductions_of(loop: ForOp, all_must_be: bool) -> list[Reduction]:
    """A carried value that nothing changes is left out."""
    groups: dict[tuple[tuple[Operation, int], ...], dict[int, tuple[int, Path]]] = {}

    def refuse(slot: int, why: object) -> None:
        if all_must_be:
            ops = either(op.name.removeprefix("nv.") for op in IDENTITIES)
            raise OpError(
                loop,
                f"a loop bound to {loop.binding} is parallel, so it can carry only "
                f"reductions, but {describe(loop.body.block.args[slot + 1])} {why}; use it once, "
                f"in nv.combine or in {ops}, and put any nv.neg or nv.where on the other operand; "
                "for a running sum, use a tile's cumsum or nv.scan",
            )

    for slot in range(len(loop.results)):
        try:
            if leaves := leaves_of(path := _path_through(loop, slot)):
                _check_alike(leaves, loop)
                sides = tuple((op, position // len(op.results)) for op, position in leaves)
                part = leaves[0].position % len(leaves[0].op.results)
                groups.setdefault(sides, {})[part] = slot, path
        except _NoReduction as why:
            refuse(slot, why)
    reductions: list[Reduction] = []
    for sides, parts in groups.items():
        slots, paths = zip(*(parts[part] for part in sorted(parts)), strict=True)
        if len(parts) == len(sides[0][0].results):
            reductions.append(Reduction(slots, paths))
        else:
            refuse(slots[0], "shares its side of nv.combine with a value that is not carried")
    return reductions
