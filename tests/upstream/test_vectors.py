"""What MLIR's lowering to the CPU cannot do with vectors of several dimensions, beside NumPy."""

import numpy as np

from xdsl_nv.runtime import load

TEXT = """
!a = vector<2x4xi8>  !b = vector<4x3xi8>  !c = vector<2x3xi32>
func.func private @matmul(%a: !a, %b: !b, %c: !c, %k: index) -> !c {
  %c2 = arith.constant 2 : index  %c3 = arith.constant 3 : index
  %mask = vector.create_mask %c2, %c3, %k : vector<2x3x4xi1>
  %d = vector.mask %mask { vector.contract {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                       affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]} %a, %b, %c : !a, !b into !c
  } : vector<2x3x4xi1> -> !c
  return %d : !c
}
nv.kernel @k(%x: memref<2x4xi8>, %y: memref<4x3xi8>, %z: memref<2x3xi32>, %k: index, %row: index) {
  %c0 = arith.constant 0 : index
  %a = vector.load %x[%c0, %c0] : memref<2x4xi8>, !a
  %b = vector.load %y[%c0, %c0] : memref<4x3xi8>, !b
  %c = vector.load %z[%c0, %c0] : memref<2x3xi32>, !c
  %d = func.call @matmul(%a, %b, %c, %k) : (!a, !b, !c, index) -> !c
  %held = memref.alloca() : memref<!c>
  memref.store %d, %held[] : memref<!c>
  %same = memref.load %held[] : memref<!c>
  %old = vector.extract %c[%row] : vector<3xi32> from !c
  %e = vector.insert %old, %same[%row] : vector<3xi32> into !c
  vector.store %e, %z[%c0, %c0] : memref<2x3xi32>, !c
}
"""


def test_a_masked_contraction_of_bytes_and_rows_picked_at_run_time(device):
    kernel, rng = load(TEXT, device)["k"], np.random.default_rng(0)
    x, y = (rng.integers(-128, 128, shape, "i1") for shape in ((2, 4), (4, 3)))
    for k, row in (4, 0), (3, 1):
        z = np.arange(6, dtype="i4").reshape(2, 3)
        expected = z + x[:, :k].astype("i4") @ y[:k]
        expected[row] = z[row]
        kernel(x, y, z, k, row, block=1)
        assert z.tolist() == expected.tolist()
