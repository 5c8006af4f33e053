"""Follows the values of loads that NVVM may have speculated, to see whether they are used.

NVVM moves a load out of its branch or loop if the address is sure to be valid, as a constant one in
shared memory is. Beside each register that such a value can reach is a `Doubt`, which names the
loads that the register's value came from. An instruction with an effect has those loads judged.
"""

import re
from collections.abc import Sequence
from functools import reduce

from .dataflow import Dataflow, registers_in, sources_in, targets_in
from .operands import Op
from .syntax import NAME, Instruction, Variable

_PLAIN_LOAD = re.compile(r"ld\.shared(\.v\d)?\.\w+")
_BASE = re.compile(rf"\[?({NAME})")
# What a compiler may speculate along with a load.
_PURE = re.compile(
    r"mov|cvta?|selp|slct|setp?|testp|add|sub|mul|mad|fma|div|rem|neg|abs|min|max|copysign|rcp"
    r"|r?sqrt|ex2|lg2|sin|cos|tanh|and|or|xor|c?not|lop3|sh[lrf]|prmt|popc|clz|brev|bf[ei]|bfind"
    r"|m(ul|ad)24|sad|dp[24]a|szext|bmsk"
)


def _is_pure(instruction: Instruction) -> bool:
    return _PURE.fullmatch(instruction.mnemonic) is not None


def _is_speculable(instruction: Instruction) -> bool:
    base = _PLAIN_LOAD.fullmatch(instruction.opcode) and _BASE.match(instruction.operands[1])
    variable = instruction.scope.variable(base[1]) if base else None
    return variable is not None and variable.space == "shared" and not instruction.is_inline


class Speculation:
    def __init__(self, body: Sequence[Instruction], flow: Dataflow) -> None:
        self.loads = dict.fromkeys(filter(_is_speculable, body))
        reached = flow.reached((t for load in self.loads for t in targets_in(load)), _is_pure)
        self.doubts = {register: f"doubt{n}" for n, register in enumerate(reached)}

    def before_guard(self, instruction: Instruction) -> str:
        if not self.doubts or not instruction.guard:
            return ""
        doubts = self._of(registers_in(instruction, [instruction.guard]))
        return "".join(f"judge({doubt}); " for doubt in doubts)

    def pass_on(self, op: Op) -> None:
        """Comes before the instruction's own lines, which may overwrite its sources."""
        if not self.doubts:
            return
        instruction, doubt = op.instruction, "0"
        if _is_pure(instruction):
            doubt = self._of_result(op)
        else:
            op.line(*(f"judge({each})" for each in self._of(sources_in(instruction))))
        if targets := self._of(targets_in(instruction)):
            op.line(" = ".join([*targets, doubt]))

    def _of(self, registers: Sequence[Variable]) -> list[str]:
        return [self.doubts[r] for r in dict.fromkeys(registers) if r in self.doubts]

    def _of_result(self, op: Op) -> str:
        def joined(*operands: str) -> str:
            doubts = self._of(registers_in(op.instruction, operands)) or ["0"]
            return reduce("join({}, {})".format, doubts)

        sources = op.operands[1:]
        if joined(*sources) == "0":
            return "0"
        if op.name == "selp":
            a, b, test = sources
            return f"{op.read(test, 'pred')} ? {joined(a, test)} : {joined(b, test)}"
        if op.name in ("and", "or"):
            # An operand that decides the result alone leaves the other unused.
            decisive = "0" if op.name == "and" else op.read("-1", op.type)
            a, b = (f"{op.read(x, op.type)} == {decisive}, {joined(x)}" for x in sources)
            return f"joinUnlessDecided({a}, {b})"
        return joined(*sources)
