"""A module of PTX as C++ that calls the simulator."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ....dialect.types.layout import round_up
from ..faults import Label, Site
from . import (
    rules_convert,
    rules_copies,
    rules_float,
    rules_integer,
    rules_matrices,
    rules_memory,
    rules_threads,
)
from .function import FunctionWriter
from .merged_accesses import merged_accesses
from .source_map import SourceMap
from .syntax import Function, Instruction, Variable, integer, parse

_RULES = rules_convert, rules_copies, rules_float, rules_integer, rules_matrices, rules_memory
# As on sm_90, the first KiB is not the kernel's.
_FIRST_SHARED = 1024
# What the 256 KiB that a wgmma descriptor can reach have beyond a block's limit, less padding.
_ROOM_FOR_GAPS = 24 << 10


class Origin(NamedTuple):
    site: Site
    is_packed: bool = False


class Step(NamedTuple):
    """A basic block with its instructions, a back edge, or an access or a barrier with its site."""

    instructions: Sequence[tuple[Instruction, Site]]
    site: Site | None
    is_barrier: bool


@dataclass(frozen=True)
class Translation:
    text: str
    """It follows `prelude.cuh`, and exports `__run_<kernel>` for each kernel."""
    sites: list[Site]
    steps: list[Step]
    frame_bytes: list[int]
    parameters: dict[str, list[range]]
    """For each kernel, the bytes of each of its parameters."""
    bodies: dict[str, list[Instruction]]
    """For each kernel, its instructions and those of all that it calls."""


def translate(ptx: str, source: SourceMap, registers: Mapping[str, int]) -> Translation:
    """Raises Unsupported."""
    return ModuleWriter(ptx, source).translation(registers)


class ModuleWriter:
    def __init__(self, ptx: str, source: SourceMap) -> None:
        self._module, self._source = parse(ptx), source
        functions = self._module.functions
        self.names = {name: f"function{n}" for n, name in enumerate(functions)}
        self.shares_barrier_zero = any(map(_shares_barrier_zero, functions.values()))
        """Whether some of a block's threads use the barrier of __syncthreads without the others."""
        self._sites: dict[tuple[Site, str], int] = {}
        self._steps: list[Step] = []
        self._variables: dict[Variable, str] = {}

    def number(self, site: Site, opcode: str = "") -> int:
        """The simulator tells accesses apart by their sites, so each opcode of an op gets one."""
        return self._sites.setdefault((site, opcode), len(self._sites))

    def add_step(
        self,
        instructions: Sequence[tuple[Instruction, Site]],
        site: Site | None = None,
        is_barrier: bool = False,
    ) -> int:
        self._steps.append(Step(instructions, site, is_barrier))
        return len(self._steps) - 1

    def name_of(self, variable: Variable) -> str:
        return self._variables.setdefault(variable, f"outer{len(self._variables)}")

    def label_of(self, variable: Variable) -> Label:
        return self._source.label(variable)

    def origins_of(self, function: Function) -> dict[Instruction, Origin]:
        """The innermost line in the function's own file. Code without one joins that before it."""
        origins: dict[Instruction, Origin] = {}
        site: Site = self._source.unknown
        for instruction in function.body:
            lines = instruction.origins
            own = next((at for at in lines if at.file == lines[-1].file and at.line), None)
            if own:
                site = self._source.site(self._module.files.get(own.file, ""), own.line)
            origins[instruction] = Origin(site, own is not None and self._source.is_packed(site))
        for access, op in merged_accesses({each: at.site for each, at in origins.items()}):
            origins[access] = origins[access]._replace(site=op)
        return origins

    def translation(self, registers: Mapping[str, int]) -> Translation:
        writers = {name: FunctionWriter(f, self) for name, f in self._module.functions.items()}
        lines = [f"{writer.signature};" for writer in writers.values()]
        lines += [writer.definition() for writer in writers.values()]
        kernels = {name: w.function for name, w in writers.items() if w.function.is_kernel}
        for name, kernel in kernels.items():
            at_launch = registers.get(name, kernel.directives.get("maxnreg", [0])[0])
            lines += self._entry(kernel, _outer_variables(name, writers), at_launch)
        return Translation(
            "\n".join([*map(self._declaration, self._variables), *lines, ""]),
            [site for site, _ in self._sites],
            self._steps,
            [writer.frame_bytes for writer in writers.values()],
            {name: _parameter_bytes(kernel) for name, kernel in kernels.items()},
            {
                name: [i for w in _reached(name, writers) for i in w.function.body]
                for name in kernels
            },
        )

    def _declaration(self, variable: Variable) -> str:
        name = self._variables[variable]
        if variable.space == "shared":
            return f"static u32 {name};"
        data = "".join(f"\\{byte:o}" for byte in variable.data)
        return f'alignas({variable.alignment}) static char {name}[{variable.size + 1}] = "{data}";'

    def _entry(
        self, kernel: Function, variables: Sequence[Variable], registers: int
    ) -> Iterator[str]:
        exported = f'extern "C" __attribute__((visibility("default"))) void __run_{kernel.name}'
        yield f"{exported}(Machine* given, char* parameters) {{"
        yield f"machine = given; registersAtLaunch = {round_up(registers, 8)};"
        buffers: list[str] = []
        for variable, address in _place_shared(variables):
            yield f"{self.name_of(variable)} = {address};"
            for site, offset, size in self._source.shared_parts(kernel.name, variable):
                extent = f"{offset}, true" if size is None else f"{size}, false"
                buffers.append(f"{{{self.number(site)}, {address + offset}, {extent}}}")
        if buffers:
            yield f"static const SharedBuffer buffers[] = {{{', '.join(buffers)}}};"
            yield f"machine->placeShared(buffers, {len(buffers)});"
        for variable in variables:
            if variable.space != "shared":
                name, site = self.name_of(variable), self.number(self.label_of(variable))
                yield f"Own own{name}({site}, {name}, {variable.size});"
        pointers = (f"parameters + {part.start}" for part in _parameter_bytes(kernel))
        yield f"{self.names[kernel.name]}({', '.join(pointers)});"
        yield "}"


def _shares_barrier_zero(function: Function) -> bool:
    for instruction in function.body:
        opcode, operands = instruction.opcode, instruction.operands
        if instruction.mnemonic in ("bar", "barrier") and operands and ".warp" not in opcode:
            number = integer(operands[".red" in opcode])
            if not number and not rules_threads.is_whole_block_barrier(opcode, operands):
                return True
    return False


def _reached(kernel: str, writers: dict[str, FunctionWriter]) -> list[FunctionWriter]:
    reached = [kernel]
    for name in reached:
        reached += sorted(writers[name].callees.difference(reached))
    return [writers[name] for name in reached]


def _outer_variables(kernel: str, writers: dict[str, FunctionWriter]) -> list[Variable]:
    return [*{v: None for writer in _reached(kernel, writers) for v in writer.outer_variables}]


def _place_shared(variables: Sequence[Variable]) -> Iterator[tuple[Variable, int]]:
    """Gaps keep an access that runs off one buffer from landing in the next."""
    shared = [variable for variable in variables if variable.space == "shared"]
    static = [variable for variable in shared if variable.size]
    address, gap = _FIRST_SHARED, _ROOM_FOR_GAPS // (len(static) + 1)
    for variable in static:
        address = round_up(address, max(variable.alignment, 16))
        yield variable, address
        address += variable.size + gap
    yield from ((variable, round_up(address, 1024)) for variable in shared if not variable.size)


def _parameter_bytes(kernel: Function) -> list[range]:
    parts: list[range] = []
    for parameter in kernel.parameters:
        start = round_up(parts[-1].stop if parts else 0, parameter.alignment)
        parts.append(range(start, start + parameter.size))
    return parts
