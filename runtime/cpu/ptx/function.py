"""One function of PTX as C++: a variable for each register, and a goto for each branch."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from .dataflow import Dataflow
from .flow import Block, Loop, basic_blocks, ordered, targets_of
from .operands import RULES, Op, cpp_type
from .speculation import Speculation
from .syntax import NAME, Function, Instruction, Unsupported, Variable

if TYPE_CHECKING:
    from .translation import ModuleWriter

_NAME = re.compile(NAME)
# After one of these, a loop may be waiting for another thread.
_POLL = re.compile(r"atom\.|call\b|ld\.(.*\.)?(volatile|relaxed|acquire)\.")
_TEST = re.compile(r"mbarrier\.(test|try)_wait")


class FunctionWriter:
    def __init__(self, function: Function, module: "ModuleWriter") -> None:
        self.function, self.module = function, module
        self.callees: set[str] = set()
        self.outer_variables: dict[Variable, None] = {}
        """The shared, global and constant ones that it names."""
        self._names: dict[Variable, str] = {}
        self._exposed: dict[Variable, None] = {}
        """Its local variables and parameters whose addresses are taken."""
        self._writers: dict[Variable, list[Instruction]] = defaultdict(list)
        self._held = _wgmma_registers(function.body)
        self._origins = module.origins_of(function)
        self._order: dict[Block, int] = {}
        self.flow = Dataflow(function.body)
        self.speculation = Speculation(function.body, self.flow)

    @property
    def frame_bytes(self) -> int:
        """More than its frame can take."""
        own = sum(max(variable.size + variable.alignment, 16) for variable in self._names)
        return own + 32 * len(self._held) + 64 * len(self.function.body)

    # For rules

    def site_of(self, instruction: Instruction) -> int:
        return self.module.number(self._origins[instruction].site, instruction.opcode)

    def is_packed(self, instruction: Instruction) -> bool:
        return self._origins[instruction].is_packed

    def add_step(self, instruction: Instruction, is_barrier: bool = False) -> int:
        return self.module.add_step((), self._origins[instruction].site, is_barrier)

    def is_read(self, register: Variable | None) -> bool:
        return register is not None and bool(self.flow.readers[register])

    def read_register(self, register: Variable, op: Op) -> str:
        if register not in self._held:
            return self._name(register)
        member = "value" if op.name == "mov" else f"get({op.site})"
        return f"({_unsigned(register)})held[{self._held[register]}].{member}"

    def write_register(self, register: Variable, value: str, op: Op) -> str:
        if register not in self._held:
            self._writers[register].append(op.instruction)
            return f"{self._name(register)} = {value}"
        target = f"held[{self._held[register]}]"
        given = map(op.variable, op.parts(1)) if op.name == "mov" else ()
        sources = [self._held[v] for v in given if v in self._held]
        # A compiler's own move only says which register holds a value, even a constant.
        if op.name != "mov" or (op.instruction.is_inline and not sources):
            return f"{target}.set({op.site}, {value})"
        return f"{target} = moved({value}, {{{', '.join(f'held[{n}]' for n in sources)}}})"

    def wgmma_number(self, register: Variable | None) -> int:
        if register is None:
            raise Unsupported("a wgmma with a constant among its registers")
        return self._held[register]

    def pointer_to(self, variable: Variable) -> str:
        if variable.space == "shared":
            return f"pointerTo(Shared, {self.address_of(variable)})"
        if variable.space in ("global", "const"):
            self.outer_variables[variable] = None
            return self.module.name_of(variable)
        return self._name(variable)

    def generic_address_of(self, variable: Variable) -> str:
        if variable.space in ("local", "param"):
            self._exposed[variable] = None
        return f"(u64){self.pointer_to(variable)}"

    def address_of(self, variable: Variable) -> str:
        """In its own state space, which for a function's parameter is the local one."""
        if variable.space == "shared":
            self.outer_variables[variable] = None
            return self.module.name_of(variable)
        address = self.generic_address_of(variable)
        if variable.space in ("global", "const"):
            return address
        is_given = variable.space == "param" and self.function.is_kernel
        return f"{address} - windowOf({'Parameter' if is_given else 'Local'})"

    # Writing

    @property
    def signature(self) -> str:
        given = (*self.function.results, *self.function.parameters)
        parameters = ", ".join(f"char* {self._name(variable)}" for variable in given)
        name = self.module.names[self.function.name]
        return f"__attribute__((noinline)) static void {name}({parameters})"

    def definition(self) -> str:
        blocks = basic_blocks(self.function)
        parts = [*ordered(Block(-1, (), [blocks[0]]), {*blocks.values()})][1:]
        loops = {part.header: part for part in parts if isinstance(part, Loop)}
        self._order = {part: n for n, part in enumerate(parts) if isinstance(part, Block)}
        lines: list[str] = []
        spins: list[str] = []
        for part in parts:
            if isinstance(part, Block):
                lines += self._block(part, blocks, loops.get(part))
            else:
                lines += self._back_edge(part, spins)
        return "\n".join([f"{self.signature} {{", *self._declarations(), *spins, *lines, "}"])

    def _block(self, block: Block, blocks: dict[int, Block], loop: Loop | None) -> Iterator[str]:
        def jump(target: Block) -> str:
            is_back = self._order[target] <= self._order[block]
            return f"goto {'again' if is_back else 'enter'}{target.start};"

        yield f"enter{block.start}:;"
        if loop:
            yield f"spin{block.start}.iterations = 0; body{block.start}:;"
        if block.instructions:
            sites = [self._origins[instruction].site for instruction in block.instructions]
            yield f"step({self.module.add_step([*zip(block.instructions, sites, strict=True)])});"
        for instruction in block.instructions:
            try:
                yield self._instruction(instruction, [jump(blocks[n]) for n in _jumps(instruction)])
            except Unsupported as error:
                error.site = self._origins[instruction].site
                raise
            except (LookupError, ValueError) as error:
                # Rules unpack and look up what they know; ptxas accepts more types and operands.
                refusal = Unsupported(instruction.opcode)
                refusal.site = self._origins[instruction].site
                raise refusal from error
        yield jump(block.falls_to) if block.falls_to else "return;"

    def _instruction(self, instruction: Instruction, jumps: Sequence[str]) -> str:
        op = Op(instruction, self)
        self.speculation.pass_on(op)
        if op.name == "brx":
            cases = " ".join(f"case {n}: {jump}" for n, jump in enumerate(jumps))
            op.line(
                f"switch ({op.read(0, 'u32')}) {{ {cases} default: machine->trap({op.site}); }}"
            )
        elif op.name in ("bra", "ret") or (op.name == "exit" and self.function.is_kernel):
            op.lines += jumps or ["return;"]
        elif op.name in RULES:
            RULES[op.name](op)
            if op.modifiers:
                op.refuse()
        else:
            op.refuse()
        guard = f"if ({op.read(instruction.guard, 'pred')}) " if instruction.guard else ""
        guard = self.speculation.before_guard(instruction) + guard
        return f"{guard}{{ {' '.join(op.lines)} }}  // {instruction.ptx_line}"

    def _back_edge(self, loop: Loop, spins: list[str]) -> Iterator[str]:
        members = {i for block in loop.blocks for i in block.instructions}
        start, last = loop.header.start, max(members, key=lambda i: i.ptx_line)
        # A register with one writer in all is worked out anew in each iteration.
        carried = [
            self._name(register)
            for register, writers in self._writers.items()
            if not members.isdisjoint(writers)
            and (len(writers) > 1 or self._is_recurrent(writers[0], register))
        ]
        polls = [i for i in members if _POLL.match(i.opcode)]
        if not carried and not any(i.mnemonic == "st" for i in members):
            # Only what it loads can end it, even if the load is a plain one.
            polls = polls or [i for i in members if i.mnemonic == "ld"]
        poller = min(polls, key=lambda i: i.ptx_line) if polls else last
        spins.append(f"Spin spin{start}({self.site_of(poller)});")
        step = self.module.add_step(())
        yield f"again{start}: step({step});"
        if any(i.mnemonic == "activemask" for i in members):
            # No lane may start the next iteration before the others have ended this one.
            yield f"machine->converge({step});"
        if carried and any(_TEST.match(i.opcode) for i in members):
            yield f"spin{start}.retry({', '.join(carried)});"
        if polls:
            yield f"spin{start}.iteration({', '.join(carried)});"
        elif all(i.mnemonic == "bra" for i in members):
            yield f"++machine->running->polls; spin{start}.iteration();"
        else:
            yield "iteration(0);"
        yield f"goto body{start};"

    @staticmethod
    def _is_recurrent(writer: Instruction, register: Variable) -> bool:
        return writer.guard is not None or register.name in writer.operands[1:]

    def _declarations(self) -> Iterator[str]:
        function, site = self.function, self.module.number
        if not function.is_kernel:
            yield "Call call(0);"
        yield f"bool carry = false; WgmmaRegister held[{len(self._held)}];"
        yield from (f"Doubt {name} = 0;" for name in self.speculation.doubts.values())
        for variable, name in self._names.items():
            if variable.space == "reg":
                # As with memory, what was never written is no lucky zero.
                yield f"{_unsigned(variable)} {name} = -1;"
            elif variable not in (*function.results, *function.parameters):
                yield f"alignas({variable.alignment}) char {name}[{variable.size}];"
        for variable in self._exposed:
            name, label = self._names[variable], self.module.label_of(variable)
            yield f"Own own{name}({site(label)}, {name}, {variable.size});"

    def _name(self, variable: Variable) -> str:
        if variable not in self._names:
            self._names[variable] = f"v{len(self._names)}"
        return self._names[variable]


def _unsigned(register: Variable) -> str:
    return cpp_type(register.type).replace("s", "u")


def _jumps(instruction: Instruction) -> list[int]:
    return targets_of(instruction) if instruction.mnemonic in ("bra", "brx") else []


def _wgmma_registers(body: Sequence[Instruction]) -> dict[Variable, int]:
    """Numbers those that a wgmma uses, and those that they are moved to."""
    pending: list[Variable | None] = []
    copies: dict[Variable | None, list[Variable | None]] = defaultdict(list)
    for instruction in body:
        if instruction.opcode.startswith("wgmma.mma_async"):
            vectors = (text for text in instruction.operands if text[0] == "{")
            pending += map(instruction.scope.variable, _NAME.findall(" ".join(vectors)))
        elif instruction.mnemonic == "mov":
            targets, sources = map(_NAME.findall, instruction.operands)
            for source in map(instruction.scope.variable, sources):
                copies[source] += map(instruction.scope.variable, targets)
    numbers: dict[Variable, int] = {}
    for register in pending:
        if register is not None and register not in numbers:
            numbers[register] = len(numbers)
            pending += copies[register]
    return numbers
