// RUN: %errors -p nv-predicate %s | filecheck %s

// CHECK-LABEL: @global_write
// CHECK-NOT: nv.once
// CHECK: nv.if Inline
// CHECK-NEXT: nv.store %v, %flag[]
// CHECK-NEXT: } {nv.only_first = #nv.axes<BIDx, TIDx>}
// CHECK-NEXT: nv.for BIDx
// CHECK: nv.if Inline
// CHECK-NEXT: nv.store %v, %rows[%i]
// CHECK-NEXT: } {nv.only_first = #nv.axes<TIDx>}
// CHECK-NEXT: nv.for TIDx
// CHECK-NEXT: nv.store %v, %y[%i, %j]
nv.kernel @global_write(%flag: memref<f32>, %rows: memref<?xf32>, %y: memref<?x?xf32>, %n: index, %v: f32)
    attributes {nv.bound = #nv.axes<BIDx, TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDy, BIDz, TIDy, TIDz>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.store %v, %flag[] : memref<f32>
  nv.for BIDx %i = %c0 to %n step %c1 {
    nv.store %v, %rows[%i] : memref<?xf32>
    nv.for TIDx %j = %c0 to %n step %c1 {
      nv.store %v, %y[%i, %j] : memref<?x?xf32>
    }
  }
}

// Every block fills its own shared buffer, and every thread its own registers.
// CHECK-LABEL: @private_writes
// CHECK: %own = nv.alloc
// CHECK-NEXT: nv.store %v, %own[]
// CHECK: nv.if Inline
// CHECK-NEXT: nv.store %v, %shared[]
// CHECK-NEXT: } {nv.only_first = #nv.axes<TIDx>}
nv.kernel @private_writes(%v: f32)
    attributes {nv.bound = #nv.axes<BIDx, TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDy, BIDz, TIDy, TIDz>, nv.once} {
  %shared = nv.alloc : memref<f32, #nv.memory<shared>>
  %own = nv.alloc : memref<f32, #nv.memory<register>>
  nv.store %v, %own[] : memref<f32, #nv.memory<register>>
  nv.store %v, %shared[] : memref<f32, #nv.memory<shared>>
}

// CHECK-LABEL: @result_is_broadcast
// CHECK: %[[FIRST:\w+]] = nv.if Inline
// CHECK-NEXT: nv.atomic add
// CHECK: %[[ALL:\w+]] = nv.block_reduce <TIDx> %[[FIRST]], {{.*}} (%[[LEFT:\w+]], %{{\w+}}) {
// CHECK-NEXT: nv.yield %[[LEFT]] :
// CHECK: nv.print %[[ALL]], %i
nv.kernel @result_is_broadcast(%counter: memref<i32>, %one: i32, %n: index)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %old = nv.atomic add %one, %counter[] : memref<i32>
  nv.for TIDx %i = %c0 to %n step %c1 {
    nv.print %old, %i : i32, index
  }
}

// CHECK-LABEL: @indexed_by_hand
// CHECK-NOT: nv.if
// CHECK: nv.store
nv.kernel @indexed_by_hand(%y: memref<?x?xf32>, %n: index, %v: f32)
    attributes {nv.bound = #nv.axes<BIDx>, nv.by_hand = #nv.axes<TIDx>,
                nv.idle = #nv.axes<BIDy, BIDz, TIDy, TIDz>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %t = nv.id TIDx
  nv.for BIDx %i = %c0 to %n step %c1 {
    nv.store %v, %y[%i, %t] : memref<?x?xf32>
  }
}

// -----

// CHECK: nv.atomic: runs in one block, but others need its result
nv.kernel @k(%counter: memref<i32>, %one: i32, %n: index)
    attributes {nv.bound = #nv.axes<BIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDy, BIDz, TIDx, TIDy, TIDz>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %old = nv.atomic add %one, %counter[] : memref<i32>
  nv.for BIDx %i = %c0 to %n step %c1 {
    nv.print %old : i32
  }
}

// -----

// CHECK: nv.kernel: is not ready for nv-predicate; run nv-split-kernels first
nv.kernel @k()
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>, nv.once} {}
