// RUN: %errors -p nv-merge-groups %s | filecheck %s

// CHECK-LABEL: @whole
// CHECK-NOT: nv.for
// CHECK: nv.block_reduce <TIDx> {{.*}}!nv.struct<{{\w+}}: f32, {{\w+}}: f32>
// CHECK-NOT: nv.block_reduce
// CHECK: nv.print
// CHECK-NOT: nv.block_reduce
// CHECK: nv.print
nv.kernel @whole(%x: memref<?xf32>) launch_bounds(64)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c2 = nv.constant 2 : index
  %partials = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for Group %g = %c0 to %c2 step %c1 {
    %v = nv.load %x[%g] : memref<?xf32>
    %r = nv.block_reduce <TIDx> %v, %partials : memref<64xf32, #nv.memory<shared>> (%a, %b) {
      %sum = nv.add %a, %b : f32
      nv.yield %sum : f32
    }
    nv.print %r : f32
  }
}

// Four iterations at a time, and then the remainder.
// CHECK-LABEL: @unknown_trip_count
// CHECK: nv.for %{{\w+}} = %c0 to %[[END:\w+]] step
// CHECK: nv.block_reduce <TIDx> {{.*}}!nv.struct<{{\w+}}: f32, {{\w+}}: f32, {{\w+}}: f32, {{\w+}}: f32>
// CHECK: nv.for %{{\w+}} = %[[END]] to %n step %c1
// CHECK: nv.block_reduce <TIDx> {{.*}} : memref<64xf32, #nv.memory<shared>>
nv.kernel @unknown_trip_count(%x: memref<?xf32>, %n: index) launch_bounds(64)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %partials = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for Group %g = %c0 to %n step %c1 {
    %v = nv.load %x[%g] : memref<?xf32>
    %r = nv.block_reduce <TIDx> %v, %partials : memref<64xf32, #nv.memory<shared>> (%a, %b) {
      %sum = nv.add %a, %b : f32
      nv.yield %sum : f32
    }
    nv.print %r : f32
  }
}

// CHECK-LABEL: @dependence_through_memory
// CHECK: nv.for %g
// CHECK: nv.remark = "Not grouped: its iterations share a buffer across a reduction."
nv.kernel @dependence_through_memory(%x: memref<f32>, %n: index) launch_bounds(64)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %partials = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for Group %g = %c0 to %n step %c1 {
    %v = nv.load %x[] : memref<f32>
    %r = nv.block_reduce <TIDx> %v, %partials : memref<64xf32, #nv.memory<shared>> (%a, %b) {
      %sum = nv.add %a, %b : f32
      nv.yield %sum : f32
    }
    nv.store %r, %x[] : memref<f32>
  }
}

// CHECK-LABEL: @carried_dependence
// CHECK: nv.remark = "Not grouped: a reduction depends on the iteration before."
nv.kernel @carried_dependence(%first: f32, %n: index) launch_bounds(64)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %partials = nv.alloc : memref<64xf32, #nv.memory<shared>>
  %last = nv.for Group %g = %c0 to %n step %c1 iter_args(%v = %first) -> (f32) {
    %r = nv.block_reduce <TIDx> %v, %partials : memref<64xf32, #nv.memory<shared>> (%a, %b) {
      %sum = nv.add %a, %b : f32
      nv.yield %sum : f32
    }
    nv.yield %r : f32
  }
  nv.print %last : f32
}

// CHECK-LABEL: @in_a_function
// CHECK: nv.for %g
// CHECK: nv.remark = "Not grouped: it is in no kernel with bound loops."
func.func @in_a_function(%n: index, %m: index) {
  nv.for Group %g = %n to %m step %n {
    nv.print %g : index
  }
  func.return
}

// -----

// CHECK: nv.kernel: is not ready for nv-merge-groups; run nv-privatize-reductions first
nv.kernel @k(%n: index)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.once} {
  nv.for Group %g = %n to %n step %n {
    %sum = nv.for TIDx %i = %n to %n step %n iter_args(%acc = %n) -> (index) {
      %more = nv.add %acc, %i : index
      nv.yield %more : index
    }
  }
}
