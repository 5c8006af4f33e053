"""What MLIR's lowering to the CPU leaves undefined, and views in functions that become kernels."""

from pathlib import Path

import numpy as np
import pytest

from xdsl_nv.runtime import ArgumentError, CompileError, load

FAULTS = Path(__file__).parent / "faults"
TEXT = """
func.func private @first(%any: memref<*xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %row = memref.cast %any : memref<*xf32> to memref<?xf32>
  %v = memref.load %row[%c0] : memref<?xf32>
  return %v : f32
}
func.func @through_bytes(%x: memref<?xf32>, %y: memref<?xf32>, %shift: index) {
  %c0 = arith.constant 0 : index  %c4 = arith.constant 4 : index
  %n = memref.dim %x, %c0 : memref<?xf32>
  %size = arith.muli %n, %c4 : index  %more = arith.addi %size, %shift : index
  %bytes = memref.alloc(%more) : memref<?xi8>
  %row = memref.view %bytes[%shift][%n] : memref<?xi8> to memref<?xf32>
  %any = memref.cast %x : memref<?xf32> to memref<*xf32>
  %first = func.call @first(%any) : (memref<*xf32>) -> f32
  linalg.fill ins(%first : f32) outs(%row : memref<?xf32>)
  linalg.add ins(%x, %row : memref<?xf32>, memref<?xf32>) outs(%y : memref<?xf32>)
  return
}
!by_columns = memref<?x3xf32, strided<[1, ?], offset: 2>>
func.func @by_columns(%x: memref<?x3xf32>, %y: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %n = memref.dim %x, %c0 : memref<?x3xf32>  %all = memref.dim %y, %c0 : memref<?xf32>
  %t = memref.alloc(%n)[%n] : !by_columns
  linalg.copy ins(%x : memref<?x3xf32>) outs(%t : !by_columns)
  %flat = memref.reinterpret_cast %t to offset: [2], sizes: [%all], strides: [1]
      : !by_columns to memref<?xf32, strided<[1], offset: 2>>
  linalg.copy ins(%flat : memref<?xf32, strided<[1], offset: 2>>) outs(%y : memref<?xf32>)
  return
}
"""


def test_bounds_belong_to_the_buffer_under_an_allocations_offset(device):
    u, out = np.arange(72.0), np.zeros(72)
    load(FAULTS / "alloc_offset.mlir", device)["two"](u, out)
    assert out.tolist() == [0] * 4 + [*range(4, 68)] + [0] * 4


def test_a_transfer_is_padded_below_zero(device):
    kernel, y = load(FAULTS / "transfer_below_zero.mlir", device)["k"], np.zeros(4, "f4")
    for start, expected in (-1, [99, 0, 1, 2]), (-9, [99] * 4), (6, [6, 7, 99, 99]):
        kernel(np.arange(8, dtype="f4"), y, start, block=1)
        assert y.tolist() == expected


def test_views_of_temporaries(simulated):
    program, x = load(TEXT, simulated), np.arange(1, 16, dtype="f4")
    program["through_bytes"](x, y := np.zeros_like(x), 8)
    assert y.tolist() == (x + 1).tolist()
    program["by_columns"](x.reshape(5, 3), y)
    assert y.tolist() == x.reshape(5, 3).ravel("F").tolist()
    with pytest.raises(ArgumentError, match="offset must be aligned for f32"):
        program["through_bytes"](x, y, 6)


@pytest.mark.parametrize(
    ("type", "op", "message"),
    [
        (
            "memref<16xi8>",
            "memref.view %x[%n][] : TYPE to memref<4xf32>",
            "allocate each buffer with its own type",
        ),
        (
            "memref<4xf32, strided<[?]>>",
            "memref.reinterpret_cast %x to offset: [0], sizes: [4], strides: [1] "
            ": TYPE to memref<4xf32>",
            "needs a buffer that is row-major",
        ),
        (
            "memref<4xf32>",
            "memref.cast %x : TYPE to memref<*xf32> "
            "%z = memref.cast %y : memref<*xf32> to memref<2x2xf32>",
            "cannot make memref<2x2xf32> of a memref with 1 dimension",
        ),
    ],
)
def test_a_view_that_cannot_be_proved_is_refused(type, op, message):
    with pytest.raises(CompileError, match=f":2:.*{message}"):
        load(f"nv.kernel @k(%x: {type}, %n: index) {{\n%y = {op.replace('TYPE', type)} }}", "cpu")
