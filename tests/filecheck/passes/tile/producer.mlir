// RUN: %errors -p 'nv-pipeline-copies{arch=sm_90a}' %s | filecheck %s

!rows = memref<?x?xf32>
!pages = memref<?xindex>
!tile = memref<8x32xf32, #nv.memory<shared>>
!sums = memref<128xf32, #nv.memory<register>>

// The producer has both loops, the branch and the load that the copy depends on, and nothing else.
// CHECK-LABEL: @served
// CHECK-SAME: block_size(384)
// CHECK: nv.mbarrier_init
// CHECK: nv.barrier
// CHECK: nv.if %is_producer {
// CHECK-NEXT: nv.set_max_registers decrease 40
// CHECK: nv.if ElectSync
// CHECK: nv.for
// CHECK: nv.if %has_work
// CHECK: nv.for
// CHECK-NEXT: nv.load %pages[
// CHECK: nv.mbarrier_wait_parity
// CHECK: %coordinate = nv.min
// CHECK: nv.tma_copy %x[%coordinate,
// CHECK-NOT: %y[
// CHECK: nv.set_max_registers increase 232
// CHECK-NOT: nv.mbarrier_init
// CHECK-NOT: nv.tma_copy
// CHECK: nv.mbarrier_arrive
// CHECK: nv.mbarrier_wait_parity
// CHECK: nv.named_barrier 1 threads 256
// CHECK-NEXT: nv.store %{{\w+}}, %y[
nv.kernel @served(%x: !rows {nv.aligned}, %pages: !pages, %y: !pages {nv.restrict}, %n: index,
                  %has_work: i1) block_size(256)
    attributes {nv.schedule = #nv.schedule<producer = true>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %tile = nv.alloc : !tile
  %sums = nv.alloc : !sums
  nv.for %i = %c0 to %n step %c1 {
    nv.if %has_work {
      nv.for %k = %i to %n step %c1 stages(3) {
        %top = nv.load %pages[%k] : !pages
        nv.tile_copy %x[%top, %c0] to %tile[] : !rows, !tile
        %v = nv.load %tile[%c0, %c0] : !tile
        nv.store %v, %sums[%c0] : !sums
      }
    }
    nv.barrier
    nv.store %i, %y[%i] : !pages
  }
}

// CHECK-LABEL: @unserved
// CHECK-SAME: block_size(128)
// CHECK: nv.remark = "Not by TMA: %w is not known to be aligned. No producer warpgroup: it only starts TMA copies."
// CHECK: nv.remark = "No producer warpgroup: the kernel may write %pages, as far as nv.restrict tells."
// CHECK: nv.remark = "No producer warpgroup: its copies depend on an nv.load that only the other warps can run."
// CHECK: nv.remark = "No producer warpgroup: the kernel may write %z, as far as nv.restrict tells."
nv.kernel @unserved(%x: !rows {nv.aligned, nv.restrict}, %w: !rows, %z: !rows {nv.aligned},
                    %pages: !pages, %n: index) block_size(128)
    attributes {nv.schedule = #nv.schedule<producer = true>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %a = nv.alloc : !tile
  %b = nv.alloc : !tile
  %c = nv.alloc : !tile
  %d = nv.alloc : !tile
  %slot = nv.alloc : memref<1xindex, #nv.memory<shared>>
  nv.for %k = %c0 to %n step %c1 stages(2) {
    nv.tile_copy %w[%k, %c0] to %a[] : !rows, !tile
  }
  nv.for %k = %c0 to %n step %c1 stages(2) {
    %top = nv.load %pages[%k] : !pages
    nv.tile_copy %x[%top, %c0] to %b[] : !rows, !tile
  }
  %end = nv.load %slot[%c0] : memref<1xindex, #nv.memory<shared>>
  nv.for %k = %c0 to %end step %c1 stages(2) {
    nv.tile_copy %x[%k, %c0] to %c[] : !rows, !tile
  }
  nv.for %k = %c0 to %n step %c1 stages(2) {
    nv.tile_copy %z[%k, %c0] to %d[] : !rows, !tile
  }
  nv.store %n, %pages[%c0] : !pages
}

// CHECK-LABEL: @asserting
// CHECK-SAME: block_size(128)
// CHECK: nv.remark = "No producer warpgroup: an nv.assert may end the launch before a copy is due."
nv.kernel @asserting(%x: !rows {nv.aligned}, %n: index, %is_fine: i1) block_size(128)
    attributes {nv.schedule = #nv.schedule<producer = true>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %tile = nv.alloc : !tile
  nv.assert %is_fine, "not fine"
  nv.for %k = %c0 to %n step %c1 stages(2) {
    nv.tile_copy %x[%k, %c0] to %tile[] : !rows, !tile
  }
}

// -----

// CHECK: nv.store: may write %pages, which a loop with stages reads several iterations ahead
nv.kernel @k(%x: memref<?xf32> {nv.restrict}, %pages: memref<?xindex>, %n: index)
    attributes {nv.by_hand = #nv.axes<>, nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c1 = nv.constant 1 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for %k = %c1 to %n step %c1 stages(2) {
    %start = nv.load %pages[%k] : memref<?xindex>
    nv.tile_copy %x[%start] to %tile[] : memref<?xf32>, memref<64xf32, #nv.memory<shared>>
    nv.store %k, %pages[%c1] : memref<?xindex>
  }
}
