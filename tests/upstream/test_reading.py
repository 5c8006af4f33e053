"""Reading upstream's text, and what is said of what cannot be converted."""

import re
import sys

import numpy as np
import pytest

from support import cuda
from support.mlir import generic
from support.toolkit import run
from xdsl_nv.lowering import emitter
from xdsl_nv.runtime import ArgumentError, CompileError, load
from xdsl_nv.runtime.compile.source import read

COPY = "linalg.copy ins(%x : memref<4xf32>) outs(%y : memref<4xf32>)"


def function(body, arguments="%x: memref<4xf32>, %y: memref<4xf32>", name="f"):
    return f"func.func @{name}({arguments}) {{\n{body}\nfunc.return\n}}\n"


def kernel(body):
    return f"nv.kernel @k(%x: memref<4xf32>, %f: f32, %n: i32, %i: index) {{\n{body}\n}}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (kernel('%r = "vector.type_cast"(%f) : (f32) -> f32'), "vector.type_cast: has no conv"),
        (kernel("%r = arith.rem %f, %f : f32"), "no op named arith.rem.*did you mean arith.remf"),
        (kernel("%t = gpu.thread_id w"), "gpu.thread_id: expected x, y or z.*-print-op-generic"),
        (kernel("%r = arith.truncf %f : f32 to f64"), "arith.truncf: cannot take f32 to f64"),
        (kernel("%r = arith.trunci %n : i32 to i7"), "arith.trunci: cannot be converted for i7"),
        (kernel('%r = "arith.addi"(%n, %i) : (i32, index) -> i32'), "one type, not i32 and index"),
        (kernel('%r = "arith.addf"(%f) : (f32) -> f32'), "arith.addf: needs 2 operands"),
        (kernel('%r = "arith.cmpi"(%n, %n) : (i32, i32) -> i1'), "needs its property predicate"),
        (kernel("%r = arith.addi %r, %n : i32"), "%r is used before it is defined"),
        (kernel("%r = memref.load %x[%i, %i] : memref<4xf32>"), "needs 1 indices, not 2"),
        (kernel("%r = memref.get_global @g : memref<4xf32>"), "@g must be a constant"),
        (kernel("%r = arith.constant dense<1.0> : vector<99x9xf32>"), "vector<99x9xf32>"),
        (
            function(
                COPY.replace("y : memref<4", "y : memref<5"), "%x: memref<4xf32>, %y: memref<5xf32>"
            ),
            "give 4 and 5",
        ),
    ],
)
def test_a_fault_is_named_and_located(text, message):
    with pytest.raises(CompileError, match=f"^<string>:2:[0-9]+: error: .*{message}"):
        load(text, "cpu")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\ntransform.named_sequence @f() { (", "2:1: .*brackets of this transform script"),
        (kernel("%r = tosa.abs %f : (f32) -> f32"), "2:1: .*tosa.abs.*lower it with mlir-opt"),
        (kernel("%r = torch.aten.relu %f : f32"), "2:1: .*torch.aten.relu.*lower it with mlir-opt"),
        (kernel('%r = "vector.vscale"() : () -> index'), "2:1: .*vector.vscale: .*docs/upstream"),
        (kernel("%r = tensor.gather %f[%f]"), "2:1: .*tensor.gather.*lower it with mlir-opt"),
        (function("\n", "\n%x: !torch.vtensor<[2],f32>"), "2:.*torch.vtensor.*lower it with"),
        (kernel("%r = nvvm.read.ptx.sreg.tid.x : i32"), "2:.*nvvm.read.*lower it with mlir-opt"),
        (kernel("%r = arith.negf %f : f32 to f32"), "2:26: .*arith.negf: has more text"),
        (kernel("%r = arith.negf %n : f32"), "2:17: .*arith.negf: .*type f32, but .* i32"),
        (kernel("%r = memref.load %f[] : f32\n"), "2:1: .*memref.load: needs a type that has"),
    ],
)
def test_text_that_cannot_be_taken_names_the_op_and_the_way_out(text, message):
    with pytest.raises(CompileError, match=f"^<string>:{message}"):
        load(text, "cpu")


@pytest.mark.parametrize("loop", ["scf.for %k{} = %i to %i step %i {{", "scf.if %b {{ // {}"])
def test_regions_nest_as_deep_as_nvs_own(loop):
    def nest(depth):
        loops = "".join(f"{loop.format(n)}\n" for n in range(depth))
        return function(loops + "}" * depth, "%i: index, %b: i1")

    read(nest(63))
    with pytest.raises(CompileError, match="nested more than 64 deep"):
        read(nest(70))


def test_a_users_lowering_of_an_upstream_op_gets_xdsls_class(monkeypatch):
    monkeypatch.setitem(emitter._RULES, "math.cbrt", None)
    ops = read(kernel("%r = math.cbrt %f : f32\n%s = math.sqrt %f : f32")).module.walk()
    assert [op.name for op in ops][2:] == ["math.cbrt", "builtin.unregistered"]


def test_reading_imports_none_of_xdsls_large_dialects():
    text = function(f"%c = arith.constant 1.0 : f32\n%t = tensor.empty() : tensor<4xf32>\n{COPY}")
    code = f"import sys, xdsl_nv.runtime.compile.source as s; s.read({text!r}); print(*sys.modules)"
    modules = run(sys.executable, "-c", code).stdout.split()
    assert "xdsl.dialects.func" in modules
    assert not {f"xdsl.dialects.{name}" for name in ("arith", "linalg", "tensor")} & {*modules}


def test_nv_syntax_gets_no_advice_about_mlir():
    with pytest.raises(CompileError) as error:
        load(kernel("scf.for %j = %i to %i step %i {\n%r = nv.add %f : f32\n}"), "cpu")
    assert "mlir-opt" not in str(error.value)


def test_the_dialects_mix_in_a_reduction(device):
    text = """nv.kernel @k(%x: memref<?xf32>, %y: memref<f32>) {
      %c0 = arith.constant 0 : index  %c1 = nv.constant 1 : index  %zero = arith.constant 0.0 : f32
      %n = memref.dim %x, %c0 : memref<?xf32>
      %sum = nv.for TIDx %i = %c0 to %n step %c1 iter_args(%so_far = %zero) -> (f32) {
        %view = memref.subview %x[%i][1][1]
          : memref<?xf32> to memref<1xf32, strided<[1], offset: ?>>
        %v = nv.load %view[%c0] : memref<1xf32, strided<[1], offset: ?>>
        %more = arith.addf %so_far, %v : f32
        nv.yield %more : f32
      }
      memref.store %sum, %y[] : memref<f32>
    }"""
    load(text, device)["k"](np.arange(1000, dtype="f4"), y := np.zeros((), "f4"))
    assert y == 999 * 500
    with pytest.raises(CompileError, match=r":4:7: .* can carry only reductions"):
        load(text.replace("addf", "subf"), "cpu")


def test_a_function_that_cannot_be_a_kernel_spoils_no_kernel_beside_it():
    text = function(f'{COPY}\n%r = "vector.vscale"() : () -> index')
    with pytest.raises(CompileError, match="vscale: has no conv"):
        load(text, "cpu")
    program = load(text + kernel(""), "cpu")
    assert list(program) == ["k"]
    with pytest.raises(CompileError, match="vscale: has no conv"):
        program["f"]


def test_one_op_may_work_in_place(device):
    x = np.arange(4, dtype="f4")
    add = "linalg.add ins(%x, %x : memref<4xf32>, memref<4xf32>) outs(%y : memref<4xf32>)"
    load(function(add), device)["f"](x, x)
    assert x.tolist() == [0, 2, 4, 6]
    square = "memref<2x2xf32>"
    turn = f"linalg.transpose ins(%x : {square}) outs(%y : {square}) permutation = [1, 0]"
    with pytest.raises(ArgumentError, match="overlaps"):
        load(function(turn, f"%x: {square}, %y: {square}"), device)["f"](*[x.reshape(2, 2)] * 2)


def test_what_mlirs_own_gpu_passes_write_runs(device):
    passes = "convert-linalg-to-parallel-loops gpu-map-parallel-loops convert-parallel-loops-to-gpu"
    flags = (f"--{name}" for name in f"{passes} gpu-kernel-outlining nvvm-attach-target".split())
    (f,) = load(generic(function(COPY), *flags), device).values()
    x, y = np.arange(4, dtype="f4"), np.zeros(4, "f4")
    f(1, 0, x, y, grid=4, block=1)  # The loop's step and start come first.
    assert (x == y).all()


@pytest.mark.parametrize("type", ["f32", "bf16", "i1", "i4", "i64", "complex<f32>"])
def test_long_tables_are_read_from_hexadecimal(type, device):
    values = np.random.default_rng(0).integers(-8, 8, 120) % (2 if type == "i1" else 99) - 0
    values = values % 8 if type == "i4" else values
    form = {"i1": lambda n: str(bool(n)).lower(), "complex<f32>": "({}.0, 1.0)".format}.get(
        type, ("{}" if type[0] == "i" else "{}.0").format
    )
    widen = {"complex<f32>": "complex.re %v : complex<f32>", "f32": "math.absf %v : f32"}.get(
        type, f"arith.{'uitofp' if type[0] == 'i' else 'extf'} %v : {type} to f32"
    )
    table = f"memref<120x{type}>"
    text = generic(
        f"memref.global constant @t : {table} = dense<[{', '.join(map(form, values))}]>\n"
        + function(
            f"""%t = memref.get_global @t : {table}
            linalg.map ins(%t : {table}) outs(%y : memref<120xf32>) (%v: {type}) {{
              %w = {widen}
              linalg.yield %w : f32
            }}""",
            "%y: memref<120xf32>",
        )
    )
    assert 'dense<"0x' in text
    load(text, device)["f"](y := np.zeros(120, "f4"))
    assert (y == values).all()


def test_a_long_chain_is_one_loop_and_needs_no_memory():
    step = "linalg.mul ins(%t, %t : memref<4xf32>, memref<4xf32>) outs(%t : memref<4xf32>)\n"
    body = f"%t = memref.alloc() : memref<4xf32>\n{COPY.replace('%y', '%t')}\n{step * 300}"
    source = cuda(function(body + COPY.replace("%x", "%t")))
    assert len(re.findall("__global__", source)) == 1
    assert "_buffer" not in source
