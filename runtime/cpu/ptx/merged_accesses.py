"""Finds the op behind an access that NVVM made of several.

NVVM joins the loads or stores of two branches into one, of a chosen address. That one has no line
of its own, and so seems to belong to whatever comes before it or uses it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from xdsl.ir import Operation

from ....dialect import InlinePtxOp, LoadOp, StoreOp
from ....dialect.ops.memory.access import AccessOp
from ..faults import Site
from .dataflow import registers_in, sources_in, targets_in
from .syntax import Instruction, Variable

_ACCESS = re.compile(r"(ld|st)\.(global|shared)\.")


def merged_accesses(sites: Mapping[Instruction, Site]) -> Iterator[tuple[Instruction, Operation]]:
    """Each with the innermost op around those that its address came from."""
    writers: dict[Variable, list[Instruction]] = defaultdict(list)
    for instruction in sites:
        for target in targets_in(instruction) if instruction.mnemonic != "ld" else ():
            writers[target].append(instruction)
    for access, site in sites.items():
        is_load = access.mnemonic == "ld"
        kind, opposite = (LoadOp, StoreOp) if is_load else (StoreOp, LoadOp)
        fits = isinstance(site, AccessOp | InlinePtxOp) and not isinstance(site, opposite)
        if fits or access.is_inline or not _ACCESS.match(access.opcode):
            continue
        registers = registers_in(access, [access.operands[is_load]])
        # The choice of the address is at most a few instructions before.
        for _ in range(4):
            steps = [*dict.fromkeys(w for register in registers for w in writers[register])]
            ops = [op for op in map(sites.get, steps) if isinstance(op, Operation)]
            ops = [op for op in ops if any(isinstance(inner, kind) for inner in op.walk())]
            if ops:
                yield access, _around(ops)
                break
            registers = [source for step in steps for source in sources_in(step)]


def _around(ops: Sequence[Operation]) -> Operation:
    outer = ops[0]
    while not all(map(outer.is_ancestor, ops)) and (parent := outer.parent_op()):
        outer = parent
    return outer
