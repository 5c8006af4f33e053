"""Reading machine code, with NVIDIA's tools from their wheels."""

import re
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterable
from pathlib import Path

TOOLKIT = Path(sysconfig.get_path("purelib")) / "nvidia/cu13"
INCLUDES = [f"-I{TOOLKIT / 'include'}", f"-I{TOOLKIT / 'include/cccl'}"]


def machine_code(cubin: bytes) -> dict[str, list[str]]:
    """Each kernel's instructions, without the padding after its end."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        listing = subprocess.check_output([TOOLKIT / "bin/nvdisasm", "-c", file.name], text=True)
    parts = re.split(r"^\.text\.(\w+):", listing, flags=re.MULTILINE)[1:]
    return {
        name: [i for i in re.findall(r"/\*[0-9a-f]{4,}\*/\s+(.*?) ?;", body) if i != "NOP"][:-1]
        for name, body in zip(parts[::2], parts[1::2], strict=True)
    }


def opcodes(instructions: Iterable[str]) -> list[str]:
    return [re.sub(r"^@\S+ ", "", instruction).split()[0] for instruction in instructions]
