// RUN: xdsl-opt -p nv-map-loops %s | xdsl-opt -p nv-unroll | filecheck %s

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

// CHECK-LABEL: @meets_in_every_trip
// CHECK: nv.for %base
// CHECK: nv.if Inline %is_active
// CHECK-NEXT: nv.print
// CHECK-NEXT: }
// CHECK-NEXT: nv.barrier
nv.kernel @meets_in_every_trip(%n: index, %m: index) {
  nv.for TIDx %i = %n to %m step %n {
    nv.print "{}", %i : index
    nv.barrier
  }
}

// CHECK-LABEL: @one_check_for_a_nest
// CHECK: nv.if Unswitch %is_inside
// CHECK-NOT: nv.if
// CHECK: {nv.unroll = 4 : i64}
// CHECK: } else {
// CHECK: nv.if %inside
func.func @one_check_for_a_nest(%y: memref<?xf32>, %first: index, %n: index, %v: f32) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c4 = nv.constant 4 : index
  nv.for Unswitch %i = %c0 to %c4 step %c1 {
    nv.for Unroll %j = %c0 to %c4 step %c1 {
      %row = nv.mul %i, %c4 : index
      %within = nv.add %row, %j : index
      %at = nv.add %first, %within : index
      %inside = nv.lt %at, %n : index
      nv.if %inside {
        nv.store %v, %y[%at] : memref<?xf32>
      }
    }
  }
  func.return
}

// CHECK-LABEL: @head_body_tail
// CHECK: nv.if Misaligned
// CHECK: nv.store %v,
// CHECK: nv.if Vectorize
// CHECK: vector<8xf16>
// CHECK: nv.for %{{.*}} = %tail
func.func @head_body_tail(%y: memref<?xf16>, %n: index, %v: f16) {
  %c1 = nv.constant 1 : index
  nv.for MisalignedVectorize %i = %c1 to %n step %c1 {
    nv.store %v, %y[%i] : memref<?xf16>
  }
  func.return
}

// CHECK-LABEL: @says_why_not
// CHECK: nv.remark = "Not vectorised: its step is not 1."
func.func @says_why_not(%y: memref<?xf16>, %n: index, %m: index, %v: f16) {
  nv.for Vectorize %i = %n to %m step %n {
    nv.store %v, %y[%i] : memref<?xf16>
  }
  func.return
}
