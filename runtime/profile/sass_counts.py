"""How often each SASS instruction runs, estimated from the PTX that the simulator ran.

A basic block runs as often as the PTX lines of its instructions did. It takes their median, since
ptxas moves a few instructions between blocks. Where ptxas has unrolled a loop, one line of PTX that
accesses global memory has several copies, which share its executions:

    .L_x_0:                 the line ran 400 times, 100 for each entry to its loop
        LDG.E R4, [R2.64]
        LDG.E R5, [R2.64+0x4]       two copies, so this block runs 200 times
        @P0 BRA .L_x_0
        LDG.E R4, [R2.64]           the remainder is taken never to run
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import ceil
from statistics import median_high

from .control_flow import BasicBlock, Region, regions
from .ptx_lines import ExecutedPtx
from .sass import Instruction

_ACCESSES = {"LD", "LDG", "ST", "STG"}


def _unrolling(region_of: dict[BasicBlock, Region], ptx: ExecutedPtx) -> dict[BasicBlock, int]:
    """How many iterations of the PTX a block stands for: 0 in a version that is not taken."""
    copies: dict[int, list[BasicBlock]] = defaultdict(list)
    for block in region_of:
        for each in block.instructions:
            if each.name in _ACCESSES and ptx.executions(each.ptx_line):
                copies[each.ptx_line].append(block)
    factors: dict[BasicBlock, int] = {}
    for line, blocks in copies.items():
        if len(blocks) == 1 or not ptx.is_in_loop(line):
            continue
        # A version that is unrolled n times runs only while n iterations are left.
        most, versions = ceil(ptx.iterations(line)), Counter(region_of[b] for b in blocks)
        taken = max(versions, key=lambda r: (versions[r] <= most, -abs(versions[r] - most)))
        for region, count in versions.items():
            members = [b for b in region.blocks if region_of[b] is region]
            is_whole = region.is_loop and all(b in blocks for b in members if _accesses(b))
            for block in members if is_whole else (b for b in members if b in blocks):
                factors[block] = count if region is taken else 0
    return factors


def _accesses(block: BasicBlock) -> bool:
    return any(each.name in _ACCESSES for each in block.instructions)


def _callees(block: BasicBlock) -> list[str]:
    return [label for each in block.instructions if each.name == "CALL" for label in each.targets]


def sass_executions(code: Sequence[Instruction], ptx: ExecutedPtx) -> Counter[Instruction]:
    """Once for each warp, whether or not the instruction's predicate holds."""
    found = regions(code)
    region_of = {block: region for region in found for block in region.blocks}
    factors = _unrolling(region_of, ptx)
    executions, calls = Counter[Instruction](), Counter[str]()
    for number, body in enumerate(region for region in found if not region.is_loop):
        labels = body.blocks[0].instructions[0].labels
        for block in body.blocks:
            if number and any(label.startswith("$__internal") for label in labels):
                # One of ptxas's own routines, as for a 64-bit division, has no PTX.
                count = sum(calls[label] for label in labels)
            elif any("slowpath" in label for label in _callees(block)) or factors.get(block) == 0:
                # Division and square root have these for subnormals and the like.
                count = 0
            else:
                plain = [each for each in block.instructions if not each.guard]
                lines = (each.ptx_line for each in plain or block.instructions)
                count = median_high(map(ptx.executions, lines)) // factors.get(block, 1)
            executions.update(dict.fromkeys(block.instructions, count))
            calls.update(dict.fromkeys(_callees(block), count))
    return executions
