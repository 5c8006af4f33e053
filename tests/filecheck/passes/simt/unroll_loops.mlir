// RUN: %errors -p nv-unroll-loops %s | filecheck %s

// CHECK-LABEL: @trip_counts
// CHECK: nv.for %i
// CHECK: } {nv.unroll = 6 : i64}
// CHECK-NEXT: nv.for %j
// CHECK: } {nv.unroll = 8 : i64}
// CHECK-NEXT: nv.for %k
// CHECK: } {nv.unroll = 4 : i64}
// CHECK-NEXT: nv.for %serial
// CHECK-NEXT: nv.print
// CHECK-NEXT: }{{$}}
func.func @trip_counts(%n: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c6 = nv.constant 6 : index
  %c100000 = nv.constant 100000 : index
  nv.for Unroll %i = %c0 to %c6 step %c1 {
    nv.print %i : index
  }
  nv.for Unroll %j = %c0 to %c100000 step %c1 {
    nv.print %j : index
  }
  nv.for Unroll %k = %c0 to %n step %c1 {
    nv.print %k : index
  }
  nv.for %serial = %c0 to %c6 step %c1 {
    nv.print %serial : index
  }
  func.return
}

// CHECK-LABEL: @one_check_for_a_nest
// CHECK: nv.if Unswitch
// CHECK-NOT: nv.if
// CHECK: {nv.unroll = 4 : i64}
// CHECK: } else {
// CHECK: nv.if %inside
func.func @one_check_for_a_nest(%y: memref<?xf32>, %first: index, %n: index, %v: f32) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c4 = nv.constant 4 : index
  nv.for Unswitch %i = %c0 to %c4 step %c1 {
    nv.for Unroll %j = %c0 to %c4 step %c1 {
      %row = nv.mul %i, %c4 : index
      %within = nv.add %row, %j : index
      %at = nv.add %first, %within : index
      %inside = nv.lt %at, %n : index
      nv.if %inside {
        nv.store %v, %y[%at] : memref<?xf32>
      }
    }
  }
  func.return
}

// Threads in different copies of the loop would wait at different barriers.
// CHECK-LABEL: @convergent_op
// CHECK-NOT: Unswitch
// CHECK: nv.if %inside
nv.kernel @convergent_op(%n: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c4 = nv.constant 4 : index
  nv.for Unswitch %i = %c0 to %c4 step %c1 {
    %inside = nv.lt %i, %n : index
    nv.if %inside {
      nv.print %i : index
    }
    nv.barrier
  }
}

// -----

// CHECK: nv.kernel: is not ready for nv-unroll-loops; run nv-distribute-loops first
nv.kernel @k()
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {}
