"""Walking over ops, blocks and functions of any dialect."""

from collections.abc import Iterable, Iterator, Sequence
from typing import cast

from xdsl.dialects.builtin import StringAttr, SymbolRefAttr
from xdsl.ir import Block, BlockArgument, Operation, SSAValue


def ops_within(op: Operation) -> Iterator[Operation]:
    """The ops under `op`, in order, but not those of a nested module or a `gpu.launch`."""
    stack = [iter((op,))]
    while stack:
        for inner in stack[-1]:
            if inner is not op:
                yield inner
            if inner.regions and (
                inner is op or inner.name not in ("builtin.module", "gpu.launch")
            ):
                stack.append(o for r in inner.regions for b in r.blocks for o in b.ops)
                break
        else:
            stack.pop()


def block_of(op: Operation) -> Block:
    assert op.parent is not None
    return op.parent


def blocks_of(op: Operation) -> list[Block]:
    return [block for region in op.regions for block in region.blocks]


def is_terminator(op: Operation) -> bool:
    return op.name in ("nv.yield", "nv.condition", "func.return", "nv.host.return")


def body_of(block: Block) -> list[Operation]:
    """Its ops without the terminator."""
    return [op for op in block.ops if not is_terminator(op)]


def ancestors(op: Operation) -> Iterator[Operation]:
    outer = op.parent_op()
    while outer is not None:
        yield outer
        outer = outer.parent_op()


def is_inside(value: SSAValue, op: Operation) -> bool:
    """Whether it is defined in one of the op's regions."""
    return value.owner is not op and op.is_ancestor(value.owner)


def backward_slice(values: Iterable[SSAValue], ops: Sequence[Operation]) -> list[Operation]:
    """Those of the ops, which are in order, that the values are computed from."""
    wanted, needed = set(values), list[Operation]()
    for op in reversed(ops):
        if not wanted.isdisjoint(op.results):
            needed.append(op)
            wanted.update(value for inner in (op, *ops_within(op)) for value in inner.operands)
    return needed[::-1]


def symbol_name(function: Operation) -> str:
    return cast(StringAttr, function.properties["sym_name"]).data


def arguments_of(function: Operation) -> Sequence[BlockArgument]:
    return function.regions[0].block.args


def callee_name(op: Operation) -> str | None:
    """The function that a `func.call` calls; None for any other op."""
    # By name, since importing the func dialect would slow every start that does not use it.
    if op.name != "func.call":
        return None
    return cast(SymbolRefAttr, op.properties["callee"]).root_reference.data
