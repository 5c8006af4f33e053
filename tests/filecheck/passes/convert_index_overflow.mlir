// RUN: xdsl-opt --split-input-file -p convert-to-nv %s | filecheck %s

// The address keeps the plain product, and the remainder gets one that wraps.
// CHECK-LABEL: func.func @both_uses
func.func @both_uses(%m: memref<?xf32>, %i: index, %n: index) -> (f32, index) {
  // CHECK: nv.mul {{.*}} : i64
  // CHECK-NEXT: %[[WRAPPED:.*]] = nv.cast {{.*}} : i64 to index
  // CHECK-NEXT: %[[PLAIN:.*]] = nv.mul %i, %n : index
  %p = arith.muli %i, %n : index
  // CHECK-NEXT: nv.load %m[%[[PLAIN]]]
  %v = memref.load %m[%p] : memref<?xf32>
  // CHECK-NEXT: nv.mod %[[WRAPPED]], %n
  %r = arith.remsi %p, %n : index
  func.return %v, %r : f32, index
}

// -----

// CHECK-LABEL: func.func @proved_or_promised
// CHECK-NOT: i64
// CHECK: func.return
func.func @proved_or_promised(%m: memref<index>, %n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    %next = arith.addi %i, %c1 : index
    memref.store %next, %m[] : memref<index>
  }
  %p = arith.muli %n, %n overflow<nsw> : index
  func.return %p : index
}
