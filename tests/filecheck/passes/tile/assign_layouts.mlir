// RUN: %errors -p 'nv-infer-axes,nv-schedule-tiles{arch=sm_80},nv-assign-layouts{arch=sm_80},nv-assign-layouts{arch=sm_80}' %s | filecheck %s
// RUN: %errors -p nv-infer-axes,nv-assign-layouts %s | filecheck %s --check-prefix=EARLY

// EARLY: is not ready for nv-assign-layouts; run nv-schedule-tiles first

!row = memref<?xf32>
!matrix = memref<?x?xf32>
!square = !nv.tile<32x32xf32>

// Each thread has 16 bytes of an aligned array, and one layout serves the whole chain.
// CHECK-LABEL: @vectors
// CHECK: nv.load {{.*}} register = {{\[\[1\], \[2\]\]}}, lane = {{\[\[4\], \[8\], \[16\], \[32\], \[64\]\]}}
// CHECK-NEXT: nv.neg
// CHECK-NEXT: nv.store
nv.kernel @vectors(%x: !row {nv.aligned}) {
  %c0 = nv.constant 0 : index
  %t = nv.load %x[%c0] : !row, !nv.tile<512xf32>
  %u = nv.neg %t : !nv.tile<512xf32>
  nv.store %u, %x[%c0] : !row, !nv.tile<512xf32>
}

// CHECK-LABEL: @scalars
// CHECK: nv.load {{.*}} register = {{\[\[128\], \[256\]\]}}, lane = {{\[\[1\], \[2\], \[4\], \[8\], \[16\]\]}}
// CHECK-NOT: nv.convert_layout
nv.kernel @scalars(%x: !row, %y: !row, %i: index) {
  %t = nv.load %x[%i] : !row, !nv.tile<512xf32>
  nv.store %t, %y[%i] : !row, !nv.tile<512xf32>
}

// Both accesses are coalesced, which takes one conversion.
// CHECK-LABEL: @transpose
// CHECK: nv.convert_layout
// CHECK-NOT: nv.convert_layout
nv.kernel @transpose(%x: !matrix, %y: !matrix, %i: index) {
  %t = nv.load %x[%i, %i] : !matrix, !square
  %u = nv.transpose %t [1, 0] : !square -> !square
  nv.store %u, %y[%i, %i] : !matrix, !square
}

// A reduction's result stays with the threads that broadcast it again.
// CHECK-LABEL: @centre
// CHECK-NOT: nv.convert_layout
nv.kernel @centre(%x: !matrix, %i: index) {
  %t = nv.load %x[%i, %i] : !matrix, !square
  %most = nv.reduce %t axis 1 : !square -> !nv.tile<32x1xf32> (%p, %q) {
    %larger = nv.max %p, %q : f32
    nv.yield %larger : f32
  }
  %wide = nv.broadcast %most : !nv.tile<32x1xf32> -> !square
  %u = nv.sub %t, %wide : !square
  nv.store %u, %x[%i, %i] : !matrix, !square
}

// A formula of the indices is made again in each layout that wants it.
// CHECK-LABEL: @formula
// CHECK-COUNT-2: nv.iota
// CHECK-NOT: nv.convert_layout
nv.kernel @formula(%x: memref<?xi32> {nv.aligned}, %y: memref<?xi32>) {
  %c0 = nv.constant 0 : index
  %t = nv.iota axis 0 : !nv.tile<512xi32>
  nv.store %t, %x[%c0] : memref<?xi32>, !nv.tile<512xi32>
  nv.store %t, %y[%c0] : memref<?xi32>, !nv.tile<512xi32>
}

!halves = memref<?x?xf16>
!half = !nv.tile<64x64xf16>
!sums = !nv.tile<64x64xf32>

// As in attention: loads go straight to swizzled shared memory, a transposition only renames axes,
// and the first product is the second's A as it lies in the registers.
// CHECK-LABEL: @two_dots
// CHECK: nv.load {{.*}} offset = {{\[\[0, 1\], \[0, 2\], \[0, 4\], \[0, 8\], \[0, 16\], \[0, 32\], \[1, 8\], \[2, 16\], \[4, 32\],}}
// CHECK-NOT: nv.convert_layout {{.*}} offset
// CHECK: nv.store {{.*}} lane = {{\[\[0, 2\], \[0, 4\], \[1, 0\], \[2, 0\], \[4, 0\]\]}}, warp = {{\[\[16, 0\], \[32, 0\]\]}}
nv.kernel @two_dots(%x: !halves {nv.aligned}, %y: !matrix {nv.aligned}) {
  %c0 = nv.constant 0 : index
  %zeros = nv.constant 0.0 : !sums
  %a = nv.load %x[%c0, %c0] : !halves, !half
  %b = nv.transpose %a [1, 0] : !half -> !half
  %first = nv.dot %a, %b, %zeros : !half, !half, !sums
  %narrow = nv.cast %first : !sums to !half
  %second = nv.dot %narrow, %a, %zeros : !half, !half, !sums
  nv.store %second, %y[%c0, %c0] : !matrix, !sums
}

// The accumulator is converted for its store after the loop, and after the cast that narrows it.
// CHECK-LABEL: @converts_last
// CHECK-NOT: nv.convert_layout {{.*}}xf32
// CHECK: nv.cast
// CHECK-NEXT: nv.convert_layout {{.*}} : !nv.tile<64x64xf16
// CHECK-NEXT: nv.store
nv.kernel @converts_last(%x: !halves {nv.aligned}, %y: !halves {nv.aligned, nv.restrict}, %n: index) {
  %c0 = nv.constant 0 : index
  %c64 = nv.constant 64 : index
  %zeros = nv.constant 0.0 : !sums
  %sums = nv.for %k = %c0 to %n step %c64 iter_args(%c = %zeros) -> (!sums) {
    %a = nv.load %x[%c0, %k] : !halves, !half
    %d = nv.dot %a, %a, %c : !half, !half, !sums
    nv.yield %d : !sums
  }
  %narrow = nv.cast %sums : !sums to !half
  nv.store %narrow, %y[%c0, %c0] : !halves, !half
}

!reversed = !nv.tile<32xf32, #nv.layout<[32], lane = [[16], [8], [4], [2], [1]]>>

// A layout that is written is kept, and spreads to the tiles that have none.
// CHECK-LABEL: @given
// CHECK: nv.load {{.*}} lane = {{\[\[16\], \[8\], \[4\], \[2\], \[1\]\]}}
// CHECK: nv.reshape {{.*}} -> !nv.tile<4x8xf32, #nv.layout<[4, 8], lane = {{\[\[2, 0\], \[1, 0\], \[0, 4\], \[0, 2\], \[0, 1\]\]}}
nv.kernel @given(%x: !row, %y: !matrix, %i: index) {
  %t = nv.load %x[%i] : !row, !reversed
  %u = nv.reshape %t : !reversed -> !nv.tile<4x8xf32>
  nv.store %u, %y[%i, %i] : !matrix, !nv.tile<4x8xf32>
}
