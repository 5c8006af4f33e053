"""The basic blocks and loops of a kernel's SASS."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from .sass import Instruction

_BRANCHES = {"BRA", "BRX", "JMP"}
_ENDS = {"EXIT", "RET", *_BRANCHES}


@dataclass(eq=False, repr=False)
class BasicBlock:
    instructions: list[Instruction] = field(default_factory=list[Instruction])
    successors: list["BasicBlock"] = field(default_factory=list["BasicBlock"])


@dataclass(frozen=True, eq=False)
class Region:
    """A natural loop, or the whole body of a kernel or subroutine."""

    blocks: tuple[BasicBlock, ...]
    """In reverse postorder: the header is first, and only back edges lead to an earlier block."""
    is_loop: bool

    @property
    def instructions(self) -> list[Instruction]:
        return [instruction for block in self.blocks for instruction in block.instructions]


def _falls_through(last: Instruction) -> bool:
    # BRA.DIV and `BRA !P4, target` have their condition among the operands.
    has_condition = last.name == "BRA" and (len(last.operands) > 1 or "DIV" in last.modifiers)
    return last.name not in _ENDS or bool(last.guard) or has_condition


def _entries(code: Sequence[Instruction]) -> list[BasicBlock]:
    """The first block of the kernel, and of each subroutine."""
    # A call returns to the next instruction, so it ends no block.
    called = dict.fromkeys(t for each in code if each.name == "CALL" for t in each.targets)
    starts = {t for each in code if each.name in _BRANCHES for t in each.targets}.union(called)
    blocks: list[BasicBlock] = []
    labelled: dict[str, BasicBlock] = {}
    for instruction in code:
        if (
            not blocks
            or blocks[-1].instructions[-1].name in _ENDS
            or not starts.isdisjoint(instruction.labels)
        ):
            blocks.append(BasicBlock())
            labelled.update(dict.fromkeys(instruction.labels, blocks[-1]))
        blocks[-1].instructions.append(instruction)
    for number, block in enumerate(blocks):
        last = block.instructions[-1]
        if _falls_through(last):
            block.successors += blocks[number + 1 : number + 2]
        if last.name in _BRANCHES:
            block.successors += [labelled[label] for label in last.targets if label in labelled]
    return [*blocks[:1], *(labelled[label] for label in called if label in labelled)]


def _reverse_postorder(entry: BasicBlock) -> list[BasicBlock]:
    order: list[BasicBlock] = []
    seen, stack = {entry}, [(entry, reversed(entry.successors))]
    while stack:
        block, successors = stack[-1]
        if unseen := next((each for each in successors if each not in seen), None):
            seen.add(unseen)
            stack.append((unseen, reversed(unseen.successors)))
        else:
            order.append(block)
            stack.pop()
    return order[::-1]


def _loops(order: list[BasicBlock]) -> list[Region]:
    # Addresses do not show loops: ptxas puts rare paths last, and they branch back from there.
    rank = {block: number for number, block in enumerate(order)}
    predecessors: dict[BasicBlock, list[BasicBlock]] = {block: [] for block in order}
    for block in order:
        for successor in block.successors:
            predecessors[successor].append(block)
    loops: list[Region] = []
    for header in order:
        pending = [latch for latch in predecessors[header] if rank[latch] >= rank[header]]
        if pending:
            members = {header}
            while pending:
                block = pending.pop()
                if block not in members and rank[block] > rank[header]:
                    members.add(block)
                    pending += predecessors[block]
            loops.append(Region(tuple(sorted(members, key=rank.__getitem__)), is_loop=True))
    return loops


def regions(code: Sequence[Instruction]) -> list[Region]:
    """Every body and loop, each before the loops within it."""
    found: list[Region] = []
    for entry in _entries(code):
        order = _reverse_postorder(entry)
        found += [Region(tuple(order), is_loop=False), *_loops(order)]
    return found


def innermost_regions(code: Sequence[Instruction]) -> dict[Instruction, Region]:
    """The smallest region around each instruction that can be reached."""
    return {each: region for region in regions(code) for each in region.instructions}
