// RUN: xdsl-opt -p nv-make-variants %s | xdsl-opt | filecheck %s

!columns = memref<?x64xf32, strided<[1, ?]>>
!tile = !nv.tile<8x32xf32>

// CHECK:      nv.kernel @copy({{.*}}nv.variants = ["copy_fast", "copy_aligned", "copy_transposed"]
// CHECK:      nv.kernel @copy_fast(%x: memref<64x?xf32, strided<[?, 1]>> {nv.transposed = [1 : i64, 0 : i64], nv.aligned}, %y: memref<?x?xf32> {nv.aligned, nv.restrict}
// CHECK-NEXT:   %i = nv.dim %x, 1
// CHECK-NEXT:   %[[TILE:.*]] = nv.load %x[%j, %i] : {{.*}}, !nv.tile<32x8xf32>
// CHECK-NEXT:   %[[BACK:.*]] = nv.transpose %[[TILE]][1, 0]
// CHECK-NEXT:   nv.store %[[BACK]], %y[%i, %j]
// CHECK:      nv.kernel @copy_transposed(%x: {{.*}} {nv.transposed = [1 : i64, 0 : i64]}, %y: memref<?x?xf32>,
nv.kernel @copy(%x: !columns, %y: memref<?x?xf32>, %j: index) {
  %i = nv.dim %x, 0 : !columns
  %tile = nv.load %x[%i, %j] : !columns, !tile
  nv.store %tile, %y[%i, %j] : memref<?x?xf32>, !tile
}

func.func @size(%of: !columns) -> index {
  %n = nv.dim %of, 0 : !columns
  func.return %n : index
}

// A callee takes %x as it is, and no tile runs along the first dimension of %y.
// CHECK:     nv.kernel @left_alone(
// CHECK-NOT: transposed
nv.kernel @left_alone(%x: !columns, %y: !columns, %j: index) {
  %i = func.call @size(%x) : (!columns) -> index
  %tile = nv.load %x[%i, %j] : !columns, !tile
  %row = nv.reshape %tile : !tile -> !nv.tile<256xf32>
  nv.store %row, %y[%i, %j] : !columns, !nv.tile<256xf32>
}
