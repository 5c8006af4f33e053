"""Figures from machine code, and the paths of NVIDIA's toolkit."""

import re
from collections.abc import Iterable

from xdsl_nv.runtime.compile.toolkit import find_program, include_folders
from xdsl_nv.runtime.profile.control_flow import regions
from xdsl_nv.runtime.profile.resources import kernel_resources
from xdsl_nv.runtime.profile.sass import Instruction, disassemble

TOOLKIT = find_program("nvcc").parents[1]
INCLUDES = [f"-I{folder}" for folder in include_folders()]


def machine_code(cubin: bytes) -> dict[str, list[str]]:
    """Each kernel's instructions, without the padding after its end."""
    return {name: [each.text for each in code] for name, code in disassemble(cubin).items()}


def innermost_loops(cubin: bytes) -> list[list[str]]:
    """The instructions of each loop that has no other within it, in the order of the code."""
    (code,) = disassemble(cubin).values()
    loops = [set(region.instructions) for region in regions(code) if region.is_loop]
    innermost = [
        [each for each in code if each in loop]
        for loop in loops
        if not any(other < loop for other in loops)
    ]
    innermost.sort(key=lambda loop: code.index(loop[0]))
    return [[each.text for each in loop] for loop in innermost]


def opcodes(instructions: Iterable[str]) -> list[str]:
    return [Instruction.parse(text).opcode for text in instructions]


def instructions_per_element(cubin: bytes, inputs: list[int]) -> float:
    """Over all passes, in the longest loop of each that loads 128 bits at a time."""
    loops = [opcodes(loop) for loop in innermost_loops(cubin)]
    loads = [sum(bool(re.match(r"LDG.*\.128", opcode)) for opcode in loop) for loop in loops]
    main = [(len(loop), count) for loop, count in zip(loops, loads, strict=True) if count]
    assert len(main) == len(inputs), main
    return sum(n / (8 * count / buffers) for (n, count), buffers in zip(main, inputs, strict=True))


def resources(cubin: bytes) -> tuple[int, int]:
    """Registers, and bytes of local memory, of the first kernel."""
    used = next(iter(kernel_resources(cubin).values()))
    return used.registers, used.stack_bytes
