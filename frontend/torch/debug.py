"""Writes out what became of a graph, for the option `debug`."""

import sys
from itertools import count
from pathlib import Path

from ...dialect.errors import counted
from ...runtime.compile.compiler import lower, options_for
from ...runtime.compile.inputs import parsed
from .partition import Partition
from .programs import Program

_ARCH = "sm_90a"


def write_out(partition: Partition, kind: str, parent: Path) -> None:
    """The IR is written before the CUDA, so that it is there to look at if lowering fails."""
    try:
        folder = _new_folder(parent, kind)
    except OSError as error:
        raise OSError(
            f"xdsl_nv: the option debug needs a folder to write to, and {parent} is none: "
            f"{error.strerror}"
        ) from error
    programs = {program.name: program for program in partition.programs}
    texts = {
        "graph.py": partition.module.code.lstrip(),
        "fallbacks.txt": "".join(f"{fallback}\n" for fallback in partition.fallbacks),
        **{program.source.name: str(program.source.data) for program in programs.values()},
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
    for name, program in programs.items():
        (folder / f"{name}.cu").write_text(_cuda(program), encoding="utf-8")
    ops = ", ".join(dict.fromkeys(fallback.op for fallback in partition.fallbacks))
    found = counted(len(programs), "program")
    print(f"xdsl_nv: wrote {folder}: {found}; in PyTorch: {ops or 'nothing'}", file=sys.stderr)


def _new_folder(parent: Path, kind: str) -> Path:
    """Never one that an earlier run or another process has written."""
    parent.mkdir(parents=True, exist_ok=True)
    numbers = count(len([*parent.iterdir()]))
    while True:
        try:
            (folder := parent / f"{next(numbers)}_{kind}").mkdir()
        except FileExistsError:
            continue
        return folder


def _cuda(program: Program) -> str:
    settings, module = program.settings, parsed(program.source)
    arch, bits = settings["arch"] or _ARCH, settings["index_bits"]
    options = options_for(module, arch, bits, settings["fast_math"])
    module.convert(options.index_bits, prefers_kernels=False, tf32=settings["tf32"])
    return lower(module, options).text.data
