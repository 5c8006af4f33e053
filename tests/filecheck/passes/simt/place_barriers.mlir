// RUN: %errors -p nv-place-barriers %s | filecheck %s

// Without nv.cyclic, any thread may execute any iteration.
// CHECK-LABEL: @read_after_write
// CHECK-SAME: synchronization(manual)
// CHECK-NOT: nv.barrier
// CHECK: nv.store
// CHECK-NEXT: }
// CHECK-NEXT: nv.barrier
// CHECK-NEXT: nv.for TIDx %j
// CHECK-NOT: nv.barrier
nv.kernel @read_after_write(%y: memref<?xf32>, %n: index, %v: f32) synchronization(auto)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for TIDx %i = %c0 to %n step %c1 {
    nv.store %v, %y[%i] : memref<?xf32>
  }
  nv.for TIDx %j = %c0 to %n step %c1 {
    %w = nv.load %y[%j] : memref<?xf32>
  }
}

// CHECK-LABEL: @own_elements
// CHECK-NOT: nv.barrier
nv.kernel @own_elements(%y: memref<?xf32>, %n: index, %v: f32) synchronization(auto)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for TIDx %i = %c0 to %n step %c1 {
    nv.store %v, %y[%i] : memref<?xf32>
  } {nv.cyclic}
  nv.for TIDx %j = %c0 to %n step %c1 {
    %w = nv.load %y[%j] : memref<?xf32>
  } {nv.cyclic}
}

// CHECK-LABEL: @no_alias
// CHECK-NOT: nv.barrier
nv.kernel @no_alias(%x: memref<?xf32> {nv.restrict}, %y: memref<?xf32>, %n: index, %v: f32) synchronization(auto)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for TIDx %i = %c0 to %n step %c1 {
    nv.store %v, %y[%i] : memref<?xf32>
  }
  %w = nv.load %x[%c0] : memref<?xf32>
}

// CHECK-LABEL: @may_alias
// CHECK: nv.barrier
// CHECK-NEXT: nv.load
nv.kernel @may_alias(%x: memref<?xf32>, %y: memref<?xf32>, %n: index, %v: f32) synchronization(auto)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for TIDx %i = %c0 to %n step %c1 {
    nv.store %v, %y[%i] : memref<?xf32>
  }
  %w = nv.load %x[%c0] : memref<?xf32>
}

// The next iteration must not overwrite the tile while a thread still reads it.
// CHECK-LABEL: @back_edge
// CHECK: nv.store
// CHECK-NEXT: }
// CHECK-NEXT: nv.barrier
// CHECK-NEXT: nv.load
// CHECK-NEXT: nv.barrier
// CHECK-NEXT: }
nv.kernel @back_edge(%n: index, %v: f32) synchronization(auto)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for %time = %c0 to %n step %c1 {
    nv.for TIDx %i = %c0 to %c64 step %c1 {
      nv.store %v, %tile[%i] : memref<64xf32, #nv.memory<shared>>
    }
    %w = nv.load %tile[%c1] : memref<64xf32, #nv.memory<shared>>
  }
}

// CHECK-LABEL: @has_one_already
// CHECK: nv.barrier
// CHECK-NOT: nv.barrier
nv.kernel @has_one_already(%y: memref<?xf32>, %n: index, %v: f32) synchronization(auto)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for TIDx %i = %c0 to %n step %c1 {
    nv.store %v, %y[%i] : memref<?xf32>
  }
  nv.barrier
  %w = nv.load %y[%c0] : memref<?xf32>
}

// A barrier in a branch that may not be taken orders nothing.
// CHECK-LABEL: @has_one_in_a_branch
// CHECK: nv.if %c {
// CHECK-NEXT: nv.barrier
// CHECK-NEXT: }
// CHECK-NEXT: nv.barrier
// CHECK-NEXT: nv.load
nv.kernel @has_one_in_a_branch(%y: memref<?xf32>, %n: index, %v: f32, %c: i1) synchronization(auto)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for TIDx %i = %c0 to %n step %c1 {
    nv.store %v, %y[%i] : memref<?xf32>
  }
  nv.if %c {
    nv.barrier
  }
  %w = nv.load %y[%c0] : memref<?xf32>
}

// Only the reduction's scratch buffer gets a barrier, before the next iteration reuses it.
// CHECK-LABEL: @manual
// CHECK-NOT: nv.barrier
// CHECK: nv.yield
// CHECK-NEXT: }
// CHECK-NEXT: nv.barrier
nv.kernel @manual(%y: memref<?xf32>, %n: index, %v: f32) launch_bounds(64) synchronization(manual)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %partials = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for TIDx %i = %c0 to %n step %c1 {
    nv.store %v, %y[%i] : memref<?xf32>
  }
  %w = nv.load %y[%c0] : memref<?xf32>
  nv.for %time = %c0 to %n step %c1 {
    %r = nv.block_reduce <TIDx> %w, %partials : memref<64xf32, #nv.memory<shared>> (%a, %b) {
      %sum = nv.add %a, %b : f32
      nv.yield %sum : f32
    }
  }
}

// -----

// CHECK: nv.kernel: is not ready for nv-place-barriers; run nv-predicate first
nv.kernel @k() synchronization(auto)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.once} {}
