"""Finds NVIDIA's programs and headers: in their wheels, or else in an installed CUDA toolkit."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from ..errors import MissingDependency

_SYSTEM_TOOLKIT = Path("/usr/local/cuda")
# The wheel nvidia-cuda-NAME has the program NAME, unless another is given here.
_PROGRAM_WHEELS = {"ptxas": "nvcc", "nvlink": "nvcc", "fatbinary": "nvcc"}


def _roots() -> Iterator[Path]:
    """Each folder that may have a bin/ and an include/, the preferred first."""
    for entry in sys.path:
        # CUDA 13's wheels share one folder, and each of CUDA 12's has its own.
        wheels = Path(entry).absolute() / "nvidia"
        yield wheels / "cu13"
        yield from sorted(wheels.glob("cuda_*"))
    yield from _installed_toolkits()


def _installed_toolkits() -> list[Path]:
    home = os.environ.get("CUDA_HOME")
    return [Path(home), _SYSTEM_TOOLKIT] if home else [_SYSTEM_TOOLKIT]


def _missing(what: str, wheel: str) -> MissingDependency:
    searched = " or ".join(map(str, _installed_toolkits()))
    return MissingDependency(
        f"NVIDIA's {what} is in no installed wheel, nor under {searched}; install "
        f"nvidia-cuda-{wheel} with pip, or set CUDA_HOME to a CUDA toolkit that has it"
    )


def find_program(name: str) -> Path:
    """A program such as "nvdisasm" or "nvcc"."""
    for root in _roots():
        path = root / "bin" / name
        if path.is_file() and os.access(path, os.X_OK):
            return path
    raise _missing(name, _PROGRAM_WHEELS.get(name, name))


def include_folders(header: str = "cuda_runtime.h") -> list[Path]:
    """The folders to search for `header`, and for the headers that it includes."""
    for root in _roots():
        if (root / "include" / header).is_file():
            # The headers of one CUDA 12 release are spread over its wheels.
            is_split = root.parent.name == "nvidia" and root.name.startswith("cuda_")
            siblings = sorted(root.parent.glob("cuda_*/include")) if is_split else []
            folders = dict.fromkeys([root / "include", root / "include/cccl", *siblings])
            return [folder for folder in folders if folder.is_dir()]
    raise _missing(header, "runtime")
