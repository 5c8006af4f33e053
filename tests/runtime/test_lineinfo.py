"""With lineinfo, the cubin's line table names the program's own lines."""

import re

import pytest

from benchmarks.disassembly import TOOLKIT
from support import ROOT, cuda, lowered
from support.toolkit import run
from xdsl_nv.runtime import CompileError, compile_cubin
from xdsl_nv.tools.cli import main

TRANSPOSE = ROOT / "examples/transpose.mlir"


def line_of(words):
    (number,) = (n for n, line in enumerate(TRANSPOSE.read_text().splitlines(), 1) if words in line)
    return number


def test_the_disassembler_shows_the_line_of_each_access(tmp_path):
    assert main(["build", str(TRANSPOSE), "--lineinfo", "-o", str(tmp_path / "k.cubin")]) == 0
    listing = run(TOOLKIT / "bin/nvdisasm", "-g", "-c", tmp_path / "k.cubin").stdout
    lines = {}
    for part in listing.split(f'//## File "{TRANSPOSE}", line ')[1:]:
        for opcode in re.findall(r"\b(LDG|LDS|STG)\b", part.partition("//##")[0]):
            lines[opcode] = int(re.match(r"\d+", part)[0])
    wanted = {"LDG": "nv.load %x", "LDS": "nv.load %tile", "STG": "%y["}
    assert lines == {opcode: line_of(words) for opcode, words in wanted.items()}


def test_stock_xdsl_opt_writes_the_same_lines():
    result = run("xdsl-opt", "-p=lower-nv-to-cuda{lineinfo=true}", "-t=cuda", TRANSPOSE)
    assert f'#line {line_of("nv.barrier")} "{TRANSPOSE}"\n  __syncthreads();' in result.stdout
    assert result.stdout == cuda(TRANSPOSE, lineinfo=True)


def test_a_files_name_stays_text(tmp_path):
    path = tmp_path / 'threadIdx "\\ ??= é\n.mlir'
    path.write_text("nv.kernel @k() {\n nv.fence device\n}")
    cubin = compile_cubin(path, lineinfo=True)
    assert ".loc" in cubin.ptx
    assert cubin.abi["k"].ignores_block


def test_stored_source_keeps_its_lines_and_cannot_gain_any():
    assert str(TRANSPOSE) in compile_cubin(str(lowered(TRANSPOSE, lineinfo=True))).ptx
    with pytest.raises(CompileError, match="already lowered, so lineinfo cannot apply"):
        compile_cubin(str(lowered(TRANSPOSE)), lineinfo=True)
