// RUN: %errors -p nv-schedule-iterations %s | filecheck %s

// Each thread reads only what it wrote, if both loops are strip-mined by the same width.
// CHECK-LABEL: @same_elements
// CHECK: %[[FOUR:\w+]] = nv.constant 4 : index
// CHECK-NEXT: nv.for TIDx %{{\w+}} = %c0 to %n step %[[FOUR]]
// CHECK: nv.for Vectorize %i
// CHECK: } {nv.cyclic
// CHECK: %[[AGAIN:\w+]] = nv.constant 4 : index
// CHECK-NEXT: nv.for TIDx %{{\w+}} = %c0 to %n step %[[AGAIN]]
// CHECK: nv.for Vectorize %j
// CHECK: } {nv.cyclic
nv.kernel @same_elements(%y: memref<?xf32>, %n: index, %v: f32) synchronization(auto)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for TIDx %i = %c0 to %n step %c1 {
    nv.store %v, %y[%i] : memref<?xf32>
  }
  nv.for TIDx %j = %c0 to %n step %c1 {
    %w = nv.load %y[%j] : memref<?xf32>
    %twice = nv.add %w, %w : f32
    nv.store %twice, %y[%j] : memref<?xf32>
  }
}

// A barrier is needed under any distribution, so the loops stay free.
// CHECK-LABEL: @other_elements
// CHECK-NOT: nv.cyclic
nv.kernel @other_elements(%y: memref<?xf32>, %n: index, %v: f32) synchronization(auto)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for TIDx %i = %c0 to %n step %c1 {
    nv.store %v, %y[%i] : memref<?xf32>
  }
  nv.for TIDx %j = %c0 to %n step %c1 {
    %next = nv.add %j, %c1 : index
    %w = nv.load %y[%next] : memref<?xf32>
    nv.print %w : f32
  }
}

// CHECK-LABEL: @registers_outlive_the_loop
// CHECK: nv.for TIDx %i = %c0 to %c64 step %c1
// CHECK-NEXT: nv.store
// CHECK-NEXT: } {nv.cyclic}
nv.kernel @registers_outlive_the_loop(%v: f32) synchronization(auto)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %own = nv.alloc : memref<64xf32, #nv.memory<register>>
  nv.for TIDx %i = %c0 to %c64 step %c1 {
    nv.store %v, %own[%i] : memref<64xf32, #nv.memory<register>>
  }
}

// -----

// CHECK: nv.kernel: is not ready for nv-schedule-iterations; run nv-predicate first
nv.kernel @k() synchronization(auto)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.once} {}
