"""NVIDIA's tools, from the wheels of the `dev` extra."""

import re
import subprocess
import sysconfig
import tempfile
from pathlib import Path

TOOLKIT = Path(sysconfig.get_path("purelib")) / "nvidia/cu13"
INCLUDES = [f"-I{TOOLKIT / 'include'}", f"-I{TOOLKIT / 'include/cccl'}"]


def run(*command, status=0, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def nvcc(*arguments):
    return run(TOOLKIT / "bin/nvcc", f"-L{TOOLKIT / 'lib'}", *arguments)


def machine_code(cubin):
    """Each kernel's instructions, without the padding after its end."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        listing = run(TOOLKIT / "bin/nvdisasm", "-c", file.name).stdout
    parts = re.split(r"^\.text\.(\w+):", listing, flags=re.MULTILINE)[1:]
    return {
        name: [i for i in re.findall(r"/\*[0-9a-f]{4,}\*/\s+(.*?) ?;", body) if i != "NOP"][:-1]
        for name, body in zip(parts[::2], parts[1::2], strict=True)
    }


def opcodes(instructions):
    return [re.sub(r"^@\S+ ", "", instruction).split()[0] for instruction in instructions]
