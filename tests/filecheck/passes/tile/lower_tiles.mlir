// RUN: %errors -p 'nv-map-loops{arch=sm_90a},nv-assign-layouts{arch=sm_90a},nv-lower-tiles{arch=sm_90a},nv-lower-tiles{arch=sm_90a}' %s > %t
// RUN: filecheck %s --check-prefixes=CHECK,WGMMA < %t
// RUN: filecheck %s --check-prefix=NEVER < %t
// RUN: %errors -p 'nv-map-loops{arch=sm_90},nv-assign-layouts{arch=sm_90},nv-lower-tiles{arch=sm_90}' %s | filecheck %s --check-prefixes=CHECK,MMA

// NEVER-NOT: {{!nv.tile|Compile for}}

// The arrays are aligned and restricted, so that no kernel has a variant.
!row = memref<?xf32>
!first = !nv.tile<256xf32, #nv.layout<[256], register = [[1], [2]], lane = [[4], [8], [16], [32], [64]], warp = [[128]]>>
!renamed = !nv.tile<256xf32, #nv.layout<[256], register = [[2], [1]], lane = [[4], [8], [16], [32], [64]], warp = [[128]]>>
!in_warp = !nv.tile<256xf32, #nv.layout<[256], register = [[1], [4]], lane = [[2], [8], [16], [32], [64]], warp = [[128]]>>
!across = !nv.tile<256xf32, #nv.layout<[256], register = [[1], [2]], lane = [[4], [8], [16], [32], [128]], warp = [[64]]>>

// A conversion that only renames registers takes no code.
// CHECK-LABEL: @renames(
// CHECK-NOT: {{nv.shuffle|shared|nv.barrier}}
// CHECK: nv.alloc : memref<4xf32, #nv.memory<register>>
// CHECK-NOT: {{nv.shuffle|nv.alloc|nv.barrier}}
// CHECK: nv.store {{.*}}, %y[
nv.kernel @renames(%x: !row {nv.aligned}, %y: !row {nv.aligned, nv.restrict}) {
  %c0 = nv.constant 0 : index
  %t = nv.load %x[%c0] : !row, !first
  %u = nv.convert_layout %t : !first -> !renamed
  nv.store %u, %y[%c0] : !row, !renamed
}

// CHECK-LABEL: @shuffles(
// CHECK-NOT: {{shared|nv.barrier}}
// CHECK: nv.shuffle xor
// CHECK-NOT: {{shared|nv.barrier}}
nv.kernel @shuffles(%x: !row {nv.aligned}, %y: !row {nv.aligned, nv.restrict}) {
  %c0 = nv.constant 0 : index
  %t = nv.load %x[%c0] : !row, !first
  %u = nv.convert_layout %t : !first -> !in_warp
  nv.store %u, %y[%c0] : !row, !in_warp
}

// CHECK-LABEL: @between_warps(
// CHECK: nv.store {{.*}} : memref<256xf32, #nv.memory<shared>>
// CHECK: nv.barrier
// CHECK: nv.load {{.*}} : memref<256xf32, #nv.memory<shared>>, vector<4xf32>
nv.kernel @between_warps(%x: !row {nv.aligned}, %y: !row {nv.aligned, nv.restrict}) {
  %c0 = nv.constant 0 : index
  %t = nv.load %x[%c0] : !row, !first
  %u = nv.convert_layout %t : !first -> !across
  nv.store %u, %y[%c0] : !row, !across
}

// -----

!in = memref<?x?xf16>
!out = memref<?x?xf32>
!a = !nv.tile<64x64xf16>
!c = !nv.tile<64x64xf32>

// The last wgmma stays in flight while the next iteration starts.
// CHECK-LABEL: @halves(
// CHECK: nv.alloc dynamic : memref<1x64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
// CHECK: stages(4) {
// CHECK: nv.tile_copy %x[
// WGMMA: nv.wgmma_fence
// WGMMA: nv.wgmma 64 {{.*}}, trans
// WGMMA: nv.wgmma_commit
// WGMMA-NEXT: nv.wgmma_wait 1
// WGMMA-NEXT: }
// WGMMA-NEXT: nv.wgmma_wait 0
// MMA: nv.ldmatrix
// MMA: nv.mma
// MMA: Compile for sm_90a to get wgmma, which is faster than mma.
nv.kernel @halves(%x: !in {nv.aligned}, %y: !out {nv.aligned, nv.restrict}, %n: index) {
  %c0 = nv.constant 0 : index
  %c64 = nv.constant 64 : index
  %zeros = nv.constant 0.0 : !c
  %sums = nv.for %k = %c0 to %n step %c64 iter_args(%c = %zeros) -> (!c) {
    %a = nv.load %x[%c0, %k] : !in, !a
    %d = nv.dot %a, %a, %c : !a, !a, !c
    nv.yield %d : !c
  }
  nv.store %sums, %y[%c0, %c0] : !out, !c
}

// Of 64 KiB a stage, only three fit. wgmma cannot take 32 rows, so there is no advice.
// CHECK-LABEL: @fewer_stages(
// CHECK: stages(3) {
// CHECK: nv.mma
// MMA-NOT: Compile for
nv.kernel @fewer_stages(%x: !in {nv.aligned}, %y: !out {nv.aligned, nv.restrict}, %n: index) {
  %c0 = nv.constant 0 : index
  %step = nv.constant 512 : index
  %zeros = nv.constant 0.0 : !nv.tile<32x32xf32>
  %sums = nv.for %k = %c0 to %n step %step iter_args(%c = %zeros) -> (!nv.tile<32x32xf32>) {
    %a = nv.load %x[%c0, %k] : !in, !nv.tile<32x512xf16>
    %b = nv.load %x[%k, %c0] : !in, !nv.tile<512x32xf16>
    %d = nv.dot %a, %b, %c : !nv.tile<32x512xf16>, !nv.tile<512x32xf16>, !nv.tile<32x32xf32>
    nv.yield %d : !nv.tile<32x32xf32>
  }
  nv.store %sums, %y[%c0, %c0] : !out, !nv.tile<32x32xf32>
}

// -----

!in = memref<?x?xf8E4M3FN>
!out = memref<?x?xf32>
!a = !nv.tile<64x64xf8E4M3FN>
!c = !nv.tile<64x64xf32>

// wgmma sums into registers of its own, which are then added in f32.
// WGMMA-LABEL: nv.kernel @promoted(
// WGMMA: nv.wgmma 64 {{.*}} to %[[PARTIAL:[a-z_0-9]+]][{{.*}} accumulate
// WGMMA: nv.wgmma_wait 0
// WGMMA: nv.load %[[PARTIAL]][
// WGMMA-NEXT: nv.add {{.*}} : f32
// MMA: nv.kernel @promoted(
nv.kernel @promoted(%x: !in {nv.aligned}, %y: !out {nv.aligned, nv.restrict}) {
  %c0 = nv.constant 0 : index
  %zeros = nv.constant 0.0 : !c
  %a = nv.load %x[%c0, %c0] : !in, !a
  %b = nv.transpose %a [1, 0] : !a -> !a
  %d = nv.dot %a, %b, %zeros : !a, !a, !c
  nv.store %d, %y[%c0, %c0] : !out, !c
}

// WGMMA-LABEL: nv.kernel @not_promoted(
// WGMMA: nv.wgmma 64
// WGMMA-NOT: {{accumulate|nv.add .* : f32}}
nv.kernel @not_promoted(%x: !in {nv.aligned}, %y: !out {nv.aligned, nv.restrict})
    attributes {nv.schedule = #nv.schedule<promote_fp8 = false>} {
  %c0 = nv.constant 0 : index
  %zeros = nv.constant 0.0 : !c
  %a = nv.load %x[%c0, %c0] : !in, !a
  %b = nv.transpose %a [1, 0] : !a -> !a
  %d = nv.dot %a, %b, %zeros : !a, !a, !c
  nv.store %d, %y[%c0, %c0] : !out, !c
}
