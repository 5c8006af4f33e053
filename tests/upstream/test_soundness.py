"""Cases in which conversion and fusion must not assume the best, and MLIR cannot be the oracle."""

import numpy as np
import pytest

from support import cuda
from support.mlir import generic
from xdsl_nv.runtime import ArgumentError, CompileError, load

MAP = 'indexing_maps = [{}], iterator_types = ["parallel"]'.format
ID = "affine_map<(i) -> (i)>"


def test_a_layout_that_overlaps_itself_is_not_fused(device):
    text = f"""!m = memref<2x600xi32, strided<[1, 1]>>
    !y = memref<600xi32>
    func.func @f(%x: !y, %m: !m, %y: !y) {{
      linalg.generic {{{MAP(f"{ID}, affine_map<(i) -> (0, i)>")}}} ins(%x : !y) outs(%m : !m) {{
      ^bb0(%a: i32, %o: i32): linalg.yield %a : i32 }}
      linalg.generic {{{MAP(f"affine_map<(i) -> (1, i)>, {ID}")}}} ins(%m : !m) outs(%y : !y) {{
      ^bb0(%a: i32, %o: i32): linalg.yield %a : i32 }}
      func.return
    }}"""
    window = np.lib.stride_tricks.as_strided(np.zeros(601, "i4"), (2, 600), (4, 4))
    load(text, device)["f"](np.arange(600, dtype="i4"), window, y := np.zeros(600, "i4"))
    assert y.tolist() == [*range(1, 600), 0]


def test_a_dropped_store_needs_its_buffer_to_overlap_no_other(device):
    """The first store to %y is dead only if %x is another array."""
    text = f"""!v = memref<80xi32>
    func.func @f(%x: !v, %y: !v) {{
      %one = arith.constant 1 : i32
      %t = memref.alloc() : !v
      linalg.generic {{{MAP(f"{ID}, {ID}")}}} outs(%y, %t : !v, !v) {{
      ^bb0(%a: i32, %b: i32):
        %i = linalg.index 0 : index
        %n = arith.index_cast %i : index to i32
        linalg.yield %one, %n : i32, i32
      }}
      linalg.generic {{{MAP(f"{ID}, {ID}")}}} ins(%x : !v) outs(%y : !v) {{
      ^bb0(%a: i32, %o: i32):
        %c7 = arith.constant 7 : index
        %last = memref.load %t[%c7] : !v
        %s = arith.addi %a, %last : i32
        linalg.yield %s : i32
      }}
      func.return
    }}"""
    f, x = load(text, device)["f"], np.arange(80, dtype="i4")
    f(x, y := np.zeros_like(x))
    assert (y == x + 7).all()
    with pytest.raises(ArgumentError, match="overlaps"):
        f(x, x)


def test_a_shared_allocation_for_each_thread_is_refused():
    text = """func.func @f(%y: memref<300xi32>) {
      scf.forall (%i) in (300) {
        %t = memref.alloca() : memref<i32, 3>
        %a = memref.load %y[%i] : memref<300xi32>
        memref.store %a, %t[] : memref<i32, 3>
        %b = memref.load %t[] : memref<i32, 3>
        memref.store %b, %y[%i] : memref<300xi32>
      }
      return
    }"""
    with pytest.raises(CompileError, match=r"^<string>:\d+:\d+: .*one for each iteration"):
        load(generic(text), "cpu")


def test_a_loop_may_count_beyond_a_narrow_index(device):
    text = """nv.kernel @k(%first: i64, %end: i64, %y: memref<i64>) {
      %one = arith.constant 1 : i64
      %sum = scf.for %i = %first to %end step %one iter_args(%s = %one) -> (i64) : i64 {
        %more = arith.addi %s, %i : i64
        scf.yield %more : i64
      }
      memref.store %sum, %y[] : memref<i64>
    }"""
    first, end = 2**31 - 2, 2**31 + 3
    load(text, device, index_bits=32)["k"](first, end, y := np.zeros((), "i8"), block=1)
    assert y == 1 + sum(range(first, end))


def test_a_broadcast_read_obeys_its_mask(device):
    text = """func.func @f(%x: memref<2xi32>, %y: memref<2x4xi32>) {
      %c0 = arith.constant 0 : index
      %pad = arith.constant 99 : i32
      scf.forall (%i) in (2) {
        %mask = vector.create_mask %i : vector<1xi1>
        %v = vector.transfer_read %x[%i], %pad, %mask
          {in_bounds = [true], permutation_map = affine_map<(i) -> (0)>}
          : memref<2xi32>, vector<4xi32>
        vector.store %v, %y[%i, %c0] : memref<2x4xi32>, vector<4xi32>
      }
      return
    }"""
    load(generic(text), device)["f"](np.array([5, 6], "i4"), y := np.zeros((2, 4), "i4"))
    assert y.tolist() == [[99] * 4, [6] * 4]


SUM_OF_INDICES = """nv.kernel @k(%x: memref<?xindex>, %y: memref<index>) {
  %c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index
  %n = memref.dim %x, %c0 : memref<?xindex>
  %sum = nv.for TIDx %i = %c0 to %n step %c1 iter_args(%s = %c0) -> (index) {
    %v = memref.load %x[%i] : memref<?xindex>
    %more = arith.addi %s, %v : index
    nv.yield %more : index
  }
  memref.store %sum, %y[] : memref<index>
}"""


def test_a_bound_loop_can_still_carry_a_wrapping_sum(device):
    x = np.random.default_rng(0).integers(2**62, 2**63, 500)
    load(SUM_OF_INDICES, device)["k"](x, y := np.zeros((), "i8"))
    assert y == x.sum()


def test_an_address_is_computed_as_if_it_could_not_overflow():
    text = """func.func @f(%x: memref<?xf32>, %y: memref<?xf32> {nv.restrict}, %row: index) {
      %c0 = arith.constant 0 : index  %c64 = arith.constant 64 : index
      %n = memref.dim %y, %c0 : memref<?xf32>
      scf.forall (%i) in (%n) {
        %start = arith.muli %row, %c64 : index
        %at = arith.addi %start, %i : index
        %v = memref.load %x[%at] : memref<?xf32>
        memref.store %v, %y[%i] : memref<?xf32>
      }
      return
    }"""
    plain = text.replace("%c64 : index", "%c64 overflow<nsw> : index")
    plain = plain.replace("%i : index", "%i overflow<nsw> : index")
    assert cuda(generic(text)) == cuda(generic(plain))
