"""What a rule is given: one instruction, with its operands as C++."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn, TypeAlias

from .syntax import NAME, Instruction, Unsupported, Variable, constant_bits, integer, split_operands

if TYPE_CHECKING:
    from .function import FunctionWriter

Rule: TypeAlias = Callable[["Op"], None]
RULES: dict[str, Rule] = {}

_TYPE = re.compile(r"pred|(?:[bsuf]|bf|tf)\d+(?:x2)?|u?e\dm\d(?:x2)?")
_OTHER_TYPE = re.compile(r"(?:[bsuf]|bf|u?e\dm|s\df)\d+x\d+")
_ADDRESS = re.compile(rf"({NAME})?(?:\+?(-?\w+))?")
_SPACES = {
    "global": "Global",
    "const": "Constant",
    "local": "Local",
    **dict.fromkeys(("param", "param::entry", "param::func"), "Parameter"),
    # Without clusters, a cluster is one block.
    **dict.fromkeys(("shared", "shared::cta", "shared::cluster"), "Shared"),
}
_IDS = {"tid": "running->threadIdx", "ctaid": "running->blockIdx", "ntid": "blockDim"}
_SPECIAL_REGISTERS = {
    **{
        f"%{name}.{axis}": f"machine->{member}.{axis}"
        for name, member in (_IDS | {"nctaid": "gridDim"}).items()
        for axis in "xyz"
    },
    "%laneid": "laneId()",
    "%warpid": "linearThreadId() / 32",
    "%lanemask_eq": "1U << laneId()",
    "%lanemask_lt": "(1U << laneId()) - 1",
    "%lanemask_le": "(2U << laneId()) - 1",
    "%lanemask_ge": "~0U << laneId()",
    "%lanemask_gt": "~1U << laneId()",
    "%smid": "0",
    "%nsmid": "1",
    "%dynamic_smem_size": "machine->dynamicSharedBytes",
    **dict.fromkeys(("%clock", "%clock64", "%globaltimer"), "ticks()"),
}


def translates(*mnemonics: str) -> Callable[[Rule], Rule]:
    """A rule must take each modifier that it knows. One that is left makes the op unsupported."""

    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(mnemonics, rule))
        return rule

    return register


def width_of(type: str) -> int:
    """In bits, of the register that holds it."""
    if small := re.fullmatch(r"u?e(\d)m(\d)x2", type):
        return 8 if small[0] == "e2m1x2" else 16
    digits = re.search(r"\d+", type)
    return int(digits[0]) * (2 if type.endswith("x2") else 1) if digits else 1


def cpp_type(type: str) -> str:
    """Floats are held as their bits."""
    is_signed = type[0] == "s" and not type.endswith("x2")
    return "bool" if type == "pred" else f"{'s' if is_signed else 'u'}{width_of(type)}"


def flag(value: object) -> str:
    return "true" if value else "false"


class Op:
    def __init__(self, instruction: Instruction, function: "FunctionWriter") -> None:
        self.instruction, self.function = instruction, function
        self.operands = instruction.operands
        self.name, *words = instruction.opcode.split(".")
        self.types = [word for word in words if _TYPE.fullmatch(word)]
        self.modifiers = [word for word in words if not _TYPE.fullmatch(word)]
        """Those that no rule has yet taken."""
        self.lines: list[str] = []
        if any(map(_OTHER_TYPE.fullmatch, self.modifiers)):
            self.refuse()

    @property
    def type(self) -> str:
        if len(self.types) != 1:
            self.refuse()
        return self.types[0]

    @property
    def site(self) -> int:
        return self.function.site_of(self.instruction)

    def refuse(self) -> NoReturn:
        raise Unsupported(self.instruction.opcode)

    def take(self, *words: str) -> str | None:
        """The first of the instruction's modifiers that is one of these."""
        return self.take_matching("|".join(map(re.escape, words)))

    def take_matching(self, pattern: str) -> str | None:
        found = next((word for word in self.modifiers if re.fullmatch(pattern, word)), None)
        if found:
            self.modifiers.remove(found)
        return found

    def ignore(self, pattern: str) -> None:
        """For modifiers that change no result."""
        while self.take_matching(pattern):
            pass

    def take_space(self) -> str:
        return _SPACES.get(self.take(*_SPACES) or "", "Generic")

    def line(self, *statements: str) -> None:
        self.lines += (f"{statement};" for statement in statements)

    def call(self, method: str, *arguments: object) -> str:
        """Of the simulator, which must know the site."""
        return f"(at({self.site}), machine->{method}({', '.join(map(str, arguments))}))"

    def where(self, space: str, steps: int = 1) -> str:
        """For an access, which is counted as so many steps."""
        first, *_ = (self.function.add_step(self.instruction) for _ in range(steps))
        return f"{{{self.site}, {first}, {space}}}"

    def parts(self, operand: int | str) -> list[str]:
        """The members of a vector, a list or a pair, or else the operand alone."""
        text = self._text(operand)
        return split_operands(text[1:-1]) if text[0] in "{([" else text.split("|")

    def variable(self, name: str) -> Variable | None:
        return self.instruction.scope.variable(name)

    def read(self, operand: int | str, type: str) -> str:
        text, cast = self._text(operand), f"({cpp_type(type)})"
        if text[0] == "!":
            return f"!{self.read(text[1:], type)}"
        if text[0] == "{" and len(self.parts(text)) == 1:
            return self.read(text[1:-1], type)
        variable = self.variable(text)
        if variable and variable.space == "reg":
            return cast + self.function.read_register(variable, self)
        if (bits := constant_bits(text, type)) is not None:
            return f"{cast}{bits % (1 << 64):#x}ULL"
        if text in _SPECIAL_REGISTERS:
            return f"{cast}({_SPECIAL_REGISTERS[text]})"
        return f"{cast}({self._sum(text, lambda v: self.function.address_of(v))})"

    def reads(self, type: str, start: int = 1) -> list[str]:
        return [self.read(operand, type) for operand in self.operands[start:]]

    def write(self, operand: int | str, value: str) -> None:
        """A signed value is extended to the register's width."""
        text = self._text(operand).strip("{}")
        if text == "_":
            return self.line(f"(void)({value})")
        variable = self.variable(text)
        if variable is None:
            raise Unsupported(f"{self.instruction.opcode} with the operand {text}")
        self.line(self.function.write_register(variable, value, self))

    def address(self, operand: int | str, space: str) -> str:
        """In that state space."""
        text = self._text(operand).strip("[]")
        take = self.function.address_of if space != "Generic" else self.function.generic_address_of
        return self._sum(text, take)

    def shared_address(self, operand: int | str, space: str) -> str:
        address = self.address(operand, space)
        return f"machine->sharedAddress((void*)({address}))" if space == "Generic" else address

    def direct(self, operand: int | str) -> tuple[Variable | None, int]:
        """The variable and the offset in an address."""
        parts = _ADDRESS.fullmatch(self._text(operand).strip("[]"))
        offset = integer(parts[2] or "0") if parts else None
        variable = self.variable(parts[1]) if parts and parts[1] else None
        if parts is None or offset is None or (parts[1] and not variable):
            raise Unsupported(f"{self.instruction.opcode} with the operand {self._text(operand)}")
        return variable, offset

    def constant(self, operand: int) -> int:
        number = integer(self.operands[operand])
        return self.refuse() if number is None else number

    def _sum(self, text: str, address_of: Callable[[Variable], str]) -> str:
        variable, offset = self.direct(text)
        if variable is None:
            return f"{offset}LL"
        is_register = variable.space == "reg"
        base = self.function.read_register(variable, self) if is_register else address_of(variable)
        return f"{base} + {offset}LL" if offset else base

    def _text(self, operand: int | str) -> str:
        return self.operands[operand] if isinstance(operand, int) else operand
