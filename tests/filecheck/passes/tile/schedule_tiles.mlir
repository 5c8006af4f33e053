// RUN: %errors -p 'nv-infer-axes,nv-schedule-tiles{arch=sm_90a},nv-schedule-tiles{arch=sm_90a}' %s | filecheck %s --check-prefixes=CHECK,HOPPER
// RUN: %errors -p 'nv-infer-axes,nv-schedule-tiles{arch=sm_80}' %s | filecheck %s --check-prefixes=CHECK,AMPERE
// RUN: %errors -p nv-schedule-tiles %s | filecheck %s --check-prefix=EARLY

// EARLY: is not ready for nv-schedule-tiles; run nv-infer-axes first

!in = memref<?x?xf16>
!out = memref<?x?xf32>
!a = !nv.tile<128x64xf16>
!b = !nv.tile<64x128xf16>
!c = !nv.tile<128x128xf32>

func.func private @matmul(%x: !in, %w: !in, %y: !out, %n: index) {
  %c0 = nv.constant 0 : index
  %c64 = nv.constant 64 : index
  %c128 = nv.constant 128 : index
  %zeros = nv.constant 0.0 : !c
  nv.for BIDy %i = %c0 to %n step %c128 {
    nv.for BIDx %j = %c0 to %n step %c128 {
      %sums = nv.for %k = %c0 to %n step %c64 iter_args(%c = %zeros) -> (!c) {
        %a = nv.load %x[%i, %k] : !in, !a
        %b = nv.load %w[%k, %j] : !in, !b
        %d = nv.dot %a, %b, %c : !a, !b, !c
        nv.yield %d : !c
      }
      nv.store %sums, %y[%i, %j] : !out, !c
    }
  }
  func.return
}

// A warpgroup for each 64 rows with wgmma, and 128 accumulators for each thread with mma.
// CHECK-LABEL: nv.kernel @aligned
// HOPPER-SAME: block_size(256)
// HOPPER-SAME: #nv.schedule<warps = 8, stages = 4, producer = true, persistent = true, group = 8, promote_fp8 = true>
// AMPERE-SAME: block_size(128)
// AMPERE-SAME: #nv.schedule<warps = 4, stages = 4, producer = false, persistent = false, group = 8, promote_fp8 = true>
// CHECK: stages(4) iter_args
nv.kernel @aligned(%x: !in {nv.aligned}, %w: !in {nv.aligned}, %y: !out {nv.restrict}, %n: index) {
  func.call @matmul(%x, %w, %y, %n) : (!in, !in, !out, index) -> ()
}

// Without TMA there is nothing for a producer to do.
// CHECK-LABEL: nv.kernel @unaligned
// CHECK-SAME: producer = false, persistent = false
// CHECK: stages(4) iter_args
nv.kernel @unaligned(%x: !in {nv.aligned}, %w: !in, %y: !out {nv.restrict}, %n: index) {
  func.call @matmul(%x, %w, %y, %n) : (!in, !in, !out, index) -> ()
}

// What is given stays, but for a producer where there can be none.
// CHECK-LABEL: nv.kernel @pinned
// CHECK-SAME: block_size(128)
// HOPPER-SAME: #nv.schedule<warps = 4, stages = 2, producer = true, persistent = false, group = 3,
// AMPERE-SAME: #nv.schedule<warps = 4, stages = 2, producer = false, persistent = false, group = 3,
// CHECK: stages(2) iter_args
nv.kernel @pinned(%x: !in {nv.aligned}, %w: !in {nv.aligned}, %y: !out {nv.restrict}, %n: index)
    attributes {nv.schedule = #nv.schedule<warps = 4, stages = 2, producer = true, group = 3>} {
  func.call @matmul(%x, %w, %y, %n) : (!in, !in, !out, index) -> ()
}

// CHECK-LABEL: nv.kernel @own_block
// CHECK-SAME: block_size(512)
// CHECK-SAME: warps = 16, stages = 1, producer = false
// CHECK-NOT: stages(
nv.kernel @own_block(%x: !in {nv.aligned}, %w: !in {nv.aligned}, %y: !out {nv.restrict}, %n: index)
    block_size(512) attributes {nv.schedule = #nv.schedule<stages = 1>} {
  func.call @matmul(%x, %w, %y, %n) : (!in, !in, !out, index) -> ()
}

// CHECK-LABEL: nv.kernel @without_tiles
// CHECK-NOT: {{nv.schedule|block_size}}
// CHECK: nv.store
nv.kernel @without_tiles(%y: !out, %n: index, %v: f32) {
  nv.store %v, %y[%n, %n] : !out
}

// -----

!row = memref<?xf32>
!t = !nv.tile<1024xf32>

// CHECK-LABEL: nv.kernel @streams
// CHECK-SAME: block_size(128)
// CHECK-SAME: group = 1
// CHECK: nv.for {{.*}} stages(3) {
nv.kernel @streams(%x: !row {nv.aligned}, %y: !row {nv.restrict}, %n: index) {
  %c0 = nv.constant 0 : index
  %step = nv.constant 1024 : index
  nv.for %i = %c0 to %n step %step stages(3) {
    %t = nv.load %x[%i] : !row, !t
    nv.store %t, %y[%i] : !row, !t
  }
}

// CHECK-LABEL: nv.kernel @writes_what_it_loads
// CHECK-NOT: stages(
// CHECK: Not pipelined: none of its own loads can start early.
nv.kernel @writes_what_it_loads(%x: !row {nv.aligned}, %y: !row, %n: index) {
  %c0 = nv.constant 0 : index
  %step = nv.constant 1024 : index
  nv.for %i = %c0 to %n step %step stages(3) {
    %t = nv.load %x[%i] : !row, !t
    nv.store %t, %y[%i] : !row, !t
  }
}

// CHECK-LABEL: nv.kernel @index_is_carried
// CHECK-NOT: stages(
nv.kernel @index_is_carried(%x: !row {nv.aligned}, %y: !row {nv.restrict}, %n: index) {
  %c0 = nv.constant 0 : index
  %step = nv.constant 1024 : index
  %end = nv.for %i = %c0 to %n step %step iter_args(%at = %step) -> (index) {
    %t = nv.load %x[%at] : !row, !t
    nv.store %t, %y[%i] : !row, !t
    %next = nv.mul %at, %n : index
    nv.yield %next : index
  }
}

// CHECK-LABEL: nv.kernel @small
// CHECK-SAME: block_size(32)
// CHECK-NOT: stages(
nv.kernel @small(%x: !row {nv.aligned}, %y: !row {nv.restrict}, %n: index) {
  %c0 = nv.constant 0 : index
  %step = nv.constant 64 : index
  nv.for %i = %c0 to %n step %step {
    %t = nv.load %x[%i] : !row, !nv.tile<64xf32>
    nv.store %t, %y[%i] : !row, !nv.tile<64xf32>
  }
}

// A mask that differs from element to element would keep the load from moving vectors.
// CHECK-LABEL: nv.kernel @masked
// CHECK: %[[WHOLE:.*]] = nv.load %x[%n] :
// CHECK: nv.where %mask, %[[WHOLE]],
nv.kernel @masked(%x: !row, %m: memref<?xi1>, %y: !row {nv.restrict}, %n: index) {
  %mask = nv.load %m[%n] : memref<?xi1>, !nv.tile<1024xi1>
  %t = nv.load %x[%n] mask %mask : !row, !t
  nv.store %t, %y[%n] : !row, !t
}

// Another block may be writing what is masked off.
// CHECK-LABEL: nv.kernel @masked_in_place
// CHECK: nv.load %x[%n] mask %mask
nv.kernel @masked_in_place(%x: !row, %m: memref<?xi1>, %n: index) {
  %mask = nv.load %m[%n] : memref<?xi1>, !nv.tile<1024xi1>
  %t = nv.load %x[%n] mask %mask : !row, !t
  %u = nv.neg %t : !t
  nv.store %u, %x[%n] : !row, !t
}

// -----

!a = !nv.tile<32x32xf8E4M3FN>
!c = !nv.tile<32x32xf32>

// CHECK-LABEL: nv.kernel @fp8
// AMPERE: nv.dot {{.*}} : !nv.tile<32x32xf16>, !nv.tile<32x32xf16>,
// HOPPER: nv.dot {{.*}} : !nv.tile<32x32xf8E4M3FN>, !nv.tile<32x32xf8E4M3FN>,
nv.kernel @fp8(%x: memref<?x?xf8E4M3FN>, %y: memref<?x?xf32>, %n: index) {
  %a = nv.load %x[%n, %n] : memref<?x?xf8E4M3FN>, !a
  %c = nv.constant 0.0 : !c
  %d = nv.dot %a, %a, %c : !a, !a, !c
  nv.store %d, %y[%n, %n] : memref<?x?xf32>, !c
}
