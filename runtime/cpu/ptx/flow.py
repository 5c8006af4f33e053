"""A function's basic blocks, in the order in which a warp's lanes join again.

In this order each loop's blocks are together, and every edge but a loop's back edge goes forward.
Running the lanes that are furthest behind then joins them at the first block that both reach. A
back edge counts as a step after the loop's last block, so that lanes wait for each other there:

    loop:  @p bra skip        step 0
           ld.global ...      step 1    only the lanes without p
    skip:  @q bra loop        step 2    all lanes again
                              step 3    those with q, before any starts the next iteration
           ret                step 4
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from ....analysis.graphs import components
from .syntax import Function, Instruction, Unsupported

_ENDS = ("bra", "brx", "ret", "exit", "trap")


@dataclass(eq=False)
class Block:
    start: int
    """The number of its first instruction."""
    instructions: Sequence[Instruction]
    successors: list["Block"] = field(default_factory=list["Block"])
    falls_to: "Block | None" = None


@dataclass(eq=False)
class Loop:
    header: Block
    blocks: set[Block]
    """With those of inner loops."""


def targets_of(branch: Instruction) -> list[int]:
    found = branch.scope.label(branch.operands[-1])
    targets = [found] if isinstance(found, int) else [*map(branch.scope.label, found)]
    if numbers := [target for target in targets if isinstance(target, int)]:
        return numbers
    raise Unsupported(branch.opcode)


def basic_blocks(function: Function) -> dict[int, Block]:
    """By their first instruction. The last is empty, and stands for the function's end."""
    body = function.body
    jumps = {n: targets_of(i) for n, i in enumerate(body) if i.mnemonic in ("bra", "brx")}
    after_ends = (n + 1 for n, instruction in enumerate(body) if instruction.mnemonic in _ENDS)
    starts = sorted({0, len(body), *after_ends, *(n for each in jumps.values() for n in each)})
    blocks = {a: Block(a, body[a:b]) for a, b in pairwise([*starts, len(body)])}
    for start, end in pairwise(starts):
        block, last = blocks[start], body[end - 1]
        block.successors = [blocks[target] for target in jumps.get(end - 1, ())]
        if last.guard or last.mnemonic not in _ENDS:
            block.falls_to = blocks[end]
            block.successors.append(blocks[end])
    return blocks


def ordered(entry: Block, inside: set[Block]) -> Iterator[Block | Loop]:
    """The blocks that the entry reaches, ignoring edges to it. A Loop follows its last block."""

    def successors(block: Block) -> Iterator[Block]:
        return (after for after in block.successors if after in inside and after is not entry)

    for first, *others in components(entry, successors):
        if first is entry or not (others or first in first.successors):
            yield first
        else:
            loop = Loop(first, {first, *others})
            yield from ordered(first, loop.blocks)
            yield loop
