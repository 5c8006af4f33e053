"""Kernels to tune."""

from xdsl_nv.frontend import language as nv

# y += 1 in place, and count += 1 for each row.
BUMP = """
!y = memref<?x?xf32, strided<[?, ?]>>
!row = !nv.tile<1x512xf32>

nv.kernel @bump(%y: !y, %count: memref<1xi32>) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %one = nv.constant 1 : i32
  %ones = nv.constant 1.0 : !row
  %rows = nv.dim %y, 0 : !y
  nv.for BIDx %r = %c0 to %rows step %c1 {
    %old = nv.load %y[%r, %c0] : !y, !row
    %new = nv.add %old, %ones : !row
    nv.store %new, %y[%r, %c0] : !y, !row
    %before = nv.atomic add %one, %count[%c0] : memref<1xi32>
  }
}"""

# Two matmuls, of which the second reads what the first wrote.
LAYERS = """
!m = tensor<128x128xf16>

func.func @layers(%x: !m, %w: !m) -> !m {
  %zero = arith.constant 0.0 : f16
  %empty = tensor.empty() : !m
  %zeros = linalg.fill ins(%zero : f16) outs(%empty : !m) -> !m
  %a = linalg.matmul PIN ins(%x, %w : !m, !m) outs(%zeros : !m) -> !m
  %b = linalg.matmul ins(%a, %w : !m, !m) outs(%zeros : !m) -> !m
  return %b : !m
}"""


def pinned(source, fields):
    return source.replace(
        "xi32>) {", f"xi32>) attributes {{nv.schedule = #nv.schedule<{fields}>}} {{"
    )


def bump(y, count, ROWS: nv.Const, STEP: nv.Const = 1):
    for r in nv.range(0, y.shape[0], ROWS, bind="BIDx"):
        nv.store(y, (r, 0), nv.load(y, (r, 0), (ROWS, 512)) + STEP)
    nv.atomic_add(count, 0, y.shape[0])
