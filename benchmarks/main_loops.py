"""What a kernel's warps execute for each step of K, from the SASS of its main loops.

The main loop is the innermost one with tensor-core instructions. Their shapes tell how many steps
one iteration makes, so unrolling changes no figure. All of the loop counts, also the branches that
few warps take, except for the retries of a wait on an mbarrier. Only if it has slow paths with
loops of their own, as for the edges of an array, its longest path without those counts instead.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from xdsl_nv.runtime.profile.control_flow import BasicBlock, Region, regions
from xdsl_nv.runtime.profile.sass import Instruction

_WARPGROUP = 4


class Role(NamedTuple):
    """The warps that run one loop."""

    name: str
    warps: int
    instructions: Sequence[Instruction]
    steps: float
    """Of K, in one iteration."""
    slow_paths: int
    """The inner loops that are not counted."""

    def __str__(self) -> str:
        unrolled = f" / {self.steps:g}" * (self.steps != 1)
        left_out = f" without {self.slow_paths} slow paths" * bool(self.slow_paths)
        return f"{self.warps} x {len(self.instructions)}{unrolled}{left_out}"


@dataclass(frozen=True)
class MainLoops:
    roles: Sequence[Role]
    """The consumers first."""

    @property
    def instructions(self) -> float:
        """For each step of K, summed over a block's warps."""
        return sum(role.warps * len(role.instructions) / role.steps for role in self.roles)

    @property
    def groups_in_flight(self) -> list[int]:
        """The groups of wgmma that are pending after each wait, and last at the loop's end."""
        pending, found = 0, list[int]()
        # The first iteration only fills the pipeline.
        for _ in range(2):
            found = []
            for each in self.roles[0].instructions:
                pending += _ends_group(each)
                if each.opcode.startswith("WARPGROUP.DEPBAR"):
                    found.append(pending := min(pending, int(each.operands[-1], 16)))
        return [*found, pending] if self._wgmmas else []

    @property
    def is_serialized(self) -> bool:
        """Where ptxas cannot leave wgmma asynchronous, it makes each a group, and waits for it."""
        are_groups = len(self._wgmmas) > 1 and all(map(_ends_group, self._wgmmas))
        return are_groups and not any(self.groups_in_flight)

    @property
    def _wgmmas(self) -> list[Instruction]:
        return [each for each in self.roles[0].instructions if each.name == "HGMMA"]

    def listing(self) -> str:
        return "\n".join(
            line
            for role in self.roles
            for line in (f"// {role.name}: {role}", *map(_labelled, role.instructions))
        )


def _ends_group(instruction: Instruction) -> bool:
    return instruction.name == "HGMMA" and instruction.operands[-1] == "gsb0"


def _labelled(instruction: Instruction) -> str:
    return "".join(f"{label}:\n" for label in instruction.labels) + f"    {instruction.text}"


def main_loops(code: Sequence[Instruction], warps: int, products: int, copies: int) -> MainLoops:
    """`warps` are all of a block's. A step multiplies `products` pairs of 16-bit numbers, and a
    producer starts at most `copies` TMA copies for it.
    """
    loops = [region for region in regions(code) if region.is_loop]
    spins = [loop for loop in loops if _only_waits(loop, loops)]
    loops = [loop for loop in loops if loop not in spins]
    main = max(_innermost(loops, _products), key=_products, default=None)
    if main is None:
        raise ValueError("no loop uses tensor cores")
    # A producer's loop neither leads to the main loop nor follows it, as a prologue's would.
    after = _reached(main.blocks[:1])
    apart = [
        loop
        for loop in _innermost(loops, _copies)
        if loop.blocks[0] not in after and main.blocks[0] not in _reached(loop.blocks[:1])
    ]
    roles: list[Role] = []
    if producer := max(apart, key=_copies, default=None):
        warps -= warps % _WARPGROUP or _WARPGROUP
        steps = max(_copies(producer) // copies, 1)
        roles.append(_role("producer", 1, steps, producer, loops, spins))
    steps, rest = divmod(warps * _products(main), products)
    if rest:
        raise ValueError(f"the main loop makes {steps + rest / products} steps, not a whole number")
    return MainLoops([_role("consumers", warps, steps, main, loops, spins), *roles])


def _role(
    name: str,
    warps: int,
    steps: int,
    loop: Region,
    loops: Sequence[Region],
    spins: Sequence[Region],
) -> Role:
    blocks = _without_retries(loop, spins)
    if inner := [other for other in loops if _is_within(other, loop)]:
        slow = {block for other in inner for block in other.blocks}
        blocks = _longest_path([block for block in blocks if block not in slow])
    return Role(name, warps, [i for block in blocks for i in block.instructions], steps, len(inner))


def _innermost(loops: Sequence[Region], has: Callable[[Region], int]) -> list[Region]:
    """The longest first."""
    having = sorted(filter(has, loops), key=lambda loop: -len(loop.instructions))
    return [loop for loop in having if not any(_is_within(other, loop) for other in having)]


def _is_within(inner: Region, outer: Region) -> bool:
    return set(inner.blocks) < set(outer.blocks)


def _products(loop: Region) -> int:
    """Of one warp."""
    total = 0
    for each in loop.instructions:
        if each.name == "HGMMA":
            total += prod(map(int, each.modifiers[0].split("x"))) // _WARPGROUP
        elif each.name == "HMMA":
            total += prod(map(int, re.findall(r"^(16)(8)(\d+)$", each.modifiers[0])[0]))
    return total


def _copies(loop: Region) -> int:
    return sum(each.name == "UTMALDG" for each in loop.instructions)


def _has_wait(instructions: Iterable[Instruction]) -> bool:
    return any("PHASECHK" in each.modifiers for each in instructions)


def _only_waits(loop: Region, loops: Sequence[Region]) -> bool:
    works = _products(loop) or _copies(loop) or any(_is_within(other, loop) for other in loops)
    return _has_wait(loop.instructions) and not works


def _reached(starts: Iterable[BasicBlock], among: set[BasicBlock] | None = None) -> set[BasicBlock]:
    """By at least one edge."""
    found, pending = set[BasicBlock](), list(starts)
    while pending:
        for block in pending.pop().successors:
            if block not in found and (among is None or block in among):
                found.add(block)
                pending.append(block)
    return found


def _without_retries(loop: Region, spins: Sequence[Region]) -> list[BasicBlock]:
    """ptxas tries a wait once in line, and branches to a loop of retries. Any other counts once."""
    header, kept = loop.blocks[0], set(loop.blocks)
    for spin in (spin for spin in spins if _is_within(spin, loop)):
        others = kept.difference(spin.blocks)
        entries = [block for block in others if spin.blocks[0] in block.successors]
        reached = _reached([header], others)
        if header in reached and all(_has_wait(block.instructions) for block in entries):
            kept = reached
    return [block for block in loop.blocks if block in kept]


def _longest_path(blocks: Sequence[BasicBlock]) -> list[BasicBlock]:
    """From the first of a loop's blocks, which are in reverse postorder, to a branch back to it."""

    def length(path: Sequence[BasicBlock]) -> int:
        return sum(len(block.instructions) for block in path)

    paths = [[blocks[0]]]
    for block in blocks[1:]:
        if leading := [path for path in paths if block in path[-1].successors]:
            paths.append([*max(leading, key=length), block])
    if not (whole := [path for path in paths if blocks[0] in path[-1].successors]):
        raise ValueError("every iteration runs an inner loop, whose trip count is not known")
    return max(whole, key=length)
