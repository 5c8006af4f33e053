// RUN: %errors -p nv-check-private-memory %s | filecheck %s

// CHECK-LABEL: nv.kernel @each_thread_reads_its_own
nv.kernel @each_thread_reads_its_own(%v: f32)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %own = nv.alloc : memref<64xf32, #nv.memory<register>>
  nv.for TIDx %i = %c0 to %c64 step %c1 {
    nv.store %v, %own[%i] : memref<64xf32, #nv.memory<register>>
  }
  nv.for TIDx %j = %c0 to %c64 step %c1 {
    %w = nv.load %own[%j] : memref<64xf32, #nv.memory<register>>
    nv.print %w : f32
  }
}

// CHECK-LABEL: nv.kernel @threads_share_shared_memory
nv.kernel @threads_share_shared_memory(%v: f32)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for TIDx %i = %c0 to %c64 step %c1 {
    nv.store %v, %tile[%i] : memref<64xf32, #nv.memory<shared>>
  }
  %w = nv.load %tile[%c1] : memref<64xf32, #nv.memory<shared>>
  nv.print %w : f32
}

// CHECK-LABEL: nv.kernel @overwritten_before_the_read
nv.kernel @overwritten_before_the_read(%v: f32)
    attributes {nv.bound = #nv.axes<BIDx>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for BIDx %i = %c0 to %c64 step %c1 {
    nv.store %v, %tile[%i] : memref<64xf32, #nv.memory<shared>>
  }
  nv.store %v, %tile[%c1] : memref<64xf32, #nv.memory<shared>>
  %w = nv.load %tile[%c1] : memref<64xf32, #nv.memory<shared>>
  nv.print %w : f32
}

// -----

// The second store covers another element than the one that is read.
// CHECK: nv.load: each block has its own copy of %tile, {{.*}} or use global memory
nv.kernel @k(%v: f32)
    attributes {nv.bound = #nv.axes<BIDx>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for BIDx %i = %c0 to %c64 step %c1 {
    nv.store %v, %tile[%i] : memref<64xf32, #nv.memory<shared>>
  }
  nv.store %v, %tile[%c0] : memref<64xf32, #nv.memory<shared>>
  %w = nv.load %tile[%c1] : memref<64xf32, #nv.memory<shared>>
  nv.print %w : f32
}

// -----

// The write reaches the read around the back edge.
// CHECK: nv.load: each thread has its own copy of %own, {{.*}} or use shared memory
nv.kernel @k(%v: f32, %n: index)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %own = nv.alloc : memref<64xf32, #nv.memory<register>>
  nv.store %v, %own[%c1] : memref<64xf32, #nv.memory<register>>
  nv.for %time = %c0 to %n step %c1 {
    %w = nv.load %own[%c1] : memref<64xf32, #nv.memory<register>>
    nv.print %w : f32
    nv.for TIDx %i = %c0 to %c64 step %c1 {
      nv.store %v, %own[%i] : memref<64xf32, #nv.memory<register>>
    }
  }
}

// -----

// CHECK: nv.kernel: is not ready for nv-check-private-memory; run nv-infer-axes first
nv.kernel @k(%n: index) {
  nv.for TIDx %i = %n to %n step %n {}
}

// -----

// CHECK: nv.kernel: is not ready for nv-check-private-memory; run nv-expand-mma first
nv.kernel @k(%n: index)
    attributes {nv.bound = #nv.axes<>, nv.by_hand = #nv.axes<>, nv.once} {
  nv.for Mma %i = %n to %n step %n {}
}
