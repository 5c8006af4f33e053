"""Kernels as the tile level leaves them for the pipeliner, with copy ops and a schedule."""

import numpy as np
import pytest

from . import shared
from .copies import constants

MATRIX = "memref<?x?xbf16>"


def runs_on(*cases):
    """Each case is a device, or "long" and one, then the values of the test's other parameters.

    These tests name their architecture, so the `device` fixture would only repeat them.
    """
    found = []
    for case in cases:
        is_long = case[0] == "long"
        found.append(pytest.param(*case[is_long:], marks=[pytest.mark.long] * is_long))
    on_gpu = dict.fromkeys(each.values[1:] for each in found)
    return [*found, *(pytest.param("cuda", *values, marks=pytest.mark.gpu) for values in on_gpu)]


def aligned_copy(array):
    """At a multiple of 16 bytes."""
    raw = np.zeros(array.nbytes + 16, "u1")
    copy = raw[-raw.ctypes.data % 16 :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def head(name, arguments, warps, producer=False):
    schedule = f"#nv.schedule<warps = {warps}, producer = {str(producer).lower()}>"
    return f"""nv.kernel @{name}({arguments}) block_size({32 * warps}) synchronization(manual)
      attributes {{nv.schedule = {schedule}}}"""


def staging(stages):
    return f"stages({stages})" if stages else ""


def paged(name, stages=0, aligned=True, rows=False, producer=False, element="i32", side=32):
    """Tile n of %y is the 16 x (2 * side) tile of %x at the row and column that %at lists.

    With `rows`, row r of the tile comes from 3 * r rows further down, every fourth is unwanted,
    and all stop at column %end. Each thread reads what others copied.
    """
    x, y, at = f"memref<?x?x{element}>", f"memref<?x16x{2 * side}x{element}>", "memref<?x2xi64>"
    tile = shared(f"2x16x{side}x{element}" + ", #nv.swizzle<128>" * (element == "i32"))
    mark = "{nv.aligned}" * aligned
    copies = "".join(
        f"""nv.row_copy %x to %tile[%c{part}] : {x}, {tile} (%r) {{
          %down = nv.mul %r, %c3 : index %i = nv.add %top, %down : index
          %low = nv.mod %r, %c4 : index %is_wanted = nv.ne %low, %c3 : index
          nv.yield %is_wanted, %i, %left{part}, %end : i1, index, index, index
        }}"""
        if rows
        else f"nv.tile_copy %x[%top, %left{part}] to %tile[%c{part}] : {x}, {tile}\n"
        for part in (0, 1)
    )
    arguments = f"%x: {x} {mark}, %at: {at}, %y: {y} {{nv.restrict}}, %end: index"
    return f"""{head(name, arguments, 4, producer)} {{
      {constants(0, 1, 2, 3, 4, 16, 127, 128, side, 2 * side, 32 * side)}
      %t = nv.id TIDx %mirrored = nv.sub %c127, %t : index
      %tiles = nv.dim %at, 0 : {at}
      %tile = nv.alloc : {tile}
      nv.for %round = %c0 to %c2 step %c1 {{
        nv.for %n = %round to %tiles step %c2 {staging(stages)} {{
          %row = nv.load %at[%n, %c0] : {at} %column = nv.load %at[%n, %c1] : {at}
          %top = nv.cast %row : i64 to index %group = nv.cast %column : i64 to index
          %left0 = nv.mul %group, %c16 : index %left1 = nv.add %left0, %c{side} : index
          {copies}
          nv.for %cell = %mirrored to %c{32 * side} step %c128 {{
            %r = nv.div %cell, %c{2 * side} : index %c = nv.mod %cell, %c{2 * side} : index
            %part = nv.div %c, %c{side} : index %within = nv.mod %c, %c{side} : index
            %v = nv.load %tile[%part, %r, %within] : {tile}
            nv.store %v, %y[%n, %r, %c] : {y}
          }}
        }}
      }}
    }}"""


def wgmma_gemm(name, stages=3, aligned=True, producer=False, pending=1, groups=1, n=64):
    """%y = %x * %w in tiles of (64 * groups) x n, which one block takes in turn. %y is padded."""
    y, mark, m = "memref<?x?xf32>", "{nv.aligned}" * aligned, 64 * groups
    a, b = (shared(f"{s}x64xbf16, #nv.swizzle<128>") for s in (f"1x{m}", f"{n // 64}x64"))
    sums = f"memref<{n // 2}xf32, #nv.memory<register>>"
    parts = "".join(
        f"""%left{p} = nv.add %left, %c{64 * p} : index
        nv.tile_copy %w[%k, %left{p}] to %b[%c{p}] : {MATRIX}, {b}\n"""
        for p in range(n // 64)
    )
    arguments = f"%x: {MATRIX} {mark}, %w: {MATRIX} {mark}, %y: {y} {{nv.restrict}}"
    return f"""{head(name, arguments, 4 * groups, producer)} {{
      {constants(0, 1, 2, 3, 4, 8, 16, 32, 64, 128, 192, m, n, n // 2)}
      %t = nv.id TIDx %warp = nv.div %t, %c32 : index %lane = nv.mod %t, %c32 : index
      %group = nv.div %t, %c128 : index %own_rows = nv.mul %group, %c64 : index
      %quad = nv.div %lane, %c4 : index %pair = nv.mod %lane, %c4 : index
      %warp_top = nv.mul %warp, %c16 : index %own_top = nv.add %warp_top, %quad : index
      %own_left = nv.mul %pair, %c2 : index
      %rows = nv.dim %x, 0 : {MATRIX} %depth = nv.dim %x, 1 : {MATRIX}
      %cols = nv.dim %w, 1 : {MATRIX}
      %a = nv.alloc : {a} %b = nv.alloc : {b} %zero = nv.constant 0.0 : f32
      nv.for %top = %c0 to %rows step %c{m} {{
        nv.for %left = %c0 to %cols step %c{n} {{
          %sums = nv.alloc : {sums}
          nv.for Unroll %i = %c0 to %c{n // 2} step %c1 {{ nv.store %zero, %sums[%i] : {sums} }}
          nv.for %k = %c0 to %depth step %c64 {staging(stages)} {{
            nv.tile_copy %x[%top, %k] to %a[%c0] : {MATRIX}, {a}
            {parts}
            nv.wgmma_fence
            nv.for Unroll %d = %c0 to %c64 step %c16 {{
              nv.wgmma {n} %a[%c0, %own_rows, %d], trans %b[%c0, %d, %c0] to %sums[%c0]
                : {a}, {b}, {sums}
            }}
            nv.wgmma_commit
            nv.wgmma_wait {pending}
          }}
          nv.wgmma_wait 0
          %i0 = nv.add %top, %own_top : index %j0 = nv.add %left, %own_left : index
          nv.for Unroll %i = %c0 to %c{n // 2} step %c1 {{
            %two = nv.div %i, %c2 : index %four = nv.div %i, %c4 : index
            %is_low = nv.mod %two, %c2 : index %is_odd = nv.mod %i, %c2 : index
            %down = nv.mul %is_low, %c8 : index %across = nv.mul %four, %c8 : index
            %row = nv.add %i0, %down : index %even = nv.add %j0, %across : index
            %col = nv.add %even, %is_odd : index
            %sum = nv.load %sums[%i] : {sums}
            nv.store %sum, %y[%row, %col] : {y}
          }}
        }} {{nv.unroll = 1 : i64}}
      }} {{nv.unroll = 1 : i64}}
    }}"""
