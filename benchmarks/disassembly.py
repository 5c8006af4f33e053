"""Reading machine code, with NVIDIA's tools from their wheels."""

import re
import subprocess
import tempfile
from collections.abc import Iterable

from xdsl_nv.runtime.toolkit import find_program, include_folders

TOOLKIT = find_program("nvcc").parents[1]
INCLUDES = [f"-I{folder}" for folder in include_folders()]


_INSTRUCTION = re.compile(r"/\*[0-9a-f]{4,}\*/\s+(.*?) ?;")


def _listings(cubin: bytes) -> dict[str, str]:
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        listing = subprocess.check_output([find_program("nvdisasm"), "-c", file.name], text=True)
    parts = re.split(r"^\.text\.(\w+):", listing, flags=re.MULTILINE)[1:]
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _instructions(listing: str) -> list[str]:
    return [instruction for instruction in _INSTRUCTION.findall(listing) if instruction != "NOP"]


def machine_code(cubin: bytes) -> dict[str, list[str]]:
    """Each kernel's instructions, without the padding after its end."""
    return {name: _instructions(listing)[:-1] for name, listing in _listings(cubin).items()}


def innermost_loops(cubin: bytes) -> list[list[str]]:
    """The instructions from each backward branch's target to the branch, if no other is between."""
    (listing,) = _listings(cubin).values()
    loops, end = [], 0
    for branch in re.finditer(r"BRA[^;]*\((\.L\w+)\)[^;]*;", listing):
        start = listing.find(f"\n{branch[1]}:", 0, branch.start())
        if start >= end:
            loops.append(_instructions(listing[start : branch.end()]))
        end = branch.end() if start >= 0 else end
    return loops


def opcodes(instructions: Iterable[str]) -> list[str]:
    return [re.sub(r"^@\S+ ", "", instruction).split()[0] for instruction in instructions]


def instructions_per_element(cubin: bytes, inputs: list[int]) -> float:
    """Over all passes, in the longest loop of each that loads 128 bits at a time."""
    loops = [opcodes(loop) for loop in innermost_loops(cubin)]
    loads = [sum(bool(re.match(r"LDG.*\.128", opcode)) for opcode in loop) for loop in loops]
    main = [(len(loop), count) for loop, count in zip(loops, loads, strict=True) if count]
    assert len(main) == len(inputs), main
    return sum(n / (8 * count / buffers) for (n, count), buffers in zip(main, inputs, strict=True))


def resources(cubin: bytes) -> tuple[int, int]:
    """Registers, and bytes of local memory."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        text = subprocess.check_output(
            [find_program("cuobjdump"), "-res-usage", file.name], text=True
        )
    registers, stack = re.findall(r"REG:(\d+) STACK:(\d+)", text)[0]
    return int(registers), int(stack)
