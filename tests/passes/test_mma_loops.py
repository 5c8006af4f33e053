"""Mma loops on tiles in shared memory: their results, and the instructions that they get."""

import re
from dataclasses import dataclass

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn

from benchmarks.mma_loops import matmul
from support import cuda
from support.copies import constants
from xdsl_nv.runtime import CompileError, compile_cubin, load

DTYPES = {"f16": "f2", "bf16": bfloat16, "f8E4M3FN": float8_e4m3fn, "i8": "i1"}
DTYPES |= {"f32": "f4", "i32": "i4"}


@dataclass(frozen=True)
class Case:
    """y += x * w through shared tiles. `a` and `b` name each tile's axes, outermost first."""

    m: int = 32
    n: int = 32
    k: int = 32
    a: str = "mk"
    b: str = "nk"
    factor: str = "f16"
    total: str = "f32"
    layout: str = "plain"
    skip: int = 0
    """Each tile's first columns, which the nest leaves out."""
    stages: int = 1
    header: str = ""
    in_loop: str = ""
    is_bulk: bool = False

    def size(self, axis):
        return getattr(self, axis)

    def tile(self, axes):
        rows, columns = self.size(axes[0]), self.size(axes[1]) + self.skip
        row_bytes = columns * np.dtype(DTYPES[self.factor]).itemsize
        layout = {
            "plain": "",
            "swizzled": f"#nv.swizzle<{row_bytes}>,",
            "padded": f"strided<[{columns + 16}, 1]>,",
            "odd": f"strided<[{columns + 1}, 1]>,",
        }[self.layout]
        return rows, columns, f"memref<{rows}x{columns}x{self.factor}, {layout} #nv.memory<shared>>"

    def text(self, name="k"):
        m, n, factor, total = self.m, self.n, self.factor, self.total
        y, sums = f"memref<{m}x{n}x{total}>", f"memref<{m}x{n}x{total}, #nv.memory<shared>>"
        arguments = allocs = copies = loads = ""
        sizes = {0, 1, m, n, self.k, self.skip}
        for v, axes in (("a", self.a), ("b", self.b)):
            rows, columns, tile = self.tile(axes)
            array = f"memref<?x{rows}x{columns}x{factor}>"
            sizes.add(columns)
            arguments += f"%all_{v}: {array}, "
            allocs += f"%tile_{v} = nv.alloc : {tile} "
            down, across = ("Bulk", "Bulk") if self.is_bulk else ("", "TIDx")
            copies += f"""nv.for {down} %r = %c0 to %c{rows} step %c1 {{
              nv.for {across} %c = %c0 to %c{columns} step %c1 {{
                %v = nv.load %all_{v}[%step, %r, %c] : {array}
                nv.store %v, %tile_{v}[%r, %c] : {tile}
            }} }} """
            loads += f"""%at_{v} = nv.add %{axes[1]}, %c{self.skip} : index
              %{v} = nv.load %tile_{v}[%{axes[0]}, %at_{v}] : {tile} """
        widen = "" if factor == total else f": {factor} to {total}"
        term = "%term = nv.mul %a, %b"
        if widen:
            term = f"%wa = nv.cast %a {widen} %wb = nv.cast %b {widen} %term = nv.mul %wa, %wb"

        def move(source, source_type, target, target_type):
            return f"""nv.for %r = %c0 to %c{m} step %c1 {{
              nv.for TIDx %c = %c0 to %c{n} step %c1 {{
                %v = nv.load {source}[%r, %c] : {source_type}
                %w = nv.add %v, %v : {total}
                nv.store %w, {target}[%r, %c] : {target_type}
            }} }}"""

        return f"""nv.kernel @{name}({arguments} %y: {y} {{nv.restrict}}, %steps: index)
            {self.header} {{
          {constants(*sorted(sizes))} {allocs} %sums = nv.alloc dynamic : {sums}
          {move("%y", y, "%sums", sums)}
          nv.for %step = %c0 to %steps step %c1 stages({self.stages}) {{
            {copies}
            nv.for Mma %m = %c0 to %c{m} step %c1 {{
              nv.for Mma %n = %c0 to %c{n} step %c1 {{
                %old = nv.load %sums[%m, %n] : {sums}
                %new = nv.for Mma %k = %c0 to %c{self.k} step %c1
                    iter_args(%s = %old) -> ({total}) {{
                  {loads} {term} : {total}
                  %more = nv.add %s, %term : {total}
                  nv.yield %more : {total}
                }}
                nv.store %new, %sums[%m, %n] : {sums}
              }}
            }}
            {self.in_loop.format(sums=sums, total=total)}
          }}
          {move("%sums", sums, "%y", y)}
        }}"""

    def check(self, kernel, block, steps=5):
        rng = np.random.default_rng(0)
        a, b = (rng.integers(-3, 4, (5, *self.tile(axes)[:2])) for axes in (self.a, self.b))
        y = rng.integers(-9, 10, (self.m, self.n))
        parts = (each[:steps, :, self.skip :] for each in (a, b))
        expected = 2 * y + np.einsum(f"s{self.a},s{self.b}->mn", *parts)
        if self.in_loop and steps:
            expected[0, 0] += steps
        found, factor = y.astype(DTYPES[self.total]), DTYPES[self.factor]
        kernel(a.astype(factor), b.astype(factor), found, steps, block=block)
        np.testing.assert_array_equal(found, 2 * expected)


COUNT = """%one = nv.constant 1 : i32 %step_up = nv.cast %one : i32 to {total}
  %first = nv.load %sums[%c0, %c0] : {sums} %next = nv.add %first, %step_up : {total}
  nv.store %next, %sums[%c0, %c0] : {sums}"""
"""Another use of the accumulator, which keeps it in shared memory."""
BOUNDS = "launch_bounds(128)"

CASES = {
    "k_major": (Case(64, 64, layout="swizzled", stages=3, header=BOUNDS), {"ldmatrix.x4"}),
    "mn_major": (Case(64, 32, 16, "km", "kn", "bf16", header=BOUNDS), {"ldmatrix.x4.trans"}),
    "in_memory": (Case(64, 48, layout="padded", in_loop=COUNT, header=BOUNDS), {"ldmatrix.x4"}),
    "no_power_of_two": (Case(48, 24, 24, b="kn", stages=2), {"ldmatrix.x2", "ldmatrix.x1.trans"}),
    "unbounded": (Case(128, 64, 16, skip=8), {"ldmatrix.x4"}),
    "f16_sums": (Case(total="f16", header="launch_bounds(64)"), {"ldmatrix.x4"}),
    "bytes": (Case(64, 32, 64, b="kn", factor="i8", total="i32", header=BOUNDS), {"ldmatrix.x4"}),
    "fp8": (Case(64, 64, factor="f8E4M3FN", layout="swizzled", header=BOUNDS), {"ldmatrix.x4"}),
    "words": (Case(skip=2, b="kn", header="launch_bounds(64)"), set()),
    "eight_bytes": (Case(skip=4, a="km", header="launch_bounds(64)"), set()),
    "odd_offset": (Case(skip=1), set()),
    "odd_rows": (Case(layout="odd", in_loop=COUNT), set()),
}


def cases(names, quick=()):
    return [pytest.param(n, marks=[] if n in quick else [pytest.mark.long]) for n in names]


@pytest.mark.parametrize("name", cases(CASES, ["no_power_of_two"]))
@pytest.mark.parametrize("where", ["cpu", "ptx", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_any_block_of_whole_warps(name, where):
    case = CASES[name][0]
    kernel = load(case.text(), where)["k"]
    most = int(re.sub(r"\D", "", case.header) or 1024)
    for block in (None, 32, min(96, most), most):
        case.check(kernel, block)
    case.check(kernel, None, steps=0)


@pytest.mark.parametrize("name", cases(CASES, ["mn_major"]))
def test_aligned_rows_come_by_ldmatrix(name):
    case, expected = CASES[name]
    cubin = compile_cubin(case.text(), arch="sm_90")
    found = re.findall(r"ldmatrix\S*", cubin.ptx)
    assert {re.sub(r"\.(sync|aligned|m8n8|shared|b16)", "", each) for each in found} == expected
    # 1,024 threads must be able to start.
    assert case.header or cubin.resources["k"].registers <= 64


WARPGROUPS = {
    "staged": Case(128, 64, layout="swizzled", stages=3, header="block_size(256)"),
    "two_stages": Case(128, 16, 16, layout="swizzled", stages=2, header="block_size(128)"),
    "mn_major": Case(
        64, 32, 32, "km", "kn", "bf16", layout="swizzled", is_bulk=True, header="block_size(128)"
    ),
    "across": Case(64, 128, 48, layout="swizzled", skip=16, stages=4, header="block_size(256)"),
}


@pytest.mark.parametrize("name", cases(WARPGROUPS))
@pytest.mark.parametrize("simulator", ["cpu", "ptx"])
def test_a_fixed_block_of_warpgroups_gets_wgmma(name, simulator):
    case = WARPGROUPS[name]
    assert "fenceWgmma" in cuda(case.text(), arch="sm_90a")
    kernel = load(case.text(), simulator, arch="sm_90a")["k"]
    for steps in (0, 1, 5):
        case.check(kernel, None, steps)


@pytest.mark.long
def test_what_wgmma_cannot_read_stays_with_mma():
    for case in (
        Case(64, 64, stages=3, header="block_size(128)"),
        Case(64, 64, layout="swizzled", header="block_size(128)"),
        Case(64, 64, layout="swizzled", stages=3, header=BOUNDS),
        Case(64, 64, 24, layout="swizzled", skip=8, stages=3, header="block_size(128)"),
        Case(64, 64, factor="f8E4M3FN", layout="swizzled", stages=3, header="block_size(128)"),
    ):
        assert "fenceWgmma" not in cuda(case.text(), arch="sm_90a")


@pytest.mark.long
@pytest.mark.parametrize("side", [32, 128])
def test_a_step_of_k_has_no_barrier_and_no_bank_conflict(side):
    kernel, rng = load(matmul(side), "ptx", arch="sm_90")["matmul"], np.random.default_rng(0)
    x, w = (rng.integers(-9, 10, (rows, 200)).astype("f2") for rows in (150, 70))
    for block in (None, 96):
        kernel(x, w, y := np.zeros((150, 70), "f4"), block=block)
        np.testing.assert_array_equal(y, x.astype(int) @ w.astype(int).T)
    short, long = (kernel.profile(x[:, :k].copy(), w[:, :k].copy(), y)[0] for k in (96, 192))
    assert short.block == (256, 1, 1)
    assert long.barriers == short.barriers
    more = long.shared_wavefronts - short.shared_wavefronts
    assert more == long.ideal_shared_wavefronts - short.ideal_shared_wavefronts > 0


@pytest.mark.long
def test_a_tile_that_outlives_a_step_keeps_the_loop_from_being_repeated(device):
    """Only the first step fills all rows of A. The others fill one, and keep the rest."""
    case = Case(header=BOUNDS)
    text = case.text().replace(
        "nv.for  %r = %c0 to %c32",
        "%is_first = nv.eq %step, %c0 : index %rows = nv.where %is_first, %c32, %c1 : index "
        "nv.for %r = %c0 to %rows",
        1,
    )
    assert "first_thread" in cuda(case.text())
    assert "first_thread" not in cuda(text)
    a, b = np.random.default_rng(0).integers(-3, 4, (2, 3, 32, 32))
    load(text, device)["k"](
        a.astype("f2"), b.astype("f2"), y := np.zeros((32, 32), "f4"), 3, block=32
    )
    a[1:, 1:] = a[0, 1:]
    np.testing.assert_array_equal(y, 2 * np.einsum("smk,snk->mn", a, b))


@pytest.mark.long
def test_a_warp_that_works_alone_gets_ldmatrix(device):
    """The kernel reads a thread id, so it has its own barriers."""
    case, barrier = Case(b="kn", header="block_size(32)"), " nv.barrier "
    text = case.text().replace("%sums = ", "%t = nv.id TIDx %sums = ")
    text = text.replace("nv.for Mma %m", f"{barrier} nv.for Mma %m")
    text = re.sub(r"nv\.for +%r", lambda found: barrier + found[0], text)
    text = re.sub(r"TIDx %c = %c0 to (%c\d+) step %c1", r"%c = %t to \1 step %c32", text)
    assert "ldmatrix" in compile_cubin(text).ptx
    case.check(load(text, device)["k"], None)


def reusing(first_rows, second_rows, between=""):
    """Two loops over blocks each fill a corner of %t, and square 16 rows of it by way of %s."""
    tile, sums = (f"memref<32x{n}xf16, #nv.memory<shared>>" for n in (24, 16))
    array = "memref<?x16x16xf16>"

    def phase(y, rows):
        def move(source, target, rows):
            return f"""nv.for %r = %c0 to %c{rows} step %c1 {{
              nv.for TIDx %c = %c0 to %c16 step %c1 {{
                %v = nv.load {source} nv.store %v, {target} }} }}"""

        return f"""nv.for BIDx %b = %c0 to %n step %c1 {{
          {move(f"%x[%b, %r, %c] : {array}", f"%t[%r, %c] : {tile}", rows)}
          nv.for Mma %i = %c0 to %c16 step %c1 {{ nv.for Mma %j = %c0 to %c16 step %c1 {{
            %sum = nv.for Mma %k = %c0 to %c16 step %c1 iter_args(%a = %zero) -> (f16) {{
              %p = nv.load %t[%i, %k] : {tile} %q = nv.load %t[%j, %k] : {tile}
              %term = nv.mul %p, %q : f16 %more = nv.add %a, %term : f16 nv.yield %more : f16
            }}
            nv.store %sum, %s[%i, %j] : {sums}
          }} }}
          {move(f"%s[%r, %c] : {sums}", f"{y}[%b, %r, %c] : {array}", 16)}
        }}"""

    return f"""nv.kernel @k(%x: {array}, %y: {array} {{nv.restrict}}, %z: {array} {{nv.restrict}},
        %n: index) {{
      {constants(0, 1, 8, 16)} %zero = nv.constant 0.0 : f16
      %t = nv.alloc : {tile} %s = nv.alloc : {sums}
      {phase("%y", first_rows)} {between} {phase("%z", second_rows)}
    }}"""


@pytest.mark.long
@pytest.mark.parametrize("between", ["", "nv.segmenter_set"])
def test_a_partly_filled_tile_can_be_reused_by_another_loop(between, device):
    x = np.random.default_rng(0).integers(-3, 4, (3, 16, 16))
    y, z = np.zeros((2, *x.shape), "f2")
    load(reusing(16, 16, between), device)["k"](x.astype("f2"), y, z, len(x))
    np.testing.assert_array_equal([y, z], [x @ x.transpose(0, 2, 1)] * 2)


def test_rows_that_only_an_earlier_loop_filled_are_refused():
    with pytest.raises(CompileError, match="each block has its own copy of %t"):
        cuda(reusing(16, 8))


@pytest.mark.long
def test_a_row_that_comes_through_memory_is_not_stored_in_pairs(device):
    """Odd columns go to the tile's second half, by a number that is kept in a register."""
    tile, row = "memref<32x8xf16, #nv.memory<shared>>", "memref<1xindex, #nv.memory<register>>"
    x_type, y_type = "memref<16x16xf16>", "memref<16x8xf16>"
    half = "%odd = nv.bitwise_and %j, %c1 : index %down = nv.mul %odd, %c16 : index"
    text = f"""nv.kernel @k(%x: {x_type}, %y: {y_type} {{nv.restrict}}) {{
      {constants(0, 1, 8, 16)} %zero = nv.constant 0.0 : f16 %t = nv.alloc : {tile}
      nv.for Mma %i = %c0 to %c16 step %c1 {{ nv.for Mma %j = %c0 to %c8 step %c1 {{
        %sum = nv.for Mma %k = %c0 to %c16 step %c1 iter_args(%a = %zero) -> (f16) {{
          %p = nv.load %x[%i, %k] : {x_type} %q = nv.load %x[%k, %j] : {x_type}
          %term = nv.mul %p, %q : f16 %more = nv.add %a, %term : f16 nv.yield %more : f16
        }}
        {half} %kept = nv.alloc : {row} nv.store %down, %kept[%c0] : {row}
        %top = nv.load %kept[%c0] : {row} %r = nv.add %top, %i : index
        nv.store %sum, %t[%r, %j] : {tile}
      }} }}
      nv.for TIDx %i = %c0 to %c16 step %c1 {{ nv.for %j = %c0 to %c8 step %c1 {{
        {half} %r = nv.add %down, %i : index
        %v = nv.load %t[%r, %j] : {tile} nv.store %v, %y[%i, %j] : {y_type}
      }} }}
    }}"""
    x = np.random.default_rng(0).integers(-3, 4, (16, 16))
    load(text, device)["k"](x.astype("f2"), y := np.zeros((16, 8), "f2"))
    np.testing.assert_array_equal(y, x @ x[:, :8])
