// RUN: %errors -p nv-infer-axes,nv-schedule-tiles %s | filecheck %s

// CHECK: has tiles, so its block needs a power of two of warps, not 96 threads
nv.kernel @three_warps(%y: memref<?xf32>, %n: index) block_size(96) {
  %t = nv.constant 1.0 : !nv.tile<64xf32>
  nv.store %t, %y[%n] : memref<?xf32>, !nv.tile<64xf32>
}

// -----

// CHECK: has different numbers of warps: 2 by block_size and 4 by the schedule
nv.kernel @two_blocks(%y: memref<?xf32>, %n: index) block_size(64)
    attributes {nv.schedule = #nv.schedule<warps = 4>} {
  %t = nv.constant 1.0 : !nv.tile<64xf32>
  nv.store %t, %y[%n] : memref<?xf32>, !nv.tile<64xf32>
}

// -----

!t = !nv.tile<32xf32, #nv.layout<[32], lane = [[1], [2], [4], [8], [16]]>>

// CHECK: has different numbers of warps: 1 by a layout and 4 by the schedule
nv.kernel @own_layout(%y: memref<?xf32>, %n: index) attributes {nv.schedule = #nv.schedule<warps = 4>} {
  %t = nv.constant 1.0 : !t
  nv.store %t, %y[%n] : memref<?xf32>, !t
}

// -----

// CHECK: needs 256 threads for its tiles, past launch_bounds
nv.kernel @bounded(%y: memref<?xf32>, %n: index) launch_bounds(128)
    attributes {nv.schedule = #nv.schedule<warps = 8>} {
  %t = nv.constant 1.0 : !nv.tile<64xf32>
  nv.store %t, %y[%n] : memref<?xf32>, !nv.tile<64xf32>
}

// -----

// CHECK: nv.load: works on a tile, which takes the whole block, so it cannot be in a loop bound to TIDx
nv.kernel @in_thread_loop(%x: memref<?xf32>, %y: memref<?xf32>, %n: index) {
  %c1 = nv.constant 1 : index
  nv.for TIDx %i = %c1 to %n step %c1 {
    %t = nv.load %x[%i] : memref<?xf32>, !nv.tile<64xf32>
    nv.store %t, %y[%i] : memref<?xf32>, !nv.tile<64xf32>
  }
}

// -----

// CHECK: nv.store: works on a tile, which takes the whole block, but threads may differ in whether they get here
nv.kernel @divergent(%y: memref<?xf32>, %n: index) {
  %t = nv.constant 1.0 : !nv.tile<64xf32>
  %thread = nv.id TIDx
  %some = nv.lt %thread, %n : index
  nv.if %some {
    nv.store %t, %y[%n] : memref<?xf32>, !nv.tile<64xf32>
  }
}

// -----

// CHECK: nv.store: works on a tile, so all threads of a block must agree on %thread
nv.kernel @own_index(%y: memref<?xf32>) {
  %t = nv.constant 1.0 : !nv.tile<64xf32>
  %thread = nv.id TIDx
  nv.store %t, %y[%thread] : memref<?xf32>, !nv.tile<64xf32>
}
