// RUN: %errors -p 'nv-pipeline-copies{arch=sm_80}' %s | filecheck %s --check-prefixes=CHECK,SM80
// RUN: %errors -p 'nv-pipeline-copies{arch=sm_90}' %s | filecheck %s --check-prefixes=CHECK,SM90

// With 3 stages, a prologue starts 2 copies. Each iteration then waits for the oldest, and starts
// one more into the stage that the previous iteration has finished reading.
// CHECK-LABEL: @three_stages
// SM90: %full = nv.alloc : memref<3xui64
// SM90-NEXT: %empty = nv.alloc : memref<3xui64
// SM90: nv.mbarrier_init
// SM90-NOT: nv.proxy_fence
// CHECK: %tile = nv.alloc dynamic {{.*}}: memref<3x64xf32, #nv.memory<shared>>
// CHECK-NEXT: nv.barrier
// SM80: nv.cp_async 16 %x[
// SM80: nv.cp_async_commit
// SM90: nv.elect_sync
// SM90: %[[BYTES:\w+]] = nv.constant 256 : ui32
// SM90-NEXT: nv.mbarrier_arrive_expect_tx %{{\w+}}, %[[BYTES]]
// SM90: nv.bulk_copy %x[
// CHECK: nv.for %k = %c0 to %size step %c64 iter_args(%[[STAGE:\w+]] =
// CHECK-NEXT: %slot = nv.cast %[[STAGE]]
// SM80-NEXT: nv.cp_async_wait 1
// SM80-NEXT: nv.barrier
// SM80: nv.cp_async 16 %x[
// SM80: nv.cp_async_commit
// SM90: nv.smem_address %empty[
// SM90-NEXT: nv.mbarrier_arrive
// SM90: nv.smem_address %empty[
// SM90-NEXT: nv.mbarrier_wait_parity
// SM90: nv.proxy_fence shared
// SM90: nv.bulk_copy %x[
// SM90: nv.smem_address %full[
// SM90-NEXT: nv.mbarrier_wait_parity
// CHECK-NEXT: nv.load %tile[%slot, %c1]
// CHECK: nv.yield
// CHECK-NEXT: }
// CHECK-NEXT: nv.barrier
nv.kernel @three_stages(%x: memref<?xf32>, %size: index)
    attributes {nv.by_hand = #nv.axes<>, nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for %k = %c0 to %size step %c64 stages(3) {
    nv.tile_copy inside %x[%k] to %tile[] : memref<?xf32>, memref<64xf32, #nv.memory<shared>>
    %w = nv.load %tile[%c1] : memref<64xf32, #nv.memory<shared>>
  }
}

// A tile that may reach past the end needs a count, or a tensor map.
// CHECK-LABEL: @clipped
// SM80: nv.cp_async 16 %x[{{.*}} count %count
// SM90: nv.tma_copy %x[
nv.kernel @clipped(%x: memref<?xf32>, %size: index)
    attributes {nv.by_hand = #nv.axes<>, nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for %k = %c0 to %size step %c64 stages(2) {
    nv.tile_copy %x[%k] to %tile[] : memref<?xf32>, memref<64xf32, #nv.memory<shared>>
  }
}

// CHECK-LABEL: @unaligned
// CHECK: nv.cp_async
// CHECK: nv.cp_async_wait 0
// SM80-NOT: nv.remark
// SM90: nv.remark = "Not by TMA: a tile of %x may not start at a multiple of 16 bytes."
nv.kernel @unaligned(%x: memref<?xf32>, %size: index)
    attributes {nv.by_hand = #nv.axes<>, nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for %k = %c0 to %size step %c1 stages(2) {
    nv.tile_copy inside %x[%k] to %tile[] : memref<?xf32>, memref<64xf32, #nv.memory<shared>>
  }
}

// CHECK-LABEL: @written_by_hand
// CHECK: %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
// CHECK-NEXT: nv.cp_async 4 %x[%i] to %tile[%i]
// CHECK-NEXT: }
nv.kernel @written_by_hand(%x: memref<?xf32>, %i: index) {
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.cp_async 4 %x[%i] to %tile[%i] : memref<?xf32>, memref<64xf32, #nv.memory<shared>>
}

// -----

// Outside a loop with stages, one thread copies between two barriers, and waits.
// SM80: nv.tile_copy: is a bulk copy, which needs sm_90 or later, but arch is sm_80
// SM90: @store_at_once
// SM90: nv.proxy_fence shared
// SM90-NEXT: nv.barrier
// SM90: nv.if ElectSync
// SM90: nv.tma_copy %tile[] to %y[%k]
// SM90-NEXT: nv.bulk_commit
// SM90-NEXT: nv.bulk_wait 0
// SM90: nv.barrier
nv.kernel @store_at_once(%y: memref<?xf32>, %k: index)
    attributes {nv.by_hand = #nv.axes<>, nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  %one = nv.constant 1.0 : f32
  nv.store %one, %tile[%k] : memref<64xf32, #nv.memory<shared>>
  nv.tile_copy %tile[] to %y[%k] : memref<64xf32, #nv.memory<shared>>, memref<?xf32>
}

// -----

// CHECK: nv.store: may write %x, which a loop with stages reads several iterations ahead; if it does not, mark one of the two {nv.restrict}
nv.kernel @k(%x: memref<?xf32>, %y: memref<?xf32>, %size: index, %v: f32)
    attributes {nv.by_hand = #nv.axes<>, nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for %k = %c0 to %size step %c64 stages(2) {
    nv.tile_copy %x[%k] to %tile[] : memref<?xf32>, memref<64xf32, #nv.memory<shared>>
    nv.store %v, %y[%k] : memref<?xf32>
  }
}

// -----

// CHECK: nv.load: uses %tile, which has a copy for each stage
nv.kernel @k(%x: memref<?xf32>, %size: index)
    attributes {nv.by_hand = #nv.axes<>, nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for %k = %c0 to %size step %c64 stages(2) {
    nv.tile_copy %x[%k] to %tile[] : memref<?xf32>, memref<64xf32, #nv.memory<shared>>
  }
  %last = nv.load %tile[%c0] : memref<64xf32, #nv.memory<shared>>
}

// -----

// CHECK: nv.tile_copy: fills %tile, as another copy of the same iteration does
nv.kernel @k(%x: memref<?xf32>, %size: index)
    attributes {nv.by_hand = #nv.axes<>, nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for %k = %c0 to %size step %c64 stages(2) {
    nv.tile_copy %x[%k] to %tile[] : memref<?xf32>, memref<64xf32, #nv.memory<shared>>
    nv.tile_copy %x[%k] to %tile[] : memref<?xf32>, memref<64xf32, #nv.memory<shared>>
  }
}

// -----

// CHECK: nv.for: has stages, so its tiles' indices must follow from its counter alone
nv.kernel @k(%x: memref<?xf32>, %size: index)
    attributes {nv.by_hand = #nv.axes<>, nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  %end = nv.for %k = %c0 to %size step %c64 stages(2) iter_args(%at = %c0) -> (index) {
    nv.tile_copy %x[%at] to %tile[] : memref<?xf32>, memref<64xf32, #nv.memory<shared>>
    nv.yield %k : index
  }
}

// -----

// CHECK: nv.kernel: is not ready for nv-pipeline-copies; run nv-distribute-loops first
nv.kernel @k(%x: memref<?xf32>, %k: index)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.tile_copy %x[%k] to %tile[] : memref<?xf32>, memref<64xf32, #nv.memory<shared>>
}

// -----

// CHECK: nv.kernel: is not ready for nv-pipeline-copies; run nv-find-tile-copies first
nv.kernel @k(%n: index)
    attributes {nv.by_hand = #nv.axes<>, nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  nv.for Bulk %i = %n to %n step %n {}
}
