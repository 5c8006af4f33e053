"""Figures from machine code, and the paths of NVIDIA's toolkit."""

from collections.abc import Iterable

from xdsl_nv.runtime.compile.toolkit import find_program, include_folders
from xdsl_nv.runtime.profile.resources import kernel_resources
from xdsl_nv.runtime.profile.sass import Instruction, disassemble

TOOLKIT = find_program("nvcc").parents[1]
INCLUDES = [f"-I{folder}" for folder in include_folders()]


def machine_code(cubin: bytes) -> dict[str, list[str]]:
    """Each kernel's instructions, without the padding after its end."""
    return {name: [each.text for each in code] for name, code in disassemble(cubin).items()}


def opcodes(instructions: Iterable[str]) -> list[str]:
    return [Instruction.parse(text).opcode for text in instructions]


def resources(cubin: bytes) -> tuple[int, int]:
    """Registers, and bytes of local memory, of the first kernel."""
    used = next(iter(kernel_resources(cubin).values()))
    return used.registers, used.stack_bytes
