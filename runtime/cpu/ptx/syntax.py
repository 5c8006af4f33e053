"""Reads PTX that ptxas has accepted."""

import ctypes
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, NamedTuple

from .expressions import folded

_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
NAME = r"[A-Za-z_$%][\w$]*"
_STATEMENT = re.compile(
    rf"""\s*+(?:
        (?P<loc>\.loc\b[^\n]*)
      | (?P<file>\.file\b[^\n]*)
      | (?P<ignored>\.(?:version|target|address_size)\b[^\n]* | \.section[^{{]*\{{[^}}]*\}}
          | \.pragma[^;]*; | ;)
      | (?P<brace>[{{}}])
      | (?P<label>{NAME})\s*:(?!:)
      | (?P<header>(?:\.(?:visible|weak|extern)\s+)*\.(?:entry|func)\b[^;{{]*[;{{])
      | (?P<other>[^;]*);
    )""",
    re.VERBOSE,
)
_HEADER = re.compile(
    rf"\.(entry|func)\s*(?:\.attribute\(.*?\)\)\s*)?(?:\(([^)]*)\))?\s*({NAME})\s*(?:\(([^)]*)\))?"
)
_INSTRUCTION = re.compile(rf"(?:@\s*(!?\s*{NAME})\s+)?([a-z][\w.:]*)(.*)", re.DOTALL)
_DECLARATOR = re.compile(rf"({NAME})(?:<(\d+)>)?((?:\[\d*\])*)(?:=(.*))?")
_OPERAND = re.compile(r"(?:[^,{\[(]|\{[^}]*\}|\[[^\]]*\]|\([^)]*\))+")
_INDEX = re.compile(r"0|[1-9]\d*")
_HEXADECIMAL_FLOAT = re.compile(r"\(?(-?)0([fFdD])([0-9a-fA-F]+)\)?")
_TYPE = re.compile(r"pred|(?:bf|[bsuf])(\d+)(x2)?")
_SPACES = ("reg", "param", "shared", "local", "global", "const")


class Line(NamedTuple):
    """A place in the source that the PTX was compiled from."""

    file: int
    line: int
    column: int


class Unsupported(Exception):
    """PTX that we cannot run. Its text is the part at fault."""

    site: Any = None
    """Where it came from, if it is an instruction."""


@dataclass(eq=False)
class Variable:
    """A register, or memory in any state space."""

    name: str
    space: str
    type: str
    size: int
    """In bytes; 0 for dynamic shared memory."""
    alignment: int
    data: bytes = b""


@dataclass(eq=False)
class Numbered:
    """The registers of `%r<10>`, each of which is made when it is first named."""

    kind: Variable
    count: int
    made: dict[str, Variable] = field(default_factory=dict[str, Variable])

    def member(self, name: str) -> Variable | None:
        if name not in self.made and name.startswith(self.kind.name):
            index = name.removeprefix(self.kind.name)
            if _INDEX.fullmatch(index) and int(index) < self.count:
                self.made[name] = replace(self.kind, name=name)
        return self.made.get(name)


@dataclass(eq=False)
class Scope:
    outer: "Scope | None" = None
    variables: dict[str, Variable] = field(default_factory=dict[str, Variable])
    numbered: list[Numbered] = field(default_factory=list[Numbered])
    labels: dict[str, int | list[str]] = field(default_factory=dict[str, int | list[str]])
    """The number of the instruction that follows, or a list of branch targets."""

    def variable(self, name: str) -> Variable | None:
        if name in self.variables:
            return self.variables[name]
        for registers in self.numbered:
            if found := registers.member(name):
                self.variables[name] = found
                return found
        return self.outer and self.outer.variable(name)

    def continued(self) -> "Scope":
        """For declarations that the instructions so far must not see. Labels are seen by all."""
        return Scope(self.outer, {**self.variables}, [*self.numbered], self.labels)

    def label(self, name: str) -> int | list[str]:
        if name in self.labels:
            return self.labels[name]
        if self.outer is None:
            raise Unsupported(f"a branch to {name}")
        return self.outer.label(name)


@dataclass(eq=False)
class Instruction:
    opcode: str
    """With its modifiers."""
    operands: list[str]
    """Without white space."""
    guard: str | None
    scope: Scope
    ptx_line: int
    origins: tuple[Line, ...]
    """Its line, and then that of each call through which it was inlined."""
    is_inline: bool
    """Whether it is from inline PTX, and so not the compiler's own."""

    @property
    def mnemonic(self) -> str:
        return self.opcode.partition(".")[0]


@dataclass(eq=False)
class Function:
    name: str
    is_kernel: bool
    results: list[Variable]
    parameters: list[Variable]
    directives: dict[str, list[int]]
    """Such as maxntid and maxnreg."""
    body: list[Instruction] = field(default_factory=list[Instruction])


@dataclass
class Module:
    scope: Scope = field(default_factory=Scope)
    functions: dict[str, Function] = field(default_factory=dict[str, Function])
    """Those that have a body."""
    files: dict[int, str] = field(default_factory=dict[int, str])


def split_operands(text: str) -> list[str]:
    return _OPERAND.findall(text)


def integer(text: str) -> int | None:
    match = re.fullmatch(r"\(?(-?)(?:0[xX]([0-9a-fA-F]+)|0[bB]([01]+)|(0[0-7]*)|(\d+))U?\)?", text)
    if match is None:
        return 32 if text == "WARP_SZ" else None
    assert match.lastindex
    return int(match[1] + match[match.lastindex], (16, 2, 8, 10)[match.lastindex - 2])


def constant_bits(text: str, type: str) -> int | None:
    """A literal as an operand of this type."""
    number, code = integer(text), {"f32": "f", "f64": "d"}.get(type)
    if own := _HEXADECIMAL_FLOAT.fullmatch(text):
        written = own[2].lower()
        number = int(own[3], 16) ^ bool(own[1]) << 8 * struct.calcsize(written) - 1
        if code in (None, written):
            return number
        (value,) = struct.unpack(written, number.to_bytes(struct.calcsize(written), "little"))
    elif number is None and re.fullmatch(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text):
        value = float(text)
    else:
        return None if code and text[1:2] != "x" and number else number
    if code == "f":
        value = ctypes.c_float(value).value  # struct refuses one that rounds to infinity.
    return int.from_bytes(struct.pack(code, value), "little") if code else None


def _declared(text: str) -> Iterator[tuple[Variable, int | None]]:
    """The variables of a declaration, each with its count if it stands for numbered registers."""
    qualifiers = re.match(r"(?:\s*\.(?:align\s+\w+|attribute\(.*?\)|\w+))*", text)
    assert qualifiers
    words = qualifiers[0].replace(".", " ").split()
    space = next((word for word in words if word in _SPACES), None)
    type = next(filter(None, map(_TYPE.fullmatch, words)), None)
    if not space or not type or {"v2", "v4"} & {*words}:
        raise Unsupported(" ".join(text.split())[:80])
    size = int(type[1] or 8) // 8 * (2 if type[2] else 1)
    # After .ptr, an alignment is that of what a parameter points to.
    own = words[: words.index("ptr")] if "ptr" in words else words
    alignment = int(own[own.index("align") + 1], 0) if "align" in own else size
    for declarator in split_operands("".join(text[qualifiers.end() :].split())):
        parts = _DECLARATOR.fullmatch(declarator)
        items = re.findall(r"[^{},]+", parts[4] or "") if parts else []
        numbers = [n for item in items if (n := constant_bits(item, type[0])) is not None]
        if parts is None or len(numbers) < len(items):
            raise Unsupported(f"the initial value of {declarator[:80]}")
        data = b"".join((n % (1 << 8 * size)).to_bytes(size, "little") for n in numbers)
        count = prod(int(side or 0) for side in re.findall(r"\[(\d*)\]", parts[3]))
        total = size * count or len(data)
        variable = Variable(parts[1], space, type[0], total, alignment, data)
        yield variable, int(parts[2]) if parts[2] else None


def _function(header: str, scope: Scope) -> Function:
    parts = _HEADER.search(header)
    assert parts
    results, parameters = (
        [
            variable
            for text in (group or "").split(",")
            if text.strip()
            for variable, _ in _declared(text)
        ]
        for group in (parts[2], parts[4])
    )
    scope.variables |= {variable.name: variable for variable in (*results, *parameters)}
    directives = {
        name: [*map(int, re.findall(r"\d+", numbers))]
        for name, numbers in re.findall(r"\.(\w+)([\d\s,]*)", header[parts.end() :])
    }
    return Function(parts[3], parts[1] == "entry", results, parameters, directives)


def _inline_lines(ptx: str) -> set[int]:
    lines, start = set[int](), 0
    for number, line in enumerate(ptx.split("\n"), 1):
        if line.endswith("// begin inline asm"):
            start = number
        elif line.endswith("// end inline asm"):
            lines.update(range(start, number))
    return lines


def parse(ptx: str) -> Module:
    text = _COMMENT.sub(lambda match: match[1] or " " + "\n" * match[0].count("\n"), ptx)
    module = Module()
    scope, body, label = module.scope, list[Instruction](), ""
    origins: tuple[Line, ...] = ()
    inlined_at: dict[Line, tuple[Line, ...]] = {}
    line, counted, inline = 1, 0, _inline_lines(ptx)
    for match in _STATEMENT.finditer(text):
        kind = match.lastgroup
        assert kind
        statement = match[kind]
        if kind == "loc":
            places = re.findall(r"(?:\.loc|inlined_at)\s+(\d+)\s+(\d+)\s+(\d+)", statement)
            own, *callers = (Line(*map(int, place)) for place in places)
            outer = inlined_at.get(callers[0], tuple(callers)) if callers else ()
            origins = inlined_at[own] = (own, *outer)
        elif kind == "file":
            number, name, *_ = statement.removeprefix(".file").split('"')
            raw = name.encode().decode("unicode_escape").encode("latin-1")
            module.files[int(number)] = raw.decode(errors="replace")
        elif kind == "brace":
            scope = Scope(scope) if statement == "{" else scope.outer or scope
        elif kind == "label":
            scope.labels[label := statement] = len(body)
        elif kind == "header" and statement.endswith("{"):
            scope, origins = Scope(module.scope), ()
            function = _function(statement, scope)
            module.functions[function.name], body = function, function.body
        elif kind == "other" and statement.startswith(".branchtargets"):
            scope.labels[label] = statement.replace(",", " ").split()[1:]
        elif kind == "other" and statement.startswith("."):
            if scope.outer:
                scope = scope.continued()
            for variable, count in _declared(statement):
                if count is None:
                    scope.variables[variable.name] = variable
                else:
                    scope.numbered.append(Numbered(variable, count))
        elif kind == "other":
            line, counted = line + text.count("\n", counted, match.start(kind)), match.start(kind)
            if not (parts := _INSTRUCTION.fullmatch(statement)):
                raise Unsupported(statement[:80])
            guard, operands = parts[1] and "".join(parts[1].split()), "".join(parts[3].split())
            place = scope, line, origins, line in inline
            body.append(Instruction(parts[2], split_operands(folded(operands)), guard, *place))
    return module
