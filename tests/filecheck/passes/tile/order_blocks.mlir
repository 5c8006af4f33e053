// RUN: %errors -p nv-vectorize,nv-order-blocks,nv-order-blocks,nv-plan-launch %s | filecheck %s
// RUN: %errors -p nv-order-blocks %s | filecheck %s --check-prefix=EARLY

// EARLY: is not ready for nv-order-blocks; run nv-infer-axes first

// The launch checks that the tiles can be numbered in 32 bits.
// CHECK-LABEL: @grouped
// CHECK-SAME: nv.bound = #nv.axes<BIDx>
// CHECK-SAME: nv.equal = ["min(max(size(0, 0), 0) * max(ceildiv(size(0, 1), 8), 0), 2147483647)",
// CHECK-SAME: nv.grid = ["max(min(ceildiv(size(0, 1), 8) * size(0, 0), 2147483647), 1)", "1", "1"]
// CHECK-SAME: nv.idle = #nv.axes<BIDy, BIDz, TIDx, TIDy, TIDz>
// CHECK: nv.for BIDx %tile = %{{.*}} to %tiles
// CHECK-NOT: nv.for
// CHECK: %line = nv.div %tile_number, %j_side : ui32
// CHECK: nv.store %v, %y[%i, %j]
nv.kernel @grouped(%y: memref<?x?xf32>, %v: f32) attributes {nv.schedule = #nv.schedule<group = 4>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c8 = nv.constant 8 : index
  %rows = nv.dim %y, 0 : memref<?x?xf32>
  %columns = nv.dim %y, 1 : memref<?x?xf32>
  nv.for BIDy %i = %c0 to %rows step %c1 {
    nv.for BIDx %j = %c0 to %columns step %c8 {
      nv.store %v, %y[%i, %j] : memref<?x?xf32>
    }
  }
}

// A second run does not group the outer loop with the merged one. Constant counts need no check.
// CHECK-LABEL: @innermost_two
// CHECK-NOT: nv.equal
// CHECK: nv.for BIDx %b =
// CHECK-NEXT: nv.
// CHECK: nv.for BIDy %tile =
// CHECK-NOT: nv.for
nv.kernel @innermost_two(%y: memref<8x8x8xf32>, %v: f32)
    attributes {nv.schedule = #nv.schedule<group = 4>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c8 = nv.constant 8 : index
  nv.for BIDx %b = %c0 to %c8 step %c1 {
    nv.for BIDy %i = %c0 to %c8 step %c1 {
      nv.for BIDz %j = %c0 to %c8 step %c1 {
        nv.store %v, %y[%b, %i, %j] : memref<8x8x8xf32>
      }
    }
  }
}

// The predicate of the store outside the loop moves to the new axis too.
// CHECK-LABEL: @persistent
// CHECK-SAME: nv.grid = ["max(min(size(0, 0), multiprocessors() * 2), 1)", "1", "1"]
// CHECK: nv.for BIDx %i =
// CHECK: nv.id BIDx
// CHECK: {nv.only_first = #nv.axes<BIDx>}
nv.kernel @persistent(%y: memref<?xf32> {nv.restrict}, %z: memref<f32>, %v: f32)
    launch_bounds(32, 2) attributes {nv.schedule = #nv.schedule<persistent = true>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %n = nv.dim %y, 0 : memref<?xf32>
  nv.for BIDz %i = %c0 to %n step %c1 {
    nv.store %v, %y[%i] : memref<?xf32>
  }
  nv.store %v, %z[] : memref<f32>
}

// A count that the launcher cannot check is divided in 64 bits.
// CHECK-LABEL: @loaded_count
// CHECK-NOT: nv.equal
// CHECK: nv.div %tile, %{{.*}} : index
nv.kernel @loaded_count(%y: memref<?x?xf32> {nv.restrict}, %size: memref<index>, %v: f32)
    attributes {nv.schedule = #nv.schedule<group = 4>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %n = nv.load %size[] : memref<index>
  nv.for BIDy %i = %c0 to %n step %c1 {
    nv.for BIDx %j = %c0 to %n step %c1 {
      nv.store %v, %y[%i, %j] : memref<?x?xf32>
    }
  }
}

// CHECK-LABEL: @triangle
// CHECK-NOT: multiprocessors
// CHECK: nv.for BIDy %i =
// CHECK-NEXT: nv.for BIDx %j =
nv.kernel @triangle(%y: memref<?x?xf32>, %n: index, %v: f32)
    attributes {nv.schedule = #nv.schedule<group = 4, persistent = true>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for BIDy %i = %c0 to %n step %c1 {
    nv.for BIDx %j = %c0 to %i step %c1 {
      nv.store %v, %y[%i, %j] : memref<?x?xf32>
    }
  }
}

// CHECK-LABEL: @store_between
// CHECK: nv.for BIDy %i =
// CHECK: nv.for BIDx %j =
nv.kernel @store_between(%y: memref<?x?xf32> {nv.restrict}, %z: memref<?xf32>, %n: index, %v: f32)
    attributes {nv.schedule = #nv.schedule<group = 4, persistent = true>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for BIDy %i = %c0 to %n step %c1 {
    nv.store %v, %z[%i] : memref<?xf32>
    nv.for BIDx %j = %c0 to %n step %c1 {
      nv.store %v, %y[%i, %j] : memref<?x?xf32>
    }
  }
}

// CHECK-LABEL: @by_hand
// CHECK: nv.for BIDy %i =
// CHECK-NEXT: nv.for BIDx %j =
nv.kernel @by_hand(%y: memref<?x?x?xf32>, %n: index, %v: f32)
    attributes {nv.schedule = #nv.schedule<group = 4, persistent = true>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %b = nv.id BIDz
  nv.for BIDy %i = %c0 to %n step %c1 {
    nv.for BIDx %j = %c0 to %n step %c1 {
      nv.store %v, %y[%b, %i, %j] : memref<?x?x?xf32>
    }
  }
}

// The second loop needs BIDy, along which the merged one would be repeated.
// CHECK-LABEL: @two_nests
// CHECK: nv.for BIDy %i =
// CHECK-NEXT: nv.for BIDx %j =
nv.kernel @two_nests(%y: memref<?x?xf32> {nv.restrict}, %z: memref<?xf32>, %n: index, %v: f32)
    attributes {nv.schedule = #nv.schedule<group = 4, persistent = true>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for BIDy %i = %c0 to %n step %c1 {
    nv.for BIDx %j = %c0 to %n step %c1 {
      nv.store %v, %y[%i, %j] : memref<?x?xf32>
    }
  }
  nv.for BIDy %k = %c0 to %n step %c1 {
    nv.store %v, %z[%k] : memref<?xf32>
  }
}

// CHECK-LABEL: @reduction
// CHECK-NOT: multiprocessors
// CHECK: nv.for BIDy %i =
nv.kernel @reduction(%z: memref<f32>, %n: index, %v: f32)
    attributes {nv.schedule = #nv.schedule<persistent = true>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %total = nv.for BIDy %i = %c0 to %n step %c1 iter_args(%sum = %v) -> (f32) {
    %more = nv.add %sum, %v : f32
    nv.yield %more : f32
  }
  nv.store %total, %z[] : memref<f32>
}
