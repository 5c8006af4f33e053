"""The proxy fences that the PTX manual asks for, beyond write, fence, barrier, copy."""

import numpy as np
import pytest

from support import kernel, shared
from support.copies import ADDRESS, WAIT, expecting
from xdsl_nv.runtime import KernelFault, load

X, TILE = "memref<?xf32>", shared("32xf32")


def refilling(fence):
    return kernel(f"%x: {X}, %y: {X}", f"""
      %tile = nv.alloc align(128) : {TILE} %c32 = nv.constant 32 : index
      {expecting(128)}
      nv.tma_copy %x[%c0] to %tile[] barrier %full : {X}, {TILE}
      {WAIT}
      %v = nv.load %tile[%c1] : {TILE} nv.store %v, %y[%c0] : {X}
      {fence}
      nv.mbarrier_arrive_expect_tx %full, %bytes : {ADDRESS}, ui32
      nv.tma_copy %x[%c32] to %tile[] barrier %full : {X}, {TILE}
      {WAIT.replace("even", "odd")}
      %w = nv.load %tile[%c1] : {TILE} nv.store %w, %y[%c1] : {X}""")  # fmt: skip


def test_a_copy_over_what_was_read(simulated):
    x, y = np.arange(64, dtype="f4"), np.zeros(2, "f4")
    load(refilling("nv.proxy_fence shared"), simulated)["k"](x, y, block=1)
    assert y.tolist() == [1, 33]
    with pytest.raises(KernelFault, match="missing proxy fence"):
        load(refilling(""), simulated)["k"](x, y, block=1)


def handing_over(in_writer, in_reader):
    """Block 0 writes x and raises a flag. Block 1 then copies x."""
    return kernel(f"%x: {X}, %y: {X}, %flag: memref<i32>", f"""
      %tile = nv.alloc align(128) : {TILE}
      %one = nv.constant 1 : i32 %writes = nv.eq %b, %c0 : index
      nv.if %writes {{
        %seven = nv.constant 7.0 : f32 nv.store %seven, %x[%c1] : {X}
        {in_writer}
        nv.fence device
        %old = nv.atomic exchange %one, %flag[] : memref<i32>
      }} else {{
        {expecting(128)}
        nv.while {{
          %seen = nv.load volatile %flag[] : memref<i32>
          %waits = nv.ne %seen, %one : i32
          nv.condition(%waits)
        }} do {{}}
        nv.fence device
        {in_reader}
        nv.tma_copy %x[%c0] to %tile[] barrier %full : {X}, {TILE}
        {WAIT}
        %v = nv.load %tile[%c1] : {TILE} nv.store %v, %y[%c0] : {X}
      }}""")  # fmt: skip


@pytest.mark.parametrize(
    ("in_writer", "in_reader", "is_fenced"),
    [("global", "", True), ("", "global", True), ("", "", False), ("shared", "shared", False)],
)
def test_a_copy_of_what_another_block_wrote(in_writer, in_reader, is_fenced, simulated):
    fences = (space and f"nv.proxy_fence {space}" for space in (in_writer, in_reader))
    k, y = load(handing_over(*fences), simulated)["k"], np.zeros(1, "f4")
    arguments = np.zeros(32, "f4"), y, np.zeros((), "i4")
    if is_fenced:
        k(*arguments, grid=2, block=1)
        assert y[0] == 7
    else:
        with pytest.raises(KernelFault, match="missing proxy fence"):
            k(*arguments, grid=2, block=1)
