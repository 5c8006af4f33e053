"""NVIDIA's tools, from the wheels of the `dev` extra or else from an installed toolkit."""

import subprocess

from benchmarks.disassembly import machine_code, opcodes
from xdsl_nv.runtime.compile.toolkit import find_program, include_folders

__all__ = ["INCLUDES", "machine_code", "nvcc", "opcodes", "run"]

# PyTorch brings a wheel with the runtime's headers, but not the compiler's, which they include.
INCLUDES = [f"-I{folder}" for folder in include_folders("crt/host_config.h")]


def run(*command, status=0, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def nvcc(*arguments):
    program = find_program("nvcc")
    return run(program, f"-L{program.parents[1] / 'lib'}", *arguments)
