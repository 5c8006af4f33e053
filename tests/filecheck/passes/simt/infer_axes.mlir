// RUN: %errors -p nv-infer-axes %s | filecheck %s

// CHECK-LABEL: @loops_only
// CHECK-SAME: synchronization(auto) attributes {nv.bound = #nv.axes<BIDx, TIDx>, nv.by_hand = #nv.axes<>, nv.once}
nv.kernel @loops_only(%n: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for BIDx %i = %c0 to %n step %c1 {
    nv.for TIDx %j = %c0 to %n step %c1 {
      nv.print %i, %j : index, index
    }
  }
}

// CHECK-LABEL: @uses_a_thread_id
// CHECK-SAME: synchronization(manual) attributes {nv.bound = #nv.axes<BIDx>, nv.by_hand = #nv.axes<TIDx>, nv.once}
nv.kernel @uses_a_thread_id(%n: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %t = nv.id TIDx
  nv.for BIDx %i = %c0 to %n step %c1 {
    nv.print %i, %t : index, index
  }
}

// CHECK-LABEL: @stated_wins
// CHECK-SAME: synchronization(auto) attributes {nv.bound = #nv.axes<BIDx>, nv.by_hand = #nv.axes<TIDx>, nv.once}
nv.kernel @stated_wins(%n: index) synchronization(auto) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %t = nv.id TIDx
  nv.for BIDx %i = %c0 to %n step %c1 {
    nv.print %i, %t : index, index
  }
}

// CHECK-LABEL: @dead_thread_id
// CHECK-SAME: synchronization(auto) attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>, nv.once}
// CHECK-NOT: nv.id
// CHECK: nv.for TIDx
nv.kernel @dead_thread_id(%n: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %t = nv.id TIDx
  %unused = nv.add %t, %c1 : index
  nv.for TIDx %i = %c0 to %n step %c1 {
    nv.print %i : index
  }
}

// CHECK-LABEL: @stream_takes_a_spare_axis
// CHECK-SAME: nv.bound = #nv.axes<BIDz>, {{.*}} nv.stream = #nv.axes<BIDz>}
nv.kernel @stream_takes_a_spare_axis(%n: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for Stream %i = %c0 to %n step %c1 {
    nv.print %i : index
  }
}

// CHECK-LABEL: @per_thread_code() {
nv.kernel @per_thread_code() {
  %t = nv.id TIDx
  nv.print %t : index
}

// -----

// CHECK: nv.kernel: can use at most three of BIDx, BIDy, BIDz and Stream
nv.kernel @k(%n: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %x = nv.id BIDx
  %y = nv.id BIDy
  %z = nv.id BIDz
  nv.for Stream %i = %c0 to %n step %c1 {
    nv.print %x, %y, %z : index, index, index
  }
}
