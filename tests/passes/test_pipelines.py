"""Loops with stages, and loops that are bound to Bulk and Mma."""

import re

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp, i32

from examples import pipelines
from support import ROOT, cuda, shared
from support.copies import constants
from support.toolkit import machine_code, opcodes
from xdsl_nv.dialect.builder import KernelBuilder
from xdsl_nv.dialect.numerics.dtypes import INDEX
from xdsl_nv.runtime import ArgumentError, CompileError, compile_cubin, load


def example(name):
    return ROOT / f"examples/{name}.mlir"


def test_the_tma_copy(device):
    kernel = load(example("tma_copy"), device)["tma_copy"]
    for rows, cols in ((0, 8), (1, 8), (128, 64), (257, 136)):
        pipelines.check_copy(kernel, rows, cols)
    pipelines.check_copy(lambda x, y: kernel(x, y, grid=(2, 1)), 257, 136)


@pytest.mark.parametrize("name", ["gemm_sm80", "gemm_sm90"])
def test_the_products(device, name):
    kernel = load(example(name), device, arch=pipelines.ARCHS[name])[name]
    for sizes in ((130, 264, 264), (1, 8, 8), (16, 8, 0), (0, 8, 8), (40, 24, 72)):
        pipelines.check_gemm(kernel, *sizes)
    pipelines.check_gemm(kernel, 140, 16, 136, grid=1)
    if name == "gemm_sm80":
        pipelines.check_gemm(kernel, 19, 21, 101)


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("tma_copy", {"UTMALDG", "UTMASTG"}),
        ("gemm_sm80", {"LDGSTS", "LDSM", "HMMA"}),
        ("gemm_sm90", {"UTMALDG", "LDSM", "HMMA", "STSM", "UTMASTG"}),
    ],
)
def test_the_examples_use_their_instructions_and_spill_nothing(name, wanted):
    cubin = compile_cubin(example(name), arch=pipelines.ARCHS[name])
    assert cubin.resources[name].stack_bytes == 0
    assert wanted <= {opcode.split(".")[0] for opcode in opcodes(machine_code(cubin.data)[name])}


def loading(type, tile, row="%r", bindings=("TIDx", "")):
    """A nest that copies 8 x 32 at (%top, %k) of %x, with zeros outside."""
    return f"""nv.for {bindings[0]} %r = %c0 to %c8 step %c1 {{
      nv.for {bindings[1]} %c = %c0 to %c32 step %c1 {{
        %i = nv.add %top, %r : index
        %j = nv.add %k, %c : index
        %has_row = nv.lt %i, %rows : index
        %has_col = nv.lt %j, %cols : index
        %is_inside = nv.logical_and %has_row, %has_col : i1
        %v = nv.if %is_inside -> ({type}) {{
          %loaded = nv.load %x[%i, %j] : memref<?x?x{type}>
          nv.yield %loaded : {type}
        }} else {{
          %zero = nv.constant 0 : {type}
          nv.yield %zero : {type}
        }}
        nv.store %v, %tile[{row}, %c] : {tile}
      }}
    }}"""


def weighted_sums(name, stages, step=32, layout="", **nest):
    """Bound loops only: each tile, mirrored and times its column, is added into %y."""
    x, tile = "memref<?x?xi32>", shared(f"8x32xi32{layout}")
    return f"""nv.kernel @{name}(%x: {x}, %y: {x} {{nv.restrict}}, %from: index) {{
      {constants(0, 1, 8, 31, 32, step)}
      %rows = nv.dim %x, 0 : {x}
      %cols = nv.dim %x, 1 : {x}
      %lower = nv.mul %from, %c{step} : index
      %tile = nv.alloc : {tile}
      nv.for BIDx %top = %c0 to %rows step %c8 {{
        nv.for %k = %lower to %cols step %c{step} {f"stages({stages})" if stages else ""} {{
          {loading("i32", tile, **nest)}
          nv.for TIDx %c = %c0 to %c32 step %c1 {{
            nv.for %r = %c0 to %c8 step %c1 {{
              %mirrored = nv.sub %c31, %c : index
              %v = nv.load %tile[%r, %mirrored] : {tile}
              %weight = nv.cast %k : index to i32
              %term = nv.mul %v, %weight : i32
              %i = nv.add %top, %r : index
              %sum = nv.load %y[%i, %c] : {x}
              %more = nv.add %sum, %term : i32
              nv.store %more, %y[%i, %c] : {x}
            }}
          }}
        }}
      }}
    }}"""


SUMS = {
    "two": {"stages": 2},
    "five": {"stages": 5, "layout": ", #nv.swizzle<128>"},
    "padded": {"stages": 3, "layout": ", strided<[33, 1]>"},
    "overlapping": {"stages": 3, "step": 7, "bindings": ("TIDy", "TIDx")},
}


def check_sums(kernel, step, rng):
    for cols in (0, 4, 32, 36, 64, 100, 160, 200, 420):
        x = rng.integers(-99, 99, (rng.integers(1, 20), cols), "i4")
        y, start = np.zeros((24, 32), "i4"), int(rng.integers(3))
        shape = rng.choice([{}, {"grid": 1, "block": (48, 2)}, {"grid": 2, "block": 5}])
        kernel(x, y, start, **shape)
        padded = np.pad(x, ((0, 24 - len(x)), (0, 32)))
        terms = (k * padded[:, k : k + 32][:, ::-1] for k in range(start * step, cols, step))
        np.testing.assert_array_equal(y, sum(terms, np.zeros_like(y)))


@pytest.mark.parametrize(("arch", "index_bits"), [("sm_80", 64), ("sm_90", 32)])
def test_stages_change_no_result_for_any_trips_or_launch_shape(device, arch, index_bits):
    text = "".join(weighted_sums(name, **form) for name, form in SUMS.items())
    program, rng = load(text, device, arch=arch, index_bits=index_bits), np.random.default_rng(0)
    for name, form in SUMS.items():
        check_sums(program[name], form.get("step", 32), rng)


def test_a_copy_that_tma_cannot_make_goes_by_cp_async_and_says_why():
    assert "loadTile" in cuda(weighted_sums("k", **SUMS["two"]))
    text = cuda(weighted_sums("k", **SUMS["overlapping"]))
    assert "loadTile" not in text
    assert "// Not by TMA: a tile of %x may not start at a multiple of 16 bytes." in text


def test_bulk_loops_load_a_tile(device):
    text = weighted_sums("k", None, bindings=("Bulk", "Bulk"))
    assert "loadTile" in cuda(text)
    check_sums(load(text, device)["k"], 32, np.random.default_rng(1))


def test_bulk_loops_store_a_row_with_no_tensor_map(device):
    y, tile = "memref<?xi32>", shared("64xi32")
    text = f"""nv.kernel @k(%y: {y}) {{
      {constants(0, 1, 64)}
      %size = nv.dim %y, 0 : {y}
      %tile = nv.alloc : {tile}
      nv.for BIDx %start = %c0 to %size step %c64 {{
        nv.for TIDx %n = %c0 to %c64 step %c1 {{
          %i = nv.add %start, %n : index
          %v = nv.cast %i : index to i32
          nv.store %v, %tile[%n] : {tile}
        }}
        nv.for Bulk %n = %c0 to %c64 step %c1 {{
          %i = nv.add %start, %n : index
          %v = nv.load %tile[%n] : {tile}
          nv.store %v, %y[%i] : {y}
        }}
      }}
    }}"""
    assert re.findall(r"asyncCopy::(store\w+)", cuda(text)) == ["storeBulk"]
    load(text, device)["k"](y := np.zeros(192, "i4"), grid=2)
    assert y.tolist() == [*range(192)]


def built(name, body):
    """A kernel of two matrices and a number, from Python."""
    matrix = MemRefType(i32, [DYNAMIC_INDEX, 32])
    with KernelBuilder(name, x=matrix, y=matrix, n=INDEX.type, restrict=["y"]) as k:
        body(k, *k.args)
    return k.op


def for_each_cell(k, rows, work):
    with k.loop(0, rows) as r, k.loop(0, 32, bind="TIDx") as c:
        work(r, c)


def fetch(k, x, top, rows, **form):
    def one(r, c):
        with k.if_(top + r < x.dim(0)):
            tile[r, c] = x[top + r, c]
        with k.else_():
            tile[r, c] = 0

    tile = k.shared(i32, rows, 32, **form)
    for_each_cell(k, rows, one)
    return tile


def only_copies(k, x, y, n):
    """Tiles of 3 rows start in the middle of the swizzle's pattern."""
    with k.loop(0, x.dim(0), n * 3, stages=4) as top:
        tile = fetch(k, x, top, 3, swizzle=128)
        for_each_cell(k, 3, lambda r, c: y.store((top + r, c), tile[r, c]))


def nested(k, x, y, n):
    with k.loop(0, x.dim(0), 2, stages=2) as i:
        outer = fetch(k, x, i, 2)
        with k.loop(0, n, 2, stages=3) as j:
            inner = fetch(k, x, j, 2)

            def add(r, c):
                y[i + r, c] += outer[r, 31 - c] * inner[r, 31 - c]

            for_each_cell(k, 2, add)


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_loops_that_only_copy_that_nest_and_that_step_far(device, arch):
    module = ModuleOp([built(body.__name__, body) for body in (only_copies, nested)])
    program = load(module, device, arch=arch, index_bits=32)
    x = np.random.default_rng(0).integers(1, 99, (18, 32), "i4")
    program["only_copies"](x, y := np.zeros_like(x), 1)
    np.testing.assert_array_equal(y, x)
    program["only_copies"](x, y := np.zeros_like(x), 2**29)
    np.testing.assert_array_equal(y, x * (np.arange(18) < 3)[:, None])
    program["nested"](x, y := np.zeros_like(x), 10)
    pairs = x.reshape(9, 2, 32)[..., ::-1]
    np.testing.assert_array_equal(y, (pairs * pairs[:5].sum(0)).reshape(18, 32))


def test_tma_stages_keep_a_barrier_only_for_a_body_that_may_write():
    tile = shared("8x32xi32")

    def barriers(statement):
        return cuda(f"""nv.kernel @k(%x: memref<?x?xi32>, %top: index, %y: memref<?xi32>) {{
          {constants(0, 1, 8, 32)}
          %t = nv.id TIDx %tile = nv.alloc : {tile} %zero = nv.constant 0 : i32
          %rows = nv.dim %x, 0 : memref<?x?xi32> %cols = nv.dim %x, 1 : memref<?x?xi32>
          %sum = nv.for %k = %c0 to %cols step %c32 stages(2) iter_args(%s = %zero) -> (i32) {{
            {loading("i32", tile).replace("%zero", "%fill")}
            nv.barrier
            %v = nv.load %tile[%c0, %t] : {tile}
            %more = nv.add %s, %v : i32
            {statement}
            nv.barrier
            nv.yield %more : i32
          }}
          nv.store %sum, %y[%t] : memref<?xi32>
        }}""").count("__syncthreads")

    assert barriers('nv.inline_ptx "st.shared.u32 [0], 0;"() : () -> ()') == barriers("") + 1


def product(name, factor, total):
    """y += x * w, for any depth in steps of 32."""
    x, w, y = f"memref<32x?x{factor}>", f"memref<?x24x{factor}>", f"memref<32x24x{total}>"
    return f"""nv.kernel @{name}(%x: {x}, %w: {w}, %y: {y} {{nv.restrict}}) {{
      {constants(0, 1, 24, 32)}
      %depth = nv.dim %x, 1 : {x}
      nv.for %first = %c0 to %depth step %c32 {{
        nv.for Mma %i = %c0 to %c32 step %c1 {{
          nv.for Mma %j = %c0 to %c24 step %c1 {{
            %start = nv.load %y[%i, %j] : {y}
            %sum = nv.for Mma %n = %c0 to %c32 step %c1 iter_args(%s = %start) -> ({total}) {{
              %k = nv.add %first, %n : index
              %a = nv.load %x[%i, %k] : {x}
              %b = nv.load %w[%k, %j] : {w}
              %wide_a = nv.cast %a : {factor} to {total}
              %wide_b = nv.cast %b : {factor} to {total}
              %term = nv.mul %wide_b, %wide_a : {total}
              %more = nv.add %s, %term : {total}
              nv.yield %more : {total}
            }}
            nv.store %sum, %y[%i, %j] : {y}
          }}
        }}
      }}
    }}"""


def test_mma_loops(device):
    forms = {"f16": "f2", "bf16": bfloat16, "f8E4M3FN": float8_e4m3fn, "i8": "i1"}
    text = "".join(product(f"of_{n}", n, "i32" if n == "i8" else "f32") for n in forms)
    assert len(set(re.findall(r"tensorCore::mma<[^>]*>", cuda(text)))) == 4
    program, rng = load(text, device), np.random.default_rng(0)
    for (name, dtype), block in zip(forms.items(), (None, 32, 128, 1024), strict=True):
        x, w, y = (rng.integers(-7, 8, shape) for shape in ((32, 96), (96, 24), (32, 24)))
        found = y.astype("i4" if name == "i8" else "f4")
        program[f"of_{name}"](x.astype(dtype), w.astype(dtype), found, block=block)
        np.testing.assert_array_equal(found, x @ w + y)


def test_mma_loops_take_the_depth_that_the_architecture_has():
    assert "tensorCore::mma<8," in cuda(product("k", "f16", "f32"), arch="sm_75")


def test_mma_loops_need_whole_warps(device):
    text = product("k", "f16", "f32").replace("restrict})", "restrict}) launch_bounds(48)")
    kernel, arrays = load(text, device)["k"], (np.ones((32, 32), "f2"), np.ones((32, 24), "f2"))
    kernel(*arrays, y := np.zeros((32, 24), "f4"))
    assert (y == 32).all()
    with pytest.raises(ArgumentError, match=r"need whole warps.* which is 64, not 48"):
        kernel(*arrays, y, block=48)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {
                "nv.for Mma %j =": "%e = nv.add %i, %c24 : index nv.for Mma %j =",
                "%c0 to %c24": "%i to %e",
            },
            "bounds that do not depend on each other's counters",
        ),
        (
            {
                "nv.for Mma %j": "%old = nv.load %y[%i, %c0] : memref<32x24xf32> nv.for Mma %j",
                "nv.store %sum": "%new = nv.add %sum, %old : f32 nv.store %new",
            },
            "not read %y once for a row",
        ),
        (
            {
                "%depth =": "%t = nv.id TIDx nv.print %t : index %own = nv.alloc : "
                "memref<32x24xf32, #nv.memory<register>> %depth =",
                "%sum, %y[%i, %j] : memref<32x24xf32": "%sum, %own[%i, %j] : "
                "memref<32x24xf32, #nv.memory<register>",
            },
            "not write to registers",
        ),
    ],
)
def test_mma_loops_that_lanes_cannot_share_are_refused(changes, message):
    text = product("k", "f16", "f32")
    for old, new in changes.items():
        text = text.replace(old, new)
    with pytest.raises(CompileError, match=message):
        cuda(text)
