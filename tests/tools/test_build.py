import re
import subprocess

import pytest

from support import ROOT, cuda
from xdsl_nv.tools.cli import main

QUANTIZE = ROOT / "examples/quantize.mlir"
BAD = "nv.kernel @k(%x: f32) {\n  %y = nv.mod %x, %x : f32\n}\n"


@pytest.fixture
def build(tmp_path, monkeypatch, capsys):
    """Builds this text as k.mlir, and returns the status with what was printed."""
    monkeypatch.chdir(tmp_path)

    def run(text, *arguments, name="k.mlir"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return main(["build", name, *arguments]), *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("name", "mark"), [("k.cu", b"__global__"), ("k.ptx", b".entry quantize"), ("k.cubin", b"ELF")]
)
def test_the_output_name_picks_the_format(build, tmp_path, name, mark):
    assert build(QUANTIZE.read_text(), "-o", name) == (0, "", "")
    assert mark in (tmp_path / name).read_bytes()


def test_verbose_reports_registers(build):
    assert " registers, 0 bytes of local memory" in build(QUANTIZE.read_text(), "-v")[2]


def test_the_installed_command_reads_standard_input():
    text = QUANTIZE.read_text()
    assert subprocess.check_output(["xdsl-nv", "build", "-"], input=text, text=True) == cuda(text)


PRINTS = '// größe\nnv.kernel @k() {\n  nv.print "größe\\t→"\n}\n'


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("\ufeff" + PRINTS, "k.mlir"),
        (PRINTS.replace("\n", "\r\n"), "K.MLIR"),
        (PRINTS.replace("\n", "\r"), "k.txt"),
        (PRINTS.rstrip() + " // no line end", "größe 1"),
    ],
)
def test_reads_what_editors_save(build, text, name):
    assert build(text, name=name) == (0, cuda(PRINTS), "")


def test_an_error_looks_like_a_compilers(build):
    status, _, error = build(BAD.replace("\n", "\r\n"))
    message, line, caret = error.splitlines()
    assert status == 1
    assert message.startswith("k.mlir:2:3: error: nv.mod: does not take f32. It takes i8,")
    assert (line, caret) == ("  %y = nv.mod %x, %x : f32", "  ^")


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ('nv.print "' + "a" * 100_000, "k.mlir:1:10: error: this string does not end"),
        ('nv.print "' + "a" * 100 + '\\q"', "k.mlir:1:111: error: unknown escape"),
        ("nv.kernel @k(%c: i1) {\n" + "nv.if %c {\n" * 5000, "k.mlir:66:10: error: regions are"),
        ("nv.kernel @k(%c: " + "!nv.ptr<" * 5000, "k.mlir:1:"),
        ("nv.kernel @k() {\n  nv.print %x : f32\n}", "k.mlir:2:12: error: %x is not defined"),
        (
            "nv.kernel @k() {\n  nv.barier\n}",
            "k.mlir:2:3: error: there is no op named nv.barier; did",
        ),
        ("\nnv.kernel @double() {}", "k.mlir:2:1: error: nv.kernel: a kernel cannot be named"),
        ("nv.kernel @k() {\n  func.call @f() : () -> ()\n}", "k.mlir:2:3: error: func.call"),
        ("nv.kernel @k() {}\nnv.kernel @k() {}", "k.mlir:2:1: error: nv.kernel: Redefinition"),
        ("// nothing\n", "k.mlir: error: builtin.module: there is no device code"),
        (PRINTS.encode("latin-1", "ignore"), "k.mlir:1:6: error: this is not UTF-8"),
        (PRINTS.encode("utf-16"), "k.mlir:1:1: error: this is not UTF-8"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "bytes",
)
def test_bad_input_is_located(build, text, start):
    status, output, error = build(text)
    assert (status, output) == (1, "")
    assert error.startswith(start)
    assert len(error) < 1000


def test_nesting_up_to_the_limit_compiles(build):
    text = "nv.kernel @k(%c: i1) {" + "nv.if %c {" * 63 + "nv.barrier" + "}" * 64
    assert build(text, "-o", "k.cubin") == (0, "", "")


def test_a_failure_leaves_the_old_output(build, tmp_path):
    (tmp_path / "k.cu").write_text("old")
    assert build(BAD, "-o", "k.cu")[0] == 1
    assert (tmp_path / "k.cu").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["k.cu", "k.mlir"]


def test_the_input_is_never_overwritten(build, tmp_path):
    (tmp_path / "link.cu").symlink_to("k.mlir")
    assert "is the input" in build(PRINTS, "-o", "link.cu")[2]
    assert (tmp_path / "k.mlir").read_text() == PRINTS


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "k.o"], "end its name in .cu, .ptx or .cubin, or give --emit"),
        (["-o", "missing/k.cu"], "missing/k.cu: error: No such file or directory"),
        (["--no-fmad"], "source cannot carry --no-fmad"),
        (["--arch", "sm_1"], "unknown architecture 'sm_1'"),
        (["--namespace", "a {}"], "the namespace cannot be 'a {}'"),
    ],
)
def test_bad_arguments_are_explained(build, arguments, message):
    status, _, error = build(PRINTS, *arguments)
    assert status == 1
    assert message in error


def doubling(name):
    type = "tensor<8xf32>"
    return f"""func.func @{name}(%x: {type}) -> {type} {{
  %y = linalg.add ins(%x, %x : {type}, {type}) outs(%x : {type}) -> {type}
  return %y : {type}
}}
"""


def launchers_in(header):
    return re.findall(r"^cudaError_t (\w+)", header.read_text(), re.MULTILINE)


def test_a_function_with_any_name_gets_a_launcher_and_its_kernels_none(build, tmp_path):
    text = "".join(map(doubling, ['"a.b"', "a_b", '"größe"', "k"])) + "nv.kernel @launch_k() {}"
    assert build(text, "-o", "k.cu", "--header", "k.h") == (0, "", "")
    expected = ["launch_launch_k", "launch_a_b_1", "launch_a_b", "launch_gr_e", "launch_k_1"]
    assert launchers_in(tmp_path / "k.h") == expected


def test_a_stored_program_gets_the_launchers_of_its_original(build, tmp_path):
    assert build(doubling("main"), "-o", "k.cu", "--header", "k.h")[0] == 0
    passes = "nv-make-host-programs,lower-nv-to-cuda"
    command = ["xdsl-opt", "-f", "nv-mlir", "-p", passes, "k.mlir"]
    stored = subprocess.check_output(command, text=True)
    assert build(stored, "-o", "stored.cu", "--header", "stored.h") == (0, "", "")
    assert (tmp_path / "stored.h").read_text() == (tmp_path / "k.h").read_text()
    assert (tmp_path / "stored.cu").read_text() == (tmp_path / "k.cu").read_text()


@pytest.mark.parametrize(
    ("name", "other", "status", "kind"),
    [
        ("helper", doubling("f"), 0, "warning: @helper is left out"),
        ("main", doubling("f"), 1, "error"),
        ("main", "nv.kernel @f() {}", 0, "warning: @main is left out"),
    ],
    ids=["helper", "main", "main beside a kernel"],
)
def test_a_function_that_cannot_be_converted_is_reported(
    build, tmp_path, name, other, status, kind
):
    failing = doubling(name).replace("  return", "  func.call @elsewhere() : () -> ()\n  return")
    text = f"{failing}func.func private @elsewhere()\n{other}"
    found, _, error = build(text, "-o", "k.cu", "--header", "k.h")
    assert found == status
    assert error.startswith(f"k.mlir:3:3: {kind}: ")
    assert (
        not (tmp_path / "k.h").exists()
        if status
        else launchers_in(tmp_path / "k.h") == ["launch_f"]
    )
