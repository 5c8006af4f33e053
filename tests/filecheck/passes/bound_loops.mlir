// RUN: xdsl-opt -p nv-map-loops %s | xdsl-opt -p nv-unroll | filecheck %s
// RUN: xdsl-opt -p nv-expand-reductions %s | filecheck %s --check-prefix=EARLY

// Each released name runs the pipeline up to its point, and a later one goes on from there.

// EARLY: nv.for BIDx
// EARLY: nv.for TIDx
// EARLY-NOT: vector<
// EARLY: nv.block_reduce <TIDx>
// EARLY-NOT: nv.if
// EARLY-NOT: nv.barrier

// CHECK-LABEL: @row_sums
// CHECK-SAME: nv.block = ["min(power_of_two(ceildiv(size(0, 1) - 3, 4)), 256)", "1", "1"]
// CHECK-SAME: nv.grid = ["max(min(size(0, 0), 2147483647), 1)", "1", "1"]
// CHECK: nv.if Vectorize %fits_vectors
// CHECK: vector<4xf32>
// CHECK: nv.block_reduce <TIDx>
// CHECK: nv.if ReductionWrite
// CHECK: nv.store %total
// CHECK: nv.barrier
nv.kernel @row_sums(%x: memref<?x?xf32>, %y: memref<?xf32>, %zero: f32) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %rows = nv.dim %x, 0 : memref<?x?xf32>
  %cols = nv.dim %x, 1 : memref<?x?xf32>
  nv.for BIDx %r = %c0 to %rows step %c1 {
    %total = nv.for TIDx %c = %c0 to %cols step %c1 iter_args(%a = %zero) -> (f32) {
      %v = nv.load %x[%r, %c] : memref<?x?xf32>
      %b = nv.add %a, %v : f32
      nv.yield %b : f32
    }
    nv.store %total, %y[%r] : memref<?xf32>
  }
}
