// RUN: %errors -p nv-distribute-loops %s | filecheck %s

// CHECK-LABEL: @strided
// CHECK-NOT: nv.bound
// CHECK: %[[ID:\w+]] = nv.id TIDx
// CHECK-NEXT: %[[EXTENT:\w+]] = nv.extent TIDx
// CHECK-NEXT: %[[OFFSET:\w+]] = nv.mul %[[ID]], %c2
// CHECK-NEXT: %[[FIRST:\w+]] = nv.add %m, %[[OFFSET]]
// CHECK-NEXT: %stride = nv.mul %[[EXTENT]], %c2
// CHECK-NEXT: nv.for %i = %[[FIRST]] to %n step %stride {
// CHECK-NEXT: nv.print %i
nv.kernel @strided(%m: index, %n: index) synchronization(manual)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c2 = nv.constant 2 : index
  nv.for TIDx %i = %m to %n step %c2 {
    nv.print %i : index
  }
}

// The extent times an unknown step could overflow, so the loop counts iterations instead.
// CHECK-LABEL: @unknown_step
// CHECK: %iterations = nv.ceil{{_?}}div %{{\w+}}, %s
// CHECK: nv.for %[[K:\w+]] = %{{\w+}} to %iterations
// CHECK-NEXT: nv.mul %[[K]], %s
nv.kernel @unknown_step(%m: index, %n: index, %s: index) synchronization(manual)
    attributes {nv.bound = #nv.axes<BIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDy, BIDz, TIDx, TIDy, TIDz>} {
  nv.for BIDx %i = %m to %n step %s {
    nv.print %i : index
  }
}

// A thread without an iteration of its own must still reach the barrier.
// CHECK-LABEL: @barrier_in_a_parallel_loop
// CHECK: nv.for %base = %c0 to %n
// CHECK: %[[ACTIVE:\w+]] = nv.lt %i, %n
// CHECK-NEXT: nv.if Inline %[[ACTIVE]] {
// CHECK-NEXT: nv.print %i
// CHECK-NEXT: }
// CHECK-NEXT: nv.barrier
// CHECK-NEXT: }
nv.kernel @barrier_in_a_parallel_loop(%n: index) synchronization(manual)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for TIDx %i = %c0 to %n step %c1 {
    nv.print %i : index
    nv.barrier
  }
}

// CHECK-LABEL: @barrier_in_a_divergent_loop
// CHECK: nv.while
// CHECK: %any_go_on = nv.barrier_any
// CHECK-NEXT: nv.condition(%any_go_on)
// CHECK: } do
// CHECK: nv.barrier
nv.kernel @barrier_in_a_divergent_loop(%n: index) synchronization(manual)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for TIDx %i = %c0 to %n step %c1 {
    nv.for %j = %c0 to %i step %c1 {
      nv.barrier
    }
  }
}

// All threads of a block agree on a block-bound loop, so nothing needs a guard.
// CHECK-LABEL: @barrier_in_a_block_loop
// CHECK: nv.id BIDx
// CHECK: nv.for %i
// CHECK-NEXT: nv.print %i
// CHECK-NEXT: nv.barrier
nv.kernel @barrier_in_a_block_loop(%n: index) synchronization(manual)
    attributes {nv.bound = #nv.axes<BIDx, TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for BIDx %i = %c0 to %n step %c1 {
    nv.print %i : index
    nv.barrier
  }
}

// -----

// CHECK: nv.kernel: is not ready for nv-distribute-loops; run nv-place-barriers first
nv.kernel @k() synchronization(auto)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {}
