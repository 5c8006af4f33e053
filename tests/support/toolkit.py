"""NVIDIA's tools, from the wheels of the `dev` extra."""

import subprocess

from benchmarks.disassembly import INCLUDES, TOOLKIT, machine_code, opcodes

__all__ = ["INCLUDES", "machine_code", "nvcc", "opcodes", "run"]


def run(*command, status=0, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def nvcc(*arguments):
    return run(TOOLKIT / "bin/nvcc", f"-L{TOOLKIT / 'lib'}", *arguments)
