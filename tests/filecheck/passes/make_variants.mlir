// RUN: xdsl-opt -p nv-make-variants,nv-make-variants %s | xdsl-opt | filecheck %s

!matrix = memref<?x?xf16, strided<[?, ?]>>
!square = !nv.tile<64x64xf16>
!sums = !nv.tile<64x64xf32>

// A callee is copied for the stride that an aligned array has.
// CHECK: func.func @fetch(%from: memref<?x?xf16, strided<[?, ?]>>
// CHECK: func.func @fetch_contiguous(%from: memref<?x?xf16, strided<[?, 1]>>
func.func @fetch(%from: !matrix, %at: index) -> !square {
  %tile = nv.load %from[%at, %at] : !matrix, !square
  func.return %tile : !square
}

// The bias is too small to matter. The factors are found through a call and a loop.
// CHECK: nv.kernel @matmul(%x: memref<?x?xf16, strided<[?, ?]>>, %w: memref<?x?xf16>, %start: memref<?x?xf32>, %bias: memref<?xf32>, %y: memref<?x?xf32>) attributes {nv.variants = ["matmul_fast", "matmul_aligned"]}
// CHECK: func.call @fetch(
// CHECK: nv.kernel @matmul_fast(%x: memref<?x?xf16, strided<[?, 1]>> {nv.aligned}, %w: memref<?x?xf16> {nv.aligned}, %start: memref<?x?xf32> {nv.aligned}, %bias: memref<?xf32>, %y: memref<?x?xf32> {nv.aligned, nv.restrict}) attributes {nv.stands_for = "matmul"}
// CHECK: func.call @fetch_contiguous(
// CHECK: nv.kernel @matmul_aligned(%x: memref<?x?xf16, strided<[?, 1]>> {nv.aligned}, %w: memref<?x?xf16> {nv.aligned}, %start: memref<?x?xf32>, %bias: memref<?xf32>, %y: memref<?x?xf32>) attributes {nv.stands_for = "matmul"}
nv.kernel @matmul(%x: !matrix, %w: memref<?x?xf16>, %start: memref<?x?xf32>, %bias: memref<?xf32>, %y: memref<?x?xf32>) {
  %c0 = nv.constant 0 : index
  %c64 = nv.constant 64 : index
  %depth = nv.dim %x, 1 : !matrix
  %first = nv.load %start[%c0, %c0] : memref<?x?xf32>, !sums
  %b = nv.load %w[%c0, %c0] : memref<?x?xf16>, !square
  %sums, %last = nv.for %k = %c0 to %depth step %c64 iter_args(%so_far = %first, %kept = %b) -> (!sums, !square) {
    %a = func.call @fetch(%x, %k) : (!matrix, index) -> !square
    %more = nv.dot %a, %kept, %so_far : !square, !square, !sums
    nv.yield %more, %kept : !sums, !square
  }
  %row = nv.load %bias[%c0] : memref<?xf32>, !nv.tile<64xf32>
  nv.store %row, %y[%c64, %c0] : memref<?x?xf32>, !nv.tile<64xf32>
  nv.store %sums, %y[%c0, %c0] : memref<?x?xf32>, !sums
}

// Without a dot, the second variant only drops restrict. Vectors count where there is no matrix.
// Rows of 8 bytes gain nothing, and 30 floats cannot be aligned.
// CHECK: nv.kernel @copy({{.*}} attributes {nv.variants = ["copy_fast", "copy_aligned"]}
// CHECK: nv.kernel @copy_fast(%x: memref<?xf32> {nv.aligned}, %narrow: memref<?xf32>, %odd: memref<30xf32> {nv.restrict})
// CHECK: nv.kernel @copy_aligned(%x: memref<?xf32> {nv.aligned}, %narrow: memref<?xf32>, %odd: memref<30xf32>)
nv.kernel @copy(%x: memref<?xf32>, %narrow: memref<?xf32>, %odd: memref<30xf32>) {
  %c0 = nv.constant 0 : index
  %all = nv.load %x[%c0] : memref<?xf32>, !nv.tile<32xf32>
  %two = nv.load %narrow[%c0] : memref<?xf32>, !nv.tile<2xf32>
  nv.store %all, %odd[%c0] : memref<30xf32>, !nv.tile<32xf32>
}

// A pointer may lead anywhere, so nothing is restrict, and the two variants would be equal.
// A name that is taken is avoided.
// CHECK: nv.kernel @pointed({{.*}} attributes {nv.variants = ["pointed_fastx"]}
// CHECK: nv.kernel @pointed_fastx(%x: memref<?xf32> {nv.aligned}, %y: memref<?xf32> {nv.aligned}, %p: !nv.ptr<f32>)
nv.kernel @pointed(%x: memref<?xf32>, %y: memref<?xf32>, %p: !nv.ptr<f32>) {
  %c0 = nv.constant 0 : index
  %all = nv.load %x[%c0] : memref<?xf32>, !nv.tile<32xf32>
  nv.store %all, %y[%c0] : memref<?xf32>, !nv.tile<32xf32>
}

// The user's own marks leave nothing to add.
// CHECK: nv.kernel @pointed_fast(%x: memref<?xf32> {nv.aligned}, %y: memref<?xf32> {nv.aligned, nv.restrict}) {
nv.kernel @pointed_fast(%x: memref<?xf32> {nv.aligned}, %y: memref<?xf32> {nv.aligned, nv.restrict}) {
  %c0 = nv.constant 0 : index
  %all = nv.load %x[%c0] : memref<?xf32>, !nv.tile<32xf32>
  nv.store %all, %y[%c0] : memref<?xf32>, !nv.tile<32xf32>
}

// A kernel without tiles gets none unasked.
// CHECK: nv.kernel @fill(%y: memref<?xf32>, %n: index, %value: f32) {
nv.kernel @fill(%y: memref<?xf32>, %n: index, %value: f32) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for TIDx %i = %c0 to %n step %c1 {
    nv.store %value, %y[%i] : memref<?xf32>
  }
}
