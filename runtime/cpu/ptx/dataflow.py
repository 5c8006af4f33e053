"""Which instructions read and write each register, whatever their order."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from .operands import width_of
from .syntax import NAME, Instruction, Variable, integer, split_operands

_NAME = re.compile(NAME)
_WITHOUT_TARGET = re.compile(r"bra|brx|call|nanosleep|wgmma|bar(rier)?\.(?!.*red)")
_NARROWING = re.compile(r"cvt\.([su]\d+)\.([su]\d+)")


def registers_in(instruction: Instruction, texts: Iterable[str]) -> list[Variable]:
    variables = map(instruction.scope.variable, _NAME.findall(" ".join(texts)))
    return [variable for variable in variables if variable and variable.space == "reg"]


def _target_count(instruction: Instruction) -> int:
    first = "".join(instruction.operands[:1])
    return not (first.startswith("[") or _WITHOUT_TARGET.match(instruction.opcode))


def targets_in(instruction: Instruction) -> list[Variable]:
    return registers_in(instruction, instruction.operands[: _target_count(instruction)])


def sources_in(instruction: Instruction) -> list[Variable]:
    """Without its guard."""
    return registers_in(instruction, instruction.operands[_target_count(instruction) :])


class Dataflow:
    def __init__(self, body: Sequence[Instruction]) -> None:
        self.readers: dict[Variable, list[Instruction]] = defaultdict(list)
        for instruction in body:
            guard = registers_in(instruction, [instruction.guard or ""])
            for register in (*sources_in(instruction), *guard):
                self.readers[register].append(instruction)

    def reached(
        self, start: Iterable[Variable], passes: Callable[[Instruction], bool]
    ) -> list[Variable]:
        """Those registers, and all that are computed from them by instructions that pass."""
        found = [*dict.fromkeys(start)]
        seen = {*found}
        for register in found:
            for reader in filter(passes, self.readers[register]):
                new = [target for target in targets_in(reader) if target not in seen]
                found += new
                seen.update(new)
        return found

    def bytes_read(self, register: Variable | None) -> int:
        """A bit for each byte that any instruction reads, or -1 for all."""
        mask = 0
        for reader in self.readers[register] if register else ():
            mask |= self._bytes_read_by(reader, register)
        return mask

    def _bytes_read_by(self, reader: Instruction, register: Variable | None) -> int:
        operands, variable = reader.operands, reader.scope.variable
        if reader.opcode in ("mov.b32", "mov.b64") and operands[0][0] == "{":
            parts = [*map(variable, split_operands(operands[0][1:-1]))]
            size = width_of(reader.opcode) // 8 // len(parts)
            used = (n for n, part in enumerate(parts) if part and self.readers[part])
            return sum((1 << size) - 1 << n * size for n in used)
        if types := _NARROWING.fullmatch(reader.opcode):
            return (1 << min(map(width_of, types.groups())) // 8) - 1
        if reader.opcode == "prmt.b32" and (selectors := integer(operands[3])) is not None:
            picked = {selectors >> shift & 7 for shift in (0, 4, 8, 12)}
            own = {byte % 4 for byte in picked if variable(operands[1 + byte // 4]) is register}
            return sum(1 << byte for byte in own)
        return -1


def addresses_depend_on_data(body: Sequence[Instruction]) -> bool:
    """Whether what is loaded from global memory may decide where an access goes."""
    flow, loads = Dataflow(body), [i for i in body if i.mnemonic in ("ld", "ldu")]

    def reached_from(chosen: Iterable[Instruction]) -> set[Variable]:
        return {*flow.reached((t for load in chosen for t in targets_in(load)), lambda _: True)}

    def space_of(instruction: Instruction) -> str:
        own = re.search(r"\.(shared|local|param|const)", instruction.opcode)
        return own[1] if own else "global"

    # Data also passes through the other state spaces, each of which is taken as one place.
    spaces = {"global", *("shared" for i in body if i.mnemonic == "cp")}
    given = re.compile(r"\[\w+_param_\d+\b")
    has_calls = any(i.mnemonic == "call" for i in body)
    loads = [i for i in loads if has_calls or not given.match(i.operands[1])]
    while True:
        data = reached_from(load for load in loads if space_of(load) in spaces)
        stores = (i for i in body if i.mnemonic == "st" and not data.isdisjoint(sources_in(i)))
        if not (more := {*map(space_of, stores)} - spaces):
            break
        spaces |= more
    return any(
        not data.isdisjoint(registers_in(i, (text for text in i.operands if text[0] == "[")))
        for i in body
    )
