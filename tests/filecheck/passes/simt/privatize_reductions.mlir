// RUN: %errors -p nv-privatize-reductions %s | filecheck %s

// Each thread starts from the identity, which is -0, so that the initial value counts once.
// CHECK-LABEL: @block_sum
// CHECK: %partials = nv.alloc : memref<{{\d+}}xf32, #nv.memory<shared>>
// CHECK: %[[ZERO:\w+]] = nv.constant -0.0
// CHECK: %[[OWN:\w+]] = nv.for TIDx {{.*}} iter_args(%{{\w+}} = %[[ZERO]])
// CHECK: } {nv.private}
// CHECK-NEXT: %[[BLOCK:\w+]] = nv.block_reduce <TIDx> %[[OWN]], %partials
// CHECK-NEXT: nv.add
// CHECK: %sum = nv.add %initial, %[[BLOCK]]
// CHECK-NEXT: nv.print %sum
nv.kernel @block_sum(%x: memref<?xf32>, %n: index, %initial: f32)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %sum = nv.for TIDx %i = %c0 to %n step %c1 iter_args(%acc = %initial) -> (f32) {
    %v = nv.load %x[%i] : memref<?xf32>
    %more = nv.add %acc, %v : f32
    nv.yield %more : f32
  }
  nv.print %sum : f32
}

// A maximum is idempotent, so every thread may start from the initial value.
// CHECK-LABEL: @block_max
// CHECK: nv.for TIDx {{.*}} iter_args(%{{\w+}} = %initial)
// CHECK: %most = nv.block_reduce <TIDx>
// CHECK-NEXT: nv.max
// CHECK-NEXT: nv.yield
// CHECK-NEXT: }
// CHECK-NEXT: nv.print %most
nv.kernel @block_max(%n: index, %initial: index)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %most = nv.for TIDx %i = %c0 to %n step %c1 iter_args(%acc = %initial) -> (index) {
    %more = nv.max %acc, %i : index
    nv.yield %more : index
  }
  nv.print %most : index
}

// A combiner has no known identity, so a flag says whether a thread has a value.
// CHECK-LABEL: @combiner
// CHECK: nv.for TIDx {{.*}} -> (index, i1) {
// CHECK: nv.block_reduce <TIDx> {{.*}}!nv.struct<{{\w+}}: index, {{\w+}}: i1>
nv.kernel @combiner(%n: index)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %r = nv.for TIDx %i = %c0 to %n step %c1 iter_args(%acc = %n) -> (index) {
    %more = nv.combine (%a = %acc), (%b = %i) -> (index) {
      %sum = nv.add %a, %b : index
      nv.yield %sum : index
    }
    nv.yield %more : index
  }
  nv.print %r : index
}

// A block publishes its result before it takes a ticket. The last one resets the counter for the
// next launch, joins all results, and alone executes what depends on the total.
// CHECK-LABEL: @grid_sum
// CHECK-SAME: %shares0: memref<?xf32> {nv.computed = "{{[^"]+}}", nv.restrict}
// CHECK-SAME: %arrived0: memref<?xindex> {nv.computed = "1", nv.restrict}
// CHECK: %[[OWN:\w+]] = nv.for BIDx
// CHECK: nv.for TIDx
// CHECK-NOT: nv.block_reduce
// CHECK: } {nv.private}
// CHECK-NOT: nv.block_reduce
// CHECK: } {nv.private}
// CHECK-NEXT: %[[BLOCK:\w+]] = nv.block_reduce <TIDx> %[[OWN]],
// CHECK: nv.store %[[BLOCK]], %shares0[%{{\w+}}] {nv.each = #nv.axes<BIDx>}
// CHECK-NEXT: nv.fence device
// CHECK-NEXT: %ticket = nv.atomic add %{{\w+}}, %arrived0[
// CHECK-NEXT: nv.fence device
// CHECK: %is_last = nv.eq %ticket,
// CHECK-NEXT: nv.if ReductionWrite %is_last {
// CHECK: nv.atomic exchange %{{\w+}}, %arrived0[
// CHECK: nv.for TIDx %block
// CHECK: nv.load %shares0[
// CHECK: %[[GRID:\w+]] = nv.block_reduce <TIDx>
// CHECK: %sum = nv.add %initial, %[[GRID]]
// CHECK-NEXT: nv.store %sum, %y[]
// CHECK-NEXT: } {nv.each = #nv.axes<BIDx>}
nv.kernel @grid_sum(%x: memref<?x?xf32>, %y: memref<f32>, %n: index, %initial: f32)
    attributes {nv.bound = #nv.axes<BIDx, TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDy, BIDz, TIDy, TIDz>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %sum = nv.for BIDx %i = %c0 to %n step %c1 iter_args(%outer = %initial) -> (f32) {
    %row = nv.for TIDx %j = %c0 to %n step %c1 iter_args(%acc = %outer) -> (f32) {
      %v = nv.load %x[%i, %j] : memref<?x?xf32>
      %more = nv.add %acc, %v : f32
      nv.yield %more : f32
    }
    nv.yield %row : f32
  }
  nv.store %sum, %y[] : memref<f32>
}

// Blocks may be in different iterations of the outer loop, so each iteration has its own counter.
// With one thread in a block, the last block joins the results in a serial loop.
// CHECK-LABEL: @grid_sum_for_each_row
// CHECK-SAME: %arrived0: memref<?xindex> {nv.computed = "{{[^"]*}}size(0, 0){{[^"]*}}", nv.restrict}
// CHECK: nv.for %row
// CHECK-NOT: nv.block_reduce
// CHECK: nv.if ReductionWrite %is_last {
// CHECK: nv.for %block
// CHECK-NOT: nv.block_reduce
// CHECK: nv.store %sum, %y[%row]
nv.kernel @grid_sum_for_each_row(%y: memref<?xindex>, %n: index)
    attributes {nv.bound = #nv.axes<BIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDy, BIDz, TIDx, TIDy, TIDz>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %rows = nv.dim %y, 0 : memref<?xindex>
  nv.for %row = %c0 to %rows step %c1 {
    %sum = nv.for BIDx %i = %c0 to %n step %c1 iter_args(%acc = %row) -> (index) {
      %more = nv.add %acc, %i : index
      nv.yield %more : index
    }
    nv.store %sum, %y[%row] : memref<?xindex>
  }
}

// There is one last block, so two reductions share one ticket.
// CHECK-LABEL: @two_grid_reductions
// CHECK-SAME: %shares0: memref<?x!nv.struct<
// CHECK-NOT: %shares1
// CHECK: nv.atomic add
// CHECK-NOT: nv.atomic add
// CHECK: nv.print %sum, %most
nv.kernel @two_grid_reductions(%n: index)
    attributes {nv.bound = #nv.axes<BIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDy, BIDz, TIDx, TIDy, TIDz>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %sum, %most = nv.for BIDx %i = %c0 to %n step %c1 iter_args(%a = %c0, %b = %c0) -> (index, index) {
    %more = nv.add %a, %i : index
    %larger = nv.max %b, %i : index
    nv.yield %more, %larger : index, index
  }
  nv.print %sum, %most : index, index
}

// CHECK-LABEL: @serial_loop
// CHECK: %sum = nv.for %j {{.*}} iter_args(%acc = %i)
// CHECK-NEXT: nv.add
// CHECK-NEXT: nv.yield
// CHECK-NEXT: }{{$}}
// CHECK-NEXT: nv.print %sum
nv.kernel @serial_loop(%n: index)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for TIDx %i = %c0 to %n step %c1 {
    %sum = nv.for %j = %c0 to %n step %c1 iter_args(%acc = %i) -> (index) {
      %more = nv.add %acc, %j : index
      nv.yield %more : index
    }
    nv.print %sum : index
  }
}

// -----

// CHECK: nv.for: holds a grid reduction, whose workspace needs room for each iteration
nv.kernel @k(%x: memref<index>, %n: index)
    attributes {nv.bound = #nv.axes<BIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDy, BIDz, TIDx, TIDy, TIDz>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %rows = nv.load %x[] : memref<index>
  nv.for %row = %c0 to %rows step %c1 {
    %sum = nv.for BIDx %i = %c0 to %n step %c1 iter_args(%acc = %row) -> (index) {
      %more = nv.add %acc, %i : index
      nv.yield %more : index
    }
    nv.print %sum : index
  }
}

// -----

// CHECK: nv.kernel: is not ready for nv-privatize-reductions; run nv-split-kernels first
nv.kernel @k(%n: index)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>, nv.once} {
  %sum = nv.for TIDx %i = %n to %n step %n iter_args(%acc = %n) -> (index) {
    %more = nv.add %acc, %i : index
    nv.yield %more : index
  }
}
