// RUN: %errors -p nv-batch-loads %s | filecheck %s

// The loads of a batch start last to first. The old loop takes the iterations that are left.
// CHECK-LABEL: @batched
// CHECK: nv.for %first = {{.*}} to %batch_limit step %batch_stride
// CHECK-NEXT: %v_ahead = nv.alloc : memref<4xf32, #nv.memory<register>>
// CHECK: %slot = nv.sub
// CHECK: nv.load %x[
// CHECK-NEXT: nv.store {{.*}}, %v_ahead[%slot]
// CHECK-NEXT: } {nv.unroll = 4
// CHECK: nv.load %v_ahead[
// CHECK-NEXT: nv.store {{.*}}, %y[
// CHECK: nv.for %{{\w+}} = %{{\w+}} to %n step %c1
// CHECK-NEXT: nv.load %x[
// CHECK-NOT: nv.batch
nv.kernel @batched(%x: memref<?xf32>, %y: memref<?xf32>, %n: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for %i = %c0 to %n step %c1 {
    %v = nv.load %x[%i] : memref<?xf32>
    nv.store %v, %y[%i] : memref<?xf32>
  } {nv.batch = 4}
}

// A load may not pass a store of its own iteration.
// CHECK-LABEL: @store_comes_first
// CHECK-NOT: nv.alloc
// CHECK: nv.print
nv.kernel @store_comes_first(%x: memref<?xf32>, %y: memref<?xf32>, %n: index, %w: f32) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for %i = %c0 to %n step %c1 {
    nv.store %w, %y[%i] : memref<?xf32>
    %v = nv.load %x[%i] : memref<?xf32>
    nv.store %v, %y[%i] : memref<?xf32>
  } {nv.batch = 4}
  nv.print %n : index
}

// -----

// CHECK: nv.batch must be at least 2, not 0
nv.kernel @k(%n: index) {
  nv.for %i = %n to %n step %n {
  } {nv.batch = 0}
}

// -----

// CHECK: nv.kernel: is not ready for nv-batch-loads; run nv-distribute-loops first
nv.kernel @k()
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {}
