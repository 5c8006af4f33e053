"""Scatters as a front end writes them: a parallel loop on a buffer, which then becomes a tensor."""

import ml_dtypes
import numpy as np
import pytest

from xdsl_nv.runtime import load

SCATTER = """
func.func @main(%x: tensor<4xi8>, %values: tensor<120xi8>) -> tensor<4xi8> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %count = arith.constant 120 : index
  %buffer = bufferization.to_buffer %x : tensor<4xi8> to memref<4xi8>
  scf.parallel (%n) = (%c0) to (%count) step (%c1) {
    %place = arith.remui %n, %c3 : index
    %value = tensor.extract %values[%n] : tensor<120xi8>
    %unused = memref.atomic_rmw assign %value, %buffer[%place] : (i8, memref<4xi8>) -> i8
  }
  %result = bufferization.to_tensor %buffer : memref<4xi8> to tensor<4xi8>
  return %result : tensor<4xi8>
}
"""

LATER_WRITE = """
func.func @main(%x: tensor<2xi32>, %y: tensor<2xi32>) -> tensor<2xi32> {{
  %c0 = arith.constant 0 : index
  %nine = arith.constant 9 : i32
  %buffer = bufferization.to_buffer %x : tensor<2xi32> to memref<2xi32>
  {before}
  %read = bufferization.to_tensor %buffer {marks} : memref<2xi32> to tensor<2xi32>
  {after}
  return %read : tensor<2xi32>
}}
"""


def test_bytes_are_assigned_without_a_race_and_the_result_is_not_copied():
    main = load(SCATTER, device="ptx")["main"]
    arguments = np.int8([-1] * 4), np.arange(120, dtype=np.int8)
    *written, kept = main(*arguments)
    assert ([value % 3 for value in written if value >= 0], kept) == ([0, 1, 2], -1)
    assert len(main.profile(*arguments)) == 2


@pytest.mark.parametrize(
    ("before", "marks", "after"),
    [
        ("", "", "memref.store %nine, %buffer[%c0] : memref<2xi32>"),
        (
            "%alias = memref.cast %buffer : memref<2xi32> to memref<?xi32>",
            "",
            "memref.store %nine, %alias[%c0] : memref<?xi32>",
        ),
        (
            "",
            "restrict writable",
            "%new = bufferization.materialize_in_destination %y in %read"
            " : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>",
        ),
    ],
)
def test_a_later_write_to_the_buffer_leaves_the_tensor(before, marks, after):
    main = load(LATER_WRITE.format(before=before, marks=marks, after=after), device="ptx")["main"]
    assert main(np.int32([1, 2]), np.int32([3, 4])).tolist() == [1, 2]


ASSIGNS = """
func.func @main(%values: memref<64x{0}>, %y: memref<2x{0}>) {{
  scf.forall (%n) in (64) {{
    %place = affine.apply affine_map<(n) -> (n mod 2)>(%n)
    %value = memref.load %values[%n] : memref<64x{0}>
    %unused = memref.atomic_rmw assign %value, %y[%place] : ({0}, memref<2x{0}>) -> {0}
  }}
  return
}}"""


@pytest.mark.long
@pytest.mark.parametrize(
    ("element", "dtype"),
    [
        *{"i1": bool, "i16": "i2", "i64": "i8", "f16": "f2", "f64": "f8"}.items(),
        ("bf16", ml_dtypes.bfloat16),
        ("f8E5M2", ml_dtypes.float8_e5m2),
    ],
)
def test_an_assignment_takes_a_scalar_of_any_width(element, dtype):
    values, y = np.array([0, 3] * 32).astype(dtype), np.array([1, 0]).astype(dtype)
    load(ASSIGNS.format(element), device="ptx")["main"](values, y)
    assert y.tolist() == values[:2].tolist()


CARRIED = """!v = tensor<3xi32>
func.func @main(%x: !v, %steps: index) -> (!v, !v, !v) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last:2 = scf.for %i = %c0 to %steps step %c1 iter_args(%new = %x, %old = %x) -> (!v, !v) {
    %buffer = bufferization.to_buffer %new : !v to memref<3xi32>
    %value = tensor.extract %old[%c1] : !v
    %unused = memref.atomic_rmw addi %value, %buffer[%c0] : (i32, memref<3xi32>) -> i32
    %read = bufferization.to_tensor %buffer : memref<3xi32> to !v
    %first = tensor.extract %read[%c0] : !v
    %changed = tensor.insert %first into %read[%c1] : !v
    scf.yield %changed, %read : !v, !v
  }
  return %last#0, %last#1, %last#1 : !v, !v, !v
}"""


@pytest.mark.long
@pytest.mark.parametrize("steps", [0, 1, 4])
def test_a_buffer_that_became_a_tensor_is_updated_carried_and_returned_twice(steps):
    new = old = [1, 2, 3]
    for _ in range(steps):
        old = [new[0] + old[1], *new[1:]]
        new = [old[0], old[0], old[2]]
    found = load(CARRIED, device="cpu")["main"](np.int32([1, 2, 3]), steps)
    assert [each.tolist() for each in found] == [new, old, old]
