// RUN: xdsl-opt --split-input-file -p convert-linalg-to-nv %s | filecheck %s

// The contiguous axis goes to TIDx, wherever it stands.
// CHECK-LABEL: nv.kernel @column_major
// CHECK: nv.for TIDy [[c:%\w+]] =
// CHECK: nv.for TIDx [[r:%\w+]] =
// CHECK-NEXT: nv.load %x[[[r]], [[c]]]
!turned = memref<64x500xf32, strided<[1, 64]>>
func.func @column_major(%x: !turned) {
  linalg.exp ins(%x : !turned) outs(%x : !turned)
  func.return
}

// -----

// CHECK-LABEL: nv.kernel @points
// CHECK: nv.for TIDx
// CHECK-NEXT: nv.for Unroll
func.func @points(%x: memref<?x3xf32>) {
  linalg.exp ins(%x : memref<?x3xf32>) outs(%x : memref<?x3xf32>)
  func.return
}

// -----

// CHECK-LABEL: nv.kernel @product
// CHECK: nv.for TIDx
// CHECK: nv.for %{{.*}} iter_args
func.func @product(%a: memref<?x?xf32>, %b: memref<?x?xf32>, %c: memref<?x?xf32>) {
  linalg.matmul ins(%a, %b : memref<?x?xf32>, memref<?x?xf32>) outs(%c : memref<?x?xf32>)
  func.return
}

// -----

// CHECK-LABEL: nv.kernel @mapped
// CHECK: nv.for BIDz
// CHECK-NEXT: nv.for %
// CHECK-NEXT: nv.for TIDy
// CHECK: func.func @mapped_host
// CHECK: scf.parallel
func.func @mapped(%x: memref<?x?x?xindex>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  "scf.parallel"(%c0, %c0, %c0, %n, %n, %n, %c1, %c1, %c1) <{operandSegmentSizes = array<i32: 3, 3, 3, 0>}> ({
  ^bb0(%i: index, %j: index, %k: index):
    memref.store %n, %x[%i, %j, %k] : memref<?x?x?xindex>
    scf.reduce
  }) {mapping = [
    #gpu.loop_dim_map<processor = block_z, map = (d0) -> (d0), bound = (d0) -> (d0)>,
    #gpu.loop_dim_map<processor = sequential, map = (d0) -> (d0), bound = (d0) -> (d0)>,
    #gpu.loop_dim_map<processor = thread_y, map = (d0) -> (d0), bound = (d0) -> (d0)>
  ]} : (index, index, index, index, index, index, index, index, index) -> ()
  func.return
}

func.func private @report(index)

// CHECK: func.func @main
// CHECK-NEXT: func.call @mapped_host
func.func @main(%x: memref<?x?x?xindex>, %n: index) {
  func.call @mapped(%x, %n) : (memref<?x?x?xindex>, index) -> ()
  func.call @report(%n) : (index) -> ()
  func.return
}
