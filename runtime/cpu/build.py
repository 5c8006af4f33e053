"""Builds and loads shared libraries with the system's C++ compiler."""

import _ctypes
import ctypes
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path

from ..compile.cache import Cache
from ..errors import MissingDependency

_FOLDER = Path(__file__).parent
_FLAGS = (
    *("-std=c++17", "-O2", "-w", "-Wno-psabi", "-shared", "-fPIC", "-fvisibility=hidden"),
    # Results must not depend on fusing, and checks must survive a kernel's undefined behaviour.
    *("-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing", "-fwrapv"),
    "-fno-delete-null-pointer-checks",
    # The fortified longjmp refuses to change stacks.
    "-U_FORTIFY_SOURCE",
)


class BuildError(Exception):
    """Its text is the compiler's log."""


@cache
def _compiler(chosen: str, path: str | None) -> tuple[list[str], str]:
    """The command, and a text that changes when the code that it makes may."""
    commands = [shlex.split(chosen)] if chosen.strip() else [["c++"], ["g++"], ["clang++"]]
    for program, *flags in commands:
        if found := shutil.which(program, path=path):
            version = subprocess.run([found, "--version"], capture_output=True, check=False).stdout
            machine = platform.machine(), platform.libc_ver()
            return [found, *flags], repr((flags, version, machine))
    missing = f"CXX is '{chosen}', which was not found" if chosen.strip() else "none was found"
    raise MissingDependency(
        f"running on the CPU needs a C++ compiler, but {missing}; install g++, or set CXX"
    )


def compiler_version() -> str:
    return _compiler(os.environ.get("CXX", ""), os.environ.get("PATH"))[1]


@cache
def _headers_digest() -> str:
    return sha256(b"".join(p.read_bytes() for p in sorted(_FOLDER.rglob("*.cuh")))).hexdigest()


def build_library(header: str, text: str, store: Cache, flags: Sequence[str] = ()) -> ctypes.CDLL:
    """One of our headers followed by `text`, loaded with globals of its own."""
    command, version = _compiler(os.environ.get("CXX", ""), os.environ.get("PATH"))
    flags = (*_FLAGS, *flags)
    with tempfile.TemporaryDirectory(prefix="xdsl-nv-") as folder:
        path = Path(folder, "kernels.so")

        def build() -> bytes:
            files = ["-include", str(_FOLDER / header), "-x", "c++", "-", "-o", str(path)]
            result = subprocess.run(
                [*command, *flags, *files], input=text.encode(), capture_output=True, check=False
            )
            if result.returncode:
                raise BuildError(result.stderr.decode(errors="replace").strip()[:4000])
            return path.read_bytes()

        # Loading a copy means that nothing done to the cache can harm a running process.
        path.write_bytes(store.get((header, version, *flags, _headers_digest(), text), build))
        try:
            library = ctypes.CDLL(str(path))
        except OSError as error:
            raise BuildError(str(error)) from None
    weakref.finalize(library, _ctypes.dlclose, library._handle).atexit = False
    return library
